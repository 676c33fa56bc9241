"""Each learner finds its rule in data that obeys it, and not in data where it only holds by chance.

A case is the keys of the rule, SQL that breaks it, the tables that obey it, and the tables where it is chance.
`init` runs once on the obeying tables of all cases, and once on the others.
"""

from contextlib import closing
from datetime import date, datetime, timedelta
from random import Random

import pytest
import yaml

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.learning import Data, Learner
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.rules import KINDS
from tests.support.learning import project_on
from tests.support.projects import mutation
from tests.support.schemas import connect, statements

NOW = ("--now", "2030-03-01T23:59:00Z")
TYPES = {int: "integer", float: "double precision", str: "text", datetime: "timestamp", date: "date"}


def table(name, rows, row):
    """SQL for a table with the ids 1 to `rows`. `row(i, pick)` gives the other columns, and `pick` is randrange."""
    pick = Random(name).randrange
    values = [{"id": i, **row(i, pick)} for i in range(1, rows + 1)]
    types = {column: TYPES[type(value)] for each in values for column, value in each.items() if value is not None}
    columns = ", ".join(f"{column} {types[column]}" for column in values[0])
    cells = (", ".join("NULL" if v is None else f"'{v}'" for v in each.values()) for each in values)
    return f"CREATE TABLE {name} ({columns}, PRIMARY KEY (id)); INSERT INTO {name} VALUES ({'), ('.join(cells)});"


def at(i, rows, days=30):
    """The time of the `i`th of so many rows, which are spread evenly over the last days."""
    return datetime(2030, 3, 2) - timedelta(seconds=round((rows - i + 0.5) * days * 86_400 / rows) + 7)


def parents(name, rows, **columns):
    return table(name, rows, lambda i, _: {"name": f"{name} {i}", **{key: of(i) for key, of in columns.items()}})


def bills(rows, tax):
    return table("bills", rows, lambda i, pick: {"net": (n := pick(9000)), "tax": (t := tax(pick)), "gross": n + t})


def stays(rows):
    def row(i, pick):
        return {"started_at": at(i, rows), "ended_at": at(i, rows) + timedelta(seconds=1 + pick(40_000))}

    return table("stays", rows, row)


def tickets(closed):
    def row(i, _):
        return {"status": "shut" if closed(i) else "open", "solved_at": at(i, 200) if closed(i) else None}

    return table("tickets", 200, row)


def tenants(count):
    cards = table("cards", 120, lambda i, _: {"board_id": 1 + i % 40, "tenant_id": (1 + i % 40) % count})
    return parents("boards", 40, tenant_id=lambda i: i % count) + cards


def charges(rows):
    payouts = table("payouts", rows, lambda i, _: {"charge_id": i, "amount": (i * 37 % 900 + 5) / 100})
    return parents("charges", rows, amount_cents=lambda i: i * 37 % 900 + 5) + payouts


def folders(deleted):
    files = table("files", 240, lambda i, _: {"folder_id": 1 + i % 80})
    return parents("folders", 80 + deleted, deleted=lambda i: int(i > 80)) + files


def trips(cancelled):
    seats = table("seats", 240, lambda i, _: {"trip_id": 1 + i % 80, "status": "held" if i % 7 else "paid"})
    return (
        parents("trips", 80 + cancelled, status=lambda i: "cancelled" if i > 80 else ("booked", "planned")[i % 2])
        + seats
    )


def baskets(lines):
    """Each basket has `lines(id)` lines, and `worth` is the sum of their prices."""
    rows = [(basket, 3 + (basket * 31 + n * 17) % 200) for basket in range(1, 121) for n in range(lines(basket))]
    worth = {basket: sum(price for own, price in rows if own == basket) for basket, _ in rows}
    children = table("basket_lines", len(rows), lambda i, _: {"basket_id": rows[i - 1][0], "price": rows[i - 1][1]})
    return parents("baskets", 120, worth=worth.get) + children


def gauges(count):
    def row(i, pick):
        return {"pump_id": i % count, "read_at": at(i, 240), "litres": i % count * 7919 % 5000 + i * 9 + pick(9)}

    return table("gauges", 240, row)


def tariffs(plans):
    def row(i, _):
        ends = at(i + plans, plans * 3) if i <= plans * 2 else None
        return {"plan_id": i % plans, "valid_from": at(i, plans * 3), "valid_to": ends, "is_current": int(not ends)}

    return table("tariffs", plans * 3, row)


