"""Which rows an epoch visits, how often, and in what order."""

import numpy as np

from gramian.data.block import Block, Piece
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.solvers.epoch_steps import fill_lengths

Array = np.ndarray

_LONGEST_RUN = 128


def row_curvatures(scaling: Scaling, mean_weight: float, block: Block) -> Array:
    """Each row's weight times its squared length: the curvature of its own loss."""
    frame = scaling.for_rows(block)

    def measure(piece: Piece) -> Array:
        out = np.empty(len(piece.y))
        fill_lengths(piece.X, frame, out)
        return out

    lengths = np.concatenate(block.spread(lambda pieces: [*map(measure, pieces)]))
    lengths += scaling.has_intercept
    if len(block.weights):
        return np.where(block.weights > 0, lengths, 0) * (block.weights / mean_weight)
    return lengths


def visits_to(scaling: Scaling, scheduled: bool, block: Block) -> tuple[Array, Array]:
    """The rows to visit in an epoch, and the weight of each visit.

    Under our own schedule a row far from the others is visited several times, with a share of its
    weight each time, so that one outlier does not force short steps on all.
    """
    m = len(block.y)
    visits = np.ones(m, np.int64) if not len(block.weights) else (block.weights > 0).astype(int)
    if scheduled:
        curvatures = row_curvatures(scaling, block.weight / m, block)
        usual = max(curvatures.mean(), len(scaling.center))
        visits *= np.maximum(np.ceil(curvatures / (2 * usual)), 1).astype(np.int64)
    if not len(block.weights) and visits.max() == 1:
        return np.arange(m), block.weights
    order = np.repeat(np.arange(m), visits)
    weights = (block.weights if len(block.weights) else 1) / block.weight
    return order, weights * len(order) / np.maximum(visits, 1)


def run_length(scaling: Scaling, block: Block) -> int:
    """How many neighbouring rows of a dense block may stay together in the shuffle.

    Few where they are alike, as in a time series: a run then acts as one step that is too long.
    """
    rows = block.spaced_rows(64)
    first, second = (
        (block.X[at] - scaling.center[:-1]) * scaling.inverse[:-1] for at in (rows, rows - 1)
    )
    likeness = np.vdot(first, second) / (np.vdot(first, first) or 1)
    return max(1, int(1 / max(likeness**2, 1 / _LONGEST_RUN)))


def shuffled(order: Array, run: int, random: np.random.Generator) -> Array:
    """A random order that keeps runs of neighbours together, as they share cache lines.

    Without runs, `order` itself is shuffled.
    """
    if run == 1:
        random.shuffle(order)
        return order
    first = random.integers(run)
    last = len(order) - (len(order) - first) % run
    runs = order[first:last].reshape(-1, run)
    runs = runs[random.permutation(len(runs))]
    return np.concatenate([order[:first], order[last:], runs.ravel()])
