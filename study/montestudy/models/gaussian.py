"""Classification problems whose classes are mixtures of normal distributions."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from montestudy.errors import InputError
from montestudy.models import checks
from montestudy.models.kernels import helper, kernel
from montestudy.models.learners import from_moments
from montestudy.models.losses import Costs, Loss, ZeroOne
from montestudy.models.problems import Problem, Sample, sobol
from montestudy.models.quadratic import probability_positive
from montestudy.models.rules import Boundary, Generative


class Component(NamedTuple):
    """A share `weight` of all points is N(mean, covariance) and has this label."""

    label: int
    weight: float
    mean: ArrayLike
    covariance: ArrayLike | None = None  # the identity


class GaussianClasses(Problem):
    """A classification problem in which each class is a mixture of normal distributions.

    Parameters
    ----------
    components : list of tuples
        Each is `(label, weight, mean)` or `(label, weight, mean, covariance)`. Two classes are
        labelled −1 and +1, and three or more 0, 1, 2 and so on. Weights are shares of all points,
        and sum to 1. The default covariance is the identity.

    Attributes
    ----------
    classes : array
        The labels, in increasing order.
    priors : array
        The probability of each class.
    d : int
        The number of features.
    loss : Loss
        The default loss, `ZeroOne()`.

    Examples
    --------
    >>> from montestudy.models import Costs, GaussianClasses
    >>> three = GaussianClasses([(0, 0.6, [-1, 0]), (1, 0.3, [1, -1]), (2, 0.1, [1, 1])])
    >>> round(three.bayes_loss(Costs([[0, 1, 3], [2, 0, 2], [30, 10, 0]])), 3)
    0.758
    """

    loss = ZeroOne()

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
                "The components' means must all have the same length, and their covariances must "
                f"be positive definite: {error}"
            ) from None
        self.labels = np.array([part.label for part in parts], dtype=np.int8)
        self.weights = np.array([part.weight for part in parts], dtype=float)
        self.classes = np.unique(self.labels)
        expected = [-1, 1] if len(self.classes) < 3 else list(range(len(self.classes)))
        if self.classes.tolist() != expected:
            raise InputError(
                "Two classes must be labelled −1 and +1, and three or more 0, 1, 2 and so on."
            )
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
        """Draw a sample, or a batch of samples.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the random numbers.
        n : int
            The number of points in a sample.
        size : int, optional
            The number of samples, for a batched study. Without it there is one sample.
        fixed : bool, default False
            Make the size of each class n × prior, rounded. Otherwise the labels are random.

        Returns
        -------
        Sample
            Its `x` has shape (n, d), or (size, n, d) in a batch.

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import two_classes
        >>> two_classes(prior=0.25).draw(np.random.default_rng(1), n=4, fixed=True).y.tolist()
        [1, -1, -1, -1]
        """
        z = rng.standard_normal((size or 1, self.d, n))
        u = rng.random((size or 1, n))
        seed = rng.integers(2**32, size=size or 1)
        # One uniform picks each point's component, in the order given. So problems with similar
        # weights share most of their points when they share a stream.
        edges = np.cumsum(self.weights)
        if fixed:
            ends = np.append(0, edges[np.append(self.labels[1:] != self.labels[:-1], True)])
            group = np.searchsorted(np.floor(n * ends[1:] + 0.5), np.arange(n), side="right")
            u = ends[group] + u * np.diff(ends)[group]
        y = _transform(
            z, u, edges[:-1], self.labels, self.means.T.copy(), self.factors, self._is_scaled
        )
        x = z.swapaxes(1, 2)
        return Sample(x, y, seed, self) if size else Sample(x[0], y[0], seed[0], self)

    def conditional(self, x: np.ndarray) -> np.ndarray:
        logs = np.empty((len(self.weights), len(x)))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            z = linalg.solve_triangular(factor, (x - mean).T, lower=True, check_finite=False)
            logs[k] = -np.einsum("ij,ij->j", z, z) / 2 - np.log(np.diag(factor)).sum()
        joint = self.weights[:, None] * np.exp(logs - logs[self.weights > 0].max(axis=0))
        return (self.membership.T @ joint / joint.sum(axis=0)).T

    def points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        per_component = 1 << max(count // len(self.weights), 1).bit_length() - 1
        z = special.ndtri(sobol(per_component, self.d, seed))
        x = self.means[:, None] + z @ self.factors.swapaxes(1, 2)
        return x.reshape(-1, self.d), np.repeat(self.weights / per_component, per_component)

    def risk(self, rule: Boundary, loss: Costs | None = None) -> np.ndarray:
        """The exact expected loss of each linear or quadratic rule, for two classes."""
        costs, total = (loss or ZeroOne()).table(2), np.zeros(len(rule.intercept))
        for k, weight in enumerate(self.weights):
            plus = probability_positive(rule, self.means[k], self.factors[k])
            if_minus, if_plus = costs[int(self.labels[k] > 0)]
            total += weight * (if_minus * (1 - plus) + if_plus * plus)
        return total

    def bayes_loss(self, loss: Loss | None = None) -> float:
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
        return from_moments(self.classes, self.priors[None], means[None], scatters[None])

    @cached_property
    def _is_scaled(self) -> np.ndarray:
        """For each component, whether its covariance differs from the identity."""
        return (self.factors != np.eye(self.d)).any(axis=(1, 2))


@kernel
def _transform(
    z: np.ndarray,
    u: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    is_scaled: np.ndarray,
) -> np.ndarray:
    """Turn standard normals z[replicate, feature, point] into draws, in place. Returns labels."""
    size, d, n = z.shape
    y, shift = np.empty((size, n), np.int8), np.empty(n)
    component, numbers = np.empty(n, np.uint32), np.arange(len(labels))
    any_is_scaled = is_scaled.any()
    for b in range(size):
        x, uniforms = z[b], u[b]
        _pick(uniforms, edges, labels, y[b])
        if any_is_scaled:
            _pick(uniforms, edges, numbers, component)
        for i in range(n if any_is_scaled else 0):
            for j in range(d - 1 if is_scaled[component[i]] else -1, -1, -1):
                total = 0.0
                for k in range(j + 1):
                    total += factors[component[i], j, k] * x[k, i]
                x[j, i] = total
        for j in range(d):
            if means[j].any():
                _pick(uniforms, edges, means[j], shift)
                for i in range(n):
                    x[j, i] += shift[i]
    return y


@helper
def _pick(uniforms: np.ndarray, edges: np.ndarray, choices: np.ndarray, out: np.ndarray) -> None:
    """Fill in the choice of each point's component. Unlike looking it up, this vectorises."""
    edge, below, above = edges[0], choices[0], choices[1]
    for i in range(len(out)):
        out[i] = above if uniforms[i] >= edge else below
    for k in range(1, len(edges)):
        edge, above = edges[k], choices[k + 1]
        for i in range(len(out)):
            out[i] = above if uniforms[i] >= edge else out[i]


