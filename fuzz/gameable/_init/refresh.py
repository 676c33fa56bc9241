"""Follow an intended change: mend the rules that it outdates and their mutations, and cover what is new."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from gameable._files.nodes import parse_yaml
from gameable._files.project import load_project
from gameable._files.text import read_text
from gameable._gate.verdicts import try_mutation, why_skipped
from gameable._init.alarms import Acceptance, accept_alarms, checked_reason, fits_schema, left_red
from gameable._init.setup import Setup
from gameable._init.starters import (
    Starter,
    Study,
    for_new_columns,
    is_snapshot,
    starter,
    starter_files,
    study,
    unwritten,
)
from gameable._model.authorship import SIGNATURE_KEY, Author
from gameable._model.errors import BaselineError, CouldNotVerify, Exit, InputError, Location, Problem, listed
from gameable._model.project import Config, Project, Subject
from gameable._model.results import Cure, Reading, Report, Status, Verdict
from gameable._model.specs import Probe, QueryProbe, Spec, rule_probe
from gameable._model.suites import Expect, Mutation, Script
from gameable._probes.reading import read_all
from gameable._runner import Budget, OpenBaseline, Runner, start_runner, within_budget
from gameable._search import RuleSettings, learner_of
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.rules import Declared, Rule, merged
from hypothesis_ddl.schema.model import Family, Schema, Table

_STARTER_KEYS = {
    "id",
    "title",
    "routine_eligible",
    "success_determiner",
    "kind",
    "probe",
    "seed",
    "mutations",
    SIGNATURE_KEY,
}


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
    mended = _outdated(opened, spec, settings, changes, reports_red=accepted is None)
    covers_new = spec.author is Author.GAMEABLE and (accepted is None or bool(mended))
    cures, shown = list[Cure](), list[Mutation]()
    accepted = accepted or Acceptance()
    changes.weakened += accepted.notes
    changes.problems += accepted.problems
    for rule, looser in accepted.looser.items():
        mended[rule] = looser[0] if looser else None
        cures += (Cure(rule_probe(each, dialect), evidence=f"accepted: {accepted.reason}") for each in looser[1:])
    kept = _after(spec.determiner.probes, mended, dialect)
    if mended and not kept:
        mutations = subject.suite.mutations if subject.suite else ()
        signed = {spec.author, *(each.author for each in mutations)} == {Author.GAMEABLE}
        if signed and not accepted.looser and not any(map(_has_additions, (path, suite_path(config, spec.id)))):
            files = (each.location.path for each in (subject.witnesses, subject.suite) if each and each.location)
            changes.removals += [*files, path]
        else:
            message = f"Nothing is left for {spec.id} to check."
            changes.problems.append(Problem(message, "Remove it and its suite.", spec.location))
        return
    weakened = bool(mended)
    widened = list(_new_columns(opened, spec, changes.said)) if covers_new else []
    for declared, columns in widened:
        changes.new_columns += (f"{declared.table}.{column}" for column in columns)
        mended.setdefault(declared, _mend(opened, declared, settings)[0])
        for cure, mutation in zip(*for_new_columns(opened, declared.table, columns, settings, real_rows), strict=True):
            if cure.probe.rule and not changes.said.issuperset(cure.probe.rule.atoms()):
                cures.append(cure)
                shown.append(mutation)
    kept += (cure.probe for cure in cures)
    if subject.suite and all(each.status is Status.GREEN for each in _read(opened, kept)):
        put, remove = _mutations(opened, subject.suite.mutations, kept, settings, weakened=weakened)
        changes.problems += _broken_by_hand(opened, subject.suite.mutations, kept) if weakened else ()
        taken = {each.id for each in (*subject.suite.mutations, *put)}
        put += (each for each in shown if each.id not in taken)
        left = [*(each for each in subject.suite.mutations if each.id not in remove), *put]
        if remove and not any(each.expect is Expect.FAIL for each in left):
            message = f"No mutation of {spec.id} applies any more, so nothing shows that its rules can go red."
            changes.problems.append(Problem(message, "Write one, or remove the spec and its suite.", spec.location))
        changes.edits.append(merge_mutations(suite_path(config, spec.id), put, remove))
    if mended:
        changes.edits.append(add_rules(replace_rules(remark_on_rules(path, accepted.remarks), mended), cures))


def _has_additions(path: Path) -> bool:
    """Whether a starter's spec or suite holds a key or a comment line that `init` does not write."""
    if not path.is_file():
        return False
    text = read_text(path)
    root = parse_yaml(text, path)
    determiner = root.value.get("success_determiner") if isinstance(root.value, dict) else None
    keys = {*root.keys, *(determiner.keys if determiner else ())}
    # The first line of a spec is our own header.
    lines = text.splitlines()[1:] if determiner else text.splitlines()
    return not keys <= _STARTER_KEYS or any(line.lstrip().startswith("#") for line in lines)


