"""Loads a project: each spec with its suite and witnesses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gameable._files.config import load_config, locate
from gameable._files.entries import nearest, shown
from gameable._files.folders import unread_folders, yaml_files
from gameable._files.nodes import MAX_BYTES
from gameable._files.specs import parse_spec
from gameable._files.suites import parse_suite
from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem, listed
from gameable._model.project import Config, Project, Subject
from gameable._model.specs import Spec

T = TypeVar("T")


def load_project(start: Path, ids: Sequence[str] = ()) -> Project:
    """Raises InputError with every mistake. With `ids`, no other spec's files are read."""
    config = load_config(start)
    subjects, problems = read_subjects(config, ids)
    if not all(problem.warning for problem in problems):
        raise InputError(*problems)
    return Project(config, subjects, problems)


def read_subjects(config: Config, ids: Sequence[str] = ()) -> tuple[tuple[Subject, ...], tuple[Problem, ...]]:
    """The subjects whose files are all valid, sorted by id, and every problem."""
    specs, suites, witnesses = map(yaml_files, (config.specs, config.mutations, config.witnesses))
    subjects: list[Subject] = []
    problems = [] if ids else list(unread_folders(config))
    for name in sorted(set(ids) or {*specs, *suites, *witnesses}):
        if name not in specs:
            problems += _without_spec(name, [*suites.get(name, ()), *witnesses.get(name, ())], list(specs), config)
            continue
        found: list[Problem] = []
        spec = _read(specs[name], parse_spec, found)
        suite = _read(suites.get(name, []), parse_suite, found)
        exported = _read(witnesses.get(name, []), parse_suite, found)
        problems += found
        if spec and all(problem.warning for problem in found):
            subjects.append(Subject(_with_db(spec, config.root), suite, exported))
    return tuple(subjects), tuple(problems)


def _read(
    paths: list[Path], parse: Callable[[str, Path], tuple[T, tuple[Problem, ...]]], problems: list[Problem]
) -> T | None:
    if not paths:
        return None
    path, *twins = paths
    problems += (Problem(f"{path.name} has the same id.", "Merge the two files.", Location(twin)) for twin in twins)
    try:
        value, warnings = parse(read_text(path, max_bytes=MAX_BYTES), path)
    except InputError as error:
        problems += error.problems
        return None
    problems += warnings
    return value


def _with_db(spec: Spec, root: Path) -> Spec:
    db = spec.determiner.db
    return replace(spec, determiner=replace(spec.determiner, db=locate(db, root))) if db else spec


def _without_spec(name: str, files: list[Path], known: list[str], config: Config) -> list[Problem]:
    near, folder = nearest(name, known), Location(config.specs)
    if not files:
        none = f"There is none in {folder}; `gameable init` starts a project."
        cure = f"The specs are {listed(known)}." if known else none
        return [Problem(f"There is no spec {shown(name)}.", f"Did you mean `{near}`?" if near else cure)]
    other = f"rename this file to {near}.yaml" if near else "remove this file"
    cure = f"Add {Location(config.specs / f'{name}.yaml')}, or {other}."
    return [Problem(f"There is no spec {shown(name)} for this file.", cure, Location(path, 1)) for path in files]
