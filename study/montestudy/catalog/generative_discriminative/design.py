"""Is it better to model each class, or only the boundary between them?

Each experiment tests one thing that is said of the two approaches. `EXPERIMENTS` lists them.

Columns, beside the shared ones in data/README.md:

- `experiment`: One of the chapter's experiments. It sets the problem, the methods that run, and
  their outcomes.
- `path_1` to `path_7`: The risk of penalised logistic regression with each C of `PATH`.
- `corrected_risk`: The risk once the intercept is moved from the sample's share of class +1 to the
  true prior.
- `divergence`: The Kullback–Leibler divergence from the true classes to the fitted ones.
- `overconfidence`: The mean probability that a rule gives its own prediction, minus its accuracy.
- `cases_k`, `stated_k`, `right_k`: In the k-th of five bins of confidence: the share of all new
  cases that fall there, that the rule expects to get right there, and that it does.
- `off_line`, `nonlinearity`: The share of cases whose score's sign is not their side of the line,
  and the share of the score's variance that is not linear.
- `disagreement`: The share of cases that logistic regression, on the same sample, classifies
  otherwise.
- `stale_risk`: The risk under the new priors, of the rule that was not updated for them.
- `change_on_refit`: The largest change in a posterior when a rule that gained a class is refitted
  whole.

Exhibits:

- `limits`, `shifted_losses`: Limiting rules with their risks. The stale rule's limiting risk, and
  the Bayes loss after each shift.
- `plateaus`: The Bayes loss of the binary features and the two models, and where each method stops.
- `contours`, `examples`: Outlines of the classes. By `kind`: a sample `point`, a fitted `line`, or
  a `score` (in `y`) along a transect.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Perceptron
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy import Study, grid
from montestudy.catalog._common import Outcomes, Rows, point_rows, rule_rows
from montestudy.catalog.generative_discriminative.claims import claims
from montestudy.catalog.generative_discriminative.numerics import (
    BOTH,
    LARGE,
    MAX_BINARY_FEATURES,
    NEW_PRIOR,
    PENALISED,
    SIZES,
    bell_selection,
    bernoulli_bayes,
    binary,
    calibration_of,
    examine_line,
    fewest_errors,
    fit_line,
    harmless,
    kl_divergence,
    misleading,
    opposed,
    selection,
    separable_share,
    spherical,
    standardised,
    three_classes,
    with_class,
    with_prior,
)
from montestudy.models import (
    Sample,
    checks,
    lda,
    logistic,
    naive_bayes,
    penalised_logistic,
    qda,
    scored,
    shrunken_lda,
    two_classes,
)
from montestudy.models.risk import best_risk, limiting_risk, limiting_rule

CHAPTER = 5
TITLE = "Generative and discriminative classifiers"


# The learners

TUNING = (0.03, 0.1, 0.3, 1, 3)  # the values of C among which a tuned fit chooses
PATH = (0.01, *TUNING, 10)  # the values of C whose risks are shown
MOST_TUNED = 200  # the largest n that is tuned. Beyond it the penalty hardly matters


LEARNERS: dict[str, Any] = {
    "lda": lda,
    "qda": qda,
    "naive_bayes": naive_bayes,
    "logistic": logistic,
    "perceptron": Perceptron(),
    "svm": SVC(kernel="linear"),
    "stump": DecisionTreeClassifier(max_depth=1),
    "shrunken_lda": shrunken_lda,
    "penalised_logistic": penalised_logistic,
    "tuned_logistic": partial(penalised_logistic, C=TUNING),
    "standardised_logistic": partial(standardised, partial(penalised_logistic, C=TUNING)),
    "bernoulli_bayes": bernoulli_bayes,
    "fewest_errors": fewest_errors,
}


# What each experiment measures of a learner


def risk(learner: Any, sample: Sample) -> Outcomes:
    return scored(learner)(sample)


def risk_along_path(learner: Any, sample: Sample) -> Outcomes:
    """In a small sample, the penalised fit is also tried with each of the fixed penalties."""
    if learner is not penalised_logistic or sample.x.shape[1] > 30:
        return risk(learner, sample)
    path = [sample.problem.risk(learner(sample.x, sample.y, C=C)) for C in PATH]
    return risk(learner, sample) | {"path": np.column_stack(path)}


def risk_with_known_prior(learner: Any, sample: Sample) -> Outcomes:
    """Also the risk once the sample's share of class +1 is replaced by the true prior of 1/2."""
    rule = learner(sample.x, sample.y)
    corrected = sample.problem.risk(with_prior(rule, sample.y, 0.5))
    return scored(lambda *_: rule)(sample) | {"corrected_risk": corrected}


