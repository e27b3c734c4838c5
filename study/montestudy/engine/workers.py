"""Where tasks run on this machine: in this process, or in worker processes."""

import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Protocol

from montestudy.engine import packing, tasks
from montestudy.engine.beacon import Activity, Beacon
from montestudy.engine.plan import Plan
from montestudy.engine.processes import Worker
from montestudy.engine.tasks import Result, Task

LOOK_SECONDS = 0.05  # between looks at what the workers are doing

Observer = Callable[[list[Activity]], None]


class Pool(Protocol):
    count: int
    is_local: bool

    def map(self, todo: Iterable[Task], observe: Observer) -> Generator[Result]:
        """The results in any order. `observe` is told now and then which calls are under way."""

    def close(self) -> None: ...


class InProcess:
    """The beacon is a file in the store, where the next run finds it if this process crashes."""

    count, is_local = 1, True

    def __init__(self, plan: Plan, beacon: Path):
        self._plan, self._path = plan, beacon
        self._imported: set[str] = set()
        self._is_warm = False
        with beacon.open("w+b") as file:
            self._beacon = Beacon.create(file)
        for found in plan.reached if plan.inputs else ():  # they may hold what an input was before
            for function in found.caches:
                function.cache_clear()

    def map(self, todo: Iterable[Task], observe: Observer) -> Generator[Result]:
        done = threading.Event()

        def keep_looking() -> None:
            while not done.wait(5 * LOOK_SECONDS):
                seen = self._beacon.look(self._plan.methods)
                observe([seen._replace(is_first=not self._is_warm)] if seen else [])

        looker = threading.Thread(target=keep_looking, daemon=True)
        looker.start()
        try:
            for task in todo:
                result = tasks.perform(self._plan.program, task, self._beacon)
                self._is_warm = True
                self._imported |= result.imported.keys()
                yield result
        finally:
            done.set()
            looker.join()

    def close(self) -> None:
        """Forget the user's modules that were imported meanwhile, as a worker's end would."""
        self._path.unlink(missing_ok=True)
        for name in self._imported:
            sys.modules.pop(name, None)


class Local:
    """`count` processes on this machine. They start for one run, and end with it."""

    is_local = True

    def __init__(self, plan: Plan, count: int, limit: float | None):
        self.count = count
        self._parcel = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the workers)
        packing.pack(plan, self._parcel)
        self.workers = [Worker(self._parcel, plan.methods, limit) for _ in range(count)]

    def start(self) -> None:
        for worker in self.workers:
            worker.start()

    def map(self, todo: Iterable[Task], observe: Observer) -> Generator[Result]:
        waiting, done = iter(todo), list[Result]()
        try:
            while True:
                idle = (worker for worker in self.workers if worker.task is None)
                for worker, task in zip(idle, waiting, strict=False):
                    worker.begin(task)
                yield from done  # only now, so that no worker waits while they are stored
                if not (busy := [worker for worker in self.workers if worker.task]):
                    return
                wait([worker.connection for worker in busy], LOOK_SECONDS)
                done = [result for worker in busy if (result := worker.poll())]
                observe([worker.activity for worker in busy if worker.activity])
        finally:
            for worker in self.workers:
                if worker.task:
                    worker.close()

    def close(self) -> None:
        for worker in self.workers:
            worker.dismiss()
        for worker in self.workers:
            worker.close()
        self._parcel.close()
