"""Figures and numbers of the chapter on losses."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, logit

from montereport.pages import style
from montereport.pages.prose import about
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate
from montereport.stats.rounding import plain

PROBLEMS = {
    "balanced": "Balanced classes",
    "rare": "A rare class",
    "three_classes": "Three classes",
    "deterministic": "Labels in a circle",
    "equal_noise": "Equal noise",
    "unequal_noise": "Unequal noise",
    "skewed_noise": "Skewed noise",
    "square": "Labels in a square",
}
LOSSES = {
    "zero_one": "0-1 loss",
    "costs": "Unequal costs",
    "log": "Log loss",
    "squared": "Squared loss",
    "absolute": "Absolute loss",
    "huber": "Huber loss",
}
# loss: what minimises it, and that summary's colour
LOCATIONS = {
    "squared": ("Mean", style.colour("mean")),
    "huber": ("Huber location", style.colour("huber")),
    "absolute": ("Median", style.colour("median")),
}
CLASSES = ((style.MINUS, "x"), (style.PLUS, "o"), (style.VARIANCE, "^"))
POSTERIORS = {
    "0.0001": 1e-4,
    "0.001": 1e-3,
    "1/101": 1 / 101,
    "0.1": 0.1,
    "1/2": 0.5,
    "0.9": 0.9,
    "0.99": 0.99,
}


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    times = about(regret(results, "balanced", "costs"), 0)
    return Markdown(
        "The best prediction is the one whose mistakes cost least on average, and it need not be "
        "the most probable answer. Suppose that missing a disease costs 100 times as much as a "
        "false alarm. In our example, a rule that ignores this and gives the more probable answer "
        f"loses {times} times as much as the best rule."
    )


def at(results: Results, method: str, problem: str, loss: str, n: int = 500) -> Cell:
    """A cell, by default at the size that every problem has."""
    return results.at(method=method, problem=problem, loss=loss, n=n)


def bayes(results: Results, problem: str, loss: str, outcome: str = "test_loss") -> Estimate:
    """The mean of an outcome of the Bayes rule."""
    return at(results, "bayes", problem, loss).mean(outcome)


def least(results: Results, problem: str, loss: str) -> str:
    """The exact Bayes loss, as text."""
    return plain(at(results, "bayes", problem, loss).theory("mean", "test_loss"))


def rival(results: Results, problem: str, loss: str, outcome: str = "blind") -> Estimate:
    """The mean test loss of a rule that knows the law but acts otherwise."""
    return at(results, "rivals", problem, loss).mean(outcome)


def regret(results: Results, problem: str, loss: str) -> Estimate:
    """The risk of the rule that ignores the loss, as a multiple of the Bayes loss."""
    return rival(results, problem, loss) / bayes(results, problem, loss)


def fitted(results: Results, problem: str, loss: str, outcome: str, n: int = 500) -> Estimate:
    """The mean of an outcome of the rule that learns from a sample."""
    return at(results, "fitted", problem, loss, n).mean(outcome)


def location(results: Results, loss: str) -> float:
    """The Bayes rule under skewed noise, less the conditional mean."""
    return _curve(results, "skewed_noise", loss).setting[0]


def varying(results: Results, outcome: str) -> Estimate:
    """The risk of a rule that uses each case's `own_cost` of a miss, or the `mean_cost`."""
    return at(results, "varying_costs", "balanced", "costs").mean(outcome)


def posteriors() -> Figure:
    """Three weighted densities, and the posteriors that Bayes' theorem makes of them."""
    figure, (left, right) = style.panels(1, 2, 2.5, sharex=True)
    x = np.linspace(-5, 5, 201)
    weighted = [0.6, 0.3, 0.1] * np.exp(-((x[:, None] - [-2, 0, 2]) ** 2) / 2) / np.sqrt(2 * np.pi)
    for k, (colour, _) in enumerate(CLASSES):
        left.plot(x, weighted[:, k], color=colour, linewidth=1.8, label=f"_Class {k}")
        style.name_at(
            left, (-2, 0.6, 2.8)[k], weighted[:, k].max() + 0.008, f"Class {k}", ha="center"
        )
        style.name_at(right, (-4, 0.35, 4)[k], (1.03, 0.86, 1.03)[k], f"Class {k}", ha="center")
        right.plot(
            x,
            weighted[:, k] / weighted.sum(axis=1),
            color=colour,
            linewidth=1.8,
            label=f"_Class {k}",
        )
    left.set(xlabel="Feature $x$", ylabel="Density × prior", ylim=(0, 0.275))
    right.set(xlabel="Feature $x$", ylabel="Posterior", ylim=(0, 1.14))
    return figure


