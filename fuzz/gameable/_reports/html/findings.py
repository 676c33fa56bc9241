"""The list of results, the most pressing first, and its filter."""

from __future__ import annotations

import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from gameable._model.errors import listed
from gameable._model.exits import FAILS_FUZZ, NO_ANSWER
from gameable._model.results import Cure, DeterminerReport, Reading, Report, Result, Rewrite, State, Verdict
from gameable._reports import wording
from gameable._reports.cures import caveats, cure_yaml, rewrite_diff
from gameable._reports.html.evidence import diff_block, evidence
from gameable._reports.html.tags import anchor, badge, code_block, link, paragraph, table, tag
from gameable._reports.safety import place
from hypothesis_ddl.rules import Plot

_OPEN_AT_FIRST = 2
_PARSED_AT_FIRST = 200
_NAMED = 6
_QUIET = (
    Verdict.RISK,
    Verdict.INTENDED,
    Verdict.CLOSED,
    Verdict.TOLERATED,
    Verdict.GAP,
    Verdict.UNGUARDED,
    Verdict.SKIPPED,
)


@dataclass(frozen=True)
class ListedResult:
    determiner: DeterminerReport
    result: Result
    cells: list[str] = field(default_factory=list)
    """The cells of the maps that lead to it."""


def entries_of(report: Report) -> list[ListedResult]:
    pairs = [(determiner, result) for determiner in report.determiners for result in determiner.results]
    pairs.sort(key=lambda pair: (_urgency(report, pair[1]), pair[1].rank or 0))
    return [ListedResult(*pair) for pair in pairs]


def findings(report: Report, entries: list[ListedResult]) -> Element:
    return tag(
        "div",
        _filter(report, entries),
        tag("p", id="gone", role="alert", hidden=True),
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


def _filter(report: Report, entries: list[ListedResult]) -> Element:
    verdicts = Counter(entry.result.verdict for entry in entries)
    boxes = (
        tag(
            "label",
            tag("input", type="checkbox", value=verdict, checked=True),
            badge(verdict),
            tag("span", f"{number:,}"),
        )
        for verdict, number in verdicts.items()
    )
    options = [tag("option", determiner.id, value=determiner.id) for determiner in report.determiners]
    tables = [tag("option", name, value=name) for name in sorted({entry.result.table for entry in entries} - {""})]
    keys = (tag("kbd", "/"), " filter  ", tag("kbd", "j"), tag("kbd", "k"), " move  ", tag("kbd", "Enter"), " open")
    return tag(
        "div",
        tag("input", id="words", type="search", placeholder="Filter by id, SQL or any word", aria_label="Filter"),
        tag(
            "select",
            tag("option", "All determiners"),
            *options,
            id="which",
            aria_label="Determiner",
            hidden=not options[1:],
        ),
        tag("select", tag("option", "All tables"), *tables, id="table", aria_label="Table", hidden=not tables[1:]),
        tag("button", id="cell", type="button", hidden=True),
        tag("div", *boxes, id="verdicts", role="group", aria_label="Verdicts"),
        tag("p", tag("span", id="shown", role="status"), tag("span", *keys, class_="keys")),
        id="filter",
        role="search",
    )


def _finding(report: Report, entry: ListedResult, position: int) -> Element:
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
        paragraph(
            f"{'Accepted because: ' if _is_accepted(result) and result.reason else ''}{wording.own_reason(result)}"
        ),
        paragraph(wording.advice(report, result)),
        paragraph(f"Likewise: {', '.join(result.objects[1:])}." if result.objects[_NAMED + 1 :] else ""),
        paragraph(" ".join(wording.also(determiner, result, most=sys.maxsize))),
        *evidence(result),
        _readings(result.readings, determiner.readings) if result.readings else None,
        *(_rewrite(result.rewrite) if result.rewrite else _cure(result.cure) if result.cure else ()),
        *(
            tag(
                "div",
                tag("span", caption),
                code_block(command, f"the command to {caption.lower().rstrip(':')}"),
                class_="step",
            )
            for caption, command in wording.next_steps(report, determiner, result)
        ),
        tag("p", link("Link", anchor(determiner.id, result.id)), f"  {place(result.location)}", class_="faint"),
        class_="body",
    )
    # A browser that runs scripts keeps <noscript> as raw text, which the script parses when its finding is opened.
    body = body if position < _PARSED_AT_FIRST else tag("noscript", body)
    opened = position < _OPEN_AT_FIRST and (wording.fails(report, result) or wording.state(result) is State.NEW)
    others = f" Likewise: {listed(result.objects[1:], _NAMED)}." if result.objects[1:] else ""
    summary = tag(
        "summary", badge(result.verdict), names, tag("span", f"{result.description}{others}", class_="sentence")
    )
    return tag(
        "details",
        summary,
        body,
        id=anchor(determiner.id, result.id),
        open=opened,
        data_verdict=result.verdict,
        data_of=determiner.id,
        data_table=result.table,
        data_cells=json.dumps(entry.cells),
    )


