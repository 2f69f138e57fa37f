"""`gramian predict`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from gramian.cli.arguments import NO_OPTIONS, DataFile, ReadFlags, Share
from gramian.cli.console import notice, show, to_stdout, working

if TYPE_CHECKING:
    from gramian.workflow.predict import Predicted

LISTED_WARNINGS = 10


def predict(
    model: Path,
    data: DataFile,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    keep: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    interval: Share = None,
    explain: bool = False,
    reading: ReadFlags = NO_OPTIONS,
) -> None:
    """Write a saved model's predictions for a table, as CSV.

    Columns are matched by name, in any order. Each input row gives one output
    row, in order: its ID columns, the prediction, each class's probability, and
    a warning if it has an unseen category, is mostly gaps, or lies far from the
    training data.

    For example:
      gramian predict wine.gramian new-wines.csv -o predictions.csv

    Parameters
    ----------
    model
        A model file written by `gramian fit`.
    data
        CSV, TSV, aligned text, xlsx, Parquet or LIBSVM text, perhaps gzipped; - is standard input.
    output
        The CSV file to write. Default: standard output.
    keep
        A column to copy to the output, besides the ID columns. May be repeated.
    interval
        For a number, add the columns lower and upper, between which this share of the true values
        lie, such as 0.9.
    explain
        Add the three columns that moved each prediction most, and by how much.
    """
    from gramian.store import load_model
    from gramian.store.file_kinds import PREDICTIONS
    from gramian.store.output import check_output
    from gramian.workflow.predict import predict_file
    from gramian.workflow.reasons import effect_units
    from gramian.workflow.settings import check_share

    check_share("interval", interval)
    if output is not None:
        check_output(output, PREDICTIONS, [model, data])
    fitted = load_model(model)
    with working(), _destination(output) as write:
        predicted = predict_file(
            fitted, data, write, reading, keep, interval=interval, explain=explain
        )
    for line in _remarks(predicted):
        notice(line)
    if fitted.decision_rule:
        notice(fitted.decision_rule)
    if explain:
        notice(effect_units(fitted))
    if output is not None:
        notice(f"Wrote {_rows(predicted.rows)} to {output}.")


@contextmanager
def _destination(output: Path | None) -> Iterator[Callable[[str], Any]]:
    from gramian.store.file_kinds import PREDICTIONS
    from gramian.store.output import writing

    if output is not None:
        with writing(output, PREDICTIONS) as file:
            yield lambda text: file.write(text.encode())
    elif sys.stdout.isatty():
        yield lambda text: show(text.removesuffix("\n"))
    else:
        yield _write_to_stdout


def _write_to_stdout(text: str) -> None:
    with to_stdout():
        sys.stdout.buffer.write(text.encode())


def _remarks(predicted: "Predicted") -> Iterator[str]:
    yield from predicted.notes
    for (kind, column), count in predicted.flags.of_cells.most_common(LISTED_WARNINGS):
        yield f"Warning: column {column!r}, {_rows(count)}: {kind}."
    for kind, count in predicted.flags.of_rows.items():
        yield f"Warning: {_rows(count)}: {kind}."
    for column, count in predicted.flags.missing.most_common(LISTED_WARNINGS):
        yield f"Column {column!r} is missing in {_rows(count)}; the training average stands in."


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
