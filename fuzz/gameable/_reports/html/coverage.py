"""The maps: tables and columns against kinds of harm, with what nothing guards in plain sight."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from gameable._model.exits import FAILS_FUZZ
from gameable._model.results import Cover, Report, Result, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import ListedResult
from gameable._reports.html.tags import badge, link, paragraph, table, tag
from hypothesis_ddl.aspects import Aspect

Cell = tuple[str, str, str]
"""A table, a column or nothing, and the heading above the cell."""

_OWN_SQL = "the check's SQL"
"""The heading for findings about a probe itself, such as a slip, which harm no one aspect."""
_NO_TABLE = "(no one table)"
_BEST = (Verdict.CAUGHT, Verdict.TOLERATED, Verdict.GAMEABLE, Verdict.UNGUARDED)
_LEGEND = {
    Verdict.CAUGHT: "no fault that was tried got past",
    Verdict.GAMEABLE: "claimed, yet a fault gets past",
    Verdict.TOLERATED: "only a small share gets past",
    Verdict.UNGUARDED: "nothing claims it",
}
_EMPTY_CELL = "An empty cell has no verdict of its own, so nothing is known to guard it."


def coverage_maps(report: Report, entries: Sequence[ListedResult]) -> list[Element]:
    """A map for each determiner, and one of all together. Each entry is told which cells link to it."""
    covered = [determiner for determiner in report.determiners if determiner.coverage]
    if not covered:
        return []
    columns = dict(report.tables)
    maps = []
    if covered[1:]:
        covers = [cover for each in covered for cover in each.coverage]
        maps.append(tag("article", tag("h3", "All determiners together"), _map(covers, "", entries, columns)))
    for each in covered:
        # The first map has every table, also those that no check reads.
        read = {cover.table for cover in each.coverage}
        shown = {name: own for name, own in columns.items() if name in read or not covered[1:]}
        own_entries = [entry for entry in entries if entry.determiner is each]
        heading = tag("h3", each.id, " ", tag("span", wording.headline(each), class_="faint"))
        body = _map(each.coverage, each.id, own_entries, shown)
        maps.append(tag("article", heading, body, paragraph(wording.sweep(each), "faint"), data_of=each.id))
    legend = (tag("span", badge(verdict), f" {meaning}") for verdict, meaning in _LEGEND.items())
    return [tag("p", *legend, tag("span", _EMPTY_CELL), class_="legend"), *maps]


def _map(
    covers: Iterable[Cover], determiner: str, entries: Sequence[ListedResult], columns: Mapping[str, Sequence[str]]
) -> Element:
    verdicts: dict[Cell, Verdict] = {}
    for cover in covers:
        # A cell is as well guarded as its best determiner guards it.
        cell: Cell = (cover.table, cover.column, cover.aspect)
        verdicts[cell] = min(verdicts.get(cell, cover.verdict), cover.verdict, key=_BEST.index)
    behind = _place_findings(entries, verdicts, is_of_one=bool(determiner))

    rows: dict[str, dict[str, dict[str, Element]]] = {}
    for name, own in columns.items():
        rows[name] = {column: {} for column in ("", *own)}
    for cell, verdict in verdicts.items():
        name, column, heading = cell
        place = f"{heading} of {_object(name, column)}" + (f" in {determiner}" if determiner else "")
        for entry in behind.get(cell, ()):
            entry.cells.append(place)
        content = link(badge(verdict), cell=place) if cell in behind else badge(verdict)
        rows.setdefault(name, {"": {}}).setdefault(column, {})[heading] = content

    has_own_sql = any(heading == _OWN_SQL for _, _, heading in verdicts)
    headings = (_OWN_SQL, *Aspect) if has_own_sql else tuple(Aspect)
    bodies = (_table_rows(name, own, headings) for name, own in rows.items())
    return table(("Table and column", *headings), *bodies, class_="map")


def _place_findings(
    entries: Sequence[ListedResult], verdicts: dict[Cell, Verdict], *, is_of_one: bool
) -> dict[Cell, list[ListedResult]]:
    """The findings behind each cell. One that can fail a run and has no cell yet is given one, in `verdicts`.

    In one determiner's map such a finding outranks what the sweep saw. In the map of all, the best guard counts.
    """
    of_object: dict[tuple[str, str], list[Cell]] = {}
    for cell in verdicts:
        of_object.setdefault(cell[:2], []).append(cell)
    behind: dict[Cell, list[ListedResult]] = {}
    for entry in entries:
        result = entry.result
        for name, column in _places(result):
            own = (name, column, result.aspect or _OWN_SQL)
            # A fault has no cell under its own aspect where it is a finding for harming another one.
            harmed = [cell for cell in of_object.get((name, column), ()) if verdicts[cell] is result.verdict]
            cells = []
            if verdicts.get(own) is result.verdict:
                cells = [own]
            elif result.aspect and own not in verdicts and harmed:
                cells = harmed
            elif result.verdict in FAILS_FUZZ and (is_of_one or own not in verdicts):
                verdicts[own] = result.verdict
                cells = [own]
            for cell in cells:
                behind.setdefault(cell, []).append(entry)
    return behind


def _places(result: Result) -> list[tuple[str, str]]:
    """The rows of the map that a finding is about. An index or a trigger counts for its table."""
    name = result.table or _NO_TABLE
    columns = [each.removeprefix(f"{name}.") if each.startswith(f"{name}.") else "" for each in result.objects]
    return [(name, column) for column in dict.fromkeys(columns or [""])]


def _object(name: str, column: str) -> str:
    return f"{name}.{column}" if column else name


def _table_rows(name: str, rows: Mapping[str, Mapping[str, Element]], headings: Sequence[str]) -> Element:
    if not any(rows.values()):
        remark = tag("td", badge(Verdict.UNGUARDED, "no check reads this table"), colspan=str(len(headings)))
        return tag("tbody", tag("tr", tag("th", name, scope="row"), remark))
    lines = []
    for column, cells in rows.items():
        row = [tag("td", cells.get(heading)) for heading in headings]
        if column and not cells:
            row = [tag("td", badge(Verdict.UNGUARDED, "nothing is known to guard it"), colspan=str(len(headings)))]
        lines.append(tag("tr", tag("th", column or name, scope="row"), *row))
    return tag("tbody", *lines)
