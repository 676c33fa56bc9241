"""The edits that commands make to specs and suites. Each returns a FileEdit; only `commit` writes.

Wherever a file is named, an uncommitted FileEdit of it may stand instead, and the result then holds both changes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from gameable._files.emitting import Data, FlowMapping, Layout, block_mapping, rule_entry, rule_keys
from gameable._files.nodes import MAX_BYTES
from gameable._files.project import spec_path, suite_path, witness_path
from gameable._files.saving import FileEdit, commit, editing
from gameable._files.specs import parse_spec
from gameable._files.splicing import ListEditor, replace_text
from gameable._files.suites import parse_suite
from gameable._files.text import BOM, read_verbatim
from gameable._model.authorship import SIGNATURE_KEY, Author
from gameable._model.errors import InputError, Location, Problem
from gameable._model.results import Cure
from gameable._model.specs import DeterminerKind, QueryProbe, Spec, rule_signature, spec_signature
from gameable._model.suites import Expect, Mode, Mutation
from hypothesis_ddl.rules import Rule, merged
from hypothesis_ddl.sql import Lexer

__all__ = [
    "FileEdit",
    "add_mutations",
    "add_rules",
    "append_to_list",
    "commit",
    "discard_if_empty",
    "editing",
    "merge_mutations",
    "merge_witnesses",
    "new_spec",
    "new_suite",
    "open_edit",
    "remark_on_rules",
    "remove_mutations",
    "replace_check",
    "replace_query",
    "replace_rules",
    "spec_path",
    "suite_path",
    "text_of",
    "witness_path",
]

_MUTATIONS = ("mutations",)
_PROBES = ("success_determiner", "probe")
_SIGNATURES_IN_A_LINE = 19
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
        advice = "Rename or remove it first."
        raise InputError(*(Problem(f"The suite already has `{old.id}`.", advice, old.location) for old in taken))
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


def discard_if_empty(witnesses: FileEdit) -> bool:
    """Removes a witness file whose committed edit has left only what we start one with, and says whether it did."""
    if not witnesses.changed or witnesses.after != f"{_WITNESS_HEADER}mutations: []\n" or witnesses.path.is_symlink():
        return False
    witnesses.path.unlink(missing_ok=True)
    return True


def merge_mutations(path: Path | FileEdit, put: Sequence[Mutation], remove: Collection[str]) -> FileEdit:
    """Replaces entries of the same id in place and appends the others. An id that is put is not removed."""
    edit = open_edit(path)
    wanted = {mutation.id: mutation for mutation in put}
    existing = {mutation.id for mutation in _mutations(edit)}
    edit = add_mutations(edit, [mutation for mutation in wanted.values() if mutation.id not in existing])
    return _rewrite(edit, {**dict.fromkeys(remove), **wanted})


def add_rules(path: Path | FileEdit, cures: Sequence[Cure]) -> FileEdit:
    """Appends to `success_determiner.probe` the rules of these cures.

    One that differs only in its columns or facts from a rule that we wrote earlier is joined with that.
    """
    edit = open_edit(path)
    if not cures:
        return edit
    edit = _with_probe_list(edit)
    ours = _our_rules(edit)
    for cure in cures:
        rule = cure.probe.rule
        assert rule is not None
        editor, listed = _listed_rules(edit)
        partners = [(at, old) for at, old in listed if old in ours and len(merged([old, rule])) == 1]
        if not partners:
            edit = _with_text(edit, editor.append([rule_entry(cure)]))
        for position, old in partners[:1]:
            (rule,) = merged([old, rule])
            if rule != old:
                edit = _with_text(edit, editor.rewrite({position: FlowMapping(rule_keys(rule))}, with_remark=True))
        ours.add(rule)
    return _signed(edit, ours)


def remark_on_rules(path: Path, remarks: Mapping[Rule, str]) -> FileEdit:
    """Writes a comment line above each of these rules."""
    edit = open_edit(path)
    if not remarks:
        return edit
    editor, listed = _listed_rules(edit)
    return _with_text(edit, editor.remark_on({at: remarks[rule] for at, rule in listed if rule in remarks}))


def replace_rules(path: Path | FileEdit, rules: Mapping[Rule, Rule | None]) -> FileEdit:
    """Puts other rules in the place of these, and removes those given None. Each keeps its author."""
    edit = open_edit(path)
    ours = {rules.get(rule, rule) for rule in _our_rules(edit)}
    editor, listed = _listed_rules(edit)
    changes = {at: FlowMapping(rule_keys(new)) if (new := rules[old]) else None for at, old in listed if old in rules}
    return _signed(_with_text(edit, editor.rewrite(changes, with_remark=True)), ours)


def _spec(edit: FileEdit) -> Spec:
    """The spec. It raises where the text is no valid spec, so it also checks the result of an edit."""
    return parse_spec(text_of(edit), edit.path, adds=True)[0]


def _listed_rules(edit: FileEdit) -> tuple[ListEditor, list[tuple[int, Rule]]]:
    """An editor of the spec's `probe` list, and each rule in that list with its position.

    A rule with a label of its own is left out, since only a person gives one.
    """
    editor = ListEditor(text_of(edit), edit.path, _PROBES)
    probes = _spec(edit).determiner.probes
    # The spec's own `query` comes before the list.
    listed = enumerate(probes[len(probes) - len(editor.items) :])
    rules = [(at, each.rule, each.label) for at, each in listed if isinstance(each, QueryProbe) and each.rule]
    return editor, [(at, rule) for at, rule, label in rules if label == rule.sentence]


def _our_rules(edit: FileEdit) -> set[Rule]:
    queries = [probe for probe in _spec(edit).determiner.probes if isinstance(probe, QueryProbe)]
    return {probe.rule for probe in queries if probe.rule and probe.author is Author.GAMEABLE}


def _signed(edit: FileEdit, ours: Collection[Rule | None], *, is_new: bool = False) -> FileEdit:
    """The spec with the signatures of those of its rules that are ours, and of the file itself if we started it."""
    spec = _spec(edit)
    signatures = [rule_signature(rule) for rule in spec.rules if rule in ours]
    if is_new or spec.author is Author.GAMEABLE:
        signatures.insert(0, spec_signature(spec.id))
    starts = range(0, len(signatures), _SIGNATURES_IN_A_LINE)
    lines: list[Data] = [" ".join(signatures[start : start + _SIGNATURES_IN_A_LINE]) for start in starts]

    editor = ListEditor(text_of(edit), edit.path, (SIGNATURE_KEY,))
    written = len(editor.items)
    if changes := dict(zip_longest(range(written), lines[:written])):
        edit = _with_text(edit, editor.rewrite(changes))
    for line in lines[written:]:
        edit = append_to_list(edit, (SIGNATURE_KEY,), line)
    return edit


def replace_query(path: Path | FileEdit, probe: QueryProbe, query: str) -> FileEdit:
    """Gives a probe of the spec another query."""
    edit = open_edit(path)
    return _with_text(edit, replace_text(text_of(edit), edit.path, "query", probe.query, query))


def replace_check(path: Path, probe: QueryProbe, query: str) -> FileEdit:
    """Gives a plain SQL file another query. The comments around it and its line ends stay."""
    edit = open_edit(path)
    text = text_of(edit)
    newline = next((ending for ending in ("\r\n", "\r") if ending in text), "\n")
    old, new = (re.sub(r"\r\n?|\n", newline, each) for each in (probe.query, query))
    # A comment above or below the query may quote it.
    start = next((token.start for token in Lexer().tokenize(text) if token.key != ";"), 0)
    if not text.startswith(old, start):
        message = "The query to mend is no longer in this file, or its line ends are mixed."
        raise InputError(Problem(message, "Save the file, and run the command again.", Location(path)))
    return _with_text(edit, text[:start] + new + text[start + len(old) :])


def append_to_list(edit: FileEdit, keys: Sequence[str | int], item: Data) -> FileEdit:
    """Appends to the list under these keys and positions in any YAML file, and starts it where it is missing."""
    return _with_text(edit, ListEditor(text_of(edit), edit.path, keys).append([item]))


def new_spec(path: Path, id: str, cures: Sequence[Cure], *, title: str, routine_eligible: bool) -> FileEdit:
    """A new sql spec that holds the rules of these cures. `commit` refuses it where the file exists."""
    determiner: Data = {"kind": DeterminerKind.SQL.value, "probe": [*map(rule_entry, cures)]}
    data: dict[str, Data] = {"id": id, "title": title, "routine_eligible": routine_eligible}
    text = block_mapping({**data, _PROBES[0]: determiner}, 0, Layout())
    parse_spec(text, path)
    return _signed(FileEdit(path, None, text), [cure.probe.rule for cure in cures], is_new=True)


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
        "form": mutation.form,
        SIGNATURE_KEY: mutation.signature if mutation.author is Author.GAMEABLE else "",
    }
    return {key: value for key, value in fields.items() if value}


def _with_probe_list(edit: FileEdit) -> FileEdit:
    """Raises unless the spec can take probes. A file of `checks` that has no YAML spec so far gets one."""
    if edit.before is None and not edit.after:
        data: dict[str, Data] = {"id": edit.path.stem, _PROBES[0]: {"kind": DeterminerKind.SQL.value}}
        edit = _with_text(edit, _CHECK_HEADER + block_mapping(data, 0, Layout()))
    spec = _spec(edit)
    if spec.determiner.kind not in (DeterminerKind.SQL, DeterminerKind.BASH):
        message = f"A {spec.determiner.kind} determiner cannot have probes."
        raise InputError(Problem(message, "Make it `kind: sql` or `kind: bash`.", spec.location))
    return edit
