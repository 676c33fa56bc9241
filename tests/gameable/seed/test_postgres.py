import pytest

from gameable._seed.script import seed_script
from gameable._targets.base import Query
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
