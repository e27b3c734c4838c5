"""Figures and numbers of the chapter on choosing a model."""

import numpy as np
from matplotlib.figure import Figure

from montereport.pages import style
from montereport.pages.figure import record
from montereport.pages.prose import about, percent
from montereport.present.markdown import Markdown, table
from montereport.results import Results
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate

STEPS: style.Look = style.look("cart") | {"label": "Steps"}  # a tree whose splits are fixed
CUBIC: style.Look = style.look("least_squares") | {"label": "Cubic"}
TABLES = {"breast_cancer": "Breast cancer", "digits": "Digits: 3 against 8"}
NAIVE = style.look("naive_bayes")
CLASSIFIERS: dict[str, style.Look] = {
    "own_variances": NAIVE | {"label": "Naive Bayes, own variances"},
    "pooled_variances": NAIVE | style.OPEN | {"label": "Naive Bayes, pooled variances"},
    "shrunken_lda": style.look("shrunken_lda"),
    "logistic": style.look("logistic") | style.OPEN | {"label": "Maximum margin"},
    "penalised_logistic": style.look("penalised_logistic"),
}
CANDIDATES = [1, 2, 4, 8, 16, 32, 64]  # the numbers of steps from which cross-validation chooses


def finding(results: Results) -> Markdown:
    """The chapter's answer to its question, with the numbers of this run."""
    wrong, right = (percent(screened(results, how)) for how in ("first", "in_folds"))
    return Markdown(
        "It can, if we test each rule on cases that were hidden while it was fitted. This is "
        "called cross-validation. The cases must be hidden from every step. On data with nothing "
        "to learn, where any rule is wrong half of the time, it reported an error rate of "
        f"{right}. When the hidden cases had first helped to choose which measurements to use, it "
        f"reported only {wrong}."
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


def tuned(results: Results, n: int = 100) -> Cell:
    """The steps whose number is chosen by cross-validation."""
    return results.at(method="tuned_steps", n=n)


def candidate_excess(results: Results, n: int = 100) -> dict[int, float]:
    """The exact mean excess risk of each fixed number of steps."""
    return {
        bins: tuned(results, n).theory("mean", f"candidate_risk_{place}") - _noise(results)
        for place, bins in enumerate(CANDIDATES, 1)
    }


def share_chosen(results: Results, bins: int, n: int = 100) -> Estimate:
    """The share of samples in which cross-validation chose this number of steps."""
    return tuned(results, n).mean(lambda chosen_bins: chosen_bins == bins)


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
    exact: style.Look = {"label": "Exact, for the steps"}
    style.plot(ax, results.where(method="growing_steps"), "excess_risk", theory=exact, **look)
    best = results.exhibits["plateau"].excess_risk.iloc[0]
    ax.axhline(best, label="The best cubic", **style.LIMIT | {"color": CUBIC["color"]})
    style.log_axis(ax, [0.002, 0.005, 0.01, 0.02, 0.05, 0.1], "y")
    ax.set_ylabel("Excess risk")
    return style.legend(figure)


def folds() -> Figure:
    """Which cases each of five rounds of cross-validation fits to, and which it tests on."""
    figure, ax = style.panels(height=1.9)
    rounds = np.arange(1, 6)
    for fold in rounds:
        others = rounds[rounds != fold]
        ax.barh(others, 0.96, 0.8, fold - 0.48, color=style.NOISE, label="Used to fit the rule")
        ax.barh(fold, 0.96, 0.8, fold - 0.48, color=CUBIC["color"], label="Held out to test it")
        record(ax, "tile", "Used to fit the rule", x=fold, y=others)
        record(ax, "tile", "Held out to test it", x=fold, y=fold)
    ax.set_xticks(rounds, [f"Fold {k}" for k in rounds])
    ax.set_yticks(rounds, [f"Round {k}" for k in rounds])
    ax.set(xlabel="The cases of the sample", xlim=(0.5, 5.5), ylim=(5.5, 0.5))
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return style.legend(figure)


def tuning(results: Results) -> Figure:
    """The cross-validated loss of each number of steps: in a few samples, and on average."""
    figure, (left, right) = style.panels(1, 2, 3.0, sharex=True, sharey=True)
    cell, colour = tuned(results), STEPS["color"]
    curves = cell.values("candidate_cv", limit=5)
    for curve in curves:
        left.plot(CANDIDATES, curve, ".", color=colour, label="One sample", **style.JOINED)
    chosen = np.take(CANDIDATES, curves.argmin(axis=1))
    left.scatter(chosen, curves.min(axis=1), s=22, color=style.THEORY, zorder=3, label="Its choice")
    names = [f"candidate_cv_{place + 1}" for place in range(len(CANDIDATES))]
    means = [cell.mean(name) for name in names]
    style.points(right, CANDIDATES, means, color=colour, label="Mean over samples")
    exact = [cell.theory("mean", name) for name in names]
    right.plot(CANDIDATES, exact, color=colour, label="Mean risk with 80 cases")
    risks = np.array(list(candidate_excess(results).values())) + _noise(results)
    right.plot(CANDIDATES, risks, label="Mean risk with 100 cases", **style.EXACT)
    style.log_axis(left, CANDIDATES)
    left.set(title="A few samples", xlabel="Number of steps", ylabel="Cross-validated loss")
    right.set(title="All the samples", xlabel="Number of steps")
    return style.legend(figure, columns=3)


def choices(results: Results) -> Figure:
    """What cross-validation chooses at each size, and the excess risk of its choice."""
    figure, (left, right) = style.panels(1, 2, 3.2)
    sizes = sorted(cell["n"] for cell in results.cells(method="tuned_steps"))
    shares = np.array([[share_chosen(results, m, n).value for n in sizes] for m in CANDIDATES])
    for (row, column), share in np.ndenumerate(shares):
        left.bar(column, 1, 1, row - 0.5, color=style.lighter(STEPS["color"], 1 - share))
        if share >= 0.005:
            style.name_at(left, column, row, f"{share:.0%}", ha="center", va="center")
    left.set_xticks(range(len(sizes)), map(str, sizes))
    left.set_yticks(range(len(CANDIDATES)), map(str, CANDIDATES))
    left.set(title="How often each is chosen", xlabel="Sample size $n$", ylabel="Number of steps")
    left.grid(False)
    fixed = [candidate_excess(results, n) for n in sizes]
    most = [excess[CANDIDATES[-1]] for excess in fixed]
    right.plot(sizes, most, color=style.FAINT, linewidth=2, label="Always 64 steps")
    best = [min(excess.values()) for excess in fixed]
    right.plot(sizes, best, label="The best fixed number", **style.EXACT)
    look: style.Look = STEPS | style.JOINED | {"label": "Chosen by cross-validation"}
    style.plot(right, results.where(method="tuned_steps"), "excess_risk", **look)
    style.log_axis(right, [0.01, 0.02, 0.05, 0.1, 0.2, 0.5], "y")
    right.set(title="How well the choice predicts", ylabel="Excess risk")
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
        bins = np.arange(0.01, 0.8, 0.02)
        style.histogram(ax, cell.values(outcome), bins, color=style.FAINT, label="_Estimates")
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
        bins = np.arange(-0.01, 0.9, 0.02)
        style.histogram(ax, values, bins, color=style.colour("knn"), label="_Estimates")
        ax.axvline(0.5, label="True error rate", **style.EXACT)
        ax.set(title=title, xlabel="Cross-validated error rate", ylabel="Density")
    return style.legend(figure)


def learning(results: Results) -> Figure:
    """Five classifiers' learning curves on two real tables."""
    figure, axes = style.panels(1, 2, 3.5, sharex=True, sharey=True)
    for ax, (name, title) in zip(axes, TABLES.items(), strict=True):
        view = results.where(method=list(CLASSIFIERS), experiment=name)
        style.plot(ax, view, "test_error", looks=CLASSIFIERS, **style.JOINED)
        ax.set(title=title, xlabel="Rows to train on, $n$")
    style.log_axis(axes[0], [0.01, 0.02, 0.05, 0.1, 0.2, 0.3], "y")
    axes[0].set_ylabel("Error rate on the other rows")
    return style.legend(figure, columns=3)


def least_separated(results: Results) -> Estimate:
    """The least share of separated samples, over both tables and all sizes."""
    shares = (cell.mean("separated") for cell in results.cells(method="logistic"))
    return min(shares, key=lambda share: share.value)


def variances_table(results: Results) -> Markdown:
    """A table of naive Bayes with its variances treated in four ways, at n = 200."""
    forms = {
        "own_variances": "Each class's own",
        "raised_variances": "Each class's own, plus 0.1",
        "pooled_variances": "Pooled over the classes",
        "naive_bayes": "Pooled only if a class has a variance of 0",
    }
    rows = [
        [words, *(error(results, method, name, 200) for name in TABLES)]
        for method, words in forms.items()
    ]
    return table(["Variances", *TABLES.values()], rows, "l")


def grid(results: Results) -> Markdown:
    """A table of the learning curves."""
    rows = []
    for name, title in TABLES.items():
        for n in sorted(cell["n"] for cell in results.cells(method="logistic", experiment=name)):
            errors = (error(results, method, name, n) for method in CLASSIFIERS)
            rows.append([title.partition(":")[0], n, *errors])
    names = [look["label"] for look in CLASSIFIERS.values()]
    return table([*map(Markdown, ["Table", "$n$", *names])], rows, "l")


def _along_bins(results: Results, n: int) -> list[Cell]:
    return sorted(results.cells(experiment="flexibility", n=n), key=lambda cell: cell["bins"])


def _noise(results: Results) -> float:
    cell = steps(results, 1)
    return cell.theory("mean", "risk") - cell.theory("mean", "excess_risk")
