"""The child's main program: it runs the upgrade, and reports what the revisions did and why they failed."""

from __future__ import annotations

import gc
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from textwrap import shorten
from traceback import walk_tb
from typing import Any

from gameable._engines.provision.child import (
    SERVER_LOOKUPS,
    Failure,
    Request,
    Revision,
    imports,
    postgres,
    sqlite,
)
from gameable._engines.provision.child.environment import Environment
from gameable._engines.provision.child.fence import Fence, Missing, Refused
from gameable._engines.provision.child.imports import is_installed, on_import
from gameable._engines.throwaway import Throwaway


def main() -> None:
    request = Request(**json.loads(os.environ.pop(Request.VARIABLE)))
    fence = Fence(Throwaway(request.url))
    # Loading SQLAlchemy makes many objects and no garbage.
    gc.set_threshold(500_000)
    environment = failure = None
    operations: list[tuple[str, ...]] = []
    revisions: list[Revision] = []
    try:
        imports.leave_no_bytecode()
        sqlite.guard(fence, request.extensions, watched=request.watched)
        postgres.guard(fence)
        fence.install()
        _record_batches(operations)
        _record_enums(operations)
        environment = Environment(request.settings, Path(request.root))
        revisions = environment.run(fence.throwaway, request.task, request.revisions)
    except BaseException as error:
        failure = asdict(describe(error, fence, environment.dialect if environment else ""))
    answer = {"failure": failure, "operations": operations, "revisions": [*map(asdict, revisions)]}
    Path(request.answer).write_text(json.dumps(answer), "utf-8")
    # Neither waits for threads that the user's code left running, nor takes the time to unload modules.
    os._exit(0)


_OURS = str(Path(__file__).parent)
_DRIVERS = {"aiosqlite", "asyncpg", "greenlet", "psycopg", "psycopg2", "sqlite_vec"}
_NO_EXTENSION = re.compile(r'no such module:|extension ".*" is not available|could not open extension control file')


def describe(error: BaseException, fence: Fence, dialect: str) -> Failure:
    """Describe why the upgrade failed. `dialect` is the one that the user's own settings name."""
    path, line = _user_line(error)
    if ours := next((cause for cause in _causes(error) if isinstance(cause, (Refused, Missing))), None):
        return Failure(str(ours), path, line, isinstance(ours, Missing))
    if isinstance(error, ModuleNotFoundError):
        advice = 'Set `python` to the interpreter that has it, as in python = ".venv/bin/python".'
        return Failure(f"{error}. {advice}", path, line, error.name in _DRIVERS)
    *_, (innermost, _line) = walk_tb(error.__traceback__)
    if isinstance(error, KeyError) and innermost.f_globals.get("__name__") == "alembic.script.revision":
        return Failure(f"a revision follows {error}, which no file holds. Restore it, or correct `down_revision`.")

    refusal = getattr(error, "orig", None)
    words = str(refusal).strip() if refusal else f"{type(error).__name__}: {error}"
    if fence.denied and ("not authorized" in words or "authorization denied" in words):
        return Failure(fence.denied, path, line)
    lines = [words]
    if statement := getattr(error, "statement", None):
        lines.append(f"  in: {shorten(statement, 200, placeholder=' …')}")
    missing = bool(_NO_EXTENSION.search(words))
    if missing:
        lines.append("Install that extension" + (", and list it in `extensions`." if fence.throwaway.path else "."))
    elif dialect not in ("", fence.throwaway.dialect):
        lines.append(f'The baseline is a {fence.throwaway.dialect} database. For yours, set dialect = "{dialect}".')
    elif fence.replaced:
        lines.append(f"An empty throwaway database stood in for {fence.replaced}.")
    in_revision = any("down_revision" in frame.f_globals for frame, _ in walk_tb(error.__traceback__))
    return Failure("\n".join(lines), path, line, missing, in_revision and not any(map(_needs_server, _causes(error))))


def _needs_server(error: BaseException) -> bool:
    """Whether PostgreSQL refused for want of a privilege or a role, which says nothing about the real server."""
    details = getattr(error, "diag", error)  # asyncpg keeps them on the error itself.
    origin = getattr(details, "source_function", None) or getattr(details, "server_source_function", None)
    return getattr(details, "sqlstate", None) == "42501" or origin in SERVER_LOOKUPS


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _user_line(error: BaseException) -> tuple[str | None, int | None]:
    """The innermost traceback line that is in a revision, or else in any of the user's code."""
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return str(Path(error.filename).absolute()), error.lineno
    revisions, others = [], []
    for frame, line in walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        if "down_revision" in frame.f_globals:
            revisions.append((str(Path(path).absolute()), line))
        elif not (is_installed(path) or path.startswith(("<", _OURS))) and Path(path).is_file():
            others.append((str(Path(path).absolute()), line))
    return (revisions or others)[-1] if revisions or others else (None, None)


_KINDS = {
    "ForeignKeyConstraint": "FOREIGN KEY",
    "UniqueConstraint": "UNIQUE",
    "CheckConstraint": "CHECK",
    "PrimaryKeyConstraint": "PRIMARY KEY",
}


def _record_batches(operations: list[tuple[str, ...]]) -> None:
    """Note what each batch asks for before it rebuilds its table: a verb, the table, and a name in it."""

    def watch_batches(module: Any) -> None:
        flush = module.BatchOperationsImpl.flush

        def flush_after_recording(batch: Any) -> None:
            if batch._should_recreate():
                operations.append(("rebuild", batch.table_name, ""))
                for name, arguments, options in batch.batch:
                    asked = _batch_operations(name, arguments, options)
                    operations.extend((verb, batch.table_name, str(subject)) for verb, subject in asked)
            flush(batch)

        module.BatchOperationsImpl.flush = flush_after_recording

    on_import("alembic.operations.batch", watch_batches)


def _record_enums(operations: list[tuple[str, ...]]) -> None:
    """Note the values of each column that is read as an Enum. The database may know it only as text."""

    def watch_queries(sqlalchemy: Any) -> None:
        def note(_connection: object, statement: Any, *_: object) -> None:
            for selected in getattr(statement, "selected_columns", ()):
                if isinstance(selected.type, sqlalchemy.Enum):
                    columns = (each for each in selected.base_columns if getattr(each, "table", None) is not None)
                    operations.extend(("enum", each.table.name, each.name, *selected.type.enums) for each in columns)

        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_execute", note)

    on_import("sqlalchemy", watch_queries)


def _batch_operations(operation: str, arguments: Any, options: Any) -> Iterator[tuple[str, ...]]:
    if operation == "drop_column":
        yield "drop column", arguments[1].name
    elif operation == "drop_index":
        yield "drop index", arguments[0].name
    elif operation == "drop_constraint":
        yield "drop constraint", arguments[0].name
        # Without `type_`, it may be of any kind.
        yield from (
            ("drop any", kind) for name, kind in _KINDS.items() if type(arguments[0]).__name__ in (name, "Constraint")
        )
    elif operation == "alter_column":
        column, new_type = arguments[1], options.get("type_")
        if options.get("nullable"):
            yield "drop not null", column
        if options.get("server_default", False) is None:
            yield "drop default", column
        if new_type is not None:
            yield "drop serial", column
            if getattr(options.get("existing_type"), "create_constraint", False):
                yield "retype enum", column
