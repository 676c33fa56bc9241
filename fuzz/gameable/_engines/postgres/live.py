"""Reading the user's real database, and noticing when the answer leaves out what the login may not see."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import cast

import psycopg

from gameable._engines.base import Command, Database, Question, Reply, Rows, Trouble, timed
from gameable._engines.postgres.address import Address, Connection, is_pooled
from gameable._engines.postgres.catalogue import OWN_FUNCTIONS, RELATIONS, definitions, own, strings
from gameable._engines.postgres.failures import message
from gameable._engines.postgres.session import SessionLimits, begin_reading
from gameable._engines.postgres.statements import run_probe
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.postgres.scripts import names, tokenize
from hypothesis_ddl.sql import Cursor

_DIRECT = "Give a direct URL to the server, not a connection pool's."


@contextmanager
def open_live(address: Address, limits: SessionLimits) -> Iterator[Database]:
    with closing(address.connect()) as connection:
        yield LivePostgres(address, connection, limits)


@dataclass(frozen=True)
class LivePostgres:
    address: Address
    connection: Connection
    limits: SessionLimits

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [timed(self._reply, question) for question in questions]

    def _reply(self, question: Question) -> Reply:
        """Answer in a short transaction of its own, which leaves nothing that a pooled session would keep."""
        try:
            if isinstance(question, Command):
                return self._run(question.text)
            if "setseed" in names(question.sql) and is_pooled(self.connection):
                return Trouble(f"setseed() would fix the random numbers of the pool's other clients. {_DIRECT}")
            begin_reading(self.connection, self.address)
            reply = run_probe(self.connection, question, self.limits)
            return (isinstance(reply, Rows) and _hidden_from(self.connection, question.sql, self.limits)) or reply
        except psycopg.Error as error:
            return Trouble(message(error))
        finally:
            with suppress(psycopg.Error):
                self.connection.rollback()

    def _run(self, command: str) -> Reply:
        """Run a command whose sessions are read-only. A pool refuses the options that make them so, or drops them."""
        options = self.address.get("options") or os.environ.get("PGOPTIONS", "")
        for name, value in (*self.address.settings, ("default_transaction_read_only", "on")):
            options += " -c " + re.sub(r"[\s\\]", r"\\\g<0>", f"{name}={value}")
        address = self.address.but(options=options.strip())
        try:
            with closing(address.connect()) as connection:
                if connection.execute("SHOW transaction_read_only").fetchone() != ("on",):
                    return Trouble(f"a command could not be kept read-only. {_DIRECT}")
        except CouldNotVerify as error:
            return Trouble(f"a command could not be kept read-only: {error}. {_DIRECT}")
        # Options in the URL would override the variable, but many drivers refuse them there.
        address = address if self.address.get("options") else self.address
        return self.limits.run(command, address, PGOPTIONS=options.strip())


_RUN_AS_US = f"""
    {OWN_FUNCTIONS} AND NOT prosecdef UNION ALL
    SELECT pg_get_viewdef(oid) FROM ({RELATIONS}) r WHERE relkind = 'v' AND relname = ANY(%(names)s)
"""
# An extension's view is taken to be whole unless it is about statistics or asks for the login's privileges.
_SYSTEM_VIEWS = f"""
    SELECT relname, nspname, pg_table_is_visible(c.oid), pg_has_role('pg_read_all_stats', 'USAGE'),
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'v' AND relname = ANY(%s) AND current_setting('is_superuser') = 'off'
      AND NOT ({own("pg_class", "c.oid")})
      AND (c.oid < 16384 OR relname ~ '^pg_stat' OR pg_get_viewdef(c.oid) ~ 'has_\\w+_privilege|pg_has_role')
    ORDER BY relname
"""
_WHOLE = re.compile(
    r"pg_(available_extension\w+|cursors|group|indexes|locks|matviews|policies|prepared_\w+|publication_tables"
    r"|replication_\w+|roles|rules|seclabels|tables|timezone_\w+|user|views|wait_events|aios|config|file_settings"
    r"|hba_file_rules|ident_file_mappings|shadow|shmem_allocations\w*|backend_memory_contexts)"
    r"|pg_stat(io)?_((xact_)?(all|sys|user)_\w+|archiver|bgwriter|checkpointer|database\w*|io|recovery_prefetch"
    r"|replication_slots|slru|subscription\w*|wal|statements_info)|character_sets|collations"
)
"""The system views that either show a login all their rows or refuse it."""
_PUBLIC = {"pid", "datid", "datname", "usesysid", "usename", "application_name", "backend_xid", "backend_xmin"}
"""The only columns of another role's session that are not NULL. A check of any other would find nothing."""
_FOR_OWNERS = {"view_definition", "routine_definition", "action_condition", "parameter_default"}
_NEGATIONS = ("<>", "!=", "< >", "! =", "not in", "not like", "not ilike", "not (", "distinct from", "except", "or")

