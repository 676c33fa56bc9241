"""The list of results, the most pressing first, and its filter."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from gameable._model.exits import FAILS_FUZZ, NO_ANSWER
from gameable._model.results import Cure, DeterminerReport, Reading, Report, Result, State, Verdict
from gameable._reports import wording
from gameable._reports.cures import caveats, cure_yaml
from gameable._reports.html.tags import badge, code_block, paragraph, table, tag
from gameable._reports.safety import place

_OPEN_AT_FIRST = 2
_PARSED_AT_FIRST = 200
_QUIET = (Verdict.CLOSED, Verdict.TOLERATED, Verdict.GAP, Verdict.UNGUARDED, Verdict.SKIPPED)


@dataclass(frozen=True)
class Entry:
    anchor: str
    determiner: DeterminerReport
    result: Result


def entries_of(report: Report) -> list[Entry]:
    pairs = [(determiner, result) for determiner in report.determiners for result in determiner.results]
    pairs.sort(key=lambda pair: _urgency(report, pair[1]))
    return [Entry(f"r{number}", *pair) for number, pair in enumerate(pairs, 1)]


def findings(report: Report, entries: list[Entry]) -> Element:
    return tag(
        "div",
        _filter(report, entries),
        tag("div", *(_finding(report, entry, position) for position, entry in enumerate(entries)), id="list"),
        tag("button", id="more", type="button", hidden=True),
    )


def _urgency(report: Report, result: Result) -> int:
    if wording.fails(report, result):
        return 0
    if result.verdict in NO_ANSWER:
        return 1
    if result.verdict in FAILS_FUZZ:
        return 2 + list(State).index(result.state or State.NEW)
    return 5 + (_QUIET.index(result.verdict) if result.verdict in _QUIET else len(_QUIET))


def _filter(report: Report, entries: list[Entry]) -> Element:
    verdicts = Counter(entry.result.verdict for entry in entries)
    boxes = (
        tag("label", tag("input", type="checkbox", value=verdict, checked=True), badge(verdict), f"{number:,}")
        for verdict, number in verdicts.items()
    )
    options = [tag("option", determiner.id, value=determiner.id) for determiner in report.determiners]
    keys = (tag("kbd", "/"), " filter  ", tag("kbd", "j"), tag("kbd", "k"), " move  ", tag("kbd", "Enter"), " open")
    return tag(
        "div",
        tag(
            "input", id="words", type="search", placeholder="Filter by table, id, SQL or any word", aria_label="Filter"
        ),
        tag(
            "select",
            tag("option", "All determiners"),
            *options,
            id="which",
            aria_label="Determiner",
            hidden=not options[1:],
        ),
        tag("div", *boxes, id="verdicts", role="group", aria_label="Verdicts"),
        tag("p", tag("span", id="shown", role="status"), tag("span", *keys, class_="keys")),
        id="filter",
        role="search",
    )


def _finding(report: Report, entry: Entry, position: int) -> Element:
    determiner, result = entry.determiner, entry.result
    names = tag(
        "span",
        tag("b", determiner.id),
        tag("code", result.id),
        result.state and tag("span", result.state, class_=f"state {result.state}"),
        class_="names",
    )
    body = tag(
        "div",
        paragraph(wording.own_reason(result)),
        paragraph(wording.advice(report, result)),
        paragraph(f"Likewise: {', '.join(result.objects[1:])}." if result.objects[1:] else ""),
        code_block(result.apply.strip()) if result.apply else None,
        _readings(result.readings, determiner.readings) if result.readings else None,
        *(_cure(result.cure) if result.cure else ()),
        *(
            tag("div", tag("span", caption), code_block(command), class_="step")
            for caption, command in wording.next_steps(report, determiner, result)
        ),
        paragraph(place(result.location), "faint"),
        class_="body",
    )
    # A browser that runs scripts keeps <noscript> as raw text, which the script parses when its finding is opened.
    body = body if position < _PARSED_AT_FIRST else tag("noscript", body)
    opened = position < _OPEN_AT_FIRST and (wording.fails(report, result) or wording.state(result) is State.NEW)
    summary = tag("summary", badge(result.verdict), names, tag("span", result.description, class_="sentence"))
    return tag(
        "details", summary, body, id=entry.anchor, open=opened, data_verdict=result.verdict, data_of=determiner.id
    )


def _readings(readings: tuple[Reading, ...], baseline: tuple[Reading, ...]) -> Element:
    rows = (
        tag(
            "tr",
            tag("th", wording.probe_name(reading, position), scope="row"),
            tag("td", tag("code", reading.wanted)),
            seen_cell(baseline[position]) if position < len(baseline) else tag("td"),
            seen_cell(reading),
        )
        for position, reading in enumerate(readings)
    )
    return table(("Probe", "Wants", "Before", "After"), tag("tbody", *rows))


def seen_cell(reading: Reading) -> Element:
    remarks = (paragraph(text, "faint") for text in (wording.further_reason(reading), reading.warning))
    return tag("td", badge(reading.status), " ", tag("code", reading.seen), *remarks)


def _cure(cure: Cure) -> tuple[Element, ...]:
    return tag("p", tag("b", "This probe catches it. "), " ".join(caveats(cure))), code_block(cure_yaml(cure))
