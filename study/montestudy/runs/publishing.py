"""Write the tables of a run, and publish all of them or none."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from montereport.stats import built_in
from montereport.stats.analyse import analyse
from montestudy.engine.assembly import write_replicates
from montestudy.engine.calls import adapt
from montestudy.engine.store import Store
from montestudy.engine.streams import Streams, borrowed_globals
from montestudy.engine.study import Study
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
    }
    with store.publishing(manifest) as folder:
        write(folder, study, described, threads)


def write(folder: Path, study: Study, described: Description, threads: int) -> None:
    """Write every table, and complete the manifest with what the analysis finds."""
    manifest, own, predictions = described.manifest, described.measures, described.predictions
    write_replicates(folder / "replicates.parquet", list(described.cells.values()), threads)
    _write_exhibits(folder / "exhibits", study)
    manifest.warnings += analyse(folder, manifest, own, predictions, study.claims, threads)
    measures = [*built_in.for_run(manifest), *own]
    manifest.warnings += predictions.doubts(measures, manifest.as_declared)
    summary = pd.read_parquet(
        folder / "summary.parquet", columns=["method", "outcome", "measure", "note"]
    )
    for row in summary[summary.note == built_in.BACKWARD].drop_duplicates("method").itertuples():
        manifest.warnings.append(f"For '{row.outcome}' of the method {row.method}, {row.note}.")
    is_named_already = manifest.main[1] not in measures
    manifest.main, doubts = aims.settled(study, manifest, summary)
    manifest.warnings += [] if is_named_already else doubts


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
