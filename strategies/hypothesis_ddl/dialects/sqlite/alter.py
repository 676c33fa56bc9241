"""From changes to SQL that any client can replay: foreign keys off, inside a transaction or not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from hypothesis_ddl.dialects.sqlite.dependants import IndexLayout, dependants, emptied, index_layout, uses, weakened
from hypothesis_ddl.dialects.sqlite.drafts import TableDraft, VirtualDraft
from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier
from hypothesis_ddl.dialects.sqlite.tables import Clause, KeyPart, key_part, named_columns, spellings
from hypothesis_ddl.schema import changes as ch
from hypothesis_ddl.schema.changes import Change, Inapplicable, IndexPart, existing, require
from hypothesis_ddl.schema.model import ConstraintKind, Index, Opaque, Schema, SchemaObject, Storage, Table, Trigger


def alter(schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
    """The statements that make these changes and no other, with at most one rebuild of each table.

    A constraint is given as the schema holds it, and a column by the name that the earlier changes left it.
    Raises Inapplicable if a change is impossible, or has no effect once all are made. The rows may still refuse one:
    a unique index that loses its WHERE can find duplicates.
    """
    plan = _SQLitePlan(schema)
    for change in changes:
        plan.add(change)
    plan.refuse_equivalents()
    return tuple(f"{statement};" for statement in plan.statements())


def _kind(target: SchemaObject) -> str:
    return target.kind if isinstance(target, Opaque) else type(target).__name__.upper()


class _SQLitePlan:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._dependants = dependants(schema)
        self._drafts: dict[str, TableDraft | VirtualDraft] = {}
        self._gone: dict[tuple[str, str], SchemaObject] = {}
        self._decoys: list[SchemaObject] = []
        self._weakened: dict[Index, set[IndexPart]] = {}
        self._emptied: list[Trigger] = []

    def add(self, change: Change) -> None:
        match change:
            case ch.Drop(target):
                self._drop(target)
            case ch.Decoy(target):
                if _kind(target) not in ("TABLE", "VIEW"):
                    raise Inapplicable("only a table or a view can have a decoy")
                self._drop(target)
                self._decoys.append(target)
            case ch.DropColumn(table, column):
                self._drop_column(self._draft(table), column)
            case ch.RenameColumn(table, column, to):
                self._draft(table).rename(column, to)
            case ch.Retype(table, column, to):
                self._draft(table).retype(column, to)
            case ch.Reshape(table, column, vector):
                self._virtual(table).reshape(column, vector)
            case ch.DropOption(table, option):
                self._virtual(table).drop_option(option)
            case ch.DropTrait(table, column, trait):
                self._ordinary(table).drop_trait(column, trait)
            case ch.DropStrict(table):
                self._ordinary(table).drop_strict()
            case ch.DropConstraint(table, constraint):
                self._ordinary(table).drop_constraint(constraint)
            case ch.LoosenCheck(table, constraint, escape):
                self._ordinary(table).loosen(constraint, escape)
            case ch.DropActions(table, constraint):
                self._ordinary(table).drop_actions(constraint)
            case ch.RepointKey(table, constraint, parent):
                if fold(parent) in self._dependants.taken:
                    raise Inapplicable(f"{parent} exists")
                self._ordinary(table).repoint(constraint, parent)
            case ch.WeakenIndex(part=part):
                index = change.target(self._schema)
                lost = self._weakened.setdefault(index, set())
                require(self._remains(index) and part not in lost, f"{index.name} has no {part} to lose")
                lost.add(part)
            case ch.EmptyTrigger(table, trigger):
                self._empty(table, trigger)
            case _:
                raise Inapplicable(f"SQLite has nothing like {type(change).__name__}")

    def _remains(self, target: SchemaObject) -> bool:
        """Whether no change so far has dropped the object or its table."""
        owner = target.table if isinstance(target, Index | Trigger) else None
        return self._gone.keys().isdisjoint([(_kind(target), target.name), ("TABLE", owner), ("VIEW", owner)])

    def _drop(self, target: SchemaObject) -> None:
        if fold(target.name) not in self._dependants.taken or not self._remains(target):
            raise Inapplicable(f"there is no {target.name}")
        self._gone[_kind(target), target.name] = target
        if isinstance(target, Table):
            self._drafts.pop(target.name, None)

    def _draft(self, name: str) -> TableDraft | VirtualDraft:
        if name not in self._drafts:
            table = existing(self._schema.table(name), f"table {name}")
            require(self._remains(table), f"{name} is gone")
            self._drafts[name] = TableDraft(table) if table.storage is Storage.ORDINARY else VirtualDraft(table)
        return self._drafts[name]

    def _ordinary(self, name: str) -> TableDraft:
        if not isinstance(draft := self._draft(name), TableDraft):
            raise Inapplicable(f"{name} is a virtual table")
        return draft

    def _virtual(self, name: str) -> VirtualDraft:
        if not isinstance(draft := self._draft(name), VirtualDraft):
            raise Inapplicable(f"{name} is no virtual table")
        return draft

    def _drop_column(self, draft: TableDraft | VirtualDraft, column: str) -> None:
        original = draft.original(column)
        draft.drop_column(column)
        for index, sql in self._indexes(draft.table.name).items():
            layout, columns = index_layout(sql), spellings(each.name for each in draft.table.columns)
            if original in (*layout.columns(columns), *named_columns(layout.where.tokens, columns)):
                self._drop(index)

    def _empty(self, table: str, name: str) -> None:
        triggers = filter(self._remains, self._schema.triggers_on(table))
        trigger = existing(next((each for each in triggers if each.name == name), None), f"trigger {name}")
        require(trigger not in self._emptied and (trigger.writes or trigger.raises), f"{name} does nothing already")
        self._emptied.append(trigger)

    def _indexes(self, table: str) -> dict[Index, str]:
        """The table's indexes that are left, each with the text that it has now."""
        return {
            index: weakened(index.sql, self._weakened.get(index, ()))
            for index in self._schema.indexes_on(table)
            if self._remains(index)
        }

    def refuse_equivalents(self) -> None:
        """Raise Inapplicable where, after all changes, another constraint still implies one that was dropped."""
        for table, draft in self._drafts.items():
            if not isinstance(draft, TableDraft):
                continue
            for clause in draft.lifted:
                indexes = map(index_layout, self._indexes(table).values())
                if _still_holds(clause, self._ordinary(table), indexes, self._schema):
                    raise Inapplicable(f"the rest of {table} implies this {clause.kind}")
        for index, parts in self._weakened.items():
            if IndexPart.UNIQUE in parts and self._remains(index):
                owner, indexes = self._ordinary(index.table), map(index_layout, self._indexes(index.table).values())
                if _still_unique(_index_key(index_layout(index.sql), owner), owner, indexes, self._schema):
                    raise Inapplicable(f"another key of {index.table} keeps {index.name} unique")

    def statements(self) -> Iterator[str]:
        """The statements. Those that may break a view come last, as SQLite's ALTER TABLE fails on any broken view."""
        sound = self._dependants.sound and not any(
            self._dependants.need(table, column)
            for table, draft in self._drafts.items()
            for column in (*draft.dropped, *(old for old, _, _ in draft.renames if isinstance(draft, VirtualDraft)))
        )
        # A view can name an index, with INDEXED BY.
        sound &= not any(kind == "INDEX" and self._dependants.is_named(name) for kind, name in self._gone)
        ordinary = [draft for draft in self._drafts.values() if isinstance(draft, TableDraft)]
        risky = self._dependants.suspect or not sound
        rebuilt = [draft for draft in ordinary if not draft.only_drops_plain_columns() or (draft.dropped and risky)]
        names = {draft.table.name for draft in rebuilt}

        # A search table is first, while it can still read every column of its content table.
        for draft in self._drafts.values():
            if isinstance(draft, VirtualDraft):
                yield from draft.rebuild(self._scratch(draft.table))
        for target in self._gone.values():
            is_rebuilt = isinstance(target, Index | Trigger) and target.table in names
            if _kind(target) in ("INDEX", "TRIGGER") and not is_rebuilt:
                yield f"DROP {_kind(target)} {target.ref}"
        edited: list[Index | Trigger] = [*self._weakened, *self._emptied]
        for each in edited:
            if self._remains(each) and each.table not in names:
                yield f"DROP {_kind(each)} {each.ref}"
                yield weakened(each.sql, self._weakened[each]) if isinstance(each, Index) else emptied(each.sql)
        for draft in rebuilt:
            yield from self._rebuild(draft)
        for draft in ordinary:
            yield from self._alter_in_place(draft, draft.dropped if draft not in rebuilt else [], sound)
        for target in self._gone.values():
            if _kind(target) in ("TABLE", "VIEW"):
                yield f"DROP {_kind(target)} {target.ref}"
        for target in self._decoys:
            shape = "(decoy)" if _kind(target) == "TABLE" else "AS SELECT NULL AS decoy WHERE 0"
            yield f"CREATE {_kind(target)} {target.ref} {shape}"

    def _scratch(self, table: Table) -> str:
        """A free name for the table that holds this one's rows during its rebuild."""
        names = (f"old{number}_{table.name}" for number in chain([""], map(str, count(2))))
        return next(name for name in names if fold(name) not in self._dependants.taken)

    def _rebuild(self, draft: TableDraft) -> Iterator[str]:
        table = draft.table.name
        for each in self._schema.opaque:
            if each.kind in ("INDEX", "TRIGGER") and fold(table) in uses(each.sql).names and self._remains(each):
                raise Inapplicable(f"a rebuild of {table} might lose {each.name}, which is not modelled")
        yield from draft.rebuild(self._scratch(draft.table))
        yield from self._indexes(table).values()
        for trigger in filter(self._remains, self._schema.triggers_on(table)):
            yield emptied(trigger.sql) if trigger in self._emptied else trigger.sql

    def _alter_in_place(self, draft: TableDraft, dropped: list[str], sound: bool) -> Iterator[str]:
        table = draft.table
        for column in dropped:
            yield f"ALTER TABLE {table.ref} DROP COLUMN {identifier(column)}"
        for original, before, after in draft.renames:
            if not sound or not self._dependants.follow_rename(table.name, original, after):
                raise Inapplicable(f"SQLite might not carry the new name of {before} into every view and trigger")
            yield f"ALTER TABLE {table.ref} RENAME COLUMN {identifier(before)} TO {identifier(after)}"


