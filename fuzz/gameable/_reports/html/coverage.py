"""What the checks catch: a map of tables and columns against aspects, and a table of what each probe adds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from gameable._model.results import Cover, DeterminerReport, Reading, Report, Status, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import ListedResult, seen_cell
from gameable._reports.html.tags import anchor, badge, code_block, link, paragraph, table, tag
from hypothesis_ddl.aspects import Aspect

_BEST = (Verdict.CAUGHT, Verdict.TOLERATED, Verdict.GAMEABLE, Verdict.UNGUARDED)
_LEGEND = {
    Verdict.CAUGHT: "no fault that was tried got past",
    Verdict.GAMEABLE: "claimed, yet a fault gets past",
    Verdict.TOLERATED: "only a small share gets past",
    Verdict.UNGUARDED: "nothing claims it",
}


def coverage_maps(determiners: Sequence[DeterminerReport], entries: Sequence[ListedResult]) -> list[Element]:
    """A map for each determiner, and one of all together. Each entry is told which cells link to it."""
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


def _map(covers: Iterable[Cover], determiner: str, entries: Sequence[ListedResult]) -> Element:
    by_table: dict[str, list[ListedResult]] = {}
    for entry in entries:
        by_table.setdefault(entry.result.table, []).append(entry)
    tables: dict[str, dict[str, dict[Aspect, Element]]] = {}
    for cover in covers:
        place = f"{cover.aspect} of {_object(cover)}"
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


def _behind(cover: Cover, of_table: Iterable[ListedResult], every: Iterable[ListedResult]) -> list[ListedResult]:
    """The findings behind a cell. One fault may harm several aspects and columns, and is listed under only one."""
    alike = [entry for entry in of_table if entry.result.verdict is cover.verdict]
    named = [entry for entry in alike if _object(cover) in entry.result.objects]
    for found in (named, alike):
        if narrowed := [entry for entry in found if entry.result.aspect is cover.aspect] or found:
            return narrowed
    return (
        [entry for entry in every if entry.result.verdict is cover.verdict] if cover.verdict is Verdict.GAMEABLE else []
    )


def _object(cover: Cover) -> str:
    return f"{cover.table}.{cover.column}" if cover.column else cover.table


def _row(name: str, cells: dict[Aspect, Element]) -> Element:
    return tag("tr", tag("th", name, scope="row"), *(tag("td", cells.get(aspect)) for aspect in Aspect))


_NAMED = 6
_REDUNDANT = ("may be redundant", "Others catch every curated mutation that it does.")
_UNPROVEN = ("unproven", "Nothing in this run turned it red.")

Catches = list[tuple[str, tuple[int, ...]]]


def probe_tables(report: Report) -> list[Element]:
    return [_probes(report, determiner) for determiner in report.determiners if determiner.readings]


def _catches(determiner: DeterminerReport) -> Catches:
    """Each harm that was caught, with the positions of the probes that caught it."""
    cells = [(f"{cover.aspect} of {_object(cover)}", cover.caught_by) for cover in determiner.coverage]
    mutations = [
        (result.id, tuple(position for position, each in enumerate(result.readings) if each.status is Status.RED))
        for result in determiner.results
        if result.verdict in (Verdict.CAUGHT, Verdict.CLOSED)
    ]
    return [(harm, probes) for harm, probes in cells + mutations if probes]


def _probes(report: Report, determiner: DeterminerReport) -> Element:
    catches = _catches(determiner)
    tried = report.command in ("verify", "fuzz") and determiner.baseline is Status.GREEN
    rows = (
        tag(
            "tr",
            tag("th", wording.probe_name(reading, position), _source(reading), scope="row"),
            tag("td", tag("code", reading.wanted), data_heading="Wants"),
            seen_cell(reading, "Saw"),
            *(_catch_cells(report.command, determiner, catches, position) if tried else ()),
        )
        for position, reading in enumerate(determiner.readings)
    )
    headings = ("Probe", "Wants", "Saw", *(("Catches", "It alone catches") if tried else ()))
    return tag(
        "article",
        tag("h3", determiner.id),
        table(headings, tag("tbody", *rows), class_="stacked"),
        paragraph(wording.standing(determiner) if determiner.owed else "", "faint"),
        data_of=determiner.id,
    )


def _source(reading: Reading) -> Element | None:
    return (
        tag("details", tag("summary", "SQL", class_="faint"), code_block(reading.source, "the probe"))
        if reading.source
        else None
    )


def _catch_cells(
    command: str, determiner: DeterminerReport, catches: Catches, position: int
) -> tuple[Element, Element]:
    def cell(heading: str, harms: list[str]) -> Element:
        names = (link(harm, anchor(determiner.id, harm)) if command == "verify" else harm for harm in harms)
        items, number = tag("ul", *(tag("li", name) for name in names), class_="faint"), tag("b", f"{len(harms):,}")
        content = (tag("details", tag("summary", number), items),) if len(harms) > _NAMED else (number, items)
        return tag("td", *content, data_heading=heading)

    caught = [harm for harm, probes in catches if position in probes]
    alone = [harm for harm, probes in catches if probes == (position,)]
    # The fuzzer does not run the curated mutations, and rules are asked only until one is red.
    asked = (len(each.readings) == len(determiner.readings) for each in determiner.results if each.readings)
    if alone or command != "verify" or not all(asked):
        return cell("Catches", caught), cell("It alone catches", alone)
    word, why = _REDUNDANT if caught else _UNPROVEN
    return cell("Catches", caught), tag(
        "td", tag("span", word, class_="badge warn", data_sign="!"), paragraph(why, "faint")
    )
