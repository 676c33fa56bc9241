"""Who wrote a rule, a mutation or a spec. Only what gameable wrote is ever rewritten or removed by it.

gameable stores a *signature* with what it writes, which is a checksum of the content. So whatever a person has added,
copied or changed since has no signature that fits, and is theirs.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from enum import StrEnum
from string import ascii_lowercase

SIGNATURE_KEY = "written_by_gameable"
"""The key under which specs and mutations hold their signatures."""

_LETTERS = 5


class Author(StrEnum):
    PERSON = "person"
    GAMEABLE = "gameable"


def signature(*content: object) -> str:
    """A short checksum. It is made of letters, so that YAML never takes it for a number."""
    digest = hashlib.sha256(ascii(content).encode()).digest()
    return "".join(ascii_lowercase[byte % len(ascii_lowercase)] for byte in digest[:_LETTERS])


def author_of(own_signature: str, stored: Collection[str]) -> Author:
    return Author.GAMEABLE if own_signature in stored else Author.PERSON
