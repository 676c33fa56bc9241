"""The order in which findings are worth acting on, across a whole project."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gameable._model.exits import FAILS_FUZZ
from gameable._model.results import DeterminerReport, Result, State, Status, Verdict

Finding = tuple[DeterminerReport, Result]


def ranked(determiners: Sequence[DeterminerReport]) -> tuple[DeterminerReport, ...]:
    """Set `rank` and `shown_with` on the findings that can fail a run, and put each determiner's in that order."""
    findings = [(each.id, result) for each in determiners for result in each.results if result.verdict in FAILS_FUZZ]
    findings.sort(key=lambda finding: (_precedence(finding[1]), finding[0], finding[1].id))
    leaders: dict[object, str] = {}
    own: dict[str, list[Result]] = {}
    for rank, (name, result) in enumerate(findings, 1):
        shared = result.cure and (name, result.cure.probe, result.state)
        leader = leaders.setdefault(shared, result.id) if shared else result.id
        own.setdefault(name, []).append(replace(result, rank=rank, shown_with="" if leader == result.id else leader))
    return tuple(
        replace(each, results=(*own.get(each.id, ()), *(r for r in each.results if r.verdict not in FAILS_FUZZ)))
        for each in determiners
    )


def in_rank(determiners: Iterable[DeterminerReport]) -> list[Finding]:
    """Every finding that can fail a run, the best first. A report of an older version keeps its own order."""
    findings = [(each, result) for each in determiners for result in each.results if result.verdict in FAILS_FUZZ]
    return sorted(findings, key=lambda finding: finding[1].rank or 0)


def _precedence(result: Result) -> tuple[bool, bool, bool, int]:
    """The sort key of a finding.

    A probe that is vacuous or brittle, or has a slip, is wrong as it stands, so it comes before what a probe merely
    misses.
    """
    return (
        result.state is State.ACCEPTED,
        bool(result.caught_elsewhere),
        result.verdict is Verdict.GAMEABLE and not result.rewrite,
        -result.weight,
    )


def to_act_on(determiners: Iterable[DeterminerReport]) -> list[Finding]:
    """The new and open findings in their rank. Of those with one cure, only the first."""
    return [pair for pair in in_rank(determiners) if pair[1].state is not State.ACCEPTED and not pair[1].shown_with]


def weakest_first(determiners: Iterable[DeterminerReport]) -> list[DeterminerReport]:
    """The determiners by the weight of what gets past each, documented gaps included.

    Among equals, those that were not tried in full come first, and then those that were seen to catch the least.
    """

    def strength(determiner: DeterminerReport) -> tuple[int, int, bool, int, str]:
        weights = (result.weight or 50 for _, result in to_act_on([determiner]))
        verdicts = Counter(result.verdict for result in determiner.results)
        is_tried = not determiner.owed and determiner.baseline is Status.GREEN
        return -sum(weights), -verdicts[Verdict.GAP], is_tried, verdicts[Verdict.CAUGHT], determiner.id

    return sorted(determiners, key=strength)
