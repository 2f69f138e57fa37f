import numpy as np
import pandas as pd
import pytest

from gramian import GDRegressor, LinearSVC, LogisticRegression
from gramian.descent import coefficient_table

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 4)) * [1, 10, 0.1, 1] + [0, 1e4, 0, 3]
Y = X @ [1, 0.2, -5, 2] + RANDOM.standard_t(3, len(X))
X, Y = X[np.argsort(Y)], np.sort(Y)  # no chunk is typical of the whole
WEIGHTS = RANDOM.integers(0, 4, len(X))


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_squared_loss_reads_each_chunk_once_on_the_workers(tmp_path):
    def logged(chunk):
        with (tmp_path / "reads").open("a") as log:
            log.write(f"{distributed.get_worker().address}\n")
        return chunk

    rows = da.from_array(X, chunks=(300, 4)).map_blocks(logged, meta=X[:0])
    model = GDRegressor().fit(rows, da.from_array(Y, chunks=700), WEIGHTS)
    local = GDRegressor().fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(model.coef_, local.coef_, rtol=1e-10)
    np.testing.assert_allclose(coefficient_table(model).lower, coefficient_table(local).lower)
    assert len((tmp_path / "reads").read_text().split()) == 10


@pytest.mark.parametrize(
    "options", [{"loss": "huber"}, {"method": "stochastic"}, {"penalty": "l1", "alpha": 0.6}]
)
def test_other_fits_agree_with_memory(options):
    model = GDRegressor(tol=1e-6, random_state=0, **options)
    local = model.fit(X, Y).coef_
    model.fit(da.from_array(X, chunks=(1500, 2)), Y)
    np.testing.assert_allclose(model.coef_, local, atol=1e-4)


def test_frames_keep_their_names_and_predict_lazily():
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"d": int}).assign(y=Y)
    kept = frame[frame.y > Y[1100]]  # empties the first partition
    spread = dd.from_pandas(frame, npartitions=3)
    spread = spread[spread.y > Y[1100]]
    local = GDRegressor().fit(kept[list("abcd")], kept.y)
    for y in (spread.y, kept.y, spread.y.repartition(npartitions=2)):
        model = GDRegressor().fit(spread[list("abcd")], y)
        np.testing.assert_allclose(model.coef_, local.coef_, rtol=1e-10)
    predictions = model.predict(spread[list("abcd")])
    assert isinstance(predictions, da.Array)
    np.testing.assert_allclose(predictions.compute(), local.predict(kept[list("abcd")]))
    score = local.score(kept[list("abcd")], kept.y)
    assert model.score(spread[list("abcd")], spread.y) == pytest.approx(score)
    with pytest.raises(ValueError, match="same order"):
        model.predict(spread[list("dcba")])


def test_bad_chunks_give_the_local_errors():
    rows = da.from_array(X, chunks=(1000, 4))
    with pytest.raises(ValueError, match="3000 rows"):
        GDRegressor().fit(rows, Y[1:])
    with pytest.raises(ValueError, match="X contains NaN"):
        GDRegressor().fit(da.where(rows == X[2500, 1], np.nan, rows), Y)
    with pytest.raises(ValueError, match="expecting 4 features"):
        GDRegressor().fit(X, Y).predict(rows[:, :3])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(class_weight="balanced")])
def test_classifiers_agree_with_memory_and_predict_lazily(model, classes):
    labels = np.array(["low", "mid", "top"])[np.arange(len(X)) * classes // len(X)]
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=labels)
    expected = model.fit(frame[list("abcd")], labels).decision_function(frame[list("abcd")])
    predicted = model.predict(frame[list("abcd")])
    spread = dd.from_pandas(frame, npartitions=2)
    model.fit(spread[list("abcd")], spread.label)
    np.testing.assert_allclose(model.decision_function(spread[list("abcd")]), expected, atol=1e-3)
    assert model.score(spread[list("abcd")], predicted) > 0.999
    model.fit(da.from_array(X, chunks=(1500, 4)), labels)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)
