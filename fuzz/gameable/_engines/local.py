"""What the engines whose database is a file share: finding that file, and building a template from the project."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

from gameable._engines.base import Baseline, Database, Exited, Slice, Template, Trouble
from gameable._engines.confinement import Rights, run_on_copy
from gameable._engines.sandbox import SeededTemplate, SlicedTemplate, require_source
from gameable._engines.shell import run_shell
from gameable._engines.throwaway import Throwaway
from gameable._engines.workspace import copy_file, place_in, tells_of_full_disk, with_advice_on_full_disk, workspace
from gameable._model.clock import Clock
from gameable._model.engines import HEADER_BYTES, Engine, engine_of_header, file_named, url_scheme
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config, Settings, Source, SourceKind
from gameable._model.suites import Script
from gameable._model.variables import require_expanded


@dataclass(frozen=True)
class FileSettings:
    """What all connections of a run share."""

    now: datetime
    rights: Rights
    timeout: float
    extensions: tuple[str, ...] = ()
    session: Settings = ()


@dataclass(frozen=True)
class FileBaseline(Baseline):
    file: Path
    """Never written again. Each copy keeps its name, which SQL may use as the name of the catalogue."""
    settings: FileSettings

    def address(self) -> Path:
        return self.file

    def copy_to(self, file: Path) -> None:
        """Make a copy that can be written."""
        copy_file(self.file, file)


class FileTarget(ABC):
    """The base of the targets whose database is a file: `local`, or `local:/abs.db` where a file is given."""

    dialect: str
    remote = shares_baselines = False

    def __init__(self, config: Config, clock: Clock, file: Path | None = None) -> None:
        self._config, self._clock, self._file = config, clock, file
        self.name = "local" if file is None else f"local:{file}"
        self._wait_for_file: Callable[[], Path | None] | None = None
        """Set while `head_start` has begun a template that nobody has taken yet."""

    @staticmethod
    @abstractmethod
    def is_empty(address: str) -> bool:
        """Whether a file that the user's code has built holds no table or view besides Alembic's version table."""

    @abstractmethod
    def _read(self, original: Path) -> AbstractContextManager[Database]:
        """Open the user's own file for probes, without changing it."""

    @abstractmethod
    def _snapshot(self, original: Path, folder: Path) -> Path:
        """Copy one committed state of a database into `folder`."""

    def _slice(self, original: Path, folder: Path) -> tuple[Path, dict[str, int]]:
        """Copy a slice into `folder`, and count the rows of each cut table.

        Where none is cut, the file is not used and a snapshot is taken. So it is with an engine that cannot slice.
        """
        return original, {}

    @abstractmethod
    def _run_scripts(self, file: Path, scripts: Sequence[Script], what: str) -> None:
        """Run a schema script or seeds on a throwaway file, which may not exist yet, all on one connection."""

    @abstractmethod
    def _baseline(self, file: Path) -> FileBaseline:
        """Make a finished file a baseline."""

    def live(self, db: str | None = None) -> AbstractContextManager[Database]:
        return self._read(self._file or find_database(self._config, db))

    @contextmanager
    def template(self) -> Iterator[Template]:
        wait, self._wait_for_file = self._wait_for_file, None
        if wait and (file := wait()):
            yield self._template(file)
            return
        with workspace() as folder:
            yield self._sliced_template(folder) or self._template(self._whole_file(folder))

    @contextmanager
    def head_start(self) -> Iterator[None]:
        """Let another process begin the next template, which must be used within the block."""
        source = self._config.source
        # A slice and a schema script read the run's clock, which must stop in this process.
        reads_clock = self._config.slice or (not self._file and source and source.kind is SourceKind.SCHEMA)
        with ExitStack() as stack:
            # Only Linux's system libraries survive a fork. Whatever goes wrong here, `template` meets again.
            if sys.platform == "linux" and not reads_clock:
                from gameable._engines.background import in_background

                with suppress(CouldNotVerify, OSError):
                    folder = stack.enter_context(workspace())
                    self._wait_for_file = stack.enter_context(in_background(partial(self._whole_file, folder)))
            try:
                yield
            finally:
                self._wait_for_file = None

    def sliced(self, rows: int | None) -> Self | None:
        small = type(self)(replace(self._config, slice=rows), self._clock, self._file)
        return small if self._file or self._config.database else None

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        root, timeout = self._config.root, self._config.timeout
        try:
            file = self._file or find_database(self._config, db)
        except CouldNotVerify:
            return run_shell(command, cwd=root, env={}, timeout=timeout)
        return run_shell(command, cwd=root, env=variables_for(self.dialect, file), timeout=timeout)

    def _settings(self) -> FileSettings:
        """The settings for this run's connections. The first call fixes the time that they see."""
        config = self._config
        extensions = tuple(require_expanded(extension, "extensions") for extension in config.extensions)
        return FileSettings(self._clock.now(), Rights.of(config), config.timeout, extensions, config.settings)

    def _template(self, file: Path) -> Template:
        return SeededTemplate(self._baseline(file), None if self._file else self._seed, self._config.seed)

    def _seed(self, parent: FileBaseline, seeds: Sequence[Script]) -> FileBaseline:
        with ExitStack() as on_failure:
            try:
                file = Path(tempfile.mkdtemp(dir=parent.file.parent), parent.file.name)
                on_failure.callback(shutil.rmtree, file.parent, ignore_errors=True)
                parent.copy_to(file)
            except OSError as error:
                raise CouldNotVerify(f"could not copy the template: {error}") from error
            self._run_scripts(file, seeds, "seed")
            on_failure.pop_all()
        return self._baseline(file)

    def _original(self) -> Path | None:
        """The user's own file, where the baseline is a copy of one."""
        if self._file is None and self._config.database:
            return database_path(require_expanded(self._config.database, "database"), self._config.root)
        return self._file

    def _sliced_template(self, folder: Path) -> Template | None:
        """None unless a slice is asked for, and cuts some table."""
        if self._config.slice and (original := self._original()):
            file, rows = self._slice(original, folder)
            if rows:
                return SlicedTemplate(self._template(file), Slice(rows, partial(self._read, original)))
        return None

    def _whole_file(self, folder: Path) -> Path:
        original = self._original()
        return self._snapshot(original, folder) if original else self._build(folder)

    def _build(self, folder: Path) -> Path:
        source = require_source(self._config)
        if source.kind is SourceKind.SCHEMA:
            from gameable._files.migrations import baseline_scripts
            from gameable._files.text import read_text

            path = Path(require_expanded(source.value, "schema"))
            if path.is_dir():
                scripts = baseline_scripts(path, source.revision)
            else:
                scripts = [Script(read_text(path), Location(path, 1))]
            self._run_scripts(folder / "template.db", scripts, "schema")
            return folder / "template.db"
        return self._provision(source, folder)

    def _provision(self, source: Source, folder: Path) -> Path:
        """Let Alembic or the `provision` command build a database, and copy that into `folder`."""
        from gameable._engines.provision import build

        with place_in(folder, "provisioned.db") as built:
            build(source, f"{self.dialect}:///{built}", self._config, self.is_empty)
            if source.revision != "heads" and not built.exists():
                built.touch()  # Before the first revision the database is empty.
            if not built.is_file():
                raise BaselineError(f"`{source.kind}` built no database in SUBSTRATE_DB_PATH or DATABASE_URL")
            # The builder may have left a WAL behind, or a process that still has the file open.
            return self._snapshot(built, folder)


