"""Rules that leave replicates out of the analysis, and the wild values that a rule may pick.

The three ways of handling a replicate are those of Pawel, Bartoš, Siepe and Lohmann (2026, The
American Statistician 80:31): leave it out for one method, leave it out for all, or fall back to
another method.
"""

import ast
import linecache
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from montereport.errors import ResultsError, hint
from montereport.io.exclusions import DROPPED, EXCLUDED, KEPT, Codes, all_kept, fallback_code
from montereport.io.manifest import Manifest, Wild
from montereport.io.outcomes import NEXT_WARNING
from montereport.stats.cells import Cell, required_parameters
from montereport.stats.columns import Column, joined
from montereport.stats.dataset import Dataset, View

STATUSES = ("warning", "wild", "error")
# What a rule may name besides outcomes, factors, parameters and the method
_OTHER_COLUMNS = ("method_family", "rep", "status", "message")
_QUOTED = r"`([^`]*)`"
_SCOPE = {name: getattr(np, name) for name in ("abs", "sqrt", "log", "exp", "isnan", "inf")}


@dataclass(frozen=True)
class Exclude:
    """A rule that leaves replicates out of the analysis. The stored replicates never change.

    Pass it to `Study(exclude=...)` or to `results.exclude`. The `failures` table counts what it
    did, under the statuses `excluded`, `dropped` (because of another method) and `replaced`.

    Parameters
    ----------
    rule : callable or str, optional
        True for a replicate to leave out. It is a function that names outcomes, factors, `method`,
        `method_family`, `rep`, `status` or `message`, or the same as a Python expression in text,
        such as `"se > 100 or not converged"`. Text may use `abs`, `sqrt`, `log`, `exp` and `isnan`,
        and needs backticks around a name such as `beta[age]`. The rule applies to each method that
        has one of the outcomes that it names. A missing number is NaN. Where a boolean is missing,
        a replicate is picked only if it would be with either value. A test of `message` by `in`,
        `==`, `startswith` or `endswith` holds if it does for any of the replicate's warnings.
    status : str or list of str, optional
        Also pick the replicates with these statuses: `"warning"`, `"error"`, or `"wild"` for an
        estimate or a standard error that lies extremely far from the rest.
    across_methods : bool, default False
        Leave a picked replicate out for every method. This also applies to errors and to a main
        outcome that is missing, so it needs no rule.
    fallback : str or dict, optional
        Take a picked replicate from this method instead. A dict from method or family to method is
        followed until a method has a value. What is still lost is left out. Like `across_methods`,
        this also applies to errors and to a main outcome that is missing. It is an error to take a
        replicate from a method that has another truth.

    Examples
    --------
    >>> from montestudy import Exclude
    >>> print(Exclude("se > 100", across_methods=True))
    If a replicate meets the rule 'se > 100' or fails, it is left out for all methods.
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
        for status in statuses:
            if status not in STATUSES:
                raise ResultsError(
                    f"exclude takes the status {' or '.join(STATUSES)}, not {status!r}."
                )
        if not (self.rule is None or isinstance(self.rule, str) or callable(self.rule)):
            raise ResultsError(
                f"exclude takes a rule such as `lambda se: se > 100`, not {self.rule!r:.60}."
            )
        if not isinstance(self.fallback, str | Mapping | None):
            raise ResultsError("fallback is a method's name, or a dict from method to method.")
        if not (self.rule or self.status or self.across_methods or self.fallback):
            raise ResultsError("exclude needs a rule, a status, across_methods or a fallback.")
        self.names()  # refuses text that is not an expression

    def __str__(self) -> str:
        """A sentence for the reader of the results."""
        causes = [f"meets {_wording(self.rule)}"] if self.rule else []
        if "warning" in self.status:
            causes.append("has a warning")
        if "wild" in self.status:
            causes.append("has a wild estimate or SE")
        if self.across_methods or self.fallback or not causes:
            causes.append("fails")
        action = "left out for all methods" if self.across_methods else "left out for that method"
        if isinstance(self.fallback, str):
            action = f"taken from {self.fallback}, or else {action}"
        elif self.fallback:
            pairs = ", ".join(f"{other} for {method}" for method, other in self.fallback.items())
            action = f"taken from another method ({pairs}), or else {action}"
        return f"If a replicate {' or '.join(causes)}, it is {action}."

    def names(self) -> list[str]:
        """The outcomes, factors and other columns that the rule asks for."""
        if callable(self.rule):
            return required_parameters(self.rule)
        try:
            tree = ast.parse(re.sub(_QUOTED, "0", self.rule or "0").strip(), mode="eval")
        except SyntaxError:
            raise ResultsError(
                f"The rule '{self.rule}' is not a condition, such as 'se > 100 or converged == 0'."
            ) from None
        words = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
        words += re.findall(_QUOTED, self.rule or "")
        return [word for word in dict.fromkeys(words) if word not in _SCOPE]

    def fallback_for(self, method: str, family: str) -> str | None:
        if isinstance(self.fallback, Mapping):
            return self.fallback.get(method, self.fallback.get(family))
        return self.fallback

    def check_methods(self, families: Mapping[str, str], are_all: bool = True) -> None:
        """Refuse a fallback that names an unknown method.

        `families` gives the family of each method in the results. Unless those `are_all` of the
        study's methods, a dict of fallbacks may have keys that are not among them.
        """
        known = [*families, *families.values()]
        for name in self.fallback if isinstance(self.fallback, Mapping) and are_all else ():
            if name not in known:
                raise ResultsError(
                    f"The fallback names '{name}', which is not a method.{hint(name, known)}"
                )
        for other in {self.fallback_for(*pair) for pair in families.items()} - {None, *families}:
            raise ResultsError(
                f"The fallback '{other}' is not among this run's methods.{hint(other, families)}"
            )

    def picks(self, cell: Cell) -> np.ndarray:
        """True for each replicate of the cell that the rule or a status picks."""
        is_picked = np.isin(_column(cell, "status"), self.status)
        if "wild" in self.status:
            is_picked |= _wild_replicates(cell)
        outcomes = [name for name in self.names() if not _is_common(cell, name)]
        if self.rule and (not outcomes or any(map(cell.has_values, outcomes))):
            is_picked |= self._picked_by_rule(cell)
        return is_picked

    def _picked_by_rule(self, cell: Cell) -> np.ndarray:
        """Where a boolean is missing, the rule must be true with both False and True for it."""
        arguments = {name: _argument(cell, name) for name in self.names()}
        if "message" in arguments:
            arguments["message"] = np.array([_Message(x) for x in arguments["message"]], object)
        outcomes = (outcome for structure in cell.manifest.structures for outcome in structure)
        booleans = {outcome.name for outcome in outcomes if outcome.is_boolean} & arguments.keys()
        has_gaps = any(np.isnan(arguments[name]).any() for name in booleans)
        is_picked = np.ones(cell.reps, bool)
        for filler in (0, 1) if has_gaps else (0,):
            filled = {name: np.nan_to_num(arguments[name], nan=filler) == 1 for name in booleans}
            is_picked &= self._evaluate(cell, arguments | filled)
        return is_picked

    def _evaluate(self, cell: Cell, arguments: dict[str, np.ndarray]) -> np.ndarray:
        rule = _compiled(self.rule) if isinstance(self.rule, str) else self.rule
        try:
            with np.errstate(all="ignore"):
                answers = np.asarray(_call(rule, arguments))
        except Exception as error:
            raise ResultsError(
                f"The rule to exclude failed at {cell}: {type(error).__name__}: {error}"
            ) from error
        if answers.dtype != bool or answers.shape[:1] != (cell.reps,):
            raise ResultsError("A rule to exclude must give True or False for each replicate.")
        return answers.reshape(cell.reps, -1).any(axis=1)


def as_rules(declared: Any) -> list[Exclude]:
    """The rules in a study's `exclude`, which is a rule, an `Exclude`, or a list of them."""
    items = declared if isinstance(declared, list | tuple) else [declared]
    return [x if isinstance(x, Exclude) else Exclude(x) for x in items if x is not None]


