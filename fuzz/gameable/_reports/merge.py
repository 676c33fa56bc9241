"""Uniting the reports of shards, or of separate runs. Where two disagree, the worse verdict counts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from gameable._model.change import Since
from gameable._model.errors import Exit, InputError, Problem
from gameable._model.exits import fuzz_exit, gate_exit, score_exit, worst_exit
from gameable._model.ranking import ranked
from gameable._model.results import Cover, DeterminerReport, FailOn, Report, Result, Score, State, Status, Verdict
from gameable._model.untried import Cause, Untried
from gameable._reports.summary import was_stopped

T = TypeVar("T")

# Each from the worst.
_BASELINES = (Status.RED, Status.CNV, Status.GREEN, Status.SKIPPED)
_STATES = (State.NEW, None, State.OPEN, State.ACCEPTED)
_FAIL_ONS = (FailOn.RISK, FailOn.OPEN, FailOn.NEW, FailOn.NEVER)
_VERDICTS = (
    *(Verdict.LOST, Verdict.FAILS, Verdict.RISK),
    *(Verdict.GAMEABLE, Verdict.VACUOUS, Verdict.BRITTLE, Verdict.FLAKY, Verdict.ERROR, Verdict.CNV),
    *(Verdict.UNGUARDED, Verdict.TOLERATED, Verdict.GAP, Verdict.CLOSED, Verdict.CAUGHT, Verdict.STABLE),
    *(Verdict.INTENDED, Verdict.SKIPPED),
)
_NAMED_SHARDS = 10
_IN_A_MISSING_SHARD = Untried(
    "untried-shard", "the work of a shard", Cause.TROUBLE, "Its report is missing.", "Run it, and merge again."
)


def merge(reports: Sequence[Report]) -> Report:
    """One report, as if a single run had done all the work; InputError where they do not belong together."""
    command = _command(reports)
    missing = _missing_shards(reports)
    parts = _distinct(sorted(reports, key=lambda each: each.shard.index if each.shard else 0))
    if len(parts) == 1 and not parts[0].shard:
        return parts[0]
    groups = _groups((determiner for part in parts for determiner in part.determiners), lambda each: each.id)
    determiners = sorted((_determiner(group, command, whole=not missing) for group in groups), key=lambda each: each.id)
    score = _score(parts, whole=not missing)
    min_score = max((part.min_score for part in parts if part.min_score is not None), default=None)
    fail_on = min((part.fail_on for part in parts if not was_stopped(part)), key=_FAIL_ONS.index, default=FailOn.NEW)
    since = _since(parts)

    exits = [part.exit for part in parts if not _unverified_without_work(part)]
    exits.append(score_exit(score, min_score))
    if missing:
        exits.append(Exit.CNV)
    # With --since there may have been nothing to try.
    owed_work = bool(determiners) or not since
    if owed_work and command == "verify":
        exits.append(gate_exit(determiners))
    if owed_work and command == "fuzz":
        exits.append(fuzz_exit(determiners, fail_on))

    # A shard that was run again counts once, with its longest run.
    runs_of_shards = _groups(parts, lambda each: each.shard or each)
    counted = [max(runs, key=lambda each: each.mutants) for runs in runs_of_shards]
    seeds = _distinct(part.random_seed for part in parts if part.random_seed is not None)
    notes = _distinct(note for part in parts if not _passed_without_work(part) for note in part.notes)
    if len(seeds) > 1:
        notes += (f"The runs had the random seeds {', '.join(map(str, seeds))}.",)
    return Report(
        command,
        worst_exit(exits),
        ranked(determiners) if command == "fuzz" else tuple(determiners),
        mutants=sum(part.mutants for part in counted),
        seconds=sum(part.seconds for part in counted),
        random_seed=seeds[0] if len(seeds) == 1 else None,
        problems=_distinct(problem for part in parts for problem in part.problems) + missing,
        notes=notes,
        standalone=all(part.standalone for part in parts),
        fail_on=fail_on,
        diff="".join(_distinct(part.diff for part in parts)),
        sql="".join(_distinct(part.sql for part in parts)),
        project=", ".join(_distinct(part.project for part in parts if part.project)),
        target=", ".join(_distinct(part.target for part in parts if part.target)),
        time=min((part.time for part in parts if part.time), default=None),
        score=score,
        min_score=min_score,
        tables=tuple(dict(table for part in parts for table in part.tables).items()),
        since=since,
        preface=" ".join(_distinct(part.preface for part in parts if part.preface)),
    )


def _since(parts: Sequence[Report]) -> Since | None:
    narrowed = [part.since for part in parts if part.since]
    if not narrowed:
        return None
    changed = _distinct(name for each in narrowed for name in each.changed)
    return Since(narrowed[0].ref, changed, _distinct(name for each in narrowed for name in each.uncovered))


def _score(parts: Sequence[Report], *, whole: bool) -> Score | None:
    """The score of all parts. A fault is caught where a determiner of any shard catches it."""
    scores = [part.score for part in parts if part.score]
    groups = _groups((fault for score in scores for fault in score.ordinary_faults), lambda fault: fault.id)
    faults = (
        replace(group[0], caught_by=tuple(sorted({name for fault in group for name in fault.caught_by})))
        for group in groups
    )
    return Score(tuple(faults), whole and all(score.complete for score in scores)) if scores else None


def _command(reports: Sequence[Report]) -> str:
    commands = sorted({report.command for report in reports})
    if len(commands) != 1:
        message = f"These reports come from different commands: {', '.join(commands)}."
        raise InputError(Problem(message if commands else "There is no report.", "Merge the reports of one command."))
    return commands[0]


def _missing_shards(reports: Sequence[Report]) -> tuple[Problem, ...]:
    counts = {
        report.shard.count if report.shard else 0 for report in reports if report.shard or not was_stopped(report)
    }
    if len(counts) > 1:
        splits = ", ".join(f"--shard K/{count}" if count else "no --shard" for count in sorted(counts))
        raise InputError(
            Problem(f"These reports were split in different ways: {splits}.", "Merge the shards of one run.")
        )
    if len({report.shard.work for report in reports if report.shard and report.shard.work}) > 1:
        message = "These shards divided different work, so some of it may have fallen to none."
        raise InputError(Problem(message, "Run every shard on the same commit, with the same IDs and options."))
    count = max(counts, default=0)
    present = {report.shard.index for report in reports if report.shard}
    if len(present) == count:
        return ()
    absent = islice((f"{index}/{count}" for index in range(1, count + 1) if index not in present), _NAMED_SHARDS)
    more = ", ..." if count - len(present) > _NAMED_SHARDS else ""
    return (Problem(f"No report for shard {', '.join(absent)}{more}.", "Run what is missing, and merge again."),)


def _passed_without_work(report: Report) -> bool:
    """Whether it is a shard of the gate that passed without work. Its note on that is not true of the whole."""
    return report.command == "verify" and report.exit is Exit.OK and not report.mutants


def _unverified_without_work(report: Report) -> bool:
    """Whether it is CNV only because no work fell to it. The merged results show whether the whole ran anything."""
    untried = (Status.SKIPPED, Status.GREEN) if report.command == "verify" else (Status.SKIPPED,)
    return (
        report.exit is Exit.CNV
        and report.command in ("verify", "fuzz")
        and all(problem.warning for problem in report.problems)
        and all(each.baseline in untried for each in report.determiners)
        and all(result.verdict is Verdict.SKIPPED for each in report.determiners for result in each.results)
    )


def _determiner(parts: list[DeterminerReport], command: str, *, whole: bool) -> DeterminerReport:
    tried = [part for part in parts if part.baseline is not Status.SKIPPED] or parts
    results = [_result(group) for group in _groups((one for part in parts for one in part.results), lambda one: one.id)]
    covers = _groups((one for part in parts for one in part.coverage), lambda one: (one.table, one.column, one.aspect))
    found = {result.id for result in results if result.verdict is Verdict.GAMEABLE}
    return replace(
        min(parts, key=lambda part: _BASELINES.index(part.baseline)),
        results=tuple(sorted(results, key=_file_order if command == "verify" else lambda result: result.id)),
        coverage=tuple(map(_cover, covers)),
        swept=all(part.swept for part in tried),
        untried=_untried(parts, whole=whole),
        fixed=tuple(sorted({witness for part in parts for witness in part.fixed} - found)),
        notes=_distinct(note for part in parts for note in part.notes),
    )


def _untried(parts: list[DeterminerReport], *, whole: bool) -> tuple[Untried, ...]:
    """What any part left untried, once for each id. It stays owed unless every part had it accepted."""
    groups = _groups((entry for part in parts for entry in part.untried), lambda entry: entry.id)
    entries = tuple(min(group, key=lambda entry: bool(entry.accepted)) for group in groups)
    return entries if whole else (*entries, _IN_A_MISSING_SHARD)


def _file_order(result: Result) -> tuple[str, int, str]:
    at = result.location
    return (str(at.path), at.line or 0, result.id) if at else ("", 0, result.id)


def _result(parts: list[Result]) -> Result:
    worst = min(parts, key=lambda part: (_VERDICTS.index(part.verdict), _STATES.index(part.state), not part.cure))
    alike = [worst, *(part for part in parts if part.verdict is worst.verdict)]
    if any(len(part.covers) != len(part.objects) for part in alike):
        return worst
    members = _distinct(member for part in alike for member in zip(part.objects, part.covers, strict=True))
    return replace(worst, objects=tuple(name for name, _ in members), covers=tuple(id for _, id in members))


def _cover(parts: list[Cover]) -> Cover:
    return replace(
        min(parts, key=lambda part: _VERDICTS.index(part.verdict)),
        claimed=any(part.claimed for part in parts),
        caught_by=tuple(sorted({position for part in parts for position in part.caught_by})),
    )


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _groups(values: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return list(groups.values())