def database_path(value: str, folder: Path) -> Path:
    """The file that a path or a URL such as `sqlite:///app.db` names, relative to `folder`."""
    path = file_named(value)
    if path is None:
        # The rest of the URL may hold a password.
        raise CouldNotVerify(f"a {url_scheme(value)}:// URL names no database file. Check it, and `dialect`.")
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises on an unknown user.


def find_database(config: Config, db: str | None = None) -> Path:
    """The first that exists of SUBSTRATE_DB_PATH, the spec's `db`, `database` and the `candidates`."""
    given = os.environ.get("SUBSTRATE_DB_PATH")
    paths = [database_path(given, Path.cwd())] if given else []
    paths += [database_path(value, config.root) for value in (db, config.database, *config.candidates) if value]
    for path in paths:
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that we may not enter.
            return path
    tried = f"tried {', '.join(map(str, dict.fromkeys(paths)))}" if paths else "none is configured"
    raise CouldNotVerify(
        f"no database was found: {tried}. Set SUBSTRATE_DB_PATH, the spec's `db`, `database` or `candidates`,"
        " or pass --target local:/path/to.db."
    )


def engine_of_file(path: Path) -> Engine | None:
    """The engine whose signature the file starts with, if any.

    The file is read through SQLite, because closing a descriptor of our own would drop this process's locks on it.
    """
    import apsw

    flags = apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_READONLY
    with suppress(apsw.Error, OSError, ValueError):
        if path.is_file():
            with closing(apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)) as db:
                return engine_of_header(db.read("main", 0, 0, HEADER_BYTES)[1])
    return None


def variables_for(dialect: str, database: Path) -> dict[str, str]:
    """Every variable through which a command could find a database, naming this one."""
    return {
        "SUBSTRATE_DB_PATH": str(database),
        "DATABASE_URL": f"{dialect}:///{database}",
        "GAMEABLE_TARGET": f"local:{database}",
        "JOSH_SUBSTRATE_TARGET": f"local:{database}",
    }


def run_command_probe(text: str, dialect: str, copy: Path, rights: Rights, timeout: float) -> Exited | Trouble:
    """Run a shell command on a throwaway file, which is alone in its folder."""
    environment = variables_for(dialect, copy)
    throwaway = Throwaway(environment["DATABASE_URL"])
    return run_on_copy(text, throwaway, rights, timeout=timeout, variables=lambda _: environment)


def slice_failure(original: Path, reason: str) -> CouldNotVerify:
    message = f"could not copy a slice of {original}: {reason}"
    if tells_of_full_disk(reason):
        return CouldNotVerify(with_advice_on_full_disk(message))
    return CouldNotVerify(f"{message}. Name any extension that it needs in `extensions`, or remove `slice`.")


def unreadable_build(reason: str) -> BaselineError:
    return BaselineError(f"What was built in place of the throwaway database cannot be read: {reason}")
