"""Building the template, and seeding baselines from it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

import apsw

from gameable._engines.base import Trouble
from gameable._engines.sqlite.connection import Settings, open_plain
from gameable._engines.sqlite.copies import copy_file, open_writable
from gameable._engines.sqlite.original import is_wal, set_wal
from gameable._engines.sqlite.rules import Role
from gameable._engines.sqlite.sandbox import SqliteBaseline
from gameable._engines.sqlite.session import LEFT_OPEN
from gameable._engines.sqlite.statements import quote, split
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.suites import Script

_INTERNAL_TABLE = re.compile(r"CREATE TABLE (IF NOT EXISTS )?[\"']?sqlite_(sequence|stat\d)\b", re.IGNORECASE)
"""`.schema` prints these, though only SQLite may create them."""


class SqliteTemplate:
    def __init__(self, file: Path, settings: Settings, *, seeded: bool, shared_seed: Script | None) -> None:
        self._seeded = seeded
        self._shared = (shared_seed.sql,) if shared_seed else ()
        self._numbers = count(1)
        self._built: dict[tuple[str, ...], SqliteBaseline] = {(): _freeze(file, settings)}

    def baseline(self, seeds: Sequence[Script]) -> SqliteBaseline:
        key = tuple(seed.sql for seed in seeds) if self._seeded else ()
        if key not in self._built:
            # The project's seed is run once, however many suites build on it.
            done = 1 if len(key) > 1 and key[:1] == self._shared else 0
            self._built[key] = self._grow(self.baseline(seeds[:done]), seeds[done:])
        return self._built[key]

    def _grow(self, parent: SqliteBaseline, seeds: Sequence[Script]) -> SqliteBaseline:
        file = parent.file.with_name(f"baseline-{next(self._numbers)}.db")
        try:
            copy_file(parent.file, file)
            set_wal(file, parent.wal)
            run_scripts(file, parent.settings, seeds, "seed")
            return _freeze(file, parent.settings)
        except BaseException as error:
            file.unlink(missing_ok=True)
            if isinstance(error, OSError):
                raise CouldNotVerify(f"could not copy the template: {error}") from error
            raise


def _freeze(file: Path, settings: Settings) -> SqliteBaseline:
    wal = is_wal(file)
    set_wal(file, False)
    return SqliteBaseline(file, wal, settings)


def run_scripts(file: Path, settings: Settings, scripts: Sequence[Script], what: str) -> None:
    """Run a schema script or seeds on a throwaway file, all on one connection."""
    try:
        with closing(open_writable(file, settings)) as session:
            session.db.pragma("locking_mode", "exclusive")
            for script in scripts:
                for statement in split(script.sql):
                    if not _INTERNAL_TABLE.match(statement.sql) and (failure := session.run(statement, Role.SCRIPT)):
                        error = CouldNotVerify if isinstance(failure, Trouble) else BaselineError
                        raise error(f"{_place(script, statement.offset)}the {what} failed: {failure.reason}")
            if session.db.in_transaction:
                raise BaselineError(f"{_place(scripts[-1], 0)}the {what} failed: {LEFT_OPEN.reason}")
    except (apsw.Error, OSError, MemoryError) as error:
        raise CouldNotVerify(f"could not run the {what}: {error}") from error


def _place(script: Script, offset: int) -> str:
    if script.location is None:
        return ""
    line = (script.location.line or 1) + script.sql.count("\n", 0, offset)
    return f"{Location(script.location.path, line)}: "


def check_pages(copy: Path, original: Path) -> None:
    """A snapshot copies pages unread, so walk each table's tree. It costs a fraction of PRAGMA quick_check."""
    try:
        with closing(open_plain(copy, "mode=ro&immutable=1")) as db:
            db.pragma("cache_size", 20)
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall():
                db.execute(f"SELECT count(*) FROM {quote(str(table))} NOT INDEXED").fetchall()
    except apsw.SQLError:
        pass  # It needs an extension's collation; damage then shows when a probe meets it.
    except (apsw.Error, UnicodeError) as error:
        raise CouldNotVerify(f"could not read {original}: {error}") from error
