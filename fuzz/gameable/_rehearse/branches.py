"""Rewrites a trigger's code so that any row takes a chosen branch. The engine checks a statement only as it runs it.

    IF NEW.kind = 'gift' AND NEW.total > 500 THEN
    IF (true AND true) OR (false AND (NEW.kind = 'gift' AND NEW.total > 500)) THEN

No value need then be found that leads there. What a condition asks about the trigger or the catalogue is left as it
is: code that several tables share may well name a column that this one lacks.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gameable._engines.facts import Fact
from gameable._rehearse.statements import names_any, words_in
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.schema.model import Trigger
from hypothesis_ddl.sql import Cursor, Lexer, Span, TokenKind, splice

_Edit = tuple[Span, str]

_ABOUT_THE_SCHEMA = ("tg_", "pg_", "to_reg", "information_schema")
"""How the names start by which code asks where it runs."""
_OF_NAMES = (
    "undefined_column OR undefined_table OR undefined_function OR ambiguous_column OR datatype_mismatch OR syntax_error"
)
_OF_NAMES_OR_VALUES = "syntax_error_or_access_rule_violation OR invalid_text_representation OR not_null_violation"
"""The errors that may be the code's own fault. Any other may come from a branch that the row does not belong in."""
_ONCE = "FOR gameable_once IN 1..1"


@dataclass(frozen=True)
class Forcing:
    """Writes, for each branch of some triggers, the statements after which any write takes it."""

    dialect: Dialect
    functions: Sequence[Fact]
    tried: Collection[Fact]
    """The functions that were there before. Only for those is it known which errors our rows bring about."""
    is_lenient: bool = False
    """Only an error about a name ends the call, so that one about our values hides nothing."""
    unentered: list[str] = field(default_factory=list)
    """The code, in the scripts so far, into which no row can be led."""

    def scripts(self, triggers: Sequence[Trigger], on: str) -> Iterator[list[str]]:
        for trigger in triggers:
            (definition, *_) = self.dialect.statements(trigger.sql)
            firing = _without_condition(definition, trigger, on)
            if definition.find("execute function"):
                called = self._of_functions(definition.rest().text, self.functions)
                yield from ([*firing, *script] for script in called)
            elif firing:
                yield firing

    def _of_functions(self, code: str, functions: Sequence[Fact]) -> Iterator[list[str]]:
        """The scripts for the functions that some code calls, and for those that these call."""
        words = words_in(code)
        for function in functions:
            if not names_any(words, [function.name]):
                continue
            others = [each for each in functions if each is not function]
            if not (function.routine and function.routine.sql):
                yield from self._of_functions(function.definition, others)
                continue
            statement = Lexer().read(function.routine.sql)
            text = statement.tokens[-1]
            body = _Body(text.value, is_lenient=self.is_lenient, is_new=function not in self.tried)
            self.unentered.extend(body.unentered)
            for branch in body.branches:
                forced = splice(statement.source, [(text.span, self.dialect.literal(body.taking(branch)))])
                yield [forced]
                yield from ([forced, *script] for script in self._of_functions(" ".join(branch.code), others))


def _without_condition(definition: Cursor, trigger: Trigger, on: str) -> list[str]:
    """The statements that make a trigger fire whatever the row, if it has a WHEN."""
    cursor = definition.rest()
    cursor.until("when", "begin")
    if not cursor.take("when"):
        return []
    condition = cursor.until("begin", "execute")
    anew = splice(cursor.source[: cursor.span.end], [(condition.span, f"({_decided(condition, True, ())})")])
    # Where a trigger calls a function, its name belongs to its table.
    owner = f" ON {on}" if cursor.at("execute") else ""
    return [f"DROP TRIGGER {trigger.ref}{owner}", anew]


@dataclass
class _Branch:
    edits: list[_Edit]
    """Those that lead into it, from the start of the function."""
    is_up_to_the_row: bool = False
    code: list[str] = field(default_factory=list)
    """Its own statements and conditions."""


