"""What cells are made from: the replicates of a run, its measures, and views of the replicates."""

import copy
import inspect
import json
import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Protocol, TypeVar

import numpy as np

from montereport.errors import Missing, ResultsError, hint
from montereport.io import exclusions
from montereport.io.exclusions import Codes, Read
from montereport.io.manifest import Better, Manifest, Place
from montereport.io.outcomes import Outcome
from montereport.io.ranges import Interval
from montereport.stats.columns import CHUNK, Column, Origin, joined
from montereport.stats.rounding import level_meant

MOST_CACHED = 2**20  # the values that the columns of one view may cache between them

T = TypeVar("T")
Theory = Callable[[int, str, str, str], float]  # of a scenario, a method, an outcome and a measure


def no_theory(index: int, method: str, outcome: str, measure: str) -> float:
    return math.nan


@dataclass(frozen=True)
class Measure:
    """A performance measure, with the words and the direction by which reports present it.

    Pass your own to `Study(measures={name: ...})`. They become rows of the summary and the
    contrasts, and serve in `main`, `theory`, claims, figures and reports as the built-in ones do.
    A bare function may stand in place of a `Measure`.

    Parameters
    ----------
    function : callable
        `function(cell)` takes a `Cell`. If it returns an `Estimate`, the MCSE follows by the delta
        method. If it returns a plain number or calls `cell.values`, the MCSE is the standard
        deviation over 200 bootstrap resamples. A function that also names `outcome` is applied to
        each number that the methods return, except standard errors and other companions. A cell
        that lacks what the function asks for gets no row.
    label : str, optional
        What reports call the measure. By default it is its name.
    better : {"lower", "higher"} or float, optional
        The direction that is better, or the number that a perfect method would give.
    meaning : str, optional
        A phrase for captions and for the report's glossary.

    Examples
    --------
    >>> from montestudy import Measure, Study, run
    >>> worst = Measure(lambda cell: cell.quantile(0.99), label="worst case", better="lower")
    >>> study = Study(name="own", draw=lambda rng: rng.normal(), methods={"x": float})
    >>> run(study.replace(measures={"worst": worst}), jobs=1, quiet=True).at().measure("worst")
    2.30 ± 0.09
    """

    function: Callable[..., Any]
    _: KW_ONLY
    label: str = ""
    better: Better = None
    meaning: str = ""

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ResultsError(f"A measure is a function of a cell, not {self.function!r:.60}.")
        is_number = isinstance(self.better, Real) and not isinstance(self.better, bool)
        is_target = is_number and math.isfinite(self.target or 0)
        if not (is_target or self.better in (None, "lower", "higher")):
            raise ResultsError(f'better is "lower", "higher" or a target, not {self.better!r}.')

    @cached_property
    def of_each_outcome(self) -> bool:
        return "outcome" in inspect.signature(self.function).parameters

    @property
    def target(self) -> float | None:
        return None if self.better is None or isinstance(self.better, str) else float(self.better)

    def __call__(self, cell: Any, outcome: str = "estimate") -> Any:
        return self.function(cell, outcome=outcome) if self.of_each_outcome else self.function(cell)


class SourceColumns(Protocol):
    """The columns of the table that another tool made, which a rule to exclude may name."""

    @property
    def names(self) -> Collection[str]: ...

    def has(self, name: str) -> bool: ...

    def read(self, place: Place, name: str) -> np.ndarray: ...


