"""Works out what is to be rehearsed, and opens the baseline that it starts from."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gameable._engines import provision
from gameable._engines.base import Target
from gameable._engines.provision import django
from gameable._engines.provision.child import Revision, Task
from gameable._engines.resolve import resolve_target
from gameable._engines.stage import Session, Stage, Trace, open_stage
from gameable._files import migrations as files
from gameable._files.migrations import SqlMigration, Tool, Transaction
from gameable._files.text import read_text
from gameable._model.clock import Clock
from gameable._model.errors import BaselineError, CouldNotVerify, InputError, Location, Problem
from gameable._model.project import Config, Source, SourceKind
from gameable._model.untried import Untried
from gameable._rehearse import folders, records
from gameable._rehearse.history import Choice, History, Wish
from gameable._rehearse.migrations import Migration, Operations, Program, statements_of
from gameable._rehearse.statements import Statement
from hypothesis_ddl.dialects import DIALECTS

_DJANGO = Tool("Django", Transaction.ALWAYS, ("django_migrations", "app"), enforces_keys=True, generates=True)
_SLICE = 10_000
"""A table with more rows than this is copied whole only if the migration can reach it."""
_USUAL_FOLDERS = ("migrations", "db/migrations", "prisma/migrations", "drizzle", "src/main/resources/db/migration")


class NothingToRehearse(Exception):
    """No migration differs from the revision given to --since."""


@dataclass(frozen=True)
class Plan:
    migration: Migration
    target: Target
    stage: Stage
    is_real: bool
    """The baseline is a copy of a real database."""


class Planner:
    def __init__(
        self, resources: ExitStack, config: Config, target: Target, clock: Clock, wish: Wish, *, tries_slice: bool
    ) -> None:
        """With `tries_slice`, the large tables of a real database are cut. The caller must check that none matters."""
        self._tries_slice = tries_slice
        self.foreign_engine = ""
        """The engine that the migrations are written for, where that is none of ours."""
        self.untried: list[Untried] = []
        """What is wrong with the folder of migrations. It is owed even if there is nothing to rehearse."""
        self._resources, self._config, self._target = resources, config, target
        self._clock, self._wish = clock, wish
        self._is_real = target.name != "local" or config.database is not None

    def plan(self, path: Path | None, command: str | None) -> Plan:
        if command:
            return self._of_command(command)
        if path:
            return self._of_folder(path) if path.is_dir() else self._of_file(path)
        if source := self._alembic():
            return self._of_alembic(source)
        if (manage := self._config.root / "manage.py").is_file():
            return self._of_django(manage)
        usual = (self._config.root / name for name in _USUAL_FOLDERS)
        if folder := self._schema_folder() or next((each for each in usual if any(each.rglob("*.sql"))), None):
            return self._of_folder(folder)
        advice = "Name a SQL file, a folder of migrations or a --command, or set `alembic`."
        raise InputError(Problem("There is no migration to rehearse.", advice))

    def _open(self, target: Target, *, seeded: bool) -> Stage:
        if self._tries_slice and (small := target.sliced(_SLICE)):
            # The slice is our own idea, so the whole copy decides whether there is an error.
            with suppress(CouldNotVerify, BaselineError):
                return self._stage_of(small, seeded=seeded)
        return self._stage_of(target, seeded=seeded)

    def _stage_of(self, target: Target, *, seeded: bool) -> Stage:
        template = self._resources.enter_context(target.template())
        seeds = [self._config.seed] if self._config.seed and seeded else []
        sandbox = self._resources.enter_context(template.baseline(seeds).open())
        return self._resources.enter_context(open_stage(sandbox, target.dialect))

    def _built_from(self, source: Source, dialect: str = "") -> tuple[Target, Stage]:
        """A baseline of earlier migrations. The project's seed is written for the newest schema, so it is not run."""
        # SQLite is the default, so only another dialect shows that the user has chosen.
        is_told = self._is_real or self._target.dialect != "sqlite" or dialect not in DIALECTS
        self.foreign_engine = "" if dialect in DIALECTS or self._is_real else dialect
        config = replace(self._config, source=source, dialect=self._target.dialect if is_told else dialect)
        target = resolve_target("local", config, self._clock)
        return target, self._open(target, seeded=False)

    def _configured(self) -> tuple[Target, Stage]:
        """The baseline for a file or a command: the project's own, or Alembic's at --from."""
        if self._wish.end:
            raise InputError(Problem("--to needs a history of migrations.", "Name their folder, or leave it out."))
        if not self._wish.start:
            return self._target, self._open(self._target, seeded=True)
        if source := self._alembic():
            return self._built_from(replace(source, revision=self._wish.start))
        raise InputError(Problem("--from needs a history of migrations.", "Name their folder, or leave it out."))

    def _choose(self, history: History, applied: Sequence[str] | None) -> Choice:
        if applied is not None and self._wish.start:
            raise InputError(Problem("This database has a revision of its own to start from.", "Leave out --from."))
        choice = history.choose(self._wish, applied)
        if choice.subject:
            return choice
        if self._wish.changed is not None and applied is None:
            raise NothingToRehearse
        raise CouldNotVerify("The database has had every migration already, so there is none to rehearse.")

    def _schema_folder(self) -> Path | None:
        source = self._config.source
        is_folder = source and source.kind is SourceKind.SCHEMA and Path(source.value).is_dir()
        return Path(source.value) if source and is_folder else None

    def _of_file(self, path: Path) -> Plan:
        migration, folder = files.read_migration(path), files.folder_of(path)
        if self._wish.changed is not None and path.resolve() not in self._wish.changed:
            raise NothingToRehearse
        own = self._schema_folder()
        is_alone = self._config.source is None and not self._config.candidates and files.numbers_of(migration.name)
        if not self._is_real and (is_alone or (own and own.resolve() == folder.resolve())):
            self._wish = replace(self._wish, end=self._wish.end or migration.name, changed=None)
            return self._of_folder(folder)
        target, stage = self._configured()
        return Plan(_of_sql(path.name, [migration], stage, target.dialect), target, stage, self._is_real)

    def _of_folder(self, folder: Path) -> Plan:
        found = files.read_folder(folder)
        target, stage, applied = self._target, None, None
        if self._is_real:
            stage = self._open(target, seeded=False)
            had = records.applied_files(stage.sandbox, found)
            # A file that was merged late has an early number, and is still due.
            found.sort(key=lambda each: each.name not in had)
            applied = had or None
        names = [each.name for each in found]
        revisions = [Revision(each.name, names[at - 1 : at], str(each.up.path)) for at, each in enumerate(found)]
        unrun = files.unrunnable(folder)
        if self._wish.changed is not None:
            unrun = [path for path in unrun if path.resolve() in self._wish.changed]
            self.untried += folders.deleted_files(folder, found, self._wish.changed)
        try:
            choice = self._choose(History(revisions), applied)
        except NothingToRehearse:
            if unrun:
                raise CouldNotVerify(
                    f"Only its own tool can run {Location(unrun[0])}. Give that as --command."
                ) from None
            raise
        if stage is None:
            start = choice.before[-1].name if choice.before else files.BEFORE_THE_FIRST
            source = Source(SourceKind.SCHEMA, str(folder), Location(folder), start)
            target, stage = self._built_from(source, files.dialect_of(folder))
        chosen = {revision.name for revision in choice.subject}
        subject = [each for each in found if each.name in chosen]
        self.untried += folders.unrunnable(unrun)
        self.untried += folders.refused_by_their_tool(subject, found)
        return Plan(_of_sql(_name(choice), subject, stage, target.dialect), target, stage, self._is_real)

    def _of_command(self, command: str) -> Plan:
        target, stage = self._configured()
        tool = _DJANGO if "manage.py" in command else files.PLAIN
        named = [self._config.root / word for word in _words(command)]

        def guess(migrated: Session) -> list[Statement]:
            if ran := self._newly_recorded(named, stage, migrated):
                return statements_of([each.up for each in ran], ran[-1].tool, stage, target.dialect)
            halves = [files.read_migration(path).up for path in named if path.suffix == ".sql" and path.is_file()]
            return statements_of(halves, files.PLAIN, stage, target.dialect)

        migration = Migration("command", self._program(command), None, tool, guess=guess, is_a_command=True)
        return Plan(migration, target, stage, self._is_real)

    def _newly_recorded(self, named: Sequence[Path], stage: Stage, migrated: Session) -> list[SqlMigration]:
        """The files that a tool says it has just run, from a folder that its command names or from a usual one."""
        usual = [self._config.root / name for name in _USUAL_FOLDERS]
        for folder in filter(os.path.isdir, [*named, *filter(None, [self._schema_folder()]), *usual]):
            with suppress(InputError):
                found = files.read_folder(folder)
                new = {*records.applied_files(migrated, found)} - {*records.applied_files(stage.sandbox, found)}
                if new:
                    return [each for each in found if each.name in new]
        return []

    def _program(self, command: str) -> Program:
        def run(trace: Trace, _operations: Operations) -> None:
            exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in trace.variables.items())
            provision.run_migration(exports + command, trace.url, self._config, trace.observer)

        return run

    def _alembic(self) -> Source | None:
        config = self._config
        if config.source and config.source.kind is SourceKind.ALEMBIC:
            return config.source
        for ini in (config.root / "alembic.ini", config.root / "migrations" / "alembic.ini"):
            if os.path.lexists(ini):
                return Source(SourceKind.ALEMBIC, str(ini), Location(ini))
        return None

    def _of_alembic(self, source: Source) -> Plan:
        revisions = provision.alembic_revisions(source, self._config)
        self.untried += folders.deleted_modules(revisions, self._wish.changed or ())
        history = History(revisions)
        target, stage, applied = self._target, None, None
        if self._is_real or self._config.source != source:
            stage = self._open(target, seeded=False)
            applied = records.applied_by_alembic(stage.sandbox) or None
        choice = self._choose(history, applied)
        if stage is None or applied is None:
            start = " ".join(head.name for head in history.heads(choice.before))
            target, stage = self._built_from(replace(source, revision=start))

        def going(revisions: Sequence[Revision], task: Task) -> Program:
            def run(trace: Trace, operations: Operations) -> None:
                way = replace(source, revision=" ".join(revision.name for revision in revisions))
                operations += provision.migrate(way, trace.url, self._config, task, trace.observer)

            return run

        up = going(history.heads(choice.subject), Task.UPGRADE)
        down = going(choice.subject[::-1], Task.DOWNGRADE) if _is_reversible(choice) else None
        migration = Migration("alembic", up, down, location=_place(choice) or source.location)
        return Plan(migration, target, stage, self._is_real and applied is not None)

    def _of_django(self, manage: Path) -> Plan:
        dialect, revisions = django.graph(manage, self._config)
        self.untried += folders.deleted_modules(revisions, self._wish.changed or ())
        history = History(revisions, lambda ends: _newest(ends, self._config.root))
        target, stage, applied = self._target, None, None
        if self._is_real:
            stage = self._open(target, seeded=False)
            applied = records.applied_by_django(stage.sandbox) or None
        choice = self._choose(history, applied)

        def command(action: str, chosen: Sequence[Revision]) -> str:
            return django.command(manage, self._config, action, (revision.name for revision in chosen))

        if stage is None or applied is None:
            builds = command("baseline", history.heads(choice.before))
            target, stage = self._built_from(Source(SourceKind.PROVISION, builds, Location(manage), ""), dialect)
        up = self._program(command("up", history.heads(choice.subject)))
        down = self._program(command("down", choice.subject[::-1])) if _is_reversible(choice) else None
        migration = Migration(_name(choice), up, down, _DJANGO, _place(choice), writes_its_way_down=True)
        return Plan(migration, target, stage, applied is not None)


