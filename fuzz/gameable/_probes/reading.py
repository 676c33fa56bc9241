"""From probes to questions, and from the replies to green, red or CNV."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from gameable._engines.base import Command, Database, Exited, Query, Question, Refusal, Reply, Row, Trouble
from gameable._model.errors import CouldNotVerify, Exit
from gameable._model.results import Reading, Status
from gameable._model.specs import CommandProbe, Op, Probe, QueryProbe
from gameable._probes.compare import holds
from gameable._probes.wording import label, show_bad_row, show_row, wanted

_MORE_ROWS = "The query gives more than one row, and only the first is checked. Add `each_row: true`, or a LIMIT."


def question(probe: Probe) -> Question:
    if isinstance(probe, CommandProbe):
        return Command(probe.command)
    sql = probe.on_slice.get(probe.query, probe.query)
    # A second row is fetched only to warn of it.
    return Query(sql, limit=1 if probe.no_rows else None if probe.each_row else 2)


def read_all(database: Database, probes: Sequence[Probe]) -> tuple[Reading, ...]:
    return tuple(map(read, probes, database.ask([question(probe) for probe in probes])))


def status_of(readings: Iterable[Reading]) -> Status:
    """The determiner's status: red if any probe is, else CNV if any is, else green."""
    seen = {reading.status for reading in readings}
    return next((status for status in (Status.RED, Status.CNV) if status in seen), Status.GREEN)


def why(readings: Sequence[Reading]) -> str:
    """The first probe that decided a status other than green, and its reason."""
    status = status_of(readings)
    return next((f"{r.label}: {r.reason}" for r in readings if r.status is status is not Status.GREEN), "")


def read(probe: Probe, reply: Reply) -> Reading:
    name, assertion = _words(probe)
    if isinstance(reply, Trouble):
        return Reading(name, Status.CNV, wanted=assertion, reason=reply.reason)
    if isinstance(reply, Refusal):
        return Reading(name, Status.RED, wanted=assertion, reason=reply.reason, refused=True)
    if isinstance(reply, Exited):
        assert isinstance(probe, CommandProbe)
        return _read_exit(name, reply, (Exit.CNV, *probe.cnv_exits))
    assert isinstance(probe, QueryProbe)
    try:
        return _read_rows(probe, reply.rows, name, assertion)
    except CouldNotVerify as trouble:
        return Reading(name, Status.CNV, wanted=assertion, reason=str(trouble))


def _read_exit(name: str, reply: Exited, cnv_exits: Sequence[int]) -> Reading:
    output = reply.output.strip()
    seen = f"exit {reply.code}" + (f": {output}" if output else "")
    green = Reading(name, Status.GREEN, seen, "exit 0")
    if reply.code == Exit.OK:
        return green
    return replace(green, status=Status.CNV if reply.code in cnv_exits else Status.RED, reason=seen)


@lru_cache(maxsize=1024)
def _words(probe: Probe) -> tuple[str, str]:
    return label(probe), wanted(probe)


def _read_rows(probe: QueryProbe, rows: Sequence[Row], name: str, assertion: str) -> Reading:
    if not rows:
        if probe.no_rows:
            return Reading(name, Status.GREEN, "no row", assertion)
        return Reading(name, Status.RED, "no row", assertion, "the query gives no row")
    if probe.no_rows:
        seen = show_bad_row(probe, rows[0])
        return Reading(name, Status.RED, seen, assertion, seen if probe.rule else f"the query lists a row: {seen}")
    if (width := _width(probe)) > len(rows[0]):
        reason = f"`compare` needs {width} columns, and the query gives {len(rows[0])}"
        return Reading(name, Status.RED, show_row(rows[0]), assertion, reason, refused=True)
    warning = _MORE_ROWS if len(rows) > 1 and not probe.each_row else ""
    for row in bad_rows(probe, rows):
        seen = show_row(row)
        return Reading(name, Status.RED, seen, assertion, f"saw {seen}, wanted {assertion}", warning=warning)
    return Reading(name, Status.GREEN, show_row(rows[0]), assertion, warning=warning)


def bad_rows(probe: QueryProbe, rows: Sequence[Row]) -> Iterator[Row]:
    """The rows that the probe looks at and that break its assertion."""
    for row in rows if probe.each_row or probe.no_rows else rows[:1]:
        pairs = zip(probe.compare, row, strict=False)
        if probe.no_rows or not all(holds(compare, cell, row) for compare, cell in pairs):
            yield row


def _width(probe: QueryProbe) -> int:
    others = (int(compare.value or 0) + 1 for compare in probe.compare if compare.op is Op.EQ_COL)
    return max((len(probe.compare), *others))
