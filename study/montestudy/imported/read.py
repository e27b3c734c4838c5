"""Read a user's table from a file, several files, a folder or a DataFrame.

A file is either read as its author meant it, or refused with a message that names the row, the
value and the remedy. Whatever is decided for the user goes into the table's notes.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from montereport.io.files import file_digest
from montestudy.declare.checks import whole
from montestudy.declare.source import join_command
from montestudy.errors import InputError, unknown
from montestudy.imported import formats, numerals
from montestudy.imported.formats import HEADER_ROWS, SNIFFED_LINES, Rows, check_cells
from montestudy.imported.labelled import Codes, Frame
from montestudy.imported.table import TEXT, Table, tidy_text

Sources: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")  # which may also be compressed
MEGABYTES = dict.fromkeys([*TEXT_SUFFIXES, ".xlsx", *formats.TYPED_SUFFIXES], 1000) | {".xlsx": 200}
MAX_FILES = 20_000
FILE_COLUMN = "file"  # in a joined table, it says which file a row came from
BATCH = 200_000  # so many cells of a text file are held as Python strings at once
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # by R and pandas


class EmptyTable(InputError):
    """A file has no rows of data."""


class NoHeader(InputError):
    """No row of a file names the columns that were asked for."""


@dataclass(frozen=True)
class Layout:
    """What the user says about the layout of a file. None leaves an item to be detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not '{self.decimal}'.")
        if self.header_row is not None:
            whole("The header row", self.header_row, 1)


@contextmanager
def within_memory() -> Iterator[None]:
    """Say what to do about a table that does not fit."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "There is not enough memory for this table. Allow more, or save only the columns and "
            "scenarios that you need. A parquet file takes less memory than text."
        ) from None


# One file or DataFrame


def read(
    source: str | Path | pd.DataFrame,
    wanted: Sequence[str],
    layout: Layout,
    identifiers: Sequence[str] | None = None,
) -> Table:
    """Read one table. `wanted` names some columns, by which the header and sheet are found.

    A table of results passes the `identifiers` that may say which replicate a row is. If it has
    none of those columns, a row of empty cells is a replicate that failed. Otherwise it is skipped.
    """
    if isinstance(source, pd.DataFrame):
        table, gaps = _from_frame(Frame(source), None, layout), _Gaps()
    elif isinstance(source, str | Path):
        table, gaps = _from_file(Path(source), wanted, layout)
    else:
        raise InputError(
            f"A table must be a file's path or a DataFrame, not a {type(source).__name__}."
        )
    if not len(table.cells):
        raise EmptyTable(f"There are no rows of data in {table.title}.")
    if identifiers is None or any(map(table.has, identifiers)):
        return table
    return _with_failed_rows(table, gaps)


@dataclass(frozen=True)
class _Gaps:
    """The numbers of the rows below the header that hold nothing."""

    empty_rows: Sequence[int] = ()  # they have cells, as `,,` has
    blank_lines: Sequence[int] = ()


def _with_failed_rows(table: Table, gaps: _Gaps) -> Table:
    """Put the empty rows back, unless they may as well be a spreadsheet's or an editor's doing."""
    last = table.cells.index[-1]
    doubtful = [row for row in gaps.blank_lines if row < last and len(table.names) == 1]
    if gaps.empty_rows and min(gaps.empty_rows) > last:
        doubtful += gaps.empty_rows
    if doubtful:
        raise InputError(
            f"Row {doubtful[0]} of {table.title} is empty, and may be a replicate that failed. "
            "Write NA in the rows that are, and remove the others."
        )
    if not gaps.empty_rows:
        return table
    table.notes.append("Empty rows were counted as replicates that failed.")
    return replace(table, cells=table.cells.reindex(table.cells.index.union(gaps.empty_rows)))


def _from_file(path: Path, wanted: Sequence[str], layout: Layout) -> tuple[Table, _Gaps]:
    if not (file_format := _format_of(path)):
        raise InputError(
            f"Cannot read {path}: its name must end in {', '.join(MEGABYTES)}. A text file may "
            f"also be compressed, with a name such as results.csv.gz: {', '.join(formats.OPENERS)}."
        )
    try:
        if not (size := path.stat().st_size):
            raise EmptyTable(f"{path.name} is empty.")
        if size > MEGABYTES[file_format] * 1e6:
            advice = "" if file_format in formats.TYPED_SUFFIXES else " Save it as parquet."
            raise InputError(f"{path} is over the limit of {MEGABYTES[file_format]} MB.{advice}")
        if file_format in formats.TYPED_SUFFIXES:
            return _from_typed_file(path, wanted, layout), _Gaps()
        if file_format == ".xlsx":
            return _from_workbook(path, wanted, layout)
        if (suffix := path.suffix.lower()) == file_format:
            content = path.read_bytes()
        else:
            limit = MEGABYTES[file_format]
            content = formats.decompress(path.read_bytes(), suffix, limit, path.name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    return _from_text(content, path, wanted, layout)


def _format_of(path: Path) -> str | None:
    """The suffix that gives a file's format, or None if that format is unknown."""
    suffix = path.suffix.lower()
    if suffix in formats.OPENERS:
        return inner if (inner := Path(path.stem).suffix.lower()) in TEXT_SUFFIXES else None
    return suffix if suffix in MEGABYTES else None


