"""Looks for valid rows on which a migration fails or loses data, although today's rows pass.

All cases are tried in one run, which is all that a sound migration needs. Where that shows a harm, they are halved
until the harmful one is alone, and its traits are halved in turn. The real migration confirms each witness.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.migrations import Failure, Migration, Way
from gameable._rehearse.rehearsal import Rehearsal, Run
from gameable._rehearse.statements import Statement
from gameable._rehearse.suspects import Suspects
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.rules.base import in_words
from hypothesis_ddl.schema.model import Schema
from hypothesis_ddl.valid_rows.cases import Case, How
from hypothesis_ddl.valid_rows.domains import ValueKind

_FEW_TRAITS = 4
_PARSABLE = ("1", "{}")
"""Texts that code can read as a number or as JSON, which it cannot do with our made-up words."""

T = TypeVar("T")


@dataclass(frozen=True)
class Witness:
    effect: Effect
    run: Run


class Search:
    def __init__(
        self, rehearsal: Rehearsal, migration: Migration, change: Change, suspects: Suspects, known: set[str]
    ) -> None:
        """`known` are the ids of the losses that today's rows show."""
        self._rehearsal, self._migration, self._change = rehearsal, migration, change
        self._suspects, self._writer = suspects, suspects.writer
        self._known = set(known)
        """The ids of the losses and the causes of the failures that have been reported, or have proved false."""
        self._failing: list[Case] = []
        self._skipped: list[Statement] = []
        """The statements that fail on any row. They are left out, so that they hide no later one."""
        self._inserts: dict[Case, list[str]] = {}
        self._firsts: dict[Case, int] = {}
        """The number of each case's first row."""
        self._real_runs: dict[Case, Run] = {}
        self._parsed: set[str] = set()
        """The tables whose text the migration's code parses. That it fails on other text has been reported."""
        self._rows_written = 0
        self._filled: dict[str, bool] = {}
        self._way: Way = migration.up
        self._is_quick = False
        self.witnesses: list[Witness] = []
        self.unreadable: dict[str, str] = {}
        """The empty tables whose made-up text the migration's code cannot read, each with its error."""

    def can_fill(self, table: str) -> bool:
        """Whether the table takes some row of ours. It finds a base for the table, and for its parents first."""
        if table not in self._filled:
            self._filled[table] = False
            for link in self._writer.links(table):
                self.can_fill(link.parent)
            self._filled[table] = self._find_base(table)
        return self._filled[table]

    def _find_base(self, table: str) -> bool:
        tried = set()
        for guess in self._writer.guesses(table, self._suspects.known_values(table)):
            self._writer.bases[table] = guess
            inserts = tuple(self._writer.write(Case(table)))
            if inserts not in tried and not self._rehearsal.pristine.objection(inserts):
                return True
            tried.add(inserts)
        del self._writer.bases[table]
        return False

    def valid(self, cases: Sequence[Case]) -> list[Case]:
        """The cases whose rows the old schema accepts. One with many traits is split until its parts are."""
        if not cases or self._accepts(cases):
            return list(cases)
        if len(cases) > 1:
            # Two cases may be split into equal parts, whose rows would collide.
            return list(dict.fromkeys(case for half in _halves(cases) for case in self.valid(half)))
        (case,) = cases
        if len(case.traits) > _FEW_TRAITS:
            return self.valid([replace(case, traits=tuple(half)) for half in _halves(case.traits)])
        # A value that a filter asks of a link may be one that a parent has already.
        return self.valid([replace(case, new_parents=False)]) if case.new_parents and case.traits else []

    def _accepts(self, cases: Sequence[Case]) -> bool:
        breaks_keys = [case for case in cases if any(link.is_declared for link in case.orphans)]
        if breaks_keys and len(breaks_keys) < len(cases):
            return False
        return not self._rehearsal.pristine.objection(self.rows(cases), foreign_keys=not breaks_keys)

    def rows(self, cases: Sequence[Case]) -> list[str]:
        for case in cases:
            if case not in self._inserts:
                self._firsts[case] = self._rows_written
                self._inserts[case] = self._writer.write(case, self._rows_written)
                self._rows_written += len(self._inserts[case]) + len(case.orphans)
        return [insert for case in cases for insert in self._inserts[case]]

    def ordinary_rows(self, tables: Sequence[str]) -> list[str]:
        """An ordinary row for each table, with the sequences moved past their ids as a real insert leaves them."""
        schema = self._rehearsal.schema
        inserts = self.rows([Case(table) for table in tables])
        filled = (table for table in schema.tables if table.name in self._filled)
        return [*inserts, *(sql for table in filled for sql in dialect_named(schema.dialect).after_insert(table))]

    def hunt(self, way: Way, cases: Sequence[Case]) -> None:
        """Try the cases on the migration itself, or on statements that do the same."""
        if not cases:
            return
        self._way, self._is_quick = way, False
        if not callable(way):
            # The control: with no row added, a run that only pretends to commit must end as the real one did.
            self._is_quick = not self._rehearsal.run(None, way, (), is_quick=True).failure
        # It is no loss that an orphan is left behind, so those are tried apart, and only for failures.
        self._bisect([case for case in cases if not case.orphans])
        self._bisect([case for case in cases if case.orphans])

    def _try(self, cases: Sequence[Case]) -> Run:
        change = None if any(case.orphans for case in cases) else self._change
        skip = () if callable(self._way) else self._skipped
        run = self._rehearsal.run(change, self._way, self.rows(cases), is_quick=self._is_quick, skip=skip)
        if run.failure and self._is_aftermath(run.failure):
            run.played.failure = None
        if len(cases) == 1 and callable(self._way):
            self._real_runs[cases[0]] = run
        return run

    def _is_aftermath(self, failure: Failure) -> bool:
        """Whether a failure may come only from our leaving out an earlier statement."""
        if not self._skipped or callable(self._way):
            return False
        return shares_a_column(failure, self._skipped, column_names(self._change.before, self._change.after))

    def _leave_out(self, statement: Statement) -> None:
        """Go on without a statement, and without those that cannot run without it."""
        failed: Statement | None = statement
        while failed and failed not in self._skipped:
            self._skipped.append(failed)
            failure = self._rehearsal.run(None, self._way, (), is_quick=self._is_quick, skip=self._skipped).failure
            failed = failure.statement if failure else None

    def _bisect(self, cases: Sequence[Case]) -> None:
        waiting = [cases]
        while waiting:
            batch = [case for case in waiting.pop() if not self._is_known_to_fail(case)]
            if not batch:
                continue
            run = self._try(batch)
            # A failure that is known may hide one that is not.
            if run.is_valid and not run.failure and not self._new_losses(run):
                continue
            if len(batch) > 1:
                waiting += reversed(self._parts(batch))
                continue
            found = len(self.witnesses)
            again = self._examine(batch[0], run)
            waiting.append(again)
            # That may have been the only harm, which one run of all the rest will show.
            if len(self.witnesses) > found:
                waiting = [[case for batch in reversed(waiting) for case in batch]]

    def _parts(self, batch: Sequence[Case]) -> tuple[Sequence[Case], Sequence[Case]]:
        """Two halves. But code mostly fails on the ordinary rows, and is slow to run, so for it those go first."""
        plain = [case for case in batch if not case.traits]
        if callable(self._way) and 0 < len(plain) < len(batch):
            return plain, [case for case in batch if case.traits]
        return _halves(batch)

    def _new_losses(self, run: Run) -> list[Effect]:
        todays = self._suspects.writer
        # Where the table has rows, they have said whether a dropped column is filled.
        shown = (each for each in run.losses if each.kind != "unmoved" or todays.is_empty(each.table))
        return [effect for effect in shown if effect.id not in self._known]

    def _is_known_to_fail(self, case: Case) -> bool:
        if case.table in self._parsed and callable(self._way) and self._suspects.has_odd_text(case):
            return True
        for known in (known for known in self._failing if known.table == case.table):
            has_its_traits = set(known.traits) <= set(case.traits)
            # A case with many traits may do another harm too, but each run of a program takes seconds.
            if has_its_traits and (not known.traits or len(case.traits) <= _FEW_TRAITS):
                return True
            if callable(self._way) and known.traits and _columns(known) == _columns(case) and not known.is_unlikely:
                return True
        return False

    def _examine(self, case: Case, run: Run) -> list[Case]:
        """Shrink a harmful case and report it. Returns what is left of it to try, which may do another harm."""
        if run.failure:
            cause = _cause(run.failure)
            small = self._shrunk(case, lambda tried: bool(tried.failure) and _cause(tried.failure) == cause)
            if not self._blames_our_text(small):
                self._report_failure(small, run.failure)
        elif losses := self._new_losses(run):

            def loses_it(tried: Run) -> bool:
                return any(each.id == losses[0].id for each in tried.losses)

            # The row that is harmed may have been written only as another's parent.
            own = Case(losses[0].table, tuple(trait for trait in case.traits if trait.table == losses[0].table))
            is_parent = own.table != case.table and self._filled.get(own.table) and self._accepts([own])
            small = self._shrunk(own if is_parent and loses_it(self._try([own])) else case, loses_it)
            self._report_losses(small, losses[0])
            return [case]
        else:
            return []
        rest = tuple(trait for trait in case.traits if trait not in small.traits)
        return [replace(case, traits=rest)] if len(case.traits) > max(len(rest), _FEW_TRAITS) else []

    def _blames_our_text(self, case: Case) -> bool:
        """Whether code fails only on the words that we made up for the case's ordinary columns. If so, report that.

        The same rows are run with other text there. A fault of the code itself gives the same error again.
        """
        run = self._real_runs.get(case)
        failure = run.failure if run else None
        if run is None or failure is None or failure.cause is not None:
            return False
        bases, is_to_blame, is_readable = self._writer.bases, False, False
        for text in _PARSABLE:
            self._writer.bases = {table: {**self._respelled(table, text), **base} for table, base in bases.items()}
            rows = self._writer.write(case, self._firsts[case])
            other = self._rehearsal.run(None, self._way, rows, is_quick=False) if rows != self.rows([case]) else run
            is_readable = other.is_valid and not other.failure
            is_to_blame |= other.is_valid and _last_words(other.failure) != _last_words(failure)
            if is_readable:
                break
            self._writer.bases = bases
        if is_to_blame:
            self._report_our_text(case, run, failure, is_readable=is_readable)
        return is_to_blame

    def _respelled(self, table: str, text: str) -> dict[str, str]:
        """The text for each column that takes it, and in which rows may be alike."""
        keys = [*self._writer.keys(table), *(link.columns for link in self._writer.links(table))]
        domains = self._writer.limits(table).domains
        free = [name for name in domains if not any(name in key for key in keys)]
        texts = [name for name in free if domains[name].kind in (ValueKind.TEXT, ValueKind.JSON)]
        return {name: text for name in texts if domains[name].admits(text)}

    def _report_our_text(self, case: Case, run: Run, failure: Failure, *, is_readable: bool) -> None:
        """With `is_readable` the search goes on, with the text that the code can read as the ordinary one."""
        sql = "\n".join(self.rows([case]))
        reason = self._rehearsal.error_of(failure, run.played, sql)
        if is_readable:
            self._inserts.clear()
            self._real_runs.clear()
            self._parsed.add(case.table)
        else:
            self._failing.append(case)
        if not is_readable and self._writer.is_empty(case.table):
            self.unreadable.setdefault(case.table, reason)
            return
        sentence = f"The migration's code fails on text in {case.table} that is not of the form that it expects."
        effect = Effect(Verdict.RISK, "text", case.table, case.table, sentence, reason=reason, apply=sql)
        self.witnesses.append(Witness(effect, run))

    def _shrunk(self, case: Case, still_harms: Callable[[Run], bool]) -> Case:
        def harms(other: Case) -> bool:
            return self._accepts([other]) and still_harms(self._try([other]))

        size = max(len(case.traits) // 2, 1)
        while size and case.traits:
            start = 0
            while start < len(case.traits):
                fewer = replace(case, traits=case.traits[:start] + case.traits[start + size :])
                if harms(fewer):
                    case = fewer
                else:
                    start += size
            size //= 2
        shorter = replace(case, new_parents=False)
        if len(self._writer.write(shorter)) < len(self._writer.write(case)) and harms(shorter):
            return shorter
        return case

    def _report_failure(self, case: Case, failure: Failure) -> None:
        statement = failure.statement
        is_hidden = bool(self._skipped) and not callable(self._way)
        if case.traits or statement is None or callable(self._way) or statement.is_about_the_session:
            self._failing.append(case)
        else:
            self._leave_out(statement)
        effect = self._failure_effect(case, failure)
        # One ALTER TABLE may narrow several columns, and the error does not say which it was.
        is_named = failure.refusal.constraint or failure.refusal.columns
        key = _cause(failure) + ("" if is_named or not (statement and statement.at("alter")) else effect.object)
        likely = replace(effect, verdict=Verdict.FAILS).id
        if self._known & {key, likely, effect.id}:
            return
        self._known |= {effect.id} if case.is_unlikely else {key, effect.id}
        inserts, run = self._confirmed(case, lambda real: bool(real.failure))
        if run.failure is None:
            return
        sentence = effect.sentence
        if is_hidden and _cause(run.failure) != _cause(failure):
            sentence += " It gets that far once the earlier failure is mended."
        elif callable(self._migration.up):
            failure = replace(failure, refusal=run.failure.refusal)
        sql = "\n".join(inserts)
        reason = self._rehearsal.error_of(failure, run.played, sql)
        self.witnesses.append(Witness(replace(effect, sentence=sentence, reason=reason, apply=sql), run))

    def _failure_effect(self, case: Case, failure: Failure) -> Effect:
        own = [trait.column for trait in case.traits if trait.table == case.table and trait.how is not How.PARTNER]
        columns = list(dict.fromkeys(own)) or blamed_columns(failure, case.table, self._change)
        place = f"{case.table}.{columns[0]}" if len(columns) == 1 else case.table
        detail = ["twice"] * case.is_pair + (columns if len(columns) > 1 else [])
        sentence = f"The migration fails on {_given(case)}."
        verdict = Verdict.FAILS
        if case.is_unlikely:
            verdict, sentence = Verdict.RISK, f"{sentence} Nothing suggests that there is such a row."
        return Effect(verdict, "on", case.table, place, sentence, " ".join(detail), failure.statement)

    def _report_losses(self, case: Case, loss: Effect) -> None:
        inserts, run = self._confirmed(case, lambda real: any(each.id == loss.id for each in real.losses))
        for effect in self._new_losses(run):
            self._known.add(effect.id)
            verdict = Verdict.RISK if effect.is_named or case.is_unlikely else Verdict.LOST
            sentence = f"Given {_given(case)}: {effect.sentence}"
            witness = replace(effect, verdict=verdict, sentence=sentence, apply="\n".join(inserts))
            self.witnesses.append(Witness(witness, run))
        self._known.add(loss.id)

    def _confirmed(self, case: Case, shows_it: Callable[[Run], bool]) -> tuple[list[str], Run]:
        """The real migration's run on the case. Its rows are numbered from the start where that makes no difference."""
        if case in self._real_runs:
            return self.rows([case]), self._real_runs[case]
        for inserts in self._spellings(case):
            run = self._rehearsal.run(self._change, self._migration.up, inserts, is_quick=False)
            if shows_it(run):
                break
        return inserts, run

    def _spellings(self, case: Case) -> Iterator[list[str]]:
        plain = self._writer.write(case)
        yield plain
        if self.rows([case]) != plain:
            yield self.rows([case])


def shares_a_column(failure: Failure, skipped: Sequence[Statement], columns: set[str]) -> bool:
    """Whether a failure may come only from the lack of the skipped statements, as it is about one of their columns."""
    names = failure.statement.names if failure.statement else frozenset()
    return any(names & statement.names & columns for statement in skipped)


def _columns(case: Case) -> set[tuple[str, str, bool]]:
    return {(trait.table, trait.column, case.is_pair) for trait in case.traits}


def column_names(*schemas: Schema) -> set[str]:
    return {column.name.lower() for schema in schemas for table in schema.tables for column in table.columns}


def blamed_columns(failure: Failure, table: str, change: Change) -> list[str]:
    """The table's columns that a failure is about, as far as the error or the statement says."""
    refusal, statement = failure.refusal, failure.statement
    names = list(refusal.columns)
    for fact in change.comparison.new:
        if refusal.constraint and refusal.constraint in (fact.name, fact.definition):
            names += fact.columns
    if not names and statement:
        named = (change.lineage.column_named(table, path[-1]) for path in statement.paths)
        names = list(dict.fromkeys(filter(None, named)))
    return names if len(names) == 1 else []


def _cause(failure: Failure | None) -> str:
    """A text that is equal for two failures of one origin, whichever rows provoke them."""
    if failure is None:
        return ""
    refusal = failure.refusal
    if refusal.constraint or refusal.columns:
        return refusal.cause
    words = re.sub(r"""(["']).*\1""", "", _last_words(failure))
    return f"{failure.statement.public_text if failure.statement else ''} {words}"


def _last_words(failure: Failure | None) -> str:
    """The end of an error, without the addresses that differ from run to run."""
    lines = failure.refusal.reason.strip().splitlines() if failure else []
    return re.sub(r"0x\w+", "", " ".join(lines[-2:]))


def _given(case: Case) -> str:
    rows = f"{'two valid rows' if case.is_pair else 'one valid row'} of {case.table}"
    if any(link.is_declared for link in case.orphans):
        rows = f"one row of {case.table}, written while foreign keys were off,"
    if not case.traits:
        return rows
    return f"{rows} with {in_words(trait.words(case.table) for trait in case.traits)}"


def _halves(items: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
