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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from montestudy.errors import InputError
from montestudy.imported.labelled import Frame, with_labels
from montestudy.imported.table import UNCALCULATED

Rows = Iterator[tuple[int, list[str]]]  # each row's number from 1, and its cells

R_SUFFIXES = (".rds", ".rda", ".rdata")
TYPED_SUFFIXES = (".parquet", ".feather", ".dta", *R_SUFFIXES)
HEADER_ROWS = 50  # the header is looked for in so many rows
SNIFFED_LINES = 200  # the separator is detected from so many lines
MAX_CELLS = 100_000_000
MEGABYTES_OF_XML = 2000  # the limit for a workbook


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
            chunks = iter(partial(stream.read, 10**6), b"")
            content = b"".join(itertools.islice(chunks, megabytes + 1))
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


def decode(content: bytes, path: Path, encoding: str) -> Iterator[str]:
    """The lines of a file, without a byte-order mark. An encoding is never guessed."""
    try:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding):
            if "\0" in line:
                raise InputError(
                    f"{path.name} holds NUL characters, so it is not plain {encoding} text. Remove "
                    "them, or name its encoding, such as --encoding utf-16-le."
                )
            yield line.removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"Unknown encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None


def find_separator(lines: list[str], wanted: Sequence[str], given: str | None) -> str:
    """The separator that was given, or else the one that the first lines of a file show."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                f"The separator must be one character, 'tab' or 'space', not '{given}'."
            )
        return separator

    def best_header(separators: str) -> tuple[int, int]:
        """The most wanted names that one line holds between these separators, and that line."""
        patterns = [
            rf'(^|[{separators}])[ "]*{re.escape(name)}[ "]*($|[{separators}])' for name in wanted
        ]
        matches = [
            sum(bool(re.search(pattern, line, re.I)) for pattern in patterns)
            for line in lines[:HEADER_ROWS]
        ]
        return max(matches), matches.index(max(matches))

    # DuckDB's sniffer does not try spaces, which R's write.table puts between fields.
    (most, start), (most_by_spaces, spaced) = best_header(",;|\t"), best_header(" ")
    unquoted = [re.sub(r'"[^"]*"', "x", lines[k]).strip() for k in (spaced, -1)]
    has_spaces = " " in unquoted[1] and not re.search("[,;|\t]", unquoted[0])
    if has_spaces and (most_by_spaces > most or re.match(r'"[^"]*" +[^ ,;|\t]', lines[-1])):
        return " "
    return _sniff(lines[start:])  # a title above the header would mislead the sniffer


def _sniff(lines: list[str]) -> str:
    import duckdb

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


def split_text(lines: Iterable[str], separator: str, name: str) -> Rows:
    """Split text into rows of cells. A row's number is that of the line on which it starts."""
    if separator == " ":  # R's write.table has its own way to quote a quotation mark
        lines = (line.replace('\\"', '""') for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {line} of {name} cannot be split at {separator!r}: {error}. Check its quotation "
            "marks, or name the separator with --separator."
        ) from None


# Workbooks


@contextmanager
def open_workbook(
    path: Path, sheet: str | None, decimal: str
) -> Iterator[dict[str, Callable[[], Rows]]]:
    """A function that reads the rows of each visible sheet, or of the one named."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            archive = zipfile.ZipFile(file)
            size = sum(entry.file_size for entry in archive.infolist())
            check_size(size, MEGABYTES_OF_XML, path.name)
            parts = (name for name in archive.namelist() if name.endswith("/workbook.xml"))
            awaits_calculation = any(
                re.search(b'fullCalcOnLoad="(1|true)"', archive.read(name)) for name in parts
            )
            book = openpyxl.load_workbook(file, read_only=True)
            saved = cache(partial(openpyxl.load_workbook, file, read_only=True, data_only=True))
            titles = [each.title for each in book.worksheets if each.sheet_state == "visible"]
            if sheet is not None:
                titles = [x.title for x in book.worksheets if x.title.lower() == sheet.lower()]
                if not titles:
                    names = ", ".join(book.sheetnames)
                    raise InputError(f"{path.name} has no sheet '{sheet}'. It has: {names}.")
            yield {
                title: partial(_read_sheet, book[title], saved, awaits_calculation, decimal)
                for title in titles
            }
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # a damaged workbook fails in the ZIP, XML or openpyxl layer
        raise InputError(f"{path.name} is not a readable xlsx workbook: {error}") from None


def _read_sheet(
    worksheet: Any, saved_book: Callable[[], Any], awaits_calculation: bool, decimal: str
) -> Rows:
    """A formula gives the value that was saved with it, which openpyxl reads in a pass of its own.

    Libraries that write formulas cannot calculate them. They save no value, or 0, and ask the
    spreadsheet program to calculate when it opens the file.
    """
    saved_rows, empty = None, []
    for number, cells in enumerate(_rows_of(worksheet), 1):
        values = [cell.value for cell in cells]
        if saved_rows is None and any(cell.data_type == "f" for cell in cells):
            saved_rows = itertools.islice(_rows_of(saved_book()[worksheet.title]), number - 1, None)
        for k, saved in enumerate(next(saved_rows) if saved_rows else ()):
            if cells[k].data_type == "f":
                has_no_value = saved.value is None and saved.data_type != "str"
                is_placeholder = awaits_calculation and not saved.value
                values[k] = UNCALCULATED if has_no_value or is_placeholder else saved.value
        row = [_cell_text(value, decimal) for value in values]
        if not "".join(row).strip():
            empty.append((number, [""]))
            continue
        yield from empty  # those below the last value are only formatting
        yield number, row
        empty.clear()


def _rows_of(worksheet: Any) -> Iterator[Any]:
    worksheet.reset_dimensions()  # some programs state a smaller range than they fill
    return worksheet.iter_rows()


def _cell_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


# Formats whose columns have types: parquet, feather, and those of Stata and R


def read_frames(path: Path, megabytes: int) -> dict[str, Frame]:
    """The tables in a file that has one of the `TYPED_SUFFIXES`. Only R's may hold several."""
    kind = path.suffix.lower()[1:]
    with path.open("rb") as stream:
        try:
            if kind == "parquet":
                frames = {"": Frame(_read_parquet(stream, megabytes, path.name))}
            elif kind == "feather":
                frames = {"": Frame(_read_feather(stream, megabytes, path.name))}
            elif kind == "dta":
                frames = {"": _read_stata(stream)}
            else:
                from montestudy.imported import r_files  # rdata is slow to import

                content = _decompress_r(stream.read(), megabytes, path.name)
                frames = r_files.read_frames(content, path.name)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged file can fail anywhere in its library
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise InputError(f"{path.name} is not a readable {kind} file: {cause}") from None
    check_cells(max(frame.cells.size for frame in frames.values()), path.name)
    return frames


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


def _read_stata(stream: io.BufferedReader) -> Frame:
    """The codes .a to .z become missing values."""
    reader: Any = pd.read_stata(stream, convert_categoricals=False, iterator=True)
    with reader:
        cells, labels, codes = reader.read(), reader.value_labels(), {}
        for name, labelling in zip(cells.columns, reader._lbllist, strict=True):
            if labelling in labels and cells[name].isin(list(labels[labelling])).any():
                cells[name], codes[name] = with_labels(cells[name].to_numpy(), labels[labelling])
    return Frame(cells, codes)
