"""The working copy on which mutants are rolled back: what it holds, and how it is restored and kept fast."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import psycopg

from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.catalogue import RELATIONS, ddl, own

_BEYOND_DDL = f"""
    WITH r AS ({RELATIONS})
    SELECT (ref, relkind, relpersistence, relowner, coalesce(relacl, acldefault('r', relowner)), reloptions,
            relforcerowsecurity, relreplident, relispopulated)::text FROM r
    UNION ALL SELECT (ref, attname, attacl)::text FROM r JOIN pg_attribute ON attrelid = oid WHERE attacl <> '{{}}'
    UNION ALL SELECT (ref, inhparent::regclass)::text FROM r JOIN pg_inherits ON inhrelid = oid
    UNION ALL SELECT (ref, tgname, tgenabled)::text FROM r JOIN pg_trigger ON tgrelid = r.oid WHERE tgenabled <> 'O'
    UNION ALL SELECT (pg_get_functiondef(oid), proacl)::text
        FROM pg_proc WHERE prokind <> 'a' AND {own("pg_proc", "oid")}
    UNION ALL SELECT (pg_get_ruledef(oid), ev_enabled)::text FROM pg_rewrite WHERE oid >= 16384 AND ev_type <> '1'
    UNION ALL SELECT (conname, pg_get_constraintdef(oid))::text FROM pg_constraint WHERE contypid >= 16384
    UNION ALL SELECT (oid::regtype, typnotnull, typdefault)::text FROM pg_type WHERE oid >= 16384
    UNION ALL SELECT (nspname, nspacl)::text FROM pg_namespace WHERE nspname !~ '^pg_'
    UNION ALL SELECT (extname, extversion)::text FROM pg_extension
    UNION ALL SELECT (stxname, stxkeys)::text FROM pg_statistic_ext
    UNION ALL SELECT (pg_describe_object(classoid, objoid, objsubid), description)::text
        FROM pg_description WHERE objoid >= 16384
    UNION ALL SELECT (seqrelid::regclass, seqstart, seqincrement, seqmax, seqmin, seqcycle)::text FROM pg_sequence
    UNION ALL SELECT p::text FROM pg_policies p
    UNION ALL SELECT p::text FROM pg_publication_tables p
    UNION ALL SELECT (oid, md5(lo_get(oid)))::text FROM pg_largeobject_metadata WHERE pg_has_role(lomowner, 'USAGE')
"""
_TABLES = f"SELECT ref FROM ({RELATIONS}) r WHERE relkind IN ('r', 'm') AND relispopulated"
_WRITTEN = " AND oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode <> 'AccessShareLock')"
_SEQUENCES = f"SELECT ref FROM ({RELATIONS}) r WHERE relkind = 'S'"
_SIZES = """
    SELECT oid::regclass::text, pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)
    FROM pg_class WHERE relkind IN ('r', 'm') AND NOT relisshared
"""


def structure(connection: Connection) -> list[str]:
    return sorted([*ddl(connection), *(str(fact) for (fact,) in connection.execute(_BEYOND_DDL.encode()))])


def tables(connection: Connection, *, written: bool = False) -> list[str]:
    """The tables that hold rows. With `written`, only those that the open transaction may have changed."""
    return [str(ref) for (ref,) in connection.execute((_TABLES + _WRITTEN * written).encode())]


def digests(connection: Connection, refs: Collection[str]) -> dict[str, object]:
    """For each table a value that depends on its rows, and not on their order."""
    query = 'SELECT count(*), sum(hashtextextended(ROW(t.*)::text COLLATE "C", 0)) FROM ONLY {} t'
    return {ref: connection.execute(query.format(ref).encode()).fetchone() for ref in refs}


def sizes(connection: Connection) -> Mapping[object, object]:
    return {row[0]: row[1] for row in connection.execute(_SIZES)}


@dataclass(frozen=True)
class Sequences:
    """The position of every sequence, which a rollback does not restore."""

    positions: tuple[tuple[object, ...], ...]

    @classmethod
    def read(cls, connection: Connection) -> Sequences:
        refs = connection.execute(f"{_SEQUENCES} ORDER BY ref".encode()).fetchall()
        query = "SELECT quote_literal(tableoid::regclass), last_value, is_called FROM {}"
        return cls(tuple(row for (ref,) in refs for row in connection.execute(query.format(ref).encode())))

    def restore(self, connection: Connection) -> None:
        if self.positions:
            rows = ", ".join(f"({name}, {value}, {called})" for name, value, called in self.positions)
            connection.execute(f"SELECT count(setval(s::regclass, v, c)) FROM (VALUES {rows}) t (s, v, c)".encode())


_MUTANTS_PER_VACUUM = 20
_ROWS_PER_VACUUM = 20_000
_MUTANTS_PER_COPY = 1_000
"""The copy is replaced after so many, because VACUUM does not shrink an index."""


class WorkingCopy:
    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        self.connection = connection
        self.sequences = Sequences.read(connection)
        self._sizes = sizes(connection)
        self._digests: dict[str, object] = {}
        self._mutants = self._dead_rows = 0
        self._restored = True

    @property
    def needs_replacing(self) -> bool:
        """Whether a rollback has failed, or so many mutants have bloated it that a new copy is faster."""
        return not self._restored or self._mutants >= _MUTANTS_PER_COPY

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A transaction that is always rolled back. If that fails, the copy must be replaced."""
        self._restored = False
        self.connection.execute("BEGIN")
        try:
            yield self.connection
        finally:
            with suppress(psycopg.Error):
                self.connection.execute("ROLLBACK")
                self.sequences.restore(self.connection)
                self._restored = True

    def count_mutant(self, dead_rows: int) -> None:
        """Count one mutant, and vacuum when it is due: rolled-back rows stay in their table and slow every scan."""
        self._mutants += 1
        self._dead_rows += dead_rows
        if not self.needs_replacing and (
            self._mutants % _MUTANTS_PER_VACUUM == 0 or self._dead_rows >= _ROWS_PER_VACUUM
        ):
            self._dead_rows = 0
            grown = [str(ref) for ref, size in sizes(self.connection).items() if size != self._sizes.get(ref)]
            if grown:
                self.connection.execute(f"VACUUM {', '.join(grown)}".encode())

    @cached_property
    def structure(self) -> list[str]:
        return structure(self.connection)

    def digests(self, refs: Collection[str]) -> dict[str, object]:
        self._digests |= digests(self.connection, set(refs).difference(self._digests))
        return {ref: self._digests[ref] for ref in refs}
