"""The gate on the reference substrate."""

from collections import Counter

import pytest

GAPS = {
    "crs-reports": 1,
    "legislators-and-committees": 0,
    "substrate-cron-scheduler": 0,
    "substrate-vector-pipeline": 1,
    "roll-call-votes": 1,
    "statements-of-administration-policy": 1,
}
REMOTE_ONLY = {"roll-call-votes": "half-a-year-lost", "statements-of-administration-policy": "administration-archived"}


def verdicts(report):
    return {result["id"]: result["verdict"] for entry in report["determiners"] for result in entry["results"]}


@pytest.mark.parametrize("clock", [(), ("--now", "2044-02-29T23:59:59Z"), ("--now", "2031-01-01T00:00:00Z")])
def test_the_gate_passes_on_any_day(reference, clock):
    def duties(name):
        mutations = reference.read(f"mutations/{name}.yaml")["mutations"]
        return sum(each["expect"] == "fail" and "mode" not in each for each in mutations)

    report = reference.report("verify", *clock)
    found = {
        entry["id"]: (entry["baseline"], Counter(result["verdict"] for result in entry["results"]))
        for entry in report["determiners"]
    }
    assert found == {
        **{
            name: ("green", Counter(caught=duties(name), gap=gaps, stable=1, skipped=int(name in REMOTE_ONLY)))
            for name, gaps in GAPS.items()
        },
        "nightly-backup": ("skipped", Counter(skipped=2)),
        "substrate-determiner-verification": ("skipped", Counter()),
    }
    assert report["exit"] == 0


def test_the_files_pass_strict_lint(reference):
    assert reference.report("lint", "--strict")["exit"] == 0


def test_a_break_that_the_probes_cannot_see_is_gameable_and_fails_the_gate_and_its_spec(reference):
    assert reference.report("run", "substrate-determiner-verification")["exit"] == 0
    suite = reference.read("mutations/crs-reports.yaml")
    blind = {"id": "unseen", "apply": "UPDATE crs_reports SET citation_string = ''", "expect": "fail"}
    reference.write("mutations/crs-reports.yaml", {**suite, "mutations": [blind]})

    report = reference.report("verify", "crs-reports")
    assert (report["exit"], verdicts(report)) == (1, {"unseen": "gameable"})
    assert reference.report("run", "substrate-determiner-verification")["exit"] == 1


def test_a_probe_that_only_looks_for_the_vector_table_misses_its_shape(reference):
    spec = reference.read("specs/substrate-vector-pipeline.yaml")
    spec["success_determiner"]["probe"][0] = {
        "query": "SELECT count(*) FROM sqlite_master WHERE name = 'crs_report_chunks_vec0'",
        "compare": {"op": "eq", "value": 1},
    }
    reference.write("specs/substrate-vector-pipeline.yaml", spec)
    found = verdicts(reference.report("verify", "substrate-vector-pipeline"))
    missed = {name for name, verdict in found.items() if verdict == "gameable"}
    assert missed == {"wrong-embedding-dim", "missing-bq-companion", "plain-table-decoy"}


def test_the_remote_only_mutations_are_sound_sql_that_the_probes_catch(reference):
    for name, wanted in REMOTE_ONLY.items():
        suite = reference.read(f"mutations/{name}.yaml")
        (mutation,) = (mutation for mutation in suite["mutations"] if mutation["id"] == wanted)
        del mutation["mode"]
        reference.write(f"mutations/{name}.yaml", {**suite, "mutations": [mutation]})
    assert verdicts(reference.report("verify", *REMOTE_ONLY)) == dict.fromkeys(REMOTE_ONLY.values(), "caught")
