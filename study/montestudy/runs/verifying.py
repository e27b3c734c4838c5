"""Compute published replicates afresh, and compare them with the table."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montereport.io.manifest import Manifest, Place
from montereport.io.tables import Replicates
from montestudy.declare.design import identity, label
from montestudy.declare.study import Study
from montestudy.engine.assembly import rows
from montestudy.engine.monitor import Monitor
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.sheets import STATUSES, TEXT
from montestudy.engine.store import Store
from montestudy.errors import InputError
from montestudy.runs import preparing
from montestudy.runs.sharding import Ranges, Share

SAME, ROUNDING, DIFFERENT = "same bits", "same within rounding", "different"
TOLERANCE = 1e-7  # of a value, or of its outcome's usual size if that is larger
SHARE, FEWEST_BLOCKS, MOST_BLOCKS = 0.02, 3, 20  # of a scenario, in a sample


@dataclass
class Verification:
    rows: int = 0  # that were computed again
    total: int = 0
    rounding: float = 0.0  # the largest relative gap that is within the tolerance
    differences: list[str] = field(default_factory=list)  # the first of each cell and outcome
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return DIFFERENT if self.differences else ROUNDING if self.rounding else SAME


def verify(study: Study, folder: Path, every: bool, jobs: int | None, quiet: bool) -> Verification:
    published = Store(folder)
    if not (record := published.manifest()):
        raise InputError(f"There are no finished results in {folder}.")
    if damaged := published.damaged_tables():
        return Verification(differences=[f"{name} has changed since the run" for name in damaged])
    plan, found = _plan_of(study, record), Verification()
    for library, version in record.libraries.items():
        if (here := plan.libraries.get(library, version)) != version:
            found.notes.append(f"The run had {library} {version}, and here it is {here}.")
    reps = [scenario.reps for scenario in record.scenarios]
    duties: dict[str, Ranges] = {}
    for keys, count, block in zip(plan.keys, reps, plan.blocks, strict=True):
        duties |= dict.fromkeys(keys.values(), _chosen(count, block, every))
    table = Replicates(folder, record)
    with tempfile.TemporaryDirectory(prefix="montestudy-") as scratch:
        with Share(Path(scratch), duties).locked() as store:
            _compute(plan, store, record, reps, jobs, quiet)
        for index, keys in enumerate(plan.keys):
            for method, key in keys.items():
                _compare(found, table, record, (index, method), store.parts(key))
    return found


def _plan_of(study: Study, record: Manifest) -> Plan:
    """For just the cells of the run, in its order."""
    plan = Plan(study)
    known = {identity(scenario): scenario for scenario in study.scenarios}
    cells = []
    for scenario in record.scenarios:
        if identity(scenario.levels) not in known:
            raise InputError(
                f"The study has no scenario {label(scenario.levels)}, and the run has."
            )
        cells.append((dict(known[identity(scenario.levels)]), record.methods_in(scenario)))
    return plan.of_cells(cells)


def _chosen(reps: int, block: int, every: bool) -> Ranges:
    """The sample is new each time, so that an author cannot know which rows will be looked at."""
    blocks = math.ceil(reps / block)
    count = min(max(round(SHARE * blocks), FEWEST_BLOCKS), MOST_BLOCKS)
    if every or count >= blocks:
        return [(0, blocks * block)]
    places = np.random.default_rng().choice(blocks, count, replace=False)
    return [(k * block, (k + 1) * block) for k in sorted(places.tolist())]


def _compute(
    plan: Plan, store: Store, record: Manifest, reps: list[int], jobs: int | None, quiet: bool
) -> None:
    with closing(Monitor(record.name, quiet)) as monitor:
        workers = preparing.count_jobs(jobs)
        work = preparing.simulation(plan, store, monitor, record, Path("data"), workers)
        with closing(work):
            work.extend(reps, has_trial=False)


def _compare(
    found: Verification, table: Replicates, record: Manifest, place: Place, parts: list[Part]
) -> None:
    """One cell of the table, with the parts that were computed for it now."""
    scenario, seen = record.scenarios[place[0]], set()
    outcomes = record.structures[scenario.structure[place[1]]]
    names = [each.name for each in outcomes if each.is_column and not each.same_as]
    found.total += scenario.reps
    for at, batch in rows(parts, 0, scenario.reps):
        found.rows += batch.num_rows
        is_explained = np.zeros(batch.num_rows, bool)  # by another status
        for name, now in _columns(batch, names):
            then = table.read(*place, name, at.start, at.stop)
            gaps = np.where(is_explained, 0, _gaps(then, now))
            found.rounding = max(found.rounding, gaps[gaps <= TOLERANCE].max(initial=0))
            if name not in seen and (gaps > TOLERANCE).any():
                seen.add(name)
                k, where = int(np.argmax(gaps > TOLERANCE)), scenario.levels | {"method": place[1]}
                cause = f" ({batch['message'][k]})" if name == "status" and now[k] != "ok" else ""
                found.differences.append(
                    f"{label(where)}, replicate {at.start + k}: {name} is {then[k]} in the "
                    f"table, and {now[k]} now{cause}"
                )
            if name == "status":
                is_explained = gaps > 0


def _columns(batch: Any, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    own = {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}
    yield "status", np.array(STATUSES, object)[own.get("status", np.zeros(len(batch), int))]
    for name in names:
        yield name, own.get(TEXT + name, own.get(name, np.full(len(batch), np.nan)))


def _gaps(then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Relative differences. They are infinite where a text differs, or a value is missing."""
    is_same = (then == now) | (pd.isna(then) & pd.isna(now))
    if object in (then.dtype, now.dtype):
        return np.where(is_same, 0, np.inf)
    usual = np.median(abs(then[np.isfinite(then)])) if np.isfinite(then).any() else 0
    with np.errstate(all="ignore"):
        gaps = abs(then - now) / np.maximum(abs(then), usual)
    return np.where(is_same, 0, np.nan_to_num(gaps, nan=np.inf))
