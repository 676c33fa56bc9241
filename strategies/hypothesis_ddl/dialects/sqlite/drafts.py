"""The pending changes of one table, as edits of its own text, and the rebuild that makes them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier, literal
from hypothesis_ddl.dialects.sqlite.tables import ROWID_SPELLINGS, Clause, Setting, table_layout
from hypothesis_ddl.dialects.sqlite.types import affinity, family, plain_type
from hypothesis_ddl.dialects.sqlite.virtual import ELEMENT_BITS, vector_bytes, vector_type, virtual_layout
from hypothesis_ddl.schema.changes import Inapplicable, Trait, existing
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Family, Option, Storage, Table, Vector
from hypothesis_ddl.sql import Span, cut_items, splice

_NULL = re.compile(r"[\s(]*NULL[\s)]*", re.IGNORECASE)
# What a STRICT column can become, whatever it holds.
_STRICT_WIDER = {"INT": ("REAL", "TEXT", "ANY"), "REAL": ("TEXT", "ANY"), "TEXT": ("ANY",), "BLOB": ("ANY",)}
_VEC0_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_HIDDEN = {Storage.VECTOR: ("ROWID", "DISTANCE", "K"), Storage.SEARCH: ("ROWID", "RANK")}
_WIDEST = 8192
_MARK = {"float": "vec_f32", "int8": "vec_int8", "bit": "vec_bit"}
# vec0 checks each value's type, so a column can only become what all of its values can be cast to.
_CASTS = {
    "TEXT": ("TEXT", (Family.INTEGER, Family.REAL, Family.BOOLEAN)),
    "FLOAT": ("REAL", (Family.INTEGER, Family.BOOLEAN)),
    "INTEGER": ("INTEGER", (Family.BOOLEAN,)),
}


class _ColumnsDraft:
    """Pending drops and renames of columns.

    Edits are to the original text, so a column keeps its original name here.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = {column.name: column.name for column in table.columns}
        """The columns that are left, each with the name that it has now."""
        self.renames: list[tuple[str, str, str]] = []
        """Each original name, the name before, and the name after."""
        self.dropped: list[str] = []
        self.edits: dict[Span, str] = {}

    def original(self, column: str) -> str:
        return existing(next((old for old, now in self.names.items() if now == column), None), f"column {column}")

    def rename(self, column: str, to: str) -> None:
        original = self.original(column)
        if fold(to) in map(fold, self.names.values()) or "\0" in to:
            raise Inapplicable(f"{self.table.name} cannot have a new column called {to}")
        self.names[original] = to
        self.renames.append((original, column, to))

    def forget(self, original: str) -> None:
        del self.names[original]
        self.renames = [rename for rename in self.renames if rename[0] != original]
        self.dropped.append(original)


