"""Strings too many to handle one by one, such as a million IDs, kept where Polars put them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

# Up to so many distinct words are quicker to handle as a list.
_LISTED = 10_000


class ManyWords(Sequence[str]):
    """A sequence of strings in a Polars series. A string is made only when it is asked for."""

    def __init__(self, series: Any) -> None:
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, index: Any) -> Any:
        return self.series[index].to_list() if isinstance(index, slice) else self.series[int(index)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.series.to_list())


def among(words: Sequence[str], wanted: Collection[str]) -> np.ndarray:
    """Mark the words that, without their padding, are among the short ASCII words `wanted`."""
    if isinstance(words, ManyWords):
        series = words.series
        if any(word != word.strip() for word in spread_sample(words)):
            series = series.str.strip_chars()
        marked = (series.str.len_bytes() <= max(map(len, wanted))).to_numpy(writable=True)
        marked[marked] = series.filter(marked).is_in(list(wanted))
        return marked
    return np.fromiter(map(wanted.__contains__, map(str.strip, words)), bool, len(words))


def select(words: Sequence[str], kept: np.ndarray) -> Sequence[str]:
    """Return the words that are marked in `kept`."""
    if isinstance(words, ManyWords):
        return ManyWords(words.series.filter(kept))
    return [word for word, keep in zip(words, kept.tolist(), strict=True) if keep]


def as_series(words: Sequence[str]) -> Any:
    """Return the words as a Polars series."""
    import polars as pl

    return words.series if isinstance(words, ManyWords) else pl.Series(words, dtype=pl.String)


def distinct(parts: Sequence[Sequence[str]]) -> tuple[Sequence[str], np.ndarray]:
    """Return the distinct words of `parts` as they first come, and each word's place among them."""
    if not any(isinstance(part, ManyWords) for part in parts):
        places: dict[str, int] = {}
        codes = [places.setdefault(word, len(places)) for part in parts for word in part]
        return list(places), np.array(codes, np.intp)
    import polars as pl

    series = pl.concat([as_series(part).alias("word") for part in parts], rechunk=False)
    hashes = np.sort(series.hash().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return _sequence(series), np.arange(len(series))
    numbered = series.to_frame().with_row_index("row")
    first_row = numbered.select(pl.col("row").first().over("word")).to_series().to_numpy()
    is_first = first_row == np.arange(len(series))
    return _sequence(series.filter(is_first)), (is_first.cumsum() - 1)[first_row]


def _sequence(series: Any) -> Sequence[str]:
    return series.to_list() if len(series) <= _LISTED else ManyWords(series)


def spread_sample(words: Sequence[str]) -> Sequence[str]:
    """Return a few hundred of `words`, evenly spaced."""
    return words[:: max(1, len(words) // 200)]
