"""The stricter siblings of a probe: its own text, with one place mended where bad rows may slip through."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlglot import TokenType, exp

from gameable._analysis.assertions import polarities
from gameable._analysis.conditions import Weight, is_join, weight
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side, is_count, number
from gameable._analysis.text import SourceText, Splice
from gameable._analysis.times import function_name, is_clock
from gameable._model.specs import QueryProbe
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.profile.words import stems
from hypothesis_ddl.schema.model import Family, Schema, Table

_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_TESTS = (exp.In, exp.Between, exp.Like, exp.ILike, exp.Glob, exp.RegexpLike, exp.EQ, *_ORDERINGS)
_COARSE = {"date", "round", "cast", "floor", "trunc", "date_trunc", "timestamp_trunc", "ts_or_ds_to_date"}


class Slip(StrEnum):
    """The kinds of slip. Each is the start of a finding's id."""

    JOIN = "join-drops-rows"
    NULL = "null-slips-through"
    CASE = "case-slips-through"
    SIGN = "one-sided-difference"
    ZERO = "zero-divisor"
    WHOLE = "whole-number-division"
    TOTALS = "errors-cancel"
    COUNTS = "counts-agree"
    COARSE = "rounded-comparison"
    LIMIT = "limited-sample"
    WINDOW = "window-loses-place"


@dataclass(frozen=True)
class Sibling:
    slip: Slip
    place: Place
    """The column or table that it is about."""
    queries: tuple[str, ...]
    """The mended query, the strictest form first."""
    why: str
    """Why the probe misses a row that this one sees."""
    columns: frozenset[Place] = frozenset()
    """Columns that the mended query reads, and the probe may not."""
    order: tuple[Place, ...] = ()
    """The order in which the rows that matter are neighbours."""
    unlike: tuple[str, ...] = ()
    """A query with the other parts of the mend. A row that it sees too shows another slip than this one."""


def siblings(probe: QueryProbe, schema: Schema) -> list[Sibling]:
    """One for each kind and place. Whether it is green on the baseline, and really stricter, only trials can tell."""
    found: dict[tuple[Slip, Place], Sibling] = {}
    with suppress(RecursionError):
        for sibling in _Deriver(probe, schema).all():
            if (
                sibling.queries
                and (first := found.setdefault((sibling.slip, sibling.place), sibling)).slip is Slip.TOTALS
            ):
                queries = tuple(dict.fromkeys(first.queries + sibling.queries))
                found[first.slip, first.place] = replace(
                    first, queries=queries, columns=first.columns | sibling.columns
                )
    return list(found.values())


