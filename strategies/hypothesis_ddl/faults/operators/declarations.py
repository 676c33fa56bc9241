"""Columns and constraints that a migration lost or got wrong.

Today's rows still obey a lost constraint, so no check of the rows can tell.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Claim, Fault, name_constraint, with_variants
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.changes import (
    Change,
    DropActions,
    DropColumn,
    DropConstraint,
    DropTrait,
    LoosenCheck,
    RenameColumn,
    Reshape,
    Retype,
    Trait,
)
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Storage, Vector

_COMMON_WIDTHS = (384, 512, 768, 1024, 1536, 3072)


def _companions(site: Site) -> list[Column]:
    """The table's vector columns after the first."""
    return [column for column in site.table.columns if column.vector][1:]


def _keys_last(site: Site) -> list[Column]:
    """The columns, with those of the primary key last: a finding shows its first fault, and a lost key is unlikely."""
    return sorted(site.table.columns, key=lambda column: column.name in site.table.primary_key)


@operator("dropped-column", Aspect.STRUCTURE, needs_rows=False, common=75)
def dropped_column(site: Site) -> Iterator[Fault]:
    """A column is dropped."""
    for column in _keys_last(site):
        if column not in _companions(site):
            sentence = f"the column {site.name}.{column.name} is gone"
            yield site.alters_column(column.name, DropColumn(site.name, column.name), sentence)


@operator("missing-companion", Aspect.STRUCTURE, needs_rows=False, common=65)
def missing_companion(site: Site) -> Iterator[Fault]:
    """A table with several vector columns loses one beside its first."""
    for column in _companions(site):
        sentence = f"{site.name} has lost its companion vector column {column.name} {column.type}"
        yield site.alters_column(column.name, DropColumn(site.name, column.name), sentence)


@operator("renamed-column", Aspect.STRUCTURE, needs_rows=False)
def renamed_column(site: Site) -> Iterator[Fault]:
    """A column is renamed."""
    for column in _keys_last(site):
        # The old name stays inside the new one, which gets past a probe that searches the DDL for it.
        to = f"{column.name}_old"
        if not site.table.column(to):
            sentence = f"the column {site.name}.{column.name} is now called {to}"
            yield site.alters_column(column.name, RenameColumn(site.name, column.name, to), sentence)


@operator("retyped-column", Aspect.STRUCTURE, needs_rows=False)
def retyped_column(site: Site) -> Iterator[Fault]:
    """A column is declared with a type that stores or compares its values differently."""
    for column in _keys_last(site):
        if column.vector or site.table.storage is Storage.SEARCH:
            continue
        for new in site.dialect.other_types(column):
            sentence = f"the column {site.name}.{column.name} is now {new}, not {column.type or 'untyped'}"
            yield site.alters_column(column.name, Retype(site.name, column.name, new), sentence)


def _reshaped(site: Site, column: Column, vector: Vector) -> Fault:
    assert column.vector is not None
    old, new = (f"{shape.element}[{shape.width}]" for shape in (column.vector, vector))
    # Vectors of another shape cannot come from the model that the source is embedded with.
    harms = {Claim(site.name, column.name, Aspect.PRESENCE), Claim(site.name, "", Aspect.SYNC)} if site.rows else set()
    sentence = f"{site.name}.{column.name} is now {new}, not {old}"
    return site.alters(
        column.name, Reshape(site.name, column.name, vector), sentence, columns=(column.name,), harms=harms
    )


@operator("wrong-vector-width", Aspect.STRUCTURE, needs_rows=False, common=75)
def wrong_vector_width(site: Site) -> Iterator[Fault]:
    """A vector column has another width, as after a change of the embedding model."""
    for column in site.table.columns:
        if vector := column.vector:
            smallest = 8 if vector.element == "bit" else 1
            half = vector.width // 2 // smallest * smallest or vector.width * 2
            widths = dict.fromkeys((half, vector.width * 2, *_COMMON_WIDTHS, vector.width * 10))
            first, *others = (Vector(vector.element, width) for width in widths if width != vector.width)
            yield with_variants(partial(_reshaped, site, column), first, others)


@operator("wrong-vector-type", Aspect.STRUCTURE, needs_rows=False)
def wrong_vector_type(site: Site) -> Iterator[Fault]:
    """A vector column has another element type."""
    for column in site.table.columns:
        if vector := column.vector:
            element = site.dialect.small_element if vector.element == "float" else "float"
            yield _reshaped(site, column, Vector(element, vector.width))


def lost_trait(site: Site, column: Column, trait: Trait, what: str, *aspects: Aspect) -> Fault:
    sentence = f"{site.name}.{column.name} has lost {what}"
    return site.alters_column(column.name, DropTrait(site.name, column.name, trait), sentence, *aspects)


@operator("lost-default", Aspect.STRUCTURE, needs_rows=False, common=35)
def lost_default(site: Site) -> Iterator[Fault]:
    """A column loses its DEFAULT."""
    for column in site.table.columns:
        if column.default is not None:
            yield lost_trait(site, column, Trait.DEFAULT, f"its DEFAULT {column.default}", Aspect.PRESENCE)


