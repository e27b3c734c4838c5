"""Run tasks on the workers of a dask.distributed scheduler.

A Dask worker hands each task to a process of the run's own, and watches that. So a crash or a hang
never harms the cluster, and no run meets another's folder or caches.
"""

import io
import logging
import pickle
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import montestudy
from montestudy.declare.fingerprint import digest
from montestudy.engine import libraries
from montestudy.engine.crashes import Activity, WorkerExit
from montestudy.engine.tasks import Result, Task
from montestudy.engine.workers import LOOK_SECONDS, Observer, Processes, Worker
from montestudy.errors import InputError, RunError

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 600  # a queue such as SLURM's may take a while to start them
WAIT_FOR_OTHERS_SECONDS = 60  # once all have left
CLUSTER_LOOK_SECONDS = 1.0
_NEEDS_PACKAGE = "The scheduler and every worker must be able to import montestudy:"
_KEPT = "Finished work is kept, and the same command goes on from there."
_KILLED = WorkerExit(None, -9)


class Needs(NamedTuple):
    """What a Dask worker must know of a run."""

    methods: list[str]
    limit: float | None
    libraries: dict[str, str]
    packages: dict[str, str]


class Cluster:
    """It submits tasks before any worker has joined, since an adaptive cluster waits for them."""

    count, is_local = 1, False

    def __init__(
        self,
        scheduler: Any,  # an address, or a cluster, which brings its certificates
        write_study: Callable[[IO[bytes]], object],
        needs: Needs,
        say: Callable[[str], None],
    ):
        try:
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[dask]" in a clone.') from None
        address = getattr(scheduler, "scheduler_address", scheduler)
        self._address, self._say = address, say
        self._needs = needs._replace(libraries=needs.libraries | {"montestudy": own_version()})
        self._alone_since: float | None = None
        self._has_had_workers = False
        self._fetch_seconds = CONNECT_SECONDS
        with ExitStack() as stack:
            stack.enter_context(_silenced("distributed.client"))
            stack.enter_context(_silenced("distributed.core"))
            try:
                self._client = stack.enter_context(
                    distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
            if str(address).startswith("tls://"):
                self._client.run_on_scheduler(_allow_abrupt_closes)
                self._client.register_worker_callbacks(_allow_abrupt_closes)
            self._run = self._client.id
            self._look(lambda _: None)
            write_study(file := io.BytesIO())
            self._client.run_on_scheduler(_hold, self._run, file.getvalue())
            stack.callback(self._dismiss)
            self.close = stack.pop_all().close

    def map(self, todo: Iterable[Task], observe: Observer) -> Generator[Result]:
        """Keeps a few tasks for each worker in flight."""
        from distributed import wait

        waiting, running, looked = iter(todo), dict[Any, Task](), time.monotonic()
        try:
            while True:
                for task in islice(waiting, max(3 * self.count - len(running), 0)):
                    running[self._submit(task)] = task
                if not running:
                    return
                with suppress(TimeoutError), self._client.as_current():
                    wait(list(running), CLUSTER_LOOK_SECONDS, "FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    if future.done() and (result := self._fetch(future, running[future])):
                        del running[future]
                        # A worker may come and go between two looks.
                        self._alone_since, self._has_had_workers = None, True
                        yield result
                if time.monotonic() - looked > CLUSTER_LOOK_SECONDS:
                    self._look(observe)
                    looked = time.monotonic()
        except ImportError as error:  # on a worker that joined later
            raise RunError(f"{_NEEDS_PACKAGE} {error}") from None
        except (futures.CancelledError, OSError) as error:
            raise RunError(f"The connection to the scheduler was lost. {_KEPT}") from error

    def _submit(self, task: Task) -> Any:
        """The task unpickles itself: a worker that cannot import us would exit if Dask did so."""
        call = pickle.dumps(partial(_perform, self._run, self._needs, task))
        return self._client.submit(lambda pickled: pickle.loads(pickled)(), call, pure=False)

    def _fetch(self, future: Any, task: Task) -> Result | None:
        """Nothing if the worker that holds the result has left meanwhile. Dask then redoes it."""
        from distributed import KilledWorker

        try:
            return future.result(self._fetch_seconds)
        except TimeoutError:
            self._fetch_seconds += CONNECT_SECONDS  # or else the network is slow
            return None
        except KilledWorker:  # Dask's own process, in which none of the user's code runs
            return Result(task, task.start, exit=_KILLED)

    def _look(self, observe: Observer) -> None:
        """Workers come and go."""
        if threads := sum(self._client.nthreads().values()):
            if not self._has_had_workers:
                self._check_versions()
            self.count, self._alone_since, self._has_had_workers = threads, None, True
            by_worker = self._client.run(_activities, self._run, on_error="ignore")
            observe([activity for some in by_worker.values() for activity in some])
        elif self._alone_since is None:
            self._alone_since = time.monotonic()
            if self._has_had_workers:
                self._say(
                    f"All workers have left. Waiting {WAIT_FOR_OTHERS_SECONDS} s for another."
                )
            else:
                self._say(f"Waiting for the scheduler at {self._address} to get a worker.")
        else:
            waited = time.monotonic() - self._alone_since
            if self._has_had_workers and waited > WAIT_FOR_OTHERS_SECONDS:
                raise RunError(f"All workers have left the cluster, and none has joined. {_KEPT}")
            if waited > WAIT_FOR_WORKERS_SECONDS:
                raise RunError(f"No worker joined the scheduler at {self._address}.")

    def _check_versions(self) -> None:
        try:
            self._client.run_on_scheduler(own_version)  # it unpickles tasks
            self._client.run(_require, self._needs)
        except RunError:
            raise
        except Exception as error:  # Dask reports a failed import as a bare Exception
            raise RunError(f"{_NEEDS_PACKAGE} {error}") from None

    def _dismiss(self) -> None:
        """The workers would notice by themselves, a moment later."""
        if self._client.status == "running":
            with suppress(Exception):
                self._client.run(_end_run, self._run, on_error="ignore")


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Dask's client logs tracebacks for what we report in a line."""
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


@cache
def own_version() -> str:
    """Our release and a digest of our source, which workers import rather than receive."""
    files = sorted(Path(montestudy.__file__).parent.rglob("*.py"))
    texts = sorted(file.read_text(encoding="utf-8") for file in files)
    return f"{montestudy.__version__} (source {digest(texts)[:8]})"


def _allow_abrupt_closes(dask_scheduler: Any = None, dask_worker: Any = None) -> None:
    """Dask closes a TLS connection without notice, and its messages state their own lengths.

    From OpenSSL 3.4 on, the error that this leaves behind makes Python's `ssl` break the other
    connections of the same thread (https://github.com/python/cpython/issues/148594).
    """
    node = dask_scheduler or dask_worker
    contexts = [listener.server_args.get("ssl_options") for listener in node.listeners]
    for context in filter(None, [node.connection_args.get("ssl_context"), *contexts]):
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)


# On the scheduler. A run is known by the id of its client.

_pickled_studies: dict[str, bytes] = {}


def _hold(run: str, pickled_study: bytes, dask_scheduler: Any) -> None:
    """Keep a study for workers to fetch, until its run has gone.

    As an input of each task it would travel often: Dask drops copies that no task is using.
    """

    def forget() -> None:
        while run in dask_scheduler.clients:
            time.sleep(LOOK_SECONDS)
        _pickled_studies.pop(run, None)

    _pickled_studies[run] = pickled_study
    threading.Thread(target=forget, daemon=True).start()


def _pickled_study(run: str) -> bytes:
    return _pickled_studies[run]


def _is_held(run: str) -> bool:
    return run in _pickled_studies


# On a Dask worker


class _RunProcesses:
    """The processes that serve one run here: one for each of Dask's threads."""

    def __init__(self, pickled_study: bytes, needs: Needs):
        self.pool = Processes(lambda file: file.write(pickled_study), needs.methods, 0, needs.limit)
        self.busy: set[Worker] = set()
        self.has_ended = False

    def close_if_done(self) -> None:
        if self.has_ended and not self.busy:
            self.pool.close()


_runs: dict[str, _RunProcesses] = {}
_lock = threading.Lock()
_fetching = threading.Lock()  # Dask's event loop may wait for `_lock`, and a fetch needs that loop


def _perform(run: str, needs: Needs, task: Task) -> Result:
    """Gives up as soon as the run has gone."""
    from distributed import get_worker

    dask = get_worker()
    key, processes = dask.get_current_task(), _processes_for(run, needs)
    with _lock:
        if processes.has_ended:
            return Result(task, task.start, exit=_KILLED)
        workers = processes.pool.workers
        if not (worker := next((x for x in workers if x not in processes.busy), None)):
            workers.append(worker := Worker(processes.pool))
        processes.busy.add(worker)
    try:
        worker.begin(task)
        while not processes.has_ended and dask.state.tasks[key].state != "cancelled":
            futures.wait([worker.future], LOOK_SECONDS)
            if result := worker.poll():
                return result
        return Result(task, task.start, exit=_KILLED)
    finally:
        if worker.task:
            worker.close()
        with _lock:
            processes.busy.remove(worker)
            processes.close_if_done()


def _processes_for(run: str, needs: Needs) -> _RunProcesses:
    from distributed import get_client

    def end_when_gone() -> None:  # a run that was killed cannot say so
        with suppress(Exception):  # the scheduler has gone too
            while run in _runs and client.run_on_scheduler(_is_held, run):
                time.sleep(1)
        _end_run(run)

    with _fetching:
        if not (processes := _runs.get(run)):
            _require(needs)
            client = get_client()
            processes = _RunProcesses(client.run_on_scheduler(_pickled_study, run), needs)
            _runs[run] = processes
            threading.Thread(target=end_when_gone, daemon=True).start()
        return processes


def _activities(run: str) -> list[Activity]:
    busy = list(processes.busy) if (processes := _runs.get(run)) else []
    return [activity for worker in busy if (activity := worker.activity)]


def _end_run(run: str) -> None:
    with _lock:
        if processes := _runs.pop(run, None):
            processes.has_ended = True
            processes.close_if_done()


def _require(needs: Needs) -> None:
    def stated_version(name: str) -> str:
        try:
            return own_version() if name == "montestudy" else libraries.version(name)
        except ImportError:
            return "none"

    lookups = (needs.libraries, stated_version), (needs.packages, libraries.installed_version)
    for versions, look_up in lookups:
        for name, wanted in versions.items():
            if (here := look_up(name)) != wanted:
                raise RunError(
                    f"A worker has {name} {here}, and this machine has {wanted}. Their results "
                    "could differ, so install the same versions on both."
                )
