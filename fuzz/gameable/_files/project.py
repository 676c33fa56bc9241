"""Loads a project: finds each spec's file, and reads it with its suite and witnesses."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gameable._files.checks import check_files, parse_check
from gameable._files.config import load_config, locate
from gameable._files.nodes import MAX_BYTES
from gameable._files.specs import parse_spec
from gameable._files.suites import parse_suite
from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem, listed, nearest, shown
from gameable._model.project import DBT, Config, Project, Subject
from gameable._model.specs import Determiner, DeterminerKind, QueryProbe, Spec

T = TypeVar("T")


def load_project(start: Path, ids: Sequence[str] = ()) -> Project:
    """The project that `start` lies in, or InputError with every mistake. With `ids`, only their files are read."""
    config = load_config(start)
    models = tuple(id for id in ids if config.dbt and id not in {DBT, *yaml_files(config.specs), *check_files(config)})
    subjects, problems = read_subjects(config, [DBT if id in models else id for id in ids])
    if not all(problem.warning for problem in problems):
        raise InputError(*problems)
    return Project(config, subjects, problems, models)


def read_subjects(config: Config, ids: Sequence[str] = ()) -> tuple[tuple[Subject, ...], tuple[Problem, ...]]:
    """The subjects whose files are all valid, sorted by id, and every problem."""
    specs, suites, witnesses = map(yaml_files, (config.specs, config.mutations, config.witnesses))
    checks = check_files(config)
    known = sorted({*specs, *checks, *([DBT] if config.dbt else [])})
    subjects: list[Subject] = []
    problems = [] if ids else [*unread_folders(config), *_unread_sql(config, checks)]
    for name in sorted(set(ids) or {*known, *suites, *witnesses}):
        if name not in known:
            problems += _without_spec(name, [*suites.get(name, ()), *witnesses.get(name, ())], known, config)
            continue
        found: list[Problem] = []
        spec = _read(specs.get(name, []), partial(parse_spec, adds=name in checks), found)
        if config.dbt and name == DBT:
            if taken := checks.get(name) or specs.get(name):
                message = f"`{DBT}` is the id of the dbt project's tests."
                found.append(Problem(message, "Rename this file.", Location(taken[0])))
            spec = Spec(DBT, Determiner(DeterminerKind.MANUAL, judged_by="these are dbt's own tests: run `dbt test`"))
        if check := _read(checks.get(name, []), parse_check, found):
            spec = _with_check(name, check, spec, found)
        suite = _read(suites.get(name, []), parse_suite, found)
        exported = _read(witnesses.get(name, []), parse_suite, found)
        problems += found
        if spec and all(problem.warning for problem in found):
            subjects.append(Subject(_with_db(spec, config.root).in_dialect(config.dialect), suite, exported))
    return tuple(subjects), tuple(problems)


def _read(
    paths: list[Path], parse: Callable[[str, Path], tuple[T, tuple[Problem, ...]]], problems: list[Problem]
) -> T | None:
    if not paths:
        return None
    path, *twins = paths
    for twin in twins:
        other, advice = (
            (path.name, "Merge the two files.") if twin.parent == path.parent else (Location(path), "Rename one.")
        )
        problems.append(Problem(f"{other} has the same id.", advice, Location(twin)))
    try:
        value, warnings = parse(read_text(path, max_bytes=MAX_BYTES), path)
    except InputError as error:
        problems += error.problems
        return None
    problems += warnings
    return value


def _with_check(id: str, check: QueryProbe, spec: Spec | None, problems: list[Problem]) -> Spec:
    """The spec that a file of `checks` is. A YAML spec of the same id adds to it."""
    spec = spec or Spec(id, Determiner(DeterminerKind.SQL))
    determiner = spec.determiner
    if determiner.kind not in (DeterminerKind.SQL, DeterminerKind.BASH) or determiner.remote_only:
        message = f"This spec adds to the check {check.label}, so it cannot be {determiner.kind}"
        message += " and remote_only." if determiner.remote_only else "."
        problems.append(Problem(message, "Make it `kind: sql`, or rename one of the two.", spec.location))
    return replace(spec, determiner=replace(determiner, probes=(check, *determiner.probes)), location=check.location)


def _with_db(spec: Spec, root: Path) -> Spec:
    db = spec.determiner.db
    return replace(spec, determiner=replace(spec.determiner, db=locate(db, root))) if db else spec


def _without_spec(name: str, files: list[Path], known: list[str], config: Config) -> list[Problem]:
    near, folder = nearest(name, known), Location(config.specs)
    if not files:
        none = f"There is none in {folder}; `gameable init` starts a project."
        advice = f"The specs are {listed(known)}." if known else none
        return [Problem(f"There is no spec {shown(name)}.", f"Did you mean `{near}`?" if near else advice)]
    other = f"rename this file to {near}.yaml" if near else "remove this file"
    advice = f"Add {Location(config.specs / f'{name}.yaml')}, or {other}."
    return [Problem(f"There is no spec {shown(name)} for this file.", advice, Location(path, 1)) for path in files]


_SUFFIXES = (".yaml", ".yml")


def yaml_files(folder: Path) -> dict[str, list[Path]]:
    """The folder's YAML files by stem, without temporary files and templates, whose names start with `.` or `_`."""
    try:
        paths = sorted(folder.iterdir())
    except FileNotFoundError:
        return {}
    except OSError as error:
        problem = Problem(f"Cannot list this folder: {error.strerror}.", "Check the configuration.", Location(folder))
        raise InputError(problem) from None
    files: dict[str, list[Path]] = {}
    for path in paths:
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "_")):
            files.setdefault(path.stem, []).append(path)
    return files


