"""What became of a determiner's findings, and the edits that make it so."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._files.editing import (
    FileEdit,
    add_mutations,
    add_rules,
    merge_witnesses,
    replace_check,
    replace_query,
    spec_path,
    suite_path,
    witness_path,
)
from gameable._harden.rounds import Hardening, unaccepted
from gameable._model.authorship import Author
from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Config
from gameable._model.results import Cure, DeterminerReport, Result, State, Status, Verdict
from gameable._model.specs import QueryProbe
from gameable._model.suites import Expect, Mutation, Suite
from gameable._model.untried import Cause, Untried, with_accepted
from gameable._search import as_witness, digest

_STILL_GREEN = ", and the determiner is green."
_CUT_SHORT = Untried(
    "untried-budget",
    "the cures of some findings, and what gets past the new rules",
    Cause.BUDGET,
    "The budget ended first.",
    "Run it again, or raise --budget.",
)


@dataclass(frozen=True)
class Edits:
    """One determiner's edits. Saved in this order, a crash never leaves a mutation without its probe."""

    probes: tuple[FileEdit, ...]
    """Those of its SQL file, if it has one, and of its spec."""
    suite: FileEdit
    witnesses: FileEdit


def _as_mutation(closed: Result) -> Mutation:
    description = closed.description.replace(_STILL_GREEN, ".")
    return Mutation(closed.id, closed.apply, Expect.FAIL, description, author=Author.GAMEABLE)


def conclude(hardening: Hardening) -> DeterminerReport:
    """The determiner's report: the closed findings, each with its cure, then those that are left."""
    first, last = hardening.reports[0], hardening.reports[-1]
    if first.baseline is not Status.GREEN:
        return first
    closed = _closed(hardening)
    scripts = {each.apply for each in closed if each.apply}
    found: dict[str, Result] = {}
    for report in hardening.reports:
        failing = {each.id: each for each in report.results if each.verdict in FAILS_FUZZ | {Verdict.FLAKY}}
        # A round that was cut short cannot show that an earlier finding is gone.
        found = failing if report.swept else found | failing
    left = {}
    for finding in (*(hardening.promoted or ()), *found.values()):
        if finding.apply not in scripts:
            why = hardening.stays_open.get(finding.apply, "")
            left[finding.id] = replace(finding, readings=(), state=finding.state or State.NEW, stays_open=why)
    finished = hardening.settled and last.swept
    # Having nothing left to show is no proof unless the last probes were fuzzed too.
    untried = {each.id: each for each in last.untried}
    if not hardening.settled:
        untried.setdefault(_CUT_SHORT.id, _CUT_SHORT)
    accepted = hardening.subject.suite.accepted if hardening.subject.suite else {}
    return replace(
        first,
        results=(*_with_unique_ids(hardening, closed, left), *left.values()),
        swept=finished,
        coverage=(),
        untried=with_accepted(untried.values(), accepted),
    )


def _closed(hardening: Hardening) -> list[Result]:
    cures = hardening.cures
    mended = [
        replace(slip, cure=Cure(hardening.rewrites[slip.rewrite.position])) for slip in hardening.mended if slip.rewrite
    ]
    return mended + [
        replace(each.witness, cure=cures[rule])
        for each in hardening.picks
        if each.witness and (rule := each.cure.probe.rule)
    ]


def _with_unique_ids(hardening: Hardening, closed: Iterable[Result], still_open: Iterable[str]) -> list[Result]:
    """The closed findings, each under an id of its own.

    A finding can be closed, and come back in a subtler form. Its id then stays with the form that is open.
    """
    suite = hardening.subject.suite or Suite()
    curated = {each.apply.strip(): each.id for each in suite.mutations}
    taken = {*(each.id for each in suite.mutations), *still_open}
    results = []
    for result in {each.apply.strip() or each.id: each for each in closed}.values():
        name = result.id
        if result.apply and result.apply.strip() in curated:
            name = curated[result.apply.strip()]
        elif name in taken:
            name += f"-{digest(result.apply)}"
        taken.add(name)
        state = result.state or State.NEW
        results.append(replace(result, id=name, covers=(name, *result.covers[1:]), state=state, stays_open=""))
    return results


def edits(config: Config, hardening: Hardening, report: DeterminerReport) -> Edits | None:
    """The edits that add the cures and move their witnesses into the suite. None where nothing was closed."""
    subject, closed = hardening.subject, [each for each in report.results if each.cure]
    if not closed:
        return None
    curated = {each.id for each in subject.suite.mutations} if subject.suite else set()
    exported = subject.witnesses.mutations if subject.witnesses else ()
    names = {name for each in closed for name in (each.covers if each.rewrite else [each.id])}
    scripts = {each.apply.strip() for each in closed}
    # An exported witness may be an older form of its finding. The last round has replayed it.
    gone = {each.id for each in exported if each.id in names or each.apply.strip() in scripts}
    # What stays open is recorded, so that the next night finds nothing new.
    known = curated | ({each.id for each in exported} - gone)
    left = [each for each in unaccepted(report) if not each.cure and each.id not in known]
    files, spec = _mended_files(config, hardening), spec_path(config, report.id)
    files[spec] = add_rules(files.get(spec, spec), list(dict.fromkeys(hardening.cures.values())))
    saved = [_as_mutation(each) for each in closed if each.apply and each.id not in curated]
    return Edits(
        tuple(files.values()),
        add_mutations(suite_path(config, report.id), saved),
        merge_witnesses(
            witness_path(config, report.id),
            [as_witness(each, hardening.hardened.spec.determiner.probes) for each in left],
            gone | set(hardening.outdated),
        ),
    )


def _mended_files(config: Config, hardening: Hardening) -> dict[Path, FileEdit]:
    """Each file that holds a probe with a slip, with the probe mended where it stands."""
    spec = hardening.subject.spec
    in_yaml = spec_path(config, spec.id)
    mended: dict[Path, FileEdit] = {}
    for position, probe in hardening.rewrites.items():
        old = spec.determiner.probes[position]
        assert isinstance(old, QueryProbe)
        path = old.location.path if old.location else in_yaml
        if path == in_yaml:
            mended[path] = replace_query(mended.get(path, path), old, probe.query)
        else:
            mended[path] = replace_check(path, old, probe.query)
    return mended
