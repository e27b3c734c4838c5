"""Closed forms for the spherical problem with equal priors."""

import math

import numpy as np
from scipy import special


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
