"""The page, in a real browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from gameable._model.errors import Exit, Problem
from gameable._model.results import DeterminerReport, Report, Rewrite, State, Status
from gameable._model.specs import QueryProbe
from hypothesis_ddl.rules import Plot
from tests.support.reports import BLANKED, fuzzed, of, saying, verified

SHOWN = "#list > details:visible"
# The lowest WCAG contrast of any text against the nearest background behind it.
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  const back = (element, colour = getComputedStyle(element).backgroundColor) =>
    colour === "rgba(0, 0, 0, 0)" ? back(element.parentElement) : colour;
  return Math.min(...[...document.querySelectorAll("body *")].map((element) => {
    const ratio = light(getComputedStyle(element).color) / light(back(element));
    return element.textContent ? Math.max(ratio, 1 / ratio) : Infinity;
  }));
}"""


def test_the_new_finding_comes_first_with_all_that_is_known_of_it(show):
    page = show(fuzzed())
    expect(page.locator("h2")).to_have_text(["Findings", "Map", "Probes", "Notes"])
    first = page.locator(SHOWN).first.inner_text()
    for part in (BLANKED.description, BLANKED.apply, "Before", "23211", "trim(email)", "guess", "gameable harden"):
        assert part in first


def test_words_verdicts_and_the_determiner_filter_the_list(show):
    other = replace(fuzzed().determiners[0], id="users", results=(BLANKED,))
    page = show(replace(fuzzed(), determiners=(*fuzzed().determiners, other)))
    page.fill("#words", "update EMAIL")
    expect(page.locator(SHOWN)).to_have_count(2)
    page.select_option("#which", "orders")
    expect(page.locator("#shown")).to_have_text("1 of 6 match")
    expect(page.locator("#map article:visible")).to_have_count(1)
    page.fill("#words", "")
    page.uncheck("input[value=gameable]")
    expect(page.locator(f"{SHOWN} summary .badge")).to_have_text(["tolerated", "unguarded"])


def test_the_keyboard_alone_filters_moves_and_opens(show):
    page = show(fuzzed())
    page.keyboard.press("/")
    page.keyboard.type("rows-orders")
    for key in ("Enter", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("details:focus-within[open] summary code")).to_have_text("junk-rows-orders")


def test_a_cell_of_the_map_leads_to_its_finding_even_when_filtered_out(show):
    page = show(fuzzed())
    page.fill("#words", "nothing has this")
    page.locator(".map tr", has_text="total").get_by_role("link").click()
    expect(page.locator(f"{SHOWN} summary code")).to_have_text("drop-column-orders-city")
    page.get_by_role("button", name="Only the structure of orders.total").click()
    expect(page.locator(SHOWN)).to_have_count(5)


@pytest.mark.parametrize("sql", [BLANKED.apply, "UPDATE \"or\u200bders\" SET a = '\x1b';"])
def test_copy_takes_the_exact_sql_and_nothing_else(show, sql):
    page = show(of("fuzz", replace(BLANKED, apply=sql)), permissions=["clipboard-read", "clipboard-write"])
    names = [button.get_attribute("aria-label") for button in page.locator("#list .code button").all()]
    assert len(set(names)) == len(names) == 4
    page.get_by_role("button", name="Copy the SQL").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("() => navigator.clipboard.readText()") == sql


def test_a_pass_with_open_findings_says_why_and_where_to_start(show):
    report = replace(of("fuzz", replace(BLANKED, state=State.OPEN), exit=Exit.OK), project="shop", target="local")
    page = show(report)
    for words in ("shop", "nothing is new, and 1 finding is still open", "Only a throwaway copy"):
        expect(page.locator("header")).to_contain_text(words)
    page.locator("#first a").click()
    expect(page.locator("details:focus-within[open] summary code")).to_have_text(BLANKED.id)


def test_the_address_keeps_the_filter_and_the_finding_through_reload_and_back(show):
    page = show(of("fuzz", BLANKED, replace(BLANKED, id="other", table="orders_old", state=State.OPEN)))
    page.select_option("#table", "orders_old")
    expect(page.locator("#verdicts label span").last).to_have_text("1")
    page.locator(f"{SHOWN} > summary").click()
    assert page.url.endswith("#orders/other?table=orders_old")
    page.reload()
    expect(page.locator(f"{SHOWN}[open] summary code")).to_have_text("other")
    page.go_back()
    expect(page.locator(f"{SHOWN}[open]")).to_have_count(0)
    page.go_back()
    expect(page.locator(SHOWN)).to_have_count(2)


