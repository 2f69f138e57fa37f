"""A model reads new files as it read its training file."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gramian.model.schema import Feature, Schema
from gramian.runtime.errors import InputError
from gramian.tables import read_table
from gramian.workflow.audit import audit_columns


@pytest.fixture
def encoded(tmp_path):
    """Fit a schema on the column `old`, and encode the column or the file `new`."""

    def write(name, cells, separator):
        lines = [f"x{separator}y", *(f"{cell}{separator}{i % 2}" for i, cell in enumerate(cells))]
        content = cells if isinstance(cells, bytes) else "\n".join(lines).encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    def encode(old, new, separators="\t\t"):
        table = read_table(write("old", old, separators[0]))
        schema = audit_columns(table, table.find("y"), features=["x"], all_kinds=True).schema
        data = (
            new if isinstance(new, pd.DataFrame) else schema.read(write("new", new, separators[1]))
        )
        return [None if x != x else x for x in schema.encode(data)[:, 0].tolist()]

    return encode


def percent_sheet(*shares):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for row, share in enumerate(shares, 2):
        book.active.append([share, row % 2])
        book.active.cell(row, 1).number_format = "0%"
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("separators", ["\t\t", ";;", ";,"])
def test_the_decimal_mark_is_remembered(encoded, separators):
    assert encoded(["1.250,5", "9.000"], ["4.200"], separators) == [4200]
    assert encoded(["1250.5", "9000"], ["4.200"], separators) == [4.2]


def test_a_new_file_that_shows_another_decimal_mark_is_believed(encoded):
    assert encoded(["1.250,5", "9.000"], ["4.200", "0.5"]) == [4.2, 0.5]
    # Read as in training, these would be hundreds of times too large.
    assert encoded(["1,5", "9,25"], ["4.200"], ";,") == [4.2]
    with pytest.raises(InputError, match="'4,200' could be"):
        encoded(["1.5", "9.25"], ["4,200"], ",;")


def test_a_percentage_is_one_value_however_it_is_written(encoded):
    for old in (["10%", "90%"], percent_sheet(0.1, 0.9), [10, 90]):
        for new in (["7%", "42%"], percent_sheet(0.07, 0.42), [7, 42]):
            assert encoded(old, new) == [7, 42]
    assert encoded([0.1, 0.9], ["42%"]) == encoded([0.1, 0.9], percent_sheet(0.42)) == [0.42]
    with pytest.raises(InputError, match=r"0\.42% or 42%"):
        encoded(["10%", "90%"], [0.42])


def test_a_model_without_a_notation_takes_what_a_sheet_stores(tmp_path):
    (tmp_path / "new").write_bytes(percent_sheet(0.42))
    schema = Schema((Feature("x"),), "y", ("x", "y"))
    assert schema.encode(schema.read(tmp_path / "new")).tolist() == [[0.42]]


def test_another_unit_is_refused(encoded):
    assert encoded(["1.5 kg", "2 kg"], ["3 kg"]) == encoded(["$1", "$2"], [3]) == [3]
    for old, new in [
        (["$1", "$2"], "€3"),
        (["1.5 kg", "2 kg"], "3 lb"),
        ([1, 2], "1O"),
        ([1, 2], "0:30"),
    ]:
        with pytest.raises(InputError, match="column 'x'"):
            encoded(old, [new])


def test_codes_for_missing_are_remembered_and_never_found_anew(encoded):
    with_code = [*range(1, 20), -999, -999, -999]
    assert encoded(with_code, [-999]) == encoded(with_code, pd.DataFrame({"x": [-999]})) == [None]
    assert encoded(range(1, 20), with_code)[-1] == -999


@pytest.mark.parametrize("old", [["False", "True"], ["no", "yes"], [0, 1], ["N", "Y"]])
def test_yes_and_no_in_any_spelling(encoded, old):
    for new in (
        ["1", "0"],
        ["1.0", "0.0"],
        ["TRUE", "false"],
        ["yes", "No"],
        pd.DataFrame({"x": [True, False]}),
    ):
        assert encoded(old, new) == [1, 0]


def test_labels_are_found_as_written_and_then_loosely(encoded):
    assert encoded(["BB", "Bb", "bb"] * 3, ["bb", "Bb", "bB"]) == [2, 1, None]
    assert encoded(["01310", "04470"], ["4470", "01310"]) == [1, 0]
    assert encoded(["EU", "NA"], ["NA"]) == [1]
    assert encoded(["0", "1", "2", "3+"] * 5, ["yes", "1.0"]) == [None, 1]


def test_durations_and_dates_keep_their_reading(encoded):
    assert encoded(["59:10", "1:02:03"], ["12:30"]) == [750]
    assert encoded(["08:00", "18:00"], ["9:30"]) == [34_200]
    assert encoded(["27/05/2024", "28/05/2024"], ["01/02/1970"]) == [31 * 86_400]
    summer_and_winter = ["2024-01-01T00:00+01:00"] * 2 + ["2024-07-01T00:00+02:00"]
    new = ["1970-01-01T05:00+02:00", "1970-01-01T04:00Z", "1970-01-01 05:00"]
    assert encoded(summer_and_winter, new) == [5 * 3600] * 3


@pytest.mark.parametrize(
    ("text", "gaps"),
    [
        ("a,b\n1,2\n,\n\n3,4\n", [False, True, False]),
        ("a,b\n,\n1,2\n,\n", [True, False, True]),
        ("a,b\n1,2\n,\n,\n,\n", [False]),
        ("a\n1\n\n2\n\n", [False, True, False]),
    ],
)
def test_a_row_of_empty_cells_is_a_row(tmp_path, text, gaps):
    (tmp_path / "new").write_text(text)
    schema = Schema((Feature("a"),), "y", ("a", "b", "y"))
    assert np.isnan(schema.read(tmp_path / "new").find("a").values).tolist() == gaps
