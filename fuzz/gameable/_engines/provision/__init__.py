"""Baselines that the user's own code builds: an Alembic environment, or a command.

That code always runs in another process. `child` is the program that runs Alembic there.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gameable._engines.base import Trouble
from gameable._engines.confinement import WAY_OUT, Rights, run_on_copy
from gameable._engines.provision.child import Failure, Request, Revision, Task
from gameable._engines.shell import without_passwords, without_tracebacks
from gameable._engines.throwaway import Throwaway
from gameable._engines.workspace import tells_of_full_disk, with_advice_on_full_disk, workspace
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, InputError, Location, Problem
from gameable._model.project import Config, Source, SourceKind
from gameable._model.variables import IN_PACKAGE, require_expanded

if TYPE_CHECKING:
    from gameable._engines.postgres.relay import Observer

    Observers = Callable[[], Observer] | None

STATEMENTS_PER_RUN = 20
"""A whole build may take as long as this many statements."""

_CHILD = Path(__file__).with_name("child") / "start.py"
_OTHER_WAYS = (
    "If these migrations cannot start from an empty database, or need their application, replace `alembic` by one of:\n"
    '  database = "app.db"  # a database that the application has made\n'
    '  provision = "COMMAND"  # its own command that creates the database named in $DATABASE_URL'
)
_CONFINED = f"It was confined: it had no network, and its changes to files did not last. {WAY_OUT}"
_MET_THE_CONFINEMENT = re.compile(
    r"read-only file system|readonly database|network is unreachable|connection refused|gameable refused"
    r"|name resolution|translate host name|no such host|EROFS|ENETUNREACH|ECONNREFUSED|EAI_AGAIN",
    re.IGNORECASE,
)
"""How programs say that they were stopped. It only turns a failure into CNV, and adds the way out."""
_CNV_EXITS = {77: "could not verify", 126: "could not be started", 127: "needs a program that is missing"}


class _Answer(NamedTuple):
    failure: Failure | None
    operations: Sequence[Sequence[str]]
    revisions: list[Revision]


def build(source: Source, url: str, config: Config, is_empty: Callable[[str], bool]) -> None:
    """Build the empty database at `url` from an `alembic` or a `provision` source.

    `is_empty` takes a file or a URL. It is the control: code that succeeds may have built another database.
    """
    throwaway = Throwaway(url)
    with _explaining(throwaway, config):
        if source.kind is SourceKind.ALEMBIC:
            _migrate(source, throwaway, config)
        else:
            _run_command("The provision command", source.value, source.location, throwaway, config)
        if source.revision == "heads" and is_empty(throwaway.path or throwaway.url):
            raise BaselineError(str(_left_empty(source)))


def alembic_revisions(source: Source, config: Config) -> list[Revision]:
    """The project's revisions, the oldest first."""
    with workspace() as folder:
        throwaway = Throwaway(f"sqlite:///{folder / 'unused.db'}")
        with _explaining(throwaway, config):
            answer = _run_alembic(source, throwaway, config, Task.LIST)
            if answer.failure:
                raise _error(answer.failure, source)
    return answer.revisions


def migrate(
    source: Source, url: str, config: Config, task: Task, observer: Observers = None
) -> Sequence[Sequence[str]]:
    """Upgrade a copy to the source's revisions, or undo those, and return what its batches and Enums said.

    A revision that fails raises BaselineError. Any other failure raises CouldNotVerify.
    """
    throwaway = Throwaway(url)
    with _explaining(throwaway, config):
        answer = _run_alembic(source, throwaway, config, task, observer, watched=True)
        if failure := answer.failure:
            raise _error(replace(failure, missing=failure.missing or not failure.in_revision), source)
    return answer.operations


def run_migration(command: str, url: str, config: Config, observer: Observers = None) -> None:
    throwaway = Throwaway(url)
    with _explaining(throwaway, config):
        _run_command("The command", command, None, throwaway, config, observer)


@contextmanager
def _explaining(throwaway: Throwaway, config: Config) -> Iterator[None]:
    """Hide the password in an error. A program that a full disk or its confinement stopped proves nothing: CNV."""
    try:
        yield
    except (BaselineError, CouldNotVerify) as error:
        text = without_passwords(str(error), throwaway.variables().get("PGPASSWORD"))
        if tells_of_full_disk(text):
            text = text.replace(f"\n{_OTHER_WAYS}", "")
            raise CouldNotVerify(with_advice_on_full_disk(text) if throwaway.path else text) from None
        if _MET_THE_CONFINEMENT.search(text) and Rights.of(config).confined:
            text = text.replace(f"\n{_OTHER_WAYS}", "")
            raise CouldNotVerify(f"{text}\n{_CONFINED}") from None
        raise type(error)(text) from None


def _migrate(source: Source, throwaway: Throwaway, config: Config) -> None:
    if failure := _run_alembic(source, throwaway, config, Task.UPGRADE).failure:
        raise _error(
            failure if failure.missing else replace(failure, message=f"{failure.message}\n{_OTHER_WAYS}"), source
        )


