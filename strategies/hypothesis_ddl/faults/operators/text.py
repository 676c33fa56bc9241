"""Text and JSON that were damaged on their way in."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Effect, Fault, with_variants
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_MOST_CHARACTERS = 8
_CUTS = (1, 2, 4, 8, 16, 32, 64, 128, 255)
_LEAVES: dict[str, dict[str, Any]] = {
    "null": {"type": "null"},
    "boolean": {"type": "boolean"},
    "number": {"type": "integer", "minimum": 0, "maximum": 9},
    "string": {"enum": ["", "x"]},
    "array": {"type": "array", "maxItems": 1, "items": {"type": "null"}},
    "object": {"type": "object", "maxProperties": 0},
}
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_MOST_KEYS = 6


def _malformed(field: Field, value: str, predicate: str) -> Fault:
    return field.becomes(value, predicate, Aspect.DOMAIN, effect=Effect.MALFORMED)


def _cut(field: Field, length: int) -> Fault:
    predicate = f"now cut to {length} character{'s' if length > 1 else ''}"
    return _malformed(field, f"substr({field.ref}, 1, {length})", predicate)


@operator("truncated-values", Aspect.DOMAIN)
def truncated_values(site: Site) -> Iterator[Fault]:
    """Text is cut short, or numbers lose their decimals."""
    for field in site.fields(Role.TEXT, Role.NUMBER):
        sample = field.profile.sample
        if field.role is Role.NUMBER:
            if any(isinstance(value, float) and not value.is_integer() for value in sample):
                yield field.becomes(f"round({field.ref})", "now rounded", Aspect.DOMAIN)
            continue
        lengths = sorted(len(str(value)) for value in sample) or [16]
        usual = lengths[len(lengths) // 2]
        if cuts := [cut for cut in _CUTS if cut < usual]:
            first = max(cut for cut in cuts if cut * 2 <= usual)
            yield with_variants(partial(_cut, field), first, (cut for cut in cuts if cut != first))
            if first > 1:
                yield _cut(field, 1)


@operator("mojibake", Aspect.DOMAIN, common=35)
def mojibake(site: Site) -> Iterator[Fault]:
    """Text that was UTF-8 has been read as Latin-1, or has lost its non-ASCII letters to U+FFFD."""
    literal = site.dialect.literal
    for field in site.fields(Role.TEXT, Role.CHOICE):
        seen = "".join(map(str, field.profile.sample)) if field.profile.textual else ""
        letters = sorted({c for c in seen if not c.isascii() and c.isprintable()}, key=lambda c: (-seen.count(c), c))
        letters = sorted(letter for letter in letters[:_MOST_CHARACTERS] if letter != "\ufffd")
        for garble, predicate in (
            (lambda letter: letter.encode().decode("latin-1"), "now mojibake, UTF-8 read as Latin-1"),
            (lambda letter: "\ufffd", "now marred by U+FFFD"),
        ):
            value = field.ref
            for letter in letters:
                value = f"replace({value}, {literal(letter)}, {literal(garble(letter))})"
            if letters:
                yield field.becomes(value, predicate, Aspect.DOMAIN, reach=Reach.WHOLE)


@operator("respelled-choices", Aspect.DOMAIN)
def respelled_choices(site: Site) -> Iterator[Fault]:
    """A code is in another letter case, or has a space after it, so that comparisons miss it."""
    for field in site.fields(Role.CHOICE):
        if field.profile.textual and not field.column.ignores_case:
            function = "lower" if all(str(value).isupper() for value in field.profile.sample or [""]) else "upper"
            yield _malformed(field, f"{function}({field.ref})", f"now in {function} case")
        if field.profile.textual and site.dialect.keeps_padding(field.column, field.profile):
            yield _malformed(field, f"{field.ref} || ' '", "now followed by a space")


def _document(field: Field, document: object) -> Fault:
    return field.is_now(
        json.dumps(document, separators=(",", ":"), sort_keys=True), Aspect.DOMAIN, effect=Effect.MALFORMED
    )


@operator("wrong-json-shape", Aspect.DOMAIN)
def wrong_json_shape(site: Site) -> Iterator[Fault]:
    """JSON is valid and of another shape: another type, empty, encoded twice or wrapped."""
    dialect = site.dialect
    for field in site.fields(Role.JSON):
        sample = [str(value).strip() for value in field.profile.sample]
        arrays = bool(sample) and all(text.startswith("[") for text in sample)
        other, empty = ("{}", "[]") if arrays else ("[]", "{}")
        drawn = partial(_other_shapes, field, "array" if arrays else "object")
        yield replace(field.is_now(other, Aspect.DOMAIN, effect=Effect.MALFORMED), drawn=drawn)
        if empty not in sample:
            yield field.is_now(empty, Aspect.DOMAIN, effect=Effect.MALFORMED)
        yield _malformed(field, dialect.from_text(field.column, dialect.json_string(field.text)), "now encoded twice")
        wrapped = dialect.from_text(field.column, f"""'{{"data":' || {field.text} || '}}'""")
        yield _malformed(field, wrapped, 'now wrapped in {"data": …}')


def _other_shapes(field: Field, usual: str) -> SearchStrategy[Fault]:
    """Documents of another type than `usual`, or with the usual keys and values of types that they never have.

    It shrinks towards null.
    """
    from hypothesis_jsonschema import from_schema

    choices = [leaf for kind, leaf in _LEAVES.items() if kind != usual]
    seen = {key: {_TYPES[each] for each in types} for key, types in list(field.json_keys.items())[:_MOST_KEYS]}
    wrong = {key: [leaf for kind, leaf in _LEAVES.items() if kind not in seen[key]] for key in seen}
    if properties := {key: {"anyOf": leaves} for key, leaves in wrong.items() if leaves}:
        choices.append(
            {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
        )
    return from_schema({"anyOf": choices}, codec=None).map(partial(_document, field))
