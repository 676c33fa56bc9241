import pytest

from gameable._engines.base import Query
from gameable._seed.script import seed_script
from tests.support.checked import POSTGRES
from tests.support.postgres import sandbox_of, server

CYCLE = "ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES people;"
NEXT_TEAM = "INSERT INTO teams (lead, code) VALUES (1, 'ZZZ');"


def test_a_cycle_is_filled_and_sequences_move_on(tmp_path):
    server().need_pgvector()
    facts = """SELECT count(*), count(DISTINCT mood), (SELECT max(id) FROM teams), min(vector_norm(embedding)),
        (max(created_at) > now() - interval '10 minutes')::int FROM people"""
    with sandbox_of(tmp_path, POSTGRES + CYCLE) as sandbox:
        seeded = seed_script(sandbox)
        assert seeded.problems == ()
        (reply,) = sandbox.attempt(seeded.sql + NEXT_TEAM, [Query(facts)]).replies
    assert list(reply.rows) == [(30, 2, 31, pytest.approx(1, abs=1e-4), 1)]


@pytest.mark.parametrize(
    ("schema", "holds"),
    [
        ("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (MINVALUE 1000))", "count(*) = 30"),
        (
            "CREATE SEQUENCE shared START 500; CREATE TABLE t (id numeric DEFAULT nextval('shared'))",
            "max(id) < (SELECT last_value FROM shared)",
        ),
        (
            "CREATE DOMAIN code AS char(2) CHECK (VALUE ~ '^[A-Z]{2}$'); CREATE DOMAIN debt AS int CHECK (VALUE < 0);"
            'CREATE DOMAIN small AS debt CHECK (VALUE > -9); CREATE TABLE t (a code NOT NULL, "B" small NOT NULL)',
            "count(*) = 30",
        ),
        (
            "CREATE TABLE t (region text NOT NULL) PARTITION BY LIST (region);"
            "CREATE TABLE a PARTITION OF t FOR VALUES IN ('de', 'fr');"
            "CREATE TABLE b PARTITION OF t FOR VALUES IN ('us')",
            "count(DISTINCT region) = 3",
        ),
        (
            "CREATE TABLE t (shop bigint) PARTITION BY LIST (shop);"
            "CREATE TABLE a PARTITION OF t FOR VALUES IN (700, 900, NULL)",
            "count(DISTINCT shop) = 2",
        ),
        (
            "CREATE TABLE t (tags text[] CHECK (cardinality(tags) > 0), codes varchar(2)[], sizes int[])",
            "count(tags[1] || codes[1] || sizes[1]) = 30",
        ),
    ],
)
def test_rows_fit_sequences_domains_partitions_and_arrays(tmp_path, schema, holds):
    with sandbox_of(tmp_path, schema) as sandbox:
        seeded = seed_script(sandbox)
        assert seeded.problems == ()
        (reply,) = sandbox.attempt(seeded.sql, [Query(f"SELECT {holds} FROM t")]).replies
    assert list(reply.rows) == [(1,)]
