"""One rehearsal on one copy: add some rows, migrate, compare, and see which determiners go red."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Database, OpenMutant, Query, Refusal, Rejected, Reply, Rows, Sandbox, Trouble
from gameable._model.errors import CouldNotVerify, listed
from gameable._model.project import Subject
from gameable._model.results import Reading, Result, Status, Verdict
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._probes.reading import read_all
from gameable._rehearse.intent import Intent
from gameable._rehearse.migrations import Actions, Migration
from gameable._rehearse.structure import Consequence, SchemaComparison, effect
from gameable._rehearse.values import row_effects, sample
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.rules import Declared
from hypothesis_ddl.schema.model import Schema, Storage

COMPARED_ROWS = 100_000
"""Of a larger table all rows are counted, and the values of only so many are compared."""
_ROW_EFFECTS = ("rows", "values")


@dataclass
class Rehearsed:
    """What one run of a migration did."""

    valid: bool = False
    """The added rows were accepted."""
    failure: str = ""
    cause: str = ""
    """The same for all failures of one origin, whichever rows provoke them."""
    steps: Actions = field(default_factory=list)
    effects: list[Consequence] = field(default_factory=list)
    turned_red: dict[int, Reading] = field(default_factory=dict)
    """By their position, the probes that were green before and are red now."""

    @property
    def losses(self) -> list[Consequence]:
        return [each for each in self.effects if each.verdict is Verdict.LOST]


class Rehearsal:
    """Runs migrations on one sandbox, and counts the runs."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox, self.schema = sandbox, sandbox.schema()
        self.runs = 0
        self._comparisons: dict[str, tuple[Intent, SchemaComparison]] = {}

    def run(
        self,
        migration: Migration,
        rows: str = "",
        *,
        only: Collection[str] | None = None,
        limit: int = COMPARED_ROWS,
        probes: Sequence[Probe] = (),
    ) -> Rehearsed:
        """Add `rows`, migrate, and compare up to `limit` rows of each table. Trouble raises CouldNotVerify.

        With `only`, just the rows of those tables are compared, and the schema is taken to end as it did before.
        """
        done = [Rehearsed()]
        tables = [t for t in self.schema.tables if not is_bookkeeping(t.name) and t.storage is not Storage.VIRTUAL]
        tables = [table for table in tables if only is None or table.name in only]

        def program(mutant: OpenMutant) -> None:
            found = done[0] = Rehearsed()
            mutant.execute(rows)
            found.valid = True
            before = {table.name: sample(mutant, table, limit) for table in tables}
            readings, views = read_all(mutant, probes), {} if only else _open_views(mutant, self.schema)
            migration.run(mutant, found.steps)
            try:
                intent, comparison = self._compare_schemas(migration, mutant, found.steps, again=only is None)
            except CouldNotVerify as error:
                raise Rejected(Trouble(str(error))) from None
            if only is None:
                found.effects += comparison.effects()
                for name in _broken_views(mutant, comparison.after, views):
                    found.effects.append(effect(False, "view", name, name, f"The view {name} can no longer be read."))
            for name, old in before.items():
                if pair := comparison.pairs.get(name):
                    found.effects += row_effects(pair, old, sample(mutant, pair.new, limit), self.schema, intent)
            for at, (was, now) in enumerate(zip(readings, read_all(mutant, probes), strict=True)):
                if (was.status, now.status) == (Status.GREEN, Status.RED):
                    found.turned_red[at] = now

        self.runs += 1
        result = self.sandbox.attempt(program, (), fresh=migration.sql is None or only is None)
        if isinstance(result, Refusal) and done[0].valid:
            if result.by_sandbox:
                cure = "That does not mean that it fails on the real database. Rehearse it without that statement."
                raise CouldNotVerify(f"The migration could not be rehearsed: {result.reason.rstrip('.')}. {cure}")
            done[0].failure, done[0].cause = result.reason, result.cause
        if isinstance(result, Trouble) and (done[0].valid or not result.obstacle):
            raise CouldNotVerify(f"The migration could not be rehearsed: {result.reason}")
        return done[0]

    def _compare_schemas(
        self, migration: Migration, mutant: OpenMutant, steps: Actions, *, again: bool
    ) -> tuple[Intent, SchemaComparison]:
        """The intent of these steps, and the schemas compared in its light. Code may take other steps on other rows."""
        key = repr(steps)
        if again or key not in self._comparisons:
            intent = Intent(self.schema, None if migration.opaque else steps)
            self._comparisons[key] = intent, SchemaComparison(self.schema, mutant.schema(), intent)
        return self._comparisons[key]


