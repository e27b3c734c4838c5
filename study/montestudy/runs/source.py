"""A study as it was declared, where it came from, and what a run's options make of it."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from montereport.io.manifest import Precision
from montestudy.declare.study import Study


@dataclass(frozen=True)
class Source:
    study: Study
    file: str | None = None
    text: str = ""
    built_in: bool = False
    command: str | None = None  # that repeats the run
    borrows_name: bool = False  # it has a built-in study's name, and is no variant of that study

    def configure(
        self,
        reps: int | None = None,
        seed: int | None = None,
        levels: Mapping[str, Any] | None = None,
        methods: Sequence[str] | str | None = None,
        timeout: float | None = None,
    ) -> Study:
        study = self.study
        if levels:
            study = study.with_levels(**levels)
        if methods:
            study = study.with_methods(*([methods] if isinstance(methods, str) else methods))
        given = {"reps": reps, "seed": seed, "timeout": timeout}
        return study.replace(**{name: value for name, value in given.items() if value is not None})

    def run_with(
        self, study: Study, levels: Collection[str], precision: Precision | None
    ) -> "Source":
        """Record the command that turns the declared study into `study`."""
        if not (self.built_in or self.file):
            return self
        words = ["study", "run", study.name if self.built_in else Path(str(self.file)).name]
        words += ["--reps", str(study.reps), "--seed", str(study.seed)]
        for name in (name for name in levels if name in study.names):
            words += ["--set", f"{name}={_levels(study, name)}"]
        tuned = {
            name: list(study.parameters[name].values())
            for name in levels
            if name in study.parameters
        }
        if study.methods.keys() != self.configure(levels=tuned).methods.keys():
            words += ["--methods", ",".join(study.methods)]
        if study.timeout != self.study.timeout:
            words += ["--timeout", f"{study.timeout:g}"]
        if precision:
            words += ["--mcse", str(precision.mcse), "--max-reps", str(precision.max_reps)]
        return replace(self, command=shlex.join(words))


def near(path: Path) -> str:
    """A path as short as the working folder allows."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _levels(study: Study, factor: str) -> str:
    if factor in study.parameters:
        return ",".join(map(str, dict.fromkeys(study.parameters[factor].values())))
    return ",".join(map(str, dict.fromkeys(scenario[factor] for scenario in study.scenarios)))
