"""Local worker processes, and a real Dask cluster on loopback."""

import functools
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import threadpoolctl

from engine_helpers import (
    computed,
    fragile,
    jitter,
    kill,
    parts,
    picky,
    python,
    run,
    state,
    tables,
    toy,
    wait_for,
    workers_left,
    write,
)
from montestudy import InputError, RunError, grid
from montestudy.engine import dask


def run_and_disturb(held, out, disturb, **options):
    """Call `disturb` with the id of a worker that is in the middle of a task."""

    def interfere():
        try:
            disturb(held.waiting())
        finally:
            held.release()

    held.hold()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(interfere)
        run(held.file, out, **options)
        done.result()


def test_the_work_of_a_killed_worker_is_redone(held, out, fresh, capsys):
    run_and_disturb(held, out, kill, jobs=2, quiet=False)
    assert "A worker died" in capsys.readouterr().err
    run(held.file, fresh)
    assert tables(out) == tables(fresh)


@pytest.mark.parametrize("jobs", [1, 2])
def test_methods_run_on_one_thread(jobs, out):
    def threads(x):
        return max((pool["num_threads"] for pool in threadpoolctl.threadpool_info()), default=1)

    results = run(toy(methods={"threads": threads}, reps=1), out, jobs=jobs)
    assert set(results.replicates.estimate) == {1}


@pytest.mark.filterwarnings("ignore:a lock cannot be checked")
def test_a_study_that_cannot_travel_is_refused(out):
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent to workers.*--jobs 1"):
        run(toy(methods={"m": lambda x: lock.locked()}), out, jobs=2)


def test_jobs_must_be_a_count(out):
    with pytest.raises(InputError, match="jobs must be a whole number"):
        run(toy(), out, jobs=0)


def local_cluster(count, folder, **options):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=count,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
        silence_logs=50,
        **options,
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    dask.own_version.cache_clear()
    with local_cluster(2, tmp_path_factory.mktemp("dask")) as started:
        yield started


def test_dask_gives_the_same_bits(cluster, batched, out, fresh):
    study = toy(batched, reps=500).with_methods(jitter=jitter, picky=picky)
    run(study, out, scheduler=cluster.scheduler_address)
    run(study, fresh)
    assert tables(out) == tables(fresh)


def test_an_adaptive_cluster_with_tls_starts_and_gives_the_same_bits(tmp_path, out, fresh):
    with local_cluster(0, tmp_path, security=True) as adaptive:
        assert adaptive.scheduler_address.startswith("tls://")
        adaptive.adapt(minimum=0, maximum=1)
        run(toy(), out, scheduler=adaptive)
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler at tls://"):
            run(toy(), fresh, scheduler=adaptive.scheduler_address)  # with no certificate
    run(toy(), fresh)
    assert tables(out) == tables(fresh)


def test_an_input_is_checked_on_the_dask_worker_that_reads_it(cluster, tmp_path, out):
    file = str(write(tmp_path / "k", "1"))

    def read(x):  # the client sees the same content before and after
        if x[0] > 1.5:
            code = "import sys; [open(sys.argv[1], 'w').write(text) for text in '21']"
            subprocess.run([sys.executable, "-c", code, file], check=True)
        return float(Path(file).read_text())

    study = toy(methods={"read": read}, inputs=[file], scenarios=grid(n=3))
    with pytest.raises(RunError, match="k changed during the run"):
        run(study, out, scheduler=cluster.scheduler_address)
    assert not list(out.glob("*/*.parquet"))


@pytest.mark.slow
def test_a_large_constant_travels_once_to_each_dask_worker(tmp_path, out, monkeypatch):
    table = np.random.default_rng(1).random(1_000_000)
    study = toy(reps=200, scenarios=grid(n=range(5, 25)), methods={"m": lambda x: table[len(x)]})
    fetches = []

    class Counted(dict):
        def __getitem__(self, name):
            fetches.append(name)
            return super().__getitem__(name)

    def sent(dask_scheduler):
        return sum(stream.byte_count for stream in dask_scheduler.stream_comms.values())

    monkeypatch.setattr(dask, "_pickled_studies", Counted())  # the scheduler lives in this process
    with local_cluster(2, tmp_path) as own, own.get_client() as client:
        run(study, out, scheduler=own.scheduler_address)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
        passed_on = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        assert client.run_on_scheduler(sent) + sum(passed_on.values()) < table.nbytes
        wait_for(lambda: not dask._pickled_studies)
    assert min(tasks.values()) > 1
    assert len(fetches) == 2


def test_dask_workers_need_none_of_the_users_files(cluster, tmp_path, out):
    folder = tmp_path / "project"
    write(folder / "kit/__init__.py", "from kit import inner\nK = 2")
    write(folder / "kit/inner.py", "import kit, unused\ndef f(): return kit.K")
    write(folder / "unused.py", "class Hint: ...")
    write(folder / "late.py", "import functools\n@functools.cache\ndef g(): return 3")
    text = """
        import os
        import kit, unused
        from montestudy import Study

        def m(x: unused.Hint):
            from late import g
            return {"estimate": kit.inner.f() * g(), "pid": os.getpid()}

        study = Study(name="toy", draw=lambda rng: rng.random(), methods={"m": m}, reps=5)
    """
    rows = run(write(folder / "toy.py", text), out, scheduler=cluster.scheduler_address).replicates
    assert set(rows.estimate) == {6}
    assert os.getpid() not in set(rows.pid)
    with cluster.get_client() as client:
        paths = client.run(lambda: __import__("sys").path)
    assert not any(str(folder) in path for path in paths.values())


