"""A DuckDB file as a target: copying the real one without a lock, and building the template and its baselines."""

from __future__ import annotations

import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from gameable._engines.base import Database, Query, Question, Reply, Trouble, timed
from gameable._engines.confinement import run_protecting
from gameable._engines.duckdb.naming import CatalogueNamer
from gameable._engines.duckdb.sandbox import DuckdbBaseline
from gameable._engines.duckdb.session import CONFIG, DuckdbSession, connect, keeping_interrupts, message
from gameable._engines.local import FileSettings, FileTarget, slice_failure, unreadable_build, variables_for
from gameable._engines.sandbox import LEFT_OPEN, script_failure
from gameable._engines.workspace import copy_file, place_in, workspace
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from hypothesis_ddl.dialects.duckdb.syntax import LEXER, identifier, literal

_HEADER_BYTES = 3 * 4096
"""The file's own header and the two that checkpoints write in turn."""
_LOGS = (".wal", ".wal.checkpoint", ".wal.recovery")
_RETRY_SECONDS = 0.05
_OBJECTS = "SELECT count(*) FROM information_schema.tables WHERE table_name <> 'alembic_version'"
_VIEWS = "SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal"


class DuckdbTarget(FileTarget):
    dialect = "duckdb"

    @staticmethod
    def is_empty(address: str) -> bool:
        try:
            with closing(duckdb.connect(address, config=CONFIG)) as db:
                return db.execute(_OBJECTS).fetchone() == (0,)
        except duckdb.Error as error:
            raise unreadable_build(message(error)) from None

    @contextmanager
    def _read(self, original: Path) -> Iterator[Database]:
        with workspace() as folder:
            copy = self._snapshot(original, folder)
            with _reading(original), closing(DuckdbSession(copy, self._settings(), parallel=True)) as session:
                yield LiveDuckdb(session, original, self._settings())

    def _snapshot(self, original: Path, folder: Path) -> Path:
        copy = folder / original.name
        with _reading(original):
            _copy_committed(original, copy, self._config.timeout)
            if self._config.imports:
                self._import_into(copy)
            _load_files_behind_views(copy, self._settings())
        return copy

    def _import_into(self, copy: Path) -> None:
        """Run the configuration's `imports`. What one of them cannot read is missing from the copy."""
        with workspace() as folder, closing(connect(copy, self._settings())) as db:
            for number, (name, file) in enumerate(self._config.attached):
                with suppress(FileNotFoundError):
                    own = folder / f"{number}.duckdb"
                    _copy_committed(Path(file), own, self._config.timeout)
                    db.execute(f"ATTACH {literal(str(own))} AS {identifier(name)} (TYPE duckdb, READ_ONLY)")
            for statement in self._config.imports:
                with suppress(duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException):
                    db.execute(statement)

    def _slice(self, original: Path, folder: Path) -> tuple[Path, dict[str, int]]:
        from gameable._engines.duckdb.slicing import copy_slice

        copy, settings = Path(tempfile.mkdtemp(dir=folder), original.name), self._settings()
        with _reading(original), place_in(folder, "original") as source:
            # DuckDB locks any file that it opens, which would shut out the user's writers.
            _copy_committed(original, source, settings.timeout)
            try:
                rows = copy_slice(source, copy, self._config, settings)
            except duckdb.Error as error:
                raise slice_failure(original, message(error)) from error
            if rows:
                _load_files_behind_views(copy, settings)
        return copy, rows

    def _run_scripts(self, file: Path, scripts: Sequence[Script], what: str) -> None:
        try:
            with keeping_interrupts(), closing(DuckdbSession(file, self._settings())) as session:
                for script in scripts:
                    for cursor in LEXER.read(script.sql).items(";"):
                        statements = session.split(cursor.text)
                        failures = map(session.run, statements) if isinstance(statements, list) else [statements]
                        if failure := next(filter(None, failures), None):
                            line = script.sql.count("\n", 0, cursor.span.start) + 1
                            raise script_failure(failure, what, script.location, line)
                if session.in_transaction:
                    raise script_failure(LEFT_OPEN, what, scripts[-1].location)
                session.rows("CHECKPOINT")
        except (duckdb.Error, OSError, MemoryError) as error:
            raise CouldNotVerify(f"could not run the {what}: {message(error)}") from error

    def _baseline(self, file: Path) -> DuckdbBaseline:
        return DuckdbBaseline(file, self._settings())


