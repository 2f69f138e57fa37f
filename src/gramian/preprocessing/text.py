"""Columns of free text, condensed to a score for the target and a few topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import lsqr
from sklearn.utils.extmath import randomized_svd

from gramian.data.texts import texts_of
from gramian.preprocessing.terms import Vocabulary, tokenise
from gramian.preprocessing.transformer import WEAKEST_SIGNAL, Levels, Transformer, out_of_fold
from gramian.stats.splitters import Split

_TOPICS = 8
_TOPICS_DEVIATION = 0.5  # of all together, so that they weigh less in a distance than the score
_TOPIC_ROWS = 20_000  # the most texts that topics are found from
_PENALTY = 2.0  # of the ridge regression, whose rows have length 1
_TOLERANCE = 1e-3


@dataclass(eq=False)
class Words(Transformer):
    """One column of free text, by its TF-IDF words and pairs of words.

    The outputs are the prediction of a ridge regression, for each column of the targets, and then
    the leading singular directions (latent semantic analysis). The first chunk fixes the terms and
    those directions; each later one corrects the regression by a ridge fit to its errors.

    Parameters
    ----------
    column : int

    Attributes
    ----------
    vocabulary_ : Vocabulary
    coef_ : ndarray of shape (n_terms, n_targets)
    score_scale_ : float
        What the predictions are divided by.
    topics_ : ndarray of shape (n_terms, n_topics)
    topic_means_ : ndarray of shape (n_topics,)
    """

    column: int

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        self._learn(X, targets)
        return self

    def transform(self, X: Any) -> np.ndarray:
        rows = self.vocabulary_.rows(tokenise(texts_of(X, self.column)))
        return self._outputs(rows, rows @ self.coef_)

    def fit_transform(self, X: Any, targets: Any, splits: Sequence[Split]) -> np.ndarray:
        self.reset()
        rows = self._learn(X, targets)

        def scores_of(split: Split) -> np.ndarray:
            return rows[split.test] @ _ridge(rows[split.train], targets[split.train])

        return self._outputs(rows, out_of_fold(scores_of, splits, targets.shape))

    def origins(self) -> np.ndarray:
        return np.full(self.coef_.shape[1] + self.topics_.shape[1], self.column)

    def suffixes(self, levels: Levels) -> list[str]:
        scores = (f" (word score {at + 1})" for at in range(self.coef_.shape[1]))
        return [*scores, *(f" (topic {at + 1})" for at in range(self.topics_.shape[1]))]

    def _learn(self, X: Any, targets: np.ndarray) -> Any:
        """Learn from a chunk, and return its TF-IDF rows."""
        tokens = tokenise(texts_of(X, self.column))
        if self.is_fitted:
            rows = self.vocabulary_.rows(tokens)
            self.coef_ += _ridge(rows, targets - rows @ self.coef_)
            return rows
        self.vocabulary_: Vocabulary = Vocabulary.of(tokens)
        rows = self.vocabulary_.rows(tokens)
        self.coef_: np.ndarray = _ridge(rows, targets)
        self.score_scale_ = max(WEAKEST_SIGNAL, _total_deviation(rows @ self.coef_))
        self._find_topics(rows[:: len(targets) // _TOPIC_ROWS + 1])
        return rows

    def _find_topics(self, rows: Any) -> None:
        n_topics = min(_TOPICS, *rows.shape)
        topics = np.zeros((rows.shape[1], 0))
        if n_topics:
            topics = randomized_svd(rows, n_topics, n_iter=2, random_state=0)[2].T
            topics *= _TOPICS_DEVIATION / max(WEAKEST_SIGNAL, _total_deviation(rows @ topics))
        self.topics_ = np.ascontiguousarray(topics, np.float32)
        self.topic_means_ = (rows @ self.topics_).mean(axis=0)

    def _outputs(self, rows: Any, scores: np.ndarray) -> np.ndarray:
        return np.hstack([scores / self.score_scale_, rows @ self.topics_ - self.topic_means_])


def _ridge(rows: Any, targets: np.ndarray) -> np.ndarray:
    """Return the coefficients for the centred targets, with one column for each of theirs."""
    coef = np.zeros((rows.shape[1], targets.shape[1]), np.float32)
    if rows.nnz:
        for at, column in enumerate((targets - targets.mean(axis=0)).T):
            coef[:, at] = lsqr(rows, column, _PENALTY**0.5, _TOLERANCE, _TOLERANCE)[0]
    return coef


def _total_deviation(outputs: np.ndarray) -> float:
    return float(np.sqrt(outputs.var(axis=0).sum()))
