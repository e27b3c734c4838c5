"""What the MLE and the classifiers tend to, and how far training loss may be from risk."""

from functools import cache

from montestudy.catalog.consistency import likelihood, thresholds
from montestudy.catalog.consistency.levels import ALPHA, LAWS, NEIGHBOURS, PROBLEMS, THETA
from montestudy.catalog.consistency.neighbours import limiting_risk
from montestudy.models.risk.limits import limit


def truth(problem: str, outcome: str) -> float | None:
    """The closest exponential model, and the expected log-likelihood."""
    if (law := LAWS.get(problem)) is None:
        return None
    expected = float(likelihood.log_likelihood(THETA, law.mean))
    return {"estimate": law.closest, "log_likelihood": expected}.get(outcome)


def theory(problem: str, outcome: str, n: int) -> dict[str, float]:
    if (law := LAWS.get(problem)) is None:
        return {}
    of_average = {"bias": 0, "mse": THETA**2 * law.shape / law.rate**2 / n}
    return {"estimate": law.mle_moments(n), "log_likelihood": of_average}.get(outcome, {})


@cache
def plateau(problem: str, method: str) -> float:
    """The limiting excess risk of LDA, or of k-NN with a fixed k."""
    law = PROBLEMS[problem]
    if method == "lda":
        risk = law.risk(limit("lda", law))[0]
    else:
        risk = limiting_risk(law, NEIGHBOURS[method])
    return float(risk - law.bayes_loss())


def radius(n: int, union: bool = True) -> float:
    """Hoeffding's bound on the gap: for all thresholds of `many_features` at once, or for one."""
    rules = thresholds.count(PROBLEMS["many_features"].d) if union else 1
    return thresholds.hoeffding(n, rules, ALPHA)
