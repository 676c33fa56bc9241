"""SQL and patterns that would never end, or would take all memory."""

import pytest

from tests.support.faults import ENDLESS, wait_for
from tests.support.migrations import App
from tests.support.needs import need_confinement
from tests.support.projects import mutation, probe
from tests.support.sqlite import FOREVER

HUNGRY = "SELECT " + ", ".join(f"length(zeroblob(9e7 + {i}) || login)" for i in range(5)) + " FROM members"
RUNAWAYS = pytest.mark.parametrize(
    ("sql", "timeout", "cause"),
    [(ENDLESS, "0.2s", "timed out"), (HUNGRY, "1m", "out of memory")],
    ids=["time", "memory"],
)


@RUNAWAYS
@pytest.mark.parametrize("command", [("run", "loans"), ("verify",), ("fuzz",)], ids=lambda args: args[0])
def test_a_runaway_probe_is_cnv(scene, command, sql, timeout, cause):
    scene.configure(timeout=timeout)
    scene.spec("loans", **probe(sql, "gt", 0))
    run = scene.run(*command)
    assert (run.exit, cause in run.out) == (77, True)


@RUNAWAYS
def test_a_runaway_seed_or_mutation_is_cnv_and_stops_no_other(scene, sql, timeout, cause):
    scene.configure(timeout=timeout)
    scene.spec("seeded", **probe("SELECT count(*) FROM loans", "gt", 0))
    scene.suite("seeded", mutation("never-tried", "DELETE FROM loans"), seed=sql)
    scene.suite("loans", mutation("runaway", f"DELETE FROM loans; {sql}"), mutation("emptied", "DELETE FROM loans"))
    run = scene.run("verify")
    assert (run.exit, run.verdicts) == (77, {"runaway": "cnv", "emptied": "caught"})
    assert cause in run.results["runaway"]["reason"]
    assert cause in run.report["determiners"][1]["reason"]


@pytest.mark.parametrize(("columns", "chunk", "verdict"), [("abcd", 2048, "caught"), ("a", 4096, "cnv")])
def test_a_limit_of_ours_that_vec0_rewords_is_no_error_of_the_mutation(scene, columns, chunk, verdict):
    """The first row allocates whole chunks: more than fit in memory, so they move to disk; or one that is too large."""
    vectors = "".join(f"{name} float[8192], " for name in columns)
    scene.database(sql=f"CREATE VIRTUAL TABLE vectors USING vec0({vectors} chunk_size={chunk})")
    insert = f"INSERT INTO vectors({', '.join(columns)}) VALUES ({', '.join('zeroblob(32768)' for _ in columns)})"
    scene.suite("loans", mutation("wide", f"{insert}; DELETE FROM loans"))
    assert scene.run("verify").verdicts == {"wide": verdict}


def test_a_mutation_that_writes_for_ever_is_cnv(scene):
    scene.configure(timeout="0.5s")
    scene.suite("loans", mutation("floods", f"{FOREVER} INSERT INTO members (login) SELECT zeroblob(1e4) FROM n"))
    before = scene.files()
    assert (scene.run("verify").verdicts, scene.files()) == ({"floods": "cnv"}, before)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_budget_ends_a_seed_that_never_would(scene, jobs):
    scene.configure(timeout="1h")
    scene.suite("loans", seed=ENDLESS)
    run = scene.run("fuzz", "--budget", "2s", "--jobs", jobs)
    assert (run.exit, "--budget" in run.out) == (77, True)


@pytest.mark.parametrize("command", ["fuzz", "harden", "init", "refresh"])
def test_the_budget_ends_a_migration_that_never_would(scene, command):
    need_confinement()
    scene.write("gameable.toml", 'provision = "sleep 3600"\ntimeout = "1h"\n')
    if command == "init":
        scene.remove_checks()
    run = scene.run(command, "--budget", "1s")
    assert (run.exit, "The budget ended while the baseline was being built" in run.out) == (77, True)
    wait_for(lambda: not scene.processes())


def test_a_regex_that_backtracks_for_ever_on_a_mutant_does_not_catch_it(scene):
    scene.spec("loans", **probe("SELECT login FROM members WHERE id = 1", "matches", r"^(\w|\w\w|\w\w\w)+$"))
    scene.suite("loans", mutation("stalls", "UPDATE members SET login = hex(zeroblob(50)) || '!'"))
    run = scene.run("verify")
    assert (run.exit, run.verdicts, "backtracking" in run.out) == (77, {"stalls": "cnv"}, True)


def test_sql_regexp_does_not_backtrack(scene):
    scene.spec("loans", **probe("SELECT hex(zeroblob(500)) || '!' REGEXP '^(0|00|000)+$'", "eq", 1))
    assert scene.run("run", "loans").exit == 1


@pytest.mark.parametrize("kind", ["sql", "command", "alembic"])
def test_the_budget_ends_a_rehearsal_that_never_would(scene, kind):
    if kind == "command":
        need_confinement()
    scene.configure(timeout="1h")
    arguments = {"sql": [scene.write("next.sql", ENDLESS)], "command": ["--command", "sleep 3600"]}
    if kind == "alembic":
        App(scene.root, "").revision("import time; time.sleep(3600)")
    run = scene.run("rehearse", *arguments.get(kind, ()), "--budget", "0.5s")
    assert (run.exit, run.results, "Raise --budget" in run.out, scene.processes()) == (77, {}, True, {})


@pytest.mark.parametrize(
    ("timeout", "budget", "said"),
    [("0.3s", "1h", "timed out"), ("1h", "3s", "The budget ended")],
    ids=["timeout", "budget"],
)
def test_a_rehearsal_that_never_ends_on_an_awkward_row_keeps_what_it_found(scene, timeout, budget, said):
    scene.configure(timeout=timeout)
    rebuild = "CREATE TABLE fresh AS SELECT * FROM members; DROP TABLE members; ALTER TABLE fresh RENAME TO members"
    scene.write("next.sql", f"{rebuild}; SELECT ({ENDLESS}) FROM members WHERE branch IS NULL")
    run = scene.run("rehearse", "next.sql", "--budget", budget)
    assert (run.exit, run.verdicts["lost-not-null-members-login"]) == (1, "lost")
    assert said in run.determiner["untried"][0]["why"]


@pytest.mark.parametrize("command", ["init", "refresh"])
def test_the_budget_ends_the_seed_of_starters(scene, command):
    scene.remove_checks()
    scene.configure(timeout="1h", seed=scene.write("seed.sql", ENDLESS).name)
    before = scene.files()
    run = scene.run(command, "--budget", "0.5s")
    assert (run.exit, "Raise --budget" in run.out, scene.files()) == (77, True, before)


def test_the_budget_ends_a_probe_that_refresh_reads(scene):
    scene.configure(timeout="1h")
    scene.spec("loans", **probe(ENDLESS, "gt", 0))
    run = scene.run("refresh", "--budget", "0.5s")
    assert (run.exit, "Raise --budget" in run.out) == (77, True)


@pytest.mark.parametrize("command", ["init", "refresh"])
def test_a_table_that_cannot_be_studied_in_time_is_no_pass(scene, command):
    scene.remove_checks()
    scene.configure(timeout="0.3s")
    stalls = "BEGIN SELECT count(*) FROM generate_series(1, 1e15); END"
    scene.database(sql=f"CREATE TRIGGER stalls BEFORE DELETE ON members {stalls}")
    run = scene.run(command)
    assert (run.exit, "No spec was written for members" in run.out, "timed out" in run.out) == (77, True, True)
