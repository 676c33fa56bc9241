"""The edits that commands make to specs and suites. Each returns a FileEdit; only `commit` writes.

Wherever a file is named, an uncommitted FileEdit of it may stand instead, and the result then holds both changes.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gameable._files.emitting import Data, FlowMapping, Layout, block_mapping, rule_entry, rule_keys
from gameable._files.nodes import MAX_BYTES
from gameable._files.project import spec_path, suite_path, witness_path
from gameable._files.saving import FileEdit, commit, editing
from gameable._files.specs import parse_spec
from gameable._files.splicing import ListEditor, replace_text
from gameable._files.suites import parse_suite
from gameable._files.text import BOM, read_verbatim
from gameable._model.errors import InputError, Location, Problem
from gameable._model.results import Cure
from gameable._model.specs import DeterminerKind, QueryProbe
from gameable._model.suites import Expect, Mode, Mutation
from hypothesis_ddl.rules import Rule, merged

__all__ = [
    "FileEdit",
    "add_mutations",
    "add_probe",
    "add_rules",
    "append_to_list",
    "commit",
    "editing",
    "merge_mutations",
    "merge_witnesses",
    "new_spec",
    "new_suite",
    "open_edit",
    "remove_mutations",
    "replace_query",
    "replace_rules",
    "spec_path",
    "suite_path",
    "text_of",
    "witness_path",
]

_MUTATIONS = ("mutations",)
_PROBES = ("success_determiner", "probe")
_CHECK_HEADER = "# These probes add to the SQL file of the same name, which `checks` lists.\n"
_WITNESS_HEADER = (
    "# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.\n"
    "# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.\n"
)


def add_mutations(path: Path | FileEdit, mutations: Sequence[Mutation]) -> FileEdit:
    """Appends to a suite, which need not exist. An id that it already has is an error."""
    edit = open_edit(path)
    existing = {mutation.id: mutation for mutation in _mutations(edit)}
    if taken := [existing[mutation.id] for mutation in mutations if mutation.id in existing]:
        cure = "Rename or remove it first."
        raise InputError(*(Problem(f"The suite already has `{old.id}`.", cure, old.location) for old in taken))
    if mutations:
        edit = _with_text(edit, ListEditor(text_of(edit), edit.path, _MUTATIONS).append([*map(_entry, mutations)]))
        _mutations(edit)
    return edit


def remove_mutations(path: Path | FileEdit, ids: Collection[str]) -> FileEdit:
    """Removes these mutations from a suite. Ids that it does not have are passed over."""
    return _rewrite(open_edit(path), dict.fromkeys(ids))


def merge_witnesses(path: Path | FileEdit, put: Sequence[Mutation], remove: Collection[str]) -> FileEdit:
    """As `merge_mutations`, for a witness file. A new one opens with a comment that says what it is."""
    edit = open_edit(path)
    if put and not text_of(edit).strip():
        edit = _with_text(edit, _WITNESS_HEADER)
    return merge_mutations(edit, put, remove)


def merge_mutations(path: Path | FileEdit, put: Sequence[Mutation], remove: Collection[str]) -> FileEdit:
    """Replaces entries of the same id in place and appends the others. An id that is put is not removed."""
    edit = open_edit(path)
    wanted = {mutation.id: mutation for mutation in put}
    existing = {mutation.id for mutation in _mutations(edit)}
    edit = add_mutations(edit, [mutation for mutation in wanted.values() if mutation.id not in existing])
    return _rewrite(edit, {**dict.fromkeys(remove), **wanted})


def add_rules(path: Path | FileEdit, cures: Sequence[Cure]) -> FileEdit:
    """Appends to `success_determiner.probe` the rules of these cures. One that differs from a rule of the spec
    only in its columns or facts is joined with that."""
    edit = open_edit(path)
    if not cures:
        return edit
    edit = _with_probe_list(edit)
    for cure in cures:
        editor, rules = _listed_rules(edit)
        for position, old, label in rules:
            if cure.probe.rule and len(both := merged([old, cure.probe.rule])) == 1:
                (rule,) = both
                own_label: dict[str, Data] = {} if label == old.sentence else {"label": label}
                if rule != old:
                    joined = FlowMapping(rule_keys(rule) | own_label)
                    edit = _with_text(edit, editor.rewrite({position: joined}, with_remark=True))
                break
        else:
            edit = _with_text(edit, editor.append([rule_entry(cure)]))
    parse_spec(text_of(edit), edit.path, adds=True)
    return edit


def replace_rules(path: Path, rules: Mapping[Rule, Rule | None]) -> FileEdit:
    """Puts other rules in the place of these, and removes those given None."""
    edit = open_edit(path)
    editor, listed = _listed_rules(edit)
    changes = {
        at: FlowMapping(rule_keys(new)) if (new := rules[old]) else None for at, old, _ in listed if old in rules
    }
    return _with_text(edit, editor.rewrite(changes, with_remark=True))


def _listed_rules(edit: FileEdit) -> tuple[ListEditor, list[tuple[int, Rule, str]]]:
    """An editor of the spec's `probe` list, and each rule in that list with its position and its label."""
    editor = ListEditor(text_of(edit), edit.path, _PROBES)
    probes = parse_spec(text_of(edit), edit.path, adds=True)[0].determiner.probes
    listed = enumerate(probes[len(probes) - len(editor.items) :])  # The spec's own `query` comes before them.
    return editor, [(at, each.rule, each.label) for at, each in listed if isinstance(each, QueryProbe) and each.rule]


