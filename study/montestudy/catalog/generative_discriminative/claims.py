"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator

import numpy as np

from montestudy import Cell, Check, Claims, Results, above, equals
from montestudy.catalog._common import NAMES
from montestudy.catalog.generative_discriminative.numerics import (
    BOTH,
    CONFIDENCE_BINS,
    LARGE,
    NEW_PRIOR,
    PENALISED,
    RHO,
    SIZES,
    calibration_of,
    harmless,
    misleading,
    opposed,
    selection,
    separable_share,
    spherical,
)
from montestudy.models.risk import limiting_rule

CALIBRATION_PROBLEMS = {
    "calibration": harmless,
    "misleading_calibration": misleading,
    "opposed_calibration": opposed,
}
GAPS = {  # between the class means
    "calibration": "(1, 1)",
    "misleading_calibration": "(3, 0)",
    "opposed_calibration": "(1, −1)",
}

claims = Claims()


def beats(results: Results, winner: str, loser: str, experiment: str, n: int, **d: int) -> Check:
    """Check that `winner` has less risk than `loser`, on the same samples."""
    cell = results.at(method=winner, experiment=experiment, n=n, **d)
    what = f"risk of {NAMES[loser]}, less that of {NAMES[winner]}, at n = {n} and d = {cell['d']}"
    return above(cell.but(method=loser).mean("risk") - cell.mean("risk"), what=what)


def naive_bayes_has(results: Results, experiment: str, n: int, claimed: float) -> Check:
    cell = results.at(method="naive_bayes", experiment=experiment, n=n, d=2)
    what = f"excess risk of naive Bayes on the {experiment} problem at n = {n}"
    return equals(cell.mean("excess_risk"), claimed, allowance=0.001, margin=0.005, what=what)


def diverges_by(results: Results, claimed: float) -> Check:
    cell = results.at(method="naive_bayes", experiment="harmless", n=LARGE, d=2)
    what = "divergence of its densities from the true ones"
    return equals(cell.mean("divergence"), claimed, allowance=0.002, margin=0.02, what=what)


@claims.add(
    "If the gap in means lies along an axis of the covariance, and variances and priors are equal, "
    "naive Bayes finds the Bayes rule with a wrong density.",
    figure="fig-gd-density",
)
def wrong_density(results: Results) -> Iterator[Check]:
    yield naive_bayes_has(results, "harmless", LARGE, 0)
    yield diverges_by(results, -math.log(1 - RHO**2) / 2)


@claims.control("Naive Bayes loses nothing by ignoring a correlation.", figure="fig-gd-race")
def nothing_lost(results: Results) -> Iterator[Check]:
    yield naive_bayes_has(results, "misleading", 1000, 0)
    yield diverges_by(results, 0)


@claims.add(
    "Where the limit of naive Bayes is not the Bayes rule, logistic regression with a right model "
    "beats it once n is large.",
    figure="fig-gd-race",
)
def loses_late(results: Results) -> Iterator[Check]:
    for d in (30, 10, 2):
        yield beats(results, "logistic", "naive_bayes", "misleading", 1000, d=d)


@claims.observe(
    "On the misleading problem with 30 features and 50 cases, the maximum-margin rule that stands "
    "in for logistic regression beats naive Bayes.",
    figure="fig-gd-race",
)
def margin_wins_early(results: Results) -> Iterator[Check]:
    yield beats(results, "logistic", "naive_bayes", "misleading", 50, d=30)


@claims.observe(
    "With a penalty, default or tuned, logistic regression on the features as given beats naive "
    "Bayes on that problem at every size tried.",
    figure="fig-gd-race",
)
def no_crossover(results: Results) -> Iterator[Check]:
    cells = results.cells(method=PENALISED, experiment="misleading")
    for cell in sorted(cells, key=lambda cell: -cell["d"]):
        yield beats(results, cell["method"], "naive_bayes", "misleading", cell["n"], d=cell["d"])


