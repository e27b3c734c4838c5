"""Find R, and ask it questions in a process of its own."""

import os
import shutil
import subprocess
import sys
from functools import cache, lru_cache
from pathlib import Path

from montestudy.errors import InputError

PACKAGE = "R package "  # starts the name under which a package's version is recorded
_HOW = (
    "With conda: conda install -c conda-forge r-base. Or install R from r-project.org, and put it "
    "on PATH or name its folder in R_HOME."
)
_THREADED = ("OMP", "OPENBLAS", "MKL", "BLIS", "R_DATATABLE", "RCPP_PARALLEL")
_FIXED = {f"{name}_NUM_THREADS": "1" for name in _THREADED} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "LANG": "C",
    "LANGUAGE": "en",
    "LC_COLLATE": "C",
    "LC_CTYPE": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TZ": "UTC",
}
_REMOVED = ("LC_", "_R_", "R_DEFAULT_", "R_SCRIPT_", "R_TESTS", "R_ICU_", "R_KEEP_", "MC_CORES")
_VERSIONS = """
installed <- installed.packages(noCache = TRUE)
installed <- installed[!duplicated(rownames(installed)), ]
cat(format(getRversion()), paste(rownames(installed), installed[, "Version"]), sep = "\\n")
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
    return Path(folder)


def command(*arguments: str | Path) -> list[str | Path]:
    """R reads no `.Rprofile`, `.Renviron` or `.RData`, since those differ between machines."""
    return [home() / "bin" / "Rscript", "--vanilla", *arguments]


def environment() -> dict[str, str]:
    """This process's variables, with the same locale, time zone and threads on every machine."""
    return {name: x for name, x in os.environ.items() if is_passed_on(name)} | _FIXED


def is_passed_on(variable: str) -> bool:
    return variable not in _FIXED and not variable.startswith(_REMOVED)


def ask(*arguments: str | Path) -> list[str]:
    """The lines that Rscript prints."""
    done = subprocess.run(
        command(*arguments),
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        lines = done.stderr.partition("Calls:")[0].replace("Execution halted", "").strip()
        raise InputError(f"R cannot read this: {lines}")
    return done.stdout.removesuffix("\n").split("\n")  # `splitlines` would split within texts


def is_of_r(library: str) -> bool:
    return library == "R" or library.startswith(PACKAGE)


def version(library: str) -> str:
    try:
        return _versions().get(library, "none")
    except InputError:
        return "none"


def _versions() -> dict[str, str]:
    """Each run starts R afresh, so a package that was installed since the last one counts."""
    folders = _libraries(*map(os.environ.get, ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE")))
    return _installed(*((x, x.stat().st_mtime_ns) for x in folders if x.is_dir()))


@cache
def _libraries(*variables: str | None) -> list[Path]:
    """Also the user's own, which R makes when it first installs a package there."""
    return list(map(Path, ask("-e", "writeLines(c(.libPaths(), Sys.getenv('R_LIBS_USER')))")))


@lru_cache(maxsize=1)
def _installed(*libraries: tuple[Path, int]) -> dict[str, str]:
    own, *packages = ask("-e", _VERSIONS.strip().replace("\n", "; "))
    return {"R": own} | {PACKAGE + name: number for name, number in map(str.split, packages)}