@dataclass(frozen=True)
class LiveDuckdb:
    """Queries and commands read copies of the user's file, on which we hold no lock."""

    session: DuckdbSession
    original: Path
    settings: FileSettings

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [timed(self._answer, question) for question in questions]

    def _answer(self, question: Question) -> Reply:
        if isinstance(question, Query):
            return self._query(question)
        return self._run(question.text)

    def _run(self, command: str) -> Reply:
        """Run a command probe on a copy of its own. On the real file it would lock out the user's writers."""
        settings = self.settings
        try:
            with workspace() as folder, _reading(self.original):
                copy = folder / self.original.name
                _copy_committed(self.original, copy, settings.timeout)
                shutil.copystat(self.original, copy)
                environment = variables_for("duckdb", copy)
                real = [self.original.resolve()]
                return run_protecting(command, real, settings.rights, env=environment, timeout=settings.timeout)
        except CouldNotVerify as error:
            return Trouble(str(error))

    def _query(self, query: Query) -> Reply:
        """Ask from another thread. While DuckDB waits for threads of its own, it would not let this one see Ctrl-C."""
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(self.session.query, query)
            try:
                return reply.result()
            finally:
                while not reply.done():
                    self.session.db.interrupt()
                    wait([reply], _RETRY_SECONDS)


@contextmanager
def _reading(original: Path) -> Iterator[None]:
    """Turn a failure to read the user's file into CouldNotVerify."""
    try:
        with keeping_interrupts():
            yield
    except (duckdb.Error, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else message(error)
        raise CouldNotVerify(f"could not read {original}: {reason}") from error


def _copy_committed(original: Path, copy: Path, timeout: float) -> None:
    """Copy one committed state, without a lock and while a writer may be at work.

    Between two checkpoints no block in use is overwritten, and a log only grows. So the logs are copied before the
    blocks that they may point at, and all is well if no checkpoint has rewritten the header meanwhile.
    """
    until, real = time.monotonic() + timeout, original.resolve()
    while True:
        before = _header(real)
        _copy_logs(real, copy)
        copy_file(real, copy)
        if _header(real) == before:
            return
        if time.monotonic() > until:
            raise CouldNotVerify(f"{original} changed during every try to copy it. Run again when its writer is done.")
        time.sleep(_RETRY_SECONDS)


def _copy_logs(original: Path, copy: Path) -> None:
    for suffix in _LOGS:
        Path(f"{copy}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            copy_file(Path(f"{original}{suffix}"), Path(f"{copy}{suffix}"))


def _header(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEADER_BYTES)


def _load_files_behind_views(copy: Path, settings: FileSettings) -> None:
    """Turn each view of a Parquet, CSV or JSON file into a table, because later SQL cannot reach other files.

    A view whose file cannot be read stays a view, and a probe of it is CNV. Closing the copy folds its log into it.
    """
    tried: set[str] = set()
    while True:
        with closing(DuckdbSession(copy, settings)) as session:
            views = {(f"{identifier(home)}.{identifier(name)}", name, sql) for home, name, sql in session.rows(_VIEWS)}
            outside = {view for view in views if view[0] not in tried and _reads_files(session, view[0])}
        # A view that reads files only through another view stays a view.
        refs = {
            ref
            for ref, name, sql in outside
            if not any(other.lower() in map(str.lower, LEXER.names_in(sql)) for _, other, _ in outside if other != name)
        }
        if not refs:
            return
        tried |= refs
        with closing(connect(copy, settings)) as db:
            refs = set(map(CatalogueNamer.read(db).qualify, refs))
            for ref in sorted(refs):
                with suppress(duckdb.Error), db.cursor() as cursor:
                    cursor.execute(f"SET file_search_path = {literal(str(settings.rights.root))}")
                    cursor.execute(
                        f'BEGIN; CREATE TEMP TABLE "its rows" AS FROM {ref}; DROP VIEW {ref};'
                        f' CREATE TABLE {ref} AS FROM "its rows"; COMMIT'
                    )


def _reads_files(session: DuckdbSession, view: str) -> bool:
    try:
        session.rows(f"DESCRIBE FROM {view}")
    except duckdb.Error as error:
        return isinstance(error, duckdb.PermissionException)
    return False
