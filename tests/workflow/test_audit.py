import pickle

import numpy as np
import pytest

from gramian.data.texts import texts_of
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
        ("budget", RNG.integers(10**7, 10**8, ROWS), None),
        ("c", RNG.integers(10**7, 10**8, ROWS), None),
        ("c", 40_100_000 + RNG.permutation(9000)[:ROWS], "it identifies rows"),
        ("column1", 800_000 + RNG.permutation(600_000)[:ROWS], "it identifies rows"),
        ("column1", 100_000 + 500 * RNG.permutation(ROWS), None),
        ("c", np.arange(ROWS) + 20, None),
        ("temperature", np.arange(ROWS), None),
        ("c", np.arange(ROWS) + 5001, "it identifies rows"),
        ("price index", 100 + 3 * np.arange(ROWS), None),
        ("c", 20240101 + np.arange(ROWS) % 28, "it holds dates or times"),
        (
            "c",
            [f"Ann Lee No{i % 250}" for i in range(ROWS)],
            "it holds names or codes that seldom repeat",
        ),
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
        ({"drop": ["xx"]}, "drop: .*Did you mean 'x'"),
        ({"features": ["y"]}, "features= names the target"),
        ({"group": "y"}, "group= names the target"),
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


def test_a_column_that_tells_people_apart_is_no_copy_of_the_target():
    person = np.arange(ROWS) // 5
    columns = {"age": RNG.uniform(20, 80, 60)[person], "y": RNG.integers(2, size=60)[person]}
    assert not audit(columns | {"who": [f"P{i}" for i in person]}, features=["age,who,x"]).leaks
    leaky = columns | {"who": person, "days": 100 * columns["y"] + columns["age"]}
    assert set(audit(leaky).leaks) == set(audit(leaky, group="who").leaks) == {"days"}


def test_dates_prose_and_many_levels_are_features_of_a_model_that_takes_them():
    columns = {
        "day": [f"{i % 28 + 1}.01.1970" for i in range(ROWS)],
        "at": [f"{i % 24:02}:30" for i in range(ROWS)],
        "remark": [f"it was day {i} here" if i else None for i in range(ROWS)],
        "name": [f"Lee, Mrs. Ann No{i}" for i in range(ROWS)],
    }
    result = audit(columns, all_kinds=True)
    assert [feature.kind for feature in result.schema.features[2:]] == ["date", "number", "text"]
    assert result.X[:2, 2].tolist() == [1800, 86_400 + 5400]
    rows = pickle.loads(pickle.dumps(result.X[[7, 0]].copy()))
    assert texts_of(rows, 4).tolist() == ["it was day 7 here", ""]
    new = result.schema.encode(
        {"x": [0], "z": [0], "day": ["3.2.1970"], "at": [None], "remark": ["Hi"]}
    )
    assert (new[0, 2], texts_of(new, 4)[0]) == (33 * 86_400, "Hi")

    table = as_table({"town": [f"t{i % 300}" for i in range(900)], "y": range(900)})
    (town,) = audit_columns(table, table.find("y"), all_kinds=True).schema.features
    assert len(town.levels) == 300


def test_a_sparse_schema_keeps_only_the_indices_that_occur(tmp_path):
    (tmp_path / "old").write_text("0 2:1 9999999:2\n1 5:3\n")
    (tmp_path / "new").write_text("0 0:7 3:1 5:4\n")
    table = read_table(tmp_path / "old")
    result = audit_columns(table, table.columns[0])
    assert result.schema.names == ("feature2", "feature5", "feature9999999")
    assert result.X.toarray().tolist() == [[1, 0, 2], [0, 3, 0]]
    assert (result.schema.encode(table.sparse) != result.X).nnz == 0
    assert result.schema.encode(read_table(tmp_path / "new")).toarray().tolist() == [[0, 4, 0]]
