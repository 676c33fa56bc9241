"""What a probe's answer is worth on a slice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from gameable._engines.base import Sandbox, Slice
from gameable._model.errors import CouldNotVerify, listed
from gameable._model.results import Reading, Status, slug
from gameable._model.specs import CommandProbe, Probe
from gameable._model.untried import Cause, Untried
from gameable._probes.reading import read_all
from gameable._probes.trial import Outcome


def allow_for_slice(sandbox: Sandbox, probes: Sequence[Probe], baseline: Outcome) -> Outcome:
    """The outcome with CNV for each red that missing rows may explain, and with the cut tables that it rests on."""
    part = sandbox.slice
    if part is None:
        return baseline
    readings = []
    tables: set[str] = set()
    for probe, reading in zip(probes, baseline.readings, strict=True):
        cut = set() if reading.refused else _cut_tables(sandbox, part, probe)
        tables |= cut
        readings.append(_on_the_whole(part, probe, reading) if cut and reading.status is Status.RED else reading)
    sliced = tuple((table, part.rows[table]) for table in sorted(tables))
    return replace(baseline, readings=tuple(readings), sliced=sliced)


def _cut_tables(sandbox: Sandbox, part: Slice, probe: Probe) -> set[str]:
    """The cut tables that a probe may read. Nothing tells what a command reads."""
    if isinstance(probe, CommandProbe):
        return set(part.rows)
    return part.touched_by(sandbox.reads(probe.query))


def older_rows(table: str, why: str, advice: str) -> Untried:
    """What a run owes for a table of which it saw only a slice."""
    return Untried(f"untried-older-rows-{slug(table)}", f"the older rows of {table}", Cause.SLICE, why, advice)


def slice_note(part: Slice, tables: Iterable[str]) -> str:
    held = listed([f"{part.rows[table]:,} rows of {table}" for table in sorted(tables)])
    return f"This rests on a slice: {held}. A count or a total of all rows differs on the whole database."


def _on_the_whole(part: Slice, probe: Probe, red: Reading) -> Reading:
    """The red reading if the whole database is red too, and else CNV. A command may write, so it is never run there."""
    whole = "may lack rows that it needs"
    if not isinstance(probe, CommandProbe):
        with suppress(CouldNotVerify), part.original() as database:
            (there,) = read_all(database, [probe])
            if there.status is Status.RED:
                return red
            if there.status is Status.GREEN:
                whole = "lacks rows that it needs: it is green on the whole database"
    return replace(red, status=Status.CNV, reason=f"{red.reason}, but the slice {whole}. Raise `slice`, or remove it.")
