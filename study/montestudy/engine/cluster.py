"""Run tasks on the workers of a dask.distributed scheduler."""

import io
import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any

from montestudy.engine import packing, remote
from montestudy.engine.halts import Death
from montestudy.engine.plan import Plan
from montestudy.engine.tasks import Result, Task
from montestudy.engine.workers import Observer
from montestudy.errors import InputError, RunError

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 600  # a queue such as SLURM's may take a while to start them
WAIT_FOR_OTHERS_SECONDS = 60  # once all have left
LOOK_SECONDS = 1.0
_NEEDS_PACKAGE = "The scheduler and every worker must be able to import montestudy:"
_KEPT = "Finished work is kept, and the same command goes on from there."


class Cluster:
    is_local = False

    def __init__(self, plan: Plan, address: str, limit: float | None, say: Callable[[str], None]):
        try:
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[dask]" in a clone.') from None
        self._say = say
        self._alone_since: float | None = None
        self._patience = CONNECT_SECONDS
        with ExitStack() as stack:
            stack.enter_context(_silenced("distributed.client"))
            stack.enter_context(_silenced("distributed.core"))
            try:
                self._client = stack.enter_context(
                    distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
            self._await_workers(address)
            self._job = remote.Job(self._client.id, plan.methods, limit, remote.versions(plan))
            self._check_versions()
            packing.pack(plan, file := io.BytesIO())
            self._client.run_on_scheduler(remote.hold, self._job.name, file.getvalue())
            stack.callback(self._dismiss)
            self.close = stack.pop_all().close

    def map(self, todo: Iterable[Task], observe: Observer) -> Generator[Result]:
        """Keeps a few tasks for each worker in flight."""
        from distributed import wait

        waiting, running, looked = iter(todo), dict[Any, Task](), time.monotonic()
        try:
            while True:
                for task in islice(waiting, max(3 * self.count - len(running), 0)):
                    running[self._client.submit(remote.perform, self._job, task, pure=False)] = task
                if not running:
                    return
                with suppress(TimeoutError), self._client.as_current():
                    wait(list(running), LOOK_SECONDS, "FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    if future.done() and (result := self._fetch(future, running[future])):
                        del running[future]
                        yield result
                if time.monotonic() - looked > LOOK_SECONDS:
                    self._look(observe)
                    looked = time.monotonic()
        except ImportError as error:  # on a worker that joined later
            raise RunError(f"{_NEEDS_PACKAGE} {error}") from None
        except (CancelledError, OSError) as error:
            raise RunError(f"The connection to the scheduler was lost. {_KEPT}") from error

    def _fetch(self, future: Any, task: Task) -> Result | None:
        """Nothing if the worker that holds the result has left meanwhile. Dask then redoes it."""
        from distributed import KilledWorker

        try:
            return future.result(self._patience)
        except TimeoutError:
            self._patience += CONNECT_SECONDS  # or else the network is slow
            return None
        except KilledWorker:  # Dask's own process, in which none of the user's code runs
            return Result(task, task.start, death=Death(None, -9))

    def _await_workers(self, address: str) -> None:
        if not self._client.nthreads():
            self._say(f"Waiting for the scheduler at {address} to get a worker.")
        try:
            self._client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise RunError(f"No worker joined the scheduler at {address}.") from None
        self.count = max(sum(self._client.nthreads().values()), 1)

    def _check_versions(self) -> None:
        try:
            self._client.run_on_scheduler(remote.require, {})  # it unpickles tasks
            self._client.run(remote.require, self._job.versions)
        except RunError:
            raise
        except Exception as error:  # Dask reports a failed import as a bare Exception
            raise RunError(f"{_NEEDS_PACKAGE} {error}") from None

    def _look(self, observe: Observer) -> None:
        """Workers come and go."""
        if threads := sum(self._client.nthreads().values()):
            self.count, self._alone_since = threads, None
            found = self._client.run(remote.activities, self._job.name, on_error="ignore")
            observe([activity for some in found.values() for activity in some])
        elif self._alone_since is None:
            self._alone_since = time.monotonic()
            self._say(f"All workers have left. Waiting {WAIT_FOR_OTHERS_SECONDS} s for another.")
        elif time.monotonic() - self._alone_since > WAIT_FOR_OTHERS_SECONDS:
            raise RunError(f"All workers have left the cluster, and none has joined. {_KEPT}")

    def _dismiss(self) -> None:
        """The workers would notice by themselves, a moment later."""
        if self._client.status == "running":
            with suppress(Exception):
                self._client.run(remote.dismiss, self._job.name, on_error="ignore")


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Dask's client logs tracebacks for what we report in a line."""
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
