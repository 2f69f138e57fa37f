"""Make the test file of the current format version, from generated data.

    python tests/store/make_format_file.py

Run it once, when the version is raised. The files of released versions are never made again: they
prove that old models still open. Each holds models of every class that the format lists, and
beside each model some rows and the outputs that it gave for them when it was saved.
"""

from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn import model_selection as splitters
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from gramian import SVC, SVR, GDRegressor, NuSVC, NuSVR, OneClassSVM, SVMSearchCV
from gramian.data.texts import with_texts
from gramian.kernels import (
    RBF,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Sigmoid,
    Transformed,
)
from gramian.model.preparation import preprocessor_for
from gramian.model.schema import Feature, Schema
from gramian.ridge import KernelRidge, NystromSVC, NystromSVR
from gramian.store.archive import write_archive
from gramian.store.records import VERSION
from gramian.tables import as_table
from gramian.workflow.fit import fit_table
from gramian.workflow.settings import Settings

METHODS = "predict", "predict_proba", "decision_function"


def outputs(model, rows):
    regression = hasattr(model, "answer") and not model.target.labels
    methods = METHODS[:1] if regression else METHODS
    return {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}


_rng = np.random.default_rng(0)
X = _rng.normal(size=(30, 2))
VALUES = X @ [2, -1] + _rng.normal(size=30) / 2
TWO = np.where(VALUES > 0, "up", "down")
THREE = np.argsort(np.argsort(VALUES)) // 10


def fitted(model, rows, y):
    return model.fit(rows, y), rows[:4]


# One function for each module of `gramian.store.classes`. Each yields (name, (model, some rows)).


def svms():
    yield "SVC", fitted(SVC(probability=True, class_weight={0: 2}, random_state=0), X, THREE)
    yield "precomputed", fitted(SVC(kernel="precomputed"), X @ X.T, TWO)
    yield "sparse NuSVC", fitted(NuSVC(), scipy.sparse.csr_matrix(X), TWO)
    yield "OneClassSVM", fitted(OneClassSVM(), X, None)


def kernels():
    composite = Normalized(Polynomial(2, 0.5, 1)) * Laplacian(0.3) + 0.5 * Linear() + RBF(2)
    yield "composite kernel", fitted(SVC(kernel=composite), X, TWO)
    weighted = Transformed(Matern(2.5, 0.4), [2.0, 0.5]) + Transformed(RBF(), np.ones((2, 1)))
    yield "transformed kernel", fitted(SVC(kernel=weighted), X, TWO)


def linear_models():
    yield "GDRegressor", fitted(GDRegressor(), X, VALUES)
    stochastic = GDRegressor("stochastic", random_state=np.random.RandomState(0))
    yield "stochastic", fitted(stochastic, X, VALUES)


def ridge_models():
    yield "NystromSVC", fitted(NystromSVC(probability=True, random_state=0), X, THREE)
    yield "NystromSVR", fitted(NystromSVR(n_landmarks=5, random_state=0), X, VALUES)
    yield "KernelRidge", fitted(KernelRidge([0.1, 1], kernel="chi2"), np.abs(X), X)


def searches():
    search = SVMSearchCV(
        make_pipeline(StandardScaler(), SVC()),
        [{"svc__C": np.array([1, 10])}, {"svc__kernel": [Linear()]}],
        scoring="roc_auc",
        cv=splitters.StratifiedKFold(3, shuffle=True, random_state=0),
    )
    yield "search", fitted(search, X, TWO)


def pipelines():
    yield "SVR", fitted(make_pipeline(MinMaxScaler(), SVR(kernel=Sigmoid(0.1))), X, VALUES)
    yield "NuSVR", fitted(make_pipeline(MaxAbsScaler(), NuSVR(kernel="poly")), X, VALUES)


def preprocessors():
    features = (
        Feature("size"),
        Feature("town", ("a", "b")),
        Feature("street", tuple(map(str, range(40)))),
        Feature("when", kind="date"),
        Feature("note", kind="text"),
    )
    rows = np.arange(len(X))
    table = np.column_stack([np.exp(3 * X[:, 0]), rows % 2, THREE, rows * 1.23e6, THREE])
    table[::7, 0] = np.nan
    table = with_texts(table, {4: np.array(["very low", "not very low", "high"], object)})
    for name, y, n_classes in [("prepared for values", VALUES, 0), ("for classes", THREE, 3)]:
        preprocessor = preprocessor_for(Schema(features, "y", ()), "auto", n_classes)
        yield name, (preprocessor.fit(table, y), None)
    sparse = scipy.sparse.csr_matrix(X)
    preprocessor = preprocessor_for(Schema((), "y", (), sparse_width=2), "svm")
    yield "sparse preprocessor", (preprocessor.fit(sparse), None)


def whole_models():
    columns = {"id": list(range(30)), "a": [None, *X[1:, 0]], "b": X[:, 1], "c": ["p", "q"] * 15}
    for name, target, settings in [
        ("fitted classes", TWO, Settings(validation="holdout")),
        ("fitted many", THREE, Settings(C=(1.0,), gamma=(0.5,), validation="holdout")),
        ("fitted line", VALUES, Settings(model="linear")),
    ]:
        model = fit_table(as_table(columns | {"y": target}), settings).model
        yield name, (model, {key: values[:4] for key, values in columns.items()})


def fitted_models():
    """Return {name: (model, rows that it takes)}."""
    families = (
        svms,
        kernels,
        linear_models,
        ridge_models,
        searches,
        pipelines,
        preprocessors,
        whole_models,
    )
    return {name: case for family in families for name, case in family()}


def every_splitter():
    names = """KFold GroupKFold StratifiedGroupKFold ShuffleSplit StratifiedShuffleSplit
    GroupShuffleSplit TimeSeriesSplit LeaveOneOut LeaveOneGroupOut"""
    return [splitters.PredefinedSplit([0, 1]), *(getattr(splitters, n)() for n in names.split())]


def content(models):
    cases = {name: (*case, outputs(*case)) for name, case in models.items()}
    return {"models": cases, "splitters": every_splitter()}


if __name__ == "__main__":
    write_archive(content(fitted_models()), Path(__file__).with_name(f"format-{VERSION}.gramian"))