def _still_holds(clause: Clause, draft: TableDraft, indexes: Iterable[IndexLayout], schema: Schema) -> bool:
    """Whether what is left of the table and its indexes implies the constraint that was dropped."""
    if clause.kind is ConstraintKind.PRIMARY_KEY or not clause.aborts or set(clause.columns) & set(draft.dropped):
        return False
    if clause.kind is ConstraintKind.UNIQUE:
        return _still_unique(clause.key, draft, indexes, schema)
    if clause.kind is ConstraintKind.NOT_NULL:
        key = draft.layout.primary_key
        if key and key not in draft.removed and clause.columns[0] in key.columns and (draft.alias or draft.options):
            return True
    rules = draft.layout.constraints
    twins = (replace(rules[other], name=clause.name) for other in draft.standing() if other.kind is clause.kind)
    is_constant = not clause.columns and "ROWID" not in clause.value.upper()
    return is_constant or rules[clause] in twins


def _index_key(index: IndexLayout, draft: TableDraft) -> tuple[KeyPart, ...]:
    columns = spellings(draft.layout.columns)
    return tuple(key_part(term.tokens, columns) for term in index.terms)


def _still_unique(key: Iterable[KeyPart], draft: TableDraft, indexes: Iterable[IndexLayout], schema: Schema) -> bool:
    """Whether another key implies this one. One on fewer columns does, unless a foreign key needs exactly these."""

    def collated(parts: Iterable[KeyPart]) -> set[KeyPart]:
        return {
            KeyPart(name, None if name in (None, draft.alias) else collation or draft.collation(name or ""))
            for name, collation in parts
        }

    wanted = collated(key)
    others = [
        clause.key for clause in draft.standing() if clause.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
    ]
    others += [_index_key(index, draft) for index in indexes if index.heading.unique and not index.where]
    left = [collated(other) for other in others if all(part.column is not None for part in other)]
    if wanted in left:
        return True
    needed = [set[str | None](key.parent_columns) for _, key in schema.keys_to(draft.table.name)]
    return any(other < wanted for other in left) and {part.column for part in wanted} not in needed
