"""Solve for the level of a factor at which a measure meets a target. `roots` has the search."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from montestudy.declare.checks import span, whole
from montestudy.declare.source import Source
from montestudy.errors import RunError
from montestudy.runs.fill import Options
from montestudy.runs.search import roots
from montestudy.runs.search.probes import FAILED, NoMeasure, Probe, Prober, is_whole, open_prober
from montestudy.runs.search.readings import Reader, counts_failures
from montestudy.runs.search.roots import Search

REPS = 20_000  # for each row


def solve_for(
    source: Source,
    factor: str,
    between: Sequence[float],
    reader: Reader,
    target: float,
    reps: int,
    options: Options,
) -> pd.DataFrame:
    low, high = span(between)
    are_whole, failures_count = (
        is_whole(source.study, factor, between),
        counts_failures(reader.measure, source.study.measures),
    )
    whole("reps", reps, roots.FEWEST_REPS)
    with open_prober(source, [factor], reader, options) as prober:
        prober.study.with_levels(**{factor: between})  # which validates them

        def probe(row: int, level: float, reps: int = 0) -> Probe:
            return prober.probe(row, {factor: int(level) if are_whole else float(level)}, reps)

        searches = [
            Search(
                *(low, high, are_whole, target, reps, factor, reader.measure, failures_count),
                block=lambda level, row=row: prober.block(probe(row, level).levels),  # type: ignore[misc]
            )
            for row in range(len(prober.rows))
        ]
        try:
            ends = prober.run([search.steps() for search in searches], probe)
        except RunError as error:
            if is_whole(source.study, factor, ()) and not are_whole:
                raise RunError(
                    f"{error}\nTo try only whole levels, write `between` as integers."
                ) from None
            raise
    rows = [
        _row(prober, k, search, end)
        for k, (search, end) in enumerate(zip(searches, ends, strict=True))
    ]
    return prober.table(rows, dict.fromkeys([factor, *prober.request.bounds], float))


def _row(prober: Prober, row: int, search: Search, solution: Any) -> dict[str, Any]:
    scenario, method = prober.rows[row]
    if isinstance(solution, NoMeasure):
        search.readings, solution = solution.readings, roots.no_solution(solution.reason)
    return (
        scenario
        | {"method": method, search.factor: solution.level}
        | dict(zip(prober.request.bounds, (solution.lower, solution.upper), strict=True))
        | dict(zip(FAILED, search.share_failed(solution.level), strict=True))
        | {"n_reps": sum(search.reps.values()), "note": solution.note}
    )
