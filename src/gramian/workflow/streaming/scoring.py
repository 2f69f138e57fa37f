"""Testing a model on the held-out rows of a streamed file, in memory that does not grow."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramian.model.model import Model
from gramian.stats import bootstrap, intervals
from gramian.workflow.results import Assessment, Mistake
from gramian.workflow.streaming.split import Splitter
from gramian.workflow.streaming.stream import Piece


class Tested(NamedTuple):
    """The test, and the numbers of rows that were trained on and tested."""

    test: Assessment
    train_rows: int
    test_rows: int


def score_values(
    pieces: Iterable[Piece], splitter: Splitter, model: Model, sampled: Assessment
) -> Tested:
    """Return `sampled` with the scores and the worst mistakes of all the held-out rows."""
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
