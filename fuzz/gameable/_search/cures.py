"""Find the rule that catches a witness. Nothing here counts as a mutant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from gameable._engines.base import Mutant, OpenMutant, OutOfTime, Query, Rows, Sandbox
from gameable._model.results import Cure
from gameable._search.case import Case
from gameable._search.learning import as_cure
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.learning import Learned, Learner, asked
from hypothesis_ddl.rules import Rule, merged


class Cures:
    """Picks the rules that cure one determiner's findings on one baseline."""

    def __init__(self, sandbox: Sandbox, learner: Learner, case: Case, taken: Sequence[Rule] = ()) -> None:
        """`taken` are the project's rules. No cure repeats one of them, or says the same with another threshold."""
        self._sandbox, self._learner, self._case = sandbox, learner, case
        self._data = learner.data
        own = (each.rule for each in case.traits if each.rule)
        self._taken = {atom.sentence if not atom.parts else atom for rule in (*taken, *own) for atom in rule.atoms()}
        self._steady: dict[Rule, bool] = {}

    def suggest(self, sql: str, faults: Sequence[Fault]) -> Cure | None:
        """A cure for the witness of the first fault. The end of the budget costs only the cure, not the finding."""
        with suppress(OutOfTime):
            if learned := self.catching(sql, faults[:1]):
                alike = [
                    each.rule for fault in faults[1:] for each in self._for(fault) if each.columns == fault.columns
                ]
                alike = [rule for rule in alike if len(merged([learned.rule, rule])) == 1 and self._sound(rule)]
                (rule,) = merged([learned.rule, *alike])
                return as_cure(replace(learned, rule=rule), self._data.schema.dialect)
            return self._floor_of_whole(faults[0])
        return None

    def _floor_of_whole(self, fault: Fault) -> Cure | None:
        """For rows lost from a slice, a floor that fits the whole table. It is proved there, with the witness."""
        rows = self._case.whole_rows.get(fault.table)
        if not rows or not fault.edit or fault.edit.verb != "DELETE" or self._case.harmless:
            return None
        floors = asked.floor(self._data, self._data.site(fault.table), self._case.hints, rows)
        return next((as_cure(each, self._data.schema.dialect) for each in floors if self._is_new(each.rule)), None)

    def catching(self, sql: str, faults: Sequence[Fault]) -> Learned | None:
        """The best sound rule that is red on the mutant which these faults make."""
        return self._first_red(sql, [each for fault in faults for each in self._for(fault)])

    def catching_any(self, sql: str) -> Learned | None:
        """As `catching`, for SQL that is no known fault."""
        written = {table for table, _ in self._sandbox.writes(sql).columns}
        tables = [table for table in self._case.scope if table in written]
        rows = [each for table in tables for each in self._learner.candidates(table, self._case.hints)]
        return self._first_red(sql, rows + [each for table in tables for each in self._learner.declared(table)])

    def _for(self, fault: Fault) -> Iterator[Learned]:
        """The rules that might catch a fault, the likeliest first."""
        parts = {fault.part, *fault.columns}
        declared = sorted(self._learner.declared(fault.table), key=lambda each: parts.isdisjoint(each.columns))
        if fault.edit is None:
            yield from declared
        candidates = self._learner.candidates(fault.table, self._case.hints)
        if fault.edit and fault.edit.verb == "UPDATE" and fault.edit.table.name == fault.table:
            written = set(fault.edit.written)
            candidates = [each for each in candidates if not each.columns or written.intersection(each.columns)]

        def rank(each: Learned) -> tuple[bool, bool]:
            own = any((other.operator, other.sentence) == (fault.operator, fault.sentence) for other in each.faults)
            return not own, each.aspect is not fault.aspect

        yield from sorted(candidates, key=rank)
        if fault.edit:
            yield from declared

    def _first_red(self, sql: str, candidates: Sequence[Learned]) -> Learned | None:
        """The first sound rule that is red on the mutant. Soundness costs queries, so it is checked last."""
        waiting = [
            each for each in dict.fromkeys(candidates) if self._is_new(each.rule) and self._steady.get(each.rule, True)
        ]
        while waiting:
            at = self._position_of_red(sql, [each.rule for each in waiting])
            if at is None:
                return None
            if self._sound(waiting[at].rule):
                return waiting[at]
            waiting = waiting[at + 1 :]
        return None

    def _position_of_red(self, sql: str, rules: Sequence[Rule]) -> int | None:
        """The position of the first rule that is red on the mutant. One whose query is refused does not count."""
        found: list[int] = []

        def program(mutant: OpenMutant) -> None:
            found.clear()
            mutant.execute(sql)
            for at, rule in enumerate(rules):
                (reply,) = mutant.ask([Query(rule.sql(self._data.dialect), limit=1)])
                if isinstance(reply, Rows) and reply.rows:
                    found.append(at)
                    return

        return found[0] if isinstance(self._sandbox.attempt(program, []), Mutant) and found else None

    def _is_new(self, rule: Rule) -> bool:
        return (rule if rule.parts else rule.sentence) not in self._taken

    def _sound(self, rule: Rule) -> bool:
        """Whether the rule is green on the baseline and on the curated harmless mutations."""
        if rule not in self._steady:
            query = [Query(rule.sql(self._data.dialect), limit=1)]
            mutants = (self._sandbox.attempt(sql, query) for sql in self._case.harmless)
            answers = (mutant.replies[0] for mutant in mutants if isinstance(mutant, Mutant))
            self._steady[rule] = self._data.holds(rule) and all(
                isinstance(each, Rows) and not each.rows for each in answers
            )
        return self._steady[rule]
