"""The stages of a long job as its user sees them: a title, a share done, and the time left."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from gramian.runtime import progress

# Plain lines start after the first of these many seconds. The pause then grows, up to the second.
_FIRST_PAUSE, _LONGEST_PAUSE = 3.0, 30.0
_PAUSE_GROWTH = 1.3
_SECONDS_TO_ESTIMATE = 0.5  # a rate measured over less is mostly noise


def step(stage: str) -> AbstractContextManager[None]:
    """Report a stage of unknown length, and mute the reports of its many parts inside the block."""
    progress.report(stage, 0, 0)
    return progress.listening(None)


class StageStatus(NamedTuple):
    """Where a job stands. `share` and `seconds_left` are of this stage, and None if not known."""

    title: str
    share: float | None
    seconds_left: float | None

    @property
    def time_left(self) -> str:
        """The time left in words, or nothing."""
        return "" if self.seconds_left is None else f"about {_duration(self.seconds_left)} left"


class Gauge:
    """Turns progress reports, from any thread, into a share that never falls under one title."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._stage = "starting"
        self._round = 1
        self._start = self._done = self._total = 0.0
        self._first = self._latest = (clock(), 0.0)  # a time in this round, and the work then done

    def take(self, stage: str, done: float, total: float) -> None:
        """Take a report, as a listener of `progress` does. A `total` of 0 means unknown."""
        with self._lock:
            if stage != self._stage or total < self._total:
                self._stage = stage
                self._round = 1
                self._start = self._done = 0
                self._first = self._clock(), done
            elif total > self._total > 0:  # more work was found, as when a search widens its grid
                self._round += 1
                self._start = self._done
                self._first = self._clock(), done
            self._done = max(self._done, done)
            self._total = total
            self._latest = self._clock(), self._done

    def read(self) -> StageStatus:
        """Say where the job stands now."""
        with self._lock:
            title = self._stage[:1].upper() + self._stage[1:]
            title += f", round {self._round}" * (self._round > 1)
            if self._total <= self._start:
                return StageStatus(title, None, None)
            share = (self._done - self._start) / (self._total - self._start)
            (began, done_then), (reported, done) = self._first, self._latest
            if done <= done_then or reported - began < _SECONDS_TO_ESTIMATE:
                return StageStatus(title, share, None)
            ends = reported + (self._total - done) * (reported - began) / (done - done_then)
            return StageStatus(title, share, ends - self._clock() if ends > self._clock() else None)


@contextmanager
def plain_lines(write: Callable[[str], None]) -> Iterator[None]:
    """Inside the block, now and then `write` a line on the job's progress; none for a quick job."""
    gauge = Gauge()
    started = time.monotonic()
    finished = threading.Event()

    def tell() -> None:
        pause = _FIRST_PAUSE
        while not finished.wait(pause):
            reading = gauge.read()
            parts = ["" if reading.share is None else f"{reading.share:.0%}", reading.time_left]
            state = ": ".join(filter(None, [reading.title, ", ".join(filter(None, parts))]))
            write(f"[{_duration(time.monotonic() - started)}] {state}")
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE)

    teller = threading.Thread(target=tell, name="gramian-progress", daemon=True)
    teller.start()
    try:
        with progress.listening(gauge.take):
            yield
    finally:
        finished.set()
        teller.join()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
