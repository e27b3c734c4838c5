"""The options that several commands share, and how their text is read."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from montestudy.errors import InputError

Targets = Annotated[list[str] | None, Argument(metavar="[NAME|FILE.py]...", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
Seed = Annotated[int | None, Option(metavar="S", help="The root seed.")]
Reps = Annotated[int | None, Option(metavar="N", help="Replicates for each scenario.")]
Jobs = Annotated[
    int | None, Option(metavar="J", help="Worker processes. Default: one for each core.")
]
Methods = Annotated[list[str] | None, Option(metavar="A,B", help="Use only these methods.")]
Levels = Annotated[
    list[str] | None,
    Option("--set", metavar="FACTOR=V1,V2", help="Replace a factor's levels. May be repeated."),
]
Timeout = Annotated[
    float | None, Option(metavar="SECONDS", help="Make a longer call of a method an error.")
]
MeasureName = Annotated[str | None, Option(metavar="NAME", help="Default: the main measure.")]
OutcomeName = Annotated[str | None, Option(metavar="NAME", help="Default: the main outcome.")]
To = Annotated[Path, Option(metavar="DIR", help="Where the report goes.")]
Separator = Annotated[str | None, Option(metavar="C", help="Between fields. Default: detected.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark. Default: detected.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file. Default: utf-8.")]
HeaderRow = Annotated[
    int | None, Option(metavar="K", help="The row of column names, from 1. Default: detected.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="Of a workbook or R file. Default: detected.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="FACTOR=V1,V2",
        help="Only these levels or methods, or a range such as n=20..100. May be repeated.",
    ),
]
Rules = Annotated[
    list[str] | None,
    Option(
        "--exclude",
        metavar="RULE",
        help="Leave out replicates: 'warning', 'wild', or a condition such as 'se > 100'.",
    ),
]
Across = Annotated[
    bool,
    Option("--across-methods", help="Leave a failed or excluded replicate out for all methods."),
]
Fallback = Annotated[
    str | None, Option(metavar="METHOD", help="Take a failed or excluded replicate from this one.")
]
KeepAll = Annotated[bool, Option("--keep-all", help="Set aside the study's own rule to exclude.")]
# The options that describe a table from another tool
Columns = list[str] | None
Estimates = Annotated[Columns, Option(metavar="COL", help="A table's estimates.")]
Truths = Annotated[Columns, Option(metavar="X|COL", help="Their true value.")]
Errors = Annotated[Columns, Option(metavar="COL", help="Their standard errors.")]
Variances = Annotated[Columns, Option(metavar="COL", help="Their variances, in place of --se.")]
Freedom = Annotated[Columns, Option(metavar="X|COL", help="Degrees of freedom, for t intervals.")]
Lower = Annotated[Columns, Option(metavar="COL", help="Intervals' lower bounds.")]
Upper = Annotated[Columns, Option(metavar="COL", help="Intervals' upper bounds.")]
PValues = Annotated[Columns, Option(metavar="COL", help="P-values, for power.")]
MethodColumns = Annotated[Columns, Option(metavar="COL", help="Each row's method.")]
RepColumns = Annotated[
    Columns, Option(metavar="COL", help="Each row's replicate, which pairs the methods.")
]
By = Annotated[Columns, Option(metavar="COL,COL", help="The scenarios' factors.")]
Pool = Annotated[
    Columns, Option(metavar="COL,COL", help="Columns that look like factors, and are to be pooled.")
]
Wide = Annotated[
    bool, Option("--wide", help="Those columns are prefixes, and each ending is a method.")
]
Reference = Annotated[
    str | None, Option(metavar="METHOD", help="The method that others are set against.")
]
Level = Annotated[float | None, Option(metavar="P", help="Of intervals and tests. Default: 0.95.")]
Null = Annotated[float | None, Option(metavar="X", help="The value that tests reject. Default: 0.")]
_OF_TABLES = (
    *("estimate", "truth", "se", "variance", "df", "lower", "upper", "p_value", "method", "rep"),
    *("by", "pool", "wide", "reference", "level", "null"),
    *("separator", "decimal", "encoding", "header_row", "sheet"),
)


def split_names(given: str | list[str] | None) -> list[str] | None:
    """From one option, or from each time that it was repeated."""
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(given)
    pieces = re.split(r",(?![^(),]+=[^()]*\))", text)  # not within `lasso(penalty=1, ratio=0.5)`
    if not (names := [name.strip() for name in pieces if name.strip()]):
        raise InputError(f"Expected names with commas between them, not '{text}'.")
    return names


def table_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's options for a table that were given."""
    options = {name: arguments[name] for name in _OF_TABLES}
    return {name: x for name, x in options.items() if x is not None and x is not False}


def split_levels(settings: list[str] | None, flag: str = "--set") -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for setting in settings or ():
        name, _, values = setting.partition("=")
        if not values.strip(" ,"):
            raise InputError(f"{flag} takes FACTOR=V1,V2, such as n=10,100, not '{setting}'.")
        levels.setdefault(name.strip(), []).extend(split_names(values) or ())
    return levels


def split_ranges(settings: list[str], flag: str) -> dict[str, tuple[float, float]]:
    if any("=" not in setting for setting in settings):
        raise InputError(f"{flag} takes FACTOR=LOW,HIGH, such as n=10,500.")
    return {
        name.strip(): ends(text, flag) for name, _, text in (x.partition("=") for x in settings)
    }


def ends(text: str, flag: str) -> tuple[float, float]:
    """Those of a range that is written `low..high` or `low,high`. Integers stay integers."""
    try:
        low, high = (
            int(x) if re.fullmatch(r"\s*-?\d+\s*", x) else float(x)
            for x in re.split(r"\.\.|,", text)
        )
    except ValueError:
        raise InputError(
            f"{flag} takes two numbers, such as 10,500 or 10..500, not '{text}'."
        ) from None
    return low, high


def formula(text: str) -> Callable[..., Any]:
    """Arithmetic in Python's notation, as a function of the factors that it names."""
    try:
        code = compile(text.strip(), "--cost", "eval")
    except SyntaxError:
        raise InputError(f"--cost takes a formula such as '200*k + k*n', not '{text}'.") from None
    if "^" in text:
        raise InputError("In --cost, write a power as n**2, and not with ^.")
    known = {name: getattr(math, name) for name in ("sqrt", "log", "exp", "ceil", "floor")}
    return lambda **levels: eval(code, known | levels)
