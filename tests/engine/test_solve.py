"""Solving for a level. benchmarks/solving.py measures the coverage of its interval."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from typer.testing import CliRunner

import montestudy
from engine_helpers import parts, rows_in, run, state, tables, write
from montestudy import Exclude, InputError, RunError, Study, grid, vary
from montestudy.cli import app

STUDY = Study(
    name="toy",
    scenarios=grid(n=[20], effect=[0.5]),
    draw=lambda rng, size, n, effect: rng.normal(effect, 1 / np.sqrt(n), size),
    methods={"z": lambda x, n: {"estimate": x, "se": np.full(len(x), 1 / np.sqrt(n))}},
    truth=lambda effect: effect,
    batched=True,
    block=50,
    reps=200,
)
SHIFT = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)  # √n × effect for 80% power


def solve(study, out, factor="n", **question):
    asked = {"between": (5, 500), "measure": "power", "target": 0.8, "jobs": 1, "quiet": True}
    return montestudy.solve(study, factor, out=out, **asked | question)


def is_near(row, factor, answer):
    """Within four MCSEs, which are a quarter of the interval each."""
    return abs(row[factor] - answer) <= row.upper - row.lower < 0.12 * abs(answer)


def test_a_row_for_each_method_and_other_level(out):
    def z(x, n, scale):
        return {"p_value": 2 * special.ndtr(-scale * abs(x) * np.sqrt(n))}

    study = STUDY.replace(methods={"z": vary(z, scale=[1, 2])}).with_levels(effect=[0.2, 0.4])
    solved = solve(study, out, between=(5.0, 500.0))
    assert list(solved.columns[:4]) == ["effect", "method", "method_family", "scale"]
    assert len(solved) == 4
    for _, row in solved.iterrows():
        shift = stats.norm.ppf(0.975) / row.scale + stats.norm.ppf(0.8)
        assert is_near(row, "n", (shift / row.effect) ** 2)
    assert solved.n_reps.max() <= 20_000
    assert rows_in(parts(out)) == solved.n_reps.sum()


@pytest.mark.parametrize(
    ("factor", "question", "answer"),
    [
        ("n", {"measure": "mse", "target": 0.01}, 100),
        ("effect", {"between": (0, 2)}, SHIFT / np.sqrt(20)),
        ("effect", {"between": (-3, -0.01)}, -SHIFT / np.sqrt(20)),
        ("n", {"measure": "size_adjusted_power", "set": {"effect": 0.25}}, (4 * SHIFT) ** 2),
        ("effect", {"measure": "size_adjusted_power", "between": (0.1, 2)}, SHIFT / np.sqrt(20)),
    ],
)
def test_any_monotone_measure_and_factor(factor, question, answer, out):
    solved = solve(STUDY.with_levels(effect=[0.0, 0.5]), out, factor, **question).iloc[-1]
    assert solved.lower <= solved[factor] <= solved.upper
    assert abs(solved[factor] - answer) <= solved.upper - solved.lower < 0.2 * abs(answer)


def test_a_fallback_is_computed_though_it_was_not_asked_for(out):
    def fragile(x, n):
        return STUDY.methods["z"](x, n) | {"converged": x < 0.5}

    rule = montestudy.Exclude("not converged", fallback="z")
    study = STUDY.with_methods(fragile=fragile).replace(exclude=rule)
    ((_, row),) = solve(study, out, between=(5.0, 500.0), methods=["fragile"]).iterrows()
    assert is_near(row, "n", (SHIFT / 0.5) ** 2)


def test_a_range_of_few_whole_levels_is_remarked_on(out):
    solved = solve(STUDY.replace(scenarios=grid(n=20, effect=1)), out, "effect", between=(0, 2))
    assert "Only whole levels" in solved.note.item()


def test_a_measure_with_no_noise_is_solved_exactly(out):
    study = STUDY.replace(methods={"cost": lambda x, n: np.full(len(x), n**2.0)})
    solved = solve(study, out, measure="mean", target=1000).iloc[0]
    assert (solved.n, solved.lower, solved.upper) == (32, 32, 32)


def test_it_is_deterministic_and_leaves_the_tables_alone(out, fresh):
    run(STUDY.with_levels(n=[20, 32]).replace(reps=50_000), out)
    before = tables(out)
    first = solve(STUDY, out)
    stored = parts(out)
    pd.testing.assert_frame_equal(first, solve(STUDY, out))
    pd.testing.assert_frame_equal(first, solve(STUDY, fresh, jobs=2))
    assert (tables(out), parts(out), state(out).state) == (before, stored, "complete")
    assert first.n.item() % 1 == 0
    assert first.lower.item() <= np.ceil((SHIFT / 0.5) ** 2) <= first.upper.item()


@pytest.mark.parametrize(
    ("question", "note"),
    [
        ({"between": (100, 500)}, "outside the range"),
        ({"between": (2, 10)}, "outside the range"),
        ({"factor": "effect", "between": (-2, 2)}, "both rises and falls"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_it_says_once_when_there_is_no_answer(question, note, out):
    solved = solve(STUDY, out, **question)
    assert note in solved.note.item()
    assert solved[question.get("factor", "n")].isna().all()


def test_a_solution_at_the_edge_has_an_open_interval(out):
    solved = solve(STUDY, out, between=((SHIFT / 0.5) ** 2, 500))
    assert "too near" in solved.note.item()
    assert solved.lower.item() == -np.inf < solved.upper.item() < 34


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"factor": "m"}, "Unknown factor 'm'"),
        ({"between": (500, 5)}, "between takes"),
        ({"between": 500}, "between takes"),
        ({"measure": "powr"}, "Did you mean 'power'"),
        ({"target": "80%"}, "target must be a number"),
        ({"reps": 100}, "reps must be"),
    ],
)
def test_a_bad_question_is_refused_before_anything_runs(question, message, out):
    with pytest.raises(InputError, match=message):
        solve(STUDY, out, **question)
    assert not parts(out)


def test_a_measure_that_the_methods_lack_is_named(out):
    with pytest.raises(InputError, match="no coverage to search for"):
        solve(STUDY.replace(truth=None), out, measure="coverage")


def test_the_starter_gives_a_command_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["new", "signs", "--kind", "testing"]).exit_code == 0
    lines = (tmp_path / "signs.py").read_text().splitlines()
    command = next(line for line in lines if line.startswith("study solve")).split()[1:]
    done = CliRunner().invoke(app, [*command, "--jobs", "1", "--methods", "t"])
    assert 31 <= int(done.stdout.splitlines()[1].split()[2]) <= 35  # 33.2 for normal data


def test_an_edit_is_seen(tmp_path, out):
    source = """
        from montestudy import Study, grid

        methods = {"own": lambda x, n: SCALE * n + 0 * x}
        draw = lambda rng: rng.random()
        study = Study(name="toy", scenarios=grid(n=1), draw=draw, methods=methods)
        SCALE = %d
    """
    for scale, answer in ((1, 60), (2, 30)):
        file = write(tmp_path / "toy.py", source % scale)
        assert solve(file, out, measure="mean", target=59.5, reps=5000).n.item() == answer


# Fits that fail


def failing(fails, how="nan", **changes):
    """The z test, which fails where `fails(x, n)` is true."""

    def z(x, n):
        result, is_bad = STUDY.methods["z"](x, n), fails(x, n) | np.zeros(len(x), bool)
        if how == "error" and is_bad.any():
            raise ValueError("did not converge")
        if how == "rule":
            return result | {"bad": is_bad}
        if how == "p_value":
            return {"p_value": np.where(is_bad, np.nan, 2 * special.ndtr(-abs(x) * np.sqrt(n)))}
        return result | {"estimate": np.where(is_bad, np.nan, x)}

    exclude = "bad" if how == "rule" else None
    return STUDY.replace(**{"methods": {"z": z}, "exclude": exclude} | changes)


def is_small(x, n):
    return x * np.sqrt(n) < 1.2


@pytest.mark.parametrize("how", ["error", "nan", "p_value", "rule"])
def test_a_fit_that_fails_has_not_rejected(how, out):
    study = failing(is_small, how).with_levels(effect=[0.3])
    row = solve(study, out, between=(10, 300)).iloc[0]
    assert is_near(row, "n", (SHIFT / 0.3) ** 2)  # 87.2, and 74 among the fits that work
    share = stats.norm.cdf(1.2 - 0.3 * np.sqrt(row.n))
    assert abs(row.share_failed - share) < 4 * row.share_failed_mcse < 0.03


def test_a_data_set_that_another_method_lost_still_counts(out):
    study = failing(is_small).with_methods("z", sound=STUDY.methods["z"])
    solved = solve(study.replace(exclude=Exclude(across_methods=True)), out).set_index("method")
    assert is_near(solved.loc["sound"], "n", (SHIFT / 0.5) ** 2)
    assert solved.share_failed["sound"] == 0 < solved.share_failed["z"]


def test_a_fit_that_fails_has_not_covered(out):
    study = failing(lambda x, n: x < 0.2)  # its z value is -0.3 √n
    row = solve(study, out, measure="coverage", target=0.85, between=(2.0, 200.0)).iloc[0]
    answer = (stats.norm.ppf(0.875) / 0.3) ** 2  # the fits that work cover over 95% at every n
    assert abs(row.n - answer) <= row.upper - row.lower < 0.2 * answer


def test_size_adjusted_power_counts_failures(out):
    study = failing(lambda x, n: (x * 1e6 % 1 < 0.1) & (x > 0)).with_levels(effect=[0.0, 0.5])
    row = solve(study, out, measure="size_adjusted_power").iloc[-1]
    power = optimize.brentq(lambda n: 0.9 * stats.norm.cdf(0.5 * n**0.5 - 1.96) - 0.8, 5, 99)
    assert abs(row.n - power) <= row.upper - row.lower < 8  # 40.5, and 31.4 without them


@pytest.mark.parametrize(
    ("fails", "answer"),
    [
        (lambda x, n: n < 6, 32),
        (lambda x, n: n < 30, 32),
        (lambda x, n: n < 100, 100),
        (lambda x, n: n > 50, 32),
        (lambda x, n: not 28 < n < 45, 32),
        (lambda x, n: 20 < n < 41, 41),
        (lambda x, n: n % 2 == 1, 32),
        (lambda x, n: n % 5 != 0, 35),
        (lambda x, n: (n < 36) & (x * 1e6 % 1 < 0.1), 36),
        (lambda x, n: (n > 40) & (x > 0.5), 32),
        (lambda x, n: (n < 40) & (x > 0.5), 40),
    ],
)
def test_any_part_of_the_range_may_fail(fails, answer, out):
    row = solve(failing(fails), out, between=(2, 300)).iloc[0]
    assert row.lower <= answer <= row.upper <= row.lower + 6
    assert row.lower <= row.n <= row.upper
    assert row.share_failed == 0
    assert row.n_reps <= 20_000


def test_the_first_real_level_that_works_may_be_the_solution(out):
    row = solve(failing(lambda x, n: n < 100), out, between=(2.0, 300.0)).iloc[0]
    assert 99 < row.lower <= 100 <= row.n == row.upper < 101
    assert "first level that works" in row.note


@pytest.mark.parametrize("culprit", ["draw", pytest.param("method", marks=pytest.mark.slow)])
def test_a_low_end_that_raises_changes_nothing_else(culprit, out, fresh):
    def draw(rng, size, n, effect):
        return rng.normal(effect, 1 / np.sqrt(n), size) + 0 * [0][n < 6]

    study = STUDY.replace(draw=draw) if culprit == "draw" else failing(lambda x, n: n < 6, "error")
    solved = solve(study, out, between=(2, 300))
    assert solved.lower.item() <= 32 <= solved.upper.item() <= solved.lower.item() + 2
    assert solved.note.isna().all()
    pd.testing.assert_frame_equal(solved, solve(study, out, between=(2, 300)))
    pd.testing.assert_frame_equal(solved, solve(study, fresh, between=(2, 300), jobs=2))


def test_with_a_time_limit_a_level_that_fails_gets_only_a_short_trial(out):
    study = failing(lambda x, n: n < 6, "error", timeout=60, block=10)
    row = solve(study, out, between=(2, 300), reps=5000).iloc[0]
    assert row.lower <= 32 <= row.upper <= row.lower + 4
    assert rows_in(parts(out)) < row.n_reps


def test_a_fallback_serves_where_no_fit_works(out):
    study = failing(lambda x, n: n < 100, "error", exclude=Exclude(fallback="sound"))
    study = study.with_methods("z", sound=STUDY.methods["z"])
    assert is_near(solve(study, out, methods=["z"]).iloc[0], "n", (SHIFT / 0.5) ** 2)


def own_mse(cell):
    return np.nanmean((cell.values() - 0.5) ** 2)


@pytest.mark.parametrize(
    "question",
    [
        {"measure": "mse", "target": 0.01},
        pytest.param({"measure": "own", "target": 0.01, "reps": 5000}, marks=pytest.mark.slow),
        {"measure": "interval_width", "target": 0.4},
        {"measure": "type_i_error", "target": 0.03, "set": {"effect": 0.0}},
    ],
)
def test_other_measures_have_no_solution_where_fits_fail(question, out):
    study = failing(lambda x, n: x * 1e6 % 1 < 0.05, measures={"own": own_mse})
    row = solve(study, out, **question).iloc[0]
    assert np.isnan([row.n, row.lower, row.upper]).all()
    assert "of the fits fail" in row.note
    assert abs(row.share_failed - 0.05) < 4 * row.share_failed_mcse


def test_failures_far_from_the_solution_do_not_matter(out):
    study = failing(lambda x, n: (n < 60) & (abs(x - 0.5) > 0.1))  # the rest meet the target
    assert is_near(solve(study, out, measure="mse", target=0.01).iloc[0], "n", 100)


def test_one_method_that_always_fails_does_not_stop_the_others(out):
    row, sound = solve(STUDY.with_methods("z", bad=lambda x: 1 / 0), out).sort_values("method").iloc
    assert np.isnan(row.n)
    assert row.share_failed == 1
    assert "No fit works" in row.note
    assert "ZeroDivisionError" in row.note
    assert is_near(sound, "n", (SHIFT / 0.5) ** 2)


@pytest.mark.parametrize(
    "changes", [{"methods": {"z": lambda x: 1 / 0}}, {"draw": lambda rng, size: 1 / 0}]
)
def test_a_study_that_never_works_is_an_error(changes, out):
    with pytest.raises(RunError, match=r"(?s)fails every time.*ZeroDivisionError"):
        solve(STUDY.replace(**changes), out)


def test_the_console_shows_the_share_that_failed_and_each_note_once(tmp_path, out):
    source = """
        from montestudy import Study, grid

        methods = {"cost": lambda x, n: n + 0 * x, "bad": lambda x: 1 / 0}
        draw = lambda rng: rng.random()
        study = Study(name="toy", scenarios=grid(n=1), draw=draw, methods=methods)
    """
    command = ["solve", str(write(tmp_path / "toy.py", source)), "n", "--between", "5,99"]
    command += ["--measure", "mean", "--target", "50", "--reps", "5000", "--jobs", "1"]
    done = CliRunner().invoke(app, [*command, "--out", str(out)])
    assert "share failed" in done.stdout
    assert done.output.count("No fit works") == 1
