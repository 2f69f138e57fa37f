"""A random table, written in a random dialect, reads back as the same table."""

import bz2
import csv
import datetime
import gzip
import io
import zipfile
from dataclasses import dataclass

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gramian.tables.formats import streams, text

SEEDED = settings(
    derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), max_examples=100
)
# For each kind of column: a first value that leaves no doubt about it, and the others.
KINDS = {
    "amount": (1234.25, st.integers(-(10**8), 10**8).map(lambda cents: cents / 100)),
    "count": (7, st.integers(0, 90)),
    "share": (12.5, st.integers(0, 1000).map(lambda tenths: tenths / 10)),
    "lap": (4000, st.integers(0, 200_000)),
    "town": (
        "Orléans",
        st.sampled_from(["New York", "Rome, Italy", 'the "Hub"', "L'Aquila", "a;b|c"]),
    ),
    "postcode": ("01310", st.integers(0, 99_999).map("{:05}".format)),
    "sold": (
        datetime.date(2024, 5, 27),
        st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)),
    ),
}


@st.composite
def tables(draw):
    names = draw(
        st.permutations(
            ["amount", *draw(st.sets(st.sampled_from(sorted(KINDS)[1:]), min_size=1).map(sorted))]
        )
    )
    n_rows = draw(st.integers(2, 12))
    table = {}
    for name in names:
        first, others = KINDS[name]
        cells = others if name == "amount" else st.one_of(others, others, st.none())
        table[name] = [first] * n_rows + draw(st.lists(cells, min_size=n_rows, max_size=n_rows))
    return table


@dataclass
class Dialect:
    separator: str
    decimal: str
    thousands: bool
    quoting: int
    line_end: str
    encoding: str
    marker: str
    date: str
    title: bool
    units: bool
    trailing: bool
    pack: str

    def cell(self, name, value):
        if value is None:
            return self.marker
        if name == "lap":
            return f"{value // 3600}:{value // 60 % 60:02}:{value % 60:02}"
        if name == "sold":
            return value.strftime(self.date)
        if name not in ("amount", "share"):
            return str(value)
        number = f"{value}%" if name == "share" else f"{value:{',' * self.thousands}.2f}"
        return number.translate(str.maketrans(",.", ".,")) if self.decimal == "," else number

    def write(self, table):
        out = io.StringIO()
        writer = csv.writer(
            out, delimiter=self.separator, quoting=self.quoting, lineterminator=self.line_end
        )
        if self.title:
            writer.writerow(["Export", *["of all the rows"] * (len(table) + 1)])
        writer.writerow(table)
        if self.units:
            writer.writerow(f"[{name[:2]}]" for name in table)
        for row in zip(*table.values(), strict=True):
            writer.writerow([*map(self.cell, table, row), *[""] * self.trailing])
        content = out.getvalue().encode(self.encoding)
        if self.pack != "zip":
            return {"gzip": gzip.compress, "bzip2": bz2.compress, "": bytes}[self.pack](content)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("table.csv", content)
        return packed.getvalue()


DIALECTS = st.builds(
    Dialect,
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    marker=st.sampled_from(["", "NA", "?", "null"]),
    date=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]),
    pack=st.sampled_from(["", "gzip", "bzip2", "zip"]),
)


def contents(table):
    def values(column):
        if column.kind not in ("number", "date"):
            return [label or None for label in column.texts()]
        if column.kind == "number":
            return [None if value != value else value for value in column.values.tolist()]
        return [
            None
            if seconds != seconds
            else datetime.date(1970, 1, 1) + datetime.timedelta(seconds=seconds)
            for seconds in column.seconds()
        ]

    return {column.name: values(column) for column in table.columns}


@SEEDED
@given(tables(), DIALECTS)
def test_text(read, table, dialect):
    assert contents(read(dialect.write(table))) == table


@settings(SEEDED, max_examples=25)
@given(tables(), DIALECTS)
def test_text_in_many_pieces(read, table, dialect):
    table = {name: values * 12 for name, values in table.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "FIRST_BYTES", 700)
        patch.setattr(streams, "PIECE_BYTES", 500)
        patch.setattr(text, "BULK_BYTES", 100)
        assert contents(read(dialect.write(table))) == table


@settings(SEEDED, max_examples=15)
@given(tables())
def test_workbook(read, table):
    book = openpyxl.Workbook()
    book.active.append(list(table))
    for at, (name, values) in enumerate(table.items(), 1):
        for row, value in enumerate(values, 2):
            cell = book.active.cell(row, at, value)
            if name == "share":
                cell.value = value and value / 100
                cell.number_format = "0.0%"
            elif name == "lap" and value is not None:
                cell.value = datetime.timedelta(seconds=value)
    content = io.BytesIO()
    book.save(content)
    assert contents(read(content.getvalue())) == table
