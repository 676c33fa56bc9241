"""Where a table's columns take their values from another table's rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

Stems = tuple[str, ...]


@dataclass(frozen=True)
class Tie:
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    declared: bool = False
    """A foreign key demands it. Else only the names suggest it."""
    mirror: bool = False
    """The table has one row for each of the parent's."""


def ties_of(schema: Schema, sources: Mapping[str, str]) -> dict[str, list[Tie]]:
    keyed: dict[Stems, list[Table]] = defaultdict(list)
    for table in schema.tables:
        if table.storage is Storage.ORDINARY and len(table.primary_key) == 1:
            name, key = stems(table.name), stems(table.primary_key[0])
            for alias in dict.fromkeys((key, *((*name[start:], "id") for start in range(len(name))))):
                keyed[alias].append(table)
    found, implicit = {}, dialect_named(schema.dialect).implicit_key
    for table in schema.tables:
        keys = sorted(table.foreign_keys, key=lambda key: -len(key.columns))
        ties = [Tie(key.columns, key.parent, key.parent_columns, declared=True) for key in keys]
        source = schema.table(sources.get(table.name, ""))
        if source and table.storage is Storage.VECTOR and (mirror := _mirror(table, source, implicit)):
            ties.append(mirror)
        found[table.name] = [*ties, *_guessed(table, {name for tie in ties for name in tie.columns}, keyed)]
    return found


def stems(name: str) -> Stems:
    return tuple(word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") or word for word in words(name))


def _mirror(table: Table, source: Table, implicit: Column | None) -> Tie | None:
    """A vector table shares its source's key, and repeats the columns that have the same name."""
    if (own := table.key_column or implicit) is None:
        return None
    numbered = implicit and source.row_key == (implicit.ref,)
    options = (source.column(own.name), source.key_column, implicit if numbered else None)
    key = next((column for column in options if column and _alike(column, own)), None)
    if key is None:
        return None
    same = [c.name for c in table.columns if c != own and not c.vector and _alike(c, source.column(c.name))]
    return Tie((own.name, *same), source.name, (key.name, *same), mirror=True)


def _guessed(table: Table, taken: set[str], keyed: Mapping[Stems, list[Table]]) -> Iterator[Tie]:
    """`customer_id` points at `customers`, and `parent_id` at the table itself, even where no key says so."""
    for column in table.columns:
        name = stems(column.name)
        if column.name in taken or column.generated or len(name) < 2 or table.primary_key == (column.name,):
            continue
        parents = [table] if name == ("parent", "id") else keyed.get(name, [])
        parents = [parent for parent in parents if stems(parent.name) == name[:-1]] or parents
        if len(parents) == 1 and name[-1] == "id" and (key := parents[0].key_column) and _alike(column, key):
            yield Tie((column.name,), parents[0].name, (key.name,))


def _alike(one: Column, other: Column | None) -> bool:
    if other is None or one.family is not other.family:
        return False
    return one.family is not Family.OTHER or one.type.lower() == other.type.lower()
