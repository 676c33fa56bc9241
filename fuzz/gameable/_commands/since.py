"""Narrows a project to the checks that a change can affect. In doubt a check stays, since leaving it out is a pass."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gameable._engines.base import Query, Rows, Sandbox, Target
from gameable._files.git import change_since
from gameable._files.project import spec_path, suite_path, witness_path
from gameable._model.change import Change, Since
from gameable._model.errors import Exit, GameableError
from gameable._model.project import DBT, Config, Project, SourceKind, Subject
from gameable._model.results import Report
from gameable._model.specs import CommandProbe
from gameable._model.variables import IN_PACKAGE


def on_change(command: str, project: Project, target: Target, ref: str, work: Callable[[Project], Report]) -> Report:
    """Run a command on what differs from the merge base with `ref`. Where nothing does, nothing is owed."""
    if not project.subjects:
        return work(project)
    change = change_since(ref, project.config.root)
    subjects = affected_checks(project, target, change)
    changed = [f"check {each.spec.id}" for each in subjects]
    changed += [f"check {name} (removed)" for name in removed_checks(project, change)]
    uncovered: tuple[str, ...] = ()
    tests = [each for each in project.subjects if project.config.dbt and each.spec.id == DBT]
    if tests:
        from gameable._dbt import changed_nodes

        is_gate = command == "verify"
        suite_changed = is_gate and change.touches(suite_path(project.config, DBT))
        nodes = changed_nodes(
            project, target, change, everything=suite_changed or settings_changed(project.config, change)
        )
        # A stored fault may have been caught by a test of any model before or after the changed one.
        selectors = tuple(f"+{each}+" for each in nodes.selectors) if is_gate else nodes.selectors
        project = replace(project, models=selectors)
        subjects += tuple(tests) if selectors else ()
        changed += nodes.names
        uncovered = nodes.uncovered
    if subjects:
        report = work(replace(project, subjects=subjects))
    else:
        report = Report(command, Exit.OK, problems=project.warnings)
    return replace(report, since=Since(ref, tuple(changed), uncovered))


def affected_checks(project: Project, target: Target, change: Change) -> tuple[Subject, ...]:
    """The checks whose own files changed, and those that read a table which a changed migration or seed names."""
    config = project.config
    checks = [each for each in project.subjects if not (config.dbt and each.spec.id == DBT)]
    if settings_changed(config, change) or _baseline_changed_unseen(project, change):
        return tuple(checks)
    affected = {each.spec.id for each in checks if any(map(change.touches, _own_files(config, each)))}
    others = [each for each in checks if each.spec.id not in affected]
    if others and (words := _changed_words(config, change)):
        affected |= _readers(target, others, words)
    return tuple(each for each in checks if each.spec.id in affected)


def removed_checks(project: Project, change: Change) -> list[str]:
    """The ids of the specs and SQL checks whose files the change deletes."""
    config, known = project.config, {each.spec.id for each in project.subjects}
    gone = [path for path in change.files if not path.exists() and path.stem not in known]
    specs = [path for path in gone if path.parent == config.specs.resolve() and path.suffix in (".yaml", ".yml")]
    patterns = [pattern if "*" in pattern or pattern.endswith(".sql") else f"{pattern}/*" for pattern in config.checks]
    queries = [path for path in gone if path.suffix == ".sql" and any(map(path.match, patterns))]
    return sorted({path.stem for path in (*specs, *queries)})


def settings_changed(config: Config, change: Change) -> bool:
    if change.touches(config.root / "gameable.toml"):
        return True
    shared = config.root / "pyproject.toml"
    if not change.touches(shared):
        return False
    # Most edits of this file are about other tools.
    try:
        before, after = (tomllib.loads(text) for text in (change.before(shared), change.after(shared)))
    except ValueError:
        return True
    return bool(before.get("tool", {}).get("gameable") != after.get("tool", {}).get("gameable"))


def _own_files(config: Config, subject: Subject) -> Iterator[Path]:
    for path_of in (spec_path, suite_path, witness_path):
        yield path_of(config, subject.spec.id)
    if subject.spec.location:
        yield subject.spec.location.path
    # A command may run any of the project's code.
    if any(isinstance(probe, CommandProbe) for probe in subject.spec.determiner.probes):
        yield config.root


def _baseline_changed_unseen(project: Project, change: Change) -> bool:
    """Whether the baseline may have changed in a way that no file's text shows."""
    config, source = project.config, project.config.source
    if source is None:
        return False
    if source.kind is SourceKind.DATABASE:
        return change.touches(Path(source.value))
    if source.kind is SourceKind.PROVISION or IN_PACKAGE.match(source.value):
        # Any file but the checks' own may be what builds it.
        own = {path.resolve() for each in project.subjects for path in _own_files(config, each)}
        return any(path not in own and path.suffix != ".md" for path in change.files)
    return False


