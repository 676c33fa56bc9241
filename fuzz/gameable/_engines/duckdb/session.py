"""One connection to a private copy: confined to that file, on the run's clock, and bounded in time and memory."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from duckdb import StatementType as Type

from gameable._engines.base import Obstacle, Query, Refusal, Rows, Trouble, to_cell
from gameable._engines.duckdb.naming import CatalogueNamer
from gameable._engines.local import FileSettings
from gameable._engines.sandbox import StatementTimer, forbidden
from gameable._engines.workspace import with_advice_on_full_disk
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Settings
from hypothesis_ddl.dialects.duckdb.parse import parse
from hypothesis_ddl.dialects.duckdb.syntax import INTEGER_BITS, LEXER, literal, name_and_ref
from hypothesis_ddl.sql import TokenKind, Unreadable

ONLY_READS = forbidden("a probe is one statement that only reads")

CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "default_transaction_invalidation_policy": "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE",
    "fsync_mode": "NONE",
}
# One thread keeps the order of rows and of floating-point sums the same from run to run.
_WORKER_CONFIG = {**CONFIG, "threads": 1, "memory_limit": "320MB"}
_MEANING = (
    *("timezone", "calendar", "default_collation", "default_order", "default_null_order", "null_order"),
    *("integer_division", "ieee_floating_point_ops", "disable_timestamptz_casts", "binary_as_string"),
    *("scalar_subquery_error_on_multiple_rows", "order_by_non_integer_literal", "preserve_identifier_case"),
    *("dialect_compatibility_mode", "max_expression_depth", "pivot_limit"),
)
"""The settings that change an answer. The others are about memory, files and credentials, and a copy needs none."""
_CLOCK = {
    "now()": "{}",
    "get_current_timestamp()": "{}",
    "transaction_timestamp()": "{}",
    "current_date()": "{}::DATE",
    "today()": "{}::DATE",
    "current_localtimestamp()": "{}::TIMESTAMP",
    "current_localtime()": "{}::TIMESTAMP::TIME",
    "get_current_time()": "{}::TIMETZ",
    "age(a, b)": "system.main.age(a, b), (a) AS system.main.age({}::DATE::TIMESTAMP, a)",
}
"""Temporary macros that hide the functions of these names, in views and defaults too."""
_TICK_SECONDS = 0.02

_PLAIN_TYPES = frozenset((*INTEGER_BITS, "BOOLEAN", "FLOAT", "DOUBLE", "DECIMAL", "VARCHAR", "BLOB"))
_READERS = ("select", "with", "from", "values", "table", "pivot", "unpivot", "pragma", "call", "(")
_WRITES = ("insert into", "insert or", "delete from", "merge into", "( update", "nextval (", "setval (")
_WRITING_PRAGMAS = ("pragma import_database", "pragma copy_database")
_SORTS = ('"ORDER_BY"', '"TOP_N"', '"WINDOW"', '"STREAMING_WINDOW"')
_TROUBLES = (
    *(duckdb.IOException, duckdb.OutOfMemoryException, duckdb.ConnectionException),
    *(duckdb.FatalException, duckdb.InternalException),
)
_KEY_COLUMN = re.compile(r'(?:^Duplicate key "|, )([^,]+?): ')


def connect(file: Path, settings: FileSettings, *, parallel: bool = False) -> duckdb.DuckDBPyConnection:
    """Open a connection that is not yet confined to its file. It loads only the configured extensions."""
    db = duckdb.connect(file, config=CONFIG if parallel else _WORKER_CONFIG)
    try:
        for extension in settings.extensions:
            db.execute(f"LOAD {literal(extension)}")
    except duckdb.Error as error:
        db.close()
        raise CouldNotVerify(f"could not load the DuckDB extension {extension}: {message(error)}") from error
    try:
        _apply_settings(db, settings.session)
    except duckdb.Error as error:
        db.close()
        raise CouldNotVerify(f"DuckDB refused one of the `settings`: {message(error)}") from error
    return db


def _apply_settings(db: duckdb.DuckDBPyConnection, settings: Settings) -> None:
    """Set those that decide what a query means. A file has no time zone, so it is UTC on any machine unless set."""
    for name, value in (("timezone", "UTC"), ("calendar", "gregorian"), *settings):
        if name.lower() in _MEANING:
            db.execute(f"SET GLOBAL {name} = {literal(value)}")
        elif name.lower() in ("search_path", "schema"):
            # On a new file the schemas are not there yet.
            with suppress(duckdb.CatalogException):
                db.execute(f"SET {name} = {literal(value)}")


@contextmanager
def keeping_interrupts() -> Iterator[None]:
    """DuckDB drops whatever a signal's handler raises during a statement, and raises a RuntimeError instead."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def message(error: BaseException) -> str:
    """The first line of an error, without the name of its class."""
    line = str(error).partition("\n")[0]
    return line.partition("Error: ")[2] or line or "out of memory"


