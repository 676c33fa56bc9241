"""Accept an alarm: find the learned rules that are red on the real database, and what should take their place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from gameable._engines.base import Database, Query, Rows, Target
from gameable._model.authorship import Author
from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.results import Reading, Status
from gameable._model.specs import Probe, QueryProbe, Spec, rule_probe
from gameable._probes.reading import read_all
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.rules import Declared, Rule
from hypothesis_ddl.rules.loosening import loosened


@dataclass
class Acceptance:
    """What accepting its alarms does to one spec."""

    reason: str = ""
    looser: dict[Rule, list[Rule]] = field(default_factory=dict)
    """For each red rule, those that take its place. There may be none."""
    remarks: dict[Rule, str] = field(default_factory=dict)
    """The comment to write above each."""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def checked_reason(reason: str) -> str:
    """The reason on one line, as a comment needs it."""
    words = "".join(each if each.isprintable() else " " for each in reason).split()
    if not words:
        raise InputError(Problem("`--accept` needs a reason.", 'Say why the alarm was fine, as in "a public holiday".'))
    return " ".join(words)


def accept_alarms(spec: Spec, target: Target, reason: str) -> Acceptance:
    """Ask the database that `run` reads, and all of it: a seed or a slice would not show the alarm."""
    found = Acceptance(reason)
    probes = [probe for probe in spec.determiner.probes if isinstance(probe, QueryProbe)]
    if not probes:
        return found
    with target.live(spec.determiner.db) as database:

        def holds(rule: Rule) -> bool:
            return _answered(database, rule_probe(rule, target.dialect)).status is Status.GREEN

        for probe in probes:
            reading = _answered(database, probe)
            if reading.status is Status.GREEN:
                continue
            if probe.rule is None or probe.author is not Author.GAMEABLE:
                found.problems.append(left_red(spec, probe, reading, "A person wrote it, so change it by hand."))
            elif reading.refused and fits_schema(database, probe):
                found.problems.append(left_red(spec, probe, reading, "Mend the rows that make its query fail."))
            # What a change of the schema has outdated is mended as in any refresh.
            elif not reading.refused and not isinstance(probe.rule, Declared):
                today = _today(database, target.dialect)
                looser = found.looser[probe.rule] = loosened(probe.rule, holds, today)
                gone = "" if looser else f" No longer checked: {probe.rule.sentence}."
                found.remarks[probe.rule] = checked_reason(f"Accepted on {today}: {reason.rstrip('.')}.{gone}")
                found.notes.append(f"  {spec.id}: {probe.rule.sentence}: {_difference(probe.rule, looser)}.")
    return found


def left_red(spec: Spec, probe: Probe, reading: Reading, advice: str) -> Problem:
    message = f"{spec.id}: `{probe.label or 'its query'}` is red, and is left as it is: {reading.reason}"
    return Problem(message, advice, probe.location or spec.location)


def fits_schema(database: Database, probe: QueryProbe) -> bool:
    """Whether the database takes a rule's query when it need read no row. If so, only rows can have made it fail."""
    unrun = QueryProbe(f"SELECT (SELECT count(*) FROM ({probe.query}\n) AS _rule) LIMIT 0", no_rows=True)
    return not _answered(database, unrun).refused


def verified_readings(database: Database, probes: Sequence[Probe]) -> tuple[Reading, ...]:
    """Raises CouldNotVerify unless each probe is green or red."""
    readings = read_all(database, probes)
    if unanswered := next((each for each in readings if each.status is Status.CNV), None):
        raise CouldNotVerify(f"{unanswered.label}: {unanswered.reason}")
    return readings


def _answered(database: Database, probe: QueryProbe) -> Reading:
    (reading,) = verified_readings(database, [probe])
    return reading


def _today(database: Database, dialect: str) -> date:
    spelling = dialect_named(dialect)
    (reply,) = database.ask([Query(f"SELECT {spelling.local(spelling.now)}")])
    if not isinstance(reply, Rows):
        raise CouldNotVerify("The database did not tell its time.")
    return datetime.fromtimestamp(float(str(reply.rows[0][0])), UTC).date()


def _difference(old: Rule, new: list[Rule]) -> str:
    """`at_least 66% becomes 46%`, for each key in which the loosest of the new rules differs."""
    if not new:
        return "removed, as no limit fits"
    before, after = old.to_keys(), new[-1].to_keys()
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    # Where a part of the rule was split off, its list says only which part that is.
    named = [key for key in changed if key not in old.parts] or changed
    return ", ".join(f"{key} {_shown(before, key)} becomes {_shown(after, key)}" for key in named)


def _shown(keys: Mapping[str, object], key: str) -> str:
    value = keys.get(key, "unset")
    return f"[{', '.join(value)}]" if isinstance(value, list) else str(value)
