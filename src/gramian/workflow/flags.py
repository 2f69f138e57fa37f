"""Which rows a model's predictions deserve less trust for, and why."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.model.model import Model
from gramian.tables.labels import listed
from gramian.tables.table import Table

UNSEEN = "unseen category"
OUTSIDE = "far outside the training data"
FAR_ROW = "far from the training rows, though no single value is"
MOSTLY_GAPS = "most values are missing"


@dataclass
class Flags:
    """Counts of rows: by warning and column, by a warning about the whole row, and by gap."""

    of_cells: Counter[tuple[str, str]] = field(default_factory=Counter)
    of_rows: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)

    def add(self, model: Model, table: Table, X: Any) -> np.ndarray:
        """Count a table, which `X` encodes, and return each row's warning or an empty string."""
        schema = model.schema
        cells = {OUTSIDE: model.preprocessor.outside(X)}
        whole_rows = {}
        if schema.features:
            missing = np.isnan([column.values for column in schema.columns(table)]).T
            self.missing += Counter(dict(zip(schema.names, missing.sum(0).tolist(), strict=True)))
            cells[UNSEEN] = np.isnan(X) & ~missing
            whole_rows[MOSTLY_GAPS] = missing.mean(axis=1) > 0.5
        if model.region is not None:
            whole_rows[FAR_ROW] = model.region.is_far(X) & ~cells[OUTSIDE].any(axis=1)
        warnings = defaultdict(list)
        for kind, marked in cells.items():
            for row, names in _names_by_row(marked, schema.names).items():
                warnings[row].append(f"{kind} in {listed(names, 3)}")
                self.of_cells.update((kind, name) for name in names)
        for kind, marked in whole_rows.items():
            for row in np.flatnonzero(marked).tolist():
                warnings[row].append(kind)
                self.of_rows[kind] += 1
        texts = np.full(table.n_rows, "", object)
        texts[list(warnings)] = list(map("; ".join, warnings.values()))
        return texts


def _names_by_row(marked: Any, names: tuple[str, ...]) -> dict[int, list[str]]:
    found = defaultdict(list)
    for row, column in zip(*(places.tolist() for places in marked.nonzero()), strict=True):
        found[row].append(names[column])
    return found