def _changed_words(config: Config, change: Change) -> set[str]:
    """The words, in lower case, of each statement that differs in the files that build the baseline."""
    files = []
    if config.seed and config.seed.location:
        files += change.below(config.seed.location.path)
    if config.source and config.source.kind is SourceKind.SCHEMA:
        path = Path(config.source.value)
        files += change.below(path)
        # A script may include its neighbours.
        if path.is_file() and re.search(r"^\s*\\i", change.after(path), re.MULTILINE):
            files += [file for file in change.files if file.suffix == ".sql"]
    if config.source and config.source.kind is SourceKind.ALEMBIC:
        files += [file for file in change.files if _is_revision(file, change)]
    words: set[str] = set()
    for file in files:
        before, after = (set(_statements(text)) for text in (change.before(file), change.after(file)))
        for statement in before ^ after:
            words.update(_words(statement))
    return words


def _is_revision(file: Path, change: Change) -> bool:
    return file.suffix == ".py" and "down_revision" in (change.after(file) or change.before(file))


def _statements(text: str) -> list[str]:
    """The text cut at each semicolon that ends a line. Cutting too rarely only names more tables."""
    return [" ".join(part.split()) for part in re.split(r";\s*\n(?=\S)", text)]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _readers(target: Target, subjects: list[Subject], words: set[str]) -> set[str]:
    """The ids of the checks that read a table, a view or an object's table whose name is among the words."""
    everyone = {each.spec.id for each in subjects}
    if target.remote:
        return everyone
    try:
        with target.template() as template, template.baseline(()).open() as sandbox:
            schema = sandbox.schema()
            # An index or a trigger may be dropped by its own name alone, and a trigger may write to other tables.
            named = {each.table for each in schema.indexes if _is_named(each.name, words)}
            for trigger in schema.triggers:
                if _is_named(trigger.name, words) or _is_named(trigger.table, words):
                    named |= {trigger.table, *(write.table for write in trigger.writes)}
            words = words.union(*map(_words, named))
            return {each.spec.id for each in subjects if _depends_on(sandbox, each, words)}
    except GameableError:
        return everyone  # The run itself will report it.


def _depends_on(sandbox: Sandbox, subject: Subject, words: set[str]) -> bool:
    scripts = [seed.sql for seed in (subject.suite.seed if subject.suite else ())]
    scripts += [mutation.apply for mutation in (subject.suite.mutations if subject.suite else ())]
    tables = {table for script in scripts for table, _ in sandbox.writes(script).columns}
    for probe in subject.spec.determiner.probes:
        if isinstance(probe, CommandProbe) or not isinstance(sandbox.ask([Query(probe.query, 0)])[0], Rows):
            return True
        access = sandbox.reads(probe.query)
        if access.catalogue or access.audit:
            return True
        tables |= {table for table, _ in access.columns}
    return any(_is_named(table, words) for table in tables)


def _is_named(name: str, words: set[str]) -> bool:
    return words.issuperset(_words(name.rpartition(".")[2]))
