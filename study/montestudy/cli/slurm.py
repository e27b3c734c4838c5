"""The script that `study sbatch` prints."""

import shlex
import sys
from pathlib import Path

from montestudy.runs.source import Source, near


def script(source: Source, shards: int, out: Path) -> str:
    _, _, target, *options = shlex.split(str(source.command))
    options = [near(Path(source.file)) if source.file else target, *options, "--out", str(out)]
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
