"""Finding people, repeated measures and the column that dates the rows."""

import numpy as np
import pytest

from gramian.runtime.errors import InputError
from gramian.tables import as_table, read_table
from gramian.workflow.groups import find_groups, group_codes
from gramian.workflow.repeats import repeated_measures_caution
from gramian.workflow.timeline import find_time, time_of

PEOPLE = 60
WHO = np.repeat(np.arange(PEOPLE), 5)


def visits(seed, *, spread=0.0, traits=False, same_target=False):
    """Five rows for each person. `spread` is how far people differ, in units of the noise."""
    rng = np.random.default_rng(seed)
    X = spread * rng.normal(size=(PEOPLE, 6))[WHO] + rng.normal(size=(len(WHO), 6))
    columns = {f"x{i}": x for i, x in enumerate(X.T)}
    if traits:
        columns |= {
            "age": rng.uniform(20, 80, PEOPLE)[WHO],
            "sex": rng.integers(2, size=PEOPLE)[WHO],
        }
    columns["y"] = (
        rng.integers(2, size=PEOPLE)[WHO] if same_target else rng.integers(2, size=len(WHO))
    )
    return columns


def shuffled(columns):
    table = as_table(columns)
    order = np.random.default_rng(0).permutation(table.n_rows)
    return table.take(order), order


def grouping(table):
    return find_groups(table, table.find("y"))


def caution(table):
    return repeated_measures_caution(table, table.find("y"))


CODES = {
    "numbers": WHO + 1,
    "codes": [f"Q-{who:03}" for who in WHO],
    "stems": [f"rec_A1_S{who}_{row % 5}" for row, who in enumerate(WHO)],
    "files": [f"s{who}_take{row % 5}.wav" for row, who in enumerate(WHO)],
    "lettered": [f"P{who}{'abcde'[row % 5]}" for row, who in enumerate(WHO)],
}


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize(
    "signs", [{"spread": 1.5}, {"traits": True}, {"same_target": True}], ids=str
)
def test_people_are_found_whatever_their_column_is_called(codes, signs):
    table, order = shuffled({"q": CODES[codes]} | visits(1, **signs))
    found = grouping(table)
    assert found.name == "q"
    assert len(set(zip(found.codes, WHO[order], strict=True))) == len(set(found.codes)) == PEOPLE
    assert (group_codes(table.find("q")) == found.codes).all()


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_categories_and_quantities_are_no_groups(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(40, size=600)
    effect, size, height = rng.normal(size=(3, 40))[:, level]
    years = rng.integers(18, 80, 600)
    columns = {
        "a": [f"L{code}" for code in level],
        "b": years,
        "band": years // 10,
        "senior": years > 64,
        "pay": years + rng.normal(size=600),
        "y": effect + years / 20 + rng.normal(size=600) / 3,
    }
    assert grouping(as_table(columns)) is None
    towns = {"town": columns["a"], "size": size, "height": height, "y": columns["y"]}
    assert grouping(as_table(towns)) is None


def test_a_named_id_that_recurs_needs_no_other_sign():
    table = as_table({"patient": WHO, "visit_id": np.arange(300) // 2} | visits(0))
    assert grouping(table).name == "patient"
    assert find_groups(table, table.find("y"), ["patient,visit_id"]) is None


def test_repeated_measures_without_a_column_get_a_caution():
    assert "'age'" in caution(shuffled(visits(2, traits=True, same_target=True))[0])
    assert "follow each other" in caution(as_table(visits(2, spread=1.5, same_target=True)))
    assert "nearly the same" in caution(shuffled(visits(2, spread=10))[0])


def test_independent_rows_get_no_caution_even_when_sorted_by_class():
    columns = visits(3)
    columns["y"] = np.arange(300) // 100
    columns |= {f"x{i}": columns[f"x{i}"] + 5 * columns["y"] for i in range(6)}
    assert caution(as_table(columns)) is None


@pytest.mark.parametrize(
    ("file", "target", "name", "n_groups"),
    [("pbc.csv", "died", "USUBJID", 312), ("parkinsons.data", "status", "name", 32)],
)
def test_public_cohorts(public_data, file, target, name, n_groups):
    table = read_table(public_data / "cohorts" / file)
    found = find_groups(table, table.find(target))
    assert (found.name, len(set(found.codes))) == (name, n_groups)


def days(first, span, seed=0):
    return (np.datetime64(first) + np.random.default_rng(seed).integers(span, size=100)).astype(str)


def dating(columns):
    table = as_table(columns | {"y": np.arange(100) % 2})
    found = find_time(table, table.find("y"))
    return found and found.name


def test_the_column_that_dates_the_rows():
    recent, births = days("2023-01-01", 500), days("1940-01-01", 20_000)
    assert dating({"a": births, "b": recent}) == "b"
    assert dating({"shipped": days("2023-01-01", 500, 1), "order_date": recent}) == "order_date"
    assert dating({"date": births}) == dating({"date": np.sort(births)}) == "date"
    assert (
        dating({"a": births})
        is dating({"DOB": recent})
        is dating({"a": days("2023-01-01", 3)})
        is None
    )
    children = days("2015-01-01", 2000)
    age = (np.datetime64("2024-01-01") - children.astype("datetime64[D]")).astype(int) // 365
    assert dating({"a": children, "age": age}) is None


def test_times_join_the_day_with_the_clock_and_compare_zones():
    table = as_table(
        {
            "day": ["1970-01-02", "1970-01-01"],
            "at": ["01:00", "23:00"],
            "zoned": ["1970-01-01T10:00+02:00", "1970-01-01T09:30+01:00"],
            "year": [1970, 1971],
            "month": [2, 1],
            "dayofmonth": [3, 1],
            "who": ["a", "b"],
        }
    )
    assert (time_of(table, "day") / 3600).tolist() == [25, 23]
    assert np.diff(time_of(table, "zoned")) == 1800
    assert (time_of(table, "year") / 86_400).tolist() == [33, 365]
    with pytest.raises(InputError, match="needs dates or numbers"):
        time_of(table, "who")


def test_plain_signs_outweigh_an_ordinary_name():
    table = as_table({"cell line": CODES["codes"]} | visits(1, spread=1.5, same_target=True))
    assert grouping(table).name == "cell line"
