"""Compares the catalogue before a migration with that after it, by meaning."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gameable._engines.facts import CONSTRAINTS, OF_A_COLUMN, RELATIONS, Fact, Kind
from gameable._model.results import Verdict
from gameable._rehearse.effects import Effect, asked_or_lost
from gameable._rehearse.flows import Role
from gameable._rehearse.intent import Intent
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.statements import Statement, best_match, own_name, words_in
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.sql import TokenKind

Meaning = tuple[object, ...]

_BY_DEFINITION = (Kind.CHECK, Kind.EXCLUSION, Kind.INDEX)
_DECLARED = OF_A_COLUMN | CONSTRAINTS | {Kind.COLUMN, Kind.STRICT}
"""What stands in a CREATE TABLE."""
_FLAGS = {
    Kind.STRICT: "STRICT",
    Kind.ROW_SECURITY: "under row-level security",
    Kind.FORCED_ROW_SECURITY: "under row-level security for its owner",
    Kind.REPLICA_IDENTITY: "replicated with an identity of its own",
    Kind.UNLOGGED: "UNLOGGED",
}
_KEYWORDS = {
    Kind.COLUMN: "drop",
    Kind.NOT_NULL: "null",
    Kind.DEFAULT: "default",
    Kind.COLLATION: "collat",
    Kind.AUTOINCREMENT: "autoincrement",
    Kind.FORMULA: "generated",
    Kind.PRIMARY_KEY: "primary",
    Kind.UNIQUE: "unique",
    Kind.CHECK: "check",
    Kind.FOREIGN_KEY: "foreign",
    Kind.ACTION: "cascade",
    Kind.EXCLUSION: "exclu",
    Kind.STRICT: "strict",
}
"""For each part of a CREATE TABLE, how a word starts by which a comment speaks of it."""
_BATCH_VERBS = {
    Kind.COLUMN: "drop column",
    Kind.NOT_NULL: "drop not null",
    Kind.DEFAULT: "drop default",
    Kind.AUTOINCREMENT: "drop serial",
}


def meaning(fact: Fact, dialect: str, columns: Mapping[str, str] | None = None) -> Meaning:
    """What a fact says, without its own name where that does not matter. `columns` renames those in its definition."""
    if fact.kind in _BY_DEFINITION:
        return fact.kind, fact.table, words_of(fact.definition, dialect, columns or {})
    if fact.kind in CONSTRAINTS:
        return fact.kind, fact.table, frozenset(fact.columns), fact.parent, fact.definition
    if fact.kind is Kind.LABEL:
        return fact.kind, fact.name, fact.definition
    return fact.kind, fact.table, fact.name, fact.columns


def words_of(sql: str, dialect: str, columns: Mapping[str, str]) -> tuple[str, ...]:
    """The tokens of a definition, without the quotes, brackets and letter case that its writer was free to choose."""
    words = []
    for statement in dialect_named(dialect).statements(sql):
        for token in statement.tokens:
            word = token.value if token.kind is TokenKind.STRING else token.value.lower()
            if token.key not in ("(", ")", "asc"):
                words.append(columns.get(word, word))
    return tuple(words)


def is_implied(fact: Fact, others: Sequence[Fact]) -> bool:
    """Whether a unique constraint or a plain unique index is said in another form among the others."""
    if fact.kind is not Kind.UNIQUE and not _is_plain_key(fact):
        return False
    keys = (other for other in others if other.kind in (Kind.UNIQUE, Kind.PRIMARY_KEY) or _is_plain_key(other))
    return any((key.table, set(key.columns)) == (fact.table, set(fact.columns)) for key in keys)


def _is_key(fact: Fact) -> bool:
    return fact.kind in (Kind.UNIQUE, Kind.PRIMARY_KEY) or fact.is_unique_index


def _is_plain_key(fact: Fact) -> bool:
    return fact.is_unique_index and fact.definition.count("(") == 1 and fact.definition.endswith(")")


class SchemaComparison:
    def __init__(
        self,
        lineage: Lineage,
        intent: Intent,
        statements: Sequence[Statement],
        dialect: str,
        *,
        rebuilds_to_alter: bool,
        is_generated: bool,
        remarks: Sequence[str],
    ) -> None:
        """`rebuilds_to_alter` is true where the engine has no other way to drop a constraint.

        `remarks` are the comments in the migration's files.
        """
        self._remarks = [words_in(remark) for remark in remarks]
        self._lineage, self._intent, self._dialect = lineage, intent, dialect
        self._rebuilds_to_alter, self._is_generated = rebuilds_to_alter, is_generated
        self._statements = statements
        self._drops = [statement for statement in statements if statement.has("drop")]
        self._old_names = {new: old for old, new in lineage.tables.items()}
        self._after: dict[Meaning, Fact] = {meaning(fact, dialect): fact for fact in lineage.after}
        self._after_of: dict[str, list[Fact]] = defaultdict(list)
        for fact in lineage.after:
            self._after_of[fact.table].append(fact)
        self._partitions = {fact.table for fact in lineage.before if fact.kind is Kind.PARTITION}
        self._renames: dict[str, dict[str, str]] = defaultdict(dict)
        for (table, column), name in lineage.columns.items():
            self._renames[table][column.lower()] = name.lower()

        self.missing: list[Fact] = []
        """The old facts that no longer hold."""
        self._redundant: list[Fact] = []
        """The keys that are dropped by name, while another says the same."""
        self.changed: list[tuple[Fact, Fact]] = []
        self.new: list[Fact] = []
        """The facts that are new, under the new names."""
        self._match()

    def is_gone(self, table: str) -> bool:
        """Whether a table is gone with its rows. A new one may have its name."""
        is_view = Fact(Kind.TABLE, table, table) not in self._lineage.before
        is_made_anew = table in self._lineage.rebuilt and table in self._lineage.dropped and not is_view
        return table not in self._lineage.tables or (is_made_anew and table not in self._intent.refilled)

    def old_name(self, table: str) -> str | None:
        return self._old_names.get(table)

    def _match(self) -> None:
        matched = set()
        gone = {table for table in self._lineage.dropped if self.is_gone(table)}
        self._old_names = {new: old for new, old in self._old_names.items() if old not in gone}
        for old in self._lineage.before:
            moved = None if old.table in gone else self._lineage.renamed(old)
            twin = moved and self._twin(old, moved)
            if twin:
                matched.add(meaning(twin, self._dialect))
            if self._is_passed_over(old, old.table) or (old.table in gone and old.kind not in RELATIONS):
                continue
            if twin is None:
                if not (moved and is_implied(moved, self._after_of[moved.table])):
                    self.missing.append(old)
                elif self._is_dropped_by_name(old):
                    self._redundant.append(old)
            elif self._differs(old, twin):
                self.changed.append((old, twin))
        for key, fact in self._after.items():
            if key not in matched and not self._is_passed_over(fact, self._old_names.get(fact.table, "")):
                self.new.append(fact)

    def _twin(self, old: Fact, moved: Fact) -> Fact | None:
        """The new fact that says the same, or else the one that has its name and another definition."""
        same = self._after.get(meaning(moved, self._dialect, self._renames[old.table]))
        if same or old.kind not in _BY_DEFINITION or not old.name:
            return same
        others = self._after_of[moved.table]
        return next((other for other in others if (other.kind, other.name) == (old.kind, old.name)), None)

    def _is_passed_over(self, fact: Fact, old_table: str) -> bool:
        """A tool's own records are no part of the migration, and a partition's columns are its parent's."""
        is_inherited = old_table in self._partitions and fact.kind not in (Kind.TABLE, Kind.PARTITION)
        return is_inherited or is_bookkeeping(fact.table)

    def _differs(self, old: Fact, new: Fact) -> bool:
        # A definition that was never removed only follows a rename or a new type.
        was_removed = old in self._lineage.removed_by or self._is_dropped_by_name(old)
        if old.kind in (*_BY_DEFINITION, Kind.VIEW) and not was_removed:
            has_moved = any(before != after for before, after in self._lineage.tables.items()) or any(
                column != name for (_, column), name in self._lineage.columns.items()
            )
            if old.kind is not Kind.VIEW or has_moved:
                return False
        if old.definition == new.definition:
            return False
        before = words_of(old.definition, self._dialect, self._renames[old.table])
        return before != words_of(new.definition, self._dialect, {})

    def _is_dropped_by_name(self, fact: Fact) -> bool:
        return bool(fact.name) and any(drop.names_it(fact.name) for drop in self._drops)

    def effects(self) -> Iterator[Effect]:
        lineage = self._lineage
        for old, new in lineage.tables.items():
            if old != new and not is_bookkeeping(old):
                yield Effect(Verdict.INTENDED, "rename", old, old, f"The table {old} is now {new}.")
        for (table, column), name in lineage.columns.items():
            if column != name and table not in self._partitions:
                place = f"{table}.{column}"
                yield Effect(Verdict.INTENDED, "rename", table, place, f"The column {place} is now {name}.")
        for fact in self.missing:
            if self._is_unique_no_more(fact):
                sentence = (
                    f"{fact.table} loses its unique key on ({', '.join(fact.columns)}) with one of those columns."
                )
                risk = replace(_effect(fact, True, sentence), verdict=Verdict.RISK)
                yield replace(risk, statement=lineage.removed_by.get(fact), reason="Drop it by name, or replace it.")
            elif not self._goes_without_saying(fact):
                effect = _effect(fact, self._is_asked(fact), _gone_sentence(fact))
                yield replace(effect, statement=lineage.removed_by.get(fact))
        for fact in self._redundant:
            yield _effect(fact, True, f"{_gone_sentence(fact)} Another key says the same.")
        for old_fact, new_fact in self.changed:
            yield self._change(old_fact, new_fact)
        new_columns = {(fact.table, *fact.columns) for fact in self.new if fact.kind is Kind.COLUMN}
        for fact in self.new:
            if novelty := self._novelty(fact, new_columns):
                yield replace(novelty, only_adds=True)

    def _is_unique_no_more(self, fact: Fact) -> bool:
        """Whether a key silently went with one of its columns, and left the others without any."""
        lineage = self._lineage
        kept = {name for column in fact.columns if (name := lineage.columns.get((fact.table, column)))}
        is_named = self._is_dropped_by_name(fact)
        if not _is_key(fact) or not 0 < len(kept) < len(fact.columns) or is_named or self._is_generated:
            return False
        keys = filter(_is_key, self._after_of[lineage.tables[fact.table]])
        return not self._is_column_back(fact) and all(kept.isdisjoint(key.columns) for key in keys)

    def _goes_without_saying(self, fact: Fact) -> bool:
        """Whether its loss is plain from another's: it is part of a column or a key that is gone, or needs a table."""
        if fact.kind is Kind.COLUMN:
            return False
        if fact.kind in (Kind.FOREIGN_KEY, Kind.ACTION) and self._is_parent_gone(fact):
            return True
        if fact.kind is Kind.ACTION:
            return replace(fact, kind=Kind.FOREIGN_KEY, definition="") in self.missing
        if fact.kind is Kind.LABEL:
            return any((other.kind, other.name) == (Kind.TYPE, fact.name) for other in self.missing)
        is_of_gone_column = fact.columns and self._lineage.renamed(fact) is None
        return bool(is_of_gone_column and fact.kind is not Kind.INDEX and not self._is_column_back(fact))

    def _is_parent_gone(self, fact: Fact) -> bool:
        return fact.parent in self._lineage.dropped and self.is_gone(fact.parent)

    def _is_column_back(self, fact: Fact) -> bool:
        """Whether a key or an index went with a column whose place a new one of its name has taken."""
        table = self._lineage.tables.get(fact.table, "")
        new = {other.columns[0] for other in self.new if (other.kind, other.table) == (Kind.COLUMN, table)}
        gone = {column for column in fact.columns if (fact.table, column) not in self._lineage.columns}
        return fact.kind not in OF_A_COLUMN and bool(gone) and gone <= new

    def _is_asked(self, fact: Fact) -> bool:
        lineage = self._lineage
        if fact.kind is Kind.VIEW_OPTION:
            return self._is_option_named(fact)
        if fact.kind not in RELATIONS and self._is_dropped_by_name(fact):
            return True
        if fact.kind is not Kind.COLUMN and fact.columns and lineage.renamed(fact) is None:
            return self._is_generated or not self._is_column_back(fact)
        if fact in lineage.asked or self._batch_asks(fact) or self._is_replaced(fact):
            return True
        if fact.kind is Kind.COLUMN and self._becomes_a_reference(fact):
            return True
        if fact not in lineage.removed_by:
            # SQLite lets a foreign key follow its parent to another name, and stay there when that is dropped.
            return fact.kind is not Kind.FOREIGN_KEY
        if fact.kind is Kind.TRIGGER and fact.parent:
            return any((other.kind, other.name) == (Kind.FUNCTION, fact.parent) for other in self.missing)
        if fact.table in lineage.rebuilt and self._rebuilds_to_alter:
            if self._is_generated:
                return fact.kind in _DECLARED or (fact.kind is Kind.INDEX and self._is_only_change(fact))
            return fact.kind in _DECLARED and (self._is_only_change(fact) or self._is_remarked_on(fact))
        return False

    def _becomes_a_reference(self, column: Fact) -> bool:
        """Whether a rebuild looks the column's value up in another table, and keeps that row's key in a new column.

        That each row finds one is observed, in `arrivals`.
        """
        table = self._lineage.tables.get(column.table)
        new = {fact.columns[0].lower() for fact in self.new if (fact.kind, fact.table) == (Kind.COLUMN, table)}
        keys = {fact.table: fact.columns for fact in self._lineage.after if fact.kind is Kind.PRIMARY_KEY}
        for flow in self._intent.flows.get((column.table, column.columns[0]), ()):
            item = flow.item
            if flow.role is Role.LOOKUP and flow.is_same_row and item.target.lower() in new and item.sources:
                key = keys.get(best_match(item.sources[0], keys) or "", ())
                if [name.lower() for name in key] == [item.column.lower()]:
                    return True
        return False

    def _is_option_named(self, fact: Fact) -> bool:
        """Whether a statement names both a view and its option. A new definition resets all that it leaves out."""
        views = (fact.table, self._lineage.tables.get(fact.table, fact.table))
        naming_it = [statement for statement in self._statements if statement.names_it(fact.name)]
        return any(statement.names_it(view) for statement in naming_it for view in views)

    def _is_remarked_on(self, fact: Fact) -> bool:
        """Whether a comment names both its columns and its keyword. A rebuild has no other way to ask for a loss."""
        keyword = _KEYWORDS[fact.kind]
        columns = {column.lower() for column in fact.columns}
        return any(columns <= words and any(word.startswith(keyword) for word in words) for words in self._remarks)

    def _batch_asks(self, fact: Fact) -> bool:
        asks, table = self._intent.batch_asks, own_name(fact.table)
        if fact.kind in _BATCH_VERBS:
            keeps_counting = fact.kind is Kind.AUTOINCREMENT and fact.definition
            return not keeps_counting and asks(_BATCH_VERBS[fact.kind], table, fact.columns[0])
        if fact.kind is Kind.INDEX:
            return asks("drop index", table, fact.name)
        if fact.kind is Kind.CHECK and any(asks("retype enum", table, column) for column in fact.columns):
            return True
        kind = Kind.FOREIGN_KEY if fact.kind is Kind.ACTION else fact.kind
        # Alembic can drop a constraint without a name by giving it one.
        return asks("drop constraint", table, fact.name) if fact.name else asks("drop any", table, kind)

    def _is_replaced(self, fact: Fact) -> bool:
        """Whether the migration writes another constraint of that kind on the same columns."""
        moved = self._lineage.renamed(fact)
        if moved is None or fact.kind not in CONSTRAINTS:
            return False
        for other in self.new:
            if (other.kind, other.table) != (fact.kind, moved.table):
                continue
            points_nowhere = bool(other.parent) and not self._after_of.get(other.parent)
            if (other.columns == moved.columns or fact.kind is Kind.PRIMARY_KEY) and not points_nowhere:
                return True
        return False

    def _is_only_change(self, fact: Fact) -> bool:
        """Whether a rebuild changes nothing else. Nobody rebuilds a table for nothing, so then this is its purpose."""
        # A column takes its values with it, so its loss is never taken for granted.
        if fact.kind is Kind.COLUMN or self._intent.batch_asks("rebuild", own_name(fact.table)):
            return False
        table = self._lineage.tables[fact.table]
        others = [each for each in self.missing if each.table == fact.table and not self._goes_without_saying(each)]
        others += [old for old, _ in self.changed if old.table == fact.table]
        others += [each for each in self.new if each.table == table]
        is_renamed = any(old != new for old, new in self._renames[fact.table].items())
        is_computed = any(owner == fact.table for owner, _ in self._intent.computed)
        rivals = [each for each in others if each != fact and each.kind in _DECLARED]
        return not rivals and not is_renamed and not is_computed

    def _change(self, old: Fact, new: Fact) -> Effect:
        place = _place(old)
        if old.kind is Kind.COLUMN:
            sentence = f"The type of {place} goes from {old.definition} to {new.definition}."
            return Effect(Verdict.INTENDED, "type", old.table, place, sentence)
        if old.kind is Kind.AUTOINCREMENT and old.definition:
            is_asked = self._is_generated or (self._rebuilds_to_alter and self._is_only_change(old))
            return _effect(old, is_asked, f"{place} no longer has AUTOINCREMENT, so an id can be handed out twice.")
        if old.kind in OF_A_COLUMN:
            sentence = f"The {old.kind} of {place} goes from {old.definition or 'none'} to {new.definition}."
            return _effect(old, True, sentence)
        if old.kind is Kind.INDEX:
            sentence = f"{_title(old)} on {old.table} is now `{' '.join(new.definition.split())}`."
            return _effect(old, self._is_asked(old) or self._is_generated, sentence)
        return _effect(old, True, f"{_title(old)} is defined anew.")

    def _novelty(self, fact: Fact, new_columns: set[tuple[str, ...]]) -> Effect | None:
        """The effect for a new fact. None for one that is only part of a new table, column or type."""
        table = self._old_names.get(fact.table)
        kind = f"new-{fact.kind}"
        if fact.kind in RELATIONS or not fact.table:
            if fact.kind is not Kind.LABEL:
                return Effect(Verdict.INTENDED, kind, fact.table, fact.name, f"{_title(fact)} is new.")
            if any((other.kind, other.name) == (Kind.TYPE, fact.name) for other in self.new):
                return None
            sentence = f"The type {fact.name} gains the value '{fact.definition}'."
            return Effect(Verdict.INTENDED, kind, "", fact.name, sentence, fact.definition)
        if table is None:
            return None
        moved = replace(fact, table=table)
        if fact.kind is Kind.COLUMN:
            return Effect(Verdict.INTENDED, kind, table, _place(moved), f"The column {_place(moved)} is new.")
        if fact.name and fact.kind not in CONSTRAINTS:
            return Effect(Verdict.INTENDED, kind, table, fact.name, f"{_title(fact)} is new.")
        if any((fact.table, column) in new_columns for column in fact.columns):
            return None
        sentence = f"{fact.table} is now {_FLAGS[fact.kind]}." if fact.kind in _FLAGS else ""
        sentence = sentence or f"{fact.table} gains {as_ddl(fact)}."
        return Effect(Verdict.INTENDED, kind, table, table, sentence, " ".join(fact.columns))


