"""Read a user's table from a file, several files, a folder or a DataFrame.

A file is either read as its author meant it, or refused with a message that names the row, the
value and the remedy. Whatever is decided for the user goes into the table's notes.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from montereport.io.files import file_digest
from montestudy.declare.checks import whole
from montestudy.declare.source import join_command
from montestudy.errors import InputError, unknown
from montestudy.imported import formats
from montestudy.imported.formats import HEADER_ROWS, Rows, check_cells
from montestudy.imported.table import TEXT, Table, tidy_text

Sources: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")  # which may also be compressed
MEGABYTES = (
    dict.fromkeys(TEXT_SUFFIXES, 100) | {".xlsx": 20} | dict.fromkeys(formats.TYPED_SUFFIXES, 1000)
)
MAX_FILES = 20_000
FILE_COLUMN = "file"  # in a joined table, it says which file a row came from
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # by R and pandas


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


# One file or DataFrame


def read(source: str | Path | pd.DataFrame, wanted: Sequence[str], layout: Layout) -> Table:
    """Read one table. `wanted` names some columns, by which the header and sheet are found."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, None, layout)
    if not isinstance(source, str | Path):
        raise InputError(
            f"A table must be a file's path or a DataFrame, not a {type(source).__name__}."
        )
    path = Path(source)
    if not (file_format := _format_of(path)):
        raise InputError(
            f"Cannot read {path}: its name must end in {', '.join(MEGABYTES)}. A text file may "
            f"also be compressed, with a name such as results.csv.gz: {', '.join(formats.OPENERS)}."
        )
    try:
        if path.stat().st_size > MEGABYTES[file_format] * 1e6:
            advice = "" if file_format in formats.TYPED_SUFFIXES else " Save it as parquet."
            raise InputError(f"{path} is over the limit of {MEGABYTES[file_format]} MB.{advice}")
        if file_format in formats.TYPED_SUFFIXES:
            return _from_frame(
                formats.read_frame(path, MEGABYTES[file_format], layout.sheet), path, layout
            )
        if file_format == ".xlsx":
            return _from_workbook(path, wanted, layout)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    if (suffix := path.suffix.lower()) != file_format:
        content = formats.decompress(content, suffix, MEGABYTES[file_format], path.name)
    return _from_text(content, path, wanted, layout)


def _format_of(path: Path) -> str | None:
    """The suffix that gives a file's format, or None if that format is unknown."""
    suffix = path.suffix.lower()
    if suffix in formats.OPENERS:
        return inner if (inner := Path(path.stem).suffix.lower()) in TEXT_SUFFIXES else None
    return suffix if suffix in MEGABYTES else None


def _from_frame(frame: pd.DataFrame, path: Path | None, layout: Layout) -> Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    cells = frame.set_axis(range(1, len(frame) + 1)).infer_objects()
    return _named_columns([*map(tidy_text, frame.columns)], cells, path, layout, None, [])


def _from_workbook(path: Path, wanted: Sequence[str], layout: Layout) -> Table:
    sheets = formats.read_workbook(path, layout.sheet, layout.decimal or ".")
    matches = {
        name: max(_count_wanted(rows, wanted).values()) for name, rows in sheets.items() if rows
    }
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"Name a sheet of {path.name} with --sheet: {', '.join(best)}.")
    table = _from_rows(sheets[best[0]] if best else {}, path, wanted, layout)
    if len(matches) > 1:
        table.notes.append(f"The sheet '{best[0]}' was read.")
    return table


def _from_text(content: bytes, path: Path, wanted: Sequence[str], layout: Layout) -> Table:
    text = formats.decode(content, path, layout.encoding or "utf-8")
    # Blank the lines above the header, which need not be valid CSV, and keep the row numbers.
    skipped = min((layout.header_row or 1) - 1, len(text))
    text = "\n" * skipped + "".join(text.split("\n", skipped)[skipped:])
    if not text.strip():
        start = f" from row {layout.header_row} on" if skipped else ""
        raise InputError(f"{path.name} is empty{start}.")
    separator = formats.find_separator(text, wanted, layout.separator)
    rows = formats.split_text(text, separator, path.name)
    # An extra first field may be a row name. Between commas it may instead be half of a number
    # with a decimal comma, unless it is quoted as R quotes its row names.
    may_name_rows = separator != "," or text.rstrip().rpartition("\n")[2].startswith('"')
    return _from_rows(rows, path, wanted, layout, separator, may_name_rows)


