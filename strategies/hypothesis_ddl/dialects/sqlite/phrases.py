"""How rules are said in SQLite. Each phrase also runs in the sqlite3 3.40 shell."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.sqlite.syntax import identifier, literal
from hypothesis_ddl.rules.phrases import Phrases

TWINS = {"NOCASE": "'A'", "RTRIM": "'a '"}
"""The collations that a query can recognise, each with a text that equals 'a' under it alone."""
_AFFINITY = (
    "CASE WHEN type LIKE '%int%' THEN 'NUMERIC'"
    " WHEN type LIKE '%char%' OR type LIKE '%clob%' OR type LIKE '%text%' THEN 'TEXT'"
    " WHEN type LIKE '%blob%' OR type = '' THEN 'BLOB'"
    " WHEN type LIKE '%real%' OR type LIKE '%floa%' OR type LIKE '%doub%' THEN 'REAL' ELSE 'NUMERIC' END"
)


class SQLitePhrases(Phrases):
    name = table = staticmethod(identifier)
    literal = staticmethod(literal)
    now = "unixepoch('now')"

    def facts(self, table: str, wanted: Sequence[str]) -> list[str]:
        name = literal(table)
        columns, keys = f"FROM pragma_table_xinfo({name})", f"FROM pragma_foreign_key_list({name})"
        primary = f"(SELECT name {columns} WHERE pk ORDER BY pk)"
        terms = "' (' || (SELECT group_concat(coalesce(name, '?'), ', ') FROM pragma_index_info(i.name)) || ')'"
        indexes = f"FROM pragma_index_list({name}) AS i WHERE NOT partial"
        sources = {
            " NOT NULL": f"""name || ' NOT NULL', 'other' {columns} WHERE "notnull\"""",
            " DEFAULT": f"name || ' DEFAULT', 'other' {columns} WHERE dflt_value IS NOT NULL",
            " GENERATED": f"name || ' GENERATED', 'other' {columns} WHERE hidden > 1",
            "PRIMARY KEY": (
                f"'PRIMARY KEY (' || group_concat(name, ', ') || ')', 'other' FROM {primary} HAVING count(*)"
            ),
            "UNIQUE (": f"""'UNIQUE' || {terms}, 'other' {indexes} AND "unique\"""",
            "INDEX (": f"'INDEX' || {terms}, 'other' {indexes}",
            " REFERENCES ": f"""'FOREIGN KEY (' || group_concat("from", ', ') || ') REFERENCES ' || lower("table"),"""
            f" 'other' {keys} GROUP BY id",
            " ON DELETE ": f""""from" || ' ON DELETE ' || on_delete, 'other' {keys}""",
            " ON UPDATE ": f""""from" || ' ON UPDATE ' || on_update, 'other' {keys}""",
            "STRICT": f"'STRICT', 'other' FROM pragma_table_list({name}) WHERE strict",
        }
        found = [f"name || ' ' || {_AFFINITY}, 'column' {columns}", f"name, 'implied' {columns}"]
        found += [source for sign, source in sources.items() if any(sign in fact for fact in wanted)]
        for fact in wanted:
            column, _, collation = fact.rpartition(" COLLATE ")
            if column and collation in TWINS:
                # A compound SELECT compares by the collation of its first column, even with no rows in that part.
                both = f"SELECT {identifier(column)} FROM {identifier(table)} WHERE 0 UNION SELECT 'a' UNION SELECT"
                found.append(f"{literal(fact)}, 'other' WHERE (SELECT count(*) FROM ({both} {TWINS[collation]})) = 1")
        return [f"SELECT {source}" for source in found]

    def definitions(self, table: str) -> str:
        return f"SELECT sql AS ddl FROM sqlite_master WHERE tbl_name = {literal(table)} COLLATE NOCASE"

    def matches(self, text: str, characters: Sequence[str]) -> str:
        """A GLOB. Characters beyond ASCII are spelled by their codes, which no editor or locale garbles."""
        pattern = "*[" + "][".join(characters) + "]*"
        spelled = literal(pattern) if pattern.isascii() else f"char({', '.join(str(ord(each)) for each in pattern)})"
        return f"{text} GLOB {spelled}"

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char(9, 10, 13, 32))"

    def without(self, text: str, codes: Sequence[int]) -> str:
        for code in codes:
            text = f"replace({text}, char({code}), '')"
        return text

    def joined(self, text: str) -> str:
        return f"group_concat({text}, ', ')"

    def differs(self, one: str, other: str) -> str:
        return f"{one} <> {other} COLLATE BINARY"

    def not_a_number(self, value: str) -> str:
        return f"typeof({value}) IN ('text', 'blob')"

    def not_a_time(self, value: str) -> str:
        return f"julianday({value}) IS NULL"

    def json_start(self, value: str) -> str:
        return f"iif(json_valid({value}), {super().json_start(value)}, '?')"

    def figure(self, number: str) -> str:
        return f"printf(iif({number} < 1000, '%.3g', '%.0f'), {number})"

    def whole_part(self, number: str, divisor: int) -> str:
        return f"({number}) / {divisor}"

    def rounded_down(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"

    def epoch(self, value: str, unit: str) -> str:
        return f"unixepoch({value})"

    def moment(self, seconds: str) -> str:
        """Only the date, which sorts before every time of its day however that is written."""
        return self.day(seconds)

    def minute(self, seconds: str) -> str:
        return f"strftime('%Y-%m-%d %H:%M', {seconds}, 'unixepoch')"

    def day(self, seconds: str) -> str:
        return f"date({seconds}, 'unixepoch')"


PHRASES = SQLitePhrases()
