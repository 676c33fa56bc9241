"""Values that suit a column's name and type, and that nobody could take for real ones."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from random import Random

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import (
    ENDED,
    ERRORS,
    FLAGS,
    GONE_WRONG,
    RARELY_SET,
    UNDER_WAY,
    VECTORS,
    WITHDRAWN,
    is_a,
    is_state,
    says,
    stems,
    words,
)
from hypothesis_ddl.schema.model import Family, Schema, Storage, Table, Vector
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind, nth_value
from hypothesis_ddl.valid_rows.values import Cell

_WORDS = ("amber", "bridge", "cedar", "delta", "ember", "forest", "granite", "harbour", "island", "juniper", "kettle")
_WORDS_TOO = ("lantern", "meadow", "north", "orchard", "pebble", "quarry", "river", "summit", "timber", "valley")
_USUAL = Vector("float", 384)


@dataclass(frozen=True)
class Slot:
    """One cell that needs a value."""

    thing: str
    """What a row of its table is: `order`."""
    domain: Domain
    number: int
    """The row's number, from 1. Each further try at a row gets one that no other has."""
    unique: bool
    salt: str

    @cached_property
    def digest(self) -> str:
        """The cell's source of chance: a hash, so that no value depends on another, on the process or on Python."""
        return sha256(f"{self.salt}/{self.domain.column.name}/{self.number}".encode(errors="replace")).hexdigest()

    def between(self, low: int, high: int, part: int = 0) -> int:
        return low + int(self.digest[part * 8 : part * 8 + 8], 16) % (high - low + 1)

    def cycle(self, *options: str) -> str:
        option = options[(self.number - 1) % len(options)]
        return f"{option}-{self.number}" if self.unique and self.number > len(options) else option

    @property
    def label(self) -> str:
        return " ".join(words(self.domain.column.name)) or "value"

    @property
    def slug(self) -> str:
        return f"{self.thing.replace(' ', '-')}-{self.number:03}"

    @property
    def prose(self) -> str:
        first, second = _WORDS[self.between(0, len(_WORDS) - 1)], _WORDS_TOO[self.between(0, len(_WORDS_TOO) - 1, 1)]
        return f"Sample {self.label} of {self.thing} {self.number}, about the {first} {second}."


def _uuid(slot: Slot) -> str:
    digits = slot.digest
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"


_TEXTS: dict[str, Callable[[Slot], str]] = {
    r"e ?mail( address)?": lambda slot: f"{slot.slug}@example.test",
    r"url|uri|link|href|website|homepage|endpoint": lambda slot: f"https://example.test/{slot.slug}",
    r"uuid|guid": _uuid,
    r"md ?5": lambda slot: slot.digest[:32],
    r"sha( ?1)?|commit": lambda slot: slot.digest[:40],
    r"sha ?256|hash|digest|checksum|fingerprint|etag": lambda slot: slot.digest,
    r"password|secret|token|api key": lambda slot: f"not-a-secret-{slot.number}",
    r"phone( number)?|fax|mobile|tel": lambda slot: f"+1-202-555-{99 + slot.number:04}",
    r"ip( address| addr)?": lambda slot: f"192.0.2.{slot.number % 254 + 1}",
    r"host( ?name)?|domain": lambda slot: f"{slot.slug}.example.test",
    r"file ?name|file|path": lambda slot: f"{'samples/' * slot.label.endswith('path')}{slot.slug}.txt",
    r"mime( ?type)?|content type|media type": lambda slot: slot.cycle("text/plain", "text/html", "application/pdf"),
    r"currency( code)?": lambda slot: slot.cycle("USD", "EUR", "GBP"),
    r"country( code)?": lambda slot: slot.cycle("US", "DE", "FR", "JP"),
    r"lang(uage)?( code)?|locale": lambda slot: slot.cycle("en", "de", "fr"),
    r"time ?zone|tz": lambda slot: slot.cycle("UTC", "Europe/Paris"),
    r"zip( code)?|post(al)? ?code": lambda slot: str(10_000 + slot.number),
    r"address( \d)?|street": lambda slot: f"{slot.number} Sample Street",
    r"year": lambda slot: str(2000 + slot.number % 25),
    r"colou?r": lambda slot: f"#{slot.digest[:6]}",
    r"version": lambda slot: f"1.0.{slot.number if slot.unique else 0}",
    r"model( id| name)?": lambda slot: slot.cycle("sample-model"),
    r"(first|given) ?name": lambda slot: f"Sample{slot.number}",
    r"(last|family|sur) ?name": lambda slot: f"Person{slot.number}",
    r"user ?name|login|handle|slug": lambda slot: slot.slug,
    r"^(id|key|code|name|title)": lambda slot: (
        f"Sample {slot.thing} {slot.number}" if slot.label in ("name", "title") else slot.slug
    ),
    r"id|key|code|sku|ref|number|no": lambda slot: f"{slot.label.split()[0]}-{slot.number:03}",
    r"type|kind|category|level|role|source|org|by|group|state|region": lambda slot: slot.cycle(
        "alpha", "beta", "gamma"
    ),
    r"body|text|content|description|summary|abstract|notes?|comment|message|bio": lambda slot: slot.prose,
}
"""What makes a text, by how the column's name ends. The first pattern that matches is taken."""
_NUMBERS: dict[str, tuple[int, int]] = {
    r"lat(itude)?": (-60, 60),
    r"lon(gitude)?|lng": (-170, 170),
    r"year": (2000, 2024),
    r"month": (1, 12),
    r"day": (1, 28),
    r"age": (18, 80),
    r"rating|stars|priority|level": (1, 5),
    r"ratio|probability|confidence|score|share|fraction|discount": (0, 1),
    r"attempts|retries|tries|version": (1, 3),
    r"qty|quantity": (1, 9),
    r"cents|bytes|size|ms|millis(econds)?": (100, 50_000),
    r"total|amount|balance|salary|revenue": (20, 500),
}
_DOCUMENT = r"json|metadata|meta|payload|settings|config|attributes|properties|params"


