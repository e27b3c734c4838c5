"""Figures, tables and sentences of the report on a user's own data."""

import itertools
import math
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from montereport.pages import sections, style
from montereport.present.markdown import Markdown, join, table, text
from montereport.results import Results
from montereport.stats.estimates import Estimate, on_shared_replicates

CLEAN = "none"
TITLES = {CLEAN: "Clean", "outliers": "Outliers", "flipped labels": "Flipped labels"}
NAMES = {
    "lda": "LDA",
    "qda": "QDA",
    "naive_bayes": "naive Bayes",
    "logistic": "logistic regression",
    "shrunken_lda": "shrunken LDA",
    "penalised_logistic": "penalised logistic regression",
}
FEWEST_REPS = 30  # with fewer, an MCSE is too rough to rank methods by


def about(results: Results) -> Any:
    """The source, the target and the constants of the design."""
    return results.exhibits["comparison"].iloc[0]


def error(
    results: Results, method: str, n: int, kind: str = CLEAN, outcome: str = "test_error"
) -> Estimate:
    """The mean of an outcome, by default the test error after training on clean rows."""
    return results.at(method=method, n=n, contamination=kind).mean(outcome)


def finding(results: Results) -> Markdown:
    """LDA against logistic regression at the largest training size, and the best of all."""
    n = max(results.factors["n"])
    lda, logistic = error(results, "lda", n), error(results, "logistic", n)
    gap = logistic - lda
    verdict = "This run cannot tell them apart"
    if _is_clear(gap):
        verdict = "LDA does better" if gap.value > 0 else "Logistic regression does better"
    shared = ", on the training sets that both could fit," if gap.is_narrowed else ""
    return Markdown(
        f"Trained on {n:,} rows of {text(about(results).source)}, LDA misclassifies "
        f"{_percent(lda)} of the other rows, and logistic regression {_percent(logistic)}. "
        f"{verdict}: the paired difference{shared} is {text(100 * abs(gap))} percentage points. "
        f"Of all the methods, {_leaders(results, n)}."
    )


def table_noise(results: Results) -> Markdown:
    """The binomial standard error of the best error rate, over as many rows as the table has."""
    n, rows = max(results.factors["n"]), _class_sizes(results).sum()
    least = np.nanmin([error(results, method, n).value for method in results.methods])
    best = max(least, 1 / rows)
    return Markdown(f"{100 * math.sqrt(best * (1 - best) / rows):.2g}")


def data(results: Results) -> Markdown:
    """The target and the rows that are used, with a table of the classes."""
    source, sizes = about(results), _class_sizes(results)
    labels = results.exhibits["classes"].query("used").label
    rows = [[k, f"{m:,}", f"{m / sizes.sum():.1%}"] for k, m in zip(labels, sizes, strict=True)]
    return join(
        f"The labels are in the column “{text(source.target)}”. Of the table's {source.rows:,} "
        f"rows, {sizes.sum():,} are used. Always to predict the largest class would misclassify "
        f"{1 - sizes.max() / sizes.sum():.1%} of them, and a useful method must beat that.",
        table(["Class", "Rows", "Share"], rows, "lrr"),
        "\n".join(f"- {text(note)}" for note in results.exhibits["notes"].note),
    )


def columns(results: Results) -> Markdown:
    """A table of what was done with each column."""
    rows = [
        [", ".join(alike.column), kind, f"{alike.missing.sum():,}", use]
        for (kind, use), alike in results.exhibits["columns"].groupby(["kind", "use"])
    ]
    return table(["Columns", "Kind", "Missing cells", "Treatment"], rows, "llrl")


def sizes(results: Results) -> Markdown:
    """The training sizes, in words."""
    return Markdown(_and([f"{n:,}" for n in results.factors["n"]]))


