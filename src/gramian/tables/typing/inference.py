"""The one typing step: from the cells of any format to a column of numbers or of labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables.cells import Cells, spread_sample
from gramian.tables.labels import is_long_integer, label_key, listed, number_text, tidy
from gramian.tables.notation import Kind
from gramian.tables.table import Column
from gramian.tables.typing import spelling

# "verbatim" keeps each cell as it was written; "infer" decides from the cells.
Role = Kind | Literal["verbatim", "infer"]

# More distinct values than this are measurements or names, not a short list of choices.
FEW_VALUES = 12


@dataclass(frozen=True)
class Typist:
    """Types the columns of one table. `unit` is what messages call a row."""

    decimal: str
    missing: Sequence[str]
    unit: str
    row_numbers: np.ndarray
    notes: list[str]

    def column(self, name: str, cells: Cells, role: Role) -> Column:
        if role == "verbatim":
            return _as_written(name, cells.spelled())
        cells = cells.without(list(map(spelling.MISSING.__contains__, map(str.strip, cells.words))))
        if markers := set(map(label_key, self.missing)):
            cells = cells.without([label_key(word) in markers for word in cells.words])
        many = cells.is_many_words()
        if role == "number" or (role == "infer" and not many and not _plainly_labels(cells)):
            numeric = self._without_markers(self._numeric(name, cells))
            # With no number beside them, "None" and "-" are labels.
            only_words = bool(cells.words) and numeric.is_blank()
            if role == "number" or (not only_words and self._holds_numbers(name, numeric)):
                return Column(name, "number", self._numbers(name, numeric, role))
        column = (
            _as_written(name, cells) if many else self._labels(name, self._without_markers(cells))
        )
        return replace(column, kind=_kind_of_labels(column) if role == "infer" else role)

    def _without_markers(self, cells: Cells) -> Cells:
        if not self.missing:
            return cells
        values = [spelling.parse_number(text.replace(",", "."), ".") for text in self.missing]
        return replace(
            cells, numbers=np.where(np.isin(cells.numbers, values), np.nan, cells.numbers)
        )

    def _numeric(self, name: str, cells: Cells) -> Cells:
        """Read as many cells as possible as numbers. The words that remain are not."""
        if not cells.words:
            return cells
        cells = cells.parsed(self.decimal)
        cells = cells.without(list(map(spelling.is_missing_number, cells.words)))
        symbols = {found.strip() for found in spelling.SYMBOL.findall("|".join(cells.words))}
        # 12% beside 0.12 may be the same amount or not, so that mixture is left to be refused.
        if len(symbols) != 1 or (symbols == {"%"} and np.nan_to_num(cells.numbers).any()):
            return cells
        bare = [spelling.SYMBOL.sub("", word) for word in cells.words]
        cells = cells.replacing([spelling.parse_number(word, self.decimal) for word in bare])
        if not cells.words:
            self.notes.append(f"Column {name!r} is read without its {symbols.pop()} sign.")
        return cells

    def _holds_numbers(self, name: str, cells: Cells) -> bool:
        """Whether the column is meant to be numbers, so that a word in it is a mistake."""
        if not cells.words:
            return True
        counts = cells.word_counts()
        numbers = cells.numbers[~np.isnan(cells.numbers)]
        distinct = np.unique(numbers)
        whole = bool((distinct == np.round(distinct)).all())
        if all(map(is_long_integer, cells.words)):
            return not whole or len(numbers) > counts.sum()
        if all(map(spelling.looks_numeric, cells.words)):
            return True
        if len(cells.words) > FEW_VALUES and all(map(spelling.WITH_UNIT.fullmatch, cells.words)):
            return len({word.lstrip("+-0123456789., ") for word in cells.words}) <= 2
        if len(numbers) < counts.sum():
            return len(distinct) > FEW_VALUES and (not whole or len(cells.words) <= 3)
        choices = len(distinct) <= FEW_VALUES and counts.min() >= max(3, len(numbers) / 100)
        codes = len(cells.words) > FEW_VALUES and counts.sum() >= len(numbers) / 10
        if whole and (choices or codes):
            self.notes.append(
                f"Column {name!r} mixes whole numbers with {listed(cells.words, 3)}, "
                "so it is read as labels."
            )
            return False
        return True

    def _numbers(self, name: str, cells: Cells, role: Role) -> np.ndarray:
        cells = cells.replacing([spelling.parse_number(word, self.decimal) for word in cells.words])
        strays = np.isinf(cells.numbers)
        if cells.codes is not None:
            strays |= cells.codes >= 0
        if not strays.any():
            return cells.numbers
        row, others = int(strays.argmax()), int(strays.sum()) - 1
        code = -1 if cells.codes is None else cells.codes[row]
        word = cells.words[code].strip() if code >= 0 else number_text(cells.numbers[row])
        fault = "is not a finite number" if "inf" in word.lower() else "is not a number"
        if spelling.looks_numeric(word):
            fault = f"is not written like the other numbers (decimal mark {self.decimal!r})"
        raise InputError(
            f"{self.unit} {self.row_numbers[row]}, column {name!r}: {word[:60]!r} {fault}"
            + (f", like {others:,} more in that column" if others else "")
            + ". Correct it, or name it with --missing if it marks a missing value"
            + (
                ". If the column holds labels, name it with --categorical."
                if role == "infer"
                else "."
            )
        )

    def _labels(self, name: str, cells: Cells) -> Column:
        """Merge the spellings of each label under the commonest, and sort the labels."""
        cells = cells.spelled()
        texts = [self._label_text(word) for word in cells.words]
        keys = list(map(label_key, texts))
        counts: Counter[tuple[str, str]] = Counter()
        for key, text, count in zip(keys, texts, cells.word_counts().tolist(), strict=True):
            counts[key, text] += count
        chosen = dict(spelled for spelled, _ in reversed(counts.most_common()))
        merged = [text for key, text in zip(keys, texts, strict=True) if text != chosen[key]]
        if merged:
            self.notes.append(
                f"In column {name!r}, {merged[0]!r} is read as {chosen[label_key(merged[0])]!r}"
                + (f", and {len(merged) - 1:,} more spellings likewise." if merged[1:] else ".")
            )
        ordered = sorted(chosen, key=_numbers_first)
        position = {key: code for code, key in enumerate(ordered)}
        codes = cells.spread([position[key] for key in keys], np.nan)
        return Column(name, "category", codes, tuple(chosen[key] for key in ordered))

    def _label_text(self, word: str) -> str:
        text = tidy(word)
        if self.decimal in text and not np.isnan(
            value := spelling.plain_number(text, self.decimal)
        ):
            return number_text(value)
        return text


def _as_written(name: str, cells: Cells) -> Column:
    codes = cells.spread(np.arange(len(cells.words)), np.nan)
    return Column(name, "text", codes, tuple(cells.words))


def _plainly_labels(cells: Cells) -> bool:
    """Whether there is no number and no word starts like one, which spares parsing each."""
    starts = {word[:1] for word in cells.words}
    return bool(starts) and all(map(str.isalpha, starts)) and bool(np.isnan(cells.numbers).all())


def _numbers_first(key: str) -> tuple[float, str]:
    value = (
        spelling.plain_number(key, ".") if key[-1:].isdigit() and not key[0].isalpha() else np.nan
    )
    return (value if value == value else np.inf, key)


def _kind_of_labels(column: Column) -> Kind:
    sample = list(map(str.strip, spread_sample(column.levels)))
    if sum(spelling.DATE.fullmatch(level) is not None for level in sample) >= 0.8 * len(sample):
        return "date"
    present = len(column.values) - column.missing
    return "text" if len(column.levels) > max(FEW_VALUES, present / 2) else "category"