def thing_of(table: str) -> str:
    """What one row of the table is: `order line` for `order_lines`."""
    named = words(table.rpartition(".")[2])
    if named and not named[-1].endswith(("ss", "us", "is")):
        named[-1] = re.sub(r"(ss|x|ch|sh)e$", r"\1", stems(named[-1])[0])
    return " ".join(named) or "row"


def default_text(domain: Domain) -> str:
    """The column's default, if that is a plain string."""
    found = re.fullmatch(r"\(?'([^']*)'\)?(::[\w ]+)?", domain.column.default or "")
    return found[1] if found else ""


def plausible(slot: Slot) -> Cell:
    """A value that the column admits: one that suits its name if possible, else a shorter one, else any."""
    domain = slot.domain
    options = [*_suited(slot), *(nth_value(domain, slot.number + step) for step in range(3))]
    return next((value for option in options if domain.admits(value := domain.cast(option))), options[-1])


def _suited(slot: Slot) -> list[Cell]:
    domain = slot.domain
    if domain.choices:
        return [domain.choices[(slot.number - 1) % len(domain.choices)]]
    if domain.kind is ValueKind.JSON or (domain.kind is ValueKind.TEXT and _ends(slot, _DOCUMENT)):
        name = _WORDS[slot.between(0, len(_WORDS) - 1)]
        listed = domain.json_type == "array" or (not domain.json_type and _ends(slot, "tags( json)?"))
        return [
            json.dumps([name, slot.slug] if listed else {"name": name, "number": slot.number}, separators=(",", ":"))
        ]
    if domain.kind is ValueKind.TEXT:
        return list(_texts(slot))
    if domain.kind is ValueKind.BLOB:
        size = int(min(max(domain.shortest, 16), domain.longest))
        return [(bytes.fromhex(slot.digest) * (1 + domain.shortest // 32))[:size]]
    if domain.kind is ValueKind.BOOLEAN or (domain.kind is ValueKind.INTEGER and _is_flag(slot)):
        return [int((slot.number % 7 == 3) == says(slot.label, RARELY_SET))]
    return _numbers(slot) if domain.kind in (ValueKind.INTEGER, ValueKind.REAL) else []


def _texts(slot: Slot) -> list[str]:
    domain = slot.domain
    usual = f"Sample {slot.label} {slot.number}"
    suited = next((make(slot) for ending, make in _TEXTS.items() if _ends(slot, ending)), usual)
    # Without a type for UUIDs, Django and SQLAlchemy declare these, and cannot load other text from them.
    suited = {"char(32)": _uuid(slot).replace("-", ""), "char(36)": _uuid(slot)}.get(domain.column.type.lower(), suited)
    if (default := default_text(domain)) and not slot.unique:
        suited = default
    size = int(min(max(domain.shortest, 8), domain.longest))
    padded = suited + " Sample text." * (domain.shortest // 13 + 1) if " " in suited else suited.ljust(size, "x")
    short = f"u{slot.number}@example.test" if "@" in suited else f"{slot.label[:1].upper()}{slot.number}"
    tries = [suited, _uuid(slot) if size == 36 else "", slot.digest[:size] if domain.alphabet else ""]
    return [text for text in (*tries, padded[: max(domain.shortest, len(suited))], short) if text]


def _numbers(slot: Slot) -> list[Cell]:
    domain = slot.domain
    if slot.unique or domain.column.serial or _ends(slot, "id|number|no|position|seq(uence)?|index|idx|order|rank"):
        return [slot.number]
    usual = next((bounds for ending, bounds in _NUMBERS.items() if _ends(slot, ending)), (1, 100))
    cents = 100 if domain.kind is ValueKind.REAL and domain.scale != 0 else 1
    ranges = [(max(usual[0], domain.low), min(usual[1], domain.high)), (domain.low, min(domain.high, domain.low + 100))]
    spans = [(int(low * cents), int(high * cents)) for low, high in ranges if -1e15 < low < high]
    return [slot.between(low, high) / cents for low, high in spans]


def _is_flag(slot: Slot) -> bool:
    return slot.label.split()[0] in ("is", "has", "can") or is_a(slot.label, FLAGS)


def _ends(slot: Slot, ending: str) -> bool:
    return re.search(rf"\b(?:{ending})$", slot.label) is not None


def states_of(domain: Domain) -> tuple[Cell, ...]:
    """The states to seed in a column of states: its choices, or else its default and perhaps `done`."""
    if not is_state(domain.column.name) or domain.kind is not ValueKind.TEXT:
        return ()
    if domain.choices or "status" not in words(domain.column.name):
        return domain.choices
    default = default_text(domain) or "active"
    guessed = (default, "done") if _is(default, UNDER_WAY) else (default,)
    return tuple(state for state in guessed if domain.admits(state))


def state_at(states: tuple[Cell, ...], rank: int) -> Cell:
    """The state of the row that has `rank` newer ones. One recent row each is under way or has failed."""
    others = [state for kind in (UNDER_WAY, GONE_WRONG) for state in states if _is(state, kind)]
    sound = [state for state in states if state not in others]
    if not sound:
        return states[rank % len(states)]
    if 0 < rank <= len(others):
        return others[rank - 1]
    return sound[max(rank - len(others), 0) % len(sound)]


def left_empty(domain: Domain, state: Cell, *, oldest: bool) -> bool:
    """Whether the cell is NULL: an error without a failure, an end while under way, or a deletion of a newer row."""
    if not domain.nullable:
        return False
    name = domain.column.name
    if says(name, ERRORS) and domain.kind is ValueKind.TEXT:
        return not _is(state, GONE_WRONG)
    if domain.stamp and says(name, WITHDRAWN):
        return not oldest
    return bool(domain.stamp) and says(name, ENDED) and _is(state, UNDER_WAY)


def _is(state: Cell, kind: frozenset[str]) -> bool:
    return isinstance(state, str) and says(state, kind)


def vector_of(schema: Schema, table: Table, domain: Domain, sources: dict[str, str]) -> Vector | None:
    """The vector that a column holds, if any: as declared, or as the schema implies for one that is named so."""
    column = domain.column
    holds = domain.kind in (ValueKind.BLOB, ValueKind.JSON) or (
        domain.kind is ValueKind.TEXT and domain.longest == math.inf
    )
    if column.vector or not holds or not is_a(column.name, VECTORS):
        return column.vector
    if width := dialect_named(schema.dialect).blob_width(table, column):
        return Vector("float", width)
    if column.family is Family.BLOB and 4 <= domain.longest < math.inf:
        return Vector("float", int(domain.longest) // 4)
    mirrors = (
        other for other in schema.tables if other.storage is Storage.VECTOR and sources.get(other.name) == table.name
    )
    widths = (each.vector.width for other in mirrors for each in other.columns if each.vector)
    return Vector("float", next(widths, _USUAL.width))


def vector_pattern(vector: Vector, random_seed: int, nth: int) -> list[float]:
    """The numbers that are repeated to fill a vector.

    They are the same for the nth row of every table, so that a vector agrees with its copy and its quantised companion.
    """
    length = next(size for size in (16, *range(8, vector.width), vector.width) if vector.width % size == 0)
    if vector.element == "bit" and vector.width % 8 == 0 and length % 8:
        length = 8
    dice = Random(f"{random_seed}/vector/{nth}")
    # Away from zero, so that no element is lost when it is quantised. The first two keep a bit vector from being flat.
    signs = [1, -1, *(1 if dice.random() < 0.5 else -1 for _ in range(length - 2))][:length]
    numbers = [sign * (0.25 + dice.random()) for sign in signs]
    norm = math.sqrt(math.fsum(number * number for number in numbers) * (vector.width // length))
    return [round(number / norm, 7) for number in numbers]
