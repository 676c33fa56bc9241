"""Reads a spec."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from gameable._files.validation import CheckedNode, ProblemList, check_unit, spelt, validate_yaml
from gameable._files.values import checked_compare, default_label
from gameable._model.authorship import SIGNATURE_KEY, author_of
from gameable._model.engines import DEFAULT_ENGINE
from gameable._model.errors import Location, Problem, shown
from gameable._model.specs import (
    CommandProbe,
    Compare,
    Determiner,
    DeterminerKind,
    Op,
    Probe,
    QueryProbe,
    Spec,
    rule_probe,
    rule_signature,
    spec_signature,
)

# On any other kind, each of these would be passed over, and the check would be weaker than it reads.
_KINDS_OF = {
    "query": (DeterminerKind.SQL,),
    "compare": (DeterminerKind.SQL,),
    "each_row": (DeterminerKind.SQL,),
    "probe": (DeterminerKind.SQL, DeterminerKind.BASH),
    "command": (DeterminerKind.BASH,),
    "remote_only": (DeterminerKind.BASH,),
    "cnv_exits": (DeterminerKind.BASH, DeterminerKind.TEST_FILE),
    "runner": (DeterminerKind.TEST_FILE,),
}
_NEEDS_ONE_OF = {
    DeterminerKind.SQL: ("query", "probe"),
    DeterminerKind.BASH: ("command", "probe"),
    DeterminerKind.TEST_FILE: ("path",),
}
_PLAIN_PROBE_KEYS = ("label", "query", "compare", "each_row", "command", "cnv_exits")
_ID = re.compile(r"[a-z0-9][a-z0-9-]*")


def parse_spec(text: str, path: Path, *, adds: bool = False) -> tuple[Spec, tuple[Problem, ...]]:
    """The spec and its warnings. One that `adds` to a file of `checks` has that file's name, and needs no probe."""
    problems = ProblemList(path)
    root = validate_yaml(text, "spec", problems)
    if (name := root.get("id")) and not adds and not _ID.fullmatch(root.text("id")):
        advice = "Write the file's name without .yaml: lower case, digits and hyphens."
        problems.add(name.line, f"`id` cannot be {shown(root.text('id'))}.", advice)
    elif name and name.value != path.stem:
        message = f"The id {shown(root.text('id'))} differs from the file's name."
        problems.add(name.line, message, f"Change the id, or rename the file to {name.value}{path.suffix}.")
    entry = root.get("success_determiner")
    determiner = _determiner(entry, problems, adds) if entry else Determiner(DeterminerKind.MANUAL)
    location = problems.at(entry) if entry else Location(path)
    signatures = {word for line in root.texts(SIGNATURE_KEY) for word in line.split()}
    author = author_of(spec_signature(path.stem), signatures)
    spec = Spec(path.stem, determiner, root.flag("routine_eligible"), location, author)
    if signatures:
        spec = spec.with_probes(_with_author(probe, signatures) for probe in determiner.probes)
    return spec, problems.settle()


def _with_author(probe: Probe, signatures: set[str]) -> Probe:
    if isinstance(probe, QueryProbe) and probe.rule:
        return replace(probe, author=author_of(rule_signature(probe.rule, probe.label), signatures))
    return probe


def _determiner(entry: CheckedNode, problems: ProblemList, adds: bool) -> Determiner:
    kind = DeterminerKind(entry.text("kind") or DeterminerKind.MANUAL)
    if entry.text("kind"):
        _check_keys(entry, kind, problems, adds)
    probes = [_probe(item, problems) for item in entry.each("probe")]
    if entry.has("compare"):
        probes.insert(0, _query_probe(entry, problems))
    return Determiner(
        kind,
        tuple(probes),
        query=None if entry.has("compare") else entry.text("query") or None,
        command=entry.text("command") or None,
        expect=entry.text("expect"),
        db=entry.text("db") or None,
        remote_only=entry.flag("remote_only"),
        path=entry.text("path") or None,
        runner=entry.text("runner") or None,
        source=entry.text("source") or None,
        checklist=entry.texts("checklist"),
        cnv_exits=_cnv_exits(entry),
        unread_keys=tuple(problems.unread_keys),
    )


