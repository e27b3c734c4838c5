"""The public functions that search over the levels of factors."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from montereport.io.ranges import Interval
from montestudy import targets
from montestudy.declare.checks import is_number
from montestudy.errors import InputError
from montestudy.runs.fill import Options
from montestudy.runs.search import optimum
from montestudy.runs.search.readings import Reader
from montestudy.runs.search.solve import REPS, solve_for
from montestudy.targets import Target

Range = Sequence[float] | Interval


def solve(
    study: Target,
    factor: str | Sequence[str],
    *,
    between: Range | Mapping[str, Range],
    measure: str,
    target: float,
    cost: Callable[..., float] | None = None,
    outcome: str | None = None,
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Find the level of a factor at which a measure meets a target, such as n for 80% power.

    Given a `cost`, it finds the cheapest levels of up to four factors that meet the target.

    The replicates are stored, and the study's tables stay as they are. For power, a fit that fails
    has not rejected, and for coverage it has not covered. Any other measure has no solution where
    fits fail. The range may include levels at which no fit works.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    factor : str or list of str
        A factor or a parameter of `vary` whose levels are numbers, or several with a `cost`.
    between : (float, float) or dict
        The range to search, or a dict with a range for each factor. If both ends and the factor's
        levels are integers, only whole numbers are tried.
    measure : str
        A measure that rises or falls steadily with the factor.
    target : float
        The value that the measure should have. With a `cost`, a better value also meets it.
    cost : callable, optional
        A function of factors that gives the cost of a design.
    outcome : str, optional
        The outcome of which it is a measure. The default is the study's main one.
    reps : int, optional
        The most replicates to use for each row of the result. It must be at least 5,000. The
        default is 20,000, or 100,000 with a `cost`.
    seed : int, optional
        Replaces the study's own.
    jobs : int, optional
        The number of worker processes. The default is one for each core.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    set : dict, optional
        Other levels for some factors or parameters of `vary`, such as `{"n": [10, 20]}`.
    methods : list of str, optional
        Use only these methods.
    quiet : bool, default False
        Show no progress. Warnings then become Python warnings.

    Returns
    -------
    DataFrame
        A row for each method and each combination of the other factors. It has the solution under
        the factor's name, its 95% interval from `lower` to `upper`, the `n_reps` that were used,
        and a `note` if something is amiss. `share_failed` and `share_failed_mcse` give the share of
        fits that fail at the solution or, if there is none, over all the levels that were tried.

        With a cost, a row has the chosen levels, their `cost`, and the measure's `value` there. The
        value comes from fresh replicates, and `mcse`, `lower` and `upper` describe its error.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(
    ...     name="z-test",
    ...     scenarios=montestudy.grid(n=10),
    ...     draw=lambda rng, size, n: rng.normal(0.5, n**-0.5, size),
    ...     methods={"z": lambda x, n: {"estimate": x, "se": 0 * x + n**-0.5}},
    ...     batched=True,
    ... )
    >>> options = {"measure": "power", "target": 0.8, "jobs": 1, "quiet": True}
    >>> print(montestudy.solve(study, "n", between=(5, 200), **options).n.between(31, 33).all())
    True
    """
    source = targets.find(study).configure(None, seed, set, methods)
    reader, options = Reader(measure, outcome), Options(Path(out), jobs, quiet)
    factors = [factor] if isinstance(factor, str) else list(factor)
    ranges = between if isinstance(between, Mapping) else dict.fromkeys(factors[:1], between)
    if not is_number(target):
        raise InputError(f"target must be a number, not {target!r}.")
    is_rate = str(measure).startswith(("power", "coverage", "type_i_error"))
    if is_rate and measure not in source.study.measures and not 0 <= target <= 1:
        raise InputError(f"The {measure} is a share, so its target is from 0 to 1, not {target}.")
    if not factors or sorted(ranges) != sorted(factors):
        example = dict.fromkeys(factors or ["n"], (10, 500))
        raise InputError(f"between needs a range for each factor and no other, as in {example}.")
    if cost is not None:
        ranges = {name: ranges[name] for name in factors}
        reps = optimum.REPS if reps is None else reps
        return optimum.find_cheapest(source, ranges, cost, reader, target, reps, options)
    if len(factors) > 1:
        raise InputError("Many designs meet a target in several factors. Give a cost to choose by.")
    if isinstance(ends := ranges[factors[0]], Interval):
        ends = [*map(int if ends.whole else float, (ends.low, ends.high))]
    reps = REPS if reps is None else reps
    return solve_for(source, factors[0], ends, reader, target, reps, options)


def worst(
    study: Target,
    measure: str,
    *,
    over: Mapping[str, Range] | None = None,
    direction: str | None = None,
    outcome: str | None = None,
    reps: int = optimum.REPS,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Search ranges of factors for the scenario in which a measure is worst.

    The value comes from fresh replicates at the scenario that was found, so the search does not
    bias it. A worse scenario may exist, above all if it is a narrow one. The replicates are stored,
    and the study's tables stay as they are. For power and coverage, a fit that fails has not
    rejected or covered. Any other measure is that of the fits that work.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    measure : str
        Any measure of the summary, such as `"coverage"`, `"type_i_error"` or `"mse"`.
    over : dict, optional
        For each of one to four factors or parameters of `vary`, an `interval` or a pair
        `(low, high)`. If both ends of a pair and the factor's levels are integers, only whole
        numbers are tried. The default is the ranges of the study's `space`.
    direction : {"highest", "lowest", "farthest"}, optional
        Which values are worse. By default it is the lowest coverage or power, the highest type I
        error or MSE, the bias that is farthest from 0, and otherwise the opposite of `better`.
    outcome : str, optional
        The outcome of which it is a measure. The default is the study's main one.
    reps : int, default 100000
        The most replicates to use for each row of the result, of which about a fifth are the fresh
        ones. It must be at least 5,000.
    seed : int, optional
        Replaces the study's own.
    jobs : int, optional
        The number of worker processes. The default is one for each core.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    set : dict, optional
        Other levels for some factors or parameters of `vary`, such as `{"n": [10, 20]}`.
    methods : list of str, optional
        Use only these methods.
    quiet : bool, default False
        Show no progress. Warnings then become Python warnings.

    Returns
    -------
    DataFrame
        A row for each `method` and each combination of the other factors. It has the levels that
        were found, and the `value` there with its `mcse` and its 95% interval from `lower` to
        `upper`. Then come the `n_reps` that were used, `share_failed` with `share_failed_mcse`, and
        a `note` if something is amiss.

    Examples
    --------
    >>> import montestudy, numpy as np
    >>> study = montestudy.Study(
    ...     name="pretest",
    ...     scenarios=montestudy.grid(theta=0.0),
    ...     draw=lambda rng, size, theta: rng.normal(theta, 1, size),
    ...     methods={"pretest": lambda x: np.where(abs(x) > 1.96, x, 0)},
    ...     truth=lambda theta: theta,
    ...     batched=True,
    ... )
    >>> found = montestudy.worst(study, "mse", over={"theta": (0, 8)}, jobs=1, quiet=True)
    >>> print(f"{found.value[0]:.1f} near {found.theta[0]:.0f}")
    2.5 near 2
    """
    source = targets.find(study).configure(None, seed, set, methods)
    reader, options = (
        Reader(measure, outcome, allows_failures=True),
        Options(Path(out), jobs, quiet),
    )
    return optimum.find_worst(source, over, reader, direction, reps, options)
