"""What `fit` and `evaluate` found, as plain values for the terminal, JSON and the report."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from gramian.model.heads import Predictions
from gramian.model.model import Model
from gramian.stats.intervals import Estimate, Sampling

Method = Literal["holdout", "cv", "sites", "time"]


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
class Validation:
    """How the recipe was tested.

    Attributes
    ----------
    train_rows, test_rows : int
        The rows that a tested model learned from, on average, and all the rows that were tested.
    rule : {"groups", "copies", "plain"}
        What stayed on one side of every split.
    seed : int
    method : {"holdout", "cv", "sites", "time"}
    folds, repeats : int
        The splits in one repeat, and the repeats.
    time, tested_from : str or None
        The column that ordered the rows, and its earliest value among those tested.
    """

    train_rows: int
    test_rows: int
    rule: str
    seed: int
    method: Method = "holdout"
    folds: int = 1
    repeats: int = 1
    time: str | None = None
    tested_from: str | None = None


@dataclass(frozen=True)
class Tuning:
    """An SVM's search. `cv_results` has the "params" and "mean_test_score" of each setting."""

    best_params: dict[str, Any]
    scoring: str
    cv_score: float
    cv_results: dict[str, Any]
    best_index: int
    folds: int
    rows: int  # that were searched on, which may be a sample of the training rows
    training_rows: int
    stopped_early: bool
    balanced: bool


@dataclass(frozen=True)
class Gram:
    """The chosen kernel on a few training rows, sorted by class or by target."""

    matrix: np.ndarray
    codes: np.ndarray | None
    verdict: str
    summary: str


class Term(NamedTuple):
    """A term of an equation. `effect` is its coefficient or, for log-odds, its odds ratio."""

    name: str
    coefficient: float
    standard_error: float
    effect: Estimate
    is_clear: bool  # whether the interval leaves out "no effect"


@dataclass(frozen=True)
class Equation:
    """A linear model fitted on all rows. Arrays hold the intercept first, then `names`.

    A logistic regression gives the log-odds of its `outcomes`. With more than one, the arrays have
    a row for each.
    """

    names: tuple[str, ...]
    coefficients: np.ndarray
    standard_errors: np.ndarray
    low: np.ndarray
    high: np.ndarray
    training_r2: float
    digits: int = 6  # how many must be written for the equation to give the model's answers
    outcomes: tuple[str, ...] = ()

    def each(self) -> list["Equation"]:
        """Return one equation for each outcome."""
        if self.coefficients.ndim == 1:
            return [self]
        rows = zip(self.coefficients, self.standard_errors, self.low, self.high, strict=True)
        return [
            Equation(self.names, values, errors, low, high, np.nan, self.digits, (outcome,))
            for (values, errors, low, high), outcome in zip(rows, self.outcomes, strict=True)
        ]

    def terms(self) -> list[Term]:
        """Return the terms of a single equation."""
        effects = np.array([self.coefficients, self.low, self.high])
        with np.errstate(over="ignore"):
            effects = np.exp(effects) if self.outcomes else effects
        columns = (
            ("(intercept)", *self.names),
            self.coefficients.tolist(),
            self.standard_errors.tolist(),
            map(Estimate._make, effects.T.tolist()),
            ((self.low > 0) | (self.high < 0)).tolist(),
        )
        return list(map(Term, *columns))


class Member(NamedTuple):
    """A model that was tried for a blend.

    `name` fits into a sentence, as "the tuned SVM" does. `weight` is its share of the blend, and 0
    if it was dropped. `score` is its own out-of-fold score, of the kind that `scoring` names.
    """

    name: str
    weight: float
    score: float = np.nan
    scoring: str = ""


@dataclass(frozen=True)
class Details:
    """What a recipe has to tell about its model. Each part is shown if it is there.

    `column_weights` maps the input columns to the weights that a kernel learned for them. `notes`
    are sentences on how the model was made, and `cautions` on what may be wrong with it.
    """

    tuning: Tuning | None = None
    gram: Gram | None = None
    equation: Equation | None = None
    members: tuple[Member, ...] = ()
    column_weights: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    """Another model's result on the same test rows.

    `gain` is 1 if our model is clearly better, -1 if clearly worse, and 0 if the rows cannot tell.
    `ranking` holds its scores for those rows.
    """

    name: str
    scores: dict[str, float]
    gain: int
    ranking: np.ndarray


class Mistake(NamedTuple):
    """A badly predicted row. `probability` is the one given to the true class."""

    row: int
    actual: float
    predicted: float
    probability: float | None


@dataclass(frozen=True)
class Assessment:
    """A model's result on labelled rows. Classes are positions in the target's labels.

    The arrays have one entry for each row in each repeat, one repeat after another.
    """

    scores: dict[str, Estimate]  # the headline score first
    actual: np.ndarray
    predictions: Predictions
    sampling: Sampling
    numbers: np.ndarray  # the rows' places in the file
    folds: np.ndarray  # which split of its repeat tested each row
    repeats: int
    mistakes: list[Mistake]
    baselines: dict[str, Baseline]  # of "trees", "untuned", "linear" and "trivial"
    confusion: np.ndarray | None = None
    recall: tuple[Estimate, ...] = ()
    precision: tuple[Estimate, ...] = ()

    @property
    def predicted(self) -> np.ndarray:
        """The predicted values or classes."""
        return self.predictions.predicted

    @property
    def rows(self) -> int:
        """The number of different rows, which is that of one repeat."""
        return len(self.actual) // self.repeats

    @property
    def independent_rows(self) -> int:
        """The number of groups, or of distinct rows."""
        return self.sampling.n_units


@dataclass(frozen=True)
class Subgroup:
    """The scores among the test rows that have one `level` of a column."""

    level: str
    rows: int
    scores: dict[str, Estimate]
    observed: float  # the mean target, or the share of positives; NaN for many classes
    predicted: float  # the mean prediction, or the mean probability


@dataclass(frozen=True)
class ColumnShift:
    """A column in new data beside the same in training, where that is known; otherwise NaN.

    `distance` is a number's change of mean in training standard deviations, or the share of a
    category's rows that would have to change level. `finding` is empty if nothing stands out.
    """

    name: str
    missing: float
    training_missing: float
    mean: float
    training_mean: float
    distance: float
    finding: str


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
class Effect:
    """The model's mean output at each of a column's `values`, which stand for any `levels`.

    `curves` has one row: the prediction or the probability of a positive; or one for each class.
    """

    name: str
    values: np.ndarray
    levels: tuple[str, ...]
    curves: np.ndarray


@dataclass(frozen=True)
class Traces:
    """Each class's mean and standard deviation along the columns of a signal."""

    names: tuple[str, ...]
    mean: np.ndarray
    spread: np.ndarray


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
    split: Validation | None = None
    details: Details = field(default_factory=Details)
    learned_rows: int | None = None  # that the saved model learned from, if not all
    task_reason: str = ""
    threshold_reason: str = ""
    tested_thresholds: tuple[float, ...] = ()
    subgroups: dict[str, tuple[Subgroup, ...]] = field(default_factory=dict)  # by column
    shifts: tuple[ColumnShift, ...] = ()
    importance: Importance | None = None
    effects: tuple[Effect, ...] = ()
    traces: Traces | None = None
    screening: Screening | None = None
    cautions: tuple[str, ...] = ()
