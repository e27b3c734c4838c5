"""Give each scenario and method of a study the key under which its results are stored."""

import copy
from functools import cache
from pathlib import Path
from typing import Any

from montereport.io.files import file_digest
from montereport.io.manifest import Request
from montestudy.declare import design
from montestudy.declare.study import Study, whole
from montestudy.engine.bytecode import digest
from montestudy.engine.calls import adapt, requested
from montestudy.engine.evaluation import Sequel
from montestudy.engine.execute import Program
from montestudy.engine.fingerprint import Fingerprint, version
from montestudy.engine.levels import Named, names_of, value_of
from montestudy.engine.scrutiny import Scrutiny, may_be_code
from montestudy.errors import InputError

ENGINE = 2  # raise this with any change to the engine that alters a stream or a stored value
ALWAYS = ("python", "numpy", "scipy")  # other libraries are built on these
_ROLES = {"draw": "draw", "method": "the method's code", "evaluate": "evaluate", "truth": "truth"}

Cells = list[tuple[design.Scenario, list[str]]]  # scenarios, each with some methods


class Plan:
    """A study with its scenarios in canonical order, and a key for each cell.

    A cell is one method in one scenario. Its key is a digest of all that its results depend on,
    so that results are found again under the same key or not at all.
    """

    def __init__(self, study: Study):
        self.study = study
        wanted = cells(study)
        self.methods = sorted({name for _, names in wanted for name in names})
        self._sequels = {name: _sequel(study, name) for name in self.methods}
        self.fingerprints = {name: Fingerprint(**self._roots(name)) for name in self.methods}
        self._given = {name: _factors_given(study, name) for name in self.methods}
        self._factors = {
            name: sorted({*given, *drawn_with(study)}) for name, given in self._given.items()
        }
        used = {factor for names in self._factors.values() for factor in names}
        values = {at: value for at, value in named_values(study).items() if at[0] in used}
        levels = {at: Fingerprint(value=value) for at, value in values.items()}
        self.reached = [*self.fingerprints.values(), *levels.values()]
        self.named = {f"{factor}={name}": levels[factor, name].digest() for factor, name in levels}
        self.program = Program(
            study.name,
            int(study.seed),
            study.shared,
            study.batched,
            study.draw,
            {name: study.methods[name] for name in self.methods},
            values,
            {name: sequel for name, sequel in self._sequels.items() if sequel.roots()},
        )
        try:
            self.inputs = {str(Path(path).absolute()): file_digest(path) for path in study.inputs}
        except OSError as error:
            said = f"Cannot read the study's input {error.filename}: {error.strerror}."
            raise InputError(said) from None
        self.libraries = {name: version(name) for name in ALWAYS}
        for fingerprint in self.reached:
            self.libraries |= fingerprint.libraries
        self.depends = {name: self._depends(name) for name in self.methods}
        self.details = {name: self._details(name) for name in self.methods}
        self._assign(wanted)

    def of_cells(self, wanted: Cells) -> "Plan":
        """The same code, for other scenarios of its factors. A scenario may come more than once."""
        plan = copy.copy(self)
        plan.methods = sorted({name for _, names in wanted for name in names})
        plan._assign(wanted)
        return plan

    def _assign(self, wanted: Cells) -> None:
        self.scenarios = [names_of(scenario) for scenario, _ in wanted]
        self.blocks = blocks(self.study, [scenario for scenario, _ in wanted])
        stems = {name: digest(sorted(parts.items())) for name, parts in self.depends.items()}

        def key(scenario: design.Scenario, method: str, block: int) -> str:
            given = [f"{factor}={scenario[factor]}" for factor in self._factors[method]]
            contents = [self.named[level] for level in given if level in self.named]
            return digest(stems[method], method, design.identity(scenario), block, *contents)

        self.keys = [
            {name: key(scenario, name, block) for name in names}
            for (scenario, names), block in zip(wanted, self.blocks, strict=True)
        ]

    def all_keys(self) -> list[str]:
        return [key for keys in self.keys for key in keys.values()]

    def keys_of(self, method: str) -> dict[int, str]:
        """A method's key in each scenario that does not skip it, by the scenario's index."""
        return {index: keys[method] for index, keys in enumerate(self.keys) if method in keys}

    def given_to(self, method: str, scenario: design.Scenario) -> list[Any]:
        """The levels that a method receives, or what follows it."""
        return [scenario[factor] for factor in self._given[method]]

    def changes(self, earlier: Request) -> dict[str, list[str]]:
        """For each method that an earlier run had too, the things that differ now."""
        changed = {}
        levels = [f"the level {level}" for level in _differing(self.named, earlier.named)]
        for method in (method for method in self.methods if method in earlier.depends):
            names = _changes(self.depends[method], earlier.depends[method])
            if not names and method in earlier.details:
                names = _changes(self.details[method], earlier.details[method])
            if names or levels:
                changed[method] = names + levels
        return changed

    def _roots(self, method: str) -> dict[str, Any]:
        study = self.study
        return {"draw": study.draw, "method": study.methods[method]} | self._sequels[method].roots()

    def _details(self, method: str) -> dict[str, str]:
        """What a closer reading of the user's code finds, by name. It is no part of the keys."""
        found = self.fingerprints[method]
        if found.unreadable or not (found.modules or found.functions):
            return {}
        closer = Scrutiny(**self._roots(method))
        return {_ROLES.get(name, f"`{name}`"): part for name, part in closer.parts.items()}

    def details_by_key(self) -> dict[str, str]:
        """A digest of each cell's details, with those of its levels: one may be a formula."""
        functions = (function for found in self.reached for function in found.functions)
        scopes = list({id(each.__globals__): each.__globals__ for each in functions}.values())

        @cache
        def of_level(factor: str, level: str) -> str:
            value = self.program.values.get((factor, level), level)
            is_plain = value is level and not may_be_code(level)
            return "" if is_plain else Scrutiny(scopes, level=value).digest()

        of_method = {name: digest(sorted(parts.items())) for name, parts in self.details.items()}
        found: dict[str, str] = {}
        for scenario, keys in zip(self.scenarios, self.keys, strict=True):
            texts = sorted(pair for pair in scenario.items() if isinstance(pair[1], str))
            levels = [of_level(*pair) for pair in texts] if scopes else []
            found |= {key: digest(of_method[method], levels) for method, key in keys.items()}
        return found

    def _depends(self, method: str) -> dict[str, str]:
        """Each thing that a method's results depend on, under the name that a message uses."""
        study, fingerprint = self.study, self.fingerprints[method]
        found = {
            "the engine": str(ENGINE),
            "the study's name": study.name,
            "the seed": str(study.seed),
            "the shared factors": ", ".join(sorted(study.shared)),
            "batching": str(bool(study.batched)),
        }
        for library in (*ALWAYS, *fingerprint.libraries):
            found[f"the version of {library}"] = self.libraries[library]
        for number, (path, content) in enumerate(self.inputs.items(), 1):
            found[f"input {number} ({Path(path).name})"] = content
        for name, part in fingerprint.parts.items():
            found[_ROLES.get(name, f"`{name}`")] = part
        return found


