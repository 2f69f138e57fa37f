"""Time KernelRidge beside scikit-learn's, and check that the answers agree.

    python benchmarks/ridge.py [--rows N ...] [--only TEXT] [--data FOLDER]

The case "search" is SVMSearchCV against GridSearchCV, on half as many rows.
"""

import argparse
import sys
import time
from pathlib import Path

import datasets
import numpy as np
from sklearn import kernel_ridge
from sklearn.model_selection import GridSearchCV, KFold

from gramian import KernelRidge, SVMSearchCV

CASES = [
    ("cal_housing", {"kernel": "rbf", "alpha": 1}),
    ("casp", {"kernel": "laplacian", "alpha": 0.1}),
    ("kin8nm", {"kernel": "rbf", "alpha": 0.01}),
    ("casp", {"kernel": "rbf", "alpha": 1e-6}),
    ("letter", {"kernel": "rbf", "alpha": 0.1}),
    ("mnist5k", {"kernel": "rbf", "alpha": 1, "gamma": 0.02}),
]
GRID = {"alpha": [0.01, 0.1, 1, 10, 100]}
AGREEMENT = 1e-5  # of predictions; two direct solvers differ by 1e-7 at the smallest alpha


def compare(name, ours, theirs, X, y):
    seconds = []
    for model in ours, theirs:
        started = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - started)
    difference = np.abs(ours.predict(X[:500]) - theirs.predict(X[:500])).max()
    figures = f"{seconds[0]:.2f} | {seconds[1]:.2f} | {seconds[1] / seconds[0]:.1f}"
    print(f"| {name} | {len(y)} | {figures} | {difference:.0e} |", flush=True)
    return difference < AGREEMENT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 10_000, 20_000])
    parser.add_argument("--only", default="")
    parser.add_argument("--data", type=Path, default=datasets.DEFAULT_FOLDER)
    options = parser.parse_args()
    print("| Case | Rows | Gramian | scikit-learn | Ratio | Largest difference |")
    print("|---|---|---|---|---|---|")
    agreed = []
    for rows in options.rows:
        for data, params in CASES:
            name = " ".join([data, *(f"{key}={value}" for key, value in params.items())])
            if options.only not in name:
                continue
            X, y = datasets.load(options.data, data, rows)
            if data not in datasets.REGRESSIONS:
                y = np.eye(y.max() + 1)[y]  # one target for each class
            if len(y) == rows:
                KernelRidge(**params).fit(X[:3000], y[:3000]).predict(X[:9])  # compiles
                models = KernelRidge(**params), kernel_ridge.KernelRidge(**params)
                agreed.append(compare(name, *models, X, y))
        if options.only in "search":
            ours = SVMSearchCV(KernelRidge(kernel="rbf"), GRID, cv=KFold(5))
            theirs = GridSearchCV(kernel_ridge.KernelRidge(kernel="rbf"), GRID, cv=KFold(5))
            X, y = datasets.load(options.data, "casp", rows // 2)
            ours.fit(X[:100], y[:100])  # compiles
            agreed.append(compare("casp search, 5 alpha x 5 folds", ours, theirs, X, y))
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
