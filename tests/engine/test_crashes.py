"""A crash or a hang is one more failure, and no process outlives its run."""

import os
import signal
import time

import numpy as np
import pytest

from engine_helpers import (
    WINDOWS,
    cell,
    computed,
    first,
    fragile,
    has_ended,
    press_ctrl_c,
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
from montestudy.engine import crashes, progress
from montestudy.engine.crashes import Call, CrashLog, WorkerExit
from montestudy.runs import scheduler


def small(method, batched=False, **changes):
    declared = {"scenarios": grid(n=3), "methods": {"first": first, "m": method}, "reps": 60}
    return toy(batched, **declared | changes)


def test_each_is_an_error_for_its_method_and_replicate_alone(batched, out, capsys):
    results = run(small(fragile, batched, timeout=0.2, block=2), out, jobs=2, quiet=False)
    x, rows = cell(results, "first").estimate, cell(results, "m")
    assert set(rows.message[x > 1.8]) == {"Crash: it crashed its process with exit status 3"}
    assert set(rows.message[x < -1.8]) == {"Timeout: it ran for longer than the limit of 0.2 s"}
    assert rows.estimate.equals(x.mask(x.abs() > 1.8))
    assert "method 'm' in replicate" in capsys.readouterr().err
    assert not workers_left()


def test_a_crash_in_draw_fails_every_method_of_that_replicate(out):
    def draw(rng):
        x = rng.normal(size=2)
        return os.abort() if x[0] > 1.8 else x

    rows = run(small(first, draw=draw), out, jobs=2).replicates
    assert set(rows.message.dropna()) == {"draw: Crash: it crashed its process with SIGABRT"}
    assert rows.groupby("method").estimate.count().nunique() == 1


def test_a_longer_limit_retries_just_the_rows_that_ran_out(out, fresh):
    def slow(x):
        time.sleep(0.6 if x[0] > 1.8 else 0)
        return x[0]

    late = (cell(run(small(slow), out, timeout=0.15), "m").status == "error").sum()
    assert late > 0
    assert computed(small(slow), out, timeout=0.15) == 0
    assert computed(small(slow), out, timeout=30) == late
    run(small(slow), fresh)
    assert tables(out) == tables(fresh)


def test_a_block_that_was_halved_for_time_is_redone_under_a_longer_limit(out, fresh):
    def slow(x, rng):
        time.sleep(0.15 * len(x) * (x[:, 0] > 1.8).any())
        return rng.random(len(x))

    study = small(slow, True, block=4)
    assert run(study, out, timeout=0.45).failures.empty
    run(study, out)
    run(study, fresh)
    assert tables(out) == tables(fresh)


def test_a_first_call_may_take_time_to_import(out):
    def cold(x):
        if not hasattr(time, "is_warm"):
            time.is_warm = time.sleep(0.7)
        return x[0]

    assert run(small(cold), out, timeout=0.2).failures.empty


def test_a_method_that_always_crashes_stops_the_run(out, monkeypatch):
    monkeypatch.setattr(scheduler, "TRIAL", 4)
    run(toy(), out)
    before = tables(out)
    with pytest.raises(RunError, match=r"(?s)'crash' fails every time.*exit status 1"):
        run(toy().with_methods(crash=lambda x: os._exit(1)), out, jobs=2)
    assert tables(out) == before


@pytest.mark.parametrize("timeout", [0, "5", np.nan])
def test_a_wrong_limit_is_refused(timeout, out):
    with pytest.raises(InputError, match="timeout must be"):
        run(toy(), out, timeout=timeout)


def test_only_a_death_that_repeats_is_a_calls_own_fault():
    call, judge = Call(0, "m", 7, 1), CrashLog(None)
    assert (
        judge.record(WorkerExit(call, -signal.SIGSEGV)) is None
    )  # someone may have sent that signal
    assert judge.record(WorkerExit(call._replace(rep=8), -9)) is None
    assert isinstance(judge.record(WorkerExit(call, -signal.SIGSEGV)), crashes.Crash)
    kills = [judge.record(WorkerExit(call._replace(rep=9), -9)) for _ in range(4)]
    assert kills[:3] == [None] * 3
    assert kills[3].retry_above == 0  # any later run tries it again
    with pytest.raises(RunError, match="Workers died 3 times"):
        for _ in range(3):
            judge.record(WorkerExit(None, 1))


@pytest.mark.skipif(not WINDOWS, reason="elsewhere a kill has a status of its own")
def test_a_worker_that_task_manager_ends_is_not_taken_for_a_known_crash():
    call, judge = Call(0, "m", 7, 1), CrashLog(None)
    assert [bool(judge.record(WorkerExit(call, 1))) for _ in range(2)] == [False, True]
    assert judge.record(WorkerExit(call._replace(rep=8), 1)) is None


STUCK = """
    import ctypes, os
    from pathlib import Path
    from montestudy import Study

    def m(x):
        if x > 2:
            Path(__file__).with_name("pid").write_text(f"{os.getpid()}\\n")
            BODY
        return x

    study = Study(name="toy", draw=lambda rng: rng.normal(), methods={"m": m}, reps=100, truth=0)
"""
HOLDS_THE_GIL = "ctypes.PyDLL" + ("('kernel32').Sleep(10**6)" if WINDOWS else "(None).sleep(1000)")


def stuck(tmp_path, body, *options):
    """Start a run, and return it with the id of the process that has reached the call."""
    file = write(tmp_path / "toy.py", STUCK.replace("BODY", body))
    process = python("-m", "montestudy", "run", file, *options, cwd=tmp_path)
    wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().endswith("\n"))
    return process, int((tmp_path / "pid").read_text())


