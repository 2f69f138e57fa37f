import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramian.store.spreadsheet import csv_header, csv_rows

TEXTS = st.lists(st.text('x=@;,|\t\r\n" ', max_size=6), min_size=4, max_size=4)


def read(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


@given(TEXTS)
def test_no_cell_is_a_formula_under_any_separator(texts):
    written = csv_rows([[f"{text}x" for text in texts[:2]], [f"{text}x" for text in texts[2:]]])
    for separator in ",;|\t":
        cells = [cell.strip() for row in read(written, separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]


@given(TEXTS)
def test_text_comes_back_but_for_the_apostrophes(texts):
    (row,) = read(csv_header(texts))
    assert [cell.replace("'", "") for cell in row] == texts


@pytest.mark.parametrize("text", ["-5", "+1,5", "-", "Smith - Jones", "a@b.org", "x = 1", "a;b"])
def test_ordinary_text_is_unchanged(text):
    assert read(csv_header([text])) == [[text]]


def test_formulas_get_an_apostrophe():
    assert read(csv_header(["-1+2", "x;+A1", "x =A1"])) == [["'-1+2", "x;'+A1", "x '=A1"]]


def test_numbers_keep_every_digit():
    values = np.array([1 / 3, -2e-300, np.nan])
    rows = read(csv_rows([np.arange(3), values]))
    assert [(int(a), float(b)) for a, b in rows[:2]] == [(0, 1 / 3), (1, -2e-300)]
    assert rows[2] == ["2", ""]
