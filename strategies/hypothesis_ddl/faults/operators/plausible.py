"""Values that are wrong although each looks right. Only a rule that the rows obey shows them to be faults."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.sql import where_clause

LOWEST, HIGHEST, FILLED, _FIRST_CHOICE = range(4)
"""The variants of `misplaced-values`. A column of few values has a further one for each of those."""
_EXACT_FLOATS = 2**53


def variant_for(field: Field, value: object) -> int:
    """The variant of `misplaced-values` that gives the rows this one of the column's few values."""
    known = sorted(field.profile.sample, key=lambda each: (isinstance(each, str), each))
    if value not in known or field.profile.distinct > MOST_CHOICES:
        return HIGHEST
    return _FIRST_CHOICE + known.index(value)


def _nth_value(field: Field, place: int) -> str:
    """A subquery for one of the column's values. It is found by its place, so that the SQL does not show it."""
    site = field.site
    # An enum sorts as it was declared, and its text as `variant_for` does.
    order = f"min({field.text})" if field.column.enum else "1"
    values = f"SELECT {field.ref} FROM {site.table.ref}{where_clause(field.has_value)} GROUP BY 1 ORDER BY {order}"
    return f"({site.dialect.first_rows(values, 1, skip=place)})"


def _varying(site: Site) -> Iterator[Field]:
    for field in site.fields():
        if field.role not in (Role.VECTOR, Role.JSON) and field.profile.distinct > 1:
            yield field


def _extreme(field: Field, direction: str) -> str:
    """A subquery for the column's least or greatest value. Not every type that can be sorted has `min`."""
    site = field.site
    values = f"SELECT {field.ref} FROM {site.table.ref}{where_clause(field.has_value)} ORDER BY 1{direction}"
    return f"({site.dialect.first_rows(values, 1)})"


@operator("misplaced-values", Aspect.DOMAIN, needs_rule=True, common=75)
def misplaced_values(site: Site) -> Iterator[Fault]:
    """A column holds values of other rows, so that it no longer fits its own row, its parent or the row before it."""
    for field in _varying(site):
        lowest, highest = _extreme(field, ""), _extreme(field, " DESC")
        for value, otherwise, word in ((lowest, highest, "lowest"), (highest, lowest, "highest")):
            moved = f"CASE WHEN {field.ref} = {value} THEN {otherwise} ELSE {value} END"
            yield field.becomes(moved, f"now the {word} of any row", Aspect.DOMAIN)
        yield field.becomes(highest, "now another row's, also in place of NULL", Aspect.DOMAIN, fills=True)
        for place in range(field.profile.distinct if field.profile.distinct <= MOST_CHOICES else 0):
            yield field.becomes(_nth_value(field, place), "now another of their usual values", Aspect.DOMAIN)


@operator("copied-column", Aspect.DOMAIN, needs_rule=True, common=50)
def copied_column(site: Site) -> Iterator[Fault]:
    """A code holds the value of another column with the same vocabulary, as when one field is mapped twice."""
    codes = {field: set(field.profile.sample) for field in site.fields(Role.LINK, Role.CHOICE, Role.TEXT, Role.KEY)}
    for field, values in codes.items():
        shared = {other: len(values & codes[other]) for other in codes if other is not field}
        twin = max(shared, key=shared.__getitem__, default=None)
        if twin and shared[twin] and twin.column.type == field.column.type:
            yield field.becomes(twin.ref, f"now those of {twin.name}", Aspect.DOMAIN)


@operator("constant-values", Aspect.PRESENCE, needs_rule=True, common=75)
def constant_values(site: Site) -> Iterator[Fault]:
    """A column has one value throughout, as when a sensor is stuck."""
    for field in _varying(site):
        yield field.becomes(field.first, "now all the same", Aspect.PRESENCE)


@operator("recased-values", Aspect.DOMAIN, needs_rule=True, common=65)
def recased_values(site: Site) -> Iterator[Fault]:
    """Text is in another letter case than before, or has a space in front where it has no letters."""
    for field in site.fields(Role.TEXT, Role.CHOICE, Role.KEY, Role.LINK):
        if not field.profile.textual:
            continue
        texts = [str(value) for value in field.profile.sample]
        if all(any(map(str.isalpha, text)) for text in texts):
            function = "lower" if any(map(str.isupper, "".join(texts))) else "upper"
            yield field.becomes(f"{function}({field.text})", f"now in {function} case", Aspect.DOMAIN)
        else:
            yield field.becomes(site.dialect.concat("' '", field.text), "now padded", Aspect.DOMAIN)


@operator("floated-ids", Aspect.DOMAIN, needs_rule=True, common=70)
def floated_ids(site: Site) -> Iterator[Fault]:
    """Large whole numbers have been through a float, and have lost their last digits."""
    for field in site.fields(Role.KEY, Role.LINK, Role.NUMBER):
        if field.profile.numeric and field.size > _EXACT_FLOATS:
            floated = f"CAST(CAST({field.ref} AS DOUBLE PRECISION) AS BIGINT)"
            yield field.becomes(floated, "now without their last digits", Aspect.DOMAIN)
