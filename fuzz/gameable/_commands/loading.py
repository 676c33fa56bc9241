"""Load a project and its target, and run a command on its specs and on its dbt tests alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gameable._engines.base import Target
from gameable._engines.local import FileTarget
from gameable._engines.resolve import resolve_target
from gameable._files.project import load_project
from gameable._gate.suites import run_gate
from gameable._model.clock import Clock
from gameable._model.exits import worst_exit
from gameable._model.project import DBT, Project
from gameable._model.ranking import ranked
from gameable._model.results import Report, Score, Shard


def load(start: Path, ids: Sequence[str], target: str | None, now: datetime | None) -> tuple[Project, Target]:
    project = load_project(start, ids)
    if project.config.dbt:
        from gameable._dbt import with_profile

        project = replace(project, config=with_profile(project.config))
    resolved = resolve_target(target, project.config, Clock(now))
    subjects = (replace(subject, spec=subject.spec.in_dialect(resolved.dialect)) for subject in project.subjects)
    return replace(project, subjects=tuple(subjects)), resolved


def head_start(project: Project, target: Target) -> AbstractContextManager[None]:
    """Where a template is sure to be needed, begin it on another core while the block imports what will use it."""
    has_probes = any(subject.spec.determiner.probes for subject in project.subjects)
    if isinstance(target, FileTarget) and has_probes and not project.config.dbt:
        return target.head_start()
    return nullcontext()


def on_both(project: Project, specs: Callable[[Project], Report], dbt: Callable[[Project], Report]) -> Report:
    """Run a command on the specs and on a dbt project's tests, whichever there are, and join the two reports."""
    tests = tuple(each for each in project.subjects if project.config.dbt and each.spec.id == DBT)
    others = tuple(each for each in project.subjects if each not in tests)
    if not tests or not others:
        return dbt(project) if tests else specs(project)
    first, second = specs(replace(project, subjects=others)), dbt(replace(project, subjects=tests))
    determiners = (*first.determiners, *second.determiners)
    scores = [each.score for each in (first, second) if each.score]
    faults = tuple(fault for score in scores for fault in score.ordinary_faults)
    return replace(
        first,
        exit=worst_exit([first.exit, second.exit]),
        determiners=ranked(determiners) if first.command == "fuzz" else determiners,
        mutants=first.mutants + second.mutants,
        seconds=first.seconds + second.seconds,
        notes=first.notes + second.notes,
        problems=tuple(dict.fromkeys(first.problems + second.problems)),
        preface=first.preface or second.preface,
        diff=first.diff + second.diff,
        score=Score(faults, all(score.complete for score in scores)) if scores else None,
    )


def verify(
    project: Project, target: Target, *, witnesses: bool, shard: Shard | None = None, workers: bool = False
) -> Report:
    def tests(part: Project) -> Report:
        from gameable._dbt import verify_dbt

        return verify_dbt(part, target, witnesses=witnesses, shard=shard)

    return on_both(
        project, lambda part: run_gate(part, target, witnesses=witnesses, shard=shard, workers=workers), tests
    )
