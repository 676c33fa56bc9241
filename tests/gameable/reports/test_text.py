import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gameable._files.specs import parse_spec
from gameable._model.errors import Exit, Problem
from gameable._model.results import Cover, Cure, DeterminerReport, Reading, Report, Result, Status, Verdict
from gameable._model.specs import Compare, Op, QueryProbe
from gameable._reports.cures import cure_yaml
from gameable._reports.text import to_text
from hypothesis_ddl.aspects import Aspect
from tests.support.reports import BLANKED, CUT_SHORT, LOADED, at, fuzzed, of, red, verified

FUZZED = """\
  orders  1 new, 1 open, 1 accepted, 1 fixed

GAMEABLE  orders  blank-values-orders-email
  All 23,211 values of orders.email are '', and the determiner is green.
  It goes red when they are NULL.
  Likewise: orders.city.

    UPDATE orders SET email = '';

  green  enough orders  saw 23211 as before, wants gte 20000
  green  every order has an email  saw 0 as before, wants eq 0
  green  not empty  saw 23211 as before, wants gt 0

  Add this probe to catch it. Its rule is a guess from today's rows: check that it holds for
  tomorrow's. It scans a whole table.

    - label: "no blank email"
      query: |-
        SELECT count(*) FROM orders
        WHERE trim(email) = ''
      compare: {op: eq, value: 0}

  Close it:  gameable harden orders --write
  Accept it: gameable promote orders blank-values-orders-email --gap "why"

GAMEABLE  orders  copied-rows-orders  (still open)
  Every row is a copy.

    SELECT 1;

  Accept it: gameable promote orders copied-rows-orders --gap "why"

orders  claims 2 of 8 aspects, 3 survivors unguarded
  aspect     claims  GAMEABLE  nothing guards
  structure  -       -         city, total, placed_at
  volume     orders  orders    -
  presence   email   email     -

  open       copied-rows-orders
  accepted   junk-rows-orders
  tolerated  3,211 of 23,211 rows (14%) can vanish.
  fixed      null-values-orders-email

Every fault was tried, so a larger budget would find no more.

FAILED  1 new, 1 still open, 1 accepted, 1 fixed; 4,120 mutants (broken copies) in 3.1 s, --random-seed 7
"""

VERIFIED = """\
orders  1 caught, 1 GAMEABLE, 1 gap, 1 closed, 1 skipped
  caught    emptied
  GAMEABLE  blanked
  gap       repriced  Totals are not checked yet.
  closed    halved  This gap is now caught: make it `expect: fail`. suites/mutations/orders.yaml:15
  skipped   disk-full  It is manual.

GAMEABLE  orders  blanked
  suites/mutations/orders.yaml:7
  The loader lost emails.
"""


def text(report, width=100):
    return to_text(report, colour=False, width=width, everything=True)


def test_with_all_a_fuzz_run_shows_each_finding_and_each_map():
    assert text(fuzzed()) == FUZZED


def test_the_gate_lists_every_mutation_then_its_failures():
    assert text(verified()).startswith(VERIFIED)
    assert text(verified()).endswith(
        "FAILED  1 caught, 1 GAMEABLE, 1 gap, 1 closed, 1 skipped; 4 mutants (broken copies) in 0.5 s\n"
    )


def test_colour_adds_no_information():
    coloured = to_text(fuzzed(), colour=True, width=100, everything=True)
    assert coloured != FUZZED
    assert click.unstyle(coloured) == FUZZED


def test_a_clean_run_still_says_what_is_open_and_that_the_sweep_was_cut():
    shown = text(of("fuzz", exit=Exit.CNV, untried=(CUT_SHORT,)))
    assert "another --random-seed" in shown
    assert "COULD NOT VERIFY  The budget ended. Raise --budget. 1 untried, 0 new, 0 still open" in shown


def test_only_commands_that_can_help_are_offered():
    assert "gameable " not in text(replace(fuzzed(), standalone=True))
    for verdict in (Verdict.VACUOUS, Verdict.BRITTLE):
        shown = text(of("fuzz", replace(BLANKED, verdict=verdict, cure=None)))
        assert "Close it" not in shown
        assert "Accept it" in shown


def test_a_long_rebuild_keeps_its_ends_and_says_where_the_rest_is():
    long = replace(BLANKED, apply="\n".join(f"SELECT {n};" for n in range(40)))
    shown = text(of("fuzz", long))
    assert "SELECT 7;\n    ... 28 more lines ...\n    SELECT 36;" in shown
    assert "The whole SQL is in the --json report." in shown
    assert "The whole SQL is in w.yaml:9." in text(of("fuzz", replace(long, location=at(9, "w.yaml"))))


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_table_of_a_wide_schema_fits_the_terminal(width):
    covers = tuple(
        Cover(table, f"column_{n}", Aspect.DOMAIN, verdict, claimed=True)
        for table in ("a_table_with_a_rather_long_name", "b")
        for n, verdict in enumerate([Verdict.GAMEABLE, Verdict.UNGUARDED] * 30)
    )
    table = text(of("fuzz", coverage=covers), width).split("\n\n")[1].splitlines()[1:]
    assert "120 columns" in table[1]
    assert max(map(len, table)) <= width