class TableDraft(_ColumnsDraft):
    """The pending changes of an ordinary table."""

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
        clauses = self.layout.columns[column].having(Setting.COLLATE)
        return fold(clauses[-1].value) if clauses and clauses[-1] not in self.removed else "BINARY"

    def drop_column(self, column: str) -> None:
        name = self.original(column)
        own = self.layout.columns[name].clauses
        naming = [clause for clause in self.standing() if name in clause.columns and clause not in own]
        if any(clause.kind is Setting.GENERATED for clause in naming):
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
        if "strict" in self.options:
            differs = plain_type(to) in _STRICT_WIDER.get(plain_type(definition.type).replace("INTEGER", "INT"), ())
            if not differs:
                raise Inapplicable(f"a STRICT {definition.type} column cannot become {to} and keep any value")
        elif affinity(to) is affinity(definition.type):
            raise Inapplicable(f"{to} stores values just as {definition.type or 'no type'} does")
        is_key = key is not None and key not in self.removed and key.columns == (name,)
        if name == self.alias or (is_key and plain_type(to) == "INTEGER" and "without rowid" not in self.options):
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
        settings = {Trait.DEFAULT: Setting.DEFAULT, Trait.COLLATION: Setting.COLLATE, Trait.FORMULA: Setting.GENERATED}
        clauses = definition.having(settings[trait])
        if not clauses or clauses[-1] in self.removed:
            raise Inapplicable(f"{column} has no {trait}")
        idle = _NULL.fullmatch(clauses[-1].value) if trait is Trait.DEFAULT else self.collation(name) == "BINARY"
        if trait is not Trait.FORMULA and (idle or name == self.alias):
            raise Inapplicable(f"the {trait} of {column} has no effect")
        self._remove(clauses)

    def drop_strict(self) -> None:
        if "strict" not in self.options:
            raise Inapplicable(f"{self.table.name} is not STRICT")
        columns = [self.layout.columns[name] for name in self.names]
        if any(plain_type(self.edits.get(column.type_span, column.type)) == "ANY" for column in columns):
            raise Inapplicable("without STRICT, an ANY column would convert the values that it holds")
        if list(self.names) == [self.alias]:
            raise Inapplicable("a rowid holds integers only, STRICT or not")
        self.options.remove("strict")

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
        """Every clause that states the constraint, which may be written more than once."""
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
            self.options.discard("without rowid")

    def _stored(self) -> list[str]:
        return [
            name for name in self.names if self.removed.issuperset(self.layout.columns[name].having(Setting.GENERATED))
        ]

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
        if "without rowid" in layout.options or self.alias is not None:
            listed = ""
        elif layout.rowid is None:
            raise Inapplicable(f"the columns of {table.name} hide its rowid")
        else:
            saved, listed = [layout.rowid, *saved], f" ({', '.join([layout.rowid, *columns])})"
        # Where a change makes rows clash, IGNORE or REPLACE would lose them without a word.
        verb = "INSERT OR ABORT" if any(not clause.aborts for clause in self.standing()) else "INSERT"
        select = f"SELECT {', '.join(saved)} FROM {table.ref}"
        statements = _copy_through(identifier(scratch), table, self._sql(), select, f"{verb} INTO {table.ref}{listed}")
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


