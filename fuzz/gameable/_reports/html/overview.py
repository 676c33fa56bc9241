"""The first screen: what was run on what, why it passed or failed, the checks from weakest on, and what to do first."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from gameable._model.errors import Exit, count
from gameable._model.ranking import to_act_on, weakest_first
from gameable._model.results import FailOn, Report, Status
from gameable._reports import wording
from gameable._reports.html.tags import anchor, badge, code_block, link, paragraph, tag
from gameable._reports.summary import has_summary, summary

_CHECKS = 8
_DETERMINER = "A determiner is one health check."
_METHODS = {
    "fuzz": f"Only a throwaway copy of the database was broken. {_DETERMINER} It is GAMEABLE where it stays green"
    " although what it guards is broken. A finding is new until it is written to the witness file, then open, and"
    " accepted once a reason is recorded for it.",
    "verify": f"Only a throwaway copy of the database was broken. {_DETERMINER} A mutation is SQL that breaks the"
    " copy. It is caught where the check goes red, and GAMEABLE where the check stays green.",
    "harden": f"Only a throwaway copy of the database was broken. {_DETERMINER} A probe is one query of a check.",
    "rehearse": "The migration ran only on throwaway copies. What it asks for is intended, and what vanishes or"
    " changes unasked is LOST. It FAILS where it stops with an error, on today's rows or on other valid ones.",
    "run": f"The database was only read. {_DETERMINER} CNV means that it could not be verified.",
}


def overview(report: Report) -> list[Element]:
    facts = (report.project, report.target, f"{report.time:%Y-%m-%d %H:%M} UTC" if report.time else "")
    lines = (
        paragraph(" \N{MIDDLE DOT} ".join(filter(None, facts)), "faint"),
        paragraph(report.preface),
        paragraph(f"{_why(report)} {wording.score(report) if report.command == 'fuzz' else ''}".strip(), "lead"),
        paragraph(summary(report) if has_summary(report) else "", "faint"),
        paragraph(_unswept(report)),
        _first_step(report),
        _checks(report) if report.command in ("fuzz", "verify") and report.determiners[1:] else None,
        paragraph(_METHODS.get(report.command, ""), "faint"),
    )
    return [line for line in lines if line is not None]


def _why(report: Report) -> str:
    failing = sum(wording.fails(report, result) for each in report.determiners for result in each.results)
    if report.exit is Exit.CNV:
        return "Nothing failed, but not everything could be verified."
    if failing:
        return f"It failed because of {count(failing, 'mutation' if report.command == 'verify' else 'finding')}."
    if report.exit is not Exit.OK:
        return ""
    if report.command == "fuzz" and (known := len(to_act_on(report.determiners))):
        because = "of --fail-on never" if report.fail_on is FailOn.NEVER else "nothing is new"
        return f"It passed because {because}, and {count(known, 'finding')} {'is' if known == 1 else 'are'} still open."
    reasons = {
        "fuzz": "no finding is new or open",
        "verify": "each check reacts as its suite expects",
        "rehearse": "nothing is lost unasked",
    }
    return f"It passed because {reasons[report.command]}." if report.command in reasons else ""


def _unswept(report: Report) -> str:
    fuzzed = [each for each in report.determiners if report.command == "fuzz" and each.baseline is Status.GREEN]
    cut = sum(not each.swept for each in fuzzed)
    of = count(len(fuzzed), "determiner")
    return f"The sweep did not finish for {cut:,} of {of}, so there may be more to find." if cut else ""


def _first_step(report: Report) -> Element | None:
    findings = sorted(to_act_on(report.determiners), key=lambda finding: not wording.fails(report, finding[1]))
    if not findings:
        return None
    determiner, result = findings[0]
    return tag(
        "p",
        tag("b", "Start here: "),
        link(result.description or result.id, anchor(determiner.id, result.id)),
        id="first",
    )


def _checks(report: Report) -> Element:
    items = list(_standings(report))
    rest = (
        tag("details", tag("summary", f"{len(items) - _CHECKS:,} more"), tag("ul", *items[_CHECKS:]))
        if items[_CHECKS:]
        else None
    )
    return tag("div", tag("p", tag("b", "Checks, the weakest first")), tag("ul", *items[:_CHECKS]), rest, id="checks")


def _standings(report: Report) -> Iterator[Element]:
    for each in sorted(weakest_first(report.determiners), key=lambda each: each.baseline is Status.SKIPPED):
        words = wording.standing(each) if report.command == "fuzz" else wording.tally(each.results)
        state = tag("span", words, class_="faint") if each.baseline is Status.GREEN else badge(each.baseline)
        yield tag("li", link(each.id, of=each.id) if each.results else each.id, " ", state)


def blind_spots(report: Report) -> list[Element]:
    spots = wording.blind_spots(report)
    lead = "No determiner goes red on these ordinary faults. They lower the score, and never fail a run."
    return (
        [tag("p", lead, class_="faint"), tag("ul", *(tag("li", spot.description) for spot in spots))] if spots else []
    )


def untried(report: Report) -> list[Element]:
    items = []
    for determiner in report.determiners:
        for entry in determiner.untried:
            command = "" if entry.accepted else wording.accept_untried(report, determiner, entry)
            items.append(
                tag(
                    "li",
                    tag("span", tag("b", determiner.id), tag("code", entry.id), class_="names"),
                    tag("p", wording.untried_line(entry)),
                    paragraph(entry.accepted and f"Accepted because: {entry.accepted}", "faint"),
                    code_block(command, "the command to accept it") if command else None,
                )
            )
    lead = "The run owed these and did not judge them. It cannot pass until each is judged or accepted."
    return [tag("p", lead, class_="faint"), tag("ul", *items)] if items else []