def _from_typed_file(path: Path, wanted: Sequence[str], layout: Layout) -> Table:
    frames = formats.read_frames(path, MEGABYTES[path.suffix.lower()])
    if layout.sheet is not None and path.suffix.lower() in formats.R_SUFFIXES:
        if layout.sheet not in frames:
            raise unknown("data frame", layout.sheet, frames)
        frames = {layout.sheet: frames[layout.sheet]}
    matches = {name: _count_wanted(frame.cells.columns, wanted) for name, frame in frames.items()}
    name, notes = _only_best(matches, "data frame", path)
    table = _from_frame(frames[name], path, layout)
    table.notes += notes
    return table


def _from_frame(source: Frame, path: Path | None, layout: Layout) -> Table:
    frame = source.cells
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    cells = frame.set_axis(range(1, len(frame) + 1)).infer_objects()
    cells = cells.set_axis(range(cells.shape[1]), axis=1)
    for k in cells:
        if cells[k].dtype.kind == "f" and cells[k].dtype.itemsize == 4:
            cells[k] = numerals.from_single(cells[k].to_numpy(np.float32, na_value=np.nan))
    names = [*map(tidy_text, frame.columns)]
    table = _named_columns(names, cells, path, layout, None, list(source.notes))
    return replace(table, codes={tidy_text(k).casefold(): x for k, x in source.codes.items()})


def _from_workbook(path: Path, wanted: Sequence[str], layout: Layout) -> tuple[Table, _Gaps]:
    with formats.open_workbook(path, layout.sheet, layout.decimal or ".") as sheets:
        matches = {
            name: max(_count_wanted(row, wanted) for row in top.values())
            for name, rows in sheets.items()
            if (top := _top(rows(), HEADER_ROWS)[0])
        }
        name, notes = _only_best(matches, "sheet", path)
        table, gaps = _from_rows(sheets[name](), path, wanted, layout)
    table.notes += notes
    return table, gaps


def _only_best(matches: dict[str, int], kind: str, path: Path) -> tuple[str, list[str]]:
    """Among the tables of one file, that which has the most wanted columns, and a note of it."""
    if not matches:
        raise EmptyTable(f"{path.name} is empty.")
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"Name a {kind} of {path.name} with --sheet: {', '.join(best)}.")
    return best[0], [f"The {kind} '{best[0]}' was read."] if len(matches) > 1 else []