class _Deriver:
    def __init__(self, probe: QueryProbe, schema: Schema) -> None:
        self.schema, self.lineage = schema, Lineage(probe.query, schema)
        self.text = SourceText(probe.query, self.lineage.dialect)
        self.sides = polarities(probe, self.lineage) if isinstance(self.lineage.tree, exp.Query) else []
        self.bad = [node for node, side in self.sides if side is Side.HIGH and _is_comparison(node)]
        """The comparisons that are true of a bad row."""

    def all(self) -> Iterator[Sibling]:
        for select in self.lineage.tree.find_all(exp.Select) if self.sides else ():
            yield from self._joins(select)
            yield from self._limit(select)
        for node in self.bad:
            yield from self._null(node)
            yield from self._case(node)
            yield from self._zero_divisor(node)
            yield from self._coarse(node)
        for node, side in self.sides:
            yield from self._one_sided(node, side)
            yield from self._whole_numbers(node, side)
            yield from self._hidden_null(node, side)
            yield from self._totals(node, side)
            yield from self._counts(node, side)
        for call in self.lineage.tree.find_all(exp.Lag, exp.Lead) if self.sides else ():
            yield from self._window(call)

    def _source(self, node: exp.Expr) -> str:
        found = self.text.of(node)
        return found.text if found else ""

    def _with(self, node: exp.Expr, template: str, *parts: exp.Expr) -> list[Splice]:
        """The node's text replaced by a template, in which {0} is that text and the others are those of `parts`."""
        own, texts = self.text.of(node), [self._source(part) for part in parts]
        return [own._replace(text=template.format(own.text, *texts))] if own and all(texts) else []

    def _queries(self, *forms: Sequence[Splice]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.text.spliced(form) for form in forms if form))

    def _place(self, *nodes: exp.Expr) -> Place:
        """The first column that the nodes are computed from, else the first table that the probe counts."""
        places = (self.lineage.place(each) for each in self.lineage.walk(*nodes) if isinstance(each, exp.Column))
        tables = (name for select in self.lineage.tree.find_all(exp.Select) for name in self.lineage.sources(select))
        return next(filter(None, places), None) or (next((name for name in tables if isinstance(name, str)), ""), "")

    def _joins(self, select: exp.Select) -> Iterator[Sibling]:
        own = [node for node in self.bad if node.parent_select is select and not is_join(self.lineage, node)]
        lists_bad_rows = bool(own) or any(node is select and side is Side.HIGH for node, side in self.sides)
        for join in select.args.get("joins") or () if lists_bad_rows else ():
            keyword, alias = self.text.keyword_before(join.this, TokenType.JOIN), join.this.alias_or_name
            if keyword is None or not join.args.get("on") or join.side == "FULL":
                continue
            aliases = {id(node): {column.table for column in node.find_all(exp.Column)} for node in own}
            far = [node for node in own if alias in aliases[id(node)]]
            both = [
                node for node in far if len(aliases[id(node)]) > 1 and (isinstance(node, exp.NEQ) or node.find(exp.Abs))
            ]
            keys = sorted(join.args["on"].find_all(exp.Column), key=lambda column: column.table == alias)
            # A reconciliation needs every row of both sides. Any other check needs those of the side that it is about.
            kinds = {
                "": ("LEFT", "RIGHT" * bool(both)),
                "LEFT": ("LEFT", "FULL" * bool(both)),
                "RIGHT": ("FULL" * bool(both), ""),
            }
            for kind, key, tests in zip(kinds[join.side], keys[:1] + keys[-1:], (far, both), strict=False):
                lenient = [splice for node in tests for splice in self._with(node, "({0}) IS NOT FALSE")]
                word = [keyword._replace(text=f"{kind} JOIN")] if kind != join.side else []
                if kind and (word or not both):
                    place, partner = self._place(key), self._place(*(each for each in keys if each is not key))
                    why = f"A row of {place[0]} that has no partner in {partner[0]} drops out before it is judged."
                    yield Sibling(
                        Slip.JOIN,
                        place,
                        self._queries(word + lenient, word if not both else []),
                        why,
                        unlike=self._queries(lenient if word else []),
                    )

    def _limit(self, select: exp.Select) -> Iterator[Sibling]:
        limit = select.args.get("limit")
        rows = number(limit.expression) if isinstance(limit, exp.Limit) else None
        if limit and rows and rows > 1 and select is not self.lineage.tree and not select.args.get("offset"):
            keyword, end = self.text.keyword_before(limit, TokenType.LIMIT), self.text.end_of(limit)
            table = next((name for name in self.lineage.sources(select) if isinstance(name, str)), "")
            if keyword and end and table:
                cut = Splice(len(self.text.sql[: keyword.start].rstrip(" ")), end, "")
                yield Sibling(
                    Slip.LIMIT, (table, ""), self._queries([cut]), f"It looks at only {rows:,.0f} rows of {table}."
                )

    def _null(self, node: exp.Expr) -> Iterator[Sibling]:
        """Equality with one value picks rows, and a NULL is rightly not among them. So does a window of time."""
        if (
            isinstance(node, exp.EQ | exp.In | exp.Like | exp.ILike | exp.Glob)
            or weight(self.lineage, node) is Weight.FILTER
        ):
            return
        columns = list({self._source(column): column for column in _bare_columns(node)}.values())
        columns = [column for column in columns if self._source(column) and not is_count(self.lineage, column)]
        tests = [f"{self._source(column)} IS NULL".replace("{", "{{").replace("}", "}}") for column in columns]
        forms = [self._with(node, f"({{0}} OR {' OR '.join(some)})") for some in (tests, *([t] for t in tests)) if some]
        computed = node.find(exp.Select, exp.Sum, exp.Avg, exp.Min, exp.Max)
        if computed or len(tests) > 2:
            forms.insert(0, self._with(node, "({0}) IS NOT FALSE"))
        if computed and len(columns) == 1:
            # Where the column itself may be NULL, one on the other side still must not hide a row.
            forms.append(self._with(node, "({1} IS NOT NULL AND ({0}) IS NOT FALSE)", columns[0]))
        why = (
            f"With a NULL, `{' '.join(self._source(node).split())}` is"
            f" neither true nor false, so the row is not counted."
        )
        yield Sibling(Slip.NULL, self._place(*columns, node), self._queries(*forms), why)

    def _hidden_null(self, node: exp.Expr, side: Side) -> Iterator[Sibling]:
        zero = node.expressions[-1] if isinstance(node, exp.Coalesce) and node.expressions else None
        if zero is not None and number(zero) == 0 and Side.HIGH in side and node.this.find(exp.Sub):
            why = "Where one side of the difference is missing, `coalesce` makes it no difference."
            yield Sibling(Slip.NULL, self._place(node), self._queries(self._with(zero, "1")), why)

    def _case(self, node: exp.Expr) -> Iterator[Sibling]:
        if isinstance(node, exp.EQ | exp.In) and isinstance(node.this, exp.Column) and self.lineage.place(node.this):
            values = node.expressions or [node.expression or node]
            text = "".join(value.name for value in values)
            if all(value.is_string for value in values) and (text.islower() or text.isupper()):
                mended = self._with(node.this, "lower({0})" if text.islower() else "upper({0})")
                why = f"`{' '.join(self._source(node).split())}` does not match the same word in another letter case."
                yield Sibling(Slip.CASE, self._place(node.this), self._queries(mended), why)

    def _zero_divisor(self, node: exp.Expr) -> Iterator[Sibling]:
        for ratio, side in self.sides:
            if isinstance(ratio, exp.Div) and Side.HIGH in side and ratio.find_ancestor(exp.Predicate) is node:
                divisor = ratio.right.this if isinstance(ratio.right, exp.Nullif) else ratio.right
                if self.lineage.places(divisor):
                    mended = self._with(node, "({0} OR ({1} = 0 AND {2} > 0))", divisor, ratio.left)
                    why = f"Where {self._source(divisor)} is 0 the ratio is NULL, so the worst rows are not counted."
                    yield Sibling(Slip.ZERO, self._place(divisor), self._queries(mended), why)

    def _coarse(self, node: exp.Expr) -> Iterator[Sibling]:
        if (
            isinstance(node, (*_ORDERINGS, exp.NEQ))
            and function_name(node.left) == function_name(node.right) in _COARSE
        ):
            inner = [side.this for side in (node.left, node.right)]
            if all(self.lineage.places(each) and not any(map(is_clock, each.walk())) for each in inner):
                mended = [
                    s
                    for outer, each in zip((node.left, node.right), inner, strict=True)
                    for s in self._with(outer, "{1}", each)
                ]
                why = "Both sides are rounded before they are compared, so a smaller difference is lost."
                yield Sibling(Slip.COARSE, self._place(node), self._queries(mended if len(mended) == 2 else []), why)

    def _one_sided(self, node: exp.Expr, side: Side) -> Iterator[Sibling]:
        if side not in (Side.HIGH, Side.LOW) or not isinstance(node, (exp.Sub, *_ORDERINGS)):
            return
        operands = [list(self.lineage.walk(each)) for each in (node.left, node.right)]
        read = all(any(isinstance(each, exp.Column | exp.Count) for each in walked) for walked in operands)
        why = "The difference is bounded on one side only, so an error in the other direction passes."
        if read and not any(is_clock(each) or isinstance(each, exp.Window) for walked in operands for each in walked):
            if isinstance(node, exp.Sub):
                yield Sibling(
                    Slip.SIGN,
                    self._place(node),
                    self._queries(self._with(node, "-" * (side is Side.LOW) + "abs({0})")),
                    why,
                )
            elif isinstance(node, exp.GT | exp.LT) and side is Side.HIGH and node.find(exp.Sum, exp.Count):
                yield Sibling(
                    Slip.SIGN,
                    self._place(node),
                    self._queries(self._with(node, "{1} <> {2}", node.left, node.right)),
                    why,
                )

    def _whole_numbers(self, node: exp.Expr, side: Side) -> Iterator[Sibling]:
        if (
            isinstance(node, exp.Div)
            and node.args.get("typed")
            and Side.HIGH in side
            and self._is_whole(node.left)
            and self._is_whole(node.right)
        ):
            why = "One whole number is divided by another, so the fraction is cut off."
            yield Sibling(Slip.WHOLE, self._place(node), self._queries(self._with(node.left, "1.0 * {0}")), why)

    def _is_whole(self, node: exp.Expr) -> bool:
        node = self.lineage.resolve(node)
        if place := self.lineage.place(node):
            column = table.column(place[1]) if (table := self.schema.table(place[0])) else None
            return column is not None and column.family is Family.INTEGER
        if isinstance(node, exp.Add | exp.Sub | exp.Mul):
            return self._is_whole(node.left) and self._is_whole(node.right)
        wraps = isinstance(node, exp.Sum | exp.Nullif | exp.Coalesce | exp.Max | exp.Min | exp.Abs)
        return node.is_int or is_count(self.lineage, node) or (wraps and self._is_whole(node.this))

    def _whole_table(self, node: exp.Expr) -> tuple[exp.Expr, exp.Select, Table] | None:
        """For a sum or a count of all the rows that one table has, or that a WHERE leaves: it, its
        SELECT and the table."""
        total = self.lineage.resolve(node)
        total = total.this if isinstance(total, exp.Coalesce | exp.Round) else total
        select = (
            total.parent_select if isinstance(total, exp.Sum | exp.Count) and not total.find(exp.Distinct) else None
        )
        sources = list(self.lineage.sources(select)) if select and not select.args.get("group") else []
        table = self.schema.table(sources[0]) if len(sources) == 1 and isinstance(sources[0], str) else None
        return (total, select, table) if select and table else None

    def _totals(self, node: exp.Expr, side: Side) -> Iterator[Sibling]:
        if not isinstance(node, exp.Sub | exp.EQ | exp.NEQ) or (isinstance(node, exp.Sub) and side is not Side.BOTH):
            return
        one, other = self._whole_table(node.left), self._whole_table(node.right)
        if not one or not other:
            return
        if one[2] is not other[2]:
            pairs = list(_shared_keys(one[2], other[2]))
        elif isinstance(one[0], exp.Sum) and isinstance(other[0], exp.Sum):
            summed = {name for _, name in self.lineage.places(one[0], other[0])}
            pairs = [
                (c.name, c.name)
                for c in one[2].columns
                if c.name not in summed and c.family in (Family.INTEGER, Family.TEXT)
            ]
        else:
            return
        for keys in pairs:
            sides = [
                self._keyed(*each, key, sign) for each, key, sign in zip((one, other), keys, ("", "-"), strict=True)
            ]
            parts = f"({' UNION ALL '.join(sides)}) AS parts"
            by_key = f"SELECT round(CAST(sum(part) AS DECIMAL(38, 6)), 6) AS gap FROM {parts} GROUP BY owner"
            gaps = f"(SELECT coalesce(sum(abs(gap)), 0) FROM ({by_key}) AS gaps)".replace("{", "{{").replace("}", "}}")
            # Where the totals were the query's own aggregates, it must still give one row.
            gaps = f"max({gaps})" if any(each[1] is node.parent_select for each in (one, other)) else gaps
            test = {exp.Sub: "", exp.EQ: " = 0", exp.NEQ: " <> 0"}[type(node)]
            places = frozenset(zip((one[2].name, other[2].name), keys, strict=True))
            why = (
                "It compares the totals of whole tables, in which errors"
                " cancel. The mended query compares them key by key."
            )
            mended = self._with(node, gaps + test) if all(sides) else []
            yield Sibling(Slip.TOTALS, (one[2].name, self._place(one[0])[1]), self._queries(mended), why, places)

    def _keyed(self, total: exp.Expr, select: exp.Select, table: Table, key: str, sign: str) -> str:
        """A query for each row's key and its part of the total."""
        part = "1" if isinstance(total, exp.Count) else self._source(total.this)
        where = self._source(select.args["where"].this) if select.args.get("where") else "TRUE"
        column, alias = table.column(key), select.args["from_"].this.alias
        named = f"{table.ref} AS {alias}" if alias.isidentifier() and alias != table.name.lower() else table.ref
        rows = named + (f" WHERE {where}" if where != "TRUE" else "")
        return f"SELECT {column.ref} AS owner, {sign}({part}) AS part FROM {rows}" if part and where and column else ""

    def _counts(self, node: exp.Expr, side: Side) -> Iterator[Sibling]:
        if not isinstance(node, exp.EQ | exp.NEQ | exp.Sub | exp.GTE | exp.LT) or side is Side.NEITHER:
            return
        one, other, whole = self._whole_table(node.left), self._whole_table(node.right), self.text.of(node)
        if not one or not other or not whole or not all(isinstance(each[0], exp.Count) for each in (one, other)):
            return
        for (count, _, table), (_, _, parent) in ((one, other), (other, one)):
            for key, _ in (keys for keys in _shared_keys(table, parent) if table.primary_key != keys[:1]):
                if (
                    (own := self.text.of(count))
                    and (column := table.column(key))
                    and whole.start <= own.start < whole.end
                ):
                    distinct = (
                        f"{self.text.sql[whole.start : own.start]}count(DISTINCT"
                        f" {column.ref}){self.text.sql[own.end : whole.end]}"
                    )
                    both = f"({whole.text} {'AND' if side is Side.LOW else 'OR'} {distinct})"
                    text = f"(abs({whole.text}) + abs({distinct}))" if isinstance(node, exp.Sub) else both
                    why = f"The counts still agree when one {key} is missing and another comes twice."
                    place = (table.name, key)
                    yield Sibling(
                        Slip.COUNTS, place, self._queries([whole._replace(text=text)]), why, frozenset([place])
                    )

    def _window(self, call: exp.Expr) -> Iterator[Sibling]:
        select, window, place = call.parent_select, call.parent, self.lineage.place(call.this)
        if not select or not isinstance(window, exp.Window) or not place or select.args.get("joins"):
            return
        if where := select.args.get("where"):
            mended = self._with(where.this, "({0}) AND {1} IS NOT NULL", call.this)
        else:
            source, value = select.args["from_"].this, self._source(call.this)
            end = max((name.meta.get("end", -1) + 1 for name in source.find_all(exp.Identifier)), default=0)
            end = end if isinstance(source, exp.Table) else 0
            mended = [Splice(end, end, f" WHERE {value} IS NOT NULL")] if end and value else []
        keys = [
            *(window.args.get("partition_by") or ()),
            *(window.args["order"].expressions if window.args.get("order") else ()),
        ]
        order = tuple(
            found for key in keys if (found := self.lineage.place(key.this if isinstance(key, exp.Ordered) else key))
        )
        why = f"After a NULL in {place[1]} the window has nothing to compare the next row with."
        yield Sibling(Slip.WINDOW, place, self._queries(mended), why, order=order)


