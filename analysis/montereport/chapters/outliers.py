"""Figures and numbers of the chapter on outliers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from montereport.pages import style
from montereport.pages.prose import percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

KINDS = {
    "correct_side": "Correct side",
    "wrong_side": "Wrong side",
    "orthogonal": "Orthogonal",
    "inflated": "Inflated",
    "flipped": "Flipped",
}
MOVED, PLAIN = list(KINDS)[:4], ("lda", "logistic")
EPS = 0.05  # the share of outliers that the text speaks of, unless it names another
USUAL = {"eps": EPS, "classes": "one", "n": 200}
CLEAN = {"eps": 0}  # the same points without outliers, against which harm is measured
BAYES = style.EXACT | {"label": "Bayes boundary"}
TO_THE_LIMIT = r"Limit as $n \to \infty$"


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    lda, logistic = (percent(risk(results, method, "correct_side", 50)) for method in PLAIN)
    clean = percent(risk(results, "lda", "correct_side", 50, eps=0))
    return Markdown(
        "Both draw a line between two classes. About five wild cases in 200, far out on their own "
        f"side of it, raise LDA's error rate from {clean} to {lda}, while logistic regression "
        f"stays at {logistic}. On the wrong side they ruin both, unless the fit gives them little "
        "weight. Wrong labels hurt logistic regression slightly more."
    )


def headline(results: Results) -> Figure:
    """Risk against the place of the outliers, from the wrong side to their own."""
    figure, ax = style.headline()
    distances = [r for r in _levels(results, "distance") if 5 <= r <= 50]
    places = [*(-r for r in reversed(distances)), *distances]
    labels = {"robust_lda": (-52, 0.115), "lda": (32, 0.35), "logistic": (30, 0.185)}
    for method, place in labels.items():
        risks = [
            risk(results, method, "correct_side" if r > 0 else "wrong_side", abs(r)) for r in places
        ]
        style.points(ax, places, risks, **style.look(method) | style.JOINED)
        style.name_at(ax, *place, style.label(method), style.colour(method))
    ax.set_xticks(
        [-35, 0, 35], ["far out on\nthe wrong side", "nearby", "far out on\ntheir own side"]
    )
    ax.set(xlabel="Where the outliers lie", ylabel="Error rate", ylim=(0.1, 0.53))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def at(results: Results, method: str, kind: str, r: float = 10, **levels: Any) -> Cell:
    """The cell with outliers of this kind at distance r. Other levels default to the usual ones."""
    return results.at(method=method, kind=kind, **USUAL | {"distance": _distance(kind, r)} | levels)


def risk(results: Results, method: str, kind: str, r: float = 10, **levels: Any) -> Estimate:
    """The mean risk on clean data."""
    return at(results, method, kind, r, **levels).mean("risk")


def harm(results: Results, method: str, kind: str, r: float = 10, **levels: Any) -> Estimate:
    """Risk minus the same method's risk on the same points without outliers."""
    cell = at(results, method, kind, r, **levels)
    return cell.mean("risk") - cell.but(eps=0).mean("risk")


def difference(results: Results, kind: str, r: float = 10, **levels: Any) -> Estimate:
    """LDA's harm minus that of logistic regression."""
    return harm(results, "lda", kind, r, **levels) - harm(results, "logistic", kind, r, **levels)


def cost(results: Results, method: str, other: str, n: int = 200) -> Estimate:
    """The difference in risk on clean data."""
    first, second = (risk(results, name, "flipped", eps=0, n=n) for name in (method, other))
    return first - second


def most_separated(results: Results) -> float:
    """The largest share of separated fits, over all methods and scenarios."""
    return results.summary.query("outcome == 'separated' and measure == 'mean'").value.max()


def limit_curve(results: Results, method: str, kind: str, **levels: Any) -> pd.DataFrame:
    """Limiting risks, with their `harm`."""
    limits = results.exhibits["limits"]
    chosen = {"method": method, "kind": kind, "classes": "one"} | levels
    matches = (limits[list(chosen)] == pd.Series(chosen)).all(axis=1)
    rows = limits[matches].sort_values(["distance", "eps"])
    return rows.assign(harm=rows.risk - _bayes_loss(results))


