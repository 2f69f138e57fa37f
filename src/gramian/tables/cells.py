"""What every format hands to the typing step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.tables.labels import is_long_integer, number_text
from gramian.tables.typing.spelling import parse_number
from gramian.tables.words import distinct, select

EXACT_INTEGERS = 2**53
# With more distinct words than this, a column is judged by a sample and no spellings are merged.
MAX_LEVELS = 5_000


@dataclass(frozen=True)
class Cells:
    """A column before typing. Each cell is a number, a word or empty.

    `numbers` is NaN where the cell is no number. `codes` gives positions in `words`, -1 where
    the cell is no word; it is None if there are no words. In a batch, `words` may repeat.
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
        codes = self.spread(np.where(kept, kept.cumsum() - 1, -1), -1)
        return Cells(self.numbers, codes, select(self.words, kept))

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

    def spelled(self, width: int = 0) -> "Cells":
        """Turn the numbers into words, with zeros in front up to `width` characters."""
        present = ~np.isnan(self.numbers)
        if not present.any():
            return self
        numbers, positions = np.unique(self.numbers[present], return_inverse=True)
        codes = self.spread(np.arange(len(self.words)), -1)
        codes[present] = positions + len(self.words)
        texts = [number_text(number).zfill(width) for number in numbers]
        words, places = distinct([self.words, texts])
        return Cells.of_codes(np.append(places, -1)[codes], words)

    def is_blank(self) -> bool:
        return not any(word.strip() for word in self.words) and bool(np.isnan(self.numbers).all())


class GrowingCells:
    """One column's cells, gathered batch by batch so that each batch's memory can be reused."""

    def __init__(self, capacity: int) -> None:
        self._numbers = np.empty(capacity)
        self._size = 0
        self._words: list[Sequence[str]] = []
        self._codes: list[tuple[int, Any]] = []  # with the row at which each batch starts

    def extend(self, cells: Cells) -> None:
        start = self._size
        self._size += len(cells.numbers)
        if self._size > len(self._numbers):
            gathered = self._numbers[:start]
            self._numbers = np.empty(2 * self._size)
            self._numbers[:start] = gathered
        self._numbers[start : self._size] = cells.numbers
        if cells.words:
            self._words.append(cells.words)
            self._codes.append((start, cells.codes))

    def cells(self) -> Cells:
        numbers = self._numbers[: self._size]
        if not self._words:
            return Cells(numbers)
        words, places = distinct(self._words)
        places_by_batch = np.split(
            places, np.cumsum([len(part) for part in self._words[:-1]], dtype=int)
        )
        codes = np.full(self._size, -1)
        for (start, part), batch_places in zip(self._codes, places_by_batch, strict=True):
            codes[start : start + len(part)] = np.append(batch_places, -1)[part]
        return Cells(numbers, codes, words)


@dataclass(frozen=True)
class CellBatch:
    """Consecutive rows of a file. `sparse` holds LIBSVM features at the file's own indices."""

    columns: Sequence[Cells]
    row_numbers: np.ndarray
    sparse: Any = None


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What a format says about a column, beyond its cells.

    Attributes
    ----------
    dtype
        As in `Notation`.
    categorical
        Whether it holds labels, also where they look like numbers.
    unit
        What its numbers are shown as: a percentage (0.42 as 42%) or a duration.
    """

    dtype: str = ""
    categorical: bool = False
    unit: str = ""


@dataclass
class RawTable:
    """An opened file or frame, whose cells are not yet typed.

    Attributes
    ----------
    names
        One per column; empty where the column has none.
    batches
        Gives the rows, once. Its arguments mark the columns whose spelling must be kept, and give
        the decimal mark if that is known.
    first_cells, separator
        For a text file, each column's first cells and what stands between them.
    declared
        By a column's position.
    row_word
        What messages call a row.
    notes
        Grows as the batches are read.
    rows_hint
        About how many rows to make room for.
    """

    format: str
    names: list[str]
    has_header: bool
    batches: Callable[[Sequence[bool], str | None], Iterator[CellBatch]]
    first_cells: Sequence[Sequence[str]] = ()
    separator: str | None = None
    declared: Mapping[int, Declared] = field(default_factory=dict)
    row_word: str = "row"
    notes: list[str] = field(default_factory=list)
    rows_hint: int = 0

    @classmethod
    def of(
        cls, format: str, names: list[str], columns: Sequence[Cells], declared: Sequence[Declared]
    ) -> "RawTable":
        """Wrap columns that have been read whole."""
        batch = CellBatch(columns, np.arange(1, len(columns[0].numbers) + 1))
        return cls(
            format, names, any(names), lambda *_: iter([batch]), declared=dict(enumerate(declared))
        )
