"""Follow a change of the schema: mend the rules that it outdates and their mutations, and start its new tables."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from gameable._engines.base import Target
from gameable._files.editing import FileEdit, commit, editing, merge_witnesses, replace_rules, spec_path, suite_path
from gameable._gate.verdicts import try_mutation, why_skipped
from gameable._init.setup import Setup
from gameable._init.starters import is_starter, starter, starter_files, study, unwritten
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, InputError, Location, Problem, listed
from gameable._model.project import Project, Subject
from gameable._model.results import Reading, Report, Status, Verdict
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._model.suites import Mutation
from gameable._probes.reading import read_all
from gameable._runner import Budget, OpenBaseline, start_runner
from gameable._search import RuleSettings, is_generated, learner_of
from hypothesis_ddl.rules import Declared, Rule, merged


@dataclass
class _Changes:
    edits: list[FileEdit] = field(default_factory=list)
    removals: list[Path] = field(default_factory=list)
    weakened: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    watched: set[str] = field(default_factory=set)
    """The tables that some probe looks at."""


def refresh(project: Project, target: Target, budget: float, *, write: bool) -> Report:
    if target.remote:
        raise InputError(Problem("`refresh` never runs on the remote host.", "Use --target local:/abs/copy.db."))
    started, config, changes = time.monotonic(), project.config, _Changes()
    with start_runner(target, None, None) as runner, editing(config) if write else nullcontext():
        for subject in project.subjects:
            try:
                baseline = runner.template.baseline(project.seeds(subject))
            except BaselineError as error:
                raise BaselineError(
                    f"{error}\nMend the seed for the new schema first. `gameable seed` prints a new one."
                ) from None
            with baseline.open() as sandbox:
                _refresh_spec(project, subject, OpenBaseline(sandbox), changes)
        done = {*changes.watched, *(subject.spec.id for subject in project.subjects)}
        found = study(
            runner, Setup(config), Budget(time.monotonic() + budget), done, real_target=target.name != "local"
        )
        new = unwritten(config, found.starters)
        edits = [*changes.edits, *(edit for each in new for edit in starter_files(config, each))]
        if write:
            commit(edits)
            for path in changes.removals:
                path.unlink(missing_ok=True)
    notes = (
        ["These checks are weakened. Make sure that each loss is meant:", *changes.weakened] if changes.weakened else []
    )
    notes += [
        f"{'Removed' if write else 'To remove'}: {Location(path)}, whose table is gone." for path in changes.removals
    ]
    notes += [f"New starters: {listed([each.id for each in new], 50)}."] if new else []
    notes += [f"Updated {Location(edit.path)}." for edit in changes.edits if edit.changed and write]
    if not any(edit.changed for edit in edits) and not changes.removals:
        notes.append("Every rule fits the schema, and every table has a check.")
    elif not write:
        notes.append("Nothing was written. Add --write to make these changes.")
    notes += found.slice_notes
    problems = [*project.warnings, *changes.problems, *found.problems]
    problems += (
        [Problem(f"The budget ended before {listed(found.unreached)}.", "Run it again.")] if found.unreached else []
    )
    code = Exit.FAILED if changes.problems else Exit.CNV if found.unreached else Exit.OK
    diff = "" if write else "".join(edit.diff() for edit in edits)
    return Report(
        "refresh", code, seconds=time.monotonic() - started, problems=tuple(problems), notes=tuple(notes), diff=diff
    )


def _refresh_spec(project: Project, subject: Subject, opened: OpenBaseline, changes: _Changes) -> None:
    spec, settings, dialect = subject.spec, RuleSettings.of(project.config), opened.schema.dialect
    probes = spec.determiner.probes
    mended: dict[Rule, Rule | None] = {}
    for probe, reading in zip(probes, _read(opened, probes), strict=True):
        rule = probe.rule if isinstance(probe, QueryProbe) else None
        if isinstance(probe, QueryProbe) and not reading.refused:
            changes.watched |= (
                set(rule.tables) if rule else {table for table, _ in opened.sandbox.reads(probe.query).columns}
            )
        if reading.status is Status.GREEN:
            continue
        # A rule with a label of its own is a person's. One that its rows break is doing its job.
        if rule and probe.label == rule.sentence and (reading.refused or isinstance(rule, Declared)):
            mended[rule], lost = _mend(opened, rule, settings)
            changes.weakened += [f"  {spec.id}: no longer checks that {each}." for each in lost]
        else:
            message = f"{spec.id}: `{probe.label or 'its query'}` is red, and is left as it is: {reading.reason}"
            changes.problems.append(
                Problem(message, "Mend the data, or the probe by hand.", probe.location or spec.location)
            )
    kept = [
        rule_probe(new, dialect) if (new := mended.get(each.rule)) else each
        for each in probes
        if isinstance(each, QueryProbe) and each.rule and mended.get(each.rule, each.rule)
    ] + [each for each in probes if not (isinstance(each, QueryProbe) and each.rule)]
    path, suite = spec_path(project.config, spec.id), suite_path(project.config, spec.id)
    if mended and not kept and is_starter(path):
        changes.removals += [path, *([suite] if subject.suite else [])]
        changes.removals += (
            [subject.witnesses.location.path] if subject.witnesses and subject.witnesses.location else []
        )
    elif mended and not kept:
        changes.problems.append(
            Problem(f"Nothing is left for {spec.id} to check.", "Remove it and its suite.", spec.location)
        )
    else:
        changes.edits += [replace_rules(path, mended)] if mended else []
        if subject.suite and all(each.status is Status.GREEN for each in _read(opened, kept)):
            put, remove = _mutations(opened, subject.suite.mutations, kept, settings, weakened=bool(mended))
            changes.edits.append(merge_witnesses(suite, put, remove))


def _read(opened: OpenBaseline, probes: Sequence[Probe]) -> tuple[Reading, ...]:
    readings = read_all(opened.sandbox, probes)
    if unanswered := next((each for each in readings if each.status is Status.CNV), None):
        raise CouldNotVerify(f"{unanswered.label}: {unanswered.reason}")
    return readings


def _mend(opened: OpenBaseline, rule: Rule, settings: RuleSettings) -> tuple[Rule | None, list[str]]:
    """The rule without the parts that no longer fit the schema, and those parts in words."""
    atoms = list(rule.atoms())
    readings = _read(opened, [rule_probe(atom, opened.schema.dialect) for atom in atoms])
    is_declared = isinstance(rule, Declared)
    fits = {
        atom: each.status is Status.GREEN if is_declared else not each.refused
        for atom, each in zip(atoms, readings, strict=True)
    }
    kept = [atom for atom in atoms if fits[atom]]
    if not kept:
        return None, [rule.sentence]
    if is_declared:
        kept += (each.rule for each in learner_of(opened, settings).declared(rule.table))
    return next(iter(merged(kept))), [_in_words(atom) for atom in atoms if not fits[atom]]


def _in_words(atom: Rule) -> str:
    return f"{atom.table} has {' '.join((*atom.facts, *atom.ddl))}" if isinstance(atom, Declared) else atom.sentence


def _mutations(
    opened: OpenBaseline,
    mutations: Sequence[Mutation],
    probes: Sequence[Probe],
    settings: RuleSettings,
    *,
    weakened: bool,
) -> tuple[list[Mutation], list[str]]:
    """The generated mutations to write anew, and those to remove because they or their rule no longer apply."""
    stale = (Verdict.ERROR, Verdict.GAMEABLE) if weakened else (Verdict.ERROR,)
    ours = (each for each in mutations if is_generated(each) and not why_skipped(each, remote=False))
    outdated = [each.id for each in ours if try_mutation(opened.sandbox, probes, each).verdict in stale]
    if not outdated:
        return [], []
    fresh = (
        each
        for each in _fresh_mutations(opened, probes, settings)
        if each.id not in {m.id for m in mutations} - set(outdated)
    )
    sound = (Verdict.CAUGHT, Verdict.STABLE)
    return [each for each in fresh if try_mutation(opened.sandbox, probes, each).verdict in sound], outdated


def _fresh_mutations(opened: OpenBaseline, probes: Sequence[Probe], settings: RuleSettings) -> Iterator[Mutation]:
    rules = [each.rule for each in probes if isinstance(each, QueryProbe) and each.rule]
    kinds = {(rule.kind, rule.table) for rule in rules}
    for table in dict.fromkeys(rule.table for rule in rules if opened.schema.table(rule.table)):
        found = starter(opened, table, "", settings, guesses=True)
        shown = zip(found.cures, found.mutations, strict=False)
        yield from (each for cure, each in shown if cure.probe.rule and (cure.probe.rule.kind, table) in kinds)
        yield from found.mutations[len(found.cures) :]
