"""Hypothesis strategies for faults, extents and edits of a row or two. Each shrinks towards the plainest witness.

Rows are found by position and values are SQL, so that nothing drawn holds a value of the user's rows.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

from hypothesis_ddl.faults.copies import copied_values, keys_to_renew
from hypothesis_ddl.faults.extents import ALL, Extent, Reach, Shape, large
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.sites import Field, Site, Survey
from hypothesis_ddl.profile.facts import DAY, Role

_NEWEST_ROWS = 6
_MOST_COLUMNS = 3


def variants(faults: Sequence[Fault]) -> st.SearchStrategy[Fault]:
    """One of the faults, or one of theirs with another parameter. Shrinks towards the first."""

    def others(fault: Fault) -> st.SearchStrategy[Fault]:
        drawn = st.deferred(lambda: fault.drawn() if fault.drawn else st.nothing())
        return drawn.map(lambda other: replace(other, operator=fault.operator, aspect=fault.aspect))

    return st.one_of(st.sampled_from(faults), *(others(fault) for fault in faults if fault.drawn))


def named_extents(survey: Survey, fault: Fault) -> list[Extent]:
    """The extents that the sweep tries, the best witness first."""
    if fault.edit is None:
        return [ALL]
    site = survey.site(fault.edit.table.name)
    groups = tuple(field.ref for field in site.groups if field.name not in fault.edit.written)
    return large(fault.edit.reach, site.rows, groups, deletes=fault.edit.verb == "DELETE")


def extents(survey: Survey, fault: Fault, fewest: int = 1) -> st.SearchStrategy[Extent]:
    """The extents of a fault. Shrinks towards a named extent, else towards the fewest rows nearest to the head."""
    named = named_extents(survey, fault)
    site = survey.site(fault.edit.table.name) if fault.edit else None
    if site is None or fault.edit is None or fault.edit.reach is Reach.WHOLE or site.rows < max(3, fewest + 1):
        return st.sampled_from(named) if named else st.nothing()
    rows = site.rows
    others = [Extent(Shape.EVERY, step) for step in (2, 3, 4)]
    others += [
        Extent(Shape.GROUP, skip=skip, group=field.ref)
        for field in site.groups
        for skip in range(field.profile.distinct)
    ]

    def windows(most: int) -> st.SearchStrategy[Extent]:
        ends = st.sampled_from((Shape.HEAD, Shape.TAIL))
        window = st.tuples(ends, st.integers(fewest, most), st.integers(0, rows // 2))
        return window.map(lambda w: Extent(w[0], w[1], min(w[2], rows - w[1])))

    # Few rows are the likeliest to get past a check.
    return st.sampled_from(named + others) | windows(min(fewest + fewest // 10, rows - 1)) | windows(rows - 1)


def steps(survey: Survey, faults: Sequence[Fault], fewest: int = 1) -> st.SearchStrategy[Step]:
    """One step from variants of a single fault. A drawn run of rows has at least `fewest`."""

    def step(drawn: tuple[Fault, Extent]) -> Step:
        fault, extent = drawn
        return Step.of(fault, extent if fault.edit and fault.edit.reach is not Reach.WHOLE else ALL)

    return st.tuples(variants(faults), extents(survey, faults[0], fewest)).map(step)


@dataclass(frozen=True)
class Edit:
    """An UPDATE, a DELETE or a copy of a row or a few."""

    site: Site = field(compare=False)
    table: str
    verb: str
    """`UPDATE`, `DELETE`, or `INSERT` for a copy."""
    where: str
    values: tuple[tuple[str, str], ...] = ()
    """Columns, each with the SQL for its new value."""

    @property
    def single(self) -> bool:
        """Whether it picks one row, and not a share of the rows or all children of one parent."""
        return re.fullmatch(r"[^=]* LIMIT 1( OFFSET \d+)?\)", self.where) is not None

    @property
    def sql(self) -> str:
        site, table = self.site, self.site.table
        given = {column: value for name, value in self.values if (column := table.column(name))}
        if self.verb == "DELETE":
            return f"DELETE FROM {table.ref} WHERE {self.where};"
        if self.verb == "UPDATE":
            return "\n".join(site.dialect.update(table, given, self.where))
        values = copied_values(site, keys_to_renew(site, every_key=True), "1", given)
        return site.insert_select(values, f"{table.ref} WHERE {self.where}")


def edits(
    site: Site, choices: Mapping[Field, Sequence[str]], order: Sequence[str] = (), *, bulk: bool = False
) -> st.SearchStrategy[Edit]:
    """One edit of the table, with values from `choices`. It shrinks towards one value set in the newest row.

    `order` are columns to count the rows by, before their key. With `bulk`, an edit may touch a share of the rows.
    """
    keys = site.table.key_terms()
    key = site.table.row_value

    def rows(limit: object, skip: int = 0, *, newest: bool = True) -> str:
        terms = ", ".join(f"{term}{' DESC' * newest}" for term in (*order, *site.table.row_key))
        return (
            f"{key} IN (SELECT {keys} FROM {site.table.ref} ORDER BY {terms}"
            f" LIMIT {limit}{f' OFFSET {skip}' * bool(skip)})"
        )

    places = [rows(1, skip) for skip in range(min(_NEWEST_ROWS, site.rows))] + [rows(1, newest=False)]
    if bulk:
        places += [
            rows(2),
            *(rows(f"(SELECT count(*) * {share} / 100 FROM {site.table.ref})") for share in (10, 25, 50)),
        ]
    where = st.sampled_from(places)
    links = [each for each in choices if each.role is Role.LINK and each.profile.distinct * 4 >= site.rows]
    families = [f"{link.ref} = (SELECT {link.ref} FROM {site.table.ref} WHERE {places[0]})" for link in links]
    options = [
        st.builds(Edit, st.just(site), st.just(site.name), st.just("DELETE"), st.sampled_from(places + families))
    ]
    if settings := [(each.name, value) for each, values in choices.items() for value in values]:
        values = st.lists(
            st.sampled_from(settings), min_size=1, max_size=_MOST_COLUMNS, unique_by=lambda pair: pair[0]
        ).map(tuple)
        update, copy = (
            st.builds(Edit, st.just(site), st.just(site.name), st.just(verb), where, values)
            for verb in ("UPDATE", "INSERT")
        )
        options = [update, *options, copy]
    return st.one_of(options)


def edge_values(field: Field, literals: Sequence[int | float | str], peers: Sequence[Field]) -> list[str]:
    """SQL for values that a comparison may get wrong: the probe's literals, near misses, and other rows' values."""
    site, ref, profile = field.site, field.ref, field.profile
    held = [value for value in literals if field.holds(value)]
    values = [site.dialect.literal(value) for value in held if isinstance(value, str) != profile.numeric]
    if stamp := profile.stamp:
        times = [each.ref for each in peers if each is not field and each.profile.stamp == stamp]
        offsets = (-600, 600, -40 * DAY, 40 * DAY)
        values += [site.dialect.shift(time, stamp, seconds) for time in (*times, ref) for seconds in offsets]
    elif profile.numeric and field.role is not Role.LINK:
        values += ["0", "1", "-1", f"{ref} - 1", f"{ref} + 1", f"{ref} * 1000"]
        values += [] if isinstance(profile.high, int) else [f"{ref} + 0.25"]
    elif profile.textual and field.role is not Role.LINK:
        values += [site.dialect.literal(value.swapcase()) for value in held if isinstance(value, str)]
        values += [field.fitted("other")]
    values.insert(0 if field.role in (Role.LINK, Role.KEY) else len(values), field.first)
    return list(dict.fromkeys(values))
