"""Rules that relate one table to another. In their conditions the rule's own table is `this`, and the other `other`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY, WEEK
from hypothesis_ddl.rules.base import Duration, InvalidKey, Names, Rule
from hypothesis_ddl.rules.rows import Flaw, RowRule, enclosed
from hypothesis_ddl.rules.timeline import Timeline, check_unit


def _check_keys(own: Names, keys: Names) -> None:
    if len(own) != len(keys):
        raise InvalidKey("keys", f"`keys` needs {len(own)} columns of the other table, one for each of this one's.")


@dataclass(frozen=True, kw_only=True)
class _Linked(RowRule):
    columns: Names
    other: str
    keys: Names
    """The other table's columns that `columns` point at."""

    @property
    def tables(self) -> Names:
        return self.table, self.other

    def check(self) -> None:
        super().check()
        _check_keys(self.columns, self.keys)

    def joined(self, dialect: Dialect, join: str, other: str, keys: Names) -> str:
        own = [f"this.{dialect.identifier(column)}" for column in self.columns]
        same = " AND ".join(dialect.points_at(column, f"other.{key}") for key, column in zip(keys, own, strict=True))
        rows = self.chosen(dialect, "this.", *(f"{column} IS NOT NULL" for column in own))
        return f"{dialect.table_ref(self.table)} AS this {join} {other} AS other ON {same}{rows}"


@dataclass(frozen=True, kw_only=True)
class FoundIn(_Linked):
    """Each row has a partner in the other table: a child its parent, or a parent some child. NULL passes."""

    kind = "found-in"

    @property
    def sentence(self) -> str:
        which = "a usual" if self.tolerance else "nearly each" if self.strays else "each"
        return f"{which} {self.table}.{', '.join(self.columns)} is in {self.other}.{', '.join(self.keys)}"

    def source(self, dialect: Dialect) -> str:
        names = tuple(f"_key_{at}" for at in range(len(self.keys)))
        # A bare name that the other table lacks could be taken for a column of this one, and so match every row.
        keys = (f"_other.{dialect.identifier(key)} AS {name}" for key, name in zip(self.keys, names, strict=True))
        partners = f"(SELECT DISTINCT {', '.join(keys)} FROM {dialect.table_ref(self.other)} AS _other)"
        return self.joined(dialect, "LEFT JOIN", partners, names)

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        words = f"{', '.join(self.columns)} is not in {self.other}"
        yield Flaw("other._key_0 IS NULL", words, f"this.{dialect.identifier(self.columns[0])}")


@dataclass(frozen=True, kw_only=True)
class Agrees(_Linked):
    """A condition is true of each row together with its partner in the other table. NULL passes."""

    kind = "agrees"
    holds: str
    means: str = ""
    """The condition in words, where its SQL is hard to read."""

    @property
    def sentence(self) -> str:
        return f"{self.table} agrees with {self.other}: {self.means or self.holds}"

    def source(self, dialect: Dialect) -> str:
        return self.joined(dialect, "JOIN", dialect.table_ref(self.other), tuple(map(dialect.identifier, self.keys)))

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        name = (
            f"{dialect.literal(self.columns[0] + ' ')} || {dialect.text(f'this.{dialect.identifier(self.columns[0])}')}"
        )
        yield Flaw(f"NOT {enclosed(self.holds)}", f"`{self.means or self.holds}` is false", name)