def coefficients(learner: Any, sample: Sample) -> Outcomes:
    rule = learner(sample.x, sample.y).boundary()
    return {"intercept": rule.intercept, "slope": rule.slope, **rule.flags}


def separation(learner: Any, sample: Sample) -> Outcomes:
    return {"separated": learner(sample.x, sample.y).flags["separated"]}


def density(learner: Any, sample: Sample) -> Outcomes:
    fitted = learner(sample.x, sample.y)
    return risk(learner, sample) | {"divergence": kl_divergence(sample.problem, fitted)}


def calibration(learner: Any, sample: Sample) -> Outcomes:
    rule = learner(sample.x, sample.y).boundary()
    return calibration_of(rule, sample) | dict(rule.flags)


def prior_shift(learner: Any, sample: Sample) -> Outcomes:
    """Fit to balanced classes, and predict where class +1 is rare."""
    new = spherical(sample.problem.d, prior=NEW_PRIOR)
    fitted = learner(sample.x, sample.y)
    if learner is logistic:
        updated = with_prior(fitted, sample.y, NEW_PRIOR)
    else:
        updated = fitted.with_priors(new.priors).boundary()
    return {"risk": new.risk(updated), "stale_risk": new.risk(fitted.boundary()), **fitted.flags}


def new_class(learner: Any, sample: Sample) -> Outcomes:
    """Fit to two classes, and then add the third from its own points."""
    is_new = sample.y[0] == 2  # class sizes are fixed, so every replicate has these labels
    old = learner(sample.x[:, ~is_new], sample.y[:, ~is_new], [0, 1])
    grown = with_class(old, sample.x[:, is_new], is_new.mean())
    refitted = learner(sample.x, sample.y, grown.classes)
    change = abs(grown.posterior(sample.x) - refitted.posterior(sample.x)).max(axis=(1, 2))
    return scored(lambda *_: grown, points=192)(sample) | {"change_on_refit": change}


# The experiments


class Experiment(NamedTuple):
    problem: Callable[[int], Any]
    methods: list[str]
    measure: Callable[[Any, Sample], Outcomes]
    fixed: bool = False  # whether the class sizes are fixed
    least_d: int = 2
    most_d: int = 200  # with more features the experiment is skipped


