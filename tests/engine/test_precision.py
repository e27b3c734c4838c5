import pytest

from engine_helpers import cell, computed, mean, run, tables, toy
from montestudy import InputError, grid


def study(batched=True, **changes):
    return toy(batched, scenarios=grid(n=[2, 10, 200]), methods={"mean": mean}, **changes)


def counts(results):
    return results.replicates.groupby("n").size().to_dict()


def test_each_scenario_runs_until_its_mcse_is_small_enough(batched, out):
    results = run(study(batched), out, mcse=0.02)
    assert (results.summary.query("outcome == 'estimate' and measure == 'bias'").mcse <= 0.02).all()
    reps = counts(results)
    assert reps[2] > reps[10] > reps[200] == 100
    assert reps[2] < 2 * 0.5 / 0.02**2


def test_the_outcome_depends_on_neither_the_store_nor_the_workers(out, fresh):
    run(study(), out, reps=3000)
    assert computed(study(), out, mcse=0.02) == 0
    run(study(), fresh, mcse=0.05)
    run(study(), fresh, mcse=0.02, jobs=2)
    assert tables(out) == tables(fresh)


def test_the_replicates_are_those_of_a_fixed_run(out, fresh):
    stopped = cell(run(study(), out, mcse=0.02), "mean", n=10)
    assert stopped.equals(cell(run(study(), fresh, reps=len(stopped)), "mean", n=10))


def test_reps_is_the_minimum(out):
    assert set(counts(run(study(), out, mcse=1, reps=150)).values()) == {150}


def test_the_scenarios_that_hit_the_cap_are_named(out):
    with pytest.warns(UserWarning, match="cap of 500 replicates short of the MCSE:\n  n=2$"):
        assert counts(run(study(), out, mcse=0.02, max_reps=500))[2] == 500


def test_a_share_of_one_does_not_end_the_run(out):
    sure = toy(True, methods={"m": lambda x: {"estimate": x[:, 0], "se": 99 + 0 * x[:, 0]}})
    assert min(counts(run(sure.replace(main="coverage"), out, mcse=0.002)).values()) > 500


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"mcse": 0}, "above 0"),
        ({}, {"mcse": float("nan")}, "above 0"),
        ({}, {"max_reps": 100}, "which was not given"),
        ({}, {"mcse": 0.1, "reps": 200, "max_reps": 100}, "200 or more"),
        ({"main": "bais"}, {"mcse": 0.1}, "Did you mean 'bias'"),
        ({"main": ("estimat", "bias")}, {"mcse": 0.1}, "Did you mean 'estimate'"),
    ],
)
def test_a_wrong_aim_is_refused(changes, options, message, out):
    with pytest.raises(InputError, match=message):
        run(study(**changes), out, **options)
