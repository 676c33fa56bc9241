"""PostgreSQL's catalogue as facts. The server writes out each definition, so that equal ones read the same."""

from __future__ import annotations

from typing import Any

from gameable._engines.facts import RELATIONS, Fact, Kind, Routine
from gameable._engines.postgres.address import Connection
from hypothesis_ddl.dialects.postgres.syntax import model_name

_FIRST_USER_OID = 16384


def _own(oid: str) -> str:
    return f"{oid} >= {_FIRST_USER_OID} AND {oid} NOT IN (SELECT objid FROM extensions)"


_RELATIONS = f"""
    WITH extensions AS (SELECT objid FROM pg_depend WHERE deptype = 'e' AND objid >= {_FIRST_USER_OID})
    SELECT c.oid, nspname, relname, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE {_own("c.oid")} AND relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f')
"""

# Each row: the kind, its relation, its name, its definition, the numbers of its columns, and another relation.
_OF_RELATIONS = """
    WITH c AS (SELECT * FROM pg_class WHERE oid = ANY(%(oids)s::oid[])),
    a AS (
        SELECT attrelid, attnum, attnotnull, attidentity, attgenerated, attcollation, typcollation,
            pg_get_expr(adbin, adrelid) AS expression
        FROM pg_attribute JOIN c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'f')),
    k AS (
        SELECT k.* FROM pg_constraint k JOIN c ON c.oid = conrelid
        WHERE contype IN ('p', 'u', 'c', 'f', 'x') AND conparentid = 0 AND conislocal)
    SELECT 'not null', attrelid, '', '', ARRAY[attnum], 0::oid FROM a WHERE attnotnull
    UNION ALL SELECT CASE WHEN attgenerated <> '' THEN 'formula'
            WHEN starts_with(expression, 'nextval(') THEN 'autoincrement' ELSE 'default' END,
        attrelid, '', CASE WHEN starts_with(expression, 'nextval(') THEN '' ELSE expression END, ARRAY[attnum], 0
        FROM a WHERE NOT starts_with(expression, 'NULL::')
    UNION ALL SELECT 'autoincrement', attrelid, '', '', ARRAY[attnum], 0 FROM a WHERE attidentity <> ''
    UNION ALL SELECT 'collation', attrelid, '', attcollation::regcollation::text, ARRAY[attnum], 0
        FROM a WHERE attcollation <> typcollation
    UNION ALL SELECT CASE contype WHEN 'p' THEN 'primary key' WHEN 'u' THEN 'unique' WHEN 'c' THEN 'check'
            WHEN 'f' THEN 'foreign key' ELSE 'exclusion' END,
        conrelid, conname::text,
        CASE contype WHEN 'c' THEN pg_get_expr(conbin, conrelid, true) WHEN 'x' THEN pg_get_constraintdef(oid)
            ELSE '' END,
        conkey, confrelid FROM k
    UNION ALL SELECT 'action', conrelid, conname::text,
        event || CASE action WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT'
            ELSE 'RESTRICT' END,
        conkey, confrelid
        FROM k, LATERAL (VALUES ('ON DELETE ', confdeltype), ('ON UPDATE ', confupdtype)) v (event, action)
        WHERE contype = 'f' AND action <> 'a'
    UNION ALL SELECT 'index', indrelid, i.relname::text,
        CASE WHEN indisunique THEN 'UNIQUE ' ELSE '' END
            || regexp_replace(substring(pg_get_indexdef(indexrelid) FROM ' USING (.*)'), '^btree ', ''),
        ARRAY(SELECT DISTINCT refobjsubid::int2 FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid AND refobjsubid > 0), 0
        FROM pg_index JOIN c ON c.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
        WHERE NOT i.relispartition
          AND indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u', 'x'))
    UNION ALL SELECT 'trigger', tgrelid, tgname::text,
        pg_get_triggerdef(g.oid) || CASE WHEN tgenabled IN ('D', 'R') THEN ' DISABLED' ELSE '' END, NULL, tgfoid
        FROM pg_trigger g JOIN c ON c.oid = tgrelid WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL SELECT 'policy', polrelid, polname::text,
        concat_ws(' ', polcmd, polpermissive, pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)),
        NULL, 0 FROM pg_policy JOIN c ON c.oid = polrelid
    UNION ALL SELECT 'rule', ev_class, rulename::text, pg_get_ruledef(w.oid), NULL, 0
        FROM pg_rewrite w JOIN c ON c.oid = ev_class WHERE ev_type <> '1'
    UNION ALL SELECT 'grant', oid, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee)::text END,
        string_agg(privilege_type, ', ' ORDER BY privilege_type), NULL, 0
        FROM c, aclexplode(relacl) WHERE grantee <> relowner GROUP BY oid, grantee
    UNION ALL SELECT 'publication', prrelid, pubname::text, '', NULL, 0
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid JOIN c ON c.oid = prrelid
    UNION ALL SELECT 'row security', oid, '', '', NULL, 0 FROM c WHERE relrowsecurity
    UNION ALL SELECT 'forced row security', oid, '', '', NULL, 0 FROM c WHERE relforcerowsecurity
    UNION ALL SELECT 'replica identity', oid, '', '', NULL, 0 FROM c WHERE relkind = 'r' AND relreplident IN ('f', 'i')
    UNION ALL SELECT 'unlogged', oid, '', '', NULL, 0 FROM c WHERE relpersistence = 'u'
    UNION ALL SELECT 'partition', oid, '', pg_get_expr(relpartbound, oid), NULL, inhparent
        FROM c JOIN pg_inherits ON inhrelid = oid WHERE relispartition
    UNION ALL SELECT 'view', oid, '', pg_get_viewdef(oid), NULL, 0 FROM c WHERE relkind = 'v'
    UNION ALL SELECT 'view', oid, '', concat_ws(' ', reloptions, pg_get_viewdef(oid)), NULL, 0
        FROM c WHERE relkind = 'm'
    UNION ALL SELECT 'view option', oid, option_name,
        CASE option_name WHEN 'check_option' THEN lower(option_value) ELSE '' END, NULL, 0
        FROM c, pg_options_to_table(reloptions)
        WHERE CASE WHEN relkind <> 'v' THEN false WHEN option_name = 'check_option' THEN true
            ELSE option_value::boolean END
"""

