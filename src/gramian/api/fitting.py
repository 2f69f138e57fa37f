"""From a file or a frame, and options as people write them, to a tested model."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from gramian.api.result import FitResult
from gramian.runtime.stages import plain_lines
from gramian.tables import ReadOptions, as_table
from gramian.workflow.fit import fit_file, fit_table
from gramian.workflow.settings import Settings, settings_from

_READING = [field.name for field in fields(ReadOptions) if field.name != "drop"]
_FITTING = [field.name for field in fields(Settings) if not field.name.startswith(("find", "star"))]


def fit(
    data: Any, target: str | None = None, *, verbose: bool = False, **options: Any
) -> FitResult:
    """Make a model of a table, and test it on rows that it has not seen, as `gramian fit` does.

    Nothing is written until the result's `save` or `report` is called.

    Parameters
    ----------
    data : path, DataFrame or dict of columns
        Any file that the command reads, or a pandas or Polars frame.
    target : str, optional
        The column to predict. By default the last.
    verbose : bool, default=False
        Whether a long job prints its progress, with the time left, to stderr.
    **options
        The command's options, with underscores for hyphens: `model="linear"`, `positive=">=6"`,
        `drop=["id"]`, `C=[1, 10]`, `costs=(5, 1)`, `time_limit=30`, `missing=[-200]`,
        `day_first=True`. A flag that starts with `--no-` is False: `group=False`, `time=False`,
        `header=False`. `report=False` skips the work that only the report needs.

    Returns
    -------
    FitResult
        With the `model`, its `scores` and `cautions`. A notebook shows it as the report.

    Raises
    ------
    ValueError
        If the data or an option cannot be used. The message names the cause.

    Examples
    --------
    >>> import gramian
    >>> from sklearn.datasets import load_diabetes
    >>> patients = load_diabetes(as_frame=True).frame
    >>> result = gramian.fit(patients, target="target", model="linear")
    >>> round(result.scores["r2"].value, 1)
    0.5
    >>> result.model.predict(patients.head(2)).round().tolist()
    [206.0, 68.0]
    """
    _refuse_unknown(options)
    is_file = isinstance(data, str | os.PathLike)
    given = {"target": target} | options
    arguments = [f"{name}={value!r}" for name, value in given.items() if value is not None]
    call = f"gramian.fit({', '.join([repr(os.fspath(data)) if is_file else 'data', *arguments])})"
    read: dict[str, Any] = {name: given.pop(name) for name in _READING if name in given}
    reading, settings = ReadOptions(**read), settings_from(**given)
    with plain_lines(lambda line: print(line, file=sys.stderr)) if verbose else nullcontext():
        if is_file:
            return FitResult(fit_file(os.fspath(data), reading, settings), call, [data])
        table = as_table(data, replace(reading, drop=settings.drop))
        return FitResult(fit_table(table, settings, reading.missing), call)


def _refuse_unknown(names: Iterable[str]) -> None:
    known = _READING + _FITTING
    for name in names:
        if name not in known:
            close = "".join(f" Did you mean {word}?" for word in get_close_matches(name, known, 1))
            raise TypeError(f"fit() has no option {name!r}.{close}")