def _left_empty(source: Source) -> Problem:
    if source.kind is SourceKind.ALEMBIC:
        advice = "Check that there are revisions, and that env.py runs them online, on a file or a server, and commits."
        return Problem("Alembic succeeded, but left the throwaway database empty.", advice, _place(source))
    advice = "It must build the one named in DATABASE_URL or SUBSTRATE_DB_PATH, and not one that a settings file names."
    return Problem("The provision command succeeded, but left the throwaway database empty.", advice, source.location)


def _run_alembic(
    source: Source,
    throwaway: Throwaway,
    config: Config,
    task: Task,
    observer: Observers = None,
    *,
    watched: bool = False,
) -> _Answer:
    """Run Alembic in a child. Where that cannot be confined, its own fence still keeps it from the real database."""
    if throwaway.dialect == "duckdb":
        raise CouldNotVerify("Alembic cannot be run on DuckDB. Give its SQL instead, as `schema` or to `rehearse`.")
    if not IN_PACKAGE.match(source.value):
        _check_settings(Path(source.value), source.location)
    python = require_expanded(config.python or sys.executable, "`python`")
    if not shutil.which(python):
        raise CouldNotVerify(f"`python` names {python}, which is no program. Give the application's own interpreter.")
    with workspace() as folder:
        answer = folder / "answer.json"

        def variables(seen: Throwaway) -> dict[str, str]:
            """The request holds a password, so it is no argument."""
            root, revisions = str(config.root), source.revision.split()
            request = Request(source.value, root, seen.url, config.extensions, str(answer), task, revisions, watched)
            # The child reads the driver's name from the user's own DATABASE_URL before it replaces that.
            named = {name: value for name, value in seen.variables().items() if name != "DATABASE_URL"}
            return named | {Request.VARIABLE: json.dumps(asdict(request)), "PYTHONSAFEPATH": ""}

        ended = run_on_copy(
            [python, str(_CHILD)],
            throwaway,
            Rights.of(config),
            timeout=config.timeout * STATEMENTS_PER_RUN,
            variables=variables,
            writable=[folder],
            observer=observer,
        )
        if isinstance(ended, Trouble):
            raise _did_not_finish("Alembic", ended, _place(source))
        if not answer.exists():
            message = f"Alembic exited with {ended.code} before the upgrade was over."
            raise BaselineError(str(Problem(message, without_tracebacks(ended.output), _place(source))))
        try:
            fields = json.loads(answer.read_text("utf-8"))
        except ValueError:
            raise CouldNotVerify(f"Alembic's result could not be saved: {without_tracebacks(ended.output)}") from None
    failure = Failure(**fields["failure"]) if fields["failure"] else None
    return _Answer(failure, fields["operations"], [Revision(**each) for each in fields["revisions"]])


def _check_settings(settings: Path, location: Location | None) -> None:
    if not settings.is_file():
        advice = "Set `alembic` to the project's alembic.ini."
        raise InputError(Problem(f"There is no file {Location(settings)}.", advice, location))
    if settings.read_bytes().startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        message = "The file starts with a byte order mark, which Alembic cannot read."
        raise InputError(Problem(message, "Save it as UTF-8 without one.", Location(settings, 1)))


def _place(source: Source) -> Location | None:
    return source.location if IN_PACKAGE.match(source.value) else Location(Path(source.value))


def _error(failure: Failure, source: Source) -> GameableError:
    location = Location(Path(failure.path), failure.line) if failure.path else _place(source)
    kind = CouldNotVerify if failure.missing else BaselineError
    return kind(f"{location}: Alembic failed: {failure.message}")


def _run_command(
    what: str, text: str, location: Location | None, throwaway: Throwaway, config: Config, observer: Observers = None
) -> None:
    rights = Rights.of(config)
    if rights.refusal:
        raise CouldNotVerify(str(Problem(f"{what} {rights.refusal}", location=location)))
    ended = run_on_copy(text, throwaway, rights, timeout=config.timeout * STATEMENTS_PER_RUN, observer=observer)
    if isinstance(ended, Trouble):
        raise _did_not_finish(what, ended, location)
    if ended.code:
        kind = CouldNotVerify if ended.code in _CNV_EXITS else BaselineError
        message = f"{what} {_CNV_EXITS.get(ended.code, 'failed')} (exit {ended.code})."
        raise kind(str(Problem(message, without_tracebacks(ended.output), location)))


def _did_not_finish(what: str, trouble: Trouble, location: Location | None) -> CouldNotVerify:
    reason = re.sub(r"^the command ", "it ", without_tracebacks(trouble.reason))
    advice = f"\nA build may take {STATEMENTS_PER_RUN} times `timeout`." if "timed out" in reason else ""
    return CouldNotVerify(str(Problem(f"{what} did not finish: {reason}{advice}", location=location)))
