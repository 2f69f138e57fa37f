"""Kernel ridge regression, and the learned and low-rank kernel machines built on it."""

from gramian.ridge.kernel_ridge import KernelRidge
from gramian.ridge.learned import LearnedKernelClassifier, LearnedKernelRegressor
from gramian.ridge.nystrom import NystromSVC, NystromSVR

__all__ = [
    "KernelRidge",
    "LearnedKernelClassifier",
    "LearnedKernelRegressor",
    "NystromSVC",
    "NystromSVR",
]
