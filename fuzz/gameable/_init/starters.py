"""A starter determiner for one table: the rules that it obeys, each with one mutation that shows it going red."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gameable._engines.base import Query, Rows
from gameable._model.results import Cure, Status
from gameable._model.suites import Expect, Mutation
from gameable._probes.trial import trial
from gameable._runner import OpenBaseline
from gameable._search import Settings, as_cure, digest, learner_of, member_id, sentence, shown_by
from hypothesis_ddl.faults.harmless import new_column


@dataclass(frozen=True)
class Starter:
    id: str
    table: str
    cures: tuple[Cure, ...]
    mutations: tuple[Mutation, ...]
    """One for each cure, in the same order, and then the harmless ones."""
    seed: str = ""
    """For its suite, where the project has none."""


def starter(opened: OpenBaseline, table: str, id: str, settings: Settings, guesses: bool) -> Starter:
    """Without `guesses` every rule rests on the schema, as it must where the rows are made up."""
    learner, cures, mutations = learner_of(opened, settings), [], dict[str, Mutation]()
    for learned in learner.obeyed(table):
        if (guesses or not learned.evidence) and (shown := shown_by(opened, learned)):
            fault, sql = shown
            name = member_id(fault) + f"-{digest(sql)}" * (member_id(fault) in mutations)
            cures.append(as_cure(learned, opened.schema.dialect))
            mutations[name] = Mutation(name, sql, Expect.FAIL, f"{sentence(fault.sentence, table)}.")
    site = learner.data.site(table)
    if cures and site.ordinary:
        change = new_column(site)
        if trial(opened.sandbox, change.sql, [cure.probe for cure in cures]).status is Status.GREEN:
            mutations[change.name] = Mutation(
                change.name, change.sql, Expect.PASS, f"{change.sentence}.", harmless=True
            )
    return Starter(id, table, tuple(cures), tuple(mutations.values()))


def by_stake(opened: OpenBaseline, names: Sequence[str]) -> dict[str, int]:
    """Each table's rows, those with the most at stake first: many rows, and many tables that point at them."""
    tables = [table for table in opened.schema.tables if table.name in names]
    replies = opened.sandbox.ask([Query(f"SELECT count(*) FROM {table.ref}") for table in tables])
    counts = (reply.rows[0][0] if isinstance(reply, Rows) else 0 for reply in replies)
    rows = {table.name: n if isinstance(n, int) else 0 for table, n in zip(tables, counts, strict=True)}
    children = Counter(key.parent for table in opened.schema.tables for key in table.foreign_keys)
    return dict(sorted(rows.items(), key=lambda item: -item[1] * (1 + children[item[0]])))


def spec_ids(tables: Sequence[str]) -> dict[str, str]:
    """`InvoiceLine` is `invoice-line`. Names that would clash, or that leave no letters, get a short hash."""
    spaced = {table: re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", table).lower() for table in tables}
    slugs = {table: "-".join(re.findall(r"[a-z0-9]+", text[:80])) for table, text in spaced.items()}
    clear = [slug for slug in slugs.values() if slug and list(slugs.values()).count(slug) == 1]
    return {table: slug if slug in clear else f"{slug or 'table'}-{digest(table)}" for table, slug in slugs.items()}
