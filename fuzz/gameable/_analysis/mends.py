"""The edits of a probe that may mend a slip, sorted by the kind of slip. Only trials can tell which of them does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from sqlglot import exp

from gameable._analysis.assertions import polarities
from gameable._analysis.conditions import Weight, is_join, is_not_null, weight
from gameable._analysis.keyed import compared_by_key, counted_distinctly, grouped_by_key, joined_on_whole_key, mend_edit
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side, is_count, number
from gameable._analysis.times import function_name, is_clock
from gameable._model.specs import QueryProbe
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.edits import Edit, SourceText, edits_of, spliced
from hypothesis_ddl.edits.conditions import ORDERINGS
from hypothesis_ddl.profile.facts import Place, Stamp, Unit
from hypothesis_ddl.schema.model import Family, Schema

_FOR_NULLS = ("null-safe", "null-passes", "null-fails", "lost-coalesce", "skipped-nulls", "counted-nulls")
_FOR_JOINS = ("full-join", "outer-join", "other-side-join")
_FOR_ROUNDING = ("lost-call", "lost-truncation", "lost-cast")
_FOR_DEAD_CLAUSES = (
    *(
        "wrong-table",
        "and-or",
        "filter-in-join",
        "counted-partners",
        "null-safe",
        "exact-division",
        "outer-join",
        "full-join",
    ),
    *("lost-distinct", "union-duplicates", "lost-group-key", "counted-nulls", "lost-member", "swapped-sides"),
    *("lost-filter", "wrong-column", "lost-join-key", "lost-limit", "moved-boundary", "negated"),
)
"""The likeliest first."""
_OTHERS = ("absolute", "two-sided", "both-ways", "case-blind", "widened-not", "gained-brackets", "every-row")
_KINDS = {*_FOR_NULLS, *_FOR_JOINS, *_FOR_ROUNDING, *_FOR_DEAD_CLAUSES, *_OTHERS, "blank-as-null"}
_ROUNDINGS = {"date", "round", "cast", "floor", "trunc", "date_trunc", "timestamp_trunc", "ts_or_ds_to_date"}
_GIVE_USUAL_TIMES = {"datetime", "current_timestamp"}
_PICKERS = (exp.EQ, exp.In, exp.Like, exp.ILike, exp.Glob, exp.RegexpLike)

Mend = tuple[Edit, ...]
"""Edits that are made together."""


def mended(query: str, mend: Sequence[Edit]) -> str:
    return spliced(query, [splice for edit in mend for splice in edit.splices])


@dataclass(frozen=True)
class Choice:
    """The edits for one place in a query, of which at most one can be made. The strictest comes first."""

    edits: tuple[Edit, ...]
    directed: bool = True
    """False where the tree does not show which answer raises the alarm, so that half of the edits are the wrong way."""


class Mends:
    """The candidate mends of one probe."""

    def __init__(self, probe: QueryProbe, lineage: Lineage, schema: Schema) -> None:
        self._lineage = lineage
        self._schema = schema
        self._query = probe.query
        self._text = SourceText(probe.query, lineage.dialect)
        self._walked = polarities(probe, lineage) if isinstance(lineage.tree, exp.Query) else []
        self._sides = {id(node): side for node, side in self._walked}

    @cached_property
    def all(self) -> list[Edit]:
        return [*self._edits, *(edit for mend in (*self.keyed_totals, *self.distinct_counts) for edit in mend)]

    @cached_property
    def for_nulls(self) -> list[Choice]:
        """For each test that a NULL can silence, the forms in which it raises the alarm."""
        choices = []
        for node, edits in self._by_node(*_FOR_NULLS):
            side = self._side(node)
            if isinstance(node, exp.Coalesce):
                # `coalesce(a - b, 0)` makes a missing value no difference. Any other COALESCE says what NULL means.
                kept = edits if self._hides_missing_operand(node) else []
            elif isinstance(node, exp.Column):
                kept = edits
            elif isinstance(node, exp.Count):
                kept = edits if side is Side.HIGH and not self._counts_repeats(node) else []
            else:
                kept = [edit for edit in edits if self._alarms_on_null(node, side, edit)]
                # Against a literal, `OR a IS NULL` says the same as IS DISTINCT FROM in words that every reader knows.
                if not all(each.find(exp.Column, exp.AggFunc) for each in node.iter_expressions()):
                    kept.sort(key=lambda edit: edit.kind == "null-safe")
            if kept:
                choices.append(Choice(tuple(kept), directed=side is not Side.BOTH or isinstance(node, exp.Column)))
        return choices

    def for_guards(self, sparse: set[Place]) -> list[Choice]:
        """The edits that let in rows with a NULL which a filter or a join leaves out, where the data has such rows."""
        choices = []
        for node, edits in self._by_node("lost-filter", "null-safe"):
            wanted = "lost-filter" if is_not_null(node) else "null-safe" if is_join(self._lineage, node) else ""
            kept = tuple(edit for edit in edits if edit.kind == wanted)
            if kept and self._lineage.places(node) <= sparse:
                choices.append(Choice(kept))
        return choices

    def for_joins(self, *, both_ways: bool) -> list[Choice]:
        """For each join, the kinds that keep more rows. Without `both_ways`, only a left join is offered."""
        by_join = defaultdict(list)
        for edit in self._of(*_FOR_JOINS) if both_ways else self._of("outer-join"):
            by_join[edit.span].append(edit)
        choices = []
        for edits in by_join.values():
            is_inner = any(edit.kind == "outer-join" for edit in edits)
            # An outer join that is turned round would lose the rows that it keeps now.
            kept = [edit for edit in edits if is_inner or edit.kind == "full-join"]
            if kept:
                choices.append(Choice(tuple(sorted(kept, key=lambda edit: _FOR_JOINS.index(edit.kind)))))
        return choices + [Choice((edit,)) for edit in self._of("filter-in-join")]

    @cached_property
    def other_tables(self) -> list[Mend]:
        """A test reads a column from the other side of its join."""
        pairs = self._by_node("wrong-table")
        tested = (edits for node, edits in pairs if not isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join))
        return [(edit,) for edits in tested for edit in edits]

    @cached_property
    def either_condition(self) -> list[Mend]:
        """One of several conditions is enough for an alarm, where none picks rows and each is about another value."""
        chains: dict[int, list[tuple[exp.Expr, Edit]]] = defaultdict(list)
        for node, edits in self._by_node("and-or"):
            top = node
            while type(top.parent) is type(node) and top.parent:
                top = top.parent
            chains[id(top)].append((node, edits[0]))
        mends: list[Mend] = []
        for links in chains.values():
            tests = list(links[0][0].flatten())
            side = Side.HIGH if isinstance(links[0][0], exp.And) else Side.LOW
            are_alarms = all(self._side(test) is side and self._judges_rows(test, side) for test in tests)
            if are_alarms and all(self._are_independent(*pair) for pair in combinations(tests, 2)):
                mends.append(tuple(edit for _, edit in links))
        return mends

    @cached_property
    def other_brackets(self) -> list[Mend]:
        """Operators that stand side by side without brackets are taken in the other order."""
        mends: list[Mend] = [(edit,) for edit in self._of("gained-brackets")]
        for node, edits in self._by_node("widened-not"):
            # `NOT a >= 1 AND a <= 5` is a range that has lost its brackets. `NOT deleted AND a < 0` is none.
            before = node.this.expression if type(node.this) is type(node) else node.this
            same_value = self._lineage.places(before) == self._lineage.places(node.expression)
            if same_value and not is_not_null(before):
                mends.append(tuple(edits))
        return mends

    @cached_property
    def other_columns(self) -> list[Mend]:
        """A test that is the copy of an earlier one beside it reads another column."""
        mends: list[Mend] = []
        for node, edits in self._by_node("wrong-column", "wrong-table"):
            test: exp.Expr | None = node.find_ancestor(exp.Predicate)
            while test and isinstance(test.parent, exp.Not | exp.Paren):
                test = test.parent
            pair = test.parent if test else None
            if test and isinstance(pair, exp.Connector) and test is pair.right:
                earlier = pair.left.flatten() if type(pair.left) is type(pair) else [pair.left.unnest()]
                if test.unnest() in earlier:
                    mends += [(edit,) for edit in edits]
        return mends

    def worst_row(self, times: set[Place]) -> list[Mend]:
        """An aggregate that one good row satisfies is decided by the worst. For a time, the newest is meant to do."""
        mends: list[Mend] = []
        for node, edits in self._by_node("every-row"):
            wanted = Side.HIGH if isinstance(node, exp.Min) else Side.LOW
            fits = is_count(self._lineage, node) or not isinstance(node, exp.Sum)
            places = self._lineage.places(node)
            # An aggregate that other values are measured against judges nothing itself.
            tests = (test for test, _ in self._walked if isinstance(test, exp.Predicate))
            around = [test for test in tests if any(each is node for each in self._lineage.walk(test))]
            is_judged = all(self._lineage.places(test) <= places for test in around)
            if fits and is_judged and self._side(node) is wanted and places.isdisjoint(times):
                mends.append(tuple(edits))
        return mends

    @cached_property
    def with_duplicates(self) -> list[Mend]:
        """A SELECT DISTINCT or a UNION keeps the rows that come twice."""
        distinct = [edits[0] for node, edits in self._by_node("lost-distinct") if isinstance(node, exp.Select)]
        unions = [edit for edit in self._of("union-duplicates") if edit.splices[0].text.endswith("ALL")]
        return [(edit,) for edit in (*distinct, *unions)]

    def blanks_too(self, blank: set[Place]) -> list[Mend]:
        """A test for NULL also finds '', in a column that holds it."""
        return [tuple(edits) for node, edits in self._by_node("blank-as-null") if self._lineage.place(node) in blank]

    def own_groups(self, is_unique: Callable[[set[Place]], bool]) -> list[Mend]:
        """Each row of a parent makes a group of its own, even if it shares a code or a name with another."""
        return [(edit,) for edit in grouped_by_key(self._text, self._lineage, self._schema, is_unique)]

    def same_time_format(self, stamps: Mapping[Place, Stamp]) -> list[Mend]:
        """A time that is stored as text of another form is rewritten before it is compared with a computed one."""
        dialect, usual = dialect_named(self._schema.dialect), Stamp(Unit.ISO)
        edits = []
        # Elsewhere a text cannot be compared with a time by mistake.
        if not dialect.stores_any_type:
            return []
        for test in self._lineage.tree.find_all(*ORDERINGS, exp.Between):
            others = {function_name(self._lineage.resolve(each)) for each in test.iter_expressions()}
            if others.isdisjoint(_GIVE_USUAL_TIMES):
                continue
            for operand in test.iter_expressions():
                place = self._lineage.place(operand.this if isinstance(operand, exp.Max | exp.Min) else operand)
                stamp = stamps.get(place) if place else None
                is_other_text = stamp and stamp.unit is Unit.ISO and not usual.pattern.startswith(stamp.pattern[:9])
                span = self._text.of(operand)
                if place and stamp and is_other_text and span:
                    rewritten = span.to(dialect.restamp(span.text, stamp, usual))
                    edits.append(mend_edit(self._text, "time-format", place[1], "times are written alike", rewritten))
        return [tuple(edits)] if edits else []

    def whole_keys(self, keys: Mapping[str, Sequence[tuple[str, ...]]]) -> list[Mend]:
        """A match on a part of one of these keys is made on all of it."""
        return [(edit,) for edit in joined_on_whole_key(self._text, self._lineage, self._schema, keys)]

    def both_directions(self, times: set[Place]) -> list[Mend]:
        """A difference, a comparison of two values that are both read, or a balance is judged in both directions."""
        mends: list[Mend] = [(edit,) for edit in self._of("both-ways")]
        for node, edits in self._by_node("absolute", "two-sided"):
            side = self._side(node)
            operands = [list(self._lineage.walk(each)) for each in (node.this, node.expression)]
            inner = [each for operand in operands for each in operand]
            # Time passes in one direction, and so does a running total.
            if side is Side.BOTH or any(is_clock(each) or isinstance(each, exp.Window) for each in inner):
                continue
            are_read = all(any(isinstance(each, exp.Column | exp.Count) for each in operand) for operand in operands)
            total = self._lineage.resolve(node.this)
            is_per_group = bool(total.parent_select and total.parent_select.args.get("group"))
            is_balance = isinstance(total, exp.Sum) or (isinstance(total, exp.Count) and is_per_group)
            if isinstance(node, exp.Sub):
                if are_read:
                    mends.append((edits[0 if side is Side.HIGH else -1],))
            elif (are_read or is_balance) and self._lineage.places(node).isdisjoint(times):
                mends.append(tuple(edits))
        return mends

    @cached_property
    def exact_divisions(self) -> list[Mend]:
        pairs = self._by_node("exact-division")
        return [tuple(edits) for node, edits in pairs if self._is_whole(node.this) and self._is_whole(node.expression)]

    @cached_property
    def all_rows(self) -> list[Mend]:
        """A subquery loses its LIMIT, unless that picks the one newest or largest row."""
        mends: list[Mend] = []
        for node, edits in self._by_node("lost-limit"):
            rows = number(node.args["limit"].expression) or 0
            if node is not self._lineage.tree and (rows > 1 or not node.args.get("order")):
                mends.append(tuple(edits))
        return mends

    @cached_property
    def unrounded(self) -> list[Mend]:
        """Two values that are rounded alike, or a gap that is cut to a whole number, are compared as they are."""
        unrounding = {id(node): edits[0] for node, edits in self._by_node(*_FOR_ROUNDING)}
        mends: list[Mend] = []
        for test, side in self._walked:
            cuts_fraction = isinstance(test, exp.Cast) and test.to.is_type(*exp.DataType.INTEGER_TYPES)
            if cuts_fraction and Side.HIGH in side and id(test) in unrounding and test.this.find(exp.Sub, exp.Div):
                mends.append((unrounding[id(test)],))
            if not isinstance(test, (*ORDERINGS, exp.NEQ)):
                continue
            sides = [self._lineage.resolve(each) for each in (test.this, test.expression)]
            alike = function_name(sides[0]) == function_name(sides[1]) in _ROUNDINGS
            if alike and all(id(each) in unrounding and not any(map(is_clock, each.walk())) for each in sides):
                mends.append(tuple(unrounding[id(each)] for each in sides))
        return mends

    def any_case(self, varying: set[Place]) -> list[Mend]:
        """A test for a word ignores letter case, in a column whose values already vary in it."""
        return [tuple(edits) for node, edits in self._by_node("case-blind") if self._lineage.place(node) in varying]

    @cached_property
    def keyed_totals(self) -> list[Mend]:
        return [(edit,) for edit in compared_by_key(self._text, self._lineage, self._schema, self._walked)]

    @cached_property
    def distinct_counts(self) -> list[Mend]:
        return [(edit,) for edit in counted_distinctly(self._text, self._lineage, self._schema, self._walked)]

    @cached_property
    def for_dead_clauses(self) -> list[Edit]:
        """The edits that undo the usual ways of writing a check that cannot fail, the likeliest first."""
        return sorted(self._of(*_FOR_DEAD_CLAUSES), key=lambda edit: _FOR_DEAD_CLAUSES.index(edit.kind))

    def places(self, mend: Mend) -> set[Place]:
        """The columns from which the expressions that it changes are computed."""
        return self._lineage.places(*(self._nodes[edit.about] for edit in mend if edit.about in self._nodes))

    @cached_property
    def _edits(self) -> list[Edit]:
        types = {}
        for table in self._schema.tables:
            types[table.name.rpartition(".")[2]] = {column.name: column.type for column in table.columns}
        return edits_of(self._query, self._lineage.dialect, types, kinds=_KINDS)

    def _of(self, *kinds: str) -> list[Edit]:
        return [edit for edit in self._edits if edit.kind in kinds]

    def _by_node(self, *kinds: str) -> Iterator[tuple[exp.Expr, list[Edit]]]:
        """The edits of these kinds, with the node of the traced tree that they change."""
        by_span = defaultdict(list)
        for edit in self._of(*kinds):
            by_span[edit.about].append(edit)
        for span, edits in by_span.items():
            if span in self._nodes:
                yield self._nodes[span], edits

    @cached_property
    def _nodes(self) -> dict[tuple[int, int], exp.Expr]:
        nodes: dict[tuple[int, int], exp.Expr] = {}
        for node in self._lineage.tree.find_all(exp.Condition, exp.Binary, exp.Select):
            has_no_edit = isinstance(node, exp.Select) and not (node.args.get("limit") or node.args.get("distinct"))
            if not has_no_edit and (span := self._text.of(node)):
                # Where sqlglot has spelled out an alias, one text has several nodes, and not all raise the alarm.
                known = nodes.setdefault((span.start, span.end), node)
                if id(node) in self._sides and id(known) not in self._sides:
                    nodes[span.start, span.end] = node
        return nodes

    def _side(self, node: exp.Expr) -> Side:
        return self._sides.get(id(node)) or Side.BOTH

    def _alarms_on_null(self, test: exp.Expr, side: Side, edit: Edit) -> bool:
        """Whether the edit may make a NULL raise the alarm, in a test that judges rows and does not pick them."""
        passes = edit.kind == "null-passes" or (edit.kind == "null-safe" and isinstance(test, exp.NEQ))
        if edit.kind == "null-safe" and not passes:
            # NULL IS NOT DISTINCT FROM 1 is false, which is an alarm only where the test says what is right.
            return side is Side.LOW and not self._picks_rows(exp.not_(test, copy=True))
        if (Side.HIGH if passes else Side.LOW) not in side:
            return False
        if weight(self._lineage, test) is Weight.FILTER and not isinstance(test, exp.EQ) and passes:
            return False
        if isinstance(test, exp.NEQ) and not passes:
            return len(self._lineage.places(test)) > 1
        return not (passes and self._picks_rows(test))

    def _picks_rows(self, test: exp.Expr) -> bool:
        """Whether it asks for the rows with a certain value, among which one with NULL rightly is not."""
        if self._lineage.place(test):
            return True
        if not isinstance(test, _PICKERS) or test.args.get("negate"):
            return False
        inner = list(self._lineage.walk(*test.iter_expressions()))
        is_computed = any(isinstance(each, exp.Predicate | exp.AggFunc | exp.Case) for each in inner)
        return not is_computed or test.find(exp.Query) is not None

    def _judges_rows(self, test: exp.Expr, side: Side) -> bool:
        """Whether the condition says what is wrong, or for the side LOW what is right, and does not just pick rows."""
        if isinstance(test, exp.Not):
            return side is Side.LOW if is_not_null(test) else self._judges_rows(test.this.unnest(), side.flipped)
        if self._lineage.place(test) or isinstance(test, exp.Connector):
            return False
        if side is Side.LOW:
            excuses_rows = isinstance(test, exp.NEQ) and len(self._lineage.places(test)) == 1
            return not excuses_rows and not isinstance(test, exp.Is)
        return not self._picks_rows(test) and weight(self._lineage, test) is not Weight.FILTER

    def _are_independent(self, one: exp.Expr, other: exp.Expr) -> bool:
        """Whether two tests are about different columns, or bound one value from below and from above."""
        if self._lineage.places(one).isdisjoint(self._lineage.places(other)):
            return True
        above = [isinstance(test, exp.GT | exp.GTE) for test in (one, other) if isinstance(test, ORDERINGS)]
        return sorted(above) == [False, True] and one.this == other.this

    def _counts_repeats(self, count: exp.Count) -> bool:
        """Whether the query also groups by what it counts, or counts it distinctly. NULLs are rightly no duplicates."""
        keys = self._lineage.tree.find_all(exp.Group, exp.Distinct)
        return not self._lineage.places(count).isdisjoint(self._lineage.places(*keys))

    def _hides_missing_operand(self, call: exp.Coalesce) -> bool:
        inner = self._lineage.resolve(call.this)
        return number(call.expressions[-1]) == 0 and inner.find(exp.Sub, exp.Div) is not None

    def _is_whole(self, node: exp.Expr) -> bool:
        """Whether the expression is sure to give a whole number."""
        node = self._lineage.resolve(node)
        if place := self._lineage.place(node):
            table = self._schema.table(place[0])
            column = table.column(place[1]) if table else None
            return column is not None and column.family is Family.INTEGER
        if isinstance(node, exp.Add | exp.Sub | exp.Mul):
            return self._is_whole(node.left) and self._is_whole(node.right)
        if isinstance(node, exp.Sum | exp.Nullif | exp.Coalesce | exp.Max | exp.Min | exp.Abs | exp.Window | exp.Lag):
            return is_count(self._lineage, node) or self._is_whole(node.this)
        if definitions := self._lineage.definitions(node):
            return all(definition is not node and definition.find(exp.Count) for definition in definitions)
        return node.is_int or is_count(self._lineage, node)
