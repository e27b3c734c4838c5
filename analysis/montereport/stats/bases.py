"""Orthonormal functions of a design's factors, from which surfaces are built."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from montereport.io.ranges import Interval

Group = tuple[str, ...]  # a factor, or several that the design cannot separate

MOST_DEGREE = 20
NODES = 2048  # that stand for a range
MOST_COVARIATES, FOR_A_COVARIATE = 60, 5  # and the scenarios that each needs


class Basis(NamedTuple):
    """Functions of one group at the scenarios, with mean 0 and variance 1, and uncorrelated."""

    columns: np.ndarray
    degrees: list[int]


def _basis(levels: pd.Series, interval: Interval | None) -> Basis:
    """Polynomials over a range, or contrasts between levels that each count equally."""
    if interval is None:
        codes, distinct = pd.factorize(levels, sort=True)
        angles = np.outer(codes + 0.5, np.arange(1, len(distinct))) * np.pi / len(distinct)
        return Basis(math.sqrt(2) * np.cos(angles), [1] * (len(distinct) - 1))
    interval = interval.filled_by(set(levels))
    nodes = interval.levels((np.arange(NODES) + 0.5) / NODES)
    degree = min(MOST_DEGREE, int(1.25 * math.sqrt(len(levels))))
    raw = np.polynomial.legendre.legvander(2 * interval.positions([*nodes, *levels]) - 1, degree)
    columns, degrees = _orthonormal(raw[:, 1:], range(1, degree + 1), NODES)
    return Basis(columns[NODES:], degrees)


def _orthonormal(raw: np.ndarray, degrees: Sequence[int], rows: int) -> Basis:
    """By Gram and Schmidt over the first `rows`. A column that adds nothing is left out."""
    kept, kept_degrees = np.ones((len(raw), 1)), []
    for column, degree in zip(raw.T, degrees, strict=True):
        rest = column - kept @ (kept[:rows].T @ column[:rows] / rows)
        if (size := math.sqrt(np.square(rest[:rows]).mean())) > 1e-4:
            kept = np.column_stack([kept, rest / size])
            kept_degrees.append(degree)
    return Basis(kept[:, 1:], kept_degrees)


def independent_bases(levels: pd.DataFrame, ranges: Mapping[str, Interval]) -> dict[Group, Basis]:
    """Factors that are correlated over the scenarios, as after a filter, become one group."""
    count, bases = len(levels), {name: _basis(levels[name], ranges.get(name)) for name in levels}
    simple = [basis.columns[:, np.array(basis.degrees) <= 2] for basis in bases.values()]
    simple = [_orthonormal(x, [1] * x.shape[1], count).columns for x in simple]
    correlations = np.array([[np.abs(a.T @ b).max() / count for a in simple] for b in simple])
    by_chance = (1 + len(bases) / 4) / math.sqrt(count)  # about what a full space may have
    if count < 16 * math.prod(levels[name].nunique() for name in levels if name not in ranges):
        by_chance = max(by_chance, 3.5 / math.sqrt(count))  # so few at each level are like random
    _, labels = connected_components(correlations > max(0.08, by_chance))
    merged = {}
    for label in dict.fromkeys(labels):
        group = tuple(itertools.compress(bases, labels == label))
        members = [bases[name] for name in group]
        if len(members) > 1:
            products = simplest_products(members, min(count // 3, 120))
            raw = np.column_stack([product_column(members, product) for product in products])
            degrees = [sum(members[k].degrees[j] for k, j in product) for product in products]
            members = [_orthonormal(raw, degrees, count)]
        merged[group] = members[0]
    return merged


Product = tuple[tuple[int, int], ...]  # of up to three functions: each a basis, and its column


def simplest_products(bases: Sequence[Basis], most: int) -> list[Product]:
    """The simplest ones first, by the product of one plus each function's degree."""

    def extended(start: Product, complexity: int, limit: int) -> Iterator[tuple[int, Product]]:
        for k in range(start[-1][0] + 1 if start else 0, len(bases) if len(start) < 3 else 0):
            for j, degree in enumerate(bases[k].degrees):
                if (longer := complexity * (1 + degree)) <= limit:
                    yield longer, (*start, (k, j))
                    yield from extended((*start, (k, j)), longer, limit)

    for limit in (8, 16, 32, 64, 128):
        if len(ranked := sorted(extended((), 1, limit))) >= most:
            break
    return [product for _, product in ranked[:most]]


def product_column(
    bases: Sequence[Basis], product: Product, rows: slice = slice(None)
) -> np.ndarray:
    return np.prod([bases[k].columns[rows, j] for k, j in product], axis=0)


def covariates(levels: pd.DataFrame, ranges: Mapping[str, Interval], kept: str) -> np.ndarray:
    """Simple functions of the factors whose mean is 0 at each level of the one that is `kept`."""
    levels, most = (
        levels.loc[:, levels.nunique() > 1],
        min(len(levels) // FOR_A_COVARIATE, MOST_COVARIATES),
    )
    columns = []
    if set(levels) - {kept} and most > len(levels.columns):
        by_group = independent_bases(levels, ranges)
        bases, is_other = list(by_group.values()), [kept not in group for group in by_group]
        products = simplest_products(bases, most + MOST_DEGREE)
        columns = [product_column(bases, x) for x in products if any(is_other[k] for k, _ in x)]
    return np.column_stack([np.empty((len(levels), 0)), *columns[:most]])
