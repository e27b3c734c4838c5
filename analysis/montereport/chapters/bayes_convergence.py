"""Figures and numbers of the chapter on convergence to the Bayes loss."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import expit, ndtr

from montereport.pages import style
from montereport.pages.prose import percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

PROBLEMS = {
    "spherical": "Spherical",
    "correlated": "Correlated",
    "unequal_covariance": "Unequal covariance",
    "mixture": "Mixture",
}
TICKS = [20, 200, 2000]
SMALLEST = 20  # n in a figure. Below it, most logistic fits are separated and so are replaced
USUAL = {"problem": "spherical", "d": 2, "delta": 2, "prior": 0.5, "sampling": "random"}


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    stuck = at(results, "naive_bayes", problem="correlated").mean("risk")
    least = exact(results, "correlated", "lda", "bayes_loss")
    return Markdown(
        "The four that we try all do, if their assumptions are right. With ten times the data, "
        "they make about a tenth as many avoidable mistakes. But a method that wrongly treats two "
        "correlated measurements as independent still gets "
        f"{percent(stuck)} of cases wrong after {_sizes(results)[-1]:,} examples, where "
        f"{percent(least)} is possible."
    )


def headline(results: Results) -> Figure:
    """The learning curves of a right and a wrong model."""
    figure, ax = style.headline()
    ax.axhline(
        exact(results, "correlated", "lda", "bayes_loss"), **style.EXACT, label="_Bayes loss"
    )
    labels = {
        "naive_bayes": (0.305, "Wrong assumption (naive Bayes)"),
        "lda": (0.185, "Right assumptions (LDA)"),
    }
    for method, (height, words) in labels.items():
        view = _view(results, problem="correlated", method=method)
        style.plot(ax, view, "risk", **style.JOINED)
        style.name_at(ax, 5500, height, words, style.colour(method), ha="right")
    style.name_at(ax, 5500, 0.13, "The least possible", ha="right")
    style.log_axis(ax, TICKS)
    ax.set(xlabel="Training cases", ylabel="Error rate", ylim=(0.1, 0.35), yticks=[0.1, 0.2, 0.3])
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def at(results: Results, method: str, **levels: Any) -> Cell:
    """A cell of the spherical problem at the largest n, unless other levels are given."""
    return results.at(method=method, **USUAL | {"n": _sizes(results)[-1]} | levels)


def excess(results: Results, method: str, **levels: Any) -> Estimate:
    """The mean risk above the Bayes loss."""
    return at(results, method, **levels).mean("excess_risk")


def efficiency(results: Results, delta: float) -> Estimate:
    """LDA's excess risk over that of logistic regression."""
    return excess(results, "lda", delta=delta) / excess(results, "logistic", delta=delta)


def separated(results: Results, n: int, **levels: Any) -> Estimate:
    """The share of samples in which logistic regression has no estimate."""
    return at(results, "logistic", n=n, **levels).mean("separated")


def steadying(results: Results, method: str) -> Estimate:
    """The SD of the risk at n = 1000 over that at n = 5000, in the correlated problem."""
    small, large = (at(results, method, problem="correlated", n=n) for n in (1000, 5000))
    return (small.variance("risk") / large.variance("risk")) ** 0.5


def exact(results: Results, problem: str, method: str, what: str) -> float:
    """`bayes_loss`, the `best` risk of the method's class of rules, or its `limit`."""
    plateaus = results.exhibits["plateaus"].set_index(["problem", "method"])
    return plateaus.loc[(problem, method), what]


