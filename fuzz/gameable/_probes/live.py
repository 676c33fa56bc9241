"""Evaluate determiners on the real database."""

from __future__ import annotations

import re
import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from gameable._engines.base import Database, Exited, Query, Refusal, Reply, Rows, Target, Trouble, timed
from gameable._model.authorship import Author
from gameable._model.errors import CouldNotVerify, Exit
from gameable._model.results import DeterminerReport, Reading, Report, Status
from gameable._model.specs import CommandProbe, Determiner, DeterminerKind, Probe, QueryProbe, Spec
from gameable._probes.compare import as_number
from gameable._probes.reading import bad_rows, question, read, status_of, why
from gameable._probes.wording import show_bad_row, show_row, source

_EXITS = {Status.GREEN: Exit.OK, Status.RED: Exit.FAILED, Status.CNV: Exit.CNV}
_RUNNERS = {".py": "python -m pytest", ".sh": "bash"}
_ROWS_SHOWN = 5
_ROWS_FETCHED = 100
_LAST_SEMICOLON = re.compile(r";(?:[\s;]|--[^\n]*+|/\*(?>.*?\*/))*+\Z", re.DOTALL)


def run_live(specs: Sequence[Spec], target: Target, *, probes_only: bool = False, chosen: bool = True) -> Report:
    """Evaluate the determiners, and give the worst answer as the exit code.

    One that no machine can judge here is CNV if it was `chosen` by name, and is skipped otherwise.
    """
    started = time.monotonic()
    excuses = {spec.id: _why_not_judged(spec.determiner, target, probes_only) for spec in specs}
    asked = [spec for spec in specs if not excuses[spec.id] or (chosen and spec.determiner.query)]
    found: dict[str, tuple[Reading, ...]] = {}
    for db in dict.fromkeys(spec.determiner.db for spec in asked):
        found |= _on_database([spec for spec in asked if spec.determiner.db == db], target, db)
    reports = []
    for spec in specs:
        excuse = excuses[spec.id]
        if excuse and not chosen:
            reason = f"{excuse.reason[0].upper()}{excuse.reason[1:]}."
            reports.append(DeterminerReport(spec.id, Status.SKIPPED, reason, location=spec.location))
        elif excuse:
            reports.append(_report(spec, found.get(spec.id) or (excuse,)))
        else:
            reports.append(_report(spec, found.get(spec.id, ()) + _off_database(spec.determiner, target, probes_only)))
    readings = [reading for report in reports for reading in report.readings]
    code = _EXITS[status_of(readings)] if readings else Exit.CNV
    notes = ("There is no determiner here that a machine can judge.",) if specs and not readings else ()
    return Report("run", code, tuple(reports), seconds=time.monotonic() - started, notes=notes)


def _report(spec: Spec, readings: tuple[Reading, ...]) -> DeterminerReport:
    determiner = spec.determiner
    notes: tuple[str, ...] = (f"Expected: {determiner.expect}",) if determiner.expect else ()
    notes += (f"Source: {determiner.source}",) if determiner.source else ()
    notes += tuple(f"[ ] {step}" for step in determiner.checklist)
    red = {reading.label for reading in readings if reading.status is Status.RED}
    probes = (probe for probe in determiner.probes if isinstance(probe, QueryProbe) and probe.label in red)
    if any(probe.author is Author.GAMEABLE for probe in probes):
        notes += (f'If this is fine: gameable refresh {spec.id} --accept "why" --write',)
    return DeterminerReport(spec.id, status_of(readings), why(readings), readings, notes=notes, location=spec.location)


def _why_not_judged(determiner: Determiner, target: Target, probes_only: bool) -> Reading | None:
    if determiner.kind in (DeterminerKind.EXPECTED_OUTPUT, DeterminerKind.MANUAL):
        return Reading(determiner.kind, Status.CNV, reason=determiner.judged_by or "a person must check this")
    if determiner.remote_only and not target.remote:
        return Reading("remote_only", Status.CNV, reason="it runs only with `--target remote`")
    if determiner.probes or determiner.unread_keys or (_command(determiner) and not probes_only):
        return None
    return Reading("probes", Status.CNV, reason="the determiner has no probe. Add one under `probe:`")


def _off_database(determiner: Determiner, target: Target, probes_only: bool) -> tuple[Reading, ...]:
    """The determiner's own command, and a CNV for each unknown key that seems to hold probes."""
    unread = "what stands under this unknown key was not run. Move it under `probe:`"
    readings = tuple(Reading(key, Status.CNV, reason=unread) for key in determiner.unread_keys)
    if probes_only or not (command := _command(determiner)):
        return readings
    probe = CommandProbe(command, "command", cnv_exits=determiner.cnv_exits)
    return (_measured(probe, timed(target.on_host, command, determiner.db)), *readings)


