"""Rules against values that are present, and wrong."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.rules.evidence import declared_required, harmed, is_a, plenty, says, vocabulary
from hypothesis_ddl.rules.forms import no_row, no_value, overall, seldom
from hypothesis_ddl.rules.remedy import Remedy, Topic
from hypothesis_ddl.schema.model import Family

_SIZES = vocabulary("price count size bytes length width height duration weight grams age attempts ms seconds")
_SIGNED = vocabulary(
    """amount balance delta change diff offset adjustment net profit total score temp temperature lat latitude lon lng
    longitude value reading qty quantity priority code"""
)
_GROWING = vocabulary("count total sum views hits seq sequence version counter balance attempts retries")
_SWITCHES = vocabulary("active enabled disabled deleted archived verified")
_DIGESTS = vocabulary("sha md hash digest checksum uuid guid")
_KINDS = vocabulary("type kind event name topic action")
_ROWS_FOR_EACH_CHOICE = 20
_MOST_KEYS = 4


def checks_hold(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The rows obey the table's own CHECKs, also once those are dropped or ignored."""
    for check in site.table.checks:
        if set(check.columns) & set(fault.columns):
            expression = check.expression.strip()
            if "--" in expression:
                expression += "\n"
            else:
                expression = re.sub(r"""('[^']*'|"[^"]*")|\s+""", lambda match: match[1] or " ", expression)
            problem = f"{', '.join(check.columns)} breaks a CHECK"
            yield no_row(site, Topic.DOMAIN, f"NOT ({expression})", problem)


