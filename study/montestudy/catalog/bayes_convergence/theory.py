"""The risk that each method tends to, and closed forms for how fast it gets there.

The closed forms are for the spherical problem with equal priors.
"""

import math

import numpy as np
from scipy import optimize, special

from montestudy.models import GaussianClasses, two_classes
from montestudy.models.learners.rules import Boundary
from montestudy.models.risk.limits import limit

# The methods whose model includes each problem's true law.
HOLDS_THE_TRUTH = {
    "spherical": ("lda", "qda", "naive_bayes", "logistic"),
    "correlated": ("lda", "qda", "logistic"),
    "unequal_covariance": ("qda",),
    "mixture": (),
}


def exact_risk(
    method: str,
    outcome: str,
    problem: str,
    n: int,
    d: int,
    delta: float,
    prior: float,
    sampling: str,
) -> dict[str, float]:
    """LDA's expected risk is known at any n, for equal classes with a shared covariance."""
    equal_classes = prior == 0.5 and sampling == "fixed" and n % 2 == 0
    right_model = method == "lda" and method in HOLDS_THE_TRUTH[problem]
    has_formula = equal_classes and right_model and n - 2 >= d and delta != 0
    if not (has_formula and outcome.endswith("risk")):
        return {}
    floor = two_classes(problem, d, delta).bayes_loss() if outcome == "excess_risk" else 0
    return {"mean": lda_expected_risk(n // 2, d, delta) - floor}


def plateau(problem: str, method: str) -> float:
    """The risk of the rule that a method tends to."""
    law = two_classes(problem)
    return float(law.risk(limit(method, law))[0])


def best_risk(problem: str, method: str) -> float:
    """The least risk of any rule that a method can return."""
    law = two_classes(problem)
    return float(law.risk(best_in_class(method, law))[0])


def best_in_class(method: str, problem: GaussianClasses) -> Boundary:
    """The rule with the least risk among those that `method` can return, in the plane.

    Risk has local minima, so a search starts from the best of many spread-out rules.
    """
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
    found = [optimize.minimize(risk_and_gradient, start, jac=True) for start in promising]
    return rules(min(found, key=lambda result: result.fun).x[None])


def lda_expected_risk(m: int, d: int, delta: float) -> float:
    """LDA's exact expected risk with m points in each class, for 2m − 2 ≥ d.

    The risk is E Φ(−a cos ψ), where ψ is the angle between the fitted slope and the true one. That
    angle is made of two: θ, between the estimated and the true gap of the means, and φ, by which
    the estimated covariance turns the slope. They meet at a uniformly random dihedral angle.
    """
    a, b = delta / 2 / math.sqrt(1 + 1 / (2 * m)), delta * math.sqrt(m / 2)
    if d == 1:
        return float(special.ndtr(-a) * special.ndtr(b) + special.ndtr(a) * special.ndtr(-b))
    reach = math.sqrt(d) + 9
    theta, theta_weights = _legendre(0, math.asin(reach / b) if reach < b else math.pi)
    r, r_weights = _legendre(max(b - 9, 0), b + reach)
    along, across = np.outer(np.cos(theta), r), np.outer(np.sin(theta), r)
    log_density = (d - 2) * np.log(across) + np.log(r) - ((along - b) ** 2 + across**2) / 2
    theta_weights *= np.exp(log_density - log_density.max()) @ r_weights
    power = 2 * m - 1 - d
    phi, phi_weights = _legendre(0, min(reach / math.sqrt(power), math.pi / 2))
    phi_weights *= special.softmax((d - 2) * np.log(np.sin(phi)) + power * np.log(np.cos(phi)))
    u, u_weights = ([-1, 1], [1, 1]) if d == 2 else special.roots_jacobi(24, d / 2 - 2, d / 2 - 2)
    cosine = np.einsum("i,j,k", np.sin(theta), np.sin(phi), u)
    cosine += np.outer(np.cos(theta), np.cos(phi))[..., None]
    weights = np.einsum("i,j,k", theta_weights, phi_weights, u_weights)
    return float(np.average(special.ndtr(-a * cosine), weights=weights))


def efron_efficiency(delta: float) -> float:
    """The asymptotic efficiency of logistic regression relative to LDA (Efron, 1975)."""
    x = np.linspace(-10, 10, 4001)
    a = np.average(math.exp(-(delta**2) / 8) / np.cosh(delta * x / 2), weights=np.exp(-(x**2) / 2))
    return float((1 + delta**2 / 4) * a)


def excess_constant(method: str, d: int, delta: float) -> float:
    """The limit of n × expected excess risk with random labels, for `lda` or `logistic`."""
    density = math.exp(-(delta**2) / 8) / math.sqrt(2 * math.pi)
    for_lda = density / delta * d * (1 + delta**2 / 4)
    return for_lda if method == "lda" else for_lda / efron_efficiency(delta)


def _legendre(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(80)
    return low + (high - low) * (nodes + 1) / 2, weights