def limit_harm(results: Results, method: str, kind: str, r: float = 10, **levels: Any) -> float:
    """The harm as n → ∞."""
    curve = limit_curve(results, method, kind, distance=_distance(kind, r), eps=EPS, **levels)
    return curve.harm.iloc[0]


def losses(results: Results) -> Figure:
    """What one point adds to each method's training loss, against its signed score."""
    figure, ax = style.panels(height=2.5)
    z = np.linspace(-8, 6, 281)
    q = 1 / (1 + np.exp(-z))
    curves = {"logistic": -np.log(q), "robust_logistic": q**1.5 + (1 - q) ** 1.5 - 3 * q**0.5 + 2}
    for method, loss in curves.items():
        ax.plot(z, loss, color=style.colour(method), label=style.label(method), linewidth=1.8)
    ax.plot([-8, 0, 0, 6], [1, 1, 0, 0], label="0-1 loss", **style.EXACT)
    ax.set(xlabel="Signed score $z$: negative on the wrong side", ylabel="Loss", ylim=(-0.2, 6))
    return style.legend(figure)


def example(results: Results) -> Figure:
    """Five cases of a clean sample, and what each kind of outlier makes of them."""
    figure, axes = style.panels(2, 3, 3.9, sharex=True, sharey=True)
    points = results.exhibits["example"].dropna(subset="y")
    samples = {kind: rows.reset_index() for kind, rows in points.groupby("kind")}
    chosen = samples["flipped"].outlier.eq(True)
    before = samples["clean"][chosen]
    arrow = {"arrowstyle": "-|>", "color": style.FAINT, "linewidth": 0.7, "shrinkB": 4}
    for ax, (kind, title) in zip(axes.flat, ({"clean": "Clean"} | KINDS).items(), strict=True):
        style.plane(ax, (-13, 13), (-7, 13))
        style.classes(ax, samples[kind][~chosen], 5, alpha=0.25, label="_The other cases")
        after = samples[kind][chosen]
        x1, x2 = after.x1.to_numpy(), after.x2.to_numpy()
        beyond = np.max([np.ones(len(after)), abs(x1) / 12.2, x2 / 12.2, -x2 / 6.2], axis=0)
        after = after.assign(x1=x1 / beyond, x2=x2 / beyond)
        if kind in MOVED:
            for start, end in zip(before.itertuples(), after.itertuples(), strict=True):
                ax.annotate("", (end.x1, end.x2), (start.x1, start.x2), arrowprops=arrow)
        style.classes(ax, after, 28, linewidth=1.3, zorder=4)
        ax.axvline(0, **BAYES | {"linewidth": 0.6})
        ax.set_title(title)
    style.label_planes(axes)
    return style.legend(figure)


def toy_rules(results: Results) -> Figure:
    """The boundaries fitted to the toy set with one outlier, in each of three places."""
    figure, axes = style.panels(1, 3, 2.7, sharex=True, sharey=True)
    fits = results.exhibits["toy_fits"]
    places = {"Correct side": (30, 0), "Wrong side": (-10, 0), "Off to one side": (-2, 6)}
    for ax, (title, (x1, x2)) in zip(axes, places.items(), strict=True):
        style.plane(ax, (-4, 4), (-3.4, 3.4))
        style.classes(ax, results.exhibits["toy_points"], 16)
        for rule in fits[(fits.x1 == x1) & (fits.x2 == x2)].to_dict("records"):
            _boundary(ax, rule)
        ax.axvline(0, **BAYES | {"label": "Without the outlier"})
        tip = np.array([x1, x2]) / max(abs(x1) / 3.9, abs(x2) / 3.3)
        arrow = {"arrowstyle": "-|>", "color": style.THEORY, "linewidth": 1.5}
        tail = tip * (1 - 1.1 / np.hypot(*tip))
        ax.annotate("", tip, tail, arrowprops=arrow)
        ax.set_title(f"{title}: ({x1}, {x2})".replace("-", "−"))
    style.label_planes(axes[None])
    return style.legend(figure, style.key("To outlier", marker=">"), columns=6)