def _effect(fact: Fact, is_asked: bool, sentence: str) -> Effect:
    detail = " ".join(fact.columns) if fact.kind in CONSTRAINTS and len(fact.columns) > 1 else ""
    if fact.kind in (Kind.GRANT, Kind.PUBLICATION, Kind.POLICY, Kind.VIEW_OPTION):
        detail = fact.table
    elif fact.kind is Kind.LABEL:
        detail = fact.definition
    return Effect(asked_or_lost(is_asked), fact.kind, fact.table, _place(fact), sentence, detail)


def _place(fact: Fact) -> str:
    if fact.name and fact.kind not in CONSTRAINTS:
        return fact.name
    return f"{fact.table}.{fact.columns[0]}" if len(fact.columns) == 1 else fact.table


def _title(fact: Fact) -> str:
    if fact.kind is Kind.GRANT:
        return f"The grant to {fact.name}"
    return f"The {'unique ' if fact.is_unique_index else ''}{fact.kind} {fact.name}"


def described(fact: Fact) -> str:
    """The fact as a noun phrase."""
    if fact.kind is Kind.COLUMN:
        return f"the column {_place(fact)}"
    if fact.kind in CONSTRAINTS | OF_A_COLUMN or not fact.name:
        return f"{as_ddl(fact)} of {fact.table}"
    return f"the {fact.kind} {fact.name}"