def numbers_typed(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A number column holds numbers."""
    for field in harmed(site, fault):
        if field.profile.numeric and not field.column.serial:
            declared = field.column.family in (Family.INTEGER, Family.REAL)
            for condition, flaw in site.dialect.cures.no_number(field.column):
                yield no_value(field, Topic.DOMAIN, condition, flaw, guess=not declared)


def in_range(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A flag is 0 or 1, a size is not negative, and with many rows a number stays within ten to a hundred times."""
    for field in harmed(site, fault, Role.NUMBER, Role.FLAG):
        low, high, ref = field.profile.low, field.profile.high, field.ref
        if low is None or high is None or not max(-low, high) < 1e15:
            continue
        switch = words(field.name)[:1] in (["is"], ["has"]) or is_a(field.name, _SWITCHES)
        if field.column.family is Family.BOOLEAN or (switch and low >= 0 and high <= 1):
            yield no_value(field, Topic.DOMAIN, f"{ref} NOT IN (0, 1)", "is neither 0 nor 1", guess=True)
            continue
        if low >= 0 and not says(field.name, _SIGNED) and (is_a(field.name, _SIZES) or plenty(field)):
            yield no_value(field, Topic.DOMAIN, f"{ref} < 0", "is negative", guess=True)
        if plenty(field):
            yield from _usual_size(field, low, high)


def _usual_size(field: Field, low: float, high: float) -> Iterator[Remedy]:
    """An outlier is no alarm. Bounds are powers of ten, so that they tell nothing of any row."""
    digits, ref = len(str(int(max(-low, high)))), field.ref
    if low >= 0:
        yield seldom(field, f"{ref} < 0", "is negative")
    if not says(field.name, _GROWING) and high > 0:
        yield seldom(field, f"abs({ref}) >= {10 ** (digits + 1)}", f"is beyond {10 ** (digits + 1):,}")
    if high >= 1 and low > 0:
        yield overall(field.site, f"max({ref}) < {10 ** (digits - 2)}", f"{field.name} is tiny in every row")


def known_choices(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A state keeps to the values that many rows show, but for a few. Other codes gain values as a matter of course."""
    for field in harmed(site, fault, Role.CHOICE):
        profile = field.profile
        backed = plenty(field) and 1 < profile.distinct <= profile.filled // _ROWS_FOR_EACH_CHOICE
        if backed and is_state(field.column) and not field.column.choices:
            known = ", ".join(sorted(map(site.dialect.literal, profile.sample)))
            yield seldom(field, f"{field.text} NOT IN ({known})", "is unknown")


def one_spelling(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A code has no padding, and a state keeps its letter case."""
    for field in harmed(site, fault, Role.CHOICE):
        texts, state = [str(value) for value in field.profile.sample], is_state(field.column)
        case = "lower" if all(map(str.islower, texts)) else "upper" if all(map(str.isupper, texts)) else ""
        if state and case:
            respelled = f"{field.text} <> {case}(trim({field.text})){site.dialect.cures.exactly}"
            yield no_value(field, Topic.DOMAIN, respelled, f"is padded, or not in {case} case", guess=True)
        elif state or plenty(field):
            yield no_value(field, Topic.DOMAIN, f"{field.text} <> trim({field.text})", "is padded", guess=True)


def whole_values(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A digest has its length, and long texts are not all cut short."""
    for field in harmed(site, fault, Role.TEXT, Role.KEY):
        lengths = sorted(len(value) for value in field.profile.sample if isinstance(value, str))
        hexadecimal = all(re.fullmatch(r"[0-9a-fA-F-]{32,}", str(value)) for value in field.profile.sample)
        if len(set(lengths)) == 1 and hexadecimal and says(field.name, _DIGESTS):
            yield no_value(field, Topic.DOMAIN, f"length({field.text}) < {lengths[0]}", "is cut short", guess=True)
        elif plenty(field) and lengths and (half := lengths[len(lengths) // 2] // 2) >= 4:
            cut = 2 ** (half.bit_length() - 1)
            yield overall(site, f"max(length({field.text})) <= {cut}", f"every {field.name} is cut short")


def clean_text(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Text holds no UTF-8 that was read as Latin-1, and no U+FFFD."""
    for field in harmed(site, fault):
        for condition, flaw in site.dialect.cures.garbled(field.text):
            yield no_value(field, Topic.DOMAIN, condition, flaw)


def json_shaped(site: Site, fault: Fault) -> Iterator[Remedy]:
    """JSON is valid and of its usual type, and has the keys that every document has."""
    engine = site.dialect.cures
    for field in harmed(site, fault, Role.JSON):
        openings = {str(value).lstrip()[:1] for value in field.profile.sample}
        # A column called `value` holds whatever its key calls for.
        kind = "" if is_a(field.name, vocabulary("value")) else {"{": "object", "[": "array"}.get("".join(openings), "")
        for condition, flaw in engine.wrong_json(field.column, kind):
            yield no_value(field, Topic.DOMAIN, condition, flaw, guess=True)
        if kind == "object":
            yield from _usual_keys(field)


def _usual_keys(field: Field) -> Iterator[Remedy]:
    site, documents = field.site, []
    for text in field.profile.sample:
        with suppress(ValueError, RecursionError):
            documents.append(set(json.loads(str(text))))
    # Where rows come in kinds, a new kind brings other keys.
    if len(documents) < 2 or any(is_a(other.name, _KINDS) and other.role is Role.CHOICE for other in site.all_fields):
        return
    shared = sorted(key for key in set.intersection(*documents) if re.fullmatch(r"[A-Za-z_]\w*", key))
    lacking = {key: lacks for key in shared if (lacks := site.dialect.cures.lacks_key(field.column, key))}
    for key, lacks in lacking.items():
        if f"$.{key}" in site.survey.hints.strings:
            yield no_value(field, Topic.DOMAIN, lacks, f"has no key {key}", guess=True)
    if lacking and plenty(field):
        yield from (seldom(field, lacks, f"has no key {key}") for key, lacks in list(lacking.items())[:_MOST_KEYS])
    elif lacking and declared_required(field) and field.column.default is None:
        lacks = next(iter(lacking.values()))
        yield overall(site, f"count(*) FILTER (WHERE {lacks}) * 2 > count(*)", f"most of {field.name} has other keys")
