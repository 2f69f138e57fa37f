"""The exact SVMs in ONNX: their machines, their votes and their coupled probabilities."""

from typing import Any

import numpy as np

from gramian.data.arrays import dense
from gramian.kernels import Linear
from gramian.store.onnx.graph import Tensor, in_blocks, side_by_side, where
from gramian.store.onnx.kernels import expansion, over_kernel_values
from gramian.svm import probability
from gramian.svm.one_vs_one import machines_of_class, pairs


def machine_values(svm: Any, X: Tensor) -> Tensor:
    """Return each machine's value for each row."""
    if not len(svm.support_):
        return X @ np.zeros((svm.n_features_in_, len(svm.intercept_))) + svm.intercept_
    if isinstance(svm.kernel_, Linear):
        return X @ dense(svm.coef_).T + svm.intercept_
    coef = dense(svm.dual_coef_)
    if len(coef) == 1:
        return expansion(svm.kernel_, X, svm.support_vectors_, coef.T) + svm.intercept_

    def by_class(values: Tensor) -> Tensor:
        """Each class's vectors feed all of its machines, and each machine is fed by two classes."""
        counts = svm.n_support_
        spans = values.graph.ops("Split", len(counts), values, counts, axis=1)
        coefs = np.split(coef.T, np.cumsum(counts)[:-1])
        halves = side_by_side([span @ part for span, part in zip(spans, coefs, strict=True)])
        first, second = np.argsort(machines_of_class(len(counts)), axis=None).reshape(-1, 2).T
        return halves.take(first) + halves.take(second)

    return over_kernel_values(by_class, svm.kernel_, X, svm.support_vectors_) + svm.intercept_


def class_scores(svm: Any, values: Tensor) -> Tensor:
    """Return `decision_function` for more than two classes: votes, and ties broken by the sums."""
    first, second = (np.eye(len(svm.classes_))[side] for side in pairs(len(svm.classes_)))
    votes = (values >= 0).as_float() @ (first - second) + second.sum(axis=0)
    sums = values @ (first - second)
    return votes + sums / (3 * (sums.op("Abs") + 1))


def probabilities(svm: Any, values: Tensor) -> Tensor:
    """Return `predict_proba` from the machines' values."""
    n_classes = len(svm.classes_)
    toward_first = values * -1 if n_classes == 2 else values
    wins = (toward_first * -svm.probA_ - svm.probB_).op("Sigmoid")
    wins = wins.at_least(probability.SUREST).at_most(1 - probability.SUREST)
    if n_classes == 2:
        chances = side_by_side([wins, 1 - wins])
        scores = side_by_side([toward_first, values])
    else:
        chances = in_blocks(lambda block: _coupled(block, n_classes), wins, n_classes**2)
        scores = class_scores(svm, values)
    return bent_to_agree(chances, scores, n_classes) if svm.proba_agrees_ else chances


def _coupled(wins: Tensor, n_classes: int) -> Tensor:
    """Solve the system of `probability.couple`. It is positive definite, so needs no pivoting."""
    first, second = pairs(n_classes)
    places = np.full((n_classes, n_classes), 2 * len(first))
    places[first, second] = np.arange(len(first))
    places[second, first] = len(first) + np.arange(len(first))
    choices = side_by_side([wins, 1 - wins, wins.take([0]) * 0])
    beats, beaten = choices.take(places), choices.take(places.T)
    identity = np.eye(n_classes)
    system = 1 - beats * beaten + (beats * beats).sum(axis=1) * identity
    augmented = system.op("Pad", [0, 0, 0, 0, 0, 1], 1.0)
    for at in range(n_classes):  # Gauss-Jordan elimination
        row = augmented.take([at], axis=1)
        multiples = augmented.take([at], axis=2) - identity[:, [at]]
        augmented = augmented - multiples * (row / row.take([at], axis=2))
    unscaled = augmented.take(n_classes, axis=2).at_least(1e-300)
    return unscaled / unscaled.sum()


def bent_to_agree(chances: Tensor, scores: Tensor, n_classes: int) -> Tensor:
    """As `probability.bend_to_agree`."""
    graph = chances.graph
    winner = scores.argmax()
    is_winner = winner.op("Equal", np.arange(n_classes))
    own = chances.op("GatherElements", winner, axis=1)
    others = where(is_winner, 0.0, chances)
    rivals, _ = graph.ops("TopK", 2, others, [n_classes])
    means = (own + rivals.op("CumSum", 1)) / np.arange(2, n_classes + 2)
    pooled = means.op("ReduceMax", [1]).at_least(own)
    best_two, _ = graph.ops("TopK", 2, scores, [2])
    margin = best_two.take([0]) - best_two.take([1])
    lead = 1 + probability.LEAD * (2 - 1 / (1 + margin))
    bent = where(is_winner, pooled * lead, others.at_most(pooled))
    return where(chances.argmax().op("Equal", winner), chances, bent / bent.sum())
