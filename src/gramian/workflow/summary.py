"""Sum up a table for the report."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from gramian.tables import Table
from gramian.workflow.results import DataSummary
from gramian.workflow.rows import Rows


def summarise(table: Table, rows: Rows, left_out: Mapping[str, str]) -> DataSummary:
    """Describe `table`, whose labelled rows are `rows`."""
    missing = {}
    if not sparse.issparse(rows.X):
        gaps = zip(
            rows.schema.names, np.isnan(np.asarray(rows.X)).sum(axis=0).tolist(), strict=True
        )
        missing = {name: count for name, count in gaps if count}
    return DataSummary(
        source=table.source,
        format=table.format,
        digest=table.digest(),
        rows=len(rows),
        features=rows.X.shape[1],
        duplicate_rows=table.duplicate_rows(),
        notes=tuple(table.notes),
        rows_without_target=table.n_rows - len(rows),
        missing=missing,
        left_out=dict(left_out),
        class_counts=tuple(rows.class_counts.tolist()),
    )
