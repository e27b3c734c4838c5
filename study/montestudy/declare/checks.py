"""Find the mistakes in a declaration that keep it from running, before anything is computed."""

import inspect
import math
import re
import sys
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from montereport.io.manifest import PLAIN
from montestudy.declare.signatures import adapt, names_data, requested
from montestudy.errors import InputError, unknown

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]", re.IGNORECASE)


def check_study(study: Any) -> None:
    _check_containers(study)
    _check_settings(study)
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
    whole("reps", study.reps, 1)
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


def _check_functions(study: Any) -> None:
    factors = study.factors
    requested(study.draw, factors, "draw", skip=2 if study.batched else 1)
    for name, method in study.methods.items():
        if hasattr(method, "fit") and not callable(method):
            raise InputError(f"method '{name}' is an estimator. Wrap it: scored(estimator).")
        requested(method, [*factors, "rng"], f"method '{name}'", skip=1)
    if callable(study.block):  # paired scenarios must have equal blocks
        requested(study.block, [name for name in factors if name not in study.shared], "block")
    else:
        whole("block", study.block, 1)
    names = study.names
    if study.evaluate is not None:
        requested(study.evaluate, [*names, "rng"], "evaluate", skip=2)
    if study.null_holds is not None:
        requested(study.null_holds, [*names, "outcome"], "null_holds")
    if callable(study.truth) and not names_data(study.truth, factors):
        requested(study.truth, [*names, "outcome", "data"], "truth")
    if callable(study.theory):
        requested(study.theory, [*names, "outcome"], "theory")
    for function in (f for name in study.methods for f in study.truths_of_data(name).values()):
        if "outcome" in inspect.signature(function).parameters:
            raise InputError(
                "A truth that names `data` cannot name `outcome`. Give a dict by outcome, as "
                'in truth={"beta": lambda data: data.beta}.'
            )
        requested(function, [*names, "data"], "truth")
    for name, known in study.control_variates.items():
        if callable(known):
            requested(known, names, f"the mean of the control variate '{name}'")
    if study.skip is not None:
        requested(study.skip, names, "skip")
    for name, measure in study.measures.items():
        if not (isinstance(name, str) and name):
            raise InputError("The name of a measure must be text, and not empty.")
        function = getattr(measure, "function", measure)
        requested(function, ["outcome"], f"measure '{name}'", skip=1)
    for name, exhibit in study.exhibits.items():
        requested(exhibit, ["rng", "scenarios"], f"exhibit '{name}'")


def _is_direction(better: Any) -> bool:
    return math.isfinite(better) if isinstance(better, Real) else better in ("lower", "higher")
