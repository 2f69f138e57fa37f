"""Finding a text file's separator and quotes, and splitting its lines into cells."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.labels import name_key
from gramian.tables.sniffing.shape import COMMENT, SAMPLE_ROWS, filled, usual_width
from gramian.tables.typing.spelling import is_quantity, looks_numeric

# In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# Splits nothing: the file has one column.
NO_SEPARATOR = "\x1f"

# A line or row number, and the cells there. A sheet's numbers are floats.
Record = tuple[int, list[Any]]

_ALIGNED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t]+)')


def named_separator(text: str) -> str:
    """Return the character that a user's --separator stands for."""
    names = {name.removesuffix("s"): mark for mark, name in SEPARATORS.items()} | {"\\t": "\t"}
    separator = names.get(text.lower(), text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(
            f"{option('separator')} must be one character, 'tab' or 'space', not {text!r}."
        )
    return separator


def find_quote(text: str) -> str:
    """Return ' if cells stand in single quotes, as Weka writes them, and otherwise "."""
    lines = "\n".join(text.split("\n", SAMPLE_ROWS)[:-1])
    opened = re.findall(r"(?m)(?:^|[,;\t|]) *'", lines)
    closed = re.findall(r"(?m)(?:^|[,;\t|]) *'(?:[^'\\\n]|\\.|'')*'(?= *(?:[,;\t|]|$))", lines)
    in_double = re.search(r'(?m)(?:^|[,;\t|])"', lines)
    return "'" if len(opened) <= len(closed) > 0 and not in_double else '"'


def split_rows(text: str, separator: str, quote: str, first_line: int) -> Iterator[Record]:
    """Yield the line number and the cells of each record in `text`."""
    lines = text.split("\n")[:-1]
    if separator == " ":
        for number, line in enumerate(lines, first_line):
            if '"' in line or not line.isascii():
                yield number, [a.replace('""', '"') or b for a, b in _ALIGNED_CELL.findall(line)]
            else:
                yield number, line.split()
        return
    dialect: dict[str, Any] = {"delimiter": separator, "quotechar": quote, "skipinitialspace": True}
    if quote == "'":
        lines = [line.replace("\\'", "''") for line in lines]
    reader = csv.reader((line + "\n" for line in lines), **dialect)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:
                # A lenient reader lets a quote that is never closed swallow the rows after it.
                record = (line.rstrip() for line in lines[done : reader.line_num])
                next(csv.reader(record, **dialect, strict=True))
            yield first_line + done, cells
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"line {first_line + done} opens a quote that is not closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None


def sample_rows(text: str, separator: str, quote: str, first_line: int) -> list[Record]:
    """Return the first rows that are not blank."""
    rows = (row for row in split_rows(text, separator, quote, first_line) if filled(row[1]))
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if separator == " ":
        # Column names may hold single spaces where wider gaps set them apart.
        lines, width = text.split("\n"), usual_width([cells for _, cells in sample])
        for number, cells in sample:
            names = re.split(r"\s{2,}|\t", lines[number - first_line].strip())
            if len(cells) > len(names) == width > 1 and not any(map(looks_numeric, names)):
                cells[:] = names
    return sample


def find_separator(text: str, quote: str, known: Collection[str]) -> str:
    """Return the separator that gives rows of one width with the most numbers in them."""
    lines = [line for line in text.split("\n", SAMPLE_ROWS)[:-1] if not COMMENT.match(line)]
    lines = [line for line in lines if line.strip()]
    if not lines or name_key(lines[0].strip('"')) in map(name_key, known):
        return NO_SEPARATOR
    if not looks_numeric(lines[0]) and _is_one_column(lines):
        return NO_SEPARATOR
    best, best_score = NO_SEPARATOR, 0.0
    for separator in SEPARATORS:
        rows: list[list[str]] = []
        try:
            if separator in text or (separator == " " and "\t" in text):
                records = split_rows("\n".join([*lines, ""]), separator, quote, 1)
                rows += (cells for _, cells in records)
        except InputError:
            pass  # the rows before the fault still count
        width = usual_width(rows)
        fitting = [row for row in rows if len(row) == width]
        if width == 1 or 2 * len(fitting) < sum(len(row) == 1 for row in rows):
            continue
        cells = [cell for row in fitting[-10:] for cell in row[:50] if cell.strip()]
        numeric = sum(map(is_quantity, cells)) / max(1, len(cells))
        score = len(fitting) / len(rows) + numeric / 2
        # Spaces also stand inside cells, so they must do clearly better than another separator.
        if separator == " " and best != NO_SEPARATOR and not _spaces_separate(lines[-1], best):
            score -= 0.5
        if score > best_score and (separator != " " or numeric or len(fitting) == len(rows)):
            best, best_score = separator, score
    return best


def _is_one_column(lines: list[str]) -> bool:
    """Whether a name stands above numbers with decimal commas, which would split in two."""
    return (
        len(lines) > 1
        and not re.search(r"[\t;|,]", lines[0])
        and all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in lines[1:])
    )


def _spaces_separate(line: str, rival: str) -> bool:
    """Whether spaces stand between numbers, the `rival` being a tab or a decimal comma."""
    if rival == ",":
        return all(looks_numeric(cell) and not cell.endswith(",") for cell in line.split())
    runs = (cell.split() for cell in line.split("\t") if not looks_numeric(cell))
    return rival == "\t" and any(len(run) > 1 and all(map(looks_numeric, run[:2])) for run in runs)
