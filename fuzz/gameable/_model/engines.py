"""The registry of engines, and what tells one's databases from another's: a URL's scheme, or a file's first bytes."""

from __future__ import annotations

import re
from dataclasses import dataclass

HEADER_BYTES = 32
"""This much of a file's start holds any engine's signature."""

_SCHEME = re.compile(r"([a-z]\w*)(?:\+\w+)?://", re.IGNORECASE)


@dataclass(frozen=True)
class Engine:
    title: str
    schemes: tuple[str, ...]
    """Those of its URLs. The first is also the name of its dialect."""
    target: str
    """The class of its targets, below `gameable._engines`. It takes the configuration, the clock and a file or URL."""
    signature: bytes = b""
    """A regular expression for the start of its files. A server has none."""
    extra: tuple[str, str] | None = None
    """The optional module that it needs, and the extra that installs it."""

    @property
    def dialect(self) -> str:
        return self.schemes[0]

    @property
    def example_target(self) -> str:
        return "local:/path/to/real.db" if self.signature else f"{self.dialect}://…"


ENGINES = (
    Engine("SQLite", ("sqlite", "sqlite3"), "sqlite.target:SqliteTarget", rb"SQLite format 3\0"),
    Engine("PostgreSQL", ("postgresql", "postgres"), "postgres.target:PostgresTarget", extra=("psycopg", "postgres")),
    Engine("DuckDB", ("duckdb",), "duckdb.target:DuckdbTarget", rb".{8}DUCK", extra=("duckdb", "duckdb")),
)
DEFAULT_ENGINE = ENGINES[0]
SERVERS = tuple(engine for engine in ENGINES if not engine.signature)

_FILES = " or ".join(engine.title for engine in ENGINES if engine.signature)
_URLS = " or ".join(engine.example_target for engine in SERVERS)
TARGET_FORMS = f"local, local:/absolute/path.db, remote or {_URLS}"
DATABASE_ADVICE = f"Give a {_FILES} file, {DEFAULT_ENGINE.dialect}:///path.db or {_URLS}"


def engine_named(dialect: str) -> Engine:
    return next(engine for engine in ENGINES if engine.dialect == dialect)


def url_scheme(value: str) -> str | None:
    """A URL's scheme in lower case, without its `+driver`. None for what is no URL."""
    return found[1].lower() if (found := _SCHEME.match(value)) else None


def engine_of_url(value: str) -> Engine | None:
    return next((engine for engine in ENGINES if url_scheme(value) in engine.schemes), None)


def server_of_url(value: str) -> Engine | None:
    return engine if (engine := engine_of_url(value)) in SERVERS else None


def engine_of_header(header: bytes) -> Engine | None:
    return next((each for each in ENGINES if each.signature and re.match(each.signature, header, re.DOTALL)), None)


def file_named(value: str) -> str | None:
    """The path that `value` is, or that a URL such as `sqlite:///app.db` holds. None for any other URL."""
    if url_scheme(value) is None:
        return value
    engine, (host, _, path) = engine_of_url(value), value.partition("://")[2].partition("/")
    return (path.partition("?")[0] or None) if engine and engine.signature and not host else None
