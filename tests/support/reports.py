"""Reports to render: two that look like real runs, and one with given text in every field."""

from dataclasses import replace
from pathlib import Path

from gameable._model.errors import Exit, Location, Problem
from gameable._model.results import (
    Cover,
    Cure,
    DeterminerReport,
    OrdinaryFault,
    Reading,
    Report,
    Result,
    Score,
    State,
    Status,
    Verdict,
)
from gameable._model.specs import Compare, Op, QueryProbe
from gameable._model.untried import Cause, Untried
from hypothesis_ddl.aspects import Aspect

LOADED = Reading("enough orders", Status.GREEN, "23211", "gte 20000")
NAMED = Reading("every order has an email", Status.GREEN, "0", "eq 0")
NONEMPTY = Reading("not empty", Status.GREEN, "23211", "gt 0")
PROBES = (LOADED, NAMED, NONEMPTY)
CURE = Cure(
    QueryProbe("SELECT count(*) FROM orders\nWHERE trim(email) = ''", (Compare(Op.EQ, 0),), "no blank email"),
    guess=True,
    scans=True,
)
BLANKED = Result(
    "blank-values-orders-email",
    Verdict.GAMEABLE,
    "UPDATE orders SET email = '';",
    "All 23,211 values of orders.email are '', and the determiner is green.",
    "It goes red when they are NULL.",
    PROBES,
    state=State.NEW,
    table="orders",
    aspect=Aspect.PRESENCE,
    objects=("orders.email", "orders.city"),
    covers=("blank-values-orders-email", "blank-values-orders-city"),
    cure=CURE,
)
CUT_SHORT = Untried("untried-orders", "the faults of orders", Cause.BUDGET, "The budget ended.", "Raise --budget.")
SCORE = Score(
    (
        OrdinaryFault("null-email", "orders", "The newest orders have no email.", "SELECT 4;", 80, ("orders",)),
        OrdinaryFault("odd-city", "orders", "The newest orders have an unknown city.", "SELECT 5;", 30),
        OrdinaryFault("no-batch", "orders", "The newest day of orders is missing.", "SELECT 6;", 90),
    )
)


def at(line, name="suites/mutations/orders.yaml"):
    return Location(Path.cwd() / name, line)


def red(reading, seen):
    return replace(reading, status=Status.RED, seen=seen)


def of(command, *results, exit=Exit.FAILED, **fields):
    """A report of one green determiner."""
    return Report(
        command, exit, (DeterminerReport("orders", Status.GREEN, readings=PROBES, results=results, **fields),)
    )


def fuzzed():
    volume = {"table": "orders", "aspect": Aspect.VOLUME, "objects": ("orders",)}
    report = of(
        "fuzz",
        Result("copied-rows-orders", Verdict.GAMEABLE, "SELECT 1;", "Every row is a copy.", state=State.OPEN, **volume),
        BLANKED,
        Result("junk-rows-orders", Verdict.GAMEABLE, "SELECT 2;", "Every row is junk.", state=State.ACCEPTED, **volume),
        Result("lost-rows-orders", Verdict.TOLERATED, "SELECT 3;", "3,211 of 23,211 rows (14%) can vanish.", **volume),
        Result(
            "drop-column-orders-city",
            Verdict.UNGUARDED,
            "ALTER TABLE orders DROP COLUMN city;",
            "orders.city is gone.",
            table="orders",
            aspect=Aspect.STRUCTURE,
            objects=("orders.city", "orders.total", "orders.placed_at"),
        ),
        swept=True,
        fixed=("null-values-orders-email",),
        location=at(1, "suites/specs/orders.yaml"),
        coverage=(
            Cover("orders", "", Aspect.VOLUME, Verdict.GAMEABLE, True, (0, 2)),
            Cover("orders", "", Aspect.STRUCTURE, Verdict.CAUGHT, False, (0, 1, 2)),
            Cover("orders", "", Aspect.UNIQUENESS, Verdict.TOLERATED, False, (0,)),
            Cover("orders", "email", Aspect.PRESENCE, Verdict.GAMEABLE, True, (1,)),
            *(
                Cover("orders", name, Aspect.STRUCTURE, Verdict.UNGUARDED, False)
                for name in ("city", "total", "placed_at")
            ),
        ),
    )
    return replace(report, mutants=4120, seconds=3.125, random_seed=7)


def verified():
    emptied = (red(LOADED, "0"), NAMED, red(NONEMPTY, "0"))
    report = of(
        "verify",
        Result("emptied", Verdict.CAUGHT, "DELETE FROM orders;", readings=emptied, location=at(3)),
        Result("blanked", Verdict.GAMEABLE, BLANKED.apply, "The loader lost emails.", readings=PROBES, location=at(7)),
        Result("repriced", Verdict.GAP, "SELECT 1;", reason="Totals are not checked yet.", location=at(11)),
        Result("halved", Verdict.CLOSED, "SELECT 2;", readings=(red(LOADED, "9"), NAMED, NONEMPTY), location=at(15)),
        Result("disk-full", Verdict.SKIPPED, reason="It is manual.", location=at(19)),
    )
    return replace(report, mutants=4, seconds=0.5)


def saying(text, command="fuzz", *, name=None, sql=None):
    """`text` in all prose, and also in all names and SQL unless those are given."""
    name, sql = name or text, sql or text
    where = at(2, f"suites/{name.replace('/', '')}.yaml")
    reading = Reading(text, Status.RED, text, text, text, warning=text)
    cure = Cure(QueryProbe(sql, (Compare(Op.EQ, sql),), sql))
    result = Result(
        name, Verdict.GAMEABLE, sql, text, text, (reading,), where, State.NEW, name, Aspect.SYNC, (name,) * 2
    )
    results = (result, replace(result, cure=cure), *(replace(result, verdict=each, state=None) for each in Verdict))
    coverage = (Cover(name, name, Aspect.SYNC, Verdict.GAMEABLE, True, (0,)),)
    untried = (Untried(name, text, Cause.UNSUPPORTED, text, text),)
    determiners = (
        DeterminerReport(
            name, each, text, (reading,), results, True, coverage, (name,), (text,), where, untried=untried
        )
        for each in Status
    )
    return Report(
        command, Exit.FAILED, tuple(determiners), problems=(Problem(text, text, where),), notes=(text,), diff=text
    )
