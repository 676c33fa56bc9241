"""Close a project's findings with proven probes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from gameable._commands.loading import on_both
from gameable._engines.base import Target
from gameable._files.editing import commit, discard_if_empty, editing
from gameable._harden.outcome import conclude, edits
from gameable._harden.rounds import run_rounds, unaccepted
from gameable._model.errors import Exit, InputError, Location, Problem
from gameable._model.exits import fuzz_exit
from gameable._model.project import Project, SourceKind
from gameable._model.results import DeterminerReport, FailOn, Report, Verdict
from gameable._search import Options, all_subjects, start_searcher

_FROM_SEEDS = "Guesses rest on this baseline's rows. If those are seeds, try them on real ones with `gameable run`."


def harden(project: Project, target: Target, options: Options, started: float, *, write: bool) -> Report:
    if target.remote:
        advice = "Harden against a copy of its database, with `--target local:/abs/copy.db`."
        raise InputError(Problem("`harden` never runs on the remote host.", advice))

    def tests(part: Project) -> Report:
        from gameable._dbt import harden_dbt

        return harden_dbt(part, target, options, started, write=write)

    return on_both(
        project,
        lambda part: _harden_specs(
            part,
            target,
            options if part == project else replace(options, budget=options.budget / 2),
            started,
            write=write,
        ),
        tests,
    )


def _harden_specs(project: Project, target: Target, options: Options, started: float, *, write: bool) -> Report:
    whole = all_subjects(project, target.dialect)
    with start_searcher(target, options.jobs, started + options.budget) as searcher:
        hardenings, mutants = run_rounds(project, target, searcher, options, started, whole)
    determiners, config = tuple(map(conclude, hardenings)), project.config
    with editing(config) if write else nullcontext():
        due = [each for pair in zip(hardenings, determiners, strict=True) if (each := edits(config, *pair))]
        probes = [edit for each in due for edit in each.probes]
        changes = [*probes, *(e.suite for e in due), *(e.witnesses for e in due)]
        notes = []
        if write:
            commit(changes)
            gone = [each.witnesses for each in due if discard_if_empty(each.witnesses)]
            notes += [f"Updated {Location(edit.path)}." for edit in changes if edit.changed and edit not in gone]
            notes += [f"Removed {Location(edit.path)}, which had no open finding left." for edit in gone]
    if due and not write:
        notes.append("Nothing was written. Add --write to keep these probes.")
    seeded = config.source is None or config.source.kind is not SourceKind.DATABASE
    if seeded and any(cure.guess for each in hardenings for cure in each.cures.values()):
        notes.append(_FROM_SEEDS)
    return Report(
        "harden",
        _exit(determiners),
        determiners,
        mutants,
        time.monotonic() - started,
        options.random_seed,
        problems=project.warnings,
        notes=tuple(notes),
        diff="".join(edit.diff() for edit in probes),
    )


def _exit(determiners: Sequence[DeterminerReport]) -> Exit:
    """A VACUOUS or BRITTLE probe is shown, and is `fuzz`'s to fail on: no added probe could mend it."""
    flaky = any(each.verdict is Verdict.FLAKY for determiner in determiners for each in determiner.results)
    if flaky or any(each.cure is None for determiner in determiners for each in unaccepted(determiner)):
        return Exit.FAILED
    return fuzz_exit(determiners, FailOn.NEVER)
