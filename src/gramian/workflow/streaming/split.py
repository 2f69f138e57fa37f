"""Which rows of a streamed file are held out, decided from each row alone."""

import hashlib
from typing import Any

import numpy as np

from gramian.data.duplicates import row_hashes
from gramian.tables import Table, label_key
from gramian.workflow.rows import FOLDS

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SUFFIX_BITS = 42


def unit_hashes(table: Table, X: np.ndarray, rule: str, group: str | None) -> np.ndarray:
    """Hash the rows so that those which a split under `rule` keeps together are equal."""
    values: Any = table.row_numbers
    if group is not None:
        column = table.find(group, "--group")
        values = column.values
        if column.kind != "number":
            digests = (hashlib.sha256(label_key(level).encode()) for level in column.levels)
            values = column.lookup([int(d.hexdigest()[:13], 16) for d in digests], np.nan)
    elif rule == "copies":
        return row_hashes(X)
    return row_hashes(np.array(values, np.float64).reshape(-1, 1))


class Sides:
    """Units in the sample stay where its split put them; the others go by their hash.

    So a few large groups are divided with the same care as in memory.
    """

    def __init__(self, units: np.ndarray, held: np.ndarray, seed: int) -> None:
        self._known, first = np.unique(units, return_index=True)
        self._known_held, self._seed = held[first], np.uint64(seed)
        self._prefixes = np.zeros(2 ** (64 - _SUFFIX_BITS), bool)
        self._prefixes[self._known >> _SUFFIX_BITS] = True

    def held(self, units: np.ndarray) -> np.ndarray:
        held = ((units ^ self._seed) * _ODD >> _SUFFIX_BITS) % FOLDS == 0
        rows, places = self._find(units)
        held[rows] = self._known_held[places]
        return held

    def pools(self, units: np.ndarray, count: int) -> np.ndarray:
        """Deal whole units into `count` pools, which are independent if the units are."""
        numbers = (units >> 1).astype(np.int64)
        rows, places = self._find(units)
        numbers[rows] = places
        return numbers % count

    def _find(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose unit is in the sample, and its place there."""
        rows = np.flatnonzero(self._prefixes[units >> _SUFFIX_BITS])  # spares most the search
        places = np.minimum(np.searchsorted(self._known, units[rows]), len(self._known) - 1)
        found = self._known[places] == units[rows]
        return rows[found], places[found]
