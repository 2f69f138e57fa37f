"""Reading a column as labels, which stay as written unless two spellings are plainly one."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from gramian.tables.cells import MAX_LEVELS, Cells
from gramian.tables.labels import label_key, tidy, yes_or_no
from gramian.tables.notation import Notation
from gramian.tables.table import Column
from gramian.tables.typing import spelling
from gramian.tables.typing.context import FEW_VALUES
from gramian.tables.words import spread_sample

# Beside these, NA is North America.
_REGIONS = {"EU", "EUR", "AS", "SA", "AF", "OC", "OCE", "AN", "AP"}
_REGIONS |= {"EMEA", "APAC", "APJ", "LATAM", "MEA", "MENA", "ANZ", "ROW"}
# Calendars and clocks write their numbers with two digits.
_TWO_DIGIT_NAME = re.compile(
    r"(?i)day|month|year|week|hour|minute|second|(^|[\W_])(age|dd|mm|yy|hh|yr|mo|hr|min|sec)$"
)
_MOST_TWINNED = 50
# A spelling that is this rare beside the commonest one is a slip.
_SLIP_SHARE = 0.02


def is_na_a_label(words: Sequence[str], *, as_written: bool) -> bool:
    """Whether "NA" is a label beside the other `words`, and not a marker of a missing value."""
    if len(words) > MAX_LEVELS:
        return False
    labels = set(map(str.strip, words))
    others = labels - spelling.MISSING
    if "NA" not in labels or not others:
        return False
    if as_written:
        return not all(spelling.looks_numeric(w) or yes_or_no(w) is not None for w in others)
    return 2 * len(others & _REGIONS) >= len(others)


def code_width(name: str, cells: Cells) -> int:
    """Return the number of digits if the cells are zero-padded codes, as postcodes are, or 0."""
    words = [word.strip() for word in spread_sample(cells.words)]
    padded = list(filter(spelling.is_zero_padded, words))
    if not padded:
        return 0
    stems = [re.split("[.,]", word)[0] for word in words if spelling.looks_numeric(word)]
    width = len(re.split("[.,]", padded[0])[0])
    if (
        sum(len(stem) == width for stem in stems) < 0.9 * len(stems)
        or (cells.numbers % 1 > 0).any()
        or (cells.numbers >= 10.0**width).any()
        or any(stem.startswith("-") for stem in stems)
        or (width == 2 and _TWO_DIGIT_NAME.search(name))
    ):
        return 0
    # Instruments pad their readings too, all to one length: 007.5, 012.3.
    readings = not padded[0].isdecimal() and len(stems) > FEW_VALUES
    lengths = {len(word) for word in words if spelling.looks_numeric(word)}
    return 0 if readings and (len(lengths) == 1 or len(stems) > len(cells.numbers) / 2) else width


def twin_spellings(cells: Cells, decimal: str) -> tuple[str, str] | None:
    """Return two codes such as 410.1 and 410.10, if they recur among a few that all do."""
    if not 1 < len(cells.words) <= _MOST_TWINNED:
        return None
    first_spelling: dict[float, str] = {}
    for word in map(str.strip, cells.words):
        value = spelling.plain_number(word, decimal)
        if value % 1 > 0 and re.fullmatch(r"[1-9]\d+[.,]\d+", word):
            other = first_spelling.setdefault(value, word)
            if other != word:
                return (other, word) if cells.word_counts().min() > 1 else None
    return None


def category_column(
    name: str, cells: Cells, notation: Notation, notes: list[str], *, merge: bool
) -> Column:
    """Make a column of sorted labels from words. Padding never counts."""
    texts = list(map(tidy, cells.words))
    counts: Counter[str] = Counter()
    for text, count in zip(texts, cells.word_counts().tolist(), strict=True):
        counts[text] += count
    merged = _merged_spellings(counts, notation.decimal) if merge else {}
    if merged:
        written, read = next(iter(merged.items()))
        others = f", and {len(merged) - 1:,} more spellings likewise" * (len(merged) > 1)
        notes.append(f"In column {name!r}, {written!r} is read as {read!r}{others}.")
    levels = sorted(counts.keys() - merged.keys(), key=lambda text: _order(text, notation.decimal))
    position = {level: code for code, level in enumerate(levels)}
    codes = cells.spread([position[merged.get(text, text)] for text in texts], np.nan)
    return Column(name, "category", codes, tuple(levels), notation)


def _order(label: str, decimal: str | None) -> tuple[float, str, str]:
    """Numbers come first, by size."""
    key = label_key(label, decimal)
    value = spelling.plain_number(key, ".") if key[-1:].isdigit() else math.nan
    return (value if value == value else math.inf, key, label)


def _merged_spellings(counts: Counter[str], decimal: str | None) -> dict[str, str]:
    """Map each spelling that plainly stands for another label to that label's commonest."""
    keys = {text: label_key(text, decimal) for text, _ in counts.most_common()}
    answers = {text: yes_or_no(text) for text in keys} if len(keys) <= FEW_VALUES else {"": None}
    # T and F beside Y and N may be further choices.
    if None not in answers.values() and not {"t", "f"} & set(keys.values()):
        keys = {text: f"answer {answers[text]}" for text in keys}
    groups = defaultdict(list)
    for text, key in keys.items():
        groups[key].append(text)
    alike = {key: texts for key, texts in groups.items() if len(texts) > 1}
    doubtful = {key for key, texts in alike.items() if not _plainly_one(key, texts, groups)}
    # BB beside Bb, or 410.1 beside 410.10: where both recur, the column tells them apart.
    if any(_both_recur(alike[key], counts) or key[-1].isdigit() for key in doubtful):
        alike = {key: texts for key, texts in alike.items() if key not in doubtful}
    return {text: texts[0] for texts in alike.values() for text in texts[1:]}


def _both_recur(texts: Sequence[str], counts: Mapping[str, int]) -> bool:
    return counts[texts[1]] >= max(2, _SLIP_SHARE * counts[texts[0]])


def _plainly_one(key: str, texts: Sequence[str], all_keys: Collection[str]) -> bool:
    """Whether `texts`, which share `key`, differ only as ways of typing one word or number do."""
    if key.startswith("answer ") or set(all_keys) <= {"m", "f"}:
        return True
    if spelling.looks_numeric(key):
        has_decimals = any("." in other and spelling.looks_numeric(other) for other in all_keys)
        return not has_decimals and not any(map(spelling.is_zero_padded, texts))
    spellings = {text.strip("'").removesuffix(".") for text in texts}
    letters = [character for character in key if character.isalpha()]
    if len(spellings) == 1 or len({text.casefold() for text in spellings}) == len(spellings):
        return True  # case is not what differs
    if yes_or_no(key) is not None and len(letters) > 1:
        return True
    usual = (str.lower, str.upper, *((str.title, str.capitalize) if len(letters) > 2 else ()))
    unusual = sum(all(text != case(text) for case in usual) for text in spellings)
    return len(set(letters)) > 1 and unusual <= (len(set(letters)) > 3)
