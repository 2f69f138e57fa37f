"""Telling what a column is for: it identifies rows, it is prose, or it measures something."""

import re

import numpy as np

from gramian.tables.columns import default_name, is_id_name, is_person_name
from gramian.tables.table import Column
from gramian.tables.typing.context import FEW_VALUES
from gramian.tables.words import spread_sample

FEWEST_PEOPLE = 5
# In fewer rows, numbers may be distinct or consecutive by chance.
_FEWEST_ROWS = 30
# A sweep seldom has more steps than this, or starts higher.
_LONGEST_SWEEP = 1000

_ENDS_IN_ID = re.compile(r"(?i:id$|^id)")
_CODE_NAME = re.compile(
    r"(?i)account|acct|phone|code|number|num$|ssn|serial|ref|ticket|invoice|order|record|case"
    r"|sample|row|obs|isbn|ean$|sku"
)
_QUANTITY_NAME = re.compile(
    r"(?i)^(x\d*|t|n)$|time|year|month|week|day|hour|minute|second|(?<![a-z])(age|temp)|dose"
    r"|speed|veloc|volt|current|angle|freq|wave|length|depth|height|width|size|dist|mass|weight"
    r"|load|conc|price|cost|amount|budget|revenue|income|salary|sales|population|level|percent"
    r"|period|press|cycle|epoch|step|[(\[].+[)\]]"
)


def identifies_rows(column: Column, *, alone: bool = False) -> bool:
    """Whether a column holds IDs. Its values must allow it; its name settles what they leave open.

    A column that stands `alone` beside the target is no mere row counter.
    """
    present = column.values[~np.isnan(column.values)]
    if is_person_name(column.name) and holds_codes(column):
        return len(np.unique(present)) >= FEWEST_PEOPLE
    if column.kind == "number":
        return not (present % 1).any() and _are_numeric_ids(column, present, alone)
    distinct = len(np.unique(present))
    if is_id_name(column.name) and distinct > FEW_VALUES:
        return True
    return distinct == len(column.values) > 4 and _words_per_cell(column) < 3


def holds_codes(column: Column) -> bool:
    """Whether the values are like 7 or P07, as a study's subjects are and a school's are not."""
    if column.kind == "number":
        return not np.nan_to_num(column.values % 1).any()
    return all(re.search(r"\d", level) for level in spread_sample(column.levels))


def is_prose(column: Column) -> bool:
    """Whether a column holds phrases or sentences, as against names, addresses or codes."""
    words = [word for level in spread_sample(column.levels) for word in level.split()]
    length = _words_per_cell(column)
    # Names and addresses have a few words, each with a capital or a digit.
    uncapitalised = np.mean([word[0].isalpha() and not word[0].isupper() for word in words or "A"])
    return bool(length >= 6 or (length >= 3 and uncapitalised >= 0.4))


def _words_per_cell(column: Column) -> float:
    return float(np.mean([len(level.split()) for level in spread_sample(column.levels) or [""]]))


def _are_numeric_ids(column: Column, values: np.ndarray, alone: bool) -> bool:
    name = column.name
    if column.notation.unit:
        return False
    if is_id_name(name):
        distinct = len(np.unique(values))
        recurring_ids = distinct > FEW_VALUES and _ENDS_IN_ID.search(name) is not None
        return recurring_ids or distinct >= 0.95 * len(values)
    if alone or len(values) < _FEWEST_ROWS or _QUANTITY_NAME.search(name):
        return False
    # Each test looks at the range first, which spares most columns a sort.
    return _counts_rows(name, values) or _are_long_codes(name, values)


def _counts_rows(name: str, values: np.ndarray) -> bool:
    """Consecutive numbers count the rows if they start as counts do; 20 to 79 is a sweep."""
    low, high = values.min(), values.max()
    if not len(values) <= high - low + 1 <= 1.02 * len(values):
        return False
    like_a_count = low == 0 or low % 100 == 1 or high >= _LONGEST_SWEEP
    return bool(like_a_count or _CODE_NAME.search(name)) and len(np.unique(values)) == len(values)


def _are_long_codes(name: str, values: np.ndarray) -> bool:
    """Large distinct numbers may as well be amounts, so something more must speak for codes."""
    low, high = values.min(), values.max()
    if low < 1000 or np.mean(values % 10 == 0) > 0.5:
        return False
    if name == default_name(0):  # where files without a header keep their IDs
        return bool(np.median(values) >= 1e5) and len(np.unique(values)) >= 0.9 * len(values)
    one_length = len(number := str(int(low))) == len(str(int(high)))
    shared_prefix = len(number) >= 7 and high - low < low / 100
    named = len(number) >= 5 and _CODE_NAME.search(name) is not None
    like_codes = one_length and (named or shared_prefix or len(number) >= 11)
    return bool(like_codes) and len(np.unique(values)) == len(values)
