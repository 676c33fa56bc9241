"""A dbt project with a model or a test that never ends, on a full disk, and with two writers."""

import json
import shutil
import signal

import pytest

from tests.support.dbt import shared_library
from tests.support.faults import ENDLESS, small, wait_for

pytestmark = pytest.mark.xdist_group("dbt")
HARDEN = ("harden", "stg_loans", "--write", "--budget", "10m")


@pytest.fixture(autouse=True)
def on_dbt(scene, tmp_path_factory):
    shutil.rmtree(scene.root)
    shared_library(tmp_path_factory.getbasetemp(), "duckdb").copy(scene.root)


def stall(scene, node, timeout):
    path = scene.root / "target/manifest.json"
    manifest = json.loads(path.read_text())
    entry = manifest["nodes"][node]
    entry["compiled_code"] = f"SELECT * FROM ({entry['compiled_code']}\n) WHERE ({ENDLESS}) > 0"
    path.write_text(json.dumps(manifest))
    scene.write("gameable.toml", f'dbt = "."\ntimeout = "{timeout}"\n')


@pytest.mark.parametrize("node", ["model.library.daily_loans", "test.library.no_refunds"])
def test_a_model_or_a_test_that_times_out_is_cnv(scene, node):
    stall(scene, node, "1s")
    run = scene.run("fuzz", "daily_loans", "--no-export", "--fail-on", "never")
    assert (run.exit, "gameable" in run.verdicts.values()) == (77, False)
    assert f"{node.rpartition('.')[2]}: the statement timed out" in run.out


def test_the_budget_or_a_signal_ends_a_model_that_never_would(scene):
    stall(scene, "model.library.members", "1h")
    scene.write("suites/mutations/dbt.yaml", "mutations: [{id: a, model: members, fault: stray-filter, expect: fail}]")
    before = scene.files()
    run = scene.run("harden", "--write", "--budget", "1s")
    assert (run.exit, "Raise --budget" in run.out) == (77, True)
    run = scene.run_signalled(signal.SIGTERM, "verify")
    assert (run.exit, scene.files(), scene.leftovers(), scene.processes()) == (77, before, [], {})


def test_a_full_disk_is_not_blamed_on_the_build(scene):
    room_for_one_copy = (scene.root / "library.duckdb").stat().st_size * 3 // 2
    run = scene.run_mounted(small(room_for_one_copy), "fuzz")
    assert (run.exit, "set TMPDIR" in run.out, "dbt build" in run.out) == (77, True, False)


def test_a_killed_harden_leaves_no_test_without_its_macro(scene):
    before = scene.files()
    assert scene.run_killed(2, *HARDEN).exit == -signal.SIGKILL
    changed = {path for path, content in scene.files().items() if before.get(path) != content}
    assert {path.parent.name for path in changed if not path.name.startswith(".")} == {"generic"}


def test_harden_writes_nothing_into_a_project_that_was_edited_while_it_ran(scene):
    process = scene.start(*HARDEN)
    wait_for(lambda: any(scene.temporary.iterdir()))
    process.send_signal(signal.SIGSTOP)
    with (scene.root / "models/marts/marts.yml").open("a") as file:
        file.write("# As a second `harden --write` would.\n")
    before = scene.files()
    process.send_signal(signal.SIGCONT)
    run = scene.finish(process)
    assert (run.exit, "dbt compile" in run.out, scene.files(), scene.leftovers()) == (77, True, before, [])
