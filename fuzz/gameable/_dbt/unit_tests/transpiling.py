"""A warehouse's SQL on DuckDB, and what a test must leave out because the two may differ.

sqlglot does all translating. What is here only decides which results to trust.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from gameable._dbt.pipeline import DbtNode
from gameable._dbt.unit_tests.lineage import Origin
from gameable._dbt.unit_tests.translation import TEXT_FORM, Translator
from gameable._dbt.unit_tests.values import ColumnType, Kind, Unfit, column_type, kind_of
from gameable._engines.base import Refusal, Rejected

_SAME_EVERYWHERE = (
    *(exp.Connector, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Nvl2, exp.DecodeCase, exp.Exists),
    *(exp.Greatest, exp.Least, exp.Abs, exp.Sign, exp.Round, exp.Floor, exp.Ceil, exp.SafeDivide),
    *(exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.LogicalAnd, exp.LogicalOr),
    *(exp.AnyValue, exp.ArgMin, exp.ArgMax, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile),
    *(exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Left, exp.Right, exp.Substring, exp.Replace, exp.SplitPart),
    *(exp.StartsWith, exp.EndsWith, exp.Contains, exp.MD5, exp.LowerHex),
    *(exp.Date, exp.TsOrDsToDate, exp.DateFromParts, exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Hour, exp.Minute),
    *(exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime),
)
_BY_UNIT = (
    *(exp.DateAdd, exp.DateSub, exp.TimestampAdd, exp.TimestampSub, exp.DatetimeAdd, exp.DatetimeSub, exp.TimeAdd),
    *(exp.TsOrDsAdd, exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc, exp.Extract, exp.LastDay),
)
_DIFFERENCES = (exp.DateDiff, exp.TimestampDiff, exp.DatetimeDiff)
_PLAIN_UNITS = ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE")
"""Where a week starts is a setting, and seconds may come with a fraction."""
_COUNT_BOUNDARIES = ("snowflake", "redshift", "tsql", "fabric")
"""As on DuckDB, the difference of two times there is the number of boundaries between them."""
_MAKES_TEXT = (exp.Concat, exp.ConcatWs, exp.DPipe, exp.GroupConcat)
_PRINTED_ALIKE = frozenset((Kind.TEXT, Kind.INTEGER, Kind.DATE, Kind.UUID, Kind.OTHER))
_SURE_DECIMALS = 4


class WarehouseTranslator(Translator):
    is_foreign = True

    def __init__(self, dialect: str, catalogue: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        super().__init__(dialect)
        self.engine = "duckdb"
        self._catalogue = catalogue

    def query(self, sql: str, tables: Mapping[str, Mapping[str, str]] | None = None) -> str:
        try:
            tree = sqlglot.parse_one(sql, self.dialect)
            if tables:
                blind = f"{self.dialect}, normalization_strategy = case_insensitive"
                schema = MappingSchema(dict(tables), dialect=blind)
                tree = qualify(tree, dialect=blind, schema=schema, validate_qualify_columns=False)
                tree = annotate_types(tree, schema, dialect=blind)
            return tree.sql(self.engine, copy=False, comments=False, unsupported_level=ErrorLevel.RAISE)
        except ParseError as error:
            place = f" at `{error.errors[0]['highlight']}`" if error.errors else ""
            raise Rejected(Refusal(f"sqlglot cannot read it{place}")) from None
        except (SqlglotError, RecursionError) as error:
            raise Rejected(Refusal(f"sqlglot cannot translate it: {str(error).splitlines()[0]}")) from None

    def type(self, declared: str) -> ColumnType:
        type = column_type(declared, self.dialect)
        if type.kind is Kind.DECIMAL and "(" not in declared and self.dialect == "snowflake":
            # The catalogue leaves out a NUMBER's scale, and a whole number fits any.
            return ColumnType("BIGINT", Kind.INTEGER, scale=0)
        if type.kind is Kind.DECIMAL:
            return replace(type, sql=f"DECIMAL(18, {type.scale})", limit=min(type.limit, 10**9))
        try:
            parsed = exp.DataType.build(declared, dialect=self.dialect)
        except SqlglotError:
            return replace(type, sql="VARCHAR")
        if parsed.is_type("variant", "object", "super", "jsonb") or (type.kind is Kind.LIST and not parsed.expressions):
            return ColumnType("JSON", Kind.JSON)
        if type.kind is Kind.TEXT or (type.kind is Kind.OTHER and not parsed.is_type("struct", "map", "interval")):
            return replace(type, sql="VARCHAR")
        return replace(type, sql=parsed.sql(self.engine, unsupported_level=ErrorLevel.IGNORE))

    def can_give(self, declared: str) -> bool:
        kind = self.type(declared).kind
        return kind is not Kind.LIST and (self.is_postgres or kind not in (Kind.JSON, Kind.OTHER))

    def doubt(self, node: exp.Expr, kinds: Collection[Kind]) -> str:
        to = kind_of(node.to) if isinstance(node, exp.Cast) else None
        if to is Kind.TEXT or isinstance(node, _MAKES_TEXT):
            is_alike = _PRINTED_ALIKE.issuperset(kinds) and not node.find(exp.Div, exp.Avg, exp.Predicate)
            return "" if is_alike else TEXT_FORM
        if to is Kind.INTEGER and self.dialect in ("spark", "databricks", "tsql", "fabric"):
            return "" if Kind.DECIMAL not in kinds and not node.find(exp.Div) else "a cast that truncates"
        if to:
            return ""
        if isinstance(node, exp.Func) and not self._is_same(node, kinds):
            return f"`{node.name if isinstance(node, exp.Anonymous) else node.sql_name()}`".upper()
        return "`SIMILAR TO`" if isinstance(node, exp.SimilarTo) else ""

    def twins(self, tree: exp.Expr) -> Iterator[exp.Expr]:
        if not tree.find(exp.Div):
            return
        # DuckDB divides by zero without an error, and a warehouse does not.
        twin = tree.copy()
        for node in reversed(list(twin.find_all(exp.Div))):
            divisor = exp.Paren(this=node.expression.copy())
            refusal = exp.Anonymous(this="error", expressions=[exp.Literal.string("division by zero")])
            node.set("expression", exp.Case().when(divisor.eq(0), refusal).else_(divisor))
        yield twin
        if self._divides_integers:
            twin = tree.copy()
            for node in reversed(list(twin.find_all(exp.Div))):
                node.replace(exp.IntDiv(this=node.this, expression=node.expression))
            yield twin

    def can_expect(self, model: DbtNode, name: str, type: ColumnType, origin: Origin) -> bool:
        if origin.marks or not super().can_expect(model, name, type, origin):
            return False
        declared = self._declared(model, name)
        if declared is None:
            return origin.is_copy or type.kind not in (Kind.FLOAT, Kind.DECIMAL, Kind.INSTANT)
        theirs = self.type(declared).kind
        if theirs in (Kind.OTHER, Kind.JSON, Kind.LIST):
            return False
        if type.kind is Kind.FLOAT or theirs is Kind.FLOAT:
            return theirs is Kind.FLOAT and type.kind.is_number
        if self.is_postgres and theirs is Kind.DECIMAL and "(" not in declared:
            # Each value there has a scale of its own, and dbt tells 45.0 from 45.00.
            return origin.is_copy or (type.kind is Kind.INTEGER and not origin.divides)
        if type.kind.is_time:
            return theirs.is_time and (type.kind is not Kind.INSTANT or theirs is Kind.INSTANT)
        return theirs is type.kind or (theirs.is_number and type.kind.is_number)

    def expected(self, model: DbtNode, name: str, type: ColumnType, text: str) -> str:
        if type.kind is Kind.FLOAT and ("e" in text or Decimal(text) != round(Decimal(text), _SURE_DECIMALS)):
            raise Unfit
        if type.kind is Kind.DECIMAL and "." in text:
            return text.rstrip("0").removesuffix(".")
        declared = self._declared(model, name)
        if type.kind is Kind.TIMESTAMP and declared and self.type(declared).kind is Kind.DATE:
            # DuckDB makes a timestamp of a date that is truncated or added to.
            if not text.endswith(" 00:00:00"):
                raise Unfit
            return text.removesuffix(" 00:00:00")
        return text

    @cached_property
    def _divides_integers(self) -> bool:
        return Dialect.get_or_raise(self.dialect).TYPED_DIVISION

    def _declared(self, model: DbtNode, name: str) -> str | None:
        columns = self._catalogue.get(model.id, ())
        return next((type for each, type in columns if each.lower() == name.lower()), None)

    def _is_same(self, node: exp.Func, kinds: Collection[Kind]) -> bool:
        unit = (node.name if isinstance(node, exp.Extract) else node.text("unit") or "day").upper()
        if isinstance(node, _DIFFERENCES):
            if self.dialect in _COUNT_BOUNDARIES:
                return unit in (*_PLAIN_UNITS, "SECOND")
            return (
                unit == "DAY"
                and isinstance(node, exp.DateDiff)
                and (self.dialect != "bigquery" or _are_dates(node, kinds))
            )
        if isinstance(node, _BY_UNIT):
            return unit in _PLAIN_UNITS
        if isinstance(node, exp.Anonymous):
            return self.is_postgres and node.name.lower() == "now"
        if isinstance(node, exp.Round) and Kind.FLOAT in kinds:
            # PostgreSQL rounds the half of a float to the even number.
            return not self.is_postgres or bool(node.args.get("decimals"))
        return isinstance(node, _SAME_EVERYWHERE)


def _are_dates(node: exp.Func, kinds: Collection[Kind]) -> bool:
    """Whether both times of a difference are dates. Between timestamps, BigQuery counts whole days."""
    sides = (node.this, node.expression)
    is_cut = all(isinstance(each, exp.Date | exp.CurrentDate) or each.is_type("date") for each in sides)
    return is_cut or {Kind.TIMESTAMP, Kind.INSTANT}.isdisjoint(kinds)
