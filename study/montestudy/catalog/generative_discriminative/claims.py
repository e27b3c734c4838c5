"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from montestudy import Check, Claims, Estimate, Results, above, below, equals
from montestudy.catalog.generative_discriminative import beliefs
from montestudy.catalog.generative_discriminative.levels import LARGE, NEW_PRIOR, RHO, SIZES
from montestudy.catalog.generative_discriminative.methods import (
    BOTH,
    EXPERIMENTS,
    LINEAR,
    harmless,
    misleading,
    spherical,
)
from montestudy.catalog.generative_discriminative.theory import separable_share
from montestudy.models.risk.limits import limit

claims = Claims()


def lead(results: Results, method: str, experiment: str, n: int, d: int) -> Estimate:
    """How much lower a method's risk is than that of logistic regression, on the same samples."""
    cell = results.at(method="logistic", experiment=experiment, n=n, d=d)
    return cell.mean("risk") - cell.but(method=method).mean("risk")


@claims.add("Naive Bayes nears its limit sooner than logistic does.", figure="fig-gd-race")
def sooner(results: Results) -> Iterator[Check]:
    plateau = ndtr(-3 / 2) - misleading(2).bayes_loss()  # naive Bayes ends up using x₁ alone
    for d in (10, 30):
        for n in SIZES[1:]:
            nearer = lead(results, "naive_bayes", "misleading", n, d) + plateau
            yield above(nearer, what="difference in distance from the limit")


@claims.add(
    "With few cases and many features, a wrong naive Bayes beats logistic.", figure="fig-gd-race"
)
def wins_early(results: Results) -> Iterator[Check]:
    yield above(lead(results, "naive_bayes", "misleading", 50, 30))


@claims.add("With many cases, logistic beats a wrong naive Bayes.", figure="fig-gd-race")
def loses_late(results: Results) -> Iterator[Check]:
    for d in (2, 10, 30):
        yield below(lead(results, "naive_bayes", "misleading", 1000, d))


@claims.add("LDA beats logistic when its model is right, also at small n.", figure="fig-gd-waste")
def no_waste(results: Results) -> Iterator[Check]:
    for n in (30, *SIZES[1:]):
        yield above(lead(results, "lda", "spherical", n, 10))


@claims.add("QDA, right but with needless parameters, loses to logistic.", figure="fig-gd-waste")
def waste(results: Results) -> Iterator[Check]:
    for n in (30, *SIZES[1:]):
        yield below(lead(results, "qda", "spherical", n, 10))


@claims.add("A wrong density can give the Bayes rule.", figure="fig-gd-density")
def wrong_density(results: Results) -> Iterator[Check]:
    cell = results.at(method="naive_bayes", experiment="harmless", n=LARGE, d=2)
    yield equals(cell.mean("excess_risk"), 0, allowance=0.001, margin=0.005, what="excess risk")
    apart = -math.log(1 - RHO**2) / 2
    yield equals(cell.mean("divergence"), apart, allowance=0.002, margin=0.02, what="divergence")


@claims.add("Under a right model, the log-odds become calibrated.", figure="fig-gd-calibration")
def calibrated(results: Results) -> Iterator[Check]:
    for method in BOTH:
        cell = results.at(method=method, experiment="calibration", n=LARGE, d=2)
        for k in range(1, beliefs.BINS + 1):
            gap = (cell.mean(f"stated_{k}") - cell.mean(f"right_{k}")) / cell.mean(f"cases_{k}")
            yield equals(gap, 0, allowance=0.003, margin=0.02, what=f"stated − right, bin {k}")


@claims.add("Even a right model is overconfident at small n.", figure="fig-gd-calibration")
def overconfident_early(results: Results) -> Iterator[Check]:
    for method in BOTH:
        cell = results.at(method=method, experiment="calibration", n=20, d=2)
        yield above(cell.mean("overconfidence"))


@claims.add("Naive Bayes stays overconfident if features correlate.", figure="fig-gd-calibration")
def overconfident(results: Results) -> Iterator[Check]:
    cell = results.at(method="naive_bayes", experiment="calibration", n=LARGE, d=2)
    population = harmless(2).draw(np.random.default_rng(0), 1, 1)  # for its evaluation points
    found = beliefs.calibration(limit("naive_bayes", harmless(2)), population, 2**16)
    expected = found["overconfidence"][0]
    yield equals(cell.mean("overconfidence"), expected, allowance=0.002, margin=0.01)


@claims.add("Perceptron, logistic, linear SVM and a stump are linear.", figure="fig-gd-lines")
def all_linear(results: Results) -> Iterator[Check]:
    for cell in results.cells(experiment="linear", method=LINEAR):
        yield equals(cell.mean("off_line"), 0, margin=0.001, what="share off the half-plane")


@claims.add("Linear classifiers draw different lines on one sample.", figure="fig-gd-lines")
def different_lines(results: Results) -> Iterator[Check]:
    for method in LINEAR[1:]:
        cell = results.at(method=method, experiment="linear", n=40, d=2)
        yield above(cell.mean("disagreement"), 0.01, what="disagreement with logistic")


