"""Open a file for Arrow, so that a later run can still replace or delete it."""

import os
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa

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
