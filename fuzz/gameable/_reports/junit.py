"""JUnit XML, within the strict junit-10 schema: a suite for each determiner, a case for each result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from gameable._model.errors import Exit
from gameable._model.exits import NO_ANSWER
from gameable._model.results import DeterminerReport, Report, Result, Status, Verdict
from gameable._model.untried import Untried
from gameable._reports import wording
from gameable._reports.safety import one_line, place, redacted, visible
from gameable._reports.summary import verdict_line
from gameable._reports.text import result_text

Element = Literal["failure", "error", "skipped", "system-out"]
# CNV is an error and no skip, because a CI server shows a skip as green.
_BASELINES: dict[Status, Element] = {Status.RED: "failure", Status.CNV: "error", Status.SKIPPED: "skipped"}


@dataclass(frozen=True)
class _JunitCase:
    name: str
    outcome: Element
    text: str = ""
    message: str = ""


def to_junit(report: Report) -> str:
    """The report as JUnit XML, which holds a failure or an error whenever the exit code is not 0."""
    report = redacted(report)
    suites = [(determiner.id, _cases(report, determiner)) for determiner in report.determiners]
    if own := _own_cases(report, [case for _, cases in suites for case in cases]):
        suites.append((f"gameable {report.command}", own))
    root = ElementTree.Element("testsuites", name=one_line(f"gameable {report.command}"), time=f"{report.seconds:.3f}")
    root.attrib |= _counts([case for _, cases in suites for case in cases])
    root.extend(_suite(one_line(name), cases) for name, cases in suites)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cases(report: Report, determiner: DeterminerReport) -> list[_JunitCase]:
    fuzzed = report.command == "fuzz" and determiner.baseline is Status.GREEN
    facts = (wording.headline(determiner), wording.sweep(determiner)) if fuzzed else ()
    text = "\n".join(filter(None, (wording.explain_baseline(report, determiner), *facts, *determiner.notes)))
    outcome = _BASELINES.get(determiner.baseline, "system-out")
    results = (each for each in determiner.results if each.verdict is not Verdict.UNGUARDED)
    cases = [_case(report, determiner, each) for each in results]
    return [_JunitCase("(baseline)", outcome, text), *cases, *map(_untried_case, determiner.untried)]


def _untried_case(entry: Untried) -> _JunitCase:
    if entry.accepted:
        return _JunitCase(entry.id, "skipped", message=f"Untried, and accepted: {entry.accepted}")
    return _JunitCase(entry.id, "error", wording.untried_line(entry))


def _case(report: Report, determiner: DeterminerReport, result: Result) -> _JunitCase:
    verdict = wording.word(result.verdict) + (f" ({result.state})" if result.state else "")
    message = " ".join(filter(None, (f"{verdict}:", result.description, result.reason))).removesuffix(":")
    if wording.fails(report, result):
        return _JunitCase(result.id, "failure", result_text(report, determiner, result), message)
    if result.verdict in NO_ANSWER:
        return _JunitCase(result.id, "error", result_text(report, determiner, result), message)
    if result.verdict in (Verdict.SKIPPED, Verdict.GAP) or wording.state(result):
        return _JunitCase(result.id, "skipped", message=message)
    return _JunitCase(result.id, "system-out", f"{message} {wording.advice(report, result)}".strip())


def _own_cases(report: Report, others: list[_JunitCase]) -> list[_JunitCase]:
    outcome: Element = "failure" if report.exit is Exit.FAILED else "error"
    cases = [
        _JunitCase(f"{number}. {place(each.location) or 'problem'}", outcome, wording.problem_line(each))
        for number, each in enumerate((each for each in report.problems if not each.warning), 1)
    ]
    warnings = [wording.problem_line(each) for each in report.problems if each.warning]
    text = "\n".join((verdict_line(report), *warnings, *report.notes))
    if report.exit is not Exit.OK and not any(case.outcome in ("failure", "error") for case in (*others, *cases)):
        cases.append(_JunitCase("(run)", outcome, text))
    elif report.exit is Exit.OK and (warnings or not others):
        cases.append(_JunitCase("(run)", "system-out", text))
    return cases


def _counts(cases: list[_JunitCase]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
    }


def _suite(name: str, cases: list[_JunitCase]) -> ElementTree.Element:
    skipped = sum(case.outcome == "skipped" for case in cases)
    suite = ElementTree.Element("testsuite", {"name": name, **_counts(cases), "skipped": str(skipped)})
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=name, name=one_line(case.name))
        if case.outcome != "system-out":
            message = one_line(case.message or case.text.partition("\n")[0])
            ElementTree.SubElement(element, case.outcome, message=message).text = visible(case.text)
        elif case.text:
            ElementTree.SubElement(element, case.outcome).text = visible(case.text)
    return suite
