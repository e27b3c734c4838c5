"""Run to a precision: decide from the replicates so far how many each scenario needs.

The decision reads only the first n replicates, whatever else is stored, so it is deterministic.
"""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from montereport.columns import Column
from montereport.performance import Performance, reference_of
from montereport.results import Results
from montestudy.engine import tables
from montestudy.engine.store import Store
from montestudy.engine.study import whole
from montestudy.errors import InputError, unknown

FEWEST_REPS = 100  # an MCSE from fewer is too rough to stop on
MAX_REPS = 1_000_000
SHARES = ("coverage", "bias_eliminated_coverage", "power")


def goal(mcse: float | None, max_reps: int | None, reps: int) -> dict[str, float] | None:
    if mcse is None:
        if max_reps is not None:
            raise InputError("--max-reps is the cap for --mcse, which was not given.")
        return None
    if not (isinstance(mcse, Real) and 0 < mcse < math.inf):
        raise InputError(f"mcse must be a number above 0, not {mcse!r}.")
    cap = max(MAX_REPS, reps) if max_reps is None else whole("max_reps", max_reps, reps)
    return {"mcse": float(mcse), "max_reps": cap}


def next_reps(manifest: Mapping[str, Any], store: Store) -> list[int]:
    """Aim 10% past the projected need, but at most quadruple, since a projection is noisy."""
    aim, cap = manifest["precision"]["mcse"], manifest["precision"]["max_reps"]
    counts = []
    for scenario in manifest["scenarios"]:
        n, mcse = scenario["reps"], _worst_mcse(manifest, scenario, store)
        if mcse > aim:
            n = 100 * math.ceil(n * min(1.1 * (mcse / aim) ** 2, 4) / 100)
        counts.append(int(min(max(n, FEWEST_REPS), cap)))
    return counts


def capped(results: Results) -> list[dict[str, Any]]:
    """The scenarios that stopped at the cap with too wide an MCSE."""
    if not (aim := results.manifest["precision"]):
        return []
    outcome, measure = results.manifest["main"]
    rows = results.summary[
        (results.summary.outcome == outcome) & (results.summary.measure == measure)
    ]
    wide = rows[(rows.mcse > aim["mcse"]) & (rows.n_reps + rows.n_failed >= aim["max_reps"])]
    found = ({name: row[name] for name in results.factors} for row in wide.to_dict("records"))
    return list({tuple(levels.values()): levels for levels in found}.values())


def _worst_mcse(manifest: Mapping[str, Any], scenario: Mapping[str, Any], store: Store) -> float:
    def read(key: str, name: str, start: int, stop: int) -> np.ndarray:
        return tables.read(store.parts(key), [name], start, stop)[name]

    outcome, measure = manifest["main"]
    methods = {
        method: Performance(
            {
                o: Column(scenario["reps"], partial(read, key, o))
                for o in manifest["outcomes"][method]
            },
            scenario["truth"].get(method, {}),
            manifest,
        )
        for method, key in scenario["keys"].items()
    }
    reference = methods.get(reference_of(manifest))
    found = [m.measures(outcome, reference) for m in methods.values() if outcome in m.outcomes()]
    if not found:
        known = [*{o: 0 for names in manifest["outcomes"].values() for o in names}]
        if outcome in (*known, *manifest["vectors"]):  # other scenarios have it
            return 0
        raise unknown("main outcome", outcome, known)
    if not (values := [measures[measure] for measures in found if measure in measures]):
        if not scenario["truth"] and any(other["truth"] for other in manifest["scenarios"]):
            return 0
        raise unknown("main measure", measure, {name: 0 for names in found for name in names})
    if measure in SHARES:  # a share of 0 or 1 has an MCSE of 0, which must not end the run
        shares = [((m.value * m.n + 2) / (m.n + 4), m) for m in values if m.n]
        return max((max(m.mcse, math.sqrt(p * (1 - p) / m.n)) for p, m in shares), default=0)
    return max((m.mcse for m in values if math.isfinite(m.mcse)), default=0)
