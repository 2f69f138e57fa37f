"""Linear models: losses, penalties, their solvers, and the estimators that put them together."""

from gramian.data.chunks import Chunks
from gramian.descent.inference import CoefficientTable, coefficient_table
from gramian.descent.linear_svm import LinearSVC, LinearSVR, l1_min_c
from gramian.descent.logistic import LogisticRegression
from gramian.descent.regressor import GDRegressor
from gramian.descent.solvers.first_order import DivergenceError

__all__ = [
    "Chunks",
    "CoefficientTable",
    "DivergenceError",
    "GDRegressor",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "coefficient_table",
    "l1_min_c",
]
