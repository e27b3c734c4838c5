"""Print pip constraints that hold each dependency to the oldest release series that we accept."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["dask"]]:
    name, _, bound = requirement.partition(">=")
    if bound:
        print(f"{name}=={bound if '.' in bound else f'{bound}.0'}.*")
