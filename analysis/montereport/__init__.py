"""Measures, verdicts, figures and reports, made from a study's tables and nothing else."""

from montereport.lazy import attach as _attach

_HOMES = {
    ".results": ["Results", "load"],
    ".automatic": ["figures"],
    ".claims": ["Claims", "above", "below", "equals"],
    ".estimates": ["Estimate", "slope"],
    ".exports": ["export"],
    ".errors": ["RenderError", "ResultsError"],
}
__getattr__, __dir__ = _attach(__name__, _HOMES)
__all__ = __dir__()
