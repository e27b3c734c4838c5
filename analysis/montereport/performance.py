"""Which measures a method has, given the outcomes that it returns and what is true."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from montereport import measures
from montereport.columns import Column, derive
from montereport.measures import Measure


def reference_of(manifest: Mapping[str, Any]) -> str:
    """The method that precision is relative to: the declared one, or else the first by name."""
    return manifest["reference"] or min(manifest["methods"])


@dataclass(frozen=True)
class Performance:
    """One method in one scenario. `settings` holds the level, null, quantiles and vectors."""

    columns: Mapping[str, Column]
    truth: Mapping[str, Any]
    settings: Mapping[str, Any]

    def outcomes(self) -> list[str]:
        """The columns, and then each vector outcome as a whole."""
        return [*self.columns, *(name for name in self.settings["vectors"] if self.elements(name))]

    def elements(self, vector: str) -> list[str]:
        return [name for name in self.columns if re.fullmatch(rf"{re.escape(vector)}_\d+", name)]

    def measures(self, outcome: str, reference: "Performance | None" = None) -> dict[str, Measure]:
        with np.errstate(all="ignore"):  # a measure that does not exist is NaN
            if outcome in self.columns:
                return self._scalar(outcome, reference)
            elements = [self.columns[name] for name in self.elements(outcome)]
            truth = [self.truth.get(name) for name in self.elements(outcome)]
            return measures.decomposition(elements, None if None in truth else np.array(truth))

    def per_replicate(self, outcome: str) -> dict[str, Column]:
        """The measures that are plain means, as the values that they average."""
        x, truth = self.columns[outcome], self.truth.get(outcome)
        found = {"mean": x}
        bounds, p_value = self.interval(outcome), self.companion(outcome, "p_value")
        if truth is not None:
            found["mse"] = derive(lambda x: (x - truth) ** 2, x)
        if truth is not None and bounds:
            found["coverage"] = measures.covers(*bounds, truth)
        if outcome == "p_value" and "estimate" not in self.columns:
            p_value = x
        if p_value:
            alpha = round(1 - self.settings["level"], 12)
            found["power"] = derive(lambda p: p <= alpha, p_value)
        elif bounds:
            found["power"] = derive(np.logical_not, measures.covers(*bounds, self.settings["null"]))
        return found

    def companion(self, outcome: str, name: str) -> Column | None:
        """`se` goes with `estimate`, and `slope_se` with `slope`. So do df, bounds and p-values."""
        return self.columns.get(name if outcome == "estimate" else f"{outcome}_{name}")

    def interval(self, outcome: str) -> tuple[Column, Column] | None:
        lower, upper, se, df = (self.companion(outcome, n) for n in ("lower", "upper", "se", "df"))
        if lower and upper:
            return lower, upper
        if se:
            return measures.interval(self.columns[outcome], se, df, self.settings["level"])
        return None

    def _scalar(self, outcome: str, reference: "Performance | None") -> dict[str, Measure]:
        x, truth = self.columns[outcome], self.truth.get(outcome)
        averaged = self.per_replicate(outcome)
        mean, variance = measures.mean_and_variance(x)
        found = {"mean": mean, "variance": variance}
        for p in sorted(self.settings["quantiles"]):
            found[f"q{100 * p:g}"] = measures.quantile(x, p)
        if truth is not None:
            scale = np.float64(truth or np.nan)
            found["bias"] = bias = mean._replace(value=mean.value - truth)
            found["relative_bias"] = Measure(bias.value / scale, bias.mcse / abs(scale), bias.n)
            found["empirical_se"] = measures.square_root(variance)
            found["mse"] = measures.mean(averaged["mse"])._replace(note=variance.note)
            if reference is self:
                found["relative_precision"] = Measure(0.0, 0.0, mean.n) if mean.n else mean
            elif reference and outcome in reference.columns:
                precision = measures.relative_precision(x, reference.columns[outcome])
                found["relative_precision"] = precision._replace(note=variance.note)
        if se := self.companion(outcome, "se"):
            found["model_se"] = measures.square_root(measures.mean(derive(np.square, se)))
            error = measures.relative_se_error(x, se)
            found["relative_se_error"] = error._replace(note=variance.note)
        if "coverage" in averaged and (bounds := self.interval(outcome)):
            found["coverage"] = measures.proportion(averaged["coverage"])
            centred = measures.covers(*bounds, mean.value)
            found["bias_eliminated_coverage"] = measures.proportion(centred)
        if "power" in averaged:
            found["power"] = measures.proportion(averaged["power"])
        return found
