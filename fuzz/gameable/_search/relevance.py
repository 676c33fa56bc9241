"""Which survivors are worth a finding: those that are about what the query asserts, and each hole only once."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from enum import Flag, auto
from typing import NamedTuple

from gameable._analysis import Traits
from gameable._model.results import Member, Result, Verdict
from gameable._search.verdicts import Judged
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import ALL, Reach
from hypothesis_ddl.faults.fault import Claim, Effect, Fault
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.profile.facts import Profile
from hypothesis_ddl.schema.changes import DropConstraint

LEAVE_NOTHING = ("emptied", "null-values")
"""The operators that get past almost any check, by leaving it nothing to look at."""

_OF_SIZE = (Effect.LOWER, Effect.HIGHER, Effect.SHRUNK)
_OF_FORM = (Effect.UNSEEN, Effect.MALFORMED)


def changes_size(fault: Fault) -> bool:
    """Whether the fault makes values larger or smaller."""
    return fault.edit is not None and fault.edit.effect in _OF_SIZE


def spoils_unread_column(fault: Fault, harm: Claim, probes: Sequence[Traits]) -> bool:
    """Whether the fault only rewrites columns that no probe reads, as junk in the notes of a table that is counted."""
    edit = fault.edit
    if edit is None or edit.verb != "UPDATE" or harm.aspect is Aspect.SYNC:
        return False
    # Rows that have all become one row are lost rows, whichever columns are read.
    if fault.operator == "copied-rows":
        return False
    columns = [fault.part] if fault.part in edit.written else edit.written
    if harm.part in columns:
        return False
    return not any(probe.reads(edit.table.name, column) for probe in probes for column in columns)


class Judges(Flag):
    """Which wrong values of a column a probe has been seen to catch."""

    LISTED = auto()
    """Those that its own text names, as in `status = 'failed'`."""
    FORM = auto()
    """Those of another type or form."""
    SIZE = auto()
    """Those that are too large or too small."""


def judged_by(fault: Fault) -> Judges:
    """What a probe shows that it judges, by catching this fault."""
    if not fault.harmful:
        return Judges.LISTED
    return Judges.SIZE if changes_size(fault) else Judges.FORM


def is_beside_the_point(fault: Fault, harm: Claim, profile: Profile, *, judges: Judges, is_main: bool) -> bool:
    """Whether a fault harms an inferred claim only in a way that the probe's author never spoke of.

    `is_main` says that the claim is what the probe is about, and not something that it catches as well.
    """
    if fault.edit is None:
        # A range check that also trips on a NULL is no reason to watch that column's NOT NULL.
        return not is_main
    if fault.operator == "junk-rows":
        # A count says nothing of what the rows hold, and a column that is judged has faults of its own.
        return True
    if fault.rows:
        # It breaks a rule that the data happens to obey. That counts towards the score, but no probe has promised it.
        return True
    if fault.operator in LEAVE_NOTHING:
        # The database fills such an id itself.
        column = fault.edit.table.column(fault.part)
        if column and column.serial:
            return True
        # A constraint is the owner's guard against it. A key that cascades refuses nothing.
        constraints = [change.constraint for change in fault.refused_by if isinstance(change, DropConstraint)]
        return any("ON DELETE CASCADE" not in each.actions for each in constraints)
    if fault.operator == "orphans" and any(isinstance(change, DropConstraint) for change in fault.changes):
        # So it is against the NULL key that would blind a NOT IN.
        return True
    if fault.operator == "respelled-choices":
        # A probe that catches an unknown code and lets this pass folds the spelling on purpose.
        # One that lets unknown codes pass has that as its finding.
        return True
    if fault.operator == "recased-duplicates":
        return not _varies_in_case(profile, fault.table, fault.part)
    if harm.aspect is not Aspect.DOMAIN or harm not in fault.harms:
        return False
    if changes_size(fault):
        # A check of a value's type or form says nothing of which value it is.
        return Judges.SIZE not in judges
    # A search for certain bad values asserts nothing of any others, and no check forbids a value that is plausible.
    return judges is Judges.LISTED or fault.edit.effect not in _OF_FORM


def _varies_in_case(profile: Profile, table: str, column: str) -> bool:
    """Whether some values have capitals and others have none, as when people type them."""
    texts = [str(value) for value in profile.tables[table].columns[column].sample]
    cased = [text for text in texts if text.lower() != text.upper()]
    return len({(text.islower(), text.isupper()) for text in cased}) > 1


class Hole(NamedTuple):
    """What two findings on the same columns must share to be one hole, such as values that are '' or 'N/A'."""

    table: str
    aspects: frozenset[Aspect]
    verb: str
    of_size: bool


class Standing(NamedTuple):
    """The hole that a finding shows, and how well it shows it."""

    hole: Hole
    precedence: tuple[bool, int]
    """The least is the best witness: one on all rows, of the commonest fault."""


def standing_of(judged: Judged) -> Standing | None:
    """None for a witness that is a story of its own: a change of the schema, a mask, or nothing left to check."""
    step = judged.steps[0]
    fault = step.fault
    if fault.edit is None or len(judged.steps) > 1:
        return None
    # Where the harm is that rows disagree, the full fault spares some.
    in_full = (step.extent == ALL or fault.edit.reach is Reach.MIXED) and not fault.rows
    if fault.operator in LEAVE_NOTHING and in_full:
        return None
    aspects = frozenset(claim.aspect for claim in judged.harmed)
    # What breaks a derived table differs with each kind of table, and so does its cure.
    if Aspect.SYNC in aspects:
        return None
    # Where a fault harms several claims, its own aspect is the one that it is about.
    aspects = aspects & {fault.aspect} or aspects
    hole = Hole(fault.table, aspects, fault.edit.verb, changes_size(fault) and Aspect.DOMAIN in aspects)
    return Standing(hole, (not in_full, -OPERATORS[fault.operator].common))


def one_for_each_hole(
    findings: Sequence[Result], standings: Mapping[str, Standing], accepted: Collection[str]
) -> list[Result]:
    """The findings, each with those others as further members that show the same hole in the same columns.

    `standings` are by a finding's SQL. One whose id is `accepted` never takes in one that is not, or the other way
    round: that '' was accepted says nothing of 'N/A'.
    """
    comparable = [each for each in findings if each.members and each.apply in standings]
    leaders: list[Result] = []
    for finding in sorted(comparable, key=lambda each: standings[each.apply].precedence):
        hole = standings[finding.apply].hole
        for at, leader in enumerate(leaders):
            same_hole = standings[leader.apply].hole == hole and set(finding.objects) <= set(leader.objects)
            if same_hole and (finding.id in accepted) == (leader.id in accepted):
                leaders[at] = leader.with_members([*leader.members, *finding.members])
                break
        else:
            leaders.append(finding)

    by_first_member = {leader.members[0]: leader for leader in leaders}
    kept = (by_first_member.get(each.members[0]) if each in comparable else each for each in findings)
    return [each for each in kept if each]


def without_echoes(findings: Sequence[Result], accepted: Collection[str]) -> list[Result]:
    """The findings, where one that only repeats the lesson of another has become a member of that."""
    kept = {finding.id: finding for finding in findings}
    witnesses = [each for each in findings if each.members and each.verdict is Verdict.GAMEABLE]
    # From the last to the first, so that of two which echo each other the earlier one leads.
    for finding in reversed(witnesses):
        for other in witnesses:
            same_state = (finding.id in accepted) == (other.id in accepted)
            is_candidate = other is not finding and other.id in kept and other.table == finding.table
            if same_state and is_candidate and _echoes(finding.members[0], other):
                leader = kept[other.id]
                echo = kept.pop(finding.id)
                kept[other.id] = _saying_what_stays_open(leader, echo).with_members([*leader.members, *echo.members])
                break
    return list(kept.values())


def _saying_what_stays_open(leader: Result, echo: Result) -> Result:
    """The leader, with a word on the echo unless its own cure is known to close that too."""
    if leader.cure is None or (echo.cure and echo.cure.probe == leader.cure.probe):
        return leader
    remark = f"{echo.id} may need a rule of its own, which `harden` seeks."
    return replace(leader, stays_open=f"{leader.stays_open} {remark}".strip())


def _echoes(member: Member, other: Result) -> bool:
    if other.members[0].mask is not None:
        return False
    if member.mask is not None:
        # The step that hides the fault gets past by itself, and whatever catches that step catches the mask.
        return member.mask == other.members[0].fault.operator
    if member.margin and member.margin == other.members[0].margin:
        # Two faults that get past on the very same rows show one thing: the probe does not look at those.
        return True
    # A column without values is checked no more than a table without rows.
    is_void = member.fault.operator == "null-values" and member.leaves_nothing
    return is_void and other.members[0].fault.operator == "emptied"
