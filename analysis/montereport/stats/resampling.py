"""The bootstrap, for a statistic whose MCSE has no formula.

A resample depends only on the stream and its own number. So it is the same for every method and
every statistic, which pairs them, and the same in every run. Replicates are drawn in groups, by
their number modulo GROUPS: that keeps the table of resamples small at any length.
"""

import hashlib
from functools import lru_cache

import numpy as np

RESAMPLES = 200
GROUPS = 2048  # divides the length of a chunk


def rows(stream: str, length: int, number: int) -> np.ndarray:
    """The replicates of one resample."""
    groups = _groups(stream, min(length, GROUPS))[number]
    found = (groups + np.arange(0, length, GROUPS)[:, None]).ravel()
    return found[found < length]


def deviations(stream: str, contributions: np.ndarray) -> np.ndarray:
    """How far each resample moves a statistic that is the sum of these contributions."""
    sums = np.bincount(np.arange(len(contributions)) % GROUPS, contributions)
    return sums[_groups(stream, len(sums))].sum(axis=1) - sums.sum()


@lru_cache(maxsize=8)
def _groups(stream: str, count: int) -> np.ndarray:
    """`count` draws for each resample, from the first `count` groups.

    They are taken as far as possible from one list, so runs of unequal length stay paired too.
    """
    seed = np.frombuffer(hashlib.sha256(stream.encode()).digest(), "<u4")
    rng = np.random.Generator(np.random.PCG64DXSM(seed))
    common = rng.integers(GROUPS, size=(RESAMPLES, GROUPS))
    spare = rng.integers(count, size=(RESAMPLES, count))
    pairs = zip(common, spare, strict=True)
    return np.array([np.append(first[first < count], rest)[:count] for first, rest in pairs])
