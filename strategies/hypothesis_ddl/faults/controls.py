"""Changes that test a probe itself: harmless ones that must leave it green, and extreme ones that must turn it red."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site, Survey
from hypothesis_ddl.profile.facts import Place, Role
from hypothesis_ddl.schema.changes import Drop, Inapplicable
from hypothesis_ddl.schema.model import Table

MOST_ROWS = 100_000
MOST_CHARACTERS = 10_000
_LIKELIEST_OPERATORS = ("probed-values", "stale-times", "null-values", "unknown-values", "orphans", "future-times")
_MOST_PER_COLUMN = 10
_UNCOVERED_ROLES = (Role.JSON, Role.VECTOR, Role.OTHER)
_JSON_PATH = re.compile(r"(?:\$\.)?(\w+(?:\.\w+)*)")


@dataclass(frozen=True)
class Harmless:
    """A change that normal use brings, and that a determiner must stay green through."""

    name: str
    table: str
    sql: str
    sentence: str
    otherwise: Harmless | None = None
    """A milder change to try where the table refuses this one."""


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


def extreme_faults(site: Site, faults: Sequence[Fault], largest: int, strings: Sequence[str]) -> Iterator[list[Fault]]:
    """Faults that may turn a probe red: for each column its likeliest values, and then more rows than `largest`."""
    if site.ordinary:
        for field in site.all_fields:
            its = [fault for fault in faults if (fault.table, fault.part) == (site.name, field.name)]
            own = [fault for name in _LIKELIEST_OPERATORS for fault in its if fault.operator == name]
            if options := [*_extremes(field, largest, strings), *own][:_MOST_PER_COLUMN]:
                yield options
    if site.ordinary and 1 < largest <= MOST_ROWS and (edit := padding(site, largest + 1)):
        yield [Fault(site.name, "", frozenset(), sentence=edit.predicate, edit=edit)]


def _extremes(field: Field, largest: int, strings: Sequence[str]) -> Iterator[Fault]:
    if field.role is Role.NUMBER:
        yield from (replace(field.filled_with(sign * 10 * (largest + 100)), harmful=True) for sign in (1, -1))
    elif field.role is Role.JSON:
        yield from (field.filled_with(text) for text in _documents(strings, largest))
    elif field.profile.textual and not field.profile.stamp:
        # Literals that the probe passes to a function, such as instr, are not set against the column itself.
        yield field.filled_with("".join(strings) + "x" * min(largest + 1, MOST_CHARACTERS))


def _documents(strings: Sequence[str], largest: int) -> Iterator[str]:
    """JSON with one of the probe's literals under each of its paths."""
    paths = [match[1].split(".") for text in strings if (match := _JSON_PATH.fullmatch(text))]
    for value in (*(text for text in strings if not text.startswith("$")), largest + 1, -1):
        document: dict[str, object] = {}
        for *parents, last in paths:
            level = document
            for key in parents:
                inner = level.get(key)
                level[key] = level = inner if isinstance(inner, dict) else {}
            level[last] = value
        yield json.dumps(document)


def has_uncovered_values(survey: Survey, read: Iterable[Place]) -> bool:
    """Whether any of these columns can hold values that none of our faults gives it."""
    frozen = {view.name for view in survey.schema.views if view.materialized}
    frozen |= {table.name for table in survey.schema.tables if table.hidden_rules}
    for name, part in read:
        column = table.column(part) if (table := survey.schema.table(name)) else None
        if name in frozen or (column and not survey.dialect.covers_values(column)):
            return True
        known = survey.profile.tables[name].columns.get(part) if column and name in survey.profile.tables else None
        if column and (known is None or column.generated or not known.filled or known.role in _UNCOVERED_ROLES):
            return True
    return False


def catalogue_changes(survey: Survey, sites: Sequence[Site], strings: Sequence[str]) -> Iterator[str]:
    """SQL that may turn a catalogue query red: drop all that it may count, then create what it may want absent."""
    tables = [site for site in sites if isinstance(site.subject, Table)]
    for doomed in ([site for site in sites if site not in tables], tables):
        with suppress(Inapplicable):
            changes = [Drop(site.subject) for site in doomed]
            yield from ["\n".join(survey.dialect.alter(survey.schema, changes))] if changes else []
    for text in strings:
        name = survey.dialect.identifier(text.replace("%", "x") or "x")
        yield f"CREATE TABLE {name} (x TEXT);"
        for site in [site for site in sites if site.ordinary][:3]:
            yield f"ALTER TABLE {site.table.ref} ADD COLUMN {name} TEXT;"
            yield f"CREATE INDEX {name} ON {site.table.ref} ({site.table.columns[0].ref});"
