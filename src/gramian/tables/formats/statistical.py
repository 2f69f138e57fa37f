"""The data files of SPSS, Stata and SAS, with their value labels."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits
from gramian.tables.cells import Cells, Declared, RawTable
from gramian.tables.formats.frames import array_cells
from gramian.tables.labels import number_text, tidy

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
    columns = [_labelled(values, labels.get(name, {})) for name, values in data.items()]
    cells, declared = zip(*columns, strict=True)
    return RawTable.of(format, list(map(tidy, data)), cells, declared)


def _catalog(path: Path) -> Path | None:
    places = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, places), None)


def _labelled(values: Sequence[Any], labels: Mapping[Any, str]) -> tuple[Cells, Declared]:
    """Put labels for codes if most have one. A scale that labels only its ends stays numbers."""
    codes = (
        {value for value in values if value not in (None, "") and value == value} if labels else ()
    )
    labelled = [code for code in codes if code in labels]
    is_scale = len(labelled) < len(codes) and len(labelled) <= max(2, 0.75 * len(codes))
    if not labelled or is_scale:
        return array_cells(values), Declared()
    words = {
        code: labels.get(code) or (code if isinstance(code, str) else number_text(code))
        for code in codes
    }
    return Cells.of([words.get(value, "") for value in values]), Declared(categorical=True)
