"""Draw SVM fits at random from a seed, and list those on which Gramian compares worst.

    python benchmarks/random_fits.py [--seed N] [--count N] [--size small|large] [--peers FILE]

Every library has its default settings. A ratio is the faster peer's time over ours. A peer that
has not finished after MOST_STEPS is stopped, so a ratio marked ">" is a lower bound. Use a new
seed after each change to the solver, so that it is not tuned to these cases.
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale
from svm import LIBRARIES, difference, outputs, timed

ROWS = {"small": (40, 1500), "large": (3000, 12_000)}
PEERS = {"small": ["scikit-learn"], "large": ["scikit-learn", "intelex"]}
MOST_STEPS = {"small": 300_000, "large": 100_000}
AGREEMENT = 0.01  # the mean difference of decision values up to which a peer's time counts
LISTED = 12


class Draw(NamedTuple):
    seed: int
    model: str
    rows: int
    features: int
    classes: int  # 0 for a regression
    noise: float
    raw: bool  # whether the columns keep their own units and offsets
    params: dict

    def __str__(self):
        classes = f" {self.classes} classes" * (self.classes > 0)
        params = " ".join(f"{name}={value}" for name, value in self.params.items())
        shape = f"{self.rows} x {self.features}{classes}"
        return f"#{self.seed} {self.model} {shape} noise={self.noise}{' raw' * self.raw} {params}"


def draw(seed, size):
    random = np.random.default_rng(seed)

    def spread(low, high):
        return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.2g}")

    def pick(*choices):
        return choices[random.integers(len(choices))]

    model = pick("SVC", "SVC", "SVC", "SVC", "SVC", "SVR", "SVR", "NuSVC", "NuSVR", "OneClassSVM")
    rows, features = int(spread(*ROWS[size])), int(spread(4, 150))
    classes = 0 if model.endswith("SVR") else pick(2, 2, 2, 3, 5, 10)
    raw = random.random() < (0.4 if size == "small" else 0.15)
    params = {"kernel": pick("rbf", "rbf", "rbf", "rbf", "linear", "poly", "poly", "sigmoid")}
    if params["kernel"] in ("rbf", "poly") and random.random() < 0.5:
        params["gamma"] = spread(0.1 / features, 5 / features)
    if model not in ("NuSVC", "OneClassSVM"):
        params["C"] = spread(0.1, 300)
    if model not in ("SVC", "SVR"):
        params["nu"] = spread(0.3 if model == "NuSVC" else 0.05, 0.7)
    return Draw(seed, model, rows, features, classes, pick(0, 0.02, 0.1, 0.3), raw, params)


def generate(case):
    random = np.random.default_rng(case.seed)
    X, y = make_classification(
        case.rows,
        case.features,
        n_informative=max(4, int(case.features * random.uniform(0.1, 0.9))),
        n_redundant=0,
        n_classes=case.classes or 2,
        n_clusters_per_class=1 if case.classes > 3 else 2,
        class_sep=random.choice([0.7, 1.5, 3]),
        flip_y=case.noise,
        random_state=case.seed,
    )
    X = scale(X)
    if not case.classes:
        mixed = X @ random.normal(size=(case.features, 2)) / case.features**0.5
        y = scale(np.sin(2 * mixed[:, 0]) + mixed[:, 1]) + 2 * case.noise * random.normal(
            size=len(y)
        )
    if case.raw:
        X = (X + random.uniform(0, 5, case.features)) * np.exp(random.normal(size=case.features))
    return X, y


def time_peers(case, X, y, size):
    """The faster peer's seconds, whether it was stopped, and scikit-learn's answer."""
    results, most_steps = [], MOST_STEPS[size]
    for name in PEERS[size]:
        # intelex counts larger steps, so it could not be stopped where scikit-learn had to be.
        if hasattr(LIBRARIES[name], case.model) and not any(r[1] for r in results):
            model = getattr(LIBRARIES[name], case.model)(max_iter=most_steps, **case.params)
            seconds, _ = timed(lambda model=model: model.fit(X, y), at_least=0.02)
            stopped = bool(np.max(model.n_iter_) >= most_steps)
            results.append((seconds, stopped, outputs(model, X)))
    answer = results[0][2]
    seconds, stopped, _ = min(r for r in results if difference(r[2], answer) <= AGREEMENT)
    return {"seconds": seconds, "stopped": stopped, "answer": answer[:50].tolist()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="case k has the seed 1000 * SEED + k")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--size", choices=ROWS, default="small")
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps the peers' results")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    known = (
        json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    )
    lines = []
    for number in range(options.count):
        case = draw(1000 * options.seed + number, options.size)
        X, y = generate(case)
        model = getattr(LIBRARIES["gramian"], case.model)(**case.params)
        ours, _ = timed(lambda model=model, X=X, y=y: model.fit(X, y), at_least=0.02, least_runs=2)
        if str(case) not in known:
            known[str(case)] = time_peers(case, X, y, options.size)
            if options.peers:
                options.peers.write_text(json.dumps(known))
        peer = known[str(case)]
        error = difference(outputs(model, X)[:50], np.array(peer["answer"]))
        notes = ["stalled"] * model.fit_status_
        notes += ["differs"] * bool(error > AGREEMENT and not peer["stopped"])
        ratio = peer["seconds"] / ours
        shown = f"{'>' * peer['stopped']}{ratio:.1f} {' '.join(notes)}"
        lines.append((ratio, f"| {case} | {ours:.3g} | {peer['seconds']:.3g} | {shown} |"))

    lines.sort()
    print("| case | gramian | faster peer | ratio |\n|---|---|---|---|")
    for rank, (_, line) in enumerate(lines):
        if rank < LISTED or "differs" in line:
            print(line)
    ratios = [ratio for ratio, _ in lines]
    print(f"\n{len(ratios)} fits: geometric mean {gmean(ratios):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
