"""A few BLAS and LAPACK routines that work in place on blocks of larger arrays, without the GIL.

SciPy's Python wrappers copy such blocks and keep the GIL, so threads that call them take turns.
These call the same routines through the addresses that SciPy exports for compiled code.

Matrices are float32 or float64, with contiguous rows. Fortran sees each as its transpose.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}


def subtract_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """`out -= left @ right.T`"""
    if (len(left), len(right)) != out.shape or left.shape[1] != right.shape[1]:
        raise ValueError(f"The shapes {left.shape} and {right.shape} do not give {out.shape}.")
    sizes = len(right), len(left), left.shape[1]
    _call("blas", "gemm", out.dtype, b"T", b"N", *sizes, -1.0, right, left, 1.0, out)


def add_gram(out: np.ndarray, rows: np.ndarray) -> None:
    """`out += rows.T @ rows`, in the lower triangle only."""
    if out.shape != (rows.shape[1],) * 2:
        raise ValueError(f"The shape {rows.shape} does not give {out.shape}.")
    _call("blas", "syrk", out.dtype, b"U", b"N", len(out), len(rows), 1.0, rows, 1.0, out)


def divide_by_factor(out: np.ndarray, lower: np.ndarray) -> None:
    """`out[:] = out @ inv(lower).T`, for a lower triangular matrix."""
    if lower.shape != (out.shape[1],) * 2:
        raise ValueError(f"A factor of shape {lower.shape} cannot divide {out.shape}.")
    _call("blas", "trsm", out.dtype, b"L", b"U", b"T", b"N", len(lower), len(out), 1.0, lower, out)


def factor_in_place(matrix: np.ndarray) -> None:
    """Replace the lower triangle of a positive definite matrix by its Cholesky factor."""
    status = ctypes.c_int()
    _call("lapack", "potrf", matrix.dtype, b"U", min(matrix.shape), matrix, status)
    if status.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")


def _call(library: str, name: str, dtype: np.dtype, *arguments: Any) -> None:
    """Pass each argument by address; a matrix is followed by its leading dimension."""
    real = np.ctypeslib.as_ctypes_type(dtype)
    addresses: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            if value.dtype != dtype or not value[:1].flags.c_contiguous:
                raise ValueError(f"Expected a {dtype} matrix with contiguous rows.")
            leading = max(value.strides[0] // dtype.itemsize, value.shape[1], 1)
            addresses += [value.ctypes.data, ctypes.byref(ctypes.c_int(leading))]
        elif isinstance(value, bytes):
            addresses.append(value)
        elif isinstance(value, int | float):
            number = ctypes.c_int(value) if isinstance(value, int) else real(value)
            addresses.append(ctypes.byref(number))
        else:
            addresses.append(ctypes.byref(value))
    _routine(library, _PREFIXES[dtype] + name, len(addresses))(*addresses)


@cache
def _routine(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