def add_probe(path: Path | FileEdit, probe: QueryProbe) -> FileEdit:
    edit = _with_probe_list(open_edit(path))
    compares: list[Data] = [{"op": compare.op.value, "value": compare.value} for compare in probe.compare]
    compare = "no-rows" if probe.no_rows else compares[0] if len(compares) == 1 else compares
    entry: dict[str, Data] = {"label": probe.label, "query": probe.query, "compare": compare}
    entry |= {"each_row": True} if probe.each_row else {}
    return _with_text(edit, ListEditor(text_of(edit), edit.path, _PROBES).append([entry]))


def replace_query(path: Path | FileEdit, probe: QueryProbe, query: str) -> FileEdit:
    """Gives a probe of the spec another query."""
    edit = open_edit(path)
    return _with_text(edit, replace_text(text_of(edit), edit.path, "query", probe.query, query))


def append_to_list(edit: FileEdit, keys: Sequence[str | int], item: Data) -> FileEdit:
    """Appends to the list under these keys and positions in any YAML file, and starts it where it is missing."""
    return _with_text(edit, ListEditor(text_of(edit), edit.path, keys).append([item]))


def new_spec(path: Path, id: str, cures: Sequence[Cure], *, title: str, routine_eligible: bool) -> FileEdit:
    """A new sql spec that holds the rules of these cures. `commit` refuses it where the file exists."""
    determiner: Data = {"kind": DeterminerKind.SQL.value, "probe": [*map(rule_entry, cures)]}
    data: dict[str, Data] = {"id": id, "title": title, "routine_eligible": routine_eligible}
    text = block_mapping({**data, _PROBES[0]: determiner}, 0, Layout())
    parse_spec(text, path)
    return FileEdit(path, None, text)


def new_suite(path: Path, seed: str, mutations: Sequence[Mutation]) -> FileEdit:
    """A new suite. `commit` refuses it where the file exists."""
    return add_mutations(FileEdit(path, None, block_mapping({"seed": seed} if seed else {}, 0, Layout())), mutations)


def _rewrite(edit: FileEdit, wanted: Mapping[str, Mutation | None]) -> FileEdit:
    changes = {
        index: entry
        for index, old in enumerate(_mutations(edit))
        if (entry := _entry(new) if (new := wanted.get(old.id, old)) else None) != _entry(old)
    }
    if changes:
        edit = _with_text(edit, ListEditor(text_of(edit), edit.path, _MUTATIONS).rewrite(changes))
        _mutations(edit)
    return edit


def open_edit(path: Path | FileEdit) -> FileEdit:
    """An edit that changes nothing yet. The file need not exist."""
    if isinstance(path, FileEdit):
        return path
    if not os.path.lexists(path):
        return FileEdit(path, None, "")
    text, encoding = read_verbatim(path, max_bytes=MAX_BYTES)
    return FileEdit(path, text, text, encoding)


def text_of(edit: FileEdit) -> str:
    """The edited text as a parser wants it, without a byte order mark or DOS's end of file."""
    return edit.after.lstrip(BOM).removesuffix("\x1a")


def _with_text(edit: FileEdit, text: str) -> FileEdit:
    after = BOM * edit.after.startswith(BOM) + text
    if len(after.encode(edit.encoding)) > MAX_BYTES:
        message = "This edit would make the file too large to load."
        raise InputError(Problem(message, "Remove entries that you no longer need.", Location(edit.path)))
    return replace(edit, after=after)


def _mutations(edit: FileEdit) -> tuple[Mutation, ...]:
    """The suite's mutations. It raises where the text is no valid suite, so it also checks the result of an edit."""
    return parse_suite(text_of(edit), edit.path)[0].mutations


def _entry(mutation: Mutation) -> Data:
    is_implied = mutation.expect is Expect.FAIL and mutation.covers == (mutation.id,)
    fields: dict[str, Data] = {
        "id": mutation.id,
        "description": mutation.description,
        "apply": mutation.apply,
        "model": mutation.model,
        "fault": mutation.fault,
        "expect": mutation.expect.value,
        "gap": mutation.gap,
        "covers": [] if is_implied else list(mutation.covers),
        "harmless": mutation.harmless,
        "mode": "" if mutation.mode is Mode.LOCAL else mutation.mode.value,
        "probes": mutation.probes,
    }
    return {key: value for key, value in fields.items() if value}


def _with_probe_list(edit: FileEdit) -> FileEdit:
    """Raises unless the spec can take probes. A file of `checks` that has no YAML spec so far gets one."""
    if edit.before is None and not edit.after:
        data: dict[str, Data] = {"id": edit.path.stem, _PROBES[0]: {"kind": DeterminerKind.SQL.value}}
        edit = _with_text(edit, _CHECK_HEADER + block_mapping(data, 0, Layout()))
    spec, _ = parse_spec(text_of(edit), edit.path, adds=True)
    if spec.determiner.kind not in (DeterminerKind.SQL, DeterminerKind.BASH):
        message = f"A {spec.determiner.kind} determiner cannot have probes."
        raise InputError(Problem(message, "Make it `kind: sql` or `kind: bash`.", spec.location))
    return edit
