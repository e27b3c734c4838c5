"""One worker process, watched from outside so that a crash or a hang can be laid at its call."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from typing import IO

from montestudy.engine.beacon import Activity, Beacon, Call
from montestudy.engine.halts import Death
from montestudy.engine.tasks import Result, Task

GRACE_SECONDS = 20.0  # beyond the limit, for a first call, until its imports have been timed
_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}
_START = """if True:
    import sys
    sys.path[:] = sys.argv[5:]
    from montestudy.engine.serving import serve
    serve(*map(int, sys.argv[1:5]))"""


class Worker:
    """Give it a task with `begin`, and `poll` it. It replaces its process when that dies.

    A function's first call in a process may import and compile. So under a `limit` it gets some
    grace, and if it needs that, it is made again without.
    """

    def __init__(self, parcel: IO[bytes], methods: Sequence[str], limit: float | None):
        self.task: Task | None = None
        self.activity: Activity | None = None
        self.limit = limit
        self._parcel, self._methods = parcel, methods
        self._grace: dict[str | None, float] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process is not None:
            return
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        with tempfile.TemporaryFile() as file, theirs:
            self._beacon = Beacon.create(file)
            shared = theirs.fileno(), lifeline, self._parcel.fileno(), file.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, shared), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                pass_fds=shared,
                start_new_session=True,  # so that Ctrl-C is left to the run
            )
        os.close(lifeline)
        self._warm: set[str | None] = set()

    def begin(self, task: Task) -> None:
        self.start()
        self.task = task
        is_on_grace = self.limit and not self._warm.issuperset(task.methods)
        with suppress(OSError):  # it has died, which `poll` will find
            self.connection.send(replace(task, seconds=0) if is_on_grace else task)

    def poll(self) -> Result | None:
        """The result of its task, once there is one. Call this several times a second."""
        assert self._process is not None
        has_ended = self._process.poll() is not None
        if self.connection.poll():
            try:
                return self._finish(self.connection.recv())
            except (EOFError, OSError):
                has_ended = True
        seen = self._beacon.look(self._methods)
        self.activity = seen and seen._replace(is_first=seen.call.method not in self._warm)
        if has_ended:
            return self._bury(seen and seen.call, self._process.wait())
        if self.limit and self.activity and self._is_overdue(self.activity, self.limit):
            return self._bury(self.activity.call, None)
        return None

    def dismiss(self) -> None:
        """Let the process begin to exit, so that several can at once."""
        if self._process is not None:
            self.connection.close()

    def close(self) -> None:
        """End the process, and any that it started. An idle one gets a moment to tidy up."""
        if self._process is None:
            return
        process, self._process = self._process, None
        self.connection.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1 if self.task is None and self._warm else 0)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            os.close(self._lifeline)
            process.wait()
            self.task = self.activity = None

    def _is_overdue(self, activity: Activity, limit: float) -> bool:
        method = activity.call.method
        expected = self.task.grace if self.task and self.task.grace else GRACE_SECONDS
        grace = self._grace.get(method, expected) if activity.is_first else 0
        if (is_overdue := activity.seconds > limit + grace) and grace > 2:
            self._grace[method] = grace / 2  # or a method that always hangs would cost it each time
        return is_overdue

    def _finish(self, reply: Result | Exception) -> Result | None:
        task, self.task, self.activity = self.task, None, None
        if isinstance(reply, Exception):
            raise reply
        assert task is not None
        cold = {None, *task.methods} - self._warm
        self._warm |= cold
        self._grace |= dict.fromkeys(cold, 2 * reply.seconds)
        if cold and self.limit and reply.seconds > self.limit:
            self.begin(task)
            return None
        return reply

    def _bury(self, call: Call | None, status: int | None) -> Result:
        task = self.task
        assert task is not None
        self.close()
        return Result(task, task.start, death=Death(call, status))
