"""Random streams, keyed by what they are for and never by position, worker or run length."""

import hashlib
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence


class Streams:
    """A numbered family of independent generators, named by any JSON values."""

    def __init__(self, *name: object):
        self._key = hashlib.sha256(json.dumps(name).encode()).digest()

    def __call__(self, number: int = 0) -> np.random.Generator:
        seed: Any = _Seed(self._key, number)
        return np.random.Generator(np.random.PCG64DXSM(seed))


class _Seed(ISpawnableSeedSequence):
    """A generator's state is the SHAKE-256 hash of a key and a number of fixed length.

    NumPy's own SeedSequence would take longer than the rest of a cheap replicate.
    """

    def __init__(self, key: bytes, number: int):
        self._key = key + number.to_bytes(8, "little")
        self.n_children_spawned = 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        content = hashlib.shake_256(self._key).digest(n_words * np.dtype(dtype).itemsize)
        return np.frombuffer(bytearray(content), dtype)

    def spawn(self, n_children: int) -> list["_Seed"]:
        first = self.n_children_spawned
        self.n_children_spawned += n_children
        return [_Seed(self._key, first + k) for k in range(n_children)]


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
