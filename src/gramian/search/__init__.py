"""Cross-validated search over parameters, with the work shared among candidates."""

from gramian.runtime.paths import Axis, FoldPath, PathEstimator
from gramian.search.search_cv import SVMSearchCV

__all__ = ["Axis", "FoldPath", "PathEstimator", "SVMSearchCV"]
