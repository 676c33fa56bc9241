"""The sweep: every single fault of one operator on one table, enumerated and judged."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gameable._model.results import Cover, Result, Status, Verdict
from gameable._probes.trial import trial
from gameable._search.claims import Claims
from gameable._search.findings import covers_of, grouped, present
from gameable._search.footprints import footprint
from gameable._search.judge import judge_variants
from gameable._search.relevance import Standing, standing_of
from gameable._search.tester import Tester
from gameable._search.verdicts import Judged
from hypothesis_ddl.faults.fault import Fault, RowEdit, Step
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.schema.model import ConstraintKind, Schema, Table


@dataclass(frozen=True)
class SweepOutcome:
    """What one operator's faults on one table came to."""

    findings: tuple[Result, ...]
    coverage: tuple[Cover, ...]
    held: tuple[str, ...]
    """The parts whose claim held, and that the search may still get past."""
    mended: tuple[tuple[str, Result], ...] = ()
    """The findings that the rewrite of a slip closes too, each with that slip's id. They are shown as part of it."""
    standings: Mapping[str, Standing] = field(default_factory=dict)
    """Which hole each witness shows, by its SQL."""


def _is_claimed(variants: Iterable[Fault], claims: Claims) -> bool:
    return any(claims.harmed(fault, fault.harms | fault.voids) for fault in variants)


def plan(tester: Tester, claimed: bool) -> list[tuple[str, str]]:
    """Each table and operator that has faults which harm a claim, or else faults which harm none."""
    found = []
    for table in tester.case.scope:
        site = tester.survey.site(table)
        for name, operator in OPERATORS.items():
            families = operator.families(site).values()
            if any(_is_claimed(variants, tester.claims) is claimed for variants in families):
                found.append((table, name))
    return found


def sweep(tester: Tester, table: str, operator: str, claimed: bool) -> SweepOutcome:
    """Judge one operator's faults on one table: those that harm a claim, or else those that harm none."""
    site, claims = tester.survey.site(table), tester.claims
    verdicts: list[Judged] = []
    held = []
    for id, family in OPERATORS[operator].families(site).items():
        if _is_claimed(family, claims) is not claimed:
            continue
        variants = [fault for fault in family if _is_claimed([fault], claims) is claimed]
        # One unguarded fault of each operator is really run, so that the SQL which the finding shows is known to work.
        has_example = any(each.verdict is Verdict.UNGUARDED for each in verdicts)
        if has_example and not claimed and site.ordinary and _certain(tester, variants[0]):
            verdicts.append(Judged(Verdict.UNGUARDED, (Step.of(variants[0]),), ()))
            continue
        judged = judge_variants(tester, variants)
        if judged is None:
            continue
        verdicts.append(judged)
        has_held = judged.verdict is not Verdict.GAMEABLE and not id.rows
        if has_held and _searchable(variants, claims):
            held.append(variants[0].part)

    findings, mended = _findings(tester, verdicts)
    # A verdict whose witness failed its proof must not colour the map.
    shown = {finding.verdict for finding in (*findings, *(each for _, each in mended))} | {Verdict.CAUGHT}
    columns: frozenset[str] = frozenset()
    if isinstance(site.subject, Table):
        columns = frozenset(column.name for column in site.subject.columns)
    coverage = [cover for each in verdicts if each.verdict in shown for cover in covers_of(each, columns)]
    leading = {finding.members[0].fault: finding.apply for finding in findings if finding.members}
    standings = {}
    for judged in verdicts:
        if (sql := leading.get(judged.steps[0].fault.id)) and (standing := standing_of(judged)):
            standings[sql] = standing
    return SweepOutcome(tuple(findings), tuple(coverage), tuple(held), tuple(mended), standings)


def _findings(tester: Tester, verdicts: Sequence[Judged]) -> tuple[list[Result], list[tuple[str, Result]]]:
    """The survivors grouped into findings, and apart from them those that the mend of a slip closes."""
    groups: dict[tuple[Verdict, bool, str], list[Judged]] = {}
    mended = []
    for judged in verdicts:
        if (slip := _mending(tester, judged)) and (finding := present(tester, judged)):
            mended.append((slip, finding))
        elif judged.verdict is not Verdict.CAUGHT:
            # One reason is given for a whole finding, so what only `guards:` claims stands apart.
            declared = bool(judged.harmed) and tester.claims.promise(judged.harmed).declared
            groups.setdefault((judged.verdict, declared, judged.steps[0].fault.rows), []).append(judged)
    findings = [finding for group in groups.values() if (finding := grouped(tester, group))]
    return findings, mended


def _mending(tester: Tester, judged: Judged) -> str:
    """The id of the first slip whose mended probe is red on this witness, or nothing."""
    mends = {slip.id: slip.rewrite.probe for slip in tester.slips if slip.rewrite}
    if judged.verdict is not Verdict.GAMEABLE or not mends:
        return ""
    # How much of a table can go is a finding of its own, with a floor on its rows as the cure.
    if judged.steps[0].fault.operator == "lost-rows":
        return ""
    readings = trial(tester.sandbox, tester.sql(judged.steps), list(mends.values())).readings
    for id, reading in zip(mends, readings, strict=False):
        if reading.status is Status.RED and not reading.refused:
            return id
    return ""


def _certain(tester: Tester, fault: Fault) -> bool:
    """Whether the mutant is sure to be green, because it changes only columns that no probe reads."""
    if not fault.columns or (fault.edit and fault.edit.verb != "UPDATE"):
        return False
    step = Step.of(fault)
    touched = footprint(tester.survey, [step])
    if touched is None:
        return False
    # A constraint that refuses the new values would be dropped, which a probe of the catalogue might see.
    if fault.edit and _is_constrained(tester.survey.schema, fault.edit):
        touched = replace(touched, alters_schema=True)
    return not any(map(touched.reaches, tester.case.traits)) and tester.possible(step)


def _is_constrained(schema: Schema, edit: RowEdit) -> bool:
    """Whether a key, a CHECK or a unique index names a column that the edit writes."""
    constraints = [each for each in edit.table.constraints if each.kind is not ConstraintKind.NOT_NULL]
    indexes = [each for each in schema.indexes_on(edit.table.name) if each.unique]
    named = {name for each in constraints for name in each.columns}
    named |= {name for each in indexes for name in each.columns}
    return not named.isdisjoint(edit.written)


def _searchable(variants: Iterable[Fault], claims: Claims) -> bool:
    """Whether a mask or another parameter might get the fault past its claim."""
    for fault in filter(claims.harmed, variants):
        # An emptied table leaves no row to copy or to touch up, and a change of the schema has only its parameter.
        leaves_rows = fault.edit is not None and not (fault.plain and fault.edit.verb == "DELETE")
        if leaves_rows or fault.listed or fault.drawn:
            return True
    return False
