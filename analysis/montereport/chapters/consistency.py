"""Figures and numbers of the chapter on consistency."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from scipy.special import bdtrc

from montereport.pages import style
from montereport.pages.prose import percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate, slope

LAWS = {"exponential": "Exponential data: right model", "gamma": "Gamma data: wrong model"}
GROWING = ["knn", "nadaraya_watson", "cart", "svm", "network"]
MLE_TICKS = [10, 100, 1000, 10_000]
OPEN: style.Look = {"markerfacecolor": "none"}
PLAIN = {"color": style.GREY, "marker": "o"}
KNN = style.colour("knn")
# Variants have a shade of their method's colour.
LOOKS: dict[str, dict[str, Any]] = {
    "mle": style.look("mle") | {"label": "Simulated"},
    "knn": style.look("knn") | {"label": "$k$-NN, growing $k$"},
    "knn_1": OPEN | {"label": "1-NN", "marker": "o", "color": style.lighter(KNN, 0.6)},
    "knn_3": OPEN | {"label": "3-NN", "marker": "s", "color": style.lighter(KNN, 0.4)},
    "knn_15": OPEN | {"label": "15-NN", "marker": "D", "color": style.lighter(KNN, 0.2)},
    "full_tree": style.look("cart") | OPEN | {"label": "Fully grown tree", "marker": "s"},
    "constant": PLAIN | {"label": "Constant rule"},
    "fixed_rule": PLAIN | {"label": "Fixed rule"},
    "best_threshold": style.look("cart") | {"label": "Best threshold", "marker": "o"},
}
CASES = {
    "LDA, right model": ("lda", "spherical"),
    "LDA, wrong model": ("lda", "mixture"),
    "Constant rule": ("constant", "spherical"),
    "1-NN": ("knn_1", "spherical"),
    "$k$-NN, growing $k$": ("knn", "spherical"),
}


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    n = _sizes(results, "mixture")[-1]
    line, vote = (
        percent(mean(results, method, "mixture", n), places)
        for method, places in (("lda", 0), ("knn", 1))
    )
    least = percent(limit(results, "lda", "mixture").bayes_loss, 1)
    return Markdown(
        "More data make a method settle down, but not always on a good answer. In one of our "
        f"problems the best possible rule is wrong {least} of the time. After {n:,} cases, a "
        f"method that assumes the wrong shape for the data is still wrong {line} of the time. "
        f"One that slowly grows more flexible as the data arrive is wrong {vote} of the time."
    )


def verdict(results: Results, claim: str) -> str:
    """What this run says of a claim."""
    return str(results.verdicts.set_index("claim").verdict[claim])


def mean(results: Results, method: str, problem: str, n: int, outcome: str = "risk") -> Estimate:
    """The mean of an outcome in one cell."""
    return results.at(method=method, problem=problem, n=n).mean(outcome)


def optimism(results: Results, method: str, problem: str, n: int) -> Estimate:
    """Risk minus training loss."""
    return mean(results, method, problem, n) - mean(results, method, problem, n, "train_loss")


def limit(results: Results, method: str, problem: str) -> pd.Series:
    """The `risk` and `excess_risk` that a method tends to, and the `bayes_loss`."""
    row = results.exhibits["limits"].set_index(["method", "problem"]).loc[method, problem]
    return pd.concat([row, pd.Series({"risk": row.bayes_loss + row.excess_risk})])


def error(results: Results, cell: Cell) -> Estimate:
    """The mean absolute error of the MLE."""
    theta = _closest(results, cell["problem"])
    return cell.mean(lambda estimate: abs(estimate - theta))


def rate(results: Results, problem: str, outcome: str = "estimate") -> Estimate:
    """The log-log slope against n of the MLE's error, or of another outcome's RMSE."""
    cells = results.cells(method="mle", problem=problem)
    errors = [error(results, c) if outcome == "estimate" else c.mse(outcome) ** 0.5 for c in cells]
    return slope([np.log(cell["n"]) for cell in cells], [size.log() for size in errors])


def holds(results: Results, bound: str, n: int) -> Estimate:
    """The share of samples in which every rule's gap is within the `union` or `single` bound."""
    cell = results.at(method="best_threshold", problem="many_features", n=n)
    return cell.share_below(radius(results, bound, n), "worst_gap")


