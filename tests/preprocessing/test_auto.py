"""The preparation that uses every kind of column."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import skew
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.preprocessing import normalize

from gramian.data.texts import with_texts
from gramian.model.preparation import output_names, preprocessor_for
from gramian.model.schema import Feature, Schema
from gramian.preprocessing import TargetMeans, Words, terms

ROWS = 600


def prepare(feature, n_classes=0):
    schema = Schema((feature,), "y", ())
    preprocessor = preprocessor_for(schema, "auto", n_classes)
    return preprocessor, lambda: output_names(schema, preprocessor)


def many_levels(count):
    return Feature("code", tuple(map(str, range(count))))


def text_column(texts):
    return with_texts(np.arange(len(texts), dtype=float)[:, None], {0: np.array(texts, object)})


def seconds(times):
    return times.to_numpy("datetime64[s]").astype(float)[:, None]


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_a_long_tail_is_tamed_in_order_unless_the_target_follows_it():
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(0, 1.1, ROWS))
    preprocessor, _ = prepare(Feature("income"))
    tamed = preprocessor.fit_transform(x[:, None], np.log(x))[:, 0]
    assert np.all(np.diff(tamed) > 0) and skew(tamed) < skew(x) / 2
    assert (tamed.mean(), tamed.std()) == pytest.approx((0, 1))
    assert correlation(preprocessor.fit_transform(x[:, None], 7 * x)[:, 0], x) == pytest.approx(1)
    bell = rng.normal(size=ROWS)
    prepared = preprocessor.fit_transform(bell[:, None], np.sign(bell))
    assert correlation(prepared[:, 0], bell) == pytest.approx(1)


@pytest.mark.parametrize("feature", [Feature("a"), Feature("a", ("x", "y"))])
def test_gaps_get_an_indicator_once_there_are_enough(feature):
    preprocessor, names = prepare(feature)
    X, y = np.arange(ROWS)[:, None] % 2.0, np.arange(ROWS)
    X[:2] = np.nan
    assert preprocessor.fit(X, y) and "a (missing)" not in names()
    X[:50] = np.nan
    assert preprocessor.fit_transform(X, y)[:, -1].tolist() == (y < 50).tolist()
    assert names()[-1] == "a (missing)"


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("h", 30, set()),
        ("h", 100, {"time of day"}),
        ("D", 100, {"weekday"}),
        ("7D", 100, {"season"}),
        ("ME", 40, {"season"}),
        ("YS", 40, set()),
        ("5h", 2000, {"time of day", "weekday", "season"}),
    ],
)
def test_dates_give_the_cycles_that_they_show(step, count, cycles):
    preprocessor, names = prepare(Feature("when", kind="date"))
    preprocessor.fit(seconds(pd.date_range("1965-03-04", periods=count, freq=step)), range(count))
    assert {name[6:-7] for name in names() if name.endswith(", sine)")} == cycles


def test_cycles_go_on_past_the_training_range_and_the_trend_does_not():
    times = pd.date_range("2021-01-01", "2024-01-01", freq="7h")
    preprocessor, names = prepare(Feature("when", kind="date"))
    preprocessor.fit(seconds(times[:2000]), np.arange(2000))
    outputs = pd.DataFrame(preprocessor.transform(seconds(times)), columns=names())
    assert outputs["when"][1999:].nunique() == 1 and outputs["when"][:2000].is_unique
    assert outputs["when (weekend)"].tolist() == (times.day_of_week >= 5).tolist()
    angle = 2 * np.pi * times.hour / 24
    np.testing.assert_allclose(outputs["when (time of day, sine)"], np.sin(angle), atol=1e-9)
    assert correlation(outputs["when (season, cosine)"], np.cos(times.day_of_year / 58.1)) > 0.999
    assert not preprocessor.transform(np.array([[np.nan]])).any()


@pytest.mark.parametrize("n_classes", [0, 2, 5, 40])
def test_target_means_keep_the_signal_and_give_no_row_its_own_answer(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(150, size=ROWS)
    X, modulus = codes[:, None].astype(float), n_classes or 2
    preprocessor, names = prepare(many_levels(150), n_classes)

    def first_mean(outputs):
        return outputs[:, names().index("code (target mean 1)")]

    signal, noise = codes % modulus, rng.permutation(codes) % modulus
    assert abs(correlation(first_mean(preprocessor.fit_transform(X, signal)), signal == 0)) > 0.5
    assert abs(correlation(first_mean(preprocessor.fit_transform(X, noise)), noise == 0)) < 0.15
    assert not first_mean(preprocessor.transform(np.array([[np.nan]]))).any()


def test_target_means_do_not_leak_within_a_group():
    people = np.arange(ROWS) // 6
    X, y = people[:, None].astype(float), np.random.default_rng(0).normal(size=100)[people]
    preprocessor, _ = prepare(many_levels(100))
    assert correlation(preprocessor.fit_transform(X, y)[:, 0], y) > 0.9
    assert not preprocessor.fit_transform(X, y, list(GroupKFold().split(X, y, people))).any()


def test_rows_that_no_split_tests_are_encoded_from_the_others():
    codes = np.arange(ROWS) % 100
    X, y = codes[:, None].astype(float), np.random.default_rng(0).normal(size=100)[codes]
    preprocessor, _ = prepare(many_levels(100))
    outputs = preprocessor.fit_transform(X, y, list(TimeSeriesSplit().split(X)))
    assert correlation(outputs[:100, 0], y[:100]) > 0.99


def test_shrinkage_is_close_to_that_of_the_true_variances():
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=8000)
    y = rng.normal(size=1000)[codes] + rng.normal(0, 2, len(codes))
    posterior = np.bincount(codes, y - y.mean()) / (np.bincount(codes) + 2**2)
    ours = TargetMeans(0, 1000).fit(codes[:, None], y[:, None]).table()[codes, 0]
    np.testing.assert_allclose(ours, posterior[codes] / posterior[codes].std(), atol=0.08)


@given(st.integers(1, ROWS - 1))
def test_target_means_from_chunks_are_those_of_all_rows(cut):
    rng = np.random.default_rng(cut)
    X = rng.integers(50, size=(ROWS, 1))
    targets = X % 3 + rng.normal(size=(ROWS, 2))
    chunked = TargetMeans(0, 50).fit(X[:cut], targets[:cut]).partial_fit(X[cut:], targets[cut:])
    np.testing.assert_allclose(chunked.table(), TargetMeans(0, 50).fit(X, targets).table())


def reviews(count):
    """Only a pair of words tells the classes apart."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=count)
    filler = [" ".join(f"w{word}" for word in rng.integers(300, size=12)) for _ in y]
    verdicts = np.where(y, "Not bad, and GOOD", "not good and bad!")
    return [f"{words} {verdict}" for words, verdict in zip(filler, verdicts, strict=True)], y


