"""Figures and numbers of the chapter on generative and discriminative classifiers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.prose import about, percent
from montereport.present.markdown import Markdown, table, text
from montereport.present.plots import palette
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate, Z

LINEAR = ["logistic", "perceptron", "svm", "stump"]
PENALTIES = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]  # the C of each `path`
RIVALS = ["naive_bayes", "shrunken_lda", "logistic", "penalised_logistic"]
GAPS = {
    "calibration": ("(1, 1)", "harmless"),
    "misleading_calibration": ("(3, 0)", "misleading"),
    "opposed_calibration": ("(1, −1)", "opposed_calibration"),
}
BAYES = style.EXACT


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    rivals = "naive_bayes", "standardised_logistic"
    early, late = (
        [percent(mean(results, method, "misleading_equal", n)) for method in rivals]
        for n in (50, 200)
    )
    unscaled = percent(mean(results, "penalised_logistic", "misleading_equal", 50))
    return Markdown(
        "Neither always wins. Naive Bayes learns each class, and logistic regression learns only "
        "the boundary. On one of our problems naive Bayes is ahead after 50 cases: it gets "
        f"{early[0]} of new cases wrong, against {early[1]}. After 200 cases it is behind, with "
        f"{late[0]} against {late[1]}. Details of the fit can matter more than the approach. If "
        "the measurements are left in their own units, logistic regression gets only "
        f"{unscaled} wrong after those first 50 cases."
    )


def versus(first: Estimate, second: Estimate) -> Markdown:
    """How one estimate stands to another, in words that follow "is"."""
    lower, upper = (first - second).interval(Z)
    if lower > 0 or upper < 0:
        return Markdown("higher than" if lower > 0 else "lower than")
    return Markdown("not clearly different from")


def mean(
    results: Results, method: str, experiment: str, n: int, outcome: str = "risk", **levels: int
) -> Estimate:
    """The mean of an outcome in one cell."""
    return results.at(method=method, experiment=experiment, n=n, **levels).mean(outcome)


def limit(results: Results, method: str, experiment: str) -> pd.Series:
    """The rule that a method tends to, with its `risk` and the `bayes_loss`."""
    return results.exhibits["limits"].set_index(["method", "experiment"]).loc[method, experiment]


def plateau(results: Results, experiment: str, method: str) -> float:
    """A method's limiting risk. That of `bayes` is the Bayes loss."""
    return results.exhibits["plateaus"].set_index(["experiment", "method"]).risk[experiment, method]


def threshold(results: Results, method: str, experiment: str) -> Markdown:
    """Where the limiting boundary crosses the axis of x₁."""
    rule = limit(results, method, experiment)
    return text(round(float(-rule.intercept / rule.slope_1), 2))


def excess_ratio(results: Results, method: str, n: int) -> Estimate:
    """A method's excess risk on the spherical problem, over that of logistic regression."""
    excess, reference = (
        mean(results, m, "spherical", n, "excess_risk") for m in (method, "logistic")
    )
    return excess / reference


def routes() -> Figure:
    """What each approach fits, for two normal classes with one feature."""
    figure, (left, right) = style.panels(1, 2, 2.4, sharex=True)
    x = np.linspace(-4, 4, 201)
    minus, plus = (np.exp(-((x - mu) ** 2) / 2) / np.sqrt(8 * np.pi) for mu in (-1, 1))
    for joint, colour, name, at in ((minus, style.MINUS, "−1", -3.9), (plus, style.PLUS, "+1", 2)):
        left.fill_between(x, joint, color=colour, alpha=0.45, linewidth=0)
        left.plot(x, joint, **BAYES, label=f"_Class {name}")
        style.name_at(left, at, 0.16, f"Class {name}")
    right.plot(x, plus / (plus + minus), **BAYES, label="_Posterior")
    left.set(title="Generative: each class", ylabel="Prior × density", ylim=(0, 0.22))
    right.set(title="Discriminative: the posterior", ylabel=r"$\eta(x)$", yticks=[0, 0.5, 1])
    for ax in (left, right):
        ax.axvline(0, color=style.GREY, linewidth=0.8, label="_Bayes boundary")
        ax.set_xlabel("$x$")
    return figure


