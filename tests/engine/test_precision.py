import math

import numpy as np
import pytest

from engine_helpers import cell, computed, mean, run, tables, toy
from montestudy import InputError, Study, grid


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


def of_uniforms(method, **changes):
    declared = {"name": "toy", "batched": True, "block": 10_000, "methods": {"m": method}}
    return Study(draw=lambda rng, size: rng.random(size), **declared | changes)


@pytest.mark.filterwarnings("ignore:draw does not name")
def test_a_run_goes_on_until_a_rare_event_has_come_often(out):
    rare = of_uniforms(lambda u: 1000.0 * (u < 0.001), truth=1, scenarios=grid(trial=range(6)))
    cells = run(rare, out, mcse=5, reps=100).cells()
    assert sum(not cell.values()[:100].any() for cell in cells) >= 3  # which began with 0 ± 0
    for each in cells:
        assert np.count_nonzero(each.values()) > 100
        assert abs(each.measure("bias").value) < 4 * each.measure("bias").mcse


@pytest.mark.parametrize("method", [lambda u: 0 * u, lambda u: (u + 7) - u])
def test_a_constant_finishes_and_is_named(method, out):
    with pytest.warns(UserWarning, match="(?s)not reached for certain.*method=m, in 30,000"):
        assert run(of_uniforms(method), out, mcse=0.01).at().reps == 30_000


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        (lambda u: u > 2, {}),  # an event, whose share has an exact interval
        (lambda u: 0 * u, {"quantiles": [0.5], "main": "q50"}),
        (lambda u: u, {"truth": 0.5, "main": "relative_precision"}),  # against itself
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_mcse_of_zero_that_hides_nothing_ends_the_run(method, changes, out):
    assert run(of_uniforms(method, **changes), out, mcse=0.01).at().reps == 1000


def test_a_run_goes_on_until_there_is_an_mcse(out):
    extreme = of_uniforms(lambda u: u, quantiles=[0.999], main="q99.9")
    with pytest.warns(UserWarning, match="not reached"):
        assert math.isnan(run(extreme, out, mcse=0.1, max_reps=2000).at().measure("q99.9").mcse)
    quantile = run(extreme, out, mcse=0.1).at().measure("q99.9")
    assert abs(quantile.value - 0.999) < 4 * quantile.mcse < 0.001


def test_a_measure_with_no_value_is_not_reached(out, fresh):
    with pytest.warns(UserWarning, match="not reached, since the relative_bias has no value"):
        undefined = run(of_uniforms(lambda u: u, truth=0, main="relative_bias"), out, mcse=0.1)
    assert undefined.at().reps == 1000
    seldom = of_uniforms(lambda u: np.where(u < 0.001, u, np.nan))
    assert run(seldom, fresh, mcse=0.1, reps=100).at().mean().n > 30


def test_a_mean_that_does_not_exist_is_never_precise(out):
    cauchy = of_uniforms(lambda u: np.tan(np.pi * u))
    with pytest.warns(UserWarning, match="not reached.*a few extreme ones dominate"):
        assert run(cauchy, out, mcse=1000, max_reps=50_000).at().reps == 50_000


@pytest.mark.parametrize("main", [None, "bias", ("beta", "bias"), ("beta_1", "bias")])
def test_every_element_of_a_vector_counts_unless_one_is_named(main, out):
    vector = of_uniforms(lambda u: {"beta": u[:, None] * [1, 10]}, truth={"beta": [0.5, 5]})
    widest = run(vector.replace(main=main), out, mcse=0.02).at().measure("bias", "beta_2")
    assert (widest.mcse <= 0.02) == (main != ("beta_1", "bias"))


@pytest.mark.filterwarnings("ignore:draw does not name")
def test_a_scenario_grows_with_another_that_rests_on_it(out):
    def gain(cell):
        return cell.mean() - cell.but(scale=10).mean()

    scaled = of_uniforms(lambda u, scale: scale * u, scenarios=grid(scale=[1, 10]))
    results = run(scaled.replace(measures={"gain": gain}, main="gain"), out, mcse=0.02)
    assert 0.015 < results.at(scale=1).measure("gain").mcse <= 0.02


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
