"""Find Quarto and run it, whether or not its conda environment is activated."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from montereport.errors import RenderError
from montereport.present import fonts

OLDEST_VERSION = (1, 9)  # an earlier Quarto cannot make a book with Typst, and does not say so


def find() -> Path:
    """QUARTO_PATH if it is set, or else the Quarto beside this Python, or the one on PATH."""
    chosen, beside_python = os.environ.get("QUARTO_PATH"), Path(sys.executable).parent
    names, folders = ["quarto"], [beside_python]
    if sys.platform == "win32":
        names = ["quarto.exe", "quarto.cmd"]
        folders += [beside_python / "Library" / "bin", beside_python / "Scripts"]
    for folder in (*map(str, folders), os.environ.get("PATH", "")):
        for name in [chosen] if chosen else names:
            if program := shutil.which(name, path=folder):
                return Path(program).resolve()
    raise RenderError(
        f"Quarto was not found {f'at QUARTO_PATH={chosen}' if chosen else 'on PATH'}, and reports "
        "need it. Install version 1.9 or later from quarto.org or conda-forge. Results are kept."
    )


def require_recent(folder: Path) -> None:
    """Refuse a Quarto that is too old to make the book."""
    version = call(folder, "--version").strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
        raise RenderError(f"The book needs Quarto 1.9 or later, and {find()} is {version}.")


def write_source(path: Path, content: str) -> None:
    """Write a file for Quarto or a browser to read, with the same bytes on every system."""
    path.write_text(content, encoding="utf-8", newline="\n")


def render(folder: Path, *arguments: str) -> None:
    """Run `quarto render`. A broken cross-reference or citation is an error too."""
    log = call(folder, "render", *arguments)
    if broken := re.findall("Unable to resolve crossref.*|citation .* not found", log):
        raise RenderError("Quarto failed:\n" + "\n".join(broken))


def call(folder: Path, *arguments: str) -> str:
    """Run Quarto in a folder, and return what it prints."""
    program = find()
    variables = {
        "QUARTO_PYTHON": sys.executable,
        "JUPYTER_PREFER_ENV_PATH": "1",  # or a kernel of another project would be taken
        "PYTHONUTF8": "1",
        "PYDEVD_DISABLE_FILE_VALIDATION": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "NO_COLOR": "1",
    }
    font_paths = filter(None, [os.environ.get("TYPST_FONT_PATHS"), str(fonts.FOLDER)])
    variables["TYPST_FONT_PATHS"] = os.pathsep.join(font_paths)
    process = subprocess.run(
        [program, *arguments],
        cwd=folder,
        env={**os.environ, **variables, **_conda_variables(program)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    log = re.sub(r"\x1b\[[0-9;]*m", "", process.stdout)
    if process.returncode:
        lines = [line for line in log.strip().splitlines() if not line.startswith("    at ")]
        raise RenderError("Quarto failed:\n" + "\n".join(lines[-40:]))  # less its own call stack
    return log


def _conda_variables(program: Path) -> dict[str, str]:
    """conda-forge's Quarto finds its tools only through variables that activation would set."""
    prefix = program.parent.parent  # on Windows this is the folder Library of the environment
    is_windows = sys.platform == "win32"
    if is_windows:
        activation = prefix.parent / "etc/conda/activate.d/quarto.bat"
    else:
        activation = prefix / "etc/conda/activate.d/quarto.sh"
    if not activation.exists():
        return {}
    executable, script = (".exe", ".bat") if is_windows else ("", "")
    library = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
    places = {
        "QUARTO_DENO": f"bin/deno{executable}",
        "QUARTO_PANDOC": f"bin/pandoc{executable}",
        "QUARTO_ESBUILD": f"bin/esbuild{executable}",
        "QUARTO_TYPST": f"bin/typst{executable}",
        "QUARTO_DART_SASS": f"bin/sass{script}",
        "QUARTO_DENO_DOM": f"lib/deno_dom{library}",
        "DENO_DOM_PLUGIN": f"lib/deno_dom{library}",
        "QUARTO_SHARE_PATH": "share/quarto",
        "QUARTO_CONDA_PREFIX": "",
    }
    paths = {name: prefix / place for name, place in places.items()}
    return {name: str(path) for name, path in paths.items() if path.exists()}