def sigmoid() -> Figure:
    """The densities of the classes N(±1, 1), their log-odds and their posterior."""
    figure, (left, middle, right) = style.panels(1, 3, 2.3, sharex=True)
    x, patient = np.linspace(-4, 4, 161), 0.5
    for label, name, colour in ((1, "Class +1", style.OUTLINE), (-1, "Class −1", style.MINUS)):
        density = np.exp(-((x - label) ** 2) / 2) / np.sqrt(2 * np.pi)
        left.plot(x, density, color=colour, label=f"_{name}")
        left.plot(
            patient,
            np.interp(patient, x, density),
            "o",
            color=colour,
            markersize=4,
            label=f"_{name}, at the patient",
        )
        style.name_at(left, 2 * label, 0.42, name, colour, ha="center")
    left.set(title="Two normal classes", xlabel="$x$", ylabel="Density", ylim=(0, 0.48))
    steps = {
        middle: ("Log-odds: a line", "$s = 2x$", 2 * x),
        right: ("Posterior: a sigmoid", r"$\eta = 1/(1 + e^{-s})$", expit(2 * x)),
    }
    for ax, (title, formula, curve) in steps.items():
        height = float(np.interp(patient, x, curve))
        ax.plot(x, curve, **style.EXACT, label=f"_{title}")
        ax.plot(patient, height, "o", color=style.THEORY, markersize=4, label="_The patient")
        style.name_at(ax, patient + 0.4, height, f"{height:.2g}", va="top")
        ax.set(title=title, xlabel="$x$", ylabel=formula)
    return figure


def likelihood() -> Figure:
    """The posteriors fitted to the eight cases of the text, and the likelihood of each slope."""
    figure, (left, right) = style.panels(1, 2, 2.6)
    x, y = np.array([-4, -3, -2, 1, -1, 2, 3, 4]), np.repeat([-1, 1], 4)
    places, slopes = np.linspace(-5, 5, 101), np.linspace(0, 2.5, 251)
    likelihoods = expit(np.outer(slopes, x * y)).prod(axis=1)
    style.classes(left, pd.DataFrame({"x1": x, "x2": (y + 1) / 2, "y": y}), 26, zorder=3)
    right.plot(slopes, likelihoods, **style.EXACT, label="_Likelihood")
    for method, slope in (("lda", 4 / 3.5), ("logistic", slopes[likelihoods.argmax()])):
        colour, height = style.colour(method), float(np.interp(slope, slopes, likelihoods))
        left.plot(places, expit(slope * places), color=colour, label=style.label(method))
        right.plot(slope, height, style.look(method)["marker"], color=colour, markersize=5)
        style.name_at(right, slope + 0.05, height + 0.002, f"{slope:.2f}", colour)
    left.set(xlabel="$x$", ylabel="Probability of class +1")
    right.set(xlabel="Slope $w$", ylabel="Likelihood", ylim=(0, 0.06))
    return style.legend(figure)


def tilt() -> Figure:
    """The correlated classes, cut by the first feature alone and by the Bayes rule."""
    figure, axes = style.panels(1, 2, 2.7, sharex=True, sharey=True)
    angle = np.linspace(0, 2 * np.pi, 121)
    x1, x2 = 2 * (0.8 * np.sin(angle) + 0.6 * np.cos(angle)), 2 * np.sin(angle)
    rules = {"$x_1 = 0$": (0, ndtr(-0.6)), r"$x_1 - 0.8\,x_2 = 0$": (-0.8, ndtr(-1))}
    for ax, (name, (slope_2, risk)) in zip(axes, rules.items(), strict=True):
        style.plane(ax, (-4, 4), (-2.6, 2.6))
        for mean, label, colour in ((0.6, "Class +1", style.PLUS), (-0.6, "Class −1", style.MINUS)):
            ax.fill(mean + x1, x2, color=colour, alpha=0.4, label=label)
        rule = {"intercept": 0, "slope_1": 1, "slope_2": slope_2}
        style.boundary(ax, rule, label="Boundary", **style.EXACT)
        ax.set_title(f"{name}: {risk:.0%} errors")
    style.label_planes(axes[None])
    return style.legend(figure)


def square() -> Figure:
    """The excess risk of a threshold, where the posterior is smooth and where it jumps."""
    figure, (left, right) = style.panels(1, 2, 2.3, sharex=True)
    t, marked = np.linspace(-0.5, 0.5, 101), [0.1, 0.2, 0.4]
    smooth = (ndtr(t - 1) + ndtr(-t - 1)) / 2 - ndtr(-1)
    for ax, title, cost in ((left, "is smooth", smooth), (right, "jumps", abs(t) / 2)):
        ax.plot(t, cost, **style.EXACT, label="_Excess risk")
        ax.set(title=f"The posterior {title}", xlabel="Threshold $t$", ylabel="Excess risk")
    left.plot(
        marked,
        np.interp(marked, t, smooth),
        "o",
        color=style.THEORY,
        markersize=4,
        label="_Thresholds of the example",
    )
    return figure


