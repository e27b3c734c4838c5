"""Where this package is installed, and how many cores it may use."""

import os
from pathlib import Path

import joblib

PACKAGE = Path(__file__).parent.parent
_INSTALLED = PACKAGE / "sources"  # a wheel's copy of reports/, the sources of the reports
SOURCES = _INSTALLED if _INSTALLED.exists() else PACKAGE.parent.parent / "reports"


def available_cores() -> int:
    """The cores that affinity and a container allow, and no more than SLURM has given a task."""
    given = os.environ.get("SLURM_CPUS_PER_TASK", "")
    cores: int = joblib.cpu_count()
    return max(min(int(given), cores), 1) if given.isdecimal() else cores
