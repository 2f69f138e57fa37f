"""Machine code on disk: one file for each function, signature and processor, under a checksum.

Numba's own cache watches only the file that defines a function, fails on a damaged entry, and
keeps an index that processes can overwrite for each other. Here an entry's name says all that the
code depends on, so there is no index and nothing to go stale.
"""

import hashlib
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult

from gramian.runtime.fingerprint import fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class CodeCache(caching.NullCache):
    """The stored versions of one function, in the folder where Numba would keep them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._fingerprint = fingerprint(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled function, or None if no whole entry holds it."""
        context.refresh()
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the compiled function, and delete the entries made from other source."""
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError):  # a full or read-only disk costs only a later compilation
            path = self._path(signature, compiled.codegen)
            for entry in path.parent.glob(f"{self._name}-*.nbc"):
                if self._fingerprint not in entry.name:
                    entry.unlink(missing_ok=True)
            unfinished = path.with_suffix(f".{secrets.token_hex(4)}.nbc")
            unfinished.write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(unfinished, path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        try:
            folder = caching.CompileResultCacheImpl(self._function).locator.get_cache_path()
        except RuntimeError as error:
            raise OSError("no cache folder is writable") from error
        versions = numba.__version__, sys.implementation.cache_tag
        variant = repr((versions, codegen.magic_tuple(), _described(signature)))
        digest = hashlib.sha256(variant.encode()).hexdigest()[:16]
        return Path(folder, f"{self._name}-{self._fingerprint}-{digest}.nbc")


def _described(argument: Any) -> Any:
    """A Numba type as text, with the home and the fields of each named tuple, which `str` omits."""
    parts = argument if isinstance(argument, tuple | list) else getattr(argument, "types", None)
    if parts is None:
        return str(argument)
    record = getattr(argument, "instance_class", None)
    named = record and (record.__module__, record.__qualname__, record._fields)
    return named, [_described(part) for part in parts]
