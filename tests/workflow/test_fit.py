from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from gramian.runtime.errors import InputError
from gramian.tables import as_table
from gramian.workflow import validation
from gramian.workflow.evaluate import evaluate
from gramian.workflow.fit import fit_table
from gramian.workflow.settings import Settings

ONE_CELL = {"C": (1.0,), "gamma": (0.3,)}


def patients(n, seed=0, share=0.4, gap=1.5):
    """Two overlapping classes, in awkward units."""
    random = np.random.default_rng(seed)
    ill = random.random(n) < share
    return pd.DataFrame(
        {
            "marker": 3000 + 50 * (random.normal(size=n) + gap * ill),
            "noise": random.normal(size=n) / 1000,
            "site": random.choice(["north", "south"], n),
            "state": np.where(ill, "ill", "well"),
        }
    )


def houses(n, seed=0):
    random = np.random.default_rng(seed)
    area, kind = random.uniform(30, 200, n), random.choice(["flat", "house"], n)
    price = 50_000 + 2000 * area + 30_000 * (kind == "house") + random.normal(0, 10_000, n)
    return pd.DataFrame({"area": area, "kind": kind, "price": price})


def fit(frame, **settings):
    return fit_table(
        as_table(frame), Settings(**{"model": "svm", "validation": "holdout"} | settings)
    )


@pytest.fixture(scope="module")
def fitted():
    return fit(patients(500), sensitivity=0.9, prevalence=0.05)


@pytest.fixture
def splits(monkeypatch):
    """Record the training and test rows of each fit."""
    recorded, choose_plan = [], validation.choose_plan

    def spy(rows, settings):
        plan = choose_plan(rows, settings)
        recorded.append((*map(rows.take, plan.repeats[0][0]), plan))
        return plan

    monkeypatch.setattr(validation, "choose_plan", spy)
    return recorded


def test_prediction_probability_and_score_agree(fitted):
    model, new = fitted.model, patients(2000, seed=1)
    positive = model.predict(new) == "ill"
    assert model.threshold < 0.4
    np.testing.assert_array_equal(positive, model.predict_proba(new)[:, 1] >= model.threshold)
    np.testing.assert_array_equal(positive, model.decision_function(new) >= 0)
    np.testing.assert_allclose(model.predict_proba(new).sum(axis=1), 1)


def test_importance_finds_the_one_column_that_matters(fitted):
    assert (fitted.importance.names[0], fitted.importance.direction[0]) == ("marker", 1)
    assert fitted.importance.loss[0] > 0.2 > 0.05 > fitted.importance.loss[1]


def test_figures_per_thousand_follow_from_the_confusion_matrix(fitted):
    (cleared, alarms), (missed, found) = fitted.test.confusion
    assert fitted.screening.missed.value == pytest.approx(50 * missed / (missed + found))
    assert fitted.screening.false_alarms.value == pytest.approx(950 * alarms / (alarms + cleared))


@pytest.mark.parametrize("C", [0.003, 1.0])
def test_threshold_and_probabilities_carry_over_to_the_saved_model(C):
    model = fit(patients(2000, share=0.3), sensitivity=0.9, C=(C,), gamma=(0.3,)).model
    new = patients(20_000, seed=1, share=0.3)
    ill = new["state"] == "ill"
    assert np.mean(model.predict(new[ill]) == "ill") == pytest.approx(0.9, abs=0.03)
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(0.3, abs=0.025)