def _command(determiner: Determiner) -> str | None:
    if determiner.kind is DeterminerKind.TEST_FILE and determiner.path:
        runner = determiner.runner or _RUNNERS.get(PurePath(determiner.path).suffix, "")
        return f"{runner} {shlex.quote(determiner.path)}".strip()
    return determiner.command


def _on_database(specs: Sequence[Spec], target: Target, db: str | None) -> dict[str, tuple[Reading, ...]]:
    """The readings of determiners that share a database, taken on one connection."""
    specs = [spec for spec in specs if spec.determiner.probes or spec.determiner.query]
    if not specs:
        return {}
    try:
        with target.live(db) as database:
            readings = iter(_measure_all(database, [probe for spec in specs for probe in spec.determiner.probes]))
            found = {spec.id: tuple(next(readings) for _ in spec.determiner.probes) for spec in specs}
            shown = {spec.id: _show(database, spec.determiner.query) for spec in specs if spec.determiner.query}
    except CouldNotVerify as trouble:
        return {spec.id: (Reading("database", Status.CNV, reason=str(trouble)),) for spec in specs}
    # Beside real probes a query without `compare` is only shown, unless the database refuses it.
    return found | {id: (*found[id], reading) for id, reading in shown.items() if reading.refused or not found[id]}


def _measure_all(database: Database, probes: Sequence[Probe]) -> list[Reading]:
    """A reading for each probe. Bad rows are counted last, so that a count that is too slow changes no verdict."""
    readings = list(map(_measured, probes, database.ask([question(probe) for probe in probes])))
    listing = {
        position: probe
        for position, probe in enumerate(probes)
        if isinstance(probe, QueryProbe) and probe.no_rows and readings[position].sample
    }
    replies = database.ask([Query(probe.query, _ROWS_FETCHED) for probe in listing.values()])
    uncounted = {}
    for (position, probe), reply in zip(listing.items(), replies, strict=True):
        if isinstance(reply, Rows) and reply.rows:
            sample = tuple(show_bad_row(probe, row) for row in reply.rows[:_ROWS_SHOWN])
            readings[position] = replace(readings[position], sample=sample)
        if isinstance(reply, Rows) and 0 < len(reply.rows) < _ROWS_FETCHED:
            readings[position] = replace(readings[position], value=len(reply.rows), bad_rows=len(reply.rows))
        else:
            uncounted[position] = Query(f"SELECT count(*) FROM ({_LAST_SEMICOLON.sub('', probe.query)}\n) AS bad_rows")
    for position, reply in zip(uncounted, database.ask(list(uncounted.values())), strict=True):
        if isinstance(reply, Rows) and isinstance(count := reply.rows[0][0], int) and count:
            readings[position] = replace(readings[position], value=count, bad_rows=count)
    return readings


def _measured(probe: Probe, reply: Reply) -> Reading:
    """The reading with what only `run` reports: the value, the duration and the bad rows that the reply holds."""
    reading = replace(read(probe, reply), source=source(probe), seconds=reply.seconds)
    if isinstance(reply, Exited):
        return replace(reading, value=reply.code)
    if not isinstance(reply, Rows) or not isinstance(probe, QueryProbe) or reading.status is Status.CNV:
        return reading
    bad = [] if reading.status is Status.GREEN or reading.refused else list(bad_rows(probe, reply.rows))
    sample = tuple(show_bad_row(probe, row) for row in bad[:_ROWS_SHOWN])
    if probe.no_rows:
        return replace(reading, value=None if bad else 0, sample=sample)
    if probe.each_row:
        counted = reply.rows and not reading.refused
        return replace(reading, value=len(bad) if counted else None, bad_rows=len(bad) or None, sample=sample)
    value = as_number(reply.rows[0][0]) if reply.rows and reply.rows[0] else None
    return replace(reading, value=value if value is not None and abs(value) <= sys.float_info.max else None)


def _show(database: Database, query: str) -> Reading:
    (reply,) = database.ask([Query(query, limit=1)])
    if isinstance(reply, Refusal):
        return Reading("query", Status.RED, reason=reply.reason, refused=True)
    if isinstance(reply, Trouble):
        return Reading("query", Status.CNV, reason=reply.reason)
    assert isinstance(reply, Rows)
    seen = show_row(reply.rows[0]) if reply.rows else "no row"
    return Reading("query", Status.CNV, seen, reason=f"saw {seen}, but nothing is asserted. Add `compare`")
