"""Searches on a real cluster of worker processes, on loopback."""

import os
import signal

import distributed
import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from oracles import blobs
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gramian import SVC, SVMSearchCV
from gramian.runtime import progress

X, Y = blobs(600)
GRID = {"C": [0.1, 1, 10], "gamma": np.logspace(-2, 1, 6)}


@pytest.fixture(scope="module")
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, **settings) as client:
        yield client


def scores(search):
    return np.array([search.cv_results_[f"split{k}_test_score"] for k in range(5)])


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(), GRID),
        (make_pipeline(StandardScaler(), SVC()), None),
        (OneVsRestClassifier(SVC()), {"estimator__C": [1, 5]}),
    ],
)
def test_scores_equal_the_local_ones_and_progress_shows(client, model, grid):
    local, heard = SVMSearchCV(model, grid).fit(X, Y), []
    with joblib.parallel_config(backend="dask"), progress.listening(lambda *r: heard.append(r)):
        remote = SVMSearchCV(model, grid, refit=False).fit(X, Y)
    assert_array_equal(scores(remote), scores(local))
    assert heard[-1] == ("searching", scores(local).size, scores(local).size)


def test_the_workers_do_the_work_only_when_asked(client):
    def processes():
        search = SVMSearchCV(SVC(), GRID, scoring=lambda *_: os.getpid(), refit=False)
        return set(scores(search.fit(X, Y)).ravel())

    assert processes() == {os.getpid()}
    with joblib.parallel_config(backend="dask"):
        assert processes() <= set(client.run(os.getpid).values())


def test_the_workers_see_scikit_learns_configuration(client):
    def memory(*_):
        return sklearn.get_config()["working_memory"]

    with joblib.parallel_config(backend="dask"), sklearn.config_context(working_memory=77):
        assert (scores(SVMSearchCV(SVC(), GRID, scoring=memory).fit(X, Y)) == 77).all()


def test_a_time_limit_holds_on_a_cluster(client):
    with joblib.parallel_config(backend="dask"):
        search = SVMSearchCV(SVC(), GRID, time_limit=0).fit(X, Y)
    assert search.stopped_early_
    assert 0 < len(search.cv_results_["params"]) < 18


def test_killing_a_worker_mid_search_changes_nothing(client, tmp_path):
    victim, mark = min(client.run(os.getpid).values()), tmp_path / "killed"

    def fatal_accuracy(model, X, y):
        if os.getpid() == victim:
            mark.touch()
            os.kill(victim, signal.SIGKILL)
        return model.score(X, y)

    with joblib.parallel_config(backend="dask"):
        survived = SVMSearchCV(SVC(), GRID, scoring=fatal_accuracy).fit(X, Y)
    assert mark.exists()
    assert_array_equal(scores(survived), scores(SVMSearchCV(SVC(), GRID).fit(X, Y)))


def test_the_data_outlives_every_worker_that_held_it(client):
    client.wait_for_workers(2)
    model = make_pipeline(StandardScaler(), SVC())
    grid = {"standardscaler__with_mean": [True, False], "svc__C": [1, 10]}
    restarts = []

    def restart_halfway(_, done, total):
        if 2 * done == total and not restarts:
            restarts.append(client.restart_workers(list(client.nthreads())))

    with joblib.parallel_config(backend="dask"), progress.listening(restart_halfway):
        survived = SVMSearchCV(model, grid, refit=False).fit(X, Y)
    assert restarts
    assert_array_equal(scores(survived), scores(SVMSearchCV(model, grid).fit(X, Y)))
