"""The map of tables and columns against aspects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from gameable._model.results import Cover, DeterminerReport, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import Entry
from gameable._reports.html.tags import badge, link, paragraph, table, tag
from hypothesis_ddl.aspects import Aspect

_BEST = (Verdict.CAUGHT, Verdict.TOLERATED, Verdict.GAMEABLE, Verdict.UNGUARDED)
_LEGEND = {
    Verdict.CAUGHT: "no fault that was tried got past",
    Verdict.GAMEABLE: "claimed, yet a fault gets past",
    Verdict.TOLERATED: "only a small share gets past",
    Verdict.UNGUARDED: "nothing claims it",
}


def coverage_maps(determiners: Sequence[DeterminerReport], entries: Sequence[Entry]) -> list[Element]:
    """It also tells each entry the cells that lead to it."""
    covered = [determiner for determiner in determiners if determiner.coverage]
    maps = [
        tag(
            "article",
            tag("h3", each.id, " ", tag("span", wording.headline(each), class_="faint")),
            _map(each.coverage, each.id, [entry for entry in entries if entry.determiner is each]),
            paragraph(wording.sweep(each), "faint"),
            data_of=each.id,
        )
        for each in covered
    ]
    if covered[1:]:
        # A cell is as well guarded as its best determiner guards it.
        covers = sorted(
            (cover for each in covered for cover in each.coverage), key=lambda cover: -_BEST.index(cover.verdict)
        )
        best = sorted({(c.table, c.column, c.aspect): c for c in covers}.values(), key=lambda c: (c.table, c.column))
        maps.insert(0, tag("article", tag("h3", "All determiners together"), _map(best, "", entries)))
    legend = (tag("span", badge(verdict), f" {meaning}") for verdict, meaning in _LEGEND.items())
    return (
        [tag("p", *legend, tag("span", "An empty cell: no fault was tried."), class_="legend"), *maps] if maps else []
    )


def _map(covers: Iterable[Cover], determiner: str, entries: Sequence[Entry]) -> Element:
    by_table: dict[str, list[Entry]] = {}
    for entry in entries:
        by_table.setdefault(entry.result.table, []).append(entry)
    tables: dict[str, dict[str, dict[Aspect, Element]]] = {}
    for cover in covers:
        place = f"{cover.aspect} of {cover.table}{'.' * bool(cover.column)}{cover.column}"
        name = f"{place} in {determiner}" if determiner else place
        behind = _behind(cover, by_table.get(cover.table, ()), entries)
        for entry in behind:
            entry.cells.append(name)
        cells = tables.setdefault(cover.table, {"": {}}).setdefault(cover.column, {})
        cells[cover.aspect] = link(badge(cover.verdict), cell=name) if behind else badge(cover.verdict)
    bodies = (
        tag("tbody", *(_row(column or name, cells) for column, cells in columns.items()))
        for name, columns in tables.items()
    )
    return table(("Table and column", *Aspect), *bodies, class_="map")


def _behind(cover: Cover, of_table: Iterable[Entry], every: Iterable[Entry]) -> list[Entry]:
    """The findings behind a cell. One fault may harm several aspects and columns, and is listed under only one."""
    alike = [entry for entry in of_table if entry.result.verdict is cover.verdict]
    named = [
        entry for entry in alike if f"{cover.table}{'.' * bool(cover.column)}{cover.column}" in entry.result.objects
    ]
    for found in (named, alike):
        if narrowed := [entry for entry in found if entry.result.aspect is cover.aspect] or found:
            return narrowed
    return (
        [entry for entry in every if entry.result.verdict is cover.verdict] if cover.verdict is Verdict.GAMEABLE else []
    )


def _row(name: str, cells: dict[Aspect, Element]) -> Element:
    return tag("tr", tag("th", name, scope="row"), *(tag("td", cells.get(aspect)) for aspect in Aspect))