def _open_views(database: Database, schema: Schema) -> dict[str, Reply]:
    replies = database.ask([Query(f"SELECT * FROM {view.ref} LIMIT 0") for view in schema.views])
    return {view.name: reply for view, reply in zip(schema.views, replies, strict=True)}


def _broken_views(database: Database, schema: Schema, before: Mapping[str, Reply]) -> list[str]:
    """The views that could be read `before`, and are refused now."""
    now = {name: reply for name, reply in _open_views(database, schema).items() if isinstance(before.get(name), Rows)}
    for name, reply in now.items():
        if isinstance(reply, Trouble):
            raise Rejected(Trouble(f"could not read {name}: {reply.reason}"))
    return sorted(name for name, reply in now.items() if isinstance(reply, Refusal))


class ProjectProbes:
    """The project's probes. Each fact of a `declared` rule is a probe of its own, so that its red has one cause."""

    def __init__(self, subjects: Sequence[Subject], dialect: str) -> None:
        self._owners: list[str] = []
        self.all: list[Probe] = []
        for subject in subjects:
            for probe in subject.spec.determiner.probes:
                rule = probe.rule if isinstance(probe, QueryProbe) else None
                parts = [rule_probe(atom, dialect) for atom in rule.atoms()] if isinstance(rule, Declared) else [probe]
                self.all += parts
                self._owners += [subject.spec.id] * len(parts)

    def result(self, rehearsal: Rehearsal, effect: Consequence, seen: Rehearsed) -> Result:
        """The effect as a result, which names the determiners that it turns red."""
        red = sorted({self._owners[at] for at in seen.turned_red if _is_about(rehearsal, self.all[at], effect)})
        result = Result(
            effect.id, effect.verdict, description=effect.sentence, table=effect.table, object=effect.object
        )
        if effect.verdict is Verdict.INTENDED:
            reason = f"It turns {listed(red)} red: mend that, or run `gameable refresh` afterwards." if red else ""
        else:
            reason = f"{listed(red)} would notice." if red else "No determiner would notice."
        return replace(result, reason=reason, caught_elsewhere=tuple(red))


def _is_about(rehearsal: Rehearsal, probe: Probe, effect: Consequence) -> bool:
    """Whether a probe that has turned red looks at what the effect changes."""
    if effect.kind.startswith("new-"):
        return False
    if not isinstance(probe, QueryProbe):
        return True
    name = effect.object.removeprefix(f"{effect.table}.")
    if isinstance(probe.rule, Declared):
        fact = " ".join((*probe.rule.facts, *probe.rule.ddl))
        words = set(re.findall(r"\w+", fact.lower()))
        is_named = name == effect.table or name.lower() in words or effect.kind in words
        return probe.rule.table == effect.table and effect.kind not in _ROW_EFFECTS and is_named
    access = rehearsal.sandbox.reads(probe.query)
    if access.catalogue or access.audit:
        return effect.table.lower() in probe.query.lower() or name.lower() in probe.query.lower() or access.audit
    reads = any(table == effect.table and name in (table, column) for table, column in access.columns)
    return reads and effect.kind in (*_ROW_EFFECTS, "table", "column", "rename", "type", "view", "collation")
