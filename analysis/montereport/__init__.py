"""Measures, verdicts, figures and reports, made from a study's tables and nothing else."""

from importlib import import_module
from typing import Any

_HOMES = {
    "results": ["Results", "load"],
    "automatic": ["figures"],
    "claims": ["Claims", "above", "below", "equals"],
    "estimates": ["Estimate", "slope"],
    "exports": ["export"],
    "errors": ["RenderError", "ResultsError"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    """Import on first use, so that a worker never loads pandas or matplotlib."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