def _outdated(
    opened: OpenBaseline, spec: Spec, settings: RuleSettings, changes: _Changes, *, reports_red: bool
) -> dict[Rule, Rule | None]:
    """Each rule that no longer fits the schema, with what is left of it. Other red probes become problems."""
    probes, mended = spec.determiner.probes, dict[Rule, Rule | None]()
    for probe, reading in zip(probes, _read(opened, probes), strict=True):
        rule = probe.rule if isinstance(probe, QueryProbe) else None
        misfit = isinstance(probe, QueryProbe) and reading.refused and not (rule and fits_schema(opened.sandbox, probe))
        if isinstance(probe, QueryProbe) and not misfit:
            changes.watched |= (
                set(rule.tables) if rule else {table for table, _ in opened.sandbox.reads(probe.query).columns}
            )
        if reading.status is Status.GREEN:
            continue
        if rule and _is_ours(probe) and (retyped := _with_native_clocks(opened.schema, rule)) != rule:
            mended[rule] = retyped
        # A rule that its rows break is doing its job, even where they make its query fail.
        elif rule and _is_ours(probe) and (misfit or isinstance(rule, Declared)):
            mended[rule], lost = _mend(opened, rule, settings)
            changes.weakened += [f"  {spec.id}: no longer checks that {each}." for each in lost]
        elif reports_red and _is_red_on_all_rows(opened, probe):
            advice = "Mend the data, or the probe by hand."
            if _is_ours(probe) and not reading.refused:
                advice = f'Mend the data. If it is fine, run: gameable refresh {spec.id} --accept "why" --write'
            changes.problems.append(left_red(spec, probe, reading, advice))
    return mended


def _with_native_clocks(schema: Schema, rule: Rule) -> Rule:
    """The rule without the unit of each clock that has become a real date or timestamp, and so needs none."""
    if not dialect_named(schema.dialect).native_times:
        return rule
    keys = rule.to_keys()
    for table_key, prefix in (("table", ""), ("other", "other_")):
        table = schema.table(str(keys.get(table_key)))
        clock = table.column(str(keys.get(f"{prefix}clock"))) if table else None
        if clock and clock.family is Family.TIMESTAMP:
            keys.pop(f"{prefix}unit", None)
    return Rule.from_keys(keys)


def _is_red_on_all_rows(opened: OpenBaseline, probe: Probe) -> bool:
    """Whether a probe that is red here is red without a slice too."""
    part = opened.sandbox.slice
    if part is None:
        return True
    if not isinstance(probe, QueryProbe):
        raise CouldNotVerify(f"`{probe.label}` is red on the slice, which may lack rows. Raise `slice`, or remove it.")
    with part.original() as whole:
        (reading,) = read_all(whole, [probe])
    if reading.status is Status.CNV:
        raise CouldNotVerify(f"{reading.label}: {reading.reason}")
    return reading.status is Status.RED


def _is_ours(probe: Probe) -> bool:
    return isinstance(probe, QueryProbe) and probe.author is Author.GAMEABLE


def _after(probes: Sequence[Probe], mended: Mapping[Rule, Rule | None], dialect: str) -> list[Probe]:
    """The probes once the mended rules have taken the place of the old ones."""
    kept: list[Probe] = []
    for probe in probes:
        if not (isinstance(probe, QueryProbe) and probe.rule and probe.rule in mended):
            kept.append(probe)
        elif rule := mended[probe.rule]:
            kept.append(rule_probe(rule, dialect))
    return kept


