"""Run mutations for one determiner: each only once, and never past the budget."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from gameable._engines.base import Mutant, Obstacle, OutOfTime, Query, Refusal, Rows, Sandbox
from gameable._model.results import Reading, Result, Status
from gameable._model.specs import Probe
from gameable._probes.trial import trial, trial_until_red
from gameable._runner import Log
from gameable._search.case import Case
from gameable._search.claims import Claims
from gameable._search.footprints import Footprint, cost_of, footprint, is_asked
from gameable._search.obstacles import next_drop
from gameable._search.verdicts import Judged
from hypothesis_ddl.faults.fault import Step, render, render_or_empty
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.schema.changes import Drop, Inapplicable

_MOST_DROPS = 12


class Observation(NamedTuple):
    """What the probes made of one mutant."""

    status: Status | None
    """None where the database or the schema rejected the mutation."""
    changed: bool = False
    red: tuple[int, ...] = ()
    asserted: tuple[int, ...] = ()
    """The red probes that the database did not refuse."""
    refusal: Refusal | None = None
    trouble: str = ""

    @property
    def caught(self) -> bool:
        return self.status is Status.RED

    @property
    def survived(self) -> bool:
        return self.status is Status.GREEN and self.changed


class Told(NamedTuple):
    """A mutant as its finding shows it."""

    apply: str
    description: str


Teller = Callable[["Tester", Judged], Told]
Memo = dict[bytes, Observation]
_INAPPLICABLE = Observation(None)


@dataclass
class Tester:
    """Runs mutants for one job of one determiner, and remembers what the probes made of them."""

    sandbox: Sandbox
    case: Case
    survey: Survey
    claims: Claims
    known: Memo
    log: Log
    tell: Teller
    """Gives the SQL and the sentence that a finding shows for a mutant."""
    slips: Sequence[Result] = ()
    """The slips that have been found in the determiner's probes."""
    _last_red: Collection[int] = ()

    def see(self, sql: str, touched: Footprint | None = None) -> Observation:
        """Run a mutant, unless it is known already.

        `touched` is all that the SQL changes, where that is known. Rules that read none of it are not asked.
        """
        if known := self._remembered(sql):
            return known
        self._check_budget()
        seen = self.log.memo[_key(sql)] = self._look(sql, touched)
        if seen.trouble:
            self.log.troubles.append(seen.trouble)
        self._count(sql, seen.status)
        return seen

    def readings(self, sql: str, probes: Sequence[Probe]) -> tuple[Reading, ...]:
        """What other probes than the determiner's make of a mutant. The trace has the first one's answer."""
        self._check_budget()
        outcome = trial(self.sandbox, sql, probes)
        self._count(sql, outcome.readings[0].status if outcome.readings else None)
        return outcome.readings

    def _check_budget(self) -> None:
        deadline = self.sandbox.deadline
        if self.log.mutants == self.log.allowance or (deadline is not None and time.monotonic() > deadline):
            raise OutOfTime

    def _count(self, sql: str, status: Status | None) -> None:
        self.log.mutants += 1
        if self.log.tracing:
            self.log.trace.append((sql, status if status in (Status.GREEN, Status.RED) else "rejected"))

    def run(self, steps: Sequence[Step]) -> Observation:
        try:
            return self.see(self.sql(steps), footprint(self.survey, steps))
        except Inapplicable:
            return _INAPPLICABLE

    def _still_red(self, first: Step, later: Sequence[Step]) -> Observation | None:
        """What was seen of the first step alone, if it turned a probe red that the later steps cannot reach."""
        alone = self._remembered(render_or_empty(self.survey.schema, [first]))
        touched = footprint(self.survey, later)
        if alone is None or touched is None:
            return None
        is_out_of_reach = any(not touched.reaches(self.case.traits[at]) for at in alone.red)
        return alone if is_out_of_reach else None

    def _remembered(self, sql: str) -> Observation | None:
        key = _key(sql)
        return self.known.get(key) or self.log.memo.get(key)

    def possible(self, step: Step) -> bool:
        try:
            return bool(self.sql([step]))
        except Inapplicable:
            return False

    def force(self, step: Step) -> tuple[Step, Observation]:
        """Run one step. Where a constraint refuses it, drop that first."""
        if step.cleared and not self.possible(step):
            step = replace(step, cleared=tuple(drop for drop in step.cleared if isinstance(drop, Drop)))
        (step,), seen = self.force_all([step])
        return step, seen

    def force_all(self, steps: Sequence[Step]) -> tuple[list[Step], Observation]:
        """Run a fault and the masks that follow it. Drop each constraint that refuses one of them."""
        steps = list(steps)
        if steps[1:] and (alone := self._still_red(steps[0], steps[1:])):
            return steps, alone
        seen = self.run(steps)
        refusal = seen.refusal
        for _ in range(_MOST_DROPS):
            if not (refusal and (found := next_drop(self.survey.schema, steps, refusal))):
                break
            position, drop = found
            steps[position] = replace(steps[position], cleared=(*steps[position].cleared, drop))
            seen = self.run(steps)
            # A drop may mean nothing by itself, as with a NOT NULL that the key implies.
            refusal = refusal if seen is _INAPPLICABLE else seen.refusal
        if seen.refusal and seen.refusal.obstacle is Obstacle.FUNCTION:
            self.log.troubles.append(seen.refusal.reason)
            return steps, Observation(None, trouble=seen.refusal.reason)
        return steps, seen

    @property
    def troubled(self) -> bool:
        """Some mutant of this determiner could not be judged."""
        return bool(self.log.troubles) or any(seen.trouble for seen in self.known.values())

    def sql(self, steps: Sequence[Step]) -> str:
        return render(self.survey.schema, steps)

    def damage(self, steps: Sequence[Step]) -> int | None:
        """How many rows or values the first step has damaged once all have run. None where it has no such figure."""
        edit = steps[0].fault.edit
        if edit is None:
            return None
        if not edit.evidence:
            return steps[0].extent.count(edit.population)
        after = f"SELECT * FROM ({edit.evidence}) AS after_fault"
        query = (
            f"SELECT (SELECT count(*) FROM ({after}) AS grown) - (SELECT count(*) FROM _before_fault)"
            if edit.grows
            else f"SELECT count(*) FROM (SELECT * FROM _before_fault EXCEPT {after}) AS lost"
        )
        # Later steps may put other rows under the keys of deleted ones.
        sql = self.sql(steps if edit.verb == "UPDATE" else steps[:1])
        mutant = self.sandbox.attempt(f"CREATE TABLE _before_fault AS {edit.evidence};\n{sql}", [Query(query)])
        reply = mutant.replies[0] if isinstance(mutant, Mutant) else mutant
        if isinstance(reply, Rows) and isinstance(figure := reply.rows[0][0], int):
            return figure
        self.log.troubles.append(f"the damage could not be measured: {getattr(reply, 'reason', '')}")
        return 0

    def _look(self, sql: str, touched: Footprint | None) -> Observation:
        """Run a mutant. The rules are asked last and only until a probe is red, since there may be many."""
        always = [at for at, each in enumerate(self.case.traits) if not each.rule]
        rules = [at for at, each in enumerate(self.case.traits) if each.rule and is_asked(each, touched)]
        # A fault's next mutant most often trips the rule that its last one did.
        rules.sort(key=lambda at: (at not in self._last_red, cost_of(self.case.traits[at])))
        probes = self.case.probes
        outcome = trial_until_red(self.sandbox, sql, [probes[at] for at in always], [probes[at] for at in rules])
        if isinstance(outcome.failure, Refusal):
            return _shared(Observation(None, refusal=outcome.failure))
        if outcome.failure and outcome.failure.obstacle:
            return Observation(None, refusal=Refusal(outcome.reason, outcome.failure.obstacle))
        if outcome.status is Status.CNV:
            return Observation(None if outcome.failure else Status.CNV, trouble=outcome.reason)
        red = [
            (position, each)
            for position, each in zip(always + rules, outcome.readings, strict=False)
            if each.status is Status.RED
        ]
        self._last_red = {position for position, _ in red} or self._last_red
        asserted = tuple(position for position, each in red if not each.refused)
        return _shared(Observation(outcome.status, outcome.changed, tuple(position for position, _ in red), asserted))


def _key(sql: str) -> bytes:
    return hashlib.blake2b(sql.encode("utf-8", "surrogatepass"), digest_size=10).digest()


@lru_cache(maxsize=4096)
def _shared(seen: Observation) -> Observation:
    """One object for all equal observations, which keeps a memo small when it travels between processes."""
    return seen
