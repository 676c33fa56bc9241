"""The `local` and `local:/abs.db` targets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gameable._engines.base import Database, Exited, Template, Trouble
from gameable._engines.shell import run_shell
from gameable._engines.sqlite.commands import run_command, url_of
from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.live import LiveDatabase
from gameable._engines.sqlite.original import is_wal, snapshot
from gameable._engines.sqlite.template import SqliteTemplate, check_pages, run_scripts
from gameable._engines.workspace import workspace
from gameable._model.clock import Clock
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config, Source, SourceKind
from gameable._model.suites import Script
from gameable._model.variables import require_expanded

_URL = re.compile(r"(?P<engine>[a-z]\w*)(\+\w+)?://(/(?P<path>[^?]*))?", re.IGNORECASE)


def database_path(value: str, folder: Path) -> Path:
    """The file that a path or one of SQLAlchemy's `sqlite:///` URLs names, relative to `folder`."""
    if url := _URL.match(value):
        if url["engine"].lower() != "sqlite" or not url["path"]:
            # The rest of the URL may hold a password.
            raise CouldNotVerify(f"a {url['engine']}:// URL names no SQLite file. Check it, and `dialect`.")
        value = url["path"]
    return folder / os.path.expanduser(value)  # noqa: PTH111 - Path.expanduser raises on an unknown user.


class SqliteTarget:
    remote = False

    def __init__(self, config: Config, clock: Clock, file: Path | None = None) -> None:
        self._config, self._clock, self._file = config, clock, file
        self.name = "local" if file is None else f"local:{file}"

    @contextmanager
    def live(self, db: str | None = None) -> Iterator[Database]:
        path = self._file or self._find(db)
        is_wal(path)  # CouldNotVerify unless it is a database.
        yield LiveDatabase(path, self._config.root, self._config.timeout, self._settings)

    @contextmanager
    def template(self) -> Iterator[Template]:
        with workspace() as folder:
            file = folder / "template.db"
            if self._file:
                self._snapshot(self._file, file)
            else:
                self._build(file)
            yield SqliteTemplate(file, self._settings(), seeded=not self._file, shared_seed=self._config.seed)

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        root, timeout = self._config.root, self._config.timeout
        try:
            file = self._file or self._find(db)
        except CouldNotVerify:
            return run_shell(command, cwd=root, env={}, timeout=timeout)
        return run_command(command, file, root, timeout)

    def _find(self, db: str | None) -> Path:
        config = self._config
        database = config.source.value if config.source and config.source.kind is SourceKind.DATABASE else None
        given = os.environ.get("SUBSTRATE_DB_PATH")
        paths = [database_path(given, Path.cwd())] if given else []
        paths += [database_path(value, config.root) for value in (db, database, *config.candidates) if value]
        for path in paths:
            if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that we may not enter.
                return path
        tried = f"tried {', '.join(map(str, dict.fromkeys(paths)))}" if paths else "none is configured"
        raise CouldNotVerify(
            f"no database was found: {tried}. Set SUBSTRATE_DB_PATH, the spec's `db`, `database` or `candidates`,"
            " or pass --target local:/path/to.db."
        )

    def _build(self, file: Path) -> None:
        source = self._config.source
        if source is None:
            raise CouldNotVerify(
                "there is nothing to build a baseline from. Set one of `alembic`, `schema`, `database` or `provision`"
                " in gameable.toml or under [tool.gameable], or pass --target local:/path/to.db."
            )
        if source.kind is SourceKind.DATABASE:
            require_expanded(source.value, "database")
            self._snapshot(database_path(source.value, self._config.root), file)
        elif source.kind is SourceKind.SCHEMA:
            from gameable._files.text import read_text

            require_expanded(source.value, "schema")
            script = Script(read_text(Path(source.value)), Location(Path(source.value), 1))
            file.touch()
            run_scripts(file, self._settings(), [script], "schema")
        else:
            self._provision(source, file)

    def _provision(self, source: Source, file: Path) -> None:
        from gameable._engines.provision import build

        built = file.with_name("provisioned.db")
        build(source, url_of(built), self._config)
        if not built.is_file():
            raise BaselineError(f"`{source.kind}` built no database in SUBSTRATE_DB_PATH or DATABASE_URL")
        # The builder may have left a WAL behind, or a process that still has the file open.
        snapshot(built, file, self._config.timeout)
        built.unlink()

    def _snapshot(self, original: Path, file: Path) -> None:
        snapshot(original, file, self._config.timeout)
        check_pages(file, original)

    def _settings(self) -> Settings:
        """This stops the clock."""
        config = self._config
        for extension in config.extensions:
            require_expanded(extension, "extensions")
        return Settings(self._clock.now(), config.root, config.timeout, config.extensions)
