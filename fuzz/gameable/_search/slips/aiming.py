"""Picks the rows to damage: some that the probe looks at, their groups, and their partners in other tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from gameable._analysis import Evidence, Layout, Match, Terms, Traits
from gameable._engines import base as engines
from gameable._model.errors import listed
from gameable._search.slips.damage import Rows, Script, Value
from gameable._search.slips.values import has_blanks, varies_in_case, wrong_values
from gameable._search.tester import Tester
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Place, Role
from hypothesis_ddl.sql import all_of, where_clause

_MOST_PAIRS = 1_000_000


class Aim:
    """The tables, columns and rows that one probe reads."""

    def __init__(self, tester: Tester, traits: Traits, layout: Layout) -> None:
        self.layout = layout
        self._tester = tester
        self._traits = traits
        self._single_rows: dict[str, list[Rows]] = {}
        self._counted_back: dict[str, Site] = {}
        """The conditions that name one row by how many are newer, each with its table."""
        self._unique: dict[Terms, bool] = {}
        self._values: dict[Field, list[Value]] = {}

    @cached_property
    def sites(self) -> dict[str, Site]:
        """The tables whose rows can be damaged one by one, in the order of the schema."""
        survey = self._tester.survey
        sites = (survey.site(table.name) for table in survey.schema.tables if table.name in self._traits.tables)
        return {site.name: site for site in sites if site.ordinary and site.rows and site.table.row_key}

    @cached_property
    def judged(self) -> set[Place]:
        """The columns whose values the probe judges, as opposed to those by which it picks, groups or joins rows."""
        keys = {(key.table, name) for key in self.layout.groups for name in key.columns}
        return set(self._traits.asserts.columns if self._traits.asserts else ()) - keys

    def fields(self, site: Site) -> list[Field]:
        read = (field for field in site.all_fields if self._traits.reads(site.name, field.name))
        return [field for field in read if field.role is not Role.VECTOR]

    @cached_property
    def evidence(self) -> Evidence:
        read = {(name, field.name): field for name, site in self.sites.items() for field in self.fields(site)}

        def places_where(holds: Callable[[Field], bool]) -> frozenset[Place]:
            return frozenset(place for place, field in read.items() if holds(field))

        return Evidence(
            # A single NULL cannot show that several would be fine.
            sparse=places_where(lambda field: field.site.rows - field.profile.filled > 1),
            blank=places_where(has_blanks),
            mixed_case=places_where(varies_in_case),
            stamps={place: field.profile.stamp for place, field in read.items() if field.profile.stamp},
            keys={name: [key.columns for key in site.profile.keys] for name, site in self.sites.items()},
            happens_to_be_unique=self._happens_to_be_unique,
        )

    def values(self, field: Field) -> list[Value]:
        """The wrong values for a column. An id that the database hands out has none."""
        if field not in self._values:
            peers = self.fields(field.site)
            self._values[field] = [] if field.column.serial else wrong_values(field, peers, self._traits, self.layout)
        return self._values[field]

    def deciding_values(self, field: Field) -> list[Value]:
        """For each other way in which the probe's tests of a column can come out, the first value that brings it."""
        site = field.site
        tests = [each.sql[0] for each in self.layout.tests if each.table == site.name and field.name in each.columns]
        others = [other.ref for other in self.fields(site) if other is not field]
        row = self.single_rows(site)[0]

        def outcomes(value: str) -> engines.Row:
            selected = ", ".join([f"{value} AS {field.ref}", *others])
            changed = f"SELECT {selected} FROM {site.table.ref} WHERE {row.where}"
            return self._row(f"SELECT {', '.join(tests)} FROM ({changed}) AS changed") if tests else ()

        firsts: dict[engines.Row, Value | None] = {outcomes(field.ref): None}
        for value in self.values(field):
            firsts.setdefault(outcomes(value.sql), value)
        return [value for outcome, value in firsts.items() if value and outcome]

    def matches(self, site: Site) -> list[Match]:
        return [each for each in self.layout.matches if each.own.table == site.name and each.other.table in self.sites]

    def is_unique(self, key: Terms) -> bool:
        """Whether no two rows of the table share this key."""
        table = self.sites[key.table].table
        repeated = f"SELECT 1 FROM {table.ref} GROUP BY {', '.join(key.sql)} HAVING count(*) > 1"
        if key not in self._unique:
            self._unique[key] = self._number(f"SELECT count(*) FROM ({repeated}) AS repeated") == 0
        return self._unique[key]

    def _happens_to_be_unique(self, places: set[Place]) -> bool:
        """Whether no two rows share these columns of one table, though no constraint says so."""
        site = self.sites.get(next(iter(places))[0])
        if site is None:
            return False
        fields = [field for field in site.all_fields if (site.name, field.name) in places]
        names = tuple(field.name for field in fields)
        if not fields or any(set(key) <= set(names) for key in site.unique_keys):
            return False
        return self.is_unique(Terms(site.name, tuple(field.ref for field in fields), names))

    @cached_property
    def can_join_both_ways(self) -> bool:
        """Whether a RIGHT or FULL JOIN is quick enough to try, and to hand to the user as a mend."""
        survey = self._tester.survey
        if not survey.dialect.full_joins_need_index:
            return True
        for site in self.sites.values():
            indexes = [*site.unique_keys, *(index.columns for index in survey.schema.indexes_on(site.name))]
            indexed = {columns[0] for columns in indexes if columns}
            for match in self.matches(site):
                pairs = site.rows * self.sites[match.other.table].rows
                if pairs > _MOST_PAIRS and indexed.isdisjoint(match.own.columns):
                    return False
        return True

    def single_rows(self, site: Site) -> list[Rows]:
        """A few rows, the likeliest to be judged first: the newest that meets the probe's conditions."""
        if site.name not in self._single_rows:
            filters = [terms.sql[0] for terms in self.layout.filters if terms.table == site.name]
            looked_at = self._looked_at(site, filters)
            positions = [
                self._position(site, looked_at),
                # Where no row meets two conditions, it is not known which of them picks rows and which judges them.
                self._position(site, self._looked_at(site, filters[::-1])) if len(filters) > 1 else None,
                self._position(site, looked_at, oldest=True),
                0,
                self._position(site, looked_at, skip=2),
                site.rows // 2,
            ]
            for field in filter(has_blanks, self.fields(site)):
                positions.append(self._position(site, f"{field.text} = ''"))
            known = dict.fromkeys(position for position in positions if position is not None)
            self._single_rows[site.name] = [self._row_at(site, position) for position in known]
        return self._single_rows[site.name]

    def groups(self, row: Rows) -> Iterator[tuple[Terms, Rows]]:
        """The rows that the probe takes together with this one, for each key by which it does so."""
        for key in self.layout.groups:
            if key.table == row.site.name and (rows := self._sharing(row, key, key)).count > 1:
                yield key, Rows(row.site, rows.where, f"all rows of one {listed(key.columns)}", rows.count)

    def partners(self, rows: Rows, match: Match) -> Rows:
        return self._sharing(rows, match.own, match.other)

    def shares(self, site: Site) -> list[Rows]:
        """More and more of the newest rows, and at last all."""
        table, dialect = site.table, site.dialect
        newest = table.sorted_keys(descending=True)
        shares = []
        for count in dict.fromkeys((3, site.rows // 10, site.rows // 3)):
            if 1 < count < site.rows:
                where = dialect.these_rows(table.row_value, dialect.first_rows(newest, count))
                shares.append(Rows(site, where, f"the newest {count:,} rows", count))
        return [*shares, every_row(site)]

    def row_before(self, row: Rows, order: Terms) -> Rows | None:
        """The row that comes before this one in a window's order."""
        table = row.site.table
        numbered = f"row_number() OVER (ORDER BY {table.key_terms(descending=True)}) - 1 AS place"
        keys = ", ".join(f"{term} AS key_{at}" for at, term in enumerate(order.sql))
        sorted_by = ", ".join(f"key_{at}" for at in range(len(order.sql)))
        rows = f"SELECT {numbered}, {keys}, {row.where} AS chosen FROM {table.ref}"
        pairs = f"SELECT chosen, lag(place) OVER (ORDER BY {sorted_by}) AS earlier FROM ({rows}) AS numbered"
        position = self._number(f"SELECT earlier FROM ({pairs}) AS pairs WHERE chosen")
        return None if position is None else self._row_at(row.site, position)

    def anchored(self, script: Script) -> Script:
        """The same damage, with each row counted back among those that the probe looks at.

        Counted among all rows, a stored witness would soon land on a new row that the probe leaves out.
        """
        for old, site in self._counted_back.items():
            if any(old in damage.rows.where for damage in script):
                # A later step must find the row again, so no condition may be about what an earlier one changes.
                changed = {name for damage in script[:-1] if damage.site is site for name in damage.columns}
                new = self._among_looked_at(site, old, changed)
                rows = (replace(damage.rows, where=damage.rows.where.replace(old, new)) for damage in script)
                script = tuple(replace(damage, rows=each) for damage, each in zip(script, rows, strict=True))
        return script

    def _among_looked_at(self, site: Site, row: str, changed: set[str]) -> str:
        """Another condition for the same row, which counts only the rows that meet the same filters."""
        table, dialect = site.table, site.dialect
        own = (each for each in self.layout.filters if each.table == site.name)
        steady = [each.sql[0] for each in own if changed.isdisjoint(each.columns)]
        met = [each for each in steady if self._number(f"SELECT count(*) FROM {table.ref} WHERE {all_of(row, each)}")]
        if not met:
            return row
        newer = all_of(*met, f"{table.row_value} > (SELECT {table.key_terms()} FROM {table.ref} WHERE {row})")
        position = self._number(f"SELECT count(*) FROM {table.ref} WHERE {newer}") or 0
        meeting = table.sorted_keys(all_of(*met), descending=True)
        return dialect.these_rows(table.row_value, dialect.first_rows(meeting, 1, position))

    def _looked_at(self, site: Site, filters: Sequence[str]) -> str:
        """As many of the probe's conditions as some row meets. Those that only a bad row meets fall away."""
        conditions = []
        for match in self.matches(site):
            partners = f"SELECT {', '.join(match.other.sql)} FROM {self.sites[match.other.table].table.ref}"
            conditions.append(site.dialect.these_rows(_row_value(match.own), partners))
        conditions += filters
        conditions += [field.has_value for field in self.fields(site) if field.has_value]
        met = ""
        for condition in conditions:
            both = all_of(met, condition)
            if self._number(site.dialect.first_rows(f"SELECT 1 FROM {site.table.ref} WHERE {both}", 1)):
                met = both
        return met

    def _position(self, site: Site, condition: str, *, oldest: bool = False, skip: int = 0) -> int | None:
        """How many rows are newer than the newest, or the oldest, that meets the condition.

        A position still names the same row once its values are damaged, which the condition would not.
        """
        table = site.table
        meeting = table.sorted_keys(condition, descending=not oldest)
        row = site.dialect.first_rows(meeting, 1, skip)
        return self._number(f"SELECT count(*) FROM {table.ref} WHERE {table.row_value} > ({row})")

    def _row_at(self, site: Site, position: int) -> Rows:
        table, dialect = site.table, site.dialect
        # The oldest row is named from its own end, so that it stays the oldest when rows arrive.
        is_oldest = position == site.rows - 1
        rows = table.sorted_keys(descending=not is_oldest)
        row = dialect.first_rows(rows, 1, 0 if is_oldest else position)
        where = dialect.these_rows(table.row_value, row)
        if not is_oldest:
            self._counted_back[where] = site
        return Rows(site, where, "one row")

    def _sharing(self, rows: Rows, own: Terms, other: Terms) -> Rows:
        """The rows in which `other` has the value that `own` has in these rows."""
        site = self.sites[other.table]
        keys = f"SELECT {', '.join(own.sql)} FROM {rows.site.table.ref}{where_clause(rows.where)}"
        where = site.dialect.these_rows(_row_value(other), keys)
        count = self._number(f"SELECT count(*) FROM {site.table.ref} WHERE {where}") or 0
        return Rows(site, where, "its partner" if count == 1 else "its partners", count)

    def _number(self, query: str) -> int | None:
        row = self._row(query)
        return row[0] if row and isinstance(row[0], int) else None

    def _row(self, query: str) -> engines.Row:
        """The query's first row on the baseline. Empty if it has none, or is refused."""
        (reply,) = self._tester.sandbox.ask([engines.Query(query, 1)])
        return tuple(reply.rows[0]) if isinstance(reply, engines.Rows) and reply.rows else ()


def every_row(site: Site) -> Rows:
    return Rows(site, "", "all rows", site.rows)


def _row_value(terms: Terms) -> str:
    return terms.sql[0] if len(terms.sql) == 1 else f"({', '.join(terms.sql)})"
