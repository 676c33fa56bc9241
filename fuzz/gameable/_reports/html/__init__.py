"""The report as one HTML file. It can be read without its script, which only filters, pages and copies."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gameable._model.errors import Exit
from gameable._model.results import Report, Status
from gameable._reports import wording
from gameable._reports.html.coverage import coverage_maps
from gameable._reports.html.findings import entries_of, findings
from gameable._reports.html.overview import blind_spots, overview, untried
from gameable._reports.html.probes import probe_tables
from gameable._reports.html.tags import badge, code_block, tag
from gameable._reports.safety import redacted

_STATUSES = {Exit.OK: Status.GREEN, Exit.FAILED: Status.RED, Exit.USAGE: Status.RED, Exit.CNV: Status.CNV}


def to_html(report: Report) -> str:
    report = redacted(report)
    entries = entries_of(report)
    maps = coverage_maps(report, entries)
    sections = {
        "Mutations" if report.command == "verify" else "Findings": [findings(report, entries)] if entries else [],
        "Untried": untried(report),
        "Blind spots": blind_spots(report),
        "Map": maps,
        "Probes": probe_tables(report),
        "Changes": [code_block(report.diff, "the changes")] if report.diff else [],
        "Notes": _notes(report),
    }
    shown = {title: content for title, content in sections.items() if content}
    header = tag(
        "header",
        tag(
            "h1",
            "gameable ",
            tag("span", report.command),
            " ",
            badge(_STATUSES[report.exit], wording.OUTCOMES[report.exit]),
        ),
        tag("nav", *(tag("a", title, href=f"#{_id(title)}") for title in shown), aria_label="Sections"),
        *overview(report),
    )
    parts = (tag("section", tag("h2", title), *content, id=_id(title)) for title, content in shown.items())
    page = tag("html", _head(report), tag("body", header, tag("main", *_troubles(report), *parts)), lang="en")
    return f"<!doctype html>\n{ElementTree.tostring(page, encoding='unicode', method='html')}\n"


def _id(title: str) -> str:
    return title.lower().replace(" ", "-")


def _head(report: Report) -> Element:
    style, script = (files(__name__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    sources = f"style-src {_digest(style)}; script-src {_digest(script)}"
    policy = f"default-src 'none'; {sources}; base-uri 'none'; form-action 'none'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{wording.OUTCOMES[report.exit]}: gameable {report.command} {report.project}".strip()),
        tag("style", style),
        tag("script", script),
    )


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _troubles(report: Report) -> list[Element]:
    """The errors, and the baselines that were red or could not be verified. They stand above all sections."""
    troubles = [
        tag("aside", badge(_STATUSES[report.exit], "problem"), tag("p", wording.problem_line(problem)))
        for problem in report.problems
        if not problem.warning
    ]
    for determiner in report.determiners:
        if determiner.baseline is not Status.SKIPPED and (why := wording.explain_baseline(report, determiner)):
            status = Status.RED if determiner.baseline is Status.RED else Status.CNV
            troubles.append(tag("aside", badge(status), tag("p", tag("b", determiner.id), "\n", why)))
    return troubles


def _notes(report: Report) -> list[Element]:
    notes = [wording.problem_line(problem) for problem in report.problems if problem.warning] + list(report.notes)
    for determiner in report.determiners:
        skipped = [f"skipped. {determiner.reason}"] if determiner.baseline is Status.SKIPPED else []
        fixed = [f"{witness} is fixed." for witness in determiner.fixed]
        notes += [f"{determiner.id}: {note}" for note in (*skipped, *fixed, *determiner.notes)]
    return [tag("ul", *(tag("li", note) for note in notes))] if notes else []
