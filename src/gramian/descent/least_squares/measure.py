"""The pass that measures the `SufficientStats` of the rows, whatever their units and offsets."""

import operator
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from gramian.data.access import aligned
from gramian.data.block import Block, Piece
from gramian.data.chunks import Blocks
from gramian.descent.least_squares.loops import add_moments, fill_tile
from gramian.descent.least_squares.products import products_of
from gramian.descent.least_squares.statistics import (
    WEAK_COLUMN,
    SufficientStats,
    from_stack,
    merge,
    reciprocal,
    strong_root,
    without_rounding,
)
from gramian.runtime.errors import InputError

MAX_COLUMNS = 2048


def measure_stats(rows: Blocks | SufficientStats, products: bool) -> SufficientStats:
    """One pass for the means and deviations and, if `products` and they pay, the correlations."""
    stats = (
        rows
        if isinstance(rows, SufficientStats)
        else rows.reduce(partial(summarise, products), merge)
    )
    if not stats.rows:
        raise InputError("There are no rows to fit: found 0 sample(s), and at least 1 is required.")
    return without_rounding(stats)


def summarise(products: bool, block: Block) -> SufficientStats:
    """`measure_stats` for one block, which may be empty."""
    m, n = block.X.shape
    # Products cost m * n^2 however sparse the rows are. Past this, a pass per step is cheaper.
    products = products and n <= MAX_COLUMNS and m * n * n <= 1e11 + MAX_COLUMNS * block.X.size
    if block.weight == 0:
        block.require_finite()
        nothing = np.zeros(n + 1)
        return SufficientStats(m, 0.0, nothing, nothing, np.zeros((0, n + 1)) if products else None)
    small = m <= 2 * n
    measure = _products if products and not small else _moments
    shift, inverse, rounding = _first_guess(block)
    for _ in range(4):
        with np.errstate(all="ignore"):  # overflow and NaN show in the squares
            offset, squares, gram = measure(block, shift, inverse)
        in_range = (squares < 1e200) & ((squares > 1e-200) | (offset == 0))
        if not in_range.all():
            block.require_finite()
            inverse = _inverse_unit(_magnitudes(block))
        elif (offset * offset <= 0.99 * squares).all():
            break
        else:  # so far from the mean that taking it off afterwards would cancel digits
            shift = shift + offset / inverse
    else:
        raise InputError("The values or the weights span too many orders of magnitude to add up.")
    spread = np.sqrt(squares - offset * offset)
    stats = SufficientStats(
        m, block.weight, shift + offset / inverse, spread / inverse, None, rounding=rounding
    )
    if not products:
        return stats
    if small:
        return from_stack(stats, np.vstack([t[:, :-1].copy() for t in _tiles(block, stats, 256)]))
    unit = reciprocal(spread)
    gram -= offset[:, None] * offset
    gram *= unit
    gram *= unit[:, None]
    return _with_root(stats, gram, block)


def typical_target(rows: Blocks) -> tuple[float, float] | None:
    """The median of a sample of the target, and how far from it the other values usually are."""
    sample = np.concatenate(rows.reduce(_sample_target, operator.add))
    center = np.median(sample)
    apart = np.abs(sample[sample != center] - center)
    return (
        (float(center), 1.5 * float(np.quantile(apart, 0.5, method="lower")))
        if len(apart)
        else None
    )


def _sample_target(block: Block) -> list[np.ndarray]:
    return [block.y[block.spaced_rows(255)]]


