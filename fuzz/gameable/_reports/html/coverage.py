"""The map of tables and columns against aspects."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from gameable._model.results import Cover, DeterminerReport, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import Entry
from gameable._reports.html.tags import badge, paragraph, table, tag
from hypothesis_ddl.aspects import Aspect

_LEGEND = {
    Verdict.CAUGHT: "no fault that was tried got past",
    Verdict.GAMEABLE: "claimed, yet a fault gets past",
    Verdict.TOLERATED: "only a small share gets past",
    Verdict.UNGUARDED: "nothing claims it",
}

Links = dict[tuple[str, str, str, Aspect | None, Verdict], str]


def coverage_maps(determiners: Iterable[DeterminerReport], entries: list[Entry]) -> list[Element]:
    links = _links(entries)
    legend = (tag("span", badge(verdict), f" {meaning}") for verdict, meaning in _LEGEND.items())
    maps = [_map(determiner, links) for determiner in determiners if determiner.coverage]
    return (
        [tag("p", *legend, tag("span", "An empty cell: no fault was tried."), class_="legend"), *maps] if maps else []
    )


def _links(entries: list[Entry]) -> Links:
    """The most pressing finding behind each cell."""
    links: Links = {}
    for entry in entries:
        result = entry.result
        for column in (*(name.removeprefix(f"{result.table}.") for name in result.objects), ""):
            links.setdefault((entry.determiner.id, result.table, column, result.aspect, result.verdict), entry.anchor)
    return links


def _map(determiner: DeterminerReport, links: Links) -> Element:
    tables: dict[str, dict[str, dict[Aspect, Element]]] = {}
    for cover in determiner.coverage:
        cells = tables.setdefault(cover.table, {"": {}}).setdefault(cover.column, {})
        cells[cover.aspect] = _cell(determiner, cover, links)
    bodies = (
        tag("tbody", *(_row(column or name, cells) for column, cells in columns.items()))
        for name, columns in tables.items()
    )
    return tag(
        "article",
        tag("h3", determiner.id, " ", tag("span", wording.headline(determiner), class_="faint")),
        table(("Table and column", *Aspect), *bodies, class_="map"),
        paragraph(wording.sweep(determiner), "faint"),
        data_of=determiner.id,
    )


def _row(name: str, cells: dict[Aspect, Element]) -> Element:
    return tag("tr", tag("th", name, scope="row"), *(tag("td", cells.get(aspect)) for aspect in Aspect))


def _cell(determiner: DeterminerReport, cover: Cover, links: Links) -> Element:
    anchor = links.get((determiner.id, cover.table, cover.column, cover.aspect, cover.verdict))
    return tag("a", badge(cover.verdict), href=f"#{anchor}") if anchor else badge(cover.verdict)
