"""Find slips in a probe's own SQL: Hypothesis draws row edits that leave it green and turn a stricter sibling red."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

from gameable._analysis import Sibling, Slip, siblings
from gameable._engines.base import Mutant, Query, Rows
from gameable._model.results import Reading, Result, Rewrite, Status, Verdict
from gameable._model.specs import QueryProbe
from gameable._probes.trial import confirm, trial
from gameable._probes.wording import show_cell
from gameable._search import shrinking
from gameable._search.findings import finding_id, proved
from gameable._search.tester import Tester
from hypothesis_ddl.faults.drawing import Edit, edge_values, edits
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role

_BATCH = 120
_IDLE_BATCHES = 2
"""The search ends after so many batches in a row that showed no new pair of answers."""
_MOST_BATCHES = 8
_MOST_EDITS = 2
_BY_NULL = (Slip.NULL, Slip.JOIN, Slip.WINDOW, Slip.WHOLE)
_SHOWN_ROWS = 2


def derive(tester: Tester) -> list[tuple[int, Sibling]]:
    """Each stricter sibling with its probe's position, in the strictest form that is green today.

    Where no form is green, the probe's looseness is meant.
    """
    found = []
    for position, probe in enumerate(tester.case.probes):
        if isinstance(probe, QueryProbe) and not probe.rule and not tester.case.traits[position].access.catalogue:
            for sibling in siblings(probe, tester.survey.schema):
                green = (query for query in sibling.queries if _is_sound(tester, replace(probe, query=query)))
                found += [(position, replace(sibling, queries=(query,))) for query in [next(green, "")] if query]
    return found


def search(tester: Tester, position: int, sibling: Sibling) -> Result | None:
    """The finding, if a row or two tell the sibling from the probe and get past the whole determiner."""
    probe = tester.case.probes[position]
    assert isinstance(probe, QueryProbe)
    name, mended = finding_id(sibling.slip, *sibling.place), replace(probe, query=sibling.queries[0])
    attempts = _SlipSearch(tester, [probe, mended, *(replace(probe, query=query) for query in sibling.unlike)])
    with shrinking.isolated():
        found = None
        # A lost row is the plainest way to lose a partner.
        for deleting in (True, False) if sibling.slip is Slip.JOIN else (False,):
            if not found and (options := list(_strategies(tester, position, sibling, deleting=deleting))):
                found = attempts.run(st.one_of(options), name, 1 if deleting else _MOST_BATCHES)
    if found is None or attempts.looser:
        return None
    finding = Result(
        name,
        Verdict.GAMEABLE,
        _sql(found),
        f"{_describe(found)}, and the determiner is green.",
        sibling.why,
        table=sibling.place[0],
        objects=(".".join(filter(None, sibling.place)),),
        covers=(name,),
        weight=100,
        rewrite=Rewrite(position, probe.query, mended),
        rows=tuple(_rows(tester, found)),
    )
    return proved(tester, finding)


def _is_sound(tester: Tester, probe: QueryProbe) -> bool:
    """Whether it is green on the baseline and on the curated harmless mutations."""
    outcome = confirm(tester.sandbox, [probe])
    lives = (trial(tester.sandbox, sql, [probe]) for sql in tester.case.harmless)
    return outcome.status is Status.GREEN and not outcome.flaky and all(each.status is not Status.RED for each in lives)


def _sql(drawn: Sequence[Edit]) -> str:
    return "\n".join(edit.sql for edit in drawn)


@dataclass
class _SlipSearch:
    tester: Tester
    probes: Sequence[QueryProbe]
    """The probe, its sibling, and any that must stay green with the probe."""
    answers: dict[str, tuple[Reading, ...]] = field(default_factory=dict)
    """What the probe and its sibling made of each mutant."""
    telling: dict[tuple[str, ...], Sequence[Edit]] = field(default_factory=dict)
    """For each pair of answers, the first edits that brought it about."""
    looser: bool = False
    """The sibling let a mutant pass that the probe catches, so it would be no cure."""

    def run(self, edit: st.SearchStrategy[Edit], seed: str, batches: int) -> Sequence[Edit] | None:
        """The smallest edits that tell the two apart, if any are drawn.

        Later batches build on the edits that moved an answer. The seed is fixed, so every night finds the same.
        """
        idle = 0
        for batch in range(batches):
            known = len(self.telling)
            useful = list(dict.fromkeys(each for drawn in list(self.telling.values())[1:] for each in drawn))
            step = edit | st.sampled_from(useful) if useful else edit
            strategy = st.lists(step, min_size=1, max_size=_MOST_EDITS)
            if found := shrinking.smallest(strategy, self._tells_apart, f"{seed} {batch}", _BATCH):
                # One edit may only undo half of another, which shrinking step by step does not get past.
                parts = ([replace(edit, values=(value,))] for edit in found for value in edit.values if found[1:])
                return next(filter(self._tells_apart, parts), found)
            idle = 0 if len(self.telling) > known else idle + 1
            if idle == _IDLE_BATCHES or self.looser:
                break
        return None

    def _tells_apart(self, drawn: Sequence[Edit]) -> bool:
        sql = _sql(drawn)
        if sql not in self.answers:
            self.answers[sql] = self.tester.readings(sql, self.probes)
        if not (readings := self.answers[sql]) or any(each.refused for each in readings):
            return False
        self.telling.setdefault(tuple(each.seen for each in readings), drawn)
        statuses = tuple(each.status for each in readings[:2])
        self.looser |= statuses == (Status.RED, Status.GREEN)
        if any(each.status is not Status.GREEN for each in readings[2:]):
            return False
        return statuses == (Status.GREEN, Status.RED) and (
            len(self.tester.case.probes) == 1 or self.tester.see(sql).survived
        )


def _strategies(
    tester: Tester, position: int, sibling: Sibling, *, deleting: bool
) -> Iterator[st.SearchStrategy[Edit]]:
    """A strategy of row edits for each table that the probe reads, starting with the one that the sibling is about."""
    traits = tester.case.traits[position]
    names = sorted(
        traits.tables & tester.survey.profile.tables.keys(), key=lambda name: (name != sibling.place[0], name)
    )
    for site in (site for site in map(tester.survey.site, names) if site.ordinary and site.rows and site.table.row_key):
        read = [f for f in site.all_fields if traits.reads(site.name, f.name) or (site.name, f.name) in sibling.columns]
        choices = {}
        for each in (each for each in read if not each.column.serial and each.role is not Role.VECTOR):
            literals = [value for place, value in traits.literals if place == (site.name, each.name)]
            values = [*edge_values(each, literals, read), *_valid_values(site, each)]
            # A NULL would show another slip than the one that is sought.
            choices[each] = ["NULL", *values] if sibling.slip in _BY_NULL else values
        order = [
            column.ref for table, name in sibling.order if table == site.name and (column := site.table.column(name))
        ]
        yield edits(site, dict.fromkeys(choices, ()) if deleting else choices, order, bulk=sibling.slip is Slip.WHOLE)


def _valid_values(site: Site, column: Field) -> list[str]:
    """Where a CHECK or an enum narrows a column, values from rows that hypothesis-jsonschema draws to fit it."""
    if not column.column.choices and not any(column.name in check.columns for check in site.table.checks):
        return []
    from hypothesis_ddl.valid_rows.strategy import row_strategy

    rows = shrinking.examples(row_strategy(site.schema, site.table, plain=True), 6)
    return list(
        dict.fromkeys(site.dialect.literal(row[column.name]) for row in rows if row.get(column.name) is not None)
    )


def _describe(drawn: Sequence[Edit]) -> str:
    clauses = []
    for edit in drawn:
        rows = "a row" if edit.single else "some rows"
        values = " and ".join(f"{name} {'NULL' if value == 'NULL' else 'changed'}" for name, value in edit.values)
        verb = {"UPDATE": "has" if rows == "a row" else "have", "DELETE": "gone", "INSERT": "copied, with"}[edit.verb]
        be = "" if edit.verb == "UPDATE" else "is " if rows == "a row" else "are "
        clauses.append(f"{rows} of {edit.table} {be}{verb} {values}".strip())
    text = ", ".join(clauses)
    return text[0].upper() + text[1:]


def _rows(tester: Tester, drawn: Sequence[Edit]) -> Iterator[str]:
    """The edited rows as they were, each with what becomes of its values. Only reports show these, never a witness."""
    for at, edit in enumerate(drawn):
        table = edit.site.table
        keys = table.primary_key or tuple(column.name for column in table.columns[:1])
        shown = [column.ref for name in (*keys, *(name for name, _ in edit.values)) if (column := table.column(name))]
        query = (
            f"SELECT {', '.join([*shown, *(value for _, value in edit.values)])} FROM {table.ref} WHERE {edit.where}"
        )
        mutant = tester.sandbox.attempt(_sql(drawn[:at]), [Query(query, _SHOWN_ROWS)])
        reply = mutant.replies[0] if isinstance(mutant, Mutant) else None
        for row in reply.rows if isinstance(reply, Rows) else ():
            cells = list(map(show_cell, row))
            key = ", ".join(f"{name} {cell}" for name, cell in zip(keys, cells, strict=False))
            changes = zip(edit.values, cells[len(keys) :], cells[len(shown) :], strict=False)
            fate = ", ".join(f"{name} {old} -> {new}" for (name, _), old, new in changes)
            yield (
                f"{edit.table} ({key}):"
                f" {'deleted' if edit.verb == 'DELETE' else 'copied with ' * (edit.verb == 'INSERT') + fate}"
            )
