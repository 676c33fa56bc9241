"""Warns of SQL that YAML's folding of lines has changed."""

from __future__ import annotations

import re

from gameable._files.entries import Entry, Mistakes

_SQL_KEYS = ("query", "apply", "seed")
_SQL_COMMENT = re.compile(r"'[^']*'|(--.*)")


def check_folding(entry: Entry, text: str, mistakes: Mistakes, key: str = "") -> None:
    """Outside a `|` block YAML joins lines, and a SQL comment then hides what stood below it, such as a WHERE."""
    if isinstance(entry.value, dict):
        for name, child in entry.value.items():
            check_folding(child, text, mistakes, name)
    elif isinstance(entry.value, list):
        for child in entry.value:
            check_folding(child, text, mistakes, key)
    elif key in _SQL_KEYS and entry.node.style != "|":
        written = text[entry.node.start : entry.node.end].split("\n")
        comments = [found[1] for found in _SQL_COMMENT.finditer(entry.node.text) if found[1]]
        for number, line in enumerate(written[:-1], entry.node.line):
            start = line[line.find("--") :].rstrip() + " " if "--" in line else None
            if start and any(comment.rstrip().startswith(start) for comment in comments):
                message = "YAML joins these lines, so this SQL comment also hides the line below it."
                mistakes.add(number, message, "Write the SQL in a block that starts with `|`.", warning=True)
