import pytest

from gameable._files.config import load_config
from gameable._files.lint import lint
from gameable._files.project import load_project, suite_path, witness_path
from gameable._model.errors import Exit, InputError

SUITE = "mutations: [{id: wipe, apply: DELETE FROM t, expect: fail}]"


@pytest.fixture
def spec(write):
    def spec(name="a.yaml", more="", query="SELECT 1", compare="compare: no-rows"):
        determiner = f"success_determiner:\n  kind: sql\n  query: {query}\n  db: app.db\n  {compare}\n"
        return write(f"suites/specs/{name}", f"id: {name.partition('.')[0]}\n{determiner}{more}")

    return spec


def test_specs_come_sorted_with_their_files(spec, write, tmp_path):
    spec("a-b.YAML")
    spec("a.yml", "titel: x")
    suite = write("suites/mutations/a.yml", SUITE)
    write("suites/witnesses/a-b.yaml", SUITE)
    for other in ("_template.yaml", ".#a.yaml", "notes.md"):
        write(f"suites/specs/{other}", "[")
    project = load_project(suite.parent)
    found = [(subject.spec.id, bool(subject.suite), bool(subject.witnesses)) for subject in project.subjects]
    assert found == [("a", True, False), ("a-b", False, True)]
    assert project.subjects[0].spec.determiner.db == str(tmp_path / "app.db")
    assert len(project.warnings) == 1
    assert suite_path(project.config, "a") == suite
    assert witness_path(load_config(tmp_path), "a") == tmp_path / "suites/witnesses/a.yaml"


def test_every_broken_file_is_named_but_none_stops_another_id(spec, write, tmp_path):
    spec("orders.yaml")
    spec("twin.yaml")
    spec("twin.yml")
    write("suites/specs/broken.yaml", "[")
    write("suites/mutations/order.yaml", SUITE)
    write("suites/witnesses/zzz.yaml", SUITE)
    with pytest.raises(InputError, match=r"rename this file to orders.yaml") as caught:
        load_project(tmp_path)
    assert [p.location.path.name for p in caught.value.problems] == [
        "broken.yaml",
        "order.yaml",
        "twin.yml",
        "zzz.yaml",
    ]
    assert len(load_project(tmp_path, ["orders", "orders"]).subjects) == 1


def test_an_unknown_id_gets_the_nearest(spec, tmp_path):
    spec("orders.yaml")
    with pytest.raises(InputError, match=r"no spec `ordres`\. Did you mean `orders`"):
        load_project(tmp_path, ["ordres"])


def test_lint_without_a_spec_could_not_verify(tmp_path):
    assert lint(tmp_path, strict=False).exit is Exit.CNV


@pytest.mark.parametrize("name", ["gameable.toml", "suites/mutations/a.yaml"])
def test_lint_reports_an_invalid_file(spec, write, tmp_path, name):
    spec()
    path = write(name, "[")
    report = lint(tmp_path, strict=False)
    assert (report.exit, [problem.location.path for problem in report.problems]) == (Exit.USAGE, [path])


@pytest.mark.parametrize(
    ("options", "suite", "words"),
    [
        ({"more": "titel: x"}, SUITE, "Unknown key"),
        ({"more": "routine_eligible: true", "compare": ""}, SUITE, "no machine assertion"),
        ({"more": "routine_eligible: true"}, None, "can go red"),
        ({"more": "routine_eligible: true"}, SUITE.replace("fail", "pass"), "can go red"),
        ({"more": "routine_eligible: true"}, SUITE.replace("fail", "fail, mode: remote-only"), "can go red"),
        ({"query": "SELECT a FROM t ORDER BY RANDOM ()"}, SUITE, "differ from run to run"),
    ],
)
def test_only_strict_lint_fails_on_a_violation(spec, write, tmp_path, options, suite, words):
    spec(**options)
    if suite:
        write("suites/mutations/a.yaml", suite)
    report = lint(tmp_path, strict=True)
    assert (report.exit, [words in str(problem) for problem in report.problems]) == (Exit.FAILED, [True])
    assert lint(tmp_path, strict=False).exit is Exit.OK


def test_strict_lint_allows_the_clock_and_random_in_strings_and_comments(spec, write, tmp_path):
    spec(more="routine_eligible: true", query="SELECT datetime('now'), 'random()' LIMIT 1 -- random()")
    write("suites/mutations/a.yaml", SUITE)
    report = lint(tmp_path, strict=True)
    assert (report.exit, report.problems) == (Exit.OK, ())


def test_yaml_in_a_subfolder_is_a_warning_unless_it_is_set_aside_or_read(spec, write, tmp_path):
    write("gameable.toml", 'witnesses = "suites/mutations/found"')
    for name in ("specs/team/deep/b.yml", "specs/_old/b.yaml", "specs/pictures/b.png", "mutations/team/a.yaml"):
        write(f"suites/{name}")
    assert lint(tmp_path, strict=False).exit is Exit.CNV
    spec()
    write("suites/mutations/found/a.yaml", SUITE)
    unread = [warning.location.path for warning in load_project(tmp_path).warnings]
    assert unread == [tmp_path / "suites/specs/team", tmp_path / "suites/mutations/team"]
    assert lint(tmp_path, strict=True).exit is Exit.FAILED