class _Body:
    """The branches of a function in PL/pgSQL. It raises Unreadable where that cannot be followed."""

    def __init__(self, text: str, *, is_lenient: bool, is_new: bool) -> None:
        self._text, self._cursor = text, Lexer().read(text)
        self._is_lenient, self._is_new = is_lenient, is_new
        self._errors = _OF_NAMES if is_lenient else _OF_NAMES_OR_VALUES
        self._always: list[_Edit] = []
        """The edits that keep anything from hiding what follows it."""
        self._conditions: dict[Span, str] = {}
        self._fixed: set[str] = set()
        """The variables that hold an answer about the trigger or the catalogue."""
        self.unentered: list[str] = []
        self.branches = [_Branch([])]
        self._cursor.until("<", "declare", "begin")
        self._start = self._cursor.peek().start
        self._statement(self.branches[0])

    def taking(self, branch: _Branch) -> str:
        """The text in which each call takes the branch. An error that is not the code's fault becomes our own."""
        # A condition that is asked twice gets one answer, as the second branch may use what the first has read.
        answers = {self._text[slice(*span)]: text for span, text in branch.edits if span in self._conditions}
        alike = [(span, answers[text]) for span, text in self._conditions.items() if text in answers]
        forced = splice(self._text, [*self._always, *branch.edits, *alike])
        options, block = forced[: self._start], forced[self._start :]
        end = "" if self._cursor.tokens[-1].key == ";" else ";"
        # The condition that was to keep a trigger from setting itself off is gone.
        only_once = "IF pg_trigger_depth() > 1 THEN RAISE 'forced'; END IF;"
        handlers = f"WHEN {self._errors} THEN RAISE; WHEN OTHERS THEN RAISE program_limit_exceeded;"
        return f"{options} BEGIN {only_once} BEGIN {block}\n{end} EXCEPTION {handlers} END; RAISE 'forced'; END"

    def _branch(self, around: _Branch, edits: Sequence[_Edit], *ends: str, is_fixed: bool = False) -> None:
        branch = _Branch([*around.edits, *edits], around.is_up_to_the_row or not is_fixed)
        self.branches.append(branch)
        self._statements(branch, *ends)

    def _statements(self, branch: _Branch, *ends: str) -> None:
        while not self._cursor.at("end", *ends):
            self._statement(branch)

    def _statement(self, branch: _Branch) -> None:
        cursor = self._cursor
        if cursor.take("< <"):
            cursor.find("> >")
        if cursor.at("declare", "begin"):
            self._block(branch)
        elif cursor.at("if", "case"):
            self._choice(branch)
        elif cursor.at("loop", "while", "for", "foreach"):
            self._loop(branch)
        else:
            self._simple(branch, cursor.until(";", least=1))
        # That passes over the END of a compound statement.
        cursor.find(";")

    def _simple(self, branch: _Branch, statement: Cursor) -> None:
        text = statement.text
        branch.code.append(text)
        self._note_fixed(statement)
        is_an_exit = statement.at("return", "exit", "continue", "raise")
        if is_an_exit and not branch.is_up_to_the_row:
            return
        if statement.at("return query", "return next", "exit", "continue"):
            text = "NULL"
        elif statement.take("return"):
            text = f"PERFORM {statement.rest().text}"
        # Endless recursion must end the whole call, or each level would start it anew.
        errors = "program_limit_exceeded"
        # SQL that is put together as the code runs may take our values for names.
        if not (self._is_new and statement.at("execute")):
            errors += f" OR {self._errors}"
        guarded = f"BEGIN {text}; EXCEPTION WHEN {errors} THEN RAISE; WHEN OTHERS THEN NULL; END"
        self._always.append((statement.span, guarded))

    def _note_fixed(self, statement: Cursor) -> None:
        """Remember a variable to which this assignment or declaration gives such an answer."""
        cursor = statement.rest()
        if cursor.at("select"):
            cursor.find("into strict", "into")
        elif cursor.at("update", "insert", "delete", "perform") or not cursor.has("=", "default"):
            return
        # A field of the row is no variable.
        is_a_variable = cursor.peek().is_name and cursor.peek(1).key != "."
        if is_a_variable and _is_fixed(statement, self._fixed):
            self._fixed.add(cursor.peek().value)

    def _block(self, around: _Branch) -> None:
        cursor = self._cursor
        cursor.take("declare")
        for declaration in cursor.until("begin").items(";"):
            around.code.append(declaration.text)
            self._note_fixed(declaration)
            may_be_null = not declaration.has("not null", "cursor") and not _is_fixed(declaration, self._fixed)
            if self._is_lenient and may_be_null and declaration.find(": =", "=", "default"):
                self._always.append((declaration.rest().span, "NULL"))
        begin = cursor.next().span
        self._statements(around, "exception")
        cursor.take("exception")
        while cursor.take("when"):
            caught = cursor.until("then").items("or")[0]
            cursor.expect("then")
            error = "'forced'" if caught.at("others") else caught.text
            self._branch(around, [(begin, f"BEGIN RAISE {error};")], "when")

    def _choice(self, around: _Branch) -> None:
        cursor = self._cursor
        subject = cursor.until("when") if cursor.take("case") else None
        is_fixed = not subject or _is_fixed(subject, self._fixed)
        passed: list[_Edit] = []
        if subject and not is_fixed:
            passed.append((subject.span, "true"))
        while cursor.take("if", "elsif", "elseif", "when"):
            condition = cursor.until("then")
            cursor.expect("then")
            around.code.append(condition.text)
            if subject and is_fixed:
                taken = skipped = condition.text
            elif subject:
                test = f"(({subject.text}) IN ({condition.text}))"
                taken, skipped = f"true OR {test}", f"false AND {test}"
            else:
                taken, skipped = (self._forced(condition, wanted) for wanted in (True, False))
                is_fixed = is_fixed and taken == skipped
                self._conditions[condition.span] = condition.text
            edits = [*passed, (condition.span, taken)]
            self._branch(around, edits, "elsif", "elseif", "when", "else", is_fixed=is_fixed)
            passed.append((condition.span, skipped))
        if cursor.take("else"):
            self._branch(around, passed, is_fixed=is_fixed)

    def _forced(self, condition: Cursor, wanted: bool) -> str:
        """The engine still reads the whole condition, though it does not work it out."""
        return f"({_decided(condition, wanted, self._fixed)}) OR (false AND ({condition.text}))"

    def _loop(self, around: _Branch) -> None:
        cursor = self._cursor
        head = cursor.until("loop")
        loop = cursor.next().span
        around.code.append(head.text)
        if not head.take("for"):
            # Each EXIT is taken out, so such a loop would never end.
            self._always.append((Span(head.span.start if head else loop.start, loop.end), f"{_ONCE} LOOP"))
            self._branch(around, [])
            return
        head.find("in")
        source, edits = head.rest(), []
        if source.at("select", "with", "(") and not _is_fixed(source, self._fixed):
            edits.append((source.span, f"SELECT q.* FROM (SELECT) one LEFT JOIN ({source.text}) q ON true"))
        if _is_range(source):
            edits = [(source.span, "1..1")]
        self._branch(around, edits)
        # A cursor, or a query that is put together, may give no row.
        if not edits:
            self.unentered.append(self._text[loop.start : cursor.peek().start])


