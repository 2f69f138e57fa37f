"""From the batches of a raw table to typed tables: one, or a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import CellBatch, Cells, GrowingCells, RawTable
from gramian.tables.columns import Expected, plan_columns
from gramian.tables.options import ReadOptions
from gramian.tables.sniffing.decimal import find_decimal_mark
from gramian.tables.table import Column, Table
from gramian.tables.typing.context import Context
from gramian.tables.typing.inference import ColumnSpec, may_parse_early, type_column
from gramian.tables.typing.missing_codes import sample_of, without_missing_codes
from gramian.tables.typing.spelling import is_missing_number

# A chunk ends with the batch that takes it past this many cells.
CHUNK_CELLS = 2**19
# Columns of this many rows are worth handing to another thread.
_THREADED_ROWS = 200_000


def typed_tables(
    raw: RawTable, name: str, options: ReadOptions, expected: Expected | None, *, in_memory: bool
) -> Iterator[Table]:
    """Yield all of `raw` as one table if `in_memory`, or else in chunks."""
    assembler = _Assembler(raw, name, options, expected)
    chunk = None
    n_rows = 0
    for batch in assembler.batches():
        n_rows += len(batch.row_numbers)
        capacity = max(len(batch.row_numbers), raw.rows_hint if in_memory else 0)
        chunk = chunk or _Chunk(len(raw.names), capacity)
        chunk.extend(batch)
        if in_memory:
            limits.check_in_memory(n_cells=chunk.n_cells)
        elif chunk.n_cells >= CHUNK_CELLS:
            yield assembler.table(chunk)
            chunk = None
    if chunk:
        yield assembler.table(chunk)
    if not n_rows:
        raise InputError("it has a header but no rows." if raw.has_header else "it has no rows.")


class _Chunk:
    """The batches of one table."""

    def __init__(self, width: int, capacity: int) -> None:
        self.columns = [GrowingCells(capacity) for _ in range(width)]
        self.row_numbers: list[np.ndarray] = []
        self.sparse: list[Any] = []
        self.n_cells = 0

    def extend(self, batch: CellBatch) -> None:
        for column, cells in zip(self.columns, batch.columns, strict=True):
            column.extend(cells)
        self.row_numbers.append(batch.row_numbers)
        self.n_cells += len(batch.row_numbers) * len(self.columns)
        if batch.sparse is not None:
            self.sparse.append(batch.sparse)
            self.n_cells += batch.sparse.nnz


class _Assembler:
    """Holds what the first chunk settles for the others: the columns and how they are written."""

    def __init__(
        self, raw: RawTable, name: str, options: ReadOptions, expected: Expected | None
    ) -> None:
        self._raw = raw
        self._name = name
        self._options = options
        self._expected = expected
        self._decimal: str | None = options.decimal
        self._plan: dict[int, ColumnSpec] | None = None
        self._notes_given = 0

    def batches(self) -> Iterator[CellBatch]:
        """Yield the batches, with numbers parsed as early as is safe, to free their words."""
        raw = self._raw
        plan = self._provisional_plan()
        if plan is None:
            options = self._options
            keep = [bool(self._expected or options.categorical or options.drop)] * len(raw.names)
            first_cells = [(cells, None) for cells in raw.first_cells if not keep[0]]
        else:
            keep = [at in plan and not plan[at].may_be_numbers for at in range(len(raw.names))]
            first_cells = _number_words(plan, raw.first_cells) if raw.first_cells else []
        self._decimal = self._decimal or find_decimal_mark(first_cells, raw.separator, final=False)
        for batch in raw.batches(keep, self._decimal):
            if len(batch.row_numbers):
                pairs = zip(batch.columns, keep, strict=True)
                yield replace(batch, columns=[c if kept else self._parsed(c) for c, kept in pairs])

    def _provisional_plan(self) -> dict[int, ColumnSpec] | None:
        """The plan before any cell is seen; None if it depends on which columns are blank."""
        names = self._raw.names
        expected = self._expected
        if not all(names) and not (expected and expected.order_of(len(names))):
            return None
        raw = replace(self._raw, notes=[])
        return plan_columns(raw, [False] * len(names), self._options, expected)

    def _parsed(self, cells: Cells) -> Cells:
        if self._decimal is None or not cells.words or not may_parse_early(cells, self._decimal):
            return cells
        parsed = cells.parsed(self._decimal)
        # Among labels, "2-" is no number.
        return parsed if all(map(is_missing_number, parsed.words)) else cells

    def table(self, chunk: _Chunk) -> Table:
        raw = self._raw
        rows = np.concatenate(chunk.row_numbers)
        columns = _for_each(GrowingCells.cells, chunk.columns, len(rows))
        first = self._plan is None
        plan = self._plan_for(columns)
        if self._decimal is None:
            words = _number_words(plan, [cells.words for cells in columns])
            self._decimal = find_decimal_mark(words, raw.separator, final=True)
        notes = raw.notes[self._notes_given :]
        self._notes_given = len(raw.notes)
        for_model = self._expected is not None
        contexts = {
            at: Context(self._options, self._decimal, raw.row_word, rows, [], for_model)
            for at in plan
        }
        done = _for_each(
            lambda at: type_column(plan[at], columns[at], contexts[at]), plan, len(rows)
        )
        typed = dict(zip(plan, done, strict=True))
        if first:
            notes += [note for context in contexts.values() for note in context.notes]
        if first and not for_model:
            self._finish_numbers(plan, typed, notes)
        # Later chunks are asked for the same. A model's dates may show an order of their own.
        for at, column in typed.items():
            if (first and not for_model and plan[at].role != "verbatim") or column.kind == "date":
                plan[at] = replace(plan[at], role=column.kind, notation=column.notation)
        described = raw.format + ", decimal commas" * (self._decimal == ",")
        named = raw.has_header or self._expected is not None
        table = Table(tuple(typed.values()), rows, self._name, described, named, tuple(notes))
        if self._expected and not raw.has_header:
            table = replace(table, answers_assumed=len(columns) == len(self._expected.columns))
        return _with_sparse(table, chunk.sparse) if chunk.sparse else table

    def _finish_numbers(
        self, plan: dict[int, ColumnSpec], typed: dict[int, Column], notes: list[str]
    ) -> None:
        """Add what the first chunk's numbers show as a whole: codes for missing, and their size."""
        numbers = [at for at, column in typed.items() if column.kind == "number"]
        if self._options.missing_codes:
            searched = [at for at in numbers if plan[at].role == "infer"]
            cleaned = without_missing_codes([typed[at] for at in searched], notes)
            typed.update(zip(searched, cleaned, strict=True))
        typed.update((at, _with_magnitude(typed[at])) for at in numbers)

    def _plan_for(self, columns: Sequence[Cells]) -> dict[int, ColumnSpec]:
        names = self._raw.names
        blank = [not name and cells.is_blank() for name, cells in zip(names, columns, strict=True)]
        if self._plan is None:
            self._plan = plan_columns(self._raw, blank, self._options, self._expected)
        late = [at for at, is_blank in enumerate(blank) if not (is_blank or at in self._plan)]
        if late and not self._expected:
            raise InputError(f"column {late[0] + 1} starts far down and has no name. Give it one.")
        return self._plan


