"""Failures are data, and no method can affect another."""

import random
import sys
import warnings

import numpy as np
import pytest

from engine_helpers import cell, first, jitter, mean, parts, picky, rows_in, run, tables, toy
from montestudy import RunError, grid


def wary(x):
    if (x[..., 0] > 1).any():
        warnings.warn("rather large", stacklevel=1)
    return x[..., 0]


def broken(x):
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("method", "status", "message"),
    [(picky, "error", "ValueError: too large"), (wary, "warning", "UserWarning: rather large")],
)
def test_trouble_is_recorded_for_its_replicates_alone(
    method, status, message, batched, out, capsys
):
    results = run(toy(batched, methods={"first": first, "m": method}), out, quiet=False)
    x, rows = cell(results, "first").estimate, cell(results, "m")
    bad = x > 1
    assert 0 < bad.sum() < 30
    assert list(rows.status) == list(np.where(bad, status, "ok"))
    assert set(rows.message[bad]) == {message}
    assert rows.message[~bad].isna().all()
    assert rows.estimate.equals(x.mask(bad) if status == "error" else x)
    counts = results.summary.query("method == 'm' and measure == 'mean'")
    assert counts["n_failed" if status == "error" else "n_warned"].sum() == bad.sum()
    said = capsys.readouterr().err
    assert f"m: {bad.sum()} replicates with status {status}" in said
    assert "montestudy.replay(" in said


def test_column_types_do_not_depend_on_failures(out, fresh):
    clean = run(toy(methods={"m": first}), fresh).replicates
    assert run(toy(methods={"m": picky}), out).replicates.dtypes.equals(clean.dtypes)


def test_a_value_that_is_not_finite_is_a_warning(batched, out):
    study = toy(batched, methods={"m": lambda x: np.where(x[..., 0] > 1, np.inf, 0)})
    rows = run(study, out).replicates
    assert set(rows.message[rows.estimate > 0]) == {"estimate is not finite"}


def test_a_method_that_exits_is_an_error(out):
    rows = run(toy(methods={"m": lambda x: sys.exit(1) if x[0] > 1 else 0}), out).replicates
    assert set(rows.message.dropna()) == {"SystemExit: 1"}


def test_an_exception_that_cannot_be_printed_is_recorded(out):
    class Mute(Exception):
        __str__ = None

    def method(x):
        if x[0] > 1:
            raise Mute
        return 0

    assert set(run(toy(methods={"m": method}), out).replicates.message.dropna()) == {"Mute"}


def test_a_failed_draw_fails_every_method_of_that_replicate(out):
    def draw(rng, n):
        x = rng.standard_normal(n)
        return x + 0 * picky(x)

    results = run(toy(draw=draw), out)
    assert set(cell(results, "mean").message.dropna()) == {"draw: ValueError: too large"}
    assert cell(results, "mean").status.equals(cell(results, "first").status)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_method_that_always_fails_stops_the_run_early(jobs, batched, out):
    run(toy(batched), out)
    before = tables(out)
    with pytest.raises(RunError) as stopped:
        run(toy(batched).with_methods(broken=broken), out, reps=10**6, jobs=jobs)
    for text in ("'broken' fails every time", 'raise KeyError("oops")', "montestudy.replay("):
        assert text in str(stopped.value)
    assert "engine/execute.py" not in str(stopped.value)
    assert rows_in(parts(out)) < 200
    assert tables(out) == before


def test_a_method_is_tried_afresh_after_it_stopped_a_run(tmp_path, out):
    file = tmp_path / "k.txt"
    study = toy(methods={name: lambda x: float(file.read_text()) for name in "ab"})
    with pytest.raises(RunError, match="FileNotFoundError"):
        run(study, out)
    file.write_text("1")
    assert set(run(study, out).replicates.status) == {"ok"}


def test_a_method_that_fails_in_one_whole_scenario_is_data(batched, out):
    results = run(toy(batched, methods={"m": lambda x: x[..., 4]}), out)
    assert set(cell(results, "m", n=3).status) == {"error"}
    assert set(cell(results, "m", n=5).status) == {"ok"}