def test_terms_and_scores_agree_with_scikit_learn():
    texts, y = reviews(300)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    words = Words(0).fit(text_column(texts), y[:, None] - y.mean())
    ours = words.vocabulary_.rows(terms.tokenise(np.array(texts)))
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)
    scores = Ridge(2, fit_intercept=False, tol=1e-8).fit(theirs, y - y.mean()).predict(theirs)
    prepared = words.transform(text_column(texts))
    np.testing.assert_allclose(prepared[:, 0], scores / scores.std(), atol=0.02)


def test_word_scores_are_out_of_fold():
    texts, y = reviews(ROWS)
    X, shuffled = text_column(texts), np.random.default_rng(1).permutation(y)
    preprocessor, _ = prepare(Feature("review", kind="text"), 2)
    assert roc_auc_score(y, preprocessor.fit_transform(X, y)[:, 0]) > 0.99
    assert roc_auc_score(shuffled, preprocessor.fit_transform(X, shuffled)[:, 0]) < 0.58
    assert roc_auc_score(shuffled, preprocessor.transform(X)[:, 0]) > 0.8


def test_a_later_chunk_corrects_the_word_scores():
    texts, y = reviews(ROWS)
    X, targets = text_column(texts), 2.0 * y[:, None] - 1
    words = Words(0).fit(X[:200], np.zeros((200, 1))).partial_fit(X[200:400], targets[200:400])
    assert roc_auc_score(y[400:], words.transform(X[400:])[:, 0]) > 0.99


def test_the_vocabulary_is_bounded_and_keeps_the_commonest_terms(monkeypatch):
    monkeypatch.setattr(terms, "MAX_WORDS", 4)
    monkeypatch.setattr(terms, "MAX_PAIRS", 2)
    vocabulary = terms.Vocabulary.of(terms.tokenise(np.array(reviews(200)[0])))
    assert (vocabulary.words, len(vocabulary.pairs)) == (("and", "bad", "good", "not"), 2)


def test_a_script_without_spaces_goes_by_character():
    tokens = terms.tokenise(np.array(["", "很好吃 Très-bon"]))
    assert tokens.words.to_list() == ["很", "好", "吃", "très", "bon"]
    assert tokens.texts.tolist() == [1] * 5
    rows = terms.Vocabulary(("好",), np.zeros(0, int), np.ones(1)).rows(tokens)
    np.testing.assert_array_equal(rows.toarray(), normalize([[0], [1]]))


@pytest.mark.parametrize("texts", [[""] * 8, list("abcdefgh"), ["same"] * 8])
def test_texts_that_say_nothing_give_finite_outputs(texts):
    preprocessor, names = prepare(Feature("note", kind="text"))
    outputs = preprocessor.fit_transform(text_column(texts), np.arange(8.0))
    assert outputs.shape == (8, len(names())) and np.isfinite(outputs).all()
    assert np.isfinite(preprocessor.transform(text_column(["new words"]))).all()