# Objects as their schema, name, full name, owner and oid.
_RELATIONS = f"SELECT nspname, relname, ref, relowner, oid FROM ({RELATIONS}) r WHERE relkind = ANY"
_TABLES, _VIEWS, _SEQUENCES = (f"{_RELATIONS} ('{{{kinds}}}')" for kinds in ("r,p,v", "v", "S"))
_SCHEMAS = "SELECT nspname, nspname, nspname, nspowner, oid FROM pg_namespace WHERE nspname !~ '^pg_'"
_ROUTINES = f"""SELECT nspname, proname, p.oid::regprocedure::text, proowner, p.oid
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE {own("pg_proc", "p.oid")}"""
# current_setting() refuses a setting that the view would leave out.
_SETTINGS = """SELECT NULL, s, s, 0, 1 FROM unnest(%(strings)s::text[]) s WHERE current_setting(s, true) IS NOT NULL
    UNION ALL SELECT NULL, NULL, 'some settings', 0, 0"""
_OWNS = "pg_has_role(owner, 'USAGE')"
_WRITES = f"{_OWNS} OR has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')"
_READS = "has_table_privilege(oid, 'SELECT')"
_PARTIAL = {
    **dict.fromkeys(("tables", "columns", "key_column_usage"), (_TABLES, f"{_READS} OR {_WRITES}")),
    **dict.fromkeys(("table_constraints", "referential_constraints", "triggers"), (_TABLES, _WRITES)),
    **dict.fromkeys(("check_constraints", "constraint_column_usage", "constraint_table_usage"), (_TABLES, _OWNS)),
    **dict.fromkeys(("table_privileges", "role_table_grants"), (_TABLES, _OWNS)),
    **dict.fromkeys(("column_privileges", "role_column_grants"), (_TABLES, _OWNS)),
    **dict.fromkeys(("routines", "parameters"), (_ROUTINES, "has_function_privilege(oid, 'EXECUTE')")),
    **dict.fromkeys(("sequences", "pg_sequences"), (_SEQUENCES, "has_sequence_privilege(oid, 'SELECT, USAGE')")),
    **dict.fromkeys(("geometry_columns", "geography_columns"), (_TABLES, _READS)),
    "views": (_VIEWS, f"{_READS} OR {_WRITES}"),
    "schemata": (_SCHEMAS, "has_schema_privilege(oid, 'USAGE, CREATE')"),
    "pg_stats": (f"{_RELATIONS} ('{{r,p,m}}')", f"{_READS} AND NOT row_security_active(oid)"),
    "pg_settings": (_SETTINGS, "oid = 1 OR pg_has_role('pg_read_all_settings', 'USAGE')"),
}
"""For each view that hides objects by privilege: the query for those objects, and the condition that shows one."""


def _hidden_from(connection: Connection, query: str, limits: SessionLimits) -> Trouble | None:
    """Trouble where a system view that the query reads may hide rows from this login, else None.

    The query may also read it through the user's own views and functions.
    """
    connection.execute(limits.timeouts_sql("SET LOCAL").encode())
    texts = [query, *definitions(connection, _RUN_AS_US, query)]
    tokens = [token for text in texts for token in tokenize(text)]
    words = {token.value for token in tokens if token.is_name}
    # A query is about the objects that its strings name, unless it may name them to leave them out.
    named = [] if Cursor("", tokens).has(*_NEGATIONS) else [string for text in texts for string in strings(text)]
    paths = {(first.value, last.value) for first, last in zip(tokens, tokens[2:], strict=False)}
    for name, schema, on_path, monitors, columns in connection.execute(_SYSTEM_VIEWS.encode(), [list(words)]):
        view, used = str(name), words.intersection(cast("list[str]", columns))
        if _WHOLE.fullmatch(view) or not (on_path or (schema, view) in paths):
            continue
        hidden, advice = "some rows", "Read pg_catalog's tables instead"
        if view.startswith("pg_stat_"):
            unseen = used & {"query", "queryid"} if view == "pg_stat_statements" else used - _PUBLIC
            whole = monitors or not (unseen or view in ("pg_stat_ssl", "pg_stat_gssapi"))
            hidden, advice = "" if whole else "other roles' activity", "Grant it pg_read_all_stats"
        elif view in _PARTIAL:
            objects, shown = _PARTIAL[view]
            hidden = _first_hidden(connection, objects, _OWNS if used & _FOR_OWNERS else shown, named)
            if view.startswith("pg_"):
                advice = "Grant it pg_read_all_settings" if view == "pg_settings" else "Grant it SELECT there"
        if hidden:
            return Trouble(f"the view `{view}` hides {hidden} from this role, for want of a privilege. {advice}.")
    return None


def _first_hidden(connection: Connection, objects: str, shown: str, named: list[str]) -> str:
    """The name of the first object that the view hides. If some objects are `named`, only those are considered."""
    sql = f"SELECT schema, name, ref, {shown} FROM ({objects}) o (schema, name, ref, owner, oid) ORDER BY ref"
    rows = connection.execute(sql.encode(), {"strings": named}).fetchall()
    for part in (0, 1):
        rows = [row for row in rows if row[part] in named] or rows
    return next((str(ref) for *_, ref, visible in rows if not visible), "")
