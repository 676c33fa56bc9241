"""The texts by which compiled SQL names a table."""

from __future__ import annotations

import re

from gameable._dbt.pipeline import DbtNode


def references_to(model: DbtNode, parent: DbtNode) -> list[str]:
    """The texts that `ref` or `source` gave for a parent. The manifest may quote its name otherwise than they did."""
    if not parent.relation:
        return []
    if parent.relation in model.sql:
        return [parent.relation]
    return [parent.relation, *spellings_of(model.sql, parent)]


def spellings_of(sql: str, node: DbtNode) -> list[str]:
    """Each text by which the SQL reads the node's table, with or without quotes and the database's name."""
    schema, table = (f'["`]?{re.escape(name)}["`]?' for name in (node.schema, node.alias))
    pattern = rf"""(?i)\b(?:from|join)\s+((?:["`]?[\w-]+["`]?\.)?{schema}\.{table})(?![\w.])"""
    return re.findall(pattern, sql)