def _is_common(cell: Cell, name: str) -> bool:
    """Whether a name stands for something that every method has, such as a factor."""
    is_parameter = name in cell.manifest.parameters and name not in cell.outcomes
    source = cell.view.data.source
    is_in_source = source is not None and source.has(name)
    return is_parameter or is_in_source or name in (*cell.levels, *_OTHER_COLUMNS)


def _argument(cell: Cell, name: str) -> np.ndarray:
    """What a rule receives under a name. The columns of an imported table come first."""
    source = cell.view.data.source
    return source.read(cell.place, name) if source and source.has(name) else _column(cell, name)


def _column(cell: Cell, name: str) -> np.ndarray:
    """A value for each replicate, with "" for missing text."""
    if name in ("status", "message") or cell.has_values(name):
        if cell.has_values(name):
            values = cell.values(name)
        else:
            values = cell.view.column(cell.place, name).whole
        return np.where(pd.isna(values), "", values) if values.dtype == object else values
    if name == "rep":
        return np.arange(cell.reps)
    if name == "method_family":
        return np.full(cell.reps, cell.manifest.variant(cell["method"]).family)
    level = cell[name] if _is_common(cell, name) else None
    return np.full(cell.reps, np.nan if level is None else level)


def _compiled(text: str) -> Callable[..., Any]:
    """The text is the user's own, from their code or their command line, and never from a file."""
    source = re.sub(_QUOTED, lambda name: f"_given[{name[1]!r}]", text).strip()
    code = compile(source, "the rule", "eval")
    return lambda **given: eval(code, _SCOPE | given | {"_given": given})


