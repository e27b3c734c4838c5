"""Claims that a simulation can contradict, and the rules that give each its verdict."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from montereport.errors import Missing, ResultsError
from montereport.io.manifest import Manifest
from montereport.stats.estimates import ROUNDING, Estimate, simulated
from montereport.stats.rounding import with_mcse

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
FEWEST_REPS = 100  # fewer say too little about a law's tails, unless the interval is exact
NEGLIGIBLE = (
    1e-12  # the rounding error of an outcome that should be 0 and comes from numbers near 1
)
FALSE_ALARM = 0.0001  # for all checks of a study together, by Bonferroni's bound
UNDECIDED = "the replicates that failed could change the verdict"
_PRINTED = re.compile(r"(?P<number>[-+]?(?=\.?\d)\d*(\.(?P<decimals>\d+))?) ?(?P<percent>%?)")


class Verdict(str):
    """A verdict as text. As a condition it is true only if it is "supported"."""

    def __bool__(self) -> bool:
        return self == SUPPORTED


@dataclass(frozen=True, eq=False)
class Check:
    """One comparison of an estimate with theory. `equals`, `above` and `below` make checks.

    A claim yields checks. Each is supported, contradicted or inconclusive, by the interval of the
    values that the replicates leave possible. As a condition, as in `assert equals(...)`, a check
    is true only if it is supported.

    Attributes
    ----------
    estimate : Estimate
        What the simulation found.
    relation : {"=", ">", "<"}
        How the estimate should relate to `theory`.
    theory : float
        The predicted value, or the bound.
    what : str
        Words that describe the check in the table of verdicts.
    allowance, margin : float
        As in `equals`. An ordering has an allowance of 0, and NaN for its margin.
    ignore_failures : bool
        Whether it is about only the replicates that did not fail.
    printed, printed_mcse : str or None, float
        For a check that `reproduces` made, the published figure and its standard error. The error
        of `estimate` then includes that one.

    Examples
    --------
    >>> from montestudy import Study, run
    >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
    >>> cell = run(study, jobs=1, quiet=True).at()
    >>> from montestudy import above
    >>> check = above(cell.variance(), 0.5)
    >>> check.relation, check.theory, check.verdict(z=4)
    ('>', 0.5, 'supported')
    >>> bool(check), bool(above(cell.variance(), 5))
    (True, False)
    """

    estimate: Estimate
    relation: str
    theory: float
    what: str
    allowance: float = 0.0
    margin: float = math.nan
    ignore_failures: bool = False
    printed: str | None = None
    printed_mcse: float = math.nan

    def __post_init__(self) -> None:
        if isinstance(self.estimate, Real | np.bool_):
            raise TypeError(
                f"A check takes an Estimate, such as cell.mean(), and not {self.estimate}, which "
                "has no Monte Carlo error."
            )

    def __bool__(self) -> bool:
        return bool(self.verdict())

    def __eq__(self, other: object) -> bool:
        """It equals its verdict and its truth value, so that `!=` and `not in` tell the truth."""
        if isinstance(other, str):
            return self.verdict() == other
        return bool(self) == other if isinstance(other, Real | np.bool_) else self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Check that {self.estimate!r} {self.relation} {self.theory:g}: {self.verdict()}>"

    def interval(self, z: float) -> tuple[float, float]:
        """The values that the replicates leave possible, at the critical value `z`.

        It allows for what any failed replicates could have given.
        """
        lower, upper = self._interval_of_successes(z)
        down, up = (0, 0) if self.ignore_failures else self.estimate.reach_of_failures
        return lower - down, upper + up

    def _interval_of_successes(self, z: float) -> tuple[float, float]:
        estimate, slack = self.estimate, self.estimate.rounding + ROUNDING * abs(self.theory)
        if estimate.n < FEWEST_REPS and not estimate.is_exact:
            return -math.inf, math.inf
        if self.relation == "=":
            slack += min(NEGLIGIBLE, self.margin / 1000)
        is_identity = self.relation == "=" and self._is_identity(slack)
        lower, upper = (estimate.value, estimate.value) if is_identity else estimate.interval(z)
        return lower - slack, upper + slack

    def verdict(self, z: float | None = None) -> str:
        """Either "supported", "contradicted" or "inconclusive", at the critical value `z`.

        By default `z` is 3.9, as in a study that has only this check.
        """
        z = critical_z(1) if z is None else z
        verdict = self._verdict_on(self._interval_of_successes(z))
        if self.estimate.has_failures and self._verdict_on(self.interval(z)) != verdict:
            return Verdict(INCONCLUSIVE)
        return Verdict(verdict)

    def _verdict_on(self, interval: tuple[float, float]) -> str:
        lower, upper = (bound - self.theory for bound in interval)
        if self.relation == "=":
            if lower > self.allowance or upper < -self.allowance:
                is_near = abs(self.estimate.value - self.theory) < self.margin
                # One rare value that no replicate met could close a small gap.
                return INCONCLUSIVE if is_near and not self.estimate.mcse else CONTRADICTED
            return SUPPORTED if -self.margin < lower and upper < self.margin else INCONCLUSIVE
        if not (lower > 0 or upper < 0):
            return INCONCLUSIVE
        return SUPPORTED if (lower > 0) == (self.relation == ">") else CONTRADICTED

    def _is_identity(self, slack: float) -> bool:
        """An equality that every replicate meets is an identity, unless it is a count of events."""
        estimate = self.estimate
        has_events = any(term.share == "of events" for _, term in estimate.terms)
        is_met = abs(estimate.value - self.theory) <= slack and estimate.mcse <= slack
        return is_met and not has_events and estimate.n >= FEWEST_REPS


def equals(
    estimate: Estimate,
    theory: float,
    *,
    margin: float,
    allowance: float = 0.0,
    what: str = "",
    ignore_failures: bool = False,
) -> Check:
    """A check that an estimate equals the value that theory predicts.

    Parameters
    ----------
    estimate : Estimate
        What the simulation found.
    theory : float
        The predicted value.
    margin : float
        The distance from `theory` of the alternative that the data must rule out. Choose nine
        MCSEs or more.
    allowance : float, default 0
        How far the true value may be from `theory`, as when that is only a limit. It must be less
        than the margin.
    what : str, optional
        Words that describe the check in the table of verdicts.
    ignore_failures : bool, default False
        Make it a check about only the replicates that did not fail. By default it is inconclusive
        if those that failed could change the verdict.

    Returns
    -------
    Check
        It is supported if the interval comes within `allowance` of `theory`, and holds nothing as
        far as `margin` from it. It is contradicted if the interval stays further away than
        `allowance`.

    Examples
    --------
    >>> from montestudy import Study, run
    >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
    >>> cell = run(study, jobs=1, quiet=True).at()
    >>> from montestudy import equals
    >>> equals(cell.mean(), 0, margin=0.3).verdict(z=4)
    'supported'
    >>> equals(cell.mean(), 0, margin=0.01).verdict(z=4)
    'inconclusive'
    """
    if not 0 <= allowance < margin:
        raise ValueError(f"The margin ({margin}) must exceed the allowance ({allowance}).")
    return Check(
        estimate, "=", float(theory), what, float(allowance), float(margin), ignore_failures
    )


def reproduces(
    estimate: Estimate,
    printed: str,
    *,
    margin: float,
    reps: float | None = None,
    mcse: float | None = None,
    allowance: float | None = None,
    what: str = "",
    ignore_failures: bool = False,
) -> Check:
    """A check that an estimate agrees with a published one, allowing for the error in both.

    Give either `reps` or `mcse`. The table of claims keeps both figures, and the report shows them
    side by side.

    Parameters
    ----------
    estimate : Estimate
        What the simulation found.
    printed : str
        The published figure with all its digits, such as `"0.130"` or `"9.5%"`.
    margin : float
        The gap that the data must rule out. Choose nine standard errors of the gap, or more.
    reps : int, optional
        The number of replicates behind the published figure. Its standard error is taken to be the
        MCSE that `estimate` would have with that many. If `estimate` uses control variates or
        common random numbers and the publication did not, give `mcse`.
    mcse : float, optional
        The standard error of the published figure, or 0 if it has none. For a percentage, give
        this, `margin` and `allowance` as shares, such as 0.002.
    allowance : float, optional
        How far the two may differ for other reasons than chance. The default allows for rounding,
        and is half a unit of the last printed digit.
    what : str, optional
        Words that describe the check in the table of verdicts.
    ignore_failures : bool, default False
        Make it a check about only the replicates that did not fail. By default it is inconclusive
        if those that failed could change the verdict.

    Returns
    -------
    Check
        It is judged as `equals` is, by an interval that includes both errors.

    Examples
    --------
    >>> from montestudy import Study, reproduces, run
    >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
    >>> share = run(study, jobs=1, quiet=True).at().share_below(0)
    >>> reproduces(share, "58%", reps=200, margin=0.3).verdict()
    'supported'
    >>> reproduces(share, "58%", reps=100_000, margin=0.3).verdict()
    'contradicted'
    """
    value, rounding = read_printed(printed)
    if "%" in printed and abs(value) <= 1 <= max(margin, mcse or 0, allowance or 0):
        raise ValueError(f"For {printed}, give the margin and errors as shares: 0.03 for 3 points.")
    check = equals(
        estimate,
        value,
        margin=margin,
        allowance=rounding if allowance is None else allowance,
        what=what,
        ignore_failures=ignore_failures,
    )
    if reps is not None and mcse is None:
        if not reps >= 1:
            raise ValueError(f"A published figure rests on 1 replicate or more, unlike {reps!r}.")
        own = estimate.of_replicates()
        mcse = own.mcse * math.sqrt(own.n / reps) if own.terms else 0.0
    elif mcse is None or reps is not None:
        raise ValueError(f"Give either the reps or the mcse of the published figure {printed}.")
    elif not 0 <= mcse < math.inf:
        raise ValueError(f"A standard error is 0 or more, unlike {mcse!r}.")
    if mcse > 0:  # otherwise the estimate keeps any exact interval
        check = replace(check, estimate=estimate + simulated(0, {"the published figure": mcse}))
    return replace(check, printed=printed.strip().replace("-", "−"), printed_mcse=float(mcse))


def read_printed(printed: str) -> tuple[float, float]:
    """The value of a printed figure, and the most that rounding can have changed it."""
    is_text = isinstance(printed, str)
    if not (is_text and (parts := _PRINTED.fullmatch(printed.strip().replace("−", "-")))):
        raise ValueError(
            f"Give the published figure as text with all its digits, such as '0.130' or '9.5%', "
            f"and not {printed!r}."
        )
    shift = 2 if parts["percent"] else 0
    places = len(parts["decimals"] or "") + shift
    return float(f"{parts['number']}e-{shift}"), float(f"0.5e-{places}")


def above(
    estimate: Estimate, bound: float = 0.0, *, what: str = "", ignore_failures: bool = False
) -> Check:
    """A check that an estimate is above a bound.

    Parameters
    ----------
    estimate : Estimate
        What the simulation found. To compare two estimates, pass their difference.
    bound : float, default 0
        The value that it should be above.
    what : str, optional
        Words that describe the check in the table of verdicts.
    ignore_failures : bool, default False
        Make it a check about only the replicates that did not fail. By default it is inconclusive
        if those that failed could change the verdict.

    Returns
    -------
    Check
        It is supported if the whole interval is above the bound, and contradicted if the whole
        interval is on the other side.

    Examples
    --------
    >>> from montestudy import Study, run
    >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
    >>> cell = run(study, jobs=1, quiet=True).at()
    >>> from montestudy import above
    >>> above(cell.variance(), 0.5).verdict(z=4)
    'supported'
    """
    return Check(estimate, ">", float(bound), what, ignore_failures=ignore_failures)


def below(
    estimate: Estimate, bound: float = 0.0, *, what: str = "", ignore_failures: bool = False
) -> Check:
    """A check that an estimate is below a bound.

    Parameters
    ----------
    estimate : Estimate
        What the simulation found. To compare two estimates, pass their difference.
    bound : float, default 0
        The value that it should be below.
    what : str, optional
        Words that describe the check in the table of verdicts.
    ignore_failures : bool, default False
        Make it a check about only the replicates that did not fail. By default it is inconclusive
        if those that failed could change the verdict.

    Returns
    -------
    Check
        It is supported if the whole interval is below the bound, and contradicted if the whole
        interval is on the other side.

    Examples
    --------
    >>> from montestudy import Study, run
    >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
    >>> cell = run(study, jobs=1, quiet=True).at()
    >>> from montestudy import below
    >>> below(cell.variance(), 0.5).verdict(z=4)
    'contradicted'
    """
    return Check(estimate, "<", float(bound), what, ignore_failures=ignore_failures)


Checks = Callable[[Any], Iterable[Check]]  # a function of the Results


@dataclass(frozen=True)
class Claim:
    statement: str
    checks: Checks
    control: bool
    figure: str | None
    observation: bool = False


class Claims(list[Claim]):
    """A study's claims. `Claims()` makes an empty list, to fill and to pass to `Study`.

    A claim is a function that takes `Results` and yields checks. It is contradicted if any check
    is, supported if all are, and otherwise inconclusive. A claim that needs a cell that the run
    lacks is inconclusive too. The intervals of all checks share a two-sided error of 0.0001.

    Examples
    --------
    >>> from montestudy import Claims, Study, equals, run
    >>> claims = Claims()
    >>> @claims.add("The mean is 0.")
    ... def centred(results):
    ...     yield equals(results.at().mean(), 0, margin=0.3)
    >>> study = Study(name="t", draw=lambda rng: rng.normal(), methods={"x": float}, claims=claims)
    >>> list(run(study, jobs=1, quiet=True).verdicts.verdict)
    ['supported']
    """

    def add(self, statement: str, *, figure: str | None = None) -> Callable[[Checks], Checks]:
        """Add a claim that follows from theory.

        Parameters
        ----------
        statement : str
            The claim in words.
        figure : str, optional
            The label of a figure that shows it. It is kept in the table of claims, and a chapter
            of the book links to it.

        Returns
        -------
        callable
            A decorator for a function that takes `Results` and yields checks.

        Examples
        --------
        >>> from montestudy import Claims, equals
        >>> claims = Claims()
        >>> @claims.add("The mean is unbiased.")
        ... def claim(results):
        ...     yield equals(results.at(method="mean").measure("bias"), 0, margin=0.1)
        """
        return self._decorator(statement, figure)

    def observe(self, statement: str, *, figure: str | None = None) -> Callable[[Checks], Checks]:
        """Add a claim that was read off a run, and not derived.

        It is judged like any claim, but counted apart from theory. Confirm it on another seed.

        Parameters
        ----------
        statement : str
            The claim in words.
        figure : str, optional
            The label of a figure that shows it. It is kept in the table of claims, and a chapter
            of the book links to it.

        Returns
        -------
        callable
            A decorator for a function that takes `Results` and yields checks.

        Examples
        --------
        >>> from montestudy import Claims, below
        >>> claims = Claims()
        >>> @claims.observe("The median's MSE is under 0.2.")
        ... def claim(results):
        ...     yield below(results.at(method="median").mse(), 0.2)
        """
        return self._decorator(statement, figure, observation=True)

    def control(self, statement: str, *, figure: str | None = None) -> Callable[[Checks], Checks]:
        """Add a claim that is known to be false, to show that the checks can fail.

        Parameters
        ----------
        statement : str
            The claim in words.
        figure : str, optional
            The label of a figure that shows it. It is kept in the table of claims, and a chapter
            of the book links to it.

        Returns
        -------
        callable
            A decorator for a function that takes `Results` and yields checks.

        Examples
        --------
        >>> from montestudy import Claims, above
        >>> claims = Claims()
        >>> @claims.control("The mean is biased upwards.")
        ... def claim(results):
        ...     yield above(results.at(method="mean").measure("bias"), 0.1)
        """
        return self._decorator(statement, figure, control=True)

    def _decorator(
        self, statement: str, figure: str | None, control: bool = False, observation: bool = False
    ) -> Any:
        def register(checks: Checks) -> Checks:
            self.append(Claim(statement, checks, control, figure, observation))
            return checks

        return register


def kind(row: Any) -> str:
    """Whether a row of the claims or the verdicts is of a claim, a control or an observation."""
    if row.control:
        return "control"
    return "observation" if row.observation else "claim"


def printed_unit(row: Any) -> tuple[str, int]:
    """The unit of the published figure in a row of the claims, and how many of it make 1."""
    return ("%", 100) if row.printed.endswith("%") else ("", 1)


def both_figures(row: Any) -> tuple[str, str]:
    """The published figure in a row of the claims, and the estimate in the same unit."""
    unit, scale = printed_unit(row)
    printed = row.printed.rstrip(" %")
    if row.printed_mcse > 0:
        printed += " ± " + with_mcse(0, scale * row.printed_mcse).partition(" ± ")[2]
    return printed + unit, with_mcse(scale * row.estimate, scale * row.mcse) + unit


def overall(verdicts: Iterable[str]) -> str:
    """The verdict on a claim, which is the worst of those on its checks."""
    present = set(verdicts)
    return next(
        verdict for verdict in (CONTRADICTED, INCONCLUSIVE, SUPPORTED) if verdict in present
    )


# Judging a study's claims. `results` is the `Results` that each claim receives.


def judge(claims: Iterable[Claim], results: Any) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each check, and a warning for each claim that asked for what the run lacks."""
    checks: list[tuple[Claim, Check, str]] = []
    warnings: list[str] = []
    usual, unknown_levels = _usual_levels(results.record), results.data.unknown_levels
    for claim in claims:
        unknown_levels.clear()
        located, why_missing = _run_claim(claim, results, usual)
        checks += [(claim, check, location) for check, location in located]
        if not (located or why_missing):
            cause = "The run has no scenario to which this applies."
            why_missing = " ".join([cause, *unknown_levels])
        if why_missing:
            warnings.append(f"The claim '{claim.statement}' is not checked. {why_missing}")
            blank = Check(Estimate(math.nan, n=0), "=", math.nan, f"Not checked. {why_missing}")
            checks.append((claim, blank, ""))
        elif unknown := " ".join(unknown_levels):
            warnings.append(f"The claim '{claim.statement}' is checked only in part. {unknown}")
    z = critical_z(len(checks))
    return [_row(claim, check, location, z) for claim, check, location in checks], warnings


