"""Write and read vectors and lists in the binary format of R's `serialize`, version 2.

The format is described in R Internals, under "Serialization Formats". This runs at every call of
a method, and so covers only the few types that are needed.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np

LOGICAL, INTEGER, DOUBLE, TEXT, LIST = 10, 13, 14, 16, 19
NA_INTEGER = -(2**31)  # which is also the NA of logicals
_SYMBOL, _PAIR, _STRING, _NULL = 1, 2, 9, 254
_HAS_CLASS, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_DTYPES = {LOGICAL: np.int32, INTEGER: np.int32, DOUBLE: np.float64}
_HEADER = b"B\n" + struct.pack("3i", 2, 0x040000, 0x020300)  # the versions of the format and of R
_ONE, _TWO = struct.Struct("i"), struct.Struct("2i")


class Vector(NamedTuple):
    """A value of R. The elements of a list are vectors or None, and a missing text is None."""

    kind: int
    elements: Any
    attributes: Mapping[str, "Vector"] = {}

    def having(self, attributes: Mapping[str, "Vector"]) -> "Vector":
        return self._replace(attributes={**self.attributes, **attributes})


def dumps(value: Vector | None) -> bytes:
    return b"".join([_HEADER, *_pieces(value)])


def load(file: IO[bytes]) -> Any:
    """Read a value with no attributes. Numbers and logicals come as arrays, the rest as lists."""
    file.read(len(_HEADER))
    return _read(file)


def _pieces(value: Vector | None) -> Iterator[bytes]:
    if value is None:
        yield _ONE.pack(_NULL)
        return
    kind, elements, attributes = value
    flags = kind | _HAS_ATTRIBUTES * bool(attributes) | _HAS_CLASS * ("class" in attributes)
    yield _TWO.pack(flags, len(elements))
    if kind == LIST:
        for element in elements:
            yield from _pieces(element)
    elif kind == TEXT:
        yield from map(_string, elements)
    else:
        yield np.asarray(elements, _DTYPES[kind]).tobytes()
    for name, attribute in attributes.items():
        yield _TWO.pack(_PAIR | _HAS_TAG, _SYMBOL) + _string(name)
        yield from _pieces(attribute)
    if attributes:
        yield _ONE.pack(_NULL)


def _string(text: str | None) -> bytes:
    if text is None:
        return _TWO.pack(_STRING, -1)
    if "\0" in text:
        raise ValueError("a text with a null character cannot go to R")
    content = text.encode()
    return _TWO.pack(_STRING | _IS_UTF8, len(content)) + content


def _read(file: IO[bytes]) -> Any:
    kind = _ONE.unpack(file.read(4))[0] & 0xFF
    if kind == _NULL:
        return None
    (length,) = _ONE.unpack(file.read(4))
    if kind == _STRING:
        return None if length < 0 else file.read(length).decode(errors="replace")
    if kind in (LIST, TEXT):
        return [_read(file) for _ in range(length)]
    dtype = np.dtype(_DTYPES[kind])
    numbers = np.frombuffer(file.read(length * dtype.itemsize), dtype)
    return numbers.astype(bool if kind == LOGICAL else dtype)
