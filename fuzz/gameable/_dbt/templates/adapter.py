"""The few objects through which a dbt macro asks the database. Macros know them by the names that dbt gives them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gameable._dbt.contents import columns_of, rows_of
from gameable._dbt.pipeline import INLINED, DbtNode, NodeKind, Pipeline
from gameable._engines.base import Database, Row
from hypothesis_ddl.dialects.base import dialect_named


class Relation(dict[str, object]):
    """What `ref` and `source` give. It is a mapping, because that is how dbt_utils recognizes one."""

    def __init__(self, node: DbtNode, database: str) -> None:
        super().__init__(metadata={"type": "Relation"})
        self.is_cte = node.kind is NodeKind.EPHEMERAL
        self.database, self.schema = database, node.schema
        self.name = self.identifier = self.table = node.alias
        self._text = INLINED + node.alias if self.is_cte else node.relation

    def render(self) -> str:
        return self._text

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Column:
    name: str
    data_type: str

    @property
    def column(self) -> str:
        return self.name

    @property
    def dtype(self) -> str:
        return self.data_type

    @property
    def quoted(self) -> str:
        return f'"{self.name}"'

    @staticmethod
    def translate_type(name: str) -> str:
        return "TEXT" if name.lower() == "string" else name

    @staticmethod
    def numeric_type(name: str, precision: int, scale: int) -> str:
        return f"{name}({precision},{scale})"


class _Values(tuple[object, ...]):
    """A row or a column of a Table."""

    __slots__ = ()

    def values(self) -> list[object]:
        return list(self)


class Table:
    """The answer to `run_query`. Its cells are known by their positions only."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = [_Values(row) for row in rows]
        self.columns = [_Values(cells) for cells in zip(*rows, strict=True)]

    def __iter__(self) -> Iterator[_Values]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> _Values:
        return self.rows[at]


class Adapter:
    """Answers from the copy of the database, which it can only read."""

    def __init__(self, database: Database, pipeline: Pipeline) -> None:
        self._database, self._pipeline = database, pipeline

    def type(self) -> str:
        return self._pipeline.adapter

    def quote(self, name: str) -> str:
        return f'"{name}"'

    def get_columns_in_relation(self, relation: Relation) -> list[Column]:
        dialect = dialect_named(self._pipeline.dialect)
        columns = columns_of(self._database, self._pipeline.local(str(relation)), dialect)
        return [Column(each.name, each.type) for each in columns]

    def get_relation(self, database: str, schema: str, identifier: str) -> Relation | None:
        nodes = (node for node in self._pipeline.nodes.values() if (node.schema, node.alias) == (schema, identifier))
        return next((Relation(node, database) for node in nodes), None)

    def execute(self, sql: str, **_: object) -> tuple[None, Table]:
        return None, Table(rows_of(self._database, self._pipeline.local(sql), plain=False))


class NoAnswer(Exception):
    """A macro has asked about a parent, which in a unit test is only a CTE."""


class UnitTestAdapter(Adapter):
    """Answers as the database does while dbt compiles a unit test."""

    def get_columns_in_relation(self, relation: Relation) -> list[Column]:
        return []

    def get_relation(self, database: str, schema: str, identifier: str) -> Relation | None:
        raise NoAnswer

    def execute(self, sql: str, **_: object) -> tuple[None, Table]:
        if any(node.relation and node.relation in sql for node in self._pipeline.nodes.values()):
            raise NoAnswer
        return super().execute(sql)
