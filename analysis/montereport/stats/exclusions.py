"""Rules that leave replicates out of the analysis, and what they decide for each."""

import ast
import inspect
import linecache
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import ResultsError, hint
from montereport.io import exclusions
from montereport.io.exclusions import DROPPED, EXCLUDED, KEPT, Fates
from montereport.io.manifest import Manifest
from montereport.stats import wild
from montereport.stats.cells import Cell
from montereport.stats.dataset import Dataset, View

# A rule that says which replicates to leave out, and what it makes of one cell.

STATUSES = ("warning", "wild", "error")
GIVEN = ("method_family", "rep", "status", "message")  # beside factors, parameters and the method
_QUOTED = r"`([^`]*)`"
_SCOPE = {name: getattr(np, name) for name in ("abs", "sqrt", "log", "exp", "isnan", "inf")}


@dataclass(frozen=True)
class Exclude:
    """Leave out the replicates for which `rule` is true, and those with a `status`.

    A rule is a function of outcomes, or text such as "se > 100". `across_methods` leaves such a
    replicate out for every method, and `fallback` takes it from another method instead. Both also
    apply to replicates that failed.
    """

    rule: Callable[..., Any] | str | None = None
    _: KW_ONLY
    status: str | Sequence[str] = ()
    across_methods: bool = False
    fallback: str | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        statuses = [self.status] if isinstance(self.status, str) else [*self.status]
        if self.rule in STATUSES:
            statuses.append(str(self.rule))
            object.__setattr__(self, "rule", None)
        object.__setattr__(self, "status", tuple(statuses))
        for status in (status for status in statuses if status not in STATUSES):
            raise ResultsError(f"exclude takes the status {' or '.join(STATUSES)}, not {status!r}.")
        if not (self.rule is None or isinstance(self.rule, str) or callable(self.rule)):
            raise ResultsError(
                f"exclude takes a rule such as `lambda se: se > 100`, not {self.rule!r:.60}."
            )
        if not isinstance(self.fallback, str | Mapping | None):
            raise ResultsError("fallback is a method's name, or a dict from method to method.")
        if not (self.rule or self.status or self.across_methods or self.fallback):
            raise ResultsError("exclude needs a rule, a status, across_methods or a fallback.")
        self.names()

    def __str__(self) -> str:
        """A sentence for the reader of the results."""
        causes = [_wording(self.rule)] if self.rule else []
        causes += ["it has a warning"] * ("warning" in self.status)
        causes += ["its estimate or SE is wild"] * ("wild" in self.status)
        causes += ["it failed"] * bool(self.across_methods or self.fallback or not causes)
        fate = "left out for all methods" if self.across_methods else "left out for that method"
        if isinstance(self.fallback, str):
            fate = f"taken from {self.fallback}, or else {fate}"
        elif self.fallback:
            pairs = ", ".join(f"{other} for {method}" for method, other in self.fallback.items())
            fate = f"taken from another method ({pairs}), or else {fate}"
        return f"If {' or '.join(causes)}, a replicate is {fate}."

    def names(self) -> list[str]:
        """The outcomes, factors and other columns that the rule asks for."""
        if callable(self.rule):
            parameters = inspect.signature(self.rule).parameters.values()
            return [each.name for each in parameters if each.default is each.empty]
        try:
            tree = ast.parse(re.sub(_QUOTED, "0", self.rule or "0").strip(), mode="eval")
        except SyntaxError:
            raise ResultsError(
                f"The rule '{self.rule}' is not a condition, such as 'se > 100 or converged == 0'."
            ) from None
        words = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
        words += re.findall(_QUOTED, self.rule or "")
        return [word for word in dict.fromkeys(words) if word not in _SCOPE]

    def stand_in(self, method: str, family: str) -> str | None:
        if isinstance(self.fallback, Mapping):
            return self.fallback.get(method, self.fallback.get(family))
        return self.fallback

    def check_methods(self, families: Mapping[str, str], are_all: bool = True) -> None:
        """`families` has each method of the results, which may not be all that the study has."""
        known = [*families, *families.values()]
        keys = self.fallback if isinstance(self.fallback, Mapping) and are_all else ()
        for name in (name for name in keys if name not in known):
            raise ResultsError(
                f"The fallback names '{name}', which is no method.{hint(name, known)}"
            )
        for other in {self.stand_in(*pair) for pair in families.items()} - {None, *families}:
            raise ResultsError(
                f"The fallback '{other}' is not among this run's methods.{hint(other, families)}"
            )

    def hits(self, cell: Cell) -> np.ndarray:
        """True for each replicate of the cell that the rule or a status picks."""
        found = np.isin(column(cell, "status"), self.status)
        if "wild" in self.status:
            found |= wild.replicates(cell)
        outcomes = [name for name in self.names() if not is_given(cell, name)]
        if self.rule and (not outcomes or any(name in cell.outcomes for name in outcomes)):
            found |= self._judge(cell)
        return found

    def _judge(self, cell: Cell) -> np.ndarray:
        """A number that is missing is NaN. A missing boolean must make no difference."""
        given = {name: column(cell, name) for name in self.names()}
        every = (each for found in cell.manifest.structures for each in found)
        booleans = {each.name for each in every if each.is_boolean} & given.keys()
        has_gaps = any(np.isnan(given[name]).any() for name in booleans)
        found = np.ones(cell.reps, bool)
        for gap in (0, 1) if has_gaps else (0,):
            filled = {name: np.nan_to_num(given[name], nan=gap) == 1 for name in booleans}
            found &= self._answers(cell, given | filled)
        return found

    def _answers(self, cell: Cell, given: dict[str, np.ndarray]) -> np.ndarray:
        rule = _compiled(self.rule) if isinstance(self.rule, str) else self.rule
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(_apply(rule, given))
        except Exception as error:
            raise ResultsError(
                f"The rule to exclude failed at {cell}: {type(error).__name__}: {error}"
            ) from error
        if found.dtype != bool or found.shape[:1] != (cell.reps,):
            raise ResultsError("A rule to exclude must give True or False for each replicate.")
        return found.reshape(cell.reps, -1).any(axis=1)


