"""Naming a source's columns, and deciding what is asked of each."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.cells import Declared, RawTable
from gramian.tables.labels import find_names, listed, match_names, name_key, suggestion
from gramian.tables.notation import Notation
from gramian.tables.options import ReadOptions
from gramian.tables.typing.inference import ColumnSpec, Role

_PERSON_NAME = re.compile(
    r"(patient|subject|participant|respondent|person|donor|animal|student|customer|client|user)"
    r"[\W_]?(id|no\.?|nr\.?|num|number|code)?|mrn",
    re.IGNORECASE,
)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|no\.?|nr\.?)$|^id[\W_]|^#$|^unnamed: ?0$"
    r"|^((row|sample|record|case)[\W_]?)?(index|idx)$|^row[\W_]?names?$|^__index_level_\d__$"
    r"|^(sample|record|case|u?subj)id$)"
    r"|[a-z]I[Dd]$"
)


def is_id_name(name: str) -> bool:
    """Whether a column is named like `id`, `PassengerId` or `patient`."""
    return _ID_NAME.search(name) is not None or is_person_name(name)


def is_person_name(name: str) -> bool:
    """Whether a column is named like `patient`, `Subject no.` or `customer_id`."""
    return _PERSON_NAME.fullmatch(name) is not None


def default_name(index: int) -> str:
    return f"column{index + 1}"


def unique_names(names: Sequence[str], notes: list[str]) -> list[str]:
    """Name the unnamed columns by position, and number the names that repeat."""
    taken, given = set(names), {}
    for index, name in enumerate(names):
        if not name or name in given:
            numbered = (f"{name or default_name(index)}_{n}" for n in itertools.count(2))
            choices = itertools.chain([] if name else [default_name(index)], numbered)
            name = next(choice for choice in choices if choice not in taken)
            taken.add(name)
            if names[index]:
                notes.append(f"Column {index + 1} repeats a name and is called {name!r}.")
        given[name] = index
    return list(given)


@dataclass(frozen=True)
class Expected:
    """What a model knows about the files it is given.

    Attributes
    ----------
    columns
        The columns of the file it was fitted on, in order.
    required, optional
        The columns to read, and how. Of the others only those named like an ID are read.
    notations
        How those columns were written in training.
    """

    columns: Sequence[str]
    target: str
    required: Mapping[str, Role]
    optional: Mapping[str, Role]
    notations: Mapping[str, Notation] = field(default_factory=dict)

    def match(self, names: Sequence[str], has_header: bool, notes: list[str]) -> dict[str, int]:
        """Return the position of each column that the model knows, or name what is missing."""
        found = match_names(names, self.columns) if has_header else {}
        absent = [name for name in self.required if name not in found]
        if not absent:
            return found
        unnamed = all(name == default_name(index) for index, name in enumerate(self.columns))
        if has_header and (found or not unnamed):
            spare = [name for index, name in enumerate(names) if index not in found.values()]
            raise InputError(
                f"it lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model "
                f"needs.{suggestion(absent[0], spare)}"
            )
        # Row labels, as pandas writes them, must not shift the columns that go by position.
        places = [at for at, name in enumerate(names) if not (has_header and is_id_name(name))]
        order = self.order_of(len(places))
        if order is None:
            raise InputError(
                f"it has {len(places):,} columns and no names to match them by. The model needs "
                f"{listed(self.required)}: give {len(self.required):,} columns in that order, "
                f"or all {len(self.columns):,} that it was fitted on."
            )
        if not unnamed:
            notes.append(f"There is no header, so the columns are taken as {listed(order)}.")
        elif self.target in order and self.target not in self.optional:
            position = places[order.index(self.target)] + 1
            notes.append(f"Column {position} is taken to hold the answers, and is not used.")
        return dict(zip(order, places, strict=True))

    def order_of(self, width: int) -> Sequence[str] | None:
        """Return the columns that `width` unnamed ones must be."""
        without_target = [name for name in self.columns if name != self.target]
        orders = (self.columns, without_target, list(self.required))
        return next((order for order in orders if len(order) == width), None)


def plan_columns(
    raw: RawTable, blank: Sequence[bool], options: ReadOptions, expected: Expected | None
) -> dict[int, ColumnSpec]:
    """Return what is asked of each column to read, by its position in `raw`.

    A column that is `blank` and has no name is no column, unless a model expects one there.
    """
    present = [i for i, name in enumerate(raw.names) if name or not blank[i]]
    if expected and not raw.has_header and expected.order_of(len(raw.names)):
        present = list(range(len(raw.names)))
    if not present:
        raise InputError("it is empty.")
    names = [raw.names[i] for i in present]
    if raw.has_header and not names[0] and "index" not in names:
        names[0] = "index"  # pandas and R write their row labels first, under no name
    names = unique_names(names, raw.notes)
    declared = [raw.declared.get(at, Declared()) for at in present]
    if expected is None:
        specs = _as_told(names, declared, options)
    else:
        specs = _as_expected(names, declared, expected, raw)
    return {present[i]: spec for i, spec in specs.items()}


def _as_told(
    names: Sequence[str], declared: Sequence[Declared], options: ReadOptions
) -> dict[int, ColumnSpec]:
    roles: dict[int, Role] = {i: "category" for i, said in enumerate(declared) if said.categorical}
    roles |= dict.fromkeys(find_names(names, options.numeric, option("numeric")), "number")
    roles |= dict.fromkeys(
        find_names(names, options.categorical, option("categorical")), "category"
    )
    roles |= dict.fromkeys(find_names(names, options.drop, option("drop")), "verbatim")
    return {i: ColumnSpec(name, roles.get(i, "infer"), declared[i]) for i, name in enumerate(names)}


def _as_expected(
    names: Sequence[str], declared: Sequence[Declared], expected: Expected, raw: RawTable
) -> dict[int, ColumnSpec]:
    known = {i: name for name, i in expected.match(names, raw.has_header, raw.notes).items()}
    roles = {**expected.optional, **expected.required}
    asked = set(map(name_key, expected.optional))
    specs = {}
    for i, name in enumerate(names):
        if known.get(i) in roles:
            notation = expected.notations.get(known[i], Notation())
            specs[i] = ColumnSpec(known[i], roles[known[i]], declared[i], notation)
        elif name_key(name) in asked or (i not in known and is_id_name(name)):
            specs[i] = ColumnSpec(name, "verbatim", declared[i])
    return specs
