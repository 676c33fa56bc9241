"""The pending changes of a vec0 or fts5 table. Neither has ALTER TABLE, so each is made anew around its rows."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.sqlite.affinity import family
from hypothesis_ddl.dialects.sqlite.draft import Draft, copy_through, cut_items
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier
from hypothesis_ddl.dialects.sqlite.tokens import Span, splice
from hypothesis_ddl.dialects.sqlite.virtual import vector_type, virtual_layout
from hypothesis_ddl.schema.changes import Inapplicable
from hypothesis_ddl.schema.model import Family, Option, Storage, Table, Vector

_VEC0_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_HIDDEN = {Storage.VECTOR: ("ROWID", "DISTANCE", "K"), Storage.SEARCH: ("ROWID", "RANK")}
_WIDEST = 8192
_BITS = {"float": 32, "int8": 8, "bit": 1}
_MARK = {"float": "vec_f32", "int8": "vec_int8", "bit": "vec_bit"}
# vec0 checks each value's type, so a column can only become what all of its values can be cast to.
_CASTS = {
    "TEXT": ("TEXT", (Family.INTEGER, Family.REAL, Family.BOOLEAN)),
    "FLOAT": ("REAL", (Family.INTEGER, Family.BOOLEAN)),
    "INTEGER": ("INTEGER", (Family.BOOLEAN,)),
}


class VirtualDraft(Draft):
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
        if vector.element not in _BITS or not 0 < vector.width <= _WIDEST or vector.width * _BITS[vector.element] % 8:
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
        return copy_through(
            identifier(scratch), table, sql, select, insert, "*" if restored == saved else ", ".join(restored)
        )

    def _restored(self, name: str) -> str:
        ref, old = identifier(name), self.layout.columns[name].vector
        if old is not None:
            return _converted(ref, old, self._vectors[name])
        return f"CAST({ref} AS {self._casts[name]})" if name in self._casts else ref


def _converted(blob: str, old: Vector, new: Vector) -> str:
    """A stored blob is taken for floats unless a function marks it as something else."""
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
        blob = f"CAST({blob} || zeroblob({(width - old.width) * _BITS[old.element] // 8}) AS BLOB)"
    marked = blob if old.element == "float" else f"{_MARK[old.element]}({blob})"
    return f"vec_slice({marked}, 0, {width})" if width < old.width else marked