def toy_map(results: Results) -> Figure:
    """The risk of the rule fitted to the toy set, for every place of the outlier."""
    figure, axes = style.panels(1, 2, 3.2, sharex=True, sharey=True)
    levels = [0.155, 0.16, 0.17, 0.2, 0.25, 0.35, 0.5, 0.65, 0.85]
    for ax, method in zip(axes, PLAIN, strict=True):
        fits = results.exhibits["toy_fits"].query("method == @method").dropna(subset="x1")
        colours = {"levels": levels, "norm": BoundaryNorm(levels, 256), "cmap": "Greys"}
        filled = ax.contourf(*style.surface(ax, fits, "risk"), **colours)
        style.plane(ax, (-30, 30), (-30, 30))
        style.classes(ax, results.exhibits["toy_points"], 3)
        ax.set(title=style.label(method), xlabel="Outlier's $x_1$")
    axes[0].set_ylabel("Outlier's $x_2$")
    figure.colorbar(
        filled, ax=axes, label="Risk on clean data", shrink=0.85, ticks=levels[1:], format="%.2f"
    )
    return figure


def many_fits(results: Results) -> Figure:
    """The boundaries of forty samples and their mean, by method and kind of outlier."""
    columns = {
        "Clean": ("flipped", 0.0),
        KINDS["correct_side"]: ("correct_side", EPS),
        KINDS["wrong_side"]: ("wrong_side", EPS),
        KINDS["inflated"]: ("inflated", EPS),
    }
    figure, axes = style.panels(2, 4, 3.9, sharex=True, sharey=True)
    for row, method in zip(axes, PLAIN, strict=True):
        for ax, (title, (kind, eps)) in zip(row, columns.items(), strict=True):
            cell = at(results, method, kind, 30, eps=eps)
            style.plane(ax, (-4, 4), (-4, 4))
            names = ("intercept", "slope_1", "slope_2")
            fits = pd.DataFrame({name: cell.values(name) for name in names})
            for rule in fits.head(40).to_dict("records"):
                style.boundary(ax, rule, color=style.colour(method), alpha=0.3, linewidth=0.6)
            style.boundary(ax, fits.mean(), color=style.colour(method), linewidth=2.8)
            ax.axvline(0, **BAYES)
            ax.set_title(title if method == PLAIN[0] else "")
    style.label_planes(axes)
    keys = [style.key(style.label(method), color=style.colour(method)) for method in PLAIN]
    return style.legend(figure, *keys, style.key("Mean rule", color=style.FAINT, linewidth=2.8))


def by_distance(results: Results) -> Figure:
    """Harm against the distance of the outliers, with its limit."""
    figure, axes = style.panels(2, 2, 4.4, sharex=True, sharey=True)
    for ax, kind in zip(axes.flat, MOVED, strict=True):
        style.plot(ax, _view(results, kind), "risk", "distance", versus=CLEAN)
        for method in PLAIN:
            limit = limit_curve(results, method, kind, eps=EPS)
            ax.plot(limit.distance, limit.harm, "--", color=style.colour(method), linewidth=1)
        ax.set(title=KINDS[kind], xlabel="Distance $r$", ylabel="Harm at $n = 200$")
        style.log_axis(ax, [2, 5, 10, 20, 50, 100])
        ax.label_outer()
    return style.legend(figure, style.key(TO_THE_LIMIT, linestyle="--"))