@claims.add("A linear boundary does not need a linear score.", figure="fig-gd-lines")
def bent_score(results: Results) -> Iterator[Check]:
    for method in ("logistic", "stump"):
        cell = results.at(method=method, experiment="linear", n=40, d=2)
        yield above(cell.mean("nonlinearity"), 0.01, what="1 − R² of the score")


def reaches_new_bayes_loss(results: Results, method: str, outcome: str) -> Iterator[Check]:
    cell = results.at(method=method, experiment="prior_shift", n=LARGE, d=2)
    best = spherical(2, prior=NEW_PRIOR).bayes_loss()
    yield equals(cell.mean(outcome), best, allowance=0.001, margin=0.005)


@claims.add("Given new priors, LDA nears the new Bayes loss with no refit.", figure="fig-gd-shift")
def new_priors(results: Results) -> Iterator[Check]:
    yield from reaches_new_bayes_loss(results, "lda", "risk")


@claims.add("Logistic adapts to new priors through its intercept alone.", figure="fig-gd-shift")
def new_intercept(results: Results) -> Iterator[Check]:
    yield from reaches_new_bayes_loss(results, "logistic", "risk")


@claims.add("Adding one class to QDA gives the same rule as a full refit.", figure="fig-gd-shift")
def added_class(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="qda", experiment="new_class"):
        if cell["n"] >= 6 * (cell["d"] + 1):  # a singular class would make a refit pool them all
            change = cell.mean("change_on_refit")
            yield equals(change, 0, margin=1e-6, what="largest change in a posterior")
    excess = results.at(method="qda", experiment="new_class", n=600, d=2).mean("excess_risk")
    yield equals(excess, 0, allowance=0.005, margin=0.02, what="excess risk")


def keeps_log_odds(results: Results, method: str, experiment: str) -> Iterator[Check]:
    cell = results.at(method=method, experiment=experiment, n=LARGE, d=2)
    for outcome, true in (("slope_1", 2), ("intercept", 0)):
        yield equals(cell.mean(outcome), true, allowance=0.02, margin=0.1, what=outcome)


@claims.add("Sampling by x leaves the limit of logistic alone.", figure="fig-gd-selection")
def logistic_ignores_x(results: Results) -> Iterator[Check]:
    for experiment in ("selection", "bell_selection"):
        yield from keeps_log_odds(results, "logistic", experiment)


@claims.add("Sampling by x moves the limit of LDA.", figure="fig-gd-selection")
def lda_moves(results: Results) -> Iterator[Check]:
    cell = results.at(method="lda", experiment="selection", n=LARGE, d=2)
    moved = limit("lda", EXPERIMENTS["selection"].problem(2))
    yield above(cell.mean("slope_1"), 2.1, what="slope_1")
    for outcome, value in (("slope_1", moved.slope[0, 0]), ("intercept", moved.intercept[0])):
        yield equals(cell.mean(outcome), value, allowance=0.02, margin=0.1, what=outcome)


@claims.add("LDA's limit stays if the sampled classes remain normal.", figure="fig-gd-selection")
def lda_stays(results: Results) -> Iterator[Check]:
    yield from keeps_log_odds(results, "lda", "bell_selection")


@claims.add("Noise is separable as often as Cover's count says.", figure="fig-gd-cover")
def cover(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="logistic", experiment="no_signal"):
        share = separable_share(cell["n"], cell["d"])
        if cell["n"] <= cell["d"] + 1 or 0.1 < share < 0.9:  # rare events have rough MCSEs
            yield equals(cell.mean("separated"), share, margin=0.16)


@claims.add("Signal makes a sample separable more often.", figure="fig-gd-cover")
def signal_separates(results: Results) -> Iterator[Check]:
    for d in (3, 19):
        cell = results.at(method="logistic", experiment="signal", n=3 * (d + 1), d=d)
        yield above(cell.mean("separated"), separable_share(cell["n"], d))


@claims.control("At small n any generative model loses to logistic.", figure="fig-gd-waste")
def always_wasteful(results: Results) -> Iterator[Check]:
    yield below(lead(results, "lda", "spherical", 30, 10))


@claims.control("A rule that nears the Bayes loss is calibrated.", figure="fig-gd-calibration")
def accuracy_calibrates(results: Results) -> Iterator[Check]:
    cell = results.at(method="naive_bayes", experiment="calibration", n=LARGE, d=2)
    yield equals(cell.mean("overconfidence"), 0, allowance=0.002, margin=0.01)


@claims.control("A shift in the priors can be ignored.", figure="fig-gd-shift")
def stale_priors(results: Results) -> Iterator[Check]:
    yield from reaches_new_bayes_loss(results, "lda", "stale_risk")


@claims.control("Noise is separable only if n is at most d + 1.", figure="fig-gd-cover")
def never_separable(results: Results) -> Iterator[Check]:
    cell = results.at(method="logistic", experiment="no_signal", n=40, d=19)
    yield equals(cell.mean("separated"), 0, margin=0.16)
