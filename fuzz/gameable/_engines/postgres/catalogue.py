"""What a PostgreSQL database holds, and which of its tables and columns some SQL reads or writes.

The DDL is written out from the system catalogues in the order of creation, without the objects of extensions.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import psycopg

from gameable._engines.base import Access, Refusal
from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.guard import vet_probe
from hypothesis_ddl.dialects.postgres.scripts import names, tokenize
from hypothesis_ddl.dialects.postgres.syntax import model_name
from hypothesis_ddl.sql import TokenKind

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema


def own(catalogue: str, oid: str) -> str:
    """The condition that an object is the user's: made after initdb, and no part of an extension."""
    return (
        f"{oid} >= 16384 AND NOT EXISTS (SELECT FROM pg_depend "
        f"WHERE classid = '{catalogue}'::regclass AND objid = {oid} AND deptype = 'e')"
    )


RELATIONS = f"""
    SELECT c.*, nspname, quote_ident(nspname) || '.' || quote_ident(relname) AS ref
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE {own("pg_class", "c.oid")} AND relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
"""

FUNCTIONS = "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname = ANY(%(names)s) AND prokind = 'f'"
OWN_FUNCTIONS = f"{FUNCTIONS} AND {own('pg_proc', 'oid')}"

_COLUMNS = """
    SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
        CASE WHEN attcollation <> typcollation THEN 'COLLATE ' || attcollation::regcollation END,
        CASE WHEN attgenerated <> '' THEN format('GENERATED ALWAYS AS (%s) %s', pg_get_expr(adbin, adrelid),
                 CASE attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)
             WHEN attidentity <> '' THEN format('GENERATED %s AS IDENTITY%s',
                 CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                 ' (SEQUENCE NAME ' || pg_get_serial_sequence(r.ref, attname)::regclass || ')')
             ELSE 'DEFAULT ' || pg_get_expr(adbin, adrelid) END,
        CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped
"""

_DDL = f"""
    WITH r AS ({RELATIONS})
    SELECT sql FROM (
        SELECT 1, t.oid, CASE typtype
            WHEN 'd' THEN format('CREATE DOMAIN %s.%I AS %s %s', typnamespace::regnamespace, typname,
                format_type(typbasetype, typtypmod), (
                SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY conname)
                FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'))
            ELSE format('CREATE TYPE %s.%I AS ENUM (%s)', typnamespace::regnamespace, typname, (
                SELECT string_agg('''' || replace(enumlabel, '''', '''''') || '''', ', ' ORDER BY enumsortorder)
                FROM pg_enum WHERE enumtypid = t.oid)) END
        FROM pg_type t WHERE typtype IN ('e', 'd') AND t.oid >= 16384
    UNION ALL
        SELECT 2, p.oid, pg_get_functiondef(p.oid)
        FROM pg_proc p WHERE p.oid IN (SELECT tgfoid FROM pg_trigger WHERE NOT tgisinternal)
    UNION ALL
        SELECT 3, oid, format('CREATE TABLE %s (%s)%s', ref, ({_COLUMNS}), ' PARTITION BY ' || pg_get_partkeydef(oid))
        FROM r WHERE relkind IN ('r', 'p')
    UNION ALL
        SELECT 3, oid, CASE relkind WHEN 'f' THEN 'CREATE FOREIGN TABLE ' || ref ELSE format('CREATE %sVIEW %s%s AS %s',
            CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, ref, ' WITH (' || array_to_string(reloptions, ', ') || ')',
            rtrim(ltrim(pg_get_viewdef(oid)), ';')) END
        FROM r WHERE relkind IN ('v', 'm', 'f')
    UNION ALL
        SELECT 4, oid, format('ALTER TABLE %s ATTACH PARTITION %s %s', inhparent::regclass, ref,
            pg_get_expr(relpartbound, oid))
        FROM r JOIN pg_inherits ON inhrelid = oid WHERE relispartition AND relkind <> 'f'
    UNION ALL
        SELECT 4, oid, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', ref) FROM r WHERE relrowsecurity
    UNION ALL
        SELECT 4, r.oid, format('ALTER PUBLICATION %I ADD TABLE %s', pubname, ref)
        FROM pg_publication JOIN pg_publication_tables USING (pubname)
        JOIN r ON (nspname, relname) = (schemaname, tablename)
        WHERE (pubupdate OR pubdelete) AND relreplident <> 'f'
    UNION ALL
        SELECT 5, k.oid, format('ALTER TABLE %s ADD CONSTRAINT %I %s', ref, conname, pg_get_constraintdef(k.oid))
        FROM pg_constraint k JOIN r ON r.oid = conrelid
        WHERE contype IN ('p', 'u', 'c', 'f', 'x') AND relkind <> 'f'
          AND NOT EXISTS (SELECT FROM pg_constraint up WHERE up.oid = k.conparentid AND up.conrelid = k.conrelid)
    UNION ALL
        SELECT 6, indexrelid, pg_get_indexdef(indexrelid)
        FROM pg_index JOIN r ON r.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
        WHERE NOT i.relispartition
          AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x'))
    UNION ALL
        SELECT 7, g.oid, concat(pg_get_triggerdef(g.oid), CASE WHEN tgenabled IN ('D', 'R')
            THEN format('; ALTER TABLE %s DISABLE TRIGGER %I', ref, tgname) END)
        FROM pg_trigger g JOIN r ON r.oid = tgrelid WHERE NOT tgisinternal AND tgparentid = 0 AND relkind <> 'f'
    UNION ALL
        SELECT 7, w.oid, pg_get_ruledef(w.oid)
        FROM pg_rewrite w JOIN r ON r.oid = ev_class WHERE is_instead AND relkind IN ('r', 'p')
    UNION ALL
        SELECT 7, p.oid, format('CREATE POLICY %I ON %s USING (true)', polname, ref)
        FROM pg_policy p JOIN r ON r.oid = polrelid
        WHERE polpermissive AND polcmd = '*' AND polroles = '{{0}}' AND pg_get_expr(polqual, polrelid) = 'true'
            AND coalesce(pg_get_expr(polwithcheck, polrelid), 'true') = 'true'
    ) statements (phase, oid, sql) ORDER BY phase, oid
"""


