"""How a message names an option: as a flag on the command line, as a keyword in Python."""

from collections.abc import Iterator
from contextlib import contextmanager

# For the whole process, not a ContextVar: messages are also written in worker threads.
_as_flags = False


def option(name: str, value: object = None) -> str:
    """Spell an option, perhaps with a value, the way the user has to give it.

    Examples
    --------
    >>> option("pad_rows"), option("header", False), option("decimal", ",")
    ('pad_rows=', 'header=False', "decimal=','")
    >>> with spelled_as_flags():
    ...     option("pad_rows"), option("header", False), option("decimal", ",")
    ('--pad-rows', '--no-header', '--decimal ,')
    """
    if not _as_flags:
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    return f"--{flag}" if value is None or value is True else f"--{flag} {value}"


@contextmanager
def spelled_as_flags() -> Iterator[None]:
    """Inside the block, `option` gives the command line's spelling."""
    global _as_flags
    before = _as_flags
    _as_flags = True
    try:
        yield
    finally:
        _as_flags = before