class _Message(str):
    """The message of a replicate, which matches whatever one of its warnings does."""

    def _texts(self) -> list[str]:
        return [str(self), *str(self).split(NEXT_WARNING)]

    def __eq__(self, other: object) -> bool:
        return other in self._texts()

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def startswith(self, *arguments: Any) -> bool:
        return any(text.startswith(*arguments) for text in self._texts())

    def endswith(self, *arguments: Any) -> bool:
        return any(text.endswith(*arguments) for text in self._texts())


class _Texts(np.ndarray):
    """A column of texts. In a plain array, `in` would search the column and not each text."""

    def __contains__(self, text: object) -> bool:
        raise TypeError("`in` applies to one replicate at a time")


def _call(rule: Any, arguments: dict[str, np.ndarray]) -> Any:
    """Call a rule on whole columns or, if that fails, on one replicate at a time."""
    whole = {name: x.view(_Texts) if x.dtype.kind in "OU" else x for name, x in arguments.items()}
    with suppress(ValueError, TypeError, AttributeError):  # `or`, `not` and `in` need single values
        if np.ndim(answers := rule(**whole)):
            return answers
    rows = zip(*(x.tolist() if x.ndim == 1 else x for x in arguments.values()), strict=True)
    return [rule(**dict(zip(arguments, row, strict=True))) for row in rows]


def _wording(rule: Any) -> str:
    """The rule by its text, which for a lambda may be found in its file, or else by its name."""
    if isinstance(rule, str):
        return f"the rule '{rule}'"
    name, code = getattr(rule, "__name__", ""), getattr(rule, "__code__", None)
    if name != "<lambda>" or code is None:
        return f"the rule {name}" if name else "the rule"
    arguments, bodies = list(code.co_varnames[: code.co_argcount]), set()
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if not (isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno):
                continue
            if [argument.arg for argument in node.args.args] == arguments:
                bodies.add(ast.unparse(node.body))
    return _wording(bodies.pop()) if len(bodies) == 1 else f"a rule on {', '.join(arguments)}"


# Applying rules


def apply(data: Dataset, rules: Iterable[Exclude], among: Collection[str] = ()) -> Dataset:
    """Apply rules in turn, each to what the earlier ones left.

    With `across_methods`, only a loss by one of the methods `among` drops a replicate for all.
    """
    for rule in rules:
        codes: Codes = {}
        for index in range(len(data.manifest.scenarios)):
            by_method = _codes_in_scenario(data, index, rule, among or data.manifest.methods)
            codes |= {(index, method): x for method, x in by_method.items() if x.any()}
        data = data.with_exclusions(codes)
    return data


def check(data: Dataset, rule: Exclude) -> None:
    """Refuse a rule with a misspelt name, which would silently leave out nothing."""
    manifest = data.manifest
    rule.check_methods({name: manifest.variant(name).family for name in manifest.methods})
    known = [name for structure in data.structures for name in structure]
    known += [*manifest.factors, *manifest.parameters, "method", *_OTHER_COLUMNS]
    known += data.source.names if data.source else ()
    for name in rule.names():
        if name not in known and not (data.source and data.source.has(name)):
            raise ResultsError(
                f"The rule to exclude names '{name}', which is not an outcome or a factor."
                f"{hint(name, known)}"
            )


