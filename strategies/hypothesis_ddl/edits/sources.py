"""Which columns each SELECT of a query can see, and what sort of value an expression has."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cached_property

from sqlglot import exp
from sqlglot.errors import SqlglotError

from hypothesis_ddl.edits.text import SourceText

ColumnTypes = Mapping[str, Mapping[str, str]]
"""For each table, by its name without a schema: each column's type, as the engine writes it."""


class Sort(Enum):
    """Types whose values can take each other's place."""

    NUMBER = auto()
    TEXT = auto()
    DATE = auto()
    TIMESTAMP = auto()
    BOOLEAN = auto()
    OTHER = auto()
    UNKNOWN = auto()


_MOST_ALIKE = 2
_NUMBERS = (exp.Count, exp.Sum, exp.Avg, exp.Mul, exp.Div, exp.Round, exp.Abs, exp.DateDiff, exp.RowNumber, exp.Extract)
_TEXTS = (exp.Lower, exp.Upper, exp.Trim, exp.Concat, exp.DPipe, exp.Substring, exp.GroupConcat)
_LIKE_FIRST_ARGUMENT = (
    *(exp.Alias, exp.Paren, exp.Neg, exp.Add, exp.Sub, exp.Coalesce, exp.Nullif, exp.Min, exp.Max),
    *(exp.Window, exp.Filter, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.TimestampTrunc),
)