class Dataset:
    """The replicates of a run. `read` takes them from its table or from its store."""

    def __init__(
        self,
        manifest: Manifest,
        read: Read,
        measures: Mapping[str, Measure],
        theory: Theory = no_theory,
    ):
        self.manifest, self.read, self.measures, self.theory = manifest, read, measures, theory
        self.structures = [
            {outcome.name: outcome for outcome in structure} for structure in manifest.structures
        ]
        self.unknown_levels: dict[str, None] = {}  # a message for each that `find` was asked for
        self.exclusion_codes: Codes = {}
        self.methods_shown = {method for _, method in manifest.shown or ()} or {*manifest.methods}
        self.source: SourceColumns | None = None
        self._read_raw = read
        self.n_controls = sum(
            len(means) for scenario in manifest.scenarios for means in scenario.controls.values()
        )

    def without_controls(self) -> "Dataset":
        """The same replicates, with no average adjusted by control variates."""
        data = copy.copy(self)
        data.n_controls = 0
        return data

    def with_exclusions(self, codes: Codes) -> "Dataset":
        """The same replicates, with these exclusions in place of any earlier ones."""
        data = copy.copy(self)
        data.exclusion_codes = codes
        data.read = self._read_raw
        if codes:
            data.read = exclusions.reader(self.manifest, self._read_raw, codes)
        return data

    def showing(self, places: Collection[Place]) -> "Dataset":
        """The same replicates, of which a view shows only these cells."""
        data = copy.copy(self)
        data.methods_shown = {method for _, method in places}
        return data

    def outcomes_at(self, place: Place) -> dict[str, Outcome]:
        return self.structures[self.manifest.scenarios[place[0]].structure[place[1]]]

    def find(self, where: Mapping[str, Any]) -> list[Place]:
        """The cells with the given levels and method."""
        manifest = self.manifest
        if "scenario" in where and "scenario" not in self._levels:
            others = {name: given for name, given in where.items() if name != "scenario"}
            numbers, wanted = manifest.numbers(), np.ravel(where["scenario"]).tolist()
            return [place for place in self.find(others) if numbers[place[0]] in wanted]
        allowed = {name: self._levels_meant(name, given) for name, given in where.items()}
        self.unknown_levels |= dict.fromkeys(self._describe_unknown(allowed))
        methods = self._methods(allowed)
        allowed = {name: levels for name, levels in allowed.items() if name in manifest.factors}
        candidates: Any = range(len(manifest.scenarios))
        if len(allowed) == len(manifest.factors) and all(len(v) == 1 for v in allowed.values()):
            index = self._indices.get(tuple(allowed[name][0] for name in manifest.factors))
            candidates = [] if index is None else [index]
        return [
            (index, method)
            for index in candidates
            if all(manifest.scenarios[index].levels[name] in allowed[name] for name in allowed)
            for method in manifest.methods
            if method in methods and method not in manifest.scenarios[index].skips
        ]

    def one(self, where: Mapping[str, Any], among: Collection[Place] | None = None) -> Place:
        """The only cell with the given levels and method."""
        places = [place for place in self.find(where) if among is None or place in among]
        if len(places) == 1:
            return places[0]
        asked = ", ".join(f"{name}={level}" for name, level in where.items())
        if places:
            raise Missing(f"The run has {len(places)} cells, not one, at {asked}.")
        known = {name: [x] for name, x in where.items() if name in self._levels}
        causes = self._describe_unknown(known)
        raise Missing(" ".join([f"The run has no results at {asked}.", *causes]))

    def neighbours(self, index: int, method: str) -> list[int]:
        """The scenarios that have the method, and differ from this one in a single factor."""
        manifest, neighbours = self.manifest, []
        for factor, levels in manifest.factors.items():
            for level in levels:
                changed = manifest.scenarios[index].levels | {factor: level}
                k = self._indices.get(tuple(changed[name] for name in manifest.factors))
                if k is not None and k != index and method not in manifest.scenarios[k].skips:
                    neighbours.append(k)
        return neighbours

    def origin(self, index: int, method: str) -> Origin:
        """Cells have the same stream if they saw the same random numbers, and so are paired."""
        manifest, levels = self.manifest, self.manifest.scenarios[index].levels
        unshared = [level for name, level in levels.items() if name not in manifest.shared]
        stream = [manifest.name, manifest.seed, unshared, "" if manifest.is_paired else method]
        return Origin(json.dumps(stream), levels | {"method": method})

    def _levels_meant(self, name: str, given: Any) -> list[Any]:
        """One level, any of a list, or those in a range. For a factor of a space, a pair is one."""
        known = self._levels.get(name, {})
        is_pair = isinstance(given, tuple) and len(given) == 2
        if is_pair and name in self.manifest.ranges and all(isinstance(x, Real) for x in given):
            given = Interval(float(min(given)), float(max(given)))
        if isinstance(given, Interval):
            return [level for level in known if level in given]
        return [
            level_meant(x, known) for x in (given if isinstance(given, list | tuple) else [given])
        ]

    def _methods(self, allowed: Mapping[str, Any]) -> list[str]:
        """The allowed methods. A family stands for the members that the parameters pick."""
        methods = []
        for method in self.manifest.methods:
            variant = self.manifest.variant(method)
            is_named = not {method, variant.family}.isdisjoint(allowed.get("method", [method]))
            if is_named and all(x in allowed.get(name, [x]) for name, x in variant.levels.items()):
                methods.append(method)
        return methods

    def _describe_unknown(self, allowed: Mapping[str, Any]) -> list[str]:
        """A message for each level that the run lacks. An unknown factor is an error."""
        known = self._levels
        asked = allowed.get("method", ())
        if asked and known["method"].keys().isdisjoint(asked):
            allowed = {"method": asked}  # say nothing of an absent method's parameters
        for name in allowed.keys() - known.keys():
            raise ResultsError(
                f"'{name}' is not a factor of {self.manifest.name}.{hint(name, known)}"
            )
        return [
            f"There is no {name} {level!r}.{hint(level, known[name])}"
            for name, levels in allowed.items()
            for level in levels
            if not (isinstance(level, Hashable) and level in known[name])
        ]

    @cached_property
    def _levels(self) -> dict[str, dict[Any, None]]:
        manifest = self.manifest
        families = dict.fromkeys(variant.family for variant in manifest.variants.values())
        known = manifest.factors | manifest.parameters | {"method": [*manifest.methods, *families]}
        return {name: dict.fromkeys(levels) for name, levels in known.items()}

    @cached_property
    def varying_truths(self) -> list[dict[str, float]]:
        """For each structure, the outcomes whose truth varies, and is 0 in a `Centred` view."""
        return [
            {name: 0.0 for name, outcome in outcomes.items() if "truth" in outcome.companions}
            for outcomes in self.structures
        ]

    @cached_property
    def _indices(self) -> dict[tuple[Any, ...], int]:
        scenarios, factors = self.manifest.scenarios, self.manifest.factors
        return {
            tuple(scenario.levels[name] for name in factors): k
            for k, scenario in enumerate(scenarios)
        }