LINEAR = ["logistic", "perceptron", "svm", "stump"]
REGULARISED, COUNTING = ["shrunken_lda", *PENALISED], [*BOTH, "fewest_errors"]
SYMPTOMS = ["bernoulli_bayes", "logistic", *PENALISED]
on_symptoms = partial(Experiment, fixed=True, most_d=MAX_BINARY_FEATURES)
EXPERIMENTS = {
    "misleading": Experiment(misleading, ["naive_bayes", "logistic", *REGULARISED], risk),
    "spherical": Experiment(spherical, [*BOTH, "qda", *REGULARISED], risk_along_path, least_d=1),
    "misleading_equal": Experiment(
        misleading, ["naive_bayes", "penalised_logistic", "standardised_logistic"], risk, fixed=True
    ),
    "spherical_equal": Experiment(
        spherical, [*BOTH, *REGULARISED], risk_along_path, fixed=True, least_d=1
    ),
    "binary": on_symptoms(binary, SYMPTOMS, risk, fixed=False),
    "binary_equal": on_symptoms(binary, SYMPTOMS, risk),
    "binary_no_echoes": on_symptoms(partial(binary, copied=0), SYMPTOMS, risk),
    "binary_lopsided": on_symptoms(
        partial(binary, share=0.8), ["bernoulli_bayes", *PENALISED], risk_with_known_prior
    ),
    "right_model": Experiment(spherical, COUNTING, risk, most_d=2),
    "wrong_model": Experiment(partial(two_classes, "unequal_covariance"), COUNTING, risk, most_d=2),
    "harmless": Experiment(harmless, ["naive_bayes", "lda"], density, fixed=True),
    "calibration": Experiment(harmless, [*BOTH, "naive_bayes"], calibration),
    "misleading_calibration": Experiment(misleading, ["naive_bayes"], calibration),
    "opposed_calibration": Experiment(opposed, ["naive_bayes"], calibration),
    "linear": Experiment(partial(two_classes, "correlated"), LINEAR, examine_line, fixed=True),
    "prior_shift": Experiment(spherical, BOTH, prior_shift, fixed=True, least_d=1),
    "new_class": Experiment(three_classes, ["qda"], new_class, fixed=True),
    "selection": Experiment(selection, BOTH, coefficients, least_d=1),
    "bell_selection": Experiment(bell_selection, BOTH, coefficients, least_d=1),
    "no_signal": Experiment(partial(spherical, delta=0), ["logistic"], separation, least_d=1),
    "signal": Experiment(spherical, ["logistic"], separation, least_d=1),
}


def reps(experiment: str, n: int) -> int:
    """Where fits are slow and the claims are about wide gaps, fewer replicates are enough."""
    has_wide_gaps = experiment in ("misleading", "misleading_equal", "right_model", "wrong_model")
    has_wide_gaps |= experiment.startswith("binary")
    return 400 if experiment == "linear" or (has_wide_gaps and n >= 100) else 1000


def validate(experiment: str, n: int, d: int) -> None:
    checks.one_of("experiment", experiment, EXPERIMENTS)
    checks.sample_size(n, d)
    checks.count(f"d in '{experiment}'", d, EXPERIMENTS[experiment].least_d, 200)
    checks.count(f"n in '{experiment}'", n, 3 if experiment == "new_class" else 2)


def skip(experiment: str, method: str, n: int, d: int) -> bool:
    design = EXPERIMENTS[experiment]
    is_slow = method in ("tuned_logistic", "standardised_logistic") and n > MOST_TUNED
    return method not in design.methods or d > design.most_d or is_slow


def draw(rng: np.random.Generator, size: int, experiment: str, n: int, d: int) -> Sample:
    design = EXPERIMENTS[experiment]
    return design.problem(d).draw(rng, n, size, fixed=design.fixed)


def measure_learner(learner: Any, sample: Sample, experiment: str) -> Outcomes:
    return EXPERIMENTS[experiment].measure(learner, sample)


# Theory


def theory(experiment: str, outcome: str, n: int, d: int) -> dict[str, float]:
    is_covered = (experiment, outcome) == ("no_signal", "separated")
    return {"mean": separable_share(n, d)} if is_covered else {}


# Exhibits: the tables behind the chapter's figures


def limits_table() -> Rows:
    """The rule that each method tends to, its risk and the Bayes loss. None depends on d."""
    rows: Rows = []
    for name in ("misleading", "harmless", "opposed_calibration", "selection", "bell_selection"):
        problem = EXPERIMENTS[name].problem(2)
        for method in (*BOTH, "naive_bayes"):
            rule = limiting_rule(method, problem)
            risks = {"risk": problem.risk(rule), "bayes_loss": problem.bayes_loss()}
            rows += rule_rows(rule, experiment=name, method=method, **risks)
    return rows


