"""Whatever users write stays text, in every format."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gameable._reports.comment import to_comment
from gameable._reports.github import to_annotations, to_summary
from gameable._reports.html import to_html
from gameable._reports.json import to_json
from gameable._reports.junit import to_junit
from gameable._reports.text import to_text
from tests.support.reports import saying

MARKUP = (
    "</script><img src=x> ]]> & | **b** [a](b) `c` _d_ \"'\n```\n# h\n- i\n::error::x\n ::stop-commands::y ##[error]z"
)
CONTROLS = "\x00\x07\x1b[2J\r\x9b\u202e\u2028\udcff\uffff"


def plain(report):
    return to_text(report, colour=False, width=80)


every_format = pytest.mark.parametrize(
    "render", [plain, to_json, to_junit, to_annotations, to_summary, to_comment, to_html]
)
every_command = pytest.mark.parametrize("command", ["verify", "fuzz", "harden", "run", "lint"])


@every_format
@every_command
def test_no_password_is_shown(render, command):
    shown = render(saying("postgresql://app:s3cret@db password=s3cret", command, name="orders", sql="SELECT 1"))
    assert "s3cret" not in shown
    assert "app" in shown


@pytest.mark.parametrize("render", [plain, to_json, to_junit, to_html])
def test_sql_that_sets_a_password_column_is_not_corrupted(render):
    sql = "UPDATE users SET password = NULL;"
    assert sql in render(saying("text", sql=sql))
    assert "***" not in render(saying("text", sql=sql))


@every_format
@every_command
def test_control_characters_are_spelled_out(render, command):
    shown = render(saying(f"a{CONTROLS}z", command))
    assert not set(shown) & (set(CONTROLS) - set("[2J"))
    assert "x1b" in shown or "u001b" in shown


@pytest.mark.parametrize("render", [plain, to_json])
@every_command
def test_a_log_holds_no_command_for_the_ci_runner(render, command):
    shown = render(saying(MARKUP, command))
    assert "stop-commands" in shown
    assert not re.search(r"^\s*::.*::|##\[", shown, re.MULTILINE)


def test_json_keeps_sql_exactly():
    report = json.loads(to_json(saying(MARKUP + CONTROLS)))
    assert report["determiners"][0]["results"][0]["apply"] == MARKUP + CONTROLS


def test_each_annotation_is_one_line_with_only_our_properties():
    lines = to_annotations(saying(f"a,line=9::{MARKUP}%0A")).splitlines()
    assert lines
    for line in lines:
        assert re.match(r"::(error|warning|notice) (file=[^,:]+,line=2,)?title=[^,:]+::", line)
        assert "%250A" in line or " more::" in line
        assert "##[" not in line


def test_markup_adds_no_element_to_the_summary():
    def elements(text):
        html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(to_summary(saying(text)))
        return re.findall(r"<(\w+)", html)

    assert elements(MARKUP) == elements("1. one") == elements("---") == elements("plain")


def test_junit_stays_well_formed():
    root = ElementTree.fromstring(to_junit(saying(MARKUP + CONTROLS)).encode())
    assert root[0].get("name").startswith("</script><img src=x> ]]> & |")
