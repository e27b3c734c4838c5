"""No command destroys finished work that the user did not name."""

import shutil

import pytest

import montestudy
from engine_helpers import (
    computed,
    edit,
    parts,
    press_ctrl_c,
    python,
    run,
    state,
    tables,
    toy,
    wait_for,
    write,
)
from montestudy import InputError, catalog, grid
from montestudy.engine import pacing

FILE = "from engine_helpers import press_ctrl_c, toy\nstudy = toy()"


@pytest.mark.parametrize("trial", [{"seed": 2}, {"set": {"n": 4}}, {"methods": ["mean"]}])
def test_a_prune_after_a_trial_keeps_the_declared_design(trial, out):
    run(toy(), out)
    run(toy(), out, **trial)
    assert montestudy.prune(out=out) == 0
    assert computed(toy(), out) == 0


def test_a_prune_keeps_the_work_of_solve_until_the_code_changes(out):
    def solve(study):
        question = {"between": (2, 60), "measure": "mse", "target": 0.1, "reps": 5000}
        montestudy.solve(study, "n", **question, out=out, jobs=1, quiet=True)

    study = toy(True, block=50, scenarios=grid(n=3)).with_methods("mean")
    solve(study)
    run(study, out)
    before = parts(out)
    assert montestudy.prune(out=out) == 0
    solve(study)
    assert parts(out) == before
    run(study.replace(methods={"mean": lambda x: x.mean(axis=1)}), out)
    assert montestudy.prune(out=out) > 0
    assert parts(out).isdisjoint(before)


def test_forcing_a_few_replicates_keeps_the_rest(out, monkeypatch):
    monkeypatch.setattr(pacing, "MAX_VALUES", 8)  # so that a cell has several parts
    run(toy(), out)
    before = tables(out)
    assert 40 <= computed(toy(), out, reps=10, force=True) < 120
    assert computed(toy(), out) == 0
    assert tables(out) == before


def test_an_interrupted_forced_run_never_serves_the_old_work(held, out):
    run(held.file, out)
    for number in (1, 2):
        montestudy.shard(held.file, number, 2, out=out / "elsewhere", jobs=1, quiet=True)
    shutil.copytree(out / "elsewhere/toy/shards", out / "toy/shards")
    old = {path.name for path in (out / "toy").rglob("*.arrow")}
    held.hold()
    command = python("-m", "montestudy", "run", held.file, "--out", out, "--jobs", 1, "--force")
    held.waiting()
    press_ctrl_c(command)
    command.communicate()
    wait_for(lambda: state(out).state == "partial")
    assert old.isdisjoint(path.name for path in (out / "toy").rglob("*.arrow"))


def test_tables_with_no_store_behind_them_are_not_replaced_by_a_trial(out):
    run(toy(), out)
    before = tables(out)
    shutil.rmtree(out / "toy" / "store")
    for trial in ({"reps": 5}, {"seed": 2}, {"methods": ["mean"]}):
        with pytest.raises(InputError, match="no stored work behind them"):
            run(toy(), out, **trial)
    assert (tables(out), state(out).state) == (before, "complete")
    assert computed(toy(), out) == 120


def test_two_files_with_one_name_do_not_replace_each_others_tables(tmp_path, out):
    first, second = (write(tmp_path / version / "sim.py", FILE) for version in ("v1", "v2"))
    edit(second, "toy()", "toy(reps=5)")
    run(first, out)
    before = tables(out)
    with pytest.raises(InputError, match=r"holds the results of .*v1.sim\.py"):
        run(second, out)
    assert tables(out) == before
    assert len(run(second, out, force=True).replicates) == 20
    assert len(run(second.rename(tmp_path / "moved.py"), out).replicates) == 20


def test_two_scripts_with_one_name_do_not_replace_each_others_tables(tmp_path, out):
    code = """
        import sys, montestudy
        study = montestudy.Study(name="toy", draw=lambda rng: rng.random(), methods={"m": abs})
        montestudy.run(study, out=sys.argv[1], reps=3, jobs=1, seed=int(sys.argv[2]))
    """
    first, second = (write(tmp_path / folder / "sim.py", code) for folder in ("v1", "v2"))
    python(first, out, 1).communicate()
    before = tables(out)
    assert "a study of the same name" in python(second, out, 2).communicate()[1]
    assert tables(out) == before


def test_a_built_in_study_and_its_namesake_do_not_replace_each_other(out, fresh):
    small = {"set": {"law": "normal", "n": 2, "sigma": 1}, "reps": 5}
    with pytest.warns(UserWarning, match="also a built-in study"):
        run(toy(name="variance-bias"), out)
    with pytest.raises(InputError, match="holds the results of a study of yours"):
        run("variance-bias", out, **small)
    run("variance-bias", fresh, **small)
    with pytest.raises(InputError, match="holds the results of the built-in study"):
        run(toy(name="variance-bias"), fresh)
    assert run(catalog.get("variance-bias").with_methods("mle"), fresh, **small).methods == ["mle"]
    assert len(run("variance-bias", fresh, **small).methods) > 1
