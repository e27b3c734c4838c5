"""The true risk of a learner on a problem: for one sample, and as n grows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from scipy import special

from montestudy.errors import InputError
from montestudy.models.gaussian import GaussianClasses
from montestudy.models.kernels import as_labels, by_feature, training_errors
from montestudy.models.losses import Costs, LogLoss, Loss
from montestudy.models.problems import Sample
from montestudy.models.quadratic import quadratic_training_errors
from montestudy.models.rules import Boundary

Outcomes = dict[str, Any]


class _Options(NamedTuple):
    """The keyword arguments of `scored`."""

    points: int
    coefficients: bool
    train_loss: bool


def scored(
    learner: Any,
    loss: Loss | None = None,
    *,
    points: int = 4096,
    coefficients: bool = False,
    train_loss: bool = True,
) -> Callable[[Sample], Outcomes]:
    """Turn a learner into a method of a study, which fits it and reports its true risk.

    No test sample is drawn. For two `GaussianClasses` under `ZeroOne` or `Costs`, the risk of a
    batched classifier or of a linear scikit-learn one is exact: a closed form for a linear rule,
    and a contour integral, to about 1e-9, for a quadratic one.

    Any other risk is the Bayes loss, plus the known conditional excess loss averaged over Sobol'
    points. All methods share those points within a replicate. They are shifted at random between
    replicates, so their error averages out and is part of the MCSE. The excess is never negative,
    so no risk falls below the Bayes loss. Any small error in the Bayes loss itself affects `risk`
    equally in every replicate, and does not affect an integrated `excess_risk`.

    Parameters
    ----------
    learner : function or estimator
        A batched classifier such as `lda`, or any scikit-learn classifier, regressor or pipeline.
        An estimator is copied afresh for each replicate, and each `random_state` in it that is not
        set is seeded from the replicate.
    loss : Loss, optional
        The default is the problem's own `loss`. A batched classifier acts on its estimated
        posterior as this loss demands, so costs move its threshold. An estimator acts as its own
        `predict` does (or `predict_proba`, under `LogLoss`), and the loss only judges it.
    points : int, default 4096
        About how many points serve for a risk that is not exact.
    coefficients : bool, default False
        Also report the coefficients of a batched classifier whose risk is exact.
    train_loss : bool, default True
        Report the loss on the training sample. For a kernel or neighbour rule that can take longer
        than the risk.

    Returns
    -------
    function
        A method for a plain or a batched study whose `draw` returns a `Sample`. Its outcomes are:

        - `risk`: the fitted rule's expected loss on a new case.
        - `excess_risk`: `risk` minus the Bayes loss.
        - `train_loss`: its mean loss on the training sample.
        - `intercept`, `slope_1`, …: with `coefficients=True`, the log-odds of a linear rule. A
          quadratic rule gives `curvature`, the trace of its matrix.
        - The flags of a batched classifier, such as `separated`. The mean of a flag is the rate of
          its event. An estimator sets no flags.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import lda, scored, two_classes
    >>> method = scored(lda)  # in a study: methods={"lda": scored(lda)}
    >>> outcomes = method(two_classes().draw(np.random.default_rng(1), n=1000))
    >>> sorted(outcomes)
    ['excess_risk', 'missing_class', 'risk', 'singular', 'train_loss']
    >>> round(float(outcomes["risk"]), 2)
    0.16
    """
    is_estimator = hasattr(learner, "fit")
    if isinstance(learner, type) or not (is_estimator or callable(learner)):
        raise InputError(
            "scored takes a learner such as lda, or an estimator object such as SVC(). "
            f"It was given {learner}."
        )

    # Chosen here, so that only an estimator's results depend on the version of scikit-learn.
    score = _score_estimator if is_estimator else _score_learner
    options = _Options(points, coefficients, train_loss)

    def method(sample: Sample) -> Outcomes:
        if not isinstance(sample, Sample):
            raise TypeError(
                "A scored method needs a Sample, so draw must return problem.draw(...)."
            )
        is_plain = sample.x.ndim == 2
        if is_plain:
            sample = Sample(sample.x[None], sample.y[None], sample.seed[None], sample.problem)
        outcomes = score(learner, sample, loss or sample.problem.loss, options)
        return {name: values[0] for name, values in outcomes.items()} if is_plain else outcomes

    return method


def _has_exact_risk(loss: Loss, problem: Any) -> TypeGuard[Costs]:
    return hasattr(problem, "risk") and len(problem.classes) == 2 and isinstance(loss, Costs)


def _score_learner(learner: Any, sample: Sample, loss: Loss, options: _Options) -> Outcomes:
    """The outcomes of one of our batched classifiers."""
    classes = sample.problem.classes
    rule = learner(sample.x, sample.y, classes)
    if not _has_exact_risk(loss, sample.problem):
        outcomes = _integrated_risk(lambda x: loss.best(rule.posterior(x)), sample, loss, options)
        return outcomes | rule.flags
    boundary = rule.boundary()
    outcomes = _exact_risk(boundary.shifted(-loss.log_odds_threshold()), sample, loss, options)
    if options.coefficients and boundary.quadratic is None:
        outcomes |= {"intercept": boundary.intercept, "slope": boundary.slope}
    elif options.coefficients:
        outcomes["curvature"] = np.einsum("bjj->b", boundary.quadratic)
    return outcomes | rule.flags


def _score_estimator(estimator: Any, sample: Sample, loss: Loss, options: _Options) -> Outcomes:
    """The outcomes of a scikit-learn estimator, which is fitted to each sample in turn."""
    rows = [
        _score_estimator_once(
            estimator, Sample(x[None], y[None], seed[None], sample.problem), loss, options
        )
        for x, y, seed in zip(sample.x, sample.y, sample.seed, strict=True)
    ]
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _score_estimator_once(
    estimator: Any, sample: Sample, loss: Loss, options: _Options
) -> Outcomes:
    fitted = fit_estimator(estimator, sample.x[0], sample.y[0], int(sample.seed[0]))
    classes = sample.problem.classes
    if classes is None:
        return _integrated_risk(lambda x: fitted.predict(x[0])[None], sample, loss, options)
    if isinstance(loss, LogLoss):
        return _integrated_risk(
            lambda x: _posterior(fitted, x[0], classes)[None], sample, loss, options
        )
    if _has_exact_risk(loss, sample.problem) and (line := linear_boundary(fitted)):
        return _exact_risk(line, sample, loss, options)
    return _integrated_risk(
        lambda x: _predicted_class(fitted, x[0], classes)[None], sample, loss, options
    )


def _exact_risk(rule: Boundary, sample: Sample, loss: Costs, options: _Options) -> Outcomes:
    x, y, risk = sample.x, sample.y, sample.problem.risk(rule, loss)
    outcomes = {"risk": risk, "excess_risk": risk - sample.problem.bayes_loss(loss)}
    if not options.train_loss:
        return outcomes
    if rule.quadratic is None and loss.matrix is None:
        train = training_errors(by_feature(x), as_labels(y), rule.slope, rule.intercept)
    elif loss.matrix is None:
        terms = rule.quadratic, rule.slope, rule.intercept
        train = quadratic_training_errors(by_feature(x), as_labels(y), *terms)
    else:
        train = loss((y > 0).view(np.int8), (rule.score(x) >= 0).view(np.int8)).mean(axis=1)
    return outcomes | {"train_loss": train}


def _integrated_risk(
    act: Callable[..., np.ndarray], sample: Sample, loss: Loss, options: _Options
) -> Outcomes:
    """Average the excess loss over Sobol' points. `act` maps points (size, m, d) to actions."""
    problem = sample.problem
    drawn = [problem.points(options.points, int(seed)) for seed in sample.seed]
    excess = np.empty(len(drawn))
    for k, action in enumerate(act(np.array([x for x, _ in drawn]))):
        law = problem.conditional(drawn[k][0])
        regret = loss.expected(law, action) - loss.expected(law, loss.best(law))
        excess[k] = np.sum(drawn[k][1] * regret)
    outcomes = {"risk": problem.bayes_loss(loss) + excess, "excess_risk": excess}
    if not options.train_loss:
        return outcomes
    y = sample.y if problem.classes is None else np.searchsorted(problem.classes, sample.y)
    return outcomes | {"train_loss": loss(y, act(sample.x)).mean(axis=1)}


