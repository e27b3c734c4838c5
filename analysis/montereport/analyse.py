"""Complete a results folder that holds replicates.parquet and the exhibits."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from montereport.claims import COLUMNS, Claim, judge
from montereport.results import Results
from montereport.summary import Theory, summarise, write_table


def analyse(
    folder: Path,
    manifest: Mapping[str, Any],
    theory: Theory | None = None,
    claims: Iterable[Claim] = (),
    threads: int = 1,
) -> None:
    summarise(folder, manifest, theory, threads)
    write_table(folder / "claims.parquet", [], COLUMNS)  # claims read the other tables
    if claims:
        write_table(folder / "claims.parquet", judge(claims, Results(folder, manifest)), COLUMNS)