def test_a_draw_that_always_fails_stops_the_run(out):
    with pytest.raises(RunError, match=r"(?s)draw fails every time at n=3.*rng.random\(n - 4\)"):
        run(toy(draw=lambda rng, n: rng.random(n - 4), methods={"first": first}), out)


def overwrite(x):
    x[...] = 0
    return x[..., 0]


def reseed(x):
    np.random.seed(0)
    random.seed(0)
    return x[..., 0]


def silence(x):
    warnings.simplefilter("ignore")
    np.seterr(all="raise")
    return x[..., 0]


def victim(x):
    return np.log(wary(x)) + np.random.random(x.shape[:-1]) + random.random()


@pytest.mark.parametrize("vandal", [overwrite, reseed, silence])
def test_a_method_cannot_affect_another(vandal, batched, out, fresh):
    alone = run(toy(batched, methods={"z": victim}), fresh)
    after = run(toy(batched, methods={"a": vandal, "z": victim}), out)
    assert cell(after, "z").equals(cell(alone, "z"))
    assert cell(after, "z").estimate.dropna().is_unique


def test_nested_data_are_copied_for_each_method(out):
    methods = {"a": lambda d: overwrite(d[0]["x"]), "b": lambda d: d[0]["x"][0]}
    results = run(toy(draw=lambda rng: ({"x": 1 + rng.random(2)},), methods=methods), out)
    assert (cell(results, "b").estimate >= 1).all()


def test_a_run_leaves_the_callers_global_generator_alone(out):
    before = np.random.get_state()[1].copy(), random.getstate()
    run(toy(methods={"reseed": reseed}), out)
    assert np.array_equal(np.random.get_state()[1], before[0])
    assert random.getstate() == before[1]


def test_a_draw_that_ignores_rng_is_warned_about_and_still_repeatable(out, fresh):
    study = toy(draw=lambda rng, n: np.random.normal(size=n), methods={"mean": mean})
    for folder, jobs in ((out, 1), (fresh, 2)):
        with pytest.warns(UserWarning, match="draw does not use its rng"):
            assert run(study, folder, jobs=jobs).replicates.estimate.is_unique
    assert tables(out) == tables(fresh)


@pytest.mark.filterwarnings("error")
def test_a_draw_that_spawns_from_rng_is_not_warned_about(out):
    results = run(toy(draw=lambda rng, n: rng.spawn(1)[0].random(n)), out)
    assert results.replicates.estimate.is_unique


@pytest.mark.filterwarnings("ignore:draw does not use its rng")
@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_of_the_studys_own_is_seeded_for_each_call(kind, out, fresh):
    own, other = kind(0), kind(0)

    def pair(x):
        return {"a": x, "b": own.random(), "c": other.random()}

    study = toy(
        scenarios=grid(), draw=lambda rng: own.random(), methods={"m": pair}, reps=400, truth=None
    )
    values = run(study, out).replicates[["a", "b", "c"]].to_numpy()
    assert len(np.unique(values)) == 1200
    assert abs(values.mean() - 0.5) < 4 * (12 * 1200) ** -0.5
    assert own.random() == kind(0).random()
    run(study, fresh, reps=150, jobs=2)
    run(study, fresh)
    assert tables(out) == tables(fresh)


@pytest.mark.repeats
def test_a_batched_method_that_mixes_its_data_sets_is_refused(out):
    def mixes(x):
        return ((x - x.mean()) ** 2).mean(axis=1)

    def iterates(x):
        root, steps = np.ones(len(x)), 0
        while (abs(root**2 - (square := 1 + x[:, 0] ** 2)) > 1e-6).any():
            root, steps = (root + square / root) / 2, steps + 1
        return {"root": root, "steps": np.full(len(x), steps)}

    def uses_globals(x):
        return x[:, 0] + np.random.random(len(x))

    sound = {"iterates": iterates, "jitter": jitter, "uses_globals": uses_globals}
    for _ in range(2):
        with pytest.raises(RunError, match=r"'mixes' gives a data set other results \(estimate\)"):
            run(toy(True, methods={"mixes": mixes, "iterates": iterates}, block=100), out)
    assert not list(out.glob("*/*.parquet"))
    assert run(toy(True, methods=sound, block=100), out).record.warnings == []