def reversal(results: Results) -> Figure:
    """Risk against the distance of wrong-side outliers, in a small and a large sample."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    for ax, method in zip(axes, PLAIN, strict=True):
        limit = limit_curve(results, method, "wrong_side", eps=EPS).query("distance <= 60")
        ax.axhline(0.5, color=style.FAINT, label="Tossing a coin")
        ax.plot(
            limit.distance,
            limit.risk,
            "--",
            color=style.colour(method),
            linewidth=1,
            label="_Limit",
        )
        sizes = {200: ([5, 10, 20, 30, 40, 50], style.OPEN), 5000: ([10, 30, 50], {})}
        for n, (distances, face) in sizes.items():
            view = _view(results, "wrong_side", method=method, n=n, distance=distances)
            style.plot(ax, view, "risk", "distance", xscale="linear", label=f"_n = {n}", **face)
        ax.set_xticks(range(0, 70, 10), map(str, range(0, 70, 10)))
        ax.set(title=style.label(method), xlabel="Distance $r$, on the wrong side", ylim=(0, 1))
    axes[0].set_ylabel("Risk on clean data")
    keys = _key("$n = 200$", **style.OPEN), _key("$n = 5000$")
    return style.legend(figure, *keys, style.key(TO_THE_LIMIT, linestyle="--"))


def differences(results: Results) -> Figure:
    """LDA's harm minus that of logistic regression, against distance."""
    figure, axes = style.panels(1, 4, 2.7, sharex=True, sharey=True)
    distances = _levels(results, "distance")
    for ax, kind in zip(axes, MOVED, strict=True):
        gaps = [difference(results, kind, r) for r in distances]
        ax.axhline(0, color=style.FAINT, label="_No difference")
        style.points(
            ax,
            distances,
            gaps,
            color=style.THEORY,
            markersize=3.5,
            **style.JOINED,
            label="_Difference in risk",
        )
        ax.set(title=KINDS[kind], xlabel="Distance $r$")
        style.log_axis(ax, [2, 10, 100])
    axes[0].set_ylabel("LDA's harm − logistic's harm")
    return figure


def difference_table(results: Results) -> Markdown:
    """A table of LDA's harm minus that of logistic regression."""
    rows = [
        [r, *(100 * difference(results, kind, r) for kind in MOVED)]
        for r in _levels(results, "distance")
    ]
    return table([Markdown("$r$"), *(KINDS[kind] for kind in MOVED)], rows)


def limit_table(results: Results) -> Markdown:
    """A table of each method's risk in large samples, beside its limit."""
    rows = []
    for kind, name in KINDS.items():
        row: list[Any] = [name]
        for method in PLAIN:
            limit = limit_harm(results, method, kind) + _bayes_loss(results)
            row += [risk(results, method, kind, n=5000), f"{limit:.5f}"]
        rows.append(row)
    return table(["Kind", "LDA", "Its limit", "Logistic", "Its limit"], rows, "l")


def by_rate(results: Results) -> Figure:
    """Harm against the share of outliers, with its limit."""
    figure, axes = style.panels(1, 5, 2.7, sharex=True, sharey=True)
    rates = _levels(results, "eps")
    for ax, kind in zip(axes, KINDS, strict=True):
        view = _view(results, kind, distance=_distance(kind, 10), eps=rates)
        style.plot(ax, view, "risk", "eps", versus=CLEAN, xscale="linear")
        for method in PLAIN:
            limit = limit_curve(results, method, kind, distance=_distance(kind, 10))
            ax.plot(limit.eps, limit.harm, "--", color=style.colour(method), linewidth=1)
        ax.set(title=KINDS[kind], xlabel=r"Rate $\varepsilon$", xticks=[0, 0.1, 0.2])
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].set_ylabel("Harm at $n = 200$")
    return style.legend(figure, style.key(TO_THE_LIMIT, linestyle="--"))


def by_size(results: Results) -> Figure:
    """Harm against n, with its limit."""
    figure, axes = style.panels(1, 3, 2.8, sharex=True, sharey=True)
    sizes = _levels(results, "n")
    for ax, kind in zip(axes, ("inflated", "correct_side", "wrong_side"), strict=True):
        view = _view(results, kind, distance=50, n=sizes)
        style.plot(ax, view, "risk", versus=CLEAN, **style.JOINED)
        for method in PLAIN:
            limit = limit_harm(results, method, kind, 50)
            ax.axhline(limit, **style.LIMIT | {"color": style.colour(method)})
        ax.set_title(KINDS[kind])
        style.log_axis(ax, sizes)
    axes[0].set_ylabel("Harm at $r = 50$")
    return style.legend(figure, style.key(TO_THE_LIMIT, linestyle="--"))


