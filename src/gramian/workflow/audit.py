"""Choosing the rows and columns that a model learns from, and saying why not the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian.model.schema import Feature, Schema
from gramian.runtime.errors import InputError
from gramian.tables.cells import MAX_LEVELS, spread_sample
from gramian.tables.columns import is_id_name, is_person_name
from gramian.tables.labels import find_names, label_key
from gramian.tables.table import Column, Table
from gramian.tables.typing.inference import FEW_VALUES
from gramian.workflow.leaks import find_leaks

# Each level is a column of the prepared matrix.
MANY_LEVELS = 200

IDENTIFIES = "it identifies rows"

_FEWEST_GROUPS = 5

_STRONG_ID = re.compile(r"(?i:id$|^id)")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp)($|[\W_]))|[a-z]Date$")
_COUNTS_SOMETHING = re.compile(r"(?i)^(x\d*|t|n)$|time|year|month|week|day|hour|age|dose|period")


@dataclass(frozen=True, eq=False)
class Audit:
    """The data to learn from.

    Attributes
    ----------
    table, target, X, groups
        The rows that have a target: as read, their target, `schema.encode(table)`, and a code for
        each one's group (None without groups).
    left_out, leaks
        By column name: why it is not a feature, and why a feature looks like a copy of the target.
    """

    table: Table
    target: Column
    schema: Schema
    X: Any
    groups: np.ndarray | None
    left_out: dict[str, str]
    leaks: dict[str, str]


def audit_columns(
    table: Table,
    target: Column,
    *,
    drop: Sequence[str] = (),
    features: Sequence[str] = (),
    group: str | None = None,
    missing: Sequence[str] = (),
) -> Audit:
    """Choose the features. Columns named in `features` are used whatever they look like."""
    has_target = ~np.isnan(target.values)
    if not has_target.any():
        raise InputError(f"The target {target.name!r} has no values.")
    if not has_target.all():
        table, target = table.take(has_target), replace(target, values=target.values[has_target])
    if table.sparse is not None and (drop or features or group):
        raise InputError("LIBSVM text has no named columns for --drop, --features or --group.")
    grouping = None if group is None else table.find(group, "--group")
    left_out = _left_out(table, target, grouping, drop, features)
    used = [c for c in table.columns if c.name not in left_out and c.name != target.name]
    if not used and table.sparse is None:
        reasons = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:5])
        advice = " --features uses a column regardless." if left_out else ""
        raise InputError(f"No column is left to predict {target.name!r} from.{reasons}{advice}")
    if table.sparse is not None and not table.sparse.nnz:
        raise InputError(f"Every feature of {table.source} is 0, so there is nothing to learn.")
    schema = Schema(
        features=tuple(map(_feature, used)),
        target=target.name,
        target_is_number=table.find(target.name).kind == "number",
        file_columns=table.names,
        id_columns=tuple(
            name
            for name, why in left_out.items()
            if why == IDENTIFIES or is_id_name(name) or (grouping and name == grouping.name)
        ),
        missing=tuple(missing),
        sparse_width=0 if table.sparse is None else table.sparse.shape[1],
        first_index=table.first_index,
        sparse_used=None if table.sparse is None else np.unique(table.sparse.indices),
    )
    groups = None if grouping is None else group_codes(grouping)
    leaks = find_leaks(used, target) if len(used) > 1 else {}
    return Audit(table, target, schema, schema.encode(table), groups, left_out, leaks)


def likely_group(table: Table, target: Column, features: Sequence[str] = ()) -> str | None:
    """Name the identifier that recurs, if there is one, so that its rows can be kept together.

    A person's comes first, and of several the one with the most values.
    """
    used = {
        target.name,
        *(table.names[at] for at in find_names(table.names, features, "--features")),
    }
    ranks = {}
    for column in table.columns:
        if column.name not in used and is_id_name(column.name):
            sizes = np.unique(column.values[~np.isnan(column.values)], return_counts=True)[1]
            recurs = len(sizes) >= _FEWEST_GROUPS and sizes.max() > 1
            if (
                recurs
                and max(sizes.max(), column.missing) <= table.n_rows / 2
                and reason_to_leave_out(column) == IDENTIFIES
            ):
                ranks[column.name] = is_person_name(column.name), len(sizes)
    return max(ranks, key=ranks.__getitem__, default=None)


def _left_out(
    table: Table,
    target: Column,
    grouping: Column | None,
    drop: Sequence[str],
    features: Sequence[str],
) -> dict[str, str]:
    dropped = {table.names[at] for at in find_names(table.names, drop, "--drop")}
    chosen = {table.names[at] for at in find_names(table.names, features, "--features")}
    grouped = {grouping.name} if grouping else set()
    for option, names in {"--drop": dropped, "--features": chosen, "--group": grouped}.items():
        if target.name in names:
            raise InputError(f"{option} names the target, {target.name!r}.")
    reasons = {}
    for column in table.columns:
        if column.name in dropped:
            reasons[column.name] = "named in --drop"
        elif column.name in chosen or column.name == target.name:
            continue
        elif column.name in grouped:
            reasons[column.name] = "it gives the groups"
        elif chosen:
            reasons[column.name] = "not named in --features"
        elif reason := reason_to_leave_out(column, alone=len(table.columns) == 2):
            reasons[column.name] = reason
    return reasons


def reason_to_leave_out(column: Column, *, alone: bool = False) -> str | None:
    """Say why a column is no use as a feature. One that is `alone` is no mere row counter."""
    present = column.values[~np.isnan(column.values)]
    if not len(present):
        return "it has no values"
    if present.min() == present.max():
        return "it is constant" if len(present) == len(column.values) else "it has only one value"
    # Spreadsheets count days, and computers seconds: either way a recent date is a large number.
    counted_date = _DATE_NAME.search(column.name) and present.min() > 10_000
    if column.kind == "date" or counted_date:
        return "it holds dates or times"
    if is_person_name(column.name) and _holds_codes(column, present):
        return IDENTIFIES
    if column.kind == "number":
        return IDENTIFIES if _is_numeric_id(column.name, present, alone) else None
    distinct = len(np.unique(present))
    if is_id_name(column.name) and distinct > FEW_VALUES:
        return IDENTIFIES
    words = [len(level.split()) for level in spread_sample(column.levels)]
    if distinct == len(column.values) > 4 and np.mean(words) < 3:
        return IDENTIFIES
    if column.kind == "text":
        return "it is free text"
    return f"it has {distinct:,} categories" if distinct > MANY_LEVELS else None


def _holds_codes(column: Column, present: np.ndarray) -> bool:
    """Whether the values are like 7 or P07, as a study's subjects are and a school's are not."""
    numbered = (
        all(re.search(r"\d", level) for level in spread_sample(column.levels))
        and not (present % 1).any()
    )
    return numbered and len(np.unique(present)) >= _FEWEST_GROUPS


def _is_numeric_id(name: str, values: np.ndarray, alone: bool) -> bool:
    if (values != np.round(values)).any():
        return False
    low, high = values.min(), values.max()
    # These two are cheap to rule out, which spares most columns the sort below.
    counts_rows = len(values) >= 30 and len(values) <= high - low + 1 <= 1.02 * len(values)
    long_codes = len(values) >= 30 and low >= 1e7 and len(str(int(low))) == len(str(int(high)))
    if not (is_id_name(name) or counts_rows or long_codes):
        return False
    distinct = len(np.unique(values))
    if is_id_name(name):
        repeated_ids = distinct > FEW_VALUES and _STRONG_ID.search(name) is not None
        return repeated_ids or distinct >= 0.95 * len(values)
    return distinct == len(values) and not alone and not _COUNTS_SOMETHING.search(name)


def _feature(column: Column) -> Feature:
    if column.kind == "number":
        return Feature(column.name)
    levels = tuple(column.counts())
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {len(levels):,} categories; the limit is {MAX_LEVELS:,}."
        )
    return Feature(column.name, levels)


def group_codes(column: Column) -> np.ndarray:
    """Number the groups. Rows that name none might belong together, so they stay together."""
    values = column.values
    if column.kind != "number":  # a long list of IDs is kept as written, padding and all
        first: dict[str, int] = {}
        codes = [first.setdefault(label_key(level), at) for at, level in enumerate(column.levels)]
        values = column.lookup(codes, np.nan)
    return np.unique(values, return_inverse=True)[1]
