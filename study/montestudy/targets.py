"""Find the study that a name or a file stands for."""

from pathlib import Path

from montereport.io.manifest import Request
from montestudy import catalog
from montestudy.declare.study import Study
from montestudy.engine.loader import load_file
from montestudy.runs.source import Source

Target = Study | str | Path


def is_file(target: Target) -> bool:
    return not isinstance(target, Study) and str(target).endswith(".py")


def find(target: Target) -> Source:
    """A Study itself, a built-in study by name, or the study in a Python file."""
    if not is_file(target):
        study = target if isinstance(target, Study) else catalog.get(str(target))
        if not catalog.holds(study):
            return Source(study, borrows_name=_borrows_name(study))
        return Source(study, text=catalog.code(study.name), built_in=True)
    path = Path(str(target)).absolute()
    study = load_file(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return Source(study, str(path), text, catalog.holds(study), borrows_name=_borrows_name(study))


def behind(record: Request, given: Source | None = None) -> Source | None:
    """The study to compare a stored run with. A user's code is run only if they hand it in."""
    if given is None and record.built_in and record.name in catalog.TITLES:
        return find(record.name)
    return given


def _borrows_name(study: Study) -> bool:
    return study.name in catalog.TITLES and catalog.get(study.name).draw is not study.draw