def softmax() -> Figure:
    """The posteriors of three normal classes along a line, and the regions of their Bayes rule."""
    figure, (left, right) = style.panels(1, 2, 2.7)
    means = np.array([[-1, 0], [1, 0], [0, 2]])
    style.plane(left, (-3, 3), (-1.5, 3.5))
    left.plot([-3, 0, 0, 0, 3], [2.25, 0.75, -1.5, 0.75, 2.25], **BAYES, label="_Bayes boundaries")
    left.axhline(1, color=style.SILVER, linewidth=2, zorder=0, label="_Line of the right panel")
    x = np.linspace([-3, 1], [3, 1], 121)
    weights = np.exp(x @ means.T - np.sum(means**2, axis=1) / 2)
    for k, (name, at) in enumerate({"A": (-2.3, 0.72), "B": (2.1, 0.72), "C": (-0.1, 0.5)}.items()):
        colour = (palette.TEAL, palette.BROWN, palette.PURPLE)[k]
        left.plot(*means[k], "o", color=colour, label=f"_Mean of {name}")
        style.name_at(left, means[k, 0] + 0.2, means[k, 1] - 0.1, name, colour)
        right.plot(
            x[:, 0], weights[:, k] / weights.sum(axis=1), color=colour, label=f"_Class {name}"
        )
        style.name_at(right, *at, name, colour)
    left.set(title="Where each class is predicted", xlabel="$x_1$", ylabel="$x_2$")
    right.set(title="Along $x_2 = 1$", xlabel="$x_1$", ylabel="Posterior", ylim=(0, 1))
    return figure


def margin() -> Figure:
    """Ever steeper logistic curves through a separated sample, and a maximum-margin line."""
    figure, (left, right) = style.panels(1, 2, 2.6)
    x, red = np.linspace(-3, 5, 201), style.colour("logistic")
    for c, shade in ((1, 0.6), (2, 0.3), (5, 0)):
        curve = 1 / (1 + np.exp(-c * (x - 1)))
        left.plot(x, curve, color=style.lighter(red, shade), label=f"$c = {c}$")
    labels = [-1, -1, 1, 1]
    sample = pd.DataFrame({"x1": [-2, -1, 3, 4], "x2": [0, 0, 1, 1], "y": labels})
    style.classes(left, sample, size=30, zorder=3)
    left.set(title="Steeper is always better", xlabel="$x$", ylabel="Probability of class +1")
    style.plane(right, (-3.5, 3.5), (-2, 3))
    x2 = np.array([-2, 3])
    right.fill_betweenx(x2, (x2 - 3) / 2, (x2 + 2) / 2, color=style.lighter(red, 0.85))
    right.plot((x2 - 0.5) / 2, x2, color=red, label="_Maximum-margin line")
    x1 = [-2, -1, -2.8, -2.4, 1, 2, 2.2, 3]
    sample = pd.DataFrame({"x1": x1, "x2": [0, 1, -1.3, 2.2, 0, 2, -1.2, 0.6]})
    style.classes(right, sample.assign(y=np.repeat([-1, 1], 4)), size=30, zorder=3)
    right.set(title="The widest empty strip", xlabel="$x_1$", ylabel="$x_2$")
    return style.legend(figure)


def losses() -> Figure:
    """What each linear classifier pays for a case, against its signed score."""
    figure, ax = style.panels(height=2.5, width=4.6)
    z = np.linspace(-2, 3, 501)
    ax.plot(z, z < 0, **BAYES, label="_0-1 loss")
    style.name_at(ax, -2, 1.06, "0-1 loss")
    curves = {
        "logistic": ("Log loss", (1.2, 0.36), np.logaddexp(0, -z)),
        "svm": ("Hinge loss", (-1.3, 2.45), np.maximum(0, 1 - z)),
        "perceptron": ("Perceptron loss", (-1.65, 0.25), np.maximum(0, -z)),
    }
    for method, (name, place, loss) in curves.items():
        ax.plot(z, loss, color=style.colour(method), linewidth=1.6, label=f"_{name}")
        style.name_at(ax, *place, name, style.colour(method))
    ax.set(xlabel="Signed score $z$, which is negative for a mistake", ylabel="Loss")
    return figure


