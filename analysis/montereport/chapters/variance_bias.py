"""Figures and numbers of the chapter on estimating a variance."""

import math

import numpy as np
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.prose import percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

LAWS = {
    "uniform": "Uniform",
    "normal": "Normal",
    "laplace": "Laplace",
    "exponential": "Exponential",
}
KURTOSIS = {"uniform": 1.8, "normal": 3, "laplace": 6, "exponential": 9}
TICKS = [2, 5, 20, 100]


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    share = percent(at(results, "mle").mean())
    return Markdown(
        "We add up the squared distances of $n$ values from their mean. Dividing that sum by $n$ "
        "gives too little: with five values, it finds "
        f"{share} of the truth on average. Dividing by $n - 1$ is right on average. Yet for normal "
        "data, dividing by $n$ has the smaller squared error, and $n + 1$ has the smallest."
    )


def headline(results: Results) -> Figure:
    """The mean of two estimators against n."""
    figure, ax = style.headline()
    for method, height, words in (("unbiased", 1.03, "n - 1"), ("mle", 0.7, "n")):
        style.plot(ax, results.where(method=method, law="normal", sigma=1), "estimate", theory={})
        style.name_at(ax, 5, height, f"Divide by ${words}$", style.colour(method))
    style.log_axis(ax, TICKS)
    ax.set(ylabel="Mean estimate / truth", ylim=(0.4, 1.15))
    return figure


def at(results: Results, method: str, law: str = "normal", n: int = 5) -> Cell:
    """A cell with σ = 1."""
    return results.at(method=method, law=law, n=n, sigma=1)


def mse_ratio(cell: Cell) -> Estimate:
    """A method's mean squared error over that of the MLE, on the same samples."""
    return cell.mse() / cell.but(method="mle").mse()


def best_divisor(results: Results, law: str) -> Estimate:
    """The divisor with the least mean squared error at n = 10, as the simulation finds it."""
    cell = at(results, "mle", law, 10)
    return cell["n"] * cell.mean(lambda estimate: estimate**2) / cell.mean()


def one_sample(results: Results) -> Figure:
    """The mean squared distance of one sample from each centre, beside the law of the MLE."""
    figure, (left, right) = style.panels(1, 2)
    x = results.exhibits["example"].x.to_numpy()
    centre, spread = np.linspace(-2, 2, 200), x.var()
    left.plot(
        centre,
        spread + (centre - x.mean()) ** 2,
        color=style.FAINT,
        label="_Mean square about each centre",
    )
    left.scatter(x, 0 * x + 0.12, marker="v", s=24, color=style.OUTLINE, label="Observation")
    left.scatter(0, np.mean(x**2), color=style.THEORY, zorder=3, label=r"About $\mu$")
    colour = style.colour("mle")
    left.scatter(x.mean(), spread, color=colour, zorder=3, label=r"About $\bar X$: MLE")
    left.set(xlabel="Centre $a$", ylabel="Mean squared distance from $a$", ylim=(0, None))
    left.set_title("One sample of $n = 5$")
    cell = at(results, "mle")
    style.histogram(right, cell.values(), np.linspace(0, 3.5, 50), color=colour, label="_MLE")
    right.axvline(1, color=style.THEORY, label=r"True $\sigma^2$")
    right.axvline(cell.mean().value, color=colour, linewidth=2.5, label="Mean MLE")
    right.set(xlabel=r"MLE of $\sigma^2$", ylabel="Density", title=f"{cell.reps:,} such samples")
    return style.legend(figure)


def bias(results: Results) -> Figure:
    """The mean of each estimator against n, under each law."""
    figure, axes = style.panels(1, 4, sharex=True, sharey=True)
    for ax, law in zip(axes, LAWS, strict=True):
        for method in results.methods:
            style.plot(ax, results.where(method=method, law=law, sigma=1), "estimate", theory={})
        ax.set_title(LAWS[law])
        style.log_axis(ax, TICKS)
    axes[0].set_ylabel(r"Mean estimate / $\sigma^2$")
    return style.legend(figure, style.key("Theory"))


