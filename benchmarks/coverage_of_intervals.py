"""How often the 95% intervals of `gramian fit` hold the saved model's score on new rows.

    python benchmarks/coverage_of_intervals.py [RUNS] [name-fragment ...]

Each run draws a small table and validates a recipe on it as the command does. The truth is the
saved model's score on 10,000 fresh rows. So that hundreds of runs are affordable, the recipe is an
RBF kernel ridge that picks its width and penalty by leave-one-out error; all that follows it
(calibration, threshold, splits, intervals) is the product's own.
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from gramian.model.model import Model
from gramian.model.preparation import preprocessor_for
from gramian.model.schema import Feature, Schema
from gramian.model.target import Target
from gramian.stats.intervals import Sampling
from gramian.workflow.assess import SCORES
from gramian.workflow.recipes import RECIPES
from gramian.workflow.recipes.base import Fitted, HeldOut, Job, scaled_target
from gramian.workflow.results import DataSummary
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings
from gramian.workflow.validation import fit_and_test

COLUMNS = 6
SCHEMA = Schema(tuple(Feature(f"x{k}") for k in range(COLUMNS)), "y", ())


class Ridge:
    """Kernel ridge with its out-of-fold predictions, which leave out a row or its whole group."""

    def __init__(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> None:
        self.X, self.mean = X, y.mean()
        together = np.eye(len(y)) if groups is None else groups[:, None] == groups
        distances = cdist(X, X, "sqeuclidean") / COLUMNS
        least = np.inf
        for gamma, alpha in itertools.product([0.1, 0.7], [0.3, 3.0]):
            inverse = np.linalg.inv(np.exp(-gamma * distances) + alpha * np.eye(len(y)))
            coef = inverse @ (y - self.mean)
            blocks = inverse * together
            errors = coef / np.diag(blocks) if groups is None else np.linalg.solve(blocks, coef)
            if errors @ errors < least:
                least = errors @ errors
                self.gamma, self.coef, self.held_out = gamma, coef, y - errors

    def predict(self, X: np.ndarray) -> np.ndarray:
        distances = cdist(X, self.X, "sqeuclidean") / COLUMNS
        return self.mean + np.exp(-self.gamma * distances) @ self.coef

    decision_function = predict


def ridge_recipe(job: Job) -> Fitted:
    rows = job.rows
    preprocessor = preprocessor_for(SCHEMA, "svm")
    y, head = scaled_target(rows)
    ridge = Ridge(preprocessor.fit_transform(rows.X), y, rows.groups)
    model = Model(SCHEMA, preprocessor, ridge, rows.target, head)
    return Fitted(model, HeldOut(rows, head.link(ridge.held_out)))


def classes(random: Any, n: int, gap: float, share: float = 0.4, visits: int = 1) -> Rows:
    groups = np.arange(n) // visits
    y = (random.random(n) < share).astype(np.intp)[groups]
    X = random.normal(size=(n, COLUMNS))[groups] + random.normal(size=(n, COLUMNS)) / 2
    X[:, :2] += gap * y[:, None]
    target = Target("y", ("no", "yes"), "label")
    return Rows(SCHEMA, target, X, y, groups if visits > 1 else None, np.arange(n))


def values(random: Any, n: int, freedom: float) -> Rows:
    X = random.normal(size=(n, COLUMNS))
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + random.standard_t(freedom, n)
    return Rows(SCHEMA, Target("y"), X, y, None, np.arange(n))


CASES: dict[str, tuple[int, Callable[..., Rows]]] = {
    "no signal": (100, partial(classes, gap=0)),
    "weak signal": (100, partial(classes, gap=0.5)),
    "strong signal": (100, partial(classes, gap=1.5)),
    "one in eight positive": (200, partial(classes, gap=1, share=0.125)),
    "30 people, 4 visits": (120, partial(classes, gap=1, visits=4)),
    "normal errors": (100, partial(values, freedom=1000)),
    "heavy tails (t, 3)": (150, partial(values, freedom=3)),
}


def coverage(size: int, draw: Callable[..., Rows], runs: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    covered = defaultdict(list)
    for seed in range(runs):
        rows, new = draw(random, size), draw(random, 10_000)
        settings = Settings(model="linear", seed=seed, report=False)
        data = DataSummary("", "", "", size, COLUMNS, None)
        result = fit_and_test(rows, data, settings)
        assert result.test is not None
        one_unit = Sampling(np.zeros(len(new), np.intp))
        truth = SCORES[result.model.head.task](new.y, result.model.predictions(new.X), one_unit)
        for name, estimate in result.test.scores.items():
            if np.isfinite(estimate.low + truth[name].value):
                covered[name].append(estimate.low <= truth[name].value <= estimate.high)
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


if __name__ == "__main__":
    RECIPES["linear"] = ridge_recipe  # which, unlike the others, is set against no fitted baselines
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    with threadpool_limits(1):
        for case, (size, draw) in CASES.items():
            if any(fragment in case for fragment in sys.argv[2:] or [""]):
                shares = coverage(size, draw, runs).items()
                print(
                    f"{case}: ",
                    ", ".join(f"{name} {share:.0%}" for name, share in shares),
                    flush=True,
                )
