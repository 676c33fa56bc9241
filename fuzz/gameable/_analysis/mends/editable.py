"""A probe's edits, each tied to the node that it changes and to what that node does for the probe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from gameable._analysis.assertions import polarities
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import Side
from gameable._model.specs import QueryProbe
from hypothesis_ddl.edits import Edit, SourceText, Splice, edits_of, spliced
from hypothesis_ddl.edits.edit import KINDS, ONLY_A_MEND
from hypothesis_ddl.profile.facts import Place, Stamp
from hypothesis_ddl.schema.model import Schema

Mend = tuple[Edit, ...]
"""Edits that are made together."""

_PICKERS = (exp.EQ, exp.In, exp.Like, exp.ILike, exp.Glob, exp.RegexpLike)


def mended(query: str, mend: Sequence[Edit]) -> str:
    return spliced(query, [splice for edit in mend for splice in edit.splices])


@dataclass(frozen=True)
class Evidence:
    """What the healthy rows show of the columns that a probe reads. Some mends are offered only on such evidence."""

    sparse: frozenset[Place]
    """The columns with several NULLs."""
    blank: frozenset[Place]
    """The columns of text that hold ''."""
    mixed_case: frozenset[Place]
    stamps: Mapping[Place, Stamp]
    keys: Mapping[str, Sequence[tuple[str, ...]]]
    """For each table, the columns in which no two rows agree."""
    happens_to_be_unique: Callable[[set[Place]], bool]
    """Whether no two rows share these columns, though no constraint says so."""


class Editable:
    """One probe, as the functions that propose mends see it."""

    def __init__(self, probe: QueryProbe, lineage: Lineage, schema: Schema, evidence: Evidence) -> None:
        self.lineage = lineage
        self.schema = schema
        self.evidence = evidence
        self.text = SourceText(probe.query, lineage.dialect)
        self.walked = polarities(probe, lineage) if isinstance(lineage.tree, exp.Query) else []
        """Each expression on which the answer depends, with the way in which it must move to raise the alarm."""
        self._sides = {id(node): side for node, side in self.walked}

    @cached_property
    def all_edits(self) -> list[Edit]:
        types = {}
        for table in self.schema.tables:
            types[table.name.rpartition(".")[2]] = {column.name: column.type for column in table.columns}
        # Of two edits with the same text only the first is made, and `every-row` is the one that is looked for.
        kinds = {kind.name for kind in KINDS} - {"wrong-aggregate"}
        return edits_of(self.text.sql, self.lineage.dialect, types, kinds=kinds)

    def edits(self, *kinds: str) -> list[Edit]:
        return [edit for edit in self.all_edits if edit.kind in kinds]

    def by_node(self, *kinds: str) -> Iterator[tuple[exp.Expr, Mend]]:
        """The edits of these kinds, with the node of the traced tree that they change."""
        by_span = defaultdict(list)
        for edit in self.edits(*kinds):
            by_span[edit.about].append(edit)
        for span, edits in by_span.items():
            if span in self._nodes:
                yield self._nodes[span], tuple(edits)

    def new_edit(self, kind: str, subject: str, description: str, splice: Splice) -> Edit:
        """An edit that needs the schema or the evidence, and so cannot be made in `hypothesis_ddl.edits`."""
        return Edit(kind, subject, description, ONLY_A_MEND, (splice,), self.text.sql, (splice.start, splice.end))

    def side(self, node: exp.Expr) -> Side:
        """Which way the node must move to raise the alarm. BOTH also where that is not known."""
        return self._sides.get(id(node)) or Side.BOTH

    def places(self, mend: Mend) -> set[Place]:
        """The columns from which the expressions that a mend changes are computed."""
        return self.lineage.places(*(self._nodes[edit.about] for edit in mend if edit.about in self._nodes))

    def tests_around(self, node: exp.Expr) -> list[exp.Expr]:
        """The comparisons whose answer is computed from this node."""
        tests = (test for test, _ in self.walked if isinstance(test, exp.Predicate))
        return [test for test in tests if any(each is node for each in self.lineage.walk(test))]

    def picks_rows(self, test: exp.Expr) -> bool:
        """Whether it asks for the rows with a certain value, among which one with NULL rightly is not."""
        if self.lineage.place(test):
            return True
        if not isinstance(test, _PICKERS) or test.args.get("negate"):
            return False
        inner = self.lineage.walk(*test.iter_expressions())
        is_computed = any(isinstance(each, exp.Predicate | exp.AggFunc | exp.Case) for each in inner)
        return not is_computed or test.find(exp.Query) is not None

    @cached_property
    def _nodes(self) -> dict[tuple[int, int], exp.Expr]:
        nodes: dict[tuple[int, int], exp.Expr] = {}
        for node in self.lineage.tree.find_all(exp.Condition, exp.Binary, exp.Select):
            # To find a SELECT's text takes long, and few edits are about a whole one.
            if isinstance(node, exp.Select) and not (node.args.get("limit") or node.args.get("distinct")):
                continue
            if span := self.text.of(node):
                # Where sqlglot has spelled out an alias, one text has several nodes, and not all raise the alarm.
                known = nodes.setdefault((span.start, span.end), node)
                if id(node) in self._sides and id(known) not in self._sides:
                    nodes[span.start, span.end] = node
        return nodes
