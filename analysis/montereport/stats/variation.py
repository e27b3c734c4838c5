"""Split the variation of a measure between scenarios into a share for each factor and each pair.

The values are written in an orthonormal basis of functions of the factors, so that a term's
variance is the sum of the squares of its coefficients. A full grid gives all coefficients exactly.
Any other design gives those of a fitted surface. Simulated Monte Carlo errors go through the same
steps as the values. They show how much of each sum is noise, and how uncertain the rest is.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft

from montereport.io.ranges import Interval
from montereport.stats.bases import (
    Basis,
    Group,
    independent_bases,
    product_column,
    simplest_products,
)

Term = tuple[Group, ...]  # one group, or two for their interaction
Parts = dict[Term, np.ndarray]  # coefficients: a column for the values, and one for each error

HIGHER: Term = (("(three or more)",),)
UNEXPLAINED: Term = (("(unexplained)",),)

CLEAR = 3.0  # MCSEs
LEAST_REST = 0.01  # the share from which what is left over gets a term
NEARLY_FULL = 0.9  # a grid with this share of its scenarios is completed by the surface
MOST_CANDIDATES, MOST_TO_SELECT = 1500, 2048
LEAST_SEEN = 0.3  # the share of a function's variance that the scenarios must show, to fit it


class Share(NamedTuple):
    term: Term
    share: float
    mcse: float


class Variation(NamedTuple):
    shares: list[Share]  # the largest first. They are NaN unless the values clearly vary
    inseparable: list[Group]


def split_variation(
    levels: pd.DataFrame, ranges: Mapping[str, Interval], values: np.ndarray, errors: np.ndarray
) -> Variation:
    """`levels` has a row for each scenario, and `errors` a column for each simulated error.

    There are no shares if the scenarios are too few to fit a surface.
    """
    levels = levels.loc[:, levels.nunique() > 1]
    columns = np.column_stack([values - values.mean(), errors])
    filled = len(levels) / math.prod(levels.nunique().tolist())
    is_fitted = filled < 1 and (filled >= NEARLY_FULL or any(name in ranges for name in levels))
    if is_fitted and len(levels) < 4 * len(levels.columns) + 2:
        return Variation([], [])
    if is_fitted:
        bases = independent_bases(levels, ranges)
        groups, parts = list(bases), _of_surface(bases, columns)
    else:
        crossed = crossed_factors(levels)
        rest = tuple(name for name in levels if name not in crossed)
        groups = [*((name,) for name in crossed), *filter(None, [rest])]
        parts = _of_grid(levels, groups, columns)
    rounding = (1e-12 * np.abs(values).max()) ** 2
    shares = _shares(parts, rounding) if parts else []
    return Variation(shares, [group for group in groups if len(group) > 1])


def crossed_factors(levels: pd.DataFrame) -> list[str]:
    """Those that have each of their levels at every combination of the other factors.

    What seems to be the effect of any other factor may be that of another, or of an interaction.
    """

    def is_crossed(factor: str) -> bool:
        others = len(levels.drop(columns=factor).drop_duplicates())
        return len(levels.columns) == 1 or others * levels[factor].nunique() == len(levels)

    return [factor for factor in levels.columns if is_crossed(factor)]


class _Squares(NamedTuple):
    """A sum of squares, and how each simulated error changes it: in proportion, and squared."""

    observed: float
    linear: np.ndarray
    quadratic: np.ndarray

    @classmethod
    def of(cls, coefficients: np.ndarray) -> "_Squares":
        values, errors = coefficients[:, 0], coefficients[:, 1:]
        return cls(float(values @ values), 2 * values @ errors, np.square(errors).sum(axis=0))

    @property
    def without_noise(self) -> float:
        return self.observed - float(self.quadratic.mean())

    def is_clear(self, z: float) -> bool:
        """Noise alone gives a sum with a long tail, which the last term allows for."""
        mean, spread = float(self.quadratic.mean()), float(self.quadratic.std())
        return self.without_noise > z * spread + (z * spread**2 / (2 * mean) if mean else 0)


def _shares(parts: Parts, rounding: float) -> list[Share]:
    total = _Squares.of(np.concatenate(list(parts.values())))
    squares = {term: _Squares.of(coefficients) for term, coefficients in parts.items()}
    # One clear term shows that the values vary, even if the noise of many others hides it.
    clear = sum(own.without_noise for own in squares.values() if own.is_clear(CLEAR + 2))
    variance = max(total.without_noise, clear)
    if not ((clear or total.is_clear(CLEAR + 1)) and variance > rounding):
        terms = (term for term in parts if term not in (HIGHER, UNEXPLAINED))
        return [Share(term, math.nan, math.nan) for term in terms]
    shares = []
    for term, own in squares.items():
        share = own.without_noise / variance
        linear = np.square(own.linear - share * total.linear).mean()
        quadratic = np.var(own.quadratic - share * total.quadratic)
        # The noise in the observed values has already added twice `quadratic` to `linear`.
        mcse = math.sqrt(max(linear - quadratic, quadratic)) / variance
        if term not in (HIGHER, UNEXPLAINED) or (own.is_clear(CLEAR) and share > LEAST_REST):
            shares.append(Share(term, min(max(share, 0.0), 1.0), mcse))
    return sorted(shares, key=lambda x: -x.share)


def _by_term(terms: Sequence[Term], coefficients: np.ndarray) -> Parts:
    rows: dict[Term, list[int]] = {}
    for row, term in enumerate(terms):
        rows.setdefault(term if len(term) <= 2 else HIGHER, []).append(row)
    return {term: coefficients[rows[term]] for term in sorted(rows, key=len) if term}


def _of_grid(levels: pd.DataFrame, groups: list[Group], columns: np.ndarray) -> Parts:
    """Along each axis, the cosine transform gives the mean and orthonormal contrasts."""
    codes = [levels.groupby(list(group)).ngroup().to_numpy() for group in groups]
    shape = [int(code.max()) + 1 for code in codes]
    table = np.empty((*shape, columns.shape[1]))
    table[tuple(codes)] = columns
    transformed = fft.dctn(table, axes=range(len(shape)), norm="ortho") / math.sqrt(len(levels))
    terms = [tuple(itertools.compress(groups, index)) for index in np.ndindex(*shape)]
    return _by_term(terms, transformed.reshape(len(levels), -1))


def _of_surface(by_group: dict[Group, Basis], columns: np.ndarray) -> Parts:
    """Least squares, unweighted since a value and its own MCSE are correlated."""
    groups, bases, count = list(by_group), list(by_group.values()), len(columns)
    products = simplest_products(bases, MOST_CANDIDATES)
    degrees = [[bases[k].degrees[j] for k, j in product] for product in products]
    singles = [k for k, x in enumerate(degrees) if x in ([1], [2])]
    pairs = [k for k, x in enumerate(degrees) if x == [1, 1]]
    if 2 * (len(singles) + 1) > count:
        return {}
    always = singles + pairs if 2 * len(singles + pairs) < count else singles
    some = slice(MOST_TO_SELECT)
    candidates = np.column_stack([product_column(bases, product, some) for product in products])
    chosen = [products[k] for k in _select(candidates, columns[some], always)]
    design = np.column_stack(
        [np.ones(count), *(product_column(bases, product) for product in chosen)]
    )
    fit = np.linalg.pinv(design)
    residuals = (columns - design @ (fit @ columns)) / math.sqrt(count - design.shape[1])
    missed, unexplained = _Squares.of(residuals), {}
    if missed.is_clear(CLEAR) and missed.without_noise > 1e-20 * columns[:, 0].var():
        # What the surface misses disturbs its coefficients as more noise would.
        extra = np.random.Generator(np.random.PCG64DXSM(1)).standard_normal(columns.shape)
        extra[:, 0] = 0
        extra *= math.sqrt(missed.without_noise)
        columns = columns + extra
        unexplained[UNEXPLAINED] = residuals
    terms = [tuple(groups[k] for k, _ in product) for product in chosen]
    return _by_term([(), *terms], fit @ columns) | unexplained


def _select(candidates: np.ndarray, columns: np.ndarray, always: list[int]) -> list[int]:
    """Forward selection. The less simple a function is, the clearer its coefficient must be."""
    count, chosen, waiting = len(columns), list[int](), list(always)
    rest, residuals = candidates - candidates.mean(axis=0), columns - columns.mean(axis=0)
    inner = rest.T @ residuals
    needed = 2 + 2 * np.log(np.arange(1, rest.shape[1] + 1))  # the square of a t statistic
    while len(chosen) + 1 < 2 * count / 3:
        sizes = np.einsum("ij,ij->j", rest, rest)
        is_seen = sizes > LEAST_SEEN * count
        if waiting:
            if not is_seen[best := waiting.pop(0)]:
                continue
        else:
            missed = max(_Squares.of(residuals).without_noise, 0) / (count - len(chosen) - 1)
            missed += 1e-20 * columns[:, 0].var() + np.finfo(float).tiny
            variances = np.square(inner[:, 1:]).mean(axis=1) + missed * np.maximum(sizes, 1)
            clearness = np.where(is_seen, np.square(inner[:, 0]) / variances / needed, 0)
            if clearness[best := int(clearness.argmax())] <= 1:
                break
        unit = rest[:, best] / math.sqrt(sizes[best])
        of_rest, of_residuals = unit @ rest, unit @ residuals
        rest -= np.outer(unit, of_rest)
        residuals -= np.outer(unit, of_residuals)
        inner -= np.outer(of_rest, of_residuals)
        chosen.append(best)
    return chosen