def schema(connection: Connection) -> Schema:
    from hypothesis_ddl.dialects.postgres.parse import parse

    path = tuple(str(name) for (name,) in connection.execute("SELECT unnest(current_schemas(false))::text"))
    return parse(ddl(connection), search_path=path or ("pg_catalog",))


def ddl(connection: Connection) -> list[str]:
    """The statements that make the schema. Names are qualified unless the session's search path finds them."""
    return [str(sql) for (sql,) in connection.execute(_DDL.encode())]


def definitions(connection: Connection, lookup: str, sql: str) -> list[str]:
    """The definitions of the functions and views that `sql` names, directly or through each other.

    `lookup` selects the definitions for `%(names)s`. The server does not record what a function's body reads, so its
    names are all there is to go by.
    """
    texts, seen = [sql], set[str]()
    for text in texts:
        if new := names(text) - seen:
            seen |= new
            for (definition,) in connection.execute(lookup.encode(), {"names": list(new)}):
                texts += [str(definition), *strings(str(definition))]
    return texts[1:]


def strings(sql: str) -> list[str]:
    """The values of the string literals in the SQL."""
    return [token.value for token in tokenize(sql) if token.kind is TokenKind.STRING]


_DESCRIBES = re.compile(r"(to_)?reg(class|type|proc\w*|namespace)|pg_get_\w+|has_\w+_privilege|(col|obj)_description")
_AUDITS = frozenset(("bt_index_check", "bt_index_parent_check", "verify_heapam"))
_RULE = "SELECT oid, ev_action::text FROM pg_rewrite WHERE ev_class = %s AND ev_type = '1'"
_USED = """
    SELECT refobjid, attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE classid = 'pg_rewrite'::regclass AND objid = %s AND refclassid = 'pg_class'::regclass AND attnum > 0
"""
_RELATION_COLUMNS = f"""
    SELECT oid, nspname, relname, relkind, ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped)
    FROM ({RELATIONS}) r WHERE relkind <> 'S'
"""
# An index stands for its table, and a sequence for the table that owns it.
_FIRST_USER_OID = 16384


def reads(connection: Connection, query: str) -> Access:
    """What a query reads. The server resolves it as a temporary view, which the caller's rollback removes."""
    statement = vet_probe(query)
    if isinstance(statement, Refusal) or statement.at("show"):
        return Access(unbreakable=not isinstance(statement, Refusal))
    explained = bool(statement.take("explain"))
    if explained:
        statement.until("select", "with", "values", "table", "( select", "( with")
    try:
        connection.execute(
            f"CREATE TEMP VIEW gameable_reads AS SELECT FROM ({statement.rest().text}) q".encode(), binary=True
        )
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError):
        return Access()
    relations = {row[0]: row[1:] for row in connection.execute(_RELATION_COLUMNS.encode())}
    named = {oid: model_name(str(schema), str(name)) for oid, (schema, name, *_) in relations.items()}
    views = [connection.execute("SELECT 'pg_temp.gameable_reads'::regclass::oid").fetchall()[0][0]]
    sequences = connection.execute("SELECT seqrelid, seqrelid::regclass::text FROM pg_sequence").fetchall()
    counters: set[str] = set()
    columns: set[tuple[object, object]] = set()
    text, catalogue = query, explained
    for view in views:
        ((rule, tree),) = connection.execute(_RULE, [view])
        # pg_depend leaves out the system's tables, and cannot tell a table that is read from one that is only named.
        read = {int(oid) for oid in re.findall(r":relid (\d+)", str(tree))} - {view, 0}
        catalogue = catalogue or any(oid < _FIRST_USER_OID for oid in read)
        counters |= {str(ref) for oid, ref in sequences if oid in read}
        used = {(oid, column) for oid, column in connection.execute(_USED, [rule]) if oid in read}
        columns |= used | {(oid, "") for oid in read.difference(oid for oid, _ in used)}
        views += [oid for oid in sorted(read) if oid in relations and relations[oid][2] == "v" and oid not in views]
        text += f"\n{connection.execute('SELECT pg_get_viewdef(%s::oid)', [view]).fetchall()[0][0]}"
    words, inner = names(text), set[str]().union(*map(names, definitions(connection, OWN_FUNCTIONS, text)))
    for oid, (_, name, _, attributes) in relations.items():
        if name in inner and isinstance(attributes, list):
            columns |= {(oid, column) for column in inner.intersection(attributes) or ("",)}
    return Access(
        frozenset((named[oid], str(column)) for oid, column in columns if oid in named),
        catalogue=catalogue or bool(counters) or any(_DESCRIBES.fullmatch(word) for word in words | inner),
        unbreakable=not _AUDITS.isdisjoint(words),
        sequences=frozenset(counters),
    )
