"""Which call is under way, kept in a shared file that outlasts a crash of its process."""

import mmap
import struct
import time
from collections.abc import Sequence
from typing import IO, NamedTuple

_RECORD = struct.Struct("4q")  # who is called, the scenario's index, the replicate, their number
_NOBODY, DRAW, FIRST_METHOD = 0, 1, 2
LONGEST_LOOK = 0.5  # seconds: a longer gap between looks means that the watcher itself was paused


class Call(NamedTuple):
    scenario: int  # its index
    method: str | None  # None for `draw`
    rep: int
    size: int  # the replicates in the call

    @property
    def who(self) -> str:
        return "draw" if self.method is None else f"method '{self.method}'"


class Activity(NamedTuple):
    call: Call
    seconds: float
    is_first: bool = False  # in its process, so that it may be importing or compiling


class Beacon:
    """The process that computes writes to it, and any other may read it."""

    def __init__(self, descriptor: int):
        self._memory = mmap.mmap(descriptor, _RECORD.size)
        self._seen, self._looked, self._seconds = b"", 0.0, 0.0

    @classmethod
    def create(cls, file: IO[bytes]) -> "Beacon":
        file.write(bytes(_RECORD.size))
        file.flush()
        return cls(file.fileno())

    def show(self, who: int, index: int, rep: int, size: int) -> None:
        _RECORD.pack_into(self._memory, 0, who, index, rep, size)

    def clear(self) -> None:
        self.show(_NOBODY, 0, 0, 0)

    def look(self, methods: Sequence[str]) -> Activity | None:
        """The call, and for how long it has been seen. `methods` are in the program's order."""
        record, now = self._memory[:], time.monotonic()
        waited = self._seconds + min(now - self._looked, LONGEST_LOOK)
        self._seconds = waited if record == self._seen else 0.0
        self._seen, self._looked = record, now
        call = decode(record, methods)
        return Activity(call, self._seconds) if call else None


def decode(record: bytes, methods: Sequence[str]) -> Call | None:
    who, index, rep, size = _RECORD.unpack(record) if len(record) == _RECORD.size else (0, 0, 0, 0)
    if not _NOBODY < who < FIRST_METHOD + len(methods):
        return None
    return Call(index, None if who == DRAW else methods[who - FIRST_METHOD], rep, size)
