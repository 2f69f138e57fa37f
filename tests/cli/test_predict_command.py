import csv
import errno
import io
import sys

import numpy as np
import pandas as pd
import pytest

import gramian
from gramian.cli import main
from gramian.tables import ReadOptions, assembly
from gramian.tables.formats import streams
from gramian.workflow.fit import fit_file
from gramian.workflow.settings import Settings


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80).round(3)
    ids = [f"{i:04}" for i in range(80)]
    return pd.DataFrame(
        {
            "case_id": ids,
            "x": x,
            "ward": ["1", "2", "ICU", "ER"] * 20,
            "y": np.where(x > 0, "=up", "down"),
        }
    )


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    frame.to_csv(folder / "train.csv", index=False)
    result = fit_file(
        str(folder / "train.csv"), ReadOptions(missing=("-200",)), Settings(model="svm")
    )
    gramian.save(result.model, folder / "model")
    return folder / "model"


@pytest.fixture
def predict(model, tmp_path, capsys):
    def run(text, *options):
        (tmp_path / "new.csv").write_text(text)
        status = main(["predict", str(model), str(tmp_path / "new.csv"), *map(str, options)])
        out, err = capsys.readouterr()
        return status, list(csv.DictReader(io.StringIO(out))), err

    return run


def test_chunks_in_any_column_order_match_python(predict, model, frame, monkeypatch):
    monkeypatch.setattr(streams, "FIRST_BYTES", 200)
    monkeypatch.setattr(streams, "PIECE_BYTES", 200)
    monkeypatch.setattr(assembly, "CHUNK_CELLS", 20)
    status, rows, _ = predict(
        frame[["ward", "x", "case_id"]].rename(columns=str.upper).to_csv(index=False)
    )
    loaded = gramian.load(model)
    assert status == 0
    assert [row["case_id"] for row in rows] == frame["case_id"].tolist()
    assert [row["prediction"].lstrip("'") for row in rows] == loaded.predict(frame).tolist()
    written = [[float(row[f"probability_{label}"]) for label in loaded.classes_] for row in rows]
    np.testing.assert_allclose(written, loaded.predict_proba(frame), atol=1e-6)


def test_odd_rows_are_flagged(predict):
    _, rows, err = predict("x,ward\n0.5,2.0\n0.5,attic\n99,1\n-200,1\n,1\nNA,NA\n")
    warnings = [row["warning"] for row in rows]
    assert warnings == [
        "",
        "unseen category in 'ward'",
        "far outside the training data in 'x'",
        "",
        "",
        "most values are missing",
    ]
    assert rows[3] == rows[4]
    assert "column 'ward', 1 row: unseen category" in err
    assert "'x' is missing in 3 rows" in err


def test_text_stays_text_in_a_spreadsheet(predict):
    _, rows, _ = predict(
        "case_id,x,ward,=note\n-5,2,1,@SUM(A1)\n-5+A1,-2,1,NA\n", "--keep", "=note"
    )
    assert [(row["case_id"], row["'=note"], row["prediction"]) for row in rows] == [
        ("-5", "'@SUM(A1)", "'=up"),
        ("'-5+A1", "NA", "down"),
    ]


def test_a_missing_column_is_named(predict):
    status, rows, err = predict("case_id,x\n1,2\n")
    assert (status, rows) == (2, [])
    assert "lacks the column 'ward'" in err


def test_output_is_whole_or_untouched(predict, model, tmp_path):
    out = tmp_path / "out.csv"
    assert predict("x,ward\n2,1\n", "-o", out)[0] == 0
    written = out.read_text()
    assert written.splitlines()[1].startswith("'=up,")
    assert predict("x,ward\n2,1\n1O,1\n", "-o", out)[0] == 2
    assert out.read_text() == written
    assert f"Replaced the earlier {out}" in predict("x,ward\n2,1\n", "-o", out)[2]
    other = tmp_path / "other.gramian"
    other.write_bytes(model.read_bytes())
    assert predict("x,ward\n2,1\n", "-o", other)[0] == 2
    assert other.read_bytes() == model.read_bytes()
    for taken in (model, tmp_path / "new.csv"):
        status, _, err = predict("x,ward\n2,1\n", "-o", taken)
        assert status == 2
        assert "would overwrite" in err


@pytest.mark.parametrize("ids", [[1, 2, 3], [1017]])
def test_an_unnamed_leading_id_is_not_taken_for_a_feature(ids, tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(60, 3))
    labelled = np.column_stack([X, X[:, 0] > 0])
    files = {"train": labelled, "same": labelled[:3], "ids": np.column_stack([ids, X[: len(ids)]])}
    for name, table in files.items():
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",", fmt="%g")
    saved = str(tmp_path / "model")
    gramian.save(
        fit_file(str(tmp_path / "train.csv"), ReadOptions(), Settings(model="svm")).model, saved
    )
    assert main(["predict", saved, str(tmp_path / "same.csv")]) == 0
    capsys.readouterr()
    assert main(["predict", saved, str(tmp_path / "ids.csv")]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "looks like an ID" in " ".join(printed.err.split())


def test_a_closed_pipe_on_windows_ends_the_command_quietly(predict, monkeypatch, tmp_path):
    class ClosedPipe(io.FileIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(ClosedPipe(tmp_path / "pipe", "w")))
        status, _, err = predict("x,ward\n2,1\n")
    assert (status, err) == (141, "")


def test_intervals_are_refused_for_classes(predict):
    status, rows, err = predict("x,ward\n2,1\n", "--interval", "0.9")
    assert (status, rows) == (2, []) and "Intervals are for numbers" in err


def test_intervals_reasons_and_a_row_unlike_any_other(tmp_path, capsys):
    rng = np.random.default_rng(0)
    height, age = rng.normal(170, 10, 400), rng.uniform(20, 80, 400)
    train = pd.DataFrame({"height": height, "span": height + rng.normal(size=400), "age": age})
    result = gramian.fit(train.assign(y=2 * age + height + rng.normal(size=400)), model="linear")
    result.save(tmp_path / "model")
    (tmp_path / "new.csv").write_text("height,span,age\n190,190,49\n185,155,20\n")
    files = [str(tmp_path / name) for name in ("model", "new.csv")]
    assert main(["predict", *files, "--interval", "90%", "--explain"]) == 0
    out, err = capsys.readouterr()
    rows = pd.read_csv(io.StringIO(out), keep_default_na=False)
    assert (rows.upper - rows.prediction)[0] == pytest.approx(1.64, abs=0.3)
    assert (rows.lower < rows.prediction).all()
    assert rows.reason_1.tolist() == ["height", "age"]
    assert rows.effect_1.tolist() == pytest.approx([190 - height.mean(), 40 - 2 * age.mean()], 0.1)
    assert [warning[:12] for warning in rows.warning] == ["", "far from the"]
    assert "1 row: far from the training rows" in err and "average training row" in err
