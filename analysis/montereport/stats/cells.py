"""One method in one scenario: its replicates, and estimates from them."""

import inspect
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import cached_property, partial
from numbers import Real
from statistics import NormalDist
from typing import Any, TypeVar

import numpy as np

from montereport.errors import Missing, ResultsError, hint
from montereport.io import exclusions, outcomes
from montereport.io.manifest import Better, Place
from montereport.stats import columns, controls, formulas, resampling, wald
from montereport.stats.columns import Column, derive, joined, summed
from montereport.stats.controls import FALSE_ALARM, Control, control
from montereport.stats.dataset import Centred, Measure, Resample, Some, View
from montereport.stats.estimates import Estimate

T = TypeVar("T")
Outcome = str | Callable[..., Any]

WHOLE_CHUNKS = 16  # a function of outcomes gets longer columns in chunks, if that changes nothing
AT_AN_EDGE = "most resamples give the same value, as for a maximum, so this MCSE is unreliable"
WITH_GAPS = "replicates with no value were not left out for this statistic: it got them as missing"
LOST_TO_GAPS = "some replicates have no value: use np.nanmean and its like"
SOME_FAIL = "the statistic has no value in some resamples, so it has no MCSE"


class Cell:
    """`cell["n"]` is a factor's level, and `cell["method"]` the method.

    An outcome is a name, or a function of outcomes such as `lambda risk, train_loss: ...`.
    """

    def __init__(self, view: View, place: Place):
        self.view, self.place, self.manifest = view, place, view.data.manifest
        scenario, method = self.manifest.scenarios[place[0]], place[1]
        self.levels: dict[str, Any] = scenario.levels | {"method": method}
        self.reps: int = view.length(place)
        self.outcomes = view.data.structures[scenario.structure[method]]
        self.truths = scenario.truth.get(method, {})
        if isinstance(view, Centred):
            self.truths = self.truths | view.data.varying_truths[scenario.structure[method]]

    def __getitem__(self, name: str) -> Any:
        if name not in self.levels and name in self.manifest.parameters:
            return self.manifest.variant(self.place[1]).levels.get(name)
        return self.levels[name]

    def __repr__(self) -> str:
        return ", ".join(f"{name}={level}" for name, level in self.levels.items())

    def but(self, **changes: Any) -> "Cell":
        """The cell that differs from this one in the given levels, method or parameters."""
        variant, within = self.manifest.variant(self.place[1]), {}
        if variant.levels and changes.get("method") not in self.manifest.methods:
            within = {"method": variant.family} | variant.levels
        other = Cell(self.view, self.view.data.one(self.levels | within | changes))
        own = self.manifest.variant(other.place[1]).levels
        for name in changes.keys() - self.levels.keys() - own.keys():
            raise Missing(f"The method {other['method']} has no parameter '{name}'.")
        return other

    def values(self, outcome: Outcome = "estimate", limit: int | None = None) -> np.ndarray:
        """One value (or vector) for each of the first `limit` replicates, NaN where it failed."""
        self.view.gave_values = True
        stop = min(self.reps, limit or self.reps)
        column = self._function(outcome) if callable(outcome) else self._column(outcome)
        return np.array(column.head(stop) if callable(outcome) else column.read(0, stop))

    def labels(self, outcome: str = "estimate") -> list[str]:
        """Those of a vector's columns in `values`, or a text's categories. Empty if it has none."""
        parts = (self.outcomes[name] for name in self.structure(outcome).parts)
        return [part.label for part in parts if part.label is not None]

    def mean(self, outcome: Outcome = "estimate") -> Estimate:
        return self.adjusted(self._mean_and_variance(outcome)[0], outcome)

    def variance(self, outcome: Outcome = "estimate") -> Estimate:
        return self._mean_and_variance(outcome)[1]

    def mse(self, outcome: str = "estimate") -> Estimate:
        """The mean squared distance from the study's truth."""
        if self.structure(outcome).kind == "vector":
            return self.measure("mse", outcome)
        cell = self.centred(outcome)
        x, truth = cell.numbers(outcome), cell.truth(outcome)
        squares = joined(lambda x: (x - truth) ** 2, x)
        return self.adjusted(self.once(("mse", outcome), partial(formulas.mean_square, squares)))

    def quantile(self, p: float, outcome: Outcome = "estimate") -> Estimate:
        if not 0 < p < 1:
            raise ResultsError(f"A quantile's probability lies between 0 and 1, unlike {p!r}.")
        x = self.numbers(outcome)
        return self.once(("quantile", x, p), partial(formulas.quantile, x, p))

    def share_below(self, bound: float, outcome: Outcome = "estimate") -> Estimate:
        x = self.numbers(outcome)
        hits = joined(lambda x: np.where(np.isfinite(x), x <= bound, np.nan), x)
        return self.adjusted(formulas.of_events(formulas.mean(hits)))

    def share_best(
        self, outcome: str = "estimate", better: Better = None, among: Collection[str] = ()
    ) -> Estimate:
        """The share of replicates in which this method does best. Those that tie share the win.

        By default that is as the study's `better` says, or else closest to the truth.
        """
        better = self.manifest.better.get(outcome) if better is None else better
        named = [self["method"], *([among] if isinstance(among, str) else among)]
        where = self.levels | {"method": named if among else self.manifest.methods}
        for name in (name for name in named[1:] if not self.view.data.find({"method": name})):
            raise Missing(f"There is no method '{name}'.{hint(name, self.manifest.methods)}")
        rivals = [Cell(self.view, place) for place in self.view.data.find(where)]
        own, losses = self._loss(outcome, better), []
        for rival in rivals:
            with suppress(Missing):  # it lacks the outcome, or its truth
                losses.append(rival._loss(self.counterpart(outcome, rival), better))
        if len(losses) < 2 or not self.manifest.is_paired:
            raise Missing(f"No other method competes with {self} in '{outcome}' on the same data.")
        return formulas.share_least(own, losses)

    def _loss(self, outcome: str, better: Better) -> Column:
        """Less is better."""
        if isinstance(better, str):
            return joined(np.negative if better == "higher" else np.positive, self.numbers(outcome))
        cell = self.centred(outcome) if better is None else self
        target = cell.truth(outcome) if better is None else better
        return joined(lambda x: np.abs(x - target), cell.numbers(outcome))

    def minimum(self, outcome: Outcome = "estimate") -> Estimate:
        """The least value in this run. It is a fact about the run, so it has no MCSE."""
        return formulas.minimum(self.numbers(outcome))

    def measure(self, measure: str, outcome: str = "estimate") -> Estimate:
        """A row of the summary, paired with any other estimate from the same data."""
        known = self.view.data.measures
        if measure not in known:
            raise Missing(f"The summary has no measure '{measure}'.{hint(measure, known)}")
        if measure in self.manifest.measures and known[measure].of_each_outcome:
            found = self.structure(outcome)
            if found.kind != "number" or found.accompanies:
                raise Missing(f"'{measure}' is a measure of plain numbers, unlike '{outcome}'.")
        key = "measure", measure, outcome if known[measure].of_each_outcome else None
        return self.once(key, partial(self._evaluate, known[measure], outcome))

    def theory(self, measure: str, outcome: str = "estimate") -> float:
        return self.view.data.theory(*self.place, outcome, measure)

    # What measures are made from

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        return self.view.once((self.place, key), make)

    def adjusted(self, average: Estimate, of: Outcome = "") -> Estimate:
        """By the cell's control variates, unless it is `of` one of them."""
        found = self.outcomes.get(of) if isinstance(of, str) else None
        if not self.controls or (found and (found.same_as or found.name) in self.controls):
            return average
        has_gaps = bool(np.any(self.view.data.fates.get(self.place, 0)))
        return self.once(average, partial(controls.adjusted, average, self.controls, has_gaps))

    @cached_property
    def controls(self) -> dict[str, Control]:
        if not (count := self.view.data.controls):
            return {}
        if isinstance(self.view, Centred):
            return Cell(self.view.parent, self.place).controls
        z = -NormalDist().inv_cdf(FALSE_ALARM / count / 2)
        known = self.manifest.scenarios[self.place[0]].controls.get(self.place[1], {})
        return {
            name: control(self.numbers(name), mean, z, name in self.manifest.refuted)
            for name, mean in known.items()
        }

    def counterpart(self, outcome: str, other: "Cell") -> str:
        """The name under which both cells have an outcome. A label counts before a position."""
        ours, theirs = self.structure(outcome).same_as, other.structure(outcome).same_as
        if ours and theirs and ours not in other.outcomes:
            raise Missing(f"The run has no outcome '{ours}' at {other}.")
        return ours if ours and theirs else outcome

    def only(self, keep: Column) -> "Cell":
        """This cell and its neighbours, with values only in the replicates that `keep` marks."""
        return Cell(Some(self.view, keep), self.place)

    def centred(self, outcome: str | None = None) -> "Cell":
        """This cell and its neighbours, with errors in place of outcomes whose truth varies."""
        if outcome is not None:
            self.structure(outcome)
        if isinstance(self.view, Centred) or not any(self.view.data.varying_truths):
            return self
        return Cell(self.view.once("centred", partial(Centred, self.view)), self.place)

    def structure(self, outcome: str) -> outcomes.Outcome:
        if outcome not in self.outcomes:
            main = [o.name for o in self.outcomes.values() if not (o.whole or o.accompanies)]
            nearest = hint(outcome, self.outcomes) if outcome != "estimate" else ""
            nearest = nearest or f" It has: {', '.join(main[:12])}."
            raise Missing(f"The run has no outcome '{outcome}' at {self}.{nearest}")
        self.view.first_read = self.view.first_read or outcome
        return self.outcomes[outcome]

    def numbers(self, outcome: Outcome) -> Column:
        """One number for each replicate. A category has 1 where it was returned."""
        if callable(outcome):
            return self._numbers_from(outcome)
        found = self.structure(outcome)
        if found.kind in ("vector", "text"):
            example = f", such as '{found.parts[0]}'" if found.parts else ""
            raise Missing(f"'{outcome}' is a {found.kind}. Name one part of it{example}.")
        return self._column(outcome)

    def truth(self, outcome: str) -> float:
        if self.structure(outcome).name not in self.truths:
            raise Missing(f"The run has no truth for '{outcome}' at {self}.")
        return self.truths[outcome]

    def companion(self, outcome: str, role: str) -> Column:
        companions = self.structure(outcome).companions
        if role not in companions:
            raise Missing(f"The run has no {role} for '{outcome}' at {self}.")
        return self._column(companions[role])

    def interval(self, outcome: str) -> tuple[Column, Column]:
        """The method's own, or else estimate ± critical value × se, from t if there is a df."""
        if isinstance(self.view, Centred):
            bounds = Cell(self.view.parent, self.place).interval(outcome)
            if "truth" not in self.structure(outcome).companions:
                return bounds
            lower, upper = (
                joined(np.subtract, x, self.companion(outcome, "truth")) for x in bounds
            )
            return lower, upper
        return (
            self.with_stand_ins(lambda cell: cell._own_interval(outcome)[0]),
            self.with_stand_ins(lambda cell: cell._own_interval(outcome)[1]),
        )

    def with_stand_ins(self, column_of: Callable[["Cell"], Column]) -> Column:
        """A replicate that was taken from another method has that method's interval, or test."""
        found, fates = column_of(self), self.view.data.fates.get(self.place, np.empty(0))
        for _, source, _ in exclusions.kinds(self.manifest, fates[fates > 0]):
            try:
                theirs = column_of(Cell(self.view, (self.place[0], str(source))))
            except Missing:
                theirs = joined(lambda x: x * np.nan, found)
            fate = exclusions.fate_from(self.manifest, str(source))
            is_theirs = Column.of(fates == fate, found.origin)
            found = joined(np.where, is_theirs, theirs, found)
        return found

    def wald_p_values(self, outcome: str) -> Column:
        make = partial(wald.p_values, *self._wald(outcome), self.manifest.null)
        return self.once(("p-values", outcome), make)

    def _own_interval(self, outcome: str) -> tuple[Column, Column]:
        roles = self.structure(outcome).companions
        if "lower" in roles and "upper" in roles:
            return self.companion(outcome, "lower"), self.companion(outcome, "upper")
        return self.once(
            ("interval", outcome), lambda: wald.interval(*self._wald(outcome), self.manifest.level)
        )

    def covers(self, outcome: str, value: float) -> Column:
        bounds = self.interval(outcome)
        return derive(lambda lower, upper: (lower <= value) & (value <= upper), *bounds)

    def _wald(self, outcome: str) -> tuple[Column, Column, Column | None]:
        has_df = "df" in self.structure(outcome).companions
        x, se = self.numbers(outcome), self.companion(outcome, "se")
        return x, se, self.companion(outcome, "df") if has_df else None

    def _mean_and_variance(self, outcome: Outcome) -> tuple[Estimate, Estimate]:
        if callable(outcome):  # its column is held whole, so it is not kept
            return self._moments(outcome)
        return self.once(("moments", outcome), partial(self._moments, outcome))

    def _moments(self, outcome: Outcome) -> tuple[Estimate, Estimate]:
        mean, variance = formulas.mean_and_variance(self.numbers(outcome))
        if not callable(outcome):
            found = self.structure(outcome)
            is_event = found.is_boolean or found.kind == "category"
            return formulas.of_events(mean) if is_event else mean, variance
        given = {
            name: np.array(self._column(name).read(0, min(self.reps, 100)))
            for name in _parameters(outcome)
        }
        with np.errstate(all="ignore"), suppress(Exception):  # it may need all the replicates
            if np.asarray(outcome(**given)).dtype == bool:
                return formulas.of_events(mean), variance
        if variance.value == 0 and any(self.structure(name).is_boolean for name in given):
            return formulas.of_unseen_events(mean), variance
        sizes = (
            np.abs(x[np.isfinite(x)]).max(initial=0) for x in given.values() if x.dtype == float
        )
        return formulas.amended(mean, scale=max([*sizes, mean.terms[0][1].scale])), variance

    def _column(self, outcome: str) -> Column:
        found = self.structure(outcome)
        if found.kind == "vector":
            elements = [self.view.column(self.place, name) for name in found.parts]
            return joined(lambda *x: np.column_stack(x), *elements)
        if found.kind == "wald":
            return self.wald_p_values(str(found.accompanies))
        if found.kind == "category":
            texts = self.view.column(self.place, str(found.whole))
            return self.once(outcome, partial(derive, lambda texts: texts == found.label, texts))
        return self.view.column(self.place, outcome)

    def _function(self, function: Callable[..., Any]) -> Column:
        if not (names := _parameters(function)):
            return Column.of(np.array(function(), dtype=float), self.view.origin(self.place))

        def apply(*values: np.ndarray) -> Any:
            given = {name: np.array(x) for name, x in zip(names, values, strict=True)}
            found = np.array(function(**given), dtype=float)
            for x, lacks in zip(values, rules, strict=True):
                found[lacks(columns.is_missing(x).reshape(len(x), -1), axis=1)] = np.nan
            return found

        # Where labels vary, a vector that lacks some elements is still there.
        rules: list[Any] = [np.all if self._has_varying_labels(name) else np.any for name in names]
        return joined(apply, *map(self._column, names))

    def _has_varying_labels(self, outcome: str) -> bool:
        twins = (each.same_as and each.whole == outcome for each in self.outcomes.values())
        return bool(self.labels(outcome)) and not any(twins)

    def _numbers_from(self, function: Callable[..., Any]) -> Column:
        """A function may look at all replicates at once, so it is tried before it gets chunks."""
        column, size = self._function(function), columns.CHUNK
        if column.length > WHOLE_CHUNKS * size:
            apart = np.concatenate(list(column.chunks(2 * size)))
            if apart.ndim == 1 and np.array_equal(apart, column.head(2 * size), equal_nan=True):
                return column
        values = column.head(column.length)
        if values.shape != (column.length,):
            raise ResultsError("A function of outcomes must give one number for each replicate.")
        return Column.of(values, column.origin)

    def _evaluate(self, measure: Measure, outcome: str) -> Estimate:
        earlier, self.view.gave_values = self.view.gave_values, False
        try:
            found = measure(self, outcome)
            has_formula = isinstance(found, Estimate) and not self.view.gave_values
        finally:
            self.view.gave_values = earlier
        if has_formula:
            return found
        if isinstance(self.view, Resample):  # only its value is wanted
            return Estimate(_number(found))
        return self._resampled(measure, outcome, _number(found))

    def _resampled(self, measure: Measure, outcome: str, value: float) -> Estimate:
        """The bootstrap. The statistic is given every replicate, and may use them as it likes."""
        moved = np.empty(resampling.RESAMPLES)
        for number in range(len(moved)):
            view = Resample(self.view, number)
            moved[number] = _number(measure(Cell(view, self.place), outcome)) - value
        note = AT_AN_EDGE if 0.5 < np.mean(moved == 0) < 1 else None
        if np.isfinite(value) and not np.isfinite(moved).all():
            note = SOME_FAIL
        if view.first_read in self.outcomes and self.present(view.first_read).count < self.reps:
            note = note or (WITH_GAPS if np.isfinite(value) else LOST_TO_GAPS)
        with np.errstate(all="ignore"):
            mcse = moved.std(ddof=1) if self.reps > 1 else np.nan
        deviations = Column.of(moved, self.view.origin(self.place))
        return formulas.statistic(value, self.reps, deviations, mcse, form="resampled", note=note)

    def present(self, outcome: str) -> Column:
        """Finite where the outcome has a usable value: for a vector, in any of its elements."""
        found = self.structure(outcome)
        if found.kind == "vector":
            elements = [self.view.column(self.place, name) for name in found.parts]
            counts = summed(lambda _, x: np.isfinite(x), elements)
            return joined(lambda count: np.where(count, 0, np.nan), counts)
        column = self._column(outcome)
        return derive(lambda x: np.zeros(len(x)), column) if found.kind == "text" else column


def _parameters(function: Callable[..., Any]) -> list[str]:
    """The outcomes that a function names."""
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def _number(found: Any) -> float:
    if isinstance(found, Estimate):
        return found.value
    if not (isinstance(found, Real | np.bool_) or getattr(found, "shape", None) == ()):
        raise TypeError(f"it returned {found!r:.60}, not one number or an Estimate")
    return float(found)
