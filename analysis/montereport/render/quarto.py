"""Start Quarto, without an activated environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from montereport.errors import RenderError

# conda-forge's Quarto finds its tools only through variables that activation would set.
_CONDA = {
    "QUARTO_DENO": "bin/deno",
    "QUARTO_PANDOC": "bin/pandoc",
    "QUARTO_ESBUILD": "bin/esbuild",
    "QUARTO_TYPST": "bin/typst",
    "QUARTO_DART_SASS": "bin/sass",
    "QUARTO_SHARE_PATH": "share/quarto",
    "QUARTO_CONDA_PREFIX": "",
    **dict.fromkeys(["QUARTO_DENO_DOM", "DENO_DOM_PLUGIN"], "lib/deno_dom"),
}


def find() -> Path:
    """QUARTO_PATH if it is set, or else the Quarto beside this Python, or the one on PATH."""
    chosen = os.environ.get("QUARTO_PATH")
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if found := shutil.which(chosen or "quarto", path=places):
        return Path(found).resolve()
    raise RenderError(
        f"Quarto was not found {f'at QUARTO_PATH={chosen}' if chosen else 'on PATH'}, and reports "
        "need it. Install version 1.9 or later from quarto.org or conda-forge. Results are kept."
    )


def require_recent(folder: Path) -> None:
    """An earlier Quarto cannot make a book with Typst, and does not say so."""
    found = call(folder, "--version").strip()
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < (1, 9):
        raise RenderError(f"The book needs Quarto 1.9 or later, and {find()} is {found}.")


def render(folder: Path, *arguments: str) -> None:
    log = call(folder, "render", *arguments)
    if lost := re.findall("Unable to resolve crossref.*|citation .* not found", log):
        raise RenderError("Quarto failed:\n" + "\n".join(lost))


def call(folder: Path, *arguments: str) -> str:
    quarto = find()
    environment = os.environ | {"QUARTO_PYTHON": sys.executable, "NO_COLOR": "1"}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
    environment["JUPYTER_PREFER_ENV_PATH"] = "1"  # or a kernel of another project would be taken
    prefix = quarto.parent.parent
    if (prefix / "etc/conda/activate.d/quarto.sh").exists():
        library = ".dylib" if sys.platform == "darwin" else ".so"
        for name, place in _CONDA.items():
            environment[name] = str(prefix / place) + (library if "DOM" in name else "")
    done = subprocess.run(
        [quarto, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    log = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout)
    if done.returncode:
        lines = [line for line in log.strip().splitlines() if not line.startswith("    at ")]
        raise RenderError("Quarto failed:\n" + "\n".join(lines[-40:]))  # less its own call stack
    return log