def classify(error: duckdb.Error) -> Refusal | Trouble:
    reason = message(error)
    if isinstance(error, duckdb.InterruptException):
        return Trouble("the statement timed out. `timeout` sets the limit.")
    if isinstance(error, _TROUBLES) or (isinstance(error, duckdb.TransactionException) and "IO Error" in str(error)):
        return Trouble(with_advice_on_full_disk(reason))
    if "\nINSTALL " in str(error):
        return Trouble(f"{reason} Install that extension, and name it in `extensions`.")
    if isinstance(error, duckdb.ConstraintException):
        return _violation(reason)
    if isinstance(error, duckdb.PermissionException) or reason.endswith("the configuration has been locked"):
        return forbidden(f"the sandbox does not allow it: {reason}")
    return Refusal(reason, Obstacle.TYPE if isinstance(error, duckdb.ConversionException) else None)


def _violation(reason: str) -> Refusal:
    """Read a ConstraintException's message, which is never translated, for the kind of constraint and its names."""
    if reason.startswith("NOT NULL constraint"):
        with suppress(Unreadable):
            *path, column = LEXER.read(reason.partition(": ")[2]).path()
            return Refusal(reason, Obstacle.NOT_NULL, table=name_and_ref(path)[0], columns=(column,))
        return Refusal(reason, Obstacle.NOT_NULL)
    if reason.startswith("CHECK constraint"):
        # Parsed as DDL, so that the expression is spelled as in the schema model.
        tables = parse(f"CREATE TABLE t ({reason.partition(' with expression ')[2]})").tables
        return Refusal(reason, Obstacle.CHECK, constraint="".join(c.expression for t in tables for c in t.checks))
    if reason.startswith("Violates foreign key"):
        return Refusal(reason, Obstacle.FOREIGN_KEY)
    # Two new rows that collide with each other give another message, which has values and no names.
    columns = _KEY_COLUMN.findall(reason) if reason.startswith("Duplicate key") else ()
    return Refusal(reason, Obstacle.UNIQUE, columns=tuple(columns))


def opening(statement: duckdb.Statement, count: int) -> list[str]:
    """A statement's first keywords and symbols."""
    return [token.key for token in islice(LEXER.tokenize(statement.query), count)]