def density(results: Results) -> Figure:
    """The true classes and naive Bayes's limit on two problems, and excess risk against n."""
    figure, (*planes, right) = style.panels(1, 3, 2.7)
    titles = {"harmless": "Harmless: gap $(1, 1)$", "misleading": "Misleading: gap $(3, 0)$"}
    for ax, (experiment, title) in zip(planes, titles.items(), strict=True):
        _sample(ax, results, experiment, reach=4, size=7, alpha=0.6)
        looks = {
            "bayes": BAYES | {"label": "Truth and Bayes rule"},
            "naive_bayes": {"color": style.colour("naive_bayes"), "linewidth": 2, "ls": "--"},
        }
        contours = results.exhibits["contours"].query("experiment == @experiment")
        for (method, _), contour in contours.groupby(["method", "y"]):
            ax.plot(contour.x1, contour.x2, **looks[method] | {"linewidth": 1})
        style.boundary(ax, limit(results, "lda", experiment), **looks["bayes"])
        naive = limit(results, "naive_bayes", experiment)
        style.boundary(ax, naive, label="Limit of naive Bayes", **looks["naive_bayes"])
        ax.set_title(title)
    for method in ("naive_bayes", "lda"):
        view = results.where(method=method, experiment="harmless")
        style.plot(right, view, "excess_risk", **style.JOINED)
    right.set(title="Harmless: fitted rules", ylabel="Excess risk")
    style.log_axis(right, [20, 200, _levels(results, "harmless")[-1]])
    style.log_axis(right, [0.0001, 0.001, 0.01], "y")
    return style.legend(figure)


def race(results: Results) -> Figure:
    """The risks of naive Bayes and logistic regression against n, for each d."""
    figure, axes = style.panels(1, 3, 3.3, sharex=True, sharey=True)
    naive = limit(results, "naive_bayes", "misleading")
    for ax, d in zip(axes, _levels(results, "misleading", "d"), strict=True):
        _plot_risks(ax, results, RIVALS, experiment="misleading", d=d)
        _draw_limit(ax, naive.risk, "naive_bayes", "Limit of naive Bayes")
        ax.axhline(naive.bayes_loss, label="Bayes loss", **BAYES)
        ax.set_title(f"$d = {d}$")
        style.log_axis(ax, [20, 50, 200, 1000])
    axes[0].set(ylabel="Risk", ylim=(0, None))
    return style.legend(figure, columns=4)


def binary(results: Results) -> Figure:
    """The risks of naive Bayes and logistic regression against n, on binary features."""
    figure, ax = style.panels()
    for methods in (["bernoulli_bayes", "logistic"], ["penalised_logistic", "tuned_logistic"]):
        _plot_risks(ax, results, methods, experiment="binary_equal")  # the last two would overlap
    naive = plateau(results, "binary", "bernoulli_bayes")
    _draw_limit(ax, naive, "bernoulli_bayes", "Limit of naive Bayes")
    ax.axhline(plateau(results, "binary", "bayes"), label="Bayes loss", **BAYES)
    style.log_axis(ax, _levels(results, "binary_equal"))
    ax.set_ylabel("Risk")
    return style.legend(figure, columns=3)


def units_table(results: Results) -> Markdown:
    """A table of the risks on the misleading problem, with and without standardising."""
    names = {
        "naive_bayes": "Naive Bayes, in any units",
        "penalised_logistic": "Logistic with $C = 1$, original units",
        "standardised_logistic": "Logistic with tuned $C$, standardised",
    }
    sizes = _levels(results, "misleading_equal")
    rows = [
        [Markdown(name), *(mean(results, method, "misleading_equal", n) for n in sizes)]
        for method, name in names.items()
    ]
    return table(["Method", *(Markdown(f"$n = {n}$") for n in sizes)], rows, "l")


def split_table(results: Results) -> Markdown:
    """A table of the risks with ten cases, by how those are split between the classes."""
    splits = {
        "Left to chance": ("binary", "risk"),
        "5 and 5": ("binary_equal", "risk"),
        "8 and 2": ("binary_lopsided", "risk"),
        "8 and 2, true prior": ("binary_lopsided", "corrected_risk"),
    }
    rows = []
    for name, (experiment, outcome) in splits.items():
        naive, tuned = (
            mean(results, method, experiment, 10, outcome)
            for method in ("bernoulli_bayes", "tuned_logistic")
        )
        rows.append([name, naive, tuned, tuned - naive])
    return table(["Class sizes", "Naive Bayes", "Tuned logistic", "Difference"], rows, "l")


