"""Recognise passwords, tokens and keys in text, so that they are not handed to a reader."""

import re
from collections.abc import Iterator

HIDDEN = "<hidden>"

_PASSWORD = r"(?:pass(?:word|wd|phrase)|(?<![a-z])pwd|(?<=[_.])pass|(?<=[_.])pw)"
_TOKEN = r"(?:secret|token|credentials?|(?:api|access|secret|private|account)[_.-]?key)"
# A short value is taken for a password, but not for a token, which may be a word of some text
_NAMES = {_PASSWORD: 4, _TOKEN: 8}
_NO_PLACEHOLDER = r"(?![{$%<])"

_BY_FORM = re.compile(
    rf"""://[^\s/:@"']*:{_NO_PLACEHOLDER}([^\s/"']+)@  # in a URL
    | \bBearer\ ([\w.~+/=-]{{16,}})
    | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----([^-]+)
    | \b( (?:AKIA|ASIA)[A-Z0-9]{{16}} | (?:gh[pousr]|github_pat|hf|[sr]k_live)_\w{{20,}}
        | (?:sk|glpat|xox[abprs])-[\w-]{{20,}} | AIza[\w-]{{35}} | eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+ )
    | \bauth\s*=\s*\(\s*["'][^"'\n]*["']\s*,\s*["']([^"'\n]+)
    | \blogin\s+\S+\s+password\s+(\S+)  # as in .netrc
    """,
    re.VERBOSE,
)
_QUOTED = [  # password = "x", "token": "x", env["PASSWORD"] <- "x", getenv("PASSWORD", "x")
    re.compile(
        rf"""(?: {name} ["'`\]]* \s* (?: (?::\s*[\w\ |]+)? = | : | <- )
               | (?:get|getenv|setdefault)\(\s*["']\w*{name}["']\s*, )
            \s* [rbu]? (?: "{_NO_PLACEHOLDER}([^"\n]{{{length},}})"
                         | '{_NO_PLACEHOLDER}([^'\n]{{{length},}})' )""",
        re.VERBOSE | re.IGNORECASE,
    )
    for name, length in _NAMES.items()
]
_UNQUOTED = [  # password=x in a connection string or a .env file, and `password: x` in YAML
    re.compile(
        rf"""{name} [ ]* (?: =[ ]* {_NO_PLACEHOLDER} ([^\s"';&]{{{length},}})
                           | :[ ]* {_NO_PLACEHOLDER} ([^\s"']{{{length},}}) [ \r]*$ )""",
        re.VERBOSE | re.IGNORECASE | re.MULTILINE,
    )
    for name, length in _NAMES.items()
]
_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]* | \"{3}.*?\"{3} | '{3}.*?'{3} | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'""",
    re.VERBOSE | re.DOTALL,
)


def spans(text: str, is_code: bool = False) -> list[tuple[int, int]]:
    """Where each apparent credential starts and ends, in order.

    In Python or R, `password=name` refers to a variable unless it is in a string or a comment.
    """
    prose = [x.span() for x in _COMMENT_OR_STRING.finditer(text)] if is_code else [(0, len(text))]

    def matches() -> Iterator[re.Match[str]]:
        for pattern in (_BY_FORM, *_QUOTED):
            yield from pattern.finditer(text)
        for pattern in _UNQUOTED:
            for start, end in prose:
                yield from pattern.finditer(text, start, end)

    return sorted({match.span(match.lastindex or 0) for match in matches()})


def hide(text: str, is_code: bool = False) -> str:
    """The text, with a mark in the place of each apparent credential."""
    pieces, at = [], 0
    for start, end in spans(text, is_code):
        if start >= at:
            pieces += [text[at:start], HIDDEN]
        at = max(at, end)
    return "".join([*pieces, text[at:]])
