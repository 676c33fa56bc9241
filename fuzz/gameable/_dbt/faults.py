"""The faults of a dbt project: a slip in a model's SQL, or a bad load of a source."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import TokenType, exp

from gameable._analysis import SourceText, Splice
from gameable._dbt.contents import ColumnSummary, is_key
from gameable._dbt.pipeline import INLINED, DbtNode
from gameable._model.results import slug
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile import words
from hypothesis_ddl.schema.expressions import conjuncts

SERIOUS = 70
"""Faults of this weight or more are tried in the whole project before any other."""
_KINDS = {
    "fan-out": (95, Aspect.UNIQUENESS),
    "inner-join": (90, Aspect.VOLUME),
    "loaded-twice": (85, Aspect.UNIQUENESS),
    "emptied": (80, Aspect.VOLUME),
    "lost-filter": (75, Aspect.DOMAIN),
    "changed-unit": (70, Aspect.DOMAIN),
    "stray-filter": (70, Aspect.VOLUME),
    "null-batch": (65, Aspect.PRESENCE),
    "wrong-aggregate": (60, Aspect.SYNC),
    "lost-distinct": (60, Aspect.UNIQUENESS),
    "stale": (55, Aspect.FRESHNESS),
    "scaled-batch": (50, Aspect.DOMAIN),
    "outer-join": (45, Aspect.REFERENCES),
    "lost-coalesce": (40, Aspect.PRESENCE),
}
"""How common each kind is in life and how much it spoils, from 0 to 100, and what it harms."""
_WRONG_AGGREGATES: dict[type[exp.Expr], str] = {exp.Sum: "max", exp.Avg: "sum", exp.Max: "min", exp.Min: "max"}
_BATCH_PERCENT = 2

_SlipInModel = tuple[str, str, str, Sequence[Splice]]
"""A fault's kind, what it is about, a clause that describes it, and the change to the SQL."""


