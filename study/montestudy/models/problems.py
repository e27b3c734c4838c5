"""What every problem has, and the problems in which a function of x gives the response.

A problem is a joint distribution of features X and a response Y, whose Bayes rule is known. Those
with normal classes are in gaussian.py.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from montestudy.errors import InputError
from montestudy.models import checks
from montestudy.models.distributions import LAWS, NOISES, Response
from montestudy.models.losses import Loss, Squared, ZeroOne


class Sample(NamedTuple):
    """Training data, and the problem on which a rule that is fitted to them is judged.

    This named tuple is what a problem's `draw` returns, and what a `scored` method takes.

    Attributes
    ----------
    x : array of shape (n, d), or (size, n, d) in a batch
        The features.
    y : array of shape (n,), or (size, n) in a batch
        The labels or responses.
    seed : int, or array of shape (size,) in a batch
        The seed of the replicate's evaluation points and of its randomised learners.
    problem : Problem
        The distribution on which a fit is judged. So `sample._replace(problem=other)` trains on
        one distribution and tests on another.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import two_classes
    >>> x, y, seed, problem = two_classes(d=3).draw(np.random.default_rng(1), n=50)
    >>> x.shape, y.shape
    ((50, 3), (50,))
    """

    x: np.ndarray
    y: np.ndarray
    seed: np.ndarray
    problem: Any


class Problem:
    """A joint distribution of features X and a response Y.

    Attributes
    ----------
    loss : Loss
        The default loss: `ZeroOne()` for classes and `Squared()` for regression.
    classes : array or None
        The labels in increasing order, or None for regression. Two classes are labelled −1 and +1,
        and three or more 0, 1, 2 and so on.
    """

    loss: ClassVar[Loss]

    def draw(self, rng: np.random.Generator, n: int, size: int | None = None) -> Sample:
        """Draw a sample, or a batch of samples.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the random numbers.
        n : int
            The number of points in a sample.
        size : int, optional
            The number of samples, for a batched study. Without it there is one sample.

        Returns
        -------
        Sample
            Its `x` has shape (n, d), or (size, n, d) in a batch.

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import Regression
        >>> Regression(np.sin).draw(np.random.default_rng(1), n=50, size=4).x.shape
        (4, 50, 1)
        """
        raise NotImplementedError

    def conditional(self, x: np.ndarray) -> Any:
        """The distribution of Y at each of some points, in the form that a loss takes.

        Parameters
        ----------
        x : array of shape (m, d)
            The points.

        Returns
        -------
        array of shape (m, K), or Response
            The probability of each of K classes or, for regression, an object with the arrays
            `mean`, `median` and `sd`.

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import two_classes
        >>> two_classes(prior=0.2).conditional(np.zeros((1, 2))).round(2).tolist()
        [[0.8, 0.2]]
        """
        raise NotImplementedError

    def points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights for an unbiased integral over the distribution of X.

        Parameters
        ----------
        count : int
            About how many points there are to be.
        seed : int
            The seed of the random shift of these Sobol' points.

        Returns
        -------
        x : array of shape (m, d)
        weights : array of shape (m,)
            They sum to 1.

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import Regression
        >>> x, weights = Regression(np.sin).points(1024, seed=1)
        >>> round(float(weights @ x[:, 0]), 2)  # the mean of a uniform feature
        0.5
        """
        raise NotImplementedError

    def bayes_loss(self, loss: Loss | None = None) -> float:
        """The least risk that any rule can have.

        It is exact for two normal classes under `ZeroOne` or `Costs`, for equal noise and for
        deterministic labels. Otherwise it comes from one large, fixed set of Sobol' points, and
        for `GaussianClasses` its error is then about 1e-5.

        Parameters
        ----------
        loss : Loss, optional
            The default is the problem's own `loss`.

        Returns
        -------
        float

        Examples
        --------
        >>> from montestudy.models import two_classes
        >>> round(two_classes(delta=2.0).bayes_loss(), 4)  # Φ(−1)
        0.1587
        """
        raise NotImplementedError


# Evaluation points, for a risk that has no closed form


_SOBOL_BITS = 30


def sobol(count: int, d: int, seed: int) -> np.ndarray:
    """Sobol' points in the unit cube under a random digital shift.

    Each point is uniform, so an average over them is unbiased. With a new seed for each replicate
    their error averages out, and is part of the MCSE.
    """
    shift = np.random.Generator(np.random.PCG64DXSM(seed)).integers(2**_SOBOL_BITS, size=d)
    return ((_sobol_integers(count, d) ^ shift) + 0.5) / 2**_SOBOL_BITS


