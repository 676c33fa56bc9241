"""Hiding passwords. Where a text is ambiguous, too much is hidden rather than too little."""

from __future__ import annotations

import re

# People leave `@`, `/` and blanks in passwords unescaped, so the password runs to the last `@` of the word,
# or across blanks to the first one, unless it looks like a port.
_URL = re.compile(r"(://[^\s:/]*:)(?:\S*|(?!\d)[^\n/@]*)@")
# A label or a cell that was cut short may end inside the password.
_CUT_URL = re.compile(r"(://[^\s:/]*:)(?!\d+/)[^\s@]*…")
_PAIR = re.compile(
    r"""
    ( pass(?:word|wd) [ \t]*=[ \t]* | (?<![a-z])pwd= | --password[ \t]+ | password["']:[ \t]*(?=["']) )
    (?: '(?:\\.|[^'\\\n])*'(?!\w) | "(?:\\.|[^"\\\n])*"(?!\w) | \{[^}\n]*\}(?!\w)
      | ['"][^\n]* | (?:(?![&;][\w ]+=)\S)+ )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def redact(text: str) -> str:
    """Hide the password of each URL and of each `password=` pair."""
    return _PAIR.sub(r"\1***", redact_urls(text))


def redact_urls(text: str) -> str:
    """For text that holds SQL, in which `password = ''` is a comparison and no secret."""
    return _CUT_URL.sub(r"\1***…", _URL.sub(r"\1***@", text))
