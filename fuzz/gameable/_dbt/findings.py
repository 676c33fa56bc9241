"""Words what got past the tests: at most one finding for each model or source, led by its worst fault."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gameable._dbt.alignment import Alignment
from gameable._dbt.building import FaultOutcome
from gameable._dbt.faults import DbtFault
from gameable._dbt.incremental import as_run
from gameable._dbt.inlining import inlined_ctes
from gameable._dbt.pipeline import INLINED, DbtNode, NodeKind, Pipeline
from gameable._model.errors import Location, count, listed
from gameable._model.project import DBT
from gameable._model.results import OrdinaryFault, Result, Score, Verdict
from hypothesis_ddl.edits import STRAY_FILTER, Splice, spliced

Tried = tuple[DbtFault, FaultOutcome]

_EXPOSED_WEIGHT = 30


@dataclass(frozen=True)
class Standing:
    """What became of the faults of one model or source."""

    node: DbtNode
    tried: Sequence[Tried]
    untried: int = 0
    """How many of its faults were not reached or not judged."""
    unjudged_tests: int = 0
    """How many tests on it or downstream could not be asked."""

    @property
    def holes(self) -> list[Tried]:
        return [each for each in self.tried if each[1].is_hole]

    @property
    def caught(self) -> int:
        return sum(bool(outcome.caught_by) for _, outcome in self.tried)


def finding_of(
    pipeline: Pipeline, standing: Standing, shown: Collection[str] = (), accepted: Collection[str] = ()
) -> Result | None:
    """A fault that has been `shown` before goes on leading its finding, so that the id stays."""
    holes = standing.holes
    if not holes:
        return None
    lead = min(holes, key=lambda each: (each[0].id in accepted, each[0].id not in shown, *worst_first(each)))
    result = as_result(pipeline, standing.node, *lead)
    judged = standing.caught + len(holes)
    score = 100 * standing.caught // judged
    sentences = [f"The tests catch {standing.caught:,} of its {count(judged, 'fault')} ({score}%)."]
    if standing.untried:
        share = 100 * standing.untried // (judged + standing.untried)
        sentences.append(f"Untried: {standing.untried:,} more ({share}% of all).")
    if standing.unjudged_tests:
        sentences.append(f"{count(standing.unjudged_tests, 'test')} could not be judged.")
    others = (fault.id for fault, _ in holes if fault is not lead[0])
    return replace(result, covers=(result.id, *others), reason=" ".join([result.reason, *sentences]).strip())


def worst_first(tried: Tried) -> tuple[bool, bool, int, str]:
    """A sort key. A stray filter is in nobody's SQL yet, and a full build is the easier one to try out."""
    fault, outcome = tried
    return fault.is_stray, fault.incremental, -_weight(fault, outcome), fault.id


def as_result(pipeline: Pipeline, node: DbtNode, fault: DbtFault, outcome: FaultOutcome) -> Result:
    """One fault that no test catches."""
    line, diff = _diff(node, fault) if node.is_model and fault.kind != STRAY_FILTER else (None, "")
    effect = f" Then {outcome.harm.clause}, and no test fails." if outcome.harm else ""
    is_exposed = any(pipeline.nodes[id].exposed for id in pipeline.downstream([node.id]))
    return Result(
        fault.id,
        Verdict.GAMEABLE,
        fault.apply,
        f"{node.name}: {fault.clause}.{effect}",
        f"{listed(outcome.warned, 3)} only {'warn' if outcome.warned[1:] else 'warns'}." if outcome.warned else "",
        location=Location(node.path, line),
        table=node.name,
        covers=(fault.id,),
        weight=_weight(fault, outcome) * (100 - _EXPOSED_WEIGHT) // 100 + _EXPOSED_WEIGHT * is_exposed,
        model=node.name if node.is_model else "",
        fault=fault.name,
        model_sql=_whole_sql(pipeline, node, fault) if node.is_model else "",
        incremental=fault.incremental,
        diff=diff,
    )


def score_of(standings: Iterable[Standing], *, complete: bool) -> Score:
    """A fault that changes nothing today and that no unit test catches may be no fault at all, so it does not count."""
    faults = []
    for standing in standings:
        name = standing.node.name
        for fault, outcome in standing.tried:
            if outcome.caught_by or outcome.is_hole:
                catchers = (DBT,) if outcome.caught_by else ()
                faults.append(OrdinaryFault(fault.id, name, f"{name}: {fault.clause}.", "", fault.weight, catchers))
    return Score(tuple(faults), complete)


def _weight(fault: DbtFault, outcome: FaultOutcome) -> int:
    """From 0 to 100: mostly how common the fault is, and then how much of today's model it spoils."""
    return (4 * fault.weight + (outcome.harm.share if outcome.harm else 0)) // 5


def _diff(node: DbtNode, fault: DbtFault) -> tuple[int, str]:
    """The line of the model's file on which the fault stands, and the lines that it changes."""
    alignment = Alignment(fault.original, as_run(node.written, incremental=fault.incremental))
    # What a macro has written is shown as it was compiled.
    carried = alignment.carry(fault.splices)
    text, splices = (node.written, carried) if carried else (fault.original, list(fault.splices))
    offset = min(carried).start if carried else alignment.near(min(fault.splices).start)
    return node.written.count("\n", 0, offset) + 1, _changed_lines(text, splices)


def _changed_lines(text: str, splices: Sequence[Splice]) -> str:
    lines = difflib.unified_diff(text.splitlines(), spliced(text, splices).splitlines(), lineterm="", n=0)
    changed = [line for line in list(lines)[2:] if not line.startswith("@@") and line[1:].strip()]
    margin = min((len(line[1:]) - len(line[1:].lstrip()) for line in changed), default=0)
    return "\n".join(f"{line[0]} {line[1 + margin :]}" for line in changed)


def _whole_sql(pipeline: Pipeline, node: DbtNode, fault: DbtFault) -> str:
    """SQL that can stand in for the model's file. dbt adds its CTEs again, so ours get other names."""
    sql = fault.sql
    inlined = [each for each in pipeline.nodes.values() if each.id in node.parents and each.kind is NodeKind.EPHEMERAL]
    if inlined and not inlined_ctes(sql):
        ctes = ",\n".join(f"{INLINED}{each.alias} as (\n{each.sql}\n)" for each in inlined)
        sql = f"with {ctes}\nselect * from (\n{sql}\n) as faulty"
    return sql.replace(INLINED, "__inlined__")
