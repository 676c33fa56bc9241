from dataclasses import replace

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gameable._files.checks import parse_check
from gameable._files.editing import (
    add_mutations,
    add_rules,
    commit,
    merge_witnesses,
    new_spec,
    remove_mutations,
    replace_check,
)
from gameable._files.specs import parse_spec
from gameable._files.suites import parse_suite
from gameable._files.text import read_text
from gameable._model.errors import GameableError, InputError
from gameable._model.results import Cure
from gameable._model.specs import rule_probe
from gameable._model.suites import Expect, Mutation
from hypothesis_ddl.rules import NotNull

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

NEW = Mutation("new", "DELETE FROM t;\nDELETE FROM u;", description="Both are gone.")
A, B = "{id: a, apply: x, expect: fail}", "{id: b, apply: y, expect: fail}"
SUITES = {
    "empty": "",
    "comments": "# c1 é😀",
    "marker": "---\n# c1\n",
    "ended": f"---\nmutations:\n- {A}\n...\n",
    "null": "mutations:  # c1\n",
    "tilde": "mutations: ~ # c1\nseed: s\n",
    "brackets": "mutations: []  # c1\n",
    "open-brackets": "mutations: [ # c1\n  ]\nseed: s\n",
    "seed-only": "seed: |\n  s\n\n# c1\n",
    "indentless": f"# c1 😀\nmutations:\n- id: a # c2\n  apply: x\n  expect: fail\n\n# c3\n- {B}\nseed: s\n",
    "block-last": "mutations:\n  -  id: a\n     expect: fail\n     apply: |  # c1\n       x # sql\n\nseed: s\n",
    "no-newline": "mutations:\n  - id: a\n    expect: fail\n    apply: x",
    "deep-comment": f"mutations:\n  - {A}\n              # c1\n  - {B}\n            # c2\nseed: s\n",
    "dash-alone": "mutations:\n  -\n    # c1\n    id: a\n    apply: x\n    expect: fail\n",
    "indented": f"  seed: s\n  mutations:\n    - {A}\n",
    "flow": f"mutations: [{A}, {B}]\n",
    "flow-lines": f"mutations: [\n  {A}, # c1\n  {B}  # c2\n]\n",
    "flow-trailing-comma": f"mutations: [\n  {A},\n  {B},\n]\n",
    "flow-comment-inside": "mutations: [{id: a, # c1\n  apply: x, expect: fail}]\n",
    "flow-root": "{seed: s}",
    "flow-root-empty": "{}",
    "flow-root-null": "{mutations: , seed: s}",
    "json": '{\n  "mutations": [\n    {\n      "id": "a",\n      "apply": "x",\n      "expect": "fail"\n    }\n  ]\n}',
    "json-empty": '{\n  "mutations": []\n}',
    "upper-case": f"Mutations:\n  - {A}\n",
    "merge": f"mutations:\n  - &b {B}\n  - <<: *b\n    id: a\n",
}
layouts = pytest.mark.parametrize("text", SUITES.values(), ids=SUITES)
endings = pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "check.yaml"


def saved(edit):
    commit([edit])
    return [replace(m, location=None) for m in parse_suite(read_text(edit.path), edit.path)[0].mutations]


def keeps_comments_and_endings(edit, newline):
    assert all(comment in edit.after for comment in ("# c1", "# c2", "# c3") if comment in edit.before)
    assert newline not in edit.before or not {"\r", "\n"} & set(edit.after.replace(newline, ""))


@layouts
@endings
def test_a_mutation_is_appended_in_any_layout(path, text, newline):
    path.write_text(text, "utf-8", newline=newline)
    old = saved(add_mutations(path, []))
    edit = add_mutations(path, [NEW, replace(NEW, id="newer")])
    assert saved(edit) == [*old, NEW, replace(NEW, id="newer")]
    assert yaml.safe_load(edit.after.lower())["mutations"][-1]["apply"] == NEW.apply.lower()
    keeps_comments_and_endings(edit, newline)


