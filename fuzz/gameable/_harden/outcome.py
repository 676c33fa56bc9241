"""What became of a determiner's findings, and the edits that make it so."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._files.editing import (
    FileEdit,
    add_mutations,
    add_probe,
    add_rules,
    merge_witnesses,
    replace_query,
    spec_path,
    suite_path,
    witness_path,
)
from gameable._harden.rounds import Course, unaccepted
from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Config
from gameable._model.results import Cure, DeterminerReport, Result, State, Status, Verdict
from gameable._model.specs import QueryProbe
from gameable._model.suites import Expect, Mutation
from gameable._search import as_witness, digest

_STILL_GREEN = ", and the determiner is green."
_CUT_SHORT = "The budget ended before every finding was tried. Run it again, or raise --budget."


@dataclass(frozen=True)
class Edits:
    """In the order in which a crash does no harm: a probe, then the mutation that needs it, then the old copy."""

    spec: FileEdit
    suite: FileEdit
    witnesses: FileEdit


def as_mutation(closed: Result) -> Mutation:
    description = closed.description.removesuffix(_STILL_GREEN)
    return Mutation(closed.id, closed.apply, Expect.FAIL, description + "." * (description != closed.description))


def conclude(course: Course) -> DeterminerReport:
    """The closed findings, each with its cure, then those that are left."""
    first, last = course.reports[0], course.reports[-1]
    if first.baseline is not Status.GREEN:
        return first
    closed = {each.apply for each in _closed(course)}
    left: dict[str, Result] = {}
    for report in course.reports:
        found = {each.id: each for each in report.results if each.verdict in FAILS_FUZZ | {Verdict.FLAKY}}
        left = found if report.swept else left | found
    left = {each.id: each for each in (*course.promoted, *left.values()) if each.apply not in closed}
    left = {name: replace(each, readings=(), state=each.state or State.NEW) for name, each in left.items()}
    finished = course.settled and last.swept
    # Having nothing left to show is no proof unless the last probes were fuzzed too.
    gameable = any(each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED for each in left.values())
    return replace(
        first,
        results=(*_named(course, left), *left.values()),
        swept=finished,
        verified=first.verified and (gameable or (course.settled and last.verified)),
        coverage=(),
        notes=first.notes + (() if finished or not first.verified else (_CUT_SHORT,)),
    )


def _closed(course: Course) -> list[Result]:
    cures = course.cures
    mended = [
        replace(slip, cure=Cure(course.rewrites[slip.rewrite.position])) for slip in course.mended if slip.rewrite
    ]
    return mended + [
        replace(each.witness, cure=cures[rule])
        for each in course.picks
        if each.witness and (rule := each.cure.probe.rule)
    ]


def _named(course: Course, still_open: Iterable[str]) -> list[Result]:
    """A finding can be closed, and come back in a subtler form. Its id then stays with the form that is open."""
    curated = {each.apply.strip(): each.id for each in course.subject.suite.mutations} if course.subject.suite else {}
    taken, results = {*curated.values(), *still_open}, []
    for result in {each.apply.strip(): each for each in _closed(course)}.values():
        name = curated.get(result.apply.strip()) or result.id + (f"-{digest(result.apply)}" * (result.id in taken))
        taken.add(name)
        results.append(replace(result, id=name, covers=(name, *result.covers[1:]), state=result.state or State.NEW))
    return results


def edits(config: Config, course: Course, report: DeterminerReport) -> Edits | None:
    subject, closed = course.subject, [each for each in report.results if each.cure]
    if not closed:
        return None
    curated = {each.id for each in subject.suite.mutations} if subject.suite else set()
    exported = subject.witnesses.mutations if subject.witnesses else ()
    names, scripts = (
        {name for each in closed for name in (each.covers if each.rewrite else [each.id])},
        {each.apply.strip() for each in closed},
    )
    # An exported witness may be an older form of its finding. The last round has replayed it.
    gone = {each.id for each in exported if each.id in names or each.apply.strip() in scripts}
    # What stays open is recorded, so that the next night finds nothing new.
    known = curated | ({each.id for each in exported} - gone)
    left = [each for each in unaccepted(report) if not each.cure and each.id not in known]
    return Edits(
        add_rules(_rewritten(config, course), list(dict.fromkeys(course.cures.values()))),
        add_mutations(suite_path(config, report.id), [as_mutation(each) for each in closed if each.id not in curated]),
        merge_witnesses(
            witness_path(config, report.id),
            [as_witness(each, course.hardened.spec.determiner.probes) for each in left],
            gone | set(course.reports[-1].fixed),
        ),
    )


def _rewritten(config: Config, course: Course) -> Path | FileEdit:
    """The spec with its slips mended. A file of `checks` is never edited, so its mended query is added beside it."""
    edit: Path | FileEdit = spec_path(config, course.subject.spec.id)
    for position, probe in course.rewrites.items():
        old = course.subject.spec.determiner.probes[position]
        assert isinstance(old, QueryProbe)
        in_yaml = old.location is not None and old.location.path == spec_path(config, course.subject.spec.id)
        edit = (
            replace_query(edit, old, probe.query)
            if in_yaml
            else add_probe(edit, replace(probe, label=f"{probe.label}, mended"))
        )
    return edit
