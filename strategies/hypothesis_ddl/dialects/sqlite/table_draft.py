"""The pending changes of an ordinary table, and the rebuild that makes them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from hypothesis_ddl.dialects.sqlite.affinity import affinity, plain_type
from hypothesis_ddl.dialects.sqlite.clauses import Clause, Extra
from hypothesis_ddl.dialects.sqlite.draft import Draft, copy_through, cut_items
from hypothesis_ddl.dialects.sqlite.layout import ROWID_SPELLINGS, table_layout
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier, literal
from hypothesis_ddl.dialects.sqlite.tokens import Span, splice
from hypothesis_ddl.schema.changes import Inapplicable, Trait
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Table

_NULL = re.compile(r"[\s(]*NULL[\s)]*", re.IGNORECASE)
# What a STRICT column can become, whatever it holds.
_STRICT_WIDER = {"INT": ("REAL", "TEXT", "ANY"), "REAL": ("TEXT", "ANY"), "TEXT": ("ANY",), "BLOB": ("ANY",)}


class TableDraft(Draft):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.layout = table_layout(table.sql)
        self.removed: set[Clause] = set()
        self.lifted: list[Clause] = []
        """The constraints that were removed for their own sake, not along with a column."""
        self.options = set(self.layout.options)

    @property
    def alias(self) -> str | None:
        return None if self.layout.primary_key in self.removed else self.layout.alias

    def standing(self) -> list[Clause]:
        return [clause for clause in self.layout.clauses if clause not in self.removed]

    def collation(self, column: str) -> str:
        clauses = self.layout.columns[column].having(Extra.COLLATE)
        return fold(clauses[-1].value) if clauses and clauses[-1] not in self.removed else "BINARY"

    def drop_column(self, column: str) -> None:
        name = self.original(column)
        own = self.layout.columns[name].clauses
        naming = [clause for clause in self.standing() if name in clause.columns and clause not in own]
        if any(clause.kind is Extra.GENERATED for clause in naming):
            raise Inapplicable(f"a generated column is computed from {column}")
        if not set(self._stored()) - {name}:
            raise Inapplicable(f"{column} is the only column that {self.table.name} stores")
        self.forget(name)
        self._remove([*own, *naming])

    def rename(self, column: str, to: str) -> None:
        if column.lower() in ROWID_SPELLINGS or to.lower() in ROWID_SPELLINGS:
            raise Inapplicable("the new name would change what is meant by the rowid")
        super().rename(column, to)

    def retype(self, column: str, to: str) -> None:
        name = self.original(column)
        definition, key = self.layout.columns[name], self.layout.primary_key
        if "STRICT" in self.options:
            differs = plain_type(to) in _STRICT_WIDER.get(plain_type(definition.type).replace("INTEGER", "INT"), ())
            if not differs:
                raise Inapplicable(f"a STRICT {definition.type} column cannot become {to} and keep any value")
        elif affinity(to) is affinity(definition.type):
            raise Inapplicable(f"{to} stores values just as {definition.type or 'no type'} does")
        is_key = key is not None and key not in self.removed and key.columns == (name,)
        if name == self.alias or (is_key and plain_type(to) == "INTEGER" and "WITHOUT" not in self.options):
            raise Inapplicable(f"the type of {column} decides whether it is the rowid")
        self.edits[definition.type_span] = to if definition.type else f" {to}"

    def drop_trait(self, column: str, trait: Trait) -> None:
        name = self.original(column)
        definition, key = self.layout.columns[name], self.layout.primary_key
        if trait is Trait.AUTOINCREMENT:
            if name != self.alias or not key or not key.autoincrement or key.autoincrement in self.edits:
                raise Inapplicable(f"{column} has no AUTOINCREMENT")
            self.edits[key.autoincrement] = ""
            return
        clauses = definition.having(Extra.DEFAULT if trait is Trait.DEFAULT else Extra.COLLATE)
        if not clauses or clauses[-1] in self.removed:
            raise Inapplicable(f"{column} has no {trait}")
        idle = _NULL.fullmatch(clauses[-1].value) if trait is Trait.DEFAULT else self.collation(name) == "BINARY"
        if idle or name == self.alias:
            raise Inapplicable(f"the {trait} of {column} has no effect")
        self._remove(clauses)

    def drop_strict(self) -> None:
        if "STRICT" not in self.options:
            raise Inapplicable(f"{self.table.name} is not STRICT")
        columns = [self.layout.columns[name] for name in self.names]
        if any(plain_type(self.edits.get(column.type_span, column.type)) == "ANY" for column in columns):
            raise Inapplicable("without STRICT, an ANY column would convert the values that it holds")
        if list(self.names) == [self.alias]:
            raise Inapplicable("a rowid holds integers only, STRICT or not")
        self.options.remove("STRICT")

    def drop_constraint(self, constraint: Constraint) -> None:
        clauses = self._find(constraint)
        self.lifted += clauses
        self._remove(clauses)

    def loosen(self, constraint: Constraint, escape: str) -> None:
        if constraint.kind is not ConstraintKind.CHECK or not constraint.columns:
            raise Inapplicable("only a CHECK on some column can be loosened")
        for clause in self._find(constraint):
            end = Span(clause.value_end, clause.value_end)
            self.edits[end] = f"{self.edits.get(end, '')} OR {escape}"

    def drop_actions(self, constraint: Constraint) -> None:
        clauses = self._find(constraint)
        if not constraint.actions or clauses[0].action_spans[0] in self.edits:
            raise Inapplicable("the foreign key has no action")
        self.edits.update((span, "") for clause in clauses for span in clause.action_spans)

    def repoint(self, constraint: Constraint, parent: str) -> None:
        clauses = self._find(constraint)
        if constraint.kind is not ConstraintKind.FOREIGN_KEY or clauses[0].parent_span in self.edits:
            raise Inapplicable("only a foreign key has a parent, and only one")
        self.edits.update((clause.parent_span, identifier(parent)) for clause in clauses)

    def _find(self, constraint: Constraint) -> list[Clause]:
        """Every clause that states it: a constraint that is written twice is one constraint."""
        if constraint in self.table.constraints:
            wanted = _unlinked(constraint)
            found = [
                clause
                for clause, written in self.layout.constraints.items()
                if clause.kind is constraint.kind
                and clause not in self.removed
                and _unlinked(written) == wanted
                and [*map(fold, written.parent_columns)] in ([], [*map(fold, constraint.parent_columns)])
            ]
            if found:
                return found
        raise Inapplicable(f"{self.table.name} has no such {constraint.kind}")

    def _remove(self, clauses: Iterable[Clause]) -> None:
        self.removed.update(clauses)
        if self.layout.primary_key in self.removed:
            self.options.discard("WITHOUT")

    def _stored(self) -> list[str]:
        return [name for name in self.names if not self.layout.columns[name].having(Extra.GENERATED)]

    def only_drops_plain_columns(self) -> bool:
        """Whether ALTER TABLE … DROP COLUMN can do all that is asked of the table's own text."""
        layout = self.layout
        own = {clause for name in self.dropped for clause in layout.columns[name].clauses}
        if self.edits or self.removed != own or self.options != set(layout.options):
            return False
        if any(name.lower() in ROWID_SPELLINGS for name in self.dropped):
            return False
        if self.dropped:
            # SQLite cuts a last column from the nearest comma before it, even one in a comment.
            spans = [column.span for column in layout.columns.values()]
            last_kept = layout.columns[[*self.names][-1]].span
            for before, after in pairwise(spans):
                if before >= last_kept and layout.sql.count(",", before.end, after.start) > 1:
                    return False
        return not any(clause.key and clause.kind is not ConstraintKind.FOREIGN_KEY for clause in own)

    def _sql(self) -> str:
        layout = self.layout
        items = [column.span for column in layout.columns.values()] + [clause.span for clause in layout.table_clauses]
        gone = {layout.columns[name].span for name in self.dropped} | {clause.span for clause in self.removed}
        lost_options = [span for option, span in layout.options.items() if option not in self.options]
        edits = [
            *cut_items(items, layout.commas, gone),
            *((span, "") for span in gone.difference(items)),
            *cut_items(layout.options.values(), layout.option_commas, lost_options),
            *self.edits.items(),
        ]
        sql = splice(layout.sql, edits)
        # A comment that stood before the options must not swallow the semicolon.
        return sql + "\n" if lost_options and "--" in sql[sql.rfind("\n") + 1 :] else sql

    def rebuild(self, scratch: str) -> list[str]:
        table, layout, stored = self.table, self.layout, self._stored()
        columns = [identifier(name) for name in stored]
        whole = len(stored) == len(layout.columns)
        saved = ["*"] if whole else columns
        if "WITHOUT" in layout.options or self.alias is not None:
            listed = ""
        elif layout.rowid is None:
            raise Inapplicable(f"the columns of {table.name} hide its rowid")
        else:
            saved, listed = [layout.rowid, *saved], f" ({', '.join([layout.rowid, *columns])})"
        # Where a change makes rows clash, IGNORE or REPLACE would lose them without a word.
        verb = "INSERT OR ABORT" if any(clause.on_conflict != "ABORT" for clause in self.standing()) else "INSERT"
        select = f"SELECT {', '.join(saved)} FROM {table.ref}"
        statements = copy_through(identifier(scratch), table, self._sql(), select, f"{verb} INTO {table.ref}{listed}")
        key = layout.primary_key
        if key and key.autoincrement and key not in self.removed and key.autoincrement not in self.edits:
            own, aside = literal(table.name), literal(scratch)
            statements.insert(1, f"UPDATE sqlite_sequence SET name = {aside} WHERE name = {own}")
            statements[-1:-1] = [
                f"DELETE FROM sqlite_sequence WHERE name = {own}",
                f"UPDATE sqlite_sequence SET name = {own} WHERE name = {aside}",
            ]
        return statements


def _unlinked(constraint: Constraint) -> Constraint:
    return replace(constraint, parent=fold(constraint.parent), parent_columns=()) if constraint.parent else constraint
