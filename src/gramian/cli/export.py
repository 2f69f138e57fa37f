"""`gramian export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gramian.cli.console import notice, working


def export(
    model: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
) -> None:
    """Write a saved model as one ONNX graph, to run it without Python.

    The graph takes each column under its own name, and does all that gramian
    predict does to reach a prediction and its probabilities. It needs the extra
    that pip install "gramian[onnx]" gives.

    For example:
      gramian export wine.gramian -o wine.onnx

    Parameters
    ----------
    model
        A model file written by `gramian fit`.
    output
        The file to write. Default: the model's name with .onnx, in the current folder.
    """
    from gramian.store import load_model
    from gramian.store.file_kinds import ONNX
    from gramian.store.onnx import to_onnx
    from gramian.store.output import check_output

    output = output or Path(f"{model.stem}.onnx")
    check_output(output, ONNX, [model])
    with working():
        graph = to_onnx(load_model(model), output).graph
    count = len(graph.input)
    outputs = " and ".join(each.name for each in graph.output)
    notice(f"Wrote {output}, which takes {count:,} input{'s' * (count != 1)} and gives {outputs}.")
