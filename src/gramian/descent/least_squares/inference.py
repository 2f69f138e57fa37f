"""The standard errors of least squares, from its sufficient statistics."""

import numpy as np

from gramian.data.block import Block
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.spectrum import Spectrum
from gramian.descent.least_squares.statistics import SufficientStats

Array = np.ndarray


class LeastSquaresErrors:
    """The exact least-squares answer for statistics that have a `root`, and its uncertainty.

    Attributes
    ----------
    rank : int
        The number of terms that the data determine.
    terms : ndarray of shape (n_features + 1,)
        The answer in the user's units, intercept first.
    """

    def __init__(self, stats: SufficientStats, has_intercept: bool) -> None:
        self._weight = stats.weight
        self._scaling = Scaling.balanced(stats, has_intercept)
        self._spectrum = Spectrum.of(stats, self._scaling)
        self.rank = self._spectrum.whitener.shape[1]
        A, b = self._scaling.system(stats)
        self._theta = self._spectrum.newton(b @ A)
        self._theta -= self._spectrum.newton((A @ self._theta - b) @ A)
        self._rms_residual = float(np.linalg.norm(A @ self._theta - b))
        self.terms = np.append(*self._scaling.equation(self._theta))

    @property
    def residual_std(self) -> float:
        return self._noise * self._weight**0.5 * self._scaling.target_unit

    @property
    def _noise(self) -> float:
        return self._rms_residual / (self._weight - self.rank) ** 0.5

    def row_gradients(self, block: Block) -> Array:
        """Each row's part of the gradient of the mean loss at the answer, for dense rows."""
        scaling = self._scaling
        table = (np.column_stack([block.X, block.y]) - scaling.center) * scaling.inverse
        design = np.column_stack([np.full(len(table), scaling.has_intercept), table[:, :-1]])
        residuals = design @ self._theta - table[:, -1]
        shares = (block.weights if len(block.weights) else 1.0) / self._weight
        return (shares * residuals)[:, None] * design

    def standard_errors(self, group_scores: Array | None = None) -> Array:
        """The classical errors; or sandwich errors, given each group's sum of `row_gradients`.

        A term that is constant or collinear gets NaN.
        """
        scaling = self._scaling
        whitener, flat, margin = self._spectrum
        if group_scores is None:
            scatter = self._noise * whitener
        else:
            scatter = whitener @ (group_scores @ whitener).T
        # Each term is a combination of the coordinates: the intercept of all, a coefficient of one.
        recipe = np.append(1, -(scaling.center * scaling.inverse)[:-1])
        spread = np.linalg.norm(np.vstack([recipe @ scatter, scatter[1:]]), axis=1)
        slack = np.linalg.norm(np.vstack([recipe @ flat, flat[1:]]), axis=1)
        slack[0] /= np.linalg.norm(recipe)
        # A flat direction is known no better than the weakest curved one allows.
        undetermined = slack > min(1e-3, max(1e-8, 1 / margin))
        units = np.append(1, scaling.inverse[:-1]) * scaling.target_unit
        return np.where(undetermined, np.nan, spread * units)
