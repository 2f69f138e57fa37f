"""Choosing the rows and columns that a model learns from, and saying why not the others."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian.model.schema import Feature, Schema
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.cells import MAX_LEVELS
from gramian.tables.columns import is_id_name
from gramian.tables.labels import find_names
from gramian.tables.table import Column, Table
from gramian.workflow.groups import Grouping, group_codes
from gramian.workflow.identifiers import identifies_rows, is_prose
from gramian.workflow.leaks import find_leaks
from gramian.workflow.timeline import clock_beside

# Unless `all_kinds` are used, each level is a column of the prepared matrix.
MANY_LEVELS = 200

IDENTIFIES = "it identifies rows"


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
    group: str | Grouping | None = None,
    missing: Sequence[str] = (),
    all_kinds: bool = False,
) -> Audit:
    """Choose the features. Columns named in `features` are used whatever they look like.

    With `all_kinds`, the model can take dates, free text and categories of any number of levels.
    """
    has_target = ~np.isnan(target.values)
    if not has_target.any():
        raise InputError(f"The target {target.name!r} has no values.")
    if table.sparse is not None and (drop or features or group):
        options = f"{option('drop')}, {option('features')} or {option('group')}"
        raise InputError(f"LIBSVM text has no named columns for {options}.")
    if isinstance(group, str):
        column = table.find(group, option("group"))
        group = Grouping(column.name, group_codes(column))
    if not has_target.all():
        table = table.take(has_target)
        target = replace(target, values=target.values[has_target])
    left_out = _left_out(table, target, group, drop, features, all_kinds)
    used = [c for c in table.columns if c.name not in left_out and c.name != target.name]
    if not used and table.sparse is None:
        reasons = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:5])
        advice = f" {option('features')} uses a column regardless." if left_out else ""
        raise InputError(f"No column is left to predict {target.name!r} from.{reasons}{advice}")
    if table.sparse is not None and not table.sparse.nnz:
        raise InputError(f"Every feature of {table.source} is 0, so there is nothing to learn.")
    unused = {*left_out, target.name}
    schema = Schema(
        features=tuple(_feature(table, column, unused, all_kinds) for column in used),
        target=target.name,
        target_is_number=table.find(target.name).kind == "number",
        target_notation=target.notation,
        file_columns=table.names,
        id_columns=tuple(
            name
            for name, why in left_out.items()
            if why == IDENTIFIES or is_id_name(name) or (group and name == group.name)
        ),
        missing=tuple(missing),
        sparse_width=0 if table.sparse is None else table.sparse.shape[1],
        first_index=table.first_index,
        sparse_used=None if table.sparse is None else np.unique(table.sparse.indices),
    )
    groups = None if group is None else np.unique(group.codes[has_target], return_inverse=True)[1]
    leaks = find_leaks(used, target, groups) if len(used) > 1 else {}
    return Audit(table, target, schema, schema.encode(table), groups, left_out, leaks)


def _left_out(
    table: Table,
    target: Column,
    group: Grouping | None,
    drop: Sequence[str],
    features: Sequence[str],
    all_kinds: bool,
) -> dict[str, str]:
    dropped = {table.names[at] for at in find_names(table.names, drop, option("drop"))}
    chosen = {table.names[at] for at in find_names(table.names, features, option("features"))}
    grouped = {group.name} if group else set()
    for name, names in {"drop": dropped, "features": chosen, "group": grouped}.items():
        if target.name in names:
            raise InputError(f"{option(name)} names the target, {target.name!r}.")
    alone = len(table.columns) == 2
    reasons = {}
    for column in table.columns:
        if column.name in dropped:
            reasons[column.name] = f"named in {option('drop')}"
        elif column.name in chosen or column.name == target.name:
            continue
        elif column.name in grouped:
            reasons[column.name] = "it gives the groups"
        elif chosen:
            reasons[column.name] = f"not named in {option('features')}"
        elif reason := reason_to_leave_out(column, alone=alone, all_kinds=all_kinds):
            reasons[column.name] = reason
    return reasons


def reason_to_leave_out(
    column: Column, *, alone: bool = False, all_kinds: bool = False
) -> str | None:
    """Say why a column is no use as a feature. One that is `alone` is no mere row counter."""
    present = column.values[~np.isnan(column.values)]
    if not len(present):
        return "it has no values"
    if present.min() == present.max():
        return "it is constant" if len(present) == len(column.values) else "it has only one value"
    if column.kind == "date":
        return None if all_kinds else "it holds dates or times"
    if identifies_rows(column, alone=alone):
        return IDENTIFIES
    if column.kind == "text":
        if not is_prose(column):
            return "it holds names or codes that seldom repeat"
        return None if all_kinds else "it is free text"
    if column.kind == "number" or all_kinds:
        return None
    distinct = len(np.unique(present))
    return f"it has {distinct:,} categories" if distinct > MANY_LEVELS else None


def _feature(table: Table, column: Column, unused: Container[str], all_kinds: bool) -> Feature:
    name = column.name
    if column.kind == "number":
        return Feature(name, notation=column.notation)
    if all_kinds and column.kind == "date":
        clock = clock_beside(table, column)
        used = None if clock is None or clock.name in unused else clock.name
        return Feature(name, kind="date", notation=column.notation, clock=used)
    if (
        all_kinds
        and (column.kind == "text" or len(column.levels) > MANY_LEVELS)
        and is_prose(column)
    ):
        return Feature(name, kind="text", notation=column.notation)
    levels = tuple(column.counts())
    if len(levels) > MAX_LEVELS and not all_kinds:
        raise InputError(
            f"Column {name!r} has {len(levels):,} categories; the limit is {MAX_LEVELS:,}."
        )
    return Feature(name, levels, notation=column.notation)
