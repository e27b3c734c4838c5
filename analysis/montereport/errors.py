"""Failures with a message meant for the user."""


class ResultsError(ValueError):
    """Results are absent or unreadable, or lack what was asked of them."""


class Missing(ResultsError):
    """The run has no such scenario, method or outcome."""


class RenderError(RuntimeError):
    """Quarto is absent, or failed."""
