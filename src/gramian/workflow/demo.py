"""The data set that `gramian demo` runs on."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from gramian.runtime.errors import InputError
from gramian.store.file_kinds import file_kind
from gramian.store.output import write

CREDIT = "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian."


def write_tumours(path: Path) -> None:
    """Write the data as CSV, with the diagnosis last. A different file at `path` is left alone."""
    tumours = load_breast_cancer()
    rows = zip(tumours.data.tolist(), tumours.target_names[tumours.target], strict=True)
    lines = [[*tumours.feature_names, "diagnosis"], *([*row, label] for row, label in rows)]
    content = "".join(",".join(map(str, line)) + "\n" for line in lines).encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists and is not the demo's data. Name another --folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        write(path, file_kind("the demo's data", rb"mean radius,"), content)
