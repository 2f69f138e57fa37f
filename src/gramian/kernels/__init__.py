"""Kernels as objects that combine, and a check of whether one suits the data."""

from gramian.kernels.algebra import Custom, Kernel, Product, Scaled, Sum
from gramian.kernels.diagnosis import Diagnosis, diagnose
from gramian.kernels.standard import RBF, Laplacian, Linear, Matern, Polynomial, Sigmoid
from gramian.kernels.transforms import Normalized, Transformed

__all__ = [
    "RBF",
    "Custom",
    "Diagnosis",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Normalized",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
    "Transformed",
    "diagnose",
]