def radius(results: Results, bound: str, n: int) -> float:
    """Hoeffding's bound on the gap, for the `union` of the class or for a `single` rule."""
    return float(results.exhibits["bounds"].set_index("n")[bound][n])


def largest_gap(results: Results, n: int) -> Estimate:
    """The 90% quantile of the largest gap among the thresholds."""
    cell = results.at(method="best_threshold", problem="many_features", n=n)
    return cell.quantile(0.9, "worst_gap")


def trees(results: Results) -> Markdown:
    """A table of the excess risk of two trees and k-NN, on two problems."""
    names = {"cart": "CART", "honest_tree": "Honest tree", "knn": _look("knn")["label"]}
    rows = [
        [problem.title(), *(mean(results, name, problem, 2000, "excess_risk") for name in names)]
        for problem in ("spherical", "mixture")
    ]
    return table(["Problem", *map(Markdown, names.values())], rows, "l")


def three_rules() -> Figure:
    """Three risks, each with a training loss that lies within ε of it."""
    figure, ax = style.panels(height=1.9)
    rules, risks = ["Rule A", "Rule B", "Rule C"], np.array([0.2, 0.23, 0.3])
    ax.barh(rules, 0.08, 0.5, risks - 0.04, color=style.NOISE, alpha=0.6, label="Within ε")
    ax.plot(risks, rules, "o", color=style.THEORY, markersize=4, label="Risk")
    ring: dict[str, Any] = {"color": style.THEORY, "markersize": 7, **OPEN}
    ax.plot([0.24, 0.21, 0.27], rules, "o", label="Training loss", **ring)
    for x, name in ((0.2, r"$L(\mathcal{F})$"), (0.28, r"$L(\mathcal{F}) + 2\varepsilon$")):
        ax.axvline(x, label=f"_{name}", **style.EXACT)
        style.name_at(ax, x + 0.002, -0.5, name, va="center")
    ax.set(xlabel="Error rate", xlim=(0.15, 0.35), ylim=(2.5, -0.8))
    ax.grid(False)
    return style.legend(figure)