def curves(results: Results, outcome: str = "test_error") -> Figure:
    """Each method's error against the training size, for each kind of training set."""
    kinds = _kinds(results)
    figure, axes = style.panels(1, len(kinds), 3.1, sharex=True, sharey=True)
    for ax, kind in zip(axes, kinds, strict=True):
        _plot(ax, results.where(contamination=kind), outcome)
        ax.set(title=TITLES[kind], xlabel="Training rows $n$")
    first = figure.axes[0]
    first.set_ylabel("Test error" if outcome == "test_error" else "Balanced test error")
    top = max(first.get_ylim()[1], 0.01)
    # A root scale keeps the best methods apart when one is far worse, and it can show zero.
    first.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    first.set_yticks([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1])
    first.set_ylim(0, 1.05 * top)
    first.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return style.legend(figure, columns=3)


def ranking(results: Results) -> Markdown:
    """Which method leads at the smallest and at the largest training size."""
    n = results.factors["n"]
    sentences = [
        f"With {k:,} clean rows, {_leaders(results, k)}." for k in sorted({min(n), max(n)})
    ]
    return Markdown(" ".join(sentences))


def differences(results: Results) -> Figure:
    """Each rival's error minus LDA's, in a row of its own, since QDA's can dwarf the others."""
    kinds = _kinds(results)
    rivals = ["logistic", *(name for name in results.methods if name not in ("lda", "logistic"))]
    height = 0.8 + 1.4 * len(rivals)
    figure, axes = style.panels(
        len(rivals), len(kinds), height, sharex=True, sharey="row", squeeze=False
    )
    for row, method in zip(axes, rivals, strict=True):
        for ax, kind in zip(row, kinds, strict=True):
            ax.axhline(0, color=style.colour("lda"), linewidth=1)
            _plot(ax, results.where(method=method, contamination=kind), "test_error", "lda")
            ax.set(title=TITLES[kind] if method == rivals[0] else "", xlabel="")
        row[0].yaxis.set_major_formatter(FuncFormatter(_in_percentage_points))
        row[0].set_ylabel(f"{style.label(method)}\n− LDA")
    figure.supxlabel("Training rows $n$", fontsize=9)
    figure.supylabel("Difference in test error (percentage points)", fontsize=9)
    return figure


def duel(results: Results) -> Markdown:
    """Where LDA or logistic regression is ahead, for each kind of training set."""
    lines = []
    for kind in _kinds(results):
        ahead: dict[str, list[str]] = {}
        for n in results.factors["n"]:
            gap = _versus_lda(results, "logistic", n, kind)
            winner = "LDA" if gap.value > 0 else "logistic regression"
            ahead.setdefault(winner if _is_clear(gap) else "neither", []).append(f"{n:,}")
        leads = [f"{winner} is clearly ahead at $n$ = {_and(n)}" for winner, n in ahead.items()]
        lines.append(f"- **{TITLES[kind]}:** {'; '.join(leads)}.")
    return Markdown("\n".join(lines))


def damage(results: Results) -> Markdown:
    """A table of each method's clean error, and its change under each contamination."""
    n = max(results.factors["n"])
    kinds = [kind for kind in _kinds(results) if kind != CLEAN]
    rows = []
    for method in results.methods:
        clean = error(results, method, n)
        changes = [100 * (error(results, method, n, kind) - clean) for kind in kinds]
        rows.append([Markdown(style.label(method)), 100 * clean, *changes])
    header = ["Method", "Clean error (%)", *(f"Change with {kind}" for kind in kinds)]
    return table(header, rows, "l")


def substitutes(results: Results) -> Markdown:
    """A warning of the curves that mostly show a substitute for the method that they name."""
    rules = {
        ("qda", "singular"): "QDA fell back to one covariance for all classes",
        ("naive_bayes", "singular"): "Naive Bayes fell back to the same variances for all classes",
        (
            "logistic",
            "separated",
        ): "Logistic regression had no estimate, and used a separating rule",
    }
    sentences = []
    for (method, flag), what in rules.items():
        if flag in results.record.outcomes.get(method, ()):
            shares = {n: error(results, method, n, outcome=flag) for n in results.factors["n"]}
            if sizes := [f"{n:,}" for n, share in shares.items() if share.value > 0.5]:
                sentences.append(f"{what}, in most clean fits at $n$ = {', '.join(sizes)}.")
    return Markdown(" ".join(sentences))


