"""Linear regression by gradient descent."""

from gramian.data.chunks import Chunks
from gramian.descent.inference import CoefficientTable, coefficient_table
from gramian.descent.regressor import GDRegressor
from gramian.descent.solvers.first_order import DivergenceError

__all__ = ["Chunks", "CoefficientTable", "DivergenceError", "GDRegressor", "coefficient_table"]
