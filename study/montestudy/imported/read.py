"""Read a user's table from a file, several files, a folder or a DataFrame."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from montereport.io.files import file_digest
from montestudy.declare.study import whole
from montestudy.errors import InputError, unknown
from montestudy.imported import formats
from montestudy.imported import formats as split
from montestudy.imported.formats import TOP, Rows, check_cells
from montestudy.imported.table import TEXT, Table, tidy

# Read one file of any known format, or take a DataFrame. docs/tables.md states the rules.

TEXTS = (".csv", ".tsv", ".txt")  # which may also be compressed
MEGABYTES = dict.fromkeys(TEXTS, 100) | {".xlsx": 20} | dict.fromkeys(formats.SUFFIXES, 1000)
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # by R and pandas


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. None leaves it to be detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not '{self.decimal}'.")
        if self.header_row is not None:
            whole("The header row", self.header_row, 1)


def read(source: str | Path | pd.DataFrame, wanted: Sequence[str], layout: Layout) -> Table:
    """`wanted` names some columns, by which the header and the sheet are recognised."""
    if isinstance(source, pd.DataFrame):
        return _of_frame(source, None, layout)
    if not isinstance(source, str | Path):
        raise InputError(f"A table is a file's path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source)
    if not (kind := kind_of(path)):
        raise InputError(
            f"Cannot read {path}: a table's name ends in {', '.join(MEGABYTES)}, and that of a "
            f"text file may go on with {', '.join(formats.OPENERS)}."
        )
    try:
        if path.stat().st_size > MEGABYTES[kind] * 1e6:
            advice = "" if kind in formats.SUFFIXES else " Save it as parquet."
            raise InputError(f"{path} is over the limit of {MEGABYTES[kind]} MB.{advice}")
        if kind in formats.SUFFIXES:
            return _of_frame(formats.frame_of(path, MEGABYTES[kind], layout.sheet), path, layout)
        if kind == ".xlsx":
            return _of_workbook(path, wanted, layout)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    if (suffix := path.suffix.lower()) != kind:
        content = formats.expanded(content, suffix, MEGABYTES[kind], path.name)
    return _of_text(content, path, wanted, layout)


def kind_of(path: Path) -> str | None:
    """The suffix that gives a file's format, if that is one of ours."""
    suffix = path.suffix.lower()
    if suffix in formats.OPENERS:
        return inner if (inner := Path(path.stem).suffix.lower()) in TEXTS else None
    return suffix if suffix in MEGABYTES else None


def _of_frame(frame: pd.DataFrame, path: Path | None, layout: Layout) -> Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    cells = frame.set_axis(range(1, len(frame) + 1)).infer_objects()
    return _checked([*map(tidy, frame.columns)], cells, path, layout, None, [])


