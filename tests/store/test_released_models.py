"""Models that `gramian fit` wrote in earlier releases predict what they predicted then.

Each folder `format-N` holds models fitted on generated data, some new rows, and beside each model
the table that the same release's `gramian predict` wrote for those rows. None is ever made again.
"""

from pathlib import Path

import pandas as pd
import pytest

import gramian
from gramian.cli import main

MODELS = sorted(Path(__file__).parent.glob("format-*/*.gramian"))


def predictions(model, rows, folder):
    output = folder / "predictions.csv"
    assert not main(["predict", str(model), str(rows), "-o", str(output)])
    return pd.read_csv(output)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_predictions_are_those_of_the_release_that_wrote_the_model(model, saved_again, tmp_path):
    rows = model.with_name("rows.svm" if model.stem == "sparse" else "rows.csv")
    # The warnings are advice in words, which later releases improve.
    expected = pd.read_csv(model.with_suffix(".csv")).drop(columns="warning", errors="ignore")
    if saved_again:
        gramian.save(gramian.load(model), tmp_path / "again.gramian")
        model = tmp_path / "again.gramian"
    found = predictions(model, rows, tmp_path)
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-5, atol=1e-5)