@lru_cache(maxsize=8)
def _sobol_integers(count: int, d: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and exact risks do not need it

    return (qmc.Sobol(d, scramble=False, bits=_SOBOL_BITS).random(count) * 2**_SOBOL_BITS).astype(
        np.int64
    )


# Problems in which a function of x gives the response


FunctionOfX = Callable[[np.ndarray], np.ndarray]  # from points (m, d) to values (m,)


@dataclass(frozen=True)
class _IndependentFeatures(Problem):
    """d independent features, each `uniform` on [0, 1] or standard `normal`."""

    _: KW_ONLY
    d: int = 1
    features: str = "uniform"

    def __post_init__(self) -> None:
        checks.count("d", self.d, 1, 200)
        checks.one_of("features", self.features, ("uniform", "normal"))

    def __deepcopy__(self, memo: Any) -> "_IndependentFeatures":
        return self  # it never changes

    def draw(self, rng: np.random.Generator, n: int, size: int | None = None) -> Sample:
        shape = (size or 1, n, self.d)
        x = rng.random(shape) if self.features == "uniform" else rng.standard_normal(shape)
        y = self._respond(rng, x.reshape(-1, self.d)).reshape(shape[:2])
        seed = rng.integers(2**32, size=size or 1)
        return Sample(x, y, seed, self) if size else Sample(x[0], y[0], seed[0], self)

    def _respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        """A draw of Y at each of the points x, of shape (m, d)."""
        raise NotImplementedError

    def points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        u = sobol(1 << max(count, 1).bit_length() - 1, self.d, seed)
        return u if self.features == "uniform" else special.ndtri(u), np.full(len(u), 1 / len(u))

    def bayes_loss(self, loss: Loss | None = None) -> float:
        return _bayes_loss(self, loss or self.loss)


@dataclass(frozen=True)
class Regression(_IndependentFeatures):
    """A regression problem: Y = mean(X) + sd(X)·ε, where ε has mean 0 and variance 1.

    Parameters
    ----------
    mean : function
        From points of shape (m, d) to m values.
    sd : float or function, default 1.0
        A number, or a function like `mean` for unequal noise. It may be 0.
    noise : str, default "normal"
        The shape of ε: `"normal"`, `"laplace"` (heavy-tailed) or `"exponential"` (skewed to the
        right).
    d : int, default 1
        The number of features, from 1 to 200. They are independent. Give it by keyword.
    features : str, default "uniform"
        Each feature is `"uniform"` on [0, 1] or standard `"normal"`. Give it by keyword.

    Attributes
    ----------
    loss : Loss
        The default loss, `Squared()`.
    classes : None
        A regression has no classes.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import Regression
    >>> fan = Regression(lambda x: np.sin(2 * np.pi * x[:, 0]), sd=lambda x: x[:, 0])
    >>> round(fan.bayes_loss(), 3)  # E sd(X)² = 1/3
    0.333
    """

    mean: FunctionOfX
    sd: float | FunctionOfX = 1.0
    noise: str = "normal"
    classes: ClassVar[None] = None
    loss: ClassVar[Loss] = Squared()

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("noise", self.noise, NOISES)
        if not callable(self.sd):
            checks.between("sd", self.sd, 0)

    def _respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        law, shape = self.conditional(x), LAWS[self.noise]
        return law.mean + law.sd * (shape.draw(rng, (len(x),)) - shape.mean)

    def conditional(self, x: np.ndarray) -> Response:
        sd = _evaluate(self.sd, x, "sd") if callable(self.sd) else np.full(len(x), float(self.sd))
        if (sd < 0).any():
            raise InputError(f"sd must not be negative, but it returned {sd.min():g}.")
        return Response(_evaluate(self.mean, x, "mean"), sd, self.noise)


@dataclass(frozen=True)
class DeterministicLabels(_IndependentFeatures):
    """A problem without noise: Y is +1 where score(X) ≥ 0, and −1 elsewhere.

    Its Bayes loss is 0.

    Parameters
    ----------
    score : function
        From points of shape (m, d) to m values.
    d : int, default 1
        The number of features, from 1 to 200. They are independent. Give it by keyword.
    features : str, default "uniform"
        Each feature is `"uniform"` on [0, 1] or standard `"normal"`. Give it by keyword.

    Attributes
    ----------
    loss : Loss
        The default loss, `ZeroOne()`.
    classes : array
        The labels, −1 and +1.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import DeterministicLabels
    >>> problem = DeterministicLabels(lambda x: x[:, 0] - 0.5)
    >>> sample = problem.draw(np.random.default_rng(1), n=100)
    >>> np.array_equal(sample.y == 1, sample.x[:, 0] >= 0.5)
    True
    """

    score: FunctionOfX
    classes: ClassVar[np.ndarray] = np.array([-1, 1], dtype=np.int8)
    loss: ClassVar[Loss] = ZeroOne()

    def _respond(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        return self.classes[self.conditional(x).argmax(axis=1)]

    def conditional(self, x: np.ndarray) -> np.ndarray:
        return np.eye(2)[(_evaluate(self.score, x, "score") >= 0).astype(int)]


def _evaluate(function: FunctionOfX, x: np.ndarray, name: str) -> np.ndarray:
    """Call the user's `mean`, `sd` or `score`, and check the shape of its result."""
    values = np.asarray(function(x), dtype=float)
    if values.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"{name} must return one value for each row of x. For x of shape {x.shape} it "
            f"returned the shape {values.shape}."
        )
    return values.reshape(len(x))


@lru_cache(maxsize=256)
def _bayes_loss(problem: _IndependentFeatures, loss: Loss) -> float:
    x, weights = problem.points(2**16, seed=0)
    law = problem.conditional(x)
    return float(np.sum(weights * loss.expected(law, loss.best(law))))
