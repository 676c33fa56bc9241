"""The process that runs a user's Alembic environment, and the JSON messages that pass to and from it.

The modules of this package patch the interpreter: import them nowhere else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

SERVER_LOOKUPS = ("get_role_oid", "get_rolespec_tuple", "get_tablespace_oid", "get_database_oid", "GetUserMapping")
"""The functions in which PostgreSQL fails to find a role, or something else that a copy of a database does not hold."""


class Task(str, Enum):  # noqa: UP042 - The application's Python may be older than StrEnum.
    UPGRADE = "upgrade"
    """Upgrade to each of the revisions."""
    DOWNGRADE = "downgrade"
    """Undo each of the revisions, in their order."""
    LIST = "list"


@dataclass(frozen=True)
class Request:
    VARIABLE: ClassVar[str] = "GAMEABLE_ALEMBIC_REQUEST"

    settings: str
    """The user's alembic.ini or pyproject.toml: a path, or `package:path`."""
    root: str
    url: str
    extensions: Sequence[str]
    answer: str
    """The file to which the child writes its result. Only that proves that the upgrade reached its end."""
    task: Task
    revisions: Sequence[str]
    watched: bool = False
    """Whether to write down the statements that it runs on a SQLite file."""


@dataclass(frozen=True)
class Revision:
    """One migration in a project's history."""

    name: str
    parents: Sequence[str]
    path: str
    is_reversible: bool = True


@dataclass(frozen=True)
class Failure:
    message: str
    path: str | None = None
    line: int | None = None
    missing: bool = False
    """Whether this machine lacks a driver or an extension, which says nothing about the migrations."""
    in_revision: bool = False
    """Whether a revision itself failed, rather than the environment or the sandbox around it."""
