"""Measures, verdicts, figures and reports, made from a study's tables and nothing else."""

import lazy_loader

from montereport.io import output as _output

# __init__.pyi lists the public names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_output.use_stand_ins()
