"""Figures and numbers of the chapter on bias and variance in prediction."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.prose import about
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

SETTINGS = {
    "least_squares": "Degree",
    "ridge": r"Penalty $\lambda$",
    "knn": "Neighbours $k$",
    "nadaraya_watson": "Bandwidth $h$",
    "lasso": r"Penalty $\lambda$",
    "cart": "Leaves",
    "monotonic": "Bins",
    "network": "Hidden units",
}
SHOWN = (1, 3, 6)  # the complexities of k-NN that the first figures follow
STACK = style.NOISE, style.VARIANCE, style.BIAS


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    rigid, flexible = at(results, "knn", 1), at(results, "knn", 6)
    return Markdown(
        "Under squared loss the three add up, and flexibility trades one for another: going from "
        f"25 nearest neighbours to one removed a squared bias of {about(bias(rigid))}, and raised "
        f"the variance from {about(variance(rigid))} to {about(variance(flexible))}."
    )


def at(results: Results, method: str, complexity: int, curve: str = "wave") -> Cell:
    """The cell of a method at one complexity."""
    return results.at(method=method, complexity=complexity, curve=curve)


def bias(cell: Cell) -> Estimate:
    """The squared bias, averaged over the design points."""
    return cell.measure("squared_bias", "fit")


def variance(cell: Cell) -> Estimate:
    """The variance of the fit, averaged over the design points."""
    return cell.measure("variance", "fit")


def risk(cell: Cell) -> Estimate:
    """The mean squared loss on new responses."""
    return cell.mean("test_loss")


def setting(results: Results, cell: Cell) -> str:
    """The value of a method's own tuning parameter in this cell, as text."""
    settings = results.exhibits["settings"].set_index("complexity")
    return f"{settings[cell['method']][cell['complexity']]:g}"


def best(results: Results, method: str) -> Cell:
    """The complexity with the least simulated risk."""
    cells = results.cells(method=method, curve="wave")
    return min(cells, key=lambda cell: risk(cell).value)


def zero_one(results: Results, cell: Cell) -> dict[str, np.ndarray]:
    """Domingos's parts for a linear smoother. `deviates` and the sums have a row a replicate."""
    design = _design(results)
    chance, cut = design.chance.to_numpy(), design.cut.to_numpy()
    says_plus = cell.values("fit") >= cut
    means = [cell.theory("mean", f"fit_{j + 1}") for j in range(len(design))]
    main = np.array(means) >= cut
    noise = np.minimum(chance, 1 - chance)
    biased = main != (chance >= 0.5)
    deviates = main != says_plus
    return {
        "noise": noise,
        "biased": biased,
        "deviates": deviates,
        "added": noise + biased + deviates,
        "weighted": noise + (1 - 2 * noise) * (biased + (1 - 2 * biased) * deviates),
    }


def zero_one_sum(results: Results, cell: Cell, how: str) -> Estimate:
    """Domingos's parts, `added` or `weighted`, averaged over the design points."""
    return cell.mean(lambda: zero_one(results, cell)[how].mean(axis=1))


def fits(results: Results) -> Figure:
    """One k-NN fit and many, from rigid to flexible."""
    figure, axes = style.panels(2, 3, 4.2, sharex=True, sharey=True)
    example, design = results.exhibits["example"], _design(results)
    for (top, bottom), step in zip(axes.T, SHOWN, strict=True):
        cell = at(results, "knn", step)
        top.scatter(example.x, example.y, s=8, color=style.FAINT, label="One sample")
        top.plot(design.x, design.f, label=r"Truth $\mu$", **style.EXACT)
        top.plot(example.x, example[f"fit_{step}"], color=style.colour("knn"), linewidth=1)
        top.set_title(f"$k = {setting(results, cell)}$")
        _many_fits(bottom, results, cell)
    axes[0, 0].set_ylabel("One fit")
    axes[1, 0].set_ylabel("Many fits and their mean")
    return style.legend(figure, style.key("$k$-NN", color=style.colour("knn")))


def pointwise(results: Results) -> Figure:
    """Noise, variance and squared bias of k-NN stacked along x, with the simulated loss."""
    figure, axes = style.panels(1, 3, sharex=True, sharey=True)
    design = _design(results)
    for ax, step in zip(axes, SHOWN, strict=True):
        cell = at(results, "knn", step)
        names = [f"fit_{j + 1}" for j in range(len(design))]
        layers = {
            r"Noise $\sigma^2$": np.full(len(design), cell["sigma"] ** 2),
            "Variance": [cell.theory("variance", name) for name in names],
            "Squared bias": [cell.theory("bias", name) ** 2 for name in names],
        }
        style.layers(ax, design.x, layers, STACK)
        x = design.x[design.probe]
        losses = [cell.mean(f"point_loss_{k + 1}") for k in range(len(x))]
        style.points(ax, x, losses, **style.look("knn") | {"label": "Loss on new responses"})
        ax.set(title=f"$k = {setting(results, cell)}$", xlabel="$x$")
    axes[0].set_ylabel("Risk at $x$, under squared loss")
    return style.legend(figure)


