"""The tables behind the chapter's figures."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from montestudy.catalog.prediction_bias_variance.levels import CURVES, CUT, SETTINGS, SIGMA, N
from montestudy.catalog.prediction_bias_variance.methods import design, draw, knn, probes, truth


def points() -> pd.DataFrame:
    """The design, with P(Y reaches the cut | x)."""
    table = pd.concat(pd.DataFrame({"curve": c, "x": design(N), "f": truth(c, N)}) for c in CURVES)
    is_probe = table.index.isin(probes(N))
    return table.assign(probe=is_probe, cut=CUT, chance=ndtr((table.f - CUT) / SIGMA))


def settings() -> pd.DataFrame:
    """The setting of each method at each complexity."""
    return pd.DataFrame(SETTINGS, dtype=float).assign(complexity=range(1, 7))


def example(rng: np.random.Generator) -> pd.DataFrame:
    """One sample, and its k-NN fit at each complexity."""
    data = draw(rng, 1, "wave", N, SIGMA)
    fits = {f"fit_{step}": knn(data, step, N)["fit"][0] for step in range(1, 7)}
    return pd.DataFrame({"x": design(N), "y": data.y[0], **fits})
