"""Evaluation points, for the risk of a rule that has no closed form."""

from functools import lru_cache

import numpy as np

_BITS = 30


def sobol(count: int, d: int, seed: int) -> np.ndarray:
    """Sobol' points in the unit cube under a random digital shift.

    Each point is uniform, so an average over them is unbiased. With a new seed for each replicate
    their error averages out, and is part of the MCSE.
    """
    shift = np.random.Generator(np.random.PCG64DXSM(seed)).integers(2**_BITS, size=d)
    return ((_net(count, d) ^ shift) + 0.5) / 2**_BITS


@lru_cache(maxsize=8)
def _net(count: int, d: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and exact risks do not need it

    return (qmc.Sobol(d, scramble=False, bits=_BITS).random(count) * 2**_BITS).astype(np.int64)
