"""Cells made straight from arrays, with no run behind them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from montereport.errors import Missing
from montereport.io.manifest import Manifest, Scenario
from montereport.stats.cells import Cell
from montereport.stats.dataset import View
from montereport.stats.measures import dataset


class Measured(NamedTuple):
    value: float
    mcse: float
    n: int
    note: str | None


def cell_of(outcomes, reference=None, truth=None, own=(), name="arrays", **settings):
    """The cell of the method `own`. Columns `v_1`, `v_2` and so on make the vector `v`."""
    methods = {"own": outcomes} | ({"reference": reference} if reference else {})
    reps = len(next(iter(outcomes.values())))
    truths = {} if truth is None else {m: dict.fromkeys(methods[m], truth) for m in methods}
    manifest = Manifest(
        name=name,
        reps=reps,
        methods=list(methods),
        factors={},
        scenarios=[Scenario(levels={}, reps=reps, truth=truths)],
        outcomes={method: list(columns) for method, columns in methods.items()},
        vectors=["v"],
        reference=list(methods)[-1],
        montestudy="",
        **settings,
    )
    manifest.infer_structures()

    def read(index, method, outcome, start, stop):
        return np.asarray(methods[method][outcome][start:stop], float)

    return Cell(View(dataset(manifest, read, dict(own))), (0, "own"))


def estimates(cell, outcome):
    """Every measure that the outcome has."""
    by_measure = {}
    for name in cell.view.data.measures:
        with suppress(Missing):
            by_measure[name] = cell.measure(name, outcome)
    return by_measure


def measured(cell, outcome):
    by_measure = estimates(cell, outcome)
    return {name: Measured(e.value, e.mcse, e.n, e.note) for name, e in by_measure.items()}
