"""Control variates give the same mean with less error, and an MCSE that is honest about it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import montestudy
from engine_helpers import computed, run
from montestudy import InputError, Study, grid

MEAN = np.e - 1  # of exp(U), for a uniform U
GAIN = 1 / (1 - 12 * (1 - MEAN / 2) ** 2 / ((np.e**2 - 1) / 2 - MEAN**2))  # 1/(1 − ρ²), about 61


def exponential(u):
    return {"estimate": np.exp(u), "u": u}


def integral(**changes):
    declared = {
        "name": "integral",
        "draw": lambda rng, size: rng.random(size),
        "methods": {"exp": exponential},
        "batched": True,
        "truth": MEAN,
        "control_variates": {"u": 0.5},
    }
    return Study(**declared | changes)


def row(results, measure, outcome="estimate"):
    (match,) = results.summary.query("measure == @measure and outcome == @outcome").itertuples()
    return match


def left_out(x, controls, known):
    """The definition: each replicate is adjusted by a regression on all the others."""
    design = np.column_stack([np.ones(len(x)), controls])
    fits = [np.linalg.lstsq(np.delete(design, i, 0), np.delete(x, i))[0] for i in range(len(x))]
    return x - np.sum(np.array(fits)[:, 1:] * (controls - known), axis=1)


def test_the_gain_is_that_of_the_textbook_example(out, fresh):
    results = run(integral(reps=20_000), out)
    bias, plain = row(results, "bias"), run(integral(reps=20_000, control_variates={}), fresh)
    assert abs(bias.value) < 4 * bias.mcse
    assert bias.precision_gain == pytest.approx(GAIN, rel=0.05)
    assert (bias.plain_value, bias.plain_mcse) == (
        row(plain, "bias").value,
        row(plain, "bias").mcse,
    )
    assert "plain_value" not in plain.summary
    for unadjusted in (("variance", "estimate"), ("mean", "u")):
        assert row(results, *unadjusted).value == row(plain, *unadjusted).value
    assert montestudy.load("integral", out=out).at().measure("bias").value == bias.value


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(60, 150), st.sampled_from([1e-9, 1, 1e9]))
def test_it_is_the_regression_on_the_other_replicates_in_any_units(tmp_path_factory, seed, n, unit):
    def method(u):
        return {"estimate": np.sin(4 * u), "c": unit * np.column_stack([u, u**2, u**3])}

    known = unit * np.array([1 / 2, 1 / 3, 1 / 4])
    study = integral(methods={"sine": method}, control_variates={"c": known}, seed=seed, reps=n)
    cell = run(study, tmp_path_factory.mktemp("out")).at()
    values = left_out(cell.values(), cell.values("c") / unit, known / unit)
    assert cell.mean().value == pytest.approx(values.mean(), rel=1e-7)
    assert cell.mean().mcse == pytest.approx(values.std(ddof=1) / np.sqrt(n), rel=1e-6)


def test_intervals_cover_and_short_runs_are_unbiased(out):
    """A slope fitted to all 25 replicates would be off by over ten of these standard errors."""
    count = 1000
    study = integral(
        scenarios=grid(k=range(count)),
        draw=lambda rng, size, k: rng.random(size),
        methods={"exp": lambda u: {"estimate": np.exp(u), "u": u}},
        block=25,
        reps=25,
    )
    rows = run(study, out).summary.query("measure == 'bias'")
    assert abs(rows.value.mean()) < 4 * rows.value.sem()
    covered = np.mean((rows.lower <= 0) & (rows.upper >= 0))
    assert covered > 0.95 - 4 * np.sqrt(0.95 * 0.05 / count)
    assert np.sqrt(np.mean(rows.mcse**2)) == pytest.approx(rows.value.std(), rel=4 / 44)


def test_a_wrong_mean_gets_a_warning_and_adjusts_nothing(out):
    with pytest.warns(UserWarning, match="contradict the declared mean of the control variate 'u'"):
        bias = row(run(integral(control_variates={"u": 0.6}), out), "bias")
    assert abs(bias.value) < 4 * bias.mcse
    assert "contradict" in bias.note


def test_a_mean_that_one_cell_refutes_is_not_trusted_where_it_cannot_be_tested(out):
    def draw(rng, size, spread):
        return rng.normal(0, spread, size)

    methods = {"m": lambda x: {"estimate": x, "c": x}}
    study = integral(
        scenarios=grid(spread=[0.01, 10]), draw=draw, methods=methods, control_variates={"c": 0.01}
    )
    with pytest.warns(UserWarning, match="spread=0.01"):
        results = run(study, out)
    for view in (results, results.where(spread=10)):
        cell = view.at(spread=10)
        assert cell.mean().value == pytest.approx(cell.values().mean())
        assert "contradict" in view.summary.query("measure == 'bias'").note.iloc[-1]


def test_replicates_that_were_picked_are_not_adjusted(out):
    """Among those with u below 0.9, the mean of u is not the declared one."""
    view = run(integral(), out).exclude("u > 0.9")
    mean = row(view, "mean")
    assert mean.value == pytest.approx((np.exp(0.9) - 1) / 0.9, abs=4 * mean.mcse)
    assert "not adjusted" in mean.note


def test_a_run_to_a_precision_stops_sooner(out, fresh):
    options = {"reps": 250, "mcse": 0.002}
    adjusted = run(integral(), out, **options).at()
    assert adjusted.measure("bias").mcse <= 0.002
    assert run(integral(control_variates={}), fresh, **options).at().reps > 30 * adjusted.reps


def test_declaring_one_computes_nothing_again(out):
    run(integral(control_variates={}), out)
    assert computed(integral(), out) == 0
    assert row(montestudy.load("integral", out=out), "bias").precision_gain > 40


def test_differences_and_means_that_follow_the_scenario(out):
    study = integral(
        scenarios=grid(top=[1, 2]),
        draw=lambda rng, size, top: top * rng.random(size),
        methods={"exp": exponential, "square": lambda u: {"estimate": u**2, "u": u}},
        control_variates={"u": lambda top: top / 2},
    )
    results = run(study, out)
    rows = results.contrasts.query("measure == 'mean' and outcome == 'estimate'")
    for contrast in rows.itertuples():
        exact = contrast.top**2 / 3 - np.expm1(contrast.top) / contrast.top
        assert contrast.value == pytest.approx(exact, abs=4 * contrast.mcse)
        cell = results.at(top=contrast.top, method="square")
        assert contrast.value == pytest.approx((cell.mean() - cell.but(method="exp").mean()).value)
    assert len(rows) == 2


def test_mistakes_are_named(out):
    with pytest.warns(UserWarning, match="names 'uu', which no method returned"):
        run(integral(control_variates={"uu": 0.5}), out)
    with pytest.raises(InputError, match="cannot be the mean of the control variate 'u'"):
        run(integral(control_variates={"u": lambda: [0.5, 0.5]}), out)
    with pytest.raises(InputError, match="control_variates"):
        integral(control_variates=["u"])