def test_no_choice_depends_on_the_test_rows(splits):
    frame = patients(300).assign(unit=np.arange(300) // 2)
    first = fit(frame, target="state", group="unit", sensitivity=0.9)
    held = splits[0][1].numbers - 1
    frame.loc[held, "marker"] = 9000 - 2 * frame.loc[held, "marker"]
    second = fit(frame, target="state", group="unit", sensitivity=0.9)
    np.testing.assert_array_equal(splits[1][1].numbers - 1, held)
    assert second.details.tuning.best_params == first.details.tuning.best_params
    assert second.details.tuning.cv_score == first.details.tuning.cv_score
    assert second.tested_thresholds[0] == first.tested_thresholds[0]
    assert second.test.scores["roc_auc"].value != first.test.scores["roc_auc"].value


def test_copies_cannot_make_noise_look_learnable(splits):
    result = fit(pd.concat([patients(200, gap=0)] * 4), C=(100.0,), gamma=(0.1, 100.0))
    train, test, split = splits[0]
    assert not set(train.X[:, 0]) & set(test.X[:, 0])
    assert (split.rule, result.data.duplicate_rows) == ("copies", 600)
    assert result.test.independent_rows == len(test) // 4
    assert result.details.tuning.cv_score < 0.62
    assert result.test.scores["roc_auc"].low < 0.5
    assert any("not clearly better" in caution for caution in result.cautions)


def test_groups_stay_together_and_set_the_intervals(splits):
    frame = pd.concat([patients(60, gap=0).assign(patient=range(60))] * 8, ignore_index=True)
    frame["marker"] += np.random.default_rng(0).normal(size=len(frame)) / 100
    result = fit(frame, target="state", group="patient", C=(100.0,), gamma=(30.0,))
    train, test, _ = splits[0]
    assert not set(train.groups) & set(test.groups)
    assert result.test.independent_rows == len(set(test.groups))
    assert result.details.tuning.cv_score < 0.75
    assert "patient" not in result.model.schema.names


def test_many_class_probabilities_are_modest_where_only_groups_were_memorised():
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(60, 3)), columns=list("abc"))
    frame = pd.concat([people.assign(patient=range(60), y=list("xyz") * 20)] * 6)
    frame["a"] += random.normal(size=len(frame)) / 100
    result = fit(frame, group="patient", C=(100.0,), gamma=(1.0,))
    assert result.test.predictions.outputs.max(axis=1).mean() < 0.45


def test_importance_gives_a_direction_only_where_there_is_one():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["falls", "bends"])
    weights = fit(frame.assign(y=frame["bends"] ** 2 - frame["falls"]), **ONE_CELL).importance
    assert dict(zip(weights.names, weights.direction, strict=True)) == {"falls": -1, "bends": 0}


def test_a_rare_class_is_found_by_default():
    result = fit(patients(1500, share=0.05))
    new = patients(10_000, seed=1, share=0.05)
    called = result.model.predict(new)
    assert metrics.balanced_accuracy_score(new["state"], called) > 0.72  # the best possible: 0.77
    assert "rarer class" in result.threshold_reason


def test_many_classes_with_one_nearly_absent():
    frame = houses(300)
    frame["price"] = np.digitize(frame["price"], [220_000, 380_000])
    frame.loc[0, "price"] = 7
    result = fit(frame)
    model = result.model
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert result.test.scores["accuracy"].value > 0.85
    np.testing.assert_array_equal(
        model.predict(frame), model.classes_[model.predict_proba(frame).argmax(axis=1)]
    )


def test_a_class_that_only_the_test_rows_have_counts_as_missed(splits):
    frame = houses(60).assign(price=[*"ab"] * 27 + [*"cdefgh"])
    result = fit(frame, **ONE_CELL)
    unseen = np.flatnonzero(splits[0][0].class_counts == 0)
    assert len(unseen) > 0
    assert not result.test.predictions.outputs[:, unseen].any()
    assert all(result.test.recall[code].value == 0 for code in unseen)


