"""Finds the values in a model's compiled SQL that Jinja may compute otherwise in another run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gameable._dbt.inlining import with_inlined
from gameable._dbt.pipeline import INLINED, DbtNode, NodeKind, Overrides, Pipeline
from gameable._dbt.templates.influences import Influence, Influences, Tag, influences_on
from gameable._model.errors import listed
from hypothesis_ddl.edits import Splice, spliced

_MARK = "gameable: this value varies"
_CONTEXT_WORDS = 6
"""A tag's output is found by this many words on each side. More might reach the WITH to which dbt adds its CTEs."""


class Varies(Exception):
    """More than a value may differ in another run. The text is a sentence."""

    def __init__(self, influences: Iterable[Influence]) -> None:
        super().__init__(f"Its SQL depends on {described(influences)}, so a test could fail in another run.")


def described(influences: Iterable[Influence]) -> str:
    return listed(sorted({str(each.kind) for each in influences}), 3)


def is_mark(node: exp.Expr) -> bool:
    """Whether the node stands for a value that varies."""
    return node.is_string and node.name == _MARK


def marked(sql: str, influences: Influences, dialect: str) -> str:
    """The SQL with a mark in place of each value that varies. Raises Varies where more than values may."""
    if influences.on_shape:
        raise Varies(influences.on_shape)
    if not influences.tags:
        return sql
    try:
        values = {value for tag in influences.tags for value in _values(tag, sql, dialect)}
        result = spliced(sql, [value.to(f"'{_MARK}'") for value in _outermost(values)])
        marks = [node for node in sqlglot.parse_one(result, dialect).walk() if is_mark(node)]
    except (SqlglotError, RecursionError):
        raise Varies(influences.every) from None
    # One that stands for a table, an alias or a unit is not read as a value.
    if len(marks) < result.count(_MARK):
        raise Varies(influences.every)
    return result


def marked_as_built(pipeline: Pipeline, model: DbtNode, dialect: str) -> str:
    """The marked SQL of a build, which overrides nothing and holds the ephemeral parents too. Raises Varies."""
    sql = marked(model.sql, influences_on(pipeline, model, Overrides()), dialect)
    for parent in (pipeline.nodes[id] for id in model.parents):
        influences = influences_on(pipeline, parent, Overrides()) if parent.kind is NodeKind.EPHEMERAL else Influences()
        if influences.every:
            sql = with_inlined(sql, INLINED + parent.alias, marked(parent.sql, influences, dialect))
    return sql


def outputs_of(tag: Tag, sql: str) -> list[Splice]:
    """Each part of the SQL that the tag may have written, known by the text around it.

    >>> outputs_of(Tag("where day > '", "'", frozenset()), "select 1 from t where day > '2024-05-01'")
    [Splice(start=29, end=39, text='2024-05-01')]
    """
    before = _pattern(tag.before.split()[-_CONTEXT_WORDS:]) or r"\A"
    after = _pattern(tag.after.split()[:_CONTEXT_WORDS]) or r"\Z"
    # The lookahead lets matches overlap, so that a wrong one cannot hide the right one.
    found = re.finditer(rf"(?s)(?={before}\s*(.*?)\s*{after})", sql)
    return [Splice(*each.span(1), each[1]) for each in found]


def _pattern(words: Sequence[str]) -> str:
    return r"\s+".join(map(re.escape, words))


def _values(tag: Tag, sql: str, dialect: str) -> list[Splice]:
    """The whole values of which the tag has written all or a part. Raises Varies or SqlglotError."""
    tokens = sqlglot.tokenize(sql, dialect)
    found = []
    for output in outputs_of(tag, sql):
        touched = [token for token in tokens if token.start < output.end and output.start <= token.end]
        if not touched:
            # What writes nothing today may write a clause tomorrow.
            raise Varies(tag.influences)
        start, end = touched[0].start, touched[-1].end + 1
        if not isinstance(sqlglot.parse_one(sql[start:end], dialect), exp.Condition):
            raise Varies(tag.influences)
        found.append(Splice(start, end, sql[start:end]))
    if not found:
        raise Varies(tag.influences)
    return found


def _outermost(values: Iterable[Splice]) -> list[Splice]:
    """The values in their order, without those that start inside another."""
    found: list[Splice] = []
    for value in sorted(values, key=lambda each: (each.start, -each.end)):
        if not found or found[-1].end <= value.start:
            found.append(value)
    return found