def cells(study: Study) -> Cells:
    """Each scenario in canonical order, with the methods that run in it, if any do."""
    skip = adapt(study.skip or (lambda: False), study.names, "skip")
    about = {name: study.about(name) for name in sorted(study.methods)}
    every = (
        (scenario, [name for name in about if not skip(scenario | about[name])])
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


def named_values(study: Study) -> dict[tuple[str, str], Any]:
    """What each named level stands for, by its factor and name."""
    pairs = (pair for scenario in study.scenarios for pair in scenario.items())
    found = {(factor, str(x)): x.value for factor, x in pairs if isinstance(x, Named)}
    return {at: found[at] for at in sorted(found)}


def drawn_with(study: Study) -> list[str]:
    """The factors that `draw` receives."""
    return requested(study.draw, study.factors, "draw", skip=2 if study.batched else 1)


def _sequel(study: Study, method: str) -> Sequel:
    about = {name: value_of(level) for name, level in study.about(method).items()}
    return Sequel(study.evaluate, study.truths_of_data(method), about)


def _factors_given(study: Study, method: str) -> list[str]:
    names = {*requested(study.methods[method], [*study.factors, "rng"], "method", skip=1)}
    if study.evaluate:
        names.update(requested(study.evaluate, [*study.names, "rng"], "evaluate", skip=2))
    for function in study.truths_of_data(method).values():
        names.update(requested(function, [*study.names, "data"], "truth"))
    return sorted(names.intersection(study.factors))


def _changes(now: dict[str, str], then: dict[str, str]) -> list[str]:
    return _differing(now, then) or sorted(now.keys() ^ then.keys())


def _differing(now: dict[str, str], then: dict[str, str]) -> list[str]:
    return [name for name in now if then.get(name, now[name]) != now[name]]
