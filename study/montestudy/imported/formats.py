"""Turn the bytes of a file into cells: text, workbooks, parquet, feather, Stata and R."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from montestudy.errors import InputError

# Decompress a file, up to a limit on what comes out of it.


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} entries, and not one table")
    return archive.open(names[0])


OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}
# R compresses its files in one of three ways, and says which only by their first bytes.
_OF_R = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def expanded(content: bytes, suffix: str, megabytes: int, name: str) -> bytes:
    try:
        with OPENERS[suffix](io.BytesIO(content)) as stream:
            content = stream.read(megabytes * 10**6 + 1)
    except (
        OSError,
        EOFError,
        RuntimeError,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"{name} cannot be decompressed: {error}.") from None
    check_size(len(content), megabytes, name)
    return content


def of_r(content: bytes, megabytes: int, name: str) -> bytes:
    if suffix := _OF_R.get(content[:2]):
        content = expanded(content, suffix, megabytes, name)
    if content[:2] in _OF_R:
        raise InputError(f"{name} is compressed twice, which R does not do.")
    return content


def check_size(size: int, megabytes: int, name: str) -> None:
    if size > megabytes * 10**6:
        raise InputError(f"{name} is over the limit of {megabytes} MB once it is decompressed.")


# Split a text file or a workbook into rows of text cells, keyed by their row numbers.

Rows = dict[int, list[str]]

MAX_CELLS = 20_000_000
MEGABYTES_OF_XML = 1000  # in a workbook
TOP = 50  # the rows in which the header is looked for
SAMPLE = 200  # the lines from which the separator is detected
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}


def decode(content: bytes, path: Path, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"Unknown encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    if "\0" in text:
        raise InputError(
            f"{path.name} holds NUL characters, so it is not plain {encoding} text. Remove them, "
            "or name its encoding, such as --encoding utf-16-le."
        )
    return text


def separator_of(text: str, wanted: Sequence[str], given: str | None) -> str:
    """The separator that was given, or else the one that DuckDB's sniffer finds."""
    if given is not None:
        separator = _SPELLED.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"The separator is one character, 'tab' or 'space', not '{given}'.")
        return separator
    import duckdb

    lines = list(itertools.islice(filter(str.strip, io.StringIO(text)), SAMPLE))
    # The sample starts at the header, which a title or a decimal comma cannot make look split.
    fields = [rf'(^|[,;|\t])[ "]*{re.escape(name)}[ "]*($|[,;|\t])' for name in wanted]
    hits = [sum(bool(re.search(field, line, re.I)) for field in fields) for line in lines[:TOP]]
    lines = lines[hits.index(max(hits)) :]
    offline: Any = {"autoinstall_known_extensions": False, "threads": 1}
    query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, skip = 0)"
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        (sample := Path(folder) / "sample.csv").write_text("".join(lines), encoding="utf-8")
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            raise InputError(
                "The separator cannot be detected. Name it with --separator."
            ) from None


def of_text(text: str, separator: str, name: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = {}, 1
    try:
        for row in reader:
            if "".join(row).strip():
                rows[line] = row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {line} of {name} cannot be split at {separator!r}: {error}. Check its quotation "
            "marks, or name the separator with --separator."
        ) from None
    return rows


def of_workbook(path: Path, sheet: str | None, decimal: str) -> dict[str, Rows]:
    """Each visible sheet, or the one named. A formula counts as the value that was saved."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            size = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            check_size(size, MEGABYTES_OF_XML, path.name)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            pages = [page for page in book.worksheets if page.sheet_state == "visible"]
            if sheet is not None:
                pages = [page for page in book.worksheets if page.title.lower() == sheet.lower()]
                if not pages:
                    names = ", ".join(book.sheetnames)
                    raise InputError(f"{path.name} has no sheet '{sheet}'. It has: {names}.")
            return {page.title: _of_sheet(page, decimal) for page in pages}
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the ZIP, XML or openpyxl layer
        raise InputError(f"{path.name} is not a readable xlsx workbook: {error}") from None


def check_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells, which is the limit.")


def _of_sheet(page: Any, decimal: str) -> Rows:
    page.reset_dimensions()  # some programs state a smaller range than they fill
    rows, width = {}, 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        row = [_text(value, decimal) for value in values]
        while row and not row[-1].strip():
            row.pop()
        if row:
            rows[number], width = row, max(width, len(row))
            check_cells(len(rows) * width, f"The sheet '{page.title}'")
    return {number: row + [""] * (width - len(row)) for number, row in rows.items()}


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


# Read the formats whose columns have types: parquet, feather, and those of Stata and R.

SUFFIXES = (".parquet", ".feather", ".dta", ".rds", ".rda", ".rdata")


def frame_of(path: Path, megabytes: int, name: str | None) -> pd.DataFrame:
    """`name` chooses among the data frames of an .rda file."""
    kind = path.suffix.lower()[1:]
    with path.open("rb") as stream:
        try:
            if kind == "parquet":
                frame = _of_parquet(stream, megabytes, path.name)
            elif kind == "feather":
                frame = _of_feather(stream, megabytes, path.name)
            elif kind == "dta":
                frame = pd.read_stata(stream)  # value labels become text, and .a to .z missing
            else:
                frame = _of_r(of_r(stream.read(), megabytes, path.name), path, name)
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail anywhere in its library
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise InputError(f"{path.name} is not a readable {kind} file: {cause}") from None
    check_cells(frame.size, path.name)
    return frame


def _of_parquet(stream: io.BufferedReader, megabytes: int, name: str) -> pd.DataFrame:
    file = pq.ParquetFile(stream)
    about = file.metadata
    check_cells(about.num_rows * about.num_columns, name)
    size = sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups))
    check_size(size, megabytes, name)
    return file.read().to_pandas()


def _of_feather(stream: io.BufferedReader, megabytes: int, name: str) -> pd.DataFrame:
    file, batches, size = pa.ipc.open_file(stream), [], 0
    for k in range(file.num_record_batches):
        batches.append(file.get_batch(k))
        check_size(size := size + batches[-1].nbytes, megabytes, name)
    return pa.Table.from_batches(batches, file.schema).to_pandas()


def _of_r(content: bytes, path: Path, name: str | None) -> pd.DataFrame:
    """The library only parses R's format. It has no R in it, so no code in the file can run."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of classes that it leaves as they are
        if path.suffix.lower() == ".rds":
            found = {path.stem: rdata.read_rds(io.BytesIO(content))}
        else:
            found = rdata.read_rda(io.BytesIO(content))
    frames = {str(key): each for key, each in found.items() if isinstance(each, pd.DataFrame)}
    if not frames:
        raise InputError(f"{path.name} holds no data frame. In R, save as.data.frame() of it.")
    if len(frames) == 1 and name is None:
        (name,) = frames
    if name not in frames:
        raise InputError(f"Name a data frame of {path.name} with --sheet: {', '.join(frames)}.")
    return frames[name]
