"""Parts of a report as files of their own, for a paper or for further analysis."""

import csv
import io

import numpy as np

from gramian.runtime.errors import InputError
from gramian.workflow.predict import spreadsheet_text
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
        safe = np.array([spreadsheet_text(label) for label in labels], object)
        columns |= {"actual": safe[test.actual], "prediction": safe[test.predicted]}
        names = [f"probability_{label}" for label in labels]
        columns |= dict(zip(names, test.predictions.outputs.T, strict=True))
    order = np.lexsort((columns["row"], columns["repeat"]))
    text = io.StringIO()
    # Quotes keep a label whole in a spreadsheet that splits on another character.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(zip(*(column[order].tolist() for column in columns.values()), strict=True))
    return text.getvalue().encode(errors="replace")


def figure_files(result: Result) -> dict[str, bytes]:
    """Return each figure as SVG and as PNG, by file name."""
    from gramian.report.figures import figures, image

    return {
        f"{plan.key}.{kind}": image(figure, kind)
        for plan, figure in figures(result)
        for kind in ("svg", "png")
    }