def shape(results: Results) -> Figure:
    """Histograms of the scaled MLE by law and n, with the χ² density."""
    figure, axes = style.panels(2, 4, 3.7, sharex="row", sharey="row")
    for row, (n, top) in zip(axes, {5: 16, 20: 50}.items(), strict=True):
        s, half = np.linspace(0, top, 300), (n - 1) / 2
        density = s ** (half - 1) * np.exp(-s / 2) / 2**half / math.gamma(half)
        for ax, law in zip(row, LAWS, strict=True):
            values, bins = n * at(results, "mle", law, n).values(), np.linspace(0, top, 41)
            style.histogram(ax, values, bins, color=style.colour("mle"), label="Simulated")
            ax.plot(s, density, color=style.THEORY, label=r"$\chi^2$ with $n-1$ degrees of freedom")
            ax.set_title(LAWS[law] if n == 5 else "")
        row[0].set_ylabel(f"Density, $n = {n}$")
    figure.supxlabel(r"Sum of squares over the true variance, $S/\sigma^2$", fontsize=9)
    return style.legend(figure)


def variance(results: Results) -> Figure:
    """The variance of the MLE against n under each law, with the theory for normal data."""
    figure, axes = style.panels(1, 4, sharex=True, sharey=True)
    for ax, law in zip(axes, LAWS, strict=True):
        view = results.where(method="mle", law=law, sigma=1)
        style.plot(
            ax,
            view,
            "estimate",
            measure="variance",
            theory={"color": style.THEORY, "label": "Theory"},
        )
        n = np.sort(view.factors["n"])
        ax.plot(
            n, 2 * (n - 1) / n**2, color=style.FAINT, label="Theory for normal data", zorder=2.6
        )
        ax.set_title(f"{LAWS[law]}\nkurtosis {KURTOSIS[law]}")
        style.log_axis(ax, TICKS)
    style.log_axis(axes[0], [0.01, 0.03, 0.1, 0.3, 1], "y")
    axes[0].set_ylabel(r"Variance of the MLE / $\sigma^4$")
    return style.legend(figure)


def mse(results: Results) -> Figure:
    """Each estimator's mean squared error relative to the MLE's, against n."""
    figure, axes = style.panels(1, 4, sharex=True, sharey=True)
    for ax, law in zip(axes, LAWS, strict=True):
        ax.axhline(1, color=style.colour("mle"), label=style.label("mle"))
        for method in ("unbiased", "min_mse"):
            cells = results.cells(method=method, law=law, sigma=1)
            n = [cell["n"] for cell in cells]
            exact = [cell.theory("mse") / cell.but(method="mle").theory("mse") for cell in cells]
            ax.plot(n, exact, color=style.colour(method))
            style.points(ax, n, map(mse_ratio, cells), **style.look(method))
        ax.set(title=LAWS[law], xlabel="Sample size $n$")
        style.log_axis(ax, TICKS)
    style.log_axis(axes[0], [0.7, 1, 1.5, 2, 3], "y")
    axes[0].set_ylabel("MSE relative to the MLE's")
    return style.legend(figure, style.key("Theory"))


def divisors(results: Results) -> Figure:
    """The exact error of every divisor at n = 10 and its two parts, with the three simulated."""
    figure, axes = style.panels(1, 4, 3.1, sharex=True, sharey=True)
    for ax, law in zip(axes, LAWS, strict=True):
        exact = results.exhibits["divisors"].query("law == @law")
        ax.plot(exact.divisor, exact.mse, color=style.THEORY, label="MSE")
        ax.plot(exact.divisor, exact.variance, color=style.VARIANCE, label="Variance")
        ax.plot(exact.divisor, exact.bias**2, color=style.BIAS, label="Squared bias")
        best = exact.best.iloc[0]
        ax.vlines(best, 0, exact.mse.min(), color=style.THEORY, linewidth=0.7)
        for method, divisor in {"mle": 10, "unbiased": 9, "min_mse": 11}.items():
            error = at(results, method, law, 10).measure("mse")
            style.points(ax, [divisor], [error], **style.look(method))
        ax.set(title=f"{LAWS[law]}\nbest divisor {best:.1f}", xlabel="Divisor $c$", ylim=(0, 1))
    axes[0].set_ylabel(r"Error at $n = 10$, in units of $\sigma^4$")
    return style.legend(figure, columns=6)


def grid(results: Results) -> Markdown:
    """A table of the MLE's mean and each estimator's mean squared error, by law and n."""
    rows = []
    for law, title in LAWS.items():
        for cell in results.cells(method="mle", law=law, sigma=1):
            errors = [cell.but(method=method).measure("mse") for method in results.methods]
            rows.append([title, cell["n"], cell.measure("mean"), *errors])
    header = ["Law", "$n$", "Mean of the MLE", "MSE, $c = n$", "MSE, $c = n-1$", "MSE, $c = n+1$"]
    return table([Markdown(name) for name in header], rows, "l")