def as_rules(declared: Any) -> list[Exclude]:
    """From a study's `exclude`: a rule, an `Exclude`, or a list of them."""
    items = declared if isinstance(declared, list | tuple) else [declared]
    return [x if isinstance(x, Exclude) else Exclude(x) for x in items if x is not None]


def is_given(cell: Cell, name: str) -> bool:
    """Whether a name stands for something that every method has, and so for no outcome."""
    is_parameter = name in cell.manifest.parameters and name not in cell.outcomes
    return is_parameter or name in (*cell.levels, *GIVEN)


def column(cell: Cell, name: str) -> np.ndarray:
    if name in ("status", "message") or name in cell.outcomes:
        values = (
            cell.values(name) if name in cell.outcomes else cell.view.column(cell.place, name).whole
        )
        return np.where(pd.isna(values), "", values) if values.dtype == object else values
    if name == "rep":
        return np.arange(cell.reps)
    if name == "method_family":
        return np.full(cell.reps, cell.manifest.variant(cell["method"]).family)
    level = cell[name] if is_given(cell, name) else None
    return np.full(cell.reps, np.nan if level is None else level)


def _compiled(text: str) -> Callable[..., Any]:
    """The text is the user's own, from their code or their command line, and never from a file."""
    source = re.sub(_QUOTED, lambda name: f"_given[{name[1]!r}]", text).strip()
    code = compile(source, "the rule", "eval")
    return lambda **given: eval(code, _SCOPE | given | {"_given": given})


def _apply(rule: Any, given: dict[str, np.ndarray]) -> Any:
    with suppress(ValueError, TypeError, AttributeError):  # `or`, `not` and `in` need single values
        if np.ndim(found := rule(**given)):
            return found
    rows = zip(*(x.tolist() if x.ndim == 1 else x for x in given.values()), strict=True)
    return [rule(**dict(zip(given, row, strict=True))) for row in rows]


def _wording(rule: Any) -> str:
    """A lambda's own text, if that can be found, or else the function's name."""
    if isinstance(rule, str):
        return rule
    name, code = getattr(rule, "__name__", "the rule"), getattr(rule, "__code__", None)
    if name != "<lambda>" or code is None:
        return f"{name} is true"
    arguments, bodies = list(code.co_varnames[: code.co_argcount]), set()
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            is_there = isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
            if is_there and [each.arg for each in node.args.args] == arguments:  # type: ignore[attr-defined]
                bodies.add(ast.unparse(node.body))  # type: ignore[attr-defined]
    return bodies.pop() if len(bodies) == 1 else f"a rule on {', '.join(arguments)} is true"


