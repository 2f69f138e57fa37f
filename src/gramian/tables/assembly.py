"""From a source's blocks to typed tables: one, or a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import CellBatch, Cells, GrowingCells, RawTable
from gramian.tables.columns import Expected, plan_columns
from gramian.tables.labels import listed, number_text
from gramian.tables.options import ReadOptions
from gramian.tables.table import Column, Table
from gramian.tables.typing.inference import Role, Typist
from gramian.tables.typing.spelling import find_decimal_mark, is_missing_number

# A chunk ends with the block that takes it past this many cells.
CHUNK_CELLS = 2**19

_MAY_BE_NUMBERS = ("number", "infer")


def typed_tables(
    source: RawTable, name: str, options: ReadOptions, expected: Expected | None, *, in_memory: bool
) -> Iterator[Table]:
    """Yield all of `source` as one table if `in_memory`, or else in chunks."""
    assembler = _Assembler(source, name, options, expected)
    keep_spelling = assembler.spellings_to_keep()
    chunk, n_rows = None, 0
    for block in source.blocks(keep_spelling):
        if not len(block.row_numbers):
            continue
        n_rows += len(block.row_numbers)
        capacity = max(len(block.row_numbers), source.rows_hint if in_memory else 0)
        chunk = chunk or _Chunk(len(source.names), capacity)
        chunk.extend(assembler.with_numbers(block, keep_spelling))
        if in_memory:
            limits.check_in_memory(n_cells=chunk.n_cells)
        elif chunk.n_cells >= CHUNK_CELLS:
            yield assembler.table(chunk)
            chunk = None
    if chunk:
        yield assembler.table(chunk)
    if not n_rows:
        raise InputError("it has a header but no rows." if source.has_header else "it has no rows.")


class _Chunk:
    """The blocks of one table."""

    def __init__(self, width: int, capacity: int) -> None:
        self.columns = [GrowingCells(capacity) for _ in range(width)]
        self.row_numbers: list[np.ndarray] = []
        self.sparse: list[Any] = []
        self.n_cells = 0

    def extend(self, block: CellBatch) -> None:
        for column, cells in zip(self.columns, block.columns, strict=True):
            column.extend(cells)
        self.row_numbers.append(block.row_numbers)
        self.n_cells += len(block.row_numbers) * len(self.columns)
        if block.sparse is not None:
            self.sparse.append(block.sparse)
            self.n_cells += block.sparse.nnz


class _Assembler:
    """Holds what the first chunk settles for the others: the columns and the decimal mark."""

    def __init__(
        self, source: RawTable, name: str, options: ReadOptions, expected: Expected | None
    ) -> None:
        self._source, self._name, self._options, self._expected = source, name, options, expected
        self._decimal = source.decimal or options.decimal
        self._plan: dict[int, tuple[str, Role]] | None = None
        self._notes_given = 0

    def spellings_to_keep(self) -> list[bool]:
        """Mark the columns that may be wanted as words, before any cell has been seen."""
        names, expected, options = self._source.names, self._expected, self._options
        if not all(names) and not (expected and expected.order_of(len(names))):
            # Positions are not known until the blank columns are.
            return [bool(expected or options.categorical or options.drop)] * len(names)
        source = replace(self._source, notes=[])
        plan = plan_columns(source, [False] * len(names), options, expected)
        return [at in plan and plan[at][1] not in _MAY_BE_NUMBERS for at in range(len(names))]

    def with_numbers(self, block: CellBatch, keep_spelling: Sequence[bool]) -> CellBatch:
        """Parse numbers as soon as the decimal mark is known, to free their words."""
        if (decimal := self._decimal) is None:
            return block
        columns = list(block.columns)
        for at, cells in enumerate(columns):
            if cells.words and not keep_spelling[at] and not cells.is_many_words():
                parsed = cells.parsed(decimal)
                # Among labels, "2-" is no number.
                columns[at] = parsed if all(map(is_missing_number, parsed.words)) else cells
        return replace(block, columns=columns)

    def table(self, chunk: _Chunk) -> Table:
        source = self._source
        rows = np.concatenate(chunk.row_numbers)
        columns = [column.cells() for column in chunk.columns]
        first = self._plan is None
        plan = self._plan_for(columns)
        words = [columns[at].words for at, (_, role) in plan.items() if role in _MAY_BE_NUMBERS]
        self._decimal = self._decimal or find_decimal_mark(words, source.separator, final=False)
        decimal = self._decimal or find_decimal_mark(words, source.separator, final=True) or "."
        notes, self._notes_given = source.notes[self._notes_given :], len(source.notes)
        typist = Typist(decimal, self._options.missing, source.unit, rows, notes if first else [])
        typed = []
        for at, (name, role) in plan.items():
            typed.append(typist.column(name, columns[at], role))
            plan[at] = name, typed[-1].kind if role == "infer" else role
        if first and self._expected is None:
            notes += _marker_hints(typed)
        described = source.format + ", decimal commas" * (decimal == ",")
        named = source.has_header or self._expected is not None
        table = Table(tuple(typed), rows, self._name, described, named, tuple(notes))
        if self._expected and not source.has_header:
            table = replace(table, answers_assumed=len(columns) == len(self._expected.columns))
        return _with_sparse(table, chunk.sparse) if chunk.sparse else table

    def _plan_for(self, columns: Sequence[Cells]) -> dict[int, tuple[str, Role]]:
        names = self._source.names
        blank = [not name and cells.is_blank() for name, cells in zip(names, columns, strict=True)]
        if self._plan is None:
            self._plan = plan_columns(self._source, blank, self._options, self._expected)
        late = [at for at, is_blank in enumerate(blank) if not (is_blank or at in self._plan)]
        if late and not self._expected:
            raise InputError(f"column {late[0] + 1} starts far down and has no name. Give it one.")
        return self._plan


def _marker_hints(columns: Sequence[Column]) -> list[str]:
    """Point out a value such as -200 or 999 that recurs far from the rest of its column."""
    suspects: dict[str, list[str]] = {}
    for column in columns:
        values = column.values[:10_000]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        nines = high >= 99 and set(number_text(high)) == {"9"}
        for code in [low] * bool(low <= -9 and low % 1 == 0) + [high] * bool(nines):
            rest = values[values / code < 1]
            if np.sum(values == code) >= 3 and len(rest) >= 20 and (rest / code).max() < 1 / 4:
                suspects.setdefault(number_text(code), []).append(column.name)
    return [
        f"{value} recurs far from the other values of {listed(names, 3)}. If it marks a missing "
        f"value, give --missing {value}."
        for value, names in list(suspects.items())[:3]
    ]


def _with_sparse(table: Table, parts: Sequence[Any]) -> Table:
    """Add LIBSVM features. A file that never uses index 0 counts from 1."""
    import scipy.sparse

    width = max(2, *(part.shape[1] for part in parts))
    for part in parts:
        part.resize(part.shape[0], width)
    X = scipy.sparse.vstack(parts, format="csr")
    first_index = int(X.indices.all())
    return replace(table, sparse=X[:, first_index:], first_index=first_index)
