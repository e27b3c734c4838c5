"""Find the mistakes in a declaration that keep it from running, before anything is computed."""

import inspect
import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from montereport.io.manifest import PLAIN
from montestudy.declare.signatures import adapt, among_parameters, names_data, requested, where
from montestudy.errors import InputError, unknown

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_PASSED = ("rng", "size", "data", "method", "outcome")  # arguments that the engine gives
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]", re.IGNORECASE)


def check_study(study: Any) -> None:
    _check_containers(study)
    _check_settings(study)
    _check_stages(study)
    _check_functions(study)
    if study.validate is not None:
        validate = adapt(study.validate, study.factors, "validate")
        for scenario in study.scenarios:
            validate(scenario)


def check_name(name: Any) -> None:
    """Names become folders and files, so they are kept to what is safe in a path."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            f"{name!r} cannot be a name. Use up to 100 letters, digits, '-' and '_', "
            "starting with a letter or a digit."
        )
    if sys.platform == "win32" and _DEVICE.fullmatch(name):
        raise InputError(f"{name!r} cannot be a name: Windows keeps it for a device.")


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def positive(name: str, value: Any) -> float:
    if not (is_number(value) and value > 0):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def span(between: Any, name: str = "between") -> tuple[Any, Any]:
    ends = list(between) if isinstance(between, Sequence) else []
    if not (len(ends) == 2 and all(map(is_number, ends)) and ends[0] < ends[1]):
        raise InputError(
            f"{name} takes a low and a high level, such as (10, 500), not {between!r}."
        )
    return ends[0], ends[1]


def check_setup_names(study: Any, returned: Sequence[Collection[str]]) -> None:
    """Once setup has run, with the keys of each dict that it `returned`."""
    for odd in (set(names) ^ set(returned[0]) for names in returned):
        if odd:
            raise InputError(f"setup must always return the same keys, but some lack '{min(odd)}'.")
    for name in (name for name in returned[0] if name in (*study.names, *study.stages, *_PASSED)):
        raise InputError(
            f"{where(study.setup)}setup returns '{name}', which already means something to the "
            "study's functions. Give it another name."
        )
    _check_functions(study, list(returned[0]))


def _check_containers(study: Any) -> None:
    for name, what, holds in (
        ("shared", "factors", lambda item: isinstance(item, str)),
        ("inputs", "paths", lambda item: isinstance(item, str | Path)),
        ("quantiles", "numbers", lambda item: isinstance(item, Real)),
        ("alpha", "numbers", lambda item: isinstance(item, Real)),
        ("claims", "claims, made with Claims()", lambda item: hasattr(item, "checks")),
    ):
        items = getattr(study, name)
        if not (isinstance(items, Collection) and all(map(holds, items))):
            raise InputError(f"{name} must be a list of {what}, not {items!r:.80}.")
    if not isinstance(study.baseline, Mapping | None):
        raise InputError('baseline must be a dict of levels, such as {"eps": 0}.')
    if not isinstance(study.exhibits, Mapping):
        raise InputError('exhibits must be a dict of functions, such as {"sample": sample}.')
    if not isinstance(study.measures, Mapping):
        raise InputError('measures must be a dict of functions, such as {"worst": worst}.')
    if not (isinstance(study.better, Mapping) and all(map(_is_direction, study.better.values()))):
        raise InputError(
            'better must be a dict from outcomes to "lower", "higher" or a target, such as '
            f'{{"test_error": "lower"}}, not {study.better!r:.80}.'
        )
    if not isinstance(study.control_variates, Mapping):
        raise InputError('control_variates must be a dict of means, such as {"score": 0.0}.')
    for name in PLAIN.keys() & study.names if study.control_variates else ():
        raise InputError(f"A factor cannot be called {name!r}: the result tables use it.")
    pairs = study.labels.items() if isinstance(study.labels, Mapping) else [(None, None)]
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise InputError('labels must be a dict of texts, such as {"n": "Sample size $n$"}.')
    match study.main:
        case None | str() | [str(), str()]:
            pass
        case _:
            raise InputError('main must be a measure, or a pair such as ("risk", "mean").')


def _check_settings(study: Any) -> None:
    check_name(study.name)
    study.reps_in(study.scenarios)
    whole("seed", study.seed, 0)
    if not isinstance(study.methods, Mapping) or not study.methods:
        raise InputError('methods must be a dict of functions, such as {"mean": mean}.')
    if not all(isinstance(name, str) and name for name in study.methods):
        raise InputError("The name of a method must be text, and not empty.")
    if study.reference is not None and study.reference not in study.methods:
        raise unknown("reference method", study.reference, study.methods)
    for name in (*study.shared, *(study.baseline or ())):
        if name not in study.factors:
            raise unknown("factor", name, study.factors)
    for share in (study.level, *study.quantiles):
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise InputError(f"level and quantiles lie between 0 and 1, unlike {share!r}.")
    for alpha in study.alpha:
        if not 0 < alpha < 1:
            raise InputError(f"alpha lies between 0 and 1, such as 0.01, unlike {alpha!r}.")
    if not isinstance(study.null, Real):
        raise InputError(
            f"null must be a number, not {study.null!r}. To say in which scenarios the null "
            "hypothesis holds, give null_holds a function of factors."
        )
    if study.timeout is not None and not (
        isinstance(study.timeout, Real) and float(study.timeout) > 0
    ):
        raise InputError(f"timeout must be a number of seconds above 0, not {study.timeout!r}.")
    if study.keep_outputs and study.evaluate is None:
        raise InputError("keep_outputs keeps what the methods hand to evaluate, and there is none.")
    if "name" in study.setup_factors:
        raise InputError("setup cannot take a factor called 'name': its table of results uses it.")
    if study.batched and "size" in study.factors:
        raise InputError("A batched study cannot have a factor called 'size': draw takes it.")
    by_file: dict[str, str] = {}
    for name in study.exhibits:
        check_name(name)
        if (other := by_file.setdefault(name.lower(), name)) != name:
            raise InputError(
                f"The exhibits '{other}' and '{name}' would be one file on Windows and macOS, "
                "which ignore case. Rename one."
            )


def _check_stages(study: Any) -> None:
    stages = study.stages
    if not (isinstance(stages, Mapping) and all(isinstance(name, str) for name in stages)):
        raise InputError('stages must be a dict of functions, such as {"imputed": impute}.')
    taken = {*study.names, *study.methods, *study.families.values(), *_PASSED, "draw"}
    for number, (name, stage) in enumerate(stages.items()):
        if name in taken or not name.isidentifier():
            raise InputError(
                f"A stage cannot be called '{name}'. It needs a name that a parameter can have, "
                "and that no factor or method has."
            )
        for later in among_parameters(stage, list(stages)[number:]):
            raise InputError(
                f"{where(stage)}stage '{name}' needs '{later}', so put that before it."
            )


def _check_functions(study: Any, setup: Sequence[str] | None = None) -> None:
    """Until the keys of a `setup` are known, any parameter may be one of them."""
    check = partial(requested, is_open=study.setup is not None and setup is None)
    factors, names = [*study.factors, *(setup or ())], [*study.names, *(setup or ())]

    def check_step(function: Any, offered: list[str], role: str, skip: int) -> None:
        stages = among_parameters(function, study.stages)
        if set(stages) - set(check(function, [*offered, "rng", *study.stages], role, skip)):
            raise InputError(f"{where(function)}{role} must take the data before '{stages[0]}'.")

    check(study.draw, factors, "draw", skip=2 if study.batched else 1)
    for name, stage in study.stages.items():
        check_step(stage, factors, f"stage '{name}'", 1)
    for name, method in study.methods.items():
        if hasattr(method, "fit") and not callable(method):
            raise InputError(f"method '{name}' is an estimator. Wrap it: scored(estimator).")
        check_step(method, factors, f"method '{name}'", 1)
    if callable(study.block):  # paired scenarios must have equal blocks
        requested(study.block, [x for x in study.factors if x not in study.shared], "block")
    else:
        whole("block", study.block, 1)
    if study.evaluate is not None:
        check_step(study.evaluate, names, "evaluate", 2)
    if study.null_holds is not None:
        check(study.null_holds, [*names, "outcome"], "null_holds")
    if callable(study.truth) and not names_data(study.truth, factors):
        check(study.truth, [*names, "outcome", "data"], "truth")
    if callable(study.theory):
        check(study.theory, [*names, "outcome"], "theory")
    for function in (f for name in study.methods for f in study.truths_of_data(name).values()):
        if "outcome" in inspect.signature(function).parameters:
            raise InputError(
                "A truth that names `data` cannot name `outcome`. Give a dict by outcome, as "
                'in truth={"beta": lambda data: data.beta}.'
            )
        check(function, [*names, "data"], "truth")
    for name, known in study.control_variates.items():
        if callable(known):
            check(known, names, f"the mean of the control variate '{name}'")
    if study.skip is not None:
        requested(study.skip, study.names, "skip")
    for name, measure in study.measures.items():
        if not (isinstance(name, str) and name):
            raise InputError("The name of a measure must be text, and not empty.")
        function = getattr(measure, "function", measure)
        requested(function, ["outcome"], f"measure '{name}'", skip=1)
    for name, exhibit in study.exhibits.items():
        requested(exhibit, ["rng", "scenarios"], f"exhibit '{name}'")


def _is_direction(better: Any) -> bool:
    return math.isfinite(better) if isinstance(better, Real) else better in ("lower", "higher")
