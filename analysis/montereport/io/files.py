"""Open and checksum the files of a results folder."""

import hashlib
import os
import shutil
import tempfile
import zlib
from pathlib import Path

import pyarrow as pa

# Checksums of result files, by which damage is found.


def checksums(folder: Path) -> dict[str, str]:
    """Of every table in a results folder."""
    tables = sorted(folder.rglob("*.parquet"))
    return {path.relative_to(folder).as_posix(): checksum(path) for path in tables}


def checksum(path: Path) -> str:
    if not path.is_file():
        return ""
    found = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            found = zlib.crc32(chunk, found)
    return f"{found:08x}"


# Open a file for Arrow, so that a later run can still replace or delete it.

CAN_REPLACE_OPEN_FILES = os.name != "nt"


def held(path: Path) -> pa.NativeFile:
    """It goes on reading what the file holds now. On Windows that takes a private copy."""
    if CAN_REPLACE_OPEN_FILES:
        return pa.OSFile(str(path))
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with what is returned)
    with path.open("rb") as file:
        shutil.copyfileobj(file, copy)
    return pa.PythonFile(copy, "r")


def mapped(path: Path) -> pa.NativeFile:
    """For a small file, of which little may be wanted."""
    if CAN_REPLACE_OPEN_FILES:
        return pa.memory_map(str(path))
    return pa.BufferReader(path.read_bytes())


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
