"""The process that runs a user's Alembic environment, and the JSON messages that pass to and from it.

The modules of this package patch the interpreter: import them nowhere else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Request:
    VARIABLE: ClassVar[str] = "GAMEABLE_ALEMBIC_REQUEST"

    settings: str
    """The user's alembic.ini or pyproject.toml."""
    root: str
    url: str
    extensions: Sequence[str]
    answer: str
    """The file in which to leave a Failure, or null. Only that proves that the upgrade reached its end."""


@dataclass(frozen=True)
class Failure:
    message: str
    path: str | None = None
    line: int | None = None
    missing: bool = False
    """This machine lacks a driver or an extension, which says nothing about the migrations."""
