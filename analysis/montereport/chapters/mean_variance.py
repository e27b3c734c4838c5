"""Figures and numbers of the chapter on the sample mean."""

import numpy as np
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.prose import about
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.estimates import Estimate, slope

LAWS = {
    "normal": "Normal",
    "uniform": "Uniform",
    "laplace": "Laplace",
    "exponential": "Exponential",
}
TICKS = [2, 10, 100, 1000]


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    times = variance_at(results, 10) / variance_at(results, 1000)
    return Markdown(
        "The mean settles down slowly: with 100 times as many values, its typical error was "
        f"{about(times**0.5, 1)} times smaller. The median, or middle value, can do better when "
        "most values crowd near the centre and a few lie far away."
    )


def headline(results: Results) -> Figure:
    """The law of the mean narrows as n grows."""
    figure, ax = style.headline()
    x = np.linspace(-1.6, 1.6, 321)
    for n, place in ((2, (0.85, 0.4)), (10, (0.3, 1.0)), (100, (0.13, 3.0))):
        values = results.at(method="mean", law="normal", n=n, sigma=1).values()
        style.histogram(ax, values, x[::5], color=style.colour("mean"), alpha=0.3, label=f"n = {n}")
        ax.plot(x, _normal(x, n**-0.5), **style.EXACT, label=f"_Theory, n = {n}")
        style.name_at(ax, *place, f"$n = {n}$")
    ax.set(xlabel="Mean of $n$ normal values", ylabel="Density", xlim=(-1.6, 1.6))
    return figure


def variance_at(results: Results, n: int) -> Estimate:
    """Of the mean of normal data."""
    return results.at(method="mean", law="normal", n=n, sigma=1).variance()


def rate(results: Results, law: str) -> Estimate:
    """The log-log slope of the mean's variance against n."""
    cells = results.cells(method="mean", law=law, sigma=1)
    log_sizes = [np.log(cell["n"]) for cell in cells]
    return slope(log_sizes, [cell.measure("variance").log() for cell in cells])


def efficiency(results: Results, law: str, n: int = 1000) -> Estimate:
    """The variance of the mean, over that of the median."""
    cell = results.at(method="mean", law=law, n=n, sigma=1)
    return cell.variance() / cell.but(method="median").variance()


def spread(results: Results, method: str, law: str, n: int) -> Estimate:
    """The interquartile range of an estimate."""
    cell = results.at(method=method, law=law, n=n, sigma=1)
    return cell.quantile(0.75) - cell.quantile(0.25)


def tickets() -> Figure:
    """The exact law of the mean of n draws from 0, 3 and 6."""
    figure, axes = style.panels(1, 3, 1.9, sharex=True, sharey=True)
    for ax, n in zip(axes, (1, 2, 12), strict=True):
        chances = np.polynomial.polynomial.polypow([1 / 3] * 3, n)  # of each sum, in steps of 3
        means = np.linspace(0, 6, len(chances))
        ax.vlines(means, 0, chances, color=style.colour("mean"))
        ax.scatter(
            means,
            chances,
            s=10,
            color=style.colour("mean"),
            clip_on=False,
            zorder=3,
            label="_Law of the mean",
        )
        ax.set(title=f"$n = {n}$: variance {6 / n:g}", xlabel="Mean", xticks=[0, 1.5, 3, 4.5, 6])
    axes[0].set(ylabel="Probability", ylim=(0, 0.37))
    return figure


def densities() -> Figure:
    """The density of each law, with the normal one behind it."""
    x = np.linspace(-4, 4, 801)
    heights = {
        "Normal": _normal(x, 1),
        "Uniform": (np.abs(x) < 3**0.5) / 12**0.5,
        "Laplace": np.exp(-(2**0.5) * np.abs(x)) / 2**0.5,
        "Exponential": (x >= 0) * np.exp(-x),
        "Cauchy": 1 / (np.pi * (1 + x**2)),
    }
    figure, axes = style.panels(1, 5, 1.7, sharex=True, sharey=True)
    for ax, (law, density) in zip(axes, heights.items(), strict=True):
        ax.plot(x, heights["Normal"], color=style.FAINT, linewidth=0.8, label="Normal")
        ax.fill_between(x, density, color=style.NOISE, alpha=0.5, linewidth=0)
        ax.plot(x, density, label=law, **style.EXACT)
        ax.set(title=law, xlabel="$x$", xticks=[-3, 0, 3])
    axes[0].set(ylabel="Density", ylim=(0, 1.05))
    return figure


def samples(results: Results) -> Figure:
    """Some normal samples with their means, beside the law of the mean."""
    figure, (left, right) = style.panels(1, 2, sharex=True)
    examples = results.exhibits["examples"]
    means = examples.groupby("sample").x.mean()
    left.scatter(examples.x, examples["sample"] + 1, s=6, color=style.FAINT, label="Observation")
    left.scatter(means, means.index + 1, s=18, zorder=3, **style.look("mean"))
    left.set(xlabel="Value", ylabel="Sample", title="25 samples of $n = 10$", xlim=(-3.3, 3.3))
    left.axvline(0, color=style.THEORY, linewidth=0.8, label="_True mean")
    values = results.at(method="mean", law="normal", n=10, sigma=1).values()
    style.histogram(
        right, values, np.arange(-3.3, 3.3, 0.075), color=style.colour("mean"), label="_Sample mean"
    )
    x = np.linspace(-3.3, 3.3, 400)
    right.plot(x, _normal(x, 10**-0.5), color=style.THEORY, label="Theory, $N(0, 1/n)$")
    right.plot(x, _normal(x, 1), color=style.FAINT, label="Law of the data")
    right.set(xlabel="Sample mean", ylabel="Density", title=f"The means of {len(values):,} samples")
    return style.legend(figure)


