"""Learn a baseline's rules through its sandbox, and show that each goes red on its fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gameable._engines.base import Mutant, OpenMutant, Row, Rows, Trouble
from gameable._model.errors import CouldNotVerify, InputError, Problem, nearest
from gameable._model.project import Config
from gameable._model.results import Cure, Status
from gameable._model.specs import rule_probe
from gameable._probes.reading import read_all
from gameable._runner import OpenBaseline
from gameable._search.obstacles import next_drop
from hypothesis_ddl.faults.fault import Fault, Step, render
from hypothesis_ddl.learning import Data, Learned, Learner
from hypothesis_ddl.profile.clocks import UnusableClock
from hypothesis_ddl.rules.timeline import read_clock
from hypothesis_ddl.schema.changes import Drop, Inapplicable
from hypothesis_ddl.schema.model import Schema, Trigger


@dataclass(frozen=True)
class RuleSettings:
    """What the configuration says about rules."""

    tolerance: int
    clocks: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, config: Config) -> RuleSettings:
        return cls(config.tolerance, config.clocks)


def learner_of(opened: OpenBaseline, settings: RuleSettings) -> Learner:
    """The one learner of this baseline in this process, so that nothing is measured twice."""
    if settings not in opened.kept:
        _check_clocks(opened.schema, settings)
        query = partial(studied_rows, opened)

        def share(question: str, work: Callable[[], list[Learned]]) -> list[Learned]:
            return opened.share(f"{settings} {question}", work)

        data = Data(opened.schema, query, settings.tolerance, dict(settings.clocks), opened.profiles, share)
        _check_clock_values(data)
        opened.kept[settings] = Learner(data)
    learner: Learner = opened.kept[settings]
    return learner


def as_cure(learned: Learned, dialect: str) -> Cure:
    rule = learned.rule
    return Cure(rule_probe(rule, dialect), bool(learned.evidence), rule.scans, learned.evidence, learned.plot)


def shown_by(
    opened: OpenBaseline, learned: Learned, look: Callable[[OpenMutant, Fault], None] = lambda *_: None
) -> tuple[Fault, str] | None:
    """The first of its faults on which the rule is red, with the SQL. `look` may ask more of that mutant.

    None where constraints refuse them all: the schema enforces such a rule, and `declared` watches the schema.
    """
    schema, probe = opened.schema, rule_probe(learned.rule, opened.schema.dialect)
    is_red = False

    def program(fault: Fault, sql: str, mutant: OpenMutant) -> None:
        nonlocal is_red
        mutant.execute(sql)
        (reading,) = read_all(mutant, [probe])
        is_red = reading.status is Status.RED and not reading.refused
        if is_red:
            look(mutant, fault)

    for fault in learned.faults:
        step = Step.of(fault)
        while sql := _sql(schema, step):
            outcome = opened.sandbox.attempt(partial(program, fault, sql), [])
            if isinstance(outcome, Mutant):
                if is_red:
                    return fault, sql
                break
            if isinstance(outcome, Trouble) and not outcome.obstacle:
                raise CouldNotVerify(outcome.reason)
            found = next_drop(schema, [step], outcome)
            if not found or not (isinstance(found[1], Drop) and isinstance(found[1].target, Trigger)):
                break
            step = replace(step, cleared=(*step.cleared, found[1]))
    return None


def _sql(schema: Schema, step: Step) -> str:
    try:
        return render(schema, [step])
    except Inapplicable:
        return ""


def studied_rows(opened: OpenBaseline, query: str) -> Sequence[Row] | None:
    """The rows of a query on the baseline, or None where the database refuses it."""
    reply = opened.reply(query)
    if isinstance(reply, Trouble):
        raise CouldNotVerify(f"The rows could not be studied: {reply.reason}")
    return reply.rows if isinstance(reply, Rows) else None


def _check_clocks(schema: Schema, settings: RuleSettings) -> None:
    known = [f"{table.name}.{column.name}".lower() for table in schema.tables for column in table.columns]
    for table, text in settings.clocks:
        if (name := f"{table}.{read_clock(text)[0]}".lower()) not in known:
            advice = (
                f"Did you mean `{near}`?" if (near := nearest(name, known)) else "Name a table, and one of its columns."
            )
            raise InputError(Problem(f"The setting `clocks` names `{name}`, which the baseline does not have.", advice))


def _check_clock_values(data: Data) -> None:
    named = {table.lower(): text for table, text in data.clocks.items()}
    for table in (table for table in data.schema.tables if table.name.lower() in named):
        column, every = read_clock(named[table.name.lower()])
        try:
            clock = data.site(table.name).clock
            if every and clock and clock.profile.filled and not clock.profile.stamp:
                raise UnusableClock("`every` needs a column of times")
        except UnusableClock as error:
            message = f"The setting `clocks` names `{table.name}.{column}`, which cannot be a clock: {error}."
            advice = "Name a column of times or of load ids, or remove the entry."
            raise InputError(Problem(message, advice)) from None
