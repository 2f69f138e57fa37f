"""LIBSVM text: a label, then `index:value` pairs."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import CellBatch, Cells, RawTable

_LINE = re.compile(rb"\s*([-+.,\deE]+[ \t]+)?(qid:\d+[ \t]+)?(\d+:[-+.\w]+(\s+|$))+(#.*)?")
_LABEL_ALONE = re.compile(rb"\s*[-+.,\deE]+\s*")
_LABEL_LIST = re.compile(rb"\s*\d+,\d+[,\d]*(\s|$)")
_NO_LABEL = re.compile(rb"^(?=[ \t]*\d+:)", re.MULTILINE)


def is_libsvm(head: bytes) -> bool:
    lines = [line for line in head.split(b"\n", 50)[:-1] if _is_row(line)]
    lines = [line for line in lines if not _LABEL_ALONE.fullmatch(line)]
    valid = [_LINE.fullmatch(line) is not None for line in lines]
    # Under a header, 12:30 is a time.
    return 2 * sum(valid) > len(valid) and b":" in lines[0]


def open_libsvm(pieces: Iterator[bytes]) -> RawTable:
    def batches(*_: Any) -> Iterator[CellBatch]:
        first_line = 1
        for piece in pieces:
            lines = piece.split(b"\n")[:-1]
            rows = {n: line for n, line in enumerate(lines, first_line) if _is_row(line)}
            first_line += len(lines)
            if rows:
                X, labels = _parse_rows(list(rows.items()))
                limits.check_columns(X.shape[1], limits.MAX_SPARSE_COLUMNS)
                yield CellBatch([Cells(labels)], np.array(list(rows)), X)

    return RawTable("LIBSVM text", ["label"], True, batches, row_word="line")


def _is_row(line: bytes) -> bool:
    return line.lstrip()[:1] not in (b"", b"#")


def _parse_rows(rows: Sequence[tuple[int, bytes]]) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    text = _NO_LABEL.sub(b"nan ", b"\n".join(line for _, line in rows))
    try:
        X, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
        if not np.isfinite(X.data).all():
            raise ValueError("a value is not a finite number")
    except (ValueError, OverflowError) as error:
        if len(rows) > 1:
            # The parser names no line, so halve the rows until the one at fault is left.
            _parse_rows(rows[: len(rows) // 2])
            _parse_rows(rows[len(rows) // 2 :])
        if _LABEL_LIST.match(rows[0][1]):
            raise InputError(
                f"line {rows[0][0]} has several labels. Multilabel LIBSVM text is not supported: "
                "a model predicts one label a row. Write one file for each label."
            ) from None
        raise InputError(f"line {rows[0][0]} is not valid LIBSVM text: {error}.") from None
    X.eliminate_zeros()
    return X, labels
