from pathlib import Path

import pytest

from gameable._files.specs import parse_spec
from gameable._model.errors import InputError
from gameable._model.specs import CommandProbe, Compare, Determiner, DeterminerKind, Op, QueryProbe

HEAD = "id: check\nsuccess_determiner:\n"
SQL = HEAD + "  kind: sql\n  query: SELECT 1\n"


def parse(text):
    return parse_spec(text, Path("check.yaml"))


@pytest.mark.parametrize(
    ("text", "determiner"),
    [
        (
            "{kind: sql, query: q, db: a.db, expect: 3}",
            Determiner(DeterminerKind.SQL, query="q", db="a.db", expect="3"),
        ),
        (
            "{Kind: SQL, query: q, compare: No_Rows, probe: [{command: c, label: 2024}]}",
            Determiner(DeterminerKind.SQL, (QueryProbe("q", label="q", no_rows=True), CommandProbe("c", "2024"))),
        ),
        (
            "{kind: bash, probe: [{query: q, each-row: yes, compare: [{op: GT, value: 1}, {op: eq_col, value: 0}]}]}",
            Determiner(
                DeterminerKind.BASH, (QueryProbe("q", (Compare(Op.GT, 1), Compare(Op.EQ_COL, 0)), "q", each_row=True),)
            ),
        ),
        (
            "{kind: bash, command: true, remote_only: true}",
            Determiner(DeterminerKind.BASH, command="true", remote_only=True),
        ),
        ("{kind: test_file, path: p, runner: r}", Determiner(DeterminerKind.TEST_FILE, path="p", runner="r")),
        ("{kind: expected_output, source: s, expect: }", Determiner(DeterminerKind.EXPECTED_OUTPUT, source="s")),
        ("{kind: manual, checklist: [a, b]}", Determiner(DeterminerKind.MANUAL, checklist=("a", "b"))),
    ],
)
def test_every_kind_loads_beside_free_prose(text, determiner):
    spec, warnings = parse(f"---\n{HEAD}  {text}\nupdated: 2026-01-31\nplan: {{a: [1, .nan], A: 2}}\nwhy:\n---\n")
    assert (spec.determiner, warnings) == (determiner, ())


@pytest.mark.parametrize(
    ("op", "written", "value"),
    [
        ("eq", "no", "no"),
        ("eq", "012", 12),
        ("eq", "1e3", 1000.0),
        ("eq", "1:30", "1:30"),
        ("eq", "0x1F", 31),
        ("eq", "'12'", "12"),
        ("eq", "!!str 12", "12"),
        ("eq", "null", None),
        ("ne", "~", None),
        ("eq", "TRUE", True),
        ("eq", "99999999999999999999999", 99999999999999999999999),
        ("gte", "2026-01-31", "2026-01-31"),
        ("contains", "1.10", "1.10"),
        ("matches", r"^\p{Lu}[[:alpha:]]+$", r"^\p{Lu}[[:alpha:]]+$"),
    ],
)
def test_scalars_follow_yaml_1_2(op, written, value):
    spec, _ = parse(f"{SQL}  compare:\n    op: {op}\n    value: {written}\n")
    assert repr(spec.determiner.probes[0].compare[0].value) == repr(value)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (SQL + "  compare: {op: gtee, value: 1}", 5, "Did you mean `gte`?"),
        (SQL + "  compare: {op: matches, value: '('}", 5, "Invalid regex"),
        (SQL + "  compare: {op: matches, value: '[[:nope:]]'}", 5, "Invalid regex"),
        (SQL + "  compare: {op: matches, value: '(?a)(?u)x'}", 5, "Invalid regex"),
        (SQL + "  compare: {op: matches, value: 'a{100000000}'}", 5, "Compare length()"),
        (SQL + "  compare: {op: gte, value: 20,000}", 5, "a comma ends the value"),
        (SQL + "  compare:\n    op: gte\n    value: 20,000", 7, "compared as text"),
        (SQL + "  compare: {op: gte, value: 20_000}", 5, "compared as text"),
        (SQL + "  compare: {op: ne, value: .nan}", 5, "not a finite number"),
        (SQL + "  compare: {op: gt, value: null}", 5, "use eq or ne"),
        (SQL + "  compare: {op: eq, value: }", 5, "has no `value`"),
        (SQL + "  compare: {op: eq, value: [1]}", 5, "not a list"),
        (SQL + "  compare: {op: contains, value: ''}", 5, "no text to look for"),
        (SQL + "  compare: {op: eq_col, value: 0}", 5, "with itself"),
        (SQL + "  compare: {op: eq_col, value: b}", 5, "not a column index"),
        (SQL + "  compare: {op: eq, value: 1, each_row: true}", 5, "Unknown key `each_row`"),
        (SQL + "  compare: []", 5, "is empty"),
        (SQL + "  compare:", 5, "is empty"),
        (SQL + "  compare: gte 1", 5, "{op: gte, value: 100}"),
        (SQL + "probe: [{query: q, compare: no-rows}]", 5, "Unknown key `probe`. Move it"),
        (SQL + "  compare: {op: eq, value: 1}\neach-row: true", 6, "Unknown key `each-row`. Move it"),
        (SQL + "  compare: {op: ne, value: \u201cfailed\u201d}", 5, "curly quotes"),
        (HEAD + "  kind: bash\n  comand: c\n  probe: [{command: d}]", 4, "Did you mean `command`?"),
        (SQL + "  probes: []", 5, "Did you mean `probe`?"),
        (SQL + "  probe: [{query: q}]", 5, "asserts nothing"),
        (SQL + "  probe: [{command: c, compare: no-rows}]", 5, "mixes"),
        (SQL + "  command: c", 5, "A sql determiner has no `command`"),
        (SQL + "  query: SELECT 2", 5, "already on line 4"),
        (SQL + "  Query: SELECT 2", 5, "already on line 4"),
        (SQL + "routine_eligible: maybe", 5, "true or false"),
        (SQL + "\texpect: x", 5, "not tabs"),
        (SQL + "  expect: 'open\n\nwhy: x\n", 5, "Close the quote"),
        (SQL + "why:\xa0x\nowner: y", 5, "U+00A0"),
        (SQL + "why:\xa0x\n\n# Who to ask.\nowner: y", 5, "U+00A0"),
        (f"```yaml\n{SQL}```", 1, "Markdown"),
        (SQL + "  expect: a: b", 5, "quote a value"),
        (SQL + '  expect: "\\d"', 5, "single quotes"),
        (SQL + "  expect: \x07", 5, "control character"),
        (SQL + "---\nid: other", 6, "second YAML document"),
        (SQL + "plan: &a [*a]", 5, "no complete anchor"),
        (SQL.replace("check", "other"), 1, "rename the file to other.yaml"),
        (SQL.replace("check", "Check"), 1, "lower case"),
        (HEAD + "  kind: bash\n  command: ! grep -q x log", 4, "as a tag"),
        (HEAD + "  kind: bash", 2, "nothing to run"),
        ("id: check", 1, "has no `success_determiner`"),
        ("- id: check", 1, "must be a mapping"),
        pytest.param(SQL + "plan: " + "[" * 100_000, 5, "100 levels", id="deep"),
        pytest.param(
            SQL + "plan: [&a0 x, " + "".join(f"&a{n + 1} [*a{n}], " for n in range(200)) + "]",
            5,
            "100 levels",
            id="deep-by-aliases",
        ),
        pytest.param(
            SQL + "plan: [&a0 x, " + "".join(f"&a{n + 1} [*a{n}, *a{n}], " for n in range(60)) + "]",
            5,
            "500,000 values",
            id="wide-by-aliases",
        ),
    ],
)
def test_one_mistake_gives_one_problem_with_its_line_and_cure(text, line, words):
    with pytest.raises(InputError) as caught:
        parse(text)
    (problem,) = caught.value.problems
    assert problem.location.line == line
    assert words in str(problem)


