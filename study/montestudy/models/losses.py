"""Losses. Each knows its expectation given x, and the action that minimises that.

For classes, the distribution of Y given x is an array of probabilities, with classes on the last
axis. For a real response it is a `Response`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from montestudy.errors import InputError
from montestudy.models.distributions import Response


class Loss:
    """What every loss has: its value, its conditional expectation, and its Bayes rule.

    A class is given by its position in `problem.classes`, so the labels −1 and +1 are 0 and 1.
    """

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The loss of each action.

        Parameters
        ----------
        y : array of shape (m,)
            The responses, or the position of each true class in `problem.classes`.
        action : array of shape (m,), or (m, K) for `LogLoss`
            The predicted responses, the positions of the predicted classes, or probabilities.

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import Squared
        >>> Squared()(np.array([1.0, 5.0]), np.array([2.0, 2.0])).tolist()
        [1.0, 9.0]
        """
        raise NotImplementedError

    def expected(self, law: Any, action: np.ndarray) -> np.ndarray:
        """The expected loss of an action at each of m points.

        Parameters
        ----------
        law : array of shape (m, K), or Response
            The distribution of Y at the points, from `problem.conditional(x)`.
        action : array of shape (m,), or (m, K) for `LogLoss`
            The predicted responses, the positions of the predicted classes, or probabilities.

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import ZeroOne
        >>> ZeroOne().expected(np.array([[0.75, 0.25]]), np.array([0])).tolist()
        [0.25]
        """
        raise NotImplementedError

    def best(self, law: Any) -> np.ndarray:
        """The Bayes rule: the action with the least expected loss at each of m points.

        Parameters
        ----------
        law : array of shape (m, K), or Response
            The distribution of Y at the points, from `problem.conditional(x)`.

        Returns
        -------
        array of shape (m,), or (m, K) for `LogLoss`
            A tie between classes goes to the last of them.

        Examples
        --------
        >>> import numpy as np
        >>> from montestudy.models import ZeroOne
        >>> ZeroOne().best(np.array([[0.75, 0.25], [0.5, 0.5]])).tolist()
        [0, 1]
        """
        raise NotImplementedError


@dataclass(frozen=True, init=False)
class Costs(Loss):
    """A loss for classes that gives each kind of mistake a cost of its own.

    Its Bayes rule is the class with the least expected cost. A tie goes to the last class.

    Parameters
    ----------
    matrix : array of shape (K, K)
        `matrix[true][predicted]`: the rows are the truth, and classes are in increasing order. So
        `Costs([[0, 1], [100, 0]])` charges 100 for a missed +1 and 1 for a false alarm.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import Costs
    >>> chances = np.array([[0.95, 0.05]])  # of the labels −1 and +1
    >>> Costs([[0, 1], [100, 0]]).best(chances).tolist()  # the position of +1
    [1]
    """

    matrix: tuple[tuple[float, ...], ...] | None

    def __init__(self, matrix: ArrayLike):
        array = np.asarray(matrix, dtype=float)
        if array.ndim != 2 or len(array) != array.shape[1] or not np.isfinite(array).all():
            raise InputError(
                f"A cost matrix must be square and finite, and {array.tolist()} is not."
            )
        object.__setattr__(self, "matrix", tuple(map(tuple, array.tolist())))

    def table(self, classes: int) -> np.ndarray:
        """The cost matrix as an array, for a problem with this many classes."""
        if self.matrix is not None and len(self.matrix) != classes:
            raise InputError(
                f"The cost matrix has {len(self.matrix)} rows, but there are {classes} classes."
            )
        return 1 - np.eye(classes) if self.matrix is None else np.array(self.matrix)

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return y != action if self.matrix is None else np.array(self.matrix)[y, action]

    def expected(self, law: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.sum(law * self.table(law.shape[-1]).T[action], axis=-1)

    def best(self, law: np.ndarray) -> np.ndarray:
        # A tie goes to the last class, just as a score of 0 predicts +1.
        last = law.shape[-1] - 1
        return last - (law @ self.table(last + 1))[..., ::-1].argmin(axis=-1)

    def log_odds_threshold(self) -> float:
        """With two classes, the log-odds of the second at which it becomes the best prediction."""
        (right_0, false_alarm), (miss, right_1) = self.table(2)
        if false_alarm <= right_0 or miss <= right_1:
            raise InputError("With two classes, each mistake must cost more than being right.")
        return float(np.log((false_alarm - right_0) / (miss - right_1)))


class ZeroOne(Costs):
    """The loss under which every mistake costs 1, with any number of classes.

    Its Bayes rule is the most probable class. A tie goes to the last class.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import ZeroOne
    >>> float(ZeroOne()(np.array([0, 1, 2, 2]), np.array([0, 1, 2, 0])).mean())
    0.25
    """

    def __init__(self) -> None:
        object.__setattr__(self, "matrix", None)


@dataclass(frozen=True)
class LogLoss(Loss):
    """The loss −ln p, where p is the probability that was given to the true class.

    An action is a row of probabilities, and p counts as at least 1e-15. The Bayes rule gives the
    true probabilities.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import LogLoss
    >>> LogLoss()(np.array([1]), np.array([[0.5, 0.5]])).round(3).tolist()
    [0.693]
    """

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(np.take_along_axis(action, y[..., None], -1)[..., 0], 1e-15))

    def expected(self, law: np.ndarray, action: np.ndarray) -> np.ndarray:
        return -special.xlogy(law, np.maximum(action, 1e-15)).sum(axis=-1)

    def best(self, law: np.ndarray) -> np.ndarray:
        return law