def irregular(results: Results) -> Markdown:
    """The share of fits with each flag, with a column for each training size."""
    flags = ["singular", "separated", "unconverged"]
    rows = []
    for method, flag, kind in itertools.product(results.methods, flags, _kinds(results)):
        if flag in results.record.outcomes[method]:
            shares = [100 * error(results, method, n, kind, flag) for n in results.factors["n"]]
            if any(share.value > 0 for share in shares):
                rows.append([f"{style.label(method)}, {flag}", TITLES[kind], *shares])
    if not rows:
        return Markdown("No fit in this run was singular or separated.")
    header = ["Fits (%)", "Training set", *(Markdown(f"$n$ = {n:,}") for n in results.factors["n"])]
    return table(header, rows, "ll")


def grid(results: Results) -> Markdown:
    """A table of each method's test error, by kind of training set and size."""
    rows = []
    for kind, n in itertools.product(_kinds(results), results.factors["n"]):
        errors = [100 * error(results, method, n, kind) for method in results.methods]
        rows.append([TITLES[kind], f"{n:,}", *errors])
    methods = (Markdown(style.label(method)) for method in results.methods)
    return table(["Training set", Markdown("$n$"), *methods], rows, "l")


def reproduce(results: Results) -> Markdown:
    """The command that repeats the comparison, and the versions that it used."""
    command = about(results).command
    return sections.reproduce(results, command if isinstance(command, str) else None)


def _is_clear(gap: Estimate, comparisons: int = 1) -> bool:
    """Whether a 95% interval, widened by Bonferroni's bound, leaves out zero."""
    z = -NormalDist().inv_cdf(0.025 / comparisons)
    return gap.n >= FEWEST_REPS and abs(gap.value) > z * gap.mcse + max(gap.reach_of_failures)


def _leaders(results: Results, n: int) -> str:
    """The method with the lowest error, and those that it does not clearly beat."""
    errors = {method: error(results, method, n) for method in results.methods}
    errors = {method: mean for method, mean in errors.items() if mean.n}
    have_failures = any(mean.has_failures for mean in errors.values())
    errors = dict(zip(errors, on_shared_replicates(*errors.values()), strict=True))
    if not any(mean.n for mean in errors.values()):
        return "none can be ranked, since there is no training set that all could fit"
    best = min(errors, key=lambda method: errors[method].value)
    pairs = math.comb(len(errors), 2)
    close = [m for m in errors if m != best and not _is_clear(errors[m] - errors[best], pairs)]
    words = f"{NAMES[best]} has the lowest error, {_percent(errors[best])}"
    if have_failures:
        words += f" on the {errors[best].n:,} training sets that all could fit"
    if close:
        words += f", though not clearly below that of {_and([NAMES[m] for m in close], 'or')}"
    return words


def _versus_lda(results: Results, method: str, n: int, kind: str) -> Estimate:
    """A method's test error minus that of LDA, in percentage points."""
    return 100 * (error(results, method, n, kind) - error(results, "lda", n, kind))


def _plot(ax: Axes, view: Results, outcome: str, versus: str | None = None) -> None:
    """Draw the mean of an outcome, or its difference from that of `versus`, against n."""
    n = view.factors["n"]
    style.plot(ax, view, outcome, versus=versus, **style.JOINED)
    style.log_axis(ax, n[:: math.ceil(len(n) / 5)])
    ax.set_xlim(min(n) / 1.3, max(n) * 1.3)  # which one size alone would not give


def _in_percentage_points(difference: float, _: int) -> str:
    return f"{round(100 * difference, 8):zg}".replace("-", "−")


def _kinds(results: Results) -> list[str]:
    return [kind for kind in TITLES if kind in results.factors["contamination"]]


def _class_sizes(results: Results) -> np.ndarray:
    return results.exhibits["classes"].query("used").rows.to_numpy()


def _percent(share: Estimate) -> str:
    return f"{text(100 * share)}%"


def _and(words: list[str], link: str = "and") -> str:
    """A list in words: a, b and c."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {link} {words[-1]}"