def test_mistakes_of_every_layer_come_at_once_in_line_order():
    probes = "  probe:\n  - {query: q, compare: {op: matches, value: '['}}\n  - {query: q, compare: {op: x, value: 1}}"
    with pytest.raises(InputError) as caught:
        parse(f"{SQL.replace('check', 'other')}{probes}\nid: again")
    assert [problem.location.line for problem in caught.value.problems] == [1, 6, 7, 8]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (SQL.replace("SELECT 1", "SELECT\xa01"), 4, "U+00A0"),
        (SQL.replace("SELECT 1", "SELECT doc #>> '{a}' FROM t"), 4, "cut short"),
        (SQL.replace("SELECT 1", "SELECT a = 'issue #1' FROM t"), 4, "cut short"),
        (SQL + "  compare: {op: lte, value: 5%}", 5, "any number is red"),
        (SQL + "  compare: {op: ne, value: '{{ limit }}'}", 5, "`{{ limit }}`"),
        (SQL.replace("1", "'{{ macros.ds_add(ds, -1) }}'"), 4, "Nothing fills in"),
        (SQL.replace("1", "1 WHERE $__timeFilter(at)"), 4, "`$__timeFilter`"),
        (SQL.replace("1", "'${DAY}', '$host', '%(day)s'"), 4, "`${DAY}`, `$host`, `%(day)s`"),
        (SQL + "titel: x", 5, "Did you mean `title`?"),
        (SQL + "  notes: x", 5, "Unknown key `notes`"),
        (SQL + "seed: x", 5, "Unknown key `seed`"),
        (HEAD + "  kind: sql\n  query: >\n    SELECT 1 FROM t -- all\n    WHERE a\n", 5, "hides the line below"),
    ],
)
def test_what_is_only_suspect_is_a_warning(text, line, words):
    (warning,) = parse(text)[1]
    assert (warning.warning, warning.location.line, words in str(warning)) == (True, line, True)


@pytest.mark.parametrize(
    "query", ["|\n    SELECT 1 -- a\n    FROM t", ">\n    SELECT '--'\n    FROM t -- a", "SELECT 'a'  # it's one"]
)
def test_a_comment_that_hides_nothing_is_no_warning(query):
    assert parse(f"{HEAD}  kind: sql\n  query: {query}\n")[1] == ()


@pytest.mark.parametrize("sql", ["'{{1,2},{3,4}}'", "a LIKE '%{{ name }}%'", "a ->> '$.b'", "1 -- {{ ds }}", "$a$x$a$"])
def test_what_only_resembles_a_template_is_no_warning(sql):
    assert parse(SQL.replace("1", sql))[1] == ()
