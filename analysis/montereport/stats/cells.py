"""One method in one scenario: its replicates, and estimates from them."""

import inspect
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, wraps
from numbers import Real
from statistics import NormalDist
from typing import Any, TypeVar, cast

import numpy as np

from montereport.errors import Missing, ResultsError, hint
from montereport.io import exclusions, outcomes
from montereport.io.manifest import Better, Place
from montereport.stats import columns, formulas
from montereport.stats.columns import Column, derive, joined, summed
from montereport.stats.dataset import Centred, Measure, Resample, Subset, View
from montereport.stats.estimates import CellStatistic, Estimate, simulated
from montereport.stats.influence import RESAMPLES, resampled_rows

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Estimate])
Outcome = str | Callable[..., Any]  # a name, or a function of outcomes

WHOLE_CHUNKS = 16  # a function of outcomes gets longer columns in chunks, if that changes nothing

# Notes for the summary, on resampled statistics
AT_AN_EDGE = "most resamples give the same value, as for a maximum, so this MCSE is unreliable"
WITH_GAPS = "replicates with no value were not left out for this statistic: it got them as missing"
LOST_TO_GAPS = "some replicates have no value: use np.nanmean and its like"
SOME_FAIL = "the statistic has no value in some resamples, so it has no MCSE"


def _repeatable(method: F) -> F:
    """Let a cell's statistic be computed again, on the replicates that it shares with another."""
    signature = inspect.signature(method)

    @wraps(method)
    def compute(cell: "Cell", *arguments: Any, **named: Any) -> Estimate:
        estimate = method(cell, *arguments, **named)
        if estimate.has_failures:
            given = signature.bind(cell, *arguments, **named).arguments
            estimate = cell._counting_failures(estimate, given.get("outcome", "estimate"))
        is_of_failures = named.get("measure", arguments[0] if arguments else "") == "failure_rate"
        if is_of_failures or (used := cell._replicates_used(estimate)) is None:
            return estimate

        def on(keep: Column) -> CellStatistic | None:
            narrowed = compute(cell.only(keep), *arguments, **named)
            return narrowed.recipe[0] if narrowed.recipe else None

        statistic = CellStatistic(estimate, cell.view.origin(cell.place), cell.reps, used, on)
        return replace(estimate, recipe=(statistic,))

    return cast(F, compute)


