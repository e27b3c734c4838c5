"""Numbers as a reader should see them: rounded to their Monte Carlo standard error."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any


def with_mcse(value: float, mcse: float) -> str:
    """`0.1602 ± 0.0003`. The MCSE keeps one digit, or two if the first is 1 or 2."""
    if math.isnan(value):
        return "n/a"
    if not 0 < mcse < math.inf or mcse < 1e-15 * abs(value):
        return plain(value)
    places = places_for(mcse)
    power = math.floor(math.log10(max(abs(value), mcse)))
    if power < -5 or (power > 6 and places < 0):
        digits, scale = max(places + power, 0), 10.0**power
        return _minus(f"({value / scale:z.{digits}f} ± {mcse / scale:.{digits}f})e{power}")
    value, mcse, places = round(value, places), round(mcse, places), max(places, 0)
    return _minus(f"{value:z.{places}f} ± {mcse:.{places}f}")


def places_for(mcse: float) -> int:
    """The decimal places that show one digit of an MCSE, or two if the first is 1 or 2."""
    return -math.floor(math.log10(mcse / 2.95))


def plain(value: float, digits: int = 4) -> str:
    """An exact number, to some significant digits."""
    if math.isnan(value):
        return "n/a"
    is_large = 10**digits - 0.5 <= abs(value) < 1e12  # also one that rounds up to 10**digits
    return _minus(f"{value:,.0f}" if is_large else f"{value:z.{digits}g}".replace("e-0", "e-"))


def beside(exact: float, mcse: float) -> str:
    """An exact number, with enough digits to compare it with an estimate that has this MCSE."""
    needed = 10 if mcse == 0 else 4
    if 0 < abs(exact) < math.inf and 0 < mcse < math.inf:
        needed = math.ceil(math.log10(abs(exact) / mcse * 2.95))
    return plain(exact, min(max(needed, 4), 16))


def shown(level: object) -> str:
    """A factor's level, or another given value, in full."""
    return _minus(f"{level:z.10g}") if isinstance(level, float) else str(level)


def shortened(level: Any) -> Any:
    """A level as tables and figures print it, with a long decimal cut to six digits."""
    is_long = isinstance(level, float) and len(str(level)) > 12
    return float(f"{level:.6g}") if is_long else level


def level_meant(given: Any, known: Collection[Any]) -> Any:
    """The one known level that prints as `given`, such as 1/3 for 0.333333, or else `given`.

    A number also stands for a level from which it differs only by floating-point error.
    """
    if not isinstance(given, Real) or given in known:
        return given
    meant = [
        level
        for level in known
        if isinstance(level, float)
        and (shortened(level) == given or math.isclose(level, given, rel_tol=1e-12))
    ]
    return meant[0] if len(meant) == 1 else given


def _minus(text: str) -> str:
    return text.replace("-", "−")
