"""Only what is missing is computed, and the tables equal those of one fresh run."""

import dataclasses
import itertools
import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_helpers import computed, first, jitter, mean, parts, picky, rows_in, run, tables, toy
from montestudy import grid
from montestudy.engine import pacing, tasks


def sometimes(x):
    """Has an outcome that a short run may never see."""
    return {"estimate": x[..., 0]} | ({"rare": x[..., :2]} if (x[..., 1] > 1.5).any() else {})


METHODS = {"mean": mean, "jitter": jitter, "picky": picky, "sometimes": sometimes}
designs = st.fixed_dictionaries(
    {
        "levels": st.lists(
            st.sampled_from([2, 3, 5, 5.0, 7.5]), min_size=1, max_size=3, unique=True
        ),
        "methods": st.lists(st.sampled_from(list(METHODS)), min_size=1, unique=True),
        "reps": st.integers(3, 45),
        "seed": st.sampled_from([1, 1, 1, 2]),
    }
)


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(batched=st.booleans(), steps=st.lists(designs, min_size=2, max_size=4))
def test_any_sequence_of_designs_equals_one_fresh_run(batched, steps):
    with tempfile.TemporaryDirectory() as folder:
        out, fresh, needed = Path(folder, "out"), Path(folder, "fresh"), {}
        for step in steps:
            methods = {name: METHODS[name] for name in step["methods"]}
            study = toy(batched, scenarios=grid(n=step["levels"]), methods=methods)
            run(study, out, reps=step["reps"], seed=step["seed"])
            reps = -(-step["reps"] // 8) * 8 if batched else step["reps"]
            for key in ((step["seed"], repr(n), m) for n in step["levels"] for m in methods):
                needed[key] = max(needed.get(key, 0), reps)
        run(study, fresh, reps=step["reps"], seed=step["seed"])
        assert tables(out) == tables(fresh)
        assert rows_in(parts(out)) == sum(needed.values())


def test_each_extension_computes_just_its_own_rows(batched, out):
    study = toy(batched, reps=32)
    assert computed(study, out) == 2 * 2 * 32
    original = tables(out)
    assert computed(study, out, reps=48) == 2 * 2 * 16
    assert computed(study, out, set={"n": [3, 4, 5]}) == 2 * 32
    assert computed(study.with_methods(jitter=jitter), out) == 2 * 32
    assert computed(study, out, seed=2) == 2 * 2 * 32
    assert computed(study, out) == 0
    assert tables(out) == original


def test_order_changes_nothing(batched, out):
    run(toy(batched, reference="mean"), out)
    original = tables(out)
    methods = {"first": first, "mean": mean}  # the first would otherwise become the reference
    turned = toy(batched, scenarios=grid(n=[5, 3]), methods=methods, reference="mean")
    assert computed(turned, out) == 0
    assert tables(out) == original


def test_five_and_five_point_zero_have_one_stream_and_are_stored_apart(batched, out, fresh):
    whole = run(toy(batched), out).replicates
    floats = toy(batched, scenarios=grid(n=[3.0, 5.0]))
    assert computed(floats, out) > 0
    assert run(floats, fresh).replicates.estimate.equals(whole.estimate)
    assert tables(out) == tables(fresh)


def test_an_unchanged_run_rewrites_no_table(out, capsys):
    run(toy(), out)
    written = (out / "toy/replicates.parquet").stat().st_mtime_ns
    run(toy(), out, quiet=False)
    assert "up to date" in capsys.readouterr().err
    assert (out / "toy/replicates.parquet").stat().st_mtime_ns == written


def test_a_task_hands_back_its_work_when_its_time_is_up(out, fresh, monkeypatch):
    run(toy(), fresh)
    monkeypatch.setattr(pacing, "PROBE_SECONDS", 1e-9)
    monkeypatch.setattr(pacing, "TASK_SECONDS", 1e-9)
    run(toy(), out)
    assert len(parts(out)) == 120
    assert tables(out) == tables(fresh)


def test_slow_first_calls_do_not_cut_the_rest_into_tiny_tasks(out, monkeypatch):
    """Each worker's first call may compile. Tasks report set times here, so none is measured."""
    perform, calls = tasks.perform, itertools.count()

    def timed(program, task, current):
        result = perform(program, dataclasses.replace(task, seconds=math.inf), current)
        result.seconds = (result.stop - task.start) * (0.1 if next(calls) < 2 else 1e-6)
        return result

    monkeypatch.setattr(tasks, "perform", timed)
    monkeypatch.setattr(pacing, "MAX_VALUES", 800)
    run(toy(True, scenarios=grid(n=3), methods={"first": first}, reps=8000), out)
    assert rows_in(parts(out)) == 8000
    assert len(parts(out)) < 20


@pytest.mark.parametrize("reps", [1, 2])
def test_the_shortest_runs_work(reps, batched, out):
    assert len(run(toy(batched), out, reps=reps).replicates) == 4 * reps
