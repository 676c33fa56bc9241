"""Warns of SQL in a YAML file that is not what it looks like."""

from __future__ import annotations

import re

from gameable._files.entries import Entry, Mistakes
from gameable._files.nodes import Node
from gameable._files.text import ODD_SPACE

_SQL_KEYS = ("query", "apply", "seed")
_HASH = re.compile(r"[ \t]+#(>|- )?")
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|/\*(?s:.*?)(?:\*/|\Z)|(--.*)""")


def check_embedded_sql(entry: Entry, text: str, mistakes: Mistakes, key: str = "") -> None:
    """`text` is the whole file's."""
    if isinstance(entry.value, dict):
        for name, child in entry.value.items():
            check_embedded_sql(child, text, mistakes, name)
    elif isinstance(entry.value, list):
        for child in entry.value:
            check_embedded_sql(child, text, mistakes, key)
    elif key in _SQL_KEYS:
        sql = entry.node.text
        if "--" in sql and entry.node.style != "|":
            _check_folding(entry.node, text, mistakes)
        if not entry.node.style and _is_cut(entry.node, text):
            message = "YAML reads the rest of this line, from ` #`, as a comment, so the SQL is cut short."
            mistakes.add(entry.line, message, "Write the SQL in a block that starts with `|`.", warning=True)
        if not sql.isascii() and (space := ODD_SPACE.search(_QUOTED_OR_COMMENT.sub("", sql))):
            message = f"This SQL holds the special space U+{ord(space[0]):04X}, which databases read as part of a name."
            mistakes.add(entry.line, message, "Retype its spaces.", warning=True)


def _is_cut(node: Node, text: str) -> bool:
    """The `#` stands inside a string, or begins one of PostgreSQL's JSON operators."""
    sign = _HASH.match(text, node.end)
    return sign is not None and (bool(sign[1]) or "'" in _QUOTED_OR_COMMENT.sub("", node.text))


def _check_folding(node: Node, text: str, mistakes: Mistakes) -> None:
    """Outside a `|` block YAML joins lines, and a SQL comment then hides what stood below it, such as a WHERE."""
    comments = [found[1].rstrip() for found in _QUOTED_OR_COMMENT.finditer(node.text) if found[1]]
    for number, line in enumerate(text[node.start : node.end].split("\n")[:-1], node.line):
        written = line[line.find("--") :].rstrip() + " "
        if "--" in line and any(comment.startswith(written) for comment in comments):
            message = "YAML joins these lines, so this SQL comment also hides the line below it."
            mistakes.add(number, message, "Write the SQL in a block that starts with `|`.", warning=True)
            return
