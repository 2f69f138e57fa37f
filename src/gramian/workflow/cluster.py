"""Hand the search to a Dask cluster that the user has named."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from gramian.runtime.errors import InputError
from gramian.runtime.options import option

_CONNECT_SECONDS = 4


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Run the block's searches on the workers of the scheduler at `address`, or here if None."""
    if address is None:
        yield
        return
    if not address.strip():  # Dask would take this as leave to find or start a cluster
        raise InputError(f"{option('scheduler')} needs an address, such as tcp://HOST:8786.")
    try:
        from distributed import Client, rpc
    except ImportError as error:
        raise InputError(
            f"{option('scheduler')} needs Dask. Install gramian with its dask extra, gramian[dask]."
        ) from error

    async def greet() -> None:
        # The client's own timeout does not cover a port that accepts and then stays silent.
        async with asyncio.timeout(_CONNECT_SECONDS), rpc(address) as scheduler:
            await scheduler.identity()

    try:
        asyncio.run(greet())
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {str(error) or 'it does not answer'}. "
            f"Check that `dask scheduler` runs there, or leave out {option('scheduler')} to work "
            "locally."
        ) from error
    except MemoryError as error:  # Dask took a foreign reply's first bytes for its length
        raise InputError(
            f"What answers at {address} is not a Dask scheduler. Is that its dashboard's port?"
        ) from error
    with client:
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {address} has no workers.")
        with joblib.parallel_config(backend="dask"):
            yield