def decision(results: Results) -> Figure:
    """For two costs of a miss: the expected loss of each prediction, and the threshold on x."""
    figure, axes = style.panels(2, 2, 4.4, sharey="row")
    rows, eta = results.exhibits["cuts"].query("prior == 0.5 and miss == 1"), np.array([0, 1])
    shade: dict[str, Any] = {"color": style.PLUS, "alpha": 0.2, "linewidth": 0}
    for (top, bottom), miss in zip(axes.T, (1, 4), strict=True):
        threshold = 1 / (1 + miss)
        cut = logit(threshold) / 2
        top.plot(eta, 1 - eta, color=style.OUTLINE, linewidth=1.8, label="Loss of predicting $+1$")
        top.plot(eta, miss * eta, color=style.MINUS, linewidth=1.8, label="Loss of predicting $-1$")
        top.axvspan(threshold, 1, label="The Bayes rule predicts $+1$", **shade)
        top.plot(threshold, 1 - threshold, "o", color=style.THEORY, label="_Threshold")
        style.name_at(top, threshold + 0.13, 1 - threshold, rf"$\eta = {threshold}$", va="center")
        top.set(title=f"A miss costs {miss}", xlabel=r"Posterior $\eta$", xlim=eta, ylim=(0, 1.5))
        bottom.plot(rows.cut, rows.posterior, **style.EXACT, label="_Posterior")
        bottom.plot(
            [-3, cut, cut],
            [threshold, threshold, 0],
            color=style.FAINT,
            linewidth=1,
            label="_Guide to the threshold",
        )
        bottom.axvspan(cut, 3, **shade)
        bottom.plot(cut, threshold, "o", color=style.THEORY, label="_Threshold")
        style.name_at(bottom, cut + 0.25, threshold, f"$x = {cut:.2g}$", va="top")
        bottom.set(xlabel="Feature $x$", xlim=(-3, 3), ylim=(0, 1.02))
    axes[0, 0].set_ylabel("Expected loss")
    axes[1, 0].set_ylabel(r"Posterior $\eta(x)$")
    return style.legend(figure)


def varying_costs(results: Results) -> Figure:
    """A threshold that falls with the cost of a miss, and its risk beside that of fixed ones."""
    figure, (left, right) = style.panels(1, 2, 2.7)
    amount = np.geomspace(5, 3000, 100)
    left.plot(amount, 10 / (10 + amount), **style.EXACT, label="_Threshold")
    left.fill_between(amount, 10 / (10 + amount), 1, color=style.PLUS, alpha=0.2, linewidth=0)
    left.plot(
        [20, 1000],
        [0.05, 0.05],
        "D",
        color=style.THEORY,
        markersize=4,
        label="_Payments of the example",
    )
    style.name_at(left, 20, 0.075, "Allow", ha="center")
    style.name_at(left, 1000, 0.075, "Block", ha="center")
    style.log_axis(left, [10, 100, 1000])
    left.set(title="Two payments", xlabel="Amount", ylabel="Posterior of fraud")
    left.set(xlim=(5, 3000), ylim=(0, 0.6))

    rows = results.exhibits["cuts"].query("prior == 0.5 and miss in (1, 100) and -4 <= cut <= -1")
    risk = rows.groupby("cut").risk.mean()
    right.plot(
        expit(2 * risk.index.to_numpy()), risk, color=style.FAINT, label="_One threshold for all"
    )
    right.axhline(rows.bayes_loss.mean(), **style.EXACT, label="_A threshold for each case")
    simulated = [varying(results, "mean_cost"), varying(results, "own_cost")]
    style.points(
        right,
        [1 / 51.5] * 2,
        simulated,
        color=style.THEORY,
        markersize=3.5,
        label="_One threshold, then one for each case",
    )
    style.name_at(right, 0.0005, 0.52, "One threshold for all", style.GREY)
    style.name_at(right, 0.0005, 0.25, "A threshold for each case")
    style.log_axis(right, [0.001, 0.01, 0.1])
    right.set(title="A miss costs 1 or 100", xlabel="The single threshold on the posterior")
    right.set(ylabel="Risk", ylim=(0, 0.8))
    return figure