# The named problems of the book, and the outliers that contaminate them


PROBLEMS = ("spherical", "correlated", "unequal_covariance", "mixture")
MOVED = ("correct_side", "wrong_side", "orthogonal", "inflated")  # outliers that have a distance
KINDS = (*MOVED, "flipped")  # every kind of outlier
CORRELATION = 0.8  # in the problem `correlated`


@lru_cache(maxsize=256)
def two_classes(
    problem: str = "spherical", d: int = 2, delta: float = 2.0, prior: float = 0.5
) -> GaussianClasses:
    """One of the book's four problems with two classes, labelled −1 and +1.

    Parameters
    ----------
    problem : str, default "spherical"
        The shape of the classes in the first two features. Means are in units of `delta`/2.

        - `"spherical"`: means (±1, 0), and covariance I.
        - `"correlated"`: means (±0.6, 0), and in both classes variances 1 and correlation 0.8.
        - `"unequal_covariance"`: class +1 has mean (1, 0), variances 6 and covariance 3. Class −1
          has mean (−1, 0), variances 0.5 and covariance −0.4.
        - `"mixture"`: class +1 has 70% at (1.5, 0) and 30% at (−4.5, 2). Class −1 has 80% at
          (−1.5, 0) and 20% at (5, 1). Each component has covariance I.
    d : int, default 2
        The number of features, up to 200. Those beyond the second are standard normal noise. Only
        `"spherical"` allows d = 1.
    delta : float, default 2.0
        How far apart the classes are, from 0 to 100. In the first two problems it is the
        Mahalanobis distance, so with equal priors their Bayes loss is Φ(−`delta`/2).
    prior : float, default 0.5
        P(Y = +1), from 0.0001 to 0.9999.

    Returns
    -------
    GaussianClasses

    Examples
    --------
    >>> from montestudy.models import two_classes
    >>> round(two_classes("correlated", delta=2.0).bayes_loss(), 4)
    0.1587
    """
    checks.one_of("problem", problem, PROBLEMS)
    checks.count("d", d, 1, 200)
    checks.between("delta", delta, 0, 100)
    checks.between("prior", prior, 0.0001, 0.9999)
    if d < 2 and problem != "spherical":
        raise InputError(f"The problem '{problem}' needs d of at least 2, not {d}.")

    def component(
        label: int, share: float, mean: list[float], plane: ArrayLike | None = None
    ) -> Component:
        covariance = np.eye(d)
        if plane is not None:
            covariance[:2, :2] = plane
        centre = delta / 2 * np.append(mean, np.zeros(d))[:d]
        return Component(label, share * (prior if label > 0 else 1 - prior), centre, covariance)

    if problem == "spherical":
        return GaussianClasses([component(1, 1, [1]), component(-1, 1, [-1])])
    if problem == "correlated":
        shared, gap = [[1, CORRELATION], [CORRELATION, 1]], np.sqrt(1 - CORRELATION**2)
        return GaussianClasses([component(1, 1, [gap], shared), component(-1, 1, [-gap], shared)])
    if problem == "unequal_covariance":
        wide, narrow = [[6, 3], [3, 6]], [[0.5, -0.4], [-0.4, 0.5]]
        return GaussianClasses([component(1, 1, [1], wide), component(-1, 1, [-1], narrow)])
    plus = [component(1, 0.7, [1.5, 0]), component(1, 0.3, [-4.5, 2])]
    return GaussianClasses([*plus, component(-1, 0.8, [-1.5, 0]), component(-1, 0.2, [5, 1])])


