"""The files that `fit` and `evaluate` write."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gramian.cli.app import command_line
from gramian.runtime.errors import InputError
from gramian.store import file_kinds
from gramian.store.output import FilePath, check_output, together, write

if TYPE_CHECKING:
    from gramian.workflow.results import Result


_KINDS = {
    "model": file_kinds.MODEL,
    "report": file_kinds.REPORT,
    "predictions": file_kinds.TEST_PREDICTIONS,
    "figures": file_kinds.FIGURE,
}


class Files(NamedTuple):
    """Where each output goes; None where it is not wanted. `figures` is a folder."""

    model: Path | None
    report: Path | None
    predictions: Path | None
    figures: Path | None

    def check(self, inputs: Sequence[FilePath]) -> None:
        """Refuse, before any work is done, outputs that cannot be written or would lose data."""
        taken: dict[Path, str] = {}
        for kind, path in self._asdict().items():
            if path is None:
                continue
            flag = "--output" if kind == "model" else f"--{kind}"
            if (other := taken.setdefault(path.resolve(), flag)) != flag:
                raise InputError(f"{flag} and {other} both name {path}; give each its own file.")
            if kind == "figures" and path.is_file():
                raise InputError(f"{flag} {path} is a file; give a folder.")
            if kind != "figures" or not path.is_dir():
                check_output(path, _KINDS[kind], inputs, flag)

    def write(self, result: "Result") -> None:
        """Write every output. A failure or an interruption leaves all the earlier ones."""
        from gramian.report.files import predictions_csv, write_figures
        from gramian.store import save

        with together():
            if self.model is not None:
                save(result.model, self.model)
            if self.report is not None:
                from gramian.report.page import render

                page = render(result, command_line.get())
                write(self.report, file_kinds.REPORT, page.encode(errors="replace"))
            if self.predictions is not None:
                write(self.predictions, file_kinds.TEST_PREDICTIONS, predictions_csv(result))
            if self.figures is not None:
                write_figures(result, self.figures)
