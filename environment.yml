# The versions that we test. pyproject.toml states the oldest that the package accepts.
name: montestudy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - quarto=1.9
  - numpy=2.5
  - scipy=1.18
  - pandas=3.0
  - pyarrow=25
  - numba=0.68
  - scikit-learn=1.9
  - joblib=1.6
  - matplotlib-base=3.11
  - seaborn-base=0.13
  - typer=0.27
  - rich=15
  - distributed=2026.8
  - python-duckdb=1.5
  - openpyxl=3.1
  - cloudpickle=3
  - lazy-loader
  - msgspec
  - filelock
  - platformdirs
  - psutil
  - threadpoolctl
  # Quarto runs a chapter through these
  - ipykernel=7
  - nbclient=0.11
  - pyyaml
  # Development
  - pip
  - hatchling
  - editables
  - pytest=9
  - pytest-xdist
  - hypothesis=6
  - statsmodels=0.15
  - lifelines=0.30
  - ruff=0.16
  - mypy=1.20
