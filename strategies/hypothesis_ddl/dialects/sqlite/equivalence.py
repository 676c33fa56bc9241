"""Whether a rule that was taken away still holds, because what is left of the table implies it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from hypothesis_ddl.dialects.sqlite.clauses import Clause
from hypothesis_ddl.dialects.sqlite.expressions import KeyPart, key_part
from hypothesis_ddl.dialects.sqlite.indexes import IndexLayout
from hypothesis_ddl.dialects.sqlite.names import spellings
from hypothesis_ddl.dialects.sqlite.table_draft import TableDraft
from hypothesis_ddl.schema.model import ConstraintKind, Schema


def still_holds(clause: Clause, draft: TableDraft, indexes: Iterable[IndexLayout], schema: Schema) -> bool:
    if (
        clause.kind is ConstraintKind.PRIMARY_KEY
        or clause.on_conflict != "ABORT"
        or set(clause.columns) & set(draft.dropped)
    ):
        return False
    if clause.kind is ConstraintKind.UNIQUE:
        return still_unique(clause.key, draft, indexes, schema)
    if clause.kind is ConstraintKind.NOT_NULL:
        key = draft.layout.primary_key
        if key and key not in draft.removed and clause.columns[0] in key.columns and (draft.alias or draft.options):
            return True
    rules = draft.layout.constraints
    twins = (replace(rules[other], name=clause.name) for other in draft.standing() if other.kind is clause.kind)
    is_constant = not clause.columns and "ROWID" not in clause.value.upper()
    return is_constant or rules[clause] in twins


def index_key(index: IndexLayout, draft: TableDraft) -> tuple[KeyPart, ...]:
    columns = spellings(draft.layout.columns)
    return tuple(key_part(term, columns) for term in index.terms)


def still_unique(key: Iterable[KeyPart], draft: TableDraft, indexes: Iterable[IndexLayout], schema: Schema) -> bool:
    """A key is implied by one on some of its columns, unless a foreign key needs one on exactly its own."""

    def collated(parts: Iterable[KeyPart]) -> set[KeyPart]:
        return {
            KeyPart(name, None if name in (None, draft.alias) else collation or draft.collation(name or ""))
            for name, collation in parts
        }

    wanted = collated(key)
    others = [
        clause.key for clause in draft.standing() if clause.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
    ]
    others += [index_key(index, draft) for index in indexes if index.heading.unique and not index.where]
    left = [collated(other) for other in others if all(part.column is not None for part in other)]
    if wanted in left:
        return True
    return any(other < wanted for other in left) and not any(
        rule.parent == draft.table.name and set(rule.parent_columns) == {part.column for part in wanted}
        for table in schema.tables
        for rule in table.constraints
    )
