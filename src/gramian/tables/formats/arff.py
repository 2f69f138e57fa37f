"""Weka's ARFF files."""

import re

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import Declared, RawTable
from gramian.tables.formats.frames import array_cells
from gramian.tables.labels import tidy

_START = re.compile(rb"(\s*+%.*+)*+\s*@relation\b", re.IGNORECASE)
# liac-arff refuses dates, and cuts the decimals off integers, which Weka reads as numeric.
_ATTRIBUTE = r"""(?im)^([ \t]*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""
_DATE = re.compile(_ATTRIBUTE + r"date\b.*")
_NUMBER = re.compile(_ATTRIBUTE + r"(?:integer|real|numeric)\b.*")


def is_arff(head: bytes) -> bool:
    return _START.match(head) is not None


def open_arff(text: str) -> RawTable:
    """Read dense or sparse ARFF. A nominal attribute is a category, whatever its labels."""
    import arff

    text = _NUMBER.sub(r"\1numeric", _DATE.sub(r"\1string", text.replace("\t", " ")))
    n_columns = text.lower().count("@attribute")
    limits.check_columns(n_columns)
    limits.check_in_memory(len(text), n_columns * text.count("\n"))
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        fault = error.message.replace("%d", str(error.line))[:200]
        raise InputError(f"it is not valid ARFF: {fault}") from None
    except (ValueError, IndexError) as error:
        raise InputError(f"it is not valid ARFF ({error}).") from None
    attributes = content["attributes"]
    rows = content["data"]
    if not rows:
        raise InputError("it has a header but no rows.")
    return RawTable.of(
        "ARFF",
        [tidy(name) for name, _ in attributes],
        [array_cells(column) for column in zip(*rows, strict=True)],
        [Declared(categorical=isinstance(kind, list)) for _, kind in attributes],
    )
