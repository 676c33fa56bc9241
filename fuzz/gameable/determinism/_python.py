"""Scans the text of a Python module, without running it."""

from __future__ import annotations

import ast
import builtins
import io
import tokenize

from gameable.determinism._forbidden import is_listed, kind_of_name, token_of
from gameable.determinism._hits import Comment, Hazard, Hit
from gameable.determinism._syntax import Reference, names_bound, parse, read


def scan_python(text: str) -> tuple[list[Hit], list[Comment]]:
    """Raises `SyntaxError` for text that is not Python."""
    tree = parse(text)
    uses = read(tree)
    bound = names_bound(ast.walk(tree))
    stars = [name[:-1] for use in uses if isinstance(use, Reference) for name in use.imports if name.endswith("*")]
    stars = [star for star in stars if is_listed(star)]
    hits = [hit for use in uses for hit in ([use] if isinstance(use, Hit) else _judge(use, bound, stars))]
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return hits, [Comment(token.start[0], token.string) for token in tokens if token.type == tokenize.COMMENT]


def _judge(reference: Reference, bound: set[str], stars: list[str]) -> list[Hit]:
    name = reference.name
    if name == "__builtins__":
        return [Hit(reference.line, name, Hazard.DYNAMIC)]
    meanings = list(reference.imports)
    if name in vars(builtins):
        # Even where the module binds that name too, it may do so later, or only sometimes.
        meanings.append(f"builtins.{name}")
    elif name and not meanings:
        # A star import from a forbidden module is a hit already; its names are added only where they are sure.
        meanings += [star + name for star in stars if name not in bound or not kind_of_name(f"{star}*")]
        if name not in bound and reference.attributes:
            meanings.append(name)  # A module that came in by a way that the text does not show.
    for meaning in meanings:
        full = ".".join((meaning, *reference.attributes))
        if kind := kind_of_name(full, passed_on=not reference.called):
            return [Hit(reference.line, token_of(full), kind)]
    return reference.attribute_hits()