def problems(results: Results) -> Figure:
    """A sample of each problem, with its Bayes boundary."""
    figure, axes = style.panels(1, 4, 2.75, sharex=True, sharey=True)
    for ax, (problem, title) in zip(axes, PROBLEMS.items(), strict=True):
        _bayes_boundary(ax, results, problem)
        style.classes(ax, results.exhibits["examples"].query("problem == @problem"), 5, zorder=1)
        ax.set_title(f"{title}\n$L^* = {exact(results, problem, 'lda', 'bayes_loss'):.4f}$")
    style.label_planes(axes[None])
    return style.legend(figure)


def settling(results: Results) -> Figure:
    """Twenty LDA boundaries at each of three sizes, around the Bayes boundary."""
    figure, axes = style.panels(1, 3, 3.1, sharex=True, sharey=True)
    for ax, n in zip(axes, (20, 200, 2000), strict=True):
        _bayes_boundary(ax, results, "spherical")
        _fits(ax, results, "spherical", "lda", n)
        ax.set_title(f"$n = {n}$")
    style.label_planes(axes[None])
    return style.legend(figure, style.key("LDA, 20 samples", color=style.colour("lda")))


def fits(results: Results) -> Figure:
    """Twenty fits of each method and their limit, on the problems that are not spherical."""
    shown = list(PROBLEMS)[1:]
    figure, axes = style.panels(3, 4, 5.4, sharex=True, sharey=True)
    for row, problem in zip(axes, shown, strict=True):
        for ax, method in zip(row, results.methods, strict=True):
            _bayes_boundary(ax, results, problem)
            _fits(ax, results, problem, method, 200)
            _fits(ax, results, problem, method, 0, alpha=1, linewidth=2, linestyle="--")
            ax.set_title(style.label(method) if problem == shown[0] else "")
    style.label_planes(axes)
    for ax, problem in zip(axes[:, 0], shown, strict=True):
        ax.set_ylabel(f"{PROBLEMS[problem]}\n$x_2$")
    faint = style.key("Fits at $n = 200$", color=style.FAINT, linewidth=0.6)
    limit = style.key("Their limit", color=style.FAINT, linewidth=2, linestyle="--")
    return style.legend(figure, faint, limit)


def curves(results: Results) -> Figure:
    """Each method's risk against n on each problem, with the Bayes loss and any plateau."""
    figure, axes = style.panels(2, 2, 4.8, sharex=True, sharey="row")
    for ax, (problem, title) in zip(axes.flat, PROBLEMS.items(), strict=True):
        bayes = exact(results, problem, "lda", "bayes_loss")
        ax.axhline(bayes, color=style.THEORY, label="Bayes loss")
        for method in results.methods:
            if (plateau := exact(results, problem, method, "limit")) > bayes + 1e-6:
                ax.axhline(plateau, color=style.colour(method), linestyle="--", linewidth=0.9)
        style.plot(ax, _view(results, problem=problem), "risk", **style.JOINED)
        ax.set(title=title, ylabel="Expected risk")
        style.log_axis(ax, TICKS)
        ax.label_outer()
    axes[0, 0].set_ylim(0.14, 0.33)
    axes[1, 0].set_ylim(0.03, 0.5)
    return style.legend(figure, style.key("Plateau", linestyle="--"), columns=6)


