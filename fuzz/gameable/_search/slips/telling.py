"""Turns a mend and its story into a finding."""

from __future__ import annotations

from collections.abc import Iterator

from gameable._engines.base import Mutant, Query, Rows
from gameable._model.results import Result, Rewrite, Status, StoryStep, Verdict
from gameable._model.specs import QueryProbe
from gameable._probes.wording import show_cell
from gameable._search.findings import finding_id
from gameable._search.slips.damage import Damage, Script, Verb, sql_of, words_of
from gameable._search.slips.mending import Mended
from gameable._search.slips.stories import Story
from gameable._search.tester import Tester
from hypothesis_ddl.sql import where_clause

_SHOWN_ROWS = 2


def as_finding(tester: Tester, position: int, found: Mended, mended_probe: QueryProbe) -> Result:
    """The finding for a slip. Its id, its sentence and its witness are all those of the first story."""
    story = found.stories[0]
    probe = tester.case.probes[position]
    assert isinstance(probe, QueryProbe)
    steps = _steps(story)
    ids: dict[str, str] = {}
    for each in found.stories:
        ids.setdefault(".".join(filter(None, each.place)), finding_id(each.slip, *each.place))
    return Result(
        finding_id(story.slip, *story.place),
        Verdict.GAMEABLE,
        sql_of(story.witness),
        " ".join(step.description for step in steps),
        story.slip.why,
        table=story.place[0],
        objects=tuple(ids),
        covers=tuple(ids.values()),
        weight=story.slip.weight,
        rewrite=Rewrite(position, probe.query, mended_probe),
        rows=tuple(_shown_rows(tester, story.witness)),
        steps=steps,
    )


def _steps(story: Story) -> tuple[StoryStep, ...]:
    witness = sql_of(story.witness)
    if not story.violation:
        return (StoryStep(Status.GREEN, f"Green when {story.words}.", witness),)
    red = StoryStep(Status.RED, f"Red when {words_of(story.violation)}.", sql_of(story.violation))
    opening = "Green again once" if story.adds else "Still green when"
    return red, StoryStep(Status.GREEN, f"{opening} {story.words}.", witness)


def _shown_rows(tester: Tester, witness: Script) -> Iterator[str]:
    """The damaged rows as they were, each with what becomes of it. Only reports show these, never a witness file."""
    for at, damage in enumerate(witness):
        table = damage.site.table
        keys = table.primary_key or (table.columns[0].name,)
        refs = [column.ref for name in (*keys, *damage.columns) if (column := table.column(name))]
        selected = ", ".join([*refs, *(value.sql for value in damage.values)])
        query = Query(f"SELECT {selected} FROM {table.ref}{where_clause(damage.rows.where)}", _SHOWN_ROWS)
        mutant = tester.sandbox.attempt(sql_of(witness[:at]), [query])
        reply = mutant.replies[0] if isinstance(mutant, Mutant) else None
        if not isinstance(reply, Rows):
            continue
        for row in reply.rows:
            cells = [show_cell(cell) for cell in row]
            key = ", ".join(f"{name} {cell}" for name, cell in zip(keys, cells, strict=False))
            old, new = cells[len(keys) : len(refs)], cells[len(refs) :]
            yield f"{table.name} ({key}): {_fate(damage, old, new)}"


def _fate(damage: Damage, old: list[str], new: list[str]) -> str:
    if damage.verb is Verb.DELETE:
        return "deleted"
    changes = ", ".join(f"{name} {was} -> {now}" for name, was, now in zip(damage.columns, old, new, strict=True))
    if damage.verb is Verb.CHANGE:
        return changes
    return f"copied with {changes}" if changes else "copied"
