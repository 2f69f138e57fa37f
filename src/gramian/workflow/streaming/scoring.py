"""Testing a model on the held-out rows of a streamed file, in memory that does not grow."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramian.model.model import Model
from gramian.stats import bootstrap, intervals
from gramian.workflow.assess import assess
from gramian.workflow.baselines import Answers, guesses
from gramian.workflow.results import Assessment, Mistake
from gramian.workflow.rows import FOLDS
from gramian.workflow.streaming.stream import PlacedRows, Stream

_MOST_SCORED_ROWS = 500_000
_MOST_PROBABILITIES = 4_000_000


class Tested(NamedTuple):
    """The test, and the numbers of rows that were trained on and tested."""

    test: Assessment
    train_rows: int
    test_rows: int


def score_values(
    pieces: Iterable[PlacedRows], stream: Stream, model: Model, sampled: Assessment
) -> Tested:
    """Return `sampled` with the scores and the worst mistakes of all the held-out rows."""
    splitter = stream.splitter
    count, average = bootstrap.MOST_POOLS, model.estimator.mean_[-1]
    ours, guessed = np.zeros((2, len(bootstrap.ErrorSums._fields), count))
    worst: list[Mistake] = []
    n_listed = len(sampled.mistakes)
    train_rows = 0
    for whole in pieces:
        train_rows += int(whole.trains.sum())
        piece = whole.take(whole.tests)
        if not len(piece.y):
            continue
        predicted = model.answer(piece.X)[0]
        pools = piece.periods if splitter.time else splitter.pools(piece.units, count)
        ours += bootstrap.error_sums(piece.y, predicted, average, pools, count)
        guessed += bootstrap.error_sums(piece.y, average, average, pools, count)
        for row in np.argsort(-np.abs(piece.y - predicted))[:n_listed]:
            worst.append(Mistake(int(piece.numbers[row]), piece.y[row], predicted[row], None))
        worst = sorted(worst, key=lambda each: -abs(each.actual - each.predicted))[:n_listed]
    used = bootstrap.ErrorSums(*ours).rows > 0
    our_sums, guessed_sums = (bootstrap.ErrorSums(*sums[:, used]) for sums in (ours, guessed))
    pools_alone = intervals.Sampling(np.arange(used.sum()))
    baseline = replace(
        sampled.baselines["trivial"],
        scores={name: each.value for name, each in bootstrap.pooled_scores(guessed_sums).items()},
        gain=intervals.clearly_smaller(our_sums.squared, guessed_sums.squared, pools_alone),
    )
    scores = bootstrap.pooled_scores(our_sums)
    test = replace(sampled, scores=scores, mistakes=worst, baselines={"trivial": baseline})
    return Tested(test, train_rows, int(our_sums.rows.sum()))


def score_classes(
    pieces: Iterable[PlacedRows], stream: Stream, model: Model, sampled: Assessment
) -> Tested:
    """Return `sampled` with the scores of the held-out rows, or of as many as memory allows.

    Ranks, which the AUC needs, do not add up over chunks as sums of errors do.
    """
    most = min(_MOST_SCORED_ROWS, _MOST_PROBABILITIES // len(model.target.labels))
    share = most / (stream.survey.rows / FOLDS)
    random = np.random.default_rng(stream.settings.seed)
    kept = []
    train_rows = 0
    for whole in pieces:
        train_rows += int(whole.trains.sum())
        piece = whole.take(whole.tests & (random.random(len(whole.y)) < share))
        if len(piece.y):
            kept.append(piece._replace(X=model.scores(piece.X)))  # all that is needed of X
    rows = PlacedRows(*map(np.concatenate, zip(*kept, strict=True)))
    units = np.unique(rows.units, return_inverse=True)[1]
    sampling = intervals.Sampling(units, rows.periods if stream.splitter.time else None)
    trivial = sampled.baselines["trivial"]
    baselines = {"trivial": Answers(trivial.name, guesses(stream.sample, len(rows.y)))}
    ours = model.head.predictions(rows.X)
    found = assess(model.head, rows.y, ours, baselines, sampling, rows.numbers)
    on_all = found.baselines["trivial"]
    test = replace(
        sampled,
        scores=found.scores,
        mistakes=found.mistakes,
        baselines={"trivial": replace(trivial, scores=on_all.scores, gain=on_all.gain)},
        confusion=found.confusion,
        recall=found.recall,
        precision=found.precision,
    )
    return Tested(test, train_rows, len(rows.y))
