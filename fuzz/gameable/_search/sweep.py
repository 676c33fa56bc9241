"""The sweep: every single fault of one operator on one table, enumerated and judged."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gameable._model.results import Cover, Result, Status, Verdict
from gameable._model.specs import QueryProbe
from gameable._probes.trial import trial
from gameable._search.claims import Claims
from gameable._search.findings import covers_of, grouped, member_id, present, sql_on_whole
from gameable._search.judge import Judged, judge_variants
from gameable._search.tester import Tester
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.schema.model import Table


@dataclass(frozen=True)
class SweepOutcome:
    """What one operator's faults on one table came to."""

    findings: tuple[Result, ...]
    coverage: tuple[Cover, ...]
    held: tuple[str, ...]
    """The parts whose claim held, and that the search may still get past."""
    mended: tuple[tuple[str, Result], ...] = ()
    """The findings that the rewrite of a slip closes too, each with that slip's id. They are shown as part of it."""
    doubtful: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """On a slice, by a finding's witness: the SQL of those other members that the whole database might catch."""


def _is_claimed(variants: Iterable[Fault], claims: Claims) -> bool:
    return any(claims.harmed(fault, fault.harms | fault.voids) for fault in variants)


def plan(tester: Tester, claimed: bool) -> list[tuple[str, str]]:
    """Each table and operator with faults to sweep."""
    return [
        (table, operator)
        for table in tester.case.scope
        for operator in OPERATORS
        if any(
            _is_claimed(each, tester.claims) is claimed
            for each in OPERATORS[operator].families(tester.survey.site(table)).values()
        )
    ]


def sweep(tester: Tester, table: str, operator: str, claimed: bool) -> SweepOutcome:
    """Judge one operator's faults on one table: those that harm a claim, or else those that harm none."""
    site, claims = tester.survey.site(table), tester.claims
    members: list[Judged] = []
    held = []
    for id, variants in OPERATORS[operator].families(site).items():
        if _is_claimed(variants, claims) is claimed:
            variants = [fault for fault in variants if _is_claimed([fault], claims) is claimed]
            sampled = any(member.verdict is Verdict.UNGUARDED for member in members)
            if sampled and not claimed and site.ordinary and _certain(tester, variants[0]):
                members.append(Judged(Verdict.UNGUARDED, (Step.of(variants[0]),), ()))
            elif judged := judge_variants(tester, variants):
                members.append(judged)
                if judged.verdict is not Verdict.GAMEABLE and not id.rows and _searchable(variants, claims):
                    held.append(variants[0].part)
    groups: dict[tuple[Verdict, bool, str], list[Judged]] = {}
    mended = []
    for member in members:
        if (slip := _mending(tester, member)) and (finding := present(tester, member)):
            mended.append((slip, finding))
        elif member.verdict is not Verdict.CAUGHT:
            # One reason is given for a whole finding, so what only `guards:` claims stands apart.
            declared = bool(member.harmed) and claims.promise(member.harmed).declared
            groups.setdefault((member.verdict, declared, member.steps[0].fault.rows), []).append(member)
    findings = [grouped(tester, group) for group in groups.values()]
    shown = {finding.verdict for finding in (*findings, *(each for _, each in mended)) if finding} | {Verdict.CAUGHT}
    columns = (
        frozenset(column.name for column in site.subject.columns) if isinstance(site.subject, Table) else frozenset()
    )
    coverage = [cover for member in members if member.verdict in shown for cover in covers_of(member, columns)]
    doubtful = {each.apply: _doubtful(tester, each, members) for each in findings if each and tester.case.whole_rows}
    return SweepOutcome(tuple(filter(None, findings)), tuple(coverage), tuple(held), tuple(mended), doubtful)


def _doubtful(tester: Tester, finding: Result, members: Sequence[Judged]) -> tuple[str, ...]:
    """The SQL of the finding's other members that touch what a rule reads, if that rule has no say on the slice."""
    silenced = [
        traits
        for probe, traits in zip(tester.case.probes, tester.case.traits, strict=True)
        if isinstance(probe, QueryProbe) and probe.rule and probe.stand_ins
    ]
    return tuple(
        sql_on_whole(tester, member.steps)
        for member in members
        if member.verdict is Verdict.GAMEABLE and member_id(fault := member.steps[0].fault) in finding.covers[1:]
        if any(rule.reads(fault.table, name) for rule in silenced for name in fault.columns or ("",))
    )


def _mending(tester: Tester, member: Judged) -> str:
    """The id of the first slip whose mended probe is red on this witness."""
    rewrites = {slip.id: slip.rewrite.probe for slip in tester.slips if slip.rewrite}
    # How much of a table can go is a finding of its own, with a floor on its rows as the cure.
    if member.verdict is not Verdict.GAMEABLE or not rewrites or member.steps[0].fault.operator == "lost-rows":
        return ""
    readings = trial(tester.sandbox, tester.sql(member.steps), list(rewrites.values())).readings
    return next(
        (id for id, each in zip(rewrites, readings, strict=False) if each.status is Status.RED and not each.refused), ""
    )


def _certain(tester: Tester, fault: Fault) -> bool:
    """Whether the mutant is sure to be green: no probe reads its columns, and nothing follows from them."""
    survey, traits = tester.survey, tester.case.traits
    table, columns = survey.schema.table(fault.table), {*fault.columns, *(fault.edit.written if fault.edit else ())}
    if not table or not columns or (fault.edit and (fault.edit.verb != "UPDATE" or fault.edit.table is not table)):
        return False
    if any(probe.access.catalogue or any(probe.reads(table.name, name) for name in columns) for probe in traits):
        return False
    firing = [t for t in survey.schema.triggers_on(table.name) if "UPDATE" in t.events] if fault.edit else []
    indirect = (
        any(not trigger.watched or columns.intersection(trigger.watched) for trigger in firing)
        or any(column.generated for column in table.columns)
        or any(survey.schema.table(name) is None for probe in traits for name in probe.tables)
        or any(derived.source == table.name for derived in survey.profile.derivations if not fault.edit)
        or columns.intersection(table.primary_key)
    )
    return not indirect and tester.possible(Step.of(fault))


def _searchable(variants: Iterable[Fault], claims: Claims) -> bool:
    """Whether a mask or another parameter might get the fault past its claim.

    An emptied table leaves no row to copy or to touch up, and a change of the schema has only its parameter.
    """
    return any(
        claims.harmed(fault) and (fault.drawn or (fault.edit and not (fault.plain and fault.edit.verb == "DELETE")))
        for fault in variants
    )
