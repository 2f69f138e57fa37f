import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramian.runtime.errors import InputError
from gramian.tables import as_table, find_label, label_key


def one_column(values):
    return "k;v\n" + "".join(f"1;{value}\n" for value in values)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([*range(40_000), 1.5], "number"),
        (["1.5", "-", "None", "2"], "number"),
        (["12%", "15%", "0"], "number"),
        (["yes", "no", "yes"], "category"),
        (["0", "1", "2", "3+"] * 5, "category"),
        (["small", "large", "2", "small"], "category"),
        ([f"{i}" for i in range(60)] + [f"PC {i}" for i in range(20)], "text"),
        ([f"remark number {i}" for i in range(30)], "text"),
        (["2024-01-31", "2024-02-01T10:00:00Z"], "date"),
        (["31.01.2024", "1 Feb 2024", "20240527T000000"], "date"),
    ],
)
def test_kind(read, values, kind):
    assert read(one_column(values)).find("v").kind == kind


@pytest.mark.parametrize(
    ("values", "stray"),
    [
        ([0.5, 1.5, "1O.5", 2.5], "1O.5"),
        ([0, 1] * 50 + ["O"], "O"),
        ([*range(40_000), "x"], "x"),
        ([0.5, "1_0", 2.5], "1_0"),
        ([0.5, "inf", 2.5], "inf"),
        ([0.5, "12%", 0.7], "12%"),
        (["$5", "€6", "$7"], "$5"),
        ([f"{i}.5 kg" for i in range(20)] + ["80 g"], "0.5 kg"),
        ([*range(20), "12 kg"], "12 kg"),
        (["0:24:10", "0:25:00", 1500], "0:24:10"),
        ([i + 0.5 for i in range(20)] + ["ND"] * 30, "ND"),
    ],
)
def test_a_stray_value_is_an_error_not_a_category(read, values, stray):
    with pytest.raises(InputError) as error:
        read(one_column(values))
    assert f"line {values.index(stray) + 2}, column 'v': {stray!r}" in str(error.value)


def test_a_dropped_column_may_hold_anything(cells):
    assert cells(one_column([0.5, "1O.5", 2]), drop=("V",))["v"] == ["0.5", "1O.5", "2"]


def test_missing_markers_match_by_value(cells):
    assert cells(one_column(["-200", "-200,0", "1,5"]), missing=("-200",))["v"] == [None, None, 1.5]
    assert cells(one_column(["a", "Unknown", "b"]), missing=("unknown",))["v"] == ["a", None, "b"]


def test_words_that_may_be_labels_are_missing_only_among_numbers(cells):
    assert cells(one_column(["None", "-", "Na", "NA"]))["v"] == ["None", "-", "Na", None]


def test_spellings_of_a_label_merge_under_the_commonest(read):
    table = read(one_column(["Fire", " fire ", "fire", "ice", "1", "1.0", "10", "2", "ice"]))
    assert table.find("v").counts() == {"1": 2, "2": 1, "10": 1, "fire": 3, "ice": 2}
    assert "'Fire' is read as 'fire'" in table.notes[0]


def test_long_identifiers_keep_every_digit(cells):
    ids = ["12345678901234567890", "12345678901234567891"]
    assert cells(one_column(ids))["v"] == ids


def test_labels():
    assert label_key(" Not  Fire ") == label_key("not fire")
    assert label_key("+1") == label_key("1.0") != label_key("1.5")
    assert find_label(("no", "yes"), "YES") == 1
    with pytest.raises(InputError, match="Did you mean 'yes'"):
        find_label(("no", "yes"), "yess")


def test_finding_a_column(read):
    table = read("Unit Price,a,A,quality\n1,2,3,4\n")
    found = [table.find(wanted).name for wanted in ("unit_price", "A", "QUALITY", "2", 4)]
    assert found == ["Unit Price", "A", "quality", "a", "quality"]
    with pytest.raises(InputError, match=r"--target: .*'qualty'. Did you mean 'quality'\?"):
        table.find("qualty")
    with pytest.raises(InputError, match="positions 1 to 4"):
        table.find("0")


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, np.nan])] * 3), min_size=1, max_size=30))
def test_duplicate_rows_agree_with_pandas(rows):
    frame = pd.DataFrame(rows, columns=list("abc"))
    assert as_table(frame).duplicate_rows() == frame.duplicated().sum()


def test_a_label_that_could_be_a_number_keeps_its_spelling(cells):
    grades = ["2-", "A", "B+", "1e5", "C"]
    assert cells("x,v\n" + "".join(f"0.5,{grade}\n" for grade in grades))["v"] == grades
