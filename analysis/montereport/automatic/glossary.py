"""What each measure is called, what it means, and the value that a perfect method would give."""

from collections.abc import Mapping
from typing import Any

# In the order of a table's columns.
_MEASURES = {
    "mean": ("mean", "the average over replicates"),
    "bias": ("bias", "the mean minus the truth"),
    "squared_bias": ("squared bias", "averaged over a vector, and corrected for simulation noise"),
    "relative_bias": ("relative bias", "the bias divided by the truth"),
    "variance": ("variance", "the variance over replicates"),
    "empirical_se": ("empirical SE", "the standard deviation over replicates"),
    "mse": ("MSE", "the mean squared distance from the truth"),
    "relative_precision": ("relative precision (%)", "the gain in 1/variance over the reference"),
    "model_se": ("model SE", "the root mean square of the standard errors that a method reports"),
    "relative_se_error": ("error of the SE (%)", "how far the model SE exceeds the empirical SE"),
    "coverage": ("coverage", "the share of intervals that hold the truth"),
    "bias_eliminated_coverage": (
        "bias-eliminated coverage",
        "the share of intervals that hold the mean estimate",
    ),
    "power": ("power", "the share of tests that reject, which is the size if the null is true"),
}


def name(measure: str) -> str:
    return _MEASURES[measure][0] if measure in _MEASURES else f"{measure[1:]}% quantile"


def heading(measure: str) -> str:
    return capital(name(measure))


def meaning(measure: str) -> str:
    return _MEASURES[measure][1] if measure in _MEASURES else "over replicates"


def rank(measure: str) -> int:
    return list(_MEASURES).index(measure) if measure in _MEASURES else len(_MEASURES)


def target(measure: str, manifest: Mapping[str, Any]) -> float | None:
    if measure.endswith("coverage"):
        return float(manifest["level"])
    return 0.0 if measure in ("bias", "relative_bias", "relative_se_error") else None


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
