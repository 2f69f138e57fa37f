"""Labels, codes for missing, units, censored values, durations and dates."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramian.tables import ReadOptions, as_table


@pytest.fixture
def column(read):
    def read_one(values, name="v", **options):
        rows = "".join(f"1.5\t{value}\n" for value in values)
        return read(f"k\t{name}\n{rows}", **options).find(name)

    return read_one


@pytest.mark.parametrize(
    "labels",
    [
        ["BB", "Bb", "bb"],
        ["AABB", "AaBb", "Aabb", "aabb"],
        ["A", "a", "B"],
        ["CO", "Co", "Ni"],
        ["01", "02", "10"],
        ["01310", "04470", "20580"],
        ["005.2", "410.1", "410.10"],
        ["410.1", "410.10", "V45.8", "E88"],
        ["410.1", "410.10", "250.02"],
        ["AS", "EU", "NA"],
        ["EMEA", "APAC", "NA"],
    ],
)
def test_labels_stay_as_written(column, labels):
    assert column(labels * 5).texts().tolist() == labels * 5


@pytest.mark.parametrize(
    ("labels", "n_classes"),
    [
        (["Fire", "FIRE", "fire", "ice"], 2),
        (["M", "m", "F", "f"], 2),
        (["NY", "ny", "CA"], 2),
        (["Yes", "y", "TRUE", "no", "0"], 2),
        (["<=50K", "<=50K.", ">50K"], 2),
        (["McKay", "mckay", "MCKAY", "Ng"], 2),
        (["BB", "Bb", "Unknown", "unknown"], 3),
        (["M", "F", "NA"], 2),
        (["AA", "AG", "GG", "NA"], 3),
    ],
)
def test_spellings_that_are_plainly_one_label_merge(column, labels, n_classes):
    assert len(column(labels * 5).levels) == n_classes


def test_a_declared_category_merges_nothing_but_padding(column):
    labels = ["1", "1.0", "410.1", "410.10", "Fire", "NA", "fire"]
    assert list(column([*labels, " fire "], categorical=("v",)).levels) == [
        *labels[:5],
        "fire",
        "NA",
    ]
    assert column(["1", "2", "NA"], categorical=("v",)).missing == 1


def test_padded_quantities_are_numbers(column):
    assert column([f"{day:02}" for day in range(1, 32)], "day").values[0] == 1
    assert column([f"{x / 2:05.1f}" for x in range(30)]).values[3] == 1.5
    assert column(["2.5", "2.50", "3"] * 5).kind == "number"
    assert column(["007", "12", "3"]).values.tolist() == [7, 12, 3]
    assert column(["007", "012"], numeric=("v",)).values.tolist() == [7, 12]


@pytest.mark.parametrize(
    ("others", "code", "is_missing"),
    [
        (range(20, 90), 999, True),
        (range(20, 90), -200, True),
        (range(20, 90), -999.9, True),
        ([1, 2, 3, 4, 5] * 4, 99, True),
        ([1, 2, 3, 4, 5] * 4, -9, True),
        (range(20, 90), 99, False),
        (range(20, 90), 998, False),
        (range(-30, 30), -30, False),
        (range(0, 500, 9), -100, False),
        ([9, 19, 49, 79] * 5, 999, False),
        ([4.99, 14.99, 20] * 5, 99.99, False),
    ],
)
def test_a_plain_code_for_missing(column, others, code, is_missing):
    values = [*others, *[code] * 3]
    assert column(values).missing == 3 * is_missing
    assert (
        column(values, missing_codes=False).missing == column(values, numeric=("v",)).missing == 0
    )


def test_a_code_that_one_column_shows_holds_where_it_is_far_from_the_rest():
    rest = np.arange(30.0)
    table = as_table(
        {
            "plain": [*rest, -200, -200, -200],
            "wide": [*100 * rest, 1, 2, -200],
            "signed": [*-10 * rest, 1, 2, 3],
        }
    )
    assert [column.missing for column in table.columns] == [3, 1, 0]
    assert "--no-missing-codes" in table.notes[0]


def test_a_doubtful_code_is_pointed_out():
    assert "--missing -100" in as_table({"x": [*range(0, 500, 9), -100, -100, -100]}).notes[0]


def test_censored_values(read, column):
    written = ["<0.1", "ND<10", "< 0.5", ">100", "≤4", "<-2", "0.7"]
    assert column(written).values.tolist() == [0.05, 5, 0.25, 100, 2, -2, 0.7]
    table = read("a;b\n<0,1;1\n0,75;2\n")
    assert table.find("a").values.tolist() == [0.05, 0.75]
    assert "half" in table.notes[0]
    assert column(["1", "2", "3", ">3"] * 5).kind == column(["<50", ">50"]).kind == "category"


def test_one_unit_for_a_column_is_taken_off(column):
    masses = column(["1.5 kg", "2kg", "NA"])
    assert (masses.values[:2].tolist(), masses.notation.unit) == ([1.5, 2], "kg")
    assert column(["3A", "4A"]).kind == "category"


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (["0:24:10", "37:00:01.5", "-0:00:30"], [1450, 133_201.5, -30]),
        (["59:10", "1:02:03"], [3550, 3723]),
        (["3:45", "4:10"], [225, 250]),
        (["58.2", "1:01.5"], [58.2, 61.5]),
        (["08:30", "18:00"], [30_600, 64_800]),
        (["12:30 AM", "6:00 pm"], [1800, 64_800]),
        (["18.00.00", "00.30.00"], [64_800, 1800]),
        (["1 day, 2:00:00", "-1 days +23:00:00"], [93_600, -3600]),
        (["PT24M10S", "1h 30min"], [1450, 5400]),
    ],
)
def test_durations_are_seconds(column, written, seconds):
    assert column(written).values.tolist() == seconds


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_durations_in_frames(make):
    (laps,) = as_table(make({"lap": [datetime.timedelta(seconds=1450.5), None]})).columns
    np.testing.assert_array_equal(laps.values, [1450.5, np.nan])


FORMS = [
    *("%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d%b%Y", "%B %d, %Y", "%d-%b-%y"),
    *("%Y-%m-%dT%H:%M:%SZ", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%m/%d/%Y %I:%M:%S %p"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%d.%m.%Y %H.%M.%S", "%Y/%m/%d %H:%M", "%Y-%m", "%b %Y"),
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)), max_size=4
    ),
    st.sampled_from(FORMS),
)
def test_dates_agree_with_strptime(moments, form):
    written = [moment.strftime(form) for moment in [datetime.datetime(2024, 5, 27), *moments]]
    (dates,) = as_table({"v": written}).columns
    parsed = [
        datetime.datetime.strptime(text, form).replace(tzinfo=datetime.UTC) for text in written
    ]
    assert dates.kind == "date"
    assert dates.seconds().tolist() == [moment.timestamp() for moment in parsed]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("timestamp", 1716768000),
        ("time", 1716768000000),
        ("created_at", 1716768000 * 10**9),
        ("Date", 45439),
    ],
)
def test_counted_dates_need_a_name_that_says_so(column, name, count):
    assert column([count], name).seconds().tolist() == [1716768000]
    assert column([count], "revenue").kind != "date"


def test_what_only_resembles_a_date_is_none(column):
    assert column([20240527, 20000000]).kind == "number"
    assert column(["Mark 12", "Set 10", "Decile 10"]).kind == "category"


def test_a_doubtful_order_of_day_and_month_is_noted_and_can_be_told():
    dates = {"v": ["01/02/1970", "03/02/1970"]}
    table = as_table(dates)
    assert (table.columns[0].seconds()[0], "--day-first" in table.notes[0]) == (86_400, True)
    told = as_table(dates, ReadOptions(day_first=True))
    assert (told.columns[0].seconds()[0], told.notes) == (31 * 86_400, ())
