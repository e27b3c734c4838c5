"""Slips in a declaration that leave it able to run. Each is named in a warning."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from montereport.errors import hint
from montereport.io.manifest import Manifest, Request
from montestudy.declare import design
from montestudy.declare.study import Study
from montestudy.engine.levels import names_of
from montestudy.engine.plan import drawn_with
from montestudy.runs.source import Source, near


def baseline(study: Study) -> tuple[dict[str, Any], list[str]]:
    """The baseline's levels as the design has them, and warnings about those that it lacks."""
    levels, doubts = {}, []
    for name, given in (study.baseline or {}).items():
        level = levels[name] = design.convert(study.scenarios[0], name, given)[0]
        known = list(dict.fromkeys(scenario[name] for scenario in study.scenarios))
        if level in known:
            continue
        start = f"The baseline has {name}={level}, which the design lacks"
        if close := [each for each in known if _is_close(each, level)]:
            levels[name] = close[0]
            doubts.append(f"{start}. It is taken to mean {close[0]!r}.")
        else:
            doubts.append(f"{start}, so nothing is contrasted with it.{hint(level, known)}")
    has_all = (each.items() >= levels.items() for each in study.scenarios)
    if not (doubts or any(has_all)):
        doubts.append(f"No scenario has the baseline's {design.label(levels)} together.")
    return names_of(levels), doubts


def unpaired_factors(study: Study) -> list[str]:
    """A factor that only the methods use was probably not meant to change the data."""
    doubts, drawn = [], drawn_with(study)
    for name in (name for name in study.factors if name not in (*drawn, *study.shared)):
        rest = {design.identity(scenario, without=[name]) for scenario in study.scenarios}
        if len(rest) < len(study.scenarios):
            doubts.append(
                f"draw does not name the factor '{name}', yet each of its levels gets other data. "
                f'For the same data, declare shared=["{name}"] or, if it tunes a method, use '
                f"vary(method, {name}=[...])."
            )
    return doubts


def main_measure(study: Study, known: Collection[str]) -> list[str]:
    measure = study.main if study.main is None or isinstance(study.main, str) else study.main[1]
    if measure is None or measure in known:
        return []
    return [f"main names '{measure}', which is no measure.{hint(measure, known)}"]


def replaced(source: Source, asked: Request, last: Manifest | None, folder: Path) -> list[str]:
    """Two studies with one name share a folder, and each run replaces the other's tables."""
    advice = "Give yours another name, or use another --out."
    if source.borrows_name or (last and last.built_in and not asked.built_in):
        return [f"'{asked.name}' is also a built-in study, whose tables this replaces. {advice}"]
    if last and asked.built_in and not last.built_in:
        return [f"This built-in study replaces the tables of one of yours in {folder}. {advice}"]
    if last and last.file and asked.file and Path(last.file).name != Path(asked.file).name:
        other = Path(last.file)
        if other.exists():
            return [f"This replaces the tables of {near(other)}, which has the same name. {advice}"]
    return []


def _is_close(level: Any, other: Any) -> bool:
    return isinstance(level, float) and math.isclose(level, other, rel_tol=1e-9, abs_tol=1e-15)
