"""Random streams, keyed by what they are for and never by position, worker or run length."""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from montestudy.declare.fingerprint import GLOBAL_GENERATORS

# Those that a study keeps in its variables, each with the variable's name. Left alone, they would
# give every worker the same numbers.
OwnGenerators = Sequence[tuple[str, Any]]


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


def seed_globals(rng: np.random.Generator, own: OwnGenerators = ()) -> None:
    """Seed the global generators of NumPy and of Python from a stream, and the study's `own`."""
    words = rng.integers(2**32, size=8, dtype=np.uint32)
    np.random.seed(words[:4])
    random.seed(words[4:].tobytes())
    for name, generator in own:
        seed: Any = _Seed(words.tobytes() + name.encode(), 0)
        if isinstance(generator, random.Random):
            generator.seed(seed.generate_state(8).tobytes())
        else:
            bits = getattr(generator, "bit_generator", None) or generator._bit_generator
            _set_state(generator, type(bits)(seed).state)


def global_state() -> tuple[object, ...]:
    _, words, *rest = np.random.get_state()
    return np.asarray(words).tobytes(), *rest, random.getstate()


@contextmanager
def borrowed_globals(own: OwnGenerators = ()) -> Iterator[None]:
    """Put the global generators in a state that no user would choose, and restore them after."""
    generators = [*GLOBAL_GENERATORS, *(generator for _, generator in own)]
    states = [_state(generator) for generator in generators]
    seed_globals(Streams("untouched")())
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            _set_state(generator, state)


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    is_pythons = isinstance(generator, random.Random)
    return generator.getstate() if is_pythons else generator.get_state(legacy=False)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)
