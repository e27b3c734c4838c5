"""Is it better to model each class, or only the boundary between them?"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr
from sklearn.linear_model import Perceptron
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy import Check, Claims, Estimate, Results, Study, above, below, equals, grid
from montestudy.models import (
    GaussianClasses,
    Sample,
    beliefs,
    checks,
    halfplanes,
    lda,
    logistic,
    naive_bayes,
    qda,
    scored,
    shifts,
    two_classes,
)
from montestudy.models.exhibits import Rows, point_rows, rule_rows
from montestudy.models.risk.limits import limit
from montestudy.models.separability import separable_share

Outcomes = dict[str, Any]

RHO = 0.6
NEW_PRIOR = 0.1
SIZES = [20, 50, 100, 200, 500, 1000]
LARGE = 4000  # where limits are judged, with allowances for biases of order 1/n
LEARNERS = {
    "lda": lda,
    "qda": qda,
    "naive_bayes": naive_bayes,
    "logistic": logistic,
    "perceptron": Perceptron(),
    "svm": SVC(kernel="linear"),
    "stump": DecisionTreeClassifier(max_depth=1),
}


# Problems. Each is a function of d, and features beyond the second are noise.


def spherical(d: int, delta: float = 2.0, prior: float = 0.5) -> GaussianClasses:
    return two_classes("spherical", d, delta, prior)


@cache
def paired(gap: tuple[float, float], d: int) -> GaussianClasses:
    """The first two features have correlation RHO in each class, and their means differ by gap."""
    mean, covariance = np.append(gap, np.zeros(d - 2)) / 2, np.eye(d)
    covariance[0, 1] = covariance[1, 0] = RHO
    return GaussianClasses([(1, 0.5, mean, covariance), (-1, 0.5, -mean, covariance)])


misleading, harmless = partial(paired, (3, 0)), partial(paired, (1, 1))


@cache
def three_classes(d: int) -> GaussianClasses:
    first, second = np.eye(d)[:2]
    return GaussianClasses([(0, 1 / 3, -first), (1, 1 / 3, first), (2, 1 / 3, 2 * second)])


@cache
def selected(floor: float, d: int) -> GaussianClasses:
    """`spherical`, where cases with x₁ near 3 are the most likely to be recorded."""
    return shifts.selected(spherical(d), centre=3, floor=floor)


# What is measured of a learner.


def risk(learner: Any, sample: Sample) -> Outcomes:
    return scored(learner)(sample)


def coefficients(learner: Any, sample: Sample) -> Outcomes:
    rule = learner(sample.x, sample.y).boundary()
    return {"intercept": rule.intercept, "slope": rule.slope, **rule.flags}


def separation(learner: Any, sample: Sample) -> Outcomes:
    return {"separated": learner(sample.x, sample.y).flags["separated"]}


def density(learner: Any, sample: Sample) -> Outcomes:
    fitted = learner(sample.x, sample.y)
    return risk(learner, sample) | {"divergence": beliefs.divergence(sample.problem, fitted)}


def calibration(learner: Any, sample: Sample) -> Outcomes:
    rule = learner(sample.x, sample.y).boundary()
    return beliefs.calibration(rule, sample) | dict(rule.flags)


def prior_shift(learner: Any, sample: Sample) -> Outcomes:
    """Fit to balanced classes, and predict where class +1 is rare."""
    new = spherical(sample.problem.d, prior=NEW_PRIOR)
    fitted = learner(sample.x, sample.y)
    if learner is logistic:
        updated = shifts.with_prior(fitted, sample.y, NEW_PRIOR)
    else:
        updated = fitted.with_priors(new.priors).boundary()
    return {"risk": new.risk(updated), "stale_risk": new.risk(fitted.boundary()), **fitted.flags}


def new_class(learner: Any, sample: Sample) -> Outcomes:
    """Fit to two classes, and then add the third from its own points."""
    is_new = sample.y[0] == 2  # class sizes are fixed, so every replicate has these labels
    old = learner(sample.x[:, ~is_new], sample.y[:, ~is_new], [0, 1])
    grown = shifts.with_class(old, sample.x[:, is_new], is_new.mean())
    refitted = learner(sample.x, sample.y, grown.classes)
    change = abs(grown.posterior(sample.x) - refitted.posterior(sample.x)).max(axis=(1, 2))
    return scored(lambda *_: grown, points=192)(sample) | {"change_on_refit": change}


class Experiment(NamedTuple):
    problem: Callable[[int], GaussianClasses]
    methods: list[str]
    measure: Callable[[Any, Sample], Outcomes]
    fixed: bool = False  # class sizes
    least_d: int = 2


BOTH, LINEAR = ["lda", "logistic"], ["logistic", "perceptron", "svm", "stump"]
EXPERIMENTS = {
    "misleading": Experiment(misleading, ["naive_bayes", "logistic"], risk),
    "spherical": Experiment(spherical, [*BOTH, "qda"], risk, least_d=1),
    "harmless": Experiment(harmless, ["naive_bayes", "lda"], density, fixed=True),
    "calibration": Experiment(harmless, [*BOTH, "naive_bayes"], calibration),
    "linear": Experiment(partial(two_classes, "correlated"), LINEAR, halfplanes.examine, True),
    "prior_shift": Experiment(spherical, BOTH, prior_shift, fixed=True, least_d=1),
    "new_class": Experiment(three_classes, ["qda"], new_class, fixed=True),
    "selection": Experiment(partial(selected, 0.02), BOTH, coefficients, least_d=1),
    "bell_selection": Experiment(partial(selected, 0), BOTH, coefficients, least_d=1),
    "no_signal": Experiment(partial(spherical, delta=0), ["logistic"], separation, least_d=1),
    "signal": Experiment(spherical, ["logistic"], separation, least_d=1),
}

scenarios = (
    grid(experiment="misleading", n=SIZES, d=[2, 10, 30]).where(lambda n, d: n > d)
    + grid(experiment="spherical", n=[30, *SIZES[1:]], d=10)
    + grid(experiment=["harmless", "prior_shift"], n=[20, 100, 500, LARGE], d=2)
    + grid(experiment="calibration", n=[20, LARGE], d=2)
    + grid(experiment="linear", n=40, d=2)
    + grid(experiment="new_class", n=[30, 120, 600], d=2)
    + grid(experiment=["selection", "bell_selection"], n=[200, 1000, LARGE], d=2)
    + [
        {"experiment": experiment, "n": round(ratio * (d + 1)), "d": d}
        for experiment in ("no_signal", "signal")
        for d in (3, 19)
        for ratio in (1, 1.5, 1.75, 2, 2.25, 2.5, 3, 4, 5, 6)
    ]
)


def validate(experiment: str, n: int, d: int) -> None:
    checks.one_of("experiment", experiment, EXPERIMENTS)
    checks.sample_size(n, d)
    checks.count(f"d in '{experiment}'", d, EXPERIMENTS[experiment].least_d, 200)
    checks.count(f"n in '{experiment}'", n, 3 if experiment == "new_class" else 2)


def draw(rng: np.random.Generator, size: int, experiment: str, n: int, d: int) -> Sample:
    design = EXPERIMENTS[experiment]
    return design.problem(d).draw(rng, n, size, fixed=design.fixed)


def apply(learner: Any, sample: Sample, experiment: str) -> Outcomes:
    return EXPERIMENTS[experiment].measure(learner, sample)


def theory(experiment: str, outcome: str, n: int, d: int) -> dict[str, float]:
    is_covered = (experiment, outcome) == ("no_signal", "separated")
    return {"mean": separable_share(n, d)} if is_covered else {}


def limits() -> Rows:
    """The rule that each method tends to, its risk and the Bayes loss. None depends on d."""
    rows: Rows = []
    for name in ("misleading", "harmless", "selection", "bell_selection"):
        problem = EXPERIMENTS[name].problem(2)
        for method in (*BOTH, "naive_bayes"):
            rule = limit(method, problem)
            risks = {"risk": problem.risk(rule), "bayes_loss": problem.bayes_loss()}
            rows += rule_rows(rule, experiment=name, method=method, **risks)
    return rows


def shifted_losses() -> Rows:
    stale = spherical(2, prior=NEW_PRIOR).risk(limit("lda", spherical(2)))[0]
    shifted = spherical(2, prior=NEW_PRIOR).bayes_loss()
    return [{"stale": stale, "prior_shift": shifted, "new_class": three_classes(2).bayes_loss()}]


def contours() -> Rows:
    """Each class of the paired problems at two standard deviations, and as naive Bayes sees it."""
    angles = np.linspace(0, 2 * np.pi, 97)
    circle = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    return [
        row
        for name, problem in (("misleading", misleading(2)), ("harmless", harmless(2)))
        for label, mean, factor in zip(problem.labels, problem.means, problem.factors, strict=True)
        for method, shape in (("bayes", circle @ factor.T), ("naive_bayes", circle))
        for row in point_rows(mean + shape, label, experiment=name, method=method)
    ]


def examples(rng: np.random.Generator) -> Rows:
    """A sample of each paired problem, and one of 40 with each learner's line and its scores."""
    rows: Rows = []
    for name, n in (("misleading", 200), ("harmless", 200), ("linear", 40)):
        sample = EXPERIMENTS[name].problem(2).draw(rng, n, fixed=True)
        rows += point_rows(sample.x, sample.y, experiment=name, kind="point")
    transect = np.linspace([-3, 0], [3, 0], 241)
    for method in LINEAR:
        rule, score = halfplanes.fit(LEARNERS[method], sample, transect)
        rows += rule_rows(rule, experiment="linear", kind="line", method=method)
        rows += point_rows(transect, score, experiment="linear", kind="score", method=method)
    best = limit("lda", sample.problem)
    return rows + rule_rows(best, experiment="linear", kind="line", method="bayes")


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
            same = cell.share_below(1e-6, "change_on_refit")
            yield equals(same, 1, margin=0.01, what="share of identical posteriors")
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


study = Study(
    name="generative-discriminative",
    aim="Is it better to model each class, or only the boundary between them?",
    scenarios=scenarios,
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda n, d: min(checks.block_for(n * d), 100),
    methods={name: partial(apply, learner) for name, learner in LEARNERS.items()},
    skip=lambda experiment, method: method not in EXPERIMENTS[experiment].methods,
    reps=1_000,
    theory=theory,
    reference="logistic",
    claims=claims,
    exhibits={each.__name__: each for each in (limits, shifted_losses, contours, examples)},
)