def unread_folders(config: Config) -> Iterator[Problem]:
    """Warn of YAML files in subfolders. They are not read, so the gate could pass without them."""
    read = dict.fromkeys((config.specs, config.mutations, config.witnesses))
    for folder in read:
        for inner in sorted(folder.glob("[!._]*/")):
            if any(each.is_relative_to(inner) for each in read):
                continue
            if any(path.suffix.lower() in _SUFFIXES for path in inner.rglob("[!._]*")):
                advice = f"Move them to {Location(folder)}, or rename the folder to _{inner.name} to leave them out."
                yield Problem("The YAML files in this folder are not read.", advice, Location(inner), warning=True)


def _unread_sql(config: Config, checks: dict[str, list[Path]]) -> Iterator[Problem]:
    """Warn of SQL files among the specs that `checks` does not name. They look like checks, and would never run."""
    used = {path for paths in checks.values() for path in paths}
    used |= {Path(config.source.value)} if config.source else set()
    used |= {config.seed.location.path} if config.seed and config.seed.location else set()
    for path in sorted(config.specs.glob("[!._]*.[sS][qQ][lL]")):
        if path not in used:
            pattern = json.dumps(os.path.relpath(config.specs / f"*{path.suffix}", config.root), ensure_ascii=False)
            advice = f"To make it a determiner, add {pattern} to `checks`. To leave it out, rename it to _{path.name}."
            yield Problem("This SQL file is not read.", advice, Location(path), warning=True)


def spec_path(config: Config, id: str) -> Path:
    """The YAML spec, or where the one that adds to a file of `checks` belongs."""
    return _path(config.specs, id)


def suite_path(config: Config, id: str) -> Path:
    """The spec's curated suite, or where a new one belongs."""
    return _path(config.mutations, id)


def witness_path(config: Config, id: str) -> Path:
    """The spec's exported witnesses, or where they belong."""
    return _path(config.witnesses, id)


def _path(folder: Path, id: str) -> Path:
    usual = folder / f"{id}.yaml"
    return usual if usual.exists() else yaml_files(folder).get(id, [usual])[0]
