"""Parquet files, alone or a folder of them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import CellBatch, Cells, RawTable
from gramian.tables.formats.frames import polars_cells
from gramian.tables.labels import listed, tidy

BLOCK_CELLS = 2**22
_COLUMNS_AT_ONCE = 8


def open_parquet(where: Path | bytes, *, in_memory: bool) -> RawTable:
    """Open a file, its content, or a folder whose Parquet files have the same columns."""
    with _readable():
        if isinstance(where, bytes):
            scans = [pl.scan_parquet(io.BytesIO(where))]
        else:
            scans = [_scan(file, where) for file in (_files(where) if where.is_dir() else [where])]
        names = scans[0].collect_schema().names()
        for scan in scans:
            if odd := set(scan.collect_schema()) ^ set(names):
                raise InputError(f"only some of its files have the columns {listed(sorted(odd))}.")
        heights = [scan.select(pl.len()).collect().item() for scan in scans]
    if not names:
        raise InputError("it is empty.")
    limits.check_columns(len(names))
    if in_memory:
        limits.check_in_memory(n_cells=sum(heights) * len(names))

    def blocks(_: Sequence[bool]) -> Iterator[CellBatch]:
        done, step = 0, max(1000, BLOCK_CELLS // len(names))
        for scan, height in zip(scans, heights, strict=True):
            for start in range(0, height, step):
                columns = _read_columns(scan.slice(start, step), names)
                rows = len(columns[0].numbers)
                yield CellBatch(columns, np.arange(done + 1, done + rows + 1))
                done += rows
                progress.report("Reading", done, sum(heights))

    described = "Parquet" if len(scans) == 1 else f"{len(scans):,} Parquet files"
    return RawTable(described, list(map(tidy, names)), True, blocks, rows_hint=sum(heights))


def _read_columns(scan: pl.LazyFrame, names: Sequence[str]) -> list[Cells]:
    """Read a few columns at a time, because Polars holds their whole row group to slice it."""
    columns: list[Cells] = []
    step = max(_COLUMNS_AT_ONCE, len(names) // _COLUMNS_AT_ONCE)
    with _readable():
        places = {name: at for at, name in enumerate(scan.collect_schema())}
        for start in range(0, len(names), step):
            part = scan.select(pl.nth([places[name] for name in names[start : start + step]]))
            columns += map(polars_cells, part.collect().get_columns())
    return columns


def _files(folder: Path) -> list[Path]:
    """The data files under a folder. Spark and Dask start other names with a dot or `_`."""
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part[0] in "._" for part in file.relative_to(folder).parts)
    )
    if not files:
        raise InputError("it is a folder with no Parquet files in it.")
    return files


def _scan(file: Path, root: Path) -> pl.LazyFrame:
    """Scan one file, with a column for each folder named like `year=2024` below `root`."""
    scan = pl.scan_parquet(file.resolve(), glob=False, hive_partitioning=False)
    parts = (part.partition("=") for part in file.relative_to(root).parts[:-1])
    return scan.with_columns(pl.lit(value).alias(name) for name, _, value in parts if value)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"it is damaged or cut short ({cause}).") from None
