"""When two labels, or two column names, are the same."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from gramian.runtime.errors import InputError

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]\d+)?")
_LONG_INTEGER = re.compile(r"[+-]?\d{16,}")
# With the words that spreadsheets in German, French, Spanish, Italian and Dutch write.
_YES = "1 yes y true t on ja wahr oui vrai si sí sì verdadero vero waar"
_NO = "0 no n false f off nein falsch non faux falso nee onwaar"
_YES_NO = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def tidy(text: str) -> str:
    """Drop padding, and write spaces and accents one way."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def number_text(value: float) -> str:
    """Write a number as a label: 1.0 is "1"."""
    return repr(float(value) + 0.0).removesuffix(".0")


def is_long_integer(text: str) -> bool:
    """Whether `text` has more digits than a float keeps, as account numbers do."""
    return _LONG_INTEGER.fullmatch(text.strip()) is not None


def label_key(text: str, decimal: str | None = None) -> str:
    """Return one key for the spellings that could be one label.

    They differ by padding, case, single quotes, a last dot, or as 1 does from 1.0.

    Parameters
    ----------
    text : str
    decimal : str, optional
        "," if `text` comes from a file with decimal commas.

    Examples
    --------
    >>> label_key(" Not  Fire "), label_key("+1,0", ",")
    ('not fire', '1')
    """
    if text.isascii() and text.isidentifier():
        return text.lower()
    key = tidy(unicodedata.normalize("NFKC", text)).casefold().replace("\u2019", "'")
    if len(key) > 2 and key[0] == key[-1] == "'":
        key = key[1:-1]
    number = key.replace(",", ".") if decimal == "," else key
    if _DECIMAL.fullmatch(number) and not is_long_integer(key) and math.isfinite(float(number)):
        return number_text(float(number))
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def yes_or_no(text: str) -> bool | None:
    """Return True for "yes", "TRUE", "1" and the like, False for their opposites, or else None."""
    return _YES_NO.get(label_key(text))


class LabelIndex:
    """Finds labels among known `levels`.

    A label is the level that is spelled the same; failing that, the only one with its
    `label_key`; failing that, in a column of yes and no, the one that gives the same answer.
    """

    def __init__(self, levels: Sequence[str], decimal: str | None = None) -> None:
        self._by_spelling = {level: at for at, level in enumerate(levels)}
        self._by_key: dict[str, int] = {}
        for at, level in enumerate(levels):
            key = label_key(level, decimal)
            self._by_key[key] = -1 if key in self._by_key else at
        self._by_answer: dict[bool | None, int] = {}
        # A third level may be "unknown". Beside 2, the codes 0 and 1 are no answers.
        answers = [key for key in self._by_key if key in _YES_NO]
        others = [key for key in self._by_key if key not in _YES_NO]
        if sorted(map(_YES_NO.__getitem__, answers)) == [False, True] and not (
            others[1:] or any(key[:1].isdigit() for key in others)
        ):
            self._by_answer = {_YES_NO[key]: self._by_key[key] for key in answers}

    def find(self, label: str, decimal: str | None = None) -> int:
        """Return the position of `label`, or -1."""
        if (at := self._by_spelling.get(label, self._by_spelling.get(tidy(label)))) is not None:
            return at
        key = label_key(label, decimal)
        return self._by_key.get(key, self._by_answer.get(_YES_NO.get(key), -1))


def name_key(name: str) -> str:
    """Return a key shared by `unit_price`, `Unit Price` and `UnitPrice`."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def listed(texts: Iterable[str], most: int = 12) -> str:
    """Quote the first few of `texts` for a message."""
    quoted = [repr(text[:60]) for text in texts]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(text: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the choice nearest to `text`, or nothing if none is near."""
    by_key = {name_key(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(name_key(text), by_key, n=1)
    return f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""


def find_label(levels: Sequence[str], text: str) -> int:
    """Return the position of a label, which may be spelled another way.

    Parameters
    ----------
    levels : sequence of str
    text : str

    Raises
    ------
    InputError
        If none of `levels` is meant.

    Examples
    --------
    >>> find_label(("no", "yes"), "TRUE")
    1
    """
    if (at := LabelIndex(levels).find(text)) < 0:
        raise InputError(
            f"There is no label {text!r}.{suggestion(text, levels)} "
            f"The labels are {listed(levels)}."
        )
    return at


def find_name(names: Sequence[str], wanted: str | int, option: str, noun: str = "column") -> int:
    """Return the index of the name, in any case, or the 1-based position that `option` gave."""
    text = tidy(str(wanted))
    if isinstance(wanted, str):
        if text in names:
            return names.index(text)
        alike = [index for index, name in enumerate(names) if name_key(name) == name_key(text)]
        if len(alike) > 1:
            raise InputError(f"{option} {text!r} could be {listed(names[i] for i in alike)}.")
        if alike:
            return alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    raise InputError(
        f"{option.removesuffix('=')}: there is no {noun} {text!r}.{suggestion(text, names)} "
        f"The {noun}s are {listed(names)} (positions 1 to {len(names)})."
    )


def find_names(names: Sequence[str], wanted: Iterable[str], option: str) -> list[int]:
    """Like `find_name` for several, each of which may be a list such as "a,b"."""
    keys = set(map(name_key, names))
    return [
        find_name(names, part, option)
        for item in wanted
        for part in ([item] if name_key(item) in keys else item.split(","))
    ]


def match_names(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Return where each of `wanted` stands in `names`. Exact spellings are paired first."""
    wanted = list(wanted)
    free = {name: index for index, name in enumerate(names)}
    found = {name: free.pop(name) for name in wanted if name in free}
    by_key = {name_key(name): index for name, index in reversed(free.items())}
    for name in wanted:
        if name not in found and name_key(name) in by_key:
            found[name] = by_key.pop(name_key(name))
    return found
