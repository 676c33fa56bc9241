"""The CTEs that dbt puts before a query: its ephemeral parents, or a unit test's fixtures."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from gameable._dbt.pipeline import INLINED
from hypothesis_ddl.sql import Lexer, Token


@dataclass(frozen=True)
class InlinedCte:
    name: str
    start: int
    end: int
    """The offset after its closing bracket."""
    sql: str


@lru_cache(maxsize=256)  # Each mutant asks about the same few models.
def inlined_ctes(sql: str) -> tuple[InlinedCte, ...]:
    """dbt's own CTEs at the start of a query, in their order."""
    if INLINED not in sql:
        return ()
    tokens = list(Lexer(folds_names=False).tokenize(sql))
    at = next((at + 1 for at, token in enumerate(tokens) if token.key == "with"), len(tokens))
    at += at < len(tokens) and tokens[at].key == "recursive"
    found = []
    while at + 2 < len(tokens) and tokens[at].value.startswith(INLINED) and tokens[at + 2].key == "(":
        close = _closing(tokens, at + 2)
        # dbt puts the model's text on lines of its own.
        text = sql[tokens[at + 2].end : tokens[close].start].removeprefix("\n").removesuffix("\n")
        found.append(InlinedCte(tokens[at].value, tokens[at].start, tokens[close].end, text))
        at = close + 2
    return tuple(found)


def inlined_models(sql: str) -> dict[str, str]:
    """The SQL of each of dbt's own CTEs, by the CTE's name."""
    return {cte.name: cte.sql for cte in inlined_ctes(sql)}


def without_inlined(sql: str) -> str:
    """The query as it was before dbt added its CTEs."""
    ctes = inlined_ctes(sql)
    if not ctes:
        return sql
    before, rest = sql[: ctes[0].start], sql[ctes[-1].end :]
    if rest.lstrip().startswith(","):
        return before + rest.lstrip()[1:]
    # The query had no CTE of its own, so the WITH is dbt's too.
    return before[: before.lower().rindex("with")] + rest


def with_inlined(sql: str, name: str, text: str) -> str:
    """The query with this text in dbt's CTE of that name, if it has one."""
    for cte in inlined_ctes(sql):
        if cte.name == name:
            return f"{sql[: cte.start]}{name} as (\n{text}\n){sql[cte.end :]}"
    return sql


def _closing(tokens: list[Token], opening: int) -> int:
    """The position of the bracket that closes the one at `opening`, or else of the last token."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at].key == "(") - (tokens[at].key == ")")
        if depth == 0:
            return at
    return len(tokens) - 1
