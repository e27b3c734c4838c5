"""How flexible should a rule be, and can the sample tell us?

`EXPERIMENTS` says how each experiment draws its data, and which methods it runs.

Columns, beside the shared ones in data/README.md:

- `experiment`: `flexibility`, `overtaking`, `cross_validation`, `tuning`, `contest`,
  `screening`, `breast_cancer` or `digits`.
- `bins`: The number of steps of the method `steps`.
- `estimation`: A fit's risk, less that of the best rule of its class.
- `cv`, `nested_cv`: The cross-validated loss, and that of the whole procedure of choosing.
- `chosen_bins`: The number of steps that cross-validation chose, from 1, 2, 4, …, 64.
- `candidate_cv_1` to `_7`, `candidate_risk_1` to `_7`: The cross-validated loss of each of those
  numbers of steps, and the risk of its fit to the whole sample.
- `covers`: Whether the usual 95% interval around `cv` holds the `risk` of the rule in hand.
- `is_informative`: Whether the chosen feature is the one that tells the classes apart.
- `test_error`: The error rate on the rows of a real table that were not trained on.

Exhibits:

- `example`: A sample (`bins` = 0), and the wave with its `fit` and its `best` steps.
- `plateau`: The excess risk of the best cubic.

The real tables come with scikit-learn, from the UCI Machine Learning Repository. Wolberg, Street
and Mangasarian collected the tumours, and Alpaydin and Kaynak the digits.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from montestudy import Study, grid, vary
from montestudy.catalog._common import Outcomes
from montestudy.catalog.model_selection.claims import claims
from montestudy.catalog.model_selection.numerics import (
    BINS,
    GAP,
    SIGMA,
    SIZES,
    TABLE_SIZES,
    TUNING_SIZES,
    best_cubic,
    best_steps,
    choose_feature,
    cross_validated,
    cubic_approximation,
    fit_cubic,
    fit_slopes,
    fit_steps,
    fold_masks,
    growing_bins,
    predict_best_feature,
    predict_least_squares,
    predict_naive_bayes,
    predict_nearest,
    predict_screened_nearest,
    predict_steps,
    risk_of_feature,
    screen,
    steps_approximation,
    steps_theory,
    wave,
)
from montestudy.models import checks, logistic, naive_bayes, penalised_logistic, shrunken_lda

CHAPTER = 9
TITLE = "Choosing a model, and cross-validation"


FEATURES = 20  # of the linear model that is cross-validated
CANDIDATES = 50  # the features from which `best_feature` chooses
NOISE_FEATURES = 5000  # in the experiment on screening


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    known: Any = None  # what a fit is judged by


# The wave at random x


def draw_wave(rng: np.random.Generator, size: int, n: int) -> Data:
    x = rng.random((size, n))
    return Data(x, wave(x) + SIGMA * rng.standard_normal((size, n)))


def risk_outcomes(approximation: float, estimation: np.ndarray) -> Outcomes:
    excess = approximation + estimation
    return {"risk": SIGMA**2 + excess, "excess_risk": excess, "estimation": estimation}


def steps(data: Data, bins: int) -> Outcomes:
    heights = fit_steps(data.x, data.y, bins)
    fit = np.take_along_axis(heights, (data.x * bins).astype(int), 1)
    estimation = np.mean((heights - best_steps(bins)) ** 2, axis=1)
    train = {"train_loss": np.mean((data.y - fit) ** 2, axis=1)}
    return risk_outcomes(steps_approximation(bins), estimation) | train


def growing_steps(data: Data, n: int) -> Outcomes:
    return steps(data, growing_bins(n))


def cubic(data: Data) -> Outcomes:
    errors = fit_cubic(data.x, data.y) - best_cubic()
    return risk_outcomes(cubic_approximation(), np.sum(errors**2, axis=1))


# Cross-validation


def tuned_steps(data: Data) -> Outcomes:
    """The number of steps with the least cross-validated loss, fitted again to all the cases."""
    procedures = (partial(predict_steps, bins=bins) for bins in BINS)
    errors = (data.y - cross_validated(procedure, data.x, data.y) for procedure in procedures)
    cv = np.column_stack([np.mean(error**2, axis=1) for error in errors])
    risks = np.column_stack([steps(data, bins)["risk"] for bins in BINS])
    chosen = cv.argmin(axis=1)
    risk = risks[np.arange(len(risks)), chosen]
    return {
        "risk": risk,
        "excess_risk": risk - SIGMA**2,
        "cv": cv.min(axis=1),
        "chosen_bins": np.take(BINS, chosen),
        "candidate_cv": cv,
        "candidate_risk": risks,
    }


def draw_linear(rng: np.random.Generator, size: int, n: int) -> Data:
    """Every slope is 1, and the noise has variance 1."""
    x = rng.standard_normal((size, n, FEATURES))
    return Data(x, x.sum(axis=2) + rng.standard_normal((size, n)))


def least_squares(data: Data, n: int) -> Outcomes:
    losses = (data.y - cross_validated(predict_least_squares, data.x, data.y)) ** 2
    cv, half_width = losses.mean(axis=1), 1.96 * losses.std(axis=1, ddof=1) / np.sqrt(n)
    risk = 1 + np.sum((fit_slopes(data.x, data.y) - 1) ** 2, axis=1)
    return {"cv": cv, "risk": risk, "covers": abs(cv - risk) <= half_width}


def alternating_labels(size: int, n: int) -> np.ndarray:
    return np.tile(np.resize([1, -1], n), (size, 1))


def draw_candidates(rng: np.random.Generator, size: int, n: int) -> Data:
    """One feature tells the classes apart. Its place is random, so that no tie favours it."""
    x, y = rng.standard_normal((size, n, CANDIDATES)), alternating_labels(size, n)
    informative = rng.integers(CANDIDATES, size=size)
    x[np.arange(size), :, informative] += GAP / 2 * y
    return Data(x, y, informative)


def best_feature(data: Data) -> Outcomes:
    x, y, informative = data
    chosen, least = choose_feature(x, y)
    return {
        "cv": least,
        "nested_cv": np.mean(cross_validated(predict_best_feature, x, y) != y, axis=1),
        "risk": risk_of_feature(x, y, chosen, informative),
        "is_informative": chosen == informative,
    }


def draw_noise(rng: np.random.Generator, size: int, n: int) -> Data:
    return Data(
        rng.standard_normal((size, n, NOISE_FEATURES), np.float32), alternating_labels(size, n)
    )


def screen_first(data: Data) -> Outcomes:
    kept = np.take_along_axis(data.x, screen(data.x, data.y), 2)
    return {"cv": np.mean(cross_validated(predict_nearest, kept, data.y) != data.y, axis=1)}


def screen_in_folds(data: Data) -> Outcomes:
    predicted = cross_validated(predict_screened_nearest, data.x, data.y)
    return {"cv": np.mean(predicted != data.y, axis=1)}


# Real tables


@cache
def load_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Class +1 is a malignant tumour, or a written 8 among the 3s and 8s."""
    from sklearn import datasets

    if name == "breast_cancer":
        x, is_benign = datasets.load_breast_cancer(return_X_y=True)
        return x, np.where(is_benign, -1, 1)
    x, digit = datasets.load_digits(return_X_y=True)
    is_kept = (digit == 3) | (digit == 8)
    return x[is_kept], np.where(digit[is_kept] == 8, 1, -1)


