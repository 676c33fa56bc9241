"""What a run on a dbt project owed and did not judge, grouped by what was in the way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gameable._dbt.doubts import Doubt, doubt_about
from gameable._dbt.study import PipelineStudy
from gameable._dbt.sweep import NodeSweep
from gameable._model.errors import count, listed
from gameable._model.results import Status
from gameable._model.untried import Cause, Untried

_MOST_NAMED = 3
_CONSTANT = Doubt(
    "tests decided at compile time", Cause.UNSUPPORTED, "dbt decides them while it compiles, so only dbt can run them."
)


def untried_of(study: PipelineStudy, sweeps: Sequence[NodeSweep], stop: Cause) -> list[Untried]:
    """`stop` is what ended the run, in case that left faults untried."""
    stopped = Doubt(
        stop, stop, "The run ended first.", "Raise --budget, or name fewer models." * (stop is Cause.BUDGET)
    )
    owed = _Owed()
    for sweep in sweeps:
        name = sweep.node.name if sweep.node else "the sources"
        if sweep.prepared and (doubt := sweep.prepared.doubt):
            owed.add(doubt, f"the {doubt.about}" if doubt.about.endswith(f" of {name}") else name)
        for doubt, number in doubts_in(study, sweep).items():
            owed.add(doubt, f"{count(number, 'fault')} of {name}")
        if unsteady := _unsteady_columns(study, sweep):
            why = "They differ between two builds with no fault, so a fault in them cannot be seen."
            doubt = Doubt(f"columns of {name}", Cause.CONTROL, why, "If they depend on an order, fix it with ORDER BY.")
            owed.add(doubt, listed([f"{name}.{column}" for column in unsteady], _MOST_NAMED))
        if not sweep.is_complete:
            left = len(sweep.due) - len(sweep.outcomes)
            owed.add(sweep.trouble or stopped, f"{count(left, 'fault')} of {name}" if left else name)
    for test in study.tests:
        reading = study.readings[test.id]
        if test.id in study.constants:
            owed.add(_CONSTANT, f"the test {test.name}")
        elif reading.status is not Status.GREEN:
            owed.add(doubt_about(test, reading), f"the test {test.name}")
    return list(owed.entries())


def doubts_in(study: PipelineStudy, sweep: NodeSweep) -> dict[Doubt, int]:
    """How many of a node's faults were tried and not judged, for each reason."""
    found: dict[Doubt, int] = {}
    built = study.built.get(sweep.node.id) if sweep.node else None
    for outcome in sweep.outcomes.values():
        doubt = outcome.doubt
        # A source's own constraints may well refuse a bad load. Any other refusal says nothing about the project.
        if outcome.refusal and not outcome.refusal.obstacle and sweep.node and not sweep.node.is_model:
            doubt = Doubt.of(sweep.node.name, outcome.refusal, "The copy refused the fault")
        elif outcome.caught_by or outcome.refusal or outcome.is_hole:
            continue
        if doubt is None and built and not built.contents.rows and not sweep.is_on_made_up_rows:
            doubt = Doubt(
                "empty models",
                Cause.NO_ROWS,
                "Without rows, a fault changes nothing.",
                "Build the project on data that reaches them.",
            )
        if doubt:
            found[doubt] = found.get(doubt, 0) + 1
    return found


def _unsteady_columns(study: PipelineStudy, sweep: NodeSweep) -> list[str]:
    """The columns of a model that are not compared, but for those that only say when it was built."""
    built = study.built.get(sweep.node.id) if sweep.node and sweep.due else None
    if built is None or study.pipeline.catalogue is not None:
        return []
    return [column.name for column in built.columns if column not in built.steady and not column.is_time]


class _Owed:
    def __init__(self) -> None:
        self._groups: dict[str, tuple[Doubt, list[str]]] = {}

    def add(self, doubt: Doubt, what: str) -> None:
        self._groups.setdefault(doubt.about, (doubt, []))[1].append(what)

    def entries(self) -> Iterable[Untried]:
        return (doubt.untried(listed(things, _MOST_NAMED)) for doubt, things in self._groups.values())
