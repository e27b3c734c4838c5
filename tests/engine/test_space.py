"""Designs that fill ranges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc
from typer.testing import CliRunner

import montestudy
from engine_helpers import parts, rows_in, run, write
from montereport import ResultsError
from montestudy import InputError, Study, grid, interval, named, space
from montestudy.cli import app

FACTORS = {
    "n": interval(20, 2000, log=True, whole=True),
    "rho": interval(0, 0.9),
    "law": ["a", "b"],
}


def declared(points):
    return Study(
        name="toy",
        scenarios=space(points, **FACTORS),
        draw=lambda rng, n, rho, law: rng.normal(rho),
        methods={"x": float},
        reps=4,
    )


def test_the_scenarios_are_those_that_every_release_gives():
    assert space(3, **FACTORS) == [
        {"n": 132, "rho": 0.10042, "law": "a"},
        {"n": 60, "rho": 0.59343, "law": "b"},
        {"n": 610, "rho": 0.14343, "law": "b"},
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(1e-6, 1e6), st.floats(1e-4, 1e4), st.booleans(), st.integers(1, 70))
def test_more_points_keep_the_earlier_ones_and_stay_in_their_range(low, stretch, log, points):
    within = interval(low, low * (1 + stretch), log=log)
    few, many = (space(k, x=within, law=["a"], k=interval(-2, 3, whole=True)) for k in (points, 99))
    assert many[:points] == few and len(many) == 99
    assert all(at["x"] in within and type(at["k"]) is int for at in many)
    assert {at["k"] for at in many} == set(range(-2, 4))


def test_a_space_is_far_more_even_than_random_points():
    scenarios = space(256, **FACTORS)
    unit = np.array(
        [(np.log(x["n"] / 19.5) / np.log(2000.5 / 19.5), x["rho"] / 0.9) for x in scenarios]
    )
    assert qmc.discrepancy(unit) < qmc.discrepancy(np.random.default_rng(1).random((256, 2))) / 20
    assert sum(x["law"] == "a" for x in scenarios) == 128
    assert space(256, **dict(reversed(FACTORS.items()))) == scenarios


def test_each_combination_of_levels_fills_the_ranges_evenly():
    unit = interval(0, 1)
    scenarios = space(128, a=unit, b=unit, law=["x", "y"], effect=[0, 1])
    for name in "ab":
        cells = {(x["law"], x["effect"], min(int(16 * x[name]), 15)) for x in scenarios}
        assert len(cells) == 2 * 2 * 16


def test_a_larger_space_computes_only_its_new_scenarios(out):
    few, many = run(declared(8), out), run(declared(16), out)
    assert rows_in(parts(out)) == 16 * 4
    assert len(few.replicates.merge(many.replicates)) == 8 * 4
    assert many.scenarios[:8].equals(few.scenarios)


def test_where_takes_a_range_and_replay_a_number(out):
    study = declared(32)
    results = run(study, out)
    assert results.scenarios.to_dict("records") == study.scenarios
    inside = results.scenarios.query("100 <= n <= 500")
    for n in (interval(100, 500), (100, 500)):
        assert results.where(n=n).scenarios.equals(inside)
    with pytest.raises(ResultsError, match=r"no results at rho=interval\(2, 3\)"):
        results.where(rho=interval(2, 3))
    replayed = montestudy.replay(study, rep=3, scenario=17, out=out)
    assert replayed.scenario == study.scenarios[17] and replayed.is_in_last_run
    assert replayed.data == results.at(scenario=17).values("estimate")[3]
    with pytest.raises(InputError, match=r"no scenario 32\. They go from 0 to 31"):
        montestudy.replay(study, rep=0, scenario=32, out=out)


def test_a_pair_is_still_two_levels_of_a_grid(out):
    results = run(declared(2).replace(scenarios=grid(n=[1, 2, 3], rho=0, law="a")), out)
    assert results.where(n=(1, 3)).factors["n"] == [1, 3]
    assert results.where(n=interval(1.5, 9)).factors["n"] == [2, 3]


def test_the_ranges_follow_filters_joins_and_set_levels(out):
    def ranges(scenarios, **options):
        results = run(declared(2).replace(scenarios=scenarios), out, **options)
        return {name: (x["low"], x["high"]) for name, x in results.manifest["ranges"].items()}

    whole = space(16, **FACTORS | {"law": named(a=1, b=2)})
    assert ranges(whole) == {"n": (20, 2000), "rho": (0, 0.9)}
    assert ranges(whole, set={"n": 50}) == {"rho": (0, 0.9)}
    assert ranges(space(16, **FACTORS) + grid(n=5000, rho=0.5, law="a"))["n"] == (20, 5000)
    assert 0.4 < ranges(whole.where(lambda rho: rho < 0.5))["rho"][1] < 0.5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: interval(1, 1), "a low and a high"),
        (lambda: interval(0, np.inf), "a low and a high"),
        (lambda: interval(0, 1, log=True), "above 0"),
        (lambda: interval(0.5, 3, whole=True), "must be integers"),
        (lambda: space(0, **FACTORS), "number of points"),
        (lambda: space(10**6, **FACTORS), "The limit is"),
        (lambda: space(8, x=interval(0, 1), p=(0.1, 0.5)), r"p=interval\(0.1, 0.5\) for a range"),
        (lambda: space(8, n=[1, 2]), "use grid"),
        (lambda: space(8, value=interval(0, 1)), "cannot be called"),
        (lambda: space(2, x=interval(0, 1), k=[1, 2, 3]), "too few"),
        (lambda: grid(n=interval(1, 2)), r"space\(256, n=interval\(1, 2\)\)"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(
        tmp_path / "filled.py",
        """
        from montestudy import Study, interval, space
        study = Study(name="filled", scenarios=space(64, a=interval(0, 1), b=interval(-1, 1)),
                      draw=lambda rng, size, a, b: rng.normal(a, 0.1, size), batched=True, block=10,
                      methods={"x": lambda x: x, "y": lambda x, b: x + b}, reps=10)
        """,
    )

    def printed(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    printed("run filled.py --jobs 1")
    summary = printed("summary filled --measures mean --where b=-0.5..1")
    assert len(summary.splitlines()) < 20 and "average over any other factors" in summary
    explained = printed("explain filled --versus x")
    assert explained.splitlines()[3].split()[:2] == ["b", "1.0000"] and "Factor" in explained
    assert "a=0.0177," in printed("replay filled.py --scenario 0 --rep 0")
