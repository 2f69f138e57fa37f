import numpy as np
import pytest

from gramian.runtime.errors import InputError
from gramian.tables import as_table, read_table
from gramian.workflow.audit import audit_columns

ROWS = 300
RNG = np.random.default_rng(0)
BASE = {"x": RNG.normal(size=ROWS), "z": RNG.normal(size=ROWS), "y": np.arange(ROWS) // 150}


def audit(columns, **options):
    table = as_table(BASE | columns)
    return audit_columns(table, table.find("y"), **options)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("c", [5] * ROWS, "it is constant"),
        ("c", [None] * ROWS, "it has no values"),
        ("case", np.arange(ROWS) + 1, "it identifies rows"),
        ("PatientId", np.arange(ROWS) // 3, "it identifies rows"),
        ("__index_level_0__", np.arange(ROWS) * 2, "it identifies rows"),
        ("account", RNG.integers(10**8, 10**9, ROWS), "it identifies rows"),
        ("c", [f"P{i}" for i in range(ROWS)], "it identifies rows"),
        ("c", [f"it was day {i % 250} here" for i in range(ROWS)], "it is free text"),
        ("c", [f"2024-01-{i % 28 + 1:02}" for i in range(ROWS)], "it holds dates or times"),
        ("visit_date", 45_000 + np.arange(ROWS) // 2, "it holds dates or times"),
        ("year", np.arange(ROWS) + 1700, None),
        ("price", RNG.permutation(900_000)[:ROWS], None),
        ("acid", RNG.integers(0, 99, ROWS), None),
        ("body mass index", RNG.integers(18, 40, ROWS), None),
        ("site_id", np.arange(ROWS) % 3, None),
    ],
)
def test_what_is_left_out(name, values, reason):
    result = audit({name: values})
    assert result.left_out.get(name) == reason
    assert result.X.shape == (ROWS, 2 if reason else 3)


def test_rows_without_a_target_go_and_so_do_their_levels():
    result = audit({"y": [None, *BASE["y"][1:]], "c": ["rare", *(["a", "b"] * 150)[1:]]})
    assert (result.table.n_rows, len(result.X)) == (299, 299)
    assert result.schema.features[-1].levels == ("a", "b")


def test_drop_features_and_group():
    extra = {"id": np.arange(ROWS), "who": ["ann", "Bo", "bo "] * 100}
    assert audit(extra, drop=["X,who"]).schema.names == ("z",)
    assert audit(extra, features=["id", "2"]).schema.names == ("z", "id")
    grouped = audit(extra, group="WHO")
    assert grouped.groups[:4].tolist() == [0, 1, 1, 0]
    assert (grouped.schema.names, grouped.schema.id_columns) == (("x", "z"), ("id", "who"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ["x", "z"]}, "No column is left"),
        ({"drop": ["xx"]}, "--drop: .*Did you mean 'x'"),
        ({"features": ["y"]}, "--features names the target"),
        ({"group": "y"}, "--group names the target"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        audit({}, **options)


def test_copies_of_the_target_are_flagged():
    y, x = BASE["y"], BASE["x"]
    nearly = np.where(np.arange(ROWS) % 150 == 0, 1 - y, y)
    columns = {"word": np.array(["no", "yes"])[nearly].tolist(), "score": y + x / 20, "hint": y + x}
    assert set(audit(columns).leaks) == {"word", "score"}
    columns = {"y": x, "cents": 100 * x + BASE["z"], "high": x > 0, "rare": np.arange(ROWS) == 5}
    assert set(audit(columns, drop=["x"]).leaks) == {"cents", "high"}


def test_titanic(public_data):
    table = read_table(public_data / "messy/titanic.csv")
    result = audit_columns(table, table.find("Survived"))
    assert set(result.left_out) == {"PassengerId", "Name", "Ticket", "Cabin"}
    assert not result.leaks
