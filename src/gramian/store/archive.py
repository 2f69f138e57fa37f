"""The model file: a zip of JSON and `.npy` members, each under a checksum."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.store.file_kinds import MODEL
from gramian.store.output import FilePath, writing
from gramian.store.records import VERSION, restore
from gramian.store.values import Encoder, decode
from gramian.tables import limits

if TYPE_CHECKING:
    from gramian.model.model import Model

FORMAT = "gramian-model"
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 256 * 2**20

_MANIFEST, _MODEL = "manifest.json", "model.json"
# What reading a file's content can raise, if it is not what `save` wrote.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    np.ma.MAError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to a file that holds no code.

    A kernel model holds rows of its training data, so guard the file as you do the data.

    Parameters
    ----------
    model
        A model from `gramian fit`, a fitted Gramian estimator or search, or a `Pipeline` of a
        scikit-learn scaler and one of those.
    path : str or path
        An earlier model there is replaced, once the new file is whole.

    Raises
    ------
    ValueError
        If the model is not fitted, or holds a callable or a class that the format does not list;
        or if `path` holds a file that is not a model.

    Examples
    --------
    >>> import gramian, pathlib, tempfile
    >>> model = gramian.SVC().fit([[0], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gramian.save(model, f"{folder}/model.gramian")
    ...     [path.name for path in pathlib.Path(folder).iterdir()]
    ['model.gramian']
    """
    from sklearn.utils.validation import check_is_fitted

    if hasattr(model, "fit"):
        check_is_fitted(model)
    elif not _is_model(model):
        raise InputError(f"save takes a fitted model, then a path; got {type(model).__name__}.")
    write_archive(model, path)


def write_archive(value: Any, path: FilePath) -> None:
    encoder = Encoder()
    content = encoder.encode(value, type(value).__name__)
    checksums = {}
    with writing(path, MODEL) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in _members(content, encoder.arrays):
            archive.writestr(_entry(name), data)
            checksums[name] = hashlib.sha256(data).hexdigest()
        manifest = {"format": FORMAT, "version": VERSION, "written_by": version("gramian")}
        archive.writestr(_entry(_MANIFEST), json.dumps(manifest | {"sha256": checksums}, indent=1))
        _check_size(archive, os.fspath(path), MAX_BYTES)


def _members(content: Any, arrays: dict[str, np.ndarray]) -> Iterator[tuple[str, Any]]:
    yield _MODEL, json.dumps(content, indent=1, allow_nan=False).encode()
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, allow_pickle=False)
        yield name, buffer.getbuffer()


def _entry(name: str) -> zipfile.ZipInfo:
    """An entry with no date, so that the same model gives the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    return entry


def load(path: FilePath) -> Any:
    """Read a model written by `gramian.save` or `gramian fit`. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        A file from this release or any earlier one.

    Returns
    -------
    Model or estimator
        What was saved. A file from `gramian fit` gives a `Model`, which takes named columns.

    Raises
    ------
    ValueError
        If the file is not a model, or is cut, altered, oversized or of a newer format.

    Examples
    --------
    >>> import gramian, tempfile
    >>> sales = {"area": [50, 60, 80, 100], "price": [110, 130, 170, 210]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gramian.fit(sales, model="linear", task="regression").save(f"{folder}/sales.gramian")
    ...     model = gramian.load(f"{folder}/sales.gramian")
    >>> model.inputs
    [Input(name='area', kind='number', levels=None, low=50.0, high=100.0)]
    >>> model.predict({"area": 70}).round(6)
    array([150.])
    """
    name = os.fspath(path)
    with open(path, "rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise InputError(f"{name} is not a Gramian model file, as `gramian fit` writes.")
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(archive, name, os.fstat(file.fileno()).st_size)
                return _read(archive, name)
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{name} is cut short, damaged or altered ({error}).") from None


def load_model(path: FilePath) -> "Model":
    """Like `load`, for the commands, which need a model that knows its columns."""
    model = load(path)
    if not _is_model(model):
        raise InputError(
            f"{os.fspath(path)} holds a bare {type(model).__name__}, which does not say how to "
            "read a file. Use it from Python with gramian.load, or make a model with `gramian fit`."
        )
    return model


def _is_model(value: Any) -> bool:
    from gramian.model.model import Model

    return isinstance(value, Model)


def _check_size(archive: zipfile.ZipFile, name: str, packed: int) -> None:
    """Refuse by the declared sizes, past which `zipfile` never reads."""
    sizes = [member.file_size for member in archive.infolist()]
    text = sum(m.file_size for m in archive.infolist() if not m.filename.endswith(".npy"))
    if sum(sizes) > MAX_BYTES or text > MAX_JSON_BYTES:
        raise InputError(
            f"{name} is too large: a model file holds at most {MAX_BYTES // 2**30} GiB, "
            f"{MAX_JSON_BYTES // 2**20} MiB of it JSON."
        )
    try:
        limits.check_expansion(packed, sum(sizes))
    except InputError as error:
        raise InputError(f"{name} is too large: {error}") from None


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    names = archive.namelist()
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in names else {}
    if manifest.get("format") != FORMAT:
        raise InputError(f"{name} is not a Gramian model file.")
    if manifest["version"] > VERSION:
        raise InputError(
            f"{name} has format version {manifest['version']}, from a newer Gramian; this one "
            f"reads up to version {VERSION}. Upgrade with `pip install -U gramian`."
        )
    if manifest["version"] < 1 or sorted(names) != sorted([*manifest["sha256"], _MANIFEST]):
        raise ValueError("it does not match its manifest")

    def checked(member: str) -> bytes:
        data = archive.read(member)
        if hashlib.sha256(data).hexdigest() != manifest["sha256"][member]:
            raise ValueError(f"{member} does not match its checksum")
        return data

    arrays = {
        member: np.lib.format.read_array(io.BytesIO(checked(member)), allow_pickle=False)
        for member in names
        if member not in (_MANIFEST, _MODEL)
    }
    content = decode(json.loads(checked(_MODEL)), arrays.__getitem__)
    return restore(content, manifest["version"])
