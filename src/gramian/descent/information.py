"""What the data say about an unpenalised logistic model's terms, from its Fisher information."""

from typing import Any, NamedTuple

import numpy as np

from gramian.descent.least_squares.statistics import reciprocal, rounding_noise
from gramian.descent.losses.logistic import Logistic
from gramian.descent.penalties import Quadratic, QuadraticForm
from gramian.descent.problem import LinearProblem

Array = np.ndarray

_COLLINEAR = 1e-12  # an eigenvalue of the columns' cosines that is rounding error
_SEPARATED = 1e-7  # the mean of p * (1 - p) along a direction whose rows are all but certain
_INVOLVED = 1e-4  # the cosine between a term and such directions from which it has a part in them
_NAMES_SHOWN = 8


class Columns(NamedTuple):
    """Which combinations of the design's columns, with the intercept's last, vary at all.

    Attributes
    ----------
    norms : ndarray of shape (n_features + 1,)
        Of the centred columns; zero for a constant one. The other two refer to unit columns.
    basis : ndarray of shape (n_features + 1, rank)
        Combinations that are orthonormal over the rows.
    flat : ndarray of shape (n_features + 1, n_features + 1 - rank)
        Orthonormal combinations that are zero on every row, but for rounding error.
    """

    norms: Array
    basis: Array
    flat: Array

    @classmethod
    def of(cls, problem: LinearProblem, weight: float, rounding: Array) -> "Columns":
        """Measure them in one pass. `rounding` is each column's relative precision."""
        plain = problem.datafit.with_loss(Logistic())
        plain.move_to(plain.coef, with_hessian=True)
        gram = 4 * plain.hessian()[0]  # at zero, every row has p * (1 - p) = 1/4
        norms = np.sqrt(gram.diagonal())
        unit = reciprocal(norms)
        noise = rounding_noise(rounding, problem.center * weight**0.5, norms[:-1]) * unit[:-1]
        spread, axes = np.linalg.eigh(gram * unit * unit[:, None])
        varies = spread > _COLLINEAR * spread[-1] + noise**2 @ axes[:-1] ** 2
        return cls(norms, axes[:, varies] / np.sqrt(spread[varies]), axes[:, ~varies])

    def anchor(self) -> Quadratic:
        """A penalty on the flat combinations alone, so that a fit does not chase their noise."""
        scaled = self.norms[:, None] * self.flat
        return QuadraticForm(scaled @ scaled.T)


class Information(NamedTuple):
    """The terms are each later class's log odds against the first, with the intercept first.

    Attributes
    ----------
    whitener : ndarray of shape (n_terms, rank)
        `whitener @ whitener.T` is the pseudo-inverse of the information, for the solver's
        coefficients of the later classes.
    scatter : ndarray of shape (n_terms, rank)
        The same for the terms.
    collinear, separated : ndarray of shape (n_classes - 1, n_features + 1)
        The terms that the data leave open, for either reason.
    """

    whitener: Array
    scatter: Array
    collinear: Array
    separated: Array

    @classmethod
    def at(cls, problem: LinearProblem, columns: Columns, coef: Array) -> "Information":
        """Measure it at `coef`, in one pass."""
        terms = coef.shape[1]
        later = max(len(coef) - 1, 1)
        fitted = problem.datafit.with_loss(problem.loss)
        fitted.move_to(problem.centred(coef), with_hessian=True)
        hessian = fitted.hessian()[0, -later * terms :, -later * terms :]

        # In an orthonormal basis of the columns, an eigenvalue is a mean of p * (1 - p).
        unit = reciprocal(columns.norms)
        each_class = np.eye(later)
        basis = np.kron(each_class, columns.basis)
        units = np.tile(unit, later)[:, None]
        curvature, directions = np.linalg.eigh((basis * units).T @ hessian @ (basis * units))
        curved = curvature > _SEPARATED
        whitener = units * basis @ directions[:, curved] / np.sqrt(curvature[curved])

        recipe = np.roll(np.eye(terms), 1, axis=0)  # each term from the solver's coefficients
        recipe[0, :-1] = -problem.center
        scaled = recipe * unit
        scaled *= reciprocal(np.linalg.norm(scaled, axis=1))[:, None]
        flat = np.linalg.norm(scaled @ columns.flat, axis=1) > _INVOLVED
        collinear = np.tile(flat | ~scaled.any(axis=1), (later, 1))
        collinear[:, 0] |= not problem.fit_intercept
        endless = np.linalg.qr(basis @ directions[:, ~curved])[0]
        involved = np.linalg.norm(np.kron(each_class, scaled) @ endless, axis=1) > _INVOLVED
        scatter = np.kron(each_class, recipe) @ whitener
        return cls(whitener, scatter, collinear, involved.reshape(later, terms))

    def standard_errors(self, group_scores: Array | None = None) -> Array:
        """The model's own errors; or sandwich errors, given each group's part of the gradient."""
        scatter = self.scatter
        if group_scores is not None:
            scatter = scatter @ (group_scores @ self.whitener).T
        errors = np.linalg.norm(scatter, axis=1).reshape(self.separated.shape)
        return np.where(self.collinear | self.separated, np.nan, errors)


def describe_separation(separated: Array, names: Any) -> str | None:
    """A sentence that names the columns behind perfect separation, if there is any."""
    if not separated.any():
        return None
    columns = np.flatnonzero(separated[:, 1:].any(axis=0))
    shown = [f"column {j}" if names is None else repr(names[j]) for j in columns[:_NAMES_SHOWN]]
    if len(columns) > _NAMES_SHOWN:
        shown.append(f"{len(columns) - _NAMES_SHOWN} more")
    return (
        f"Perfect separation: {', '.join(shown) or 'the intercept'} can predict the class of some "
        "rows without error, so those coefficients have no finite estimate and no standard error. "
        "Merge rare categories, drop the columns, or add a penalty."
    )
