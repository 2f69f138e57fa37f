"""Texts as TF-IDF rows over their words and their pairs of neighbouring words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.preprocessing import normalize

# These bound the size of a model, whatever the texts.
MAX_WORDS = 20_000
MAX_PAIRS = 30_000
MAX_WORD_LENGTH = 40
_FEWEST_TEXTS = 2  # a term that is in one text says nothing of any other

# Scripts without spaces go by character, so that their pairs stand in for words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]{{1,{MAX_WORD_LENGTH}}}"


class Tokens(NamedTuple):
    """All the words of some texts, in lower case and in order, with the text that each is in."""

    words: pl.Series
    texts: np.ndarray
    n_texts: int


def tokenise(texts: np.ndarray) -> Tokens:
    lists = pl.Series("word", texts.tolist(), pl.String).str.to_lowercase().str.extract_all(_WORD)
    lengths = lists.list.len().to_numpy()
    words = lists.filter(lengths > 0).explode()
    return Tokens(words, np.repeat(np.arange(len(texts)), lengths), len(texts))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that count: the words, then the pairs.

    Attributes
    ----------
    words : tuple of str
    pairs : ndarray of int
        Ascending. The words at positions i and j make the pair `i * len(words) + j`.
    weights : ndarray
        For each term, one plus the logarithm of how rare the texts that have it are.
    """

    words: tuple[str, ...]
    pairs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, tokens: Tokens) -> "Vocabulary":
        """Choose the terms that are in the most texts."""
        words = tokens.words.unique().sort()
        codes = _codes(tokens, words)
        kept, with_word = _commonest(codes, tokens.texts, MAX_WORDS)
        positions = np.full(len(words), -1)
        positions[kept] = np.arange(len(kept))
        every_pair, texts = _pairs(positions[codes], tokens.texts, len(kept))
        distinct, pair_codes = np.unique(every_pair, return_inverse=True)
        kept_pairs, with_pair = _commonest(pair_codes, texts, MAX_PAIRS)
        weights = 1 + np.log((1 + tokens.n_texts) / (1 + np.append(with_word, with_pair)))
        return cls(tuple(words.gather(kept)), distinct[kept_pairs], weights.astype(np.float32))

    def rows(self, tokens: Tokens) -> scipy.sparse.csr_matrix:
        """Return a row of length 1, or of zeros, for each text. Repeats count by a logarithm."""
        codes = _codes(tokens, pl.Series(values=self.words, dtype=pl.String))
        pairs, pair_texts = _pairs(codes, tokens.texts, len(self.words))
        places = np.searchsorted(self.pairs, pairs)
        known = np.append(self.pairs, -1)[places] == pairs
        texts = np.append(tokens.texts[codes >= 0], pair_texts[known])
        terms = np.append(codes[codes >= 0], len(self.words) + places[known])
        shape = tokens.n_texts, len(self.weights)
        counts = scipy.sparse.csr_matrix((np.ones(len(terms)), (texts, terms)), shape)
        counts.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
        return normalize(counts, copy=False) if counts.nnz else counts


def _codes(tokens: Tokens, words: pl.Series) -> np.ndarray:
    """Each token's position in `words`, or -1."""
    positions = tokens.words.cast(pl.Enum(words), strict=False).to_physical()
    return positions.cast(pl.Int64).fill_null(-1).to_numpy()


def _pairs(codes: np.ndarray, texts: np.ndarray, n_words: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of neighbouring known words, and the text that each is in."""
    whole = (texts[:-1] == texts[1:]) & (codes[:-1] >= 0) & (codes[1:] >= 0)
    return (codes[:-1] * n_words + codes[1:])[whole], texts[1:][whole]


def _commonest(codes: np.ndarray, texts: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` codes, ascending, and the number of texts that have each."""
    shape = texts.max(initial=0) + 1, codes.max(initial=0) + 1
    found = scipy.sparse.csr_matrix((np.ones(len(codes), bool), (texts, codes)), shape)
    counts = np.bincount(found.indices, minlength=shape[1])
    kept = np.sort(np.argsort(-counts, kind="stable")[:limit])
    kept = kept[counts[kept] >= _FEWEST_TEXTS]
    return kept, counts[kept]
