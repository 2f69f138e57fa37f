"""The one way this package compiles a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numba import config, extending
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from gramian.runtime.code_cache import CodeCache

# Untyped, because a type checker would expect calls to pass the typing context as well.
intrinsic: Any = extending.intrinsic


def jit(
    function: Any = None, *, inline: bool = False, reorder: bool = False, brief: bool = False
) -> Any:
    """Compile `function` to serial machine code that releases the GIL and is cached on disk.

    `inline` marks a helper that only compiled code calls. `reorder` lets the compiler reorder
    sums, which it needs to vectorise them. NaN and infinity always keep their meaning. A `brief`
    function keeps the GIL, because waiting to get it back would take longer than the call.
    """
    if function is None:
        return partial(jit, inline=inline, reorder=reorder, brief=brief)
    options = {
        "nopython": True,
        "nogil": not brief,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "nsz"} if reorder else {"contract"},
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
    }
    compiled: Any = _AlwaysCompiled(function, targetoptions=options)
    if not inline:
        compiled._cache = CodeCache(function)
    return compiled


class _AlwaysCompiled(CPUDispatcher):
    """Ignores NUMBA_DISABLE_JIT, which users set for their own code: SIMD has no Python form."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            disabled = config.DISABLE_JIT  # type: ignore[attr-defined]
            config.DISABLE_JIT = 0  # type: ignore[attr-defined]
            try:
                return super().compile(signature)
            finally:
                config.DISABLE_JIT = disabled  # type: ignore[attr-defined]


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: Any) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        """Only the start of a compilation is news."""


@contextmanager
def on_first_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if anything inside the block has to be compiled."""
    with event.install_listener("numba:compile", _FirstCompilation(announce)):
        yield