def _new_columns(opened: OpenBaseline, spec: Spec, said: Collection[Rule]) -> Iterator[tuple[Declared, list[str]]]:
    """Each `declared` rule of a starter whose table has columns that no rule of the project declares, with those."""
    for probe in spec.determiner.probes:
        rule = probe.rule if isinstance(probe, QueryProbe) else None
        if isinstance(rule, Declared) and rule.columns and _is_ours(probe):
            table = opened.schema.table(rule.table)
            twins = (each for each in said if isinstance(each, Declared) and each.table == rule.table)
            known = [fact for each in twins for fact in each.columns]
            if table and (new := _undeclared(opened.schema, table, known)):
                yield rule, new


def _undeclared(schema: Schema, table: Table, known: Sequence[str]) -> list[str]:
    """The columns that none of the known facts, each a name and a type, is about."""
    facts = dialect_named(schema.dialect).facts(schema, table)
    present = {about[0]: fact.lower() for about, key, fact in facts if key == "columns"}
    known = [fact.lower() for fact in known]
    outdated = [fact for fact in known if fact not in present.values()]
    new = []
    for name, fact in present.items():
        start, end = f"{name} ".lower(), fact.removeprefix(name.lower())
        # A name may have spaces: `net price REAL` is not about a column `net` that once had another type.
        longer = tuple(f"{other} ".lower() for other in present if other.lower().startswith(start))
        own = [old for old in outdated if old.startswith(start) and not old.startswith(longer)]
        is_retyped = any(not old.endswith(end) for old in own)
        if fact not in known and not is_retyped:
            new.append(name)
    return new


def _read(opened: OpenBaseline, probes: Sequence[Probe]) -> tuple[Reading, ...]:
    readings = read_all(opened.sandbox, probes)
    if unanswered := next((each for each in readings if each.status is Status.CNV), None):
        raise CouldNotVerify(f"{unanswered.label}: {unanswered.reason}")
    return readings


def _mend(opened: OpenBaseline, rule: Rule, settings: RuleSettings) -> tuple[Rule | None, list[str]]:
    """The rule without the parts that no longer fit the schema, and those parts in words."""
    atoms = list(rule.atoms())
    probes = [rule_probe(atom, opened.schema.dialect) for atom in atoms]
    is_declared = isinstance(rule, Declared)
    if is_declared:
        fits = {atom: each.status is Status.GREEN for atom, each in zip(atoms, _read(opened, probes), strict=True)}
    else:
        fits = {atom: fits_schema(opened.sandbox, probe) for atom, probe in zip(atoms, probes, strict=True)}
    kept = [atom for atom in atoms if fits[atom]]
    if not kept:
        return None, [rule.sentence]
    if is_declared:
        present = [each.rule for each in learner_of(opened, settings).declared(rule.table)]
        if any(map(_declares_column, present)):
            # Each column is declared as it is now. Its old type may still hold, as that of a widened one does.
            kept = [atom for atom in kept if not _declares_column(atom)]
        kept += present
    return next(iter(merged(kept))), [_in_words(atom) for atom in atoms if not fits[atom]]


def _declares_column(atom: Rule) -> bool:
    return isinstance(atom, Declared) and bool(atom.columns)


def _in_words(atom: Rule) -> str:
    return f"{atom.table} has {' '.join((*atom.facts, *atom.ddl))}" if isinstance(atom, Declared) else atom.sentence


def _broken_by_hand(opened: OpenBaseline, mutations: Sequence[Mutation], probes: Sequence[Probe]) -> Iterator[Problem]:
    """A problem for each mutation of a person's that no longer applies. It is theirs to mend."""
    for mutation in mutations:
        if mutation.author is Author.PERSON and not why_skipped(mutation, remote=False):
            result = try_mutation(opened.sandbox, probes, mutation)
            if result.verdict is Verdict.ERROR:
                message = (
                    f"The mutation {mutation.id} no longer applies, and is left as it is: {result.reason.rstrip('.')}."
                )
                yield Problem(message, "Mend it or remove it by hand.", mutation.location, warning=True)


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
    ours = (each for each in mutations if each.author is Author.GAMEABLE and not why_skipped(each, remote=False))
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
