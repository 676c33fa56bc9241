"""Which probe catches what, so that one which adds nothing shows."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from gameable._model.results import DeterminerReport, Report, Status, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import seen_cell
from gameable._reports.html.tags import paragraph, table, tag

_NAMED = 6
_REDUNDANT = {
    "verify": ("may be redundant", "Others catch all that it does."),
    # One cell of the map stands for many faults.
    "fuzz": ("may be redundant", "Others go red on the same aspects, though perhaps on other faults."),
}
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
            tag("th", wording.probe_name(reading, position), scope="row"),
            tag("td", tag("code", reading.wanted)),
            seen_cell(reading),
            *(_catch_cells(report.command, catches, position) if tried else ()),
        )
        for position, reading in enumerate(determiner.readings)
    )
    headings = ("Probe", "Wants", "Saw", *(("Catches", "It alone catches") if tried else ()))
    return tag("article", tag("h3", determiner.id), table(headings, tag("tbody", *rows)), data_of=determiner.id)


def _catch_cells(command: str, catches: Catches, position: int) -> tuple[Element, Element]:
    caught = [harm for harm, probes in catches if position in probes]
    alone = [harm for harm, probes in catches if probes == (position,)]
    if alone:
        return _listed(caught), _listed(alone)
    # Only "may": untried faults tell nothing.
    word, why = _REDUNDANT[command] if caught else _UNPROVEN
    return _listed(caught), tag("td", tag("span", word, class_="badge warn", data_sign="!"), paragraph(why, "faint"))


def _listed(harms: list[str]) -> Element:
    items = tag("ul", *(tag("li", harm) for harm in harms), class_="faint")
    if len(harms) > _NAMED:
        return tag("td", tag("details", tag("summary", tag("b", f"{len(harms):,}")), items))
    return tag("td", tag("b", str(len(harms))), items)
