"""Kernel machines that learn their own distance between rows; see `docs/learned-kernels.md`."""

from gramian.ridge.learned.estimators import LearnedKernelClassifier, LearnedKernelRegressor

__all__ = ["LearnedKernelClassifier", "LearnedKernelRegressor"]