def test_a_slip_shows_its_diff_and_a_rule_its_plot(show):
    slip = replace(BLANKED, id="slip", rewrite=Rewrite(0, "SELECT 1\nJOIN b", QueryProbe("SELECT 1\nLEFT JOIN b")))
    cure = replace(BLANKED.cure, evidence="held on 3 of 3 days", plot=Plot("rows a day", (5, 7, 6), 2, 21))
    page = show(of("fuzz", slip, replace(BLANKED, cure=cure)))
    expect(page.locator(".diff ins")).to_have_text("+ LEFT JOIN b")
    expect(page.get_by_role("img")).to_have_attribute(
        "aria-label", "rows a day, the oldest of 3 first. The rule allows 2 to 21."
    )


@pytest.mark.parametrize(("report", "flags"), [(fuzzed(), []), (verified(), ["unproven", "may be redundant"])])
def test_only_the_gate_says_that_a_probe_adds_nothing(show, report, flags):
    page = show(report)
    expect(page.locator("#probes .badge.warn")).to_have_text(flags)
    expect(page.locator("#probes tr", has_text="redundant").locator("th")).to_have_text(["not empty"] * bool(flags))


def test_what_stopped_a_run_is_shown(show):
    down = DeterminerReport("orders", Status.CNV, "The host is down.")
    page = show(Report("verify", Exit.CNV, (down,), problems=(Problem("No report for shard 2/2."),)))
    expect(page.locator("aside")).to_contain_text(["No report for shard 2/2.", "The host is down."])


def test_a_pass_says_at_the_top_that_its_sweep_was_cut(show):
    expect(show(of("fuzz", exit=Exit.OK)).locator("header")).to_contain_text("did not finish for 1 of 1 determiner")
    expect(show(of("fuzz", exit=Exit.OK, swept=True)).locator("header")).not_to_contain_text("sweep")


def test_markup_stays_text(show):
    markup = "</pre></script><img src=x onerror=alert(1)>\"' autofocus x=<!--"
    tags = "() => [...document.querySelectorAll('*')].map((each) => each.tagName + each.getAttributeNames())"
    page = show(saying(markup))
    assert page.evaluate(tags) == show(saying("plain")).evaluate(tags)
    assert page.locator("pre").first.text_content() == markup


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_in_both_schemes_and_fits_a_phone(show, scheme):
    page = show(fuzzed(), color_scheme=scheme, viewport={"width": 375, "height": 700})
    assert page.evaluate(CONTRAST) >= 4.5
    assert page.evaluate("() => document.documentElement.scrollWidth") == 375


def test_it_can_be_read_without_its_script(show):
    page = show(fuzzed(), java_script_enabled=False)
    expect(page.locator(SHOWN)).to_have_count(5)
    expect(page.locator("#filter")).to_be_hidden()


def test_of_5000_findings_one_page_is_laid_out_and_all_are_searched(show):
    page = show(of("fuzz", *(replace(BLANKED, id=f"finding-{n:04}", readings=(), cure=None) for n in range(5000))))
    laid_out = "() => [...document.getElementById('list').children].filter((each) => each.offsetHeight).length"
    assert page.evaluate(laid_out) == 100
    page.click("#more")
    assert page.evaluate(laid_out) == 200
    page.evaluate("() => dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(laid_out) == 5000
    page.fill("#words", "finding-4999")
    assert page.evaluate(laid_out) == 1


def test_a_finding_far_down_the_list_is_searched_and_opened_like_the_first(show):
    sql = "SELECT '</noscript><img src=x> &amp;' WHERE 1<2;"
    page = show(of("fuzz", *[BLANKED] * 200, replace(BLANKED, apply=sql)))
    page.fill("#words", "1<2 &amp;")
    page.locator(SHOWN).click()
    expect(page.locator(f"{SHOWN} pre").first).to_have_text(sql)
    expect(page.locator("img")).to_have_count(0)
