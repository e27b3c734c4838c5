"""Problems in which a function of x gives the response: with noise, or a label with none."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from scipy import special

from montestudy.errors import InputError
from montestudy.models import checks
from montestudy.models.problems.gaussian import Sample
from montestudy.models.problems.laws import LAWS
from montestudy.models.problems.losses import Loss, Squared, ZeroOne
from montestudy.models.problems.noise import NOISES, Response
from montestudy.models.problems.points import sobol

OfFeatures = Callable[[np.ndarray], np.ndarray]  # from points (m, d) to values (m,)


@dataclass(frozen=True)
class _Problem:
    """d independent features, each `uniform` on [0, 1] or standard `normal`."""

    _: KW_ONLY
    d: int = 1
    features: str = "uniform"
    loss: ClassVar[Loss]

    def __post_init__(self) -> None:
        checks.count("d", self.d, 1, 200)
        checks.one_of("features", self.features, ("uniform", "normal"))

    def __deepcopy__(self, memo: Any) -> "_Problem":
        return self  # it never changes

    def draw(self, rng: np.random.Generator, n: int, size: int | None = None) -> Sample:
        """`size` samples of n points, or one."""
        shape = (size or 1, n, self.d)
        x = rng.random(shape) if self.features == "uniform" else rng.standard_normal(shape)
        y = self.respond(rng, x.reshape(-1, self.d)).reshape(shape[:2])
        seed = rng.integers(2**32, size=size or 1)
        return Sample(x, y, seed, self) if size else Sample(x[0], y[0], seed[0], self)

    def respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        """A draw of Y at each of the points x, of shape (m, d)."""
        raise NotImplementedError

    def conditional(self, x: np.ndarray) -> Any:
        """The law of Y at points of shape (m, d), in the form that a loss takes."""
        raise NotImplementedError

    def points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """About `count` points and their weights, for an unbiased integral over the law of X."""
        u = sobol(1 << max(count, 1).bit_length() - 1, self.d, seed)
        return u if self.features == "uniform" else special.ndtri(u), np.full(len(u), 1 / len(u))

    def bayes_loss(self, loss: Loss | None = None) -> float:
        """The least possible risk: exact if it is the same at every x, and else by quadrature."""
        return _bayes_loss(self, loss or self.loss)


@dataclass(frozen=True)
class Regression(_Problem):
    """Y = mean(X) + sd(X)·ε, where ε has mean 0 and variance 1. `sd` may be a number.

    The `noise` ε is `normal`, `laplace` (heavy-tailed) or `exponential` (skewed).
    """

    mean: OfFeatures
    sd: float | OfFeatures = 1.0
    noise: str = "normal"
    classes: ClassVar[None] = None
    loss: ClassVar[Loss] = Squared()

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("noise", self.noise, NOISES)
        if not callable(self.sd):
            checks.between("sd", self.sd, 0)

    def respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        law, shape = self.conditional(x), LAWS[self.noise]
        return law.mean + law.sd * (shape.draw(rng, (len(x),)) - shape.mean)

    def conditional(self, x: np.ndarray) -> Response:
        sd = _values(self.sd, x, "sd") if callable(self.sd) else np.full(len(x), float(self.sd))
        if (sd < 0).any():
            raise InputError(f"sd must not be negative, but it returned {sd.min():g}.")
        return Response(_values(self.mean, x, "mean"), sd, self.noise)


@dataclass(frozen=True)
class DeterministicLabels(_Problem):
    """Y is +1 where score(X) ≥ 0 and −1 elsewhere, so the Bayes loss is 0."""

    score: OfFeatures
    classes: ClassVar[np.ndarray] = np.array([-1, 1], dtype=np.int8)
    loss: ClassVar[Loss] = ZeroOne()

    def respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        return self.classes[self.conditional(x).argmax(axis=1)]

    def conditional(self, x: np.ndarray) -> np.ndarray:
        return np.eye(2)[(_values(self.score, x, "score") >= 0).astype(int)]


def _values(function: OfFeatures, x: np.ndarray, name: str) -> np.ndarray:
    values = np.asarray(function(x), dtype=float)
    if values.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"{name} must return one value for each row of x. For x of shape {x.shape} it "
            f"returned the shape {values.shape}."
        )
    return values.reshape(len(x))


@lru_cache(maxsize=256)
def _bayes_loss(problem: _Problem, loss: Loss) -> float:
    x, weights = problem.points(2**16, seed=0)
    law = problem.conditional(x)
    return float(np.sum(weights * loss.expected(law, loss.best(law))))
