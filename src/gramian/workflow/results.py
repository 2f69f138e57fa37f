"""What `fit` and `evaluate` found, as plain values for the terminal, JSON and the report."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gramian.model.model import Model
from gramian.stats.intervals import Estimate


@dataclass(frozen=True)
class DataSummary:
    """How the file was read, and what was found in it. Counts are of rows that have a target."""

    source: str
    format: str
    digest: str
    rows: int
    features: int
    duplicate_rows: int | None  # None if they were not counted
    notes: tuple[str, ...] = ()
    rows_without_target: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    class_counts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Holdout:
    """How rows were set aside for the test. `rule` is "copies", "plain" or "groups"."""

    train_rows: int
    test_rows: int
    rule: str
    seed: int


@dataclass(frozen=True)
class Tuning:
    """The search. `cv_results` has the "params" and "mean_test_score" of each setting tried."""

    best_params: dict[str, Any]
    scoring: str
    cv_score: float
    cv_results: dict[str, Any]
    best_index: int
    folds: int
    rows: int
    stopped_early: bool
    balanced: bool


@dataclass(frozen=True)
class Gram:
    """The chosen kernel on a few training rows, sorted by class or by target."""

    matrix: np.ndarray
    codes: np.ndarray | None
    verdict: str
    summary: str


@dataclass(frozen=True)
class Equation:
    """A linear model fitted on all rows. Arrays hold the intercept first, then `names`."""

    names: tuple[str, ...]
    coefficients: np.ndarray
    standard_errors: np.ndarray
    low: np.ndarray
    high: np.ndarray
    training_r2: float
    digits: int = 6  # how many must be written for the equation to give the model's answers


@dataclass(frozen=True)
class Baseline:
    """Another model's result on the same test rows.

    `gain` is 1 if our model is clearly better, -1 if clearly worse, and 0 if the rows cannot tell.
    """

    name: str
    scores: dict[str, float]
    gain: int
    ranking: np.ndarray | None = None  # for two classes, the scores behind its ROC curve


class Mistake(NamedTuple):
    """A badly predicted row. `probability` is the one given to the true class."""

    row: int
    actual: float
    predicted: float
    probability: float | None


@dataclass(frozen=True)
class Assessment:
    """A model's result on labelled rows. Classes are positions in the target's labels."""

    scores: dict[str, Estimate]  # the headline score first
    actual: np.ndarray
    predicted: np.ndarray
    mistakes: list[Mistake]
    independent_rows: int  # groups, or distinct rows
    baselines: dict[str, Baseline] = field(default_factory=dict)  # "trivial", "linear", "untuned"
    probabilities: np.ndarray | None = None
    ranking: np.ndarray | None = None
    confusion: np.ndarray | None = None
    recall: tuple[Estimate, ...] = ()
    precision: tuple[Estimate, ...] = ()


@dataclass(frozen=True)
class Importance:
    """The loss in `score` when a column, or a block of neighbours, is shuffled. Largest first."""

    names: tuple[str, ...]
    loss: np.ndarray
    spread: np.ndarray
    direction: np.ndarray  # 1 where higher values mostly raise the output, -1 lower it, else 0
    score: str
    rows: int
    repeats: int
    in_blocks: bool


@dataclass(frozen=True)
class Traces:
    """Each class's mean and standard deviation along the numeric columns."""

    names: tuple[str, ...]
    mean: np.ndarray
    spread: np.ndarray
    standardised: bool


@dataclass(frozen=True)
class Screening:
    """What to expect per 1000 rows if a share `prevalence` of them is positive."""

    prevalence: float
    found: Estimate
    missed: Estimate
    false_alarms: Estimate
    precision: Estimate


@dataclass(frozen=True)
class Result:
    """Everything that one run of `fit` or `evaluate` found. `split` is None for `evaluate`."""

    model: Model
    data: DataSummary
    test: Assessment | None
    split: Holdout | None = None
    task_reason: str = ""
    threshold_reason: str = ""
    tested_threshold: float | None = None
    tuning: Tuning | None = None
    gram: Gram | None = None
    equation: Equation | None = None
    importance: Importance | None = None
    traces: Traces | None = None
    screening: Screening | None = None
    cautions: tuple[str, ...] = ()
