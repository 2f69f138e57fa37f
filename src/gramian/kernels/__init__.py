"""Kernels as objects that combine, and a check of whether one suits the data."""

from gramian.kernels.algebra import (
    RBF,
    Custom,
    Kernel,
    Laplacian,
    Linear,
    Normalized,
    Polynomial,
    Product,
    Scaled,
    Sigmoid,
    Sum,
)
from gramian.kernels.diagnosis import Diagnosis, diagnose

__all__ = [
    "RBF",
    "Custom",
    "Diagnosis",
    "Kernel",
    "Laplacian",
    "Linear",
    "Normalized",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
    "diagnose",
]
