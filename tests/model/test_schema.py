import numpy as np
import pandas as pd
import polars as pl
import pytest

from gramian.model.schema import Feature, Schema
from gramian.runtime.errors import InputError

FEATURES = Feature("age"), Feature("code", ("1", "2", "x"))
SCHEMA = Schema(FEATURES, "y", ("id", "age", "y", "code"), ("id",), missing=("-9",))


@pytest.mark.parametrize(
    "text",
    [
        "CODE,Age\n2.0,40\n",
        "remark,age,code\n1O.5,40,2\n",
        "7,40,1,2\n",
        "7,40,2\n",
        "40,2\n",
        ",40,,2\n",
    ],
)
def test_a_one_row_file_is_typed_by_the_model(tmp_path, text):
    (tmp_path / "new").write_text(text)
    assert SCHEMA.encode(SCHEMA.read(tmp_path / "new")).tolist() == [[40, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agee,code\n40,2\n", "lacks the column 'age'.*Did you mean 'agee'"),
        ("a,b\n40,2\n", "lacks the columns 'age', 'code'"),
        ("age,code\nforty,2\n", "line 2, column 'age': 'forty'"),
        ("1,2,3,4,5\n", "5 columns and no names"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, text, message):
    (tmp_path / "new").write_text(text)
    with pytest.raises(InputError, match=message):
        SCHEMA.read(tmp_path / "new")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_frames_are_matched_by_name(make):
    X = SCHEMA.encode(make({"code": ["X", "new", None], "AGE": [1, -9, 3]}))
    np.testing.assert_array_equal(X, [[1, 2], [np.nan, np.nan], [3, np.nan]])


def test_arrays_are_matched_by_position():
    assert SCHEMA.encode([[40, "x"]]).tolist() == [[40, 2]]
    assert SCHEMA.encode(np.array([[40.0, 1.0]])).tolist() == [[40, 0]]


@pytest.mark.parametrize(
    ("first_index", "text", "row"),
    [(1, "2:7 9:1\n", [0, 7, 0]), (1, "0 0:5 1:6\n", [6, 0, 0]), (0, "1 1:6\n", [0, 6, 0])],
)
def test_libsvm_indices_keep_their_training_meaning(tmp_path, first_index, text, row):
    schema = Schema((), "label", ("label",), sparse_width=3, first_index=first_index)
    (tmp_path / "new").write_text(text)
    assert schema.encode(schema.read(tmp_path / "new")).toarray().tolist() == [row]


@pytest.mark.parametrize("text", ["1.5,2.5\n", ",0,1\n0,1.5,2.5\n", "id,a,b\n7,1.5,2.5\n"])
def test_row_labels_do_not_shift_columns_that_go_by_position(tmp_path, text):
    names = ("column1", "column2", "column3")
    schema = Schema(tuple(map(Feature, names[:2])), names[2], names)
    (tmp_path / "new").write_text(text)
    assert schema.encode(schema.read(tmp_path / "new")).tolist() == [[1.5, 2.5]]
