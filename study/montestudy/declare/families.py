"""Families of methods that differ only in the values of some parameters."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from montestudy.declare import design
from montestudy.declare.levels import Named, value_of
from montestudy.declare.signatures import Function, among_parameters, where
from montestudy.errors import InputError, unknown

MAX_METHODS = 1000  # of one family
_TAKEN = design.RESERVED | {"data", "lower", "upper", "method_family"}

Levels = dict[str, Any]


@dataclass(frozen=True)
class Family:
    function: Function
    members: list[Levels]


class Member(partial[Any]):
    """One method of a family: its function, with the values of the parameters given."""

    family: str
    levels: Levels


def vary(method: Function, /, **parameters: Any) -> Family:
    """Make a family of methods, with one for each combination of some parameters' values.

    The members see the same data and the same `rng`, so comparisons between them are paired. The
    tables get a column for each parameter, and `--set` can replace its values.

    Parameters
    ----------
    method : callable
        A method that also takes the parameters as keywords.
    **parameters
        A list of values for each parameter: numbers, booleans, text, None or `named` levels.
        A family may have up to 1,000 members.

    Returns
    -------
    Family
        An entry for the `methods` of a `Study`.

    Examples
    --------
    >>> from scipy.stats import trim_mean
    >>> from montestudy import Study, vary
    >>> study = Study(
    ...     name="trimming",
    ...     draw=lambda rng: rng.standard_t(3, 20),
    ...     methods={"trim": vary(lambda x, cut: trim_mean(x, cut), cut=[0.1, 0.25])},
    ... )
    >>> list(study.methods)
    ['trim(cut=0.1)', 'trim(cut=0.25)']
    """
    if not callable(method):
        raise InputError(f"vary takes a method first, not {method!r:.60}.")
    if not parameters:
        raise InputError("vary needs a parameter with its values, as in vary(f, penalty=[0.1, 1]).")
    takes = inspect.signature(method).parameters
    takes_any = any(p.kind == p.VAR_KEYWORD for p in takes.values())
    for name in parameters:
        if name not in list(takes)[1:] and not takes_any:
            raise InputError(f"{where(method)}vary: {unknown('parameter', name, list(takes)[1:])}")
    members = [{key: _tidy(x) for key, x in levels.items()} for levels in design.grid(**parameters)]
    if len(members) > MAX_METHODS:
        raise InputError(f"vary gives {len(members):,} methods. The limit is {MAX_METHODS:,}.")
    return Family(method, members)


def expand(methods: Mapping[str, Any]) -> dict[str, Function]:
    """Each family is replaced by its members."""
    expanded: dict[str, Any] = {}
    for name, method in methods.items():
        new = _members(name, method) if isinstance(method, Family) else {name: method}
        for twice in new.keys() & expanded.keys():
            raise InputError(f"Two methods are called '{twice}'.")
        expanded |= new
    return expanded


def family_of(name: str, method: Function) -> str:
    return method.family if isinstance(method, Member) else name


def levels_of(method: Function) -> Levels:
    return method.levels if isinstance(method, Member) else {}


def columns(methods: Mapping[str, Function], factors: Collection[str]) -> dict[str, Levels]:
    """For each parameter its level in each method that has one, in one type as a table needs."""
    by_parameter: dict[str, Levels] = {}
    for name, method in methods.items():
        for parameter, level in levels_of(method).items():
            if parameter in factors or parameter in _TAKEN:
                what = "a factor has" if parameter in factors else "the result tables use"
                raise InputError(f"vary cannot have a parameter '{parameter}': {what} that name.")
            by_parameter.setdefault(parameter, {})[name] = level
    for parameter, levels in by_parameter.items():
        given = {name: level for name, level in levels.items() if level is not None}
        if given:
            kind = design.common_type(parameter, list(given.values()), "parameter")
            levels |= {name: kind(level) for name, level in given.items()}
    return by_parameter


def with_levels(methods: Mapping[str, Function], name: str, values: Any) -> dict[str, Function]:
    """Each family that has the parameter gets these values for it."""
    known = [levels_of(method).get(name) for method in methods.values()]
    new = [_level(name, value, known) for value in design.listed(name, values)]
    changed: dict[str, Any] = {}
    for key, method in methods.items():
        if isinstance(method, Member) and name in method.levels:
            family = changed.setdefault(method.family, Family(_function_of(method), []))
            family.members.extend(method.levels | {name: level} for level in new)
        else:
            changed[key] = method
    return expand(changed)


def without(methods: Mapping[str, Function], name: str) -> dict[str, Function]:
    """Only the families that have a parameter, which they now take as they would a factor."""
    freed: dict[str, Any] = {}
    for method in (x for x in methods.values() if isinstance(x, Member) and name in x.levels):
        if rest := {key: level for key, level in method.levels.items() if key != name}:
            freed.setdefault(method.family, Family(_function_of(method), [])).members.append(rest)
        else:
            freed[method.family] = _function_of(method)
    if not freed:
        raise InputError(f"None of the chosen methods has the parameter '{name}'.")
    return expand(freed)


def fixed(methods: Mapping[str, Function], name: str) -> dict[str, Function]:
    """The same methods, which keep their own value of a parameter if a factor gets its name."""
    kept = dict(methods)
    for key, method in methods.items():
        if isinstance(method, Member) and name in method.levels:
            kept[key] = partial(method.func, *method.args, **method.keywords)
        elif among_parameters(method, [name]):
            default = inspect.signature(method).parameters[name].default
            kept[key] = partial(method, **{name: default})
    return kept


def _members(name: str, family: Family) -> dict[str, Member]:
    members: dict[str, Member] = {}
    base = family.function if type(family.function) is partial else partial(family.function)
    for levels in family.members:
        values = base.keywords | {key: value_of(level) for key, level in levels.items()}
        member = Member(base.func, *base.args, **values)
        member.family, member.levels = name, levels
        for key, level in levels.items():
            if level is not None:
                design.common_type(key, [level], "parameter")
        label = f"{name}({', '.join(f'{key}={_text(x)}' for key, x in levels.items())})"
        if members.setdefault(label, member).levels != levels:
            raise InputError(
                f"Two methods would be called '{label}'. The values of a parameter must differ "
                "within their first six digits."
            )
    return members


def _function_of(member: Member) -> Function:
    rest = {key: value for key, value in member.keywords.items() if key not in member.levels}
    return partial(member.func, *member.args, **rest)


def _tidy(level: Any) -> Any:
    """Without the rounding error of `np.arange`, so that it can be asked for as it reads."""
    return float(f"{level:.12g}") if isinstance(level, float) else level


def _text(level: Any) -> str:
    return f"{level:.6g}" if isinstance(level, float) else str(level)


def _level(name: str, value: Any, known: list[Any]) -> Any:
    """A value, perhaps typed as text. One that is written as a declared level is that level."""
    if not isinstance(value, str) or isinstance(value, Named):
        return value
    by_text = {_text(level): level for level in (None, *known)}
    if value.strip() in by_text:
        return by_text[value.strip()]
    example = next((level for level in known if level is not None), "")
    if isinstance(example, Named):
        raise unknown(f"level of {name}", value, list(by_text)[1:])
    return design.convert({name: example}, name, value)[0]
