"""Measure gameable, print Markdown tables for docs/performance.md, and exit with 1 where a target is missed."""

import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import apsw
import click

from tests.benchmarks import dbt, histories, large, rehearsals, scale, speed
from tests.benchmarks.measuring import Targets
from tests.support.projects import CHECKOUT

SECTIONS = {
    "start": speed.start,
    "script": speed.beside_script,
    "size": scale.size,
    "tables": scale.tables,
    "specs": scale.specs,
    "million": large.million,
    "init": large.init,
    "slice": large.slices,
    "dbt": dbt.project,
    "histories": histories.lived,
    "rehearse": rehearsals.sound,
    "budget": scale.budget,
}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(sections):
    # An installed package has its bytecode. A checkout may lack it for the files last edited.
    for source in ("fuzz", "strategies"):
        compileall.compile_dir(CHECKOUT / source, quiet=1)
    print(
        f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()},"
        f" SQLite {apsw.sqlite_lib_version()}; load {os.getloadavg()[0]:.1f} at the start.\n"
    )
    targets = Targets()
    for name in sections or SECTIONS:
        with tempfile.TemporaryDirectory(prefix="gameable-bench-") as folder:
            SECTIONS[name](Path(folder), targets)
    targets.show()
    sys.exit(0 if targets.met else 1)


main(prog_name="poe bench")
