"""A starter determiner for each table: every sound rule, each probe with one mutation that shows it going red."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gameable._engines.base import OutOfTime, Sandbox
from gameable._harden.outcome import as_mutation
from gameable._harden.picking import Picker, Picks, Taste, prove
from gameable._model.results import Cure, Status
from gameable._model.suites import Expect, Guard, Mutation, Suite
from gameable._probes.trial import trial
from gameable._runner import OpenBaseline
from gameable._search import build_case, digest
from hypothesis_ddl.faults import harmless
from hypothesis_ddl.faults.harmless import Harmless
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.rules.life import arrival
from hypothesis_ddl.rules.remedy import Topic


@dataclass(frozen=True)
class Starter:
    id: str
    table: str
    cures: tuple[Cure, ...]
    mutations: tuple[Mutation, ...]
    complete: bool
    """False where its share of the budget ended first."""
    seed: str = ""
    """For its suite, where the project has none."""


def starters(
    sandbox: Sandbox, tables: Mapping[str, str], tolerance: int, deadline: float, *, guesses: bool
) -> list[Starter]:
    """`tables` gives each one's spec id. Without `guesses` every rule rests on the schema, as for made-up rows."""
    opened, found = OpenBaseline(sandbox), []
    # A starter is to be read through. It leaves out the longest and weakest guesses, and what the schema enforces.
    taste = Taste(guesses, (Topic.SPREAD,), enforced=False)
    cases = {
        table: build_case(sandbox, opened.schema, (), Suite(guards=(Guard(table),)), tolerance, opened.profiles)
        for table in tables
    }
    # The smallest first: the time that they leave goes to the large ones.
    for done, table in enumerate(sorted(tables, key=lambda table: opened.profiles[table].rows)):
        picks, complete = Picks(), False
        picker = Picker(opened, cases[table], tolerance, picks, taste)
        sandbox.deadline = time.monotonic() + (deadline - time.monotonic()) / (len(tables) - done + 0.5)
        with suppress(OutOfTime):
            faults = [fault for variants in picker.families(table).values() for fault in variants]
            # A probe's first fault is its witness, and plain ones read best. Few of them rebuild a table.
            faults.sort(key=lambda fault: not OPERATORS[fault.operator].plain)
            picker.vet(faults)
            for fault in faults:
                picker.cure(fault, witnessed=True)
            complete = True
        sandbox.deadline = None
        proven = prove(sandbox, picker.cures, picks)
        breaks = {mutation.id: mutation for mutation in map(as_mutation, proven.closed)}
        site = picker.cures.survey.site(table)
        lives = [harmless.new_column(site), arrival(site) if site.rows else None] if site.ordinary else []
        stable = [each for change in lives for each in _stable(sandbox, change, proven.cures)]
        found.append(Starter(tables[table], table, proven.cures, (*breaks.values(), *stable), complete))
    return found


def _stable(sandbox: Sandbox, change: Harmless | None, cures: Sequence[Cure]) -> Iterator[Mutation]:
    if change is None:
        return
    outcome = trial(sandbox, change.sql, [cure.probe for cure in cures], twice=True, watch=True)
    if outcome.status is Status.GREEN and outcome.changed and not outcome.flaky:
        yield Mutation(change.name, change.sql, Expect.PASS, f"{change.sentence}.", harmless=True)
    else:
        yield from _stable(sandbox, change.otherwise, cures)


def spec_ids(tables: Sequence[str]) -> dict[str, str]:
    """`InvoiceLine` is `invoice-line`. Names that would clash, or that leave no letters, get a short hash."""
    spaced = {table: re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", table).lower() for table in tables}
    slugs = {table: "-".join(re.findall(r"[a-z0-9]+", text[:80])) for table, text in spaced.items()}
    clear = [slug for slug in slugs.values() if slug and list(slugs.values()).count(slug) == 1]
    return {table: slug if slug in clear else f"{slug or 'table'}-{digest(table)}" for table, slug in slugs.items()}
