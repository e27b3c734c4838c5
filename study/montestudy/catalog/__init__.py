"""The built-in studies. Each is one file that uses only the public API and the models."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from montestudy.errors import unknown

if TYPE_CHECKING:
    from montestudy import Study

# In the order of the book. Listing them imports none.
TITLES = {
    "mean-variance": "The variance of the sample mean",
    "variance-bias": "The bias of the variance MLE",
    "outliers": "LDA and logistic regression under outliers",
    "bayes-convergence": "Convergence to the Bayes loss",
    "losses": "Losses and their Bayes rules",
    "generative-discriminative": "Generative and discriminative classifiers",
    "prediction-bias-variance": "Bias and variance in prediction",
    "consistency": "Three meanings of consistency",
}
__all__ = ["get"]


def get(name: str) -> "Study":
    """The built-in study with this name."""
    if name not in TITLES:
        raise unknown("study", name, TITLES)
    return import_module(_module(name)).study


def holds(study: "Study") -> bool:
    return getattr(sys.modules.get(_module(study.name)), "study", None) is study


def code(name: str) -> str:
    return Path(str(import_module(_module(name)).__file__)).read_text(encoding="utf-8")


def _module(name: str) -> str:
    return f"{__name__}.{name.replace('-', '_')}"
