"""The second pass fits the training rows and all rows; the third scores every held-out row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gramian.descent import Chunks, CoefficientTable, coefficient_table
from gramian.descent.measure import MAX_COLUMNS
from gramian.descent.sums import Sums
from gramian.model.model import Model
from gramian.model.preparation import Preparation
from gramian.runtime.threads import serial_blas
from gramian.stats import intervals
from gramian.tables import label_key
from gramian.workflow.linear import descend, equation_result, fit_linear, prepare, try_out
from gramian.workflow.results import Assessment, DataSummary, Mistake, Result
from gramian.workflow.rows import Rows, hold_out
from gramian.workflow.settings import Settings
from gramian.workflow.streaming.adding import RunningSums
from gramian.workflow.streaming.source import stage
from gramian.workflow.streaming.split import Sides, unit_hashes
from gramian.workflow.streaming.stream import Stream
from gramian.workflow.streaming.survey import Survey

_GROUP_CELLS = 2**22  # the memory for standard errors by group


def fit_streamed(survey: Survey, sample: Rows, data: DataSummary, settings: Settings) -> Result:
    """Do for the whole file what `fit_linear` does for rows in memory; `sample` is the survey's."""
    data = replace(data, rows_without_target=survey.rows_without_target, digest=survey.digest)
    if len(sample) == survey.rows:
        return fit_linear(sample, data, settings)
    train, held_out, split = hold_out(sample, settings.seed)
    units = unit_hashes(survey.sample, sample.X, split.rule, settings.group)
    sides = Sides(units, np.isin(sample.numbers, held_out.numbers), settings.seed)
    preparations = prepare(train), _prepare_exactly(sample, survey)
    width = len(preparations[1].origin_)
    stream = Stream(settings, survey, sample.schema, split.rule, sides, width)

    with stage("Pass 2: fitting"):
        tested, model = (
            Model(preparation, descend(rows, None, settings), sample.target)
            for preparation, rows in zip(preparations, _inputs(stream, *preparations), strict=True)
        )
    with stage("Pass 3: testing"):
        sampled, importance = try_out(tested, train, held_out, split)
        test, test_rows, training_r2 = _score(stream, tested, model, sampled)
    with stage("Measuring standard errors"):
        table = _standard_errors(stream, model)
    split = replace(split, train_rows=survey.rows - test_rows, test_rows=test_rows)
    whole = equation_result(model, _whole_file(data, sample, survey), table, training_r2)
    return replace(whole, test=test, split=split, importance=importance)


def _prepare_exactly(sample: Rows, survey: Survey) -> Preparation:
    """The sample has every level; means, shares and ranges come from the tallies of all rows."""
    preparation = prepare(sample)
    for output, (at, level) in enumerate(zip(preparation.origin_, preparation.level_, strict=True)):
        feature = sample.schema.features[at]
        tally = survey.tallies[feature.name]
        if feature.levels is not None:
            share = tally.labels[label_key(feature.levels[level])] / tally.present
            preparation.fill_[output] = share
        elif tally.present:
            preparation.fill_[output] = min(max(tally.mean, tally.low), tally.high)
            preparation.low_[at], preparation.high_[at] = tally.low, tally.high
    return preparation


def _inputs(stream: Stream, for_training: Preparation, for_all: Preparation) -> list[Sums | Chunks]:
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
            yield piece.prepared(model.preparation, training_only=False)

    def groups() -> Iterator[np.ndarray]:
        while pools:
            yield pools.pop()

    return coefficient_table(model.estimator, Chunks(read, stream.width), groups=groups())


def _score(
    stream: Stream, tested: Model, model: Model, sampled: Assessment
) -> tuple[Assessment, int, float]:
    """The test on all held-out rows, their number, and the final model's R2 on all rows."""
    count, average = intervals.MOST_RESAMPLED_UNITS, tested.estimator.mean_[-1]
    ours, trivial = np.zeros((2, 5, count))
    worst: list[Mistake] = []
    squared = 0.0
    for piece in stream:
        squared += np.sum((piece.y - model.answer(piece.X)[0]) ** 2)
        X, y, numbers, units, _ = (part[piece.held] for part in piece)
        if len(y):
            predicted, pools = tested.answer(X)[0], stream.sides.pools(units, count)
            ours += intervals.pooled_errors(y, predicted, average, pools, count)
            trivial += intervals.pooled_errors(y, average, average, pools, count)
            rows = np.argsort(-np.abs(y - predicted))[: len(sampled.mistakes)]
            worst += [Mistake(int(numbers[row]), y[row], predicted[row], None) for row in rows]
            worst = sorted(worst, key=lambda m: -abs(m.actual - m.predicted))[
                : len(sampled.mistakes)
            ]
    used = ours[0] > 0
    baseline = replace(
        sampled.baselines["trivial"],
        scores={k: v.value for k, v in intervals.pooled_scores(trivial[:, used]).items()},
        gain=intervals.clear_sign((trivial - ours)[2, used], np.arange(used.sum())),
    )
    scores = intervals.pooled_scores(ours[:, used])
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
