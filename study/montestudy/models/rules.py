"""Fitted classifiers. Each object holds a batch of them, one for each replicate on axis 0."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

BINARY = np.array([-1, 1], dtype=np.int8)  # the labels of two classes


@dataclass(frozen=True)
class Boundary:
    """A batch of rules for two classes, each given by a linear or quadratic score.

    The score is x'·quadratic·x + slope'·x + intercept. A rule predicts +1 where its score is at
    least 0, and −1 elsewhere.

    Attributes
    ----------
    slope : array of shape (size, d)
    intercept : array of shape (size,)
    quadratic : array of shape (size, d, d), or None for linear rules
    flags : dict of boolean arrays of shape (size,)
        For each way in which an estimate may not exist, the samples in which it did not.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models.rules import Boundary
    >>> rule = Boundary(slope=np.array([[2.0]]), intercept=np.array([-1.0]))
    >>> rule.predict(np.array([[0.0], [0.5], [1.0]])).tolist()
    [[-1, 1, 1]]
    """

    slope: np.ndarray
    intercept: np.ndarray
    quadratic: np.ndarray | None = None
    flags: Mapping[str, np.ndarray] = field(default_factory=dict)

    def score(self, x: np.ndarray) -> np.ndarray:
        """The score of each rule at each point.

        Parameters
        ----------
        x : array of shape (m, d) or (size, m, d)
            Points that all the rules share, or the points of each rule.

        Returns
        -------
        array of shape (size, m)
        """
        gradient = self.slope[:, None]
        if self.quadratic is not None:
            gradient = gradient + x @ self.quadratic
        return np.einsum("...j,...j->...", gradient, x) + self.intercept[:, None]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The label that each rule predicts at each point. A score of exactly 0 predicts +1.

        Parameters
        ----------
        x : array of shape (m, d) or (size, m, d)
            Points that all the rules share, or the points of each rule.

        Returns
        -------
        array of shape (size, m)
            The labels, −1 or +1.
        """
        return np.where(self.score(x) >= 0, 1, -1)

    def posterior(self, x: np.ndarray) -> np.ndarray:
        """The probabilities of the two classes, reading the score as the log-odds of +1.

        Parameters
        ----------
        x : array of shape (m, d) or (size, m, d)
            Points that all the rules share, or the points of each rule.

        Returns
        -------
        array of shape (size, m, 2)
            P(−1 | x) and P(+1 | x).
        """
        return special.expit(self.score(x)[..., None] * BINARY)

    def boundary(self) -> "Boundary":
        """The rules themselves, so that every fitted rule for two classes has this method.

        Returns
        -------
        Boundary
        """
        return self

    def shifted(self, by: ArrayLike) -> "Boundary":
        """The same rules with other intercepts.

        Parameters
        ----------
        by : float or array of shape (size,)
            What is added to each intercept.

        Returns
        -------
        Boundary
        """
        return replace(self, intercept=self.intercept + by)


@dataclass(frozen=True)
class Generative:
    """A batch of fitted models, each with a normal density and a prior for each of K classes.

    Such a rule can change its decisions without a refit: see `predict` and `with_priors`.

    Attributes
    ----------
    classes : array of shape (K,)
    priors : array of shape (size, K)
    means : array of shape (size, K, d)
    precisions : array of shape (size, K, d, d), or (size, 1, d, d) if the classes share one
        The inverses of the covariances.
    log_dets : array of shape (size, K) or (size, 1)
        The log determinants of the covariances.
    flags : dict of boolean arrays of shape (size,)
        For each way in which an estimate may not exist, the samples in which it did not.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import lda
    >>> rule = lda(np.array([[[-2.0], [0.0], [0.0], [2.0]]]), np.array([[-1, -1, 1, 1]]))
    >>> point = np.array([[-0.5]])
    >>> rule.predict(point).tolist()
    [[-1]]
    >>> rule.predict(point, costs=[[0, 1], [100, 0]]).tolist()
    [[1]]
    >>> rule.with_priors([0.1, 0.9]).predict(point).tolist()
    [[1]]
    """

    classes: np.ndarray
    priors: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    log_dets: np.ndarray
    flags: Mapping[str, np.ndarray] = field(default_factory=dict)

    def posterior(self, x: np.ndarray) -> np.ndarray:
        """The probability of each class at each point, by Bayes' theorem.

        Parameters
        ----------
        x : array of shape (m, d) or (size, m, d)
            Points that all the rules share, or the points of each rule.

        Returns
        -------
        array of shape (size, m, K)
            The classes are in the order of `classes`.
        """
        centred = x[..., None, :, :] - self.means[:, :, None]
        distance = np.einsum("...j,...j->...", centred @ self.precisions, centred)
        with np.errstate(divide="ignore"):
            log_joint = (np.log(self.priors) - self.log_dets / 2)[..., None] - distance / 2
        return special.softmax(log_joint, axis=1).swapaxes(1, 2)

    def predict(self, x: np.ndarray, costs: ArrayLike | None = None) -> np.ndarray:
        """The class with the least expected cost. A tie goes to the last class.

        Parameters
        ----------
        x : array of shape (m, d) or (size, m, d)
            Points that all the rules share, or the points of each rule.
        costs : array of shape (K, K), optional
            `costs[true][predicted]`. By default every mistake costs 1.

        Returns
        -------
        array of shape (size, m)
            The labels.
        """
        costs = 1 - np.eye(len(self.classes)) if costs is None else np.asarray(costs, dtype=float)
        return self.classes[::-1][(self.posterior(x) @ costs)[..., ::-1].argmin(axis=-1)]

    def with_priors(self, priors: ArrayLike) -> "Generative":
        """The same densities under new priors, without a refit.

        Parameters
        ----------
        priors : array of shape (K,) or (size, K)
            The new probability of each class. A class that a sample lacked stays impossible.

        Returns
        -------
        Generative
        """
        new = np.asarray(priors, dtype=float) * (self.priors > 0)
        return replace(self, priors=new / new.sum(axis=1, keepdims=True))

    def boundary(self) -> Boundary:
        """The log-odds of the second of two classes, as a linear or quadratic score.

        Returns
        -------
        Boundary
            It has `slope`, `intercept` and `quadratic`. If a sample lacked a class, its score is
            the constant −1 or +1 that predicts the other.
        """
        minus, plus = self.means[:, 0], self.means[:, 1]
        p_minus, p_plus = self.precisions[:, 0], self.precisions[:, -1]
        has_both = (self.priors[:, 0] > 0) & (self.priors[:, 1] > 0)
        odds = np.divide(
            self.priors[:, 1], self.priors[:, 0], out=np.ones(len(has_both)), where=has_both
        )
        slope = np.einsum("bij,bj->bi", p_plus, plus - minus)
        intercept = np.log(odds) - np.einsum("bi,bi->b", slope, plus + minus) / 2
        quadratic = None
        if self.precisions.shape[1] > 1:  # add (x − minus)'Q(x − minus), with Q as follows
            quadratic = (p_minus - p_plus) / 2 * has_both[:, None, None]
            q_times_mean = np.einsum("bij,bj->bi", quadratic, minus)
            slope -= 2 * q_times_mean
            intercept += np.einsum("bi,bi->b", q_times_mean, minus)
            intercept += (self.log_dets[:, 0] - self.log_dets[:, 1]) / 2
        intercept = np.where(has_both, intercept, np.sign(self.priors[:, 1] - self.priors[:, 0]))
        return Boundary(slope * has_both[:, None], intercept, quadratic, self.flags)