def split(results: Results) -> Figure:
    """The limiting excess risk as approximation and misfit, and the simulated one at n = 20."""
    figure, axes = style.panels(1, 3, 2.5, sharex=True, sharey=True)
    for ax, problem in zip(axes, list(PROBLEMS)[1:], strict=True):
        for k, method in enumerate(results.methods):
            bayes = exact(results, problem, method, "bayes_loss")
            best = exact(results, problem, method, "best")
            limit = exact(results, problem, method, "limit")
            approximation, misfit = max(best - bayes, 0), max(limit - best, 0)
            ax.barh(k, approximation, 0.6, color=style.GREY, label="Approximation")
            ax.barh(k, misfit, 0.6, left=best - bayes, color=style.SILVER, label="Misfit")
            total = excess(results, method, problem=problem, n=20)
            look = style.look(method) | {"label": None, "markersize": 5}
            lengths = style.bars(total.value, total.mcse, total.lower, total.upper)
            ax.errorbar(total.value, k, xerr=lengths[:, None], **look)
            parts = {"Approximation": approximation, "Misfit": misfit}
            for name, size in parts.items():
                style.record(ax, "bar", f"{style.label(method)}: {name}", x=size, y=k)
            style.record(ax, "simulated", style.label(method), x=total.value, y=k, mcse=total.mcse)
        ax.set(title=PROBLEMS[problem], xlabel="Excess risk", xlim=(0, None))
    axes[0].set_yticks(range(len(results.methods)), map(style.label, results.methods))
    axes[0].set(xlim=(0, 0.45), ylim=(3.6, -0.6))
    return style.legend(figure, style.key("Simulated at $n = 20$", marker="o", linestyle="none"))


def speed(results: Results) -> Figure:
    """Excess risk against n where every model is right, and n times that excess."""
    figure, (left, right) = style.panels(1, 2, 3.1, sharex=True)
    constant = results.exhibits["constants"].set_index("delta").loc[2]
    n = np.array(_sizes(results))
    for method in results.methods:
        style.plot(left, _view(results, method=method), "excess_risk")
        scaled = [size * excess(results, method, n=size) for size in _sizes(results)]
        style.points(right, n, scaled, **style.look(method) | style.JOINED)
        if method in constant:
            left.plot(n, constant[method] / n, **style.LIMIT | {"color": style.colour(method)})
            right.axhline(constant[method], **style.LIMIT | {"color": style.colour(method)})
    cells = results.cells(method="lda", sampling="fixed", d=2)
    sizes = [cell["n"] for cell in cells]
    fixed = [cell["n"] * cell.mean("excess_risk") for cell in cells]
    look = style.look("lda") | {"label": "LDA, fixed class sizes", "markerfacecolor": "white"}
    style.points(right, sizes, fixed, **look)
    for ax, label in ((left, "Excess risk"), (right, r"$n \times$ excess risk")):
        ax.set(xlabel="Sample size $n$", ylabel=label)
        style.log_axis(ax, TICKS)
    style.log_axis(left, [0.0001, 0.001, 0.01, 0.1], "y")
    right.set_ylim(0, None)
    return style.legend(figure, style.key("Large-$n$ theory", linestyle="--"), columns=3)


def efron(results: Results) -> Figure:
    """Efron's constants for LDA and logistic regression against Δ, and their ratio."""
    figure, (left, right) = style.panels(1, 2, sharex=True)
    constants = results.exhibits["constants"].query("delta >= 0.8")
    deltas, n = sorted(results.factors["delta"]), _sizes(results)[-1]
    for method in ("lda", "logistic"):
        left.plot(constants.delta, constants[method], "--", color=style.colour(method))
        scaled = [n * excess(results, method, delta=delta) for delta in deltas]
        style.points(left, deltas, scaled, **style.look(method))
    ratio = constants.lda / constants.logistic
    right.plot(constants.delta, ratio, label="Large-$n$ theory", **style.LIMIT)
    efficiencies = [efficiency(results, delta) for delta in deltas]
    style.points(right, deltas, efficiencies, **style.look("logistic"))
    for ax, label in ((left, r"$n \times$ excess risk"), (right, "Efficiency relative to LDA")):
        ax.set(xlabel=r"Distance between the classes, $\Delta$", ylabel=label, ylim=(0, None))
    return style.legend(figure)


def finite(results: Results) -> Figure:
    """LDA's excess risk with fixed class sizes against its exact value, for each d."""
    figure, axes = style.panels(1, 4, 2.6, sharex=True, sharey=True)
    dimensions = sorted(results.factors["d"])
    sizes = [cell["n"] for cell in results.cells(method="lda", sampling="fixed", d=dimensions[-1])]
    for ax, d in zip(axes, dimensions, strict=True):
        view = _view(results, method="lda", sampling="fixed", n=sizes, d=d)
        style.plot(ax, view, "excess_risk", theory={"color": style.THEORY, "label": "Exact"})
        ax.set_title(f"$d = {d}$")
        style.log_axis(ax, sizes)
    style.log_axis(axes[0], [0.001, 0.01, 0.1], "y")
    axes[0].set_ylabel("Excess risk")
    return style.legend(figure)