def _readings(readings: tuple[Reading, ...], baseline: tuple[Reading, ...]) -> Element:
    rows = (
        tag(
            "tr",
            tag("th", wording.probe_name(reading, position), scope="row"),
            tag("td", tag("code", reading.wanted), data_heading="Wants"),
            seen_cell(baseline[position], "Before") if position < len(baseline) else tag("td"),
            seen_cell(reading, "After"),
        )
        for position, reading in enumerate(readings)
    )
    return table(("Probe", "Wants", "Before", "After"), tag("tbody", *rows), class_="stacked")


def seen_cell(reading: Reading, heading: str) -> Element:
    remarks = (paragraph(text, "faint") for text in (wording.further_reason(reading), reading.warning))
    return tag("td", badge(reading.status), " ", tag("code", reading.seen), *remarks, data_heading=heading)


def _is_accepted(result: Result) -> bool:
    return result.verdict in (Verdict.GAP, Verdict.CLOSED) or (bool(result.object) and result.state is State.ACCEPTED)


def _cure(cure: Cure) -> tuple[Element | None, ...]:
    noun = "test" if cure.test else "probe"
    lead = tag("p", tag("b", f"This {noun} catches it. "), " ".join(caveats(cure)))
    grounds = paragraph(cure.evidence and f"Evidence: {cure.evidence}.", "faint")
    return (
        lead,
        code_block(cure_yaml(cure), f"the {noun}"),
        grounds,
        plot(cure.plot) if cure.plot and cure.plot.values else None,
    )


def _rewrite(rewrite: Rewrite) -> tuple[Element, ...]:
    whole = tag(
        "details", tag("summary", "The whole mended query"), code_block(rewrite.probe.query, "the mended query")
    )
    return tag("p", tag("b", "The mended query catches it:")), diff_block(rewrite_diff(rewrite)), whole


_WIDTH, _HEIGHT, _MARGIN = 320, 64, 4


def plot(of: Plot) -> Element:
    low, high = min(of.low, *of.values), max(of.high, *of.values)

    def y(value: float) -> float:
        return _HEIGHT - _MARGIN - (_HEIGHT - 2 * _MARGIN) * (value - low) / (high - low or 1)

    step = _WIDTH / max(len(of.values) - 1, 1)
    band = tag("rect", x="0", y=f"{y(of.high):.1f}", width=str(_WIDTH), height=f"{max(y(of.low) - y(of.high), 1):.1f}")
    line = tag("polyline", points=" ".join(f"{at * step:.1f},{y(value):.1f}" for at, value in enumerate(of.values)))
    caption = f"{of.title}, the oldest of {len(of.values):,} first. The rule allows {of.low:,g} to {of.high:,g}."
    picture = tag("svg", band, line, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=caption)
    return tag("figure", picture, tag("figcaption", caption, class_="faint"))
