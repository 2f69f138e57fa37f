"""Handling the signals that end a process, for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# By default these end Python at once, without running any `finally`. Windows has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def before_termination(clean_up: Callable[[], None]) -> Iterator[None]:
    """Call `clean_up` if a signal is about to end the process. A program's own handlers stay."""

    def terminate(number: int, _: Any) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    unhandled = [number for number in _TERMINATING if signal.getsignal(number) == signal.SIG_DFL]
    with _handling(unhandled, terminate):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and requests to end the process until the block is over."""
    received: list[int] = []
    # A handler that was not set from Python reads as None, and could not be put back.
    numbers = [n for n in (signal.SIGINT, *_TERMINATING) if signal.getsignal(n) is not None]
    try:
        with _handling(numbers, lambda number, _: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
