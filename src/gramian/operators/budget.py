"""The memory that kept kernel values may take."""

from typing import Any
from weakref import finalize


class MemoryBudget:
    """A number of bytes, which come back when the object that holds them is freed."""

    def __init__(self, memory: float) -> None:
        self._entries = [memory]

    @property
    def left(self) -> float:
        return sum(self._entries)

    def lend(self, holder: Any, size: int) -> None:
        """Count `size` bytes as spent for as long as `holder` lives."""
        self._entries.append(-size)
        finalize(holder, self._entries.remove, -size)
