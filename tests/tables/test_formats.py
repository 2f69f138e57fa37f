"""Workbooks, Parquet, LIBSVM text and data frames, and the limits."""

import datetime
import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from gramian.runtime.errors import InputError
from gramian.tables import as_table, limits, read_table

COLUMNS = {"x": [1.234, None, 1.23456789012345e-13], "n": [1, 2, 3], "kind": ["a", " A", None]}
CSV = "x,n,kind\n1.234,1,a\n,2,a\n1.23456789012345e-13,3,\n"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    pl.DataFrame(columns).write_parquet(content)
    return content.getvalue()


ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        workbook(data=ROWS),
        workbook(notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in ROWS)]),
        parquet(COLUMNS),
        gzip.compress(parquet(COLUMNS)),
    ],
    ids=["xlsx", "xlsx with a title", "parquet", "gzipped parquet"],
)
def test_every_format_gives_the_same_table(read, content):
    assert read(content).digest() == read(CSV).digest()


@pytest.mark.parametrize(
    "make", [dict, pd.DataFrame, pl.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes()]
)
def test_frames_give_the_same_table(read, make):
    assert as_table(make(COLUMNS)).digest() == read(CSV).digest()


def test_frames_with_dates_booleans_and_long_integers():
    columns = {
        "day": [datetime.datetime(2024, 1, 31)] * 2,
        "ok": [True, False],
        "id": [2**60, 2**60 + 1],
    }
    for make in (pd.DataFrame, pl.DataFrame):
        day, ok, ids = as_table(make(columns)).columns
        assert (day.kind, ok.kind) == ("date", "category")
        assert ids.levels == (str(2**60), str(2**60 + 1))


def test_an_array_must_be_a_table():
    assert as_table(np.eye(2)).names == ("column1", "column2")
    with pytest.raises(InputError, match="rows and columns"):
        as_table(np.ones(3))
    with pytest.raises(InputError, match="row 2, column 'column1': 'inf'"):
        as_table(np.array([[1.0], [np.inf]]))


def test_sheets(read, cells):
    content = workbook(First=ROWS, Second=[["a", "b"], [1.234, "2,5"], [2, "007"]])
    assert "'Second'" in read(content).notes[0]
    assert (
        cells(content, sheet="second")
        == cells(content, sheet="2")
        == {"a": [1.234, 2], "b": [2.5, 7]}
    )
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        read(content, sheet="Secnd")
    with pytest.raises(InputError, match="row 5, column 'b': '1O'"):
        read(workbook(data=[[], ["a", "b"], [1, 2], [3, 4], [5, "1O"]]))


def test_a_folder_of_parquet_files(tmp_path):
    for year, columns in {2023: {"a": [1], "b": [2]}, 2024: {"b": [4.5], "a": [3]}}.items():
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "part[0].parquet").write_bytes(parquet(columns))
    table = read_table(tmp_path)
    assert [column.values.tolist() for column in table.columns] == [[1, 3], [2, 4.5], [2023, 2024]]
    (tmp_path / "other.parquet").write_bytes(parquet({"a": [1], "b": [2]}))
    with pytest.raises(InputError, match="only some of its files have the columns 'year'"):
        read_table(tmp_path)


def test_libsvm_text_stays_sparse(read):
    table = read("# comment\n+1 1:0.5 3:2\n\n-1\n+1 1:0.5 3:2 # again\n")
    assert table.sparse.toarray().tolist() == [[0.5, 0, 2], [0, 0, 0], [0.5, 0, 2]]
    assert table.columns[0].values.tolist() == [1, -1, 1]
    assert (table.row_numbers.tolist(), table.duplicate_rows()) == ([2, 4, 5], 1)
    assert read("1 0:5 1:6\n").sparse.toarray().tolist() == [[5, 6]]
    with pytest.raises(InputError, match="line 3 is not valid LIBSVM"):
        read("1 1:2\n1 1:3\n1 1:1O\n1 2:2\n")


def test_a_column_of_times_is_not_libsvm(read):
    assert read("time\n12:30\n13:45\n14:00\n").columns[0].values[0] == 12.5 * 3600


@pytest.mark.parametrize("content", [workbook(data=ROWS)[:-40], parquet(COLUMNS)[:-40]], ids="xp")
def test_a_cut_file_is_refused(read, content):
    with pytest.raises(InputError, match="damaged"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        read("1," * limits.MAX_COLUMNS + "1\n")
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        read("1 2000000000:1\n")
    with pytest.raises(InputError, match="a line is over 16 MiB"):
        read(gzip.compress(b"1" * 2**25, 1))
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 1000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(10**7))
    for bomb in (gzip.compress(b"0,0\n" * 10**7), archive.getvalue()):
        with pytest.raises(InputError, match="more than 500 times its size"):
            read(bomb)
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    for content in (CSV, parquet(COLUMNS)):
        with pytest.raises(InputError, match="too large to hold in memory"):
            read(content)


def test_reading_needs_neither_pandas_nor_pyarrow(saved):
    files = [saved(CSV), saved(workbook(data=ROWS)), saved(parquet(COLUMNS))]
    script = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None)\n"
        "from gramian.tables import read_table\n"
        "print(len({read_table(file).digest() for file in sys.argv[1:]}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *files], text=True) == "1\n"


@pytest.mark.parametrize(
    ("name", "rows", "columns", "missing"),
    [
        ("messy/azodyn.csv", 188, 20, 0),
        ("messy/auto-mpg.data", 398, 9, 6),
        ("messy/titanic.csv", 891, 12, 177 + 687 + 2),
        ("messy/algerian_fires.csv", 244, 14, 0),
        ("winequality-white.csv", 4898, 12, 0),
        ("ecg.csv", 4998, 141, 0),
        ("test01.in", 6, 2, 0),
        ("bench/heart_scale", 270, 1, 0),
    ],
)
def test_public_files(public_data, name, rows, columns, missing):
    table = read_table(public_data / name)
    assert (table.n_rows, len(table.columns)) == (rows, columns)
    assert sum(column.missing for column in table.columns) == missing


def test_the_two_air_quality_files_agree(public_data):
    text, sheet = (
        read_table(
            public_data / f"messy/AirQualityUCI.{suffix}",
        )
        for suffix in ("csv", "xlsx")
    )
    assert text.n_rows == sheet.n_rows == 9357
    assert min(np.nanmin(column.values) for column in text.columns) > -200
    np.testing.assert_array_equal(text.columns[0].seconds(), sheet.columns[0].seconds())
    assert [(c.name, c.kind) for c in text.columns] == [(c.name, c.kind) for c in sheet.columns]
    for ours, theirs in zip(text.columns[1:], sheet.columns[1:], strict=True):
        # The CSV holds the numbers as the sheet displays them, rounded.
        np.testing.assert_allclose(ours.values, theirs.values, atol=0.51)
