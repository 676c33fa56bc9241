"""Which tables a determiner answers for, and what its suite says that it guards."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence

from gameable._analysis import Traits
from gameable._model.errors import InputError, Problem
from gameable._model.suites import Guard
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Claim
from hypothesis_ddl.profile.facts import Derivation
from hypothesis_ddl.schema.model import Schema

_STAMPS = {"alembic_version", "django_migrations", "flyway_schema_history", "schema_migrations", "schema_version"}


def sites(schema: Schema) -> list[str]:
    return [subject.name for kind in (schema.tables, schema.views, schema.opaque) for subject in kind]


def objects(schema: Schema) -> dict[str, tuple[str, str]]:
    """Each table, view, index and trigger by its name in lower case, as its site and its part there."""
    found = {each.name.lower(): (each.table, each.name) for kind in (schema.triggers, schema.indexes) for each in kind}
    return found | {name.lower(): (name, "") for name in sites(schema)}


def vouched(schema: Schema, traits: Sequence[Traits]) -> list[str]:
    """All tables, if a probe is an integrity check or reads a migration's stamp. Such a probe speaks for them all."""
    blanket = any(probe.access.unbreakable or (probe.tables and probe.tables <= _STAMPS) for probe in traits)
    return sites(schema) if blanket else []


def scope(
    schema: Schema, traits: Sequence[Traits], more: Iterable[str], derived: Sequence[Derivation]
) -> tuple[str, ...]:
    """The tables that a determiner answers for, in schema order. `more` are those that its suite names."""
    names = set(more)
    for probe in traits:
        names |= probe.tables
        if probe.access.catalogue or probe.access.audit:
            names |= named(schema, probe) or set(sites(schema))
    pairs = [(each.table, each.source) for each in derived if each.source]
    names |= {name for pair in pairs if names.intersection(pair) for name in pair}
    return tuple(name for name in sites(schema) if name in names)


def named(schema: Schema, probe: Traits) -> set[str]:
    """The tables that a catalogue query names: themselves, or by an index, a trigger, a constraint or a sequence."""
    tables = schema.tables[::-1]
    known = {_bare(c.name): t.name for t in tables for c in t.constraints if c.name}
    known |= {_bare(c.sequence): t.name for t in tables for c in t.columns if c.sequence}
    known |= {_bare(name): table for name, (table, _) in objects(schema).items()}
    return {known[name] for name in map(_bare, (*probe.strings, *probe.access.sequences)) if name in known}


def _bare(name: str) -> str:
    return name.lower().replace('"', "").removeprefix("public.")


def declared(schema: Schema, guards: Sequence[Guard], tolerance: int, key: str = "guards") -> dict[Claim, int]:
    """The claims that the entries of `guards:` or `disclaims:` name, each with its tolerance."""
    known = objects(schema)
    if any(guard.object.lower() not in known for guard in guards):
        known = {f"{t.name}.{c.name}".lower(): (t.name, c.name) for t in schema.tables for c in t.columns} | known
    places = [known.get(guard.object.lower()) or known.get(guard.object.lower().replace('"', "")) for guard in guards]
    if problems := [_unknown(guard, known, key) for guard, place in zip(guards, places, strict=True) if not place]:
        raise InputError(*problems)
    return {
        claim: tolerance if guard.tolerance is None else guard.tolerance
        for guard, place in zip(guards, places, strict=True)
        if place
        for claim in everything(*place, guard.aspects)
    }


def everything(table: str, part: str = "", aspects: Sequence[Aspect] = ()) -> Iterator[Claim]:
    return (Claim(table, part, aspect) for aspect in aspects or Aspect)


def _unknown(guard: Guard, known: Iterable[str], key: str) -> Problem:
    nearest = difflib.get_close_matches(guard.object.lower(), list(known), n=1)
    advice = f"Did you mean `{nearest[0]}`?" if nearest else "Name a table, view, index, trigger or table.column."
    return Problem(f"`{key}` names `{guard.object}`, which the baseline does not have.", advice, guard.location)