@layouts
@endings
@pytest.mark.parametrize("ids", ["a", "ab"])
def test_mutations_are_removed_in_any_layout(path, text, newline, ids):
    path.write_text(text, "utf-8", newline=newline)
    old = saved(add_mutations(path, []))
    edit = remove_mutations(path, list(ids))
    assert saved(edit) == [mutation for mutation in old if mutation.id not in ids]
    keeps_comments_and_endings(edit, newline)


@layouts
@endings
def test_a_witness_is_replaced_in_place_and_a_second_merge_changes_no_byte(path, text, newline):
    path.write_text(text, "utf-8", newline=newline)
    old = [mutation.id for mutation in saved(add_mutations(path, []))]
    put = [NEW, replace(NEW, id="a", covers=("a", "z"))]
    edit = merge_witnesses(path, put, ["gone", "a"])
    found = saved(edit)
    assert [mutation.id for mutation in found] == list(dict.fromkeys([*old, "new", "a"]))
    assert all(mutation in found for mutation in put)
    keeps_comments_and_endings(edit, newline)
    assert not merge_witnesses(path, put, []).changed


@pytest.mark.parametrize("name", ["comments", "null", "seed-only", "no-newline", "dash-alone", "indented"])
def test_the_old_text_stays_a_prefix_where_mutations_is_last(path, name):
    path.write_text(SUITES[name] + "\n\n# The end.", "utf-8")
    edit = add_mutations(path, [NEW])
    assert edit.after.startswith(edit.before)