@claims.observe(
    "With equal classes and 30 standardised features, tuned logistic regression loses to naive "
    "Bayes at n = 50 and beats it at n = 200. In the original units, a penalised fit wins at both.",
    figure="tbl-gd-units",
)
def units_decide(results: Results) -> Iterator[Check]:
    yield beats(results, "naive_bayes", "standardised_logistic", "misleading_equal", 50)
    yield beats(results, "standardised_logistic", "naive_bayes", "misleading_equal", 200)
    for n in (50, 200):
        yield beats(results, "penalised_logistic", "naive_bayes", "misleading_equal", n)


@claims.observe(
    "On twelve binary features with equal classes, naive Bayes beats the maximum-margin rule at "
    "n = 10, and loses to unpenalised logistic regression at n = 200 only if there are echoes.",
    figure="fig-gd-binary",
)
def echoes_decide(results: Results) -> Iterator[Check]:
    yield beats(results, "bernoulli_bayes", "logistic", "binary_equal", 10)
    yield beats(results, "logistic", "bernoulli_bayes", "binary_equal", 200)
    yield beats(results, "bernoulli_bayes", "logistic", "binary_no_echoes", 200)


@claims.observe(
    "With class sizes left to chance, naive Bayes beats even penalised logistic regression on "
    "those features at n = 10, and loses from n = 100.",
    figure="tbl-gd-split",
)
def crossover(results: Results) -> Iterator[Check]:
    for rival in PENALISED:
        yield beats(results, "bernoulli_bayes", rival, "binary", 10)
        yield from (beats(results, rival, "bernoulli_bayes", "binary", n) for n in (100, 200))


@claims.observe(
    "That early lead comes from unequal classes. With five cases of each it is reversed, and with "
    "eight and two, giving both methods the true prior removes over four fifths of it.",
    figure="tbl-gd-split",
)
def intercept_decides(results: Results) -> Iterator[Check]:
    naive = results.at(method="bernoulli_bayes", experiment="binary_lopsided", n=10)
    for rival in PENALISED:
        yield beats(results, rival, "bernoulli_bayes", "binary_equal", 10)
        lead, corrected_lead = (
            naive.but(method=rival).mean(outcome) - naive.mean(outcome)
            for outcome in ("risk", "corrected_risk")
        )
        what = f"a fifth of the lead over {NAMES[rival]}, less the lead with the true prior"
        yield above(lead / 5 - corrected_lead, what=what)


@claims.observe(
    "On the spherical problem with d = 10 and no penalties, LDA beats logistic regression (or the "
    "maximum-margin rule, in separated samples) from n = 30 to 1000, and QDA loses to it.",
    figure="fig-gd-waste",
)
def plain_race(results: Results) -> Iterator[Check]:
    for n in (30, *SIZES[1:]):
        yield beats(results, "lda", "logistic", "spherical", n)
        yield beats(results, "logistic", "qda", "spherical", n)


@claims.observe(
    "On that problem, shrunken LDA beats tuned logistic regression from n = 30 to 200, and at "
    "n = 30 both beat plain LDA.",
    figure="fig-gd-penalties",
)
def regularised_race(results: Results) -> Iterator[Check]:
    for n in (30, 50, 100, 200):
        yield beats(results, "shrunken_lda", "tuned_logistic", "spherical", n)
    yield beats(results, "tuned_logistic", "lda", "spherical", 30)


@claims.observe(
    "With 15 cases of each class, logistic regression with the strong penalty C = 0.01 beats even "
    "shrunken LDA on that problem.",
    figure="fig-gd-penalties",
)
def strong_penalty(results: Results) -> Iterator[Check]:
    cell = results.at(method="penalised_logistic", experiment="spherical_equal", n=30)
    gap = cell.but(method="shrunken_lda").mean("risk") - cell.mean("path_1")
    yield above(gap, what="risk of shrunken LDA, less that of logistic regression with C = 0.01")


