"""Calls that cannot return, because they end their process or run out of time."""

import math
import signal
from collections import Counter
from typing import NamedTuple

from montestudy.engine.beacon import Call
from montestudy.errors import RunError

MAX_IDLE_DEATHS = 3  # in a row, of workers that were in no call
MAX_DEATHS = 20  # in a row, with nothing learnt or stored
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")


class Halt(Exception):
    """Raised in place of such a call. A run with a limit above `retry_above` makes it again."""

    retry_above = math.inf


class Crash(Halt):
    pass


class Timeout(Halt):
    pass


class Death(NamedTuple):
    """How a worker ended in the middle of a task."""

    call: Call | None
    status: int | None  # its exit status, or None if it was stopped at the time limit

    @property
    def cause(self) -> str:
        if self.status is not None and -self.status in signal.valid_signals():
            return getattr(signal.Signals._value2member_map_.get(-self.status), "name", "a signal")
        return f"exit status {self.status}"

    @property
    def is_crash(self) -> bool:
        return None not in (self.call, self.status) and self.cause not in _FROM_OUTSIDE


class Halts:
    """Decides which deaths are a call's own fault. Those of a worker that was killed are not."""

    def __init__(self, limit: float | None):
        self.known: dict[int, dict[Call, Halt]] = {}  # by scenario
        self.suspects: Counter[Call] = Counter()
        self._limit = limit
        self._crashers: set[tuple[str | None, str]] = set()  # a method, and how it crashes
        self._in_a_row = 0

    def note_progress(self) -> None:
        self._in_a_row = 0

    def record(self, death: Death) -> Halt | None:
        """What to raise in place of the call from now on, if it is to blame."""
        self._in_a_row += 1
        if death.call is not None and (halt := self._judge(death, death.call)):
            self.known.setdefault(death.call.scenario, {})[death.call] = halt
            self.note_progress()
            return halt
        if self._in_a_row >= (MAX_DEATHS if death.call else MAX_IDLE_DEATHS):
            raise RunError(
                f"Workers died {self._in_a_row} times in a row, the last with {death.cause}. "
                "Finished work is kept, and the same command goes on from there."
            )
        return None

    def _judge(self, death: Death, call: Call) -> Halt | None:
        """A crash must happen twice. The system kills a process that takes too much memory."""
        self.suspects[call] += 1
        halt: Halt
        if death.status is None:
            halt = Timeout(f"it ran for longer than the limit of {self._limit:g} s")
            halt.retry_above = self._limit or 0.0
        elif death.is_crash:
            if self.suspects[call] < 2 and (call.method, death.cause) not in self._crashers:
                return None
            self._crashers.add((call.method, death.cause))
            halt = Crash(f"it crashed its process with {death.cause}")
        elif self.suspects[call] >= 4:
            halt = Crash("its process was killed each time, as happens when memory runs out")
            halt.retry_above = 0.0
        else:
            return None
        return halt
