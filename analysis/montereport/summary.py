"""The tables that follow from replicates.parquet: summary, contrasts and failures."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport import measures
from montereport.columns import CHUNK, derive
from montereport.performance import Performance, reference_of
from montereport.replicates import Replicates

Row = dict[str, Any]
Theory = Callable[[Mapping[str, Any], str, str], Mapping[str, float | None]]
Map = Callable[..., Iterator[Any]]

MAX_THREADS = 4  # each holds some chunks in memory
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_WHAT = {"method": str, "outcome": str, "measure": str}
_VALUE = {"value": float, "mcse": float, "n_reps": int, "n_failed": int}
COLUMNS: dict[str, dict[str, type]] = {
    "summary": {**_WHAT, **_VALUE, "theory": float, "n_warned": int, "note": str},
    "contrasts": {**_WHAT, "versus_method": str, "versus_scenario": str, **_VALUE},
    "failures": {"method": str, "status": str, "n_reps": int, "rep": int, "message": str},
}


def summarise(
    folder: Path, manifest: Mapping[str, Any], theory: Theory | None = None, threads: int = 1
) -> None:
    """Write the three tables beside replicates.parquet. No value depends on the `threads`."""
    replicates = Replicates(folder / "replicates.parquet", manifest)
    baselines = _baselines(manifest)
    tables: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    with ThreadPoolExecutor(min(threads, MAX_THREADS)) as pool:
        for index, scenario in enumerate(replicates.scenarios):
            each: Map = pool.map if scenario["reps"] > CHUNK else map  # short columns gain nothing
            rows = _scenario(replicates, index, baselines.get(index), theory, each)
            for table, new in rows.items():
                tables[table] += [scenario["levels"] | row for row in new]
    factors = {name: type(level) for name, level in replicates.scenarios[0]["levels"].items()}
    for table, columns in COLUMNS.items():
        write_table(folder / f"{table}.parquet", tables[table], factors | columns)


def write_table(path: Path, rows: list[Row], columns: Mapping[str, type]) -> None:
    """Write rows with fixed column types, and with null for NaN."""
    arrays = {
        name: pa.array([row.get(name) for row in rows], _TYPES[kind], from_pandas=True)
        for name, kind in columns.items()
    }
    pq.write_table(pa.table(arrays), path)


def _row(method: str, outcome: str, measure: str, found: measures.Measure, reps: int) -> Row:
    value, mcse = (float(x) if np.isfinite(x) else None for x in found[:2])
    what = {"method": method, "outcome": outcome, "measure": measure}
    return what | {"value": value, "mcse": mcse, "n_reps": found.n, "n_failed": reps - found.n}


def _scenario(
    replicates: Replicates, index: int, baseline: int | None, theory: Theory | None, each: Map
) -> dict[str, list[Row]]:
    manifest, scenario = replicates.manifest, replicates.scenarios[index]
    methods = {name: replicates.performance(index, name) for name in replicates.methods[index]}
    reference = methods.get(reference_of(manifest))
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for other, name in _pairs(list(methods), manifest["reference"]):
        versus = {"versus_method": other}
        rows["contrasts"] += _differences(name, methods[name], methods[other], versus, each)
    for name, method in methods.items():
        failures = list(_failures(replicates, index, name))
        warned = sum(row["n_reps"] for row in failures if row["status"] == "warning")
        rows["failures"] += failures
        measured = each(partial(method.measures, reference=reference), method.outcomes())
        for outcome, by_measure in zip(method.outcomes(), measured, strict=True):
            known = theory(scenario["levels"], name, outcome) if theory else {}
            rows["summary"] += [
                _row(name, outcome, measure, found, scenario["reps"])
                | {"theory": known.get(measure), "n_warned": warned, "note": found.note}
                for measure, found in by_measure.items()
            ]
        if baseline is not None and name in replicates.methods[baseline]:
            levels = ", ".join(f"{k}={v}" for k, v in manifest["baseline"].items())
            versus = {"versus_method": name, "versus_scenario": levels}
            base = replicates.performance(baseline, name)
            rows["contrasts"] += _differences(name, method, base, versus, each)
    return rows


def _pairs(methods: list[str], reference: str | None) -> Iterable[tuple[str, str]]:
    """Each method is set against the declared reference or, without one, each earlier method."""
    if reference in methods:
        return [(reference, name) for name in methods if name != reference]
    return itertools.combinations(methods, 2)


def _differences(
    name: str, method: Performance, other: Performance, versus: Row, each: Map
) -> list[Row]:
    def rows(outcome: str) -> list[Row]:
        found, theirs = [], other.per_replicate(outcome)
        for measure, ours in method.per_replicate(outcome).items():
            if measure in theirs:
                with np.errstate(all="ignore"):
                    gap = derive(np.subtract, ours, theirs[measure])
                    found.append(_row(name, outcome, measure, measures.mean(gap), gap.length))
        return found

    elements = {o for vector in method.settings["vectors"] for o in method.elements(vector)}
    both = [o for o in method.columns if o in other.columns and o not in elements]
    return [row | versus for some in each(rows, both) for row in some]


def _baselines(manifest: Mapping[str, Any]) -> dict[int, int]:
    """For each scenario, the one that differs only in having the baseline's levels."""
    levels = [scenario["levels"] for scenario in manifest["scenarios"]]
    index = {tuple(row.values()): k for k, row in enumerate(levels)}
    bases = (index.get(tuple((row | (manifest["baseline"] or {})).values())) for row in levels)
    return {k: base for k, base in enumerate(bases) if base is not None and base != k}


def _failures(replicates: Replicates, index: int, method: str) -> Iterator[Row]:
    """How many replicates of a cell failed or warned, and the first of each kind."""
    reps, found = replicates.scenarios[index]["reps"], {}
    for start in range(0, reps, CHUNK):
        statuses = replicates.read(index, method, "status", start, min(start + CHUNK, reps))
        coded = statuses.combine_chunks()
        for code, status in enumerate(coded.dictionary.to_pylist()):
            if status == "ok" or not len(hits := np.flatnonzero(coded.indices.to_numpy() == code)):
                continue
            if status not in found:
                rep = start + int(hits[0])
                message = replicates.read(index, method, "message", rep, rep + 1)[0].as_py()
                found[status] = {"status": status, "n_reps": 0, "rep": rep, "message": message}
            found[status]["n_reps"] += len(hits)
    return ({"method": method} | found[status] for status in sorted(found))
