"""The sizes past which a file is refused."""

from gramian.runtime.errors import InputError
from gramian.runtime.options import option

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 10_000_000
MAX_LINE_BYTES = 16 * 2**20
# These two bind a table that is held in memory. Reading in chunks has neither.
MAX_BYTES = 8 * 2**30
MAX_CELLS = 1_000_000_000
# Real tables shrink 3 to 50 times. Below the floor, any ratio is harmless.
MAX_EXPANSION = 500
EXPANSION_FLOOR = 64 * 2**20


def check_columns(count: int, limit: int = MAX_COLUMNS) -> None:
    if count > limit:
        raise InputError(f"it has {count:,} columns; the limit is {limit:,}.")


def check_in_memory(n_bytes: int = 0, n_cells: int = 0) -> None:
    if n_bytes > MAX_BYTES or n_cells > MAX_CELLS:
        raise InputError(
            f"it is too large to hold in memory; the limit is {MAX_BYTES // 2**30} GiB or "
            f"{MAX_CELLS:,} cells. Fitting with {option('model', 'linear')} and predicting read "
            "larger text and Parquet files in chunks."
        )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_FLOOR, MAX_EXPANSION * packed):
        raise InputError(
            f"it unpacks to more than {MAX_EXPANSION} times its size, which is the limit."
        )