class DuckdbSession:
    def __init__(
        self,
        file: Path,
        settings: FileSettings,
        deadline: Callable[[], float | None] = lambda: None,
        *,
        parallel: bool = False,
    ) -> None:
        self.in_transaction = False
        """Whether a script has left one of its own open."""
        self._timer = StatementTimer(settings.timeout, deadline)
        self._closed = threading.Event()
        self.db = connect(file, settings, parallel=parallel)
        try:
            now = f"{literal(settings.now.isoformat())}::TIMESTAMPTZ"
            self.db.execute("".join(f"CREATE TEMP MACRO {name} AS {sql.format(now)};" for name, sql in _CLOCK.items()))
            self.db.execute("SET enable_progress_bar = false; SET enable_external_access = false")
            self.db.execute("SET lock_configuration = true")
            self.unambiguous = CatalogueNamer.read(self.db).qualify
        except BaseException:
            self.db.close()
            raise
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def close(self) -> None:
        self._closed.set()
        self._watchdog.join()
        self.db.close()

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """The rows of a statement of our own."""
        with self._timed():
            return self.db.execute(self.unambiguous(sql), parameters).fetchall()

    def split(self, script: str) -> list[duckdb.Statement] | Refusal | Trouble:
        """Parse a script into statements, or return why that failed."""
        try:
            return self.db.extract_statements(self.unambiguous(script))
        except duckdb.Error as error:
            if command := next((each for each in LEXER.read(script).items(";") if each.at(".")), None):
                return forbidden(f"{command.text.split()[0]} is a command of the duckdb program, not SQL")
            return classify(error)

    def run(self, statement: duckdb.Statement) -> Refusal | Trouble | None:
        """Run one statement of a script to its end."""
        try:
            with self._timed():
                self.db.execute(statement)
                while self.db.fetchmany(2048):
                    pass
        except duckdb.Error as error:
            return classify(error)
        if statement.type == Type.TRANSACTION:
            self.in_transaction = opening(statement, 1) in (["begin"], ["start"])
        return None

    def query(self, query: Query) -> Rows | Refusal | Trouble:
        statements = self.split(query.sql)
        if not isinstance(statements, list):
            return statements
        if len(statements) != 1 or not _only_reads(statements[0]):
            return ONLY_READS
        try:
            with self._timed():
                return Rows([tuple(map(to_cell, row)) for row in self._fetch(statements[0], query)])
        except duckdb.PermissionException as error:
            return Trouble(f"a probe cannot reach outside the database: {message(error)}")
        except duckdb.Error as error:
            return classify(error)

    def _fetch(self, statement: duckdb.Statement, query: Query) -> list[tuple[Any, ...]]:
        if query.plain and query.limit is None and not query.reverse:
            # A relation, which tells the types beforehand, is parsed and bound a second time.
            return self.db.execute(statement).fetchall()
        text = LEXER.read(statement.query).until(";").text if ";" in statement.query else statement.query
        relation = self.db.sql((self._backward(statement) if query.reverse else None) or text)
        if relation is None:
            return []
        # Times, lists and structs are read as the text that DuckDB itself would print.
        if not all(map(_is_plain, relation.types)):
            cells = (f"#{at}" if _is_plain(kind) else f"#{at}::VARCHAR" for at, kind in enumerate(relation.types, 1))
            relation = relation.project(", ".join(cells))
        return (relation if query.limit is None else relation.limit(query.limit)).fetchall()

    def _backward(self, statement: duckdb.Statement) -> str | None:
        """Rewrite a query to return its rows in reverse, before its last LIMIT. None where it fixes an order."""
        cursor = LEXER.read(statement.query).until(";")
        if statement.type != Type.SELECT or not cursor.at(*_READERS) or cursor.has("order", "offset", "fetch"):
            return None
        if any(sort in self.db.execute(f"EXPLAIN (FORMAT JSON) {cursor.text}").fetchall()[0][1] for sort in _SORTS):
            return None
        rows, limit = cursor.until("limit").text, cursor.rest()
        if limit and (len(limit.tokens) != 2 or limit.peek(1).kind is not TokenKind.NUMBER):
            return None
        return f"SELECT * FROM ({rows}) ORDER BY row_number() OVER () DESC {limit.text}"

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Run a statement under the watchdog. Running out of time raises InterruptException."""
        self._timer.arm()
        try:
            yield
        except duckdb.Error as error:
            # A statement that is interrupted while its rows are fetched gives another error.
            if self._timer.expired():
                raise duckdb.InterruptException(str(error)) from error
            raise
        finally:
            self._timer.disarm()

    def _watch(self) -> None:
        """Interrupt a statement that runs out of time. A deadline that is set while it runs counts too."""
        while not self._closed.wait(_TICK_SECONDS):
            if self._timer.expired():
                self.db.interrupt()


def _only_reads(statement: duckdb.Statement) -> bool:
    """Whether a statement only reads. Its type is not enough: a SELECT may have a CTE that deletes rows."""
    if statement.type != Type.SELECT and (
        statement.type not in (Type.MULTI, Type.PRAGMA, Type.CALL) or opening(statement, 1)[0] not in _READERS
    ):
        return False
    phrases, text = (*_WRITES, *_WRITING_PRAGMAS), statement.query.lower()
    # Most queries hold none of the words, and need not be tokenized.
    suspect = any(all(word in text for word in phrase.split()) for phrase in phrases)
    return not (suspect and LEXER.read(statement.query).has(*phrases))


def _is_plain(kind: Any) -> bool:
    return str(kind.id).upper() in _PLAIN_TYPES
