"""The seed for a baseline: it fills the groups of a plan, one after the other, and writes their rows as SQL."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gameable._engines.base import Obstacle, Refusal, Sandbox
from gameable._model.errors import InputError, Problem, listed, nearest, shown
from gameable._seed import proof, times
from gameable._seed.maker import Judge, ParentKeys, RowMaker, insert_triggers
from gameable._seed.plan import ParentLink, SeedPlan, TableGroup
from gameable._seed.plausible import vector_pattern
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Schema, Storage, Table
from hypothesis_ddl.valid_rows.domains import ValueKind
from hypothesis_ddl.valid_rows.values import Cell, Row


@dataclass(frozen=True)
class Seeded:
    sql: str
    """Proven in the sandbox, also where there are problems. Empty if no table needs rows."""
    problems: tuple[Problem, ...] = ()


def seed_script(sandbox: Sandbox, *, random_seed: int = 0, rows: int = 30, tables: Collection[str] = ()) -> Seeded:
    """Rows for the empty tables; with `tables`, for those and the empty ones that they depend on.

    Raises InputError for a name that is no table, and CouldNotVerify where the sandbox has trouble.
    """
    schema = sandbox.schema()
    asked = [_named(schema, name) for name in tables]
    fillable = [table for table in schema.tables if table.storage is not Storage.VIRTUAL and not table.partition_of]
    empty = proof.empty_tables(sandbox, schema, fillable)
    plan = SeedPlan(schema, empty, asked or [name for name in empty if not is_bookkeeping(name)])
    warnings = tuple(_left_out(schema, asked, empty))
    # Migrations fill a materialized view while its tables are empty.
    refreshes = "".join(f"{statement};\n" for statement in dialect_named(schema.dialect).refresh_views(schema))
    for careful in (False, True):
        seeder = _Seeder(sandbox, plan, random_seed, rows, careful=careful)
        sql = seeder.sql and seeder.sql + refreshes
        refusal = proof.objection(sandbox, plan, sql, seeder.expected, fresh=True) if sql else None
        if refusal is None:
            return Seeded(sql, (*seeder.problems, *warnings))
        reason = refusal.reason
    problem = Problem(f"Each table takes its rows, but not all at once ({reason}).", "Name the tables to seed.")
    return Seeded("", (problem, *warnings))


def _named(schema: Schema, name: str) -> str:
    known = {table.name.lower(): table.name for table in schema.tables}
    if found := name if schema.table(name) else known.get(name.lower()):
        return found
    close = nearest(name, known)
    tables = listed(list(known.values()))
    advice = f"Did you mean `{known[close]}`?" if close else f"The tables are {tables}." if known else "It has none."
    raise InputError(Problem(f"The baseline has no table {shown(name)}.", advice))


def _left_out(schema: Schema, asked: Collection[str], empty: Collection[str]) -> Iterator[Problem]:
    for table in schema.tables:
        if table.storage is Storage.VIRTUAL and (not asked or table.name in asked):
            yield Problem(f"{table.name} is left out: its virtual table module is not known.", warning=not asked)
        elif table.name in asked and table.partition_of:
            yield Problem(f"{table.name} is a partition.", f"Name {table.partition_of} instead.")
        elif table.name in asked and table.name not in empty:
            yield Problem(f"{table.name} has rows already, and gets no more.", warning=True)
    if asked:
        return
    for other in schema.opaque:
        if other.kind == "TABLE":
            yield Problem(f"{other.name} is left out: {other.reason}.", warning=True)


Made = dict[str, list[Row]]
_ROUNDS = 4
_MOST_JUDGED = 200
"""Each row is tried together with all before it, so the cost grows with the square."""
_BY_HAND = "Write its rows by hand."


class _Seeder:
    """Seeds a plan. It asks the sandbox only about tables whose rules it cannot evaluate, or about all if `careful`."""

    def __init__(self, sandbox: Sandbox, plan: SeedPlan, random_seed: int, rows: int, *, careful: bool) -> None:
        self._sandbox, self._plan, self._random_seed, self._rows = sandbox, plan, random_seed, rows
        self._careful = careful
        self._dialect = dialect_named(plan.schema.dialect)
        self._scripts: dict[str, str] = {}
        self._known: Made = {}
        """The rows of the tables that hold just what was written."""
        self._objection: Refusal | None = None
        """The first that the database had to the rows of the current group."""
        self.expected: list[tuple[Table, int]] = []
        self.problems: list[Problem] = []
        for group in plan.groups:
            self._seed(group)

    @property
    def sql(self) -> str:
        return "\n".join(self._scripts.values())

    def _seed(self, group: TableGroup) -> None:
        before = "".join(script for name, script in self._scripts.items() if name in group.needs)
        tables, first = group.tables, group.tables[0]
        self._objection = None
        if len(tables) == 1 and first.name in self._plan.fed and self._is_fed(first, before):
            self.expected.append((first, 1))
            return
        source = self._plan.schema.table(self._plan.sources.get(first.name, ""))
        search = self._dialect.text_search if first.storage is Storage.SEARCH else None
        if search and (statement := search.fill(first, source)):
            self._index(first, before, f"{statement}\n")
            return
        makers = [RowMaker(self._plan, table, self._random_seed) for table in tables]
        names = {table.name for table in tables}
        parent_keys = {
            link: self._parent_keys(link, before)
            for maker in makers
            for link in maker.links
            if link.parent not in names
        }
        made = self._make(makers, parent_keys)
        offered = made[first.name]
        doubtful = self._careful or len(makers) > 1 or makers[0].doubtful or not offered
        if doubtful and not self._sound(makers, made, before):
            made = self._mend(makers, parent_keys, before)
            if (refusal := self._objection) and 0 < (count := len(made[first.name])) < len(offered):
                message = f"{first.name} gets only {count} rows: the database refused others ({refusal.reason})."
                self.problems.append(Problem(message, warning=True))
        if not all(made.values()):
            self.problems += (self._problem(maker, parent_keys) for maker in makers)
            return
        self._scripts[first.name] = self._script(makers, made)
        self.expected += ((table, len(made[table.name])) for table in tables)
        self._known |= {} if doubtful else made

    def _is_fed(self, table: Table, before: str) -> bool:
        return bool(before) and not proof.empty_tables(self._sandbox, self._plan.schema, [table], before)

    def _index(self, table: Table, before: str, script: str) -> None:
        if refusal := proof.objection(self._sandbox, self._plan, before + script, [(table, 1)]):
            source = table.content or self._plan.sources[table.name]
            reason = f"its source {source} has none" if refusal == proof.rows_skipped(table) else refusal.reason
            self.problems.append(Problem(f"{table.name} gets no rows: {reason}.", _BY_HAND))
        else:
            self._scripts[table.name] = script
            self.expected.append((table, 1))

    def _parent_keys(self, link: ParentLink, before: str) -> Sequence[tuple[Cell, ...]]:
        parent = self._plan.schema.table(link.parent)
        if parent is None or len(link.columns) != len(link.parent_columns):
            return ()
        if not link.mirror and (keys := _keys(self._known.get(link.parent, ()), link)):
            return keys
        return proof.parent_keys(self._sandbox, parent, link, before, self._rows)

    def _make(
        self, makers: Sequence[RowMaker], parent_keys: ParentKeys, judge: Judge | None = None, attempt: int = 0
    ) -> Made:
        """The rows of a group. Where tables point at each other, they are made again until their keys settle."""
        made: Made = {}
        count = min(self._rows, _MOST_JUDGED) if judge else self._rows
        inner = [link for maker in makers for link in maker.links if link not in parent_keys]
        for turn in range(_ROUNDS if inner else 1):
            earlier = dict(made)
            for maker in makers:
                known = {link: _keys(made[link.parent], link) for link in inner if link.parent in made}
                judging = judge if turn or not inner else None
                made[maker.table.name] = maker.make(count, {**parent_keys, **known}, judging, attempt)
            if turn and all(_keys(made[link.parent], link) == _keys(earlier[link.parent], link) for link in inner):
                break
        return made

    def _mend(self, makers: Sequence[RowMaker], parent_keys: ParentKeys, before: str) -> Made:
        """Rows that the database accepts, or none. It judges a table row by row, and a cycle as a whole."""
        if len(makers) == 1:
            name = makers[0].table.name
            tries = iter(
                [self._make(makers, parent_keys, lambda rows: self._sound(makers, {name: list(rows)}, before))]
            )
        else:
            tries = (self._make(makers, parent_keys, attempt=attempt) for attempt in range(1, _ROUNDS))
        nothing: Made = {maker.table.name: [] for maker in makers}
        return next((made for made in tries if self._sound(makers, made, before)), nothing)

    def _sound(self, makers: Sequence[RowMaker], made: Made, before: str) -> bool:
        if not all(made.values()):
            return False
        expected = [(maker.table, len(made[maker.table.name])) for maker in makers]
        refusal = proof.objection(self._sandbox, self._plan, before + self._script(makers, made), expected)
        self._objection = self._objection or refusal
        return refusal is None

    def _script(self, makers: Sequence[RowMaker], made: Mapping[str, Sequence[Row]]) -> str:
        inserts = [insert for maker in makers for insert in _inserts(maker, made[maker.table.name])]
        after = [statement for maker in makers for statement in self._dialect.after_insert(maker.table)]
        if len(makers) > 1:
            inserts = [self._dialect.together(inserts).removesuffix(";")]
        return "".join(f"{statement};\n" for statement in (*inserts, *after))

    def _problem(self, maker: RowMaker, parent_keys: ParentKeys) -> Problem:
        """Why a table gets no rows."""
        name, refusal = maker.table.name, self._objection or Refusal("")
        reason = " ".join(refusal.reason.split()).rstrip(".")
        for link in maker.links:
            needed = link.mirror or (link.declared and not any(maker.nullable(column) for column in link.columns))
            if needed and link in parent_keys and not parent_keys[link]:
                return Problem(f"{name} gets no rows, because {link.parent} has none.")
        triggers = insert_triggers(self._plan.schema, maker.table)
        blamed = [
            trigger for trigger in triggers if refusal.raised and refusal.raised.replace("'", "''") in trigger.sql
        ]
        if not blamed and refusal.obstacle in (None, Obstacle.TRIGGER, Obstacle.FUNCTION):
            blamed = [trigger for trigger in triggers if trigger.raises] or triggers
        culprit = f"the trigger {' or '.join(trigger.name for trigger in blamed)}" if blamed else "the database"
        return Problem(f"{name} gets no rows: {culprit} refused all that were tried ({reason}).", _BY_HAND)


def _keys(rows: Sequence[Row], link: ParentLink) -> list[tuple[Cell, ...]]:
    keys = (tuple(row.get(name) for name in link.parent_columns) for row in rows)
    return [key for key in keys if None not in key]


def _inserts(maker: RowMaker, rows: Sequence[Row]) -> list[str]:
    """The INSERTs, without semicolons. One holds all rows, so that `now` stands still and rows may refer to others."""
    table, dialect = maker.table, maker.limits.dialect
    # A column of an unknown type is left to its default.
    columns = [domain.column for domain in maker.domains.values() if domain.kind is not ValueKind.UNKNOWN]
    if not columns:
        return [f"INSERT INTO {table.ref} DEFAULT VALUES" for _ in rows]
    head = f"{dialect.insert_into(table, columns)} VALUES"
    lines = [
        f"({', '.join(_cell(maker, column.name, row, nth, len(rows)) for column in columns)})"
        for nth, row in enumerate(rows)
    ]
    if table.storage is Storage.VECTOR:
        # In a list of several rows, a value forgets that it is a bit or int8 vector.
        return [f"{head} {line}" for line in lines]
    return [f"{head}\n  " + ",\n  ".join(lines)] if lines else []


def _cell(maker: RowMaker, name: str, row: Row, nth: int, count: int) -> str:
    domain, dialect, value = maker.domains[name], maker.limits.dialect, row[name]
    if value is not None and (vector := maker.vectors.get(name)):
        run = vector_pattern(vector, maker.random_seed, nth)
        if domain.kind in (ValueKind.TEXT, ValueKind.JSON) or not (domain.column.vector or dialect.blob_vectors):
            return dialect.literal(f"[{','.join(f'{number:.5f}' for number in run * (vector.width // len(run)))}]")
        return dialect.repeated_vector(domain.column, vector, run)
    moment = None if name in maker.fixed else times.relative(domain, value, dialect, count)
    return moment or dialect.literal(value)
