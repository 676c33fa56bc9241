"""Bring a suite's mutations into line with its mended rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._gate.verdicts import try_mutation, why_skipped
from gameable._init.starters import (
    starter,
)
from gameable._model.authorship import Author
from gameable._model.errors import Problem
from gameable._model.results import Verdict
from gameable._model.specs import Probe, QueryProbe
from gameable._model.suites import Mutation
from gameable._runner import OpenBaseline
from gameable._search import RuleSettings


def broken_by_hand(opened: OpenBaseline, mutations: Sequence[Mutation], probes: Sequence[Probe]) -> Iterator[Problem]:
    """A problem for each mutation of a person's that no longer applies. It is theirs to mend."""
    for mutation in mutations:
        if mutation.author is Author.PERSON and not why_skipped(mutation, remote=False):
            result = try_mutation(opened.sandbox, probes, mutation)
            if result.verdict is Verdict.ERROR:
                message = (
                    f"The mutation {mutation.id} no longer applies, and is left as it is: {result.reason.rstrip('.')}."
                )
                yield Problem(message, "Mend it or remove it by hand.", mutation.location, warning=True)


def renewed_mutations(
    opened: OpenBaseline,
    mutations: Sequence[Mutation],
    probes: Sequence[Probe],
    settings: RuleSettings,
    *,
    weakened: bool,
) -> tuple[list[Mutation], list[str]]:
    """The generated mutations to write anew, and those to remove because they or their rule no longer apply."""
    stale = (Verdict.ERROR, Verdict.GAMEABLE) if weakened else (Verdict.ERROR,)
    ours = (each for each in mutations if each.author is Author.GAMEABLE and not why_skipped(each, remote=False))
    outdated = [each.id for each in ours if try_mutation(opened.sandbox, probes, each).verdict in stale]
    if not outdated:
        return [], []
    kept = {each.id for each in mutations} - set(outdated)
    fresh = (each for each in _fresh_mutations(opened, probes, settings) if each.id not in kept)
    sound = (Verdict.CAUGHT, Verdict.STABLE)
    return [each for each in fresh if try_mutation(opened.sandbox, probes, each).verdict in sound], outdated


def _fresh_mutations(opened: OpenBaseline, probes: Sequence[Probe], settings: RuleSettings) -> Iterator[Mutation]:
    rules = [each.rule for each in probes if isinstance(each, QueryProbe) and each.rule]
    kinds = {(rule.kind, rule.table) for rule in rules}
    for table in dict.fromkeys(rule.table for rule in rules if opened.schema.table(rule.table)):
        found = starter(opened, table, "", settings, guesses=True)
        shown = zip(found.cures, found.mutations, strict=False)
        yield from (each for cure, each in shown if cure.probe.rule and (cure.probe.rule.kind, table) in kinds)
        yield from found.mutations[len(found.cures) :]