def draw_rows(name: str, rng: np.random.Generator, size: int, n: int) -> Data:
    """n random rows to train on, and the rest to test on, all standardised by those n."""
    x, y = load_table(name)
    order = rng.permuted(np.tile(np.arange(len(y)), (size, 1)), axis=1)
    x, y = x[order], y[order]
    spread = x[:, :n].std(axis=1, keepdims=True)
    x = (x - x[:, :n].mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
    return Data(x[:, :n], y[:, :n], (x[:, n:], y[:, n:]))


def score_on_other_rows(learner: Any, data: Data) -> Outcomes:
    rule, (x, y) = learner(data.x, data.y).boundary(), data.known
    return {"test_error": np.mean(rule.predict(x) != y, axis=1), **rule.flags}


def score_naive_bayes(data: Data, *, floor: float = 1e-9, pooled: bool = False) -> Outcomes:
    """The features are standardised, so the defaults give scikit-learn's `GaussianNB`."""
    x, y = data.known
    predicted = predict_naive_bayes(data.x, data.y, x, floor, pooled)
    return {"test_error": np.mean(predicted != y, axis=1)}


def own_variances(data: Data) -> Outcomes:
    return score_naive_bayes(data)


def raised_variances(data: Data) -> Outcomes:
    return score_naive_bayes(data, floor=0.1)


def pooled_variances(data: Data) -> Outcomes:
    return score_naive_bayes(data, pooled=True)


# `naive_bayes` pools its variances whenever a class has a constant feature, as is usual on the
# digits. Each of these three forms fits one model to every sample.
NAIVE_FORMS = {form.__name__: form for form in (own_variances, raised_variances, pooled_variances)}
CLASSIFIERS: dict[str, Any] = {
    "naive_bayes": naive_bayes,
    "logistic": logistic,
    "shrunken_lda": shrunken_lda,
    "penalised_logistic": penalised_logistic,
}
METHODS = {
    "steps": vary(steps, bins=BINS),
    "growing_steps": growing_steps,
    "cubic": cubic,
    "least_squares": least_squares,
    "best_feature": best_feature,
    "screen_first": screen_first,
    "screen_in_folds": screen_in_folds,
    **{name: partial(score_on_other_rows, learner) for name, learner in CLASSIFIERS.items()},
    **NAIVE_FORMS,
    "tuned_steps": tuned_steps,
}
ON_TABLES = [*CLASSIFIERS, *NAIVE_FORMS]


# The experiments


class Experiment(NamedTuple):
    draw: Callable[[np.random.Generator, int, int], Data]
    methods: list[str]
    sizes: tuple[int, int]  # the least and the most n
    block: int = 25


EXPERIMENTS = {
    "flexibility": Experiment(draw_wave, ["steps"], (2, 100_000), 250),
    "overtaking": Experiment(draw_wave, ["cubic", "growing_steps"], (10, 100_000)),
    "cross_validation": Experiment(draw_linear, ["least_squares"], (40, 10_000), 100),
    "tuning": Experiment(draw_wave, ["tuned_steps"], (10, 100_000), 100),
    "contest": Experiment(draw_candidates, ["best_feature"], (20, 10_000), 100),
    "screening": Experiment(draw_noise, ["screen_first", "screen_in_folds"], (10, 1000), 4),
    "breast_cancer": Experiment(partial(draw_rows, "breast_cancer"), ON_TABLES, (4, 500)),
    "digits": Experiment(partial(draw_rows, "digits"), ON_TABLES, (4, 300)),
}


def reps(experiment: str, n: int) -> int:
    """Screening, and fits to many rows of a real table, are costly and show wide gaps."""
    if experiment == "screening":
        return 1000
    return 600 if experiment in ("breast_cancer", "digits") and n >= 50 else 2000


def validate(experiment: str, n: int) -> None:
    checks.one_of("experiment", experiment, EXPERIMENTS)
    checks.count(f"n in '{experiment}'", n, *EXPERIMENTS[experiment].sizes)


def draw(rng: np.random.Generator, size: int, experiment: str, n: int) -> Data:
    return EXPERIMENTS[experiment].draw(rng, size, n)


def skip(experiment: str, method: str) -> bool:
    return method.partition("(")[0] not in EXPERIMENTS[experiment].methods


# Theory


def theory(method: str, outcome: str, n: int, bins: int | None = None) -> dict[str, float]:
    known: dict[str, float] = {}
    if bins or method == "growing_steps":
        known = steps_theory(bins or growing_bins(n), n)
    elif method == "least_squares":
        known = {"risk": linear_risk(n), "cv": expected_cv(linear_risk, n)}
    elif outcome.startswith(("candidate_cv_", "candidate_risk_")):
        _, kind, place = outcome.split("_")
        risk = partial(steps_risk, BINS[int(place) - 1])
        known = {outcome: expected_cv(risk, n) if kind == "cv" else risk(n)}
    elif method == "screen_in_folds" and n % 2 == 0:
        known = {"cv": 0.5}
    return {"mean": known[outcome]} if outcome in known else {}


def expected_cv(mean_risk: Callable[[int], float], n: int) -> float:
    """The mean risk at the size of the training folds, given as a function of that size."""
    held = [out.sum() for out in fold_masks(n)]
    return float(np.average([mean_risk(n - count) for count in held], weights=held))


def steps_risk(bins: int, n: int) -> float:
    return steps_theory(bins, n)["risk"]


def linear_risk(n: int) -> float:
    """The expected risk of least squares with normal features, no intercept and σ = 1."""
    return 1 + FEATURES / (n - FEATURES - 1)


# Exhibits: the tables behind the chapter's figures


def example_table(rng: np.random.Generator) -> pd.DataFrame:
    """One sample of 100 in order of x, with its fits and the best steps, for three sizes of bin."""
    x, y, _ = draw_wave(rng, 1, 100)
    along = (np.arange(512) + 0.5) / 512
    tables = [pd.DataFrame({"bins": 0, "x": x[0], "y": y[0]})]
    for bins in (2, 8, 64):
        place = (along * bins).astype(int)
        fit, best = fit_steps(x, y, bins)[0, place], best_steps(bins)[place]
        curve = {"x": along, "y": wave(along), "fit": fit, "best": best}
        tables.append(pd.DataFrame({"bins": bins} | curve))
    return pd.concat(tables)


def plateau_table() -> pd.DataFrame:
    return pd.DataFrame({"excess_risk": [cubic_approximation()]})


# The study


scenarios = (
    grid(experiment="flexibility", n=[100, 1000])
    + grid(experiment="overtaking", n=SIZES)
    + grid(experiment="cross_validation", n=100)
    + grid(experiment="contest", n=[40, 50])
    + grid(experiment="screening", n=50)
    + grid(experiment=["breast_cancer", "digits"], n=TABLE_SIZES)
    + grid(experiment="tuning", n=TUNING_SIZES)
)

study = Study(
    name="model-selection",
    aim="How flexible should a rule be, and can the sample tell us?",
    scenarios=scenarios,
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda experiment: EXPERIMENTS[experiment].block,
    methods=METHODS,
    skip=skip,
    reps=reps,
    theory=theory,
    reference="logistic",
    main=("risk", "mean"),
    claims=claims,
    exhibits={"example": example_table, "plateau": plateau_table},
)
