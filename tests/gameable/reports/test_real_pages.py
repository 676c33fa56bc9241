"""What a reader does with the page, in a real browser, on pages from real runs."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from gameable._reports.json import from_json
from tests.support.dbt import shared_library
from tests.support.postgres import server
from tests.support.projects import Project, mutation, probe

SHOWN = "#list > details:visible"
COLUMNS = [f"note{n}" for n in range(12)]
SCHEMA = f"""
    CREATE TABLE customers (id INTEGER PRIMARY KEY, credit INTEGER);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total INTEGER);
    CREATE TABLE forms (id INTEGER PRIMARY KEY, {", ".join(f"{name} TEXT" for name in COLUMNS)});
    CREATE TABLE forgotten (line TEXT);
    INSERT INTO customers SELECT value, 500 + value FROM generate_series(1, 20);
    INSERT INTO orders SELECT value, value % 20 + 1, value FROM generate_series(1, 60);
    INSERT INTO forms SELECT value, {", ".join(f"'{name} ' || value" for name in COLUMNS)} FROM generate_series(1, 30);
"""
OVER_LIMIT = "SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.total > c.credit"


def report_of(project, *command):
    return from_json(project.json(*command).out, project.root)


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fuzzed"), SCHEMA)
    project.spec("limits", **probe(OVER_LIMIT, "eq", 0))
    filled = " OR ".join(f"{name} IS NULL" for name in COLUMNS)
    project.spec("forms", **probe(f"SELECT count(*) FROM forms WHERE {filled}", "eq", 0))
    return report_of(project, "fuzz", "--no-export", "--random-seed", 1, "--budget", "10m")


def test_the_gate_says_nothing_of_a_probe_that_it_did_not_ask(show, tmp_path):
    project = Project(tmp_path, SCHEMA)
    rules = [{"rule": "not-null", "table": "orders", "columns": columns} for columns in (["total"], ["id", "total"])]
    project.spec("a-strong", probe=rules)
    project.suite("a-strong", mutation("nulled", "UPDATE orders SET total = NULL"))
    project.spec("z-weak", **probe(OVER_LIMIT, "eq", 0))
    project.suite("z-weak", mutation("emptied", "DELETE FROM orders", "pass", gap="Not checked."))
    page = show(report_of(project, "verify"))
    first, second = page.locator("#probes article[data-of=a-strong] tbody tr").all()
    expect(first.locator("[data-heading='It alone catches']")).to_have_text("not known")
    expect(second.locator("[data-heading=Catches]")).to_contain_text("Not asked on 1 mutation")
    expect(page.locator("#probes article[data-of=a-strong] .badge.warn")).to_have_count(0)
    expect(page.locator("#probes article[data-of=z-weak] pre")).to_have_text(OVER_LIMIT)
    expect(page.locator("#checks li").first).to_contain_text("z-weak")


def test_each_finding_has_a_cell_and_each_cell_leads_to_its_own(show, fuzzed):
    page = show(fuzzed)
    assert page.locator("#list > [data-verdict=gameable]").count()
    expect(page.locator("#list > [data-verdict=gameable][data-cells='[]']")).to_have_count(0)
    own_map = page.locator("#map article[data-of=forms]")
    own_map.locator("tr", has_text="note3").get_by_role("link", name="GAMEABLE").first.click()
    for finding in page.locator(SHOWN).all():
        assert finding.get_attribute("data-of") == "forms"
        assert "note3" in finding.text_content()
    expect(page.locator(".map tr", has_text="forgotten")).to_contain_text("no check reads this table")
    expect(page.locator(".legend")).not_to_contain_text("no fault was tried")


def test_back_and_reload_show_what_was_on_the_screen(show, fuzzed):
    page = show(fuzzed)
    everything = page.locator("#shown").inner_text()
    page.locator("#words").press_sequentially("note3")
    page.get_by_role("link", name="Map", exact=True).click()
    page.reload()
    expect(page.locator("#words")).to_have_value("note3")
    page.go_back()
    expect(page.locator("#words")).to_have_value("note3")
    page.go_back()
    expect(page.locator("#words")).to_have_value("")
    expect(page.locator("#shown")).to_have_text(everything)


@pytest.mark.parametrize("has_findings", [True, False])
def test_a_link_to_a_finding_that_is_gone_says_so(show, fuzzed, has_findings):
    page = show(fuzzed if has_findings else replace(fuzzed, determiners=()))
    page.goto(f"{page.url}#forms/mended-long-ago")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("no finding forms/mended-long-ago")


def test_a_long_list_opens_and_a_slip_has_its_two_steps(show, fuzzed):
    page = show(fuzzed)
    grouped = page.locator("#list > details", has_text="more.").first
    assert all(name in grouped.locator(".body").text_content() for name in COLUMNS)
    expect(page.locator(".steps").first.locator(".badge")).to_have_text(["red", "green"])


def test_a_phone_keeps_the_row_names_and_paper_gets_every_finding(show, fuzzed):
    page = show(fuzzed, viewport={"width": 375, "height": 700})
    scroller = page.locator("#map .scroll").first
    scroller.scroll_into_view_if_needed()
    assert scroller.evaluate("each => each.scrollLeft = each.scrollWidth - each.clientWidth") > 0
    assert scroller.locator("tbody th").first.bounding_box()["x"] >= scroller.bounding_box()["x"]
    folded = page.locator("#list > details:not([open])")
    before = folded.count()
    page.evaluate("() => dispatchEvent(new Event('beforeprint'))")
    assert (before > 0, folded.count()) == (True, 0)
    page.evaluate("() => dispatchEvent(new Event('afterprint'))")
    assert folded.count() == before


def test_a_rehearsal_shows_the_statement_its_line_and_its_locks(show, tmp_path):
    schema = "CREATE TABLE t (id int PRIMARY KEY, a int, b text); CREATE INDEX by_b ON t (a, b); INSERT INTO t VALUES (1, 1, 'x');"
    project = Project(tmp_path, schema, scratch=server().url)
    project.write("next.sql", "ALTER TABLE t ALTER a TYPE bigint;\nALTER TABLE t DROP b;\n")
    page = show(report_of(project, "rehearse", "next.sql"))
    lost = page.locator("#list > details", has_text="by_b").first
    expect(lost).to_contain_text("next.sql:2")
    expect(lost.locator("pre").first).to_contain_text("ALTER TABLE t DROP b")
    risk = page.locator("#list > [data-verdict=risk]", has_text="ACCESS EXCLUSIVE on t").first
    expect(risk.locator("table")).to_contain_text("rewrites the table")


def test_a_models_fault_is_marked_and_what_is_untried_is_listed(show, tmp_path_factory):
    project = shared_library(tmp_path_factory.getbasetemp(), "duckdb")
    page = show(report_of(project, "fuzz", "daily_loans", "branch_sizes", "--no-export", "--budget", "10m"))
    finding = page.locator("#list > details", has_text="daily_loans with the fault in it").first
    added = finding.locator(".diff ins").first.text_content()
    (marked,) = finding.locator("mark").all_text_contents()
    assert marked.strip().startswith(added[1:].strip().partition("{{")[0])
    expect(page.locator("#untried")).to_contain_text("branch_sizes")
