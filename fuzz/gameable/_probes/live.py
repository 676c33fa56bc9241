"""Evaluate one determiner on the real database."""

from __future__ import annotations

import shlex
import time
from pathlib import PurePath

from gameable._engines.base import Database, Query, Refusal, Rows, Target, Trouble
from gameable._model.errors import CouldNotVerify, Exit
from gameable._model.results import DeterminerReport, Reading, Report, Status
from gameable._model.specs import CommandProbe, Determiner, DeterminerKind, Spec
from gameable._probes.reading import read, read_all, status_of, why
from gameable._probes.wording import show_row

_EXITS = {Status.GREEN: Exit.OK, Status.RED: Exit.FAILED, Status.CNV: Exit.CNV}
_RUNNERS = {".py": "python -m pytest", ".sh": "bash"}


def run_live(spec: Spec, target: Target, *, probes_only: bool = False) -> Report:
    started = time.monotonic()
    determiner = spec.determiner
    readings = _readings(determiner, target, probes_only)
    status = status_of(readings)
    notes: tuple[str, ...] = (f"Expected: {determiner.expect}",) if determiner.expect else ()
    notes += (f"Source: {determiner.source}",) if determiner.source else ()
    notes += tuple(f"[ ] {step}" for step in determiner.checklist)
    report = DeterminerReport(spec.id, status, why(readings), readings, notes=notes, location=spec.location)
    return Report("run", _EXITS[status], (report,), seconds=time.monotonic() - started)


def _readings(determiner: Determiner, target: Target, probes_only: bool) -> tuple[Reading, ...]:
    if determiner.kind in (DeterminerKind.EXPECTED_OUTPUT, DeterminerKind.MANUAL):
        return (Reading(determiner.kind, Status.CNV, reason="a person must check this"),)
    if determiner.remote_only and not target.remote:
        return (Reading("remote_only", Status.CNV, reason="it runs only with `--target remote`"),)
    readings = _on_database(determiner, target) if determiner.probes or determiner.query else ()
    command = None if probes_only else _command(determiner)
    if command:
        probe = CommandProbe(command, "command", cnv_exits=determiner.cnv_exits)
        readings += (read(probe, target.on_host(command, determiner.db)),)
    unread = "what stands under this unknown key was not run. Move it under `probe:`"
    readings += tuple(Reading(key, Status.CNV, reason=unread) for key in determiner.unread_keys)
    return readings or (Reading("probes", Status.CNV, reason="the determiner has none. Add some under `probe:`"),)


def _on_database(determiner: Determiner, target: Target) -> tuple[Reading, ...]:
    try:
        with target.live(determiner.db) as database:
            shown = (_show(database, determiner.query),) if determiner.query else ()
            readings = read_all(database, determiner.probes)
    except CouldNotVerify as trouble:
        return (Reading("database", Status.CNV, reason=str(trouble)),)
    # Beside real probes a query without `compare` is only shown, unless the database refuses it.
    return readings + tuple(reading for reading in shown if reading.refused or not readings)


def _show(database: Database, query: str) -> Reading:
    (reply,) = database.ask([Query(query, limit=1)])
    if isinstance(reply, Refusal):
        return Reading("query", Status.RED, reason=reply.reason, refused=True)
    if isinstance(reply, Trouble):
        return Reading("query", Status.CNV, reason=reply.reason)
    assert isinstance(reply, Rows)
    seen = show_row(reply.rows[0]) if reply.rows else "no row"
    return Reading("query", Status.CNV, seen, reason=f"saw {seen}, but nothing is asserted. Add `compare`")


def _command(determiner: Determiner) -> str | None:
    if determiner.kind is DeterminerKind.TEST_FILE and determiner.path:
        runner = determiner.runner or _RUNNERS.get(PurePath(determiner.path).suffix, "")
        return f"{runner} {shlex.quote(determiner.path)}".strip()
    return determiner.command
