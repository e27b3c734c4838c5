"""Where tasks run: in this process, in local worker processes, or on a Dask cluster."""

import atexit
import gc
import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from itertools import islice

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from montestudy.engine import packing, tasks
from montestudy.engine.interrupts import uninterrupted
from montestudy.engine.plan import Plan
from montestudy.engine.study import whole
from montestudy.engine.tasks import Result, Task
from montestudy.errors import InputError, RunError

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 600  # a queue such as SLURM's may take a while to start them
_NEEDS_PACKAGE = "The scheduler and every worker must be able to import montestudy:"


class WorkerDied(Exception):
    """A worker was killed or crashed. The tasks that had not come back are lost."""


class Local:
    """`jobs` processes on this machine, or this process alone if `jobs` is 1."""

    is_local = True

    def __init__(self, plan: Plan, jobs: int | None):
        self.plan, self._started = plan, False
        self.count = joblib.cpu_count() if jobs in (None, -1) else whole("jobs", jobs, 1)

    @cached_property
    def _packed(self) -> bytes:
        return packing.pack(self.plan)

    def map(self, todo: Iterable[Task]) -> Generator[Result]:
        if self.count == 1:
            yield from (tasks.perform(self.plan.program, task) for task in todo)
            return
        packed = self._packed
        calls = (joblib.delayed(tasks.perform)(packed, task) for task in todo)
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            parallel = joblib.Parallel(
                self.count,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
                initializer=_follow,
                initargs=(os.getpid(),),
            )
        # loky replaces a worker that has grown, as compiling makes it, and loses nothing by that.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        # A new worker inherits this, and so prints no traceback for a Ctrl-C during its imports.
        with nullcontext() if self._started else uninterrupted():
            results, self._started = parallel(calls), True
        try:
            for result in results:  # noqa: UP028 (`yield from` would close it outside the filter)
                yield result
        except TerminatedWorkerError as error:
            raise WorkerDied from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # about tasks that were cancelled
                results.close()

    def close(self) -> None:
        """joblib keeps the processes for the next run."""


class Cluster:
    """The workers of a dask.distributed scheduler."""

    is_local = False

    def __init__(self, plan: Plan, address: str, say: Callable[[str], None]):
        try:
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[dask]" in a clone.') from None
        with ExitStack() as stack:
            stack.enter_context(_silenced("distributed.client"))
            stack.enter_context(_silenced("distributed.core"))
            try:
                self._client = stack.enter_context(
                    distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
            if not self._client.nthreads():
                say(f"Waiting for the scheduler at {address} to get a worker.")
            try:
                self._client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS_SECONDS)
            except TimeoutError:
                raise RunError(f"No worker joined the scheduler at {address}.") from None
            self.count = max(len(self._client.nthreads()), 1)
            self._versions = packing.required_versions(plan)
            try:
                self._client.run_on_scheduler(packing.require_versions, {})  # it unpickles tasks
                self._client.run(packing.require_versions, self._versions)
            except RunError:
                raise
            except Exception as error:  # Dask reports a failed import as a bare Exception
                raise RunError(f"{_NEEDS_PACKAGE} {error}") from None
            self._packed = packing.pack(plan)
            self.close = stack.pop_all().close

    def map(self, todo: Iterable[Task]) -> Generator[Result]:
        """Keeps a few tasks for each worker in flight, since each carries the program."""
        from distributed import KilledWorker, as_completed
        from distributed.client import FutureCancelledError

        waiting, running = iter(todo), as_completed(loop=self._client.loop)
        try:
            while True:
                for task in islice(waiting, max(3 * self.count - running.count(), 0)):
                    arguments = self._packed, task, self._versions
                    running.add(self._client.submit(tasks.perform, *arguments, pure=False))
                if not running.count():
                    return
                yield next(running).result()
                self.count = max(len(self._client.nthreads()), 1)  # workers come and go
        except KilledWorker as error:
            raise WorkerDied from error
        except ImportError as error:  # on a worker that joined later
            raise RunError(f"{_NEEDS_PACKAGE} {error}") from None
        except (FutureCancelledError, OSError) as error:
            raise RunError(
                "The connection to the scheduler was lost. Finished work is kept, and the same "
                "command goes on from there."
            ) from error


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Dask's client logs tracebacks for what we report in a line."""
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the run, and exit when it does, even if it was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    atexit.register(gc.freeze)  # the run waits for a worker's exit, and tidying up is slow
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
