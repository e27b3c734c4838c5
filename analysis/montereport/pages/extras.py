"""Where a figure of the book leaves what its web edition adds."""

import hashlib

FOLDER = "plates"  # beside the chapter that `study report` is executing


def key(svg: str) -> str:
    """The stem of the files that belong to a figure."""
    return hashlib.sha256("".join(svg.split()).encode()).hexdigest()[:16]