@dataclass(frozen=True)
class DbtFault:
    node: str
    kind: str
    subject: str
    """The table, column or CTE that it is about. No position is part of it, so it outlives edits of the model."""
    clause: str
    sql: str
    """A source's mutation, or the model's whole SQL with the fault in it."""
    owner: str = ""
    """The node's name."""
    line: int | None = None

    @property
    def name(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    @property
    def id(self) -> str:
        return slug(f"{self.kind} {self.owner} {self.subject}")

    @property
    def weight(self) -> int:
        return _KINDS[self.kind][0]

    @property
    def aspect(self) -> Aspect:
        return _KINDS[self.kind][1]


def model_faults(node: DbtNode, sql: str, key: str, dialect: Dialect) -> list[DbtFault]:
    """Every slip that can be made in `sql`: the model's own, or its copy in a unit test. `key` is its first column."""
    text = SourceText(sql, dialect.sqlglot)
    faults, seen = [], Counter[tuple[str, str]]()
    for kind, subject, clause, splices in _slips(text):
        seen[kind, subject] += 1
        subject += f" {seen[kind, subject]}" if seen[kind, subject] > 1 else ""
        line = _source_line(node.written, sql, splices[0].start)
        faults.append(DbtFault(node.id, kind, subject, clause, text.spliced(splices), node.name, line))
    if key:
        kept = f"select * from (\n{sql}\n) as kept where coalesce(md5(cast({key} as text)), '') >= '2'"
        faults.append(DbtFault(node.id, "stray-filter", "", "a stray filter drops one row in eight", kept, node.name))
    return faults


def _slips(text: SourceText) -> Iterator[_SlipInModel]:
    for node in text.tree.walk(bfs=False, prune=lambda each: isinstance(each, exp.CTE) and INLINED in each.alias):
        if isinstance(node, exp.Join):
            yield from _join_slips(text, node)
        elif isinstance(node, exp.From) and node.parent and node.parent.args.get("group"):
            yield from _fan_out(text, node.this, "the rows of {} fan out before they are grouped")
        elif isinstance(node, exp.Where | exp.Having | exp.Qualify):
            for part in conjuncts(node.this):
                if span := text.of(part):
                    about = " ".join(dict.fromkeys(column.name for column in part.find_all(exp.Column)))
                    yield "lost-filter", about, f"the filter {_quoted(span.text)} is lost", [span._replace(text="true")]
        elif isinstance(node, exp.Distinct) and node.parent and not node.args.get("on"):
            first = node.expressions[0] if node.expressions else next(iter(node.parent.expressions), None)
            if first and (word := text.keyword_before(first, TokenType.DISTINCT)):
                yield (
                    "lost-distinct",
                    _enclosing_name(node),
                    f"{_enclosing_name(node)} loses its DISTINCT",
                    [word._replace(text="")],
                )
        else:
            yield from _value_slips(text, node)


def _join_slips(text: SourceText, join: exp.Join) -> Iterator[_SlipInModel]:
    if not (join.args.get("on") or join.args.get("using")) or join.kind not in ("", "INNER", "OUTER"):
        return
    yield from _fan_out(text, join.this, "the join to {} fans out")
    name = _table_name(join.this)
    if span := _table_span(join.this):
        word = text.keyword_at(span.start, TokenType.JOIN)
        if word and join.side:
            yield "inner-join", name, f"the outer join to {name} becomes an inner join", [word._replace(text="join")]
        elif word:
            yield "outer-join", name, f"the inner join to {name} becomes a left join", [word._replace(text="left join")]


def _fan_out(text: SourceText, table: exp.Expr, clause: str) -> Iterator[_SlipInModel]:
    if span := _table_span(table):
        written, own = text.sql[span.start : span.end], text.sql[table.this.meta["start"] : span.end]
        twice = f"(select * from {written} union all select * from {written})" + ("" if table.alias else f" as {own}")
        yield "fan-out", _table_name(table), clause.format(_table_name(table)), [span._replace(text=twice)]


def _value_slips(text: SourceText, node: exp.Expr) -> Iterator[_SlipInModel]:
    """Changes to how a selected column is computed."""
    scales = isinstance(node, exp.Div | exp.Mul) and _is_power_of_ten(node.expression)
    if not (scales or isinstance(node, exp.Coalesce) or type(node) in _WRONG_AGGREGATES):
        return
    if not isinstance(node.find_ancestor(exp.Alias, exp.Select), exp.Alias) or not (span := text.of(node)):
        return
    name, inner = _enclosing_name(node), text.of(node.this)
    if other := _WRONG_AGGREGATES.get(type(node)):
        changed = span._replace(text=re.sub(r"^\w+", other, span.text))
        yield "wrong-aggregate", name, f"{name} takes {other}() in place of {node.key}()", [changed]
    elif inner and scales:
        yield "changed-unit", name, f"{name} is not scaled by {node.expression.name}", [span._replace(text=inner.text)]
    elif inner:
        yield "lost-coalesce", name, f"{name} loses its COALESCE", [span._replace(text=f"({inner.text})")]


def source_faults(
    node: DbtNode, relation: str, columns: Sequence[ColumnSummary], dialect: Dialect
) -> Iterator[DbtFault]:
    """The bad loads of a source: it is empty or stale, or its newest rows are doubled, NULL or in another unit."""

    def fault(kind: str, subject: str, clause: str, sql: str) -> DbtFault:
        return DbtFault(node.id, kind, subject, clause, f"{sql};", node.name)

    yield fault("emptied", "", "the table is empty", f"DELETE FROM {relation}")
    if node.clock and node.stale_after:
        recent = f"extract(epoch FROM {node.clock}) > extract(epoch FROM now()) - {2 * node.stale_after}"
        yield fault("stale", "", "its loads have stopped", f"DELETE FROM {relation} WHERE {recent}")
    serial = next((each for each in columns if each.unique and each.is_integer and is_key(each.name)), None)
    loaded = (each for each in columns if each.is_time and words.says(each.name, words.LOADED | words.CREATED))
    order = next(loaded, None) or serial or next((each for each in columns if each.is_time), None)
    clock = node.clock or (dialect.identifier(order.name) if order else "")
    if not clock:
        yield fault("loaded-twice", "", "it is loaded twice", f"INSERT INTO {relation} SELECT * FROM {relation}")
        return
    size = f"(SELECT CAST(ceil(count(*) * {_BATCH_PERCENT} / 100.0) AS bigint) FROM {relation})"
    top = f"SELECT {clock} AS at_ FROM {relation} ORDER BY 1 DESC NULLS LAST LIMIT {size}"
    newest = f"WHERE {clock} >= (SELECT min(at_) FROM ({top}) AS newest)"
    batch = f"its newest {_BATCH_PERCENT}% of rows"
    refs = {each: dialect.identifier(each.name) for each in columns}
    again = fault(
        "loaded-twice", "", f"{batch} are loaded twice", f"INSERT INTO {relation} SELECT * FROM {relation} {newest}"
    )
    yield again
    if serial:
        values = ", ".join(
            f"{ref} + (SELECT max({ref}) FROM {relation})" if c is serial else ref for c, ref in refs.items()
        )
        sql = f"INSERT INTO {relation} SELECT {values} FROM {relation} {newest};"
        yield replace(again, subject="new ids", clause=f"{again.clause}, under new ids", sql=sql)
    for column, ref in refs.items():
        if column is not serial and not column.nulls:
            sql = f"UPDATE {relation} SET {ref} = NULL {newest}"
            yield fault("null-batch", column.name, f"{column.name} is NULL in {batch}", sql)
        if column.is_measure:
            sql = f"UPDATE {relation} SET {ref} = {ref} * 100 {newest}"
            yield fault("scaled-batch", column.name, f"{column.name} is 100 times too large in {batch}", sql)


def _table_span(table: exp.Expr) -> Splice | None:
    parts = table.parts if isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier) else []
    known = parts and all("start" in part.meta for part in parts)
    return Splice(parts[0].meta["start"], parts[-1].meta["end"] + 1, "") if known else None


def _table_name(table: exp.Expr) -> str:
    return (table.name or table.alias).removeprefix(INLINED)


def _enclosing_name(node: exp.Expr) -> str:
    """The column or the CTE in which a node stands."""
    named = node.find_ancestor(exp.Alias, exp.CTE)
    return named.alias if named else "the result"


def _is_power_of_ten(node: exp.Expr) -> bool:
    return node.is_number and re.fullmatch(r"10+(\.0*)?|0?\.0*1", node.name) is not None


def _quoted(sql: str) -> str:
    line = " ".join(sql.split())
    return f"`{line}`" if len(line) <= 60 else f"`{line[:57]}...`"


def _source_line(written: str, compiled: str, offset: int) -> int | None:
    """The line of the model's file that the compiled line at this offset comes from."""
    own, lines = ([line.strip() for line in text.split("\n")] for text in (written, compiled))
    at = compiled.count("\n", 0, offset)
    for tag, first, last, start, end in difflib.SequenceMatcher(None, own, lines, autojunk=False).get_opcodes():
        if start <= at < end and first < last:
            alike = max(
                range(first, last), key=lambda each: difflib.SequenceMatcher(None, own[each], lines[at]).ratio()
            )
            return 1 + (first + at - start if tag == "equal" else alike)
    return None