def _gone_sentence(fact: Fact) -> str:
    if fact.kind is Kind.COLUMN:
        return f"The column {_place(fact)} is gone."
    if fact.kind is Kind.LABEL:
        return f"The type {fact.name} no longer has the value '{fact.definition}'."
    if fact.kind is Kind.PARTITION:
        return f"{fact.table} is no longer a partition of {fact.parent}."
    if fact.kind is Kind.ACTION:
        return f"The foreign key of {_place(fact)} no longer has {fact.definition}."
    if fact.kind in _FLAGS:
        return f"{fact.table} is no longer {_FLAGS[fact.kind]}."
    if fact.kind in CONSTRAINTS | OF_A_COLUMN:
        return f"{fact.table} no longer has {as_ddl(fact)}."
    owner = f" on {fact.table}" if fact.table and fact.kind not in RELATIONS else ""
    return f"{_title(fact)}{owner} is gone."


def as_ddl(fact: Fact) -> str:
    columns = ", ".join(fact.columns)
    phrases = {
        Kind.NOT_NULL: f"NOT NULL on {columns}",
        Kind.DEFAULT: f"the DEFAULT {fact.definition} on {columns}",
        Kind.COLLATION: f"COLLATE {fact.definition} on {columns}",
        Kind.AUTOINCREMENT: f"values handed out by the database for {columns}",
        Kind.FORMULA: f"a formula for {columns}",
        Kind.CHECK: f"CHECK ({fact.definition})",
        Kind.EXCLUSION: fact.definition,
        Kind.ACTION: f"{fact.definition} on {columns}",
        Kind.FOREIGN_KEY: f"FOREIGN KEY ({columns}) REFERENCES {fact.parent}",
        Kind.PARTITION: f"a place among the partitions of {fact.parent}",
    }
    return phrases.get(fact.kind) or _FLAGS.get(fact.kind) or f"{fact.kind.upper()} ({columns})"
