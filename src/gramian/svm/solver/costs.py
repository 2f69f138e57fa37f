"""About how many nanoseconds each of the solver's operations takes, on one recent x86 core.

The solver weighs its choices with these, and never with a clock, so that a fit is repeatable.
They were fitted to timings of the operations, and need only be right to a factor of two or so.
"""


def smo_step(n: int, itemsize: int) -> float:
    """One step among `n` variables: a fixed part, and two passes over rows of K."""
    return 70 + itemsize * n / 32


def newton_step(n_free: int) -> float:
    """The calls, gathering the block, and factorising it."""
    return 3e4 + n_free * n_free * (6 + n_free / 100)


def gradient_update(n: int, n_moved: int) -> float:
    """The calls of one round of the decomposition, and a product with K."""
    return 5e4 + 0.1 * n * n_moved


def lazy_row(n: int, multiply_adds: float) -> float:
    """Writing one row of `n` kernel values, which cost so many multiply-adds each."""
    return 0.04 * n * multiply_adds


def patience(n: int) -> float:
    """A problem of `n` variables has stalled if halving its KKT violation takes this long."""
    return 5e8 + 1e6 * n
