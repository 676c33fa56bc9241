"""The table of each determiner's probes: their SQL, what they saw, and what each was seen to catch.

A run stops asking rules once the determiner is red. So a probe's count is a lower bound, and nothing is said of what a
probe adds unless the others were asked too. A reader would otherwise delete good probes.
"""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from gameable._model.errors import count
from gameable._model.results import DeterminerReport, Reading, Report, Result, Status, Verdict
from gameable._reports import wording
from gameable._reports.html.findings import seen_cell
from gameable._reports.html.tags import anchor, code_block, link, paragraph, table, tag

_NAMED = 6
_REDUNDANT = ("may be redundant", "Others catch every curated mutation that it does.")
_UNPROVEN = ("unproven", "Nothing in this run turned it red.")
_LOWER_BOUND = "A probe may catch more than this: rules are asked only until one is red. Delete none for a low count."


def probe_tables(report: Report) -> list[Element]:
    return [_probes(report, determiner) for determiner in report.determiners if determiner.readings]


def _probes(report: Report, determiner: DeterminerReport) -> Element:
    command = report.command if determiner.baseline is Status.GREEN else ""
    more = {"verify": ("Catches", "It alone catches"), "fuzz": ("Seen to catch",)}.get(command, ())
    rows = []
    for position, reading in enumerate(determiner.readings):
        cells = [
            tag("th", wording.probe_name(reading, position), _source(reading), scope="row"),
            tag("td", tag("code", reading.wanted), data_heading="Wants"),
            seen_cell(reading, "Saw"),
        ]
        if command == "verify":
            cells += _gate_cells(determiner, position)
        elif command == "fuzz":
            cells.append(_fuzz_cell(determiner, position))
        rows.append(tag("tr", *cells))
    return tag(
        "article",
        tag("h3", determiner.id),
        table(("Probe", "Wants", "Saw", *more), tag("tbody", *rows), class_="stacked"),
        paragraph(_LOWER_BOUND if command == "fuzz" else "", "faint"),
        data_of=determiner.id,
    )


def _source(reading: Reading) -> Element | None:
    if not reading.source:
        return None
    return tag("details", tag("summary", "SQL", class_="faint"), code_block(reading.source, "the probe"))


def _fuzz_cell(determiner: DeterminerReport, position: int) -> Element:
    covers = [cover for cover in determiner.coverage if position in cover.caught_by]
    harms = [f"{cover.aspect} of {'.'.join(filter(None, (cover.table, cover.column)))}" for cover in covers]
    return tag("td", *_counted(harms) if harms else ("none seen",), data_heading="Seen to catch")


def _gate_cells(determiner: DeterminerReport, position: int) -> list[Element]:
    def links(results: Sequence[Result]) -> list[Element]:
        return [link(result.id, anchor(determiner.id, result.id)) for result in results]

    caught = [result for result in determiner.results if result.verdict in (Verdict.CAUGHT, Verdict.CLOSED)]
    own = [result for result in caught if position in _red_probes(result)]
    unasked = [result for result in caught if len(result.readings) <= position]
    first_cell = tag("td", *_counted(links(own)) if own or not unasked else (), data_heading="Catches")
    if unasked:
        remark = f"Not asked on {count(len(unasked), 'mutation')} that an earlier probe had caught."
        first_cell.append(tag("p", remark, class_="faint"))

    only_red = [result for result in own if _red_probes(result) == [position]]
    alone = [result for result in only_red if len(result.readings) == len(determiner.readings)]
    if alone:
        content = _counted(links(alone))
    elif only_red or unasked:
        content = [tag("span", "not known", class_="faint")]
    else:
        word, why = _REDUNDANT if own else _UNPROVEN
        content = [tag("span", word, class_="badge warn", data_sign="!"), tag("p", why, class_="faint")]
    return [first_cell, tag("td", *content, data_heading="It alone catches")]


def _red_probes(result: Result) -> list[int]:
    return [position for position, reading in enumerate(result.readings) if reading.status is Status.RED]


def _counted(items: Sequence[Element | str]) -> list[Element]:
    """The number of the items, and their list, which is folded where it is long."""
    number = tag("b", f"{len(items):,}")
    listing = tag("ul", *(tag("li", item) for item in items), class_="faint")
    if len(items) > _NAMED:
        return [tag("details", tag("summary", number), listing)]
    return [number, listing]
