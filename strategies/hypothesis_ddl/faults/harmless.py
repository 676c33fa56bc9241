"""Changes that ordinary life brings. A determiner must stay green through them."""

from __future__ import annotations

from dataclasses import dataclass

from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.sites import Site, Survey


@dataclass(frozen=True)
class Harmless:
    name: str
    table: str
    sql: str
    sentence: str
    otherwise: Harmless | None = None
    """A tamer form, for a table that refuses this one."""


def new_table(survey: Survey) -> Harmless:
    name = _unused("unrelated", {table.name for table in survey.schema.tables})
    return Harmless("new-table", "", f"CREATE TABLE {name} (id INTEGER PRIMARY KEY);", "an unrelated table is added")


def new_column(site: Site) -> Harmless:
    name = _unused("added_later", {column.name for column in site.table.columns})
    sql = f"ALTER TABLE {site.table.ref} ADD COLUMN {name} TEXT;"
    return Harmless("new-column", site.name, sql, f"{site.name} gains a nullable column")


def new_row(site: Site) -> Harmless | None:
    """A copy of the last row under new keys: valid as far as the table's own constraints go."""
    edit = padding(site, 1) if site.rows and site.table.row_key else None
    return Harmless("new-row", site.name, edit.statements("")[0], f"{site.name} gains one valid row") if edit else None


def _unused(name: str, taken: set[str]) -> str:
    lowered = {other.lower() for other in taken}
    while name in lowered:
        name += "_2"
    return name