def _is_range(source: Cursor) -> bool:
    """Whether a FOR counts. Its two dots may have been read as parts of the numbers beside them."""
    dotted = (token for token in source.tokens if token.kind in (TokenKind.NUMBER, TokenKind.SYMBOL))
    return any(".." in source.source[token.start : token.end + 1] for token in dotted)


def _decided(condition: Cursor, wanted: bool, fixed: Collection[str]) -> str:
    """The condition with an answer in the place of each part that depends on rows."""
    for connector in ("or", "and"):
        parts = condition.rest().items(connector)
        if len(parts) > 1:
            return f" {connector} ".join(f"({_decided(part, wanted, fixed)})" for part in parts)
    cursor = condition.rest()
    if cursor.take("not"):
        return f"NOT ({_decided(cursor.rest(), not wanted, fixed)})"
    if cursor.at("(") and not cursor.at("( select"):
        inner = cursor.group()
        if not cursor:
            return _decided(inner, wanted, fixed)
    return condition.text if _is_fixed(condition, fixed) else str(wanted)


def _is_fixed(code: Cursor, fixed: Collection[str]) -> bool:
    """Whether code asks about the trigger, the catalogue or the columns that the row has, and not about a value."""
    if code.rest().has("new .", "old ."):
        return False
    names = [token.value.lower() for token in code.tokens if token.is_name]
    asks_for_columns = code.rest().has("( new ) ?", "( old ) ?")
    return bool(asks_for_columns) or any(name.startswith(_ABOUT_THE_SCHEMA) or name in fixed for name in names)