def forecasts() -> Figure:
    """The expected log loss of a forecast, and the inequality that bounds it."""
    figure, (left, right) = style.panels(1, 2, 2.6)

    def expected(forecast: Any) -> Any:
        return -0.8 * np.log(forecast) - 0.2 * np.log(1 - forecast)

    forecast, three = np.linspace(0.2, 0.999, 400), np.array([0.5, 0.8, 0.99])
    parts = {"Entropy": np.full(400, expected(0.8))}
    parts["Divergence"] = expected(forecast) - expected(0.8)
    style.layers(left, forecast, parts, [style.NOISE, style.BIAS], alpha=0.6)
    left.plot(forecast, expected(forecast), **style.EXACT, label="_Expected loss")
    left.plot(
        three,
        expected(three),
        "o",
        color=style.THEORY,
        markersize=4,
        label="_Forecasts of the example",
    )
    left.set(xlabel="Forecast chance of rain", ylabel="Expected log loss", ylim=(0, 1.4))
    t = np.linspace(0.15, 3, 200)
    right.plot(t, t - 1, color=style.FAINT, label="_t - 1")
    right.plot(t, np.log(t), **style.EXACT, label="_ln t")
    style.name_at(right, 2.2, 1.5, "$t - 1$", style.GREY, ha="right")
    style.name_at(right, 2.4, 0.5, r"$\ln t$")
    right.set_xlabel("$t$")
    return style.legend(figure)


def overlap(results: Results) -> Figure:
    """Two weighted densities, with the errors of the best threshold and of another shaded."""
    figure, axes = style.panels(1, 2, 2.6, sharex=True, sharey=True)
    rows = results.exhibits["cuts"].query("prior == 0.5 and miss == 1")
    for ax, cut in zip(axes, (0, 1), strict=True):
        parts = [
            ("plus", style.PLUS, rows.cut <= cut, "$p f_+$, and misses"),
            ("minus", style.MINUS, rows.cut >= cut, "$(1 - p) f_-$, and false alarms"),
        ]
        for name, colour, is_wrong, label in parts:
            ax.plot(rows.cut, rows[name], color=colour, linewidth=1.8, label=label)
            ax.fill_between(rows.cut, rows[name], where=is_wrong, color=colour, alpha=0.5, lw=0)
        if cut:
            wedge = rows[rows.cut.between(0, cut)]
            look: dict[str, Any] = {"color": style.BIAS, "linewidth": 0, "label": "Extra risk"}
            ax.fill_between(wedge.cut, wedge.minus, wedge.plus, **look)
        ax.axvline(cut, label="Threshold", **style.EXACT)
        risk = rows.risk[rows.cut == cut].iloc[0]
        ax.set(title=f"Threshold {cut}: risk {risk:.3f}", xlabel="Feature $x$", xlim=(-4, 4))
    axes[0].set(ylabel="Density × prior", ylim=(0, None))
    return style.legend(figure)


def costs(results: Results) -> Markdown:
    """A table of the mean cost of the Bayes rule, and of two rules that misread the costs."""
    rows = []
    for problem in ("balanced", "rare", "three_classes"):
        others = [rival(results, problem, "costs", name) for name in ("blind", "swapped")]
        rows.append([PROBLEMS[problem], bayes(results, problem, "costs"), *others])
    return table(["Problem", "Bayes rule", "Most probable class", "Costs transposed"], rows, "l")


def thresholds(results: Results) -> Figure:
    """The risk of the likelihood-ratio test against its threshold, by prior and loss."""
    figure, axes = style.panels(2, 2, 4.6, sharex="col")
    for row, problem in zip(axes, ("balanced", "rare"), strict=True):
        for ax, loss in zip(row, ("zero_one", "costs"), strict=True):
            ax.set_xticks(logit(list(POSTERIORS.values())), POSTERIORS)
            settings = _sweep(ax, results, problem, loss).setting
            ax.set(xlim=(settings.min() - 0.4, settings.max() + 0.4), ylabel="Risk")
            ax.set_title(f"{PROBLEMS[problem]}, {LOSSES[loss].lower()}")
        row[0].set_ylim(0, None)
        style.log_axis(row[1], [0.5, 1, 2, 5, 10, 20], "y")
        row[1].set_ylim(0.4, 20)
    figure.supxlabel("Posterior from which the rule predicts $+1$ (log-odds scale)", fontsize=9)
    return style.legend(figure)


