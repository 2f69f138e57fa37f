"""Where an automatic search looks for a kernel machine's C, gamma and epsilon."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_regressor

from gramian.data.arrays import canonical, count, take
from gramian.kernels import Linear
from gramian.kernels.diagnosis import typical_gamma
from gramian.kernels.standard import RadialKernel, StandardKernel
from gramian.operators.factory import AnyKernel
from gramian.runtime.paths import Axis

_SAMPLED_ROWS = 100  # of the kernel matrix whose values set the scale of C
# Epsilon as a share of the target's standard deviation. scikit-learn's default of 0.1 suits a
# standardised target; a tube several times as wide hides much of the signal, and then all of it.
_USUAL_TUBE = 0.1
_WIDEST_TUBE = 0.3


def search_axes(
    estimator: Any,
    names: list[str] | None,
    kernel: AnyKernel,
    X: Any,
    target: np.ndarray,
    weights: np.ndarray,
) -> dict[str, Axis]:
    """`PathEstimator.search_axes` for an estimator that has resolved its `kernel` on rows `X`.

    A kernel without a gamma gets no axis for it. An epsilon that is too wide for the target gets
    an axis even if it was not asked for.
    """
    gamma_name = "kernel__gamma" if callable(estimator.kernel) else "gamma"
    decays = _decays(kernel)
    if names is None:
        names = ["C"] * hasattr(estimator, "C") + [gamma_name] * decays
    regression = is_regressor(estimator)
    spread = float(target.std()) if regression else 1.0
    if getattr(estimator, "epsilon", 0) > _WIDEST_TUBE * spread > 0:
        names = [*names, "epsilon"]

    axes = {}
    for name in names:
        if name == "C":
            # C prices an error in the target's units, against a function in the kernel's.
            natural = (spread or 1) / weights[weights > 0].mean() / variation(kernel, X)
            axes[name] = Axis(10.0 ** np.round(np.log10(natural)), 10, -1, 1 if regression else 2)
        elif name == "epsilon":
            axes[name] = Axis(_USUAL_TUBE * (spread or 1), 3, -1, 0)
        elif name not in ("gamma", "kernel__gamma"):
            raise ValueError(
                f'Only C, gamma and epsilon can be "auto"; give {name} a list of values.'
            )
        elif isinstance(kernel, StandardKernel) and hasattr(kernel, "gamma"):
            if name != gamma_name:
                raise ValueError(
                    f"{name} does not set the gamma of the kernel {estimator.kernel!r}."
                )
            axes[name] = Axis(typical_gamma(canonical(X), kernel), 3, -1, 2 if decays else 1)
    return axes


def variation(kernel: AnyKernel, X: Any) -> float:
    """How far the kernel's values for two rows fall short of those for a row with itself."""
    if _decays(kernel):
        return 1.0
    if isinstance(kernel, Linear) and not sp.issparse(X):
        # One column in large units must not hide the others from every C on the axis.
        variances = np.var(np.asarray(X, np.float64), axis=0)
        return float(np.median(variances[variances > 0]) * len(variances)) if variances.any() else 1
    rows = np.arange(count(X))[:: count(X) // _SAMPLED_ROWS + 1]
    K = np.asarray(X)[np.ix_(rows, rows)] if isinstance(kernel, str) else kernel(take(X, rows))
    return float(abs(K.diagonal().mean() - K.mean())) or 1.0


def _decays(kernel: AnyKernel) -> bool:
    """Whether the kernel falls from 1 to 0 with distance."""
    return isinstance(kernel, RadialKernel)