@dataclass(frozen=True, kw_only=True)
class Total(Rule):
    """A counter or total equals an aggregate of the other table's rows.

    With `clock` the table is a daily roll-up. Then the complete days in `last` are compared, and no group may be
    missing.
    """

    kind = "total"
    column: str
    equals: str
    """An aggregate, such as `count(*)` or `sum(price)`."""
    other: str
    by: Names = ()
    keys: Names = ()
    """The other table's columns that match `by`."""
    plus: str = ""
    """What the row's own columns add to the aggregate, such as `shipping - discount`."""
    margin: float = 0.011
    """What rounding may account for."""
    clock: str = ""
    unit: str = ""
    other_clock: str = ""
    other_unit: str = ""
    last: Duration = WEEK

    @property
    def sentence(self) -> str:
        return f"{self.table}.{self.column} is the {self.equals} of {self.other}" + f", plus {self.plus}" * bool(
            self.plus
        )

    @property
    def tables(self) -> Names:
        return self.table, self.other

    def check(self) -> None:
        _check_keys(self.by, self.keys)
        check_unit("unit", self.unit)
        check_unit("other_unit", self.other_unit)
        if bool(self.clock) != bool(self.other_clock) or not (self.by or self.clock):
            raise InvalidKey("rule", "Say how the rows match: by `by` and `keys`, or by `clock` and `other_clock`.")

    def sql(self, dialect: Dialect) -> str:
        own, theirs = [dialect.identifier(column) for column in self.by], [dialect.identifier(key) for key in self.keys]
        names = [f"key_{at}" for at in range(len(own))]
        shown = [f"coalesce({dialect.text(name)}, 'NULL')" for name in names]
        own_rows, their_rows, head = dialect.table_ref(self.table), dialect.table_ref(self.other), "WITH "
        compared, unreadable = "HAVING max(here) = 1", []
        if self.clock:
            here, there = (Timeline(dialect, *each) for each in self._clocks())
            last = f"CASE WHEN newest < {here.batch_at(dialect.now)} THEN newest ELSE newest - 1 END"
            head += f"_days AS (SELECT {last} AS day FROM (SELECT {here.batch_at(here.newest)} AS newest) AS _last),\n"
            first = f"(SELECT (day + 1) * {DAY} - {self.last} FROM _days)"
            days = f"{dialect.whole_part(f'{first} + {DAY - 1}', DAY)} AND (SELECT day FROM _days)"
            own_rows, their_rows = (
                f"{rows} WHERE {each.since(f'{first} - {DAY}')} AND {each.batch} BETWEEN {days}"
                for rows, each in ((own_rows, here), (their_rows, there))
            )
            own, theirs, names = [here.batch, *own], [there.batch, *theirs], ["day", *names]
            shown, compared = [here.shown("day"), *shown], ""
            unreadable = [here.unreadable("(SELECT day FROM _days) IS NULL")]
        keys, positions = ", ".join(names), ", ".join(str(at + 1) for at in range(len(names)))
        kept = dialect.identifier(self.column) + f" - {enclosed(self.plus)}" * bool(self.plus)
        both = (
            f"_both({keys}, here, kept, due) AS (\n"
            f"  SELECT {', '.join(own)}, 1, {kept}, 0 FROM {own_rows}\n"
            f"  UNION ALL SELECT {', '.join(theirs)}, 0, 0, {enclosed(self.equals)}"
            f" FROM {their_rows} GROUP BY {positions})"
        )
        sums = f"SELECT {keys}, coalesce(sum(kept), 0) AS kept, coalesce(sum(due), 0) AS due FROM _both"
        close = f"abs(kept - due) <= {self.margin} + abs(due) / 1e9"
        adrift = f"NOT ({dialect.is_finite('kept')} AND {dialect.is_finite('due')} AND {close})"
        bad = f"SELECT *, count(*) OVER () AS bad FROM ({sums} GROUP BY {keys} {compared}) AS _sums WHERE {adrift}"
        own_side = f"{self.column}, less {self.plus}," if self.plus else self.column
        template = (
            f"{own_side} is {slot('kept')} for the key {slot('name')}, but {self.equals} of {self.other} is"
            f" {slot('due')}; keys that differ: {slot('bad')}"
        )
        text = dialect.sentence(template, kept="kept", due="due", bad="bad", name=" || ', ' || ".join(shown))
        one_problem = f"SELECT {text} AS problem\nFROM ({bad}) AS _adrift ORDER BY {keys} LIMIT 1"
        return f"{head}{both}\n{dialect.union_all([f'SELECT problem FROM ({one_problem}) AS _first', *unreadable])}"

    def _clocks(self) -> tuple[tuple[str, str, str], ...]:
        return (self.table, self.clock, self.unit), (self.other, self.other_clock, self.other_unit)
