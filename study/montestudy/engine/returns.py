"""Read what one call of a method returned, as named columns of numbers or text."""

import sys
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from montereport.io.outcomes import role_of

Shape = tuple[int, ...]  # () for a plain method, and (size,) for a batched one


class ShapeError(Exception):
    """A function returned something that a table cannot hold. The text says what."""


class Value(NamedTuple):
    """Floats, or objects that are text or None. A vector has one more axis, and perhaps labels."""

    array: np.ndarray
    labels: tuple[str, ...] | None = None
    is_boolean: bool = False


def by_name(result: Any, shape: Shape) -> Any:
    """A dict of outcomes, or something like one."""
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if result is None or isinstance(result, tuple):
        found = "None" if result is None else "a tuple"
        raise ShapeError(f'it returned {found}, not a dict such as {{"estimate": ...}}')
    if not hasattr(result, "items") or (shape and getattr(result, "ndim", 0) == 1):
        return {"estimate": result}
    return result


def read(result: Any, shape: Shape) -> dict[str, Value]:
    values = {name: _value(name, value, shape) for name, value in by_name(result, shape).items()}
    if not values:
        raise ShapeError("it returned no outcome")
    if any(value.labels for value in values.values()):
        _share_labels(values, shape)
    return values


def _value(name: Any, value: Any, shape: Shape) -> Value:
    if not isinstance(name, str):
        raise ShapeError(f"the name of an outcome must be text, not {name!r}")
    labels = labels_of(value, shape)
    try:
        if isinstance(value, Mapping):
            elements = [_array(element) for element in value.values()]
            array = np.stack(elements, axis=-1) if elements else np.empty((*shape, 0))
        else:
            array = _array(value)
    except (TypeError, ValueError):
        raise ShapeError(f"its outcome '{name}' is {value!r:.60}, not a number") from None
    is_df = (role_of(name) or (name, ""))[1] == "df"
    if shape and array.ndim == 0 and (shape == (1,) or is_df or array != array):  # one serves all
        array = np.broadcast_to(array, shape)
    if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1:
        wanted = f"{shape[0]} values, one for each data set" if shape else "a number or a vector"
        raise ShapeError(f"its outcome '{name}' has shape {array.shape}, but must be {wanted}")
    if array.dtype == object and array.shape != shape:
        raise ShapeError(f"its outcome '{name}' holds several texts. Join them, as by '+'.join")
    is_boolean = (
        isinstance(value, bool) or getattr(getattr(value, "dtype", None), "kind", "") == "b"
    )
    return Value(array, labels, is_boolean)


def _array(value: Any) -> np.ndarray:
    """Floats with NaN for whatever is masked or missing, or else texts with None."""
    if isinstance(value, Real):
        return np.asarray(float(value))
    if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):
        value = [_array(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind not in "OUT":
        array = array.astype(float, casting="same_kind")
        if np.ma.is_masked(value):
            array[np.ma.getmaskarray(value)] = np.nan
        return array
    if not hasattr(value, "dtype"):  # NumPy would make text of a NaN among texts
        array = np.asarray(value, dtype=object)
    masks = np.ma.getmaskarray(value).flat if np.ma.is_masked(value) else [False] * array.size
    items = [None if gone or _is_none(x) else x for x, gone in zip(array.flat, masks, strict=True)]
    given = [item for item in items if item is not None]
    if given and all(isinstance(item, str) for item in given):
        texts = [None if item is None else str.__str__(item) for item in items]
        return np.array(texts, dtype=object).reshape(array.shape)
    if not all(isinstance(item, Real | np.bool_) for item in given):
        raise TypeError
    return np.array(items, dtype=float).reshape(array.shape)


def _is_none(item: Any) -> bool:
    absent = getattr(sys.modules.get("pandas"), "NA", None)  # a worker may have no need of pandas
    return item is None or item is absent or (isinstance(item, float) and item != item)


def labels_of(value: Any, shape: Shape) -> tuple[str, ...] | None:
    """The keys of a dict, the index of a Series or, in a batch, the columns of a DataFrame."""
    is_pandas = hasattr(value, "keys") and getattr(value, "ndim", 0) == len(shape) + 1
    if not (is_pandas or isinstance(value, Mapping)):
        return None
    keys = list(value.keys())
    labels = tuple(", ".join(map(str, k)) if isinstance(k, tuple) else str(k) for k in keys)
    return labels if len(set(labels)) == len(labels) else None


def _share_labels(values: dict[str, Value], shape: Shape) -> None:
    """Where only some of an estimate and its companions are labelled, all go by those labels."""
    families: dict[str, list[str]] = {}
    for name, value in values.items():
        if value.array.ndim > len(shape):
            meant = role_of(name)
            families.setdefault(meant[0] if meant else name, []).append(name)
    for names in families.values():
        labelled = [values[name] for name in names if _has_names(values[name])]
        labelled += [values[name] for name in names if values[name].labels]
        for name in names if labelled else ():
            own, model = values[name], labelled[0]
            if not _has_names(own) and own.array.shape == model.array.shape:
                values[name] = own._replace(labels=model.labels)


def _has_names(value: Value) -> bool:
    """pandas labels a vector 0, 1, 2 and so on if it is told nothing else."""
    return any(label != str(k) for k, label in enumerate(value.labels or ()))
