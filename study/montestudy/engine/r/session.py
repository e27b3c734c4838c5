"""The R session of this process, which starts on import, and the values that pass to and fro."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montestudy.engine.r import installation
from montestudy.engine.tasks import one_thread

os.environ["R_HOME"] = str(installation.home())
with warnings.catch_warnings(action="ignore"):  # they would fall on a process's first replicate
    from rpy2 import rinterface as r

    r.initr()

_LOAD, _CALL = r.evalr(Path(__file__).with_name("harness.R").read_text(encoding="utf-8"))
_WITH = r.baseenv["structure"]
_IS_NA = r.baseenv["is.na"]
# R's NA is a NaN with these bits. `factor` would make a level of any other.
_NA = np.uint64(0x7FF8_0000_0000_07A2).view(float)


class RError(Exception):
    pass


class RWarning(UserWarning):
    pass


def load(code: str, sourced: Mapping[str, str], packages: Sequence[str], name: str) -> Any:
    with one_thread():
        return _value(_LOAD(code, to_r(sourced), r.StrSexpVector(packages), name))


def call(function: Any, data: Any, factors: Mapping[str, Any], rng: np.random.Generator) -> Any:
    """The whole state of R's generator comes from `rng`, since seeds of 32 bits would repeat."""
    state = r.IntSexpVector.from_memoryview(rng.integers(1 - 2**31, 2**31, 624, np.int32).data)
    arguments = _list([data, *factors.values()], ["", *factors])
    with one_thread():  # R may bring a BLAS of its own
        return from_r(_value(_CALL(function, state, arguments)), is_whole=True)


def _value(attempt: Any) -> Any:
    value, errors, warned = attempt
    for message in warned:
        warnings.warn(message, RWarning, stacklevel=3)
    for message in errors:
        raise RError(message)
    return value


def to_r(value: Any) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, pd.DataFrame):
        value = value.reset_index([x for x in value.index.names if x not in (None, *value.columns)])
        columns = _list([column.array for _, column in value.items()], value.columns)
        rows = r.IntSexpVector(range(1, len(value) + 1))
        return _WITH(columns, **{"class": "data.frame", "row.names": rows})
    if isinstance(value, pd.Series):
        if isinstance(value.index, pd.RangeIndex):
            return to_r(value.array)
        return _WITH(to_r(value.array), names=_texts(value.index))
    if isinstance(value, pd.Categorical):
        codes = r.IntSexpVector([r.NA_Integer if k < 0 else k + 1 for k in value.codes.tolist()])
        kinds = r.StrSexpVector(["ordered"] * bool(value.ordered) + ["factor"])
        return _WITH(codes, levels=_texts(value.categories), **{"class": kinds})
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return _list(value.values(), value)
    if isinstance(value, tuple) or (isinstance(value, list) and not all(map(np.isscalar, value))):
        return r.ListSexpVector([to_r(item) for item in value])
    if isinstance(value, np.ndarray | list | pd.api.extensions.ExtensionArray) or np.isscalar(
        value
    ):
        return _array(value)
    return r.StrSexpVector([f"<{type(value).__name__}>"])


def _array(value: Any) -> Any:
    """Whole numbers become doubles, since R's integers overflow at 2³¹."""
    array = np.asarray(value)
    if np.ma.isMaskedArray(value):
        array = np.where(value.mask, np.nan, array)
    flat = array.ravel("F")
    kind = pd.api.types.infer_dtype(flat) if flat.dtype == object else flat.dtype.kind
    if kind in ("b", "boolean"):
        vector = r.BoolSexpVector([r.NA_Logical if pd.isna(x) else x for x in flat.tolist()])
    elif kind in ("U", "T", "string"):
        vector = _texts(flat)
    elif kind in ("i", "u", "f", "integer", "floating", "mixed-integer-float", "empty"):
        numbers = np.where(pd.isna(flat), _NA, flat).astype(float)
        vector = r.FloatSexpVector.from_memoryview(numbers.data)
    else:
        raise TypeError(f"values of type {array.dtype} cannot go to R: make them numbers or text")
    return _WITH(vector, dim=r.IntSexpVector(array.shape)) if array.ndim > 1 else vector


def _texts(values: Any) -> Any:
    return r.StrSexpVector([r.NA_Character if pd.isna(x) is True else str(x) for x in values])


def _list(values: Any, names: Any) -> Any:
    return _WITH(r.ListSexpVector([to_r(item) for item in values]), names=_texts(names))


def from_r(value: Any, is_whole: bool = False) -> Any:
    """Within a list, a vector of one is a number: R keeps a name on `coef(fit)[2]` and its like."""
    if value is r.NULL:
        return None
    names = None if value.names is r.NULL else list(value.names)
    if isinstance(value, r.ListSexpVector):
        items: Any = [from_r(item) for item in value]
    elif isinstance(value, r.StrSexpVector):
        items = [None if gone else x for x, gone in zip(value, _IS_NA(value), strict=True)]
    else:
        items = np.array(list(value))
    if not isinstance(value, r.ListSexpVector):
        if "dim" in value.list_attrs() and len(shape := tuple(value.do_slot("dim"))) > 1:
            return np.reshape(items, shape, order="F").squeeze()
        if len(items) == 1 and not (is_whole and names):
            return items[0]
    if names and ("" in names or len(set(names)) < len(names)):
        raise RError(f"it returned names that are empty or repeated: {names}")
    return dict(zip(names, items, strict=True)) if names else items
