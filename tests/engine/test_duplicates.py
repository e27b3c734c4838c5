"""Cells with the same data and the same method are computed once, and nothing else changes."""

import numpy as np
import pytest

from engine_helpers import cell, run, tables
from montestudy import Study, grid
from montestudy.engine import pacing
from montestudy.runs.scheduler import Duplicates

REPS = 400


@pytest.fixture(autouse=True)
def short_probes(monkeypatch):
    """Duplicates are found by each scenario's first task, which would finish so cheap a study."""
    monkeypatch.setattr(pacing, "PROBE_SECONDS", 0)


def spoiled(rng, *size, eps, distance):
    """With eps = 0, the distance makes no difference."""
    x = rng.standard_normal((*size, 5))
    return x + distance * (rng.random(x.shape) < eps)


def design(batched, method, eps=(0.0, 0.2)):
    def plain(rng, eps, distance):
        return spoiled(rng, eps=eps, distance=distance)

    def stacked(rng, size, eps, distance):
        return spoiled(rng, size, eps=eps, distance=distance)

    return Study(
        name="twins",
        scenarios=grid(eps=eps, distance=[1, 2, 3, 4]),
        shared=["eps", "distance"],
        draw=stacked if batched else plain,
        methods={"method": method},
        batched=batched,
        block=4,
        reps=REPS,
    )


def mean(x):
    return x.mean(axis=-1)


def noisy(x, rng):
    return x.mean(axis=-1) + rng.random(x.shape[:-1])


def less_distance(x, distance):
    return np.where(x.max(axis=-1) > 3, distance, 0)  # the same at first


def picky(x):
    if (x > 2.5).any():
        raise ValueError("too large")
    return x.mean(axis=-1)


@pytest.mark.parametrize("method", [mean, noisy, less_distance, picky])
@pytest.mark.parametrize("eps", [(0.0, 0.2), (0.0, 0.001)], ids=["plainly", "rarely"])
def test_the_tables_are_those_of_cells_computed_apart(
    out, fresh, batched, method, eps, monkeypatch
):
    """At eps = 0.001 the scenarios look like duplicates, for some hundred replicates."""
    results = run(design(batched, method, eps), out)
    near, far = (cell(results, "method", eps=eps[1], distance=k).estimate for k in (1, 4))
    assert not near.equals(far)
    monkeypatch.setattr(Duplicates, "may_have_some", lambda self, task: False)
    run(design(batched, method, eps), fresh)
    assert tables(out) == tables(fresh)


def test_duplicates_are_fitted_once(out, batched, tmp_path):
    def counted(x):
        with (tmp_path / "fits").open("a") as file:
            file.write("x" * (x.size // 5))
        return mean(x)

    run(design(batched, counted, eps=[0.0]), out)
    assert REPS <= (tmp_path / "fits").stat().st_size < 1.5 * REPS


def test_workers_give_the_same(out, fresh):
    run(design(False, mean, (0.0, 0.001)), out, jobs=2)
    run(design(False, mean, (0.0, 0.001)), fresh)
    assert tables(out) == tables(fresh)
