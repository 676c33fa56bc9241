"""Everything that is known of one determiner before a fault is tried."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from gameable._analysis import Traits, analyse, hints_of
from gameable._engines.base import Access, Row, Sandbox
from gameable._model.specs import CommandProbe, Probe
from gameable._model.suites import Expect, Mode, Suite
from gameable._runner import OpenBaseline
from gameable._search import scope
from gameable._search.learning import RuleSettings, learner_of, studied_rows
from hypothesis_ddl.faults.fault import Claim, Fault
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Derivation, Hints, Profile


@dataclass(frozen=True)
class Case:
    """A determiner's probes, with what they say and what the tables in their scope hold."""

    probes: tuple[Probe, ...]
    traits: tuple[Traits, ...]
    hints: Hints
    profile: Profile
    scope: tuple[str, ...]
    guarded: Mapping[Claim, int]
    """What `guards:` claims, with each tolerance."""
    disclaimed: frozenset[Claim]
    warnings: tuple[str, ...]
    settings: RuleSettings
    claimed_tables: frozenset[str] = frozenset()
    """Those that `guards:` or `--claim-all` speak for. Only their learned faults can be findings."""
    harmless: tuple[str, ...] = ()
    """The SQL of the curated harmless mutations."""
    is_scouted: bool = False
    """The profile is that of a slice, so its faults cannot be judged on the whole database."""

    @property
    def own(self) -> list[Traits]:
        """The traits of the probes that are no rules."""
        return [each for each in self.traits if not each.rule]


def survey_of(opened: OpenBaseline, case: Case) -> Survey:
    def learned(table: str) -> list[Fault]:
        return learner_of(opened, case.settings).faults(table) if table in case.claimed_tables else []

    return Survey(opened.schema, case.profile, case.hints, cache(learned))


def build_case(
    opened: OpenBaseline, probes: Sequence[Probe], suite: Suite, settings: RuleSettings, claim_all: bool = False
) -> Case:
    sandbox, schema = opened.sandbox, opened.schema
    traits = []
    for probe in probes:
        access = Access() if isinstance(probe, CommandProbe) else sandbox.reads(probe.query)
        traits.append(analyse(probe, access, schema))
    own = [each for each in traits if not each.rule]
    hints = hints_of(own)
    guarded = scope.declared(schema, suite.guards, settings.tolerance)
    guarded_tables = {claim.table for claim in guarded}

    asked_for = guarded_tables | _broken_by_suite(sandbox, suite, traits)
    if claim_all:
        # An integrity check is too slow to run for every fault of every table, unless that is asked for.
        asked_for.update(scope.vouched(schema, own))
    if claim_all and not own:
        asked_for.update(each.rule.table for each in traits if each.rule)
    derived = relations.derivations(schema, hints, partial(rows_of, opened))
    tables = scope.scope(schema, own, asked_for, derived)

    return Case(
        tuple(probes),
        tuple(traits),
        hints,
        _profile(opened, tables, [each for each in derived if each.table in tables], hints),
        tables,
        guarded,
        frozenset(scope.declared(schema, suite.disclaims, 0, "disclaims")),
        schema.warnings,
        settings,
        claimed_tables=frozenset(tables if claim_all else guarded_tables),
        harmless=tuple(each.apply for each in suite.mutations if each.harmless and each.apply.strip()),
    )


def _profile(opened: OpenBaseline, names: Sequence[str], derived: Sequence[Derivation], hints: Hints) -> Profile:
    """The profile of these tables, and of their parents and sources, which some of their faults change."""
    schema = opened.schema
    ask = partial(rows_of, opened)
    wanted = {*names, *(each.source for each in derived)}
    for table in filter(None, map(schema.table, names)):
        wanted.update(key.parent for key in table.foreign_keys)

    measured = {}
    for table in schema.tables:
        if table.name in wanted:
            if table.name not in opened.profiles:
                opened.profiles[table.name] = profiling.measure(schema, table, ask)
            measured[table.name] = opened.profiles[table.name]
    return relations.relate(schema, measured, derived, hints, ask)


def rows_of(opened: OpenBaseline, query: str) -> Sequence[Row]:
    """The rows of a query on the baseline, or none where the database refuses it."""
    return studied_rows(opened, query) or ()


def _broken_by_suite(sandbox: Sandbox, suite: Suite, traits: Sequence[Traits]) -> set[str]:
    """The tables that the suite's `expect: fail` mutations touch, and that no rule accounts for.

    Each rule comes with such a mutation, and adding a rule must not widen the scope.
    """
    touched = set()
    for mutation in suite.mutations:
        if mutation.expect is Expect.FAIL and mutation.mode is not Mode.MANUAL:
            touched |= {table for table, _ in sandbox.writes(mutation.apply).columns}
    ruled = {table for each in traits if each.rule for table in (each.rule.table, *each.tables)}
    return touched - ruled
