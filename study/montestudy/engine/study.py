"""The declaration of a study."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from montestudy.engine import design
from montestudy.engine.calls import Function, adapt, requested
from montestudy.engine.design import Scenario
from montestudy.errors import InputError, unknown

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """Scenarios, a way to draw data, methods, and what theory predicts.

    docs/api.md describes each argument. Most mistakes raise InputError here, before any run.
    """

    name: str
    draw: Function
    methods: Mapping[str, Function]
    scenarios: Sequence[Scenario] = field(default_factory=design.grid)
    aim: str = ""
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
    # How results are judged
    truth: float | Mapping[str, Any] | Function | None = None
    theory: Function | None = None
    level: float = 0.95
    null: float = 0.0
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

    def replace(self, **changes: Any) -> "Study":
        """A copy with other values for some arguments."""
        return dataclasses.replace(self, **changes)

    def with_levels(self, **levels: Any) -> "Study":
        """A copy in which the named factors have these levels, as `--set` does."""
        return self.replace(scenarios=design.override(self.scenarios, levels))

    def with_methods(self, *keep: str, **add: Function) -> "Study":
        """A copy with only the methods in `keep` (or all, if none is named), and those in `add`."""
        for name in keep:
            if name not in self.methods:
                raise unknown("method", name, self.methods)
        methods = {name: self.methods[name] for name in keep or self.methods} | add
        reference = self.reference if self.reference in methods else None
        truth = self.truth
        if isinstance(truth, Mapping):
            dropped = self.methods.keys() - methods.keys()
            truth = {key: value for key, value in truth.items() if key not in dropped}
        return self.replace(methods=methods, reference=reference, truth=truth)

    def _check_containers(self) -> None:
        for name, what, holds in (
            ("shared", "factors", lambda item: isinstance(item, str)),
            ("inputs", "paths", lambda item: isinstance(item, str | Path)),
            ("quantiles", "numbers", lambda item: isinstance(item, Real)),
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
        if not isinstance(self.null, Real):
            raise InputError(f"null must be a number, not {self.null!r}.")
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
        for role in ("truth", "theory"):
            if callable(function := getattr(self, role)):
                requested(function, [*factors, "method", "outcome"], role)
        if self.skip is not None:
            requested(self.skip, [*factors, "method"], "skip")
        for name, measure in self.measures.items():
            if not (isinstance(name, str) and name):
                raise InputError("The name of a measure must be text, and not empty.")
            function = getattr(measure, "function", measure)
            requested(function, ["outcome"], f"measure '{name}'", skip=1)
        for name, exhibit in self.exhibits.items():
            requested(exhibit, ["rng", "scenarios"], f"exhibit '{name}'")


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