def complexity(results: Results) -> Figure:
    """Each method's squared bias, variance, training loss and risk, from rigid to flexible."""
    figure, axes = style.panels(4, 2, 8.0, sharey=True)
    steps = results.factors["complexity"]
    dot: style.Look = {"marker": "o", "markersize": 4}
    looks: dict[tuple[str, str], style.Look] = {
        ("test_loss", "mean"): dot | {"label": "Risk", "color": style.THEORY},
        ("train_loss", "mean"): dot | {"label": "Training loss", "color": style.GREY} | style.OPEN,
        ("fit", "squared_bias"): {"label": "Squared bias", "color": style.BIAS, "marker": "s"},
        ("fit", "variance"): {"label": "Variance", "color": style.VARIANCE, "marker": "^"},
    }
    for ax, (method, name) in zip(axes.flat, SETTINGS.items(), strict=True):
        view = results.where(method=method, curve="wave")
        cells = [at(results, method, step) for step in steps]
        ax.axhline(cells[0]["sigma"] ** 2, color=style.NOISE, linewidth=3, label="Noise", zorder=1)
        has_theory = np.isfinite(cells[0].theory("mean", "test_loss"))
        lines: style.Look = {"theory": {"linewidth": 1}} if has_theory else style.JOINED
        for (outcome, measure), look in looks.items():
            style.plot(
                ax, view, outcome, "complexity", measure=measure, xscale="linear", **look | lines
            )
        ax.set_xticks(steps, [setting(results, cell) for cell in cells])
        ax.set(title=style.label(method), xlabel=name)
    for ax in axes[:, 0]:
        ax.set_ylabel("Squared loss")
    return style.legend(figure)


def ridge_table(results: Results) -> Markdown:
    """A table of what each penalty changes, against least squares of the same degree."""
    plain, rows = at(results, "least_squares", 4), []
    for cell in reversed(results.cells(method="ridge", curve="wave")):
        changes = (1000 * (part(cell) - part(plain)) for part in (bias, variance, risk))
        rows.append([setting(results, cell), *changes])
    return table([Markdown(r"$\lambda$"), "Squared bias", "Variance", "Risk"], rows)


def gallery(results: Results) -> Figure:
    """Many fits of each method, at its best setting."""
    figure, axes = style.panels(2, 4, 4.0, sharex=True, sharey=True)
    for ax, (method, name) in zip(axes.flat, SETTINGS.items(), strict=True):
        cell = best(results, method)
        _many_fits(ax, results, cell)
        ax.set(title=f"{style.label(method)}\n{name}: {setting(results, cell)}", ylim=(-1.7, 1.7))
        ax.label_outer()
    figure.supylabel("Many fits and their mean", fontsize=9)
    return style.legend(figure)


def sparsity(results: Results) -> Figure:
    """The coefficients of ridge and lasso, and how many are exactly 0 at each penalty."""
    figure, (*axes, right) = style.panels(1, 3)
    axes[1].sharey(axes[0])
    for ax, method, step in zip(axes, ("ridge", "lasso"), (2, 3), strict=True):
        cell = at(results, method, step)
        beta = cell.values("beta", limit=40)
        powers = np.arange(1, beta.shape[1] + 1)
        place = powers + np.linspace(-0.3, 0.3, len(beta))[:, None]
        ax.scatter(place[beta != 0], beta[beta != 0], s=5, color=style.colour(method), linewidth=0)
        look: dict[str, Any] = {"color": style.THEORY, "marker": "|", "linewidth": 0.6}
        ax.scatter(place[beta == 0], beta[beta == 0], s=14, label="Exactly 0", **look)
        ax.set(title=rf"{style.label(method)}, $\lambda = {setting(results, cell)}$")
        ax.set(xlabel="Power of $t$", xticks=powers)
        cells = results.cells(method=method, curve="wave")
        penalties = [float(setting(results, cell)) for cell in cells]
        style.points(right, penalties, [c.mean("zeros") for c in cells], **style.look(method))
    axes[0].set_ylabel("Coefficient")
    style.log_axis(right, [0.001, 0.1, 10])
    right.set(xlabel=r"Penalty $\lambda$", ylabel="Mean number of zeros")
    right.set_title("Of five coefficients")
    return style.legend(figure)


def monotonic(results: Results) -> Figure:
    """Many monotonic fits, where the constraint is true and where it is false."""
    figure, axes = style.panels(1, 2, 2.7, sharey=True)
    titles = {
        "ramp": "The ramp: the constraint is true",
        "wave": "The wave: the constraint is false",
    }
    for ax, (curve, title) in zip(axes, titles.items(), strict=True):
        _many_fits(ax, results, at(results, "monotonic", 6, curve))
        ax.set_title(title)
    axes[0].set_ylabel("Many fits and their mean")
    return style.legend(figure, style.key("Monotonic", color=style.colour("monotonic")))


