"""Users' text in Markdown, where it must stay text: no markup, no link, and no mention that notifies someone."""

from __future__ import annotations

import re

from gameable._reports.safety import one_line, visible

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=\S)|(?<=www)\.|^[-+=]")
# GitHub finds mentions and references after it has removed the backslashes, but not across a comment.
_MENTION = re.compile(r"(?<=[@#])(?=\w)|(?<=GH-)(?=\d)")


def escaped(text: str) -> str:
    """The text on one line, with every character escaped that can open markup, a link, an emoji or a table's cell."""
    text = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", text)


def prose(text: str) -> str:
    """Like `escaped`, for a comment, where a name after `@` would notify its owner. Lines are joined."""
    return _MENTION.sub("<!-- -->", escaped(" ".join(text.splitlines())))


def code(text: str) -> str:
    """A name as inline code."""
    line = one_line(text)
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def block(text: str, language: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"


def _fence(text: str, least: int) -> str:
    """More backticks than any run of them in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
