"""Says which of the project's determiners would notice an effect."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gameable._engines.base import Sandbox
from gameable._engines.stage import Session
from gameable._model.project import Subject
from gameable._model.results import Reading, Status
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._probes.reading import read_all
from gameable._rehearse.effects import Effect
from gameable._rehearse.statements import words_in
from hypothesis_ddl.rules import Declared

_ROW_EFFECTS = ("rows", "values", "uncopied", "unmoved")


class ProjectProbes:
    """The project's probes. Each fact of a `declared` rule is a probe of its own, so that its red has one cause."""

    def __init__(self, subjects: Sequence[Subject], sandbox: Sandbox, dialect: str) -> None:
        self._sandbox = sandbox
        self._owners: list[str] = []
        self._probes: list[Probe] = []
        for subject in subjects:
            for probe in subject.spec.determiner.probes:
                rule = probe.rule if isinstance(probe, QueryProbe) else None
                parts = [rule_probe(atom, dialect) for atom in rule.atoms()] if isinstance(rule, Declared) else [probe]
                self._probes += parts
                self._owners += [subject.spec.id] * len(parts)

    def __bool__(self) -> bool:
        return bool(self._probes)

    @property
    def texts(self) -> list[str | None]:
        """Each probe's SQL. None for a command, which may read anything."""
        return [probe.query if isinstance(probe, QueryProbe) else None for probe in self._probes]

    def read(self, session: Session) -> Sequence[Reading]:
        return read_all(session, self._probes) if self._probes else ()

    def turned_red(self, session: Session, before: Sequence[Reading]) -> set[int]:
        """By their position, the probes that were green before and are red now."""
        pairs = enumerate(zip(before, self.read(session), strict=True))
        return {at for at, (was, now) in pairs if (was.status, now.status) == (Status.GREEN, Status.RED)}

    def noticing(self, effect: Effect, turned_red: Collection[int]) -> list[str]:
        """The determiners that the effect turns red."""
        return sorted({self._owners[at] for at in turned_red if self._is_about(self._probes[at], effect)})

    def _is_about(self, probe: Probe, effect: Effect) -> bool:
        """Whether a probe looks at what the effect changes."""
        if effect.only_adds:
            return False
        if not isinstance(probe, QueryProbe):
            return True
        name = effect.object.removeprefix(f"{effect.table}.")
        if isinstance(probe.rule, Declared):
            fact = " ".join((*probe.rule.facts, *probe.rule.ddl))
            words = words_in(fact)
            is_named = name == effect.table or name.lower() in words or effect.kind in words
            return probe.rule.table == effect.table and effect.kind not in _ROW_EFFECTS and is_named
        access = self._sandbox.reads(probe.query)
        if access.catalogue or access.audit:
            return effect.table.lower() in probe.query.lower() or name.lower() in probe.query.lower() or access.audit
        reads = any(table == effect.table and name in (table, column) for table, column in access.columns)
        return reads and effect.kind in (*_ROW_EFFECTS, "table", "column", "rename", "type", "view", "collation")
