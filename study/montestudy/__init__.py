"""Monte Carlo simulation studies with standard errors, verdicts and generated reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from montereport.cells import Cell
    from montereport.claims import Check, Claims, above, below, equals
    from montereport.estimates import Estimate, slope
    from montereport.results import Results
    from montestudy.api import compare, load, prune, replay, report, run, status, summarise
    from montestudy.engine.design import grid
    from montestudy.engine.study import Study
    from montestudy.errors import InputError, RunError

__version__ = "0.1.0"
__all__ = [
    "Cell", "Check", "Claims", "Estimate", "InputError", "Results", "RunError", "Study", "above",
    "below", "compare", "equals", "grid", "load", "prune", "replay", "report", "run", "slope",
    "status", "summarise",
]  # fmt: skip

# Searched in order, the light ones first: `study --help` and a worker import only what they use.
_HOMES = (
    "montestudy.errors",
    "montestudy.engine.design",
    "montestudy.engine.study",
    "montereport.estimates",
    "montereport.claims",
    "montereport.results",
    "montestudy.api",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(home), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
