"""The files that `fit` and `evaluate` write."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gramian.cli.app import command_line
from gramian.runtime.errors import InputError
from gramian.store.output import FilePath, check_output, writing

if TYPE_CHECKING:
    from gramian.workflow.results import Result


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
            if kind != "figures" or not path.is_dir():
                check_output(path, inputs, flag)
            if (other := taken.setdefault(path.resolve(), flag)) != flag:
                raise InputError(f"{flag} and {other} both name {path}; give each its own file.")

    def write(self, result: "Result") -> None:
        """Write every output. All are made first, so that a failure leaves none of them new."""
        from gramian.report.files import figure_files, predictions_csv
        from gramian.store import save

        contents = {}
        if self.report is not None:
            from gramian.report.page import render

            contents[self.report] = render(result, command_line.get()).encode(errors="replace")
        if self.predictions is not None:
            contents[self.predictions] = predictions_csv(result)
        if self.figures is not None:
            contents |= {self.figures / name: image for name, image in figure_files(result).items()}
            self.figures.mkdir(exist_ok=True)
        if self.model is not None:
            save(result.model, self.model)
        for path, content in contents.items():
            with writing(path) as file:
                file.write(content)
