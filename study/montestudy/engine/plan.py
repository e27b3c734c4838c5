"""Give each scenario and method of a study the key under which its results are stored."""

import hashlib
from pathlib import Path

from montestudy.engine import design
from montestudy.engine.calls import adapt
from montestudy.engine.execute import Program
from montestudy.engine.fingerprint import Fingerprint, digest, version
from montestudy.engine.study import Study, whole
from montestudy.errors import InputError

ENGINE = 2  # raise this with any change to the engine that alters a stream or a stored value
ALWAYS = ("python", "numpy", "scipy")  # other libraries are built on these


class Plan:
    """A study with its scenarios in canonical order, and a key for each cell.

    A cell is one method in one scenario. Its key is a digest of all that its results depend on,
    so that results are found again under the same key or not at all.
    """

    def __init__(self, study: Study):
        self.study = study
        wanted = cells(study)
        self.scenarios = [scenario for scenario, _ in wanted]
        self.methods = sorted({name for _, names in wanted for name in names})
        self.blocks = blocks(study, self.scenarios)
        self.program = Program(
            study.name, int(study.seed), study.shared, study.batched, study.draw, study.methods
        )
        self.fingerprints = {
            name: Fingerprint(draw=study.draw, method=study.methods[name]) for name in self.methods
        }
        self.inputs = {str(Path(path).absolute()): file_digest(path) for path in study.inputs}
        self.libraries = {name: version(name) for name in ALWAYS}
        self.depends = {name: self._depends(name) for name in self.methods}
        for fingerprint in self.fingerprints.values():
            self.libraries |= fingerprint.libraries
        stems = {name: digest(sorted(parts.items())) for name, parts in self.depends.items()}
        self.keys = [
            {name: digest(stems[name], name, design.identity(scenario), block) for name in names}
            for (scenario, names), block in zip(wanted, self.blocks, strict=True)
        ]

    def keys_of(self, method: str) -> dict[int, str]:
        """A method's key in each scenario that does not skip it, by the scenario's index."""
        return {index: keys[method] for index, keys in enumerate(self.keys) if method in keys}

    def changes(self, earlier: dict[str, dict[str, str]]) -> dict[str, list[str]]:
        """For each method that an earlier run had too, the things that differ now."""
        changed = {}
        for method in self.methods:
            now, then = self.depends[method], earlier.get(method, self.depends[method])
            names = [name for name in now if then.get(name, now[name]) != now[name]]
            if names := names or sorted(now.keys() ^ then.keys()):
                changed[method] = names
        return changed

    def _depends(self, method: str) -> dict[str, str]:
        """Each thing that a method's results depend on, under the name that a message uses."""
        study, fingerprint = self.study, self.fingerprints[method]
        roles = {"draw": "draw", "method": "the method's code"}
        return {
            "the engine": str(ENGINE),
            "the study's name": study.name,
            "the seed": str(study.seed),
            "the shared factors": ", ".join(sorted(study.shared)),
            "batching": str(bool(study.batched)),
            **{f"the version of {name}": version(name) for name in ALWAYS},
            **{f"the version of {name}": at for name, at in fingerprint.libraries.items()},
            **{
                f"input {k + 1} ({Path(path).name})": content
                for k, (path, content) in enumerate(self.inputs.items())
            },
            **{roles.get(name, f"`{name}`"): part for name, part in fingerprint.parts.items()},
        }


def cells(study: Study) -> list[tuple[design.Scenario, list[str]]]:
    """Each scenario in canonical order, with the methods that run in it, if any do."""
    skip = adapt(study.skip or (lambda: False), [*study.factors, "method"], "skip")
    every = (
        (
            scenario,
            [name for name in sorted(study.methods) if not skip(scenario | {"method": name})],
        )
        for scenario in design.canonical(study.scenarios)
    )
    if not (found := [(scenario, names) for scenario, names in every if names]):
        raise InputError("The study skips each of these methods in each of these scenarios.")
    return found


def blocks(study: Study, scenarios: list[design.Scenario]) -> list[int]:
    """How many replicates are drawn at once in each scenario."""
    if not (study.batched and callable(study.block)):
        return [whole("block", study.block, 1) if study.batched else 1] * len(scenarios)
    block = adapt(study.block, [f for f in study.factors if f not in study.shared], "block")
    return [whole("block", block(scenario), 1) for scenario in scenarios]


def file_digest(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError as error:
        raise InputError(f"Cannot read the study's input {path}: {error.strerror}.") from None
