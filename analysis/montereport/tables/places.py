"""Where this package lies, and the sources of its reports."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent
_INSTALLED = PACKAGE / "sources"  # a wheel's copy of the checkout's reports/
SOURCES = _INSTALLED if _INSTALLED.exists() else PACKAGE.parent.parent / "reports"