def plateaus_table() -> Rows:
    """Limiting risks. That of the line with the fewest errors is the risk of the best line."""
    problem = binary(12)
    risks = {
        ("binary", "bayes"): problem.bayes_loss(),
        ("binary", "bernoulli_bayes"): problem.risk(problem.naive_limit())[0],
    }
    for name, law in (("right_model", "spherical"), ("wrong_model", "unequal_covariance")):
        risks[name, "bayes"] = two_classes(law).bayes_loss()
        risks[name, "fewest_errors"] = best_risk("lda", two_classes(law))
        risks |= {(name, method): limiting_risk(method, two_classes(law)) for method in BOTH}
    return [{"experiment": name, "method": m, "risk": risk} for (name, m), risk in risks.items()]


def shifted_losses_table() -> Rows:
    """The limiting risk of a rule that ignores new priors, and the Bayes loss after each shift."""
    stale = spherical(2, prior=NEW_PRIOR).risk(limiting_rule("lda", spherical(2)))[0]
    shifted = spherical(2, prior=NEW_PRIOR).bayes_loss()
    return [{"stale": stale, "prior_shift": shifted, "new_class": three_classes(2).bayes_loss()}]


def contours_table() -> Rows:
    """Each class of the paired problems at two standard deviations, and as naive Bayes sees it."""
    angles = np.linspace(0, 2 * np.pi, 97)
    circle = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    rows: Rows = []
    for name, problem in (("misleading", misleading(2)), ("harmless", harmless(2))):
        for label, mean, factor in zip(problem.labels, problem.means, problem.factors, strict=True):
            rows += point_rows(mean + circle @ factor.T, label, experiment=name, method="bayes")
            rows += point_rows(mean + circle, label, experiment=name, method="naive_bayes")
    return rows


def examples_table(rng: np.random.Generator) -> Rows:
    """A sample of each paired problem, and one of 40 with each learner's line and its scores."""
    rows: Rows = []
    for name, n in (("misleading", 200), ("harmless", 200), ("linear", 40)):
        sample = EXPERIMENTS[name].problem(2).draw(rng, n, fixed=True)
        rows += point_rows(sample.x, sample.y, experiment=name, kind="point")
    transect = np.linspace([-3, 0], [3, 0], 241)
    for method in LINEAR:
        rule, score = fit_line(LEARNERS[method], sample, transect)
        rows += rule_rows(rule, experiment="linear", kind="line", method=method)
        rows += point_rows(transect, score, experiment="linear", kind="score", method=method)
    best = limiting_rule("lda", sample.problem)
    return rows + rule_rows(best, experiment="linear", kind="line", method="bayes")


# The study


scenarios = (
    grid(experiment="misleading", n=SIZES, d=[2, 10, 30]).where(lambda n, d: n > d)
    + grid(experiment="spherical", n=[30, *SIZES[1:]], d=10)
    + grid(experiment=["harmless", "prior_shift"], n=[20, 100, 500, LARGE], d=2)
    + grid(experiment="calibration", n=[20, LARGE], d=2)
    + grid(experiment=["misleading_calibration", "opposed_calibration"], n=LARGE, d=2)
    + grid(experiment="misleading_equal", n=[50, 200], d=30)
    + grid(experiment="spherical_equal", n=30, d=10)
    + grid(experiment=["binary", "binary_equal"], n=[10, *SIZES[:4]], d=12)
    + grid(experiment="binary_no_echoes", n=[10, 200], d=12)
    + grid(experiment="binary_lopsided", n=10, d=12)
    + grid(experiment=["right_model", "wrong_model"], n=[20, 100, 500], d=2)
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

study = Study(
    name="generative-discriminative",
    aim="Is it better to model each class, or only the boundary between them?",
    scenarios=scenarios,
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda n, d: min(checks.block_for(n * d), 100),
    methods={name: partial(measure_learner, learner) for name, learner in LEARNERS.items()},
    skip=skip,
    reps=reps,
    theory=theory,
    reference="logistic",
    main=("risk", "mean"),
    claims=claims,
    exhibits={
        "limits": limits_table,
        "shifted_losses": shifted_losses_table,
        "plateaus": plateaus_table,
        "contours": contours_table,
        "examples": examples_table,
    },
)
