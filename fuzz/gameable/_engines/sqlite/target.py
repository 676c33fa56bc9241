"""A SQLite file as a target."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gameable._engines.base import Database, Template
from gameable._engines.local import FileTarget
from gameable._engines.sqlite.connection import Settings
from gameable._engines.sqlite.live import LiveDatabase
from gameable._engines.sqlite.original import is_wal, snapshot
from gameable._engines.sqlite.template import SqliteTemplate, check_pages, run_scripts
from gameable._model.suites import Script
from gameable._model.variables import require_expanded


class SqliteTarget(FileTarget):
    dialect = "sqlite"

    @contextmanager
    def _read(self, original: Path) -> Iterator[Database]:
        is_wal(original)  # CouldNotVerify unless it is a database.
        yield LiveDatabase(original, self._config.root, self._config.timeout, self._settings)

    def _snapshot(self, original: Path, folder: Path) -> Path:
        file = folder / "template.db"
        snapshot(original, file, self._config.timeout)
        check_pages(file, original)
        return file

    def _create(self, schema: Script, folder: Path) -> Path:
        file = folder / "template.db"
        file.touch()
        run_scripts(file, self._settings(), [schema], "schema")
        return file

    def _template(self, file: Path) -> Template:
        return SqliteTemplate(file, self._settings(), seeded=not self._file, shared_seed=self._config.seed)

    def _settings(self) -> Settings:
        """What every connection shares. The first call stops the run's clock."""
        config = self._config
        for extension in config.extensions:
            require_expanded(extension, "extensions")
        return Settings(self._clock.now(), config.root, config.timeout, config.extensions)
