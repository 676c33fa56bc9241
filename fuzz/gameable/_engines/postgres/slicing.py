"""Reading a slice of a live PostgreSQL database, in one read-only transaction whose snapshot pg_dump shares."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import psycopg

from gameable._engines.postgres import catalogue
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.failures import own_work
from gameable._engines.postgres.session import SessionLimits, begin_reading
from gameable._engines.slicing import SliceSource, choose_rows
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Config
from hypothesis_ddl.dialects.postgres.syntax import literal
from hypothesis_ddl.schema.model import Table

# A scan would push the application's own pages out of the cache, and take as long as the table is large.
_PLANNING = """
    SET LOCAL enable_seqscan = off; SET LOCAL random_page_cost = 1; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0
"""
_STORES = """
    SELECT c.oid, format('%%I.%%I', nspname, relname),
        '"' || replace(nspname, '"', '""') || '"."' || replace(relname, '"', '""') || '"',
        (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
         WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
        pg_relation_size(c.oid) / current_setting('block_size')::int
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND c.oid IN (SELECT %(table)s::regclass UNION SELECT relid FROM pg_partition_tree(%(table)s))
"""


@dataclass(frozen=True)
class _Store:
    """A table that holds rows itself: an ordinary one, or a partition."""

    oid: int
    ref: str
    pattern: str
    """The table's name as a pattern for pg_dump."""
    columns: str
    pages: int


@dataclass(frozen=True)
class OpenSlice:
    """The rows of a slice, while the snapshot in which they were found lasts."""

    reader: _PostgresSliceSource
    kept: dict[str, set[str]]
    snapshot: str

    def dump_options(self) -> list[str]:
        """The options with which pg_dump sees the same snapshot, and leaves out the rows of the cut tables."""
        left_out = (store.pattern for name in self.kept for store in self.reader.stores(name))
        return [f"--snapshot={self.snapshot}", *(f"--exclude-table-data={pattern}" for pattern in left_out)]

    def load(self, into: Connection) -> None:
        """Copy the rows of the cut tables into a database that has their tables."""
        source = self.reader.connection
        source.execute("SET LOCAL statement_timeout = 0")
        for name, ids in self.kept.items():
            for store, among in self.reader.places(name, ids):
                with (
                    source.cursor().copy(f"COPY (SELECT {store.columns} {among}) TO STDOUT".encode()) as rows,
                    into.cursor().copy(f"COPY {store.ref} ({store.columns}) FROM STDIN".encode()) as copy,
                ):
                    for row in rows:
                        copy.write(row)


@contextmanager
def open_slice(address: Address, config: Config, limits: SessionLimits) -> Iterator[OpenSlice]:
    with own_work(f"copy a slice of {address!r}"), closing(address.connect_directly()) as connection:
        begin_reading(connection, address)
        connection.execute(f"{_PLANNING}; {limits.timeouts_sql('SET LOCAL')}".encode())
        ((snapshot,),) = connection.execute("SELECT pg_export_snapshot()")
        reader = _PostgresSliceSource(connection)
        yield OpenSlice(reader, choose_rows(reader, config), str(snapshot))


class _PostgresSliceSource(SliceSource[str]):
    """A row's id is the oid of its store and its place there, as in `16385(7,2)`. Both hold while the snapshot does."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.schema = catalogue.schema(connection)
        self._stores: dict[str, list[_Store]] = {}

    def can_cut(self, table: Table) -> bool:
        return super().can_cut(table) and bool(table.columns)

    def ids(self, table: Table, clauses: str) -> set[str]:
        return self._ids(_whole(table), clauses)

    def select(self, table: Table, columns: str, ids: Collection[str] | None) -> str:
        sources = [f"FROM {_whole(table)}"] if ids is None else [among for _, among in self.places(table.name, ids)]
        return " UNION ALL ".join(f"SELECT {columns} {source}" for source in sources or [f"FROM {table.ref} LIMIT 0"])

    def stored_last(self, table: Table, count: int) -> set[str]:
        """Take an equal share from the last pages of each partition."""
        stores = [store for store in self.stores(table.name) if store.pages]
        share, found = -(-count // len(stores)), set[str]()
        for store in stores:
            pages, last = 1, set[str]()
            while len(last) < share and pages < 4 * store.pages:
                first = f"'({max(store.pages - pages, 0)},0)'"
                last = self._ids(f"ONLY {store.ref}", f"WHERE ctid >= {first} ORDER BY ctid DESC LIMIT {share}")
                pages *= 4
            found |= last
        return found

    def stores(self, name: str) -> list[_Store]:
        if name not in self._stores:
            table = self.schema.table(name)
            assert table is not None
            rows = self.connection.execute(_STORES, {"table": table.ref})
            self._stores[name] = [_Store(*row) for row in rows]  # type: ignore[arg-type]
        return self._stores[name]

    def places(self, name: str, ids: Collection[str]) -> Iterator[tuple[_Store, str]]:
        """Each store that holds some of these rows, with the FROM and WHERE that find them."""
        by_store: dict[str, list[str]] = {}
        for each in ids:
            oid, _, place = each.partition("(")
            by_store.setdefault(oid, []).append(place)
        for store in self.stores(name):
            if places := by_store.get(str(store.oid)):
                array = literal('{"(' + '","('.join(places) + '"}')
                yield store, f"FROM ONLY {store.ref} WHERE ctid = ANY ({array}::tid[])"

    def _ids(self, source: str, clauses: str) -> set[str]:
        query = f"SELECT concat(tableoid, ctid) FROM {source} {clauses}"
        try:
            return {str(each) for (each,) in self.connection.execute(query.encode())}
        except psycopg.errors.QueryCanceled:
            advice = "Index its clock and the columns that link it to other tables, or raise `timeout`."
            raise CouldNotVerify(f"finding a slice of {source.removeprefix('ONLY ')} timed out. {advice}") from None


def _whole(table: Table) -> str:
    """The table for a FROM clause: with its partitions, but without tables that inherit from it."""
    return table.ref if table.partition_by else f"ONLY {table.ref}"
