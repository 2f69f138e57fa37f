"""What typing a column needs to know of its table."""

from dataclasses import dataclass

import numpy as np

from gramian.tables.options import ReadOptions

# More distinct values than this are measurements or names, not a short list of choices.
FEW_VALUES = 12


@dataclass(frozen=True)
class Context:
    """The user's options, the file's decimal mark, and where messages point and go.

    Attributes
    ----------
    shown_decimal
        None while nothing has shown the mark.
    row_word
        What messages call a row.
    for_model
        Whether the columns are a fitted model's, which knows their labels.
    """

    options: ReadOptions
    shown_decimal: str | None
    row_word: str
    row_numbers: np.ndarray
    notes: list[str]
    for_model: bool

    @property
    def decimal(self) -> str:
        return self.shown_decimal or "."
