"""The usual size and ten times it, and the budget where something is slow."""

import shutil

from tests.benchmarks.measuring import fuzz, gameable, table
from tests.benchmarks.workloads import weather
from tests.support.projects import probe
from tests.support.sqlite import FOREVER

_MOST_MEGABYTES = 500
_MOST_GROWTH = 12
"""Ten times the job may take this many times as long: an index grows a little faster than its table."""


def _section(size, noun, usual, budgets, **fixed):
    def section(folder, targets):
        rows, gates, peaks = [], [], []
        for number, budget in zip((usual, 10 * usual), budgets, strict=True):
            root = weather(folder / str(number), **{size: number}, **fixed).root
            gate, run = gameable(root, "verify", "--json"), fuzz(root, budget)
            shutil.rmtree(root)
            determiners = run.report["determiners"]
            verified, swept = (sum(bool(each.get(key)) for each in determiners) for key in ("verified", "swept"))
            found = sum(result["verdict"] == "gameable" for each in determiners for result in each["results"])
            rows.append(
                (
                    f"{number:,}",
                    f"{gate.seconds:.2f} s, {gate.megabytes:.0f} MB",
                    f"{run.seconds:.1f} s of {budget}, {run.megabytes:.0f} MB",
                    *(f"{figure:,}" for figure in (run.report["mutants"], found)),
                    f"{verified:,} and {swept:,} of {len(determiners):,}",
                )
            )
            gates.append(gate.seconds)
            peaks += [gate.megabytes, run.megabytes]
        table(
            noun[0].upper() + noun[1:], ("size", "`verify`", "`fuzz`", "mutants", "GAMEABLE", "claimed and swept"), rows
        )
        what = f"{number:,} {noun}"
        targets.at_most(f"{what}: `verify` against a tenth of that", gates[1] / gates[0], _MOST_GROWTH, "x")
        targets.at_most(f"{what}: peak memory of a process", max(peaks), _MOST_MEGABYTES, " MB")
        targets.none(f"{what}: determiners with claims left untried", len(determiners) - verified)
        targets.at_least(f"{what}: GAMEABLE findings", found, 1)
        targets.overrun(what, run, budget)

    return section


size = _section("megabytes", "MB in the file", 50, (5, 5))
tables = _section("tables", "tables", 50, (8, 8), specs=10, rows=200)
specs = _section("specs", "specs", 100, (6, 60), tables=50, rows=200)


def budget(folder, targets):
    endless = f"{FOREVER} SELECT count(*) FROM n"
    slow = {name: weather(folder / name) for name in ("probe", "seed", "migration")}
    slow["probe"].spec("stations-0", **probe(endless, "gt", 0))
    slow["seed"].suite("stations-0", seed=endless)
    slow["migration"].write("gameable.toml", 'provision = "sleep 600"\n')
    for name, project in slow.items():
        targets.overrun(f"an endless {name}", fuzz(project.root, 2), 2)
