"""Try the plain faults, and note which probe catches which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gameable._search.claims import Catch
from gameable._search.relevance import judged_by
from gameable._search.scope import named
from gameable._search.tester import Observation, Tester
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import EVERY_OTHER, middle
from hypothesis_ddl.faults.fault import Claim, Fault, Step, describe
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.schema.changes import DropConstraint, DropStrict

_SEEN_ON_FEW_ROWS = (Aspect.VOLUME, Aspect.PRESENCE, Aspect.DOMAIN, Aspect.UNIQUENESS, Aspect.REFERENCES)


def catches(tester: Tester, table: str, operators: Sequence[str]) -> list[Catch]:
    """Try these operators' plain faults on a table, and return which probe caught which."""
    site = tester.survey.site(table)
    found: list[Catch] = []
    for operator in operators:
        # No learned fault is plain, so the table's rules need not be learned yet.
        for fault in OPERATORS[operator].derived(site):
            if not (fault.plain and _may_claim(tester, fault)):
                continue
            step, seen = tester.force(Step.of(fault))
            if seen.asserted:
                found += _catches(tester, step, seen)
    return found


def claims_of(fault: Fault) -> list[Claim]:
    """What catching the fault says that a probe is about."""
    own = sorted(harm for harm in fault.harms if harm.aspect is fault.aspect) or sorted(fault.harms)
    return [claim for claim in own if claim.part] or own


def _may_claim(tester: Tester, fault: Fault) -> bool:
    """Whether catching this fault could make a claim.

    The other faults wait for the sweep, so that a short budget still gives every determiner its claims.
    """
    traits = tester.case.own
    if fault.aspect is Aspect.STRUCTURE or fault.refused_by:
        if any(probe.access.catalogue for probe in traits):
            return True
    elif fault.aspect is Aspect.SYNC:
        return True
    return fault.aspect is not Aspect.STRUCTURE and any(
        probe.reads(claim.table, claim.part) for probe in traits for claim in claims_of(fault)
    )


def _catches(tester: Tester, step: Step, seen: Observation) -> Iterator[Catch]:
    """The claims that each red probe makes by catching this step."""
    fault = step.fault
    by_schema = _by_schema(tester, step)
    confirmed = _confirmed(tester, step)
    # A trigger, an index or another table's key makes its claim when it is dropped by itself.
    own = (c for c in step.cleared if isinstance(c, DropConstraint | DropStrict) and c.table == fault.table)
    by_own = _by_schema(tester, replace(step, cleared=tuple(own))) if by_schema else ()
    for probe in seen.asserted:
        if probe in by_own:
            sentence = f"{fault.table} loses a constraint"
            yield Catch(probe, Claim(fault.table, "", Aspect.STRUCTURE), sentence, confirmed=True)
        elif probe not in by_schema and not _by_the_way(tester, probe, fault):
            for claim in _aimed(tester, probe, fault):
                yield Catch(probe, claim, describe(step), probe in confirmed, judged_by(fault))


def _aimed(tester: Tester, probe: int, fault: Fault) -> list[Claim]:
    """The claims that the probe is really about.

    A count of triggers or indexes goes red when a dropped table takes them with it. It claims those, not the table.
    """
    schema, words = tester.survey.schema, {text.lower() for text in tester.case.traits[probe].strings}
    if fault.aspect is not Aspect.STRUCTURE or fault.part or words & {"table", "view"}:
        return claims_of(fault)
    parts = [each.name for each in schema.triggers_on(fault.table) if "trigger" in words]
    parts += [each.name for each in schema.indexes_on(fault.table) if "index" in words]
    named = [part for part in parts if part.lower() in words]
    return [Claim(fault.table, part, Aspect.STRUCTURE) for part in named or parts] or claims_of(fault)


def _by_the_way(tester: Tester, probe: int, fault: Fault) -> bool:
    """Whether the probe went red only because a dropped table took other tables' keys and views with it."""
    if fault.aspect is not Aspect.STRUCTURE or fault.part:
        return False
    tables = named(tester.survey.schema, tester.case.traits[probe])
    return bool(tables) and fault.table not in tables


def _by_schema(tester: Tester, step: Step) -> tuple[int, ...]:
    """The probes that trip on the dropped constraints alone, before any row is touched."""
    if not step.cleared or not any(probe.access.catalogue for probe in tester.case.own):
        return ()
    return tester.run([replace(step, fault=replace(step.fault, edit=None, statements=()))]).asserted


def _confirmed(tester: Tester, step: Step) -> tuple[int, ...]:
    """The probes that also catch the fault on few rows: on one, or for volume on every other one."""
    fault = step.fault
    site = tester.survey.site(fault.table)
    if fault.aspect is Aspect.STRUCTURE and not fault.part:
        # A probe that trips when a column is renamed is about the table, whatever else it checks.
        renames = OPERATORS["renamed-column"].derived(site)[:1]
        return tuple(probe for rename in renames for probe in tester.run([Step.of(rename)]).asserted)
    if fault.edit is None or fault.aspect not in _SEEN_ON_FEW_ROWS:
        return ()
    few_rows = EVERY_OTHER if fault.aspect is Aspect.VOLUME else middle(site.rows)
    _, seen = tester.force(replace(step, extent=few_rows))
    return seen.asserted