@operator("lost-collation", Aspect.STRUCTURE, needs_rows=False, common=35)
def lost_collation(site: Site) -> Iterator[Fault]:
    """A column loses its collation, so that values which were equal now differ."""
    for column in site.table.columns:
        if column.collation:
            yield lost_trait(site, column, Trait.COLLATION, f"its COLLATE {column.collation}", Aspect.UNIQUENESS)


@operator("lost-formula", Aspect.STRUCTURE, needs_rows=False, common=65)
def lost_formula(site: Site) -> Iterator[Fault]:
    """A generated column turns into a plain one. Old rows keep their values, and nothing computes new ones."""
    for column in site.table.columns:
        if column.generated:
            yield lost_trait(site, column, Trait.FORMULA, "the formula that generated it", Aspect.DOMAIN)


def part_of(site: Site, constraint: Constraint) -> str:
    """The name of a constraint in a finding: its columns, and a number where others of its kind have the same."""
    twins = [other for other in site.table.constraints_of(constraint.kind) if other.columns == constraint.columns]
    number = twins.index(constraint) + 1
    return (", ".join(constraint.columns) or constraint.name or "row") + (f" #{number}" if number > 1 else "")


def weakened(site: Site, constraint: Constraint, change: Change, sentence: str, aspect: Aspect) -> Fault:
    """A schema fault that removes or weakens the constraint, and so harms that aspect of its columns."""
    harms = site.claims(constraint.columns, aspect) | site.claims(filter(None, [constraint.name]), Aspect.STRUCTURE)
    return site.alters(part_of(site, constraint), change, sentence, columns=constraint.columns, harms=harms)


def _implied(site: Site, constraint: Constraint) -> bool:
    """Whether another constraint says the same, as NOT NULL and `CHECK (… IS NOT NULL)` do."""

    def required(rule: Constraint) -> tuple[str, ...]:
        checks = rule.kind is ConstraintKind.CHECK and re.fullmatch(r"(?i)\s*\S+\s+is\s+not\s+null\s*", rule.expression)
        return rule.columns if rule.kind is ConstraintKind.NOT_NULL or checks else ()

    own = required(constraint)
    return bool(own) and any(required(other) == own for other in site.table.constraints if other != constraint)


def _dropped(site: Site, aspect: Aspect, *rules: ConstraintKind) -> Iterator[Fault]:
    for constraint in (constraint for rule in rules for constraint in site.table.constraints_of(rule)):
        if _implied(site, constraint):
            continue
        sentence = f"{site.name} has lost its {name_constraint(constraint)}"
        yield weakened(site, constraint, DropConstraint(site.name, constraint), sentence, aspect)


@operator("lost-not-null", Aspect.PRESENCE, needs_rows=False)
def lost_not_null(site: Site) -> Iterator[Fault]:
    """A column loses NOT NULL."""
    return _dropped(site, Aspect.PRESENCE, ConstraintKind.NOT_NULL)


@operator("lost-unique", Aspect.UNIQUENESS, needs_rows=False, common=65)
def lost_unique(site: Site) -> Iterator[Fault]:
    """A table loses a UNIQUE constraint or its primary key."""
    return _dropped(site, Aspect.UNIQUENESS, ConstraintKind.UNIQUE, ConstraintKind.PRIMARY_KEY)


@operator("lost-foreign-key", Aspect.REFERENCES, needs_rows=False)
def lost_foreign_key(site: Site) -> Iterator[Fault]:
    """A table loses a foreign key."""
    return _dropped(site, Aspect.REFERENCES, ConstraintKind.FOREIGN_KEY)


@operator("lost-key-action", Aspect.STRUCTURE, needs_rows=False)
def lost_key_action(site: Site) -> Iterator[Fault]:
    """A foreign key loses its ON DELETE and ON UPDATE actions."""
    for key in site.table.foreign_keys:
        if key.actions:
            sentence = f"the {name_constraint(key)} of {site.name} has lost {' '.join(key.actions)}"
            yield weakened(site, key, DropActions(site.name, key), sentence, Aspect.REFERENCES)


@operator("lost-check", Aspect.DOMAIN, needs_rows=False)
def lost_check(site: Site) -> Iterator[Fault]:
    """A table loses a CHECK."""
    return _dropped(site, Aspect.DOMAIN, ConstraintKind.CHECK)


@operator("loosened-check", Aspect.DOMAIN, needs_rows=False, milder_than="lost-check", common=20)
def loosened_check(site: Site) -> Iterator[Fault]:
    """A CHECK keeps its name and its text, and lets every row through."""
    for check in site.table.checks:
        sentence = f"the {name_constraint(check)} of {site.name} now lets every row through"
        yield weakened(site, check, LoosenCheck(site.name, check, "1 = 1"), sentence, Aspect.DOMAIN)
