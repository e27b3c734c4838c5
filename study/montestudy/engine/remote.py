"""What runs on a Dask worker. It hands each task to a process of the run's own, and watches that.

So a crash or a hang never harms the cluster, and no run meets another's folder or caches.
"""

import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import montestudy
from montestudy.engine.beacon import Activity
from montestudy.engine.bytecode import digest
from montestudy.engine.fingerprint import version
from montestudy.engine.halts import Death
from montestudy.engine.plan import Plan
from montestudy.engine.processes import Worker
from montestudy.engine.tasks import Result, Task
from montestudy.engine.workers import LOOK_SECONDS
from montestudy.errors import RunError


class Job(NamedTuple):
    name: str  # the id of the run's Dask client
    methods: list[str]
    limit: float | None
    versions: dict[str, str]


class Crew:
    """The processes that serve one run here: one for each of Dask's threads."""

    def __init__(self, parcel: bytes):
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the crew)
        self.file.write(parcel)
        self.file.flush()
        self.idle: list[Worker] = []
        self.busy: set[Worker] = set()
        self.is_dismissed = False


_parcels: dict[str, bytes] = {}  # on the scheduler
_crews: dict[str, Crew] = {}  # on a worker
_lock = threading.Lock()
_fetching = threading.Lock()  # Dask's event loop may wait for `_lock`, and a fetch needs that loop


def hold(name: str, parcel: bytes, dask_scheduler: Any) -> None:
    """Keep a packed study for workers to fetch, until the client of this name has gone.

    As an input of each task it would travel often: Dask drops copies that no task is using.
    """

    def forget() -> None:
        while name in dask_scheduler.clients:
            time.sleep(LOOK_SECONDS)
        del _parcels[name]

    _parcels[name] = parcel
    threading.Thread(target=forget, daemon=True).start()


def perform(job: Job, task: Task) -> Result:
    """Gives up as soon as the run has gone."""
    from distributed import get_worker

    require(job.versions)
    dask = get_worker()
    key, crew = dask.get_current_task(), _crew(job.name)
    with _lock:
        worker = crew.idle.pop() if crew.idle else Worker(crew.file, job.methods, job.limit)
        crew.busy.add(worker)
        worker.start()
    try:
        worker.begin(task)
        while not crew.is_dismissed and dask.state.tasks[key].state != "cancelled":
            worker.connection.poll(LOOK_SECONDS)
            if result := worker.poll():
                return result
        return Result(task, task.start, death=Death(None, -9))
    finally:
        with _lock:
            crew.busy.remove(worker)
            if worker.task or crew.is_dismissed:
                worker.close()
            crew.idle.append(worker)


def activities(name: str) -> list[Activity]:
    crew = _crews.get(name)
    return [seen for worker in (list(crew.busy) if crew else ()) if (seen := worker.activity)]


def dismiss(name: str) -> None:
    with _lock:
        if crew := _crews.pop(name, None):
            crew.is_dismissed = True
            for worker in crew.idle:
                worker.dismiss()
            for worker in crew.idle:
                worker.close()
            crew.file.close()


def versions(plan: Plan) -> dict[str, str]:
    return {**plan.libraries, "montestudy": own_version()}


def require(wanted: dict[str, str]) -> None:
    for name in wanted:
        try:
            found = own_version() if name == "montestudy" else version(name)
        except ImportError:
            found = "none"
        if found != wanted[name]:
            raise RunError(
                f"A worker has {name} {found}, and this machine has {wanted[name]}. Their results "
                "could differ, so install the same versions on both."
            )


@cache
def own_version() -> str:
    """Our release and a digest of our source, which workers import rather than receive."""
    files = sorted(Path(montestudy.__file__).parent.rglob("*.py"))
    return f"{montestudy.__version__} (source {digest([f.read_bytes() for f in files])[:8]})"


def _crew(name: str) -> Crew:
    from distributed import get_client

    with _fetching:
        if not (crew := _crews.get(name)):
            client = get_client()
            crew = _crews[name] = Crew(client.run_on_scheduler(_parcel, name))
            threading.Thread(target=_outwait, args=(name, client), daemon=True).start()
        return crew


def _parcel(name: str) -> bytes:
    return _parcels[name]


def _is_held(name: str) -> bool:
    return name in _parcels


def _outwait(name: str, client: Any) -> None:
    """A run that was killed cannot dismiss its crews."""
    with suppress(Exception):  # the scheduler has gone too
        while name in _crews and client.run_on_scheduler(_is_held, name):
            time.sleep(1)
    dismiss(name)