@pytest.mark.filterwarnings("error")
def test_every_fold_can_be_scored_when_few_patients_are_ill():
    frame = patients(120).assign(patient=np.arange(120) // 10)
    frame.loc[frame["patient"] >= 4, "state"] = "well"
    result = fit(frame, target="state", group="patient", **ONE_CELL)
    assert result.details.tuning.folds <= 3
    assert result.details.tuning.cv_score > 0.5


def test_regression_answers_in_the_users_units():
    frame, new = houses(300), houses(500, seed=1)
    dollars = fit(frame, **ONE_CELL).model.predict(new)
    millions = fit(frame.assign(price=frame["price"] / 1e6 + 40), **ONE_CELL).model.predict(new)
    assert metrics.r2_score(new["price"], dollars) > 0.97
    np.testing.assert_allclose((millions - 40) * 1e6, dollars, rtol=2e-3)


def test_a_large_table_is_tuned_on_a_sample_with_enough_of_the_rare_class():
    result = fit(patients(2000, share=0.02), tune_rows=200, **ONE_CELL)
    assert 220 < result.details.tuning.rows < 250
    assert result.details.tuning.folds == 5


def test_a_gamma_that_is_far_too_large_is_explained():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 25))).add_prefix("t")
    result = fit(frame.assign(y=frame.sum(axis=1) > 0), gamma=(50.0,))
    assert result.test.scores["roc_auc"].value == pytest.approx(0.5, abs=0.1)
    assert result.details.gram.verdict == "diagonal"
    assert any("gamma=" in caution for caution in result.cautions)


def test_evaluate_matches_scikit_learn(fitted):
    new = patients(400, seed=2)
    new.loc[0, "state"] = None
    result = evaluate(fitted.model, as_table(new[new.columns[::-1]]))
    new = new[1:]
    ill, called = new["state"] == "ill", fitted.model.predict(new) == "ill"
    probability = fitted.model.predict_proba(new)[:, 1]
    line = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)

    def surplus(intercept):
        return expit(logit(probability) + intercept).sum() - ill.sum()

    assert {name: score.value for name, score in result.test.scores.items()} == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(ill, probability),
            "accuracy": metrics.accuracy_score(ill, called),
            "sensitivity": metrics.recall_score(ill, called),
            "specificity": metrics.recall_score(~ill, ~called),
            "precision": metrics.precision_score(ill, called),
            "balanced_accuracy": metrics.balanced_accuracy_score(ill, called),
            "average_precision": metrics.average_precision_score(ill, probability),
            "npv": metrics.precision_score(~ill, ~called),
            "brier": metrics.brier_score_loss(ill, probability),
            "calibration_slope": line.fit(logit(probability)[:, None], ill).coef_.item(),
            "calibration_intercept": brentq(surplus, -5, 5),
        }
    )
    worst = np.where(ill, probability, 1 - probability)[ill != called].argmin()
    assert result.test.mistakes[0].row == new.index[ill != called][worst] + 1
    assert (result.data.rows_without_target, result.cautions) == (1, ())


def test_evaluate_notices_training_rows_and_strange_rows(fitted):
    seen = evaluate(fitted.model, as_table(patients(500)))
    assert "trained on" in seen.cautions[0]
    strange = evaluate(fitted.model, as_table(patients(100, seed=3).assign(marker=1.0)))
    assert "100 of these 100 rows lie far outside" in strange.cautions[0]


def test_evaluate_points_unlabelled_rows_to_predict(fitted):
    with pytest.raises(InputError, match="gramian predict"):
        evaluate(fitted.model, as_table(patients(20).drop(columns="state")))


def test_evaluate_notices_that_groups_are_missing(fitted):
    result = evaluate(replace(fitted.model, group="patient"), as_table(patients(200, seed=3)))
    assert "group=" in result.cautions[-1]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (patients(100).assign(state=["ill"] * 2 + ["well"] * 98), {}, "2 with state = ill"),
        (patients(100), {"group": "site"}, "at least 3 groups"),
        (patients(100), {"task": "regression"}, "must hold numbers"),
        (houses(100), {"sensitivity": 0.9}, "needs a model of two classes"),
        (houses(6), {}, "model=.linear."),
    ],
)
def test_impossible_jobs_are_refused_with_the_cause(frame, settings, message):
    with pytest.raises(InputError, match=message):
        fit(frame, **settings)


