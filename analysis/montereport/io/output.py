"""Let standard output take any character. Windows writes redirected output in cp1252."""

import codecs
import io
import sys

STAND_INS = "montereport-stand-ins"  # the name of the handler of encoding errors
_PLAIN = str.maketrans({"−": "-", "±": "+/-", "≤": "<=", "≥": ">=", "×": "x", "…": "..."})


def use_stand_ins() -> None:
    """Where printing a table's minus sign would raise `UnicodeEncodeError`, print a hyphen."""
    codecs.register_error(STAND_INS, _stand_in)
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper) or stream.closed:
        return
    if stream.errors in ("strict", "surrogateescape") and "utf" not in stream.encoding.lower():
        stream.reconfigure(errors=STAND_INS)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace").decode(), error.end
