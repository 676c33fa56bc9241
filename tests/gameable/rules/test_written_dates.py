"""However a table writes its dates, `init` takes them as the clock, on every engine."""

from datetime import datetime, timedelta
from random import Random

import pytest

from tests.support.learning import load, project_on

START, DAYS = datetime(2030, 1, 7), 60


def sales(days, written):
    """SQL that adds four rows for each of these days."""
    rows = []
    for day in days:
        for hour in range(0, 24, 6):
            moment = (START + timedelta(day, hours=hour)).strftime(written)
            rows.append(f"({moment}, {Random(day * 24 + hour).randrange(50, 90)})")
    return f"INSERT INTO t VALUES {', '.join(rows)};"


def morning_of(day):
    return "--now", f"{START + timedelta(day):%Y-%m-%d}T01:00:00Z"


@pytest.mark.parametrize(
    ("engine", "type", "written"),
    [
        ("sqlite", "text", "'%B %d, %Y %I:%M %p'"),
        ("sqlite", "integer", "%Y%m%d"),
        ("postgresql", "integer", "%Y%m%d"),
        ("duckdb", "text", "'%d.%m.%y'"),
    ],
)
def test_a_written_date_is_the_clock(tmp_path, engine, type, written):
    project = project_on(tmp_path, engine, f"CREATE TABLE t (c0 {type}, c1 integer); {sales(range(DAYS), written)}")
    started = project.call("init", *morning_of(DAYS))
    assert (started.exit, "The clock of t is c0." in started.out) == (0, True), started.out
    gate = project.call("verify", *morning_of(DAYS))
    assert gate.exit == 0, gate.out
    load(project, engine, sales([DAYS], written))
    assert project.call("run", *morning_of(DAYS + 1)).exit == 0
    assert project.call("run", *morning_of(DAYS + 4)).exit == 1
    # A day is skipped.
    load(project, engine, sales([DAYS + 2, DAYS + 3], written))
    assert project.call("run", *morning_of(DAYS + 4)).exit == 1
