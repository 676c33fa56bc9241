import psycopg
from hypothesis import HealthCheck, given, settings

from hypothesis_ddl.dialects.postgres.parse import parse
from hypothesis_ddl.valid_rows.strategy import row_strategy
from tests.support.checked import POSTGRES
from tests.support.postgres import server


def test_postgresql_accepts_every_row():
    server().need_pgvector()
    schema = parse(POSTGRES)
    rows = row_strategy(schema, schema.table("people"))
    with psycopg.connect(server().url) as db, db.transaction(force_rollback=True):
        db.execute(POSTGRES + "ALTER TABLE people DROP CONSTRAINT people_team_fkey")

        @settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
        @given(rows)
        def accepted(row):
            marks = ", ".join(["%s"] * len(row))
            with db.transaction(force_rollback=True):
                sql = f"INSERT INTO people ({', '.join(row)}) OVERRIDING SYSTEM VALUE VALUES ({marks})"
                assert db.execute(sql, [*row.values()]).rowcount == 1

        accepted()
