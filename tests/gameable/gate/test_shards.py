"""`--shard K/N`, and the merge that makes one run of them."""

import pytest

from tests.support.projects import BLANKED, EMPTIED, ENOUGH_ORDERS, mutation, probe

BY_HAND = {**BLANKED, "mode": "manual"}


def shards(project, count):
    runs = [project.json("verify", "--shard", f"{index}/{count}") for index in range(1, count + 1)]
    return runs, [project.write(f"{index}.json", run.out) for index, run in enumerate(runs)]


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_shards_run_each_mutation_once_and_merge_to_the_whole(project, count):
    project.suite("orders", EMPTIED, BLANKED, mutation("dropped", "DROP TABLE orders"))
    project.spec("other", **ENOUGH_ORDERS)
    project.suite("other", mutation("one-lost", "DELETE FROM orders WHERE id = 1"))
    project.spec("without-suite", **ENOUGH_ORDERS)
    whole = project.json("verify")
    runs, files = shards(project, count)
    assert sorted(id for run in runs for id in run.verdicts) == sorted(whole.verdicts)
    merged = project.json("report", *files)
    assert (merged.exit, merged.report["determiners"]) == (1, whole.report["determiners"])
    assert merged.report["notes"] == whole.report["notes"]


def test_a_shard_without_work_passes_and_a_missing_one_is_cnv(project):
    project.suite("orders", EMPTIED, BY_HAND)
    runs, files = shards(project, 3)
    assert [run.exit for run in runs] == [0, 0, 0]
    assert project.json("report", *files).exit == 0
    assert project.json("report", *files[1:]).exit == 77
    assert project.json("report", *files[:2]).exit == 77


@pytest.mark.parametrize("command", [("verify",), ("fuzz", "--max-mutants", "40", "--no-export")])
def test_shards_of_different_specs_do_not_merge(project, command):
    project.suite("orders", EMPTIED)
    project.spec("other", **ENOUGH_ORDERS)
    project.suite("other", BLANKED)
    runs = project.json(*command, "--shard", "1/2"), project.json(*command, "orders", "--shard", "2/2")
    merged = project.json("report", *(project.write(f"{index}.json", run.out) for index, run in enumerate(runs)))
    assert (merged.exit, "divided different work" in merged.out) == (2, True)


def test_shards_of_a_suite_that_has_changed_do_not_merge(project):
    project.suite("orders", EMPTIED)
    first = project.write("1.json", project.json("verify", "--shard", "1/2").out)
    project.suite("orders", BLANKED, EMPTIED)
    second = project.write("2.json", project.json("verify", "--shard", "2/2").out)
    assert project.json("report", first, second).exit == 2


def test_where_no_shard_can_have_work_each_and_the_merge_are_cnv(project):
    project.suite("orders", BY_HAND)
    runs, files = shards(project, 2)
    assert [run.exit for run in runs] == [77, 77]
    assert project.json("report", *files).exit == 77


def test_a_shard_of_skipped_mutations_still_reports_a_red_baseline(project):
    project.spec(**probe("SELECT count(*) FROM orders", "gte", 100))
    project.suite("orders", EMPTIED, BY_HAND)
    assert project.json("verify", "--shard", "2/2").exit == 1


def test_a_shard_whose_database_is_missing_is_cnv(project):
    project.suite("orders", EMPTIED)
    assert project.json("verify", "--shard", "1/2", "--target", f"local:{project.root}/missing.db").exit == 77


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "1/0", "a/b"])
def test_an_impossible_shard_is_a_wrong_call(project, shard):
    done = project.call("verify", "--shard", shard)
    assert done.exit == 2
    assert "K/N" in done.err
