"""One suite for every operator: whatever its means, it gives K within its stated rounding."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracles import kernel_matrix

from gramian.data.arrays import canonical
from gramian.kernels import RBF, Custom, Laplacian, Linear, Polynomial
from gramian.operators.factory import OperatorFactory

N = 1601
RANDOM = np.random.default_rng(0)
NARROW, WIDE = RANDOM.normal(size=(N, 5)), RANDOM.normal(size=(N, 70))
SPARSE = sp.random_array((N, 90), density=0.08, rng=RANDOM).tocsr()
TEXT = sp.random_array((N, 3000), density=0.005, rng=RANDOM).tocsr()
GAUSSIAN = kernel_matrix("rbf", NARROW, NARROW, 0.2)
OWN = Custom(lambda A, B: kernel_matrix("rbf", A, B, 0.2))

# rows, kernel, its oracle, memory, reused, the operator that should be chosen
CASES = [
    (NARROW, RBF(0.2), ("rbf", 0.2), 1e9, True, "ComputedOperator"),
    (NARROW + 3000, Laplacian(0.2), ("laplacian", 0.2), 1e9, False, "ComputedOperator"),
    (NARROW, Polynomial(3, 0.2, 1), ("poly", 0.2, 1), 1e9, False, "ComputedOperator"),
    (NARROW, RBF(60), ("rbf", 60), 1e9, False, "NeighbourOperator"),
    (NARROW, Linear(), ("linear",), 1e9, True, "LinearOperator"),
    (WIDE, RBF(0.01), ("rbf", 0.01), 1e9, True, "StoredOperator"),
    (WIDE, RBF(0.01), ("rbf", 0.01), 1e6, True, "ComputedOperator"),
    (WIDE, RBF(0.25), ("rbf", 0.25), 1e9, True, "NeighbourOperator"),
    (SPARSE, RBF(0.3), ("rbf", 0.3), 1e9, False, "ComputedOperator"),
    (SPARSE, Laplacian(0.3), ("laplacian", 0.3), 1e9, False, "ComputedOperator"),
    (TEXT, Linear(), ("linear",), 1e9, False, "LinearOperator"),
    (TEXT, Linear(), ("linear",), 1e9, True, "StoredOperator"),
    (TEXT, RBF(0.3), ("rbf", 0.3), 1e9, True, "StoredOperator"),
    (TEXT, RBF(0.3), ("rbf", 0.3), 1e9, False, "CachedOperator"),
    (NARROW, OWN, ("rbf", 0.2), 1e9, True, "StoredOperator"),
    (NARROW, OWN, ("rbf", 0.2), 1e9, False, "CachedOperator"),
    (NARROW, OWN, ("rbf", 0.2), 3e5, True, "CachedOperator"),
    (
        NARROW,
        2 * (RBF(0.2) + 0.1 * Linear()),
        2 * GAUSSIAN + 0.2 * NARROW @ NARROW.T,
        1e9,
        False,
        "SumOperator",
    ),
    (NARROW, RBF(0.2) + 3 * RBF(0.2), 4 * GAUSSIAN, 1e9, False, "SumOperator"),
    (GAUSSIAN, "precomputed", GAUSSIAN, 0, False, "StoredOperator"),
]


@pytest.mark.parametrize(("X", "kernel", "oracle", "memory", "reused", "chosen"), CASES)
def test_blocks_and_products(X, kernel, oracle, memory, reused, chosen):
    K = kernel_matrix(oracle[0], X, X, *oracle[1:]) if isinstance(oracle, tuple) else oracle
    first = OperatorFactory(canonical(X), memory, reused=reused, zero_sum=False).operator(
        kernel, N, 2
    )
    assert type(first).__name__ == chosen
    random = np.random.default_rng(1)
    selections = np.arange(N), np.arange(N - 70, N), np.array([3]), random.integers(N, size=333)
    for operator in first, first.exact, first.whole, first.for_heavy_use(2):
        for targets in selections:
            sources = random.integers(N, size=500)
            coef = random.normal(size=(1 if len(targets) == 333 else 3, 500))
            error = (
                operator.multiply(targets, sources, coef, 2) - K[np.ix_(targets, sources)] @ coef.T
            )
            bound = 4 * np.linalg.norm(operator.rounding[sources] * coef, axis=1) + 1e-11
            assert (np.abs(error) <= bound).all()

            block = operator.block(targets, np.full((N + 64) ** 2, np.nan, operator.dtype), 2)
            assert np.isfinite(block).all()
            error = block[:, : len(targets)] - K[np.ix_(targets, targets)]
            assert np.abs(error).max() <= 8 * operator.rounding.max() + 1e-11
