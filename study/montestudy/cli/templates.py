"""Files for the user to edit: a short working study, and a SLURM script."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from montestudy import catalog
from montestudy.declare.checks import check_name
from montestudy.declare.source import Source, short_path
from montestudy.errors import InputError, unknown

KINDS = ("estimation", "testing", "prediction")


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
    """`test` is in the standard library, but no program imports it."""
    exists = name in sys.modules or getattr(find_spec(name), "origin", None)
    return bool(exists) and name != "test"


def slurm_script(source: Source, shards: int, out: Path) -> str:
    _, _, target, *options = shlex.split(str(source.command))
    options = [
        short_path(Path(source.file)) if source.file else target,
        *options,
        "--out",
        str(out),
    ]
    python, given = shlex.join([sys.executable, "-m", "montestudy"]), shlex.join(options)
    return f"""\
#!/bin/bash
#SBATCH --job-name={source.study.name}
#SBATCH --array=1-{shards}
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --output={source.study.name}-%a.log
# Set the time, and add your --partition, --account and --mem. Then: sbatch THIS_FILE
# To redo some shards: sbatch --array=2,5 THIS_FILE
# When all are done:   bash THIS_FILE merge
# Put any `module load` or activation here.
set -euo pipefail
cd {shlex.quote(str(Path.cwd()))}

if [ "${{1:-}}" = merge ]; then
  {python} merge {given}
else
  {python} run {given} --shard "$SLURM_ARRAY_TASK_ID/{shards}"
fi"""
