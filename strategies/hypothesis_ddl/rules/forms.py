"""The three shapes of a rule about rows. Each says in words what it found."""

from __future__ import annotations

from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.rules.remedy import Form, Remedy, Topic


def _cases(site: Site, shown: str) -> Form:
    tail = f"\nEND AS problem FROM {site.table.ref}) AS checked WHERE problem IS NOT NULL"
    return Form(f"SELECT * FROM (SELECT {shown}CASE\n  ", "\n  ", tail)


def no_row(
    site: Site, topic: Topic, condition: str, problem: str, *, guess: bool = False, others: tuple[str, ...] = ()
) -> Remedy:
    """No row meets the condition. One scan serves every such rule of a topic, and shows the row's key."""
    form = _cases(site, "".join(f"{key}, " for key in site.table.row_key))
    term = f"WHEN {condition} THEN {site.dialect.literal(problem)}"
    return Remedy(site.name, topic, form, term, guess=guess, others=others)


def no_value(field: Field, topic: Topic, condition: str, flaw: str, *, guess: bool = False) -> Remedy:
    return no_row(field.site, topic, condition, f"{field.name} {flaw}", guess=guess)


def overall(site: Site, condition: str, problem: str, topic: Topic = Topic.SPREAD) -> Remedy:
    """A condition on aggregates does not hold. That is always a guess."""
    term = f"WHEN {condition} THEN {site.dialect.literal(problem)}"
    return Remedy(site.name, topic, _cases(site, ""), term, guess=True)


def seldom(field: Field, condition: str, flaw: str, topic: Topic = Topic.SPREAD) -> Remedy:
    """For what may happen to a row now and then. A fifth is the default tolerance."""
    many = f"5 * count(*) FILTER (WHERE {condition}) > count(*)"
    return overall(field.site, many, f"{field.name} {flaw} in over a fifth of the rows", topic)


def never(
    site: Site,
    topic: Topic,
    condition: str,
    problem: str,
    *,
    guess: bool = False,
    scans: bool = True,
    others: tuple[str, ...] = (),
) -> Remedy:
    """A condition with its own subqueries does not hold."""
    term = f"SELECT {site.dialect.literal(problem)} AS problem\nWHERE {condition}"
    return Remedy(site.name, topic, Form(), term, guess=guess, scans=scans, others=others)
