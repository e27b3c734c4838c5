"""Read the true values that a study declares: a number, a function, or a dict of either."""

import inspect
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from montestudy.engine.calls import adapt, where
from montestudy.engine.study import Study
from montestudy.errors import InputError, unknown


class Truth:
    """The true value of each outcome that has one, from the forms that a study may declare."""

    def __init__(self, study: Study, outcomes: Mapping[str, list[str]], vectors: Sequence[str]):
        self._study, self._vectors = study, vectors
        self._returned = {name for names in outcomes.values() for name in names}
        self._offered = [*study.factors, "method", "outcome"]

    def check_keys(self) -> None:
        """Catch a misspelt key. Only a run of the whole design returns every outcome."""
        known = [*self._study.methods, *sorted(self._returned), *self._vectors]
        for key in self._study.truth if isinstance(self._study.truth, Mapping) else ():
            if key not in known:
                raise unknown("method or outcome in truth", key, known)

    def __call__(
        self, levels: dict[str, Any], method: str, outcomes: list[str]
    ) -> dict[str, float]:
        vectors = [name for name in self._vectors if f"{name}_1" in outcomes]
        scalars = [name for name in outcomes if name.rpartition("_")[0] not in vectors]
        names = scalars + vectors
        found: dict[str, float] = {}
        for name in names:
            is_main = name == "estimate" or (names == [name] and name != "p_value")
            at = levels | {"method": method, "outcome": name}
            value = self._resolve(self._study.truth, at, is_main)
            if value is not None:
                elements = [o for o in outcomes if o.rpartition("_")[0] == name and name in vectors]
                found |= _spread(value, elements or [name], self._study.truth)
        return found

    def _resolve(self, truth: Any, at: dict[str, Any], applies: bool) -> Any:
        """`applies` says whether a bare number is meant for this outcome."""
        if callable(truth):
            applies |= "outcome" in inspect.signature(truth).parameters
            return self._resolve(adapt(truth, self._offered, "truth")(at), at, applies)
        if not isinstance(truth, Mapping):
            return truth if applies else None
        if at["method"] in truth:
            return self._resolve(truth[at["method"]], at, applies)
        return self._resolve(truth.get(at["outcome"]), at, True)


def _spread(value: Any, names: list[str], declared: Any) -> dict[str, float]:
    if isinstance(value, Real) or np.asarray(value).dtype.kind in "fiu":
        values = np.asarray(value, dtype=float).ravel()
        if len(values) in (1, len(names)):
            pairs = zip(names, np.broadcast_to(values, len(names)), strict=True)
            return {name: float(number) for name, number in pairs if np.isfinite(number)}
    wanted = "a number" if len(names) == 1 else f"{len(names)} numbers"
    at = where(declared) if callable(declared) else ""
    raise InputError(f"{at}the truth of '{names[0]}' must be {wanted}, not {value!r:.80}.")
