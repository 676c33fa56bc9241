"""Which probe catches what, so that one which adds nothing shows."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from gameable._model.results import DeterminerReport, Reading, Report, Status, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import seen_cell
from gameable._reports.html.tags import anchor, code_block, link, paragraph, table, tag

_NAMED = 6
_REDUNDANT = ("may be redundant", "Others catch every curated mutation that it does.")
_UNPROVEN = ("unproven", "Nothing in this run turned it red.")

Catches = list[tuple[str, tuple[int, ...]]]


def probe_tables(report: Report) -> list[Element]:
    return [_probes(report, determiner) for determiner in report.determiners if determiner.readings]


def _catches(determiner: DeterminerReport) -> Catches:
    """Each harm that was caught, with the positions of the probes that caught it."""
    cells = [
        (f"{cover.aspect} of {cover.table}{'.' * bool(cover.column)}{cover.column}", cover.caught_by)
        for cover in determiner.coverage
    ]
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
        paragraph("" if determiner.verified else wording.standing(determiner), "faint"),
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
