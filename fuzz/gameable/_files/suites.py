"""Reads a suite, curated or exported."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gameable._files.validation import CheckedNode, ProblemList, validate_yaml
from gameable._files.values import parse_share
from gameable._model.authorship import SIGNATURE_KEY, author_of
from gameable._model.errors import Location, Problem, shown
from gameable._model.project import DBT
from gameable._model.suites import Expect, Guard, Mode, Mutation, Script, Suite
from hypothesis_ddl.aspects import Aspect


def parse_suite(text: str, path: Path) -> tuple[Suite, tuple[Problem, ...]]:
    """The suite and its warnings."""
    problems = ProblemList(path)
    root = validate_yaml(text, "suite", problems)
    seed = tuple(_script(item, path) for item in root.each("seed") if str(item.value).strip())
    guards = tuple(_guard(item, problems) for item in root.each("guards"))
    mutations = tuple(_mutation(item, problems) for item in root.each("mutations"))
    _check_ids(root.each("mutations"), problems)
    disclaims = tuple(_guard(item, problems) for item in root.each("disclaims"))
    return Suite(seed, guards, mutations, Location(path), disclaims), problems.settle()


def _script(entry: CheckedNode, path: Path) -> Script:
    """A seed script, located at its first line of SQL. In a block, that is the line below the `|`."""
    return Script(str(entry.value), Location(path, entry.node.line + (entry.node.style in ("|", ">"))))


def _guard(entry: CheckedNode, problems: ProblemList) -> Guard:
    if isinstance(entry.value, str):
        return Guard(entry.value, location=problems.at(entry))
    share = entry.get("tolerance")
    tolerance = problems.attempt(share, lambda: parse_share(entry.text("tolerance"))) if share else None
    return Guard(entry.text("object"), tuple(map(Aspect, entry.texts("aspects"))), tolerance, problems.at(entry))


def _mutation(entry: CheckedNode, problems: ProblemList) -> Mutation:
    mutation = Mutation(
        entry.text("id"),
        entry.text("apply"),
        Expect(entry.text("expect") or Expect.PASS),
        entry.text("description"),
        entry.text("gap"),
        entry.texts("covers"),
        entry.flag("harmless"),
        Mode(entry.text("mode") or Mode.LOCAL),
        problems.at(entry),
        entry.text("probes"),
        entry.text("model"),
        entry.text("fault"),
        entry.text("form"),
    )
    mutation = replace(mutation, author=author_of(mutation.signature, [entry.text(SIGNATURE_KEY)]))
    if mutation.model or mutation.fault:
        if mutation.apply or not (mutation.model and mutation.fault) or problems.path.stem != DBT:
            advice = f"Give both, without `apply`, in {DBT}.yaml."
            problems.add(entry.line, "`model` and `fault` name a fault in a dbt model.", advice)
    elif not mutation.apply.strip() and mutation.mode is not Mode.MANUAL and not _refused(entry, "apply", "mode"):
        problems.add(entry.line, "This mutation has no SQL.", "Add `apply`, or mark it `mode: manual`.")
    if mutation.harmless and mutation.expect is Expect.FAIL:
        advice = "Make it `expect: pass`, or remove `harmless`."
        problems.add(entry.line, "A harmless change cannot be `expect: fail`.", advice)
    elif mutation.harmless and mutation.gap:
        problems.add(entry.line, "A harmless change cannot be a gap.", "Remove `gap` or `harmless`.")
    return mutation


def _refused(entry: CheckedNode, *keys: str) -> bool:
    return any(entry.has(key) and entry.get(key) is None for key in keys)


def _check_ids(entries: list[CheckedNode], problems: ProblemList) -> None:
    lines: dict[str, int] = {}
    for entry in entries:
        if written := entry.get("id"):
            name = entry.text("id")
            if name in lines:
                problems.add(written.line, f"The id {shown(name)} is already on line {lines[name]}.", "Rename one.")
            lines.setdefault(name, written.line)
