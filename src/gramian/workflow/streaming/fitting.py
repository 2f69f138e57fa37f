"""The second pass fits the training rows and all rows; the third scores every held-out row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gramian.descent import Chunks, CoefficientTable, coefficient_table
from gramian.descent.least_squares.measure import MAX_COLUMNS
from gramian.descent.least_squares.statistics import SufficientStats
from gramian.model.heads import RegressionHead
from gramian.model.model import Model
from gramian.model.preparation import preprocessor_for
from gramian.preprocessing import Indicators, Numbers, Preprocessor
from gramian.runtime.threads import serial_blas
from gramian.stats import bootstrap, intervals
from gramian.tables import label_key
from gramian.workflow.assess import assess_model
from gramian.workflow.explain import permutation_importance
from gramian.workflow.plan import hold_out
from gramian.workflow.recipes.base import HeldOut
from gramian.workflow.recipes.linear import describe, fit_estimator
from gramian.workflow.results import Assessment, DataSummary, Mistake, Result
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings
from gramian.workflow.streaming.adding import RunningSums
from gramian.workflow.streaming.source import stage
from gramian.workflow.streaming.split import Sides, unit_hashes
from gramian.workflow.streaming.stream import Stream
from gramian.workflow.streaming.survey import Survey
from gramian.workflow.training import with_intervals
from gramian.workflow.validation import fit_and_test

_GROUP_CELLS = 2**22  # the memory for standard errors by group


def fit_streamed(survey: Survey, sample: Rows, data: DataSummary, settings: Settings) -> Result:
    """Do for the whole file what `fit_and_test` does in memory; `sample` is the survey's."""
    data = replace(data, rows_without_target=survey.rows_without_target, digest=survey.digest)
    if len(sample) == survey.rows:
        return fit_and_test(sample, data, settings)
    plan = hold_out(sample, settings.seed)
    ((positions,),) = plan.repeats
    train, held_out = map(sample.take, positions)
    units = unit_hashes(survey.sample, sample.X, plan.rule, settings.group)
    sides = Sides(units, np.isin(sample.numbers, held_out.numbers), settings.seed)
    preparations = _prepare(train), _prepare_exactly(sample, survey)
    width = len(preparations[1].origin_)
    stream = Stream(settings, survey, sample.schema, plan.rule, sides, width)

    with stage("Pass 2: fitting"):
        estimators = (
            fit_estimator(rows, None, settings) for rows in _inputs(stream, *preparations)
        )
        tested, model = (
            Model(sample.schema, preprocessor, estimator, sample.target, RegressionHead())
            for preprocessor, estimator in zip(preparations, estimators, strict=True)
        )
    with stage("Pass 3: testing"):
        sampled = assess_model(tested, train, held_out, plan.sampling.take(positions.test))
        importance = permutation_importance([tested], held_out, settings.seed)
        test, test_rows, training_r2 = _score(stream, tested, model, sampled)
    with stage("Measuring standard errors"):
        table = _standard_errors(stream, model)
    split = plan.record(settings.seed)
    return Result(
        with_intervals(model, HeldOut(held_out, sampled.predictions.scores)),
        _whole_file(data, sample, survey),
        test,
        replace(split, train_rows=survey.rows - test_rows, test_rows=test_rows),
        details=describe(model, table, training_r2),
        importance=importance,
    )


def _prepare(rows: Rows) -> Preprocessor:
    return preprocessor_for(rows.schema, "linear").fit(rows.X)


def _prepare_exactly(sample: Rows, survey: Survey) -> Preprocessor:
    """The sample has every level; means, shares and ranges come from the tallies of all rows."""
    preprocessor = _prepare(sample)
    for each in preprocessor.transformers:
        if isinstance(each, Indicators):
            features = [sample.schema.features[at] for at in each.columns]
            each.counts_[:] = [
                survey.tallies[feature.name].labels[label_key(level)]
                for feature in features
                for level in feature.levels or ()
            ]
        elif isinstance(each, Numbers):
            for place, at in enumerate(each.columns):
                if (tally := survey.tallies[sample.schema.names[at]]).present:
                    each.mean_[place] = min(max(tally.mean, tally.low), tally.high)
                    each.low_[place], each.high_[place] = tally.low, tally.high
    return preprocessor


