"""Compiled linear algebra on a piece of a design matrix, dense or sparse.

Coefficients have shape (n_outputs, n_features + 1), with the intercept last: they act on the
piece's columns and a column of ones. Values per row have shape (n_outputs, n_rows).
"""