def _of_workbook(path: Path, wanted: Sequence[str], layout: Layout) -> Table:
    sheets = split.of_workbook(path, layout.sheet, layout.decimal or ".")
    hits = {name: max(_hits(rows, wanted).values()) for name, rows in sheets.items() if rows}
    best = [name for name in hits if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise InputError(f"Name a sheet of {path.name} with --sheet: {', '.join(best)}.")
    table = _of_rows(sheets[best[0]] if best else {}, path, wanted, layout)
    if len(hits) > 1:
        table.notes.append(f"The sheet '{best[0]}' was read.")
    return table


def _of_text(content: bytes, path: Path, wanted: Sequence[str], layout: Layout) -> Table:
    text = split.decode(content, path, layout.encoding or "utf-8")
    skipped = min((layout.header_row or 1) - 1, len(text))
    text = "\n" * skipped + "".join(text.split("\n", skipped)[skipped:])
    if not text.strip():
        start = f" from row {layout.header_row} on" if skipped else ""
        raise InputError(f"{path.name} is empty{start}.")
    separator = split.separator_of(text, wanted, layout.separator)
    rows = split.of_text(text, separator, path.name)
    # With commas, an extra field may be half of a number. R quotes its row names.
    may_name_rows = separator != "," or text.rstrip().rpartition("\n")[2].startswith('"')
    return _of_rows(rows, path, wanted, layout, separator, may_name_rows)


def _of_rows(
    rows: Rows,
    path: Path,
    wanted: Sequence[str],
    layout: Layout,
    separator: str | None = None,
    may_name_rows: bool = False,
) -> Table:
    if not rows:
        raise InputError(f"{path.name} is empty.")
    top = layout.header_row or _header(rows, wanted, separator)
    if top not in rows:
        raise InputError(f"Row {top} of {path.name} is empty, so it cannot be the header.")
    names = [tidy(cell) for cell in rows[top]]
    body = {number: row for number, row in rows.items() if number > top}
    one_more = all(len(row) == len(names) + 1 for row in body.values())
    if may_name_rows and one_more and any(row[-1].strip() for row in body.values()):
        names = ["", *names] if len({row[0] for row in body.values()}) == len(body) else names
    while len(names) > 1 and not names[-1] and separator:
        names.pop()
    for number, row in body.items():
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise InputError(
                f"Row {number} of {path.name} has {len(row)} fields, and the header in row {top} "
                f"has {len(names)}. Complete or remove the row, put quotation marks around a "
                f"value that holds {separator!r}, or name another --separator."
            )
    columns = {k: pd.array([row[k] for row in body.values()], TEXT) for k in range(len(names))}
    notes = [f"Row {top} was read as the header, and the rows above it were skipped."]
    notes = notes if top > min(rows) else []
    return _checked(names, pd.DataFrame(columns, list(body)), path, layout, separator, notes)


def _header(rows: Rows, wanted: Sequence[str], separator: str | None) -> int:
    """The row that names the most wanted columns, unless it may be data under another header."""
    hits = _hits(rows, wanted)
    filled = {number: [tidy(cell) for cell in rows[number] if cell.strip()] for number in hits}
    best = max(hits, key=lambda number: (hits[number], len(filled[number])))
    alone = sum(count == hits[best] for count in hits.values()) == 1
    if hits[best] and alone and not any(re.fullmatch(r"[-+0-9.,]+", c) for c in filled[best]):
        return best
    enough = min(max(len(filled[best]) - 1, 2), len(filled[best]))
    first = next(number for number in hits if len(filled[number]) >= enough)
    if hits[first] == hits[best] > 0:
        return first
    known = {name.casefold() for name in filled[first]}
    absent = next(name for name in wanted if tidy(name).casefold() not in known)
    advice = f"That is row {first}. If the names are in another, give it with --header-row."
    if separator and len(filled[first]) == 1:
        advice = "If these are several columns, name what lies between them with --separator."
    raise InputError(f"{unknown('column', absent, filled[first])} {advice}")


def _hits(rows: Rows, wanted: Sequence[str]) -> dict[int, int]:
    names = {tidy(name).casefold() for name in wanted}
    top = itertools.islice(rows.items(), TOP)
    return {number: len(names & {tidy(cell).casefold() for cell in row}) for number, row in top}


def _checked(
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


# Read several files, or a folder of them, as one table.

MAX_FILES = 20_000
FILE = "file"  # the column that says where a row came from

Sources: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path]


def read_several(sources: Sources, wanted: Sequence[str], layout: Layout) -> Table:
    if isinstance(sources, list | tuple):
        given = [Path(source) for source in sources]
    elif isinstance(sources, str | Path) and Path(sources).is_dir():
        given = [Path(sources)]
    else:
        return read(sources, wanted, layout)
    if len(given) == 1 and not given[0].is_dir():
        return read(given[0], wanted, layout)
    notes: list[str] = []
    paths = [path for each in given for path in (_listed(each, notes) if each.is_dir() else [each])]
    if not 0 < len(paths) <= MAX_FILES:
        raise InputError(f"There are {len(paths):,} tables, and there must be 1 to {MAX_FILES:,}.")
    tables, cells = [], 0
    seen: dict[str, Path] = {}
    for path in paths:
        tables.append(read(path, [name for name in wanted if name != FILE], layout))
        check_cells(cells := cells + tables[-1].cells.size, "The joined table")
        if (content := file_digest(path)) in seen:
            raise InputError(
                f"{path} is the same as {seen[content]}, so its replicates would count twice. "
                "Remove one. If they are two jobs, those had the same seed."
            )
        seen[content] = path
    return _joined(tables, paths, notes)


def _listed(folder: Path, notes: list[str]) -> list[Path]:
    """Hidden files, and the ~$ files that Excel keeps beside an open workbook, are passed over."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    paths = [path for path in entries if path.is_file() and kind_of(path)]
    if others := sorted(tidy(path.name) for path in {*entries} - {*paths}):
        listed = ", ".join(others[:5]) + ", …" * (len(others) > 5)
        notes.append(f"Entries of {folder.name or folder} that are not tables: {listed}.")
    return paths


def _joined(tables: list[Table], paths: list[Path], notes: list[str]) -> Table:
    first, blocks = tables[0], []
    are_distinct = len({path.name for path in paths}) == len(paths)
    for table, path in zip(tables, paths, strict=True):
        for one, other in ((first, table), (table, first)):
            if absent := [name for name in one.names if not other.has(name)]:
                raise InputError(
                    f"{one.path} has a column '{absent[0]}', and {other.path} has none. Files that "
                    "are read together must have the same columns."
                )
        name = tidy(path.name if are_distinct else path)
        block = table.cells[[table.find(column) for column in first.names]]
        block = block.set_axis(range(len(first.names)), axis=1)
        block = block.set_axis([f"{row} of {name}" for row in block.index])
        blocks.append(block if first.has(FILE) else block.assign(new=name))
        notes += table.notes
    names = [*first.names, FILE][: blocks[0].shape[1]]
    cells = pd.concat(blocks).set_axis(range(len(names)), axis=1)
    separator = ";" if any(table.separator == ";" for table in tables) else None
    return Table(names, cells, None, separator, first.decimal, list(dict.fromkeys(notes)), paths)
