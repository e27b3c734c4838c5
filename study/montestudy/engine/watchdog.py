"""End a run's workers, and remove their folder, however the run ends.

This file is run as a script, in a process of its own. A thread inside a worker could not do the
job while compiled code holds the GIL. The run writes a line `+PID` when it starts a worker, and
`-PID` when it has ended one. The input ends when the run does, even if it is killed.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress


def kill(pid: int) -> None:
    """End a worker, and the processes that it has started."""
    if sys.platform == "win32":
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)  # the others end with its job object
    else:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
            return
        with suppress(OSError):  # it has no group of its own until it has started up
            os.kill(pid, signal.SIGKILL)


def watch(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        kill(pid)
    if running:
        time.sleep(0.5)  # Windows cannot remove a file until its process has gone
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    watch(sys.argv[1])
