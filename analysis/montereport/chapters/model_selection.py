"""Figures and numbers of the chapter on choosing a model."""

import numpy as np
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.prose import about, percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

STEPS: style.Look = style.look("cart") | {"label": "Steps"}  # a tree whose splits are fixed
CUBIC: style.Look = style.look("least_squares") | {"label": "Cubic"}
TABLES = {"breast_cancer": "Breast cancer", "digits": "Digits: 3 against 8"}
CLASSIFIERS = ["naive_bayes", "shrunken_lda", "logistic", "penalised_logistic"]


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    wrong, right = (percent(screened(results, how)) for how in ("first", "in_folds"))
    return Markdown(
        "Its training loss cannot, but cross-validation estimates a rule's risk, if every choice "
        f"is made inside its folds: on pure noise it reported {right} errors that way, and "
        f"{wrong} when the features were chosen first."
    )


def steps(results: Results, bins: int, n: int = 100) -> Cell:
    return results.at(method="steps", experiment="flexibility", bins=bins, n=n)


def best_bins(results: Results, n: int) -> int:
    """The number of steps with the least expected risk."""
    return min(_along_bins(results, n), key=lambda cell: cell.theory("mean", "risk"))["bins"]


def linear(results: Results) -> Cell:
    """The least-squares fit that is cross-validated."""
    return results.at(method="least_squares")


def correlation(results: Results) -> Estimate:
    """Of its cross-validated loss with its risk."""
    cell = linear(results)
    cv, risk = cell.variance("cv"), cell.variance("risk")
    return (cell.variance(lambda cv, risk: cv + risk) - cv - risk) / 2 / (cv * risk) ** 0.5


def winner(results: Results, outcome: str, n: int = 50) -> Estimate:
    """The mean of an outcome of the rule that chooses the best feature."""
    return results.at(method="best_feature", n=n).mean(outcome)


def screened(results: Results, how: str) -> Estimate:
    """The mean cross-validated error, with features chosen `first` or `in_folds`."""
    return results.at(method=f"screen_{how}").mean("cv")


def error(results: Results, method: str, name: str, n: int) -> Estimate:
    """The mean error rate on the rows of a real table that were left out."""
    return results.at(method=method, experiment=name, n=n).mean("test_error")


def fits(results: Results) -> Figure:
    """One sample, with its fit and the best steps, for three numbers of steps."""
    figure, axes = style.panels(1, 3, 2.7, sharex=True, sharey=True)
    (_, sample), *curves = results.exhibits["example"].groupby("bins")
    for ax, (bins, curve) in zip(axes, curves, strict=True):
        ax.scatter(sample.x, sample.y, s=6, color=style.FAINT, linewidth=0, label="One sample")
        ax.plot(curve.x, curve.y, label=r"Truth $\mu$", **style.EXACT)
        ax.plot(curve.x, curve.fit, color=STEPS["color"], linewidth=1.6, label="Fitted steps")
        ax.plot(curve.x, curve.best, label="Best steps, the limit of the fit", **style.LIMIT)
        ax.set(title=f"{bins} steps", xlabel="$x$")
    axes[0].set_ylabel("Response")
    return style.legend(figure)