def _from_text(
    content: bytes, path: Path, wanted: Sequence[str], layout: Layout
) -> tuple[Table, _Gaps]:
    def lines() -> Iterator[str]:
        """Those above the header, which need not be valid CSV, are blanked."""
        numbered = enumerate(formats.decode(content, path, layout.encoding or "utf-8"), 1)
        return (line if k >= (layout.header_row or 1) else "\n" for k, line in numbered)

    if not (sample := list(itertools.islice(filter(str.strip, lines()), SNIFFED_LINES))):
        start = f" from row {layout.header_row} on" if layout.header_row else ""
        raise EmptyTable(f"{path.name} is empty{start}.")
    separator = formats.find_separator(sample, wanted, layout.separator)
    rows = formats.split_text(lines(), separator, path.name)
    return _from_rows(rows, path, wanted, layout, separator, sample[-1].startswith('"'))


def _top(rows: Rows, count: int) -> tuple[dict[int, list[str]], Rows]:
    """The first rows that hold something, by their numbers, and all the rows again."""
    seen, top = [], {}
    for number, row in rows:
        seen.append((number, row))
        if "".join(row).strip():
            top[number] = row
        if len(top) == count:
            break
    return top, itertools.chain(seen, rows)


def _from_rows(
    rows: Rows,
    path: Path,
    wanted: Sequence[str],
    layout: Layout,
    separator: str | None = None,
    is_quoted: bool = False,
) -> tuple[Table, _Gaps]:
    """Find the header, and read what is below it. A workbook has no `separator`."""
    top, rows = _top(rows, SNIFFED_LINES + (layout.header_row or 0))
    if not top:
        raise EmptyTable(f"{path.name} is empty.")
    header = layout.header_row or _find_header(top, wanted, separator)
    if header not in top:
        raise InputError(f"Row {header} of {path.name} is empty, so it cannot be the header.")
    names = [tidy_text(cell) for cell in top[header]]
    below = [row for number, row in top.items() if number > header]
    if separator and _has_row_names(below, len(names), separator, is_quoted):
        names = ["", *names]
    while len(names) > 1 and not names[-1] and separator:
        names.pop()
    if not separator:  # a sheet's rows end at their last cell, and may have notes at the side
        names += [""] * (max(map(len, below), default=0) - len(names))
        rows = ((number, (row + [""] * len(names))[: len(names)]) for number, row in rows)
    cells, gaps = _body(rows, header, len(names), path, separator)
    notes = []
    if header > min(top):
        notes.append(f"Row {header} was read as the header, and the rows above it were skipped.")
    return _named_columns(names, cells, path, layout, separator, notes), gaps


def _has_row_names(rows: list[list[str]], width: int, separator: str, is_quoted: bool) -> bool:
    """Whether each row starts with a name that has no heading, as from R's write.table.

    Between commas, an extra field that is not quoted may be half of a number with a decimal comma.
    """
    has_extra_field = all(len(row) == width + 1 for row in rows)
    if not (has_extra_field and any(row[-1].strip() for row in rows)):
        return False
    are_counts = is_quoted and all(row[0].isdecimal() for row in rows)  # each append starts at 1
    are_distinct = len({row[0] for row in rows}) == len(rows)
    return are_counts or (are_distinct and (is_quoted or separator != ","))


def _body(
    rows: Rows, header: int, width: int, path: Path, separator: str | None
) -> tuple[pd.DataFrame, _Gaps]:
    """The rows below the header as columns of text. Each must have a field for each name."""
    empty_rows: list[int] = []
    blank_lines: list[int] = []
    batch: dict[int, list[str]] = {}
    blocks: list[pd.DataFrame] = []

    def store_batch() -> None:
        columns = {k: pd.array([row[k] for row in batch.values()], TEXT) for k in range(width)}
        blocks.append(pd.DataFrame(columns, np.fromiter(batch, int)))
        check_cells(sum(block.size for block in blocks), path.name)
        batch.clear()

    for number, row in itertools.dropwhile(lambda pair: pair[0] <= header, rows):
        if not "".join(row).strip():
            (empty_rows if len(row) >= width else blank_lines).append(number)
        elif len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
            raise InputError(
                f"Row {number} of {path.name} has {len(row)} fields, and the header in row "
                f"{header} has {width}. Complete or remove the row, put quotation marks "
                f"around a value that holds {separator!r}, or name another --separator."
            )
        else:
            batch[number] = row
            if len(batch) * width >= BATCH:
                store_batch()
    store_batch()
    return pd.concat(blocks), _Gaps(empty_rows, blank_lines)


