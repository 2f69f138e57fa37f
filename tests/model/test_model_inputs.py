import numpy as np
import pytest

import gramian

ROWS = [{"area": 40.0 + 3 * at, "town": ["Bern", "Oslo"][at % 2]} for at in range(12)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sales = [row | {"price": 2 * row["area"] + 10 * (row["town"] == "Oslo")} for row in ROWS]
    path = tmp_path_factory.mktemp("model") / "sales.gramian"
    gramian.fit(sales, target="price", model="linear").save(path)
    return gramian.load(path)


def test_a_dict_is_one_row_and_a_list_of_dicts_is_several(model):
    np.testing.assert_allclose(model.predict({"town": "Oslo", "area": 50}), [110])
    rows = [{"area": "50", "town": "bern", "id": 7}, {"area": 50}, {"area": None, "town": "Bern"}]
    np.testing.assert_allclose(model.predict(rows), [100, 105, 113])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"area": 50}, "lacks the column 'town'"),
        ({"area": [50, 60], "town": "Oslo"}, "one length"),
        ({"area": [50, 60], "town": 7}, "one length"),
        ({"area": [50, 60, 70, 80], "town": "Oslo"}, "one length"),
        ({}, "columns"),
    ],
)
def test_a_dict_that_does_not_fit_is_refused(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.predict(data)


def test_a_model_describes_its_inputs(model):
    assert [tuple(each) for each in model.inputs] == [
        ("area", "number", None, 40, 73),
        ("town", "category", ("Bern", "Oslo"), None, None),
    ]
    assert model.feature_names_in_.tolist() == ["area", "town"]
    assert "'price' from 'area', 'town'" in repr(model)
