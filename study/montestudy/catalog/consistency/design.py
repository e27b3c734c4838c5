"""What does more data guarantee? Three meanings of "consistent", and a bound for finite n.

As n grows, an estimate may settle down, a training loss may meet the risk, and the risk may reach
the Bayes loss. `METHODS_OF` says which methods run on each problem.

Columns, beside the shared ones in data/README.md:

- `problem`: A law for the MLE (`exponential`, `gamma`), or `spherical`, `mixture` or
  `many_features`.
- `estimate`, `drift`: The MLE of an exponential rate, and its worst error from the first tenth of
  the sample onwards.
- `log_likelihood`, `divergence`: The average log-likelihood at θ = 2, and the Kullback–Leibler
  divergence to the fitted law.
- `train_loss`: Of the flexible classifiers, only `knn_1`, `full_tree`, and `knn` on `spherical`
  have it.
- `worst_gap`: The largest difference between training loss and risk in the class of thresholds.

Exhibits:

- `limits`: The `excess_risk` that a method tends to, and the `bayes_loss`.
- `bounds`: Hoeffding's radius for the `union` of the class, and for a `single` rule.
- `errors`: The exact mean absolute `error` of the MLE.
- `paths`, `curves`: The MLE along each growing `path`. The expected log-likelihood and divergence
  along `theta`.
- `regions`: What each method predicts on a grid (`y`), and the `sample` that it was fitted to.
- `seven_cases`, `seven_scores`: A sample small enough to work by hand. The score along `x` of each
  rule fitted to it, and each `bump` of the SVM.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy import Study, grid
from montestudy.catalog._common import Outcomes, Rows, point_rows
from montestudy.catalog.consistency.claims import claims
from montestudy.catalog.consistency.numerics import (
    BOUND_SIZES,
    LAWS,
    MLE_SIZES,
    NEIGHBOURS,
    PROBLEMS,
    SIZES,
    THETA,
    HonestTree,
    Neighbours,
    gap_bound,
    limiting_excess_risk,
    log_likelihood,
    mle_path,
    threshold_risks,
    threshold_train_losses,
)
from montestudy.models import NadarayaWatsonClassifier, Sample, checks, lda, scored
from montestudy.models.network import Network
from montestudy.models.risk import fit_estimator
from montestudy.models.rules import Boundary

CHAPTER = 8
TITLE = "Three meanings of consistency"


# Data and methods


# Each schedule lets the rule grow more flexible, while ever more points bear on each decision.
GROWING: dict[str, Callable[[int], Any]] = {
    "knn": lambda n: Neighbours(math.isqrt(n) | 1),
    "nadaraya_watson": lambda n: NadarayaWatsonClassifier(bandwidth=2 * n ** (-1 / 6)),
    "cart": lambda n: DecisionTreeClassifier(min_samples_leaf=round(math.sqrt(n) / 2)),
    "svm": lambda n: SVC(gamma=0.25, C=10 * n ** (-1 / 4)),
    "network": lambda n: Network(round(n ** (1 / 3)), 1, tol=1e-3, max_iter=1000, classifies=True),
}
SCHEDULES = GROWING | {
    "full_tree": lambda n: DecisionTreeClassifier(),
    "knn_1": lambda n: Neighbours(1),
    "knn_3": lambda n: Neighbours(3),
    "knn_15": lambda n: Neighbours(15),
}
METHODS_OF = {
    "exponential": ["mle"],
    "gamma": ["mle"],
    "spherical": ["lda", "constant", "knn", *NEIGHBOURS, "cart", "honest_tree"],
    "mixture": ["lda", "knn_1", "knn_3", "full_tree", *GROWING, "honest_tree"],
    "many_features": ["lda", "fixed_rule", "best_threshold"],
}


def reps(problem: str, n: int) -> int:
    """The flexible rules are slow to fit to the largest samples, where their risks vary little."""
    return 200 if problem in ("spherical", "mixture") and n >= SIZES[-1] else 400


def validate(problem: str, n: int) -> None:
    checks.one_of("problem", problem, METHODS_OF)
    checks.count("n", n, max(NEIGHBOURS.values()), 100_000)


def skip(problem: str, method: str, n: int) -> bool:
    """The trees that are there to explain CART's slowness are needed only at a large n."""
    explains_cart = method == "honest_tree" or (method, problem) == ("cart", "spherical")
    return method not in METHODS_OF[problem] or (explains_cart and n < SIZES[-1])


