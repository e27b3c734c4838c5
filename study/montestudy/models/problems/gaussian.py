"""Classification problems whose classes are mixtures of normal laws."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from montestudy.errors import InputError
from montestudy.models.kernels.compiled import kernel
from montestudy.models.learners import classifiers as learners
from montestudy.models.learners.rules import Boundary, Generative
from montestudy.models.problems import quadratic
from montestudy.models.problems.losses import Costs, Loss, ZeroOne
from montestudy.models.problems.points import sobol


class Sample(NamedTuple):
    """Training data, and the problem on which a rule fitted to them is judged."""

    x: np.ndarray  # (n, d), or (size, n, d) in a batch
    y: np.ndarray
    seed: np.ndarray  # for each replicate's evaluation points and randomised learners
    problem: Any


class Component(NamedTuple):
    """A share `weight` of all points is N(mean, covariance) and has this label."""

    label: int
    weight: float
    mean: ArrayLike
    covariance: ArrayLike | None = None  # the identity


class GaussianClasses:
    """A joint law of features and label. Labels are ±1 for two classes, and 0, 1, … for more."""

    loss: Loss = ZeroOne()

    def __init__(self, components: Iterable[Component | tuple[Any, ...]]):
        self.components = parts = [Component(*component) for component in components]
        try:
            self.means = np.array([np.atleast_1d(part.mean) for part in parts], dtype=float)
            self.d = d = self.means.shape[1]
            given = [np.eye(d) if part.covariance is None else part.covariance for part in parts]
            self.covariances = np.array([np.reshape(c, (d, d)) for c in given], dtype=float)
            self.factors = np.linalg.cholesky(self.covariances)
        except (ValueError, IndexError) as error:
            raise InputError(
                f"Components need means of one length and positive definite covariances: {error}"
            ) from None
        self.labels = np.array([part.label for part in parts], dtype=np.int8)
        self.weights = np.array([part.weight for part in parts], dtype=float)
        self.classes = np.unique(self.labels)
        expected = [-1, 1] if len(self.classes) < 3 else list(range(len(self.classes)))
        if self.classes.tolist() != expected:
            raise InputError("Label two classes −1 and +1, and three or more 0, 1, 2 and so on.")
        if self.weights.min() < 0 or abs(self.weights.sum() - 1) > 1e-9:
            raise InputError(f"Weights must be shares that sum to 1, not {self.weights.tolist()}.")
        self.membership = (self.labels[:, None] == self.classes).astype(float)
        self.priors = self.weights @ self.membership
        self._bayes_losses: dict[Loss, float] = {}

    def __repr__(self) -> str:
        return f"<GaussianClasses: {len(self.classes)} classes in {self.d} dimensions>"

    def __deepcopy__(self, memo: Any) -> "GaussianClasses":
        return self  # it never changes

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.components,)

    def draw(
        self, rng: np.random.Generator, n: int, size: int | None = None, *, fixed: bool = False
    ) -> Sample:
        """`size` samples of n points, or one. With `fixed`, class sizes are n × prior, rounded.

        One uniform picks each point's component, in the order given. Problems with similar weights
        therefore share most of their points when they share a stream.
        """
        z = rng.standard_normal((size or 1, self.d, n))
        u = rng.random((size or 1, n))
        seed = rng.integers(2**32, size=size or 1)
        edges = np.cumsum(self.weights)
        if fixed:
            ends = np.append(0, edges[np.append(self.labels[1:] != self.labels[:-1], True)])
            group = np.searchsorted(np.floor(n * ends[1:] + 0.5), np.arange(n), side="right")
            u = ends[group] + u * np.diff(ends)[group]
        y = _place(z, u, edges[:-1], self.labels, self.means.T.copy(), self.factors, self._scaled)
        x = z.swapaxes(1, 2)
        return Sample(x, y, seed, self) if size else Sample(x[0], y[0], seed[0], self)

    def conditional(self, x: np.ndarray) -> np.ndarray:
        """P(class | x) at points of shape (m, d)."""
        logs = np.empty((len(self.weights), len(x)))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            z = linalg.solve_triangular(factor, (x - mean).T, lower=True, check_finite=False)
            logs[k] = -np.einsum("ij,ij->j", z, z) / 2 - np.log(np.diag(factor)).sum()
        joint = self.weights[:, None] * np.exp(logs - logs[self.weights > 0].max(axis=0))
        return (self.membership.T @ joint / joint.sum(axis=0)).T

    def points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """About `count` points and their weights, for an unbiased integral over the law of X."""
        each = 1 << max(count // len(self.weights), 1).bit_length() - 1
        z = special.ndtri(sobol(each, self.d, seed))
        x = self.means[:, None] + z @ self.factors.swapaxes(1, 2)
        return x.reshape(-1, self.d), np.repeat(self.weights / each, each)

    def risk(self, rule: Boundary, loss: Costs | None = None) -> np.ndarray:
        """The exact expected loss of each linear or quadratic rule, for two classes."""
        costs, total = (loss or ZeroOne()).table(2), np.zeros(len(rule.intercept))
        for k, weight in enumerate(self.weights):
            plus = quadratic.positive(rule, self.means[k], self.factors[k])
            if_minus, if_plus = costs[int(self.labels[k] > 0)]
            total += weight * (if_minus * (1 - plus) + if_plus * plus)
        return total

    def bayes_loss(self, loss: Loss | None = None) -> float:
        """The least possible risk: exact for two normal classes, and otherwise to about 1e-5."""
        loss = loss or self.loss
        if loss not in self._bayes_losses:
            if isinstance(loss, Costs) and len(self.weights) == 2:
                rule = self.moment_fit().boundary().shifted(-loss.log_odds_threshold())
                self._bayes_losses[loss] = float(self.risk(rule, loss)[0])
            else:
                x, weights = self.points(2**18, seed=0)
                law = self.conditional(x)
                self._bayes_losses[loss] = float(
                    np.sum(weights * loss.expected(law, loss.best(law)))
                )
        return self._bayes_losses[loss]

    def moment_fit(self, *, pooled: bool = False, diagonal: bool = False) -> Generative:
        """What QDA tends to as n grows, or with `pooled` LDA, or with `diagonal` naive Bayes."""
        shares = self.weights[:, None] * self.membership
        means = (shares / np.where(self.priors > 0, self.priors, 1)).T @ self.means
        gaps = self.means - self.membership @ means
        spread = self.covariances + gaps[:, :, None] * gaps[:, None]
        scatters = np.einsum("ck,cij->kij", shares, spread) * (np.eye(self.d) if diagonal else 1)
        scatters = scatters.sum(axis=0, keepdims=True) if pooled else scatters
        return learners.from_moments(self.classes, self.priors[None], means[None], scatters[None])

    @cached_property
    def _scaled(self) -> np.ndarray:
        return (self.factors != np.eye(self.d)).any(axis=(1, 2))


@kernel
def _place(
    z: np.ndarray,
    u: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    scaled: np.ndarray,
) -> np.ndarray:
    """Turn standard normals z[replicate, feature, point] into draws, in place. Returns labels."""
    size, d, n = z.shape
    y, which = np.empty((size, n), np.int8), np.empty(n, np.uint32)
    for b in range(size):
        x, picks, drawn = z[b], u[b], y[b]
        which[:] = 0
        for edge in edges:
            for i in range(n):
                which[i] += picks[i] >= edge
        for i in range(n):
            drawn[i] = labels[which[i]]
        for i in range(n if scaled.any() else 0):
            for j in range(d - 1 if scaled[which[i]] else -1, -1, -1):
                total = 0.0
                for k in range(j + 1):
                    total += factors[which[i], j, k] * x[k, i]
                x[j, i] = total
        for j in range(d):
            row, shifts = x[j], means[j]
            for i in range(n if shifts.any() else 0):
                row[i] += shifts[which[i]]
    return y