def test_a_dask_worker_with_another_version_is_refused(cluster, out):
    def claim(version):
        __import__("numpy").__version__ = version

    with cluster.get_client() as client:
        one = list(client.nthreads())[:1]
        client.run(claim, "1.0", workers=one)
        try:
            with pytest.raises(RunError, match=f"A worker has numpy 1.0, .* has {np.__version__}"):
                run(toy(), out, scheduler=cluster.scheduler_address)
        finally:
            client.run(claim, np.__version__, workers=one)
    assert not parts(out)


def test_a_failing_method_on_dask_shows_its_traceback(cluster, out):
    with pytest.raises(RunError, match=r"(?s)test_workers\.py.*ZeroDivisionError"):
        run(toy(methods={"m": lambda x: 1 / 0}), out, scheduler=cluster.scheduler_address)


def test_a_dask_worker_killed_mid_run_changes_nothing(cluster, held, out, fresh):
    run_and_disturb(held, out, kill, scheduler=cluster.scheduler_address)
    run(held.file, fresh)
    assert tables(out) == tables(fresh)


def test_a_crash_or_a_hang_on_dask_is_an_error_and_harms_no_worker(cluster, out, fresh):
    study = toy(reps=60, scenarios=grid(n=3), timeout=0.3).with_methods(fragile=fragile)
    with cluster.get_client() as client:
        before = client.run(os.getpid)
        results = run(study, out, scheduler=cluster.scheduler_address)
        assert client.run(os.getpid) == before
        assert not any(client.run(workers_left).values())
    kinds = {message.partition(":")[0] for message in results.replicates.message.dropna()}
    assert kinds == {"Crash", "Timeout"}
    run(study, fresh, jobs=2)
    assert tables(out) == tables(fresh)


def test_no_task_of_a_killed_run_stays_on_the_cluster(cluster, held, out):
    held.hold()
    options = "--out", out, "--scheduler", cluster.scheduler_address
    process = python("-m", "montestudy", "run", held.file, *options)
    pid = held.waiting()
    process.kill()
    process.communicate()
    wait_for(lambda: not psutil.pid_exists(pid))
    with cluster.get_client() as client:
        wait_for(lambda: not any(client.run(workers_left).values()))
        assert client.submit(abs, -1).result() == 1


@pytest.mark.parametrize("where", ["here", "workers", "dask"])
def test_each_run_has_the_current_folder_and_fresh_caches(where, cluster, tmp_path, monkeypatch):
    @functools.cache
    def population():
        return float(Path("k.txt").read_text())

    study = toy(methods={"m": lambda x: population()}, inputs=["k.txt"], reps=2)
    options = {"workers": {"jobs": 2}, "dask": {"scheduler": cluster.scheduler_address}}
    for folder, k in (("a", 1), ("a", 2), ("b", 3)):
        monkeypatch.chdir(write(tmp_path / folder / "k.txt", str(k)).parent)
        assert set(run(study, "data", **options.get(where, {})).replicates.estimate) == {k}


def test_a_run_stops_when_all_of_dasks_workers_have_left(held, tmp_path, out, monkeypatch, capsys):
    monkeypatch.setattr(dask, "WAIT_FOR_OTHERS_SECONDS", 0)
    with (
        separate_cluster(tmp_path) as (_, address),
        pytest.raises(RunError, match="All workers have left"),
    ):
        run_and_disturb(
            held,
            out,
            lambda pid: psutil.Process(pid).parent().kill(),
            scheduler=address,
            quiet=False,
        )
    assert "Waiting 0 s for another" in capsys.readouterr().err


@contextmanager
def separate_cluster(folder, worker_env=None):
    """A scheduler and one worker, started by command. Yields its process and address."""
    pytest.importorskip("distributed")
    dask.own_version.cache_clear()
    file = folder / "scheduler.json"
    common = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file"
    scheduler = python("-m", "dask", "scheduler", "--port", 0, *common.split(), file)
    worker = python("-m", "dask", "worker", "--no-nanny", *common.split(), file, env=worker_env)
    try:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield scheduler, json.loads(file.read_text())["address"]
    finally:
        for process in (scheduler, worker):
            process.kill()
            process.communicate()


def test_a_scheduler_that_is_killed_keeps_the_work(held, tmp_path, out):
    with (
        separate_cluster(tmp_path) as (scheduler, address),
        pytest.raises(RunError, match="connection to the scheduler was lost"),
    ):
        run_and_disturb(held, out, lambda _: scheduler.kill(), scheduler=address)
    assert state(out).state == "partial"
    assert 0 < computed(held.file, out) < 6000


@pytest.mark.parametrize("delay", [0, 5], ids=["there", "joins late"])
def test_a_dask_worker_without_the_package_is_refused(delay, tmp_path, out):
    shadow = write(tmp_path / "shadow/montestudy.py", "raise ModuleNotFoundError('absent')")
    write(shadow.with_name("sitecustomize.py"), f"import time; time.sleep({delay})")
    with (
        separate_cluster(tmp_path, os.environ | {"PYTHONPATH": str(shadow.parent)}) as (_, address),
        pytest.raises(RunError, match="must be able to import montestudy"),
    ):
        run(toy(), out, scheduler=address)


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "odd://127.0.0.1:{}", "127.0.0.1:{}x"])
def test_an_unreachable_scheduler_is_named(form, out, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = form.format(closed.getsockname()[1])
        with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            run(toy(), out, scheduler=address)
    assert state(out, toy()).state == "not run"
