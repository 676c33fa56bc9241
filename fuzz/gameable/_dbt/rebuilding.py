"""Builds one model in a mutant, as dbt would."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gameable._dbt.contents import TypedColumn, columns_of
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._engines.base import OpenMutant
from hypothesis_ddl.dialects.base import dialect_named


def rebuild(
    mutant: OpenMutant, pipeline: Pipeline, node: DbtNode, sql: str, stored: Sequence[TypedColumn]
) -> tuple[TypedColumn, ...]:
    """Replace the model's relation by the result of `sql`. The views of it go too, on an engine that ties them to it.

    A table with a contract gets its `stored` types. Only with a contract are the columns of `sql` returned.
    """
    dialect, query = dialect_named(pipeline.dialect), pipeline.local(sql)
    columns: tuple[TypedColumn, ...] = ()
    if node.contract:
        draft = draft_beside(pipeline, node)
        mutant.execute(f"CREATE VIEW {draft} AS (\n{query}\n)")
        columns = columns_of(mutant, draft, dialect)
        mutant.execute(f"DROP VIEW {draft}")
    if node.kind is NodeKind.TABLE and {each.name for each in columns} == {each.name for each in stored}:
        names = {dialect.identifier(each.name): each.type for each in stored}
        casts = ", ".join(f"CAST({name} AS {type}) AS {name}" for name, type in names.items())
        query = f"SELECT {casts} FROM (\n{query}\n) AS contracted"
    mutant.execute(
        f"{dropping(pipeline, node)};\nCREATE {node.kind.upper()} {pipeline.local(node.relation)} AS (\n{query}\n)"
    )
    return columns


def dropping(pipeline: Pipeline, node: DbtNode) -> str:
    return f"DROP {node.kind.upper()} IF EXISTS {pipeline.local(node.relation)} CASCADE"


def draft_beside(pipeline: Pipeline, node: DbtNode) -> str:
    """A name for a relation of our own, in a schema where dbt's role may create one."""
    dialect = dialect_named(pipeline.dialect)
    return f"{dialect.identifier(pipeline.schema_of(node))}.{dialect.identifier('gameable draft')}"


def keeps_contract(pipeline: Pipeline, before: Sequence[TypedColumn], after: Sequence[TypedColumn]) -> bool:
    """Whether dbt would take the two for the same columns. On PostgreSQL it sees no lengths and no precisions."""
    sizes = r"\(.*?\)" if pipeline.adapter == "postgres" else "(?!)"
    one, other = ({(each.name, re.sub(sizes, "", each.type)) for each in columns} for columns in (before, after))
    return one == other
