"""Hiding passwords. Where a text is ambiguous, too much is hidden rather than too little."""

from __future__ import annotations

import re
from functools import lru_cache

# People leave `@`, `/` and blanks in passwords unescaped, so the password runs to the last `@` of the word,
# or across blanks to the first one, unless it looks like a port.
_URL = re.compile(r"(://?[^\s:/]*:)(?!//)(?:\S*|(?!\d)[^\n/@]*)@")
# A mistyped URL is taken for a file's name, and so ends up inside a path.
_IN_PATH = re.compile(r"([/\\][^\s:/\\]*:)(?!/)\S+@")
# A label or a cell that was cut short may end inside the password.
_CUT_URL = re.compile(r"(://[^\s:/]*:)(?!\d+/)[^\s@]*(…|\.\.\.$)")
_PAIR = re.compile(
    r"""
    ( pass(?:word|wd) ["']? [ \t]*[=:][ \t]* | (?<![a-z])pwd= | --password[ \t]+
    | (?:token|secret|api[-_]?key)=(?=\w) | authorization:[ \t]*(?:basic|bearer|token)[ \t]+
    | (?<!\S) (?-i:-[a-zA-Z]{0,4}u[ \t]*|--(?:proxy-)?user[ \t=]+) ["']?[^\s:"']*:  # curl -u me:secret
    | \b(?:mysql|mariadb|sshpass)\w* [^\n|;&]{0,200}? [ \t](?-i:-p) (?:(?<=sshpass\ -p)[ \t]+)?
    )
    (?: '(?:\\.|[^'\\\n])*'(?!\w) | "(?:\\.|[^"\\\n])*"(?!\w) | \{[^}\n]*\}(?!\w)
      | ['"][^\n]* | \*\*\*(?=[,}]) | (?:(?![&;][\w ]+=)\S)+ )
    """,
    re.IGNORECASE | re.VERBOSE,
)


@lru_cache(maxsize=256)  # A report repeats each probe's label for every mutation.
def redact(text: str) -> str:
    """Hide the password of each URL, each `password=` or `password:` pair, and each command-line option for one."""
    return _PAIR.sub(r"\1***", redact_urls(text))


def redact_urls(text: str) -> str:
    """Hide only the passwords of URLs. For text that holds SQL, in which `password = ''` is a comparison."""
    return _CUT_URL.sub(r"\1***\2", _IN_PATH.sub(r"\1***@", _URL.sub(r"\1***@", text)))
