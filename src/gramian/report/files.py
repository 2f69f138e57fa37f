"""Parts of a report as files of their own, for a paper or for further analysis."""

from pathlib import Path

import numpy as np

from gramian.runtime.errors import InputError
from gramian.store.file_kinds import FIGURE
from gramian.store.output import FilePath, together, write
from gramian.store.spreadsheet import csv_header, csv_rows
from gramian.workflow.results import Result


def predictions_csv(result: Result) -> bytes:
    """Return a line for each tested row in each repeat, from which every score can be redone."""
    test, labels = result.test, result.model.target.labels
    if test is None:
        raise InputError("The rows were too few for a test, so there are no predictions to write.")
    columns = {
        "row": test.numbers,
        "repeat": np.arange(len(test.actual)) // test.rows + 1,
        "fold": test.folds + 1,
        "actual": test.actual,
        "prediction": test.predicted,
    }
    if labels:
        texts = np.array(labels, object)
        columns |= {"actual": texts[test.actual], "prediction": texts[test.predicted]}
        names = [f"probability_{label}" for label in labels]
        columns |= dict(zip(names, test.predictions.outputs.T, strict=True))
    order = np.lexsort((columns["row"], columns["repeat"]))
    lines = csv_header(list(columns)) + csv_rows([column[order] for column in columns.values()])
    return lines.encode()


def write_figures(result: Result, folder: FilePath) -> None:
    """Write each figure into a folder, as SVG and as PNG."""
    from gramian.report.figures import figures, image

    Path(folder).mkdir(exist_ok=True)
    with together():
        for plan, figure in figures(result):
            for kind in ("svg", "png"):
                write(Path(folder, f"{plan.key}.{kind}"), FIGURE, image(figure, kind))
