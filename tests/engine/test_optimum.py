"""The worst case and the cheapest design. benchmarks/searching.py measures them over many seeds."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats
from typer.testing import CliRunner

import montestudy
from engine_helpers import parts, rows_in, run, tables, write
from montestudy import InputError, Study, grid, interval, space, vary
from montestudy.cli import app

known = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[2] / "benchmarks/studies/searched.py")
)
NOISE = Study(
    name="toy",
    scenarios=grid(a=0.5),
    draw=lambda rng, size, a: rng.normal(0, 1, size),
    methods={"x": lambda x: x},
    truth=0,
    batched=True,
    block=20,
)
TRIAL = {"between": {"clusters": (4, 60), "people": (2, 60)}, "measure": "power", "target": 0.8}


def worst(study, measure, out, **options):
    usual = {"over": {"a": (0, 1)}, "reps": 10_000, "jobs": 1, "quiet": True}
    return montestudy.worst(study, measure, out=out, **usual | options)


def cheapest(out, study=known.trial, **options):
    usual = TRIAL | {"cost": known.trial_cost, "jobs": 1, "quiet": True}
    return montestudy.solve(study, ["clusters", "people"], out=out, **usual | options)


def test_the_exact_answers_are_the_published_ones():
    theta = np.linspace(0, 8, 8001)
    assert theta[known.pretest_mse(theta).argmax()] == pytest.approx(2.164)
    assert known.pretest_mse(2.164) == pytest.approx(2.464, abs=5e-4)
    designs = np.meshgrid(range(4, 61), range(2, 61))
    assert known.trial_cost(*designs)[known.trial_power(*designs) >= 0.8].min() == 14_440


def test_the_worst_mse_of_a_pretest_estimator(out):
    found = worst(known.pretest, "mse", out, over={"theta": (0, 8)}, reps=100_000)
    assert list(found.columns[:4]) == ["method", "theta", "value", "mcse"]
    row = found.iloc[0]
    assert known.pretest_mse(row.theta) > 2.464 - 2 * row.mcse
    assert row.value == pytest.approx(known.pretest_mse(row.theta), abs=4 * row.mcse)
    assert row.mcse < 0.02 and found.note.isna().all()
    assert rows_in(parts(out)) == row.n_reps <= 100_000


def test_the_lowest_coverage_in_four_factors_is_found_inside_the_ranges(out):
    row = worst(known.dip, "coverage", out, over=dict.fromkeys("abcd", (0, 1)), reps=100_000).iloc[
        0
    ]
    assert (coverage := known.dip_coverage(row.a, row.b, row.c, row.d)) < 0.88  # a corner has 0.92
    assert row.value == pytest.approx(coverage, abs=4 * row.mcse)


@pytest.mark.parametrize("shared", [[], ["a"]])
def test_the_value_is_from_replicates_that_the_search_did_not_see(shared, out, monkeypatch):
    from montestudy.runs.search.probes import Prober

    asked, readings = [], Prober._readings
    monkeypatch.setattr(Prober, "_readings", lambda *x: asked.extend(x[1]) or readings(*x))
    study = NOISE.replace(shared=shared)
    row = worst(study, "mean", out, direction="highest").iloc[0]
    *searching, last = asked
    assert all(x.reps <= last.start for x in searching if shared or x.levels == last.levels)
    values = run(study, out, set={"a": row.a}, reps=last.reps).replicates.estimate[last.start :]
    assert len(values) >= 1000 and row.n_reps <= 10_000
    assert (row.value, row.mcse) == pytest.approx((values.mean(), values.sem()))


def test_a_search_repeats_itself_and_leaves_the_tables(out, tmp_path):
    run(NOISE, out, reps=40)
    before, first = tables(out), worst(NOISE, "mse", out)
    stored = parts(out)
    assert worst(NOISE, "mse", out).equals(first) and parts(out) == stored
    assert worst(NOISE, "mse", tmp_path / "other", jobs=2).equals(first)
    assert tables(out) == before


@pytest.mark.parametrize(
    ("measure", "options", "level"),
    [
        ("coverage", {}, 0),
        ("type_i_error", {}, 0),
        ("bias", {}, 0),
        ("mse", {}, 0),
        ("mean", {"direction": "highest"}, 1),
    ],
)
def test_which_way_is_worse(measure, options, level, out):
    """The bias runs from −2 to 1."""
    study = NOISE.replace(methods={"x": lambda x, a: {"estimate": x + 3 * a - 2, "se": 1 + 0 * x}})
    row = worst(study, measure, out, **options).iloc[0]
    assert row.a == pytest.approx(level, abs=0.05)
    assert row.a != level or "at an end of the range of a" in row.note


def test_a_row_for_each_method_and_other_level_within_the_ranges_of_a_space(out):
    study = NOISE.replace(
        scenarios=space(8, a=interval(0, 1), peak=[0.25, 0.75]),
        draw=lambda rng, size, a, peak: rng.normal(1 - 4 * (a - peak) ** 2, 0.1, size),
        methods={"up": lambda x: x, "more": lambda x: x + 1},
    )
    found = worst(study, "mean", out, over=None, direction="highest", reps=5000)
    assert len(found) == 4 and np.allclose(found.a, found.peak, atol=0.05)


def test_a_row_without_the_measure_costs_only_its_first_round(out):
    study = NOISE.replace(
        scenarios=space(32, a=interval(0, 1), effect=[0, 1]),
        draw=lambda rng, size, a, effect: rng.normal(effect, 1 + a, size),
        methods={"z": lambda x: {"estimate": x, "se": 1 + 0 * x}},
        truth=lambda effect: effect,
    )
    found = worst(study, "type_i_error", out, reps=5000).set_index("effect")
    assert found.a[0] > 0.9 and "no type_i_error" in found.note[1]
    assert rows_in(parts(out)) == found.n_reps.sum() < 7000


def test_scenarios_that_are_left_out_or_fail_are_avoided_and_named(out):
    def brittle(x, a):
        if a < 0.2:
            raise ValueError("too small")
        return x + 5 * a

    study = NOISE.replace(scenarios=grid(a=0.5).where(lambda a: a < 0.7), methods={"x": brittle})
    row = worst(study, "bias", out).iloc[0]
    assert 0.66 < row.a < 0.7 and "has no value at" in row.note and "too small" in row.note


def test_a_failed_fit_does_not_cover(out):
    def gives_up(x, a):
        return {"estimate": np.where(special.ndtr(x) < 0.5 * a, np.nan, 0), "se": 1 + 0 * x}

    row = worst(NOISE.replace(methods={"x": gives_up}), "coverage", out).iloc[0]
    assert row.a > 0.9 and row.value == pytest.approx(1 - 0.5 * row.a, abs=4 * row.mcse)
    assert row.share_failed == pytest.approx(1 - row.value) and "of the fits fail" in row.note


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("mean", {}, "which mean is worse"),
        ("mse", {"direction": "up"}, "Unknown direction"),
        ("coverage", {}, "no coverage to search for"),
        ("mse", {"over": None}, "over takes a range for each"),
        ("mse", {"over": {"b": (0, 1)}}, "Unknown factor 'b'"),
        ("mse", {"over": {"a": (1, 0)}}, "over takes a low and a high"),
        ("mse", {"reps": 100}, "5000 or more"),
    ],
)
def test_a_wrong_question_is_named(measure, options, message, out):
    with pytest.raises(InputError, match=message):
        worst(NOISE, measure, out, **options)


def test_the_cheapest_cluster_trial(out):
    row = cheapest(out).iloc[0]
    assert row.cost == known.trial_cost(row.clusters, row.people) <= 1.03 * 14_440
    power = known.trial_power(row.clusters, row.people)
    assert power > 0.8 - row.mcse and row.value == pytest.approx(power, abs=4 * row.mcse)
    assert row.mcse < 0.003 and row.n_reps <= 100_000


def test_the_cheapest_real_levels_for_a_measure_that_should_be_low(out):
    """With an MSE of 1/a + 1/b at a cost of a + 4b, 0.1 costs 90, at a = 30 and b = 15."""
    study = NOISE.replace(
        scenarios=grid(a=1.0, b=1.0),
        draw=lambda rng, size, a, b: rng.normal(0, np.sqrt(1 / a + 1 / b), size),
    )
    question = {"between": {"a": (2, 200), "b": (2, 200)}, "measure": "mse", "target": 0.1}
    options = {"cost": lambda a, b: a + 4 * b, "out": out, "jobs": 1, "quiet": True}
    row = montestudy.solve(study, ["a", "b"], **question, **options).iloc[0]
    assert row.cost < 1.04 * 90 and 1 / row.a + 1 / row.b < 0.1 + row.mcse


def test_a_target_that_no_design_meets_gives_no_design(out):
    found = cheapest(out, between={"clusters": (4, 15), "people": (2, 12)}, reps=20_000)
    assert found[["clusters", "people", "cost", "value"]].isna().all(axis=None)
    assert "No design was found" in found.note[0] and "clusters=15" in found.note[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 80}, "from 0 to 1"),
        ({"cost": None}, "Give a cost"),
        ({"between": (4, 60)}, "a range for each factor"),
        ({"cost": lambda price: price}, "'price' of cost names no factor"),
        ({"cost": lambda people: "dear"}, "cost must give a number"),
        ({"study": known.trial.replace(block=5000), "reps": 20_000}, "too few to search in blocks"),
    ],
)
def test_a_wrong_cost_or_range_is_named(options, message, out):
    with pytest.raises(InputError, match=message):
        cheapest(out, **options)


def test_a_parameter_of_vary_is_solved_for_on_its_familys_own_random_numbers(out):
    def widened(x, rng, width, shift):
        y = (x + rng.normal(size=len(x))) / np.sqrt(2) + shift
        return {"lower": y - width, "upper": y + width}

    family = vary(widened, width=[1.0, 3.0], shift=[0, 1])
    study = NOISE.replace(methods={"x": lambda x, width=2: x, "wide": family})
    question = {"between": (0.1, 5), "measure": "coverage", "target": 0.9}
    solved = montestudy.solve(study, "width", out=out, jobs=1, quiet=True, **question)
    assert list(solved.method) == ["wide(shift=0)", "wide(shift=1)"]
    for row in solved.itertuples():
        exact = stats.foldnorm.ppf(0.9, row.shift)
        assert abs(row.width - exact) <= row.upper - row.lower < 0.1

    row = worst(study, "coverage", out, over={"width": (0.5, 2)}, set={"shift": 0}).iloc[0]
    results = run(study, out, set={"width": row.width, "shift": 0}, reps=10_000, methods=["wide"])
    covers = (results.replicates.lower <= 0) & (results.replicates.upper >= 0)
    sums = np.append(0, np.cumsum(covers))[::20]  # the fresh replicates are some whole blocks
    means = (sums[:, None] - sums) / (20 * np.subtract.outer(*[np.arange(len(sums))] * 2)).clip(1)
    assert np.isclose(means, row.value, rtol=1e-12).any()


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(
        tmp_path / "priced.py",
        """
        from montestudy import Study, grid
        study = Study(name="priced", scenarios=grid(a=1, b=1), truth=0, batched=True, block=20,
                      draw=lambda rng, size, a, b: rng.normal(0, (1 / a + 1 / b) ** 0.5, size),
                      methods={"x": lambda x: x})
        """,
    )

    def printed(line):
        words = f"{line} --measure mse --jobs 1 --reps 10000".split()
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout.splitlines()

    lines = printed("worst priced.py --over a=1,20 --over b=2..20")
    assert lines[1].split()[:3] == ["x", "1", "2"] and "Worse ones may exist" in lines[2]
    lines = printed(
        "solve priced.py a,b --between a=2,90 --between b=2,90 --cost a+4*b --target 0.1"
    )
    a, b, cost = map(int, lines[1].split()[1:4])
    assert 85 < cost == a + 4 * b < 100
