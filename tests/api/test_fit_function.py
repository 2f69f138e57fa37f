import html
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import gramian
from gramian.cli import main

QUICK = {"C": 1, "gamma": [0.1, 0.5], "validation": "holdout"}
FLAGS = ["--C", "1", "--gamma", "0.1,0.5", "--validation", "holdout"]


@pytest.fixture(scope="module")
def frame():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(200, 2)).round(4), columns=["u", "v"]
    )
    return frame.assign(sex=["f", "m"] * 100, y=np.where(frame["u"] > frame["v"] ** 2, "=up", "no"))


@pytest.fixture(scope="module")
def result(frame):
    return gramian.fit(frame, "y", costs=(4, 1), by="sex", **QUICK)


def test_python_and_the_command_agree(frame, result, tmp_path, capsys):
    path = tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    written = ["-o", tmp_path / "m.gramian", "--no-report", "--predictions", tmp_path / "p.csv"]
    options = [*FLAGS, "--costs", "4,1", "--by", "sex", "--json"]
    assert main(["fit", *map(str, [path, *written]), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["threshold"] == result.model.threshold == 0.2
    for data in path, pl.from_pandas(frame):
        ours = gramian.fit(data, costs="4:1", by=["sex"], report=False, **QUICK).to_dict()
        assert (ours["confusion"], ours["test"]["brier"]) == (
            printed["confusion"],
            printed["test"]["brier"],
        )
    assert list(printed["subgroups"]["sex"]) == ["f", "m"]
    tested = pd.read_csv(tmp_path / "p.csv")
    assert (tested["actual"].str.lstrip("'") == frame["y"][tested["row"] - 2].to_numpy()).all()
    area = metrics.roc_auc_score(tested["actual"] == "'=up", tested["probability_=up"])
    assert area == pytest.approx(printed["test"]["roc_auc"])


def test_the_result_writes_its_files_and_shows_in_a_notebook(frame, result, tmp_path):
    result.save(tmp_path / "m.gramian")
    result.report(tmp_path / "m.html")
    result.save_figures(tmp_path / "figures")
    assert (
        gramian.load(tmp_path / "m.gramian").predict(frame) == result.model.predict(frame)
    ).all()
    page = (tmp_path / "m.html").read_text("utf-8")
    assert html.unescape(re.search('srcdoc="([^"]*)"', result._repr_html_())[1]) == page
    assert "gramian.fit(data, target='y', costs=(4, 1)" in html.unescape(page)
    assert not re.search(r"--[a-z]", page.partition("</style>")[2] + repr(result))
    assert (tmp_path / "figures" / "decision.png").read_bytes().startswith(b"\x89PNG")
    assert len(list((tmp_path / "figures").glob("*.svg"))) == page.count("<svg")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "z"}, ValueError, "target: there is no column"),
        ({"learning_rate": 0.1}, ValueError, "learning_rate= needs model='linear'"),
        ({"threshold": 0.2, "costs": (1, 2)}, ValueError, "threshold= and costs="),
        ({"costs": 3}, ValueError, "two numbers"),
        ({"threshold": 2}, ValueError, "between 0 and 1"),
        ({"seed": "one"}, ValueError, "seed="),
        ({"time": True}, ValueError, "time: there is no column"),
        ({"model": "forest"}, ValueError, "auto, svm, linear"),
        ({"by": "age"}, ValueError, "by: there is no column"),
        ({"sensitivty": 0.9}, TypeError, "Did you mean sensitivity"),
    ],
)
def test_messages_name_python_arguments(frame, options, error, message):
    with pytest.raises(error, match=message) as caught:
        gramian.fit(frame, **options)
    assert "--" not in str(caught.value)
