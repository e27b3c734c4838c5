"""Put a study's claims to its results, and describe each check."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from statistics import NormalDist
from typing import Any

from montereport.errors import Missing, ResultsError
from montereport.stats.claims import Check, Claim
from montereport.stats.estimates import Estimate
from montereport.stats.published import Published

FALSE_ALARM = 0.001  # for all checks of up to STUDIES studies together, by Bonferroni's bound
STUDIES = 10


def judge(claims: Iterable[Claim], results: Published) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each check, and a remark on each claim that asked for what the run lacks."""
    found: list[tuple[Claim, Check, str]] = []
    unmet: list[str] = []
    usual = _usual_levels(results)
    for claim in claims:
        results.data.strays.clear()
        checks, lack = _checks(claim, results, usual)
        found += [(claim, *each) for each in checks]
        if lack:
            unmet.append(f"The claim '{claim.statement}' is not checked. {lack}")
            nothing = Check(Estimate(math.nan, n=0), "=", math.nan, f"Not checked. {lack}")
            found.append((claim, nothing, ""))
        elif strays := " ".join(results.data.strays):
            unmet.append(f"The claim '{claim.statement}' is checked only in part. {strays}")
    z = critical_z(len(found))
    return [_row(*each, z) for each in found], unmet


def critical_z(checks: int) -> float:
    """For a study that makes so many checks."""
    return -NormalDist().inv_cdf(FALSE_ALARM / STUDIES / max(checks, 1) / 2)


def _checks(
    claim: Claim, results: Published, usual: dict[str, Any]
) -> tuple[list[tuple[Check, str]], str]:
    """The checks as far as they go, each with where it was made, and what the run lacks."""
    checks = []
    try:
        for check in claim.checks(results):
            place = _place(check, results, usual)
            checks.append((replace(check, estimate=check.estimate.settled()), place))
    except Missing as error:
        return checks, str(error)
    except Exception as error:
        raise ResultsError(
            f"The claim '{claim.statement}' cannot be checked: {type(error).__name__}: {error}"
        ) from error
    if checks:
        return checks, ""
    return [], " ".join(["The run has no scenario to which this applies.", *results.data.strays])


def _row(claim: Claim, check: Check, place: str, z: float) -> dict[str, Any]:
    lower, upper = check.interval(z)
    return {
        "lower": lower,
        "upper": upper,
        "claim": claim.checks.__name__,
        "statement": claim.statement,
        "control": claim.control,
        "figure": claim.figure,
        "observation": claim.observation,
        "what": check.what,
        "check": ": ".join(filter(None, [check.what, place])),
        "relation": check.relation,
        "theory": check.theory,
        "allowance": check.allowance,
        "margin": check.margin,
        "estimate": check.estimate.value,
        "mcse": check.estimate.mcse if check.estimate.n else math.nan,
        "critical_z": z,
        "verdict": check.verdict(z),
    }


def _usual_levels(results: Published) -> dict[str, Any]:
    """A level that most scenarios have goes without saying."""
    scenarios = results.record.scenarios
    counts = Counter(pair for scenario in scenarios for pair in scenario.levels.items())
    return dict(pair for pair, count in counts.items() if count > 0.6 * len(scenarios))


def _place(check: Check, results: Published, usual: dict[str, Any]) -> str:
    """The levels and methods that a check rests on."""
    sources, parts = check.estimate.sources, []
    for name in ("method", *results.factors) if sources else ():
        levels = list(dict.fromkeys(source[name] for source in sources))
        if levels == [usual.get(name)]:
            continue
        shown = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
        text = " vs ".join(shown) if len(shown) < 3 else f"{shown[0]} … {shown[-1]}"
        parts.append(text if name == "method" else f"{name}={text}")
    return ", ".join(parts)
