"""The replicates of a run, wherever they are kept, and the ways of looking at them."""

import copy
import inspect
import json
import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from montereport.errors import Missing, ResultsError, hint
from montereport.io import exclusions
from montereport.io.exclusions import Fates, Read
from montereport.io.manifest import Better, Manifest, Place
from montereport.stats import resampling
from montereport.stats.columns import CHUNK, Column, Origin, joined

# What a performance measure is. Ours and a study's own are the same kind of object.


@dataclass(frozen=True)
class Measure:
    """`function(cell)` gives an Estimate, or a plain number whose MCSE is then found by resampling.

    If it names `outcome` too, it is applied to each outcome. `better` is "lower", "higher", or the
    number that a perfect method would give.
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
        if not (math.isfinite(self.target or 0) if is_number else self.better in _SENSES):
            raise ResultsError(f'better is "lower", "higher" or a target, not {self.better!r}.')

    @cached_property
    def of_each_outcome(self) -> bool:
        return "outcome" in inspect.signature(self.function).parameters

    @property
    def target(self) -> float | None:
        return None if self.better is None or isinstance(self.better, str) else float(self.better)

    def __call__(self, cell: Any, outcome: str = "estimate") -> Any:
        return self.function(cell, outcome=outcome) if self.of_each_outcome else self.function(cell)


_SENSES = (None, "lower", "higher")


# The replicates of a run, wherever they are kept, and the ways of looking at them.

MOST_HELD = 2**20  # values in the chunks that the columns of a view remember
T = TypeVar("T")
Theory = Callable[[int, str, str, str], float]  # a place, an outcome and a measure


def no_theory(index: int, method: str, outcome: str, measure: str) -> float:
    return math.nan


class Dataset:
    """What cells are made from: a published table, or the store of a run that is under way."""

    def __init__(
        self,
        manifest: Manifest,
        read: Read,
        measures: Mapping[str, Measure],
        theory: Theory = no_theory,
    ):
        self.manifest, self.read, self.measures, self.theory = manifest, read, measures, theory
        self.structures = [{each.name: each for each in found} for found in manifest.structures]
        self.strays: dict[str, None] = {}  # remarks on levels that were asked for in vain
        self.fates: Fates = {}
        self._raw = read
        self.controls = sum(len(x) for each in manifest.scenarios for x in each.controls.values())

    def without_controls(self) -> "Dataset":
        data = copy.copy(self)
        data.controls = 0
        return data

    def with_fates(self, fates: Fates) -> "Dataset":
        """The same replicates, of which these are left out or replaced, and no others."""
        data = copy.copy(self)
        data.fates = fates
        data.read = exclusions.applied(self.manifest, self._raw, fates) if fates else self._raw
        return data

    def find(self, where: Mapping[str, Any]) -> list[Place]:
        """The cells with the given levels and method. A list or tuple allows any of its items."""
        manifest = self.manifest
        allowed = {k: v if isinstance(v, list | tuple) else [v] for k, v in where.items()}
        self.strays |= dict.fromkeys(self._unknown(allowed))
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
        found = [place for place in self.find(where) if among is None or place in among]
        if len(found) == 1:
            return found[0]
        asked = ", ".join(f"{name}={level}" for name, level in where.items())
        if found:
            raise Missing(f"The run has {len(found)} cells, not one, at {asked}.")
        causes = self._unknown({name: [level] for name, level in where.items()})
        raise Missing(" ".join([f"The run has no results at {asked}.", *causes]))

    def neighbours(self, index: int, method: str) -> list[int]:
        """The scenarios that have the method, and differ from this one in a single factor."""
        manifest, levels = self.manifest, self.manifest.scenarios[index].levels
        others = (levels | {name: x} for name, every in manifest.factors.items() for x in every)
        found = (
            self._indices.get(tuple(each[name] for name in manifest.factors)) for each in others
        )
        nearby = (k for k in found if k is not None and k != index)
        return [k for k in nearby if method not in manifest.scenarios[k].skips]

    def origin(self, index: int, method: str) -> Origin:
        manifest, levels = self.manifest, self.manifest.scenarios[index].levels
        own = [level for name, level in levels.items() if name not in manifest.shared]
        stream = [manifest.name, manifest.seed, own, "" if manifest.is_paired else method]
        return Origin(json.dumps(stream), levels | {"method": method})

    def _methods(self, allowed: Mapping[str, Any]) -> list[str]:
        """The name of a family stands for its members. A parameter picks only within families."""
        found = []
        for method in self.manifest.methods:
            variant = self.manifest.variant(method)
            is_named = not {method, variant.family}.isdisjoint(allowed.get("method", [method]))
            if is_named and all(x in allowed.get(name, [x]) for name, x in variant.levels.items()):
                found.append(method)
        return found

    def _unknown(self, allowed: Mapping[str, Any]) -> list[str]:
        known = self._levels
        asked = allowed.get("method", ())
        if asked and known["method"].keys().isdisjoint(asked):
            allowed = {"method": asked}  # its parameters are absent with it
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
        families = dict.fromkeys(each.family for each in manifest.variants.values())
        known = manifest.factors | manifest.parameters | {"method": [*manifest.methods, *families]}
        return {name: dict.fromkeys(levels) for name, levels in known.items()}

    @cached_property
    def varying_truths(self) -> list[dict[str, float]]:
        """For each structure, the outcomes whose truth varies, and is 0 in a `Centred` view."""
        return [
            {name: 0.0 for name, each in found.items() if "truth" in each.companions}
            for found in self.structures
        ]

    @cached_property
    def _indices(self) -> dict[tuple[Any, ...], int]:
        scenarios, factors = self.manifest.scenarios, self.manifest.factors
        return {tuple(each.levels[name] for name in factors): k for k, each in enumerate(scenarios)}


class View:
    """The replicates as a family of cells sees them: all, some, or a resample.

    It keeps the columns and estimates of those cells, and is meant for one thread.
    """

    def __init__(self, data: Dataset):
        self.data = data
        self.first_read = ""  # the outcome
        self.gave_values = False  # so a measure may have done its own arithmetic
        self._kept: dict[Hashable, Any] = {}
        self._held = 0

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def origin(self, place: Place) -> Origin:
        return self.once(place, partial(self.data.origin, *place))

    def length(self, place: Place) -> int:
        return self.data.manifest.scenarios[place[0]].reps

    def column(self, place: Place, name: str) -> Column:
        if (place, name) not in self._kept:
            self._kept[place, name] = column = self._column(place, name)
            self._held += min(column.length, CHUNK)
            column.remembers = self._held <= MOST_HELD
        return self._kept[place, name]

    def _column(self, place: Place, name: str) -> Column:
        return Column(self.length(place), partial(self.data.read, *place, name), self.origin(place))


class Some(View):
    """Only the replicates that `keep` marks have values."""

    def __init__(self, parent: View, keep: Column):
        super().__init__(parent.data)
        self._parent, self._keep = parent, keep

    def length(self, place: Place) -> int:
        return min(self._parent.length(place), self._keep.length)

    def _column(self, place: Place, name: str) -> Column:
        return joined(_blank_others, self._parent.column(place, name), self._keep)


class Centred(View):
    """An outcome with a truth for each replicate is read as its error, whose truth is 0."""

    def __init__(self, parent: View):
        super().__init__(parent.data)
        self.parent = parent

    def origin(self, place: Place) -> Origin:
        return self.parent.origin(place)

    def length(self, place: Place) -> int:
        return self.parent.length(place)

    def _column(self, place: Place, name: str) -> Column:
        outcomes = self.data.structures[self.data.manifest.scenarios[place[0]].structure[place[1]]]
        values = self.parent.column(place, name)
        if name not in outcomes or "truth" not in outcomes[name].companions:
            return values
        truths = self.parent.column(place, outcomes[name].companions["truth"])
        return joined(np.subtract, values, truths)


class Resample(View):
    def __init__(self, parent: View, number: int):
        super().__init__(parent.data)
        self._parent, self._number = parent, number

    def origin(self, place: Place) -> Origin:
        return self._parent.origin(place)

    def length(self, place: Place) -> int:
        return len(self._rows(place))

    def _column(self, place: Place, name: str) -> Column:
        values = self._parent.column(place, name).whole
        return Column.of(values[self._rows(place)], self.origin(place))

    def _rows(self, place: Place) -> np.ndarray:
        key = self.origin(place).stream, self._parent.length(place)
        return self.once(key, partial(resampling.rows, *key, self._number))


def _blank_others(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    blank: Any = None if values.dtype == object else np.nan
    return np.where(keep, values, blank)
