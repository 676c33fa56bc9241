"""Learn on the first third of a real history, and live through the rest with bad loads put in.

The data is in the package vega_datasets: weather from NOAA, employment from the US Bureau of Labor Statistics, and
share prices. Its dates stay as they are written there. The faults are the same for every set.
"""

import csv
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from importlib import metadata
from itertools import cycle
from pathlib import Path

from tests.benchmarks.measuring import table
from tests.support.projects import Project

SETS = {
    "seattle-weather": ("date", "%Y/%m/%d"),
    "seattle-temps": ("date", "%Y/%m/%d %H:%M"),
    "stocks": ("date", "%b %d %Y"),
    "us-employment": ("month", "%Y-%m-%d"),
}
"""Each file's column of dates, and their pattern. gameable is told neither."""
DAYS = 24
COLUMNS = 4
NUMBER_FAULTS = {
    "NULL": lambda _: None,
    "times 100": lambda value: value * 100,
    "zero": lambda _: 0.0,
    "other sign": lambda value: -value,
    "text": lambda _: "N/A",
}
TEXT_FAULTS = {"NULL": lambda _: None, "blank": lambda _: "", "other case": str.swapcase}


def lived(folder, targets):
    try:
        package = metadata.distribution("vega_datasets")
    except metadata.PackageNotFoundError:
        targets.none("missing data; run `uv run --group bench poe bench`", 1)
        return
    results = []
    for name, (clock, pattern) in SETS.items():
        path = Path(package.locate_file(f"vega_datasets/_data/{name}.csv"))
        with path.open(newline="", encoding="utf-8") as file:
            rows = [{key: _typed(cell) for key, cell in row.items()} for row in csv.DictReader(file)]
        batches = {}
        for row in sorted(rows, key=lambda row: datetime.strptime(row[clock], pattern)):
            batches.setdefault(datetime.strptime(row[clock], pattern).date(), []).append(row)
        (folder / name).mkdir()
        results.append((name, *_live(Project(folder / name, None, database="app.db"), batches, clock)))
    caught, faults, alarms = (sum(row[at] for row in results) for at in (1, 2, 3))
    heads = ("history", "bad loads caught", "of", f"false alarms on {DAYS} days", "missed")
    table("Learned rules on real histories", heads, results)
    targets.at_least("bad loads caught", 100 * caught / faults, 85, "%")
    targets.at_most("false alarms", 100 * alarms / (DAYS * len(SETS)), 2, "%")


def _typed(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def _live(project, batches, clock):
    days = list(batches)

    def call(command, until, newest, *more):
        """Run it on the morning after that day, whose rows are `newest`."""
        _write(project.root / "app.db", [*(row for day in days if day < until for row in batches[day]), *newest])
        return project.call(command, *more, "--now", f"{until + timedelta(1)}T06:00:00Z").exit

    learned = days[len(days) // 3]
    assert call("init", learned, batches[learned]) == 0
    later = days[len(days) // 3 + 1 :]
    waiting, caught, missed, alarms = _faults(batches[learned][0], clock), 0, [], 0
    lived_days = later[:: len(later) // DAYS][:DAYS]
    turns = list(zip(cycle(lived_days[::3]), waiting))
    for day in lived_days:
        if call("run", day, batches[day]):
            alarms += 1
            call("refresh", day, batches[day], "--accept", "It was fine.", "--write")
        for name in (name for turn, name in turns if turn == day):
            spoiled = waiting[name](batches[day])
            # No check can see a fault that changes nothing, such as a zero for a zero.
            if spoiled != batches[day]:
                seen = call("run", day, spoiled) == 1
                caught += seen
                missed += [] if seen else [name]
    return caught, caught + len(missed), alarms, ", ".join(missed)


def _faults(row, clock):
    """By name, functions that spoil the newest batch."""
    found = {"loaded twice": lambda rows: rows * 2, "cut short": lambda rows: rows[: max(len(rows) // 5, 1)]}
    for column in [column for column in row if column != clock][:COLUMNS]:
        for name, spoil in (NUMBER_FAULTS if isinstance(row[column], float) else TEXT_FAULTS).items():
            found[f"{column}: {name}"] = lambda rows, column=column, spoil=spoil: [
                {**each, column: spoil(each[column])} for each in rows
            ]
    return found


def _write(path, rows):
    path.unlink(missing_ok=True)
    columns = ", ".join(f"{name} {'REAL' if isinstance(cell, float) else 'TEXT'}" for name, cell in rows[0].items())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE readings ({columns})")
        db.executemany(
            f"INSERT INTO readings VALUES ({', '.join('?' * len(rows[0]))})", [[*row.values()] for row in rows]
        )
