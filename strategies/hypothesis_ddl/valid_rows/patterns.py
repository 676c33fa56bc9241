"""LIKE and GLOB as regular expressions, and text that fits one."""

from __future__ import annotations

import re
import string
from functools import cache

_CHARACTERS = string.ascii_lowercase + string.digits + string.ascii_uppercase + string.punctuation + " "
_ATOM = re.compile(
    r"(?P<atom>\((?:\?:)?(?P<group>(?:\\.|[^()\\]|\([^()]*\))*)\)|\[\^?\]?(?:\\.|[^\]])*\]|\\.|.)"
    r"(?P<times>[*+?]|\{(?P<least>\d+)(?P<open>,(?P<most>\d*))?\})?\??",
    re.DOTALL,
)
_MANY = 10_000


def like_regex(pattern: str, escape: str | None) -> str:
    pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern)
    return "^" + "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces) + "$"


def glob_regex(pattern: str) -> str:
    def translated(piece: str) -> str:
        if len(piece) > 1:
            return "[" + re.sub(r"[\\\[\]&~|]", r"\\\g<0>", piece[1:-1]) + "]"
        return {"*": ".*", "?": ".", "[": "(?!)"}.get(piece) or re.escape(piece)

    return "^" + "".join(map(translated, re.findall(r"(?s)\[\^?+\]?+[^\]]*\]|.", pattern))) + "$"


@cache
def compiled(regex: str, *, ignore_case: bool = False) -> re.Pattern[str]:
    """The expression compiled as SQL reads it: a dot matches a line break, and `$` only the very end."""
    flags = re.DOTALL | re.ASCII | (re.IGNORECASE if ignore_case else 0)
    return re.compile(re.sub(r"(?<!\\)((?:\\\\)*)\$$", r"\1\\Z", regex), flags)


@cache
def members(atom: str) -> str:
    """The printable characters that one atom of a regular expression matches, the plainest first."""
    return "".join(character for character in _CHARACTERS if compiled(atom).fullmatch(character))


def spell(count: int, alphabet: str, length: int) -> str:
    """A count in the digits of an alphabet, so that different counts give different text while there is room."""
    return "".join(alphabet[count // len(alphabet) ** place % len(alphabet)] for place in reversed(range(length)))


def example(regex: str, nth: int, length: int = 0) -> str:
    """Text that fits a simple expression, at least that long if it can be. The caller checks that it does fit."""
    atoms = _atoms(regex)
    sizes = [max(least, min(most, 3 if not length else 0)) for _, least, most in atoms]
    for at in reversed(range(len(atoms))):
        sizes[at] += max(0, min(length - sum(sizes), atoms[at][2] - sizes[at]))
    pieces = []
    for (alphabet, _, _), size in zip(reversed(atoms), reversed(sizes), strict=True):
        pieces.append(spell(nth, alphabet, size))
        nth //= len(alphabet) ** size
    return "".join(reversed(pieces))


@cache
def _atoms(regex: str) -> tuple[tuple[str, int, int], ...]:
    """Each atom's characters, with its least and greatest count. Of alternatives, only the first is taken."""
    found: list[tuple[str, int, int]] = []
    for match in _ATOM.finditer(regex):
        atom = match["atom"]
        least, most = {"*": (0, _MANY), "+": (1, _MANY), "?": (0, 1)}.get(match["times"], (1, 1))
        if match["least"]:
            least = int(match["least"])
            most = int(match["most"] or _MANY) if match["open"] else least
        if atom == "|":
            break
        if match["group"] is not None:
            found += _atoms(match["group"]) * least
        elif atom not in ("^", "$", "(", ")"):
            characters = members(atom) or atom[-1]
            found.append((re.sub("[^A-Za-z0-9]", "", characters)[:36] or characters, least, most))
    return tuple(found)