def critical_z(checks: int) -> float:
    """The critical value for a study that makes this many checks."""
    return -NormalDist().inv_cdf(FALSE_ALARM / max(checks, 1) / 2)


def _run_claim(
    claim: Claim, results: Any, usual: dict[str, Any]
) -> tuple[list[tuple[Check, str]], str]:
    """A claim's checks with their locations and, if it stopped early, what the run lacks."""
    checks = []
    try:
        for check in claim.checks(results):
            if not isinstance(check, Check):
                raise TypeError(f"it must yield equals, above or below, and not {check!r:.60}.")
            location = _location(check, results.factors, usual)
            if check.estimate.is_narrowed:
                location += ", on the replicates that all of these have"
            checks.append((replace(check, estimate=check.estimate.without_replicates()), location))
    except Missing as error:
        return checks, str(error)
    except Exception as error:
        raise ResultsError(
            f"The claim '{claim.statement}' cannot be checked: {type(error).__name__}: {error}"
        ) from error
    return checks, ""


def _row(claim: Claim, check: Check, location: str, z: float) -> dict[str, Any]:
    (lower, upper), verdict = check.interval(z), str(check.verdict(z))
    words = ": ".join(filter(None, [check.what, location]))
    if check.estimate.has_failures:
        if check.ignore_failures:
            words += ", among the replicates that did not fail"
        elif math.inf in check.estimate.reach_of_failures or (
            replace(check, ignore_failures=True).verdict(z) != verdict
        ):
            words += f"; {UNDECIDED}"
    mcse = check.estimate.mcse if check.estimate.n else math.nan
    if check.printed_mcse > 0:  # the table keeps the two errors apart
        mcse = math.sqrt(max(mcse**2 - check.printed_mcse**2, 0))
    return {
        "lower": lower,
        "upper": upper,
        "claim": claim.checks.__name__,
        "statement": claim.statement,
        "control": claim.control,
        "figure": claim.figure,
        "observation": claim.observation,
        "what": check.what,
        "check": words.lstrip(",; "),
        "relation": check.relation,
        "theory": check.theory,
        "allowance": check.allowance,
        "margin": check.margin,
        "estimate": check.estimate.value,
        "mcse": mcse,
        "printed": check.printed,
        "printed_mcse": check.printed_mcse,
        "critical_z": z,
        "verdict": verdict,
    }


def _usual_levels(manifest: Manifest) -> dict[str, Any]:
    """The levels that most scenarios have, which the location of a check leaves out."""
    scenarios = manifest.scenarios
    counts = Counter(pair for scenario in scenarios for pair in scenario.levels.items())
    return dict(pair for pair, count in counts.items() if count > 0.6 * len(scenarios))


def _location(check: Check, factors: Iterable[str], usual: dict[str, Any]) -> str:
    """The levels and methods that a check rests on."""
    sources, parts = check.estimate.sources, []
    for name in ("method", *factors) if sources else ():
        levels = list(dict.fromkeys(source[name] for source in sources))
        if levels == [usual.get(name)]:
            continue
        shown = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
        text = " vs ".join(shown) if len(shown) < 3 else f"{shown[0]} … {shown[-1]}"
        parts.append(text if name == "method" else f"{name}={text}")
    return ", ".join(parts)