def _for_each(task: Callable[[Any], Any], columns: Iterable[Any], n_rows: int) -> list[Any]:
    if n_rows < _THREADED_ROWS:
        return list(map(task, columns))
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(task, columns))


def _number_words(plan: dict[int, ColumnSpec], words: Sequence[Sequence[str]]) -> list[Any]:
    """The words of the columns that may hold numbers, each with its known notation."""
    return [(words[at], spec.notation) for at, spec in plan.items() if spec.may_be_numbers]


def _with_magnitude(column: Column) -> Column:
    sample = sample_of(column)
    magnitude = float(np.abs(sample).max(initial=0))
    yes_no = magnitude <= 1 and bool(((sample == 0) | (sample == 1)).all())
    return replace(column, notation=replace(column.notation, magnitude=magnitude, yes_no=yes_no))


def _with_sparse(table: Table, parts: Sequence[Any]) -> Table:
    """Add LIBSVM features. A file that never uses index 0 counts from 1."""
    import scipy.sparse

    width = max(2, *(part.shape[1] for part in parts))
    for part in parts:
        part.resize(part.shape[0], width)
    X = scipy.sparse.vstack(parts, format="csr")
    first_index = int(X.indices.all())
    return replace(table, sparse=X[:, first_index:], first_index=first_index)
