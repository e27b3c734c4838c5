"""Find the study that a name or a file stands for, and apply a run's options to it."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from montestudy import catalog
from montestudy.engine.loader import load_file
from montestudy.engine.study import Study

Target = Study | str | Path


@dataclass(frozen=True)
class Source:
    """A study as declared, and where it came from."""

    study: Study
    file: str | None = None
    text: str = ""
    built_in: bool = False
    command: str | None = None  # that repeats the run

    def configure(
        self,
        reps: int | None = None,
        seed: int | None = None,
        levels: Mapping[str, Any] | None = None,
        methods: Sequence[str] | str | None = None,
    ) -> Study:
        study = self.study
        if levels:
            study = study.with_levels(**levels)
        if methods:
            study = study.with_methods(*([methods] if isinstance(methods, str) else methods))
        given = {"reps": reps, "seed": seed}
        return study.replace(**{name: value for name, value in given.items() if value is not None})

    def run_with(
        self, study: Study, levels: Collection[str], precision: Mapping[str, float] | None
    ) -> "Source":
        """Record the command that turns the declared study into `study`."""
        if not (self.built_in or self.file):
            return self
        words = ["study", "run", study.name if self.built_in else Path(str(self.file)).name]
        words += ["--reps", str(study.reps), "--seed", str(study.seed)]
        for name in levels:
            words += ["--set", f"{name}={_levels(study, name)}"]
        if study.methods.keys() != self.study.methods.keys():
            words += ["--methods", ",".join(study.methods)]
        if precision:
            words += ["--mcse", str(precision["mcse"]), "--max-reps", str(precision["max_reps"])]
        return replace(self, command=shlex.join(words))


def is_file(target: Target) -> bool:
    return not isinstance(target, Study) and str(target).endswith(".py")


def find(target: Target) -> Source:
    """A Study itself, a built-in study by name, or the study in a Python file."""
    if not is_file(target):
        study = target if isinstance(target, Study) else catalog.get(str(target))
        if not catalog.holds(study):
            return Source(study)
        return Source(study, text=catalog.code(study.name), built_in=True)
    path = Path(str(target)).absolute()
    study = load_file(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return Source(study, str(path), text, catalog.holds(study))


def near(path: Path) -> str:
    """A path as short as the working folder allows."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _levels(study: Study, factor: str) -> str:
    return ",".join(map(str, dict.fromkeys(scenario[factor] for scenario in study.scenarios)))