class Sources:
    """Follows columns through a query's CTEs and subqueries. All names are in lower case."""

    def __init__(self, text: SourceText, types: ColumnTypes, inlined_prefix: str) -> None:
        self._text = text
        self._types = {table.lower(): columns for table, columns in types.items()}
        self._inlined_prefix = inlined_prefix
        self._ctes = {cte.alias.lower(): cte for cte in text.tree.find_all(exp.CTE)}
        self._columns: dict[int, dict[str, Sort]] = {}

    def is_inlined(self, node: exp.Expr) -> bool:
        """Whether this is a CTE that holds another query's text, which is not ours to edit."""
        return bool(self._inlined_prefix) and isinstance(node, exp.CTE) and self._inlined_prefix in node.alias

    def of(self, select: exp.Expr | None) -> list[exp.Expr]:
        """The tables and subqueries in a SELECT's FROM and its joins."""
        if select is None or not select.args.get("from_"):
            return []
        return [clause.this for clause in (select.args["from_"], *(select.args.get("joins") or ()))]

    def table_behind(self, source: exp.Expr) -> str:
        """The stored table that a source starts from, which stays the same when a CTE or an alias is renamed."""
        seen = set()
        while id(source) not in seen:
            seen.add(id(source))
            inner = self.of(self._select_in(source))
            is_inlined = self._inlined_prefix and source.name.startswith(self._inlined_prefix)
            if is_inlined or not inner:
                break
            source = inner[0]
        return source.name.removeprefix(self._inlined_prefix).lower() if isinstance(source, exp.Table) else ""

    def columns(self, source: exp.Expr) -> dict[str, Sort]:
        """The columns of a table or subquery, as far as they are known."""
        if id(source) not in self._columns:
            # A recursive CTE meets itself, and then finds this entry.
            self._columns[id(source)] = {}
            self._columns[id(source)] = self._read_columns(source)
        return self._columns[id(source)]

    def most_alike(self, column: exp.Column, excluded: Collection[str] = ()) -> list[str]:
        """The few columns of the same source and sort whose names are most like this one's, and so get mixed up."""
        source = self.source_of(column)
        own, sort = column.name.lower(), self.sort(column)
        columns = self.columns(source) if source else {}
        others = [name for name, its in columns.items() if its is sort and name not in ("", own, *excluded)]
        others.sort(key=lambda name: -SequenceMatcher(None, own, name).ratio())
        return others[:_MOST_ALIKE]

    def spelling(self, name: str) -> str:
        """A column's name as the query writes it, or else as it is declared."""
        return self._spellings.get(name) or exp.to_identifier(name).sql(self._text.dialect)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        dialect = self._text.dialect
        spellings = {}
        for columns in self._types.values():
            for name in columns:
                # A name that the engine would fold to another case needs quotes, and so does a keyword.
                needs_quotes = dialect.case_sensitive(name) or name.upper() in dialect.tokenizer_class.KEYWORDS
                spellings[name.lower()] = exp.to_identifier(name, quoted=needs_quotes or None).sql(dialect)
        for node in self._text.tree.find_all(exp.Column, exp.Alias):
            identifier = node.args.get("alias") or node.this
            spellings[identifier.name.lower()] = identifier.sql(dialect, comments=False)
        return spellings

    def source_of(self, column: exp.Column) -> exp.Expr | None:
        """The table or subquery that a column is read from."""
        select = column.parent_select
        while select is not None:
            sources = self.of(select)
            for source in sources:
                if column.table and source.alias_or_name.lower() == column.table.lower():
                    return source
                if not column.table and column.name.lower() in self.columns(source):
                    return source
            if not column.table and len(sources) == 1:
                return sources[0]
            select = select.parent_select
        return None

    def sort(self, node: exp.Expr) -> Sort:
        """The sort of value that an expression gives."""
        if isinstance(node, exp.Column):
            source = self.source_of(node)
            return self.columns(source).get(node.name.lower(), Sort.UNKNOWN) if source else Sort.UNKNOWN
        if isinstance(node, exp.Cast):
            return _sort_of_type(node.to)
        if isinstance(node, exp.Case):
            return self.sort(node.args["ifs"][0].args["true"])
        if isinstance(node, _LIKE_FIRST_ARGUMENT):
            return self.sort(node.this)
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
            return Sort.BOOLEAN
        if node.is_number or isinstance(node, _NUMBERS):
            return Sort.NUMBER
        if node.is_string or isinstance(node, _TEXTS):
            return Sort.TEXT
        return Sort.UNKNOWN

    def _select_in(self, source: exp.Expr) -> exp.Select | None:
        """The SELECT that names the columns of a subquery or of a reference to a CTE."""
        if isinstance(source, exp.Table):
            cte = None if source.db else self._ctes.get(source.name.lower())
            # In `WITH orders AS (SELECT * FROM orders)`, the inner name is the stored table.
            if cte is None or source.find_ancestor(exp.CTE) is cte:
                return None
            source = cte.this
        while isinstance(source, exp.Subquery | exp.SetOperation):
            source = source.this
        return source if isinstance(source, exp.Select) else None

    def _read_columns(self, source: exp.Expr) -> dict[str, Sort]:
        select = self._select_in(source)
        if select is None:
            declared = self._types.get(source.name.lower(), {})
            return {name.lower(): self._sort_of_written(written) for name, written in declared.items()}
        columns: dict[str, Sort] = {}
        for selected in select.expressions:
            if not selected.is_star:
                columns[selected.alias_or_name.lower()] = self.sort(selected)
                continue
            for inner in self.of(select):
                if selected.text("table").lower() in ("", inner.alias_or_name.lower()):
                    columns |= self.columns(inner)
        return columns

    def _sort_of_written(self, written: str) -> Sort:
        try:
            return _sort_of_type(exp.DataType.build(written, dialect=self._text.dialect))
        except (SqlglotError, ValueError):
            return Sort.UNKNOWN


def _sort_of_type(declared: exp.DataType) -> Sort:
    if declared.is_type("boolean"):
        return Sort.BOOLEAN
    if declared.is_type("date"):
        return Sort.DATE
    if declared.is_type(*exp.DataType.NUMERIC_TYPES):
        return Sort.NUMBER
    if declared.is_type(*exp.DataType.TEXT_TYPES):
        return Sort.TEXT
    if declared.is_type(*exp.DataType.TEMPORAL_TYPES):
        return Sort.TIMESTAMP
    return Sort.OTHER
