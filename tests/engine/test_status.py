import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import edit, jitter, run, state, toy, write
from montestudy import RunError
from montestudy.cli import app


def test_a_study_goes_from_not_run_to_complete(out):
    assert state(out, toy()).state == "not run"
    run(toy(), out, seed=4)
    assert (state(out, toy()).state, state(out).detail) == ("complete", "120 rows, seed 4")
    run(toy(), out, set={"n": 4}, methods=["mean"])
    assert state(out, toy()).detail == "30 rows, seed 1, on a changed design"


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"methods": {"mean": jitter}}, "the method's code changed, for mean"),
        ({"seed": 2}, "the seed changed"),
        ({"reps": 31}, "replicates changed"),
        ({"truth": 1.0}, "the analysis changed"),
    ],
)
def test_status_says_why_results_are_stale(changes, why, out):
    run(toy(), out)
    found = state(out, toy(**changes))
    assert found.state == "stale"
    assert why in found.detail


def test_status_by_name_reads_the_file_and_ignores_comments(held, out):
    run(held.file, out, reps=5)
    edit(held.file, "def draw(rng, n):", 'def draw(rng, n):  # note\n    """Draw."""')
    assert state(out).state == "complete"
    edit(held.file, "x.mean()", "x.max()")
    assert state(out).state == "stale"
    assert "held.py changed" in state(out).detail


def test_a_memo_that_the_run_fills_does_not_make_it_stale(held, out):
    memo = "MEMO = {}\ndef truth(n): return MEMO.setdefault(n, 0)\nstudy = Study(truth=truth,"
    edit(held.file, "study = Study(", memo)
    edit(held.file, "x.mean()", "x.mean() + truth(n)")
    run(held.file, out, reps=5)
    assert state(out, held.file).state == "complete"


def test_a_first_run_that_stopped_is_partial(out):
    with pytest.raises(RunError):
        run(toy().with_methods(broken=lambda x: 1 / 0), out)
    assert state(out).state == "partial"
    assert "no tables yet" in state(out).detail


def test_stale_results_are_not_loaded_in_silence_and_fail_a_strict_check(tmp_path, out):
    file = write(tmp_path / "toy.py", "from engine_helpers import toy\nstudy = toy(truth=0)")
    run(file, out)
    edit(file, "truth=0", "truth=1")
    with pytest.warns(UserWarning, match="toy is out of date"):
        montestudy.load(file, out=out)
    done = CliRunner().invoke(app, ["check", "toy", "--strict", "--out", str(out)])
    assert "toy is out of date" in str(done.exception)
