"""Find the study that a name or a file stands for."""

from dataclasses import replace
from pathlib import Path

from montestudy import catalog
from montestudy.declare.checks import check_name
from montestudy.declare.source import Source
from montestudy.declare.study import Study
from montestudy.engine.loader import load_file
from montestudy.errors import InputError, unknown
from montestudy.store.store import study_names

Target = Study | str | Path


def has_code(target: Target) -> bool:
    """Whether a target is a Study or its file. Anything else is a name."""
    return isinstance(target, Study) or str(target).endswith(".py")


def find(target: Target) -> Source:
    """A Study itself, a built-in study by name, or the study in a Python file."""
    if isinstance(target, Study):
        source = Source(target, target)
    elif has_code(target):
        source = load_file(Path(target))
    else:
        source = Source(study := catalog.get(str(target)), study)
    study = source.study
    if catalog.holds(study):
        return replace(source, built_in=True, text=source.text or catalog.code(study.name))
    is_namesake = study.name in catalog.TITLES and catalog.get(study.name).draw is not study.draw
    return replace(source, borrows_name=is_namesake)


def identify(target: Target, out: Path) -> tuple[str, Source | None]:
    """A study's name and, if the user handed in its code, its source. A name runs no code."""
    if has_code(target):
        source = find(target)
        return source.study.name, source
    check_name(name := str(target))
    if name not in (known := dict.fromkeys([*catalog.TITLES, *study_names(out)])):
        raise InputError(
            f"There are no results of '{name}' in {out}. {unknown('study', name, known)}"
        )
    return name, None