def test_a_limit_stops_compiled_code_at_one_job(tmp_path, out):
    file = write(tmp_path / "toy.py", STUCK.replace("BODY", HOLDS_THE_GIL))
    results = run(file, out, timeout=0.2)
    assert results.failures.message.str.startswith("Timeout").all()
    assert results.replicates.estimate.max() <= 2 < 90 < results.replicates.estimate.count() < 100


def test_a_worker_that_holds_the_gil_ends_with_a_run_that_is_killed(tmp_path):
    process, pid = stuck(tmp_path, HOLDS_THE_GIL, "--jobs", 2)
    process.kill()
    process.communicate()
    wait_for(lambda: has_ended(pid))
    assert state(tmp_path / "data").state == "partial"


def test_ctrl_c_names_the_call_and_the_summary_shows_what_there_is(tmp_path):
    process, pid = stuck(tmp_path, HOLDS_THE_GIL, "--jobs", 2)
    time.sleep(2)
    press_ctrl_c(process)
    assert "method 'm' in replicate" in process.communicate()[1]
    assert has_ended(pid)
    shown, _ = python("-m", "montestudy", "summary", "toy", cwd=tmp_path).communicate()
    assert "PARTIAL: the run has not finished" in shown
    assert "estimate: bias" in shown
    assert state(tmp_path / "data").state == "partial"


def test_a_crash_at_one_job_is_named_by_the_next_run(tmp_path, capsys):
    process, _ = stuck(tmp_path, "os.abort()", "--jobs", 1)
    process.communicate()
    assert process.returncode == (0xC0000409 if WINDOWS else -signal.SIGABRT)
    results = run(tmp_path / "toy.py", tmp_path / "data", quiet=False)
    first_crash = results.failures.rep.iloc[0]
    assert f"a call, of method 'm' in replicate {first_crash}." in capsys.readouterr().err
    assert len(run(tmp_path / "toy.py", tmp_path / "data", reps=200).replicates) == 200


@pytest.mark.parametrize("jobs", [1, 2])
def test_progress_names_a_call_that_takes_far_longer_than_its_like(jobs, out, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0.3)

    def slow(x):
        time.sleep(1.2 if x[0] == top else 0)
        return x[0]

    x = cell(run(small(first), out), "first").estimate[4:]
    top = x.max()
    run(small(slow), out, jobs=jobs, quiet=False)
    assert f"method 'm' in replicate {x.idxmax()} at n=3 has run for" in capsys.readouterr().err