def flexibility(results: Results) -> Figure:
    """Training loss and risk against the number of steps, at two sample sizes."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    looks: dict[str, style.Look] = {
        "risk": {"label": "Risk"},
        "train_loss": style.OPEN | {"label": "Training loss"},
    }
    for ax, n in zip(axes, (100, 1000), strict=True):
        view = results.where(experiment="flexibility", n=n)
        ax.axhline(_noise(results), label="Bayes loss", **style.EXACT)
        for outcome, look in looks.items():
            style.plot(
                ax, view, outcome, "bins", theory={}, color=STEPS["color"], marker="o", **look
            )
        ax.set(title=f"$n = {n}$", xlabel="Number of steps", ylim=(0, 0.8))
    axes[0].set_ylabel("Squared loss")
    return style.legend(figure)


def parts(results: Results) -> Figure:
    """The two parts of the excess risk, stacked, with its simulated value."""
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    for ax, n in zip(axes, (100, 1000), strict=True):
        cells = _along_bins(results, n)[1:]
        bins = [cell["bins"] for cell in cells]
        excess, estimation = (
            np.array([cell.theory("mean", outcome) for cell in cells])
            for outcome in ("excess_risk", "estimation")
        )
        layers = {"Approximation": excess - estimation, "Estimation": estimation}
        style.layers(ax, bins, layers, [style.BIAS, style.VARIANCE], alpha=0.6)
        view = results.where(experiment="flexibility", n=n, bins=bins)
        dot: style.Look = {"color": style.THEORY, "marker": "o", "markersize": 4}
        style.plot(ax, view, "excess_risk", "bins", label="Simulated", **dot)
        ax.set(title=f"$n = {n}$", xlabel="Number of steps")
    axes[0].set_ylabel("Excess risk")
    return style.legend(figure)


def overtaking(results: Results) -> Figure:
    """The excess risk of a cubic, and of a growing number of steps, against n."""
    figure, ax = style.panels()
    style.plot(ax, results.where(method="cubic"), "excess_risk", **CUBIC | style.JOINED)
    look: style.Look = STEPS | {"label": "A growing number of steps"}
    style.plot(ax, results.where(method="growing_steps"), "excess_risk", theory={}, **look)
    best = results.exhibits["plateau"].excess_risk.iloc[0]
    ax.axhline(best, label="The best cubic", **style.LIMIT | {"color": CUBIC["color"]})
    style.log_axis(ax, [0.002, 0.005, 0.01, 0.02, 0.05, 0.1], "y")
    ax.set_ylabel("Excess risk")
    return style.legend(figure)


def cv_table(results: Results) -> Markdown:
    """A table of what cross-validation finds, and of what it might be taken to estimate."""
    cell = linear(results)
    rows = [
        ["Five-fold estimate", cell.mean("cv"), about(cell.theory("mean", "cv"), 3)],
        ["Risk of the fit to all 100", cell.mean("risk"), about(cell.theory("mean", "risk"), 3)],
        ["Share of 95% intervals that hold that risk", cell.mean("covers"), ""],
    ]
    return table(["Mean over samples", "Simulated", "Exact"], rows, "l")


def scatter(results: Results) -> Figure:
    """Each sample's cross-validated loss against the risk of its own fit."""
    figure, ax = style.panels()
    risk, cv = (linear(results).values(outcome, limit=500) for outcome in ("risk", "cv"))
    ax.scatter(risk, cv, s=7, color=CUBIC["color"], alpha=0.5, linewidth=0, label="One sample")
    ax.plot([1, 1.7], [1, 1.7], label="A perfect estimate", **style.EXACT)
    ax.set(xlabel="Risk of the fitted rule", ylabel="Cross-validated loss")
    return style.legend(figure)


def contest(results: Results) -> Figure:
    """Two estimates of the winning feature's risk, beside what each could be taken for."""
    figure, axes = style.panels(1, 2, 2.7, sharex=True, sharey=True)
    cell = results.at(method="best_feature", n=50)
    shown = {"cv": ("The winner's own score", 50), "nested_cv": ("Nested estimate", 40)}
    for ax, (outcome, (title, n)) in zip(axes, shown.items(), strict=True):
        style.histogram(ax, cell.values(outcome), np.arange(0.01, 0.8, 0.02), color=style.FAINT)
        ax.axvline(cell.mean(outcome).value, color=style.FAINT, linewidth=4, label="Mean estimate")
        ax.axvline(winner(results, "risk", n).value, label="Mean risk", **style.EXACT)
        ax.set(title=f"{title}, and the risk at $n = {n}$", xlabel="Error rate")
    axes[0].set_ylabel("Density")
    return style.legend(figure)


def screening(results: Results) -> Figure:
    """The cross-validated error on pure noise, with features chosen in two ways."""
    figure, axes = style.panels(1, 2, 2.6, sharex=True)
    titles = {"screen_first": "Features chosen first", "screen_in_folds": "Chosen in each fold"}
    for ax, (method, title) in zip(axes, titles.items(), strict=True):
        values = results.at(method=method).values("cv")
        style.histogram(ax, values, np.arange(-0.01, 0.9, 0.02), color=style.colour("knn"))
        ax.axvline(0.5, label="True error rate", **style.EXACT)
        ax.set(title=title, xlabel="Cross-validated error rate", ylabel="Density")
    return style.legend(figure)


def learning(results: Results) -> Figure:
    """Four classifiers' learning curves on two real tables."""
    figure, axes = style.panels(1, 2, 3.2, sharex=True, sharey=True)
    for ax, (name, title) in zip(axes, TABLES.items(), strict=True):
        view = results.where(method=CLASSIFIERS, experiment=name)
        style.plot(ax, view, "test_error", **style.JOINED)
        ax.set(title=title, xlabel="Rows to train on, $n$")
    style.log_axis(axes[0], [0.01, 0.02, 0.05, 0.1, 0.2, 0.5], "y")
    axes[0].set_ylabel("Error rate on the other rows")
    return style.legend(figure)


def grid(results: Results) -> Markdown:
    """A table of those learning curves."""
    rows = []
    for name, title in TABLES.items():
        for n in sorted(cell["n"] for cell in results.cells(method="logistic", experiment=name)):
            rows.append([title, n, *(error(results, method, name, n) for method in CLASSIFIERS)])
    return table([*map(Markdown, ["Table", "$n$", *map(style.label, CLASSIFIERS)])], rows, "l")


def _along_bins(results: Results, n: int) -> list[Cell]:
    return sorted(results.cells(experiment="flexibility", n=n), key=lambda cell: cell["bins"])


def _noise(results: Results) -> float:
    cell = steps(results, 1)
    return cell.theory("mean", "risk") - cell.theory("mean", "excess_risk")
