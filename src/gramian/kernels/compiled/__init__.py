"""Compiled evaluation of the standard kernels."""
