"""The time to a whole answer beside a shell script that runs the same mutants, and start-up."""

import json
import shutil
import subprocess
import sys

from tests.benchmarks.measuring import fuzz, median_seconds, seconds_of, table
from tests.benchmarks.workloads import losses, query, weather
from tests.support.projects import CHECKOUT

_CURATED = 60


def _by_copy(database, mutants):
    """What a shell script would do: copy the file, apply the mutation with sqlite3, and ask the check with it."""
    copy = database.with_name("copy.db")
    for sql, result in mutants:
        shutil.copyfile(database, copy)
        subprocess.run(["sqlite3", "-bail", copy], input=sql, text=True, check=True)
        seen = subprocess.run(["sqlite3", copy, query()], capture_output=True, text=True, check=False).stdout
        if (seen.strip() == "1") != (result == "green"):
            sys.exit(f"gameable says {result}, and a plain client does not:\n{sql}")


def beside_script(folder, targets):
    """The script is handed the mutants, where gameable must also derive them, prove its findings and find their cures."""
    if not shutil.which("sqlite3"):
        sys.exit("The comparison needs the sqlite3 program.")
    weather(folder, megabytes=50, mutations=_CURATED)
    gate = median_seconds(5, folder, "verify")
    gate_script = seconds_of(_by_copy, folder / "app.db", [(sql, "red") for sql in losses(_CURATED)])
    run = fuzz(folder, 60, "--claim-all", "--trace", "trace.jsonl")
    lines = map(json.loads, (folder / "trace.jsonl").read_text().splitlines())
    mutants = sorted({(line["apply"], line["result"]) for line in lines if line["result"] != "rejected"})
    fuzz_script = seconds_of(_by_copy, folder / "app.db", mutants)
    rows = [("`verify`", _CURATED, gate, gate_script), ("`fuzz --claim-all`", len(mutants), run.seconds, fuzz_script)]
    table(
        "Time to the last finding, on 50 MB",
        ("run", "mutants", "gameable", "copy and `sqlite3`"),
        [(name, number, *(f"{each:.2f} s" for each in times)) for name, number, *times in rows],
    )
    targets.at_least("`verify` against copy and `sqlite3`", gate_script / gate, 12, "x")
    targets.at_least("`fuzz` to its last finding, against copy and `sqlite3`", fuzz_script / run.seconds, 1, "x")


def start(folder, targets):
    targets.at_most("`--help`", median_seconds(9, folder, "--help"), 0.2, " s")
    targets.at_most("the reference substrate's gate", median_seconds(3, CHECKOUT, "verify"), 3, " s")
