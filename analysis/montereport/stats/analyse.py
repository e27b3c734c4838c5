"""Complete a results folder that holds replicates.parquet and the exhibits."""

from collections.abc import Collection, Mapping
from pathlib import Path

from montereport.stats import built_in
from montereport.stats.claims import Claim
from montereport.stats.dataset import Dataset, Read, Theory, no_theory
from montereport.stats.judging import judge
from montereport.stats.measures import Measure
from montereport.stats.results import Results
from montereport.stats.summary import summarise
from montereport.tables.exceptions import ResultsError
from montereport.tables.manifest import Manifest
from montereport.tables.replicates import Replicates
from montereport.tables.writing import write_table


def dataset(
    manifest: Manifest, read: Read, own: Mapping[str, Measure], theory: Theory = no_theory
) -> Dataset:
    """Replicates with our measures, and with the functions of the study's `own`."""
    return Dataset(manifest, read, built_in.for_run(manifest) | dict(own), theory)


def analyse(
    folder: Path,
    manifest: Manifest,
    own: Mapping[str, Measure] | None = None,
    theory: Theory = no_theory,
    claims: Collection[Claim] = (),
    threads: int = 1,
) -> list[str]:
    """Write the other tables. Returns warnings about measures and claims that came to nothing."""
    replicates, warnings = Replicates(folder, manifest), []
    data = dataset(manifest, replicates.read, own or {}, theory)
    for name, cause in summarise(folder, data, replicates, threads).items():
        warnings.append(f"The measure '{name}' has no value anywhere. {cause}".strip())
        if manifest.as_declared:  # otherwise it may need a method or level that was left out
            raise ResultsError(warnings[-1])
    write_table(folder, "claims", [], manifest)  # claims read the other tables
    if claims:
        rows, unmet = judge(claims, Results(folder, manifest, own=own))
        write_table(folder, "claims", rows, manifest)
        warnings += unmet if manifest.as_declared else []
    return warnings