def _with_root(stats: SufficientStats, correlation: np.ndarray, block: Block) -> SufficientStats:
    """Factor the strong columns by Cholesky, and the others from what those leave of them."""
    n = len(correlation) - 1
    if (factor := strong_root(correlation)) is not None:
        return stats._replace(root=factor, independent=True)

    factor, pivots, rank, _ = lapack.dpstrf(correlation[:n, :n], tol=WEAK_COLUMN)
    strong = pivots[:rank] - 1
    weak = np.append(pivots[rank:] - 1, n)
    upper = np.triu(factor[:rank, :rank])
    beside = solve_triangular(upper, correlation[np.ix_(strong, weak)], trans="T")
    recipe = np.zeros((n + 2, len(weak)))
    recipe[strong] = -solve_triangular(upper, beside)
    recipe[weak, np.arange(len(weak))] = 1
    turn = np.eye(len(weak))
    for last in (False, True):
        across, among = _products_with(block, stats, recipe @ turn)
        missed = solve_triangular(upper, across[strong], trans="T")
        size = np.sqrt(among.diagonal())
        among = among - missed.T @ missed
        values, vectors = np.linalg.eigh(among * reciprocal(size) * reciprocal(size)[:, None])
        if last or not size[:-1].max(initial=0) > 1e-12 or values[0] > WEAK_COLUMN:
            break
        turn = np.linalg.eigh(among)[1]  # the residuals are collinear too: part them and repeat
    root = np.zeros((n + 1, n + 1))
    root[:rank, strong] = upper
    root[:rank, weak] = beside + missed @ turn.T
    root[rank:, weak] = (np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * size) @ turn.T
    return stats._replace(root=root, independent=rank == n)


def _products_with(
    block: Block, stats: SufficientStats, recipe: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Mean products of `standardised columns @ recipe` with those columns, and with itself."""
    width, count = recipe.shape
    across = np.zeros((width, count))
    among = np.zeros((count, count))
    for tile in _tiles(block, stats, max(256, (1 << 16) // width)):
        mixed = tile @ recipe
        across += tile.T @ mixed
        among += mixed.T @ mixed
    return across, among


def _first_guess(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A typical value, a unit and the precision of each column, from a few rows that count."""
    rows = block.spaced_rows(15 if block.X.shape[1] <= MAX_COLUMNS else 3)
    X = block.X[rows]
    sample = np.column_stack([X.toarray() if block.is_sparse else X, block.y[rows]])
    sample.sort(axis=0)
    if not np.isfinite(sample).all():
        block.require_finite()
    # A value from the data, so that a constant column's deviations are exactly zero.
    unit = _inverse_unit(np.maximum(-sample[0], sample[-1]))
    return sample[len(rows) // 2], unit, block.rounding(sample[:, :-1])


def _inverse_unit(magnitude: np.ndarray) -> np.ndarray:
    """Powers of two, which rescale without rounding, so that squares stay in range."""
    return np.ldexp(1.0, np.minimum(-np.frexp(magnitude)[1], 1000))


def _magnitudes(block: Block) -> np.ndarray:
    ends = [block.X.min(axis=0), block.X.max(axis=0)]
    both = sparse.vstack(ends).toarray() if block.is_sparse else np.array(ends)
    return np.append(np.abs(both).max(axis=0), np.abs(block.y).max())


def _tiles(block: Block, stats: SufficientStats, step: int) -> Iterator[np.ndarray]:
    """Standardised copies of a few rows at a time, weighted so that their products add to means."""
    inverse = reciprocal(stats.std)
    step = min(len(block.y), step)
    tile = np.empty((step, len(inverse) + 1))
    for piece in block.pieces(0, len(block.y), step):
        fill_tile(piece, 0, len(piece.y), stats.mean, inverse, 1 / block.weight, tile)
        yield tile[: len(piece.y)]


def _products(block: Block, shift: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, ...]:
    """The means of the shifted columns, of their squares and of their products."""
    share = len(block.y) / block.weight
    step = max(384, (1 << 30) // (len(shift) + 32) ** 2)
    total = block.spread(lambda pieces: products_of(pieces, shift, inverse, share), step)
    total = np.where(np.tri(len(total), dtype=bool), total.T, total)
    gram = total[:-1, :-1] / total[-1, -1]
    return total[-1, :-1] / total[-1, -1], gram.diagonal(), gram


def _moments(block: Block, shift: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, ...]:
    """Like `_products`, with no products between columns."""
    shift = aligned(shift)
    inverse = aligned(inverse)

    def add(pieces: Iterator[Piece]) -> np.ndarray:
        totals = tuple(map(aligned, np.zeros((3, len(shift)))))
        for piece in pieces:
            add_moments(piece, shift, inverse, 1 / block.weight, totals)
        return np.array(totals)

    offset, squares, stored = block.spread(add)
    if block.is_sparse:
        absent = stored[-1] - stored
        zero = -shift * inverse
        offset = offset + absent * zero
        squares = squares + absent * zero * zero
    return offset / stored[-1], squares / stored[-1], np.empty(0)
