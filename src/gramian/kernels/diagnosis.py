"""A verdict on a Gram matrix: can an SVM learn from it?"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array

from gramian.data.arrays import Rows, canonical, count, take
from gramian.data.duplicates import row_hashes
from gramian.kernels.algebra import Kernel, as_kernel
from gramian.kernels.standard import RBF, Metric, RadialKernel, StandardKernel

Verdict = Literal["healthy", "diagonal", "constant", "indefinite"]

_SAMPLED_ROWS = 300
_SEARCHED_ROWS = 10_000  # among which each sampled row's nearest neighbour is sought
_LEAST_NEIGHBOUR = 0.05  # similarity; below it, a row tells next to nothing about any other
_LEAST_SPREAD = 0.01  # of the values, as a share of the diagonal
_QUICK_ROWS = 48  # for the check that every fit of a user's kernel makes
_ROUNDING = 1e-5  # a matrix saved in float32, or with six digits, has eigenvalues this negative


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Similarities are `K_ij / sqrt(K_ii K_jj)` between distinct rows.

    Attributes
    ----------
    verdict : {"healthy", "diagonal", "constant", "indefinite"}
    summary : str
        The verdict in sentences, with its figures and what to try.
    nearest_similarity : float
        The median, over rows, of the similarity to the most similar other row.
    mean_similarity : float
    smallest_eigenvalue : float
        As a share of the largest in size.
    gamma_range : (float, float) or None
        Values of gamma worth searching, for the RBF, Laplacian and Matérn kernels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gramian.kernels import RBF, diagnose
    >>> diagnose(load_iris().data, RBF(gamma=1e-6)).verdict
    'constant'
    """

    verdict: Verdict
    summary: str
    nearest_similarity: float
    mean_similarity: float
    smallest_eigenvalue: float
    gamma_range: tuple[float, float] | None

    def __str__(self) -> str:
        return self.summary


def diagnose(X: Any, kernel: Any = None) -> Diagnosis:
    """Say whether a kernel suits the data, from a sample of at most 300 distinct rows.

    Parameters
    ----------
    X : array-like, sparse matrix or list of items
        The rows, or with `kernel="precomputed"` their square Gram matrix.
    kernel : kernel object, callable or "precomputed"
        By default, an RBF kernel with gamma set by the rows' typical distance.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> from gramian.kernels import RBF, diagnose
    >>> diagnose([[0.0], [1.0], [2.0]], RBF(gamma=50)).verdict
    'diagonal'
    """
    if isinstance(kernel, str):
        if kernel != "precomputed":
            raise ValueError(f'Pass a kernel object, such as RBF(gamma=0.1), not "{kernel}".')
        K = check_array(X)
        if K.shape[0] != K.shape[1]:
            raise ValueError(f"A Gram matrix is square, but this one has shape {K.shape}.")
        others = _spread_out(np.arange(len(K)), _SEARCHED_ROWS)
        sample = _spread_out(np.arange(len(others)), _SAMPLED_ROWS)
        return _judge(K[np.ix_(others[sample], others)], sample, K.diagonal()[others], None)

    kernel = None if kernel is None else as_kernel(kernel)
    others = np.arange(count(X))
    if kernel is None or kernel.numeric:
        X = canonical(check_array(X, accept_sparse=True))
        others = np.unique(row_hashes(X), return_index=True)[1]
    X = take(X, _spread_out(others, _SEARCHED_ROWS))
    sample = _spread_out(np.arange(count(X)), _SAMPLED_ROWS)
    kernel = RBF(typical_gamma(X, RBF())) if kernel is None else kernel
    gamma_range = None
    if isinstance(kernel, RadialKernel):
        centre = typical_gamma(X, kernel)
        gamma_range = float(f"{centre / 10:.2g}"), float(f"{centre * 10:.2g}")
    return _judge(kernel(take(X, sample), X), sample, kernel.diagonal(X), gamma_range)


