"""Zip archives: a workbook, or one table packed with its notes."""

import io
import re
import zipfile
from pathlib import Path
from typing import IO

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.labels import listed

_WORKBOOK_PART = re.compile(r"\[Content_Types\]\.xml|mimetype|xl/.*")
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/)|/$")
_DOCUMENT = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|citation|changelog|index$)[^/]*$"
    r"|\.(md|rst|pdf|docx?|html?|names|png|jpe?g)$",
    re.IGNORECASE,
)


def open_archive(where: Path | bytes) -> zipfile.ZipFile:
    """Open a zip archive that keeps to the limit on unpacking."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(where) if isinstance(where, bytes) else where)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            "it is a workbook or a zip archive that is damaged or cut short."
        ) from None
    packed = len(where) if isinstance(where, bytes) else where.stat().st_size
    limits.check_expansion(packed, unpacked_size(archive))
    return archive


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(map(_WORKBOOK_PART.fullmatch, archive.namelist()))


def open_only_table(archive: zipfile.ZipFile) -> tuple[IO[bytes], zipfile.ZipInfo]:
    """Open the one file of `archive` that is neither hidden nor a document."""
    members = [member for member in archive.infolist() if not _HIDDEN.search(member.filename)]
    tables = [member for member in members if not _DOCUMENT.search(member.filename)] or members
    if len(tables) != 1:
        names = listed((member.filename for member in tables), 5) or "no file"
        raise InputError(f"it is a zip archive of {names}. Unpack it, and name one table.")
    try:
        return archive.open(tables[0]), tables[0]
    except (RuntimeError, zipfile.BadZipFile) as error:
        cause = "it needs a password" if tables[0].flag_bits & 1 else error
        raise InputError(f"it is a zip archive that cannot be opened ({cause}).") from None
