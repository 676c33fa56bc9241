"""The three kinds of migration: a SQL file, Alembic's revisions, and any command."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gameable._engines import provision
from gameable._engines.base import OpenMutant, Refusal, Rejected, Trouble
from gameable._engines.provision.child import Action
from gameable._files.text import read_text
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config, Source

Actions = list[Action]


@dataclass(frozen=True)
class Migration:
    """What is rehearsed, whichever tool runs it."""

    name: str
    run: Callable[[OpenMutant, Actions], None]
    """Migrates the mutant, and adds to the list what it is seen to do. It raises Rejected where it fails."""
    sql: str | None = None
    """Its whole text, where it is SQL and so needs no other process."""
    location: Location | None = None
    opaque: bool = False
    """Nothing is known of its statements."""


def from_sql(name: str, sql: str, location: Location | None = None, steps: Sequence[Action] = ()) -> Migration:
    def run(mutant: OpenMutant, seen: Actions) -> None:
        seen += steps or [Action(sql)]
        mutant.execute(sql)

    return Migration(name, run, sql, location)


def from_alembic(source: Source, config: Config, dialect: str) -> Migration:
    def run(mutant: OpenMutant, seen: Actions) -> None:
        _run_program(lambda url: provision.upgrade(source, url, config, seen), mutant, dialect)

    return Migration("alembic", run, location=source.location)


def from_command(command: str, config: Config, dialect: str) -> Migration:
    """A command's statements are not seen, so its intent is read from the SQL files among its arguments."""
    files: list[Path] = []
    with suppress(ValueError):
        files = [config.root / word.lstrip("<") for word in shlex.split(command) if word.lower().endswith(".sql")]
    steps = [Action(read_text(path)) for path in files if path.is_file()]

    def run(mutant: OpenMutant, seen: Actions) -> None:
        seen += steps
        _run_program(lambda url: provision.run_migration(command, url, config), mutant, dialect)

    return Migration("command", run, opaque=not steps)


def replay_of(migration: Migration, steps: Sequence[Action]) -> Migration | None:
    """The SQL that a migration was seen to run, as a migration that needs no other process. None if there was none."""
    if migration.sql is not None:
        return migration
    statements = [step.sql for step in steps if step.sql and not step.parameters]
    return from_sql(migration.name, "".join(f"{sql}\n;\n" for sql in statements), steps=steps) if statements else None


def _run_program(work: Callable[[str], None], mutant: OpenMutant, dialect: str) -> None:
    """Hand the mutant's URL to `work`, which runs another program, and turn its errors into Rejected."""
    address = mutant.address()
    try:
        work(f"{dialect}:///{address}" if isinstance(address, Path) else address)
    except BaselineError as error:
        raise Rejected(Refusal(str(error))) from None
    except CouldNotVerify as error:
        raise Rejected(Trouble(str(error))) from None
