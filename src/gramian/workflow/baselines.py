"""What a model says about test rows, and what simpler models say about the same rows."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from gramian.descent import GDRegressor
from gramian.model.model import Model
from gramian.runtime.threads import serial_blas
from gramian.workflow.assess import Answers
from gramian.workflow.rows import Rows
from gramian.workflow.tune import new_svm, scaled_target


def answers_of(model: Model, X: Any, name: str = "this model") -> Answers:
    """Apply `model` to encoded rows."""
    outputs = model.outputs(X)
    if not model.target.labels:
        return Answers(name, outputs)
    ranking = None
    if model.threshold is not None:
        # Unlike the probability itself, its log-odds do not round to a tie near 1.
        logs = np.log(np.maximum(outputs, np.finfo(float).tiny))
        ranking = logs[:, 1] - logs[:, 0]
    return Answers(name, model.decide(outputs), ranking, outputs)


def trivial_answers(known: Rows, n_rows: int) -> Answers:
    """Answer every row with the mean, or the commonest class, of `known`."""
    if not known.target.labels:
        return Answers("always guessing the average", np.full(n_rows, known.y.mean()))
    ranking = np.zeros(n_rows) if len(known.target.labels) == 2 else None
    commonest = np.full(n_rows, known.class_counts.argmax())
    return Answers("always guessing the commonest class", commonest, ranking)


def baselines_of_svm(model: Model, train: Rows, test: Rows) -> dict[str, Answers]:
    """Fit a trivial model, a linear one and a default SVM to `train`, and apply them to `test`."""
    known, new = model.preparation.transform(train.X), model.preparation.transform(test.X)
    labels = train.target.labels
    y, mean, scale = scaled_target(train)

    def answer(name: str, estimator: Any) -> Answers:
        estimator.fit(known, y)
        if len(labels) == 2:
            ranking = estimator.decision_function(new)
            return Answers(name, (ranking > 0).astype(np.intp), ranking)
        return Answers(name, mean + scale * estimator.predict(new))

    with warnings.catch_warnings():
        # These are yardsticks; their warnings would be taken to be about the user's model.
        warnings.simplefilter("ignore", ConvergenceWarning)
        untuned = answer("untuned SVM", new_svm(train, {}))
        if sparse.issparse(known):
            # A linear model gives no weight to a column of zeros, and most words are in no row.
            used = np.unique(known.indices)
            known, new = (known[:, used], new[:, used]) if len(used) else (known, new)
        if labels:
            with serial_blas():  # NumPy's and SciPy's thread pools would fight over the cores
                linear = answer("logistic regression", LogisticRegression(max_iter=300))
        else:
            linear = answer("linear regression", GDRegressor())
    return {"untuned": untuned, "linear": linear, "trivial": trivial_answers(train, len(test))}
