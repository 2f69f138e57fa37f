"""What was understood of a file."""

from typing import Any

import numpy as np

from gramian.tables.notation import CLOCK, STOPWATCH
from gramian.tables.options import ReadOptions
from gramian.tables.reader import FilePath, read_table
from gramian.tables.table import Column
from gramian.tables.typing.context import FEW_VALUES
from gramian.workflow.audit import reason_to_leave_out

# A longer list of classes is no longer a balance that anyone reads.
LISTED_CLASSES = 50


def inspect_file(path: FilePath, options: ReadOptions, target: str | None = None) -> dict[str, Any]:
    """Describe a file in plain values. The target is the last column unless it is named."""
    table = read_table(path, options)
    answer = table.columns[-1] if target is None else table.find(target)
    columns = list(map(_describe, table.columns))
    for column, described in zip(table.columns, columns, strict=True):
        if column is not answer:
            described["left_out"] = reason_to_leave_out(
                column, alone=len(columns) == 2, all_kinds=True
            )
    summary = {
        "format": table.format,
        "header": table.has_header and table.sparse is None,
        "rows": table.n_rows,
        "duplicate_rows": table.duplicate_rows(),
        "columns": columns,
        "target": answer.name,
        "class_balance": _balance(answer),
        "notes": list(table.notes),
    }
    if table.sparse is not None:
        summary["sparse"] = {"features": table.sparse.shape[1], "nonzero": table.sparse.nnz}
    return summary


def _describe(column: Column) -> dict[str, Any]:
    described: dict[str, Any] = {
        "name": column.name,
        "type": column.kind,
        "missing": column.missing,
    }
    if column.notation.unit:
        described["unit"] = (
            "seconds" if column.notation.unit in (CLOCK, STOPWATCH) else column.notation.unit
        )
    present = column.values[~np.isnan(column.values)]
    if column.kind != "number":
        counts = column.counts()
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:3]
        return described | {"distinct": len(counts), "commonest": commonest}
    statistics: dict[str, Any] = {"mean": np.mean, "min": np.min, "max": np.max}
    return described | {
        key: float(f(present)) if len(present) else None for key, f in statistics.items()
    }


def _balance(target: Column) -> dict[str, int] | None:
    """Count the rows of each class, if the target looks like classes."""
    distinct = np.unique(target.values[~np.isnan(target.values)])
    if target.kind == "number":
        whole = bool((distinct == np.round(distinct)).all())
        most = min(LISTED_CLASSES if whole else FEW_VALUES, max(2, len(target.values) // 3))
    else:
        most = LISTED_CLASSES
    return target.counts() if 0 < len(distinct) <= most else None
