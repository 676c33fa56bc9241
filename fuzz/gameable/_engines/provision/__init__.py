"""Baselines that the user's own code builds: an Alembic environment, or a command.

That code always runs in another process. `child` is the program that runs Alembic there.
"""

from __future__ import annotations

import json
import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import asdict
from pathlib import Path

from gameable._engines.base import Trouble
from gameable._engines.provision.child import Failure, Request
from gameable._engines.provision.output import without_passwords, without_tracebacks
from gameable._engines.provision.throwaway import Throwaway
from gameable._engines.shell import run_shell
from gameable._engines.workspace import workspace
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, InputError, Location, Problem
from gameable._model.project import Config, Source, SourceKind

STATEMENTS_PER_RUN = 20
"""A whole build may take as long as this many statements."""

_CNV_EXITS = {77: "could not verify", 126: "could not be started", 127: "needs a program that is missing"}


def build(source: Source, url: str, config: Config) -> None:
    """Build the empty database at `url` from an `alembic` or a `provision` source."""
    throwaway = Throwaway(url)
    try:
        (_migrate if source.kind is SourceKind.ALEMBIC else _provision)(source, throwaway, config)
    except (BaselineError, CouldNotVerify) as error:
        raise type(error)(without_passwords(str(error), throwaway.variables().get("PGPASSWORD"))) from None


def _migrate(source: Source, throwaway: Throwaway, config: Config) -> None:
    settings = Path(source.value)
    if not settings.is_file():
        cure = "Set `alembic` to the project's alembic.ini."
        raise InputError(Problem(f"There is no file {Location(settings)}.", cure, source.location))
    if settings.read_bytes().startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        message = "The file starts with a byte order mark, which Alembic cannot read."
        raise InputError(Problem(message, "Save it as UTF-8 without one.", Location(settings, 1)))
    with workspace() as folder:
        answer = folder / "answer.json"
        request = Request(str(settings), str(config.root), throwaway.url, config.extensions, str(answer))
        # -P keeps the user's modules from standing in for ours. The request holds a password, so it is no argument.
        ended = run_shell(
            [sys.executable, "-P", "-m", f"{__name__}.child"],
            cwd=config.root,
            env={Request.VARIABLE: json.dumps(asdict(request))},
            timeout=config.timeout * STATEMENTS_PER_RUN,
        )
        if isinstance(ended, Trouble):
            raise _did_not_finish("Alembic", ended, Location(settings))
        if not answer.exists():
            message = f"Alembic exited with {ended.code} before the upgrade was over."
            raise BaselineError(str(Problem(message, without_tracebacks(ended.output), Location(settings))))
        if failure := json.loads(answer.read_text("utf-8")):
            raise _error(Failure(**failure), settings)
    if throwaway.is_empty():
        cure = "Check that there are revisions, and that env.py runs them online, on a file or a server, and commits."
        message = "Alembic succeeded, but left the throwaway database empty."
        raise BaselineError(str(Problem(message, cure, Location(settings))))


def _error(failure: Failure, settings: Path) -> GameableError:
    location = Location(Path(failure.path), failure.line) if failure.path else Location(settings)
    kind = CouldNotVerify if failure.missing else BaselineError
    return kind(f"{location}: Alembic failed: {failure.message}")


def _provision(source: Source, throwaway: Throwaway, config: Config) -> None:
    # A service's settings would outrank the PG* variables.
    command = source.value if throwaway.path else f"unset PGSERVICE; {source.value}"
    ended = run_shell(command, cwd=config.root, env=throwaway.variables(), timeout=config.timeout * STATEMENTS_PER_RUN)
    if isinstance(ended, Trouble):
        raise _did_not_finish("The provision command", ended, source.location)
    if ended.code:
        kind = CouldNotVerify if ended.code in _CNV_EXITS else BaselineError
        message = f"The provision command {_CNV_EXITS.get(ended.code, 'failed')} (exit {ended.code})."
        raise kind(str(Problem(message, without_tracebacks(ended.output), source.location)))
    if throwaway.is_empty():
        message = "The provision command succeeded, but left the throwaway database empty."
        cure = "It must build the one named in DATABASE_URL or SUBSTRATE_DB_PATH: check that it did not write another."
        raise BaselineError(str(Problem(message, cure, source.location)))


def _did_not_finish(what: str, trouble: Trouble, location: Location | None) -> CouldNotVerify:
    reason = re.sub(r"^the command ", "it ", without_tracebacks(trouble.reason))
    cure = f"\nA build may take {STATEMENTS_PER_RUN} times `timeout`." if "timed out" in reason else ""
    return CouldNotVerify(str(Problem(f"{what} did not finish: {reason}{cure}", location=location)))