def draw(rng: np.random.Generator, problem: str, n: int) -> np.ndarray | Sample:
    return (LAWS[problem] if problem in LAWS else PROBLEMS[problem]).draw(rng, n)


def mle(x: np.ndarray, problem: str) -> Outcomes:
    """Fit the exponential model. `drift` is the worst error from the first tenth of x onwards."""
    law, path = LAWS[problem], mle_path(x)
    return {
        "estimate": path[-1],
        "drift": abs(path[len(x) // 10 - 1 :] - law.closest).max(),
        "log_likelihood": log_likelihood(THETA, x.mean()),
        "divergence": law.divergence(path[-1]),
    }


def classify(method: str, sample: Sample, problem: str, n: int) -> Outcomes:
    """Score a flexible rule. Its training loss is slow, so it is kept only where it is used."""
    is_needed = method in ("knn_1", "full_tree") or (method, problem) == ("knn", "spherical")
    return scored(SCHEDULES[method](n), points=512, train_loss=is_needed)(sample)


def honest_tree(sample: Sample, n: int) -> Outcomes:
    """CART with about as many voters in a box, none of whom helped to choose it."""
    return scored(HonestTree(round(math.sqrt(n) / 2)), points=512, train_loss=False)(sample)


def unfitted(slope: float, intercept: float, x: np.ndarray, *_: np.ndarray) -> Boundary:
    """A learner that ignores its data, and always gives the score slope·x₁ + intercept."""
    size, _n, d = x.shape
    return Boundary(slope * np.eye(d)[np.zeros(size, int)], np.full(size, intercept))


def best_threshold(sample: Sample) -> Outcomes:
    """The threshold with the least training loss, and the `worst_gap` of any in the class."""
    train, risk = threshold_train_losses(sample.x, sample.y), threshold_risks(sample.problem)
    best = train.argmin()
    return {
        "risk": risk.flat[best],
        "excess_risk": risk.flat[best] - sample.problem.bayes_loss(),
        "train_loss": train.flat[best],
        "worst_gap": abs(train - risk).max(),
    }


# Theory


def truth(problem: str, outcome: str) -> float | None:
    """The closest exponential model, and the expected log-likelihood."""
    if (law := LAWS.get(problem)) is None:
        return None
    expected = float(log_likelihood(THETA, law.mean))
    return {"estimate": law.closest, "log_likelihood": expected}.get(outcome)


def theory(problem: str, outcome: str, n: int) -> dict[str, float]:
    if (law := LAWS.get(problem)) is None:
        return {}
    of_average = {"bias": 0, "mse": THETA**2 * law.shape / law.rate**2 / n}
    return {"estimate": law.mle_moments(n), "log_likelihood": of_average}.get(outcome, {})


# Exhibits: the tables behind the chapter's figures


def limits_table() -> Rows:
    """The excess risk that LDA, and k-NN with each fixed k, tend to."""
    return [
        {
            "problem": name,
            "method": method,
            "excess_risk": limiting_excess_risk(name, method),
            "bayes_loss": problem.bayes_loss(),
        }
        for name, problem in PROBLEMS.items()
        for method in ("lda", *NEIGHBOURS)
    ]


def bounds_table() -> Rows:
    """Hoeffding's radius for the whole class, and for one rule."""
    return [
        {"n": n, "union": gap_bound(n), "single": gap_bound(n, union=False)} for n in BOUND_SIZES
    ]


def errors_table() -> Rows:
    """The exact mean absolute error of the MLE."""
    return [
        {"problem": name, "n": n, "error": law.mle_absolute_error(n)}
        for name, law in LAWS.items()
        for n in MLE_SIZES
    ]


def paths_table(rng: np.random.Generator) -> Rows:
    """Twenty samples of each law that grow one value at a time."""
    sizes = np.union1d(np.geomspace(5, MLE_SIZES[-1], 120).astype(int), MLE_SIZES)
    rows: Rows = []
    for name, law in LAWS.items():
        for k in range(20):
            path = mle_path(law.draw(rng, sizes[-1]))
            rows += [{"problem": name, "path": k, "n": n, "estimate": path[n - 1]} for n in sizes]
    return rows


def curves_table() -> Rows:
    """The expected log-likelihood and the divergence, along θ."""
    return [
        {
            "problem": name,
            "theta": theta,
            "divergence": law.divergence(theta),
            "log_likelihood": log_likelihood(theta, law.mean),
        }
        for name, law in LAWS.items()
        for theta in np.linspace(0.1, 2.5, 97)
    ]


def regions_table(rng: np.random.Generator) -> Rows:
    """A sample of 500 from `mixture`, and what each rule fitted to it predicts on a grid."""
    problem, n = PROBLEMS["mixture"], 500
    x, y, seed, _ = problem.draw(rng, n)
    points = np.reshape(np.meshgrid(np.linspace(-8, 8, 161), np.linspace(-4, 5.5, 96)), (2, -1)).T
    predicted = {
        "bayes": np.where(problem.conditional(points)[:, 1] >= 0.5, 1, -1),
        "lda": lda(x[None], y[None]).boundary().predict(points)[0],
    }
    for name in ("knn_1", "full_tree", *GROWING):
        predicted[name] = fit_estimator(SCHEDULES[name](n), x, y, int(seed)).predict(points)
    rows = []
    for name, side in predicted.items():
        rows += point_rows(points, side, method=name)
    return rows + point_rows(x, y, method="sample")


def seven_cases_table() -> pd.DataFrame:
    return pd.DataFrame({"x": np.arange(1.0, 8), "y": [-1, -1, -1, 1, -1, 1, 1]})


def seven_scores_table() -> pd.DataFrame:
    """The scores of four rules fitted to the seven cases. A positive score predicts +1."""
    cases, points = seven_cases_table(), np.linspace(0, 8, 401)[:, None]
    x, y = cases[["x"]].to_numpy(), cases.y.to_numpy()
    weights = np.exp(-((points - x.T) ** 2) / 2)
    scores = {"x": points[:, 0], "nadaraya_watson": weights @ y / weights.sum(axis=1)}
    for name, leaf in (("cart", 3), ("full_tree", 1)):
        tree = DecisionTreeClassifier(min_samples_leaf=leaf, random_state=0).fit(x, y)
        scores[name] = tree.predict_proba(points) @ tree.classes_
    svm = SVC(gamma=0.25, C=1).fit(x, y)
    scores["svm"] = svm.decision_function(points)
    for case, weight in zip(svm.support_, svm.dual_coef_[0], strict=True):
        scores[f"bump_{case + 1}"] = weight * np.exp(-((points[:, 0] - x[case]) ** 2) / 4)
    return pd.DataFrame(scores)


# The study


study = Study(
    name="consistency",
    aim="What does more data guarantee?",
    scenarios=grid(problem=list(LAWS), n=MLE_SIZES)
    + grid(problem=["spherical", "mixture"], n=SIZES)
    + grid(problem="many_features", n=BOUND_SIZES),
    validate=validate,
    draw=draw,
    methods={
        "mle": mle,
        "lda": scored(lda, coefficients=True),
        "fixed_rule": scored(partial(unfitted, 1, 0)),
        "constant": scored(partial(unfitted, 0, 1), coefficients=True),
        "best_threshold": best_threshold,
        **{name: partial(classify, name) for name in SCHEDULES},
        "honest_tree": honest_tree,
    },
    skip=skip,
    reps=reps,
    truth=truth,
    theory=theory,
    reference="lda",
    main=("risk", "mean"),
    claims=claims,
    exhibits={
        "limits": limits_table,
        "bounds": bounds_table,
        "errors": errors_table,
        "paths": paths_table,
        "curves": curves_table,
        "regions": regions_table,
        "seven_cases": seven_cases_table,
        "seven_scores": seven_scores_table,
    },
)
