"""The safe way to write a statement that was seen to read or rewrite a whole table under a lock."""

from __future__ import annotations

from hypothesis_ddl.dialects.postgres.scripts import read

_IN_BATCHES = "fill it in batches outside this transaction"
_VALIDATE = "then VALIDATE CONSTRAINT in a later transaction"
_BY_OPENING = {
    ("create index", "create unique index"): "Use CREATE INDEX CONCURRENTLY, outside a transaction.",
    ("drop index",): "Use DROP INDEX CONCURRENTLY, outside a transaction.",
    ("reindex",): "Use REINDEX CONCURRENTLY, outside a transaction.",
    ("refresh",): "Use REFRESH MATERIALIZED VIEW CONCURRENTLY.",
    ("vacuum", "cluster"): "Use a plain VACUUM, or pg_repack.",
    ("update", "delete", "insert", "with", "select", "merge", "create"): (
        "Commit the change of schema first, and move the rows in batches afterwards."
    ),
}
_BY_ACTION = {
    ("validate constraint",): "Commit before VALIDATE CONSTRAINT, which by itself blocks nothing.",
    ("type",): f"Add a column of the new type, {_IN_BATCHES}, and switch over.",
    ("set not null",): f"Add CHECK (column IS NOT NULL) NOT VALID, {_VALIDATE}, and only then SET NOT NULL.",
    ("unique", "primary key"): "Build the index CONCURRENTLY first, and add the constraint USING INDEX.",
    ("check", "references"): f"Add the constraint NOT VALID, {_VALIDATE}.",
    ("attach partition",): f"Give the table a CHECK that matches its bounds, NOT VALID, {_VALIDATE}.",
    ("default", "generated", "serial", "bigserial"): f"Add a plain column, set its default, and {_IN_BATCHES}.",
}


def safer_way(sql: str) -> str:
    statement = read(sql)
    for openings, advice in _BY_OPENING.items():
        if statement.at(*openings):
            return advice
    return " ".join(advice for actions, advice in _BY_ACTION.items() if statement.has(*actions)).strip()