@pytest.mark.parametrize(
    ("names", "cell"),
    [
        ("a a.x b.y b.z", ["a and its x", "b: y, z"]),
        ("a b c", ["3 tables"]),
        ("a.x a.y b.x c.x", ["4 columns of 3 tables"]),
        ("a a.x b b.x c c.x", ["3 tables, with 3 columns"]),
        ("a b.x c.x", ["a, and 2 columns of 2 tables"]),
    ],
)
def test_a_cell_names_all_that_it_holds_or_counts_it(names, cell):
    covers = tuple(Cover(name[0], name[2:], Aspect.DOMAIN, Verdict.UNGUARDED, claimed=False) for name in names.split())
    heading, *rows = text(of("fuzz", coverage=covers), 120).split("\n\n")[1].splitlines()[1:]
    assert [row[heading.index("nothing") :] for row in rows] == cell


def test_a_cut_sweep_does_not_pass_for_one_that_found_nothing_unguarded():
    assert "aspects, unguarded survivors not counted" in text(of("fuzz"))
    assert "aspects, 0 survivors unguarded" in text(of("fuzz", swept=True))
    assert "aspects, at least 1 survivor unguarded" in text(of("fuzz", Result("a", Verdict.UNGUARDED)))


def test_a_long_margin_starts_beside_its_word():
    shown = text(of("fuzz", Result("a", Verdict.TOLERATED, description="word " * 12)), 60)
    assert f"  tolerated  {'word ' * 8}word\n{' ' * 13}word word word\n" in shown


@pytest.mark.parametrize("command", ["verify", "fuzz", "harden"])
def test_a_red_baseline_is_explained_and_its_reading_is_given_once(command):
    reading = replace(red(LOADED, "3"), reason="saw 3, wanted gte 20000")
    determiner = DeterminerReport("orders", Status.RED, f"enough orders: {reading.reason}", (reading,))
    shown = text(Report(command, Exit.FAILED, (determiner,)), 120)
    assert "a fault of the seed or the probe" in " ".join(shown.split())
    assert shown.count("gte 20000") == 1


def test_run_shows_each_probe_and_keeps_the_lines_of_an_output():
    readings = (LOADED, Reading("command", Status.RED, "exit 1: one\ntwo", "exit 0", "exit 1: one\ntwo"))
    assert text(Report("run", Exit.FAILED, (DeterminerReport("orders", Status.RED, readings=readings),))) == (
        "RED  orders\n"
        "  green  enough orders  saw 23211, wants gte 20000\n"
        "  red    command\n"
        "         wants exit 0, saw exit 1: one\n"
        "         two\n"
    )


def test_problems_read_like_a_compilers():
    problems = (
        Problem("Uses the clock.", "Pass it in.", at(4, "job.py"), token="time.time"),
        Problem("Odd.", warning=True),
    )
    assert text(Report("determinism", Exit.FAILED, problems=problems)) == (
        "job.py:4:time.time: Uses the clock. Pass it in.\nwarning: Odd.\n\nFAILED  1 problem, 1 warning\n"
    )


def test_a_run_that_an_error_stopped_shows_no_figures():
    assert text(Report("fuzz", Exit.CNV, problems=(Problem("No database."),))) == "No database.\n"


def test_harden_shows_a_shared_probe_once_and_offers_a_gap_for_the_rest():
    report = of("harden", BLANKED, replace(BLANKED, id="padded"), replace(BLANKED, id="odd", cure=None))
    assert text(report).count("trim(email)") == 1
    assert "Closes blank-values-orders-email, padded." in text(report)
    assert "gameable promote orders odd --gap" in text(report)
    assert "1 probe closes 2 of 3 findings" in text(report)
    assert "@@ -1 +1 @@\n\n+  probe:\n" in text(replace(report, diff="@@ -1 +1 @@\n\n+  probe:\n"))


TEXTS = st.text(st.sampled_from("a1e.:#[]{}'\"\\ -\n\r\t\x1b\x85\u2028\u202eé😀"), max_size=8)
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS


@settings(derandomize=True, database=None, deadline=None)
@given(TEXTS, TEXTS.map("a{}z".format), st.lists(VALUES, max_size=2))
@example("\n::a::", "##[b]", ["1e3", 1e-07])
@example("", "no", ["012", 1e22])
def test_a_cure_pastes_into_a_spec_as_the_same_probe(sql, label, values):
    probe = QueryProbe(f"SELECT 1 --{sql}", tuple(Compare(Op.EQ, each) for each in values), label, no_rows=not values)
    pasted = "".join(f"  {line}\n" for line in cure_yaml(Cure(probe)).split("\n"))
    spec, _ = parse_spec(f"id: a\nsuccess_determiner:\n  kind: bash\n  command: x\n  probe:\n{pasted}", Path("a.yaml"))
    assert spec.determiner.probes == (probe,)
    assert yaml.safe_load(pasted)[0]["query"] == probe.query


def test_the_gates_reports_import_nothing_heavy():
    code = "import sys, gameable._reports.text, gameable._reports.json; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "hypothesis", "sqlglot", "jsonschema_rs"} & set(loaded)


def test_one_screen_holds_the_five_best_findings():
    many = of("fuzz", *(replace(BLANKED, id=f"hole-{rank}", rank=rank) for rank in range(8, 0, -1)))
    shown = to_text(many, colour=False, width=100)
    assert [line.split()[-1] for line in shown.splitlines() if line.startswith("GAMEABLE")] == [
        f"hole-{n}" for n in range(1, 6)
    ]
    assert "3 more findings: add --all" in shown
