import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from gramian.report import wording
from gramian.report.page import render
from gramian.tables import as_table
from gramian.workflow.evaluate import evaluate
from gramian.workflow.fit import fit_table
from gramian.workflow.settings import Settings

COLUMN, LABEL = "<script>$^$", "</svg><b>日本"
ONE_CELL = {"C": (1.0,), "gamma": (0.05,)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def frame():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 20))).add_prefix("t")
    frame[COLUMN] = frame["t0"] / 2 + frame.pop("t1")
    return frame.assign(y=np.where(frame[COLUMN] + frame["t2"] > 0.3, LABEL, "plain"))


@pytest.fixture(scope="module")
def result(frame):
    return fit_table(
        as_table(frame), Settings(positive=LABEL, prevalence=0.05, validation="holdout", **ONE_CELL)
    )


@pytest.fixture(scope="module")
def html(result):
    return render(result, "gramian fit '<script>.csv'")


def test_page_is_offline_and_users_text_stays_text(html):
    page = Page(html)
    assert "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert COLUMN in page.text
    assert f"“Positive” means y = {LABEL}" in page.text


def test_page_states_the_results(html, result):
    page, area = Page(html), result.test.scores["roc_auc"]
    assert page.tags.count("svg") == page.tags.count("figcaption") == 8 + len(result.effects)
    assert f"{area.value:.3f} ({area.low:.3f} to {area.high:.3f})" in page.text
    assert f"missed {result.test.confusion[1, 0]} of" in page.text
    assert result.data.digest in page.text
    assert "refitted on all" in page.text
    assert "Classification, as" in page.text


@pytest.mark.parametrize(
    ("answers", "settings", "phrase", "figures"),
    [
        (lambda x: np.digitize(x, [-1, 1]), ONE_CELL, "Class by class", 5),
        (lambda x: x**2, ONE_CELL, "How far off", 5),
        (np.exp, {"model": "linear"}, "Converged after", 4),
    ],
)
def test_other_tasks(frame, answers, settings, phrase, figures):
    table = as_table(frame.assign(y=answers(frame["t0"])))
    result = fit_table(table, Settings(validation="holdout", **settings))
    page = Page(render(result, ""))
    assert phrase in page.text
    assert page.tags.count("svg") == figures + len(result.effects)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 30])
def test_rows_of_one_class_give_no_false_figures(frame, result, rows):
    table = as_table(frame[frame["y"] == "plain"][:rows])
    text = Page(render(evaluate(result.model, table, prevalence=0.1), "")).text
    assert "ROC AUC" not in text
    assert " nan" not in text


def test_near_misses_are_not_rounded_to_perfect():
    assert [wording.percent(share) for share in (1, 0.9999, 0.0001)] == ["100%", ">99.9%", "<0.1%"]
    assert wording.score("roc_auc", 0.9996) == "0.9996"
    assert wording.score("roc_auc", 0.99999) == ">0.9999"


def test_a_real_browser_shows_the_page(html, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    path = tmp_path / "report.html"
    path.write_text(html, "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = Page(
        subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.decode()
    )
    assert shown.tags.count("svg") == Page(html).tags.count("svg")
    assert "script" not in shown.tags
    assert "Reproduce" in shown.text
