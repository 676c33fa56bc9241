"""Reads a spec."""

from __future__ import annotations

from pathlib import Path

from gameable._files.entries import Entry, Mistakes, shown
from gameable._files.validation import validate_yaml
from gameable._files.values import checked_compare, default_label
from gameable._model.errors import Location, Problem
from gameable._model.specs import CommandProbe, Compare, Determiner, Kind, Op, Probe, QueryProbe, Spec

# On any other kind, each of these would be passed over, and the check would be weaker than it reads.
_KINDS_OF = {
    "query": (Kind.SQL,),
    "compare": (Kind.SQL,),
    "each_row": (Kind.SQL,),
    "probe": (Kind.SQL, Kind.BASH),
    "command": (Kind.BASH,),
    "remote_only": (Kind.BASH,),
    "runner": (Kind.TEST_FILE,),
}
_NEEDS_ONE_OF = {Kind.SQL: ("query", "probe"), Kind.BASH: ("command", "probe"), Kind.TEST_FILE: ("path",)}


def parse_spec(text: str, path: Path) -> tuple[Spec, tuple[Problem, ...]]:
    """The spec and its warnings."""
    mistakes = Mistakes(path)
    root = validate_yaml(text, "spec", mistakes)
    if (name := root.get("id")) and name.value != path.stem:
        message = f"The id {shown(root.text('id'))} differs from the file's name."
        mistakes.add(name.line, message, f"Change the id, or rename the file to {name.value}{path.suffix}.")
    entry = root.get("success_determiner")
    determiner = _determiner(entry, mistakes) if entry else Determiner(Kind.MANUAL)
    location = mistakes.at(entry) if entry else Location(path)
    return Spec(path.stem, determiner, root.flag("routine_eligible"), location), mistakes.settle()


def _determiner(entry: Entry, mistakes: Mistakes) -> Determiner:
    kind = Kind(entry.text("kind") or Kind.MANUAL)
    if entry.text("kind"):
        _check_keys(entry, kind, mistakes)
    probes = [_probe(item, mistakes) for item in entry.each("probe")]
    if entry.has("compare"):
        probes.insert(0, _query_probe(entry, mistakes))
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
    )


def _check_keys(entry: Entry, kind: Kind, mistakes: Mistakes) -> None:
    for key, kinds in _KINDS_OF.items():
        if kind not in kinds and (misplaced := entry.get(key)) and misplaced.value:
            movable = kind in _KINDS_OF["probe"] and key in ("query", "compare", "each_row", "command")
            cure = "Move it into an item of `probe`" if movable else "Remove it"
            mistakes.add(misplaced.line, f"A {kind} determiner has no `{key}`.", f"{cure}, or use `kind: {kinds[0]}`.")
    needs = ("query",) if kind is Kind.SQL and entry.has("compare") else _NEEDS_ONE_OF.get(kind, ())
    if needs and not any(map(entry.has, needs)):
        keys = " or ".join(f"`{key}`" for key in needs)
        mistakes.add(entry.line, f"This {kind} determiner has nothing to run.", f"Add {keys}.")


def _probe(entry: Entry, mistakes: Mistakes) -> Probe:
    if entry.has("command"):
        if any(map(entry.has, ("query", "compare", "each_row"))):
            cure = "Give it either `command`, or `query` and `compare`."
            mistakes.add(entry.line, "This probe mixes a command with a query's keys.", cure)
        command = entry.text("command")
        return CommandProbe(command, entry.text("label") or default_label(command), mistakes.at(entry))
    if not entry.has("query"):
        mistakes.add(entry.line, "This probe has nothing to run.", "Add `query` and `compare`, or `command`.")
    elif not entry.has("compare"):
        mistakes.add(entry.line, "This probe asserts nothing.", "Add `compare`, such as {op: gte, value: 1}.")
    return _query_probe(entry, mistakes)


def _query_probe(entry: Entry, mistakes: Mistakes) -> QueryProbe:
    query, no_rows = entry.text("query"), entry.text("compare") == "no-rows"
    items = [] if no_rows else entry.each("compare")
    compares = (_compare(item, column, mistakes) for column, item in enumerate(items))
    return QueryProbe(
        query,
        tuple(filter(None, compares)),
        entry.text("label") or default_label(query),
        no_rows,
        entry.flag("each_row"),
        mistakes.at(entry.get("query") or entry),
    )


def _compare(entry: Entry, column: int, mistakes: Mistakes) -> Compare | None:
    written = entry.get("value")
    if not entry.text("op") or written is None or isinstance(value := written.value, list | dict):
        return None
    op, node = Op(entry.text("op")), written.node
    bare = None if node.style and isinstance(value, str) else node.text
    return mistakes.attempt(written, lambda: checked_compare(op, value, bare, column))
