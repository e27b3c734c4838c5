"""`where` and `exclude`, a study's own rule, and wild values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import montestudy
from engine_helpers import cell, computed, run, tables, write
from montereport import ResultsError
from montereport.present import remarks
from montestudy import Claims, Exclude, InputError, Study, below, grid
from montestudy.cli import app


def draw(rng, n):
    return rng.standard_normal(n)


def safe(x):
    return {"estimate": x.mean(), "se": 1 / np.sqrt(len(x))}


def shaky(x):
    """Does not converge for about one data set in six, and raises for one in fifteen."""
    if x[0] < -1.5:
        raise ValueError("singular")
    converged = x[0] < 1
    return {"estimate": x[1], "se": 1.0 if converged else 6e4, "converged": converged}


def bare(x):
    return x[2] if x[2] < 2 else np.nan


claims = Claims()


@claims.add("The model SE is small.")
def small(results):
    for shaky_cell in results.cells(method="shaky"):
        yield below(shaky_cell.measure("model_se"), 2)


STUDY = Study(
    name="shaky",
    scenarios=grid(n=[4, 9]),
    draw=draw,
    methods={"safe": safe, "shaky": shaky, "bare": bare},
    truth=0.0,
    measures={"gain": lambda cell: cell.but(method="safe").mse() / cell.mse()},
    claims=claims,
    reps=200,
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("views"))


def counts(results, n=4):
    rows = results.failures.query(f"n == {n}")
    return {(row.method, row.status): row.n_reps for row in rows.itertuples()}


def value(results, method, measure, n=4):
    rows = results.summary.query("outcome == 'estimate'").set_index(["n", "method", "measure"])
    return rows.loc[n, method, measure]


def test_where_narrows_everything_and_changes_no_value_but_the_share_best(results):
    view = results.where(n=9, method=["shaky", "bare"])
    assert (view.factors, view.methods) == ({"n": [9]}, ["shaky", "bare"])
    for name in ("summary", "replicates", "failures", "timing"):
        rows = getattr(results, name).query("n == 9 and method != 'safe'")
        shown = getattr(view, name)
        if name == "summary":
            shown, rows = (x.query("measure != 'share_best'") for x in (shown, rows))
        pd.testing.assert_frame_equal(shown.reset_index(drop=True), rows.reset_index(drop=True))
    assert set(view.contrasts.versus_method) == {"bare"}
    assert view.at(method="bare").but(method="safe", n=4).reps == 200
    assert view.where(method="bare").at()["n"] == 9
    assert [check.split(";")[0] for check in view.claims.check] == ["shaky"]
    assert "bias" in montestudy.figures(view)
    assert len(results.cells()) == 6


@pytest.mark.parametrize(
    ("where", "message"),
    [({"n": [4, 10]}, "nearest is 9"), ({"m": 4}, "not a factor"), ({"method": "saef"}, "'safe'")],
)
def test_where_refuses_what_is_not_there(results, where, message):
    with pytest.raises(ResultsError, match=message):
        results.where(**where)


@pytest.mark.parametrize(
    "rule",
    [
        lambda se: se > 100,
        lambda converged: ~converged,
        lambda converged: not converged,
        lambda se, method: method == "shaky" and se > 2 * np.sqrt(0.3),
        "se > 100 or abs(estimate) > 1000",
        "not converged",
        "wild",
    ],
)
def test_exclude_leaves_out_by_method_and_counts(results, rule):
    view, rows = results.exclude(rule), cell(results, "shaky", n=4)
    kept = rows[rows.converged == 1]
    assert value(view, "shaky", "model_se").value == 1
    assert value(view, "shaky", "bias").value == pytest.approx(kept.estimate.mean())
    assert value(view, "shaky", "bias").n_failed == 200 - len(kept)
    assert value(view, "shaky", "failure_rate").value == pytest.approx(1 - len(kept) / 200)
    assert counts(view) == counts(results) | {("shaky", "excluded"): (rows.converged == 0).sum()}
    assert value(view, "safe", "bias").equals(value(results, "safe", "bias"))
    assert cell(view, "shaky", n=4).se.max() == 1
    assert view.claims.estimate.max() == 1 < results.claims.estimate.min()
    safe_on_kept = cell(results, "safe", n=4).estimate[kept.index]
    gain = (safe_on_kept**2).mean() / (kept.estimate**2).mean()
    assert value(view, "shaky", "gain").value == pytest.approx(gain)


def test_across_methods_keeps_the_replicates_that_all_have(results):
    view = results.exclude(lambda se: se > 100, across_methods=True)
    is_sound = cell(results, "shaky", n=4).converged == 1
    in_all = is_sound & cell(results, "bare", n=4).estimate.notna()
    for method in results.methods:
        kept = cell(results, method, n=4).estimate[in_all]
        assert value(view, method, "bias").value == pytest.approx(kept.mean())
    assert counts(view)["shaky", "excluded"] + counts(view)["shaky", "error"] == (~is_sound).sum()
    assert counts(view)["safe", "dropped"] == (~in_all).sum()
    assert value(view, "safe", "failure_rate").value == 0
    assert value(view, "shaky", "failure_rate").value == pytest.approx(1 - is_sound.mean())
    pair = results.where(method=["safe", "shaky"]).exclude("se > 100", across_methods=True)
    assert value(pair, "safe", "bias").n_reps == is_sound.sum() > in_all.sum()


def test_a_fallback_replaces_a_replicate_and_may_have_a_fallback_too(results):
    rows = {method: cell(results, method, n=4) for method in results.methods}
    is_sound = rows["shaky"].converged == 1
    view = results.exclude(lambda se: se > 100, fallback="safe")
    mixed = rows["shaky"].where(is_sound, rows["safe"])
    np.testing.assert_array_equal(view.at(n=4, method="shaky").values(), mixed.estimate)
    covered = (mixed.estimate.abs() <= 1.959964 * mixed.se).mean()
    assert value(view, "shaky", "coverage").value == pytest.approx(covered)
    assert counts(view)["shaky", "replaced"] == (~is_sound).sum()
    assert set(cell(view, "shaky", n=4).message.dropna()) == {"taken from safe"}
    chain = results.exclude("se > 100", fallback={"shaky": "bare", "bare": "safe"})
    expected = rows["shaky"].estimate.where(is_sound, rows["bare"].estimate)
    expected = expected.fillna(rows["safe"].estimate)
    np.testing.assert_array_equal(chain.at(n=4, method="shaky").values(), expected)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0.2, 2), st.floats(0.2, 2), st.booleans())
def test_two_rules_in_turn_leave_what_both_leave(results, low, high, across):
    some = results.where(n=4)
    in_turn = some.exclude(f"estimate < -{low}", across_methods=across)
    in_turn = in_turn.exclude(f"estimate > {high}", across_methods=across)
    at_once = some.exclude(f"estimate < -{low} or estimate > {high}", across_methods=across)
    np.testing.assert_array_equal(in_turn.replicates.estimate, at_once.replicates.estimate)
    pd.testing.assert_frame_equal(in_turn.keep_all().summary, some.summary)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": lambda sd: sd > 1}, "names 'sd'.*Did you mean 'se'"),
        ({"rule": lambda se: se + 1}, "True or False"),
        ({"rule": lambda se: se.nothing}, "failed at n=4"),
        ({"status": "warned"}, "takes the status"),
        ({"fallback": "save"}, "Did you mean 'safe'"),
        ({}, "needs a rule"),
    ],
)
def test_a_bad_rule_is_named(results, arguments, message):
    with pytest.raises(ResultsError, match=message):
        results.exclude(**arguments)


def test_a_declared_rule_runs_nothing_and_opens_without_the_code(results, out, fresh):
    rule = Exclude(lambda se: se > 100, fallback="safe")
    run(STUDY, out)
    raw = tables(out)
    assert computed(STUDY.replace(exclude=rule), out) == 0
    assert tables(out)["shaky/replicates.parquet"] == raw["shaky/replicates.parquet"]
    loaded, view = montestudy.load("shaky", out=out), results.exclude(rule)
    for name in ("summary", "contrasts", "failures", "replicates", "claims"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(view, name))
    assert loaded.at(n=4, method="shaky").measure("model_se").value < 1
    assert "meets the rule 'se > 100' or fails, it is taken from safe" in repr(loaded)
    everything = loaded.keep_all()
    assert value(everything, "shaky", "model_se").value > 1000
    assert "lacks the measure 'gain' and the claims" in everything.manifest["warnings"][-1]
    assert "gain" in set(montestudy.load(STUDY, out=out).keep_all().summary.measure)
    run(STUDY, out)
    assert tables(out) == raw
    with pytest.raises(InputError, match="names 'sd'"):
        run(STUDY.replace(exclude="sd > 1"), fresh)


def test_a_precision_is_reached_on_what_the_rule_leaves(out):
    study = STUDY.replace(exclude="se > 100", main="model_se", claims=())
    with pytest.warns(UserWarning, match="(?s)never varied.*n=4, method=shaky"):
        run(study, out, mcse=0.01, max_reps=400)  # the SEs that the rule leaves are all equal


def test_a_saved_view_opens_as_it_was(results, tmp_path):
    view = results.exclude("se > 100", across_methods=True).where(n=9)
    again = view.save_view(tmp_path)
    for name in ("summary", "contrasts", "failures", "replicates", "claims"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(view, name))
    assert (
        again.at(method="bare").measure("gain").value
        == view.at(method="bare").measure("gain").value
    )


def test_wild_values_are_pointed_out_and_kept(results):
    count = (results.replicates.se > 100).sum()
    assert f"{count} of 400 for shaky. One has se = 60,000" in remarks.on_wild_values(results)
    assert "wild" in value(results, "shaky", "model_se").note
    assert value(results, "shaky", "model_se").value > 10_000
    assert remarks.on_wild_values(results.where(method="safe")) == ""
    assert remarks.on_wild_values(results.exclude("wild")) == ""


@pytest.mark.parametrize(
    "estimates",
    [
        lambda rng: rng.standard_t(5, 2000),
        lambda rng: rng.exponential(size=2000),
        lambda rng: rng.normal(size=2000) * (rng.random(2000) < 0.1),  # as from a lasso
        lambda rng: rng.random(2000) < 0.01,
    ],
)
def test_long_tails_and_zeros_are_not_wild(estimates):
    table = pd.DataFrame({"b": estimates(np.random.default_rng(1)).astype(float)})
    assert remarks.on_wild_values(montestudy.summarise(table, estimate="b", truth=0)) == ""


def test_the_commands_take_a_rule_for_a_table_too(tmp_path):
    estimates = np.append(np.linspace(-1, 1, 99), 200)
    pd.DataFrame({"b": estimates}).to_csv(file := tmp_path / "fits.csv", index=False)
    command = ["summary", str(file), "--estimate", "b", "--truth", "0"]
    assert "1 of 100 for" in CliRunner().invoke(app, command).stderr
    to = tmp_path / "kept.parquet"
    assert CliRunner().invoke(app, [*command, "--exclude", "wild", "--to", str(to)]).exit_code == 0
    mse = pd.read_parquet(to).query("measure == 'mse'").value.item()
    assert mse == pytest.approx(np.mean(estimates[:-1] ** 2))


def test_the_commands_narrow_and_exclude(tmp_path, out):
    file = write(
        tmp_path / "fits.py",
        """
        from montestudy import Study, grid

        methods = {"a": lambda x: x, "b": lambda x: 1 - x}
        study = Study(
            name="fits", scenarios=grid(n=[1, 2]), draw=lambda rng, n: rng.random(),
            methods=methods, reps=50, exclude=lambda estimate: estimate > 0.9,
        )
        """,
    )
    x = run(file, out).keep_all().at(n=2, method="a").values()

    def printed(*options):
        done = CliRunner().invoke(app, ["summary", "fits", "--out", str(out), *options])
        assert done.exit_code == 0
        return " ".join(done.stdout.split())

    assert f"Left out: {(x > 0.9).sum()} of 50 for a." in printed(
        "--where", "n=2", "--where", "method=a"
    )
    assert "eft out" not in printed("--keep-all")
    both = printed(
        "--keep-all", "--where", "n=2", "--exclude", "estimate > 0.8", "--across-methods"
    )
    assert f"({((x > 0.8) | (x < 0.2)).sum()} left out)" in both


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("se > 100 or not converged", "unconverged"),
        (lambda se, converged: (se > 1e9) | ~converged, "unconverged"),
        (lambda se, converged: se > 100 or converged != 1, "unconverged"),
        (lambda converged: converged is False, "unconverged"),
        ("'not finite' in message and method_family == 'bare'", "missing"),
    ],
)
def test_a_rule_means_what_it_would_for_one_replicate(results, rule, count):
    expected = {
        "unconverged": {("shaky", "excluded"): (cell(results, "shaky", n=4).converged == 0).sum()},
        "missing": {("bare", "excluded"): cell(results, "bare", n=4).estimate.isna().sum()},
    }
    assert counts(results.exclude(rule)) == counts(results) | expected[count]


def test_a_rule_that_picks_nothing_or_everything_is_warned_of(results):
    with pytest.warns(UserWarning, match="picks no replicate"):
        results.exclude("method == 'shakey'")
    with pytest.warns(UserWarning, match="leaves safe no replicate"):
        results.exclude("se < 0.4")


@pytest.mark.parametrize("more", [{"df": 2}, {"p_value": 0.01}, {"lower": -1.0, "upper": 0.1}])
def test_a_fallback_brings_its_own_interval_and_test(more, out):
    methods = {"other": lambda x: safe(x) | more, "own": lambda x: safe(x) | {"bad": True}}
    study = STUDY.replace(methods=methods, measures={}, claims=(), truth=0.2)
    view = run(study, out).exclude(lambda bad: bad, fallback="other")
    for measure in ("coverage", "interval_width", "power"):
        assert value(view, "own", measure).value == value(view, "other", measure).value


def test_a_run_without_its_fallback_is_refused(out):
    with pytest.raises(InputError, match="fallback 'safe' is not among"):
        run(STUDY.replace(exclude=Exclude(fallback="safe")), out, methods=["shaky"])


@pytest.mark.parametrize(
    "truth",
    [
        {"shaky": 0.0, "safe": 1.0},
        {"shaky": 0.0, "safe": None},
        {"shaky": lambda data: data[3], "safe": 0.0},
        {"shaky": lambda data: data[3], "safe": lambda data: data[2]},
    ],
)
def test_a_fallback_with_another_truth_is_refused(truth, out):
    methods = {"safe": safe, "shaky": shaky}
    study = STUDY.replace(methods=methods, measures={}, claims=(), truth=truth)
    results = run(study, out)
    with pytest.raises(ResultsError, match=r"'safe' cannot be the fallback .* same truth"):
        results.exclude(fallback="safe")
    with pytest.raises(InputError, match="same truth"):
        run(study.replace(exclude=Exclude(fallback="safe")), out)


def test_a_fallback_may_share_a_truth_that_varies(out):
    truth = {"shaky": lambda data: data[3], "safe": lambda data: data[3], "other": 5.0}
    methods = {"safe": safe, "shaky": shaky, "other": safe}
    results = run(STUDY.replace(methods=methods, measures={}, claims=(), truth=truth), out)
    ours, theirs = cell(results, "shaky", n=4), cell(results, "safe", n=4)
    errors = ours.estimate.fillna(theirs.estimate) - theirs.filter(like="truth").squeeze()
    view = results.exclude(fallback="safe")
    assert value(view, "shaky", "bias").value == pytest.approx(errors.mean())


def test_the_share_best_is_among_the_methods_that_a_view_shows(results, tmp_path):
    view = results.where(method=["safe", "bare"])
    ours, theirs = (abs(results.at(n=9, method=name).values()) for name in ("safe", "bare"))
    expected = np.mean(~(theirs < ours))
    assert value(results, "safe", "share_best", n=9).value < expected
    views = view, view.where(n=9), view.save_view(tmp_path), view.exclude("error").keep_all()
    for each in views:
        row = value(each, "safe", "share_best", n=9)
        assert (row.value, row.mcse) == pytest.approx(
            (expected, (expected * (1 - expected) / 199) ** 0.5)
        )
        assert each.at(n=9, method="safe").share_best().value == pytest.approx(expected)
        contrast = each.contrasts.query("n == 9 and measure == 'share_best'").value.item()
        assert contrast == pytest.approx(2 * expected - 1)
    assert "share_best" not in set(results.where(method="safe").summary.measure)