def penalties(results: Results) -> Figure:
    """Risk along the penalty in a small sample, with class sizes that are random or equal."""
    figure, axes = style.panels(1, 2, 3.1, sharex=True, sharey=True)
    titles = {
        "spherical": "Class sizes left to chance",
        "spherical_equal": "15 cases of each class",
    }
    for ax, (experiment, title) in zip(axes, titles.items(), strict=True):
        cell = results.at(method="penalised_logistic", experiment=experiment, n=30)
        risks = [cell.mean(f"path_{k + 1}") for k in range(len(PENALTIES))]
        look = style.look("penalised_logistic") | style.JOINED | {"label": "Logistic, fixed $C$"}
        style.points(ax, PENALTIES, risks, **look)
        for method in ("lda", "shrunken_lda"):
            level = [cell.but(method=method).mean("risk")] * 2
            style.points(ax, [0.007, 14], level, **style.look(method) | style.JOINED)
        ax.axhline(plateau(results, "right_model", "bayes"), label="Bayes loss", **BAYES)
        style.log_axis(ax, [0.01, 0.1, 1, 10])
        ax.set(title=title, xlabel="$C$: the penalty weakens to the right")
    axes[0].set(ylabel="Risk", ylim=(0.15, None))
    return style.legend(figure)


def counting(results: Results) -> Figure:
    """The line with the fewest errors against LDA and logistic regression, on two problems."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    titles = {"right_model": "Spherical: right model", "wrong_model": "Unequal covariances"}
    methods = ["lda", "logistic", "fewest_errors"]
    for ax, (experiment, title) in zip(axes, titles.items(), strict=True):
        _plot_risks(ax, results, methods, experiment=experiment)
        style.log_axis(ax, _levels(results, experiment))
        ax.set_title(title)
    axes[0].axhline(plateau(results, "right_model", "bayes"), label="Bayes loss", **BAYES)
    for method in methods:
        _draw_limit(axes[1], plateau(results, "wrong_model", method), method)
    axes[0].set_ylabel("Risk")
    return style.legend(figure, style.key("Limit", linestyle="--"))


def confidence(results: Results) -> Markdown:
    """A table of how far naive Bayes overstates its accuracy, for three gaps in the means."""
    checks, rows = results.claims.query("claim == 'overconfident'"), []
    for (experiment, (gap, problem)), exact in zip(GAPS.items(), checks.theory, strict=True):
        naive, true = (limit(results, method, problem) for method in ("naive_bayes", "lda"))
        simulated = mean(results, "naive_bayes", experiment, 4000, "overconfidence")
        slopes = (f"({rule.slope_1:z.2f}, {rule.slope_2:z.2f})" for rule in (true, naive))
        slopes = (pair.replace("-", "−") for pair in slopes)
        rows.append([gap, *slopes, about(exact, 3), simulated])
    header = ["Gap", "True slope", "Naive slope", "Limit", Markdown("At $n = 4000$")]
    return table(header, rows, "l")


def added(results: Results) -> Markdown:
    """A table of the risk of QDA with an added class, and of how far a refit would move it."""
    rows = []
    for cell in results.cells(method="qda", experiment="new_class"):
        most = cell.values("change_on_refit").max()
        rows.append([cell["n"], cell.mean("risk"), about(most, 9)])
    return table([Markdown("$n$"), "Risk", "Largest change on refitting"], rows)


def waste(results: Results) -> Figure:
    """The excess risks of LDA, QDA and logistic regression where all three are right."""
    figure, (left, right) = style.panels(1, 2, sharex=True)
    n = _levels(results, "spherical")
    _plot_logistic(left, results.cells(method="logistic", experiment="spherical"), "excess_risk")
    for method in ("lda", "qda"):
        view = results.where(method=method, experiment="spherical")
        style.plot(left, view, "excess_risk", **style.JOINED)
        ratios = [excess_ratio(results, method, size) for size in n]
        style.points(right, n, ratios, **style.look(method) | style.JOINED)
    right.axhline(1, color=style.colour("logistic"))
    left.set_ylabel("Excess risk")
    right.set(xlabel="Sample size $n$", ylabel="Excess risk relative to logistic", ylim=(0, None))
    style.log_axis(left, [30, 100, 300, 1000])
    style.log_axis(left, [0.003, 0.01, 0.03, 0.1, 0.3], "y")
    return style.legend(figure)


def lines(results: Results) -> Figure:
    """Four linear classifiers fitted to one sample, and their scores along a transect."""
    figure, (planes, scores) = style.panels(2, 4, 3.6, sharex=True, height_ratios=[3, 2])
    rows = results.exhibits["examples"].groupby(["kind", "method"])
    for plane, below, method in zip(planes, scores, LINEAR, strict=True):
        _sample(plane, results, "linear", reach=3, size=9)
        look: dict[str, Any] = {"color": style.colour(method), "linewidth": 2}
        look["label"] = f"_{style.label(method)}"
        best = rows.get_group(("line", "bayes")).iloc[0]
        style.boundary(plane, best, label="Bayes rule", **BAYES)
        style.boundary(plane, rows.get_group(("line", method)).iloc[0], **look)
        along = rows.get_group(("score", method))
        below.axhline(0, color=style.FAINT, linewidth=0.8, label="_Score of 0")
        below.plot(along.x1, along.y / (along.y.abs().max() or 1), **look)
        plane.set(title=style.label(method), xlabel="", ylabel="", yticks=[-2, 0, 2])
        below.set(xlabel="$x_1$", ylim=(-1.1, 1.1), xticks=[-2, 0, 2], yticks=[-1, 0, 1])
    planes[0].set_ylabel("$x_2$")
    scores[0].set_ylabel("Score at $x_2 = 0$")
    return style.legend(figure)


def line_table(results: Results) -> Markdown:
    """A table of the linear classifiers' risks, and of how their lines and scores differ."""
    outcomes = ("risk", "disagreement", "nonlinearity")
    rows = []
    for method in LINEAR:
        cell = results.at(method=method, experiment="linear")
        shares = [_shown(cell.mean(outcome)) for outcome in outcomes]
        rows.append([style.label(method), *shares])
    header = ["Method", "Risk", "Differs from logistic", "Nonlinearity"]
    return table(header, rows, "l")


