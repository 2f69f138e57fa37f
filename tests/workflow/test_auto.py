import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import log_loss, r2_score

import gramian
from gramian.stats.blending import fit_blending
from gramian.workflow.recipes.auto import select_members


def table(rows, target, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame["y"] = target(frame, rng.normal(size=rows))
    return frame


def fit(frame, **options):
    return gramian.fit(frame, validation="holdout", **options)


def kinds(model):
    return [type(member).__name__ for member in model.estimator.members]


def steps(frame, noise):
    return 4 * (frame.a > 0.5) * np.sign(frame.b) + 0.3 * noise


def test_the_default_learns_steps_that_the_svm_blurs_and_survives_saving(tmp_path):
    known, new = table(300, steps), table(500, steps, seed=1)
    result = fit(known)
    svm_error = 1 - r2_score(new.y, fit(known, model="svm").model.predict(new))
    assert "LearnedKernelRegressor" in kinds(result.model)
    assert 1 - r2_score(new.y, result.model.predict(new)) < 0.5 * svm_error
    result.save(tmp_path / "model.gramian")
    loaded = gramian.load(tmp_path / "model.gramian")
    np.testing.assert_array_equal(loaded.predict(new), result.model.predict(new))


def test_a_straight_line_is_kept_alone_and_goes_on_past_the_data():
    model = fit(table(300, lambda frame, noise: 3 * frame.a - frame.b + noise)).model
    assert kinds(model) == ["GDRegressor"]
    far = pd.DataFrame([[6.0, 0, 0, 0, 0]], columns=list("abcde"))
    assert model.predict(far)[0] == pytest.approx(18, abs=1.5)


def test_many_classes_get_probabilities_even_with_a_class_that_folds_lack():
    def ring(frame, noise):
        return np.array(["in", "on", "out"])[np.digitize(np.hypot(frame.a, frame.b), [0.9, 1.5])]

    known, new = table(240, ring), table(500, ring, seed=1)
    known.loc[0, "y"] = "odd"
    model = fit(known).model
    assert log_loss(new.y, model.predict_proba(new), labels=model.classes_) < 0.45


def test_sparse_files_are_blended_too(tmp_path):
    frame = table(200, lambda frame, noise: frame.a * frame.b > 0)
    lines = [f"{int(y)} 1:{a} 2:{b} 7:{c}" for a, b, c, _, _, y in frame.to_numpy()]
    (tmp_path / "rows.svm").write_text("\n".join(lines))
    model = fit(tmp_path / "rows.svm").model
    rows = scipy.sparse.csr_matrix([[1, 1, 0, 0, 0, 0, 0], [1, -1, 0, 0, 0, 0, 0]])
    assert model.predict(rows).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([1, 1, 1], [0, 1, 2]),
        ([1, 0, 1], [0, 2]),
        ([1, -1, -1], [0]),
        ([0, 0, 1], [2]),
        ([0, 0, 0], [2]),
    ],
)
def test_only_members_that_help_are_kept(weights, expected):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 2000, 1))
    y = np.tensordot(weights, scores, 1) + rng.normal(size=(2000, 1))
    kept, _ = select_members(3, lambda some: fit_blending(scores[some], y, "identity"))
    assert kept == expected
