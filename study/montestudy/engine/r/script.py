"""Read an R file without running it: its functions, and the files and packages that it names."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from montestudy.declare.fingerprint import digest
from montestudy.engine.r import installation
from montestudy.errors import InputError


class Statement(NamedTuple):
    """One at the top level of a file."""

    file: str
    first: int  # its lines, counted from 1
    last: int
    sets: str  # the variable that it assigns to, if it is an assignment
    words: list[str]  # the names and texts in it


@dataclass(frozen=True)
class Script:
    """An R file as it was read. It holds all the code, so a worker needs no file."""

    path: str
    texts: dict[str, str]  # by path, with the file's own first
    sourced: dict[str, str]  # the path behind each name that it gives to `source`
    functions: dict[str, list[str]]  # the arguments of each. One with a default ends in `=`
    packages: list[str]  # that it names
    libraries: list[str]  # R, those packages and what they need
    literals: list[str]  # the texts in its code, which may name files or environment variables
    digest: str  # ignores comments and layout
    statements: list[Statement]

    @property
    def reads_variables(self) -> bool:
        return any("getenv" in text for text in self.texts.values())

    def lines_used(self, function: str) -> dict[str, set[int]]:
        """For each file, the lines that a function needs, from 0, with the comments above them.

        That leaves out assignments to names that it never reaches. `coef` reaches `coef.mine`.
        """
        kept, names = list[Statement](), {function, ""}
        while len(kept) < len(needed := [x for x in self.statements if _is_among(x.sets, names)]):
            kept = needed
            names.update(word for statement in kept for word in statement.words)
        lines: dict[str, set[int]] = {file: set() for file in self.texts}
        ends = dict.fromkeys(self.texts, 0)
        for statement in self.statements:
            file = statement.file
            if statement in kept:
                lines[file].update(range(min(ends[file], statement.first - 1), statement.last))
            ends[file] = statement.last
        return lines

    def is_edited(self) -> bool:
        return any(_text(Path(path)) != text for path, text in self.texts.items())


def read_script(path: Path) -> Script:
    texts = {str(path): _text(path)}
    by_kind: dict[str, list[list[str]]] = {}
    for line in installation.ask(Path(__file__).with_name("survey.R"), path):
        kind, *fields = line.split("\t")
        by_kind.setdefault(kind, []).append(fields)
    sourced: dict[str, str] = {}
    for name, file in by_kind.get("source", ()):
        if sourced.setdefault(name, file) != file:
            raise InputError(
                f'In the code of {path.name}, source("{name}") means both {sourced[name]} and '
                f"{file}. Rename one of them."
            )
    return Script(
        str(path),
        texts | {file: _text(Path(file)) for file in sourced.values()},
        sourced,
        {name: [*filter(None, arguments)] for name, *arguments in by_kind.get("function", ())},
        [name for (name,) in by_kind.get("package", ())],
        ["R", *(installation.PACKAGE + name for (name,) in by_kind.get("uses", ()))],
        sorted({text for fields in by_kind.get("text", ()) for text in fields}),
        digest(by_kind.get("code")),
        [
            Statement(file if file in sourced.values() else str(path), int(a), int(b), sets, words)
            for file, a, b, sets, *words in by_kind.get("statement", ())
        ],
    )


def _is_among(name: str, names: set[str]) -> bool:
    return name in names or any(name[:k] in names for k in range(1, len(name)) if name[k] == ".")


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
