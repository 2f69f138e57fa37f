import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from gramian.report import text
from gramian.report.page import render
from gramian.report.record import as_record
from gramian.report.wording import formula
from gramian.tables import as_table
from gramian.workflow.fit import fit_table
from gramian.workflow.settings import Settings


def fit(frame, **settings):
    return fit_table(as_table(frame), Settings(model="linear", target="y", **settings))


@pytest.fixture
def line():
    random = np.random.default_rng(0)
    x = random.uniform(1000, 2000, 60)
    return pd.DataFrame({"x": x, "y": 7 + 0.02 * x + random.normal(size=60)})


def test_the_equation_is_that_of_all_rows_in_the_users_units(line):
    result, expected = fit(line), stats.linregress(line["x"], line["y"])
    equation = result.details.equation
    assert equation.coefficients == pytest.approx([expected.intercept, expected.slope])
    assert equation.standard_errors == pytest.approx([expected.intercept_stderr, expected.stderr])
    assert equation.training_r2 == pytest.approx(expected.rvalue**2)
    assert result.split.test_rows == result.test.rows == 60


def test_grouped_errors_do_not_shrink_when_each_patient_is_listed_many_times(line):
    repeated = pd.concat([line.assign(patient=range(60))] * 10)
    design = np.column_stack([np.ones(60), line["x"]])
    bread = np.linalg.inv(design.T @ design)
    residuals = (line["y"] - design @ bread @ design.T @ line["y"]).to_numpy()
    sandwich = bread @ (design.T * residuals**2) @ design @ bread
    expected = np.sqrt(np.diag(sandwich) * 60 / 59 * 599 / 598)
    assert fit(repeated, group="patient").details.equation.standard_errors == pytest.approx(
        expected
    )


def test_the_written_equation_gives_the_models_answers_despite_a_large_offset(line):
    x = line["x"] + 1.7e9
    result = fit(line.assign(x=x))
    written = " ".join(formula("y", result.details.equation)).removeprefix("y = ")
    expected = result.model.predict(pd.DataFrame({"x": x}))
    np.testing.assert_allclose(pd.eval(written, local_dict={"x": x}), expected, atol=0.01)


def test_columns_that_cancel_are_called_out(line):
    twin = line["x"] + line["y"] / 10
    assert any("cancel out" in caution for caution in fit(line.assign(twin=twin)).cautions)
    assert not any("cancel out" in caution for caution in fit(line).cautions)


def test_few_rows_are_all_fitted_and_a_short_descent_is_called_out():
    x, y = [1.73, 4.07, 5.34, 7.14, 9.56, 12.26], [1.94, 2.87, 5.01, 6.74, 7.71, 8.6]
    frame = pd.DataFrame({"x": x, "y": y})
    result = fit(frame, learning_rate=0.01, max_iter=400, standardize=False)
    assert result.test is None
    assert result.details.equation.coefficients == pytest.approx(
        [0.5764647547614207, 0.7219164912370313]
    )
    assert "not converged" in result.cautions[0]


def exposure(*counts):
    """Rows with `counts[k] = (unexposed, exposed)` of class k."""
    cells = [(x, f"c{k}") for k, pair in enumerate(counts) for x in (0, 1) for _ in range(pair[x])]
    return pd.DataFrame(cells, columns=["smoker", "y"])


def test_two_classes_give_the_odds_ratio_of_their_table_with_woolfs_interval():
    frame = exposure((90, 50), (10, 50))
    result = fit(frame, validation="holdout", threshold=0.3)
    record, error = as_record(result), np.sqrt(1 / 90 + 1 / 10 + 2 / 50)
    assert record["odds_ratios"]["smoker"] == pytest.approx(9)
    expected = 9 * np.exp(stats.norm.ppf([0.025, 0.975]) * error)
    assert record["odds_ratio_intervals"]["smoker"] == pytest.approx(expected, rel=1e-5)
    log_odds = record["intercept"] + record["coefficients"]["smoker"] * frame["smoker"]
    np.testing.assert_allclose(result.model.predict_proba(frame)[:, 1], expit(log_odds))
    assert ((result.model.predict(frame) == "c1") == frame["smoker"]).all()
    assert "Odds ratio" in render(result, "")


def test_many_classes_are_each_set_against_the_first():
    result = fit(exposure((60, 20), (20, 40), (30, 5)), validation="holdout")
    ratios = as_record(result)["odds_ratios"]
    assert (ratios["c1"]["smoker"], ratios["c2"]["smoker"]) == pytest.approx((6, 0.5))
    assert "log-odds(y = c2 against y = c0)" in "".join(text.lines(result))


@pytest.mark.filterwarnings("error")
def test_separation_is_named_by_its_column():
    result = fit(exposure((60, 0), (20, 40)), validation="holdout", report=False)
    assert any("separation: 'smoker'" in caution for caution in result.cautions)


@pytest.mark.parametrize(
    ("values", "n_classes"), [([0, 1, 1], 2), ([0, 1, 2], 3), ([3, 5, 5, 6, 6, 6], 0)]
)
def test_a_rating_gets_a_line_and_codes_do_not(line, values, n_classes):
    result = fit(line.assign(y=np.resize(values, 60)), validation="holdout", report=False)
    assert len(result.model.target.labels) == n_classes