@pytest.mark.parametrize(
    ("name", "spell"), [("patient_id", "P{}".format), ("Subject", int), ("visit id", int)]
)
def test_a_recurring_identifier_is_the_group_unless_refused(name, spell):
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(60), 10)
    frame = pd.DataFrame(random.normal(size=(60, 6))[who] + random.normal(0, 0.1, (600, 6)))
    frame = frame.add_prefix("x").assign(**{name: list(map(spell, who))}, ill=who % 2)
    honest, flattered = fit(frame, **ONE_CELL), fit(frame, **ONE_CELL, find_group=False)
    assert (honest.model.group, honest.test.independent_rows) == (name, 12)
    assert honest.test.scores["roc_auc"].low < 0.5
    assert flattered.test.scores["roc_auc"].value > 0.99
    assert "group=False" in honest.data.notes[-1]


def test_school_subjects_and_unique_ids_make_no_groups():
    subjects = np.resize(["art", "maths", "music", "latin", "sport", "law"], 200)
    result = fit(houses(200).assign(subject=subjects, id=range(200)), target="price", **ONE_CELL)
    assert (result.model.group, list(result.data.left_out)) == (None, ["id"])


@pytest.mark.parametrize("column", ["area", "price"])
def test_one_wild_value_is_named_and_spoils_nothing(column):
    frame = houses(300)
    frame.loc[7, column] = 9e9
    result = fit(frame)
    new = houses(300, seed=1)
    assert metrics.r2_score(new["price"], result.model.predict(new)) > 0.97
    assert f"{column} is 9,000,000,000 in row 8" in result.cautions[-1]


def test_very_common_rows_count_singly_in_the_intervals():
    frame = patients(1000)
    frame.loc[:299, ["marker", "noise", "site"]] = [3000, 0, "north"]
    result = fit(frame, **ONE_CELL)
    assert (result.split.rule, result.test.independent_rows) == ("copies", result.split.test_rows)


def test_the_saved_threshold_is_the_one_that_was_tested():
    result = fit(patients(900, share=0.1), **ONE_CELL)
    assert result.model.threshold == result.tested_thresholds[0] < 0.5


def test_a_handful_of_rows_proves_nothing(fitted):
    few = pd.DataFrame({"marker": [2900] * 3 + [3200] * 2, "noise": np.arange(5) / 1e4})
    few = few.assign(site="north", state=["well"] * 3 + ["ill"] * 2)
    test = evaluate(fitted.model, as_table(few)).test
    assert (test.scores["roc_auc"].value, test.baselines["trivial"].gain) == (1, 0)
    assert np.isnan(fit(houses(12), **ONE_CELL).test.scores["r2"].low)


def test_probabilities_survive_a_small_c_whose_intercept_swings_between_folds():
    y = np.arange(61) % 2
    X = np.random.default_rng(1).normal(size=(61, 5)) + 3 * y[:, None]
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    result = fit(frame, C=(0.001,), gamma=(0.01,))
    assert result.test.scores["accuracy"].value == 1
    assert metrics.log_loss(y, result.model.predict_proba(frame)) < 0.1


def test_rows_of_one_class_are_not_set_against_guessing(fitted):
    result = evaluate(fitted.model, as_table(patients(80, seed=3, share=1)))
    assert any("Every row has state = ill" in caution for caution in result.cautions)
    assert not any("guessing" in caution for caution in result.cautions)


def test_rare_classes_are_found_and_keep_their_true_probabilities():
    random = np.random.default_rng(0)
    y = random.choice(3, 1500, p=[0.88, 0.08, 0.04])
    frame = pd.DataFrame(random.normal(size=(1500, 2)) + 1.5 * np.eye(3)[y, 1:]).add_prefix("x")
    result = fit(frame.assign(y=y), **ONE_CELL)
    chances = result.model.predict_proba(frame)
    np.testing.assert_allclose(chances.mean(axis=0), np.bincount(y) / len(y), atol=0.015)
    assert metrics.recall_score(y, result.model.predict(frame), average=None).min() > 0.55
    test = result.test
    (name, headline), *_ = test.scores.items()
    assert (name, test.baselines["trivial"].gain) == ("balanced_accuracy", 1)
    expected = metrics.balanced_accuracy_score(test.actual, test.predicted)
    assert headline.low < headline.value == pytest.approx(expected)
