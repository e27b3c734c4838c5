"""Monte Carlo simulation studies with standard errors, verdicts and generated reports."""

from typing import TYPE_CHECKING

from montereport.lazy import attach as _attach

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

_HOMES = {
    "montestudy.errors": ["InputError", "RunError"],
    "montestudy.engine.design": ["grid"],
    "montestudy.engine.study": ["Study"],
    "montereport.estimates": ["Estimate", "slope"],
    "montereport.claims": ["Check", "Claims", "above", "below", "equals"],
    "montereport.cells": ["Cell"],
    "montereport": ["Results", "export", "figures"],
    "montestudy.api": [
        "compare", "load", "prune", "replay", "report", "run", "status", "summarise",
    ],
}  # fmt: skip
__getattr__, __dir__ = _attach(__name__, _HOMES)