def warnings_about(before: Dataset, after: Dataset) -> Iterator[str]:
    """Warnings of a rule that picked nothing or a whole cell, which is seldom what was meant."""
    changed = {
        place: codes
        for place, codes in after.exclusion_codes.items()
        if not np.array_equal(codes, before.exclusion_codes.get(place, np.empty(0)))
    }
    if not changed:
        yield "The rule picks no replicate."
    emptied = (method for (_, method), codes in changed.items() if np.all(codes == EXCLUDED))
    for method in dict.fromkeys(emptied):
        yield f"The rule leaves {method} no replicate in some scenario."


def _codes_in_scenario(
    data: Dataset, index: int, rule: Exclude, among: Collection[str]
) -> dict[str, np.ndarray]:
    """Each method's exclusion codes after one more rule."""
    manifest = data.manifest
    scenario = manifest.scenarios[index]
    if (rule.across_methods or rule.fallback) and not manifest.is_paired:
        raise ResultsError("across_methods and fallback need replicates that are matched by --rep.")

    # First, each method loses the replicates that the rule picks.
    earlier, is_lost, codes = {}, {}, {}
    for method in manifest.methods_in(scenario):
        cell = Cell(View(data), (index, method))
        earlier[method] = data.exclusion_codes.get(cell.place, all_kept(scenario.reps))
        status = _column(cell, "status")
        was_out, has_failed, is_picked = status == "", status == "error", rule.picks(cell)
        if rule.across_methods or rule.fallback:
            is_picked |= has_failed | _has_no_value(cell)
        elif "error" not in rule.status:  # a failed replicate is not in the analysis anyway
            is_picked &= ~has_failed
        is_lost[method] = was_out | is_picked
        codes[method] = np.where(is_picked & ~was_out, EXCLUDED, earlier[method])

    # Then its fallbacks replace as many of those as they can.
    is_still_lost = {method: lost.copy() for method, lost in is_lost.items()}
    for method, still_lost in is_still_lost.items():
        for other in _fallbacks(rule, manifest, method, codes):
            is_taken = still_lost & ~is_lost[other]
            if is_taken.any():
                _require_same_truth(Cell(View(data), (index, method)), other)
            source = np.where(earlier[other], earlier[other], fallback_code(manifest, other))
            codes[method][is_taken], still_lost[is_taken] = source[is_taken], False

    # Last, what one method still lacks may be dropped for all.
    if rule.across_methods:
        lost_by_any = np.any([is_still_lost[method] for method in codes if method in among], axis=0)
        for method, method_codes in codes.items():
            is_replaced = method_codes > KEPT  # it failed itself, and stays counted as a failure
            method_codes[lost_by_any & ~is_still_lost[method]] = DROPPED
            method_codes[lost_by_any & is_replaced] = EXCLUDED
    return codes


def _fallbacks(
    rule: Exclude, manifest: Manifest, method: str, present: Collection[str]
) -> Iterator[str]:
    """A method's fallback, then that one's, and so on."""
    seen = {method}
    while True:
        method = rule.fallback_for(method, manifest.variant(method).family) or ""
        if method in seen or method not in present:
            return
        seen.add(method)
        yield method


def _require_same_truth(cell: Cell, fallback: str) -> None:
    """Refuse a fallback that estimates or tests something else in an outcome that it supplies."""
    other = Cell(cell.view, (cell.place[0], fallback))
    null_holds = cell.manifest.scenarios[cell.place[0]].null_holds
    our_nulls, their_nulls = (null_holds.get(side.place[1], {}) for side in (cell, other))
    for name in (name for name in cell.outcomes if name in other.outcomes):
        ours, theirs = _truths(cell, name), _truths(other, name)
        is_same = our_nulls.get(name) == their_nulls.get(name)
        if ours is not None and theirs is None:
            is_same = False
        elif ours is not None and theirs is not None:
            agree = np.isclose(ours, theirs, rtol=1e-9, atol=1e-15)
            is_same &= bool(np.all(agree | np.isnan(ours) | np.isnan(theirs)))
        if not is_same:
            raise ResultsError(
                f"'{fallback}' cannot be the fallback at {cell}, because it does not have the same "
                f"truth for '{name}'. Give each method a fallback that estimates the same thing, "
                'as in fallback={"method": "its fallback"}.'
            )


