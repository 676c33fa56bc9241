"""Find the rule that catches a witness. Nothing here counts as a mutant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gameable._engines.base import Mutant, OpenMutant, Query, Rows, Sandbox
from gameable._model.errors import listed
from gameable._model.results import Cure, Result
from gameable._runner import OpenBaseline
from gameable._search.case import Case, survey_of
from gameable._search.learning import as_cure, learner_of
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.ids import FaultId
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.learning import Learned, Learner
from hypothesis_ddl.rules import Rule, merged


@dataclass(frozen=True)
class Cured:
    """What the search for one finding's cure came to."""

    cure: Cure | None
    stays_open: str = ""
    """Why there is no cure, or which of the finding's objects it leaves open."""


def cure_for(opened: OpenBaseline, case: Case, finding: Result) -> Cured:
    """One rule that is red on the finding's witness, and on those of as many of its other members as can be."""
    cures = Cures(opened.sandbox, learner_of(opened, case.settings), case)
    survey = survey_of(opened, case)
    faults = {member: variants_of(survey, member.fault) for member in finding.members}
    first, *others = finding.members or [None]
    best = cures.catching(finding.apply, faults[first]) if first else cures.catching_any(finding.apply)
    if best is None:
        return Cured(None, cures.why_none(finding.apply, faults[first] if first else ()))

    rule = best.rule
    left_open = []
    for member in filter(None, others):
        if wider := cures.widened(rule, member.apply, faults[member]):
            rule = wider
        else:
            left_open.append(member.id)
    cure = as_cure(replace(best, rule=rule), opened.schema.dialect)
    if left_open:
        return Cured(cure, f"Its cure leaves {listed(left_open, 6)} open, for which `harden` seeks further rules.")
    return Cured(cure)


def variants_of(survey: Survey, id: FaultId) -> list[Fault]:
    """The faults of the catalogue that have this id."""
    return OPERATORS[id.operator].families(survey.site(id.table)).get(id, [])


class Cures:
    """Picks the rules that cure one determiner's findings on one baseline."""

    def __init__(self, sandbox: Sandbox, learner: Learner, case: Case, taken: Sequence[Rule] = ()) -> None:
        """`taken` are the project's rules. No cure repeats one of them, or says the same with another threshold."""
        self._sandbox = sandbox
        self._learner = learner
        self._case = case
        self._data = learner.data
        own = [each.rule for each in case.traits if each.rule]
        self._own = {_essence(atom) for rule in own for atom in rule.atoms()}
        self._taken = self._own | {_essence(atom) for rule in taken for atom in rule.atoms()}
        self._steady: dict[Rule, bool] = {}
        self._unsound: Rule | None = None
        """The best rule that was red on a witness, but is not sound."""

    def why_none(self, sql: str, faults: Sequence[Fault]) -> str:
        """Why no cure was found for the mutant which these faults make."""
        candidates = dict.fromkeys(each.rule for fault in faults for each in self._for(fault))
        taken = [rule for rule in candidates if not self._is_new(rule) and self._sound(rule)]
        if (position := self._position_of_red(sql, taken)) is not None:
            rule = taken[position]
            if _essence(rule) in self._own:
                return f"No cure but a stricter limit in the rule that {rule.sentence}."
            return f"No cure is added, because another determiner has the rule that {rule.sentence}."
        if self._unsound is None:
            return "No cure: the rows obey no rule that this fault breaks, or they are too few to show one."
        problem = "a harmless mutation" if self._data.holds(self._unsound) else "today's rows"
        return f"No cure: the rule that {self._unsound.sentence} would catch it, but is red on {problem}."

    def widened(self, rule: Rule, sql: str, faults: Sequence[Fault]) -> Rule | None:
        """The rule, with further columns if it needs them to be red on this mutant too. None if it cannot be."""
        alike = [each for fault in faults for each in self._for(fault) if each.rule.kind == rule.kind]
        joinable = [each for each in dict.fromkeys(alike) if len(merged([rule, each.rule])) == 1]
        if found := self._first_red(sql, joinable):
            (wider,) = merged([rule, found.rule])
            return wider
        return rule if self._position_of_red(sql, [rule]) is not None else None

    def catching(self, sql: str, faults: Sequence[Fault]) -> Learned | None:
        """The best sound rule that is red on the mutant which these faults make."""
        return self._first_red(sql, [each for fault in faults for each in self._for(fault)])

    def catching_any(self, sql: str) -> Learned | None:
        """As `catching`, for SQL that is no known fault."""
        written = {table for table, _ in self._sandbox.writes(sql).columns}
        tables = [table for table in self._case.scope if table in written]
        rows = [each for table in tables for each in self._learner.candidates(table, self._case.hints)]
        return self._first_red(sql, rows + [each for table in tables for each in self._learner.declared(table)])

    def _for(self, fault: Fault) -> list[Learned]:
        """The rules that might catch a fault, the likeliest first."""
        # A fault of a derived table may lose a trigger of its source.
        tables = dict.fromkeys([fault.table, fault.edit.table.name if fault.edit else fault.table])
        parts = {fault.part, *fault.columns}
        declared = [each for table in tables for each in self._learner.declared(table)]
        declared.sort(key=lambda each: parts.isdisjoint(each.columns))
        on_rows = [each for each in self._learner.candidates(fault.table, self._case.hints) if _is_about(each, fault)]
        on_rows.sort(key=lambda each: _distance(each, fault))
        return [*on_rows, *declared] if fault.edit else [*declared, *on_rows]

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
            self._unsound = self._unsound or waiting[at].rule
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
        return _essence(rule) not in self._taken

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


def _is_about(candidate: Learned, fault: Fault) -> bool:
    """Whether a rule on rows speaks of what the fault harms, and would not only trip on this one witness."""
    # A column that is '???' in every row also repeats itself, but a key is no cure for wrong values.
    if candidate.aspect is Aspect.UNIQUENESS and fault.aspect not in (Aspect.UNIQUENESS, Aspect.VOLUME):
        return False
    edit = fault.edit
    if edit and edit.verb == "UPDATE" and edit.table.name == fault.table and candidate.columns:
        return not set(edit.written).isdisjoint(candidate.columns)
    return True


def _distance(candidate: Learned, fault: Fault) -> tuple[bool, bool]:
    """The least is a rule that was learned against this very fault, and the next one of the same aspect."""
    is_own = any((each.operator, each.sentence) == (fault.operator, fault.sentence) for each in candidate.faults)
    # Rows that keep their number and lose their content have become repeats.
    is_overwritten = fault.aspect is Aspect.VOLUME and fault.edit is not None and fault.edit.verb == "UPDATE"
    return not is_own, candidate.aspect is not (Aspect.UNIQUENESS if is_overwritten else fault.aspect)


def _essence(rule: Rule) -> Rule | str:
    """What is equal for two rules that say the same, whatever their thresholds."""
    return rule if rule.parts else rule.sentence
