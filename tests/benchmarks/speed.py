"""The same mutants three ways, two jobs against one, and start-up."""

import json
import random
import shutil
import subprocess
import sys
from contextlib import closing

import apsw

from tests.benchmarks.measuring import fuzz, median_seconds, seconds_of, table
from tests.benchmarks.workloads import losses, query, weather
from tests.support.projects import CHECKOUT

_CURATED = 60
_BUDGET = 15
_PAIRS = 3
_COPIED = 30
_ROLLED_BACK = 1000


def _by_copy(database, mutants):
    """What a shell script would do: copy the file, apply the mutation with sqlite3, and ask the check with it."""
    copy = database.with_name("copy.db")
    for sql, result in mutants:
        shutil.copyfile(database, copy)
        subprocess.run(["sqlite3", "-bail", copy], input=sql, text=True, check=True)
        seen = subprocess.run(["sqlite3", copy, query()], capture_output=True, text=True, check=False).stdout
        _agree(sql, result, seen.strip() == "1")


def _by_savepoint(database, mutants):
    """The floor: nothing is generated, confined, judged or reported, and no process starts."""
    with closing(apsw.Connection(str(database))) as db:
        db.execute("PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = EXCLUSIVE; BEGIN").fetchall()
        for sql, result in mutants:
            db.execute(f"SAVEPOINT mutant; {sql}").fetchall()
            try:
                green = db.execute(query()).get == 1
            except apsw.SQLError:
                green = False
            db.execute("ROLLBACK TO mutant; RELEASE mutant")
            _agree(sql, result, green)


def _agree(sql, result, green):
    if green != (result == "green"):
        sys.exit(f"gameable says {result}, and a plain client does not:\n{sql}")


def _traced(project, jobs):
    """A fuzz run, and its distinct mutants that the database accepted."""
    run = fuzz(project.root, _BUDGET, "--claim-all", "--jobs", jobs, "--trace", "trace.jsonl")
    lines = map(json.loads, (project.root / "trace.jsonl").read_text().splitlines())
    return run, sorted({(line["apply"], line["result"]) for line in lines if line["result"] != "rejected"})


def _typical_pair(project):
    """One job and then two. A shared machine's speed drifts, so the pair with the median gain stands for all."""
    pairs = [(_traced(project, 1), _traced(project, 2)) for _ in range(_PAIRS)]
    return sorted(pairs, key=lambda pair: pair[0][0].seconds / pair[1][0].seconds)[_PAIRS // 2]


def _findings(run):
    return {(result["id"], result["verdict"]) for each in run.report["determiners"] for result in each["results"]}


def _each(way, database, mutants, most):
    sample = random.Random(1).sample(mutants, min(most, len(mutants)))
    return seconds_of(way, database, sample) / len(sample)


def mutants(folder, targets):
    if not shutil.which("sqlite3"):
        sys.exit("The comparison needs the sqlite3 program.")
    project = weather(folder, megabytes=50, mutations=_CURATED)
    database, curated = folder / "app.db", [(sql, "red") for sql in losses(_CURATED)]
    gate = median_seconds(5, folder, "verify") / _CURATED
    (one, alone), (two, found) = _typical_pair(project)
    single, double = one.seconds / len(alone), two.seconds / len(found)
    gate_copy, fuzz_copy = _each(_by_copy, database, curated, _CURATED), _each(_by_copy, database, found, _COPIED)
    gate_floor, fuzz_floor = (_each(_by_savepoint, database, each, _ROLLED_BACK) for each in (curated, found))
    rows = [
        ("`verify`", _CURATED, gate, gate_copy, gate_floor),
        ("`fuzz --jobs 1`", len(alone), single, fuzz_copy, fuzz_floor),
        ("`fuzz --jobs 2`", len(found), double, fuzz_copy, fuzz_floor),
    ]
    table(
        "Milliseconds for one mutant, on 50 MB",
        ("run", "mutants", "gameable, start-up included", "copy and `sqlite3`", "bare savepoint loop"),
        [(name, f"{number:,}", *(f"{each * 1000:.2f}" for each in times)) for name, number, *times in rows],
    )
    targets.at_least("`verify` against copy and `sqlite3`", gate_copy / gate, 12, "x")
    targets.at_least("`fuzz` against copy and `sqlite3`", fuzz_copy / double, 30, "x")
    targets.none("findings of only one of those two runs", len(_findings(one) ^ _findings(two)))
    whole = [(f"{one.seconds:.1f} s", f"{two.seconds:.1f} s", f"{fuzz_copy * len(found):.1f} s")]
    table("Time to the last finding", ("one job", "two jobs", "the same mutants by copy and `sqlite3`"), whole)


def start(folder, targets):
    targets.at_most("`--help`", median_seconds(9, folder, "--help"), 0.2, " s")
    targets.at_most("the reference substrate's gate", median_seconds(3, CHECKOUT, "verify"), 3, " s")
