"""A table of typed columns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramian.runtime.options import option
from gramian.tables.labels import find_name, number_text
from gramian.tables.notation import Kind, Notation
from gramian.tables.typing.dates import parse_dates


@dataclass(frozen=True, eq=False)
class Column:
    """One column.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date", "text"}
        "text" is a column of mostly distinct words, such as names or remarks.
    values : ndarray
        Float64, NaN where missing. For every kind but "number", positions in `levels`.
    levels : sequence of str
        The distinct labels, dates or texts.
    notation : Notation
        How the cells are written.

    Examples
    --------
    >>> from gramian.tables import as_table
    >>> (column,) = as_table({"soil": ["wet", "dry", None]}).columns
    >>> column.kind, column.levels, column.values.tolist()
    ('category', ('dry', 'wet'), [1.0, 0.0, nan])
    """

    name: str
    kind: Kind
    values: np.ndarray
    levels: Sequence[str] = ()
    notation: Notation = field(default_factory=Notation)

    @property
    def missing(self) -> int:
        return int(np.isnan(self.values).sum())

    def as_labels(self) -> "Column":
        """Return a number column as categories, in numeric order; any other as it is."""
        if self.kind != "number":
            return self
        distinct = np.unique(self.values[~np.isnan(self.values)])
        codes = np.where(np.isnan(self.values), np.nan, np.searchsorted(distinct, self.values))
        levels = tuple(map(number_text, distinct))
        return replace(self, kind="category", values=codes, levels=levels)

    def lookup(self, per_level: Any, missing: Any) -> np.ndarray:
        """Return for each row its level's entry in `per_level`, or `missing`."""
        entries = np.array([*per_level, missing], object if isinstance(missing, str) else None)
        return entries[np.nan_to_num(self.values, nan=-1).astype(np.intp)]

    def texts(self) -> np.ndarray:
        """Return the cells as an array of str, empty where missing."""
        labels = self.as_labels()
        return labels.lookup(labels.levels, "")

    def seconds(self) -> np.ndarray:
        """Return a column of dates as seconds since 1970, NaN where missing or no date."""
        labels = self.as_labels()
        return labels.lookup(parse_dates(labels.levels, self.notation), np.nan)

    def counts(self) -> dict[str, int]:
        """Return the number of rows for each value that occurs."""
        labels = self.as_labels()
        codes, counts = np.unique(labels.values[~np.isnan(labels.values)], return_counts=True)
        levels = list(labels.levels)
        return {levels[int(code)]: int(n) for code, n in zip(codes, counts, strict=True)}


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns, and how they were read.

    Attributes
    ----------
    columns
        In the file's order.
    source, format
        The file's name and its format, in words for a reader.
    row_numbers
        Each row's line in a text file, or its row in a sheet or a frame, counted from 1.
    has_header
        Whether the columns have real names, from a header or a model, not `column1`, `column2`.
    notes
        Sentences on what was skipped, renamed or merged.
    sparse, first_index
        A LIBSVM file's features as a CSR matrix, and the index (0 or 1) that the file gives to
        that matrix's first column. The label is then the only entry of `columns`.
    answers_assumed
        Whether only its width says that a headerless file holds a model's target as well.

    Examples
    --------
    >>> from gramian.tables import as_table
    >>> table = as_table({"Unit Price": [2.5, 4.0], "sold": ["no", "yes"]})
    >>> table.n_rows, table.find("unit_price").values.tolist()
    (2, [2.5, 4.0])
    """

    columns: tuple[Column, ...]
    row_numbers: np.ndarray
    source: str
    format: str
    has_header: bool
    notes: tuple[str, ...] = ()
    sparse: Any = None
    first_index: int = 0
    answers_assumed: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def find(self, wanted: str | int, asked_by: str = "") -> Column:
        """Return a column by name, in any case, or by 1-based position.

        `asked_by` is the option that a refusal names, by default the target's.
        """
        return self.columns[find_name(self.names, wanted, asked_by or option("target"))]

    def take(self, rows: Any) -> "Table":
        """Return the table of the given rows."""
        return replace(
            self,
            columns=tuple(replace(column, values=column.values[rows]) for column in self.columns),
            row_numbers=self.row_numbers[rows],
            sparse=None if self.sparse is None else self.sparse[rows],
        )

    def digest(self) -> str:
        """Return a SHA-256 of the content, the same in whatever format it was saved."""
        digest = hashlib.sha256()
        for column in self.columns:
            digest.update(repr((column.name, tuple(column.levels))).encode())
            digest.update(_bits(column.values))
        if self.sparse is not None:
            for part in (self.sparse.indptr, self.sparse.indices, self.sparse.data):
                digest.update(_bits(part))
        return digest.hexdigest()

    def duplicate_rows(self) -> int:
        """Count the rows that repeat an earlier row in every column."""
        if self.sparse is not None:
            ends, indices, data = self.sparse.indptr, self.sparse.indices, self.sparse.data
            labels = _bits(self.columns[0].values)
            rows = zip(labels, ends, ends[1:], strict=False)
            distinct = {(y, indices[a:b].tobytes(), data[a:b].tobytes()) for y, a, b in rows}
            return self.n_rows - len(distinct)
        # Split the rows into groups of equals, one column at a time; most soon stand alone.
        rows_left, group = np.arange(self.n_rows), np.zeros(self.n_rows, np.intp)
        for column in self.columns:
            _, codes = np.unique(column.values[rows_left], return_inverse=True)
            pairs = group * self.n_rows + codes
            _, group, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
            shared = sizes[group] > 1
            rows_left, group = rows_left[shared], group[shared]
        return len(rows_left) - len(np.unique(group))


def _bits(values: np.ndarray) -> Any:
    """The bit patterns of `values` as float64, with one NaN and one zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
