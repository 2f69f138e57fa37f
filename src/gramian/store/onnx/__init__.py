"""Models as standard ONNX graphs, for runtimes without Python."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from gramian.runtime.errors import InputError
from gramian.store.file_kinds import ONNX
from gramian.store.output import FilePath, write

if TYPE_CHECKING:
    from onnx import ModelProto

    from gramian.model.model import Model

__all__ = ["to_onnx"]


def to_onnx(model: "Model", path: FilePath | None = None) -> "ModelProto":
    """Return a model from `gramian fit` as one ONNX graph, from raw columns to its answers.

    Each feature is an input under its own name, of shape `[rows, 1]`: a number is `double` with NaN
    for missing; a category or a date is `string` with "" for missing. The outputs are `prediction`
    and, for classes, `probabilities`, in the order of `classes_`. All arithmetic is float64.

    Parameters
    ----------
    model : Model
        As `gramian.fit(...).model` or `gramian.load` gives it.
    path : str or path, optional
        Where to write the graph as well. Only an earlier export is replaced.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        If the model reads free text or is larger than 2 GiB, or the extra `onnx` is not installed.

    Examples
    --------
    >>> import gramian
    >>> from onnxruntime import InferenceSession
    >>> sales = {"area": [50, 60, 80, 100], "price": [110, 130, 170, 210]}
    >>> graph = gramian.to_onnx(gramian.fit(sales, model="linear", task="regression").model)
    >>> session = InferenceSession(graph.SerializeToString())
    >>> session.run(["prediction"], {"area": [[70.0]]})[0].round(6)
    array([150.])
    """
    from gramian.model.model import Model

    if not isinstance(model, Model):
        raise InputError(
            f"to_onnx takes a model from gramian fit; got {type(model).__name__}. Of the result of "
            "gramian.fit, pass its .model. For an estimator, give gramian.to_sklearn(estimator) to "
            "skl2onnx."
        )
    if find_spec("onnx") is None:
        raise InputError('Writing ONNX needs an extra: pip install "gramian[onnx]".')
    from gramian.store.onnx.assembly import assemble

    proto = assemble(model)
    if path is not None:
        write(path, ONNX, proto.SerializeToString())
    return proto
