"""Which factors account for a quantity's variation, by their sums of squares."""

import numpy as np
import pandas as pd

from montereport.automatic.outline import Outline
from montereport.present.naming import Quantity
from montereport.present.wording import sentences

LEAST_SHARE = 0.05  # that is worth a mention
MOST_NAMED = 3


def describe(outline: Outline, quantity: Quantity) -> str:
    """Over the scenarios that have a value for every method. Words, or nothing if all is noise."""
    rows, record = outline.quantities[quantity].dropna(subset=["value", "mcse"]), outline.manifest
    values, errors = (
        rows.pivot_table(name, "scenario", "method").dropna() for name in ("value", "mcse")
    )
    levels = pd.DataFrame([record.scenarios[k].levels for k in values.index], index=values.index)
    levels = levels.loc[:, levels.nunique() > 1]
    if len(values) < 4 or levels.empty:
        return ""
    least, most = float(values.min(axis=None)), float(values.max(axis=None))
    if is_log := 0 < 10 * least < most and not outline.names.is_share(quantity):
        values, errors = np.log(values), errors / values
    noise = float((errors**2).mean(axis=None))  # an upper bound for gaps, which are paired
    overall, gaps = values.mean(axis=1).to_frame(), values.sub(values.mean(axis=1), axis=0)
    subject = f"the {'log of the ' * is_log}{outline.names.quantity(quantity)}"
    found = []
    if len(levels.columns) > 1 and (named := _shares(outline, overall, levels, noise)):
        found.append(f"Of the variation in {subject} between scenarios, {named}.")
        subject = "it"
    if len(values.columns) > 1 and (
        named := _shares(outline, gaps, levels, _paired_noise(outline, quantity, noise, is_log))
    ):
        found.append(f"Of the variation in the gaps between methods in {subject}, {named}.")
    return sentences(*found)


def _paired_noise(outline: Outline, quantity: Quantity, unpaired: float, is_log: bool) -> float:
    """Half the variance of a difference between two methods."""
    rows = outline.contrasts
    rows = rows[
        (rows.outcome == quantity[0]) & (rows.measure == quantity[1]) & rows.versus_scenario.isna()
    ]
    sizes = outline.quantities[quantity].groupby("scenario").value.min()
    errors = (rows.mcse / rows.scenario.map(sizes) if is_log else rows.mcse).dropna()
    return float((errors**2).mean() / 2) if len(errors) else unpaired


def _shares(outline: Outline, values: pd.DataFrame, levels: pd.DataFrame, noise: float) -> str:
    """A factor counts if its sum of squares is far above what Monte Carlo error would give."""
    centred = values - values.mean()
    total, shares = float((centred**2).sum().sum()), {}
    for name in levels:
        squares = float((centred.groupby(levels[name]).transform("mean") ** 2).sum().sum())
        df = (levels[name].nunique() - 1) * max(len(values.columns) - 1, 1)
        if squares > max(noise * (df + 5 * np.sqrt(2 * df) + 5), LEAST_SHARE * total, 1e-20):
            shares[name] = squares / total
    ranked = sorted(shares, key=lambda name: -shares[name])[:MOST_NAMED]
    parts = [
        f"{outline.names.of(name)} {'accounts ' * (k == 0)}for {shares[name]:.0%}"
        for k, name in enumerate(ranked)
    ]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
