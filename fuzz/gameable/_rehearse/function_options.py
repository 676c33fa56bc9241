"""Finds the options that a function has lost. A new definition resets, in silence, each one that it leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._engines.facts import Fact, Routine
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect, asked_or_lost
from gameable._rehearse.statements import Statement

_SPOKEN_OF_BY = {
    "SECURITY DEFINER": ("security invoker",),
    "STRICT": ("called on null input",),
    "LEAKPROOF": ("not leakproof",),
    "IMMUTABLE": ("stable", "volatile"),
    "STABLE": ("immutable", "volatile"),
    "PARALLEL SAFE": ("parallel restricted", "parallel unsafe"),
    "PARALLEL RESTRICTED": ("parallel safe", "parallel unsafe"),
    "REVOKE FROM PUBLIC": ("to public",),
}
"""For each option but a setting, the clauses that ask for something else in its place."""


def reset_options(change: Change) -> Iterator[Effect]:
    before, after = _routines(change.lineage.before), _routines(change.lineage.after)
    for name, olds in before.items():
        for old in olds:
            new = _successor(old, olds, after.get(name, []))
            for option in old.options:
                if new and option not in new.options:
                    yield _effect(name, option, change.statements)


def _routines(facts: Sequence[Fact]) -> dict[str, list[Routine]]:
    found: dict[str, list[Routine]] = {}
    for fact in facts:
        if fact.routine:
            found.setdefault(fact.name, []).append(fact.routine)
    return found


def _successor(old: Routine, olds: Sequence[Routine], news: Sequence[Routine]) -> Routine | None:
    """The function of that name with the same arguments, or else one that has come with others."""
    same = [new for new in news if new.signature == old.signature]
    known = {each.signature for each in olds}
    added = [new for new in news if new.signature not in known]
    return next(iter(same or added), None)


def _effect(function: str, option: str, statements: Sequence[Statement]) -> Effect:
    clauses = _SPOKEN_OF_BY.get(option) or _clauses_about_setting(option)
    own = [each for each in statements if each.names_it(function) and each.has("function", "procedure", "routine")]
    is_asked = any(statement.has(*clauses) for statement in own)
    cause = next((statement for statement in reversed(own) if not statement.has("execute")), None)
    sentence = f"The function {function} no longer has {option}."
    advice = "A new definition keeps only what it says. Repeat the option, or name the one that is meant."
    return Effect(asked_or_lost(is_asked), "function option", "", function, sentence, option, cause, advice)


def _clauses_about_setting(option: str) -> tuple[str, ...]:
    setting = option.removeprefix("SET ").lower().replace(".", " . ")
    return f"set {setting} to default", f"set {setting} = default", f"reset {setting}", "reset all"
