"""A replicate's numbers depend on its identity and on nothing else."""

import hashlib
import json
import pickle

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import qmc

from engine_helpers import cell, first, jitter, mean, picky, run, tables, toy
from montestudy import grid
from montestudy.engine import pacing
from montestudy.engine.streams import Streams

METHODS = {"mean": mean, "first": first, "jitter": jitter, "picky": picky}


def test_the_same_bits_at_any_jobs_and_any_size_of_task(batched, tmp_path, monkeypatch):
    study = toy(batched, methods=METHODS, reps=100)
    run(study, tmp_path / "one")
    run(study, tmp_path / "two", jobs=2)
    monkeypatch.setattr(pacing, "MAX_VALUES", 7)
    run(study, tmp_path / "small")
    assert tables(tmp_path / "one") == tables(tmp_path / "two") == tables(tmp_path / "small")


def test_long_columns_are_summarised_to_the_same_bits_by_any_number_of_threads(out, fresh):
    study = toy(True, block=10_000, reps=150_000, baseline={"n": 3}, quantiles=[0.5])
    run(study, out)
    run(study, fresh, jobs=3)
    assert tables(out) == tables(fresh)


def test_a_short_run_is_the_start_of_a_long_one(batched, out, fresh):
    study = toy(batched, methods=METHODS)
    short, long = run(study, out, reps=13).replicates, run(study, fresh, reps=50).replicates
    assert_frame_equal(short, long[long.rep < 13].reset_index(drop=True), check_exact=True)


def test_a_cell_does_not_depend_on_the_rest_of_the_design(batched, out, fresh):
    study = toy(batched, methods=METHODS)
    alone = run(study, fresh, set={"n": 5}, methods=["jitter"])
    among = run(study, out)
    assert cell(alone, "jitter", n=5).estimate.equals(cell(among, "jitter", n=5).estimate)


def test_seeds_studies_scenarios_and_replicates_have_their_own_numbers(batched, out):
    study = toy(batched, methods={"first": first})
    variants = study, study.replace(seed=2), study.replace(name="other")
    values = np.concatenate([run(variant, out).replicates.estimate for variant in variants])
    assert len(set(values)) == 180


def test_methods_see_the_same_data_and_have_their_own_streams(batched, out):
    results = run(toy(batched, methods={"a": first, "b": first, "c": jitter, "d": jitter}), out)
    a, b, c, d = (cell(results, name).estimate for name in "abcd")
    assert a.equals(b)
    assert (c != d).all()


def test_scenarios_that_differ_in_a_shared_factor_share_numbers(batched, out):
    results = run(toy(batched, scenarios=grid(n=[3, 5], k=[1, 2]), shared=["k"]), out)
    base = cell(results, "first", n=3, k=1).estimate
    assert base.equals(cell(results, "first", n=3, k=2).estimate)
    assert (base != cell(results, "first", n=5, k=1).estimate).all()


def test_replicates_are_independent_standard_normals(batched, out):
    x = cell(run(toy(batched), out, reps=4000, set={"n": 3}), "first").estimate.to_numpy()
    for centred in (x, x**2 - 1, x[1:] * x[:-1], x[8:] * x[:-8]):
        assert centred.mean() == pytest.approx(0, abs=4 * centred.std() / len(centred) ** 0.5)


def test_the_streams_are_those_that_the_docs_describe(out):
    """If this fails after an edit to the engine, raise plan.ENGINE so that no result is reused."""
    study = toy(draw=lambda rng: rng.bit_generator.random_raw(1) >> 32, methods={"first": first})

    class Seed(np.random.bit_generator.ISeedSequence):
        def generate_state(self, *_):
            key = hashlib.sha256(json.dumps([1, "toy", '{"n": 5}', "draw"]).encode()).digest()
            return np.frombuffer(hashlib.shake_256(key + b"\7" + bytes(7)).digest(32), "<u8")

    found = cell(run(study, out), "first", n=5).estimate
    assert found[7] == np.random.PCG64DXSM(Seed()).random_raw() >> 32
    assert found[1] == 2216682422


def test_a_stream_can_be_spawned_copied_and_handed_to_scipy():
    rng = Streams("a")(3)
    children = [*rng.spawn(2), *rng.spawn(1)]
    family = [*children, *children[0].spawn(2), rng, *map(Streams("a"), range(3))]
    again = pickle.loads(pickle.dumps(family))
    values = [member.random() for member in family]
    assert len(set(values)) == len(family)
    assert values == [member.random() for member in again]
    one, two = (qmc.Sobol(2, rng=Streams("a")(3)).random(4) for _ in "12")
    np.testing.assert_array_equal(one, two)
