"""Everything that is known of one determiner before a fault is tried."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from gameable._analysis import Traits, analyse, hints_of
from gameable._engines.base import Access, Query, Row, Rows, Sandbox, Trouble
from gameable._model.errors import CouldNotVerify
from gameable._model.specs import CommandProbe, Probe
from gameable._model.suites import Expect, Mode, Suite
from gameable._search import scope
from hypothesis_ddl.faults.fault import Claim
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Hints, Profile, TableProfile
from hypothesis_ddl.schema.model import Schema


@dataclass(frozen=True)
class Case:
    probes: tuple[Probe, ...]
    traits: tuple[Traits, ...]
    hints: Hints
    profile: Profile
    scope: tuple[str, ...]
    guarded: Mapping[Claim, int]
    """What `guards:` claims, with each tolerance."""
    warnings: tuple[str, ...]
    harmless: tuple[str, ...] = ()
    """The SQL of the curated harmless mutations."""


def build_case(
    sandbox: Sandbox,
    schema: Schema,
    probes: Sequence[Probe],
    suite: Suite,
    tolerance: int,
    profiles: dict[str, TableProfile],
    claim_all: bool = False,
) -> Case:
    """`profiles` keeps the tables of this baseline that have been measured already."""
    ask = partial(rows_of, sandbox)
    accesses = [Access() if isinstance(probe, CommandProbe) else sandbox.reads(probe.query) for probe in probes]
    traits = tuple(analyse(probe, access, schema) for probe, access in zip(probes, accesses, strict=True))
    hints = hints_of(traits)
    guarded = scope.declared(schema, suite.guards, tolerance)
    derived = relations.derivations(schema, hints, ask)
    # An integrity check is too slow to run for every fault of every table, unless that is asked for.
    vouched = scope.vouched(schema, traits) if claim_all else []
    more = [*(claim.table for claim in guarded), *_broken(sandbox, suite), *vouched]
    names = scope.scope(schema, traits, more, derived)
    related = {name for each in derived if each.table in names for name in (each.source,) if name}
    related |= {key.parent for name in names if (table := schema.table(name)) for key in table.foreign_keys}
    wanted = [table for table in schema.tables if table.name in related.union(names)]
    for table in wanted:
        if table.name not in profiles:
            profiles[table.name] = profiling.measure(schema, table, ask)
    measured = {table.name: profiles[table.name] for table in wanted}
    profile = relations.relate(schema, measured, (each for each in derived if each.table in names), hints, ask)
    harmless = tuple(each.apply for each in suite.mutations if each.harmless and each.apply.strip())
    return Case(tuple(probes), traits, hints, profile, names, guarded, schema.warnings, harmless)


def rows_of(sandbox: Sandbox, query: str) -> Sequence[Row]:
    (reply,) = sandbox.ask([Query(query)])
    if isinstance(reply, Trouble):
        raise CouldNotVerify(f"The rows could not be profiled: {reply.reason}")
    return reply.rows if isinstance(reply, Rows) else ()


def _broken(sandbox: Sandbox, suite: Suite) -> Iterator[str]:
    """The tables that the curated `expect: fail` mutations touch."""
    for mutation in suite.mutations:
        if mutation.expect is Expect.FAIL and mutation.mode is not Mode.MANUAL:
            yield from (table for table, _ in sandbox.writes(mutation.apply).columns)
