"""Follow an intended change: mend the rules that it outdates and their mutations, and cover what is new."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from gameable._engines.base import Baseline, Target
from gameable._files.editing import (
    FileEdit,
    add_rules,
    commit,
    editing,
    merge_mutations,
    remark_on_rules,
    replace_rules,
    spec_path,
    suite_path,
)
from gameable._files.project import load_project
from gameable._init.alarms import Acceptance, accept_alarms, checked_reason, verified_readings
from gameable._init.mending import after_mending, mend, new_columns_of, outdated_rules
from gameable._init.mutations import broken_by_hand, renewed_mutations
from gameable._init.setup import Setup
from gameable._init.starters import (
    Starter,
    Study,
    for_new_columns,
    has_additions,
    is_snapshot,
    starter_files,
    study,
    unwritten,
)
from gameable._model.authorship import Author
from gameable._model.errors import BaselineError, Exit, InputError, Location, Problem, listed
from gameable._model.project import Config, Project, Subject
from gameable._model.results import Cure, Report, Status
from gameable._model.specs import rule_probe
from gameable._model.suites import Expect, Mutation, Script
from gameable._runner import Budget, OpenBaseline, Runner, start_runner, within_budget
from gameable._search import RuleSettings
from hypothesis_ddl.rules import Rule


@dataclass
class _Changes:
    """What a refresh has gathered, spec by spec."""

    edits: list[FileEdit] = field(default_factory=list)
    removals: list[Path] = field(default_factory=list)
    weakened: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    watched: set[str] = field(default_factory=set)
    """The tables that some probe looks at."""
    said: set[Rule] = field(default_factory=set)
    """The project's rules as they were, in their smallest parts."""
    new_columns: list[str] = field(default_factory=list)


def refresh(
    project: Project, target: Target, budget: float, *, write: bool, ids: Sequence[str] = (), accept: str | None = None
) -> Report:
    """With `ids`, only those specs. With a reason to `accept`, the learned rules that are red are loosened too."""
    reason = None if accept is None else checked_reason(accept)
    if target.remote:
        raise InputError(Problem("`refresh` never runs on the remote host.", "Use --target local:/abs/copy.db."))
    started, config, changes = time.monotonic(), project.config, _Changes()
    deadline, real_target = started + budget, target.name != "local"
    with start_runner(target, None, deadline) as runner, editing(config) if write else nullcontext():
        # Another run may have changed the files while this one waited for its turn.
        subjects = [
            replace(each, spec=each.spec.in_dialect(target.dialect)) for each in load_project(config.root).subjects
        ]
        chosen = {each.spec.id for each in project.subjects}
        changes.said = {atom for each in subjects for rule in each.spec.rules for atom in rule.atoms()}
        with within_budget(deadline, "the specs were being checked"):
            for subject in subjects:
                if ids and subject.spec.id not in chosen:
                    continue
                accepted = None if reason is None else accept_alarms(subject.spec, target, reason)
                seeds = project.seeds(subject)
                real_rows = real_target or (is_snapshot(config) and not seeds)
                with _baseline(runner, seeds).open() as sandbox:
                    _refresh_spec(config, subject, OpenBaseline(sandbox), changes, accepted, real_rows=real_rows)
        done = {*changes.watched, *(subject.spec.id for subject in subjects)}
        found = Study(Setup(config))
        if reason is None and not ids:
            found = study(runner, found.setup, Budget(deadline), done, real_target=real_target)
        new = unwritten(config, found.starters)
        edits = [*changes.edits, *(edit for each in new for edit in starter_files(config, each))]
        if write:
            commit(edits)
            for path in changes.removals:
                path.unlink(missing_ok=True)
    problems = [*project.warnings, *changes.problems, *found.problems]
    if found.unreached:
        problems.append(Problem(f"The budget ended before {listed(found.unreached)}.", "Run it again."))
    code = Exit.FAILED if changes.problems else Exit.CNV if found.unreached or found.failed else Exit.OK
    notes = list(_notes(changes, new, write=write))
    if changes.removals or any(edit.changed for edit in edits):
        notes += [] if write else ["Nothing was written. Add --write to make these changes."]
    elif code is Exit.OK and reason is not None:
        notes.append("No learned rule is red, so there is nothing to accept.")
    elif code is Exit.OK:
        notes.append(
            "Every rule fits the schema." if ids else "Every rule fits the schema, and every table has a check."
        )
    notes += found.slice_notes
    # What an acceptance gives up is shown even as it is written.
    diff = "" if write and reason is None else "".join(edit.diff() for edit in edits)
    return Report(
        "refresh", code, seconds=time.monotonic() - started, problems=tuple(problems), notes=tuple(notes), diff=diff
    )