def _inputs(
    stream: Stream, for_training: Preprocessor, for_all: Preprocessor
) -> list[SufficientStats | Chunks]:
    """What to fit for the training rows and for all rows: their sums, where those are enough."""
    fits = (for_training, True), (for_all, False)
    if stream.width > MAX_COLUMNS or stream.settings.method != "batch":
        return [stream.prepared(preparation, training_only=only) for preparation, only in fits]
    running = [RunningSums(len(preparation.origin_)) for preparation, _ in fits]
    with serial_blas():  # its idle threads would spin on the cores that the reader needs
        for piece in stream:
            for sums, fit in zip(running, fits, strict=True):
                sums.add(*piece.prepared(*fit))
    return [sums.total() for sums in running]


def _standard_errors(stream: Stream, model: Model) -> CoefficientTable:
    """Errors by group take one more pass, which gives each piece's rows and then its groups."""
    if stream.settings.group is None or model.estimator.root_ is None:
        return coefficient_table(model.estimator)
    count, pools = _GROUP_CELLS // len(model.estimator.theta_), []

    def read() -> Iterator[tuple[np.ndarray, ...]]:
        for piece in stream:
            pools.append(stream.sides.pools(piece.units, count))
            yield piece.prepared(model.preprocessor, training_only=False)

    def groups() -> Iterator[np.ndarray]:
        while pools:
            yield pools.pop()

    return coefficient_table(model.estimator, Chunks(read, stream.width), groups=groups())


def _score(
    stream: Stream, tested: Model, model: Model, sampled: Assessment
) -> tuple[Assessment, int, float]:
    """The test on all held-out rows, their number, and the final model's R2 on all rows."""
    count, average = bootstrap.MOST_POOLS, tested.estimator.mean_[-1]
    ours, trivial = np.zeros((2, 5, count))
    worst: list[Mistake] = []
    squared = 0.0
    for piece in stream:
        squared += np.sum((piece.y - model.answer(piece.X)[0]) ** 2)
        X, y, numbers, units, _ = (part[piece.held] for part in piece)
        if len(y):
            predicted, pools = tested.answer(X)[0], stream.sides.pools(units, count)
            ours += bootstrap.error_sums(y, predicted, average, pools, count)
            trivial += bootstrap.error_sums(y, average, average, pools, count)
            rows = np.argsort(-np.abs(y - predicted))[: len(sampled.mistakes)]
            worst += [Mistake(int(numbers[row]), y[row], predicted[row], None) for row in rows]
            worst = sorted(worst, key=lambda m: -abs(m.actual - m.predicted))[
                : len(sampled.mistakes)
            ]
    used = ours[0] > 0
    predicted_sums, guessed = (bootstrap.ErrorSums(*sums[:, used]) for sums in (ours, trivial))
    pools_alone = intervals.Sampling(np.arange(used.sum()))
    baseline = replace(
        sampled.baselines["trivial"],
        scores={k: v.value for k, v in bootstrap.pooled_scores(guessed).items()},
        gain=intervals.clearly_smaller(predicted_sums.squared, guessed.squared, pools_alone),
    )
    scores = bootstrap.pooled_scores(predicted_sums)
    test = replace(sampled, scores=scores, mistakes=worst, baselines={"trivial": baseline})
    variation = stream.survey.rows * model.estimator.std_[-1] ** 2
    return test, int(ours[0].sum()), float(1 - squared / variation)


def _whole_file(data: DataSummary, sample: Rows, survey: Survey) -> DataSummary:
    gaps = {name: survey.rows - survey.tallies[name].present for name in sample.schema.names}
    note = (
        "The file was read in chunks. The equation and the test scores cover all its rows; the "
        f"figures, the importances and the checks of the data use a sample of {len(sample):,}."
    )
    return replace(
        data,
        rows=survey.rows,
        duplicate_rows=None,
        missing={name: count for name, count in gaps.items() if count},
        notes=(*data.notes, note),
    )
