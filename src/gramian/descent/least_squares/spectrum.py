"""Which combinations of coefficients the data determine, and how firmly."""

from typing import NamedTuple

import numpy as np

from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.statistics import EPSILON, SufficientStats


class Spectrum(NamedTuple):
    """The directions of the scaled coefficients, split into those with curvature and the flat ones.

    `whitener @ whitener.T` is the pseudo-inverse of the curvature, `flat` has orthonormal columns,
    and `margin` is how many times the weakest direction that was kept exceeds rounding error.
    """

    whitener: np.ndarray
    flat: np.ndarray
    margin: float

    @classmethod
    def of(
        cls, stats: SufficientStats, scaling: Scaling, l2: np.ndarray | None = None
    ) -> "Spectrum":
        A, _ = scaling.system(stats)
        if l2 is not None and l2.any():
            A = np.vstack([A, np.diag(np.sqrt(l2))])
        # Kelvin and Celsius are collinear only to the rounding of the larger, so the noise in a
        # column grows with its distance from zero.
        noise = 1e-13 + 4 * EPSILON * np.append(0, np.abs(stats.mean * scaling.inverse)[:-1])
        noise[1:] += stats.noise * scaling.inverse[:-1]
        _, values, vectors = np.linalg.svd(A / noise, full_matrices=len(A) < len(noise))
        rank = int((values > 1).sum())
        directions = vectors.T / noise[:, None]
        flat = np.linalg.qr(directions[:, rank:])[0]
        whitener = directions[:, :rank] / values[:rank]
        return cls(
            whitener - flat @ (flat.T @ whitener), flat, values[rank - 1] if rank else np.inf
        )

    def newton(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient divided by the curvature."""
        return self.whitener @ (gradient @ self.whitener)