def votes() -> Figure:
    """The limiting chance that k neighbours are wrong at a point, against the posterior there."""
    figure, ax = style.panels(height=2.5)
    eta = np.linspace(0, 1, 201)
    for k in (1, 3, 15):
        says_plus, look = bdtrc(k // 2, k, eta), _look(f"knn_{k}")
        wrong = says_plus * (1 - eta) + (1 - says_plus) * eta
        ax.plot(eta, wrong, "--", color=look["color"], linewidth=1.5, label=look["label"])
    ax.plot(eta, np.minimum(eta, 1 - eta), label="Bayes rule", **style.EXACT)
    ax.set(xlabel=r"Posterior $\eta$", ylabel="Chance of a mistake", xlim=(0, 1), ylim=(0, 0.53))
    return style.legend(figure)


def seven_cases(results: Results) -> Figure:
    """The scores of three classifiers on a tiny sample, and the hinge loss."""
    figure, ((smooth, tree), (hinge, svm)) = style.panels(2, 2, 4.4)
    cases, scores = results.exhibits["seven_cases"], results.exhibits["seven_scores"]
    tree.plot(scores.x, scores.full_tree, color=style.VARIANCE, lw=1, label="Fully grown tree")
    faint: dict[str, Any] = {"color": style.colour("svm"), "alpha": 0.3, "linewidth": 0.8}
    svm.plot(scores.x, scores.filter(like="bump"), label="_One case's term", **faint)
    for ax, method in ((smooth, "nadaraya_watson"), (tree, "cart"), (svm, "svm")):
        ax.axhline(0, color=style.THEORY, linewidth=0.5, label="_Zero")
        ax.plot(scores.x, scores[method], color=style.colour(method), linewidth=2, label="_Score")
        style.classes(ax, cases.assign(x1=cases.x, x2=cases.y), 24, zorder=3)
        ax.set(title=style.label(method), xlabel="Feature $x$", ylabel="Score", xticks=cases.x)
        ax.set(xlim=(0, 8), ylim=(-1.4, 1.4))
    product = np.array([-2, 0, 1, 2.5])
    hinge.plot([-2, 0, 0, 2.5], [1, 1, 0, 0], label="_0-1", **style.EXACT)
    hinge.plot(product, np.maximum(0, -product), color=style.FAINT, label="_Perceptron")
    hinge.plot(product, np.maximum(0, 1 - product), color=style.colour("svm"), lw=2, label="_Hinge")
    style.name_at(hinge, -0.8, 2, "Hinge")
    style.name_at(hinge, -0.6, 0.3, "Perceptron", style.GREY, ha="right")
    style.name_at(hinge, -1.95, 1.07, "0-1")
    hinge.set(title="The hinge loss", xlabel="Label × score, $ys$", ylabel="Loss", xlim=(-2, 2.5))
    return style.legend(figure)


def paths(results: Results) -> Figure:
    """The MLE along twenty growing samples of each law."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    for ax, (problem, title) in zip(axes, LAWS.items(), strict=True):
        rows = results.exhibits["paths"].query("problem == @problem")
        by_path = rows.pivot(index="n", columns="path", values="estimate")
        ax.plot(by_path, color=style.colour("mle"), alpha=0.25, linewidth=0.6)
        ax.plot(by_path[0], color=style.colour("mle"), linewidth=1.4, label="One growing sample")
        ax.axhline(_closest(results, problem), label=r"Limit $\theta^*$", **style.LIMIT)
        ax.set(title=title, xlabel="Sample size $n$", ylim=(0, 2.2))
        style.log_axis(ax, MLE_TICKS)
    axes[0].set_ylabel(r"MLE $\hat\theta$")
    return style.legend(figure)


def rates(results: Results) -> Figure:
    """The mean absolute error of the MLE against n, with its exact value."""
    figure, axes = style.panels(1, 2, 2.6, sharex=True, sharey=True)
    for ax, (problem, title) in zip(axes, LAWS.items(), strict=True):
        cells = results.cells(method="mle", problem=problem)
        n = [cell["n"] for cell in cells]
        exact = results.exhibits["errors"].query("problem == @problem")
        ax.plot(exact.n, exact.error, label="Exact", **style.EXACT)
        style.points(ax, n, [error(results, cell) for cell in cells], **_look("mle"))
        ax.set(title=title, xlabel="Sample size $n$")
        style.log_axis(ax, n)
    style.log_axis(axes[0], [0.003, 0.01, 0.03, 0.1], "y")
    axes[0].set_ylabel(r"Mean absolute error of $\hat\theta$")
    return style.legend(figure)


def likelihood(results: Results) -> Figure:
    """Average log-likelihoods around their expectation, and the divergence, along θ."""
    figure, (*axes, right) = style.panels(1, 3, sharex=True)
    curves = dict(list(results.exhibits["curves"].groupby("problem")))
    theta = curves["gamma"].theta.to_numpy()
    for ax, n in zip(axes, (30, 1000), strict=True):
        estimates = results.exhibits["paths"].query("problem == 'gamma' and n == @n").estimate
        averages = np.log(theta) - theta / estimates.to_numpy()[:, None]
        ax.plot(theta, averages.T, color=style.colour("mle"), alpha=0.35, linewidth=0.7)
        ax.plot(theta, curves["gamma"].log_likelihood, label="Theory, gamma data", **style.EXACT)
        ax.set(title=f"Gamma data, $n = {n}$", xlabel=r"$\theta$", ylim=(-4.6, -1.3))
    axes[0].set_ylabel("Average log-likelihood")
    right.plot(theta, curves["gamma"].divergence, **style.EXACT)
    exponential = curves["exponential"].divergence
    right.plot(theta, exponential, color=style.FAINT, label="Theory, exponential data")
    right.set(title="Distance from the truth", xlabel=r"$\theta$", ylabel="Divergence", ylim=(0, 2))
    return style.legend(figure, style.key("One sample", color=style.colour("mle")))


def optimisms(results: Results) -> Figure:
    """Training loss and risk against n, for a fixed rule and for two fitted ones."""
    figure, axes = style.panels(1, 3, sharex=True, sharey=True)
    for ax, method in zip(axes, ("fixed_rule", "best_threshold", "lda"), strict=True):
        _both_losses(ax, results, method, "many_features")
        ax.set_title(_look(method)["label"])
        style.log_axis(ax, _sizes(results, "many_features"))
    axes[0].set(ylabel="Share of cases misclassified", ylim=(0, None))
    return _legend_of_losses(figure)


def meanings(results: Results) -> Figure:
    """Training loss and risk against n, for five rules that are consistent in different senses."""
    figure, axes = style.panels(1, 5, 3.0, sharex=True, sharey=True)
    for ax, (title, case) in zip(axes, CASES.items(), strict=True):
        _both_losses(ax, results, *case)
        ax.set(title=title.replace(", ", ",\n"), xlabel="", xlim=(18, 3300))
        style.log_axis(ax, [30, 2000])
    axes[0].set(ylabel="Share of cases misclassified", ylim=(-0.02, 0.56))
    figure.supxlabel("Sample size $n$", fontsize=9)
    return _legend_of_losses(figure)


def meaning_table(results: Results) -> Markdown:
    """A table of those five rules at the largest n, with a column for each sense."""
    rows = []
    for title, (method, problem) in CASES.items():
        n = _sizes(results, problem)[-1]
        cell = results.at(method=method, problem=problem, n=n)
        first: Any = "has none" if method.startswith("knn") else cell.mean("slope_1")
        gap, excess = optimism(results, method, problem, n), cell.mean("excess_risk")
        rows.append([Markdown(title), first, gap, excess])
    header = ["Rule", Markdown("Slope of $x_1$"), "Risk − training loss", "Excess risk"]
    return table(header, rows, "l")


def neighbours(results: Results) -> Figure:
    """The risk of k-NN against n for a fixed and a growing k, with the limits."""
    figure, ax = style.panels(height=3.1)
    for method in ("knn_1", "knn_3", "knn_15", "knn"):
        _plot(ax, results, method, "spherical", "risk", **style.JOINED)
    for k in (1, 3, 15):
        risk = limit(results, f"knn_{k}", "spherical").risk
        ax.axhline(risk, **style.LIMIT | {"color": _look(f"knn_{k}")["color"]})
        style.name_at(ax, 6800, risk + 0.001, f"$k = {k}$", ha="right", va="bottom")
    ax.axhline(limit(results, "lda", "spherical").bayes_loss, label="Bayes loss", **style.EXACT)
    ax.set(ylabel="Risk", xlim=(24, 7000), ylim=(0.15, None))
    style.log_axis(ax, _sizes(results, "spherical"))
    return style.legend(figure, style.key("Limit", linestyle="--"), columns=6)


def regions(results: Results) -> Figure:
    """One sample of the mixture, and where each rule fitted to it predicts +1."""
    figure, axes = style.panels(3, 3, 5.0, sharex=True, sharey=True)
    by_method = dict(list(results.exhibits["regions"].groupby("method")))
    bayes = by_method["bayes"].pivot(index="x2", columns="x1", values="y")
    x1, x2 = bayes.columns.to_numpy(), bayes.index.to_numpy()
    first, *others = axes.flat
    first.contourf(x1, x2, bayes, [0, np.inf], colors=[style.PLUS], alpha=0.2)
    style.classes(first, by_method["sample"], 4)
    first.set_title("The sample, and the Bayes rule")
    for ax, method in zip(others, ("lda", "knn_1", "full_tree", *GROWING), strict=True):
        sides = style.surface(ax, by_method[method], "y")[2]
        shades = ListedColormap([to_rgba("white"), to_rgba(_look(method)["color"], 0.4)])
        ax.pcolormesh(x1, x2, sides, cmap=shades, vmin=-1, vmax=1, rasterized=True)
        ax.set_title(_look(method)["label"])
    for ax in axes.flat:
        ax.contour(x1, x2, bayes, [0], colors=style.THEORY, linewidths=0.8)
        ax.set(xlim=(x1[0], x1[-1]), ylim=(x2[0], x2[-1]))
        ax.grid(False)
    figure.supxlabel("$x_1$", fontsize=9)
    figure.supylabel("$x_2$", fontsize=9)
    return style.legend(figure, style.key("Bayes boundary"))


def learners(results: Results) -> Figure:
    """Excess risk on the mixture against n, for rules that near the Bayes loss and others."""
    figure, (left, right) = style.panels(1, 2, 3.6, sharex=True, sharey=True)
    for ax, methods in ((left, GROWING), (right, ["lda", "knn_1", "knn_3", "full_tree"])):
        for method in methods:
            _plot(ax, results, method, "mixture", "excess_risk", linestyle=":", markersize=5)
    for method in ("lda", "knn_1", "knn_3"):
        stuck = limit(results, method, "mixture").excess_risk
        right.axhline(stuck, **style.LIMIT | {"color": _look(method)["color"]})
    left.set(title="Flexibility grows, with restraint", ylabel="Excess risk")
    right.set_title("Too rigid, or unrestrained")
    style.log_axis(left, _sizes(results, "mixture"))
    style.log_axis(left, [0.001, 0.003, 0.01, 0.03, 0.1, 0.3], "y")
    return style.legend(figure, style.key("Limit", linestyle="--"))


def bound(results: Results) -> Figure:
    """The largest gap between training loss and risk in a class, beside Hoeffding's bounds."""
    figure, (left, right) = style.panels(1, 2)
    cells = results.cells(method="best_threshold", problem="many_features")
    sizes = [cell["n"] for cell in cells]
    look = _look("best_threshold") | {"label": "Simulated"}
    gaps = cells[-1].values("worst_gap")
    style.histogram(left, gaps, np.linspace(0, 0.125, 41), color=look["color"], label="_Simulated")
    style.points(right, sizes, [largest_gap(results, n) for n in sizes], **look)
    bounds = {"union": ("Bound for the class", style.THEORY)}
    bounds["single"] = "Bound for one rule", style.FAINT
    for name, (label, colour) in bounds.items():
        radii = [radius(results, name, n) for n in sizes]
        left.axvline(radii[-1], color=colour)
        right.plot(sizes, radii, color=colour, label=label)
    left.set(title=f"$n = {sizes[-1]}$", xlabel="Largest gap in the class", ylabel="Density")
    right.set(title="The 90% quantile", xlabel="Sample size $n$", ylabel="Largest gap in the class")
    style.log_axis(right, sizes)
    style.log_axis(right, [0.06, 0.1, 0.2, 0.3], "y")
    return style.legend(figure)


def grid(results: Results) -> Markdown:
    """A table of the excess risk on the mixture, by method and n."""
    sizes, rows = _sizes(results, "mixture"), []
    for method in (*GROWING, "lda", "knn_1", "knn_3", "full_tree"):
        excesses = [mean(results, method, "mixture", n, "excess_risk") for n in sizes]
        rows.append([Markdown(_look(method)["label"]), *excesses])
    return table(["Method", *(Markdown(f"$n = {n}$") for n in sizes)], rows, "l")


def _sizes(results: Results, problem: str) -> list[int]:
    return sorted({cell["n"] for cell in results.cells(problem=problem)})


def _look(method: str) -> dict[str, Any]:
    return LOOKS.get(method) or style.look(method)


def _closest(results: Results, problem: str) -> float:
    """The θ with the least divergence from the true law."""
    curve = results.exhibits["curves"].query("problem == @problem")
    return float(curve.theta[curve.divergence.idxmin()])


def _plot(ax: Axes, results: Results, method: str, problem: str, outcome: str, **look: Any) -> None:
    """Draw the mean of an outcome against n."""
    style.plot(ax, results.where(method=method, problem=problem), outcome, looks=LOOKS, **look)


def _both_losses(ax: Axes, results: Results, method: str, problem: str) -> None:
    """Draw training loss as rings and risk as dots, with the Bayes loss."""
    view, colour = results.where(method=method, problem=problem), _look(method)["color"]
    look: style.Look = {"color": colour, "marker": "o"}
    style.plot(ax, view, "train_loss", label="_Training loss", markersize=6.5, **look | OPEN)
    style.plot(ax, view, "risk", label="_Risk", markersize=3.5, **look)
    ax.axhline(limit(results, "lda", problem).bayes_loss, **style.EXACT)


def _legend_of_losses(figure: Figure) -> Figure:
    point: dict[str, Any] = {"linestyle": "none", "marker": "o"}
    risk = style.key("Risk", markersize=3.5, **point)
    train = style.key("Training loss", markersize=6.5, **point, **OPEN)
    return style.legend(figure, risk, train, style.key("Bayes loss"))
