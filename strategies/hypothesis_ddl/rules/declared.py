"""The rule about what a schema declares."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.rules.base import InvalidKey, Names, Rule

_IGNORED = (32, 9, 10, 13, 34)
"""White space and double quotes make no difference in DDL."""


@dataclass(frozen=True, kw_only=True)
class Declared(Rule):
    """A table or view keeps its columns, keys, indexes, CHECKs and triggers. Whatever is added does not matter."""

    kind = "declared"
    reads_values = False
    parts = ("columns", "not_null", "has", "ddl")
    columns: Names = ()
    """Each with its type: `total NUMERIC`, or `total numeric(10,2) or wider`."""
    not_null: Names = ()
    has: Names = ()
    """Facts from the catalogue, such as `UNIQUE (email)` or `status DEFAULT`."""
    ddl: Names = ()
    """Text that its DDL holds, for what the catalogue does not tell. `%` stands for any text."""

    @property
    def sentence(self) -> str:
        return f"{self.table} is as declared"

    def check(self) -> None:
        if not any(self.atoms()):
            raise InvalidKey("rule", "This rule declares nothing. Add `columns`, `not_null`, `has` or `ddl`.")

    @property
    def facts(self) -> Names:
        return (*self.columns, *(f"{name} NOT NULL" for name in self.not_null), *self.has)

    def sql(self, dialect: Dialect) -> str:
        tables, problems = [], []
        if self.facts:
            wanted = ", ".join(f"({dialect.literal(fact)}, {dialect.literal(_topic(fact))})" for fact in self.facts)
            found = dialect.union_all(dialect.fact_queries(self.table, self.facts))
            tables += [f"_wanted(fact, topic) AS (VALUES {wanted})", f"_found(fact, kind) AS (\n  {found})"]
            alike = "FROM _found WHERE kind <> 'implied' AND substr(_found.fact, 1, length(topic)) = topic"
            instead = (
                f"coalesce('it has ' || (SELECT {dialect.joined('_found.fact')} {alike}),"
                f" 'its columns are ' || (SELECT {dialect.joined('_found.fact')} FROM _found WHERE kind = 'column'"
                f" AND _wanted.fact IN ({', '.join(map(dialect.literal, self.columns or ('',)))})),"
                " CASE WHEN EXISTS (SELECT 1 FROM _found WHERE kind = 'column')"
                " THEN 'it has nothing of the kind' ELSE 'there is no such table' END)"
            )
            lacks = dialect.sentence(
                f"{self.table} lacks {slot('fact')}; {slot('instead')}", fact="fact", instead=instead
            )
            problems.append(f"SELECT {lacks} AS problem\nFROM _wanted WHERE fact NOT IN (SELECT fact FROM _found)")
        if self.ddl:
            tables.append(f"_texts(part) AS (VALUES {', '.join(f'({dialect.literal(text)})' for text in self.ddl)})")
            ddl, part = (f"upper({dialect.without(text, _IGNORED)})" for text in ("ddl", "part"))
            holds = f"SELECT 1 FROM ({dialect.definitions(self.table)}) AS _ddl\n  WHERE {ddl} {dialect.like(part)}"
            lacks = dialect.sentence(f"the DDL of {self.table} no longer has {slot('part')}", part="part")
            problems.append(f"SELECT {lacks} AS problem FROM _texts WHERE NOT EXISTS (\n  {holds})")
        return "WITH " + ",\n".join(tables) + "\n" + "\nUNION ALL ".join(problems)


def fragment(text: str) -> str:
    """DDL as an item of `ddl`: on one line, and without double quotes."""
    return re.sub(r"[ \t\r\n]+", " ", text.replace('"', "")).strip()


def _topic(fact: str) -> str:
    """The first word of a fact. Facts that share it are about the same column, or are keys of the same kind."""
    return fact.partition(" ")[0] + " "