def _check_keys(entry: CheckedNode, kind: DeterminerKind, problems: ProblemList, adds: bool) -> None:
    for key, kinds in _KINDS_OF.items():
        if kind not in kinds and (misplaced := entry.get(key)) and misplaced.value:
            movable = kind in _KINDS_OF["probe"] and key in ("query", "compare", "each_row", "command")
            advice = "Move it into an item of `probe`" if movable else "Remove it"
            problems.add(
                misplaced.line, f"A {kind} determiner has no `{key}`.", f"{advice}, or use `kind: {kinds[0]}`."
            )
    needs = () if adds else _NEEDS_ONE_OF.get(kind, ())
    needs = ("query",) if kind is DeterminerKind.SQL and entry.has("compare") else needs
    if needs and not any(map(entry.has, needs)):
        keys = " or ".join(f"`{key}`" for key in needs)
        problems.add(entry.line, f"This {kind} determiner has nothing to run.", f"Add {keys}.")


def _probe(entry: CheckedNode, problems: ProblemList) -> Probe:
    if entry.has("rule"):
        return _rule_probe(entry, problems)
    if isinstance(entry.value, dict):
        for key in entry.value:
            if key not in _PLAIN_PROBE_KEYS:
                # Before rules had it, such a key was unknown, and so only a warning.
                problems.add(entry.line, f"Only a rule has `{key}`.", "Remove it, or add `rule`.", warning=True)
    if entry.has("command"):
        if any(map(entry.has, ("query", "compare", "each_row"))):
            advice = "Give it either `command`, or `query` and `compare`."
            problems.add(entry.line, "This probe mixes a command with a query's keys.", advice)
        command = entry.text("command")
        return CommandProbe(
            command, entry.text("label") or default_label(command), problems.at(entry), _cnv_exits(entry)
        )
    if exits := entry.get("cnv_exits"):
        problems.add(exits.line, "Only a command has `cnv_exits`.", "Remove it.")
    if not entry.has("query"):
        problems.add(entry.line, "This probe has nothing to run.", "Add `query` and `compare`, or `command`.")
    elif not entry.has("compare"):
        problems.add(entry.line, "This probe asserts nothing.", "Add `compare`, such as {op: gte, value: 1}.")
    return _query_probe(entry, problems)


def _rule_probe(entry: CheckedNode, problems: ProblemList) -> QueryProbe:
    assert isinstance(entry.value, dict)
    written = {key: child for key, child in entry.value.items() if key != "label"}
    known = [*entry.value, "label"]
    for key, name in entry.node.keys.items():
        if not spelt(key, known):
            problems.add(name.line, f"This rule's {shown(key)} is empty or unknown.", "Correct it, or remove it.")
    keys = {
        key: [item.value for item in child.value] if isinstance(child.value, list) else child.value
        for key, child in written.items()
    }
    from hypothesis_ddl.rules.base import InvalidKey, Rule

    try:
        if all(child.valid for child in written.values()) and not entry.misspelt:
            return rule_probe(Rule.from_keys(keys), DEFAULT_ENGINE.dialect, entry.text("label"), problems.at(entry))
    except InvalidKey as error:
        problems.add(written[error.key].line if error.key in written else entry.line, str(error), "")
    return QueryProbe("")


def _cnv_exits(entry: CheckedNode) -> tuple[int, ...]:
    return tuple(int(item.value) for item in entry.each("cnv_exits") if isinstance(item.value, int | float))


def _query_probe(entry: CheckedNode, problems: ProblemList) -> QueryProbe:
    query, no_rows = entry.text("query"), entry.text("compare") == "no-rows"
    items = [] if no_rows else entry.each("compare")
    compares = (_compare(item, column, problems) for column, item in enumerate(items))
    return QueryProbe(
        query,
        tuple(filter(None, compares)),
        entry.text("label") or default_label(query),
        no_rows,
        entry.flag("each_row"),
        problems.at(entry.get("query") or entry),
    )


def _compare(entry: CheckedNode, column: int, problems: ProblemList) -> Compare | None:
    written = entry.get("value")
    if not entry.text("op") or written is None or isinstance(value := written.value, list | dict):
        return None
    op, node = Op(entry.text("op")), written.node
    bare = None if node.style and isinstance(value, str) else node.text
    if bare:
        check_unit(op, value, written.line, problems)
    return problems.attempt(written, lambda: checked_compare(op, value, bare, column))