def test_new_entries_follow_the_files_indentation_and_spacing(path):
    text = f"mutations:\n    -   {A}\n\n    -   {B}\n"
    path.write_text(text)
    assert add_mutations(path, [Mutation("c", "x;\ny;\n", covers=("c",))]).after == (
        f"{text}\n    -   id: c\n        apply: |\n            x;\n            y;\n        expect: fail\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_the_encoding_and_its_mark_are_kept(path, encoding):
    before = f"# é😀\nmutations:\n  - {A}\n".encode(encoding)
    path.write_bytes(before)
    assert saved(add_mutations(path, [NEW]))[-1] == NEW
    assert path.read_bytes().startswith(before)


def test_removing_the_last_entry_leaves_a_list(path):
    path.write_text(f"mutations:\n  - {A}\n")
    assert remove_mutations(path, ["a"]).after == "mutations: []\n"


def test_a_new_witness_file_explains_itself_and_none_is_made_for_nothing(path):
    commit([merge_witnesses(path, [], ["a"])])
    assert not path.exists()
    edit = merge_witnesses(path, [NEW], [])
    assert [line[0] for line in edit.after.splitlines()[:3]] == ["#", "#", "m"]
    assert edit.diff().startswith("--- /dev/null\n")
    assert "+  - id: new\n" in edit.diff()


def test_edits_of_one_file_can_be_chained(path):
    path.write_text(f"mutations:\n  - {A}\n")
    gap = Mutation("a", "x", Expect.PASS, gap="Known.", covers=("a",))
    assert saved(add_mutations(remove_mutations(path, ["a"]), [gap])) == [gap]


def test_an_id_is_never_added_twice(path):
    path.write_text(f"mutations:\n  - {A}\n")
    with pytest.raises(InputError, match=r"check.yaml:2: The suite already has `a`"):
        add_mutations(path, [replace(NEW, id="a")])


def test_an_invalid_file_is_not_edited(path):
    path.write_text("mutations: 3\n")
    with pytest.raises(InputError, match="must be a list"):
        add_mutations(path, [NEW])


def test_an_edit_that_would_change_another_entry_is_refused(path):
    path.write_text(SUITES["merge"])
    with pytest.raises(InputError, match="without anchors or aliases"):
        remove_mutations(path, ["b"])


@pytest.mark.parametrize(
    "determiner",
    [
        "\n  kind: sql\n  compare: no-rows\n  query: |\n    SELECT 1\n\n# c1\nwhy: x\n",
        "\n    kind: bash\n    command: x # c1\n    probe:\n    - {command: y}\n    expect: z\n",
        "\n  kind: bash\n  probe: []\n  command: x",
        "\n  kind: bash\n  probe:\n  command: x\n",
        " {kind: bash, command: x} # c1\n",
        " {\n  kind: bash,\n  command: x  # c1\n}\n",
        " {kind: bash, probe: [{command: x}]}\n",
    ],
)
@endings
def test_rules_are_added_in_any_layout_and_a_rule_only_once(path, determiner, newline):
    path.write_text(f"id: check\nsuccess_determiner:{determiner}", newline=newline)
    old = parse_spec(read_text(path), path)[0].determiner
    edit = add_rules(path, [filled("a")])
    commit([edit])
    assert parse_spec(read_text(path), path)[0].determiner == replace(old, probes=(*old.probes, filled("a").probe))
    keeps_comments_and_endings(edit, newline)
    for column in "aba":
        commit([add_rules(path, [filled(column)])])
    assert parse_spec(read_text(path), path)[0].rules == [NotNull(table="t", columns=("a", "b"))]


@pytest.mark.parametrize(
    ("rest", "cure"),
    [
        ("success_determiner: {kind: manual}", "Make it `kind: sql`"),
        ("plan: &p [{command: x}]\nsuccess_determiner:\n  kind: bash\n  probe: *p", "without anchors or aliases"),
    ],
)
def test_rules_are_refused_where_they_cannot_go(path, rest, cure):
    path.write_text(f"id: check\n{rest}\n")
    with pytest.raises(InputError, match=cure):
        add_rules(path, [filled("a")])


def test_a_starter_spec_overwrites_nothing(path):
    path.write_text("mine")
    with pytest.raises(GameableError, match="already exists"):
        commit([new_spec(path, "check", [filled("a")], title="Rows", routine_eligible=True)])
    assert path.read_text() == "mine"


pieces = st.sampled_from([*"\n\n\n \t\r#:-'\"\\|>{[,?!&*%a\x85\u2028\ufeff\xa0\0😀", "no", "012", "1:30", "---", "x"])
texts = (st.lists(pieces, min_size=1).map("".join) | st.text(min_size=1)).filter(lambda t: t.strip("\ufeff").strip())


@seeded
@given(texts, texts, st.sampled_from(["empty", "deep-comment", "block-last", "flow"]), st.sampled_from(["\n", "\r\n"]))
def test_any_text_comes_back_exactly_under_both_yaml_versions(path, apply, gap, layout, newline):
    path.write_text(SUITES[layout], newline=newline)
    mutation = Mutation("new", apply, Expect.PASS, gap=gap)
    edit = add_mutations(path, [mutation])
    assert saved(edit)[-1] == mutation
    assert yaml.safe_load(edit.after)["mutations"][-1] == {"id": "new", "apply": apply, "expect": "pass", "gap": gap}


def test_a_rule_that_a_person_wrote_is_never_joined_with_ours(path):
    path.write_text("id: check\nsuccess_determiner: {kind: sql, probe: [{rule: not-null, table: t, columns: [a]}]}\n")
    for column in "bc":
        commit([add_rules(path, [filled(column)])])
    probes = parse_spec(read_text(path), path)[0].determiner.probes
    assert [(each.rule.columns, each.author) for each in probes] == [(("a",), "person"), (("b", "c"), "gameable")]


@endings
def test_a_sql_file_is_mended_where_its_query_stands(tmp_path, newline):
    path = tmp_path / "late.sql"
    text = "-- Was: SELECT a\n-- FROM t\nSELECT a\nFROM t{}; -- The end.\n"
    path.write_text(text.format(""), newline=newline)
    probe, _ = parse_check(read_text(path), path)
    commit([replace_check(path, probe, f"{probe.query}\nWHERE a")])
    assert path.read_bytes().decode() == text.format("\nWHERE a").replace("\n", newline)


def filled(column):
    return Cure(rule_probe(NotNull(table="t", columns=(column,)), "sqlite"))