def _from_rows(
    rows: Rows,
    path: Path,
    wanted: Sequence[str],
    layout: Layout,
    separator: str | None = None,
    may_name_rows: bool = False,
) -> Table:
    """Find the header, and check that each row below it has a field for each name."""
    if not rows:
        raise InputError(f"{path.name} is empty.")
    header = layout.header_row or _find_header(rows, wanted, separator)
    if header not in rows:
        raise InputError(f"Row {header} of {path.name} is empty, so it cannot be the header.")
    names = [tidy_text(cell) for cell in rows[header]]
    body = {number: row for number, row in rows.items() if number > header}
    has_extra_field = all(len(row) == len(names) + 1 for row in body.values())
    if may_name_rows and has_extra_field and any(row[-1].strip() for row in body.values()):
        first_fields = {row[0] for row in body.values()}
        if len(first_fields) == len(body):  # R's write.table gives the row names no heading
            names = ["", *names]
    while len(names) > 1 and not names[-1] and separator:
        names.pop()
    for number, row in body.items():
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise InputError(
                f"Row {number} of {path.name} has {len(row)} fields, and the header in row "
                f"{header} has {len(names)}. Complete or remove the row, put quotation marks "
                f"around a value that holds {separator!r}, or name another --separator."
            )
    columns = {k: pd.array([row[k] for row in body.values()], TEXT) for k in range(len(names))}
    notes = []
    if header > min(rows):
        notes.append(f"Row {header} was read as the header, and the rows above it were skipped.")
    return _named_columns(names, pd.DataFrame(columns, list(body)), path, layout, separator, notes)


def _find_header(rows: Rows, wanted: Sequence[str], separator: str | None) -> int:
    """The row that names the most wanted columns, unless it may be data under another header."""
    matches = _count_wanted(rows, wanted)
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
    raise InputError(f"{unknown('column', absent, filled[first])} {advice}")


def _count_wanted(rows: Rows, wanted: Sequence[str]) -> dict[int, int]:
    """How many of the wanted names each of the first rows holds."""
    names = {tidy_text(name).casefold() for name in wanted}
    top = itertools.islice(rows.items(), HEADER_ROWS)
    return {
        number: len(names & {tidy_text(cell).casefold() for cell in row}) for number, row in top
    }


def _named_columns(
    names: list[str],
    cells: pd.DataFrame,
    path: Path | None,
    layout: Layout,
    separator: str | None,
    notes: list[str],
) -> Table:
    """The table without its unnamed columns, which hold row names or nothing."""
    kept = [k for k, name in enumerate(names) if not _UNNAMED.fullmatch(name)]
    for k in range(len(names)):
        if k not in kept and cells.iloc[:, k].astype(str).str.strip().ne("").any():
            notes.append(f"Column {k + 1} has no name, and was left out.")
    cells = cells.iloc[:, kept].set_axis(range(len(kept)), axis=1).dropna(how="all")
    table = Table([names[k] for k in kept], cells, path, separator, layout.decimal, notes)
    if not len(cells):
        raise InputError(f"There are no rows of data in {table.title}.")
    return table


# Several files as one table


def read_several(sources: Sources, wanted: Sequence[str], layout: Layout) -> Table:
    """Read one table, or join the tables in a list of files and folders."""
    if isinstance(sources, list | tuple):
        given = [Path(source) for source in sources]
    elif isinstance(sources, str | Path) and Path(sources).is_dir():
        given = [Path(sources)]
    else:
        return read(sources, wanted, layout)
    if len(given) == 1 and not given[0].is_dir():
        return read(given[0], wanted, layout)
    notes: list[str] = []
    paths: list[Path] = []
    for source in given:
        paths += _tables_in(source, notes) if source.is_dir() else [source]
    if not 0 < len(paths) <= MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} tables to read, and there must be from 1 to {MAX_FILES:,}."
        )
    tables, cells = [], 0
    seen: dict[str, Path] = {}
    for path in paths:
        tables.append(read(path, [name for name in wanted if name != FILE_COLUMN], layout))
        cells += tables[-1].cells.size
        check_cells(cells, "The joined table")
        if (digest := file_digest(path)) in seen:
            raise InputError(
                f"{path} is the same as {seen[digest]}, so its replicates would count twice. "
                "Remove one. If two jobs wrote them, those jobs used the same seed."
            )
        seen[digest] = path
    return _join(tables, paths, notes)


def _tables_in(folder: Path, notes: list[str]) -> list[Path]:
    """The tables in a folder, apart from hidden files and Excel's ~$ lock files."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    paths = [path for path in entries if path.is_file() and _format_of(path)]
    if others := sorted(tidy_text(path.name) for path in {*entries} - {*paths}):
        listed = ", ".join(others[:5])
        if len(others) > 5:
            listed += ", …"
        notes.append(f"Entries of {folder.name or folder} that are not tables: {listed}.")
    return paths


def _join(tables: list[Table], paths: list[Path], notes: list[str]) -> Table:
    """Stack tables that have the same columns in any order, and add the column `file`."""
    first, blocks = tables[0], []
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
    names = list(first.names) if first.has(FILE_COLUMN) else [*first.names, FILE_COLUMN]
    cells = pd.concat(blocks).set_axis(range(len(names)), axis=1)
    separator = ";" if any(table.separator == ";" for table in tables) else None
    return Table(names, cells, None, separator, first.decimal, list(dict.fromkeys(notes)), paths)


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
