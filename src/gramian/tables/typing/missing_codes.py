"""Finding numbers such as -200 or 999 that stand for a missing value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gramian.runtime.options import option
from gramian.tables.labels import listed, number_text
from gramian.tables.table import Column
from gramian.tables.typing.numbers import without_codes

SAMPLE_ROWS = 20_000
_FEWEST_REPEATS = 3
_FEWEST_OTHERS = 10
# No other value comes within this share of the way from 0 to a code.
_NEAREST = 1 / 4
# A code that is not all nines must look made up (-200, -888), be this far below 0, and lie further
# from the other values than they do from each other.
_LEAST_PLAIN_CODE = -99
_SMALLEST_INTEGERS = (-(2**15), 1 - 2**15, -(2**31), 1 - 2**31)


def sample_of(column: Column) -> np.ndarray:
    """Return the values of some thousands of rows, evenly spaced, without the gaps."""
    values = column.values[:: max(1, len(column.values) // SAMPLE_ROWS)]
    return values[~np.isnan(values)]


def without_missing_codes(columns: Sequence[Column], notes: list[str]) -> list[Column]:
    """Empty the cells of number columns that hold a code for missing, and note it.

    One column must show the code plainly. It then holds for every column from whose other values
    it is far, and each of those remembers it.
    """
    samples = list(map(sample_of, columns))
    plain: set[float] = set()
    suspects = defaultdict(list)
    for column, values in zip(columns, samples, strict=True):
        for code in _recurring_extremes(values):
            suspects[code].append(column.name)
            if _is_plain(code, values):
                plain.add(code)
    cleaned = list(columns)
    for code in sorted(plain):
        emptied = {}
        for at, column in enumerate(cleaned):
            if _is_far(code, without_codes(samples[at], sorted(plain))):
                values = without_codes(column.values, [code])
                notation = replace(column.notation, missing=(*column.notation.missing, code))
                cleaned[at] = replace(column, values=values, notation=notation)
                if count := cleaned[at].missing - column.missing:
                    emptied[column.name] = count
        notes.append(
            f"{number_text(code)} recurs far from the other values of {listed(emptied, 3)}, so its "
            f"{sum(emptied.values()):,} cells are read as missing. If it is a real value, give "
            f"{option('missing_codes', False)}."
        )
    notes += [
        f"{number_text(code)} recurs far from the other values of {listed(names, 3)}. If it marks "
        f"a missing value, give {option('missing', number_text(code))}."
        for code, names in suspects.items()
        if code not in plain
    ][:3]
    return cleaned


def _recurring_extremes(values: np.ndarray) -> list[float]:
    """The lowest and the highest value, each if it has the looks of a code and stands apart."""
    if len(values) < _FEWEST_OTHERS:
        return []
    # Seven digits undo the rounding of a 32-bit float.
    low, high = (float(f"{x:.7g}" if x % 1 else x) for x in (values.min(), values.max()))
    codes = [low] if low <= -9 and (low % 1 == 0 or _is_nines(low)) else []
    codes += [high] if high >= 99 and _is_nines(high) else []
    found = []
    for code in codes:
        others = without_codes(values, [code])
        repeats = int(np.isnan(others).sum())
        enough = repeats >= _FEWEST_REPEATS and len(values) - repeats >= _FEWEST_OTHERS
        if enough and _is_far(code, others):
            found.append(code)
    return found


def _is_nines(code: float) -> bool:
    return set(number_text(abs(code))) <= {"9", "."}


def _is_far(code: float, others: np.ndarray) -> bool:
    return not (others / code >= _NEAREST).any()


def _is_plain(code: float, values: np.ndarray) -> bool:
    others = without_codes(values, [code])
    others = np.unique(others[~np.isnan(others)])
    if len(others) < 2:
        return False
    if code > 0:
        # 999 beside 19 and 4.99 is a price.
        return bool(np.mean([number_text(other).endswith("9") for other in others[:100]]) < 0.5)
    if _is_nines(code):
        return code <= _LEAST_PLAIN_CODE or bool(others[0] >= 0)
    made_up = code % 50 == 0 or len(set(number_text(-code))) == 1 or code in _SMALLEST_INTEGERS
    return made_up and code <= _LEAST_PLAIN_CODE and bool(others[0] - code > others[-1] - others[0])
