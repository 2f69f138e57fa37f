"""What `gramian.fit` returns."""

import html
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from gramian.model.model import Model
from gramian.report import text
from gramian.report.files import predictions_csv, write_figures
from gramian.report.record import as_record
from gramian.stats.intervals import Estimate
from gramian.store import save
from gramian.store.file_kinds import MODEL, REPORT, TEST_PREDICTIONS
from gramian.store.output import FilePath, check_output, write
from gramian.workflow.results import Result


class FitResult:
    """A tested model with its report. `gramian.fit` makes one.

    Printed, it gives what the command prints. A notebook shows it as the report.

    Parameters
    ----------
    result : Result
        All that the job found.
    call : str
        How to reproduce it, for the report to show.
    inputs : sequence of paths
        The files that were read, which are never written over.

    Examples
    --------
    >>> import gramian
    >>> from sklearn.datasets import load_diabetes
    >>> result = gramian.fit(load_diabetes(as_frame=True).frame, model="linear")
    >>> result.to_dict()["split"]["method"]
    'cv'
    """

    def __init__(self, result: Result, call: str, inputs: Sequence[FilePath] = ()) -> None:
        self._result = result
        self._call = call
        self._inputs = inputs

    @property
    def model(self) -> Model:
        """The model of all the rows."""
        return self._result.model

    @property
    def scores(self) -> dict[str, Estimate]:
        """Each test score's `value`, with the `low` and `high` ends of its 95% interval."""
        return {} if self._result.test is None else self._result.test.scores

    @property
    def cautions(self) -> tuple[str, ...]:
        """What to be careful about."""
        return self._result.cautions

    def to_dict(self) -> dict[str, Any]:
        """Return what `gramian fit --json` prints, with NaN for its null figures."""
        return as_record(self._result)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `gramian.load` and the commands read."""
        check_output(path, MODEL, self._inputs, "save:")
        save(self.model, path)

    def report(self, path: FilePath) -> None:
        """Write the report, as one HTML file."""
        check_output(path, REPORT, self._inputs, "report:")
        write(path, REPORT, self._page.encode(errors="replace"))

    def save_predictions(self, path: FilePath) -> None:
        """Write each tested row's prediction, by a model that never saw it, as a CSV file."""
        check_output(path, TEST_PREDICTIONS, self._inputs, "save_predictions:")
        write(path, TEST_PREDICTIONS, predictions_csv(self._result))

    def save_figures(self, folder: FilePath) -> None:
        """Write each figure of the report into a folder, as SVG and as PNG."""
        write_figures(self._result, folder)

    def __repr__(self) -> str:
        careful = (f"Careful: {caution}" for caution in self.cautions)
        return "\n".join([*text.notes(self._result), *text.lines(self._result), *careful])

    def _repr_html_(self) -> str:
        # A frame of its own keeps the report's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="Gramian report" srcdoc="{html.escape(self._page)}" '
            'style="width: 100%; height: 48rem; border: 0"></iframe>'
        )

    @cached_property
    def _page(self) -> str:
        from gramian.report.page import render

        return render(self._result, self._call)