def variance(results: Results) -> Figure:
    """The variance of the mean against n under each law, and n times that variance."""
    figure, axes = style.panels(2, 4, 3.9, sharex=True, sharey="row", height_ratios=[3, 2])
    for (top, bottom), (law, title) in zip(axes.T, LAWS.items(), strict=True):
        view = results.where(method="mean", law=law, sigma=1)
        theory = {"color": style.THEORY, "label": r"Theory, $\sigma^2/n$"}
        style.plot(top, view, "estimate", measure="variance", theory=theory)
        top.set(title=title, xlabel="")
        bottom.axhline(1, color=style.THEORY)
        scaled = [cell["n"] * cell.measure("variance") for cell in view.cells()]
        style.points(bottom, [cell["n"] for cell in view.cells()], scaled, **style.look("mean"))
        bottom.set_xlabel("Sample size $n$")
        style.log_axis(bottom, TICKS)
    style.log_axis(axes[0, 0], [0.001, 0.01, 0.1, 1], "y")
    axes[0, 0].set_ylabel("Variance of the mean")
    axes[1, 0].set_ylabel(r"$n \times$ variance")
    return style.legend(figure)


def shape(results: Results) -> Figure:
    """Histograms of the standardised mean by law and n, with the normal density."""
    laws, sizes = ["normal", "uniform", "exponential"], [2, 5, 30, 1000]
    figure, axes = style.panels(3, 4, 4.3, sharex=True, sharey=True)
    z, bins = np.linspace(-4, 4, 200), np.linspace(-4, 4, 41)
    for row, law in zip(axes, laws, strict=True):
        for ax, n in zip(row, sizes, strict=True):
            cell = results.at(method="mean", law=law, n=n, sigma=1)
            standardised = np.sqrt(n) * (cell.values() - cell.theory("mean"))
            style.histogram(ax, standardised, bins, color=style.colour("mean"), label="Simulated")
            ax.plot(z, _normal(z, 1), color=style.THEORY, label="Standard normal")
            ax.set(title=f"$n = {n}$" if law == laws[0] else "")
        row[0].set_ylabel(f"{LAWS[law]} data")
    figure.supxlabel(r"Standardised mean, $\sqrt{n}\,(\bar X - \mu)/\sigma$", fontsize=9)
    figure.supylabel("Density", fontsize=9)
    return style.legend(figure)


def efficiencies(results: Results) -> Figure:
    """The median's efficiency against n under three laws, with its exact value and its limit."""
    limits = {"normal": (2 / np.pi, r"$2/\pi$"), "uniform": (1 / 3, "$1/3$"), "laplace": (2, "2")}
    figure, axes = style.panels(1, 3, sharex=True, sharey=True)
    for ax, (law, (limit, name)) in zip(axes, limits.items(), strict=True):
        cells = results.cells(method="median", law=law, sigma=1)
        n = [cell["n"] for cell in cells]
        ax.axhline(1, color=style.colour("mean"), label="Mean")
        exact = [1 / cell["n"] / cell.theory("variance") for cell in cells]
        ax.plot(n, exact, color=style.THEORY, linewidth=0.8, label="Exact at each $n$")
        ax.axhline(limit, label=r"Limit as $n \to \infty$", **style.LIMIT)
        style.points(ax, n, [efficiency(results, law, k) for k in n], **style.look("median"))
        ax.set(title=f"{LAWS[law]} data: limit {name}", xlabel="Sample size $n$")
        style.log_axis(ax, TICKS)
    axes[0].set(ylabel="Efficiency relative to the mean", ylim=(0, None))
    return style.legend(figure)


def cauchy(results: Results) -> Figure:
    """The spread of the mean and the median against n, for normal and for Cauchy data."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    n = np.array([cell["n"] for cell in results.cells(method="mean", law="cauchy", sigma=1)])
    theory = {
        "normal": {"mean": 1.349 / n**0.5, "median": 1.349 * (np.pi / 2 / n) ** 0.5},
        "cauchy": {"mean": np.full(len(n), 2), "median": 1.349 * np.pi / 2 / n**0.5},
    }
    for ax, (law, lines) in zip(axes, theory.items(), strict=True):
        for method, line in lines.items():
            ax.plot(
                n, line, color=style.colour(method), linestyle="-" if method == "mean" else "--"
            )
            style.points(ax, n, [spread(results, method, law, k) for k in n], **style.look(method))
        ax.set(title=f"{law.title()} data", xlabel="Sample size $n$")
        style.log_axis(ax, TICKS)
    style.log_axis(axes[0], [0.05, 0.1, 0.2, 0.5, 1, 2], "y")
    axes[0].set_ylabel("Interquartile range of the estimate")
    return style.legend(figure, style.key("Exact"), style.key("Large-$n$ theory", linestyle="--"))


def grid(results: Results) -> Markdown:
    """A table of the mean's variance in every scenario in which it has one."""
    rows = []
    for cell in results.cells(method="mean", law="normal"):
        variances = [cell.but(law=law).measure("variance") for law in LAWS]
        rows.append([cell["sigma"], cell["n"], f"{cell.theory('variance'):.4g}", *variances])
    header = [Markdown(r"$\sigma$"), Markdown("$n$"), "Theory", *LAWS.values()]
    return table(header, sorted(rows, key=lambda row: (row[0], row[1])))


def _normal(x: np.ndarray, sd: float) -> np.ndarray:
    return np.exp(-((x / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