def _of_sql(name: str, chosen: Sequence[SqlMigration], stage: Stage, dialect: str) -> Migration:
    tool, location = chosen[-1].tool, Location(chosen[-1].up.path)

    def migration(transaction: Transaction | None) -> Migration:
        def way(halves: Sequence[files.Half]) -> list[Statement]:
            own = [replace(half, transaction=transaction or half.transaction) for half in halves]
            return statements_of(own, tool, stage, dialect)

        downs = [each.down for each in reversed(chosen) if each.down]
        down = way(downs) if len(downs) == len(chosen) else []
        has_down = any(not statement.is_about_the_session for statement in down)
        return Migration(name, way([each.up for each in chosen]), down if has_down else None, tool, location)

    whole = replace(migration(None), remarks=[text for each in chosen for text in re.findall("--.*", each.up.sql)])
    if not any(next(stage.split(each.up.sql), None) for each in chosen):
        raise InputError(Problem("This file holds no statement.", "Name the migration's SQL.", location))
    if tool.transaction is Transaction.IF_POSSIBLE and stage.batches_are_atomic:
        return replace(whole, without_transaction=migration(Transaction.NEVER))
    return whole


def _words(command: str) -> list[str]:
    """The words of a command that may be paths, as in `<up.sql`, `--dir=db` or `file://db`."""
    with suppress(ValueError):
        words = [re.sub(r"^(<|[-\w]+=)?(file://)?", "", word) for word in shlex.split(command)]
        return [word for word in words if word]
    return []


def _newest(ends: list[Revision], root: Path) -> list[Revision]:
    """Of each application's last migration, the project's own, and of those the latest that Django has dated."""
    own = [end for end in ends if Path(end.path).is_relative_to(root) and "site-packages" not in Path(end.path).parts]
    dates = [re.search(r"Generated by Django \S+ on ([\d :-]+)", read_text(Path(end.path))) for end in own]
    latest = max((date[1] for date in dates if date), default="")
    return [end for end, date in zip(own, dates, strict=True) if date is None or date[1] == latest]


def _is_reversible(choice: Choice) -> bool:
    return all(revision.is_reversible for revision in choice.subject)


def _name(choice: Choice) -> str:
    return "..".join(dict.fromkeys((choice.subject[0].name, choice.subject[-1].name)))


def _place(choice: Choice) -> Location | None:
    return Location(Path(choice.subject[0].path)) if len(choice.subject) == 1 else None
