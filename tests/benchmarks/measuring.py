"""Timing whole processes, and setting the figures against their targets."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from tests.support.projects import PROGRAMS, environment

_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """The peak memory of the largest process: the command or one of its workers."""
    out: str

    @property
    def report(self):
        return json.loads(self.out)


def gameable(root, *args, exits=(0,)):
    """One run of the real command, from its start to its exit."""
    with tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        process = subprocess.Popen([PROGRAMS / "gameable", *map(str, args)], cwd=root, env=environment(), stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        if process.returncode not in exits:
            sys.exit(f"gameable {args[0]} exited with {process.returncode}:\n{out.read()[-2000:]}")
        return Measured(seconds, usage.ru_maxrss * _MAXRSS_BYTES / 1e6, out.read())


def fuzz(root, budget, *args):
    fixed = ("--json", "--no-export", "--fail-on", "never", "--random-seed", 1)
    return gameable(root, "fuzz", "--budget", f"{budget}s", *fixed, *args, exits=(0, 77))


def median_seconds(times, root, *args):
    return statistics.median(gameable(root, *args).seconds for _ in range(times))


def seconds_of(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


class Targets:
    def __init__(self):
        self._rows = []

    def at_least(self, what, figure, bar, unit=""):
        self._rows.append((what, f"{figure:,.2f}{unit}", f"at least {bar:g}{unit}", figure >= bar))

    def at_most(self, what, figure, bar, unit=""):
        self._rows.append((what, f"{figure:,.2f}{unit}", f"at most {bar:g}{unit}", figure <= bar))

    def overrun(self, what, run, budget):
        self.at_most(f"{what}: past a budget of {budget} s", max(run.seconds - budget, 0), max(budget / 10, 2), " s")

    def none(self, what, number):
        self._rows.append((what, f"{number:,}", "0", number == 0))

    @property
    def met(self):
        return all(row[-1] for row in self._rows)

    def show(self):
        rows = [(*row, "yes" if met else "**MISSED**") for *row, met in self._rows]
        table("Targets", ("what", "measured", "target", "met"), rows)


def table(title, heads, rows):
    lines = (f"| {' | '.join(map(str, row))} |" for row in (heads, ["---"] * len(heads), *rows))
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)
