from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gramian
from gramian.report.record import as_record
from gramian.tables import as_table
from gramian.workflow.evaluate import evaluate


def clinic(seed, n=400, risk=0.0, strength=1.5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 2)), columns=["marker", "vessels"])
    frame["fat"] = random.normal(240, 50, n)
    frame["ward"] = random.choice(["east", "west", "day"], n)
    return frame.assign(ill=1 * (strength * frame["marker"] + risk > random.logistic(size=n)))


@pytest.fixture(scope="module")
def model():
    return gramian.fit(clinic(0, 1500), C=1, gamma=0.02, validation="holdout", report=False).model


def cautions(model, frame):
    return " ".join(evaluate(model, as_table(frame), weigh_columns=False).cautions)


def test_rows_like_the_training_rows_raise_no_caution(model):
    assert [cautions(model, clinic(seed)) for seed in range(1, 6)] == [""] * 5


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (clinic(1).assign(vessels=[0.5] * 4 + [None] * 396), "vessels is missing in 99% of rows"),
        (clinic(1).assign(fat=0), "fat is always 0"),
        (clinic(1).assign(fat=clinic(1)["fat"] / 38.67), "fat averages 6."),
        (clinic(1).assign(ward="day"), "ward has another mix"),
        (clinic(1).assign(ward="night"), "ward is missing or an unseen category in 100%"),
        (clinic(1, risk=-1), "not calibrated here"),
        (clinic(1, strength=0.5), "too extreme"),
    ],
)
def test_each_kind_of_change_is_named(model, frame, words):
    assert words in cautions(model, frame)


def test_the_json_compares_every_column_and_the_calibration(model):
    frame = clinic(1, risk=-1).assign(fat=0)
    record = as_record(evaluate(model, as_table(frame), weigh_columns=False))
    training = clinic(0, 1500)["fat"]
    assert list(record["columns"]) == ["marker", "vessels", "fat", "ward"]
    assert record["columns"]["fat"]["distance"] == pytest.approx(
        -training.mean() / training.std(ddof=0)
    )
    expected = {
        "predicted": model.predict_proba(frame)[:, 1].mean(),
        "observed": frame["ill"].mean(),
    }
    assert record["calibration"] == pytest.approx(expected)


def test_a_model_without_a_profile_still_notices_gaps(model):
    frame = clinic(1).assign(vessels=[0.5] * 4 + [None] * 396)
    assert "vessels is missing in 99%" in cautions(replace(model, profile=None), frame)


def test_a_regression_that_runs_high_is_called_out():
    model = gramian.fit(
        clinic(0).assign(y=lambda f: f["fat"] / 50 + f["marker"]), model="linear"
    ).model
    assert "too high" in cautions(
        model, clinic(1).assign(y=lambda f: f["fat"] / 50 + f["marker"] - 1)
    )
