"""The data files of SPSS, Stata and SAS, with their value labels."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits
from gramian.tables.cells import CellBatch, Cells, Declared, RawTable
from gramian.tables.formats.frames import array_cells
from gramian.tables.labels import tidy

_SHARE_LABELLED = 0.75
# For each format, how its files start and pyreadstat's reader.
_FORMATS = {
    "SPSS": (rb"\$FL[23]@\(#\)", "read_sav"),
    "SPSS portable": (rb"(?s).{0,200}SPSS PORT FILE", "read_por"),
    "Stata": (rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00", "read_dta"),
    "SAS": (rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}


def statistical_format(start: bytes) -> str | None:
    """Name the format of a file that starts this way, if it is one of these."""
    return next((name for name, (magic, _) in _FORMATS.items() if re.match(magic, start)), None)


def open_statistical(
    format: str, content: bytes, path: Path | None, encoding: str | None
) -> RawTable:
    """Read a file of `format`. The catalog of SAS value labels is sought beside `path`."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f'it is a data file of {format}. To read it: pip install "gramian[stats]"'
        ) from None
    read = getattr(pyreadstat, _FORMATS[format][1])
    settings: Any = {"output_format": "dict"} | ({"encoding": encoding} if encoding else {})
    try:
        _, meta = read(io.BytesIO(content), metadataonly=True, **settings)
        limits.check_in_memory(n_cells=(meta.number_rows or 0) * meta.number_columns)
        data, meta = read(io.BytesIO(content), **settings)
        labels = meta.variable_value_labels
        if format == "SAS" and path and (catalog := _catalog(path)):
            _, formats = pyreadstat.read_sas7bcat(catalog, **settings)
            labels = {
                name: formats.value_labels.get(label, {})
                for name, label in meta.variable_to_label.items()
            }
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        advice = f" Give {option('encoding')}." if "encoding" in str(error) else ""
        raise InputError(
            f"it cannot be read as a data file of {format} ({error}).{advice}"
        ) from None
    if not data:
        raise InputError("it is empty.")
    value_labels = [labels.get(name, {}) for name in data]
    values = list(data.values())
    is_category = list(map(_is_category, values, value_labels))

    def batches(wants_words: Sequence[bool], _: str | None) -> Iterator[CellBatch]:
        # A model that was fitted on a column's numbers is given those, whatever their labels.
        columns = [
            _labelled(column, named) if named and wanted else array_cells(column)
            for column, named, wanted in zip(values, value_labels, wants_words, strict=True)
        ]
        yield CellBatch(columns, np.arange(1, len(values[0]) + 1))

    declared = {at: Declared(categorical=True) for at in np.flatnonzero(is_category).tolist()}
    return RawTable(format, list(map(tidy, data)), True, batches, declared=declared)


def _catalog(path: Path) -> Path | None:
    places = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, places), None)


def _is_category(values: Sequence[Any], labels: Mapping[Any, str]) -> bool:
    """Whether most codes have a label. A scale that labels only its ends stays numbers."""
    codes = {v for v in values if v not in (None, "") and v == v} if labels else set()
    n_labelled = len(codes & labels.keys())
    return 0 < n_labelled == len(codes) or n_labelled > max(2, _SHARE_LABELLED * len(codes))


def _labelled(values: Sequence[Any], labels: Mapping[Any, str]) -> Cells:
    return array_cells([labels.get(value) or value for value in values])
