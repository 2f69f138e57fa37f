"""Every figure of the report, as a function that draws on `ax=` and returns the axes."""

from gramian.plot.classification import (
    calibration_curve,
    class_traces,
    confusion_matrix,
    decision_curve,
    precision_recall,
    roc_curves,
)
from gramian.plot.descent import (
    cost_contours,
    cost_curve,
    cost_surface,
    fitted_line,
    learning_rate_sweep,
    method_comparison,
    standardizing_contours,
)
from gramian.plot.model import (
    column_weights,
    effect_curve,
    gram_matrix,
    importance_bars,
    search_heatmap,
)
from gramian.plot.regression import predicted_against_actual, residuals

__all__ = [
    "calibration_curve",
    "class_traces",
    "column_weights",
    "confusion_matrix",
    "cost_contours",
    "cost_curve",
    "cost_surface",
    "decision_curve",
    "effect_curve",
    "fitted_line",
    "gram_matrix",
    "importance_bars",
    "learning_rate_sweep",
    "method_comparison",
    "precision_recall",
    "predicted_against_actual",
    "residuals",
    "roc_curves",
    "search_heatmap",
    "standardizing_contours",
]