def regions(results: Results) -> Figure:
    """The Bayes rule for three classes under each loss, and the risks of its rivals."""
    figure, axes = style.panels(1, 3, 2.7, width_ratios=[1, 1, 1.05])
    sample = _example(results, "three_classes")
    for ax, loss in zip(axes, ("zero_one", "costs"), strict=False):
        x1, x2, rule = style.surface(ax, results.exhibits["regions"], loss)
        for k, (colour, marker) in enumerate(CLASSES):
            ax.contourf(x1, x2, rule == k, [0.5, 1], colors=[colour], alpha=(0.15, 0.3, 0.3)[k])
            members = sample[sample.y == k]
            look: dict[str, Any] = {"color": colour, "marker": marker, "linewidth": 0.6}
            look |= {"edgecolor": style.OUTLINE, "linewidth": 0.3} if marker == "o" else {}
            ax.scatter(members.x1, members.x2, s=7, label=f"Class {k}", **look)
        ax.set(title=LOSSES[loss], xlabel="$x_1$", ylabel="$x_2$", xlim=(-4, 4), ylim=(-4, 4))
        ax.grid(False)
    _sweep(axes[2], results, "three_classes", "costs")
    axes[2].set_xticks(np.log([0.01, 1, 100]), ["0.01", "1", "100"])
    axes[2].set(title="Rivals, under the costs", xlabel="Divisor of class 2's odds")
    axes[2].set(ylabel="Risk", ylim=(0, None))
    return style.legend(figure, columns=6)


def log_loss(results: Results) -> Figure:
    """The risk under log loss of the true probabilities raised to a power."""
    figure, axes = style.panels(1, 2, 2.6)
    for ax, problem in zip(axes, ("balanced", "three_classes"), strict=True):
        _sweep(ax, results, problem, "log")
        style.log_axis(ax, [0.33, 0.5, 1, 2, 3])
        ax.set_title(PROBLEMS[problem])
        ax.set_xlabel(r"Power $\gamma$: timid below 1, overconfident above")
    axes[0].set_ylabel("Risk under log loss")
    return style.legend(figure)


def locations(results: Results) -> Figure:
    """Three losses for a number, and their risks against a shift of the prediction."""
    figure, axes = style.panels(2, 3, 4.2, height_ratios=[2, 3])
    residual = np.linspace(-2.5, 2.5, 201)
    size = np.abs(residual)
    shapes = {"squared": size**2, "huber": size**2 - np.maximum(size - 1, 0) ** 2, "absolute": size}
    for (top, bottom), (loss, (name, colour)) in zip(axes.T, LOCATIONS.items(), strict=True):
        top.plot(residual, shapes[loss], **style.EXACT)
        top.set(title=LOSSES[loss], xlabel="Residual $y - a$", ylim=(0, 6.3))
        _sweep(bottom, results, "skewed_noise", loss, mark=False)
        for ax in axes[1]:
            ax.axvline(location(results, loss), color=colour, linewidth=1, label=name)
        bottom.set_xlabel("Prediction $-$ conditional mean")
    axes[0, 0].set_ylabel("Loss")
    axes[1, 0].set_ylabel("Risk")
    return style.legend(figure)


def lines(results: Results) -> Figure:
    """Skewed data with each loss's Bayes rule, and the intercepts of lines trained with it."""
    figure, (left, right) = style.panels(1, 2)
    sample, ends = _example(results, "skewed_noise"), np.array([-1.5, 1.5])
    left.scatter(sample.x1, sample.y, s=5, color=style.FAINT, linewidth=0, label="_Cases")
    for loss, (name, colour) in LOCATIONS.items():
        best = location(results, loss)
        left.plot(ends, best + ends, color=colour, linewidth=1, label=name)
        intercepts = at(results, "fitted", "skewed_noise", loss).values("intercept")
        style.histogram(
            right, intercepts, np.linspace(-0.5, 0.2, 57), color=colour, label=f"_{name}"
        )
        right.axvline(best, color=colour, linewidth=1)
    left.set(xlabel="Feature $x$", ylabel="Response $y$", title="Data, and three Bayes rules")
    left.set(xlim=ends, ylim=(-2.7, 4.5))
    right.set(xlabel="Fitted intercept", ylabel="Density", title="Lines trained with each loss")
    return style.legend(figure)


