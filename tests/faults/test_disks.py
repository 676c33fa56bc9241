"""A disk that is really full, and a folder that is really read-only."""

import shutil

import pytest

from tests.support.faults import HARDEN, QUICK_FUZZ, REFRESH, small
from tests.support.migrations import App
from tests.support.needs import need_confinement
from tests.support.projects import mutation, probe

GROWS = "CREATE TABLE junk AS SELECT zeroblob(1e5) FROM generate_series(1, 100)"
VECTORS = "CREATE VIRTUAL TABLE vectors USING vec0(embedding float[1024]);"
ONE_VECTOR = "INSERT INTO vectors(embedding) VALUES (zeroblob(4096));"
READ_ONLY = 'mount --bind "$PWD" "$PWD" && mount -o remount,bind,ro "$PWD"'


@pytest.mark.parametrize("command", [("verify",), QUICK_FUZZ, HARDEN, REFRESH], ids=lambda args: args[0])
def test_no_room_for_the_snapshot_is_cnv(scene, command):
    before = scene.files()
    run = scene.run_mounted(small("8k"), *command)
    assert (run.exit, "set TMPDIR" in run.out, scene.files()) == (77, True, before)


@pytest.mark.parametrize("sql", [GROWS, VECTORS + ONE_VECTOR], ids=["table", "vec0"])
def test_a_seed_that_fills_the_disk_is_cnv_and_no_red_baseline(scene, sql):
    scene.suite("loans", mutation("emptied", "DELETE FROM loans"), seed=sql)
    run = scene.run_mounted(small("1m"), "verify")
    assert (run.exit, run.determiner["baseline"], "full" in run.determiner["reason"]) == (77, "cnv", True)


@pytest.mark.parametrize("sql", [GROWS, ONE_VECTOR], ids=["table", "vec0"])
def test_a_mutation_that_fills_the_disk_is_cnv_and_the_next_is_judged(scene, sql):
    scene.database(sql=VECTORS)
    scene.suite("loans", mutation("large", f"BEGIN; {sql}; COMMIT"), mutation("emptied", "DELETE FROM loans"))
    run = scene.run_mounted(small("1m"), "verify")
    assert (run.exit, run.verdicts) == (77, {"large": "cnv", "emptied": "caught"})


def test_a_probe_that_fills_the_disk_as_it_sorts_is_cnv(scene):
    sorts = "SELECT count(DISTINCT randomblob(1000)) FROM generate_series(1, 50000)"
    scene.spec("loans", **probe(sorts, "gt", 0))
    run = scene.run_mounted(small("1m"), "run", "loans")
    assert (run.exit, "full" in run.out) == (77, True)


@pytest.mark.parametrize("command", [QUICK_FUZZ, HARDEN], ids=lambda args: args[0])
def test_a_full_project_disk_loses_no_file_and_says_so(scene, tmp_path, command):
    scene.make_curable()
    shutil.copytree(scene.root, tmp_path / "saved")
    full = 'mount -t tmpfs -o size=256k tmpfs "$PWD" && cd "$PWD" && cp -r ../saved/. . && ! cat /dev/zero > filler'
    run = scene.run_mounted(full, *command, after="rm filler; cp -r . ../after")
    assert (run.exit, "No space left on device. Nothing was lost." in run.out) == (77 if command is HARDEN else 1, True)

    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert files(tmp_path / "after") == files(tmp_path / "saved")


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_read_only_project_gets_its_verdicts(scene, mode):
    scene.database(sql=f"PRAGMA journal_mode = {mode}")
    assert scene.run_mounted(READ_ONLY, "run", "loans").exit == 0
    assert scene.run_mounted(READ_ONLY, "verify").verdicts == {"emptied": "caught"}


def test_a_read_only_project_gets_its_findings_and_hears_that_they_were_not_saved(scene):
    scene.make_curable()
    run = scene.run_mounted(READ_ONLY, *QUICK_FUZZ)
    assert (run.exit, "gameable" in run.verdicts.values(), "Read-only file system" in run.out) == (1, True, True)
    run = scene.run_mounted(READ_ONLY, *HARDEN)
    assert (run.exit, "read-only. Nothing was lost." in run.out) == (77, True)


def test_a_trace_on_a_full_disk_is_no_pass(scene):
    run = scene.run(*QUICK_FUZZ, "--no-export", "--fail-on", "never", "--trace", "/dev/full")
    assert (run.exit, "No space left" in run.out) == (77, True)


@pytest.mark.parametrize("option", ["--html", "--junit"])
def test_a_report_on_a_full_disk_is_cnv_and_the_old_one_goes(scene, option):
    full = "mkdir out && mount -t tmpfs -o size=8k tmpfs out && echo old > out/r && ! cat /dev/zero > out/filler"
    run = scene.run_mounted(full, "verify", option, "out/r", after="rm out/filler; cp -r out after")
    assert (run.exit, "No space left" in run.out) == (77, True)
    assert [path.read_text() for path in (scene.root / "after").iterdir()] == []


def test_metrics_on_a_full_disk_are_cnv_and_the_old_ones_go(scene):
    full = "mkdir out && mount -t tmpfs -o size=8k tmpfs out && echo old > out/r && ! cat /dev/zero > out/filler"
    run = scene.run_mounted(full, "run", "--prometheus", "out/r", after="rm out/filler; cp -r out after")
    assert (run.exit, [path.read_text() for path in (scene.root / "after").iterdir()]) == (77, [])


@pytest.mark.parametrize("kind", ["sql", "command", "alembic"])
def test_a_migration_that_fills_the_disk_is_cnv_and_does_not_fail(scene, kind):
    if kind == "command":
        need_confinement()
    grows = "CREATE TABLE junk AS SELECT zeroblob(1e7)"
    program = f"import apsw, os; apsw.Connection(os.environ['SUBSTRATE_DB_PATH']).execute('{grows}')"
    arguments = {"sql": [scene.write("next.sql", grows)], "command": ["--command", f'python -c "{program}"']}
    if kind == "alembic":
        App(scene.root, "").revision(f'op.execute("{grows}")')
    run = scene.run_mounted(small("1m"), "rehearse", *arguments.get(kind, ()))
    assert (run.exit, run.results, "set TMPDIR" in run.out) == (77, {}, True)


def test_a_slice_that_fills_the_disk_is_cnv(scene):
    scene.database(sql="CREATE TABLE scans AS SELECT zeroblob(1e4) AS image FROM loans, members LIMIT 1000")
    scene.configure(slice=300)
    run = scene.run_mounted(small("1m"), "verify")
    assert (run.exit, run.results, "set TMPDIR" in run.out) == (77, {}, True)


@pytest.mark.parametrize("command", [("init",), REFRESH], ids=lambda args: args[0])
def test_starters_on_a_full_project_disk_are_not_written_in_part(scene, tmp_path, command):
    scene.use_starters()
    shutil.copytree(scene.root, tmp_path / "saved")
    full = 'mount -t tmpfs -o size=256k tmpfs "$PWD" && cd "$PWD" && cp -r ../saved/. . && ! cat /dev/zero > filler'
    run = scene.run_mounted(full, *command, after="rm filler; diff -r . ../saved >&2 && echo unchanged >&2")
    assert (run.exit, "Nothing was lost." in run.out, "unchanged" in run.err) == (77, True, True)
