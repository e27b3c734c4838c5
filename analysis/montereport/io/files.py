"""Open and checksum the files of a results folder."""

import hashlib
import os
import shutil
import tempfile
import zlib
from pathlib import Path

import pyarrow as pa

CAN_REPLACE_OPEN_FILES = os.name != "nt"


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