def _find_header(rows: dict[int, list[str]], wanted: Sequence[str], separator: str | None) -> int:
    """The row that names the most wanted columns, unless it may be data under another header."""
    matches = {k: _count_wanted(rows[k], wanted) for k in itertools.islice(rows, HEADER_ROWS)}
    filled = {
        number: [tidy_text(cell) for cell in rows[number] if cell.strip()] for number in matches
    }
    best = max(matches, key=lambda number: (matches[number], len(filled[number])))
    is_only_best = sum(count == matches[best] for count in matches.values()) == 1
    if (
        matches[best]
        and is_only_best
        and not any(re.fullmatch(r"[-+0-9.,]+", c) for c in filled[best])
    ):
        return best
    # Otherwise only the first row that is about as full can be the header.
    enough = min(max(len(filled[best]) - 1, 2), len(filled[best]))
    first = next(number for number in matches if len(filled[number]) >= enough)
    if matches[first] == matches[best] > 0:
        return first
    known = {name.casefold() for name in filled[first]}
    absent = next(name for name in wanted if tidy_text(name).casefold() not in known)
    advice = f"These names are from row {first}. If the header is another row, use --header-row."
    if separator and len(filled[first]) == 1:
        advice = "If these are several columns, name what lies between them with --separator."
    raise NoHeader(f"{unknown('column', absent, filled[first])} {advice}")


def _count_wanted(names: Iterable[Any], wanted: Sequence[str]) -> int:
    """How many of the wanted names are among these."""
    ours, theirs = ({tidy_text(name).casefold() for name in some} for some in (names, wanted))
    return len(ours & theirs)


def _named_columns(
    names: list[str],
    cells: pd.DataFrame,
    path: Path | None,
    layout: Layout,
    separator: str | None,
    notes: list[str],
) -> Table:
    """The table without its unnamed columns, and with one of any that are the same throughout."""
    kept: list[int] = []
    for k, name in enumerate(names):
        if _UNNAMED.fullmatch(name):
            if cells[k].astype(str).str.strip().ne("").any():
                notes.append(f"Column {k + 1} has no name, and was left out.")
        elif not any(names[other] == name and cells[other].equals(cells[k]) for other in kept):
            kept.append(k)
    cells = cells[kept].set_axis(range(len(kept)), axis=1)
    return Table([names[k] for k in kept], cells, path, separator, layout.decimal, notes)


# Several files as one table


def read_several(
    sources: Sources, wanted: Sequence[str], layout: Layout, identifiers: Sequence[str]
) -> Table:
    """Read one table, or join the tables in a list of files and folders."""
    if isinstance(sources, list | tuple):
        given = [Path(source) for source in sources]
    elif isinstance(sources, str | Path) and Path(sources).is_dir():
        given = [Path(sources)]
    else:
        return read(sources, wanted, layout, identifiers)
    if len(given) == 1 and not given[0].is_dir():
        return read(given[0], wanted, layout, identifiers)
    notes: list[str] = []
    paths: list[Path] = []
    for source in given:
        paths += _tables_in(source, notes) if source.is_dir() else [source]
    if not 0 < len(paths) <= MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} tables to read, and there must be from 1 to {MAX_FILES:,}."
        )
    tables, empty, cells = [], [], 0
    seen: dict[str, Path] = {}
    for path in paths:
        try:
            tables.append(read(path, [x for x in wanted if x != FILE_COLUMN], layout, identifiers))
        except EmptyTable:  # as from a job that was killed
            empty.append(tidy_text(path.name))
            continue
        cells += tables[-1].cells.size
        check_cells(cells, "The joined table")
        if (digest := file_digest(path)) in seen:
            raise InputError(
                f"{path} is the same as {seen[digest]}, so its replicates would count twice. "
                "Remove one. If two jobs wrote them, those jobs used the same seed."
            )
        seen[digest] = path
    if not tables:
        raise InputError(f"There are no rows of data in {_listed(empty)}.")
    if empty:
        notes.append(
            f"Of the {len(paths):,} files, {len(empty):,} had no rows, so no replicate of theirs "
            f"is counted: {_listed(empty)}."
        )
    return _join(tables, list(seen.values()), notes)


