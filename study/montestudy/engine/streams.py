"""Random streams, keyed by what they are for and never by position, worker or run length."""

import hashlib
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


class Streams:
    """A numbered family of independent generators, named by any JSON values.

    The name is hashed to six 32-bit words, and the number fills two more. All keys have that one
    length, because NumPy pads a short key with zeros and would confuse [7, 0] with [7].
    """

    def __init__(self, *name: object):
        digest = hashlib.sha256(json.dumps(name).encode()).digest()
        self._key = np.frombuffer(digest, dtype="<u4").astype(np.uint32)

    def __call__(self, number: int = 0) -> np.random.Generator:
        key = self._key.copy()
        key[6], key[7] = divmod(number, 2**32)
        return np.random.Generator(np.random.PCG64DXSM(key))


def seed_globals(rng: np.random.Generator) -> None:
    """Seed the global generators of NumPy and of Python from a stream."""
    words = rng.integers(2**32, size=8, dtype=np.uint32)
    np.random.seed(words[:4])
    random.seed(words[4:].tobytes())


def global_state() -> tuple[object, ...]:
    _, words, *rest = np.random.get_state()
    return np.asarray(words).tobytes(), *rest, random.getstate()


@contextmanager
def borrowed_globals() -> Iterator[None]:
    """Put the global generators in a state that no user would choose, and restore them after."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    seed_globals(Streams("untouched")())
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
