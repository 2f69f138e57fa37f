"""What a solver knows of a loss."""

from typing import NamedTuple, Self

import numpy as np

# Which of a model's outputs a call concerns: `ALL`, or their positions.
Outputs = slice | np.ndarray
ALL = slice(None)


class Derivatives(NamedTuple):
    """A loss on some rows. Each row's part is already multiplied by its weight.

    Attributes
    ----------
    value : ndarray of shape (n_problems,)
        The sum over the rows.
    gradient, curvature : ndarray of shape (n_outputs, n_rows)
        The first and second derivative with respect to each prediction.
    """

    value: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray

    @classmethod
    def empty(cls, n_problems: int, predictions: np.ndarray) -> "Derivatives":
        return cls(np.empty(n_problems), np.empty(predictions.shape), np.empty(predictions.shape))


class Loss:
    """A convex function of a row's target and its predictions, one for each output.

    Attributes
    ----------
    coupled : bool
        If False, each output is a problem of its own, as in one-vs-rest. If True they form one
        problem, and a row's Hessian is `diag(c) - outer(c, c) / sum(c)` for its curvatures `c`.
    smooth : bool
        If False the loss has kinks. `derivatives` then gives a valid value only, and solvers
        work on `smoothed` versions.
    """

    coupled = False
    smooth = True

    @property
    def n_outputs(self) -> int:
        return 1

    def derivatives(
        self, y: np.ndarray, weights: np.ndarray, predictions: np.ndarray
    ) -> Derivatives:
        """Evaluate `predictions`, of shape (n_outputs, n_rows). Empty `weights` are all 1."""
        raise NotImplementedError

    def select(self, outputs: Outputs) -> Self:
        """The loss of these outputs alone."""
        return self

    def smoothed(self, width: float) -> Self:
        """The loss with each kink rounded by a parabola `width` wide: its Moreau envelope."""
        raise NotImplementedError


def times_curvature(loss: Loss, curvature: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Multiply a `change` in the predictions by each row's Hessian. It may be overwritten."""
    if loss.coupled:
        change -= np.einsum("km,km->m", curvature, change) / row_totals(curvature)
    change *= curvature
    return change


def own_curvature(loss: Loss, curvature: np.ndarray) -> np.ndarray:
    """The diagonal of each row's Hessian."""
    return curvature * (1 - curvature / row_totals(curvature)) if loss.coupled else curvature


def row_totals(curvature: np.ndarray) -> np.ndarray:
    """The sum of each row's curvatures, kept above zero for rows without weight."""
    return np.maximum(curvature.sum(axis=0), np.finfo(float).tiny)
