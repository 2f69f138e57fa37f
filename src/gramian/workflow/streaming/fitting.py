"""The passes after the survey: learn the preparation, fit, test, and measure standard errors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramian.descent import Chunks, CoefficientTable, coefficient_table
from gramian.descent.least_squares.measure import MAX_COLUMNS
from gramian.descent.least_squares.statistics import SufficientStats
from gramian.model.heads import RegressionHead
from gramian.model.model import Model
from gramian.model.preparation import preprocessor_for
from gramian.preprocessing import Preprocessor
from gramian.runtime.threads import serial_blas
from gramian.workflow.assess import assess_model
from gramian.workflow.explain import permutation_importance
from gramian.workflow.plan import choose_plan
from gramian.workflow.recipes.base import HeldOut
from gramian.workflow.recipes.linear import describe, fit_estimator
from gramian.workflow.results import DataSummary, Result
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings
from gramian.workflow.streaming.adding import RunningSums
from gramian.workflow.streaming.scoring import score_values
from gramian.workflow.streaming.source import stage
from gramian.workflow.streaming.split import Splitter
from gramian.workflow.streaming.stream import Piece, Stream
from gramian.workflow.streaming.survey import Survey
from gramian.workflow.structure import retyped
from gramian.workflow.training import with_intervals
from gramian.workflow.validation import fit_and_test

_GROUP_CELLS = 2**22  # the memory for standard errors by group


class _Fit(NamedTuple):
    """The fit of the training rows, which is tested, or that of all rows, which is saved."""

    preprocessor: Preprocessor
    training_only: bool


def fit_streamed(survey: Survey, sample: Rows, data: DataSummary, settings: Settings) -> Result:
    """Do for the whole file what `fit_and_test` does in memory; `sample` is the survey's."""
    data = replace(data, rows_without_target=survey.rows_without_target, digest=survey.digest)
    if len(sample) == survey.rows:
        return fit_and_test(sample, data, settings)
    plan = choose_plan(sample, replace(settings, validation="holdout"))
    ((positions,),) = plan.repeats
    train, held_out = map(sample.take, positions)
    splitter = Splitter(retyped(survey.as_read, settings.drop), sample, plan, settings)
    stream = Stream(settings, survey, sample, splitter)
    for_training, for_all = (preprocessor_for(sample.schema, "linear") for _ in range(2))
    has_gaps = any(survey.gaps[name] for name in sample.schema.names)
    if has_gaps:
        with stage("learning to fill the gaps"):
            for piece in stream:
                for_training.partial_fit(piece.X[piece.trains])
                for_all.partial_fit(piece.X)
    else:
        # With nothing to fill, rows are prepared by the levels alone, which the sample has. That
        # spares a pass: `for_all` learns the rest while the test reads the file.
        for_training.fit(sample.X)

    fits = _Fit(for_training, True), _Fit(for_all if has_gaps else for_training, False)
    with stage("fitting"):
        tested, model = _fit_models(stream, fits)
    squared_errors = []

    def observed() -> Iterator[Piece]:
        for piece in stream:
            if not has_gaps:
                for_all.partial_fit(piece.X)
            squared_errors.append(np.sum((piece.y - model.answer(piece.X)[0]) ** 2))
            yield piece

    with stage("testing"):
        sampled = assess_model(tested, train, held_out, plan.sampling.take(positions.test))
        importance = permutation_importance([tested], held_out, settings.seed)
        test, train_rows, test_rows = score_values(observed(), splitter, tested, sampled)
    model = replace(model, preprocessor=for_all)
    training_r2 = 1 - sum(squared_errors) / (survey.rows * model.estimator.std_[-1] ** 2)
    with stage("measuring standard errors"):
        table = _standard_errors(stream, model)
    return Result(
        with_intervals(model, HeldOut(held_out, sampled.predictions.scores)),
        _whole_file(data, sample, survey),
        test,
        replace(plan.record(settings.seed), train_rows=train_rows, test_rows=test_rows),
        details=describe(model, table, float(training_r2)),
        importance=importance,
    )


def _fit_models(stream: Stream, fits: tuple[_Fit, _Fit]) -> list[Model]:
    schema, target = stream.sample.schema, stream.sample.target
    estimators = (
        fit_estimator(rows, None, stream.settings, target) for rows in _inputs(stream, fits)
    )
    return [
        Model(schema, fit.preprocessor, estimator, target, RegressionHead())
        for fit, estimator in zip(fits, estimators, strict=True)
    ]


def _inputs(stream: Stream, fits: tuple[_Fit, _Fit]) -> list[SufficientStats | Chunks]:
    """What each fit takes: its rows' sums where those are enough, since one pass gives both."""
    widths = [len(fit.preprocessor.origin_) for fit in fits]
    if max(widths) > MAX_COLUMNS or stream.settings.method != "batch":
        return [stream.prepared(fit.preprocessor, training_only=fit.training_only) for fit in fits]
    running = list(map(RunningSums, widths))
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
            pools.append(stream.splitter.pools(piece.units, count))
            yield piece.prepared(model.preprocessor, training_only=False)

    def groups() -> Iterator[np.ndarray]:
        while pools:
            yield pools.pop()

    rows = Chunks(read, model.estimator.n_features_in_)
    return coefficient_table(model.estimator, rows, groups=groups())


def _whole_file(data: DataSummary, sample: Rows, survey: Survey) -> DataSummary:
    note = (
        "The file was read in chunks. The equation and the test scores cover all its rows; the "
        f"figures, the importances and the checks of the data use a sample of {len(sample):,}."
    )
    return replace(
        data,
        rows=survey.rows,
        duplicate_rows=None,
        missing={name: survey.gaps[name] for name in sample.schema.names if survey.gaps[name]},
        notes=(*data.notes, note),
    )