def calibration(results: Results) -> Figure:
    """Accuracy against confidence, at a small and a large n."""
    figure, axes = style.panels(1, 2, 3.3, sharex=True, sharey=True)
    for ax, n in zip(axes, _levels(results, "calibration"), strict=True):
        ax.plot([0.5, 1], [0.5, 1], label="Calibrated", **BAYES)
        for method, size in (("lda", 7), ("logistic", 3.5), ("naive_bayes", 4)):
            cell = results.at(method=method, experiment="calibration", n=n)
            stated, right = _in_bins(cell, "stated"), _in_bins(cell, "right")
            style.points(
                ax, [s.value for s in stated], right, markersize=size, **style.look(method)
            )
        ax.set(title=f"$n = {n}$", xlabel="Confidence in the prediction")
    naive, true = (limit(results, method, "harmless").slope_1 for method in ("naive_bayes", "lda"))
    p = np.linspace(0.5, 0.995, 100)
    accuracy = 1 / (1 + ((1 - p) / p) ** (true / naive))
    axes[1].plot(p, accuracy, "--", color=style.colour("naive_bayes"), label="Limit of naive Bayes")
    axes[0].set_ylabel("Share of predictions that are right")
    return style.legend(figure)


def shift(results: Results) -> Figure:
    """Risk against n after the priors shift, and after a class is added."""
    figure, (left, right) = style.panels(1, 2, sharey=True)
    losses = results.exhibits["shifted_losses"].iloc[0]
    for method, size in (("lda", 7), ("logistic", 3.5)):
        view = results.where(method=method, experiment="prior_shift")
        style.plot(left, view, "risk", markersize=size)
        name = f"_{style.label(method)}, not updated"
        style.plot(left, view, "stale_risk", markersize=size, label=name, **style.OPEN)
    left.axhline(losses.prior_shift, label="New Bayes loss", **BAYES)
    left.axhline(losses.stale, label="Limit with no update", **style.LIMIT)
    left.set(title="Class +1 becomes rare", ylabel="Risk")
    style.log_axis(left, _levels(results, "prior_shift"))
    style.plot(right, results.where(method="qda", experiment="new_class"), "risk")
    right.axhline(losses.new_class, **BAYES)
    right.set(title="A third class is added", ylim=(0, None))
    style.log_axis(right, _levels(results, "new_class"))
    stale = style.key("Not updated", marker="o", markerfacecolor="white", linestyle="none")
    return style.legend(figure, stale, columns=3)