@claims.control("At small n any generative model loses to logistic.", figure="fig-gd-waste")
def always_wasteful(results: Results) -> Iterator[Check]:
    yield beats(results, "logistic", "lda", "spherical", 30)


@claims.add(
    "Where LDA's limit is not the best line, the line with the fewest training errors beats it "
    "once n is large.",
    figure="fig-gd-counting",
)
def counting_pays(results: Results) -> Iterator[Check]:
    yield beats(results, "fewest_errors", "lda", "wrong_model", 500)


@claims.observe(
    "On the spherical problem, LDA beats the line with the fewest errors from n = 20 to 500.",
    figure="fig-gd-counting",
)
def counting_costs(results: Results) -> Iterator[Check]:
    yield from (beats(results, "lda", "fewest_errors", "right_model", n) for n in (500, 100, 20))


def is_calibrated(results: Results, method: str) -> Iterator[Check]:
    cell = results.at(method=method, experiment="calibration", n=LARGE, d=2)
    for k in range(CONFIDENCE_BINS, 0, -1):
        gap = (cell.mean(f"stated_{k}") - cell.mean(f"right_{k}")) / cell.mean(f"cases_{k}")
        sure = f"{40 + 10 * k}% to {50 + 10 * k}% sure"
        what = f"confidence less accuracy where {NAMES[method]} is {sure}, at n = {LARGE}"
        yield equals(gap, 0, allowance=0.003, margin=0.02, what=what)


@claims.add(
    "Under a right model, the log-odds become calibrated as n grows.", figure="fig-gd-calibration"
)
def calibrated(results: Results) -> Iterator[Check]:
    for method in BOTH:
        yield from is_calibrated(results, method)


@claims.control("A rule that nears the Bayes loss is calibrated.", figure="fig-gd-calibration")
def accuracy_calibrates(results: Results) -> Iterator[Check]:
    yield from is_calibrated(results, "naive_bayes")


@claims.observe(
    "At n = 20, LDA and logistic regression are overconfident even with a right model.",
    figure="fig-gd-calibration",
)
def overconfident_early(results: Results) -> Iterator[Check]:
    for method in BOTH:
        cell = results.at(method=method, experiment="calibration", n=20, d=2)
        what = f"mean confidence less accuracy of {NAMES[method]}"
        yield above(cell.mean("overconfidence"), what=what)


def confidence_tends_to(results: Results, experiment: str, limit_of: str) -> Check:
    """Naive Bayes's overconfidence in one experiment, against its limit in `limit_of`."""
    problem = CALIBRATION_PROBLEMS[limit_of](2)
    population = problem.draw(np.random.default_rng(0), 1, 1)  # for its evaluation points
    expected = calibration_of(limiting_rule("naive_bayes", problem), population, 2**16)
    cell = results.at(method="naive_bayes", experiment=experiment, n=LARGE, d=2)
    observed, what = (
        cell.mean("overconfidence"),
        f"confidence less accuracy, gap {GAPS[experiment]}",
    )
    return equals(observed, expected["overconfidence"][0], allowance=0.002, margin=0.01, what=what)


@claims.add(
    "With a correlation of 0.6, naive Bayes ends up overconfident, calibrated or underconfident, "
    "as the gap in means is (1, 1), (3, 0) or (1, −1).",
    figure="tbl-gd-confidence",
)
def overconfident(results: Results) -> Iterator[Check]:
    yield from (confidence_tends_to(results, experiment, experiment) for experiment in GAPS)


@claims.control("Correlation always makes naive Bayes overconfident.", figure="tbl-gd-confidence")
def always_overconfident(results: Results) -> Iterator[Check]:
    yield confidence_tends_to(results, "opposed_calibration", "calibration")