def _listed(names: list[str]) -> str:
    return ", ".join([*names[:5], "…"] if len(names) > 5 else names)


def _tables_in(folder: Path, notes: list[str]) -> list[Path]:
    """The tables in a folder, apart from hidden files and Excel's ~$ lock files."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    paths = [path for path in entries if path.is_file() and _format_of(path)]
    if others := sorted(tidy_text(path.name) for path in {*entries} - {*paths}):
        notes.append(f"Entries of {folder.name or folder} that are not tables: {_listed(others)}.")
    return paths


def _join(tables: list[Table], paths: list[Path], notes: list[str]) -> Table:
    """Stack tables that have the same columns in any order, and add the column `file`."""
    first, blocks = tables[0], []
    codes: dict[str, Codes] = {}
    are_distinct = len({path.name for path in paths}) == len(paths)
    for table, path in zip(tables, paths, strict=True):
        for one, other in ((first, table), (table, first)):
            if absent := [name for name in one.names if not other.has(name)]:
                raise InputError(
                    f"{one.path} has a column '{absent[0]}', and {other.path} has none. Files that "
                    "are read together must have the same columns."
                )
        name = tidy_text(path.name if are_distinct else path)
        block = table.cells[[table.find(column) for column in first.names]]
        block = block.set_axis(range(len(first.names)), axis=1)
        block = block.set_axis([f"{row} of {name}" for row in block.index])
        blocks.append(block if first.has(FILE_COLUMN) else block.assign(new=name))
        notes += table.notes
        codes |= {name: codes.get(name, set()) | own for name, own in table.codes.items()}
    names = list(first.names) if first.has(FILE_COLUMN) else [*first.names, FILE_COLUMN]
    cells = pd.concat(blocks).set_axis(range(len(names)), axis=1)
    for k in range(len(first.names)):  # categories that differ between files have lost their order
        orders = [list(x[k].cat.categories) for x in blocks if x[k].dtype == "category"]
        if orders:
            labels = itertools.chain(*sorted(orders, key=len, reverse=True), cells[k].dropna())
            cells[k] = pd.Categorical(cells[k], list(dict.fromkeys(labels)))
    separator = ";" if any(table.separator == ";" for table in tables) else None
    notes = list(dict.fromkeys(notes))
    return Table(names, cells, None, separator, first.decimal, notes, paths, codes)


# The options that name a table's columns


def as_list(option: Any) -> list[Any]:
    """The values of an option that may be None, one value or several."""
    if isinstance(option, str) or not isinstance(option, Iterable):
        option = [option]
    return [value for value in option if value is not None]


def as_names(option: Any) -> list[str]:
    """The same values, as text."""
    return [str(name) for name in as_list(option)]


def command_line(command: str, sources: Sources, options: Mapping[str, Any]) -> str | None:
    """The shell command that repeats a call, or None if its table was a DataFrame."""
    if isinstance(sources, pd.DataFrame):
        return None
    words = ["study", command, *(Path(file).absolute().name for file in as_names(sources))]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            words.append(flag)
        elif value is not False and (text := ",".join(as_names(value))):
            words += [flag, text]
    return join_command(words)
