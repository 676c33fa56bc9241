"""The user's real database, which is only ever read."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from gameable._engines.base import Command, Question, Reply, Rows, Trouble
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.catalogue import RELATIONS
from gameable._engines.postgres.failures import message
from gameable._engines.postgres.probing import answer
from gameable._engines.postgres.session import Terms, settings
from hypothesis_ddl.dialects.postgres.tokens import Kind, names, tokenize


@dataclass(frozen=True)
class LiveDatabase:
    address: Address
    connection: Connection
    terms: Terms

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [self._reply(question) for question in questions]

    def _reply(self, question: Question) -> Reply:
        """Each query has a short transaction of its own, and sets nothing that a pooled session would keep."""
        if isinstance(question, Command):
            options = f"{os.environ.get('PGOPTIONS', '')} -c default_transaction_read_only=on"
            return self.terms.run(question.text, self.address, PGOPTIONS=options.strip())
        try:
            self.connection.execute(f"BEGIN READ ONLY; {settings('SET LOCAL')}".encode())
            reply = answer(self.connection, question, self.terms)
            return (isinstance(reply, Rows) and hidden_from(self.connection, question.sql)) or reply
        except psycopg.Error as error:
            return Trouble(message(error))
        finally:
            with suppress(psycopg.Error):
                self.connection.execute("ROLLBACK")


_NEGATION = re.compile(r"<>|!=|\bnot\s+(in|i?like)\b|\bor\b", re.IGNORECASE)
_OWNS = "pg_has_role(relowner, 'USAGE')"
_WRITES = f"{_OWNS} OR has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')"
_READS = "has_table_privilege(oid, 'SELECT')"
_TABLES = "relkind IN ('r', 'p', 'v')"

# For each view: the relations that it is about, and when it shows one.
_STANDARD = {
    **dict.fromkeys(("tables", "columns", "views", "key_column_usage"), (_TABLES, f"{_READS} OR {_WRITES}")),
    **dict.fromkeys(("table_constraints", "referential_constraints", "triggers"), (_TABLES, _WRITES)),
    **dict.fromkeys(("check_constraints", "constraint_column_usage", "constraint_table_usage"), (_TABLES, _OWNS)),
    **dict.fromkeys(("table_privileges", "role_table_grants"), (_TABLES, _OWNS)),
    **dict.fromkeys(("column_privileges", "role_column_grants"), (_TABLES, _OWNS)),
}
_NATIVE = {
    "pg_sequences": ("relkind = 'S'", "has_sequence_privilege(oid, 'SELECT, USAGE')"),
    "pg_stats": ("relkind IN ('r', 'p', 'm')", f"{_READS} AND NOT row_security_active(oid)"),
}
_ABOUT_SESSIONS = re.compile(r"pg_stat_(activity|replication|wal_receiver|ssl|gssapi|progress_\w+)")
_ROWLESS = frozenset(("pg_stat_ssl", "pg_stat_gssapi"))
"""These leave out the whole row."""
_PUBLIC = frozenset(
    ("pid", "datid", "datname", "usesysid", "usename", "application_name", "backend_xid", "backend_xmin")
)
_UNSEEN_COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND NOT pg_has_role('pg_read_all_stats', 'USAGE')
"""


def hidden_from(connection: Connection, query: str) -> Trouble | None:
    words = names(query)
    return _hidden_sessions(connection, words) or _hidden_relations(connection, query, words)


def _hidden_sessions(connection: Connection, words: set[str]) -> Trouble | None:
    """Of another role's session most columns are NULL, so no condition finds one that is stuck or behind."""
    for view in sorted(filter(_ABOUT_SESSIONS.fullmatch, words)):
        unseen = {str(name) for (name,) in connection.execute(_UNSEEN_COLUMNS, [view])} - _PUBLIC
        if unseen and (view in _ROWLESS or unseen & words):
            return Trouble(f"the view `{view}` hides other roles' sessions from this role. Grant it pg_read_all_stats.")
    return None


def _hidden_relations(connection: Connection, query: str, words: set[str]) -> Trouble | None:
    """A query is about the schemas and relations that its strings name, unless it may name them to leave them out."""
    strings = [] if _NEGATION.search(query) else [each.value for each in tokenize(query) if each.kind is Kind.STRING]
    views = _NATIVE | (_STANDARD if "information_schema" in words else {})
    for view in sorted(words.intersection(views)):
        kinds, shown = views[view]
        sql = f"SELECT nspname, relname, ref, {shown} FROM ({RELATIONS}) r WHERE {kinds} ORDER BY ref"
        relations = connection.execute(sql.encode()).fetchall()
        for name in (0, 1):
            relations = [row for row in relations if row[name] in strings] or relations
        for *_, ref, visible in relations:
            if not visible:
                cure = "Read pg_catalog's tables instead" if view in _STANDARD else "Grant it SELECT there"
                return Trouble(f"the view `{view}` hides {ref} from this role, for want of a privilege. {cure}.")
    return None