def reaches_new_bayes_loss(results: Results, method: str, outcome: str) -> Check:
    cell = results.at(method=method, experiment="prior_shift", n=LARGE, d=2)
    best, what = spherical(2, prior=NEW_PRIOR).bayes_loss(), f"new risk of {NAMES[method]}"
    return equals(cell.mean(outcome), best, allowance=0.001, margin=0.005, what=what)


@claims.add(
    "If only the priors change, and the new ones are known, LDA nears the new Bayes loss with no "
    "refit.",
    figure="fig-gd-shift",
)
def new_priors(results: Results) -> Iterator[Check]:
    yield reaches_new_bayes_loss(results, "lda", "risk")


@claims.add("So does logistic regression, through its intercept.", figure="fig-gd-shift")
def new_intercept(results: Results) -> Iterator[Check]:
    yield reaches_new_bayes_loss(results, "logistic", "risk")


@claims.control("A shift in the priors can be ignored.", figure="fig-gd-shift")
def stale_priors(results: Results) -> Iterator[Check]:
    yield reaches_new_bayes_loss(results, "lda", "stale_risk")


@claims.add(
    "If no covariance is singular, adding one class to QDA gives the same rule as a full refit.",
    figure="tbl-gd-added",
)
def added_class(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="qda", experiment="new_class"):
        if cell["n"] >= 6 * (cell["d"] + 1):
            what = f"largest change that a refit makes to a posterior, at n = {cell['n']}"
            yield equals(cell.mean("change_on_refit"), 0, margin=1e-6, what=what)


def log_odds_are(
    results: Results, method: str, experiment: str, slope: float = 2, intercept: float = 0
) -> Iterator[Check]:
    cell = results.at(method=method, experiment=experiment, n=LARGE, d=2)
    for name, outcome, value in (
        ("slope", "slope_1", slope),
        ("intercept", "intercept", intercept),
    ):
        what = f"mean {name} of {NAMES[method]} at n = {LARGE}"
        yield equals(cell.mean(outcome), value, allowance=0.02, margin=0.1, what=what)


@claims.add(
    "If its model is right, sampling by x leaves the limit of logistic regression alone.",
    figure="fig-gd-selection",
)
def logistic_ignores_x(results: Results) -> Iterator[Check]:
    for experiment in ("selection", "bell_selection"):
        yield from log_odds_are(results, "logistic", experiment)


@claims.add(
    "Sampling by x can move the limit of LDA, though not if the sampled classes stay normal with "
    "one covariance.",
    figure="fig-gd-selection",
)
def lda_moves(results: Results) -> Iterator[Check]:
    moved = limiting_rule("lda", selection(2))
    yield from log_odds_are(results, "lda", "selection", moved.slope[0, 0], moved.intercept[0])
    yield from log_odds_are(results, "lda", "bell_selection")


@claims.control("Sampling by x never moves the limit of LDA.", figure="fig-gd-selection")
def lda_ignores_x(results: Results) -> Iterator[Check]:
    yield from log_odds_are(results, "lda", "selection")


def is_separable(cell: Cell, share: float) -> Check:
    what = f"share of samples of {cell['n']} with d = {cell['d']} that are separable"
    return equals(cell.mean("separated"), share, margin=0.16, what=what)


@claims.add(
    "With coin-toss labels and continuous features, a sample is separable as often as Cover's "
    "count says.",
    figure="fig-gd-cover",
)
def cover(results: Results) -> Iterator[Check]:
    cells = results.cells(method="logistic", experiment="no_signal")
    for cell in sorted(cells, key=lambda cell: cell["n"] != 40):
        share = separable_share(cell["n"], cell["d"])
        if cell["n"] <= cell["d"] + 1 or 0.1 < share < 0.9:  # rare events have rough MCSEs
            yield is_separable(cell, share)


@claims.control("Noise is separable only if n is at most d + 1.", figure="fig-gd-cover")
def never_separable(results: Results) -> Iterator[Check]:
    yield is_separable(results.at(method="logistic", experiment="no_signal", n=40, d=19), 0)
