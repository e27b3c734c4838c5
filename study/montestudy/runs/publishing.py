"""Write the tables of a run, and publish all of them or none."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from montereport.results import analyse
from montereport.stats import hypothesis_tests
from montereport.stats import measures as built_in
from montestudy.declare.study import Study
from montestudy.engine import clock
from montestudy.engine.assembly import write_replicates
from montestudy.engine.calls import adapt
from montestudy.engine.store import Store
from montestudy.engine.streams import Streams, borrowed_globals
from montestudy.errors import InputError
from montestudy.runs import aims
from montestudy.runs.describing import Description


def is_published(described: Description, store: Store) -> bool:
    stored = store.manifest()
    same = stored is not None and stored.description == described.manifest.description
    return same and not store.damaged_tables()


def publish(
    study: Study, store: Store, described: Description, seconds: float, threads: int
) -> None:
    manifest, cells = described.manifest, described.cells.values()
    manifest.timing = {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "simulation_seconds": round(seconds, 3),
        "worker_seconds": round(sum(part.seconds for cell in cells for part in cell.parts), 3),
        "cells": _times(described),
    }
    with store.publishing(manifest) as folder:
        write(folder, study, described, threads)


def write(folder: Path, study: Study, described: Description, threads: int) -> None:
    """Write every table, and complete the manifest with what the analysis finds."""
    manifest, predictions = described.manifest, described.predictions
    code = described.code._replace(theory=predictions, claims=study.claims)
    write_replicates(folder / "replicates.parquet", list(described.cells.values()), threads)
    _write_exhibits(folder / "exhibits", study)
    manifest.warnings += analyse(folder, manifest, code, threads)
    measures = [*built_in.for_run(manifest), *code.measures]
    manifest.warnings += predictions.doubts(measures, manifest.as_declared)
    summary = pd.read_parquet(
        folder / "summary.parquet", columns=["method", "outcome", "measure", "note"]
    )
    slips = summary[summary.note.isin([built_in.BACKWARD, hypothesis_tests.IMPOSSIBLE])]
    for row in slips.drop_duplicates(["method", "note"]).itertuples():
        manifest.warnings.append(f"For '{row.outcome}' of the method {row.method}, {row.note}.")
    is_named_already = manifest.main[1] not in measures
    manifest.main, doubts = aims.settled(study, manifest, summary)
    manifest.warnings += [] if is_named_already else doubts


def _times(described: Description) -> list[dict[str, tuple[float, float, int]]]:
    """In each scenario, each method's seconds for a replicate, their MCSE, and the number timed."""
    scenarios = described.manifest.scenarios
    found: list[dict[str, tuple[float, float, int]]] = [{} for _ in scenarios]
    for (index, method), cell in described.cells.items():
        seconds, error, calls = clock.mean_and_error(part.clock for part in cell.parts)
        block = scenarios[index].block
        found[index][method] = seconds / block, error / block, calls * block
    return found


def _write_exhibits(folder: Path, study: Study) -> None:
    for name, function in study.exhibits.items():
        rng = Streams(int(study.seed), study.name, "exhibit", name)()
        offered = {"rng": rng, "scenarios": [dict(scenario) for scenario in study.scenarios]}
        with borrowed_globals():
            table = adapt(function, offered, f"exhibit '{name}'")(offered)
        try:
            pd.DataFrame(table).to_parquet(folder / f"{name}.parquet", index=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"Exhibit '{name}' must return a table: {error}") from error
