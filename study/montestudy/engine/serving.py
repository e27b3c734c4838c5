"""What a worker process does: receive the program, and perform tasks until its run ends."""

import atexit
import gc
import mmap
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Any

from montestudy.engine import tasks
from montestudy.engine.beacon import Beacon
from montestudy.engine.sheets import one_line
from montestudy.engine.unpacking import unpack
from montestudy.errors import InputError, RunError


def serve(channel: int, lifeline: int, parcel: int, beacon: int) -> None:
    """The arguments are file descriptors. The run holds the other end of the `lifeline`."""
    # When that closes, this ends the whole process group. A thread could not, while compiled code
    # holds the GIL.
    guard = subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=lifeline)
    atexit.register(gc.freeze)  # the run waits for a worker's exit, and tidying up is slow
    connection, shared = Connection(channel), Beacon(beacon)
    try:
        with mmap.mmap(parcel, 0, access=mmap.ACCESS_READ) as content:
            file: Any = content
            program = unpack(file)
    except Exception as error:
        connection.recv()
        connection.send(RunError(f"A worker cannot load the study: {one_line(error)}"))
        return
    while task := _receive(connection):
        try:
            reply: object = tasks.perform(program, task, shared)
        except InputError as error:
            reply = error
        except MemoryError as error:
            reply = MemoryError(str(error))
        sys.stdout.flush()
        connection.send(reply)
    guard.returncode = 0  # it outlives this process, which need not be told so


def _receive(connection: Connection) -> tasks.Task | None:
    try:
        return connection.recv()
    except (EOFError, OSError):
        return None
