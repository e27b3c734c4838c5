"""Find R, and ask it questions in a process of its own."""

import importlib.util
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from montestudy.errors import InputError

PACKAGE = "R package "  # starts the name under which a package's version is recorded
_HOW = (
    "With conda: conda install -c conda-forge r-base rpy2. Or install R from r-project.org, put it "
    'on PATH or name its folder in R_HOME, and then: pip install ".[r]" in a clone.'
)
_VERSIONS = """
found <- installed.packages(noCache = TRUE)
found <- found[!duplicated(rownames(found)), ]
cat(format(getRversion()), paste(rownames(found), found[, "Version"]), sep = "\\n")
"""


@cache
def home() -> Path:
    """R_HOME if it is set, or else that of the R beside this Python, or of the one on PATH."""
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    folder = os.environ.get("R_HOME")
    if not folder and (program := shutil.which("R", path=places)):
        folder = subprocess.run([program, "RHOME"], capture_output=True, text=True).stdout.strip()
    if not (folder and shutil.which("Rscript", path=Path(folder, "bin"))):
        raise InputError(f"A method in R needs R, which was not found. {_HOW}")
    if importlib.util.find_spec("rpy2") is None:
        raise InputError(f"A method in R needs rpy2, which is not installed. {_HOW}")
    return Path(folder)


def ask(*arguments: str | Path) -> list[str]:
    """The lines that Rscript prints."""
    command = [home() / "bin" / "Rscript", "--no-echo", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        lines = done.stderr.partition("Calls:")[0].replace("Execution halted", "").strip()
        raise InputError(f"R cannot read this: {lines}")
    return done.stdout.splitlines()


def is_of_r(library: str) -> bool:
    return library == "R" or library.startswith(PACKAGE)


def version(library: str) -> str:
    try:
        return _versions().get(library, "none")
    except InputError:
        return "none"


@cache
def _versions() -> dict[str, str]:
    own, *packages = ask("-e", _VERSIONS.strip().replace("\n", "; "))
    return {"R": own} | {PACKAGE + name: number for name, number in map(str.split, packages)}
