"""The columns that a model takes, and how any table becomes their matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from gramian.data.texts import with_texts
from gramian.runtime.errors import InputError
from gramian.tables.columns import Expected
from gramian.tables.labels import LabelIndex
from gramian.tables.notation import Kind, Notation
from gramian.tables.options import ReadOptions
from gramian.tables.reader import DEFAULTS, FilePath, as_table, read_chunks, read_table
from gramian.tables.table import Column, Table
from gramian.tables.typing.inference import Role

UNKNOWN_NOTATION = Notation()


@dataclass(frozen=True)
class Feature:
    """An input column.

    Attributes
    ----------
    name : str
    levels : tuple of str or None
        A category's labels; None for every other kind.
    kind : {"number", "category", "date", "text"}
        "category" whenever there are `levels`.
    notation : Notation
        How the training file wrote the column.
    clock : str or None
        For dates, the feature that holds their times of day.
    """

    name: str
    levels: tuple[str, ...] | None = None
    kind: Kind = "number"
    notation: Notation = UNKNOWN_NOTATION
    clock: str | None = None

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "kind", "category")

    @cached_property
    def _index(self) -> LabelIndex:
        return LabelIndex(self.levels or (), self.notation.decimal)

    def encode(self, column: Column) -> np.ndarray:
        """Return the column as float64, with NaN where a cell is missing or unknown.

        A date is its seconds since 1970, a category its position in `levels`, and a text its
        position in the column's own levels.
        """
        if self.kind == "number":
            if column.kind != "number":
                raise InputError(f"Column {self.name!r} must hold numbers, but it holds text.")
            return column.values
        if self.kind == "date":
            return column.seconds()
        column = column.as_labels()
        if self.kind == "text" or column.levels == self.levels:
            return column.values
        codes = np.array(
            [self._index.find(level, column.notation.decimal) for level in column.levels]
        )
        return column.lookup(np.where(codes < 0, np.nan, codes), np.nan)


@dataclass(frozen=True)
class Schema:
    """What a model needs to know to read new data as it read its own.

    Attributes
    ----------
    features
        The columns of the matrix, in order. Empty for sparse data.
    target, target_is_number, target_notation
        The predicted column, whether it held numbers, and how it was written.
    file_columns
        Every column of the training file, in order. They name a file that has no header.
    id_columns
        Columns that identify a row, which predictions carry along.
    missing
        The user's markers for missing values.
    sparse_width, first_index
        For LIBSVM data, the number of features and the index of the first.
    sparse_used
        Which of those features occur in the training rows, counted from 0. The matrix has only
        these columns. None stands for all.
    """

    features: tuple[Feature, ...]
    target: str
    file_columns: tuple[str, ...]
    id_columns: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    sparse_width: int = 0
    first_index: int = 1
    target_is_number: bool = True
    sparse_used: np.ndarray | None = field(default=None, compare=False)
    target_notation: Notation = UNKNOWN_NOTATION

    def __deepcopy__(self, _: Any) -> "Schema":
        # It is immutable, and scikit-learn would copy it for every fold.
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the matrix's columns."""
        indices = (self._sparse_columns + self.first_index).tolist()
        return (*(feature.name for feature in self.features), *(f"feature{i}" for i in indices))

    @cached_property
    def _sparse_columns(self) -> np.ndarray:
        return np.arange(self.sparse_width) if self.sparse_used is None else self.sparse_used

    def read(self, path: FilePath, options: ReadOptions = DEFAULTS) -> Table:
        """Read a file with the model's column types, and with its target if that is there."""
        return read_table(path, self._options(options), self._expected())

    def read_chunks(
        self, path: FilePath, options: ReadOptions = DEFAULTS, keep: Sequence[str] | None = None
    ) -> Iterator[Table]:
        """Like `read`, in chunks. Given `keep`, read those columns as written, not the target."""
        return read_chunks(path, self._options(options), self._expected(keep))

    def columns(self, table: Table) -> list[Column]:
        """Return the table's column for each feature."""
        found = self._expected().match(table.names, table.has_header, [])
        return [table.columns[found[feature.name]] for feature in self.features]

    def encode(self, data: Any) -> Any:
        """Return one float64 matrix for a table, a data frame or an array.

        Each column is as `Feature.encode` gives it, and `gramian.data.texts.texts_of` returns
        the strings of a text column.
        Sparse data gives a CSR matrix, without the features that the training data lacked.
        """
        if self.sparse_width:
            return self._encode_sparse(data)
        if scipy.sparse.issparse(data) or (isinstance(data, Table) and data.sparse is not None):
            raise InputError(
                "The model was fitted on a table with columns, but the data is sparse."
            )
        table = as_table(data, self._options(DEFAULTS), self._expected(keep=()))
        pairs = list(zip(self.features, self.columns(table), strict=True))
        X = np.array([feature.encode(column) for feature, column in pairs]).T.copy()
        for at, feature in enumerate(self.features):
            if feature.clock is not None:
                X[:, at] += np.nan_to_num(X[:, self.names.index(feature.clock)])
        texts = {
            at: np.array(list(column.as_labels().levels), object)
            for at, (feature, column) in enumerate(pairs)
            if feature.kind == "text"
        }
        return with_texts(X, texts)

    def _encode_sparse(self, data: Any) -> Any:
        if not isinstance(data, Table):
            X = scipy.sparse.csr_matrix(data, dtype=np.float64)
            if X.shape[1] != self.sparse_width:
                raise InputError(
                    f"The data has {X.shape[1]:,} features; the model takes {self.sparse_width:,}."
                )
            return _keep_columns(X, self._sparse_columns)
        if data.sparse is None:
            raise InputError(f"{data.source}: the model takes LIBSVM text, which this is not.")
        shift = self.first_index - data.first_index
        return _keep_columns(data.sparse, self._sparse_columns + shift)

    def _options(self, options: ReadOptions) -> ReadOptions:
        return replace(options, missing=(*self.missing, *options.missing))

    def _expected(self, keep: Sequence[str] | None = None) -> Expected:
        required: dict[str, Role] = {feature.name: feature.kind for feature in self.features}
        optional: dict[str, Role] = dict.fromkeys([*self.id_columns, *(keep or ())], "verbatim")
        if keep is None:
            optional[self.target] = "number" if self.target_is_number else "category"
        notations = {feature.name: feature.notation for feature in self.features}
        notations[self.target] = self.target_notation
        return Expected(self.file_columns, self.target, required, optional, notations)


def _keep_columns(X: Any, columns: np.ndarray) -> Any:
    """Return `X[:, columns]` for rising `columns`, at a cost that ignores the width of `X`."""
    places = np.searchsorted(columns, X.indices)
    kept = columns.take(places, mode="clip") == X.indices
    row_ends = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    parts = X.data[kept], places[kept], row_ends
    return scipy.sparse.csr_matrix(parts, shape=(X.shape[0], len(columns)))