def ledger(name, transfers, entry):
    """Two entries for each transfer. `entry(amount, is_first)` gives the columns of one."""

    def row(i, _):
        return {"transfer_id": (i + 1) // 2, **entry(5 + (i + 1) // 2 * 37 % 900, i % 2)}

    return table(name, transfers * 2, row)


def sales(days):
    def row(i, pick):
        source = "web" if i % 2 else "shop"
        return {"source": source, "weight": 100 + pick(900), "size": pick(9000), "created_at": at(i, 930, days)}

    return table("sales", 930, row)


def calls(days):
    counts = [3 + day * 7 % 5 for day in range(days)]
    times = [at(day + 1, days, days) + timedelta(minutes=n) for day, count in enumerate(counts) for n in range(count)]
    daily = table("daily_calls", days, lambda i, _: {"day": at(i, days, days).date(), "made": counts[i - 1]})
    return table("calls", len(times), lambda i, _: {"created_at": times[i - 1]}) + daily


def signed(amount, is_first):
    return {"amount": amount if is_first else -amount}


def sided(amount, is_first):
    return {"side": "debit" if is_first else "credit", "amount": amount}


def split(amount, is_first):
    return {"debit": amount if is_first else None, "credit": None if is_first else amount}


def single(name, rows, column, value):
    return table(name, rows, lambda i, _: {column: value(i)})


LAST_DAYS = "id > 870"
SALES = sales(31), sales(10)
CASES = {
    # columns
    "never NULL": (
        {"rule": "not-null", "table": "parcels", "columns": ["carrier"]},
        "UPDATE parcels SET carrier = NULL WHERE id > 990",
        *(single("parcels", rows, "carrier", lambda i: f"van {i % 40}") for rows in (1000, 200)),
    ),
    "one width": (
        {"rule": "values", "table": "towns", "columns": ["zip"], "shortest": 5},
        "UPDATE towns SET zip = substr(zip, 2) WHERE id < 10",
        single("towns", 120, "zip", lambda i: f"{i * 83:05}"),
        single("towns", 120, "zip", lambda i: f"{i % 20 * 83:05}"),
    ),
    "in the past": (
        {"rule": "values", "table": "loans", "ahead": "2d"},
        "UPDATE loans SET returned_at = '2031-01-01 00:00:00' WHERE id = 9",
        *(single("loans", 120, "returned_at", lambda i, days=days: at(i, 120) + timedelta(days)) for days in (0, 14)),
    ),
    "JSON of one type": (
        {"rule": "values", "table": "hooks", "are": "json-objects"},
        "UPDATE hooks SET body = '[]' WHERE id = 9",
        *(single("hooks", rows, "body", lambda i: f'{{"n": {i}}}') for rows in (120, 20)),
    ),
    # keys
    "a natural key": (
        {"rule": "unique", "table": "users"},
        "UPDATE users SET email = 'same' WHERE id < 9",
        *(single("users", 120, "email", form.format) for form in ("p{}@example.test", "Person {}")),
    ),
    "loaded twice": (
        {"rule": "unique", "table": "sales", "clock": "created_at"},
        f"INSERT INTO sales SELECT id + 9000, source, weight, size, created_at FROM sales WHERE {LAST_DAYS}",
        *SALES,
    ),
    # rows
    "a sum": (
        {"rule": "each-row", "table": "bills"},
        "UPDATE bills SET gross = gross + 1 WHERE id = 9",
        bills(120, lambda pick: pick(900)),
        bills(20, lambda pick: pick(900)),
    ),
    "start before end": (
        {"rule": "each-row", "table": "stays"},
        "UPDATE stays SET ended_at = '2029-01-01 00:00:00' WHERE id = 9",
        stays(120),
        stays(20),
    ),
    "a state implies a value": (
        {"rule": "each-row", "table": "tickets"},
        "UPDATE tickets SET solved_at = NULL WHERE id <= 10",
        tickets(lambda i: i % 2 == 0),
        tickets(lambda i: i % 20 == 0),
    ),
    # links and across
    "an undeclared link": (
        {"rule": "found-in", "table": "books", "other": "authors"},
        "DELETE FROM authors WHERE id = 9",
        *(parents("authors", 60) + single("books", rows, "author_id", lambda i: 1 + i % 50) for rows in (120, 15)),
    ),
    "every parent has a child": (
        {"rule": "found-in", "table": "invoices", "other": "invoice_lines"},
        "DELETE FROM invoice_lines WHERE invoice_id < 10",
        *(
            parents("invoices", 100) + single("invoice_lines", rows, "invoice_id", lambda i: 1 + i % 100)
            for rows in (150, 900)
        ),
    ),
    "its parent's tenant": (
        {"rule": "agrees", "table": "cards", "other": "boards"},
        "UPDATE cards SET tenant_id = 99 WHERE id = 9",
        tenants(4),
        tenants(1),
    ),
    "a copy in another unit": (
        {"rule": "agrees", "table": "payouts", "other": "charges"},
        "UPDATE payouts SET amount = amount * 100 WHERE id = 9",
        charges(120),
        charges(25),
    ),
    "no child of a deleted parent": (
        {"rule": "agrees", "table": "files", "other": "folders"},
        "UPDATE folders SET deleted = 1 WHERE id < 9",
        folders(60),
        folders(2),
    ),
    "one state excludes another": (
        {"rule": "agrees", "table": "seats", "other": "trips"},
        "UPDATE trips SET status = 'cancelled' WHERE id < 9",
        trips(60),
        trips(2),
    ),
    # derived
    "a total": (
        {"rule": "total", "table": "baskets", "equals": "sum(price)"},
        "UPDATE baskets SET worth = worth + 1 WHERE id = 9",
        baskets(lambda basket: 1 + basket % 3),
        baskets(lambda basket: 1),
    ),
    "a daily roll-up": (
        {"rule": "total", "table": "daily_calls", "other": "calls"},
        "UPDATE daily_calls SET made = made + 1 WHERE id = 28",
        calls(30),
        calls(8),
    ),
    # order
    "a meter": (
        {"rule": "in-order", "table": "gauges", "never_falls": "litres"},
        "UPDATE gauges SET litres = 0 WHERE id = 230",
        gauges(4),
        gauges(120),
    ),
    "versions": (
        {"rule": "in-order", "table": "tariffs", "ends": "valid_to"},
        "UPDATE tariffs SET valid_to = '2030-03-01 23:00:00' WHERE id = 9",
        tariffs(40),
        tariffs(5),
    ),
    "one current version": (
        {"rule": "each-group", "table": "tariffs", "by": ["plan_id"]},
        "UPDATE tariffs SET is_current = 1 WHERE id = 9",
        tariffs(40),
        tariffs(5),
    ),
    **{
        f"{entry.__name__} entries balance": (
            {"rule": "each-group", "table": entry.__name__ + "_entries", "by": ["transfer_id"]},
            f"DELETE FROM {entry.__name__}_entries WHERE id = 9",
            *(ledger(entry.__name__ + "_entries", transfers, entry) for transfers in (60, 15)),
        )
        for entry in (signed, sided, split)
    },
    # batches and usual
    "it has only grown": (
        {"rule": "row-count", "table": "sales", "at_least": 750},
        "DELETE FROM sales WHERE id <= 300",
        *SALES,
    ),
    "rows keep coming": ({"rule": "arrives", "table": "sales"}, f"DELETE FROM sales WHERE {LAST_DAYS}", *SALES),
    "no day is missing": (
        {"rule": "no-gaps", "table": "sales"},
        "DELETE FROM sales WHERE id BETWEEN 811 AND 840",
        *SALES,
    ),
    "the usual size": (
        {"rule": "batch-size", "table": "sales", "at_least": "66%"},
        f"DELETE FROM sales WHERE {LAST_DAYS} AND id % 10 > 0",
        *SALES,
    ),
    "every large source": (
        {"rule": "batch-size", "table": "sales", "per": "source"},
        f"DELETE FROM sales WHERE {LAST_DAYS} AND source = 'web'",
        *SALES,
    ),
    "no leap": (
        {"rule": "series", "table": "gauges", "steady": ["litres"]},
        "UPDATE gauges SET litres = litres * 10 WHERE id = 240",
        gauges(4),
        gauges(120),
    ),
    "the usual scale": (
        {"rule": "usual-values", "table": "sales", "column": "weight", "clock": "created_at"},
        f"UPDATE sales SET weight = weight * 100 WHERE {LAST_DAYS}",
        *SALES,
    ),
}


def learned(root, engine, tables):
    """A project of these tables after `init`, and the rules in its specs."""
    project = project_on(root, engine, "".join(dict.fromkeys(tables)))
    run = project.call("init", *NOW)
    assert (run.exit, run.err) == (0, "")  # A learner that fails is only a warning.
    specs = (yaml.safe_load(path.read_text()) for path in root.glob("suites/specs/*.yaml"))
    return project, [rule for spec in specs for rule in spec["success_determiner"]["probe"]]


def matching(rules, keys):
    return [rule for rule in rules if keys.items() <= rule.items()]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def verdicts(tmp_path_factory, request):
    """For each case, the verdict on its fault of a spec that holds nothing but the rule that was learned."""
    project, rules = learned(tmp_path_factory.mktemp("obeying"), request.param, (case[2] for case in CASES.values()))
    ids = {name: f"case-{n}" for n, (name, case) in enumerate(CASES.items()) if matching(rules, case[0])}
    for name, id in ids.items():
        project.spec(id, probe=matching(rules, CASES[name][0]))
        project.suite(id, mutation(id, CASES[name][1]))
    report = project.json("verify", *ids.values(), *NOW).report
    found = {result["id"]: result["verdict"] for each in report["determiners"] for result in each["results"]}
    return {name: found.get(id, "red baseline") for name, id in ids.items()}


@pytest.fixture(scope="module")
def chance_rules(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("chance"), "sqlite", (case[3] for case in CASES.values()))[1]


@pytest.mark.xdist_group("learners")
@pytest.mark.parametrize("name", CASES)
def test_a_rule_is_learned_and_goes_red_on_its_fault(verdicts, name):
    assert verdicts.get(name, "not learned") == "caught"


@pytest.mark.xdist_group("learners")
@pytest.mark.parametrize("name", CASES)
def test_a_rule_that_holds_by_chance_is_not_learned(chance_rules, name):
    keys = CASES[name][0]
    assert matching(chance_rules, {"rule": "declared", "table": keys["table"]})
    assert matching(chance_rules, keys) == []


def test_every_kind_of_rule_has_a_case():
    assert {"declared", *(case[0]["rule"] for case in CASES.values())} == set(KINDS)


@pytest.mark.parametrize("value", ["9e999", "1e-120", "x'ff'"])
def test_init_writes_rules_that_load_and_hold_whatever_a_column_has(tmp_path, value):
    """SQLite stores any of these in a column of numbers."""
    spoilt = f"UPDATE charges SET amount_cents = {value}; UPDATE levels SET level = {value} WHERE id > 1;"
    project, _ = learned(tmp_path, "sqlite", [charges(60), single("levels", 1000, "level", float), spoilt])
    assert project.call("run", *NOW).exit == 0


USERS = single("users", 30, "nick", lambda i: f"person {i}") + single("notes", 10, "author", lambda i: i)
JOBS = table("jobs", 30, lambda i, _: {"status": "done" if i % 9 else "failed", "ended_at": at(i, 30)})


@pytest.mark.parametrize(
    ("hints", "keys"),
    [
        (
            Hints(keys=frozenset({("users", "nick")})),
            {"rule": "unique", "table": "users", "columns": ["nick"], "ignoring": "case"},
        ),
        (Hints(required=frozenset({("users", "nick")})), {"rule": "not-null", "table": "users", "columns": ["nick"]}),
        (
            Hints(joins=((("notes", "author"), ("users", "id")),)),
            {"rule": "found-in", "table": "notes", "other": "users"},
        ),
        (Hints(watched={("jobs", "ended_at"): 7200}), {"rule": "arrives", "table": "jobs", "within": "2h"}),
    ],
)
def test_a_rule_that_few_rows_do_not_back_is_a_cure_where_a_probe_asks_for_it(hints, keys):
    with closing(connect(USERS + JOBS)) as db:
        learner = Learner(Data(parse(statements(db)), lambda query: db.execute(query).fetchall(), 2000))
        asked, unasked = (
            [each.rule.to_keys() for each in learner.candidates(keys["table"], given) if each.cure_only]
            for given in (hints, Hints())
        )
    assert (len(matching(asked, keys)), matching(unasked, keys)) == (1, [])
