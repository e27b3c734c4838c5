"""Figures and numbers of the chapter on convergence to the Bayes loss."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
TICKS = [10, 100, 1000]
USUAL = {"problem": "spherical", "d": 2, "delta": 2, "prior": 0.5, "sampling": "random"}


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    stuck = at(results, "naive_bayes", problem="correlated").mean("risk")
    least = exact(results, "correlated", "lda", "bayes_loss")
    return Markdown(
        "With a right model it does, but a wrong one may stop short: on correlated features naive "
        f"Bayes stays at {percent(stuck)} errors, where {percent(least)} is possible."
    )


def headline(results: Results) -> Figure:
    """The learning curves of a right and a wrong model."""
    figure, ax = style.headline()
    ax.axhline(exact(results, "correlated", "lda", "bayes_loss"), **style.EXACT)
    for method, height, words in (("naive_bayes", 0.3, "wrong"), ("lda", 0.185, "right")):
        view = _view(results, problem="correlated", method=method)
        style.plot(ax, view, "risk", **style.JOINED)
        style.name_at(ax, 90, height, f"{style.label(method)}: {words} model", style.colour(method))
    style.name_at(ax, 10, 0.13, "Bayes loss")
    style.log_axis(ax, TICKS)
    ax.set(ylabel="Error rate", ylim=(0.1, 0.42))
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


def exact(results: Results, problem: str, method: str, what: str) -> float:
    """`bayes_loss`, the `best` risk of the method's class of rules, or its `limit`."""
    plateaus = results.exhibits["plateaus"].set_index(["problem", "method"])
    return plateaus.loc[(problem, method), what]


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
    figure, axes = style.panels(3, 4, 5.6, sharex=True, sharey=True)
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
    figure, axes = style.panels(2, 2, 5.0, sharex=True, sharey=True)
    for ax, (problem, title) in zip(axes.flat, PROBLEMS.items(), strict=True):
        bayes = exact(results, problem, "lda", "bayes_loss")
        ax.axhline(bayes, color=style.THEORY, label="Bayes loss")
        for method in results.methods:
            if (plateau := exact(results, problem, method, "limit")) > bayes + 1e-6:
                ax.axhline(plateau, color=style.colour(method), linestyle="--", linewidth=0.9)
        style.plot(ax, _view(results, problem=problem), "risk", **style.JOINED)
        ax.set(title=title, ylabel="Expected risk", ylim=(0, None))
        style.log_axis(ax, TICKS)
        ax.label_outer()
    axes[0, 0].set_ylim(0, 0.52)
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
        for n in _sizes(results):
            cells = [at(results, method, problem=problem, n=n) for method in results.methods]
            rows.append([title, n, *(cell.mean("risk") for cell in cells)])
    return table(["Problem", Markdown("$n$"), *map(style.label, results.methods)], rows, "l")


def _view(results: Results, **levels: Any) -> Results:
    """The spherical problem at every n, unless other levels are given."""
    return results.where(**USUAL | levels)


def _sizes(results: Results) -> list[int]:
    return sorted(results.factors["n"])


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
    for rule in chosen.to_dict("records"):
        style.boundary(ax, rule, **faint | look)