def _truths(cell: Cell, outcome: str) -> np.ndarray | float | None:
    """The truth of an outcome, for each replicate if it varies, or None if it has none."""
    if "truth" in cell.outcomes[outcome].companions:
        return cell.companion(outcome, "truth").whole
    return cell.truths.get(outcome)


def _has_no_value(cell: Cell) -> np.ndarray:
    """True where the main outcome is missing, as when a method returns NaN and does not raise."""
    main = cell.outcomes.get(cell.manifest.main[0]) or cell.outcomes.get("p_value")
    if main is None:
        return np.zeros(cell.reps, bool)
    return ~np.isfinite(cell.presence(main.whole or main.name).whole)


# Wild values: estimates and standard errors so far from the rest that a fit has probably gone wrong

WILD_NOTE = "some estimates or SEs are wild, and are kept"
FEWEST_FOR_WILD = 20  # the values that it takes to tell what is usual
# A value is far beyond these multiples of the median distance from the centre. For normal
# estimates, 15 such distances are 10 standard deviations.
FAR_ESTIMATE, FAR_SE = 15, 10
SENSITIVE_TO_WILD = frozenset(  # the measures that one wild value can decide
    {"mean", "variance", "bias", "relative_bias", "empirical_se", "mse", "rmse", "model_se"}
    | {"relative_precision", "relative_se_error", "interval_width"}
)


class _WildColumn(NamedTuple):
    outcome: str
    name: str  # of the outcome, or of its standard error
    is_wild: Column
    distance: float  # of the wildest value, as a multiple of the median distance
    rep: int  # of the wildest value


def describe_wild(cell: Cell) -> Wild | None:
    """The wild values of a cell as the manifest records them, or None if it has none."""
    if not (wild := list(_wild_columns(cell))):
        return None
    worst = max(wild, key=lambda column: column.distance)
    values = cell.numbers(worst.name)
    return Wild(
        outcomes=list(dict.fromkeys(column.outcome for column in wild)),
        count=sum(int(chunk.sum()) for chunk in _wild_in_any(wild).chunks()),
        column=worst.name,
        rep=worst.rep,
        value=float(values.read(worst.rep, worst.rep + 1)[0]),
        usual=float(np.nanmedian(next(values.chunks()))),
    )


def _wild_replicates(cell: Cell) -> np.ndarray:
    wild = list(_wild_columns(cell))
    return _wild_in_any(wild).whole if wild else np.zeros(cell.reps, bool)


def _wild_in_any(wild: list[_WildColumn]) -> Column:
    return joined(lambda *marks: np.any(marks, axis=0), *(column.is_wild for column in wild))


def _wild_columns(cell: Cell) -> Iterator[_WildColumn]:
    """Only standard errors, and outcomes that have one or a truth, can be wild."""
    centred = cell.centred()
    for name, outcome in cell.outcomes.items():
        se = outcome.companions.get("se")
        if outcome.kind != "interval" and (se or name in centred.truths):
            yield from _if_wild(name, name, centred.numbers(name), FAR_ESTIMATE)
        if se:
            yield from _if_wild(name, se, cell.numbers(se), FAR_SE)


def _if_wild(outcome: str, name: str, x: Column, limit: float) -> Iterator[_WildColumn]:
    """Yield the column if its far values hold over half of its sum of squares.

    Values at the very centre, such as the zeros of a lasso, say nothing of the usual distance.
    """
    if len(first := next(x.finite_chunks())) < FEWEST_FOR_WILD:
        return
    centre = np.median(first) if name == outcome else 0.0
    if not len(gaps := np.abs(first[first != centre] - centre)):
        return
    usual = max(np.median(gaps), 1e-9 * abs(centre))
    reaches = (max(c.max() - centre, centre - c.min()) for c in x.finite_chunks() if len(c))
    if not any(reach / usual > limit for reach in reaches):
        return
    distances = joined(lambda x: np.where(np.isfinite(x), np.abs(x - centre) / usual, 0), x)
    beyond = within = 0.0
    greatest, rep, start = 0.0, 0, 0
    for chunk in distances.chunks():
        squares = np.minimum(chunk, 1e100) ** 2
        beyond += squares[chunk > limit].sum()
        within += squares[chunk <= limit].sum()
        if chunk.max() > greatest:
            greatest, rep = chunk.max(), start + int(chunk.argmax())
        start += len(chunk)
    if beyond > within:
        yield _WildColumn(outcome, name, joined(lambda far: far > limit, distances), greatest, rep)