# Fitting a scikit-learn estimator to one sample, and reading its predictions


def fit_estimator(estimator: Any, x: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """Fit a fresh copy. Each `random_state` that is not set is seeded from the replicate."""
    from sklearn.base import clone

    copy = clone(estimator)
    settings = copy.get_params()
    unset = [
        name
        for name in sorted(settings)
        if name.endswith("random_state") and settings[name] is None
    ]
    if unset:
        seeds = np.random.SeedSequence([seed, 1]).generate_state(len(unset)).tolist()
        copy.set_params(**dict(zip(unset, seeds, strict=True)))
    copy.fit(np.ascontiguousarray(x), y)
    return copy


def linear_boundary(fitted: Any) -> Boundary | None:
    """The boundary of a two-class estimator, if scikit-learn's own linear `predict` applies it."""
    predict = type(fitted).predict
    is_linear = getattr(predict, "__qualname__", "") == "LinearClassifierMixin.predict"
    is_linear |= type(fitted).__name__ == "SVC" and fitted.kernel == "linear"
    if not is_linear or len(fitted.classes_) != 2:
        return None
    return Boundary(np.array(fitted.coef_).reshape(1, -1), np.array(fitted.intercept_).reshape(1))


def _predicted_class(fitted: Any, x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The position of each predicted label among the classes."""
    matches = np.asarray(fitted.predict(x))[:, None] == classes
    if not matches.any(axis=1).all():
        raise ValueError(
            f"The estimator must predict one of the classes {classes.tolist()}. Is it a regressor?"
        )
    return matches.argmax(axis=1)


def _posterior(fitted: Any, x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Predicted probabilities, with 0 for a class that the sample lacked."""
    return fitted.predict_proba(x) @ (fitted.classes_[:, None] == classes)


# What each classifier tends to as n grows, and the best that it could do


def limiting_rule(method: str, training: GaussianClasses) -> Boundary:
    """The rule that a method tends to as n grows: its fit to the whole training distribution.

    `method` is "lda", "qda", "naive_bayes" or "logistic".
    """
    if method == "logistic":
        return _limiting_logistic(training)
    pooled, diagonal = method == "lda", method == "naive_bayes"
    return training.moment_fit(pooled=pooled, diagonal=diagonal).boundary()


def limiting_risk(method: str, problem: GaussianClasses) -> float:
    """The risk of the rule that a method tends to."""
    return float(problem.risk(limiting_rule(method, problem))[0])


def _limiting_logistic(training: GaussianClasses) -> Boundary:
    """Minimise the expected logistic loss.

    Within a component the margin is normal, so each expectation is an integral in one variable.
    Stein's lemma gives the gradient: E[g(m)·X] = E[g(m)]·mean + E[g'(m)]·covariance·slope.
    """
    from scipy import optimize  # slow to import, and `scored` does not need it

    spread = np.einsum("c,cjj->j", training.weights, training.covariances)
    scale = np.append(np.sqrt(spread + training.weights @ training.means**2), 1)

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        slope, intercept = (scaled / scale)[:-1], scaled[-1]
        loss, gradient = 0.0, np.zeros(len(scale))
        for k in np.flatnonzero(training.weights):
            label, mean, share = training.labels[k], training.means[k], training.weights[k]
            covariance_slope = training.covariances[k] @ slope
            sd = np.sqrt(covariance_slope @ slope)
            z, weights = _normal_grid(int(min(37 + 40 * sd, 20_001)))
            margin = label * (mean @ slope + intercept) + sd * z
            p_wrong = special.expit(-margin)
            residual = label * (weights @ p_wrong)
            loss += share * (weights @ np.logaddexp(0, -margin))
            gradient[:-1] += share * (
                weights @ (p_wrong * (1 - p_wrong)) * covariance_slope - residual * mean
            )
            gradient[-1] -= share * residual
        return loss, gradient / scale

    start = np.zeros(len(scale))
    fit = optimize.minimize(loss_and_gradient, start, jac=True, options={"gtol": 1e-10}).x / scale
    return Boundary(fit[None, :-1], fit[-1:])


@lru_cache(maxsize=256)
def _normal_grid(count: int) -> tuple[np.ndarray, np.ndarray]:
    z = np.linspace(-9, 9, count)
    return z, special.softmax(-(z**2) / 2)


def best_risk(method: str, problem: GaussianClasses) -> float:
    """The least risk of any rule that a method can return, in the plane."""
    return float(problem.risk(best_in_class(method, problem))[0])


def best_in_class(method: str, problem: GaussianClasses) -> Boundary:
    """The rule with the least risk among those that `method` can return, in the plane.

    Risk has local minima, so a search starts from the best of many spread-out rules.
    """
    from scipy import optimize

    free = {"qda": [(0, 0), (1, 1), (0, 1)], "naive_bayes": [(0, 0), (1, 1)]}.get(method, [])

    def rules(parameters: np.ndarray) -> Boundary:
        quadratic = np.zeros((len(parameters), 2, 2))
        for k, (i, j) in enumerate(free):
            quadratic[:, i, j] = quadratic[:, j, i] = parameters[:, 3 + k]
        return Boundary(parameters[:, :2], parameters[:, 2], quadratic if free else None)

    def risk_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        steps = 1e-4 * np.eye(len(parameters))
        risks = problem.risk(rules(parameters + np.vstack([0 * parameters, steps, -steps])))
        return risks[0], np.subtract(*np.split(risks[1:], 2)) / 2e-4

    starts = np.random.Generator(np.random.PCG64DXSM(0)).standard_normal((500, 3 + len(free)))
    starts[:, 2] *= 3  # the intercept
    starts[:, 3:] *= 0.3  # the quadratic terms
    promising = starts[np.argsort(problem.risk(rules(starts)))[:6]]
    searches = [optimize.minimize(risk_and_gradient, start, jac=True) for start in promising]
    return rules(min(searches, key=lambda result: result.fun).x[None])
