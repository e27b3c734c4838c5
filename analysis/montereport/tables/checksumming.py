"""Checksums of result files, by which damage is found."""

import zlib
from pathlib import Path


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
