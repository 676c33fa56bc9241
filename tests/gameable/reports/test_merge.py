import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._cli.commands import report_command as command
from gameable._model.errors import Exit, InputError, Problem
from gameable._model.exits import fuzz_exit, gate_exit
from gameable._model.ranking import ranked
from gameable._model.results import Cover, DeterminerReport, FailOn, Report, Result, Shard, State, Status, Verdict
from gameable._reports.json import to_json
from gameable._reports.merge import merge
from hypothesis_ddl.aspects import Aspect
from tests.support.reports import BLANKED, CUT_SHORT, at, fuzzed, of, verified

CAUGHT = of("verify", Result("emptied", Verdict.CAUGHT), exit=Exit.OK)


def shards(*reports):
    return [replace(report, shard=Shard(index, len(reports))) for index, report in enumerate(reports, 1)]


def run(name, dealt, fail_on):
    determiners = tuple(
        DeterminerReport(id, Status.GREEN, results=results)
        for id in "ab"
        if (results := tuple(result for owner, result in dealt if owner == id))
    )
    code = gate_exit(determiners) if name == "verify" else fuzz_exit(determiners, fail_on)
    return Report(
        name, code, ranked(determiners) if name == "fuzz" else determiners, mutants=len(dealt), fail_on=fail_on
    )


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["verify", "fuzz"]),
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from(Verdict), st.sampled_from(State), st.integers(0, 2)),
        max_size=6,
    ),
    st.sampled_from(FailOn),
    st.permutations(range(3)),
)
def test_however_the_work_was_split_the_merge_is_the_single_run(name, work, fail_on, order):
    results = [
        (id, Result(f"m{n}", verdict, state=state, location=at(n))) for n, (id, verdict, state, _) in enumerate(work)
    ]
    dealt = [[result for result, item in zip(results, work, strict=True) if item[-1] == turn] for turn in range(3)]
    parts = shards(*(run(name, share, fail_on) for share in dealt))
    assert merge([parts[turn] for turn in order]) == run(name, results, fail_on)


def test_mutations_come_in_the_order_of_their_file():
    results = verified().determiners[0].results
    merged = merge(shards(of("verify", *results[1::2]), of("verify", *results[::2])))
    assert merged.determiners[0].results == results


def test_one_whole_report_is_left_as_it_is():
    assert merge([fuzzed()]) == merge([fuzzed(), fuzzed()]) == fuzzed()


def test_a_missing_shard_is_cnv_unless_something_failed():
    first, _, third = shards(CAUGHT, CAUGHT, verified())
    merged = merge([first])
    assert (merged.exit, merged.determiners[0].owed[0].id) == (Exit.CNV, "untried-shard")
    assert "shard 2/3, 3/3" in merged.problems[0].message
    assert merge([merged, CAUGHT]).exit is Exit.CNV
    assert merge([first, third]).exit is Exit.FAILED


def test_a_repeated_shard_is_counted_once_and_fills_no_hole():
    first, second = shards(replace(CAUGHT, mutants=5), replace(CAUGHT, mutants=2))
    assert merge([first, replace(first, seconds=9), second]).mutants == 7
    assert merge([first, first]).exit is Exit.CNV


def test_a_shard_without_work_is_harmless_but_one_that_was_stopped_is_not():
    idle = Report("verify", Exit.CNV)
    stopped = replace(idle, problems=(Problem("Interrupted."),))
    assert merge(shards(CAUGHT, idle)).exit is Exit.OK
    assert merge(shards(idle, idle)).exit is Exit.CNV
    assert merge(shards(CAUGHT, stopped)).exit is Exit.CNV
    assert merge([shards(CAUGHT, CAUGHT)[0], replace(stopped, exit=Exit.USAGE)]).exit is Exit.USAGE


def test_where_shards_disagree_the_worse_word_stands():
    cell = Cover("orders", "", Aspect.VOLUME, Verdict.CAUGHT, claimed=True, caught_by=(1,))
    other = replace(cell, verdict=Verdict.GAMEABLE, claimed=False, caught_by=(0,))
    wider = replace(BLANKED, state=State.OPEN, objects=("orders.zip",), covers=("blank-values-orders-zip",))
    first = of("fuzz", wider, coverage=(cell,), swept=True, fixed=(BLANKED.id, "gone"))
    (merged,) = merge(shards(first, of("fuzz", BLANKED, coverage=(other,), untried=(CUT_SHORT,)))).determiners
    assert merged.coverage == (replace(other, claimed=True, caught_by=(0, 1)),)
    assert (merged.swept, merged.owed, merged.fixed) == (False, (CUT_SHORT,), ("gone",))
    assert [(each.state, each.objects) for each in merged.results] == [(State.NEW, (*BLANKED.objects, "orders.zip"))]


def test_differing_random_seeds_are_all_named():
    merged = merge(shards(fuzzed(), replace(fuzzed(), random_seed=8)))
    assert (merged.random_seed, merged.notes) == (None, ("The runs had the random seeds 7, 8.",))


@pytest.mark.parametrize(
    ("reports", "says"),
    [
        ([fuzzed(), verified()], "different commands: fuzz, verify. Merge"),
        ([*shards(CAUGHT), *shards(CAUGHT, CAUGHT)], "--shard K/1, --shard K/2. Merge"),
        ([CAUGHT, *shards(CAUGHT, CAUGHT)], "no --shard, --shard K/2. Merge"),
    ],
)
def test_reports_of_different_runs_are_refused(reports, says):
    with pytest.raises(InputError, match=says):
        merge(reports)


@pytest.fixture
def report_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(command, args, env={"GITHUB_ACTIONS": None}, catch_exceptions=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_merges_files_however_a_shell_saved_them(report_command, tmp_path, encoding):
    for name, report in zip("ab", shards(CAUGHT, verified()), strict=True):
        (tmp_path / name).write_text(to_json(report), encoding, newline="\r\n")
    done = report_command("a", "b", "--json", "--junit", "out.xml", "--html", "out.html")
    assert done.exit_code == json.loads(done.stdout)["exit"] == 1
    assert "The loader lost emails." in (tmp_path / "out.xml").read_text("utf-8")
    assert "The loader lost emails." in (tmp_path / "out.html").read_text("utf-8")


def test_the_command_names_every_bad_file_at_once(report_command, tmp_path):
    (tmp_path / "binary").write_bytes(b"\x89PNG\xff\x00")
    (tmp_path / "folder").mkdir()
    done = report_command("absent", "binary", "folder")
    assert done.exit_code == 2
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["absent", "binary", "folder"]
