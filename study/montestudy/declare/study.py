"""The declaration of a study."""

import dataclasses
import inspect
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from montereport.io.manifest import PLAIN
from montestudy.declare import design
from montestudy.declare.design import Scenario
from montestudy.engine import evaluation, tuning
from montestudy.engine.calls import Function, adapt, requested
from montestudy.errors import InputError, unknown

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """Scenarios, a way to draw data, methods, and what theory predicts.

    docs/api.md describes each argument. Most mistakes raise InputError here, before any run.
    """

    name: str
    draw: Function
    methods: Mapping[str, Any]  # functions or families, which become their members
    scenarios: Sequence[Scenario] = field(default_factory=design.grid)
    aim: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    reps: int = 1000
    seed: int = 1
    # How data are drawn
    batched: bool = False
    block: int | Function = 250
    shared: Sequence[str] = ()
    inputs: Sequence[str | Path] = ()
    validate: Function | None = None
    skip: Function | None = None
    timeout: float | None = None
    evaluate: Function | None = None
    # How results are judged
    truth: float | Mapping[str, Any] | Function | None = None
    theory: Function | None = None
    level: float = 0.95
    null: float = 0.0
    null_holds: Function | None = None
    alpha: Sequence[float] = ()
    exclude: Any = ()
    better: Mapping[str, Any] = field(default_factory=dict)
    control_variates: Mapping[str, Any] = field(default_factory=dict)
    reference: str | None = None
    baseline: Mapping[str, Any] | None = None
    quantiles: Sequence[float] = ()
    measures: Mapping[str, Function] = field(default_factory=dict)
    main: str | tuple[str, str] | None = None
    claims: Sequence[Any] = ()
    exhibits: Mapping[str, Function] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scenarios", design.normalise(self.scenarios))
        for name in ("shared", "inputs"):
            if isinstance(getattr(self, name), str | Path):
                object.__setattr__(self, name, [getattr(self, name)])
        if isinstance(self.alpha, Real):
            object.__setattr__(self, "alpha", [self.alpha])
        if isinstance(self.methods, Mapping):
            object.__setattr__(self, "methods", tuning.expand(self.methods))
        self._check_containers()
        self._check_settings()
        self._check_functions()
        if self.validate is not None:
            validate = adapt(self.validate, self.factors, "validate")
            for scenario in self.scenarios:
                validate(scenario)

    @property
    def factors(self) -> list[str]:
        return list(self.scenarios[0])

    @cached_property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Those that `vary` sets, each with its level in the methods that have it."""
        return tuning.columns(self.methods, self.factors)

    @property
    def names(self) -> list[str]:
        """What a function of one method in one scenario may ask for."""
        return [*self.factors, "method", *self.parameters]

    @cached_property
    def families(self) -> dict[str, str]:
        """Of each method. One that `vary` did not make is its own."""
        return {name: tuning.family_of(name, method) for name, method in self.methods.items()}

    def about(self, method: str) -> dict[str, Any]:
        """Its name, and the level of every parameter, with None for those that it lacks."""
        levels = tuning.levels_of(self.methods[method])
        return {"method": method} | {name: levels.get(name) for name in self.parameters}

    def truths_of_data(self, method: str) -> dict[str, Function]:
        every = {*self.methods, *self.families.values()}
        own = [method, self.families[method]]
        return evaluation.truths_of_data(self.truth, self.factors, own, every)

    def replace(self, **changes: Any) -> "Study":
        """A copy with other values for some arguments."""
        return dataclasses.replace(self, **changes)

    def with_levels(self, **levels: Any) -> "Study":
        """A copy in which the named factors or parameters have these levels, as `--set` does."""
        methods = dict(self.methods)
        for name in [name for name in levels if name in self.parameters]:
            methods = tuning.with_levels(methods, name, levels.pop(name))
        return self._with(methods, scenarios=design.override(self.scenarios, levels))

    def with_methods(self, *keep: str, **add: Any) -> "Study":
        """A copy with only the methods in `keep` (or all, if none is named), and those in `add`.

        The name of a family stands for all its members.
        """
        kept: list[str] = []
        for name in keep or self.methods:
            members = [each for each, family in self.families.items() if name in (each, family)]
            if not members:
                raise unknown(
                    "method", name, dict.fromkeys([*self.families.values(), *self.methods])
                )
            kept += [each for each in members if each in add or self.families[each] not in add]
        return self._with(tuning.expand({name: self.methods[name] for name in kept} | add))

    def _with(self, methods: Mapping[str, Function], **changes: Any) -> "Study":
        """Other methods, and no mention of those that are gone."""
        families = (tuning.family_of(*pair) for pair in methods.items())
        gone = {*self.methods, *self.families.values()} - {*methods, *families}
        truth = self.truth
        if isinstance(truth, Mapping):
            truth = {key: value for key, value in truth.items() if key not in gone}
        reference = self.reference if self.reference in methods else None
        return self.replace(methods=methods, reference=reference, truth=truth, **changes)

    def _check_containers(self) -> None:
        for name, what, holds in (
            ("shared", "factors", lambda item: isinstance(item, str)),
            ("inputs", "paths", lambda item: isinstance(item, str | Path)),
            ("quantiles", "numbers", lambda item: isinstance(item, Real)),
            ("alpha", "numbers", lambda item: isinstance(item, Real)),
            ("claims", "claims, made with Claims()", lambda item: hasattr(item, "checks")),
        ):
            items = getattr(self, name)
            if not (isinstance(items, Collection) and all(map(holds, items))):
                raise InputError(f"{name} must be a list of {what}, not {items!r:.80}.")
        if not isinstance(self.baseline, Mapping | None):
            raise InputError('baseline must be a dict of levels, such as {"eps": 0}.')
        if not isinstance(self.exhibits, Mapping):
            raise InputError('exhibits must be a dict of functions, such as {"sample": sample}.')
        if not isinstance(self.measures, Mapping):
            raise InputError('measures must be a dict of functions, such as {"worst": worst}.')
        if not (isinstance(self.better, Mapping) and all(map(_is_sense, self.better.values()))):
            raise InputError(
                'better must be a dict from outcomes to "lower", "higher" or a target, such as '
                f'{{"test_error": "lower"}}, not {self.better!r:.80}.'
            )
        if not isinstance(self.control_variates, Mapping):
            raise InputError('control_variates must be a dict of means, such as {"score": 0.0}.')
        for name in PLAIN.keys() & self.names if self.control_variates else ():
            raise InputError(f"A factor cannot be called {name!r}: the result tables use it.")
        pairs = self.labels.items() if isinstance(self.labels, Mapping) else [(None, None)]
        if not all(isinstance(text, str) for pair in pairs for text in pair):
            raise InputError('labels must be a dict of texts, such as {"n": "Sample size $n$"}.')
        match self.main:
            case None | str() | [str(), str()]:
                pass
            case _:
                raise InputError('main must be a measure, or a pair such as ("risk", "mean").')

    def _check_settings(self) -> None:
        check_name(self.name)
        whole("reps", self.reps, 1)
        whole("seed", self.seed, 0)
        if not isinstance(self.methods, Mapping) or not self.methods:
            raise InputError('methods must be a dict of functions, such as {"mean": mean}.')
        if not all(isinstance(name, str) and name for name in self.methods):
            raise InputError("The name of a method must be text, and not empty.")
        if self.reference is not None and self.reference not in self.methods:
            raise unknown("reference method", self.reference, self.methods)
        for name in (*self.shared, *(self.baseline or ())):
            if name not in self.factors:
                raise unknown("factor", name, self.factors)
        for share in (self.level, *self.quantiles):
            if not (isinstance(share, Real) and 0 < float(share) < 1):
                raise InputError(f"level and quantiles lie between 0 and 1, unlike {share!r}.")
        for alpha in self.alpha:
            if not 0 < alpha < 1:
                raise InputError(f"alpha lies between 0 and 1, such as 0.01, unlike {alpha!r}.")
        if not isinstance(self.null, Real):
            raise InputError(
                f"null must be a number, not {self.null!r}. To say in which scenarios the null "
                "hypothesis holds, give null_holds a function of factors."
            )
        if self.timeout is not None and not (
            isinstance(self.timeout, Real) and float(self.timeout) > 0
        ):
            raise InputError(f"timeout must be a number of seconds above 0, not {self.timeout!r}.")
        if self.batched and "size" in self.factors:
            raise InputError("A batched study cannot have a factor called 'size': draw takes it.")
        for name in self.exhibits:
            check_name(name)

    def _check_functions(self) -> None:
        factors = self.factors
        requested(self.draw, factors, "draw", skip=2 if self.batched else 1)
        for name, method in self.methods.items():
            if hasattr(method, "fit") and not callable(method):
                raise InputError(f"method '{name}' is an estimator. Wrap it: scored(estimator).")
            requested(method, [*factors, "rng"], f"method '{name}'", skip=1)
        if callable(self.block):  # paired scenarios must have equal blocks
            requested(self.block, [name for name in factors if name not in self.shared], "block")
        else:
            whole("block", self.block, 1)
        names = self.names
        if self.evaluate is not None:
            requested(self.evaluate, [*names, "rng"], "evaluate", skip=2)
        if self.null_holds is not None:
            requested(self.null_holds, [*names, "outcome"], "null_holds")
        for role in ("truth", "theory"):
            function = getattr(self, role)
            if callable(function) and not (
                role == "truth" and evaluation.names_data(function, factors)
            ):
                requested(function, [*names, "outcome", *["data"] * (role == "truth")], role)
        for function in (f for name in self.methods for f in self.truths_of_data(name).values()):
            if "outcome" in inspect.signature(function).parameters:
                raise InputError(
                    "A truth that names `data` cannot name `outcome`. Give a dict by outcome, as "
                    'in truth={"beta": lambda data: data.beta}.'
                )
            requested(function, [*names, "data"], "truth")
        for name, known in self.control_variates.items():
            if callable(known):
                requested(known, names, f"the mean of the control variate '{name}'")
        if self.skip is not None:
            requested(self.skip, names, "skip")
        for name, measure in self.measures.items():
            if not (isinstance(name, str) and name):
                raise InputError("The name of a measure must be text, and not empty.")
            function = getattr(measure, "function", measure)
            requested(function, ["outcome"], f"measure '{name}'", skip=1)
        for name, exhibit in self.exhibits.items():
            requested(exhibit, ["rng", "scenarios"], f"exhibit '{name}'")


def _is_sense(better: Any) -> bool:
    return math.isfinite(better) if isinstance(better, Real) else better in ("lower", "higher")


def check_name(name: Any) -> None:
    """Names become folders and files, so they are kept to what is safe in a path."""
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise InputError(
            f"{name!r} cannot be a name. Use up to 100 letters, digits, '-' and '_', "
            "starting with a letter or a digit."
        )


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
