"""Monte Carlo simulation studies with standard errors, verdicts and generated reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from montereport import export, figures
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
    "below", "compare", "equals", "export", "figures", "grid", "load", "prune", "replay", "report",
    "run", "slope", "status", "summarise",
]  # fmt: skip

# Imported on first use: `study --help` and a worker load only what they need.
_HOMES = {
    "montestudy.errors": ["InputError", "RunError"],
    "montestudy.engine.design": ["grid"],
    "montestudy.engine.study": ["Study"],
    "montereport.estimates": ["Estimate", "slope"],
    "montereport.claims": ["Check", "Claims", "above", "below", "equals"],
    "montereport.cells": ["Cell"],
    "montereport": ["Results", "export", "figures"],
    "montestudy.api": [
        "compare",
        "load",
        "prune",
        "replay",
        "report",
        "run",
        "status",
        "summarise",
    ],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