def _baseline(runner: Runner, seeds: Sequence[Script]) -> Baseline:
    try:
        return runner.template.baseline(seeds)
    except BaselineError as error:
        advice = "Mend the seed for the new schema first. `gameable seed` prints a new one."
        raise BaselineError(f"{error}\n{advice}") from None


def _notes(changes: _Changes, new: Sequence[Starter], *, write: bool) -> Iterator[str]:
    if changes.weakened:
        yield "These checks are weakened. Make sure that each loss is meant:"
        yield from changes.weakened
    for path in changes.removals:
        yield f"{'Removed' if write else 'To remove'}: {Location(path)}, whose table is gone."
    if changes.new_columns:
        yield f"New columns: {listed(changes.new_columns, 50)}."
    if new:
        yield f"New starters: {listed([each.id for each in new], 50)}."
    yield from (f"Updated {Location(edit.path)}." for edit in changes.edits if edit.changed and write)


def _refresh_spec(
    config: Config,
    subject: Subject,
    opened: OpenBaseline,
    changes: _Changes,
    accepted: Acceptance | None,
    *,
    real_rows: bool,
) -> None:
    """Add to `changes` what one determiner needs. Its spec comes last, so that a second run finishes a killed one."""
    spec, settings = subject.spec, RuleSettings.of(config)
    path, dialect = spec_path(config, spec.id), opened.schema.dialect
    outdated = outdated_rules(opened, spec, settings, reports_red=accepted is None)
    changes.watched |= outdated.watched
    changes.weakened += outdated.weakened
    changes.problems += outdated.problems
    mended = outdated.mended
    covers_new = spec.author is Author.GAMEABLE and (accepted is None or bool(mended))
    cures, shown = list[Cure](), list[Mutation]()
    accepted = accepted or Acceptance()
    changes.weakened += accepted.notes
    changes.problems += accepted.problems
    for rule, looser in accepted.looser.items():
        mended[rule] = looser[0] if looser else None
        cures += (Cure(rule_probe(each, dialect), evidence=f"accepted: {accepted.reason}") for each in looser[1:])
    kept = after_mending(spec.determiner.probes, mended, dialect)
    if mended and not kept:
        mutations = subject.suite.mutations if subject.suite else ()
        signed = {spec.author, *(each.author for each in mutations)} == {Author.GAMEABLE}
        if signed and not accepted.looser and not any(map(has_additions, (path, suite_path(config, spec.id)))):
            files = (each.location.path for each in (subject.witnesses, subject.suite) if each and each.location)
            changes.removals += [*files, path]
        else:
            message = f"Nothing is left for {spec.id} to check."
            changes.problems.append(Problem(message, "Remove it and its suite.", spec.location))
        return
    weakened = bool(mended)
    widened = list(new_columns_of(opened, spec, changes.said)) if covers_new else []
    for declared, columns in widened:
        changes.new_columns += (f"{declared.table}.{column}" for column in columns)
        mended.setdefault(declared, mend(opened, declared, settings)[0])
        for cure, mutation in zip(*for_new_columns(opened, declared.table, columns, settings, real_rows), strict=True):
            if cure.probe.rule and not changes.said.issuperset(cure.probe.rule.atoms()):
                cures.append(cure)
                shown.append(mutation)
    kept += (cure.probe for cure in cures)
    if subject.suite and all(each.status is Status.GREEN for each in verified_readings(opened.sandbox, kept)):
        put, remove = renewed_mutations(opened, subject.suite.mutations, kept, settings, weakened=weakened)
        changes.problems += broken_by_hand(opened, subject.suite.mutations, kept) if weakened else ()
        taken = {each.id for each in (*subject.suite.mutations, *put)}
        put += (each for each in shown if each.id not in taken)
        left = [*(each for each in subject.suite.mutations if each.id not in remove), *put]
        if remove and not any(each.expect is Expect.FAIL for each in left):
            message = f"No mutation of {spec.id} applies any more, so nothing shows that its rules can go red."
            changes.problems.append(Problem(message, "Write one, or remove the spec and its suite.", spec.location))
        changes.edits.append(merge_mutations(suite_path(config, spec.id), put, remove))
    if mended:
        changes.edits.append(add_rules(replace_rules(remark_on_rules(path, accepted.remarks), mended), cures))