@dataclass(frozen=True)
class Squared(Loss):
    """The loss (y − action)². Its Bayes rule is the conditional mean.

    There is no factor ½, so texts that have one get half of these risks.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import Squared
    >>> Squared()(np.array([1.0, 5.0]), np.array([2.0, 2.0])).tolist()
    [1.0, 9.0]
    """

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return (y - action) ** 2

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        return law.sd**2 + (law.mean - action) ** 2

    def best(self, law: Response) -> np.ndarray:
        return law.mean


@dataclass(frozen=True)
class Absolute(Loss):
    """The loss |y − action|. Its Bayes rule is the conditional median.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import Absolute
    >>> Absolute()(np.array([1.0, 5.0]), np.array([2.0, 2.0])).tolist()
    [1.0, 3.0]
    """

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.abs(y - action)

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        return 2 * law.upper_moment(action, 1) - (law.mean - action)

    def best(self, law: Response) -> np.ndarray:
        return law.median


@dataclass(frozen=True)
class Huber(Loss):
    """A loss that is squared for small residuals and linear for large ones.

    For a residual r it is r² up to |r| = c, and 2c|r| − c² beyond. Like `Squared` it has no factor
    ½. Its Bayes rule is the Huber location: the action at which the residual, clipped to ±c, has
    mean 0.

    Parameters
    ----------
    threshold : float, default 1.0
        The size c of a residual at which the loss turns linear. It must be positive and finite.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import Huber
    >>> Huber(threshold=1.0)(np.array([1.0, 5.0]), np.array([2.0, 2.0])).tolist()
    [1.0, 5.0]
    """

    threshold: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.threshold < np.inf:
            raise InputError(f"threshold must be positive and finite, not {self.threshold}.")

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        size = np.abs(y - action)
        clipped = np.minimum(size, self.threshold)
        return clipped * (2 * size - clipped)

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        # The loss is (r + c)₊² − (r − c)₊² − 2cr − c², where t₊ = max(t, 0).
        c = self.threshold
        squares = law.upper_moment(action - c, 2) - law.upper_moment(action + c, 2)
        return squares - 2 * c * (law.mean - action) - c**2

    def best(self, law: Response) -> np.ndarray:
        sds, position = np.unique(law.sd, return_inverse=True)
        return law.mean + _huber_locations(self.threshold, law.noise, tuple(sds.tolist()))[position]


@lru_cache(maxsize=8)  # most problems have one SD, and ask again in every replicate
def _huber_locations(c: float, noise: str, sds: tuple[float, ...]) -> np.ndarray:
    """By bisection. For each of our noises the answer lies between the median and the mean, 0."""
    centred = Response(np.zeros(len(sds)), np.array(sds), noise)
    low, high = centred.median, centred.mean
    for _ in range(30 if np.any(low != high) else 0):
        middle = (low + high) / 2
        is_low = centred.upper_moment(middle - c, 1) - centred.upper_moment(middle + c, 1) > c
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