def training(results: Results) -> Figure:
    """Each method's risk and training loss against n."""
    figure, axes = style.panels(1, 4, 2.7, sharex=True, sharey=True)
    for ax, method in zip(axes, results.methods, strict=True):
        bayes = exact(results, "spherical", method, "bayes_loss")
        ax.axhline(bayes, color=style.THEORY, label="Bayes loss")
        view = _view(results, method=method)
        style.plot(ax, view, "risk", label="_Risk", **style.JOINED)
        style.plot(ax, view, "train_loss", label="_Training loss", **style.JOINED | style.OPEN)
        ax.set_title(style.label(method))
        style.log_axis(ax, TICKS)
    axes[0].set_ylabel("Error rate")
    dot: dict[str, Any] = {"marker": "o", "linestyle": "none"}
    keys = style.key("Risk", **dot), style.key("Training loss", markerfacecolor="white", **dot)
    return style.legend(figure, *keys)


def coefficients(results: Results) -> Markdown:
    """A table of the mean fitted coefficients, beside their limits."""
    checks = results.claims.query("claim == 'coefficients'")
    names = {"slope_1": "Slope on $x_1$", "slope_2": "Slope on $x_2$", "intercept": "Intercept"}
    cells = [at(results, m, problem="correlated", prior=0.75) for m in ("lda", "logistic")]
    rows = []
    for (outcome, name), limit in zip(names.items(), checks.theory, strict=False):
        rows.append([Markdown(name), round(limit, 4), *(cell.mean(outcome) for cell in cells)])
    return table(["Coefficient", "Limit", "LDA", "Logistic"], rows, "l")


def grid(results: Results) -> Markdown:
    """A table of each method's risk, by problem and n."""
    rows = []
    for problem, title in PROBLEMS.items():
        for n in sorted(results.factors["n"]):
            cells = [at(results, method, problem=problem, n=n) for method in results.methods]
            share = separated(results, n, problem=problem).value
            rows.append([title, n, *(cell.mean("risk") for cell in cells), f"{share:.0%}"])
    header = ["Problem", Markdown("$n$"), *map(style.label, results.methods), "Separated"]
    return table(header, rows, "l")


def _view(results: Results, **levels: Any) -> Results:
    """The spherical problem at every n that is drawn, unless other levels are given."""
    return results.where(**USUAL | {"n": _sizes(results)} | levels)


def _sizes(results: Results) -> list[int]:
    return sorted(n for n in results.factors["n"] if n >= SMALLEST)


def _bayes_boundary(ax: Axes, results: Results, problem: str) -> None:
    """Frame the plane, and draw the curve on which P(+1 | x) is 1/2."""
    style.plane(ax, (-7, 7), (-7, 7))
    surface = results.exhibits["posteriors"].query("problem == @problem")
    surface = surface.pivot(index="x2", columns="x1", values="y")
    look = {"color": style.THEORY, "linewidth": 1, "zorder": 4}
    x1, x2 = surface.columns.to_numpy(), surface.index.to_numpy()
    style.zero_contour(ax, x1, x2, surface.to_numpy() - 0.5, label="Bayes boundary", **look)


def _fits(ax: Axes, results: Results, problem: str, method: str, n: int, **look: Any) -> None:
    """Draw the rules that were fitted to samples of n. With n = 0, draw their limit."""
    fits = results.exhibits["fits"]
    chosen = fits[(fits.problem == problem) & (fits.method == method) & (fits.n == n)]
    faint = {"color": style.colour(method), "alpha": 0.3, "linewidth": 0.6}
    what = "one fit" if n else "limit"
    for rule in chosen.to_dict("records"):
        style.boundary(ax, rule, label=f"_{style.label(method)}, {what}", **faint | look)