@lru_cache(maxsize=256)
def contaminated(
    kind: str, eps: float, distance: float, classes: str = "one", d: int = 2, delta: float = 2.0
) -> GaussianClasses:
    """The law of `spherical` training data in which a point is an outlier with probability `eps`.

    That holds for class +1 or, if `classes` is "both", also for class −1, mirrored.
    """
    checks.one_of("kind", kind, KINDS)
    checks.one_of("classes", classes, ("one", "both"))
    checks.between("eps", eps, 0, 1)
    checks.between("distance", distance, 0.001 if kind == "inflated" else 0, 100_000)
    if kind == "orthogonal" and d < 2:
        raise InputError(f"An orthogonal outlier needs d of at least 2, not {d}.")
    clean, identity = two_classes("spherical", d, delta).means[0], np.eye(d)
    mean = {
        "correct_side": distance * identity[0],
        "wrong_side": -distance * identity[0],
        "orthogonal": clean + distance * identity[min(1, d - 1)],
    }.get(kind, clean)
    covariance = identity * distance**2 if kind == "inflated" else identity
    label, mirrored = -1 if kind == "flipped" else 1, eps if classes == "both" else 0
    return GaussianClasses(
        [
            (label, eps / 2, mean, covariance),
            (1, (1 - eps) / 2, clean),
            (-1, (1 - mirrored) / 2, -clean),
            (-label, mirrored / 2, -mean, covariance),
        ]
    )
