"""`gameable lint`: validates every spec and suite without opening a database."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gameable._files.config import load_config
from gameable._files.looking import no_spec
from gameable._files.project import read_subjects, suite_path
from gameable._model.errors import Exit, GameableError, Location, Problem, count, shown
from gameable._model.project import Config, Subject
from gameable._model.results import Report
from gameable._model.specs import QueryProbe, Spec
from gameable._model.suites import Expect, Mode
from gameable.determinism._sql import scan_sql


def lint(start: Path, *, strict: bool) -> Report:
    """Validate the project. `strict` fails on warnings, on unproven routine_eligible specs and on random probes too."""
    try:
        config = load_config(start)
        subjects, problems = read_subjects(config)
    except GameableError as error:
        return Report("lint", error.exit, problems=error.problems)
    is_valid = all(problem.warning for problem in problems)
    if not subjects and is_valid:
        return Report("lint", Exit.CNV, problems=(*problems, no_spec(config)))
    if strict:
        problems = tuple(replace(problem, warning=False) for problem in problems)
        for subject in subjects:
            problems += (*_ineligible(subject, config), *_random(subject.spec))
    code = Exit.USAGE if not is_valid else Exit.FAILED if strict and problems else Exit.OK
    suites = sum(subject.suite is not None for subject in subjects)
    notes = (f"Checked {count(len(subjects), 'spec')} and {count(suites, 'suite')}.",) if is_valid else ()
    return Report("lint", code, problems=problems, notes=notes)


def _ineligible(subject: Subject, config: Config) -> Iterator[Problem]:
    """What a routine_eligible spec lacks: a check that a machine can judge, or proof that it can go red."""
    spec, suite = subject.spec, subject.suite
    if not spec.routine_eligible:
        return
    if not spec.determiner.probes:
        advice = "Add `compare` to its query, or a `probe` list to a sql or bash determiner."
        yield Problem(f"{spec.id} is routine_eligible, but has no machine assertion.", advice, spec.location)
    if not suite or not any(m.expect is Expect.FAIL and m.mode is Mode.LOCAL for m in suite.mutations):
        advice = f"Add a local `expect: fail` mutation to {Location(suite_path(config, spec.id))}."
        yield Problem(f"{spec.id} is routine_eligible, but nothing shows that it can go red.", advice, spec.location)


def _random(spec: Spec) -> Iterator[Problem]:
    for probe in spec.determiner.probes:
        hits = scan_sql(probe.query) if isinstance(probe, QueryProbe) else []
        for token in dict.fromkeys(hit.token for hit in hits if hit.kind == "randomness"):
            message = f"This probe calls {shown(token)}, so its answer can differ from run to run."
            yield Problem(message, "Check every row, or pick rows by their key.", probe.location)