def selection(results: Results) -> Figure:
    """The mean fitted slope against n, when cases are recorded according to x."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    titles = {"selection": "A bell above a floor", "bell_selection": "The bell alone"}
    for ax, (experiment, title) in zip(axes, titles.items(), strict=True):
        style.plot(ax, results.where(method=["lda", "logistic"], experiment=experiment), "slope_1")
        ax.axhline(limit(results, "logistic", experiment).slope_1, label="True slope", **BAYES)
        moved = limit(results, "lda", experiment).slope_1
        ax.axhline(moved, color=style.colour("lda"), linestyle="--", label="Limit of LDA")
        ax.set_title(title)
        style.log_axis(ax, _levels(results, experiment))
    axes[0].set_ylabel("Mean fitted slope of $x_1$")
    return style.legend(figure)


def cover(results: Results) -> Figure:
    """The share of separable samples against n/(d + 1), with Cover's count."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    looks: dict[str, dict[str, Any]] = {
        "no_signal": {"label": "Labels are noise"},
        "signal": {"label": r"$\Delta = 2$", "markerfacecolor": "white"},
    }
    for ax, d in zip(axes, _levels(results, "no_signal", "d"), strict=True):
        for experiment, look in looks.items():
            cells = results.cells(method="logistic", experiment=experiment, d=d)
            ratios = [cell["n"] / (d + 1) for cell in cells]
            shares = [cell.mean("separated") for cell in cells]
            style.points(ax, ratios, shares, **style.look("logistic") | look)
        exact = [cell.but(experiment="no_signal").theory("mean", "separated") for cell in cells]
        ax.plot(ratios, exact, label="Cover's count", **BAYES)
        ax.set(title=f"$d = {d}$", xlabel="Cases for each coefficient, $n/(d + 1)$")
    axes[0].set_ylabel("Share of samples that are separable")
    return style.legend(figure)


def race_table(results: Results) -> Markdown:
    """A table of the risks on the misleading problem."""
    rows = []
    cells = results.cells(method="logistic", experiment="misleading")
    for cell in sorted(cells, key=lambda cell: cell["d"]):
        risks = [cell.but(method=method).mean("risk") for method in RIVALS]
        rows.append([cell["d"], cell["n"], *risks, f"{cell.mean('separated').value:.0%}"])
    header = ["$d$", "$n$", *map(style.label, RIVALS), "Separated"]
    header[2 + RIVALS.index("logistic")] = "Logistic or margin"
    return table([Markdown(name) for name in header], rows)


def _levels(results: Results, experiment: str, factor: str = "n") -> list[int]:
    """The levels that a factor has in one experiment, in order."""
    return sorted({cell[factor] for cell in results.cells(experiment=experiment)})


def _in_bins(cell: Cell, outcome: str) -> list[Estimate]:
    """An outcome in each bin of confidence, as a share of the cases in that bin."""
    bins = range(1, cell.values("cases").shape[1] + 1)
    return [cell.mean(f"{outcome}_{k}") / cell.mean(f"cases_{k}") for k in bins]


def _shown(share: Estimate) -> Estimate | int:
    """A share that is only rounding error is shown as 0."""
    return 0 if abs(share.value) < 1e-12 else share


def _plot_risks(ax: Axes, results: Results, methods: list[str], **where: Any) -> None:
    others = [method for method in methods if method != "logistic"]
    style.plot(ax, results.where(method=others, **where), "risk", **style.JOINED)
    if "logistic" in methods:
        _plot_logistic(ax, results.cells(method="logistic", **where), "risk")


def _plot_logistic(ax: Axes, cells: Sequence[Cell], outcome: str) -> None:
    """Where most samples are separated, a point is named after the rule that stood in."""
    cells = sorted(cells, key=lambda cell: cell["n"])
    values = [cell.mean(outcome).value for cell in cells]
    ax.plot([cell["n"] for cell in cells], values, color=style.colour("logistic"), **style.JOINED)
    looks: dict[bool, dict[str, Any]] = {
        False: {"label": "Logistic, no penalty"},
        True: style.OPEN | {"label": "Mostly maximum margin", "markersize": 4.5},
    }
    for is_separated, look in looks.items():
        if own := [x for x in cells if (x.mean("separated").value > 0.5) == is_separated]:
            means = [cell.mean(outcome) for cell in own]
            style.points(ax, [cell["n"] for cell in own], means, **style.look("logistic") | look)


def _draw_limit(ax: Axes, risk: float, method: str, label: str | None = None) -> None:
    look: dict[str, Any] = {"color": style.colour(method), "label": label}
    ax.axhline(risk, **style.LIMIT | look)


def _sample(ax: Axes, results: Results, experiment: str, reach: float, **look: Any) -> None:
    """Frame the plane, and draw an experiment's example sample."""
    points = results.exhibits["examples"].query("experiment == @experiment and kind == 'point'")
    style.plane(ax, (-reach, reach), (-reach, reach))
    style.classes(ax, points, **look)
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
