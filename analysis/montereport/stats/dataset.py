"""The replicates of a run, wherever they are kept, and the ways of looking at them."""

import json
import math
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from montereport.stats import resampling
from montereport.stats.columns import Column, Origin, joined
from montereport.stats.measures import Measure
from montereport.tables.exceptions import Missing, ResultsError, hint
from montereport.tables.manifest import Manifest, Place

T = TypeVar("T")
Read = Callable[[int, str, str, int, int], np.ndarray]  # a place, a column, start and stop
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

    def find(self, where: Mapping[str, Any]) -> list[Place]:
        """The cells with the given levels and method. A list or tuple allows any of its items."""
        manifest = self.manifest
        allowed = {k: v if isinstance(v, list | tuple) else [v] for k, v in where.items()}
        self.strays |= dict.fromkeys(self._unknown(allowed))
        methods = allowed.pop("method", manifest.methods)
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

    def one(self, where: Mapping[str, Any]) -> Place:
        found = self.find(where)
        if len(found) == 1:
            return found[0]
        asked = ", ".join(f"{name}={level}" for name, level in where.items())
        if found:
            raise Missing(f"The run has {len(found)} cells, not one, at {asked}.")
        causes = self._unknown({name: [level] for name, level in where.items()})
        raise Missing(" ".join([f"The run has no results at {asked}.", *causes]))

    def origin(self, index: int, method: str) -> Origin:
        manifest, levels = self.manifest, self.manifest.scenarios[index].levels
        own = [level for name, level in levels.items() if name not in manifest.shared]
        stream = [manifest.name, manifest.seed, own, "" if manifest.is_paired else method]
        return Origin(json.dumps(stream), levels | {"method": method})

    def _unknown(self, allowed: Mapping[str, Any]) -> list[str]:
        known = self.manifest.factors | {"method": self.manifest.methods}
        for name in allowed.keys() - known.keys():
            raise ResultsError(
                f"'{name}' is not a factor of {self.manifest.name}.{hint(name, known)}"
            )
        return [
            f"There is no {name} {level!r}.{hint(level, known[name])}"
            for name, levels in allowed.items()
            for level in levels
            if level not in known[name]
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

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def origin(self, place: Place) -> Origin:
        return self.once(place, partial(self.data.origin, *place))

    def length(self, place: Place) -> int:
        return self.data.manifest.scenarios[place[0]].reps

    def column(self, place: Place, name: str) -> Column:
        return self.once((place, name), partial(self._column, place, name))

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
