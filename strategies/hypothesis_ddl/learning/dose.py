"""The faults that break learned rules, at the size that they have in real incidents: one batch, or a few rows.

Their SQL finds its rows by position and by time. It holds no value of theirs, and stays right as rows arrive.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Fault, RowEdit
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import clock_of
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.rules.base import LOAD, period_word
from hypothesis_ddl.schema.model import Column
from hypothesis_ddl.sql import all_of, where_clause

FEW = 5
"""How many rows a small fault touches. It is more than any learned rule lets pass as `strays`."""


class Harm(NamedTuple):
    """The catalogue's entry for one way in which a learned rule breaks."""

    aspect: Aspect
    summary: str
    common: int = 90
    """See `Operator.common`."""


HARMS = {
    "first-page-only": Harm(Aspect.VOLUME, "A full reload stops early, and keeps only the first rows."),
    "missing-day": Harm(Aspect.VOLUME, "One recent batch is missing, and later ones have come.", 95),
    "short-batch": Harm(Aspect.VOLUME, "The newest batch holds one row.", 95),
    "silent-source": Harm(Aspect.VOLUME, "The largest source is missing from the newest batch."),
    "lost-children": Harm(Aspect.VOLUME, "A few parents have lost all their children.", 80),
    "unsent-column": Harm(Aspect.PRESENCE, "A column is NULL or blank in the newest batch, or in the newest rows."),
    "stuck-value": Harm(Aspect.PRESENCE, "A column has one value throughout the newest batch, or the newest rows.", 75),
    "doubled-batch": Harm(Aspect.UNIQUENESS, "The newest rows are loaded twice.", 95),
    "fan-out": Harm(Aspect.UNIQUENESS, "A join repeats a few rows, key and all."),
    "overlapping-versions": Harm(Aspect.UNIQUENESS, "A few versions overlap their successors, or are current too.", 75),
    "lost-parents": Harm(Aspect.REFERENCES, "The parents of the newest rows never came.", 80),
    "wrong-tenant": Harm(Aspect.REFERENCES, "A few rows have another tenant, revision or amount than their parent."),
    "state-left-behind": Harm(Aspect.REFERENCES, "A few rows are in a state that their partner's rules out."),
    "rescaled-batch": Harm(Aspect.DOMAIN, "The newest batch has a number in another unit, or with the other sign."),
    "lost-decimals": Harm(
        Aspect.DOMAIN, "The newest batch has lost its decimals, or the last digits of large ids.", 70
    ),
    "lost-leading-zeros": Harm(
        Aspect.DOMAIN, "Codes of one width have lost their first character, or texts their end.", 65
    ),
    "foreign-values": Harm(
        Aspect.DOMAIN, "The newest batch has values that no earlier one has, or in another form.", 65
    ),
    "malformed-values": Harm(Aspect.DOMAIN, "A few of the newest values are not of their type or format.", 45),
    "broken-row": Harm(Aspect.DOMAIN, "The columns of a few rows no longer fit together.", 75),
    "restarted-meter": Harm(Aspect.DOMAIN, "A running total starts again from zero.", 75),
    "missing-batch": Harm(Aspect.FRESHNESS, "The newest batches never came.", 99),
    "total-adrift": Harm(Aspect.SYNC, "A few counters or totals no longer match their rows."),
    "unbalanced-group": Harm(Aspect.SYNC, "A few groups of entries no longer balance."),
}


def fault(
    site: Site, operator: str, part: str, sentence: str, verb: str, statements: Sequence[str], on: Site | None = None
) -> Fault:
    """A fault of the site, made of these statements. They write to its table, or to that of `on`."""
    written, aspect = on or site, HARMS[operator].aspect if operator in HARMS else Aspect.VOLUME
    columns = (part,) if part else ()
    edit = RowEdit(written.table, verb, lambda _: tuple(statements), "", "", written.rows, reach=Reach.WHOLE)
    unlinked = written.key_drops() if verb == "DELETE" else ()
    harms = site.claims([part], aspect)
    return Fault(
        site.name, part, harms, columns, (), (), sentence, edit, refused_by=unlinked, operator=operator, aspect=aspect
    )


def deletion(site: Site, operator: str, sentence: str, where: str, part: str = "", on: Site | None = None) -> Fault:
    return fault(
        site, operator, part, sentence, "DELETE", [f"DELETE FROM {(on or site).table.ref}{where_clause(where)};"], on
    )


def update(field: Field, operator: str, value: str, sentence: str, where: str, of: Site | None = None) -> Fault:
    """A fault that sets the field to an expression. It is reported for the field's table, or for `of`."""
    site, values = field.site, {field.column: value}
    made = fault(
        of or site, operator, field.name, sentence, "UPDATE", site.dialect.update(site.table, values, where), site
    )
    return replace(
        made, edit=replace(made.row_edit, written=(field.name,)), refused_by=site.trigger_drops([field.name])
    )


def insertion(site: Site, operator: str, sentence: str, values: Mapping[Column, str], where: str) -> Fault:
    """A fault that inserts the rows which meet the condition once more, with these values."""
    return fault(
        site, operator, "", sentence, "INSERT", [site.insert_select(values, f"{site.table.ref} WHERE {where}")]
    )


def newest(data: Data, site: Site, *conditions: str, select: str = "", rows: int = FEW) -> str:
    """A subquery for the keys, or for `select`, of the newest rows that meet the conditions."""
    order = [f"{key} DESC" for key in site.table.row_key]
    if clock := clock_of(data, site.name):
        order.insert(0, f"{clock.field.ref} DESC")
        conditions = (*conditions, clock.field.has_value)
    chosen = f"{site.table.ref}{where_clause(all_of(*conditions))} ORDER BY {', '.join(dict.fromkeys(order))}"
    return f"(SELECT {select or site.table.key_terms()} FROM {chosen} LIMIT {rows})"


def few_rows(data: Data, field: Field, operator: str, value: str, predicate: str, *conditions: str) -> Fault:
    """A fault that sets the field to an expression in the newest few rows that have a value and meet the conditions."""
    site, rows = field.site, newest(data, field.site, field.has_value, *conditions)
    sentence = f"in a few of the newest rows, {site.name}.{field.name} {predicate}"
    return update(field, operator, value, sentence, f"{site.table.row_value} IN {rows}")


def newest_batch(data: Data, field: Field, operator: str, value: str, predicate: str) -> Fault:
    """A fault that sets the field to an expression from the newest complete batch on; without batches, in all rows."""
    site, clock = field.site, clock_of(data, field.site.name)
    conditions, dose = [f"{field.ref} IS NOT NULL"] * (field.sparse and value != "NULL"), "every row"
    if clock and clock.every is not None:
        timeline, dose = clock.timeline(data), f"the newest {period_word(clock.every)}"
        start = f"{timeline.judged} * {clock.every}"
        conditions.append(
            f"{timeline.batch} >= {timeline.judged}" if clock.every == LOAD else f"{timeline.seconds} >= {start}"
        )
    return update(field, operator, value, f"in {dose}, {site.name}.{field.name} {predicate}", " AND ".join(conditions))