class View:
    """The replicates as a group of related cells sees them.

    This class shows all of them, and its subclasses a subset, the errors or a resample. A view
    caches the columns and estimates of its cells, and is meant for one thread.
    """

    def __init__(self, data: Dataset):
        self.data = data
        self.outcomes_read: dict[tuple[Place, str], None] = {}  # in order
        self.values_were_read = False  # if so, a measure may have done its own arithmetic
        self._cache: dict[Hashable, Any] = {}
        self._cached_values = 0

    @property
    def original(self) -> "View":
        """The view of all replicates from which this one is derived."""
        return self

    @property
    def first_outcome_read(self) -> str:
        """It names the row of a measure of a whole cell."""
        return next((outcome for _, outcome in self.outcomes_read), "")

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def clear(self) -> None:
        """Free its columns now. They refer back to it, so Python would keep them for long."""
        cache, self._cache = self._cache, {}
        for derived in (x for x in cache.values() if isinstance(x, View) and x is not self):
            derived.clear()

    def origin(self, place: Place) -> Origin:
        return self.cached(place, partial(self.data.origin, *place))

    def length(self, place: Place) -> int:
        return self.data.manifest.scenarios[place[0]].reps

    def column(self, place: Place, name: str) -> Column:
        if (place, name) not in self._cache:
            self._cache[place, name] = column = self._column(place, name)
            self._cached_values += min(column.length, CHUNK)
            column.is_caching = self._cached_values <= MOST_CACHED
        return self._cache[place, name]

    def _column(self, place: Place, name: str) -> Column:
        return Column(self.length(place), partial(self.data.read, *place, name), self.origin(place))


class _DerivedView(View):
    def __init__(self, parent: View):
        super().__init__(parent.data)
        self.parent = parent

    @property
    def original(self) -> View:
        return self.parent.original

    def origin(self, place: Place) -> Origin:
        return self.parent.origin(place)

    def length(self, place: Place) -> int:
        return self.parent.length(place)


class Subset(_DerivedView):
    """Only the replicates that `keep` marks have values."""

    def __init__(self, parent: View, keep: Column):
        super().__init__(parent)
        self._keep = keep

    def length(self, place: Place) -> int:
        return min(self.parent.length(place), self._keep.length)

    def _column(self, place: Place, name: str) -> Column:
        return joined(_blank_others, self.parent.column(place, name), self._keep)


class Centred(_DerivedView):
    """An outcome with a truth for each replicate is read as its error, whose truth is 0."""

    def _column(self, place: Place, name: str) -> Column:
        outcome, values = self.data.outcomes_at(place).get(name), self.parent.column(place, name)
        if outcome is None or "truth" not in outcome.companions:
            return values
        return joined(np.subtract, values, self.parent.column(place, outcome.companions["truth"]))


class Resample(_DerivedView):
    """Some replicates in place of all. `rows` chooses them, given a stream and its length."""

    def __init__(self, parent: View, rows: Callable[[str, int], np.ndarray]):
        super().__init__(parent)
        self._choose = rows

    def length(self, place: Place) -> int:
        return len(self._rows(place))

    def _column(self, place: Place, name: str) -> Column:
        values = self.parent.column(place, name).whole
        return Column.of(values[self._rows(place)], self.origin(place))

    def _rows(self, place: Place) -> np.ndarray:
        key = self.origin(place).stream, self.parent.length(place)
        return self.cached(key, partial(self._choose, *key))


def _blank_others(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    blank: Any = None if values.dtype == object else np.nan
    return np.where(keep, values, blank)
