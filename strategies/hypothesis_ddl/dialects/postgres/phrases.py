"""How rules are said in PostgreSQL. They read only those catalogues that every role may."""

from __future__ import annotations

from collections.abc import Sequence

from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from hypothesis_ddl.rules.phrases import Phrases

NOISE = r' (WITH|INCLUDE) [(][^)]*[)]|::(text|character varying)(\[])?|[()]|(?<=::)[\w"]+[.]|\w+[.](?=\w+([(]|_ops))'
"""An index's tuning; the casts and parentheses that a dump and its restore move about; and the schema of a type, a
function or an operator class, which shows only where the login's search path lacks it."""
_WIDER = (
    "(VALUES ('smallint', 'integer'), ('smallint', 'bigint'), ('integer', 'bigint'), ('real', 'double precision'),"
    " ('character varying', 'text'), ('json', 'jsonb')) AS wider(narrow, wide)"
)
_HEAD = "substring(pg_get_constraintdef(oid) FROM '^[^)]*[)]')"
_OPEN = "polpermissive AND polcmd = '*' AND polroles = '{0}' AND pg_get_expr(polqual, polrelid) = 'true'"


def _without_noise(definition: str) -> str:
    return f"regexp_replace({definition}, {literal(NOISE)}, '', 'g')"


class PostgresPhrases(Phrases):
    name = staticmethod(identifier)
    literal = staticmethod(literal)

    def facts(self, table: str, wanted: Sequence[str]) -> list[str]:
        own = self._relation(table)
        attributes = f"attrelid = {own} AND attnum > 0 AND NOT attisdropped"
        columns, rules = f"FROM pg_attribute WHERE {attributes}", f"FROM pg_constraint WHERE conrelid = {own}"
        # A length or a precision may change. A vector's width may not.
        sized = "format_type(atttypid, NULL) ~ '(vector|halfvec|sparsevec|^bit)$'"
        type_name = f"regexp_replace(format_type(atttypid, CASE WHEN {sized} THEN atttypmod END), '.*[.]', '')"
        index = _without_noise("substring(pg_get_indexdef(indexrelid) FROM ' USING .*')")
        # An index whose concurrent build failed is in the catalogue, and serves no query.
        indexes = f"FROM pg_index WHERE indrelid = {own} AND indisvalid"
        validity = "CASE WHEN convalidated THEN '' ELSE ' NOT VALID' END"
        check = _without_noise("pg_get_expr(conbin, conrelid)")
        constraint = (
            f"CASE contype WHEN 'c' THEN 'CHECK ' || {check} WHEN 'f' THEN {_HEAD}"
            f" || ' REFERENCES ' || (SELECT relname FROM pg_class WHERE oid = confrelid) ELSE {_HEAD} END"
        )
        actions = {
            f" ON {event} ": f"{_HEAD} || substring(pg_get_constraintdef(oid) FROM"
            f" ' ON {event} (?:CASCADE|RESTRICT|SET [A-Z]+)'), 'other' {rules}"
            for event in ("DELETE", "UPDATE")
        }
        sources = {
            " NOT NULL": f"attname || ' NOT NULL', 'other' {columns} AND attnotnull",
            " DEFAULT": f"attname || ' DEFAULT', 'other' {columns} AND (atthasdef OR attidentity <> '')",
            " GENERATED": f"attname || ' GENERATED', 'other' {columns} AND attgenerated <> ''",
            " COLLATE ": "attname || ' COLLATE ' || (SELECT collname FROM pg_collation WHERE oid = attcollation),"
            f" 'other' {columns}",
            "INDEX USING": f"'INDEX' || {index}, 'other' {indexes}",
            "UNIQUE USING": f"'UNIQUE' || {index}, 'other' {indexes} AND indisunique",
            " NOT VALID": f"{constraint} || ' NOT VALID', 'implied' {rules}",
            "ROW SECURITY": f"'ROW SECURITY', 'other' FROM pg_class WHERE oid = {own} AND relrowsecurity",
            "NO OPEN POLICY": "'NO OPEN POLICY', 'other' WHERE NOT EXISTS"
            f" (SELECT FROM pg_policy WHERE polrelid = {own} AND {_OPEN})",
            **actions,
        }
        found = [
            f"attname || ' ' || {type_name}, 'column' {columns}",
            f"attname || ' ' || narrow, 'implied' FROM pg_attribute,"
            f" {_WIDER} WHERE {attributes} AND wide = {type_name}",
            f"{constraint} || {validity}, 'other' {rules}",
        ]
        found += [source for sign, source in sources.items() if any(sign in fact for fact in wanted)]
        for fact in (fact for fact in wanted if fact.startswith("PARTITION ")):
            # A partition that is dropped is no fault. One that is still there must be attached.
            detached = f"oid = {self._relation(fact.removeprefix('PARTITION '))} AND NOT relispartition"
            found.append(f"{literal(fact)}, 'implied' WHERE NOT EXISTS (SELECT FROM pg_class WHERE {detached})")
        return [
            f"SELECT fact COLLATE \"default\", kind FROM (SELECT {each}) AS _(fact, kind) WHERE fact <> ''"
            for each in found
        ]

    def definitions(self, table: str) -> str:
        own = self._relation(table)
        triggers = f"pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = {own} AND tgenabled IN ('O', 'A')"
        return (
            f"SELECT 'VIEW ' || pg_get_viewdef({own}) AS ddl UNION ALL SELECT"
            f" pg_get_triggerdef(t.oid) || prosrc FROM {triggers}"
        )

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "".join(f"[{each}]" for each in characters)
        spelled = "".join(each if each.isascii() else f"\\u{ord(each):04X}" for each in pattern)
        return f"{text} ~ {literal(spelled)}"

    def like(self, pattern: str) -> str:
        return f"{super().like(pattern)} ESCAPE ''"

    def _relation(self, table: str) -> str:
        """SQL for the table's oid. It is NULL once the table is gone, where a cast would fail."""
        return f"to_regclass({literal(self.table(table))})"


PHRASES = PostgresPhrases()
