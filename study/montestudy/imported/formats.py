"""A parser for each format of file, with limits on size.

Text files and workbooks give rows of text cells, and the formats that have types give a DataFrame.
"""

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

Rows = dict[int, list[str]]  # the cells of each row that is not blank, by its number from 1

TYPED_SUFFIXES = (".parquet", ".feather", ".dta", ".rds", ".rda", ".rdata")
HEADER_ROWS = 50  # the header is looked for in so many rows
SNIFFED_LINES = 200  # the separator is detected from so many lines
MAX_CELLS = 20_000_000
MEGABYTES_OF_XML = 1000  # the limit for a workbook


def check_size(size: int, megabytes: int, name: str) -> None:
    """Refuse a file that holds too many bytes once it is decompressed."""
    if size > megabytes * 10**6:
        raise InputError(f"{name} is over the limit of {megabytes} MB once it is decompressed.")


def check_cells(count: int, name: str) -> None:
    """Refuse a table that has too many cells."""
    if count > MAX_CELLS:
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells, which is the limit.")


# Compressed files


def _only_member(file: IO[bytes]) -> IO[bytes]:
    """The one file in a ZIP archive."""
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
_R_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def decompress(content: bytes, suffix: str, megabytes: int, name: str) -> bytes:
    """Decompress as the suffix says, and stop at the limit. `name` is for messages."""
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


def _decompress_r(content: bytes, megabytes: int, name: str) -> bytes:
    if suffix := _R_COMPRESSIONS.get(content[:2]):
        content = decompress(content, suffix, megabytes, name)
    if content[:2] in _R_COMPRESSIONS:
        raise InputError(f"{name} is compressed twice, which R does not do.")
    return content


# Text files


_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def decode(content: bytes, path: Path, encoding: str) -> str:
    """The text of a file, without a byte-order mark. An encoding is never guessed."""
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


def find_separator(text: str, wanted: Sequence[str], given: str | None) -> str:
    """The separator that was given, or else the one that DuckDB's sniffer finds."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                f"The separator must be one character, 'tab' or 'space', not '{given}'."
            )
        return separator
    import duckdb

    lines = list(itertools.islice(filter(str.strip, io.StringIO(text)), SNIFFED_LINES))
    # Start the sample at the line that names the most wanted columns. A title above that line
    # would mislead the sniffer.
    patterns = [rf'(^|[,;|\t])[ "]*{re.escape(name)}[ "]*($|[,;|\t])' for name in wanted]
    matches = [
        sum(bool(re.search(pattern, line, re.I)) for pattern in patterns)
        for line in lines[:HEADER_ROWS]
    ]
    lines = lines[matches.index(max(matches)) :]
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


def split_text(text: str, separator: str, name: str) -> Rows:
    """Split text into rows of cells. A row's number is that of the line on which it starts."""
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


# Workbooks


def read_workbook(path: Path, sheet: str | None, decimal: str) -> dict[str, Rows]:
    """The rows of each visible sheet, or of the one named. A formula gives its saved value."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            size = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            check_size(size, MEGABYTES_OF_XML, path.name)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            worksheets = [
                worksheet for worksheet in book.worksheets if worksheet.sheet_state == "visible"
            ]
            if sheet is not None:
                worksheets = [
                    worksheet
                    for worksheet in book.worksheets
                    if worksheet.title.lower() == sheet.lower()
                ]
                if not worksheets:
                    names = ", ".join(book.sheetnames)
                    raise InputError(f"{path.name} has no sheet '{sheet}'. It has: {names}.")
            return {worksheet.title: _read_sheet(worksheet, decimal) for worksheet in worksheets}
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the ZIP, XML or openpyxl layer
        raise InputError(f"{path.name} is not a readable xlsx workbook: {error}") from None


def _read_sheet(worksheet: Any, decimal: str) -> Rows:
    worksheet.reset_dimensions()  # some programs state a smaller range than they fill
    rows, width = {}, 0
    for number, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        row = [_cell_text(value, decimal) for value in values]
        while row and not row[-1].strip():
            row.pop()
        if row:
            rows[number], width = row, max(width, len(row))
            check_cells(len(rows) * width, f"The sheet '{worksheet.title}'")
    return {number: row + [""] * (width - len(row)) for number, row in rows.items()}


def _cell_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


# Formats whose columns have types: parquet, feather, and those of Stata and R


def read_frame(path: Path, megabytes: int, name: str | None) -> pd.DataFrame:
    """Read a file that has one of the `TYPED_SUFFIXES`. `name` chooses a frame of an .rda file."""
    kind = path.suffix.lower()[1:]
    with path.open("rb") as stream:
        try:
            if kind == "parquet":
                frame = _read_parquet(stream, megabytes, path.name)
            elif kind == "feather":
                frame = _read_feather(stream, megabytes, path.name)
            elif kind == "dta":
                frame = pd.read_stata(stream)  # value labels become text, and .a to .z missing
            else:
                frame = _read_r(_decompress_r(stream.read(), megabytes, path.name), path, name)
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail anywhere in its library
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise InputError(f"{path.name} is not a readable {kind} file: {cause}") from None
    check_cells(frame.size, path.name)
    return frame


def _read_parquet(stream: io.BufferedReader, megabytes: int, name: str) -> pd.DataFrame:
    file = pq.ParquetFile(stream)
    metadata = file.metadata
    check_cells(metadata.num_rows * metadata.num_columns, name)
    size = sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups))
    check_size(size, megabytes, name)
    return file.read().to_pandas()


def _read_feather(stream: io.BufferedReader, megabytes: int, name: str) -> pd.DataFrame:
    file, batches, size = pa.ipc.open_file(stream), [], 0
    for k in range(file.num_record_batches):
        batches.append(file.get_batch(k))
        check_size(size := size + batches[-1].nbytes, megabytes, name)
    return pa.Table.from_batches(batches, file.schema).to_pandas()


def _read_r(content: bytes, path: Path, name: str | None) -> pd.DataFrame:
    """Read R's format. The library only parses it, so no code in the file can run."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of classes that it leaves as they are
        if path.suffix.lower() == ".rds":
            objects = {path.stem: rdata.read_rds(io.BytesIO(content))}
        else:
            objects = rdata.read_rda(io.BytesIO(content))
    frames = {str(key): value for key, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError(f"{path.name} holds no data frame. In R, save as.data.frame() of it.")
    if len(frames) == 1 and name is None:
        (name,) = frames
    if name not in frames:
        raise InputError(
            f"Name one of the data frames in {path.name} with --sheet: {', '.join(frames)}."
        )
    return frames[name]
