"""The solvers. Each takes a problem and options, and knows nothing of estimators."""
