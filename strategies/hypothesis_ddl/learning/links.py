"""The links between tables: foreign keys, and undeclared ones that names suggest and the rows confirm."""

from __future__ import annotations

from dataclasses import dataclass

from hypothesis_ddl.faults.sites import Field, Site, Survey
from hypothesis_ddl.learning.data import Data, last_rows
from hypothesis_ddl.profile import profiling, words
from hypothesis_ddl.profile.facts import Hints, Link, Profile, Role
from hypothesis_ddl.profile.relations import candidate_links
from hypothesis_ddl.profile.words import says

_FEWEST_ROWS = 20
"""An undeclared link needs so many rows. A few small numbers are found among any table's ids by chance."""


@dataclass(frozen=True)
class Tie:
    """A link of one column, as the field on either side."""

    child: Field
    parent: Field

    @property
    def one_to_one(self) -> bool:
        return self.child.profile.unique


def links_from(data: Data, table: str) -> list[Link]:
    return data.once(_links, table)


def ties_from(data: Data, table: str) -> list[Tie]:
    return [tie for link in links_from(data, table) if (tie := _tie(data, link))]


def ties_to(data: Data, table: str) -> list[Tie]:
    children = dict.fromkeys(link.table for link in data.once(_candidate_links) if link.parent == table)
    return [tie for child in children for tie in ties_from(data, child) if tie.parent.site.name == table]


def is_declared(data: Data, link: Link) -> bool:
    keys = data.site(link.table).table.foreign_keys
    return any(key.columns == link.columns and key.parent == link.parent for key in keys)


def linked_site(data: Data, table: str) -> Site:
    """The table's site, in which the columns of undeclared links have the role LINK too."""
    return data.once(_linked_site, table)


def _linked_site(data: Data, table: str) -> Site:
    site = data.site(table)
    if table not in site.survey.profile.tables:
        return site
    profile = site.survey.profile.tables[table]
    names = {name for link in links_from(data, table) for name in link.columns}
    timeless = {name for name in names if name in profile.columns and profile.columns[name].role is not Role.TIME}
    return Survey(data.schema, Profile({table: profiling.linked(profile, timeless)}), Hints()).site(table)


def _tie(data: Data, link: Link) -> Tie | None:
    child = linked_site(data, link.table).field(link.columns[0])
    parent = linked_site(data, link.parent).field(link.parent_columns[0])
    if len(link.columns) == 1 and child and parent and child.site.ordinary and parent.site.ordinary:
        return Tie(child, parent)
    return None


def _links(data: Data, table: str) -> list[Link]:
    found: dict[tuple[str, ...], list[Link]] = {}
    for link in (link for link in data.once(_candidate_links) if link.table == table):
        taken = found.setdefault(link.columns, [])
        if is_declared(data, link) or (not taken and _rows_confirm(data, link)):
            taken.append(link)
    return [link for links in found.values() for link in links]


def _candidate_links(data: Data) -> list[Link]:
    return candidate_links(data.schema)


def _rows_confirm(data: Data, link: Link) -> bool:
    """Whether the parent's values are unique, and include all those of the child's last rows."""
    child = data.site(link.table).field(link.columns[0])
    roles = (Role.KEY, Role.TEXT, Role.CHOICE, *([Role.TIME] if says(link.columns[0], words.LOADED) else []))
    if not child or child.role not in roles or child.profile.filled < _FEWEST_ROWS or child.profile.distinct < 2:
        return False
    parent = data.site(link.parent).field(link.parent_columns[0])
    if not parent or parent.sparse or not parent.profile.unique or parent.profile.numeric != child.profile.numeric:
        return False
    last = f"(SELECT {child.ref} AS value FROM {last_rows(child.site)}) AS child"
    joined = f"{last} LEFT JOIN {parent.site.table.ref} AS parent ON parent.{parent.ref} = child.value"
    orphans = data.ask(f"SELECT count(child.value) - count(parent.{parent.ref}) FROM {joined}")
    return bool(orphans) and orphans[0][0] == 0
