"""Records what the revisions do: each statement that writes, and what each batch was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from gameable._engines.provision.child import Action
from gameable._engines.provision.child.imports import on_import

_READS = re.compile(r"\s*(SELECT|SHOW|PRAGMA(?!.*=))\b", re.IGNORECASE | re.DOTALL)
_KINDS = {
    "ForeignKeyConstraint": "FOREIGN KEY",
    "UniqueConstraint": "UNIQUE",
    "CheckConstraint": "CHECK",
    "PrimaryKeyConstraint": "PRIMARY KEY",
}


def record(steps: list[Action]) -> None:
    def statement(
        _connection: object, _cursor: object, sql: str, parameters: object, context: Any, _many: bool
    ) -> None:
        if not _READS.match(sql):
            # These drivers would halve each %% again.
            is_escaped = context is not None and context.dialect.paramstyle in ("format", "pyformat")
            steps.append(Action(sql.replace("%%", "%") if is_escaped else sql, bool(parameters)))

    def watch_batches(module: Any) -> None:
        flush = module.BatchOperationsImpl.flush

        def flush_after_recording(batch: Any) -> None:
            for name, arguments, options in batch.batch if batch._should_recreate() else ():
                steps.extend(
                    Action(wish=(verb, batch.table_name, *map(str, rest)))
                    for verb, *rest in _wishes(name, arguments, options)
                )
            flush(batch)

        module.BatchOperationsImpl.flush = flush_after_recording

    on_import(
        "sqlalchemy", lambda module: module.event.listen(module.engine.Engine, "before_cursor_execute", statement)
    )
    on_import("alembic.operations.batch", watch_batches)


def _wishes(operation: str, arguments: Any, options: Any) -> Iterator[tuple[str, ...]]:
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
            yield "retype", column
            yield "drop serial", column
            if getattr(options.get("existing_type"), "create_constraint", False):
                yield "retype enum", column
        if options.get("name"):
            yield "rename column", column, options["name"]
