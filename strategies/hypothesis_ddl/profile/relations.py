"""How tables depend on each other: the links that probes rely on, and tables derived from others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from hypothesis_ddl.profile.facts import Derivation, Hints, Link, Place, Profile, TableProfile
from hypothesis_ddl.profile.links import declared_links
from hypothesis_ddl.profile.profiling import ASSUMED_ROWS, Ask, count, linked
from hypothesis_ddl.profile.words import INDEX_NOISE, is_id, says, vocabulary, words
from hypothesis_ddl.schema.model import Schema, Storage, Table, Trigger, View


def derivations(schema: Schema, hints: Hints, ask: Ask | None = None) -> tuple[Derivation, ...]:
    """Find the tables that derive from others: by triggers, as search or vector tables, or as materialized views."""
    found: dict[tuple[str, str | None], Derivation] = {}
    for trigger in schema.triggers:
        for write in trigger.writes:
            if write.table != trigger.table and schema.table(write.table) and schema.table(trigger.table):
                columns = write.columns if write.verb == "UPDATE" else ()
                known = found.get((write.table, trigger.table))
                if known:
                    columns = tuple(dict.fromkeys(known.columns + columns)) if known.columns and columns else ()
                if write.verb != "DELETE" or known:
                    found[write.table, trigger.table] = Derivation(write.table, trigger.table, columns)
    fed = {table for table, _ in found}
    for table in schema.tables:
        if table.storage in (Storage.SEARCH, Storage.VECTOR) and table.name not in fed:
            source = table.content if table.content and schema.table(table.content) else None
            source = source or _guess_source(schema, table, hints, ask)
            found[table.name, source] = Derivation(table.name, source)
        elif table.name not in fed and (source := _embedded_table(table)):
            found[table.name, source] = Derivation(table.name, source)
    for view in schema.views:
        if view.materialized:
            rows = count(ask, f"SELECT count(*) FROM {view.ref}", refused=ASSUMED_ROWS) if ask else ASSUMED_ROWS
            found |= {(view.name, name): Derivation(view.name, name, rows=rows) for name in _base_tables(schema, view)}
    return tuple(found.values())


def _embedded_table(table: Table) -> str | None:
    """The table whose rows this one holds vectors for: the parent of the foreign key that starts its primary key."""
    links = (key.parent for key in table.foreign_keys if key.columns == table.primary_key[:1])
    return next(links, None) if table.has_vectors else None


def _base_tables(schema: Schema, view: View) -> list[str]:
    """The tables that a view reads, through other views too."""
    names = list(view.sources)
    for name in names:
        names += [new for other in schema.views if other.name == name for new in other.sources if new not in names]
    return [name for name in names if schema.table(name)]


def relate(
    schema: Schema,
    tables: Mapping[str, TableProfile],
    derived: Iterable[Derivation],
    hints: Hints,
    ask: Ask | None = None,
) -> Profile:
    """The profile of these tables, with the links that start in them."""
    declared = (link for table in schema.tables if table.name in tables for link in declared_links(schema, table))
    links = {(link.table, link.columns, link.parent): link for link in declared}
    for join in hints.joins:
        if link := _joined(schema, tables, join):
            links.setdefault((link.table, link.columns, link.parent), link)
    counted = tuple(
        replace(link, orphans=count(ask, orphan_count(schema, link), refused=0)) if ask else link
        for link in links.values()
    )
    links_of = {name: {c for link in counted if link.table == name for c in link.columns} for name in tables}
    sizes = {
        table.name: count(ask, f"SELECT count(*) FROM {table.ref}", refused=ASSUMED_ROWS)
        for table in schema.tables
        if ask and table.partition_of in tables
    }
    return Profile({name: linked(tables[name], links_of[name]) for name in tables}, counted, tuple(derived), sizes)


def has_parent(schema: Schema, link: Link) -> str:
    """A condition on a row of the child table, which must be called `child`."""
    child, parent = schema.table(link.table), schema.table(link.parent)
    assert child is not None
    assert parent is not None
    own = ", ".join(f"child.{ref}" for ref in refs(child, link.columns))
    keys = refs(parent, link.parent_columns)
    known = " AND ".join(f"{key} IS NOT NULL" for key in keys)
    return f"({own}) IN (SELECT {', '.join(keys)} FROM {parent.ref} WHERE {known})"


def orphan_count(schema: Schema, link: Link) -> str:
    child = schema.table(link.table)
    assert child is not None
    filled = " AND ".join(f"child.{ref} IS NOT NULL" for ref in refs(child, link.columns))
    return f"SELECT count(*) FROM {child.ref} AS child WHERE {filled} AND NOT {has_parent(schema, link)}"


def refs(table: Table, names: Iterable[str]) -> list[str]:
    return [column.ref if (column := table.column(name)) else name for name in names]


def _joined(schema: Schema, tables: Mapping[str, TableProfile], join: tuple[Place, Place]) -> Link | None:
    """The link that a probe's join implies. Its parent is the side with unique values, or else the primary key."""

    def rank(place: Place) -> tuple[bool, bool] | None:
        table, profile = schema.table(place[0]), tables.get(place[0])
        if not table or not profile or table.storage is not Storage.ORDINARY or place[1] not in profile.columns:
            return None
        return profile.columns[place[1]].unique, table.primary_key == (place[1],)

    left, right = map(rank, join)
    if left is None or right is None or join[0] == join[1]:
        return None
    child, parent = join if left <= right else reversed(join)
    return Link(child[0], (child[1],), parent[0], (parent[1],)) if max(left, right)[0] else None


