"""Families of methods, and the share of replicates in which a method is best."""

from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import cell, computed, first, run, tables, toy, write
from montestudy import Claims, InputError, equals, grid, named, vary
from montestudy.cli import app


def shrunk(x, weight, shift=0.0):
    return weight * x.mean(axis=-1) + shift


def tuned(batched=False, weights=(0.5, 1), **changes):
    return toy(batched, methods={"shrunk": vary(shrunk, weight=weights), "first": first}, **changes)


def test_members_see_the_same_data_and_have_their_parameters_in_the_tables(batched, out):
    results = run(tuned(batched), out)
    assert results.methods == ["shrunk(weight=0.5)", "shrunk(weight=1)", "first"]
    half, whole = (cell(results, name, n=3).estimate for name in results.methods[:2])
    np.testing.assert_array_equal(2 * half, whole)
    rows = results.summary.query("n == 3 and measure == 'mse'")
    assert list(rows.method_family) == ["first", "shrunk", "shrunk"]
    np.testing.assert_array_equal(rows.weight, [np.nan, 0.5, 1])
    one = results.at(n=3, method="shrunk", weight=0.5)
    assert one["weight"] == 0.5
    assert (one.but(weight=1).mse() / one.mse()).value == pytest.approx(4)
    assert one.but(method="first").but(method="shrunk(weight=1)")["weight"] == 1
    assert one.but(method="shrunk(weight=1)")["weight"] == 1
    assert results.where(weight=1).methods == ["shrunk(weight=1)", "first"]


def test_a_new_value_computes_only_itself(out, fresh):
    assert computed(tuned(), out) == 3 * 60
    assert computed(tuned(weights=[0.25, 0.5, 1]), out) == 60
    run(tuned(weights=[0.25, 0.5, 1]), fresh, jobs=2)
    assert tables(out) == tables(fresh)
    assert computed(tuned(), out, set={"weight": ["1", "0.25"]}) == 0
    assert computed(tuned(), out, set={"weight": [2]}, methods=["shrunk"]) == 60


def test_members_share_their_random_numbers(out):
    methods = {"jitter": vary(lambda x, rng, scale: scale * rng.random(), scale=[1, 2])}
    rows = run(toy(methods=methods), out).replicates.query("n == 3")
    once, twice = (some.estimate.to_numpy() for _, some in rows.groupby("method"))
    np.testing.assert_array_equal(2 * once, twice)


def test_values_may_be_named_or_none_and_reach_other_functions(out):
    def centre(x, how, most):
        return how(x[:most])

    study = toy(
        methods={"centre": vary(centre, how=named(low=np.min, high=np.max), most=[1, None])},
        truth={"centre": 2.0},
        skip=lambda n, most: n == 5 and most == 1,
        theory=lambda most, outcome: {"mean": 0} if most == 1 else {},
    )
    results = run(study, out)
    assert len(results.cells(n=5)) == 2
    low, high = (results.at(n=3, how=how, most=None) for how in ("low", "high"))
    assert np.all(low.values() < high.values())
    assert low.measure("bias").value == pytest.approx(low.mean().value - 2)
    assert (low.but(most=1).theory("mean"), np.isnan(low.theory("mean"))) == (0, True)


def test_a_partial_keeps_its_arguments_and_its_stored_work(out):
    study = toy(methods={"shrunk": vary(partial(shrunk, shift=5), weight=[0, 1])})
    assert run(study, out).at(n=3, weight=0).mean().value == 5
    assert computed(study, out, set={"weight": [0]}) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vary(shrunk, wieght=[1]), "Did you mean 'weight'"),
        (lambda: vary(shrunk), "needs a parameter"),
        (lambda: vary(shrunk, weight=[]), "'weight' has no level"),
        (lambda: vary(shrunk, weight=[np.eye(2)]), "weight=named"),
        (lambda: vary(shrunk, weight=[1, "auto"]), "mix"),
        (lambda: vary(shrunk, weight=[1, 1 + 1e-9]), "Two methods would be called"),
        (lambda: vary(lambda x, n: 0, n=[1]), "a factor has that name"),
        (lambda: vary(shrunk, shift=[1]), "'weight' of method"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        toy(methods={"family": make()})


def test_the_commands_take_families_and_members(tmp_path, out):
    file = write(
        tmp_path / "tuned.py",
        """
        from montestudy import Study, vary

        def shrunk(x, weight, shift):
            return weight * x + shift

        methods = {"shrunk": vary(shrunk, weight=[1, 2], shift=[0, 1]), "own": lambda x: x}
        study = Study(name="tuned", draw=lambda rng: rng.random(), methods=methods, reps=5)
        """,
    )
    given = ["--set", "weight=3", "--methods", "shrunk(weight=3, shift=1),own", "--jobs", "1"]
    assert CliRunner().invoke(app, ["run", str(file), "--out", str(out), *given]).exit_code == 0
    results = montestudy.load("tuned", out=out)
    assert results.methods == ["shrunk(weight=3, shift=1)", "own"]
    assert '--set weight=3 --methods "shrunk(weight=3, shift=1),own"' in results.manifest["command"]
    again = montestudy.replay(file, 2, out=out).outcomes[results.methods[0]]["estimate"]
    assert again == results.at(method="shrunk").values()[2]


def test_a_factor_that_draw_ignores_is_warned_of_unless_it_is_shared(out, recwarn):
    study = toy(scenarios=grid(n=3, weight=[0.5, 1]), methods={"shrunk": shrunk})
    with pytest.warns(UserWarning, match="draw does not name the factor 'weight'"):
        run(study, out)
    assert run(study.replace(shared=["weight"]), out).manifest["warnings"] == []
    tied = study.replace(scenarios=grid(n=3, weight=0.5) + grid(n=5, weight=1))
    assert run(tied, out).manifest["warnings"] == []


def test_the_share_best_splits_ties_and_never_goes_to_a_failure(out):
    methods = {
        "x": lambda x: {"score": x[0]},
        "twin": lambda x: {"score": x[0]},
        "y": lambda x: {"score": x[1] if x[1] < 1 else np.nan},
    }
    results = run(toy(methods=methods, better={"score": "higher"}, truth=None, reps=400), out)
    x, y = (cell(results, name, n=3).score for name in "xy")
    rows = results.summary.query("n == 3 and measure == 'share_best'").set_index("method")
    assert rows.value.to_dict() == pytest.approx(
        {"y": (y > x).mean(), "x": (1 - (y > x).mean()) / 2, "twin": (1 - (y > x).mean()) / 2}
    )
    assert rows.mcse["y"] == pytest.approx((y > x).sem())
    lowest = results.at(n=3, method="y").share_best("score", "lower", among="x")
    assert lowest.value == pytest.approx((y < x).mean())


def test_with_a_truth_the_best_is_the_closest(out):
    """|Z₁| > |Z₁ + Z₂|/2 unless the angle of (Z₁, Z₂) lies within (45°, 180° − arctan 3)."""
    results = run(toy(True, scenarios=grid(n=2), reps=20_000, block=1000), out)
    found = results.at(method="first").measure("share_best")
    assert abs(found.value - (0.75 - np.arctan(3) / np.pi)) < 4 * found.mcse


def test_a_claim_about_a_family_that_was_left_out_is_only_unchecked(out):
    claims = Claims()

    @claims.add("Halving adds no bias at 0.")
    def halved(results):
        yield equals(results.at(method="shrunk", weight=0.5, n=3).mean(), 0, margin=9)

    results = run(tuned(claims=claims), out, methods=["first"])
    assert list(results.verdicts.verdict) == ["inconclusive"]
