"""What a probe's answer is worth on a slice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from gameable._engines.base import Sandbox, Slice
from gameable._model.errors import CouldNotVerify, listed
from gameable._model.results import Reading, Status
from gameable._model.specs import CommandProbe, Probe
from gameable._probes.reading import read_all
from gameable._probes.trial import Outcome


def allow_for_slice(sandbox: Sandbox, probes: Sequence[Probe], baseline: Outcome) -> Outcome:
    """The outcome with CNV for each red that missing rows may explain, and with a note for the report."""
    part, allowed, tables = sandbox.slice, list(baseline.readings), set[str]()
    for place, (probe, reading) in enumerate(zip(probes, baseline.readings, strict=True)):
        if part is None or reading.refused:
            continue
        cut = set(part.rows) if isinstance(probe, CommandProbe) else part.touched_by(sandbox.reads(probe.query))
        tables |= cut
        if cut and reading.status is Status.RED:
            allowed[place] = _on_the_whole(part, probe, reading)
    return replace(baseline, readings=tuple(allowed), slice_note=slice_note(part, tables) if part and tables else "")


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
