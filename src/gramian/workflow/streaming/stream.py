"""The labelled rows of a surveyed file, encoded and assigned to a side, a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramian.descent import Chunks
from gramian.model.schema import Schema
from gramian.preprocessing import Preprocessor
from gramian.runtime.errors import InputError
from gramian.workflow.settings import Settings
from gramian.workflow.streaming.split import Sides, unit_hashes
from gramian.workflow.streaming.survey import Survey, target_of, with_target

PIECE_CELLS = 2**19


class Piece(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    numbers: np.ndarray
    units: np.ndarray
    held: np.ndarray

    def prepared(self, preprocessor: Preprocessor, training_only: bool) -> tuple[np.ndarray, ...]:
        rows = ~self.held if training_only else slice(None)
        return preprocessor.transform(self.X[rows]), self.y[rows]


@dataclass(frozen=True)
class Stream:
    """Iterating reads the file once. `width` is that of a prepared row."""

    settings: Settings
    survey: Survey
    schema: Schema
    rule: str
    sides: Sides
    width: int

    def __iter__(self) -> Iterator[Piece]:
        count = 0
        for chunk in self.survey.source.chunks():
            table = with_target(chunk, self.settings)
            count += table.n_rows
            if table.n_rows:
                X, y = self.schema.encode(table), target_of(table, self.settings).values
                units = unit_hashes(table, X, self.rule, self.settings.group)
                whole = X, y, table.row_numbers, units, self.sides.held(units)
                # One-hot columns can make a prepared chunk far larger than the one that was read.
                parts = max(1, len(y) * self.width // PIECE_CELLS)
                yield from map(Piece, *(np.array_split(part, parts) for part in whole))
        if count != self.survey.rows:
            raise InputError(f"{self.survey.source.path} changed while it was being read.")

    def prepared(self, preprocessor: Preprocessor, *, training_only: bool) -> Chunks:
        def read() -> Iterator[tuple[np.ndarray, ...]]:
            return (piece.prepared(preprocessor, training_only) for piece in self)

        return Chunks(read, len(preprocessor.origin_))