def _guess_source(schema: Schema, table: Table, hints: Hints, ask: Ask | None) -> str | None:
    """Guess which table a search or vector table indexes.

    That is the table that a probe joins it to; else the one with the most similar name that holds its keys; else the
    only table that does.
    """
    ordinary = [other for other in schema.tables if other.storage is Storage.ORDINARY]
    names = {other.name for other in ordinary}
    for join in hints.joins:
        for (own, _), (other, _) in (join, join[::-1]):
            if own == table.name and other in names:
                return other
    own_words = _stems(table.name, *table.primary_key)

    def likeness(other: Table) -> tuple[int, int]:
        theirs = _stems(other.name)
        return len(theirs & own_words), -len(theirs - own_words)

    alike = sorted((other for other in ordinary if likeness(other)[0]), key=likeness, reverse=True)
    candidates = alike or ordinary
    if ask and count(ask, f"SELECT count(*) FROM (SELECT 1 FROM {table.ref} LIMIT 1) AS one", refused=0):
        holding = [other for other in candidates[:20] if _holds_keys(other, table, ask)]
        candidates = holding or alike
    return candidates[0].name if candidates and (alike or len(candidates) == 1) else None


def _holds_keys(source: Table, table: Table, ask: Ask) -> bool:
    if len(source.row_key) != 1 or len(table.row_key) != 1:
        return False
    (key,), (own,) = source.row_key, table.row_key
    keys = refs(source, source.primary_key) if len(source.primary_key) == 1 else [key]
    some = f"(SELECT {own} AS k FROM {table.ref} LIMIT 20) AS some_rows"
    return bool(count(ask, f"SELECT min(k IN (SELECT {keys[0]} FROM {source.ref})) FROM {some}", refused=0))


def _stems(*names: str) -> set[str]:
    return {
        word.rstrip("s") for name in names for word in words(name) if word not in INDEX_NOISE and not word.isdigit()
    }


@dataclass(frozen=True)
class Pairing:
    """A search index or vector table with one entry for each row of its source, and the key on either side as SQL."""

    key: str
    source: Table
    source_key: str
    triggers: tuple[Trigger, ...]
    """Those that write the entries. None where the application does."""


def pairings(schema: Schema, table: Table, derived: Iterable[Derivation]) -> Iterator[Pairing]:
    """How the table's entries match the rows of each of its sources."""
    if not (table.storage is Storage.SEARCH or table.has_vectors):
        return
    for derivation in derived:
        source = schema.table(derivation.source or "") if derivation.table == table.name else None
        if source and source.storage is Storage.ORDINARY and (keys := _paired_keys(table, source)):
            feeding = tuple(t for t in schema.triggers_on(source.name) if t.writes_to(table.name))
            yield Pairing(keys[0], source, keys[1], feeding)


def _paired_keys(table: Table, source: Table) -> tuple[str, str] | None:
    if table.content == source.name:
        return table.row_key[0], refs(source, [table.content_key])[0]
    for key in table.foreign_keys:
        if key.parent == source.name and len(key.columns) == 1:
            return refs(table, key.columns)[0], refs(source, key.parent_columns)[0]
    keys = refs(source, source.primary_key) if source.primary_key else source.row_key
    if len(keys) != 1:
        return None
    for column in table.columns:
        named = words(column.name)
        points = is_id(column.name) and (len(named) == 1 or says(source.name, vocabulary(" ".join(named[:-1]))))
        if points or (column.name,) == source.primary_key:
            return column.ref, column.ref if source.column(column.name) else keys[0]
    return (table.row_key[0], keys[0]) if len(table.row_key) == 1 else None
