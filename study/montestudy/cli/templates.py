"""Files for the user to edit: a short working study, and a SLURM script."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from montestudy import catalog
from montestudy.declare.checks import check_name
from montestudy.declare.module_origin import OURS, is_installed
from montestudy.declare.source import Source, short_path
from montestudy.errors import InputError, unknown

KINDS = ("estimation", "testing", "prediction")
MAX_ARRAY_SIZE = 1001  # SLURM's default. The numbers of an array's jobs must be below it


def write_starter(target: str, kind: str = KINDS[0]) -> Path:
    """Create NAME.py in the working folder. An existing file is never replaced."""
    check_name(name := target.removesuffix(".py"))
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    path, template = Path(f"{name}.py"), Path(__file__).with_name("starters") / f"{kind}.txt"
    if name in catalog.TITLES:
        raise InputError(f"'{name}' is a built-in study, whose results yours would replace.")
    if not path.exists() and _is_module(name):
        raise InputError(f"{path} would hide Python's module '{name}'. Choose another name.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.read_text(encoding="utf-8").replace("NAME", name))
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name, or remove it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _is_module(name: str) -> bool:
    """Of Python, a library or ours. `test` is in the standard library, but nothing imports it."""
    if name in (*sys.stdlib_module_names, *OURS):
        return name != "test"
    origin = None if name in sys.modules else getattr(find_spec(name), "origin", None)
    return is_installed(origin or getattr(sys.modules.get(name), "__file__", None) or "")


def slurm_script(source: Source, shards: int, out: Path) -> str:
    if shards >= (limit := _max_array_size()):
        raise InputError(
            f"SLURM's MaxArraySize is {limit:,}, so a job array can have at most {limit - 1:,} "
            "shards. Use fewer, and give each more time or more --cpus-per-task."
        )
    _, _, target, *options = shlex.split(str(source.command))
    options = [
        short_path(Path(source.file)) if source.file else target,
        *options,
        "--out",
        str(out),
    ]
    name = source.study.name
    python, given = shlex.join([sys.executable, "-m", "montestudy"]), shlex.join(options)
    return f"""\
#!/bin/bash
#SBATCH --job-name={name}
#SBATCH --array=1-{shards}
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --output={name}-%a.log
# Set the time, and add your --partition, --account and --mem. Then:
#   bash THIS_FILE submit          queues the shards, and one job that merges them afterwards
#   sbatch --array=2,5 THIS_FILE   runs some shards again
#   bash THIS_FILE merge           merges here and now
set -euo pipefail

if [ "${{1:-}}" = submit ]; then
  array=$(sbatch --parsable "$0")
  grep -v '^#SBATCH --array' "$0" |
    sbatch --dependency="afterany:${{array%;*}}" --output={name}-merge.log /dev/stdin merge
  exit
fi

# Put any `module load` or activation here.
cd {shlex.quote(str(Path.cwd()))}

if [ "${{1:-}}" != merge ]; then
  {python} run {given} --shard "$SLURM_ARRAY_TASK_ID/{shards}"
elif [ "${{SLURM_ARRAY_TASK_ID:-}}" = "${{SLURM_ARRAY_TASK_MIN:-}}" ]; then
  {python} merge {given}  # once, even if this is submitted as an array
fi"""


def _max_array_size() -> int:
    """This cluster's, if it can be asked."""
    settings = ""
    if scontrol := shutil.which("scontrol"):
        with suppress(subprocess.SubprocessError):
            settings = subprocess.check_output([scontrol, "show", "config"], text=True, timeout=20)
    stated = re.search(r"^MaxArraySize\s*=\s*(\d+)", settings, re.MULTILINE)
    return int(stated[1]) if stated else MAX_ARRAY_SIZE