_COLUMNS = """
    SELECT attrelid, attnum, attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = ANY(%(oids)s::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum
"""

# Each row: the kind, the object's oid, its schema, its name and its definition.
_OTHERS = f"""
    WITH extensions AS (SELECT objid FROM pg_depend WHERE deptype = 'e' AND objid >= {_FIRST_USER_OID}),
    t AS (SELECT * FROM pg_type WHERE typtype IN ('e', 'd') AND {_own("oid")})
    SELECT kind, o.oid, nspname, name, definition FROM (
        SELECT 'function', oid, pronamespace, proname::text, concat('(', pg_get_function_arguments(oid), ') ', prosrc)
            FROM pg_proc WHERE {_own("oid")}
        UNION ALL SELECT 'type', oid, typnamespace, typname::text, concat_ws(' ',
            format_type(nullif(typbasetype, 0), typtypmod),
            (SELECT string_agg(pg_get_constraintdef(k.oid), ' ') FROM pg_constraint k WHERE contypid = t.oid)) FROM t
        UNION ALL SELECT 'label', t.oid, typnamespace, typname::text, enumlabel::text
            FROM pg_enum JOIN t ON t.oid = enumtypid
        UNION ALL SELECT 'sequence', oid, relnamespace, relname::text, '' FROM pg_class
            WHERE relkind = 'S' AND {_own("oid")} AND NOT EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = oid AND deptype IN ('a', 'i'))
        UNION ALL SELECT 'extension', oid, 0, extname::text, '' FROM pg_extension WHERE oid >= {_FIRST_USER_OID}
        UNION ALL SELECT 'schema', oid, 0, nspname::text, '' FROM pg_namespace
            WHERE {_own("oid")} AND nspname <> 'public'
    ) o (kind, oid, namespace, name, definition) LEFT JOIN pg_namespace n ON n.oid = namespace
    WHERE NOT starts_with(coalesce(nspname, name), 'pg_temp') AND NOT starts_with(coalesce(nspname, name), 'pg_toast')
"""

# Each row: a function's oid, and the fields of its Routine.
_ROUTINES = f"""
    WITH extensions AS (SELECT objid FROM pg_depend WHERE deptype = 'e' AND objid >= {_FIRST_USER_OID})
    SELECT p.oid, oidvectortypes(proargtypes),
        array_remove(ARRAY[
            CASE WHEN prosecdef THEN 'SECURITY DEFINER' END,
            CASE WHEN proisstrict THEN 'STRICT' END,
            CASE WHEN proleakproof THEN 'LEAKPROOF' END,
            CASE provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE' END,
            CASE proparallel WHEN 's' THEN 'PARALLEL SAFE' WHEN 'r' THEN 'PARALLEL RESTRICTED' END,
            CASE WHEN NOT has_function_privilege('public', p.oid, 'EXECUTE') THEN 'REVOKE FROM PUBLIC' END
        ], NULL) || ARRAY(SELECT 'SET ' || option_name FROM pg_options_to_table(proconfig)),
        CASE WHEN lanname = 'plpgsql' THEN pg_get_functiondef(p.oid) ELSE '' END
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE {_own("p.oid")}
"""


def relations(connection: Connection) -> dict[int, tuple[str, str]]:
    """The name and the `relkind` of each of the user's tables and views, by its oid."""
    rows: list[Any] = connection.execute(_RELATIONS.encode()).fetchall()
    return {oid: (model_name(schema, name), kind) for oid, schema, name, kind in rows}


def read_facts(connection: Connection) -> list[Fact]:
    found = relations(connection)
    names = {oid: name for oid, (name, _) in found.items()}
    tables = [oid for oid, (_, kind) in found.items() if kind not in "vm"]
    facts = [Fact(Kind.TABLE, names[oid], names[oid]) for oid in tables]

    functions: list[Any] = connection.execute(_ROUTINES.encode()).fetchall()
    routines = {oid: Routine(signature, tuple(options), sql) for oid, signature, options, sql in functions}
    others: list[Any] = connection.execute(_OTHERS.encode()).fetchall()
    for kind, oid, schema, name, definition in others:
        names[oid] = model_name(schema, name) if schema else name
        facts.append(Fact(Kind(kind), "", names[oid], definition, routine=routines.get(oid)))

    column_names = {}
    columns: list[Any] = connection.execute(_COLUMNS.encode(), {"oids": list(found)}).fetchall()
    for oid, number, name, declared in columns:
        column_names[oid, number] = name
        if found[oid][1] not in "vm":
            facts.append(Fact(Kind.COLUMN, names[oid], "", declared, (name,), position=number))

    rows: list[Any] = connection.execute(_OF_RELATIONS.encode(), {"oids": list(found)}).fetchall()
    for kind, oid, name, definition, numbers, other in rows:
        if kind in RELATIONS:
            name = names[oid]
        own = tuple(column_names[oid, number] for number in numbers or () if (oid, number) in column_names)
        facts.append(Fact(Kind(kind), names[oid], name, definition or "", own, names.get(other, "")))
    return facts
