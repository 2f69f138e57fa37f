"""Kernel machines that are fitted by linear algebra: kernel ridge, and low-rank models."""

from gramian.ridge.kernel_ridge import KernelRidge
from gramian.ridge.nystrom import NystromSVC, NystromSVR

__all__ = ["KernelRidge", "NystromSVC", "NystromSVR"]
