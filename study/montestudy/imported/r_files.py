"""The tables in R's .rds and .RData files.

The library rdata parses a file, so no code in it can run. Only its tables are then converted, and
whatever else it holds, such as a fitted model, is passed over.
"""

import io
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert_char
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR

from montestudy.errors import InputError
from montestudy.imported.labelled import Codes, Frame, with_labels

_NULL = RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)
_ATOMIC = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_IN_BYTECODE = {kind.value for kind in BYTECODE_SPECIAL_SET}
_HAS_ATTRIBUTES = 1 << 9
MAX_DEPTH = 50_000  # of calls. The parser goes one deeper for each object of a workspace


def read_frames(content: bytes, name: str) -> dict[str, Frame]:
    """The tables in an R file that has been decompressed, each under its name in R."""
    data = _parse(content)
    reader = _Reader(data.extra.encoding or "utf-8")
    is_workspace = content.startswith(b"RD")
    objects = reader.pairs(data.object) if is_workspace else {"x": data.object}
    frames = dict(pair for key, value in objects.items() for pair in reader.frames(key, value))
    if not frames:  # beside a data frame, a matrix is more likely a summary of it
        frames = {key: reader.frame(x) for key, x in objects.items() if any(reader.matrix_names(x))}
    if not frames:
        advice = next(iter(reader.advice), "In R, save as.data.frame() of it.")
        raise InputError(f"{name} holds no table of replicates. {advice}")
    return {key.removeprefix("" if is_workspace else "x$"): x for key, x in frames.items()}


def _parse(content: bytes) -> RData:
    start, limit = 5 if content.startswith(b"RD") else 0, sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_DEPTH))
    try:
        with warnings.catch_warnings(action="ignore"):
            if not content.startswith(b"X\n", start):  # R's default format
                return parse_data(content)
            return _Parser(memoryview(content)[start + 2 :]).parse_all()
    finally:
        sys.setrecursionlimit(limit)


