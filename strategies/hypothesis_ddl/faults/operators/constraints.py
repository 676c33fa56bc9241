"""Constraints that a rebuild left out. Today's rows still obey them, so no check of the rows can tell."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.faults.steps import name_constraint
from hypothesis_ddl.schema.changes import Change, DropActions, DropConstraint, LoosenCheck
from hypothesis_ddl.schema.model import Constraint, ConstraintKind


def part_of(site: Site, constraint: Constraint) -> str:
    """A constraint goes by its columns, and a number where others of its kind have the same."""
    twins = [other for other in site.table.constraints_of(constraint.kind) if other.columns == constraint.columns]
    number = twins.index(constraint) + 1
    return (", ".join(constraint.columns) or constraint.name or "row") + (f" #{number}" if number > 1 else "")


def weakened(site: Site, constraint: Constraint, change: Change, sentence: str, aspect: Aspect) -> Fault:
    harms = site.claims(constraint.columns, aspect) | site.claims(filter(None, [constraint.name]), Aspect.STRUCTURE)
    return site.alters(part_of(site, constraint), change, sentence, columns=constraint.columns, harms=harms)


def _implied(site: Site, constraint: Constraint) -> bool:
    """NOT NULL and `CHECK (… IS NOT NULL)` stand in for each other."""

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