def mirrored(results: Results) -> Figure:
    """Where the mean rule crosses the first axis, with outliers in one class and in both."""
    figure, axes = style.panels(1, 2, 2.7, sharex=True, sharey=True)
    sizes = _levels(results, "n")
    for ax, kind in zip(axes, MOVED[:2], strict=True):
        ax.axhline(0, **BAYES)
        for method, aside in zip(PLAIN, (-2, 2), strict=True):
            both = style.OPEN | {"label": f"_{style.label(method)}, in both classes"}
            for classes, face in (("one", {}), ("both", both)):
                cells = [at(results, method, kind, n=n, classes=classes) for n in sizes[1:]]
                crossings = [-cell.mean("intercept") / cell.mean("slope_1") for cell in cells]
                style.points(ax, sizes[1:], crossings, aside, **style.look(method) | face)
        ax.set(title=KINDS[kind], xlabel="Sample size $n$")
        style.log_axis(ax, sizes[1:])
    axes[0].set_ylabel("Boundary's place on the $x_1$ axis")
    return style.legend(figure, _key("In one class"), _key("In both", **style.OPEN))


def robust(results: Results) -> Figure:
    """The risk of the plain and the robust methods, under the outliers that do most harm."""
    figure, axes = style.panels(1, 3, sharex=True, sharey=True)
    for ax, kind in zip(axes, ("correct_side", "wrong_side", "inflated"), strict=True):
        view = _view(results, kind, method=results.methods)
        style.plot(ax, view, "risk", "distance", **style.JOINED)
        ax.set(title=KINDS[kind], xlabel="Distance $r$")
        style.log_axis(ax, [2, 10, 100])
    axes[0].set_ylabel("Risk at $n = 200$")
    return style.legend(figure)


def robust_costs(results: Results) -> Markdown:
    """A table of the paired differences in risk on clean data, as errors in 10,000 cases."""
    pairs = [("logistic", "lda"), ("robust_lda", "lda"), ("robust_logistic", "logistic")]
    rows = []
    for n in _levels(results, "n"):
        rows.append([n, *(10_000 * cost(results, method, other, n) for method, other in pairs)])
    names = [f"{style.label(method)} − {style.label(other)}" for method, other in pairs]
    return table([Markdown("$n$"), *names], rows)


def grid(results: Results) -> Markdown:
    """A table of each method's harm in percentage points, by kind and distance."""
    cases = [(kind, r) for kind in MOVED for r in _levels(results, "distance")]
    rows = []
    for kind, r in [*cases, ("flipped", 0)]:
        harms = [100 * harm(results, method, kind, r) for method in results.methods]
        rows.append([KINDS[kind], r or "", *harms])
    return table(["Kind", Markdown("$r$"), *map(style.label, results.methods)], rows, "l")


def _view(results: Results, kind: str, **levels: Any) -> Results:
    """The plain methods under one kind of outlier at every distance, unless levels are given."""
    return results.where(kind=kind, **USUAL | {"method": PLAIN} | levels)


def _levels(results: Results, factor: str) -> list[Any]:
    """A factor's levels in order, without the 0 that stands for no outliers or no distance."""
    return sorted(level for level in results.factors[factor] if level > 0)


def _distance(kind: str, r: float) -> float:
    """A flipped label has no distance."""
    return 0 if kind == "flipped" else r


def _bayes_loss(results: Results) -> float:
    """The limiting risk on clean data, where both models are right."""
    return results.exhibits["limits"].query("eps == 0").risk.iloc[0]


def _boundary(ax: Axes, rule: Any) -> None:
    """LDA's line is the wider, so that both show where they coincide."""
    label, colour = style.label(rule["method"]), style.colour(rule["method"])
    style.boundary(ax, rule, color=colour, label=label, linewidth=2.2 if label == "LDA" else 1.1)


def _key(label: str, **look: Any) -> Any:
    return style.key(label, marker="o", markersize=5, linestyle="none", **look)
