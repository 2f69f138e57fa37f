"""Preconditioned conjugate gradient, for several systems that share each product."""

import numpy as np

from gramian.descent.solvers.options import LinearMap, inner
from gramian.runtime.jit import jit

Array = np.ndarray


def conjugate_gradient(
    times: LinearMap, precondition: LinearMap, right: Array, problems: int, tol: float, limit: int
) -> tuple[Array, bool]:
    """Solve `times(x) = right` from zero, by Hestenes and Stiefel's method.

    `right` has shape (n_outputs, n_features + 1), and is that many `problems` or one. Returns x,
    and whether each residual fell to `tol` of its start within `limit` products. Residuals are
    measured in the preconditioner's norm.
    """
    solution = np.zeros(right.shape)
    residual = right.copy()
    direction = np.array(precondition(residual), np.float64, order="C")
    size = inner(residual, direction, problems)
    goal = tol * tol * size
    for _ in range(limit):
        product = np.ascontiguousarray(times(direction))
        flat = (array.reshape(problems, -1) for array in (direction, product, solution, residual))
        curved = _descend(size, *flat)
        scaled = np.ascontiguousarray(precondition(residual), np.float64)
        before = size
        size = inner(residual, scaled, problems)
        if ((size <= goal) | ~curved).all():
            return solution, True
        _turn(size, before, scaled.reshape(problems, -1), direction.reshape(problems, -1))
    return solution, False


@jit(reorder=True)
def _descend(
    size: Array, direction: Array, product: Array, solution: Array, residual: Array
) -> Array:
    """Move each problem to the minimum along its direction. Returns which of them have one."""
    curved = np.zeros(len(size), np.bool_)
    for problem in range(len(size)):
        curvature = 0.0
        for j in range(direction.shape[1]):
            curvature += direction[problem, j] * product[problem, j]
        curved[problem] = curvature > 0
        length = size[problem] / curvature if curvature > 0 else 0.0
        for j in range(direction.shape[1]):
            solution[problem, j] += length * direction[problem, j]
            residual[problem, j] -= length * product[problem, j]
    return curved


@jit
def _turn(size: Array, before: Array, scaled: Array, direction: Array) -> None:
    for problem in range(len(size)):
        kept = size[problem] / before[problem] if before[problem] > 0 else 0.0
        for j in range(direction.shape[1]):
            direction[problem, j] = scaled[problem, j] + kept * direction[problem, j]
