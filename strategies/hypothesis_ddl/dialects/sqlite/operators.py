"""The faults that only SQLite can have."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault, name_constraint
from hypothesis_ddl.faults.operators.declarations import lost_trait, weakened
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.changes import DropOption, DropStrict, RepointKey, Trait


@operator("lost-autoincrement", Aspect.STRUCTURE, needs_rows=False)
def lost_autoincrement(site: Site) -> Iterator[Fault]:
    """A key loses AUTOINCREMENT, so that the ids of deleted rows are handed out again."""
    for column in site.table.columns:
        if column.autoincrement:
            yield lost_trait(site, column, Trait.AUTOINCREMENT, "AUTOINCREMENT", Aspect.UNIQUENESS)


@operator("lost-strict", Aspect.STRUCTURE, needs_rows=False, common=35)
def lost_strict(site: Site) -> Iterator[Fault]:
    """A table loses STRICT."""
    if site.table.strict:
        yield site.alters("", DropStrict(site.name), f"{site.name} is no longer STRICT, and takes values of any type")


@operator("lost-option", Aspect.STRUCTURE, needs_rows=False)
def lost_option(site: Site) -> Iterator[Fault]:
    """A search index loses its tokenizer, or a vector column its distance metric, so that searches find other rows."""
    for option in site.table.options:
        columns = tuple(filter(None, [option.column]))
        sentence = f"{'.'.join((site.name, *columns))} has lost its {option.text}"
        yield site.alters(option.column, DropOption(site.name, option), sentence, columns=columns)


@operator("stray-foreign-key", Aspect.REFERENCES, needs_rows=False, milder_than="lost-foreign-key", common=20)
def stray_foreign_key(site: Site) -> Iterator[Fault]:
    """A foreign key followed its parent when a rebuild renamed that aside, and now names a table that is gone."""
    for key in site.table.foreign_keys:
        gone = f"{key.parent}_old"
        sentence = f"the {name_constraint(key)} of {site.name} now points at {gone}, which does not exist"
        yield weakened(site, key, RepointKey(site.name, key, gone), sentence, Aspect.REFERENCES)