class _Parser(ParserXDR):
    """Steps over the kinds of object that rdata lacks, and keeps one copy of each string."""

    STRING, WEAK_REFERENCE, RAW, PACKAGE, BASE_NAMESPACE, UNBOUND = 9, 23, 24, 248, 250, 252

    def __init__(self, content: memoryview):
        super().__init__(content, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
        self._strings: dict[tuple[int, bytes | None], RObject] = {}

    def parse_int(self) -> int:
        return int.from_bytes(self.parse_string(4), signed=True)

    def parse_string(self, length: int) -> bytes:
        if len(content := self.file.read(length)) != length:
            raise EOFError("it ends too early")
        return content

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int in _IN_BYTECODE:
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags, result = self.parse_int(), _NULL
        match flags & 255:
            case self.STRING:
                length = self.parse_int()
                key = flags, None if length < 0 else self.parse_string(length)
                if key not in self._strings:
                    self._strings[key] = RObject(parse_r_object_info(flags), key[1], None)
                result = self._strings[key]
            case self.RAW:
                self.parse_string(self.parse_int())
            case self.WEAK_REFERENCE:
                references.append(_NULL)
            case self.PACKAGE:
                self.parse_int()
                self._parse_vector_value(references)
                references.append(_NULL)
            case self.BASE_NAMESPACE | self.UNBOUND:
                pass
            case _:
                self.file.seek(-4, io.SEEK_CUR)
                return super().parse_R_object(references)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return result


class _Reader:
    """Finds and converts the tables among parsed objects."""

    def __init__(self, encoding: str):
        self.encoding = encoding  # of the strings that state none
        self.advice: list[str] = []  # on what to save in place of an object that gave no table

    def frames(self, name: str, value: RObject) -> Iterator[tuple[str, Frame]]:
        """The object if it is a table, or else the tables in a list, as in `results$raw`."""
        classes, parts = self._classes(value), self._parts(value)
        if "SimDesign" in classes:
            yield from self._of_simdesign(name, value)
        elif "diagnosis" in classes:  # DeclareDesign's
            simulations = parts.get("simulations_df", parts.get("simulations", _NULL))
            self.advice.append("In R, save get_simulations() of this diagnosis.")
            yield from self.frames(name, simulations)
        elif "data.frame" in classes:
            yield name, self.frame(value)
        elif value.info.type is RObjectType.VEC and not classes:
            if any("data.frame" in self._classes(part) for part in value.value):
                self.advice.append("It is a list of tables. In R, save do.call(rbind, x) of it.")
            for key, part in parts.items():
                yield from self.frames(f"{name}${key}", part)

    def _of_simdesign(self, name: str, result: RObject) -> Iterator[tuple[str, Frame]]:
        """Its own rows are summaries, and the replicates are in an attribute."""
        stored = self._parts(self._attribute(result, "extra_info")).get("stored_results", _NULL)
        if "data.frame" not in self._classes(stored):
            self.advice.append(
                "It is SimDesign's summary, with a row for each condition. Run runSimulation() "
                "with store_results = TRUE, and save the results of SimResults() as one data frame."
            )
            return
        errors = self._parts(result).get("ERRORS")
        notes = []
        if errors and (count := int(np.nansum(errors.value))):
            notes.append(
                f"SimDesign drew {count:,} data sets again after an error. They are not in its "
                "table, so they are not counted in n_failed."
            )
        yield name, self.frame(stored)._replace(notes=tuple(notes))

    def frame(self, table: RObject) -> Frame:
        codes: dict[str, Codes] = {}
        columns = list(self._columns("", table, codes))
        cells = pd.DataFrame({k: values for k, (_, values) in enumerate(columns)})
        return Frame(cells.set_axis([name for name, _ in columns], axis=1), codes)

    def _columns(
        self, name: str, value: RObject, codes: dict[str, Codes]
    ) -> Iterator[tuple[str, Any]]:
        """A matrix or a data frame gives several columns, named as R prints them: `ci.lower`."""
        start = f"{name}." if name else ""
        if "data.frame" in self._classes(value):
            names = self._texts(self._attribute(value, "names")) or [""] * len(value.value)
            for key, part in zip(names, value.value, strict=True):
                yield from self._columns(start + key if key else "", part, codes)
        elif names := self.matrix_names(value):
            values = self._vector(name, value, codes)
            rows = len(values) // len(names)
            for k, key in enumerate(names):
                whole_name = name if name and len(names) == 1 else f"{start}{key or k + 1}"
                yield whole_name, values[k * rows : (k + 1) * rows]
        elif "POSIXlt" not in self._classes(value):  # which is a list of seconds, minutes and so on
            yield name, self._vector(name, value, codes)

    def _vector(self, name: str, value: RObject, codes: dict[str, Codes]) -> Any:
        classes, kind = self._classes(value), value.info.type
        if kind is RObjectType.VEC:
            return self._unlisted(value.value)
        if kind is RObjectType.STR:
            return pd.array(self._texts(value), "string")
        if kind not in _ATOMIC:
            return None if value is _NULL else value.value.astype(str)
        values, is_missing = np.ma.getdata(value.value), np.ma.getmaskarray(value.value)
        if "integer64" in classes:  # its bits are those of a whole number
            values = values.view(np.int64)
            return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)
        if "factor" in classes:
            levels = self._texts(self._attribute(value, "levels"))
            labels = np.array([None, *levels], object)[np.where(is_missing, 0, values)]
            return pd.Categorical(labels, [x for x in dict.fromkeys(levels) if x is not None])
        numbers = np.where(is_missing, np.nan, values)
        if "haven_labelled" in classes and (known := self._attribute(value, "labels")).attributes:
            texts = self._texts(self._attribute(known, "names"))
            column, codes[name] = with_labels(numbers, dict(zip(known.value, texts, strict=True)))
            return column
        if "Date" in classes or "POSIXct" in classes:
            return pd.to_datetime(numbers, unit="D" if "Date" in classes else "s").astype("string")
        if kind is RObjectType.LGL:
            return pd.arrays.BooleanArray(values, is_missing)
        return pd.arrays.IntegerArray(values, is_missing) if kind is RObjectType.INT else values

    def _unlisted(self, items: list[RObject]) -> Any:
        """A list column. `do.call(rbind, lists)` makes them, with one value in each cell."""
        cells: list[Any] = []
        for item in items:
            if item.info.type in _ATOMIC and len(item.value) == 1:
                cells.append(self._vector("", item, {})[0])
            elif item.info.type is RObjectType.NILVALUE or (
                item.info.type in _ATOMIC and not len(item.value)
            ):
                cells.append(None)
            else:
                return pd.Series([[]] * len(items), dtype=object).array
        return pd.array([None if pd.isna(cell) else cell for cell in cells])

    def matrix_names(self, value: RObject) -> list[Any]:
        """The name of each column of a matrix, with "" for none. Other objects have no columns."""
        shape = self._attribute(value, "dim").value
        if shape is None or len(shape) < 2:
            return []
        names = self._attribute(value, "dimnames").value if len(shape) == 2 else None
        return (self._texts(names[1]) if names else []) or [""] * int(np.prod(shape[1:]))

    def _parts(self, value: RObject) -> dict[str, RObject]:
        """The elements of a list that have names."""
        names = self._texts(self._attribute(value, "names"))
        if value.info.type is not RObjectType.VEC or len(set(names)) != len(value.value):
            return {}
        return dict(zip(names, value.value, strict=True))

    def pairs(self, node: RObject | None) -> dict[str, RObject]:
        """The elements of a pairlist, which holds a workspace or an object's attributes."""
        elements = {}
        while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            elements[self._text(symbol.value)], node = node.value
        return elements

    def _attribute(self, value: RObject, name: str) -> RObject:
        return self.pairs(value.attributes).get(name, _NULL)

    def _classes(self, value: RObject) -> list[Any]:
        return self._texts(self._attribute(value, "class"))

    def _texts(self, value: RObject) -> list[Any]:
        """The strings of a vector, with None for NA. Any other object has none."""
        items = value.value if value.info.type is RObjectType.STR else []
        distinct = {id(item): item for item in items}
        texts = {key: self._text(item) for key, item in distinct.items()}
        return [texts[id(item)] for item in items]

    def _text(self, string: RObject) -> Any:
        with warnings.catch_warnings(action="ignore"):
            text = convert_char(string, default_encoding=self.encoding)
        if isinstance(text, bytes):
            raise InputError(
                f"The text {text!r:.60} is not in {self.encoding}. In R, convert it with iconv()."
            )
        return text
