"""Compares the schema before a migration with that after it, by meaning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from gameable._model.results import Verdict, slug
from gameable._rehearse.intent import Intent, bare_name
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Schema, Table


@dataclass(frozen=True)
class Consequence:
    """One thing that a migration does."""

    verdict: Verdict
    kind: str
    table: str
    object: str
    sentence: str
    detail: str = ""
    """Part of the id, where one object can have several effects of one kind."""

    @property
    def id(self) -> str:
        return slug(f"{self.verdict} {self.kind} {self.object} {self.detail}")


@dataclass(frozen=True)
class TablePair:
    """A table before and after, with the new column for each old one that is left."""

    old: Table
    new: Table
    columns: Mapping[str, Column]


def effect(asked: bool, kind: str, table: str, object: str, sentence: str, detail: str = "") -> Consequence:
    """A consequence that is intended if the migration `asked` for it, and else lost."""
    return Consequence(Verdict.INTENDED if asked else Verdict.LOST, kind, table, object, sentence, detail)


def pair_tables(before: Schema, after: Schema, intent: Intent) -> dict[str, TablePair]:
    """Each table that is left, by its old name. A table that is dropped and made anew without a copy is gone."""
    exact, loose, pairs = {t.name: t for t in after.tables}, {bare_name(t.name): t for t in after.tables}, {}
    for old in before.tables:
        same, moved = exact.get(old.name) or loose.get(bare_name(old.name)), intent.table_after(old.name)
        copied = intent.asks("copy", old.name)
        new = same if moved == bare_name(old.name) or (same and copied) else loose.get(moved)
        if new is None or is_bookkeeping(old.name) or (intent.asks("drop table", old.name) and not copied):
            continue
        named = {column.name.lower(): column for column in new.columns}
        found = {
            column.name: named.get(intent.column_after(old.name, column.name))
            or named.get(intent.copied_as.get((bare_name(old.name), column.name.lower()), ""))
            for column in old.columns
            if not intent.asks("drop column", old.name, column.name)
        }
        pairs[old.name] = TablePair(old, new, {name: column for name, column in found.items() if column})
    return pairs


class SchemaComparison:
    """Finds what a migration does to tables, columns, constraints, indexes, triggers and views."""

    def __init__(self, before: Schema, after: Schema, intent: Intent) -> None:
        self._before, self.after, self._intent = before, after, intent
        self._dialect = dialect_named(before.dialect)
        self.pairs = pair_tables(before, after, intent)

    def effects(self) -> Iterator[Consequence]:
        intent = self._intent
        for old in (table for table in self._before.tables if not is_bookkeeping(table.name)):
            if pair := self.pairs.get(old.name):
                yield from self._table(pair)
            else:
                parents = (old.name, old.partition_of or old.name)
                asked = any(intent.asks("drop table", name) for name in parents) or not intent.known
                asked = asked or intent.asks("drop", "", old.name.partition(".")[0])
                yield effect(asked, "table", old.name, old.name, f"The table {old.name} is gone.")
        kept = {pair.new.name for pair in self.pairs.values()}
        for new in (table for table in self.after.tables if table.name not in kept and not is_bookkeeping(table.name)):
            yield effect(True, "new-table", new.name, new.name, f"The table {new.name} is new.")
        views = {view.name for view in self.after.views}
        for view in (each for each in self._before.views if each.name not in views):
            yield effect(
                intent.asks("drop", "", bare_name(view.name)),
                "view",
                view.name,
                view.name,
                f"The view {view.name} is gone.",
            )
        for kind, olds, news in (
            ("index", self._before.indexes, self.after.indexes),
            ("trigger", self._before.triggers, self.after.triggers),
            ("view", self._before.views, self.after.views),
        ):
            for name in sorted({each.name for each in news} - {each.name for each in olds}):
                yield effect(True, f"new-{kind}", "", name, f"The {kind} {name} is new.")

    def _table(self, pair: TablePair) -> Iterator[Consequence]:
        old, new, name = pair.old, pair.new, pair.old.name
        if old.name != new.name:
            yield effect(True, "rename", name, name, f"The table {name} is now {new.name}.")
        for column in old.columns:
            yield from self._column(pair, column)
        for column in (each for each in new.columns if each not in pair.columns.values()):
            yield effect(True, "new-column", name, f"{name}.{column.name}", f"The column {name}.{column.name} is new.")
        if old.strict and not new.strict:
            yield effect(False, "strict", name, name, f"{name} is no longer STRICT.")
        yield from self._constraints(pair)
        yield from self._indexes(pair)
        triggers = {bare_name(trigger.name) for trigger in self.after.triggers_on(new.name)}
        for trigger in (each for each in self._before.triggers_on(name) if bare_name(each.name) not in triggers):
            asked = self._intent.asks("drop", "", bare_name(trigger.name))
            yield effect(asked, "trigger", name, trigger.name, f"The trigger {trigger.name} on {name} is gone.")

    def _column(self, pair: TablePair, old: Column) -> Iterator[Consequence]:
        table, new, intent = pair.old.name, pair.columns.get(old.name), self._intent
        place = f"{table}.{old.name}"

        def asks(*verbs: str) -> bool:
            return any(intent.asks(verb, table, old.name) for verb in verbs)

        if new is None:
            yield effect(
                asks("drop column") or not intent.known, "column", table, place, f"The column {place} is gone."
            )
            return
        if old.name.lower() != new.name.lower():
            yield effect(True, "rename", table, place, f"The column {place} is now {new.name}.")
        if self._tokens(old.type) != self._tokens(new.type) and (asks("retype") or old.family != new.family):
            yield effect(True, "type", table, place, f"The type of {place} goes from {old.type} to {new.type}.")
        if old.collation and old.collation.lower() != (new.collation or "").lower():
            asked = asks("recollate") or bool(new.collation)
            yield effect(asked, "collation", table, place, f"{place} no longer has COLLATE {old.collation}.")
        if old.default is not None and old.default.upper() != "NULL" and new.default is None and not new.serial:
            yield effect(
                asks("drop default"), "default", table, place, f"{place} no longer has the DEFAULT {old.default}."
            )
        elif (old.autoincrement and not new.autoincrement) or (old.serial and not new.serial):
            what = (
                "AUTOINCREMENT, so an id can be handed out twice"
                if new.serial
                else "its ids handed out by the database"
            )
            yield effect(
                asks("drop identity", "drop default", "drop serial"),
                "autoincrement",
                table,
                place,
                f"{place} no longer has {what}.",
            )
        if old.generated and not new.generated:
            yield effect(asks("drop expression"), "formula", table, place, f"{place} is no longer computed.")

    def _constraints(self, pair: TablePair) -> Iterator[Consequence]:
        old, new, intent = pair.old, pair.new, self._intent
        dropped = intent.named("drop constraint", old.name)
        # Alembic can drop a constraint without a name by giving it one.
        nameless = dropped - {(each.name or "").lower() for each in old.constraints}
        matched = set()
        for rule in old.constraints:
            if any(name not in pair.columns for name in rule.columns) or (
                rule.parent and rule.parent not in self.pairs
            ):
                continue
            columns = tuple(pair.columns[name].name for name in rule.columns)
            twins = [each for each in new.constraints if self._same(pair, rule, columns, each)]
            matched.update(twins)
            asked = (rule.name or "").lower() in dropped or (
                bool(nameless) and intent.asks("drop any", old.name, rule.kind)
            )
            place = f"{old.name}.{rule.columns[0]}" if len(rule.columns) == 1 else old.name
            kind, detail = rule.kind.lower(), "" if len(rule.columns) == 1 else " ".join(rule.columns)
            if twins and (lost := min(([a for a in rule.actions if a not in twin.actions] for twin in twins), key=len)):
                sentence = f"The foreign key of {place} no longer has {' '.join(lost)}."
                yield effect(
                    asked or any(len(twin.actions) >= len(rule.actions) for twin in twins),
                    "action",
                    old.name,
                    place,
                    sentence,
                    detail,
                )
            elif not twins and not self._implied(rule, columns, new):
                if rule.kind is ConstraintKind.NOT_NULL:
                    asked = asked or intent.asks("drop not null", old.name, rule.columns[0])
                elif rule.kind is ConstraintKind.CHECK:
                    # One that is written anew, or that came with a type which was changed, is not lost.
                    rewritten = sum(c.columns == columns for c in new.checks) >= sum(
                        c.columns == rule.columns for c in old.checks
                    )
                    asked = (
                        asked or rewritten or any(intent.asks("retype enum", old.name, name) for name in rule.columns)
                    )
                yield effect(asked, kind, old.name, place, f"{old.name} no longer has {_as_ddl(rule)}.", detail)
        for rule in (each for each in new.constraints if each not in matched):
            if all(new.column(name) in pair.columns.values() for name in rule.columns) and not self._implied(
                rule, rule.columns, old
            ):
                yield effect(
                    True,
                    f"new-{rule.kind}",
                    old.name,
                    old.name,
                    f"{new.name} gains {_as_ddl(rule)}.",
                    " ".join(rule.columns),
                )

    def _same(self, pair: TablePair, old: Constraint, columns: tuple[str, ...], new: Constraint) -> bool:
        if old.kind is not new.kind or set(columns) != set(new.columns):
            return False
        if old.kind is ConstraintKind.FOREIGN_KEY:
            return bare_name(self.pairs[old.parent].new.name) == bare_name(new.parent)
        return self._tokens(old.expression, pair) == self._tokens(new.expression)

    def _implied(self, rule: Constraint, columns: tuple[str, ...], table: Table) -> bool:
        """Whether a key or a unique index of the table says the same."""
        if rule.kind is ConstraintKind.NOT_NULL:
            return any(column.serial and (column.name,) == columns == table.primary_key for column in table.columns)
        schema = self.after if table in self.after.tables else self._before
        indexes = (index for index in schema.indexes_on(table.name) if index.unique and not index.where)
        keys = [*(key.columns for key in table.unique_keys), *(index.columns for index in indexes)]
        return rule.kind is ConstraintKind.UNIQUE and any(set(key) == set(columns) for key in keys)

    def _indexes(self, pair: TablePair) -> Iterator[Consequence]:
        def meaning(index: Index, renamed: TablePair | None = None) -> object:
            terms = [[word for word in self._tokens(term, renamed) if word != "asc"] for term in index.terms]
            return terms, index.unique, self._tokens(index.where or "", renamed), index.method

        news = self.after.indexes_on(pair.new.name)
        for index in self._before.indexes_on(pair.old.name):
            if any(meaning(index, pair) == meaning(new) for new in news):
                continue
            gone = any(name not in pair.columns for name in index.columns)
            asked = gone or self._intent.asks("drop", "", bare_name(index.name))
            twin = next((new for new in news if new.name == index.name), None)
            # A change of type rewrites the casts in an index's expressions.
            if (
                twin
                and any(self._intent.asks("retype", pair.old.name, name) for name in pair.columns)
                and twin.unique == index.unique
                and bool(twin.where) == bool(index.where)
            ):
                continue
            fate = f"is now `{' '.join(twin.sql.split())}`" if twin else "is gone"
            yield effect(
                asked,
                "index",
                pair.old.name,
                index.name,
                f"The {'unique ' * index.unique}index {index.name} on {pair.old.name} {fate}.",
            )

    def _tokens(self, sql: str, renamed: TablePair | None = None) -> list[str]:
        """The tokens of some DDL without quotes, brackets and letter case, and with the columns' new names."""
        names = {old.lower(): new.name.lower() for old, new in renamed.columns.items()} if renamed else {}
        tokens: Iterable[str] = (
            t.value.lower() for each in self._dialect.statements(sql) for t in each.tokens if t.key not in ("(", ")")
        )
        return [names.get(word, word) for word in tokens]


def _as_ddl(rule: Constraint) -> str:
    if rule.kind is ConstraintKind.CHECK:
        return f"CHECK ({rule.expression})"
    if rule.kind is ConstraintKind.NOT_NULL:
        return f"NOT NULL on {rule.columns[0]}"
    return f"{rule.kind} ({', '.join(rule.columns)})" + (f" REFERENCES {rule.parent}" if rule.parent else "")
