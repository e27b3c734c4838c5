"""Monte Carlo simulation studies with standard errors, verdicts and generated reports."""

import lazy_loader

__version__ = "0.2.0"

# __init__.pyi lists the public names. Each is imported on first use, so that `study --help` loads
# nothing heavy, and a worker loads numba or pandas only if it needs them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