def floors(results: Results) -> Figure:
    """A sample of three problems, and a fitted rule's risk against n above the Bayes loss."""
    figure, axes = style.panels(2, 3, 4.6)
    tasks = {"equal_noise": "squared", "unequal_noise": "squared", "deterministic": "zero_one"}
    for (top, bottom), (problem, loss) in zip(axes.T, tasks.items(), strict=True):
        _show_sample(top, _example(results, problem).sort_values("x1"), loss == "zero_one")
        top.set_title(PROBLEMS[problem])
        learner = "least_squares" if loss == "squared" else "cart"
        floor = at(results, "bayes", problem, loss).theory("mean", "test_loss")
        bottom.axhline(floor, color=style.BIAS, linewidth=2, label="Bayes loss $L^*$")
        view, look = results.where(method="fitted", problem=problem, loss=loss), style.look(learner)
        if learner == "cart":
            look["label"] = "Tree"
        if problem == "equal_noise":
            style.plot(bottom, view, "risk", theory={"label": "Exact at each $n$"}, **look)
        else:
            style.plot(bottom, view, "risk", **look | style.JOINED)
        bottom.set_ylabel(f"Risk under {LOSSES[loss].lower()}")
    square = style.look("cart") | style.OPEN | {"label": "Tree, for a square", "marker": "s"}
    style.points(axes[1, 2], [500], [fitted(results, "square", "zero_one", "risk")], **square)
    return style.legend(figure, columns=6)


def grid(results: Results) -> Markdown:
    """A table of the Bayes loss and the simulated risks, by problem and loss."""
    rows = []
    for problem, name in PROBLEMS.items():
        for loss in LOSSES:
            if results.cells(problem=problem, loss=loss):
                simulated = bayes(results, problem, loss), fitted(results, problem, loss, "risk")
                rows.append([name, LOSSES[loss], least(results, problem, loss), *simulated])
    header = ["Problem", "Loss", Markdown("$L^*$"), "Bayes rule", "Fitted rule"]
    return table(header, rows, "ll")


def _example(results: Results, problem: str) -> pd.DataFrame:
    examples = results.exhibits["examples"]
    return examples[examples.problem == problem]


def _curve(results: Results, problem: str, loss: str) -> pd.DataFrame:
    """The exact risk and the setting of the rival rules, by their step from the best."""
    sweeps = results.exhibits["sweeps"]
    return sweeps[(sweeps.problem == problem) & (sweeps.loss == loss)].set_index("step")


def _sweep(ax: Axes, results: Results, problem: str, loss: str, mark: bool = True) -> pd.DataFrame:
    """Draw the risks of the rival rules against their setting."""
    curve = _curve(results, problem, loss)
    ax.plot(curve.setting, curve.risk, color=style.THEORY, linewidth=1, label="Theory")
    simulated = curve.setting[curve.index % 1 == 0]
    risks = [rival(results, problem, loss, f"sweep_{k + 1}") for k in range(len(simulated))]
    style.points(ax, simulated, risks, color=style.THEORY, markersize=3.5, label="Simulated")
    if mark:
        ax.axvline(curve.setting[0], color=style.BIAS, linewidth=2, zorder=1, label="Best setting")
    return curve


def _show_sample(ax: Axes, sample: pd.DataFrame, has_classes: bool) -> None:
    """Draw labelled points, or responses in a band of two standard deviations."""
    if has_classes:
        style.plane(ax, (-3, 3), (-3, 3))
        style.classes(ax, sample, 6)
        ax.set(xlabel="$x_1$", ylabel="$x_2$")
        return
    band = sample["mean"] - 2 * sample.sd, sample["mean"] + 2 * sample.sd
    ax.fill_between(sample.x1, *band, color=style.FAINT, alpha=0.25, linewidth=0)
    ax.scatter(sample.x1, sample.y, s=4, color=style.FAINT, linewidth=0, label="_Cases")
    ax.set(xlabel="Feature $x$", ylabel="Response $y$", xlim=(-3, 3), ylim=(-4.5, 6))
