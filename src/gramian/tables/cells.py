"""What every format hands to the typing step."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.tables.labels import is_long_integer, number_text
from gramian.tables.typing.spelling import WITH_UNIT, looks_numeric, parse_number

EXACT_INTEGERS = 2**53
# More distinct words than this can be neither categories nor classes.
MAX_LEVELS = 5_000


@dataclass(frozen=True)
class Cells:
    """A column before typing. Each cell is a number, a word or empty.

    `numbers` is NaN where the cell is no number. `codes` gives positions in `words`, -1 where
    the cell is no word; it is None if there are no words.
    """

    numbers: np.ndarray
    codes: np.ndarray | None = None
    words: Sequence[str] = ()

    @classmethod
    def of(cls, values: Sequence[str | float]) -> "Cells":
        position = {value: code for code, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(position.__getitem__, values), np.intp, len(values))
        cells = cls.of_codes(codes, [v if isinstance(v, str) else "" for v in position])
        return cells.replacing([np.nan if isinstance(v, str) else v for v in position])

    @classmethod
    def of_codes(cls, codes: np.ndarray, words: Sequence[str]) -> "Cells":
        return cls(np.full(len(codes), np.nan), codes, words)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> "Cells":
        """Integers too long for a float become words, so that they keep every digit."""
        if numbers.dtype.kind in "iu" and (np.abs(numbers) > EXACT_INTEGERS).any():
            return cls.of(list(map(str, numbers.tolist())))
        return cls(np.asarray(numbers, np.float64))

    def spread(self, per_word: Any, otherwise: Any) -> np.ndarray:
        """Return for each cell its word's entry in `per_word`, or `otherwise`."""
        if self.codes is None:
            return np.full(len(self.numbers), otherwise)
        return np.append(np.asarray(per_word, type(otherwise)), otherwise)[self.codes]

    def word_counts(self) -> np.ndarray:
        if self.codes is None:
            return np.zeros(0, np.intp)
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def without(self, unwanted: Any) -> "Cells":
        """Empty the cells whose word is marked in `unwanted`."""
        kept = ~np.asarray(unwanted, bool)
        if not kept.any():
            return Cells(self.numbers)
        if kept.all():
            return self
        words = [word for word, keep in zip(self.words, kept.tolist(), strict=True) if keep]
        return Cells(self.numbers, self.spread(np.where(kept, kept.cumsum() - 1, -1), -1), words)

    def replacing(self, per_word: Any) -> "Cells":
        """Turn each word into its number in `per_word`. NaN leaves it a word."""
        replaced = ~np.isnan(np.asarray(per_word, np.float64))
        if not replaced.any():
            return self
        numbers = np.fmax(self.numbers, self.spread(per_word, np.nan))
        return Cells(numbers, self.codes, self.words).without(replaced)

    def parsed(self, decimal: str) -> "Cells":
        """Turn the words that spell numbers into numbers, where no digit is lost."""
        values = np.array([parse_number(word, decimal) for word in self.words])
        for index in np.flatnonzero(np.abs(values) >= 1e15).tolist():
            if is_long_integer(self.words[index]):
                values[index] = np.nan
        return self.replacing(values)

    def spelled(self) -> "Cells":
        """Turn the numbers into words."""
        present = ~np.isnan(self.numbers)
        if not present.any():
            return self
        distinct, positions = np.unique(self.numbers[present], return_inverse=True)
        codes = self.spread(np.arange(len(self.words)), -1)
        codes[present] = positions + len(self.words)
        return Cells.of_codes(codes, [*self.words, *map(number_text, distinct)])

    def is_many_words(self) -> bool:
        """Whether these are IDs, dates or free text: too many to be labels, and not numbers."""
        if len(self.words) <= MAX_LEVELS or not np.isnan(self.numbers).all():
            return False
        sample = spread_sample(self.words)
        return not any(looks_numeric(word) or WITH_UNIT.fullmatch(word.strip()) for word in sample)

    def is_blank(self) -> bool:
        return not any(word.strip() for word in self.words) and bool(np.isnan(self.numbers).all())


def spread_sample(words: Sequence[str]) -> Sequence[str]:
    """Return a few hundred of `words`, evenly spaced."""
    return words[:: max(1, len(words) // 200)]


class GrowingCells:
    """One column's cells, gathered block by block so that each block's memory can be reused."""

    def __init__(self, capacity: int) -> None:
        self._numbers, self._size = np.empty(capacity), 0
        self._words: list[tuple[int, Any, np.ndarray]] = []
        self._ticket_of: dict[str, int] = {}  # rising, with gaps where a word came again
        self._tickets = itertools.count()

    def extend(self, cells: Cells) -> None:
        start, self._size = self._size, self._size + len(cells.numbers)
        if self._size > len(self._numbers):
            self._numbers, gathered = np.empty(2 * self._size), self._numbers[:start]
            self._numbers[:start] = gathered
        self._numbers[start : self._size] = cells.numbers
        if cells.words:
            tickets = map(self._ticket_of.setdefault, cells.words, self._tickets)
            self._words.append((start, cells.codes, np.fromiter(tickets, np.intp)))

    def cells(self) -> Cells:
        if not self._words:
            return Cells(self._numbers[: self._size])
        codes = np.full(self._size, -1)
        issued = np.fromiter(self._ticket_of.values(), np.intp)
        for start, part, tickets in self._words:
            codes[start : start + len(part)] = np.append(issued.searchsorted(tickets), -1)[part]
        return Cells(self._numbers[: self._size], codes, list(self._ticket_of))


@dataclass(frozen=True)
class CellBatch:
    """Consecutive rows of a file. `sparse` holds LIBSVM features at the file's own indices."""

    columns: Sequence[Cells]
    row_numbers: np.ndarray
    sparse: Any = None


@dataclass
class RawTable:
    """An opened file or frame.

    Attributes
    ----------
    names
        One per column; empty where the column has none.
    blocks
        Gives the rows, once. Its argument marks the columns whose spelling must be kept.
    decimal
        The decimal mark, if the first rows settle it.
    unit
        What messages call a row.
    notes
        Grows as the blocks are read.
    rows_hint
        About how many rows to make room for.
    """

    format: str
    names: list[str]
    has_header: bool
    blocks: Callable[[Sequence[bool]], Iterator[CellBatch]]
    decimal: str | None = None
    separator: str | None = None
    unit: str = "row"
    notes: list[str] = field(default_factory=list)
    rows_hint: int = 0
