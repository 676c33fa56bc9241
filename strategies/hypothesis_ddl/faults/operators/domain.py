"""Numbers and codes that are present, and wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Effect, Fault, with_variants
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.words import is_missing

_LARGEST_DIGITS = 18


def _measures(site: Site) -> Iterator[Field]:
    for field in site.fields(Role.NUMBER, Role.FLAG, Role.KEY):
        if field.profile.numeric and (field.role is not Role.KEY or field.read) and not field.column.serial:
            yield field


def _far_outside(field: Field, sign: int) -> Iterator[Fault]:
    """A fault with values far beyond the column's range. They are powers of ten, so the SQL shows no real value."""
    bounds = [
        abs(bound) for bound in (field.profile.low, field.profile.high) if bound is not None and abs(bound) < 1e18
    ]
    digits = len(str(int(max(bounds, default=100))))
    largest = field.site.dialect.largest(field.column)
    sizes = [10 ** min(digits + more, _LARGEST_DIGITS) for more in (3, 2, 1, 6)]
    sizes = sizes if largest is None else [min(size, largest) for size in sizes if largest > field.size]
    values = [sign * size for size in dict.fromkeys(sizes)]
    if sign < 0 and (field.profile.low or 0) >= 0 and field.holds(-1):
        values.insert(1, -1)
    if values:
        yield replace(
            field.is_one_of(values, Aspect.DOMAIN, effect=Effect.LOWER if sign < 0 else Effect.HIGHER), plain=True
        )


@operator("low-values", Aspect.DOMAIN, plain=True)
def low_values(site: Site) -> Iterator[Fault]:
    """Numbers are far below the usual."""
    return (fault for field in _measures(site) for fault in _far_outside(field, -1))


@operator("high-values", Aspect.DOMAIN, plain=True)
def high_values(site: Site) -> Iterator[Fault]:
    """Numbers are far above the usual."""
    return (fault for field in _measures(site) for fault in _far_outside(field, 1))


@operator("unknown-values", Aspect.DOMAIN, plain=True)
def unknown_values(site: Site) -> Iterator[Fault]:
    """A code, a text or a JSON document is a value that means nothing."""
    for field in site.fields(Role.CHOICE, Role.TEXT, Role.JSON, Role.KEY):
        if field.profile.textual and (field.role is not Role.KEY or field.read):
            yield field.is_now(
                "???"[: site.dialect.longest(field.column)], Aspect.DOMAIN, plain=True, effect=Effect.MALFORMED
            )
        elif field.role is Role.JSON:
            yield field.is_now('"???"', Aspect.DOMAIN, plain=True, effect=Effect.MALFORMED)


@operator("probed-values", Aspect.DOMAIN, plain=True)
def probed_values(site: Site) -> Iterator[Fault]:
    """A column holds one of the probe's own literals. This finds what a probe looks for, and is never a witness."""
    if not site.ordinary:
        return
    for field in site.all_fields:
        values = site.survey.hints.literals.get((site.name, field.name), ())
        if field.read and field.role is Role.FLAG and not field.profile.numeric:
            values = (True, False)
        for value in filter(field.holds, values):
            aspect = Aspect.PRESENCE if isinstance(value, str) and is_missing(value) else Aspect.DOMAIN
            yield field.filled_with(value, aspect)


@operator("text-in-number", Aspect.DOMAIN, common=65)
def text_in_number(site: Site) -> Iterator[Fault]:
    """A number column holds text, which is not NULL and sorts above every number."""
    if not site.dialect.stores_any_type:
        return
    for field in site.fields(Role.NUMBER, Role.FLAG):
        yield field.is_one_of(("n/a", "1,5", "12 kg", "$5"), Aspect.DOMAIN, effect=Effect.UNSEEN)


def _varying(site: Site) -> Iterator[Field]:
    return (field for field in site.fields(Role.NUMBER) if field.profile.blanks < field.profile.filled)


def _is_positive(field: Field) -> bool:
    return (field.profile.high or 0) > 0


@operator("flipped-sign", Aspect.DOMAIN)
def flipped_sign(site: Site) -> Iterator[Fault]:
    """Numbers have the wrong sign."""
    for field in _varying(site):
        both_signs = (field.profile.low or 0) < 0 < (field.profile.high or 0)
        reach = Reach.WHOLE if both_signs else Reach.ANY
        effect = Effect.OTHER if both_signs else Effect.LOWER if _is_positive(field) else Effect.HIGHER
        yield field.becomes(f"-{field.ref}", "now of the wrong sign", Aspect.DOMAIN, reach=reach, effect=effect)


def _scaled(field: Field, operation: str) -> Fault:
    symbol, factor = operation.split()
    predicate = f"now {int(factor):,} times too {'large' if symbol == '*' else 'small'}"
    effect = Effect.SHRUNK if symbol == "/" else Effect.HIGHER if _is_positive(field) else Effect.LOWER
    return field.becomes(f"{field.ref} {operation}", predicate, Aspect.DOMAIN, effect=effect)


@operator("wrong-scale", Aspect.DOMAIN, common=75)
def wrong_scale(site: Site) -> Iterator[Fault]:
    """Numbers are in another unit, such as cents for dollars."""
    for field in _varying(site):
        larger = [f"* {factor}" for factor in (100, 1000, 60, 10) if field.holds(field.size * factor)]
        first, *others = (*larger, "/ 10", "/ 60", "/ 1000")
        yield with_variants(partial(_scaled, field), first, others)
        yield _scaled(field, "/ 100")


@operator("swapped-columns", Aspect.DOMAIN, common=35)
def swapped_columns(site: Site) -> Iterator[Fault]:
    """Two columns hold each other's values, as when rows are loaded by position."""
    fields = [
        f for f in site.fields(Role.NUMBER, Role.TEXT, Role.CHOICE, Role.TIME) if f.name not in site.table.primary_key
    ]
    for position, field in enumerate(fields):
        others = sorted((p for p in range(len(fields)) if p != position), key=lambda p: (abs(p - position), -p))
        if not site.dialect.stores_any_type:
            others = [p for p in others if fields[p].column.type == field.column.type]
        # A swap with a column of the same kind is the likeliest, and the hardest to see.
        alike = [p for p in others if fields[p].role is field.role]
        for other in dict.fromkeys(alike[:1] + others[:1]):
            left, right = fields[min(position, other)], fields[max(position, other)]
            predicate = f"now loaded with {left.name} and {right.name} swapped"
            edit = site.updates({left.column: right.ref, right.column: left.ref}, predicate, Reach.ANY)
            harms = site.claims([field.name], Aspect.DOMAIN)
            yield Fault(
                site.name, field.name, harms, edit.written, edit=edit, refused_by=site.trigger_drops(edit.written)
            )
