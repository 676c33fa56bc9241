"""The one operation that the gate and the fuzzer share: try this SQL on that baseline, and say what the probes see."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gameable._engines.base import OpenMutant, Query, Question, Refusal, Reply, Sandbox, Trouble
from gameable._model.results import Reading, Status
from gameable._model.specs import CommandProbe, Probe, QueryProbe
from gameable._probes.reading import question, read, read_all, status_of, why


@dataclass(frozen=True)
class Outcome:
    readings: tuple[Reading, ...] = ()
    failure: Refusal | Trouble | None = None
    """Why the SQL could not be applied."""
    changed: bool = True
    flaky: str = ""
    """Which probe answered differently the second time, and the likely cause."""
    sliced: tuple[tuple[str, int], ...] = ()
    """For a baseline that is a slice: each cut table that its probes read, with its number of rows there."""

    @property
    def status(self) -> Status:
        return Status.CNV if self.failure else status_of(self.readings)

    @property
    def refused(self) -> bool:
        """The database turned the SQL down."""
        return isinstance(self.failure, Refusal)

    @property
    def reason(self) -> str:
        return self.failure.reason if self.failure else why(self.readings)


def confirm(sandbox: Sandbox, probes: Sequence[Probe]) -> Outcome:
    """Evaluate every probe on the baseline, and again unless it is a rule: no rule depends on the order of rows."""
    asked = [*probes, *(probe for probe in probes if isinstance(probe, CommandProbe) or not probe.rule)]
    return _outcome(probes, asked, sandbox.ask(_questions(asked, len(probes))), changed=False)


def trial(
    sandbox: Sandbox,
    sql: str,
    probes: Sequence[Probe],
    *,
    twice: bool = False,
    fresh: bool = False,
    watch: bool = False,
) -> Outcome:
    """Apply the SQL, and evaluate the probes on the mutant.

    With `twice` each query is asked again with unordered rows reversed. Commands are too slow for that.
    """
    asked = [*probes, *_asked_again(probes) * twice]
    mutant = sandbox.attempt(sql, _questions(asked, len(probes)), fresh=fresh, watch=watch)
    if isinstance(mutant, Refusal | Trouble):
        return Outcome(failure=mutant)
    return _outcome(probes, asked, mutant.replies, mutant.changed)


def trial_until_red(
    sandbox: Sandbox, sql: str, probes: Sequence[Probe], more: Sequence[Probe], *, twice: bool = False
) -> Outcome:
    """A watched trial of all `probes`, and then of `more` only until some probe is red."""
    if not more or any(isinstance(probe, CommandProbe) for probe in (*probes, *more)):
        return trial(sandbox, sql, [*probes, *more], twice=twice, watch=True)
    asked, found = [*probes, *_asked_again(probes) * twice], [Outcome()]

    def program(mutant: OpenMutant) -> None:
        mutant.execute(sql)
        outcome = _outcome(probes, asked, mutant.ask(_questions(asked, len(probes))), changed=True)
        for probe in more:
            if outcome.status is not Status.RED:
                outcome = replace(outcome, readings=(*outcome.readings, *read_all(mutant, [probe])))
        found[0] = outcome

    mutant = sandbox.attempt(program, [], watch=True)
    if isinstance(mutant, Refusal | Trouble):
        return Outcome(failure=mutant)
    return replace(found[0], changed=mutant.changed)


def _asked_again(probes: Sequence[Probe]) -> list[Probe]:
    return [probe for probe in probes if isinstance(probe, QueryProbe) and not probe.rule]


def _questions(asked: Sequence[Probe], first: int) -> list[Question]:
    questions = [question(probe) for probe in asked]
    return questions[:first] + [replace(q, reverse=True) if isinstance(q, Query) else q for q in questions[first:]]


def _outcome(probes: Sequence[Probe], asked: Sequence[Probe], replies: Sequence[Reply], changed: bool) -> Outcome:
    readings = list(map(read, probes, replies))
    flaky = ""
    for probe, reply in zip(asked[len(probes) :], replies[len(probes) :], strict=True):
        position, again = probes.index(probe), read(probe, reply)
        first = readings[position]
        if again.status is Status.CNV:
            readings[position] = again
        elif first.status not in (again.status, Status.CNV):
            flaky = flaky or explain_flip(probe, first, again)
    return Outcome(tuple(readings), changed=changed, flaky=flaky)


_CONCATENATES = re.compile(r"\b(group_concat|string_agg|json_group_\w+|jsonb?_agg|array_agg)\s*\(", re.IGNORECASE)


def explain_flip(probe: Probe, first: Reading, again: Reading) -> str:
    def said(reading: Reading) -> str:
        return f"{reading.status} ({reading.seen or reading.reason})"

    return f"{first.label}: {said(first)}, then {said(again)}. Likely cause: {_cause(probe, first)}"


def _cause(probe: Probe, first: Reading) -> str:
    from gameable.determinism._results import Hazard
    from gameable.determinism._sql import scan_sql

    if isinstance(probe, CommandProbe):
        return "the command depends on something besides the database."
    hits = scan_sql(probe.query)
    if random := next((hit for hit in hits if hit.kind is Hazard.RANDOMNESS), None):
        return f"it calls {random.token}. Check every row, not a sample."
    if cut := next((hit for hit in hits if hit.kind is Hazard.UNORDERED), None):
        return f"{cut.token}. Add an ORDER BY."
    if aggregate := _CONCATENATES.search(probe.query):
        return f"{aggregate[1]} joins rows in no fixed order. Give it an ORDER BY."
    if first.warning:
        return "only the first of several unordered rows is checked. Add an ORDER BY, or `each_row: true`."
    return "it depends on the order of rows, as a bare column beside an aggregate or a tie does. Add an ORDER BY."
