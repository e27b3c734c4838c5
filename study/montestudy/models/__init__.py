"""Distributions, learners, losses, exact risk and closed-form theory. Never imports the engine."""

from importlib import import_module
from typing import Any

_HOMES = {
    "problems": ["GaussianClasses", "Sample"],
    "families": ["two_classes"],
    "learners": ["lda", "logistic", "naive_bayes", "qda"],
    "losses": ["Absolute", "Costs", "Huber", "LogLoss", "Squared", "ZeroOne"],
    "regression": ["DeterministicLabels", "Regression"],
    "smoothers": ["NadarayaWatson", "NadarayaWatsonClassifier"],
    "robust": ["robust_lda", "robust_logistic"],
    "scoring": ["scored"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    """Import on first use, so that a study without classifiers never loads numba."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