class Cell:
    """One method in one scenario: its replicates, and estimates from them.

    `results.at` and `results.cells` return cells, and a measure of your own receives one.
    `cell["n"]` is the level of the factor or parameter `n`, and `cell["method"]` is the method.
    Every `Estimate` from a cell is paired with any other from the same data. Their difference or
    ratio is over the replicates in which both have a value.

    An `outcome` is a name, and defaults to `"estimate"`. Except in `mse`, `measure`, `theory`,
    `labels` and `share_best`, it may also be a function of outcomes, such as
    `lambda risk, train_loss: risk - train_loss`. That leaves out a replicate in which an argument
    is missing. A vector whose labels vary is missing only if all its elements are, and otherwise
    has NaNs.

    Attributes
    ----------
    levels : dict
        The level of each factor, and the method.
    reps : int
        The number of replicates.

    Examples
    --------
    >>> import montestudy, numpy as np
    >>> study = montestudy.Study(
    ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
    ...     draw=lambda rng, n: rng.normal(size=n),
    ...     methods={"mean": np.mean, "median": np.median})
    >>> results = montestudy.run(study, jobs=1, quiet=True)
    >>> cell = results.at(n=10, method="median")
    >>> cell["n"], cell.levels, cell.reps
    (10, {'n': 10, 'method': 'median'}, 1000)
    >>> cell.mean(lambda estimate: abs(estimate))
    0.294 ± 0.007
    """

    def __init__(self, view: View, place: Place):
        self.view, self.place, self.manifest = view, place, view.data.manifest
        scenario, method = self.manifest.scenarios[place[0]], place[1]
        self.levels: dict[str, Any] = scenario.levels | {"method": method}
        self.reps: int = view.length(place)
        self.outcomes = view.data.outcomes_at(place)
        self.truths = scenario.truth.get(method, {})
        if isinstance(view, Centred):
            self.truths = self.truths | view.data.varying_truths[scenario.structure[method]]

    def __getitem__(self, name: str) -> Any:
        if name not in self.levels and name in self.manifest.parameters:
            return self.manifest.variant(self.place[1]).levels.get(name)
        return self.levels[name]

    def __repr__(self) -> str:
        return self._description

    @cached_property
    def _description(self) -> str:
        """Cached, because a summary asks each cell for many measures that it lacks."""
        return ", ".join(f"{name}={level}" for name, level in self.levels.items())

    def but(self, **changes: Any) -> "Cell":
        """The cell that differs from this one in the given levels, method or parameters.

        Parameters
        ----------
        **changes
            New values of factors, of `method` or of the parameters of `vary`.

        Returns
        -------
        Cell
            The other cell. It may lie outside a view that `where` made.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.at(n=10, method="mean").but(n=40, method="median")
        n=40, method=median
        """
        variant, within = self.manifest.variant(self.place[1]), {}
        if variant.levels and changes.get("method") not in self.manifest.methods:
            within = {"method": variant.family} | variant.levels
        other = Cell(self.view, self.view.data.one(self.levels | within | changes))
        parameters = self.manifest.variant(other.place[1]).levels
        for name in changes.keys() - self.levels.keys() - parameters.keys():
            raise Missing(f"The method {other['method']} has no parameter '{name}'.")
        return other

    def values(self, outcome: Outcome = "estimate", limit: int | None = None) -> np.ndarray:
        """The value of an outcome in each replicate.

        Parameters
        ----------
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.
        limit : int, optional
            Return only this many replicates, from the first.

        Returns
        -------
        numpy.ndarray
            One row for each replicate, with NaN where it failed, or `None` for text. A vector has
            a column for each element.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.values(limit=3).round(2)
        array([-0.13, -0.04,  0.81])
        """
        self.view.values_were_read = True
        stop = min(self.reps, limit or self.reps)
        column = self._function(outcome) if callable(outcome) else self._column(outcome)
        return np.array(column.head(stop) if callable(outcome) else column.read(0, stop))

    def labels(self, outcome: str = "estimate") -> list[str]:
        """The labels of a vector's columns in `values`, or the categories of a text.

        Parameters
        ----------
        outcome : str, default "estimate"
            The name of an outcome.

        Returns
        -------
        list of str
            The labels, which may differ between methods. It is empty if the outcome has none.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> methods = {"fit": lambda x: {"beta": {"age": x, "dose": 2 * x}}}
        >>> study = Study(name="labelled", draw=lambda rng: rng.normal(), methods=methods)
        >>> run(study, jobs=1, quiet=True).at().labels("beta")
        ['age', 'dose']
        """
        parts = (self.outcomes[name] for name in self.structure(outcome).parts)
        return [part.label for part in parts if part.label is not None]

    @_repeatable
    def mean(self, outcome: Outcome = "estimate") -> Estimate:
        """The mean of an outcome over the replicates.

        Parameters
        ----------
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.

        Returns
        -------
        Estimate
            The mean, adjusted by the study's control variates if it has any.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.mean()
        0.03 ± 0.03
        """
        return self.adjusted(self._mean_and_variance(outcome)[0], outcome)

    @_repeatable
    def variance(self, outcome: Outcome = "estimate") -> Estimate:
        """The variance of an outcome over the replicates.

        Parameters
        ----------
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.

        Returns
        -------
        Estimate
            The sample variance, with divisor n − 1.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.variance()
        0.97 ± 0.05
        """
        return self._mean_and_variance(outcome)[1]

    @_repeatable
    def mse(self, outcome: str = "estimate") -> Estimate:
        """The mean squared distance of an outcome from the study's truth.

        Parameters
        ----------
        outcome : str, default "estimate"
            The name of an outcome.

        Returns
        -------
        Estimate
            The mean squared error. For a vector it is averaged over the elements.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.mse()
        0.97 ± 0.05
        """
        if self.structure(outcome).kind == "vector":
            return replace(self.measure("mse", outcome), recipe=())
        cell = self.centred(outcome)
        x, truth = cell.numbers(outcome), cell.truth(outcome)
        squares = joined(partial(formulas.squared_distance, truth), x)
        mse = self.adjusted(self.cached(("mse", outcome), partial(formulas.mean_square, squares)))
        return cell.with_truth_error(mse, outcome, lambda t: (cell.mean(outcome).value - t) ** 2)

    @_repeatable
    def quantile(self, p: float, outcome: Outcome = "estimate") -> Estimate:
        """A quantile of an outcome over the replicates.

        Parameters
        ----------
        p : float
            The probability, strictly between 0 and 1.
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.

        Returns
        -------
        Estimate
            The sample quantile. Its interval is exact under any law.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.quantile(0.9)
        1.28 ± 0.06
        """
        if not 0 < p < 1:
            raise ResultsError(f"A quantile's probability must lie between 0 and 1, not {p!r}.")
        x = self.numbers(outcome)
        return self.cached(("quantile", x, p), partial(formulas.quantile, x, p))

    @_repeatable
    def share_below(self, bound: float, outcome: Outcome = "estimate") -> Estimate:
        """The share of replicates in which an outcome is at most `bound`.

        Parameters
        ----------
        bound : float
            The greatest value that counts.
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.

        Returns
        -------
        Estimate
            The share, among the replicates that have a value.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.share_below(0)
        0.482 ± 0.016
        """
        x = self.numbers(outcome)
        hits = joined(lambda x: np.where(np.isfinite(x), x <= bound, np.nan), x)
        return self.adjusted(formulas.of_events(formulas.mean(hits)))

    @_repeatable
    def share_best(
        self, outcome: str = "estimate", better: Better = None, among: Collection[str] = ()
    ) -> Estimate:
        """The share of replicates in which this method does best. Methods that tie share the win.

        Parameters
        ----------
        outcome : str, default "estimate"
            The name of an outcome.
        better : {"lower", "higher"} or float, optional
            The direction that is better, or a target. By default it is as the study's `better`
            says, or else closest to the truth.
        among : list of str, optional
            The methods or families to compete with. By default they are all methods that the
            results show, so `where` narrows them.

        Returns
        -------
        Estimate
            The share. A method with no value in a replicate does not win it.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.at(n=10, method="mean").share_best()
        0.575 ± 0.016
        """
        better = self.manifest.better.get(outcome) if better is None else better
        named = [among] if isinstance(among, str) else list(among)
        for name in named:
            if not self.view.data.find({"method": name}):
                raise Missing(f"There is no method '{name}'.{hint(name, self.manifest.methods)}")
        methods = [self["method"], *(named or self.view.data.methods_shown)]
        places = self.view.data.find(self.levels | {"method": methods})

        def shares(shift: float) -> dict[Place, Estimate]:
            losses = {}
            for place in places:
                with suppress(Missing):  # that method lacks the outcome, or its truth
                    losses[place] = Cell(self.view, place)._losses(outcome, better, shift)
            if len(losses) < 2 or not self.manifest.is_paired:
                raise Missing(
                    f"No other method competes with {self} in '{outcome}' on the same data."
                )
            return dict(zip(losses, formulas.shares_least([*losses.values()]), strict=True))

        self._losses(outcome, better, 0.0)  # raises Missing if this method cannot compete
        key = "shares", tuple(places), outcome, better
        share = self.view.cached(key, partial(shares, 0.0))[self.place]
        if better is not None or outcome not in self.truths:
            return share
        return self.with_truth_error(
            share, outcome, lambda t: shares(t - self.truth(outcome))[self.place].value
        )

    @_repeatable
    def minimum(self, outcome: Outcome = "estimate") -> Estimate:
        """The least value of an outcome in this run.

        Parameters
        ----------
        outcome : str or callable, default "estimate"
            The name of an outcome, or a function of outcomes.

        Returns
        -------
        Estimate
            The minimum. It is a fact about this run, so it has no Monte Carlo error.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.minimum()
        −4.03
        """
        return formulas.minimum(self.numbers(outcome))

    @_repeatable
    def measure(self, measure: str, outcome: str = "estimate") -> Estimate:
        """A row of the summary, as an estimate that is paired with any other from the same data.

        Parameters
        ----------
        measure : str
            The name of a built-in measure, such as `"bias"`, or of one of the study's own.
        outcome : str, default "estimate"
            The name of an outcome.

        Returns
        -------
        Estimate
            The measure. If this cell does not have it, a `ResultsError` says why. For example,
            where the null hypothesis holds there is a `type_i_error` and no `power`.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, truth=0)
        >>> cell = run(study, jobs=1, quiet=True).at()
        >>> cell.measure("rmse")
        0.983 ± 0.023
        """
        known = self.view.data.measures
        if measure not in known:
            raise Missing(f"The summary has no measure '{measure}'.{hint(measure, known)}")
        if measure in self.manifest.measures and known[measure].of_each_outcome:
            structure = self.structure(outcome)
            if structure.kind != "number" or structure.accompanies:
                raise Missing(f"'{measure}' applies to plain numbers, and '{outcome}' is not one.")
        key = "measure", measure, outcome if known[measure].of_each_outcome else None
        return self.cached(key, partial(self._evaluate, known[measure], outcome))

    def theory(self, measure: str, outcome: str = "estimate") -> float:
        """The value that the study's `theory` declares for a measure.

        Parameters
        ----------
        measure : str
            The name of the measure.
        outcome : str, default "estimate"
            The name of an outcome.

        Returns
        -------
        float
            The declared value, or NaN if there is none.

        Examples
        --------
        >>> from montestudy import Study, run
        >>> study = Study(
        ...     name="known", draw=lambda rng: rng.normal(), methods={"x": float},
        ...     theory=lambda: {"variance": 1},
        ... )
        >>> run(study, jobs=1, quiet=True).at().theory("variance")
        1.0
        """
        return self.view.data.theory(*self.place, outcome, measure)

    # The methods below are not public. The built-in measures are made from them.

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        return self.view.cached((self.place, key), make)

    def only(self, keep: Column) -> "Cell":
        """This cell and its neighbours, with values only in the replicates that `keep` marks."""
        return Cell(Subset(self.view, keep), self.place)

    def centred(self, outcome: str | None = None) -> "Cell":
        """This cell and its neighbours, with errors in place of outcomes whose truth varies."""
        if outcome is not None:
            self.structure(outcome)
        if isinstance(self.view, Centred) or not any(self.view.data.varying_truths):
            return self
        return Cell(self.view.cached("centred", partial(Centred, self.view)), self.place)

    def structure(self, outcome: str) -> outcomes.Outcome:
        """What kind of outcome this is, and what goes with it."""
        if outcome not in self.outcomes:
            main = [o.name for o in self.outcomes.values() if not (o.whole or o.accompanies)]
            nearest = hint(outcome, self.outcomes) if outcome != "estimate" else ""
            nearest = nearest or f" It has: {', '.join(main[:12])}."
            raise Missing(f"The run has no outcome '{outcome}' at {self}.{nearest}")
        self.view.outcomes_read[self.place, outcome] = None
        return self.outcomes[outcome]

    def has_values(self, outcome: str) -> bool:
        """Whether the cell has the outcome, and more of it than an interval."""
        if outcome not in self.outcomes:
            return False
        names = [outcome, *self.outcomes[outcome].parts[:1]]
        return all(self.outcomes[name].kind != "interval" for name in names)

    def numbers(self, outcome: Outcome) -> Column:
        """One number for each replicate. A category has 1 where it was returned."""
        if callable(outcome):
            return self._numbers_from(outcome)
        structure = self.structure(outcome)
        if structure.kind in ("vector", "text"):
            example = f", such as '{structure.parts[0]}'" if structure.parts else ""
            raise Missing(f"'{outcome}' is a {structure.kind}. Name one part of it{example}.")
        return self._column(outcome)

    def second_moment(self, outcome: str, x: Column) -> Estimate:
        """About the mean of `x`, which is the outcome in all of its replicates or in some."""
        is_whole = x is self.numbers(outcome)
        centre = (self._mean_and_variance(outcome)[0] if is_whole else formulas.mean(x)).value
        return self.cached(("second moment", x), partial(formulas.second_moment, x, centre))

    def mean_square(self, x: Column) -> Estimate:
        return self.cached(("mean square", x), partial(formulas.mean_square, joined(np.square, x)))

    def truth(self, outcome: str) -> float:
        if self.structure(outcome).name not in self.truths:
            raise Missing(f"The run has no truth for '{outcome}' at {self}.")
        return self.truths[outcome]

    def estimated_truth(self, outcome: str) -> Estimate:
        """The truth with its Monte Carlo error, which it has if it was simulated."""
        errors = self.manifest.scenarios[self.place[0]].truth_errors.get(self.place[1], {})
        make = partial(simulated, self.truth(outcome), errors.get(outcome, {}))
        return self.cached(("truth", outcome), make)

    def with_truth_error(
        self, estimate: Estimate, outcome: str, at: Callable[[float], float]
    ) -> Estimate:
        """Add the error of a simulated truth. `at` gives the measure for any value of the truth."""
        if not (truth := self.estimated_truth(outcome)).terms:
            return estimate
        error = formulas.error_from_truth(truth, at)
        is_share = any(term.share for _, term in estimate.terms)
        return replace(estimate + error, bounds=(0.0, 1.0 if is_share else np.inf))

    def companion(self, outcome: str, role: str) -> Column:
        """The column that goes with an outcome in a role, such as "se"."""
        companions = self.structure(outcome).companions
        if role not in companions:
            raise Missing(f"The run has no {role} for '{outcome}' at {self}.")
        return self._column(companions[role])

    def presence(self, outcome: str) -> Column:
        """Finite where the outcome has a usable value: for a vector, in any of its elements."""
        structure = self.structure(outcome)
        if structure.kind == "vector":
            elements = [self.presence(name) for name in structure.parts]
            counts = summed(lambda _, x: np.isfinite(x), elements)
            return joined(lambda count: np.where(count, 0, np.nan), counts)
        if structure.kind == "interval":  # a bound may be infinite
            return derive(lambda lower, _: np.zeros(len(lower)), *self._own_interval(outcome))
        column = self._column(outcome)
        return derive(lambda x: np.zeros(len(x)), column) if structure.kind == "text" else column

    def _column(self, outcome: str) -> Column:
        structure = self.structure(outcome)
        if structure.kind == "vector":
            return joined(lambda *x: np.column_stack(x), *map(self._column, structure.parts))
        if structure.kind == "interval":
            raise Missing(f"'{outcome}' has an interval at {self}, but no point estimate.")
        if structure.kind == "wald":
            return self.wald_p_values(str(structure.accompanies))
        if structure.kind == "category":
            texts = self.view.column(self.place, str(structure.whole))
            return self.cached(
                outcome, partial(derive, lambda texts: texts == structure.label, texts)
            )
        return self.view.column(self.place, outcome)

    def _losses(self, outcome: str, better: Better, shift: float) -> Column:
        """A loss for each replicate, of which less is better."""
        if isinstance(better, str):
            return joined(np.negative if better == "higher" else np.positive, self.numbers(outcome))
        cell = self.centred(outcome) if better is None else self
        target = cell.truth(outcome) + shift if better is None else better
        return joined(lambda x: np.abs(x - target), cell.numbers(outcome))

    def _mean_and_variance(self, outcome: Outcome) -> tuple[Estimate, Estimate]:
        if callable(outcome):  # its column is held whole in memory, so it is not cached
            return self._moments_of_function(outcome)
        return self.cached(("moments", outcome), partial(self._moments_of_outcome, outcome))

    def _moments_of_outcome(self, outcome: str) -> tuple[Estimate, Estimate]:
        mean, variance = formulas.mean_and_variance(self.numbers(outcome))
        structure = self.structure(outcome)
        if structure.is_boolean or structure.kind == "category":
            return formulas.of_events(mean), variance
        return mean, variance

    # Replicates with no value

    def _replicates_used(self, estimate: Estimate) -> Column | None:
        """True for each replicate that an estimate rests on, or None if that is not known."""
        origin, marks = self.view.origin(self.place), []
        for _, term in estimate.terms:
            if term.form == "each":
                is_own = term.column.origin == origin
                marks += [joined(np.isfinite, term.column)] if is_own else []
            elif term.form == "outside":
                continue
            elif term.resampled_from is None:
                return None
            else:
                marks.append(term.resampled_from)
        return joined(lambda *used: np.any(used, axis=0), *marks) if marks else None

    def _counting_failures(self, estimate: Estimate, outcome: Outcome) -> Estimate:
        """It is no failure if a function of outcomes, or a vector's labels, leave a value out."""
        if callable(outcome):
            names = required_parameters(outcome)
        else:
            names = [outcome] if self._is_optional(outcome) else []
        if not names:
            return estimate
        most = self.reps - joined(lambda *x: np.sum(x, axis=0), *map(self._succeeded, names)).count
        return estimate.with_influences(
            lambda term: replace(term, n_failed=min(term.n_failed, most))
        )

    def _succeeded(self, outcome: str) -> Column:
        """Finite where the method did not fail to give the outcome."""
        whole = self.outcomes[outcome].whole
        return self.presence(str(whole) if self._is_optional(outcome) else outcome)

    def _is_optional(self, outcome: str) -> bool:
        """Whether it is an element of a vector whose labels vary, as after variable selection."""
        whole = self.outcomes[outcome].whole if outcome in self.outcomes else None
        return whole is not None and self._has_varying_labels(whole)

    # Control variates

    def adjusted(self, average: Estimate, of: Outcome = "") -> Estimate:
        """An average adjusted by the cell's control variates, unless it is `of` one of them."""
        if not self.controls or (isinstance(of, str) and of in self.controls):
            return average
        has_exclusions = bool(np.any(self.view.data.exclusion_codes.get(self.place, 0)))
        adjust = partial(formulas.adjusted_by_controls, average, self.controls, has_exclusions)
        return self.cached(average, adjust)

    @cached_property
    def controls(self) -> dict[str, formulas.Control]:
        if not (count := self.view.data.n_controls):
            return {}
        if isinstance(self.view, Centred):
            return Cell(self.view.parent, self.place).controls
        z = -NormalDist().inv_cdf(formulas.CONTROL_FALSE_ALARM / count / 2)
        known = self.manifest.scenarios[self.place[0]].controls.get(self.place[1], {})
        return {
            name: formulas.control(self.numbers(name), mean, z, name in self.manifest.refuted)
            for name, mean in known.items()
        }

    # The intervals and tests that a method reports

    def interval(self, outcome: str) -> tuple[Column, Column]:
        """The method's own bounds, or else estimate ± critical value × se."""
        if isinstance(self.view, Centred):
            lower, upper = Cell(self.view.parent, self.place).interval(outcome)
            if "truth" not in self.structure(outcome).companions:
                return lower, upper
            truths = self.companion(outcome, "truth")
            return joined(np.subtract, lower, truths), joined(np.subtract, upper, truths)
        return (
            self.with_fallbacks(lambda cell: cell._own_interval(outcome)[0]),
            self.with_fallbacks(lambda cell: cell._own_interval(outcome)[1]),
        )

    def covers(self, outcome: str, value: float) -> Column:
        """1 where the interval holds the value, and 0 where it does not."""
        bounds = self.interval(outcome)
        return derive(lambda lower, upper: (lower <= value) & (value <= upper), *bounds)

    def wald_p_values(self, outcome: str) -> Column:
        make = partial(formulas.wald_p_values, *self._wald_inputs(outcome), self.manifest.null)
        return self.cached(("p-values", outcome), make)

    def with_fallbacks(self, column_of: Callable[["Cell"], Column]) -> Column:
        """`column_of` this cell or, in a replicate taken from another method, of that one's cell.

        So a fallback brings its own kind of interval or test.
        """
        column = column_of(self)
        if (codes := self.view.data.exclusion_codes.get(self.place)) is None:
            return column
        for _, source, _ in exclusions.by_status(self.manifest, codes):
            if source is None:
                continue
            try:
                fallback = column_of(Cell(self.view, (self.place[0], source)))
            except Missing:
                fallback = joined(lambda x: x * np.nan, column)
            is_replaced = codes == exclusions.fallback_code(self.manifest, source)
            column = joined(np.where, Column.of(is_replaced, column.origin), fallback, column)
        return column

    def _own_interval(self, outcome: str) -> tuple[Column, Column]:
        roles = self.structure(outcome).companions
        if "lower" in roles and "upper" in roles:
            return self.companion(outcome, "lower"), self.companion(outcome, "upper")
        make = partial(formulas.wald_interval, *self._wald_inputs(outcome), self.manifest.level)
        return self.cached(("interval", outcome), make)

    def _wald_inputs(self, outcome: str) -> tuple[Column, Column, Column | None]:
        """The estimates, their standard errors, and their degrees of freedom if there are any."""
        has_df = "df" in self.structure(outcome).companions
        x, se = self.numbers(outcome), self.companion(outcome, "se")
        return x, se, self.companion(outcome, "df") if has_df else None

    # Functions of outcomes

    def _function(self, function: Callable[..., Any]) -> Column:
        if not (names := required_parameters(function)):
            return Column.of(np.array(function(), dtype=float), self.view.origin(self.place))
        may_have_gaps = [self._has_varying_labels(name) for name in names]

        def apply(*arguments: np.ndarray) -> Any:
            copies = {name: np.array(x) for name, x in zip(names, arguments, strict=True)}
            values = np.array(function(**copies), dtype=float)
            for x, allows_gaps in zip(arguments, may_have_gaps, strict=True):
                gaps = columns.is_missing(x).reshape(len(x), -1)
                values[gaps.all(axis=1) if allows_gaps else gaps.any(axis=1)] = np.nan
            return values

        return joined(apply, *map(self._column, names))

    def _has_varying_labels(self, outcome: str) -> bool:
        return bool(self.labels(outcome)) and not self.structure(outcome).has_fixed_labels

    def _numbers_from(self, function: Callable[..., Any]) -> Column:
        """A function may need all replicates at once, so it gets chunks only after a trial."""
        column, size = self._function(function), columns.CHUNK
        if column.length > WHOLE_CHUNKS * size:
            chunked = np.concatenate(list(column.chunks(2 * size)))
            if chunked.ndim == 1 and np.array_equal(chunked, column.head(2 * size), equal_nan=True):
                return column
        values = column.head(column.length)
        if values.shape != (column.length,):
            raise ResultsError("A function of outcomes must give one number for each replicate.")
        return Column.of(values, column.origin)

    def _moments_of_function(self, function: Callable[..., Any]) -> tuple[Estimate, Estimate]:
        """The first replicates show whether the function gives events, and how it is rounded."""
        mean, variance = formulas.mean_and_variance(self.numbers(function))
        sample = {
            name: np.array(self._column(name).read(0, min(self.reps, 100)))
            for name in required_parameters(function)
        }
        with np.errstate(all="ignore"), suppress(Exception):  # it may need all the replicates
            if np.asarray(function(**sample)).dtype == bool:
                return formulas.of_events(mean), variance
        if variance.value == 0 and any(self.structure(name).is_boolean for name in sample):
            return formulas.of_unseen_events(mean), variance
        sizes = (
            np.abs(x[np.isfinite(x)]).max(initial=0) for x in sample.values() if x.dtype == float
        )
        return formulas.with_fields(mean, scale=max([*sizes, mean.terms[0][1].scale])), variance

    # Measures, whose MCSE comes from a formula or else from the bootstrap

    def _evaluate(self, measure: Measure, outcome: str) -> Estimate:
        earlier, self.view.values_were_read = self.view.values_were_read, False
        try:
            returned = measure(self, outcome)
            has_formula = isinstance(returned, Estimate) and not self.view.values_were_read
        finally:
            self.view.values_were_read = earlier
        if has_formula:
            return replace(returned, recipe=())  # it is cached, and a recipe holds the cache
        if isinstance(self.view, Resample):  # only its value is wanted
            return Estimate(_number(returned))
        return self._bootstrap(measure, outcome, _number(returned))

    def _bootstrap(self, measure: Measure, outcome: str, value: float) -> Estimate:
        """The statistic is given every replicate, even one with no value."""
        deviations = np.empty(RESAMPLES)
        for number in range(RESAMPLES):
            view = Resample(self.view, partial(resampled_rows, number=number))
            deviations[number] = _number(measure(Cell(view, self.place), outcome)) - value
        note = AT_AN_EDGE if 0.5 < np.mean(deviations == 0) < 1 else None
        if np.isfinite(value) and not np.isfinite(deviations).all():
            note = SOME_FAIL
        used = view.first_outcome_read
        if used in self.outcomes and self.presence(used).count < self.reps:
            note = note or (WITH_GAPS if np.isfinite(value) else LOST_TO_GAPS)
        with np.errstate(all="ignore"):
            mcse = deviations.std(ddof=1) if self.reps > 1 else np.nan
        column = Column.of(deviations, self.view.origin(self.place))
        gaps = self._gaps_of_bootstrap(measure, outcome, view.outcomes_read)
        return formulas.statistic(
            value, self.reps, column, mcse, form="resampled", note=note, **gaps
        )

    def _gaps_of_bootstrap(
        self, measure: Measure, outcome: str, read: Collection[tuple[Place, str]]
    ) -> dict[str, Any]:
        """The failures behind a statistic, and its replicates if it leaves the others out.

        It does so if blanking them and removing them come to the same, as for `np.nanmean`.
        """
        if not read:
            return {}
        cells = [(Cell(self.view, place), name) for place, name in read]
        n_failed = max(cell.reps - cell._succeeded(name).count for cell, name in cells)
        present = (cell.presence(name) for cell, name in cells)
        complete = joined(lambda *x: np.isfinite(x).all(axis=0), *present)
        if not all(chunk.all() for chunk in complete.chunks()):
            removed = Resample(self.view, lambda *_: np.flatnonzero(complete.whole))
            blanked = Resample(Subset(self.view, complete), lambda _, length: np.arange(length))
            try:
                a, b = (_number(measure(Cell(x, self.place), outcome)) for x in (removed, blanked))
            except (ValueError, IndexError, ZeroDivisionError):  # as of an empty array
                a = b = np.nan
            if not np.isclose(a, b, rtol=1e-9, atol=1e-15):
                return {"n_failed": n_failed}
        return {"n_failed": n_failed, "resampled_from": complete}


def required_parameters(function: Callable[..., Any]) -> list[str]:
    """The parameters with no default, by which a user's function names what it needs."""
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.default is parameter.empty]


def _number(returned: Any) -> float:
    if isinstance(returned, Estimate):
        return returned.value
    if not (isinstance(returned, Real | np.bool_) or getattr(returned, "shape", None) == ()):
        raise TypeError(f"it returned {returned!r:.60}, not one number or an Estimate")
    return float(returned)
