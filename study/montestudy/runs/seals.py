"""Know that a built-in study is up to date, without the seconds that importing it would take.

Such a study depends only on our own code and on libraries. So if those, the options and every
byte in its folder are as a finished run left them, that run would have nothing to do. The book
is sealed in the same way.
"""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from montereport.io.files import checksum
from montereport.io.system import PACKAGE, SOURCES

_OURS = Path(__file__).parent.parent, PACKAGE
_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
_SEAL, _LOCK = Path("store", "seal.json"), Path("store", "lock")


def write(folder: Path, description: str, options: object, said: list[str]) -> None:
    """`description` is that of the run's manifest, and `said` are its closing remarks."""
    with suppress(OSError):
        seal = {"code": code(), "options": repr(options), "files": _files(folder), "said": said}
        if description in (folder / "manifest.json").read_text(encoding="utf-8"):  # no later run's
            (folder / _SEAL).write_text(json.dumps(seal), encoding="utf-8")


def remarks(folder: Path, options: object) -> list[str] | None:
    """Those of the sealed run, or None if a run with these options may have something to do."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        seal = _read(folder)
        if (seal["code"], seal["options"]) == (code(), repr(options)):
            return seal["said"] if seal["files"] == _files(folder) else None
    return None


def is_of_this_code(folder: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        seal, name = _read(folder), "manifest.json"
        return (seal["code"], seal["files"][name]) == (code(), checksum(folder / name))
    return False


def behind_book(studies: Iterable[Path]) -> list[Any]:
    """All that a book is made from. A manifest holds the checksums of its tables."""
    records = [
        file for at in studies for file in (at / "manifest.json", *sorted(at.glob("store/*.json")))
    ]
    texts = (file for folder in (PACKAGE, SOURCES) for file in sorted(folder.rglob("*")))
    files = [*records, *(file for file in texts if file.suffix not in (".py", ".pyc"))]
    return [code(), *([file.name, checksum(file)] for file in files if file.is_file())]


def of_book(to: Path) -> list[Any]:
    """The book as it stands, and the stamps that say what each format was built from."""
    files = [*to.glob("book.*"), *to.glob("book/*"), *to.glob("_cache/book*.digest")]
    return [[file.name, checksum(file)] for file in sorted(files)]


@cache
def code() -> str:
    """Call it before a run, so that an edit made meanwhile does not pass for what ran."""
    found = hashlib.sha256(platform.python_version().encode())
    for library in _LIBRARIES:
        found.update(importlib.metadata.version(library).encode())
    for file in (file for package in _OURS for file in sorted(package.rglob("*.py"))):
        found.update(file.read_bytes())
    return found.hexdigest()


def _read(folder: Path) -> Any:
    return json.loads((folder / _SEAL).read_bytes())


def _files(folder: Path) -> dict[str, str]:
    files = {file.relative_to(folder): file for file in folder.rglob("*") if file.is_file()}
    return {at.as_posix(): checksum(file) for at, file in files.items() if at not in (_SEAL, _LOCK)}
