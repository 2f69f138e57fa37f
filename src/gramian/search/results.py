"""Cells gathered into GridSearchCV's `cv_results_`."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from gramian.data.arrays import count
from gramian.search.cells import Cell
from gramian.search.job import SearchJob


def tabulate(
    job: SearchJob, candidates: list[dict[str, Any]], cells: list[list[Cell]]
) -> dict[str, Any]:
    """`cells` has a row for each candidate and a column for each fold."""
    results: dict[str, Any] = {}

    def add(name: str, values: list[list[float]], by_fold: bool) -> None:
        table = np.array(values, np.float64)
        if by_fold:
            results.update({f"split{k}_{name}": column for k, column in enumerate(table.T)})
        results[f"mean_{name}"] = table.mean(axis=1)
        results[f"std_{name}"] = table.std(axis=1)

    for name in "fit_time", "score_time":
        add(name, [[getattr(cell, name) for cell in row] for row in cells], by_fold=False)
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = candidates
    for metric in metrics_in(job, cells):
        for side in ("test", "train") if job.train_scores else ("test",):
            scores = [[getattr(c, side).get(metric, job.error_score) for c in row] for row in cells]
            add(f"{side}_{metric}", scores, by_fold=True)
            if side == "test":
                means = np.nan_to_num(results[f"mean_test_{metric}"], nan=-np.inf)
                better = np.searchsorted(np.sort(-means), -means)
                results[f"rank_test_{metric}"] = (better + 1).astype(np.int32)
    return results


def metrics_in(job: SearchJob, cells: list[list[Cell]]) -> list[str]:
    """The metrics' names. Those of a function that returns a dict show only in its results."""
    scored: Any = next((cell.test for row in cells for cell in row if cell.test), ["score"])
    return list(job.scoring.scorers if job.scoring.several else scored)


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> np.ma.MaskedArray:
    given = {k: candidate[name] for k, candidate in enumerate(candidates) if name in candidate}
    numbers = all(isinstance(value, int | float | np.number) for value in given.values())
    dtype = np.array(list(given.values())).dtype if numbers else object
    column = np.ma.MaskedArray(np.zeros(len(candidates), dtype), mask=True)
    for k, value in given.items():
        column[k] = value
    return column


def check_cells(cells: list[Cell]) -> None:
    """Tell the caller of fits that failed or stopped short, and of scores that failed."""
    failures = Counter(cell.fit_error for cell in cells if cell.fit_error)
    if failures:
        causes = "\n".join(f"{times} x {cause}" for cause, times in failures.most_common(5))
        if failures.total() == len(cells):
            raise ValueError(f"All the {len(cells)} fits failed:\n{causes}")
        message = f"{failures.total()} fits failed out of a total of {len(cells)}:\n{causes}"
        warnings.warn(message, FitFailedWarning, stacklevel=4)
    if unscored := [cell.score_error for cell in cells if cell.score_error]:
        message = f"Scoring failed for {len(unscored)} of {len(cells)} fits. {unscored[0]}"
        warnings.warn(message, stacklevel=4)
    if short := [cell.unconverged for cell in cells if cell.unconverged]:
        message = f"{len(short)} of {len(cells)} fits did not converge. {short[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def check_scores(table: dict[str, Any], cells: list[Cell], metrics: list[str]) -> None:
    """Raise unless one of `metrics` can rank the candidates; warn of any that it cannot rank."""
    scored = [name for name in metrics if any(name in cell.test for cell in cells)]
    means = [table[f"mean_test_{name}"] for name in scored]
    errors = [error for cell in cells for error in (cell.score_error, cell.fit_error) if error]
    if not any((mean > -np.inf).any() for mean in means):
        cause = errors[0] if errors else "The scorer gave NaN, as it may for a fold with one class."
        raise ValueError(f"No candidate has a valid score on every fold, so none is best. {cause}")
    if not errors and not np.isfinite(means).all():
        warnings.warn("One or more of the test scores are non-finite.", stacklevel=4)


def held_out_outputs(job: SearchJob, cells: list[Cell]) -> np.ndarray | None:
    """One candidate's output for each row from the fold that held it out; NaN if none did."""
    shapes = [cell.outputs.shape[1:] for cell in cells if cell.outputs is not None]
    if not shapes:
        return None
    outputs = np.full((count(job.X), *shapes[0]), np.nan)
    for split, cell in zip(job.splits, cells, strict=True):
        if cell.outputs is not None:
            outputs[split.test] = cell.outputs
    return outputs
