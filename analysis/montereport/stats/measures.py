"""What a performance measure is. Ours and a study's own are the same kind of object."""

import inspect
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from montereport.tables.exceptions import ResultsError
from montereport.tables.manifest import Better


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