def typical_gamma(X: Rows, kernel: StandardKernel) -> float:
    """One over the median size of what gamma multiplies: the rows' distances or products."""
    sample = X[_spread_out(np.unique(row_hashes(X), return_index=True)[1], _SAMPLED_ROWS)]
    metrics = Metric(kernel.formula)(sample)
    sizes = metrics[metrics > 0] if isinstance(kernel, RadialKernel) else metrics.diagonal()
    return float(1 / np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def flaw_in(X: Rows, kernel: Kernel | str) -> str | None:
    """Why a sample shows that a precomputed matrix or a user's kernel is invalid, if it does."""
    sample = _spread_out(np.arange(count(X)), _QUICK_ROWS)
    block = X[np.ix_(sample, sample)] if isinstance(kernel, str) else kernel(take(X, sample))
    if np.abs(block - block.T).max() > 1e-3 * np.abs(block).max():
        return "it is not symmetric"
    if block.any() and not block.diagonal().any():
        return "its diagonal is 0, as in a matrix of distances; try exp(-gamma * distances ** 2)"
    return "it has negative eigenvalues" if _smallest_eigenvalue(block) < -0.01 else None


def _spread_out(rows: np.ndarray, most: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return rows[np.linspace(0, len(rows) - 1, most).astype(np.int64)]


def _smallest_eigenvalue(block: np.ndarray) -> float:
    eigenvalues = np.linalg.eigvalsh(block + block.T)
    return float(eigenvalues[0] / (np.abs(eigenvalues).max() or 1))


def _judge(
    strip: np.ndarray,
    sample: np.ndarray,
    diagonal: np.ndarray,
    gamma_range: tuple[float, float] | None,
) -> Diagnosis:
    """`strip` is K[sample, :]."""
    if strip.shape[1] < 2:
        raise ValueError("A Gram matrix needs at least two distinct rows to be judged.")
    block = strip[:, sample]
    eigenvalue = _smallest_eigenvalue(block)
    norms = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    similarity = np.abs(strip) / norms / norms[sample, None]
    copies = (strip == diagonal) & (strip == diagonal[sample, None])
    copies[np.arange(len(sample)), sample] = True
    nearest = float(np.median(np.where(copies, 0, similarity).max(axis=1)))
    mean = float(similarity[~copies].mean()) if not copies.all() else 1.0
    spread = float(np.mean(diagonal[sample, None] + diagonal - 2 * strip))
    spread /= 2 * float(np.abs(diagonal).mean()) or 1

    verdict: Verdict
    if np.abs(block - block.T).max() > _ROUNDING * np.abs(block).max():
        verdict, summary = "indefinite", "The matrix is not symmetric, so it is no Gram matrix."
    elif eigenvalue < -_ROUNDING:
        verdict = "indefinite"
        summary = (
            f"The Gram matrix is not positive semi-definite: its smallest eigenvalue is "
            f"{eigenvalue:.2g} of its largest. An SVM will still fit, but not to a unique best "
            "answer. If it holds distances, turn them into similarities first."
        )
    elif spread < _LEAST_SPREAD:
        verdict = "constant"
        summary = (
            f"The Gram matrix is nearly constant: its values are within {spread:.2g} of the "
            "diagonal on average, so all rows look alike. "
        ) + ("Gamma is too small." if gamma_range else "Centre the features, or raise gamma.")
    elif nearest < _LEAST_NEIGHBOUR:
        verdict = "diagonal"
        summary = (
            f"The Gram matrix is dominated by its diagonal: a typical row's similarity to its "
            f"nearest other row is {nearest:.2g}, so the model can only memorise the rows. "
        ) + ("Gamma is too large." if gamma_range else "Use a smoother kernel.")
    else:
        verdict = "healthy"
        summary = (
            f"The Gram matrix is healthy: the mean similarity of two rows is {mean:.2g}, and a "
            f"typical row's similarity to its nearest other row is {nearest:.2g}."
        )
    if gamma_range:
        summary += f" Gamma from {gamma_range[0]:g} to {gamma_range[1]:g} suits these rows."
    elif verdict != "indefinite" and diagonal.max() > 100 * np.median(diagonal):
        summary += " Some rows have far larger values than others; Normalized(kernel) evens that."
    return Diagnosis(verdict, summary, nearest, mean, eigenvalue, gamma_range)
