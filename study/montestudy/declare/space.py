"""Designs that fill ranges of factors evenly."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np

from montereport.io.ranges import Interval
from montestudy.declare import design
from montestudy.declare.checks import is_number
from montestudy.declare.checks import whole as whole_number
from montestudy.declare.design import Grid
from montestudy.errors import InputError

MOST_FACTORS = 20  # that vary
BITS = 30  # of a coordinate


def interval(low: float, high: float, *, log: bool = False, whole: bool = False) -> Interval:
    """Give a factor a range in place of levels.

    It serves in `space`, in `results.where`, and as a range for `worst` or `solve` to search.

    Parameters
    ----------
    low, high : float
        The ends, which both belong to the range.
    log : bool, default False
        Spread the levels evenly on a logarithmic scale, as suits a sample size.
    whole : bool, default False
        Use only integers.

    Returns
    -------
    Interval
        The range. `level in interval(...)` says whether it holds a level.

    Examples
    --------
    >>> from montestudy import interval
    >>> 50 in interval(20, 2000, log=True, whole=True)
    True
    """
    if not (is_number(low) and is_number(high) and low < high):
        raise InputError(
            f"interval takes a low and a high number, such as interval(0, 0.9), not {low!r:.40} "
            f"and {high!r:.40}."
        )
    if log and low <= 0:
        raise InputError(f"With log=True, an interval must lie above 0, but it starts at {low}.")
    if whole and not (float(low).is_integer() and float(high).is_integer()):
        raise InputError(f"With whole=True, the ends must be integers, unlike {low} and {high}.")
    return Interval(float(low), float(high), bool(log), bool(whole))


def space(points: int, /, **factors: Any) -> Grid:
    """Make scenarios that fill the ranges of some factors evenly.

    The scenarios are the first points of a Sobol' sequence, so a larger design starts with those of
    a smaller one, and their stored work is reused. They do not depend on the seed.

    Parameters
    ----------
    points : int
        The number of scenarios. A power of 2, such as 256, is the most even. There are fewer if
        some would be the same, as in a short range of whole numbers.
    **factors
        For each factor an `interval`, a list of levels or a single level. Each combination of the
        listed levels gets an equal part of the scenarios. Up to 20 factors may vary.

    Returns
    -------
    Grid
        A list of dicts, to pass to `Study` as `scenarios`.

    Examples
    --------
    >>> from montestudy import interval, space
    >>> space(2, n=interval(20, 2000, log=True, whole=True), law=["normal", "t"])
    [{'n': 132, 'law': 'normal'}, {'n': 60, 'law': 't'}]
    """
    design.limit(whole_number("The number of points", points, 1))
    ranges = {name: x for name, x in factors.items() if isinstance(x, Interval)}
    if not ranges:
        raise InputError(
            "space needs a factor with a range, such as rho=interval(0, 0.9). For levels alone, "
            "use grid."
        )
    listed = {name: design.listed(name, x) for name, x in factors.items() if name not in ranges}
    varying = sorted(name for name in listed if len(listed[name]) > 1)
    if (count := len(ranges) + len(varying)) > MOST_FACTORS:
        raise InputError(f"{count} factors vary, and the limit is {MOST_FACTORS}.")
    for name in varying:
        _check_levels(name, factors[name], len(listed[name]), points)
    sizes = [len(listed[name]) for name in varying]
    codes = (even_positions(points, len(varying) or 1)[:, : len(varying)] * sizes).astype(int)
    columns = {name: levels * points for name, levels in listed.items() if name not in varying}
    for name, own in zip(varying, codes.T, strict=True):
        columns[name] = [listed[name][code] for code in own]
    positions = np.empty((points, len(ranges)))
    members = defaultdict(list)
    for k, combination in enumerate(codes.tolist()):
        members["".join(f", {code}" for code in combination)].append(k)
    for key, places in members.items():  # so that any choice of levels fills the ranges evenly
        positions[places] = even_positions(len(places), len(ranges), key)
    for name, own in zip(sorted(ranges), positions.T, strict=True):
        columns[name] = ranges[name].levels(own)
    rows = ({name: columns[name][k] for name in factors} for k in range(points))
    return design.normalise(Grid(rows, ranges=ranges))


def _check_levels(name: str, given: Any, count: int, points: int) -> None:
    if isinstance(given, tuple) and count == 2 and all(map(is_number, given)):
        raise InputError(
            f"Write {name}=interval{given} for a range, or {name}={list(given)} for two levels."
        )
    if count > points:
        raise InputError(f"'{name}' has {count} levels, so {points} points are too few.")


def even_positions(points: int, dimensions: int, key: str = "") -> np.ndarray:
    """The first points of a Sobol' sequence in the unit cube, a row for each.

    SciPy's scrambling may change between its releases, so the digits of each coordinate are flipped
    in a pattern that the `key` fixes. That keeps them even, and moves them off the diagonals.
    """
    from scipy.stats import qmc

    plain = qmc.Sobol(dimensions, scramble=False, bits=BITS).random_base2((points - 1).bit_length())
    digests = (hashlib.sha256(f"dimension {k}{key}".encode()).digest() for k in range(dimensions))
    flips = np.array([int.from_bytes(digest) % 2**BITS for digest in digests])
    return ((plain[:points] * 2**BITS).astype(np.int64) ^ flips) / 2**BITS