class VirtualDraft(_ColumnsDraft):
    """The pending changes of a vec0 or FTS5 table."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.layout = virtual_layout(table.sql)
        self._vectors = {name: column.vector for name, column in self.layout.columns.items() if column.vector}
        self._casts: dict[str, str] = {}
        self._unset: set[Span] = set()
        options = self.layout.options
        unlisted = table.content is not None and options.get("COLUMNSIZE") == "0"
        if table.storage is Storage.VIRTUAL or table.content == "" or unlisted or options.get("LOCALE") == "1":
            raise Inapplicable(f"the rows of {table.name} cannot be read back as they were written")

    def drop_column(self, column: str) -> None:
        name = self.original(column)
        if list(self.names) == [name] or list(self._vectors) == [name]:
            raise Inapplicable(f"{self.table.name} cannot do without {column}")
        self.forget(name)
        self._vectors.pop(name, None)

    def rename(self, column: str, to: str) -> None:
        if self.table.content is not None:
            raise Inapplicable(f"{self.table.name} finds its text by the names of its columns")
        unspellable = self.table.storage is Storage.VECTOR and not (_VEC0_NAME.fullmatch(to) and identifier(to) == to)
        if unspellable or not to or fold(to) in (*_HIDDEN[self.table.storage], fold(self.table.name)):
            raise Inapplicable(f"a {self.table.storage} column cannot be called {to}")
        self.edits[self.layout.columns[self.original(column)].name_span] = identifier(to)
        super().rename(column, to)

    def retype(self, column: str, to: str) -> None:
        if vector := vector_type(to):
            self.reshape(column, vector)
            return
        argument = self.layout.columns[self.original(column)]
        spelled = "FLOAT" if fold(to) in ("REAL", "DOUBLE") else fold(to)
        cast, sources = _CASTS.get(spelled, ("", ()))
        is_key = argument.role in ("PRIMARY", "PARTITION")
        if argument.vector or family(argument.type) not in sources or (is_key and cast == "REAL"):
            raise Inapplicable(f"{self.table.name}.{column} cannot become {to} and keep its values")
        self.edits[argument.type_span] = spelled
        self._casts[argument.name] = cast

    def reshape(self, column: str, vector: Vector) -> None:
        argument = self.layout.columns[self.original(column)]
        if argument.vector is None or vector in (argument.vector, self._vectors[argument.name]):
            raise Inapplicable(f"{column} is no vector, or has that shape already")
        bits = ELEMENT_BITS.get(vector.element)
        if not bits or not 0 < vector.width <= _WIDEST or vector.width * bits % 8:
            raise Inapplicable(f"vec0 cannot store {vector.element}[{vector.width}]")
        if vector.element == "bit" and argument.metric:
            raise Inapplicable("a bit vector cannot keep a distance metric")
        self._vectors[argument.name] = vector
        self.edits[argument.type_span] = f"{vector.element}[{vector.width}]"

    def drop_option(self, option: Option) -> None:
        place = self.layout.settings.get(option)
        if place is None or place in self._unset or option.column in self.dropped:
            raise Inapplicable(f"{self.table.name} has no {option.text}")
        self._unset.add(place)
        if option.column:
            self.edits[place] = ""

    def rebuild(self, scratch: str) -> list[str]:
        table, layout = self.table, self.layout
        saved = [identifier(name) for name in self.names]
        filled = [identifier(name) for name in self.names.values()]
        restored = [self._restored(name) for name in self.names]
        if layout.key is None or (
            layout.key in self.dropped and family(layout.columns[layout.key].type) is Family.INTEGER
        ):
            saved.insert(0, "rowid" if layout.key is None else f"{identifier(layout.key)} AS rowid")
            filled.insert(0, "rowid")
            restored.insert(0, "rowid")
        select = f"SELECT {', '.join(saved)} FROM {table.ref}"
        if table.content:
            # A scan gives every row of the content table, indexed or not.
            select += f" WHERE rowid IN (SELECT id FROM {identifier(table.name + '_docsize')})"
        gone = self._unset.intersection(layout.parts) | {layout.columns[name].span for name in self.dropped}
        cuts = cut_items(layout.parts, layout.commas, gone)
        sql = splice(table.sql, [*cuts, *self.edits.items()])
        insert = f"INSERT INTO {table.ref} ({', '.join(filled)})"
        return _copy_through(
            identifier(scratch), table, sql, select, insert, "*" if restored == saved else ", ".join(restored)
        )

    def _restored(self, name: str) -> str:
        ref, old = identifier(name), self.layout.columns[name].vector
        if old is not None:
            return _converted(ref, old, self._vectors[name])
        return f"CAST({ref} AS {self._casts[name]})" if name in self._casts else ref


def _converted(blob: str, old: Vector, new: Vector) -> str:
    """SQL for a stored vector in another shape.

    A blob is read as floats unless a function marks it as something else.
    """
    if old.element == new.element:
        return _resized(blob, old, new.width)
    if new.element == "bit":
        return f"vec_quantize_binary({_resized(blob, old, new.width)})"
    if old.element == "float":
        return f"vec_quantize_int8({_resized(blob, old, new.width)}, 'unit')"
    converted = f"{_MARK[new.element]}(vec_to_json({_MARK[old.element]}({blob})))"
    return converted if old.width == new.width else _resized(converted, Vector(new.element, old.width), new.width)


def _resized(blob: str, old: Vector, width: int) -> str:
    if width > old.width:
        blob = f"CAST({blob} || zeroblob({vector_bytes(Vector(old.element, width - old.width))}) AS BLOB)"
    marked = blob if old.element == "float" else f"{_MARK[old.element]}({blob})"
    return f"vec_slice({marked}, 0, {width})" if width < old.width else marked


def _copy_through(scratch: str, table: Table, sql: str, saved: str, filled: str, restored: str = "*") -> list[str]:
    """Make a table anew and keep its rows. Nothing is renamed, so no view, trigger or foreign key is touched."""
    return [
        f"CREATE TABLE {scratch} AS {saved}",
        f"DROP TABLE {table.ref}",
        sql,
        f"{filled} SELECT {restored} FROM {scratch}",
        f"DROP TABLE {scratch}",
    ]