def correction(results: Results) -> Figure:
    """The squared bias that a few replicates give, with and without its correction."""
    figure, axes = style.panels(1, 2, 2.6, sharex=True)
    f = _design(results).f.to_numpy()
    looks = {
        False: {"label": "Uncorrected", "markerfacecolor": "white"},
        True: {"label": "Corrected"},
    }
    for ax, step in zip(axes, (4, 6), strict=True):
        cell = at(results, "knn", step)
        fit, sizes = cell.values("fit"), [m for m in (2, 4, 10, 25) if m <= cell.reps]
        exact, m = cell.theory("squared_bias", "fit"), np.geomspace(2, 25)
        ax.plot(m, exact + cell.theory("variance", "fit") / m, color=style.FAINT)
        ax.axhline(exact, color=style.THEORY, label="True squared bias")
        for corrected, look in looks.items():
            means = [_in_groups(cell, fit - f, size, corrected) for size in sizes]
            style.points(ax, sizes, means, **style.look("knn") | look)
        style.log_axis(ax, [2, 4, 10, 25])
        ax.set(title=f"$k = {setting(results, cell)}$", xlabel="Replicates behind an estimate")
    axes[0].set_ylabel("Estimated squared bias")
    return style.legend(figure, style.key("Expected, if uncorrected", color=style.FAINT))


def zero_one_risk(results: Results) -> Figure:
    """Domingos's parts of the 0-1 risk along x, and their sums at each complexity."""
    figure, (left, right) = style.panels(1, 2, 3.1)
    cell, x = at(results, "knn", 1), _design(results).x
    parts = zero_one(results, cell)
    layers = {
        "Noise": parts["noise"],
        "Variance": parts["deviates"].mean(0),
        "Bias": parts["biased"],
    }
    style.layers(left, x, layers, STACK, step="mid")
    left.step(x, parts["weighted"].mean(axis=0), where="mid", color=style.THEORY, label="Risk")
    left.set(xlabel="$x$", ylabel="0-1 risk at $x$", title=f"$k = {setting(results, cell)}$")
    steps = results.factors["complexity"]
    cells = [at(results, "knn", step) for step in steps]
    right.axhspan(0, parts["noise"].mean(), color=style.NOISE, linewidth=0)
    view, theory = (
        results.where(method="knn", curve="wave"),
        {"color": style.THEORY, "label": "_Risk"},
    )
    name = "Errors on new responses"
    style.plot(right, view, "test_error", "complexity", xscale="linear", theory=theory, label=name)
    sums = {"added": ("Parts, added", "s", 4), "weighted": ("Parts, weighted", "o", 9)}
    for how, (label, marker, size) in sums.items():
        look: dict[str, Any] = {"marker": marker, "markersize": size, "markerfacecolor": "none"}
        totals = [zero_one_sum(results, c, how) for c in cells]
        style.points(right, steps, totals, color=style.THEORY, label=label, **look)
    right.set_xticks(steps, [setting(results, c) for c in cells])
    right.set(xlabel=SETTINGS["knn"], ylabel="0-1 risk", title="Averaged over $x$", ylim=(0, None))
    return style.legend(figure, columns=4)


def grid(results: Results) -> Markdown:
    """A table of squared bias, variance and risk, by method and setting."""
    rows = []
    for method, name in SETTINGS.items():
        for cell in results.cells(method=method, curve="wave"):
            short = name.split()[-1] + " =" if "$" in name else name.split()[-1].lower()
            labels = Markdown(style.label(method)), Markdown(f"{short} {setting(results, cell)}")
            rows.append([*labels, bias(cell), variance(cell), risk(cell), cell.mean("train_loss")])
    return table(
        ["Method", "Setting", "Squared bias", "Variance", "Risk", "Training loss"], rows, "ll"
    )


def _design(results: Results, curve: str = "wave") -> pd.DataFrame:
    """The design points, with the true curve."""
    points = results.exhibits["points"]
    return points[points.curve == curve]


def _many_fits(ax: Axes, results: Results, cell: Cell) -> None:
    """Draw thirty fits faintly, the mean of all the fits, and the truth."""
    design, fit = _design(results, cell["curve"]), cell.values("fit")
    colour = style.colour(cell["method"])
    ax.plot(design.x, fit[:30].T, color=colour, alpha=0.16, linewidth=0.6)
    ax.plot(design.x, fit.mean(axis=0), color=colour, linewidth=2.6)
    ax.plot(design.x, design.f, label=r"Truth $\mu$", **style.EXACT)
    ax.set_xlabel("$x$")


def _in_groups(cell: Cell, errors: np.ndarray, size: int, corrected: bool) -> Estimate:
    """The mean of the squared biases that separate groups of replicates give."""
    groups = errors[: len(errors) // size * size].reshape(-1, size, errors.shape[1])
    squares = groups.mean(axis=1) ** 2
    if corrected:
        squares -= groups.var(axis=1, ddof=1) / size
    return cell.mean(lambda: squares.mean(axis=1))
