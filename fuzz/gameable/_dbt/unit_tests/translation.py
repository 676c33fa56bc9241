"""How a project's SQL gets to the engine that runs the made-up rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from sqlglot import exp

from gameable._dbt.pipeline import DbtNode
from gameable._dbt.unit_tests.lineage import Origin
from gameable._dbt.unit_tests.values import ColumnType, Kind, column_type

TEXT_FORM = "the way in which a value is printed"
"""A doubt that decides no join, because both sides print alike."""
_NOT_COMPARED = (Kind.JSON, Kind.LIST)


class Translator:
    """For a project that runs on that engine itself, so that nothing changes. A warehouse has a subclass."""

    is_foreign = False

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        """What sqlglot calls the project's dialect."""
        self.engine = dialect
        """What sqlglot calls the engine's."""

    @property
    def is_postgres(self) -> bool:
        """Whether dbt runs the tests on PostgreSQL, whose adapter and whose numbers have ways of their own."""
        return self.dialect == "postgres"

    def query(self, sql: str, tables: Mapping[str, Mapping[str, str]] | None = None) -> str:
        """The query for the engine, or Rejected. With the columns' types in `tables`, it is slower and more exact."""
        return sql

    def type(self, declared: str) -> ColumnType:
        """The engine's type for a column of the project."""
        return column_type(declared, self.dialect)

    def can_give(self, declared: str) -> bool:
        """Whether dbt turns a fixture's text into the value of this type that the engine does."""
        return True

    def doubt(self, node: exp.Expr, kinds: Collection[Kind]) -> str:
        """The name of the node's operation, if its result on columns of these kinds may not be the project's."""
        return ""

    def twins(self, tree: exp.Expr) -> Iterator[exp.Expr]:
        """Other readings of the engine's query. A test holds only rows on which they all agree."""
        return iter(())

    def can_expect(self, model: DbtNode, name: str, type: ColumnType, origin: Origin) -> bool:
        """Whether a test may say what this column of the model holds."""
        if type.kind is Kind.OTHER:
            # dbt cannot cast to an enum of PostgreSQL.
            return origin.is_copy and not self.is_postgres
        return type.kind not in _NOT_COMPARED

    def expected(self, model: DbtNode, name: str, type: ColumnType, text: str) -> str:
        """The engine's value as a test should expect it. Raises Unfit where the project's may be another."""
        return text