# Decide the fate of each replicate under a rule.
#
# The three ways are those of Pawel, Bartoš, Siepe and Lohmann (2026, The American Statistician
# 80:31): leave it out for one method, leave it out for all, or fall back to another method.


def apply(data: Dataset, every: Iterable[Exclude], among: Collection[str] = ()) -> Dataset:
    """Each rule sees what the earlier ones left. Only methods `among` these take others along."""
    for rule in every:
        fates: Fates = {}
        for index in range(len(data.manifest.scenarios)):
            decided = _in_scenario(data, index, rule, among or data.manifest.methods)
            fates |= {(index, method): own for method, own in decided.items() if own.any()}
        data = data.with_fates(fates)
    return data


def check(data: Dataset, rule: Exclude) -> None:
    """Catch a misspelt name, which would leave out nothing."""
    manifest = data.manifest
    rule.check_methods({name: manifest.variant(name).family for name in manifest.methods})
    known = [name for found in data.structures for name in found]
    known += [*manifest.factors, *manifest.parameters, "method", *GIVEN]
    for name in (name for name in rule.names() if name not in known):
        raise ResultsError(
            f"The rule to exclude names '{name}', which is no outcome or factor.{hint(name, known)}"
        )


def warnings_about(before: Dataset, after: Dataset) -> Iterator[str]:
    """Signs that a rule does not say what was meant."""
    empty = np.empty(0)
    changed = [
        at
        for at, own in after.fates.items()
        if not np.array_equal(own, before.fates.get(at, empty))
    ]
    if not changed:
        yield "The rule picks no replicate."
    for method in dict.fromkeys(at[1] for at in changed if np.all(after.fates[at] == EXCLUDED)):
        yield f"The rule leaves {method} no replicate in some scenario."


def _in_scenario(
    data: Dataset, index: int, rule: Exclude, among: Collection[str]
) -> dict[str, np.ndarray]:
    manifest = data.manifest
    scenario = manifest.scenarios[index]
    if (rule.across_methods or rule.fallback) and not manifest.is_paired:
        raise ResultsError("across_methods and fallback need replicates that are matched by --rep.")
    before, lost, fates = {}, {}, {}
    for method in manifest.methods_in(scenario):
        cell = Cell(View(data), (index, method))
        before[method] = data.fates.get(cell.place, exclusions.kept(scenario.reps))
        status = column(cell, "status")
        is_out, has_failed, is_picked = status == "", status == "error", rule.hits(cell)
        if rule.across_methods or rule.fallback:
            is_picked |= has_failed | _has_no_value(cell)
        elif "error" not in rule.status:  # such a replicate was never in
            is_picked &= ~has_failed
        lost[method] = is_out | is_picked
        fates[method] = np.where(is_picked & ~is_out, EXCLUDED, before[method])
    unmended = {}
    for method in fates:
        waiting = lost[method].copy()
        for other in _stand_ins(rule, manifest, method, fates):
            taken = waiting & ~lost[other]
            source = np.where(before[other], before[other], exclusions.fate_from(manifest, other))
            fates[method][taken], waiting[taken] = source[taken], False
        unmended[method] = waiting
    if rule.across_methods:
        for_all = np.any([unmended[method] for method in fates if method in among], axis=0)
        for method, own in fates.items():
            is_replaced = own > KEPT  # it failed itself, and stays counted as such
            own[for_all & ~unmended[method]] = DROPPED
            own[for_all & is_replaced] = EXCLUDED
    return fates


def _stand_ins(
    rule: Exclude, manifest: Manifest, method: str, present: Collection[str]
) -> Iterator[str]:
    """A method's fallback, then that one's, and so on."""
    seen = {method}
    while True:
        method = rule.stand_in(method, manifest.variant(method).family) or ""
        if method in seen or method not in present:
            return
        seen.add(method)
        yield method


def _has_no_value(cell: Cell) -> np.ndarray:
    """For the main outcome, as when a method returns NaN in place of raising an error."""
    main = cell.outcomes.get(cell.manifest.main[0]) or cell.outcomes.get("p_value")
    if main is None:
        return np.zeros(cell.reps, bool)
    return ~np.isfinite(cell.present(main.whole or main.name).whole)
