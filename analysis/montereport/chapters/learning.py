"""Figures and numbers of the chapter on the learning problem. All are exact, so it has no study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binom

from montereport.pages import style
from montereport.present.plots import palette

NOISE = 0.2  # the probability of the less probable label, at any marker
PATIENTS = pd.DataFrame(
    {"x": [0.05, 0.2, 0.3, 0.45, 0.55, 0.7, 0.8, 0.95], "y": [-1, 1, -1, -1, 1, 1, -1, 1]}
)


def expected(n: int, bins: int) -> dict[str, float]:
    """The vote's mean `training` loss and `risk`, and the `least` risk in its class."""
    above_half = np.clip(np.arange(1, bins + 1) - bins / 2, 0, 1)  # the share of each bin
    chances, repeats = np.unique(NOISE + (1 - 2 * NOISE) * above_half, return_counts=True)
    count, ill = np.tril_indices(n + 1)  # of the patients in one bin
    training = risk = least = 0.0
    for chance, share in zip(chances, repeats / bins, strict=True):
        weights = binom.pmf(count, n, 1 / bins) * binom.pmf(ill, count, chance)
        training += share * bins / n * (weights @ np.minimum(ill, count - ill))
        risk += share * (weights @ np.where(2 * ill > count, 1 - chance, chance))
        least += share * min(chance, 1 - chance)
    return {"training": float(training), "risk": float(risk), "least": float(least)}


def two_rules() -> Figure:
    """The eight patients, with the majority vote in two bins and in eight."""
    figure, axes = style.panels(1, 2, 2.3, sharey=True)
    for ax, bins in zip(axes, (2, 8), strict=True):
        edges, places = np.linspace(0, 1, bins + 1), (bins * PATIENTS.x).astype(int)
        rule = np.where(PATIENTS.y.groupby(places).sum() > 0, 1, -1)
        is_worse = rule != np.where(edges[:-1] < 0.5, -1, 1)
        for left in edges[:-1][is_worse]:
            name = "Predicts the less probable label"
            ax.axvspan(left, left + 1 / bins, color=style.NOISE, alpha=0.6, lw=0, label=name)
        ax.plot(np.repeat(edges, 2)[1:-1], np.repeat(rule, 2), color=palette.BLUE, label="Rule")
        style.classes(
            ax, PATIENTS.assign(x1=PATIENTS.x, x2=PATIENTS.y), 40, zorder=3, linewidth=1.2
        )
        training = np.mean(rule[places] != PATIENTS.y)
        risk = np.where(is_worse, 1 - NOISE, NOISE).mean()
        ax.set_title(f"{bins} bins: training loss {training:g}, risk {risk:.2g}")
        ax.set(xlabel="Marker $x$", xlim=(0, 1), ylim=(-1.4, 1.4))
        ax.grid(False)
    axes[0].set_yticks([-1, 1], ["Well, −1", "Ill, +1"])
    return style.legend(figure)


def curves() -> Figure:
    """The mean risk and training loss, against the number of bins and against the sample size."""
    figure, (left, right) = style.panels(1, 2, 2.7, sharey=True)
    bins, sizes = [2**k for k in range(9)], [2**k for k in range(3, 10)]
    looks: dict[str, style.Look] = {
        "risk": {"label": r"Risk $R(\hat g)$", "color": palette.RED, "linewidth": 1.8},
        "least": {"label": r"Least risk in the class, $L(\mathcal{F})$"} | style.EXACT,
        "training": {"label": r"Training loss $\hat R(\hat g)$", "color": palette.BLUE, "lw": 1.8},
    }
    for ax, x, rows in (
        (left, bins, [expected(32, m) for m in bins]),
        (right, sizes, [expected(n, 32) for n in sizes]),
    ):
        for name, look in looks.items():
            ax.plot(x, [row[name] for row in rows], **look)
        style.log_axis(ax, x)
    left.set(title="32 patients", xlabel="Number of bins $m$", ylabel="Share of mistakes")
    right.set(title="32 bins", xlabel="Number of patients $n$", ylim=(0, 0.53))
    return style.legend(figure)
