"""Open, replace and checksum the files of a results folder."""

import hashlib
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

CAN_REPLACE_OPEN_FILES = sys.platform != "win32"
WAIT_SECONDS = 3.0  # for another program to close a file
_IN_USE = (5, 32)  # Windows' codes for "access denied" and "sharing violation"


def open_snapshot(path: Path) -> pa.NativeFile:
    """Open a file so that a later run can replace or delete it, without changing what is read.

    On Windows that takes a private copy.
    """
    if CAN_REPLACE_OPEN_FILES:
        return pa.OSFile(str(path))
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with what is returned)
    with path.open("rb") as file:
        shutil.copyfileobj(file, copy)
    return pa.PythonFile(copy, "r")


def mapped(path: Path) -> pa.NativeFile:
    """Open a small file, of which little may be read, so that a later run can replace it."""
    if CAN_REPLACE_OPEN_FILES:
        return pa.memory_map(str(path))
    return pa.BufferReader(path.read_bytes())


def replace(new: Path, old: Path) -> None:
    """Move a file or a folder into place, in one step."""
    _when_closed(old, new.replace, old)


def remove(path: Path) -> None:
    """Delete a file, if it is there."""
    _when_closed(path, path.unlink, True)


def check_replaceable(path: Path) -> None:
    """Raise the `OSError` now that replacing or deleting a file would."""
    if sys.platform == "win32" and path.exists():
        import _winapi

        alone = str(path), _winapi.GENERIC_WRITE, 0, _winapi.NULL, _winapi.OPEN_EXISTING, 0, 0
        _when_closed(path, lambda: _winapi.CloseHandle(_winapi.CreateFile(*alone)))


def _when_closed(path: Path, change: Callable[..., object], *arguments: Any) -> None:
    """Windows changes no file that is open, and its virus scanner opens each for a moment."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            change(*arguments)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if time.monotonic() > deadline:
                cause = f"{path.name} is open in another program, or is read-only"
                raise PermissionError(error.errno, cause) from None
        time.sleep(0.05)


def checksums(folder: Path) -> dict[str, str]:
    """The checksum of every table in a results folder, by its relative path."""
    tables = sorted(folder.rglob("*.parquet"))
    return {path.relative_to(folder).as_posix(): checksum(path) for path in tables}


def checksum(path: Path) -> str:
    """A quick CRC-32 that detects damage, or "" if there is no such file."""
    if not path.is_file():
        return ""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"


def file_digest(path: str | Path) -> str:
    """A SHA-256 digest that identifies the contents of a file."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