def _is_comparison(node: exp.Expr) -> bool:
    """Not one that the walk made of the probe's `compare`, which has no place in the text."""
    if isinstance(node, exp.Not):
        return isinstance(node.this.unnest(), (*_TESTS, exp.And, exp.Or))
    return isinstance(node, (*_TESTS, exp.NEQ)) and isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Select)


def _bare_columns(node: exp.Expr) -> Iterator[exp.Column]:
    """The columns whose NULL makes the whole condition NULL."""
    shields = (exp.Select, exp.AggFunc, exp.Coalesce, exp.Is, exp.Case, exp.If, exp.Window)
    walked = node.walk(bfs=False, prune=lambda each: isinstance(each, shields))
    return (each for each in walked if isinstance(each, exp.Column))


def _shared_keys(one: Table, other: Table) -> Iterator[tuple[str, str]]:
    """The columns by which the rows of two tables may belong together: a foreign key, or names that say so."""
    for child, parent in ((one, other), (other, one)):
        pairs = [
            (key.columns[0], key.parent_columns[0])
            for key in child.foreign_keys
            if key.parent == parent.name and key.parent_columns
        ]
        own = parent.key_column or parent.columns[0]
        named = [(*stems(parent.name)[-1:], *stems(own.name)), *[stems(own.name)] * (stems(own.name) != ("id",))]
        pairs += [(column.name, own.name) for column in child.columns if stems(column.name) in named]
        yield from (pair if child is one else pair[::-1] for pair in pairs)
