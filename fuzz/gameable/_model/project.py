"""A project: its configuration, and each spec with its suite and witnesses."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from gameable._model.engines import DEFAULT_ENGINE
from gameable._model.errors import Location, Problem
from gameable._model.specs import Spec
from gameable._model.suites import Script, Suite
from gameable._model.variables import require_expanded

DBT = "dbt"
"""The id of the determiner that all the tests of a dbt project are."""

Settings = tuple[tuple[str, str], ...]
"""Settings of a database session, each as its name and value."""


class SourceKind(StrEnum):
    ALEMBIC = "alembic"
    SCHEMA = "schema"
    DATABASE = "database"
    PROVISION = "provision"


@dataclass(frozen=True)
class Source:
    """What the baseline is built from."""

    kind: SourceKind
    value: str
    """An absolute path, a URL or a shell command, with `${VAR}` expanded in the first two."""
    location: Location | None = None
    revision: str = "heads"
    """How far Alembic or a folder of migrations goes. For Alembic it may be several, with spaces between."""


@dataclass(frozen=True)
class Remote:
    host: str
    database: str
    ssh_options: tuple[str, ...] = ()
    wrapper: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    max_bytes: int = 65536
    scratch_dir: str | None = None


@dataclass(frozen=True)
class Config:
    """Every path is absolute, but for the patterns of `checks`."""

    root: Path
    specs: Path
    mutations: Path
    witnesses: Path
    source: Source | None = None
    seed: Script | None = None
    tolerance: int = 2000
    """In basis points."""
    timeout: float = 30
    """In seconds, for one statement or command."""
    extensions: tuple[str, ...] = ()
    dialect: str = DEFAULT_ENGINE.dialect
    """What the settings name or imply. `Target.dialect` also knows what a database file shows."""
    scratch: str | None = None
    candidates: tuple[str, ...] = ()
    remote: Remote | None = None
    slice: int | None = None
    """Copy only about that many of the newest rows of each large table."""
    clocks: tuple[tuple[str, str], ...] = ()
    """Tables, each with the column that says when a row arrived, in the user's own letter case."""
    checks: tuple[str, ...] = ()
    """Patterns of SQL files that are determiners, relative to the root."""
    checks_location: Location | None = None
    dbt: Path | None = None
    """The folder of a dbt project, whose profile names the baseline."""
    python: str | None = None
    """The interpreter that runs the migrations; None for our own."""
    title: str = ""
    """A sentence on what the database is, which opens the fuzzer's report."""
    settings: Settings = ()
    """What the user's own client sets for its sessions, such as `TimeZone`, `search_path` or `role`."""
    attached: tuple[tuple[str, str], ...] = ()
    """Further DuckDB files that `imports` read, each after the name that it is attached by."""
    imports: tuple[str, ...] = ()
    """Statements that bring the relations of other files into a DuckDB copy, before it is confined to itself."""
    confine: bool = True
    """False lets the user's commands run with all the user's rights."""
    unread_seed: str = ""
    """The seed's path, where an unset variable in it kept the file from being read."""

    @property
    def database(self) -> str | None:
        """The file or URL of which the baseline is a snapshot, if it is one."""
        return self.source.value if self.source and self.source.kind is SourceKind.DATABASE else None

    @classmethod
    def default(cls, root: Path) -> Config:
        suites = root / "suites"
        return cls(root, suites / "specs", suites / "mutations", suites / "witnesses")


@dataclass(frozen=True)
class Subject:
    """One spec, with the files that test it."""

    spec: Spec
    suite: Suite | None = None
    witnesses: Suite | None = None


@dataclass(frozen=True)
class Project:
    config: Config
    subjects: tuple[Subject, ...]
    warnings: tuple[Problem, ...] = ()
    models: tuple[str, ...] = ()
    """In a dbt project, the selectors of the models that were asked for, as in `orders+`."""
    excluded: tuple[str, ...] = ()
    """The selectors of those that are to be left out."""

    def seeds(self, subject: Subject) -> tuple[Script, ...]:
        """The project's seed, then the suite's own."""
        require_expanded(self.config.unread_seed, "`seed`")
        shared = (self.config.seed,) if self.config.seed else ()
        return shared + (subject.suite.seed if subject.suite else ())
