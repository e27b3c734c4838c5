"""The tables behind the chapter's figures."""

import numpy as np

from montestudy.catalog.consistency import likelihood
from montestudy.catalog.consistency.levels import BOUND_SIZES, LAWS, MLE_SIZES, NEIGHBOURS, PROBLEMS
from montestudy.catalog.consistency.methods import GROWING, SCHEDULES
from montestudy.catalog.consistency.theory import plateau, radius
from montestudy.models import lda
from montestudy.models.exhibits import Rows, point_rows
from montestudy.models.learners import estimators


def limits() -> Rows:
    """The excess risk that LDA, and k-NN with each fixed k, tend to."""
    return [
        {
            "problem": name,
            "method": method,
            "excess_risk": plateau(name, method),
            "bayes_loss": problem.bayes_loss(),
        }
        for name, problem in PROBLEMS.items()
        for method in ("lda", *NEIGHBOURS)
    ]


def bounds() -> Rows:
    """Hoeffding's radius for the whole class, and for one rule."""
    return [{"n": n, "union": radius(n), "single": radius(n, union=False)} for n in BOUND_SIZES]


def errors() -> Rows:
    """The exact mean absolute error of the MLE."""
    return [
        {"problem": name, "n": n, "error": law.mle_absolute_error(n)}
        for name, law in LAWS.items()
        for n in MLE_SIZES
    ]


def paths(rng: np.random.Generator) -> Rows:
    """Twenty samples of each law that grow one value at a time."""
    sizes = np.union1d(np.geomspace(5, MLE_SIZES[-1], 120).astype(int), MLE_SIZES)
    rows: Rows = []
    for name, law in LAWS.items():
        for k in range(20):
            path = likelihood.path(law.draw(rng, sizes[-1]))
            rows += [{"problem": name, "path": k, "n": n, "estimate": path[n - 1]} for n in sizes]
    return rows


def curves() -> Rows:
    """The expected log-likelihood and the divergence, along θ."""
    return [
        {
            "problem": name,
            "theta": theta,
            "divergence": law.divergence(theta),
            "log_likelihood": likelihood.log_likelihood(theta, law.mean),
        }
        for name, law in LAWS.items()
        for theta in np.linspace(0.1, 2.5, 97)
    ]


def regions(rng: np.random.Generator) -> Rows:
    """A sample of 500 from `mixture`, and what each rule fitted to it predicts on a grid."""
    problem, n = PROBLEMS["mixture"], 500
    x, y, seed, _ = problem.draw(rng, n)
    at = np.reshape(np.meshgrid(np.linspace(-8, 8, 161), np.linspace(-4, 5.5, 96)), (2, -1)).T
    predicted = {
        "bayes": np.where(problem.conditional(at)[:, 1] >= 0.5, 1, -1),
        "lda": lda(x[None], y[None]).boundary().predict(at)[0],
    }
    for name in ("knn_1", "full_tree", *GROWING):
        predicted[name] = estimators.fit(SCHEDULES[name](n), x, y, int(seed)).predict(at)
    rows = []
    for name, side in predicted.items():
        rows += point_rows(at, side, method=name)
    return rows + point_rows(x, y, method="sample")
