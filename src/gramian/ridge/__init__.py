"""Kernel machines that are fitted by linear algebra: kernel ridge, and low-rank models."""

from gramian.ridge.kernel_ridge import KernelRidge

__all__ = ["KernelRidge"]
