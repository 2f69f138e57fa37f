"""Whether a file's decimal mark is a point or a comma."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.notation import Notation
from gramian.tables.typing.spelling import (
    is_missing_number,
    parse_number,
    split_censored,
    split_unit,
)

_VOTES_PER_COLUMN = 20
_ENOUGH_VOTES = 200
# Read with the remembered mark, a number may be this many times the largest that training had.
_PLAUSIBLE_GROWTH = 10


def find_decimal_mark(
    columns: Iterable[tuple[Sequence[str], Notation | None]], separator: str | None, *, final: bool
) -> str | None:
    """Decide the mark from each column's words, and from how it was written in training.

    Most numbers can be read one way only. Where all can be read both ways (1,234), the training
    file's mark settles it, or else the separator. None means that nothing has shown the mark. If
    doubt is left and there are no more words to come (`final`), raise.
    """
    votes: Counter[str] = Counter()
    doubtful: dict[str, str] = {}  # a number for each mark that stands in one
    remembered: set[str | None] = set()
    for words, known in columns:
        if votes.total() >= _ENOUGH_VOTES:
            break
        if not _mostly_numbers(words[:30]):
            continue
        enough = votes.total() + _VOTES_PER_COLUMN
        for word in (_bare(word) for word in words if "." in word or "," in word):
            readable = [mark for mark in ".," if not math.isnan(parse_number(word, mark))]
            if len(readable) == 1:
                votes[readable[0]] += 1
            elif readable:
                doubtful.setdefault("," if "," in word else ".", word.strip())
                remembered.add(_remembered_mark(word, known))
            if votes.total() >= enough:
                break
    if votes:
        return max(".,", key=votes.__getitem__)
    if set(doubtful) == {"."} and separator != ";" and "," not in remembered:
        return "."
    if not (final and doubtful):
        return None
    if len(remembered) == 1 and None not in remembered:
        return remembered.pop()
    # Spreadsheets separate cells with commas only where the decimal mark is a point.
    if separator == "," and "." not in doubtful:
        return "."
    word = next(iter(doubtful.values()))
    raise InputError(
        f"{word!r} could be {parse_number(word, '.'):g} or {parse_number(word, ','):g}, and no "
        f"other number shows which. Give {option('decimal', '.')} for the first, or "
        f"{option('decimal', ',')} for the second."
    )


def _bare(word: str) -> str:
    """The number in "$5", "3 kg" or "<0.1"."""
    censored = split_censored(word)
    return split_unit(censored[0] if censored else word)[0]


def _mostly_numbers(words: Sequence[str]) -> bool:
    bare = [_bare(word) for word in words if not is_missing_number(word)]
    numbers = sum(any(not math.isnan(parse_number(word, mark)) for mark in ".,") for word in bare)
    return 2 * numbers > len(bare)


def _remembered_mark(word: str, known: Notation | None) -> str | None:
    """The training file's mark, unless it would make `word` far larger than anything there."""
    if known is None or known.decimal is None:
        return None
    too_large = abs(parse_number(word, known.decimal)) > _PLAUSIBLE_GROWTH * known.magnitude
    return None if too_large and known.decimal not in word else known.decimal
