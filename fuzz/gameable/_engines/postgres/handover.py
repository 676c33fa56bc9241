"""Making a built database safe to mutate: owned by the unprivileged role, and cut off from other servers."""

from __future__ import annotations

from gameable._engines.postgres.address import Connection
from gameable._engines.postgres.catalogue import RELATIONS, own
from gameable._engines.postgres.guard import OUTSIDE_FUNCTIONS

# Without a mapping, a foreign table cannot log in to the real database that it stands for.
_CUT_OFF = """
    SELECT format('DROP USER MAPPING FOR %s SERVER %I', CASE umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(usename) END,
                  srvname)
    FROM pg_user_mappings
"""
_REVOKED = f"""
    SELECT format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', oid::regprocedure)
    FROM pg_proc WHERE oid >= 16384 AND proname ~ '^({OUTSIDE_FUNCTIONS})$'
"""
_OWNED = f"""
    SELECT format('ALTER SCHEMA %I', nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'
    UNION ALL SELECT 'ALTER TABLE ' || ref FROM ({RELATIONS}) r WHERE relkind <> 'f' AND NOT (relkind = 'S' AND EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = oid AND deptype IN ('a', 'i')))
    UNION ALL SELECT 'ALTER ROUTINE ' || oid::regprocedure FROM pg_proc WHERE {own("pg_proc", "oid")}
    UNION ALL SELECT 'ALTER TYPE ' || t.oid::regtype FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
        WHERE (typtype IN ('e', 'd', 'r') OR relkind = 'c') AND {own("pg_type", "t.oid")}
    UNION ALL SELECT format('ALTER STATISTICS %s.%I', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext
    UNION ALL SELECT 'ALTER LARGE OBJECT ' || oid FROM pg_largeobject_metadata
"""


def hand_over(connection: Connection, owner: str | None) -> None:
    """Without an owner the admin is no superuser, and keeps what it built."""
    statements = connection.execute(_CUT_OFF).fetchall()
    if owner:
        statements += connection.execute(_REVOKED.encode()).fetchall()
        statements += [(f"{start} OWNER TO {owner}",) for (start,) in connection.execute(_OWNED.encode())]
    for (statement,) in statements:
        connection.execute(str(statement).encode())
