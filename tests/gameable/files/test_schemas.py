"""The shipped schemas, and the loaders on files drawn from them."""

import json
import re
from collections import Counter
from importlib.resources import files
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from gameable._files.specs import parse_spec
from gameable._files.suites import parse_suite
from gameable._model.errors import InputError
from gameable._model.specs import DeterminerKind, Op
from gameable._model.suites import Expect, Mode
from hypothesis_ddl.aspects import Aspect

SCHEMAS = {
    name: json.loads((files("gameable") / "schemas" / f"{name}.schema.json").read_bytes())
    for name in ("spec", "suite", "config")
}
PARSERS = {"spec": parse_spec, "suite": parse_suite}
SAMPLES = {
    "spec": "id: a\nsuccess_determiner:\n  kind: sql\n  query: >\n    q -- c\n    r\n  compare: {op: eq, value: 1}\n"
    "  probe:\n  - &p {query: q, compare: [{op: matches, value: 'a'}]}\n  - {<<: *p, each_row: true}\n",
    "suite": "seed: [s]\nguards:\n- t\n- {object: t, aspects: [sync], tolerance: 1%}\n"
    "mutations:\n- id: a\n  apply: |\n    x\n  expect: pass\n  covers: [b]\n",
}

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def outcome_of(name, text):
    """What was loaded, or None, and the problems. Raises on anything but a value or an InputError."""
    try:
        return PARSERS[name](text, Path("a.yaml"))
    except InputError as error:
        return None, error.problems


def assert_loads_or_is_explained(name, text):
    """Gives whether it loaded."""
    loaded, problems = outcome_of(name, text)
    assert loaded is not None or problems
    for problem in problems:
        assert 1 <= problem.location.line <= len(text.splitlines()) + 1
    return loaded is not None


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_each_schema_is_valid_and_describes_every_key(schema):
    assert jsonschema_rs.meta.is_valid(schema)
    for part in (schema, *schema.get("definitions", {}).values()):
        assert all({"description", "$ref"} & set(key) for key in (part, *part.get("properties", {}).values()))
    assert schema["properties"]


def test_the_schemas_choices_are_the_models():
    spec, suite = SCHEMAS["spec"]["definitions"], SCHEMAS["suite"]["definitions"]
    assert spec["op"]["enum"] == list(Op)
    assert spec["determiner"]["properties"]["kind"]["enum"] == list(DeterminerKind)
    assert suite["guard"]["properties"]["aspects"]["items"]["enum"] == list(Aspect)
    assert suite["mutation"]["properties"]["expect"]["enum"] == list(Expect)
    assert suite["mutation"]["properties"]["mode"]["enum"] == list(Mode)


@pytest.mark.parametrize("name", PARSERS)
def test_a_file_drawn_from_the_schema_loads_or_gets_located_problems(name):
    stray = outcome_of(name, SAMPLES[name] + "colour: red\n")[1]
    assert any("Unknown key" in problem.message for problem in stray)

    @settings(seeded, max_examples=25)
    @given(from_schema(SCHEMAS[name]), st.booleans())
    def check(data, flow):
        text = yaml.safe_dump(data, default_flow_style=flow)
        assert_loads_or_is_explained(name, text)
        assert [problem for problem in outcome_of(name, text)[1] if "Unknown key" in problem.message] == []

    check()


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file_loads_or_gets_located_problems(name):
    outcomes = Counter()

    @settings(seeded, max_examples=300)
    @given(st.integers(0, 200), st.integers(0, 8), st.text("\n\t -:,[]{}&*!|>'\"#?~1.e\x85é", max_size=4))
    def check(at, cut, junk):
        outcomes[assert_loads_or_is_explained(name, SAMPLES[name][:at] + junk + SAMPLES[name][at + cut :])] += 1

    check()
    assert min(outcomes[True], outcomes[False]) >= 20


@pytest.mark.parametrize(("name", "page"), [("spec", "specs"), ("suite", "suites"), ("config", "configuration")])
def test_the_manual_names_every_key_and_its_example_is_clean(name, page):
    text = (Path(__file__).parents[3] / "docs" / f"{page}.md").read_text("utf-8")
    rules = (Path(__file__).parents[3] / "docs/rules.md").read_text("utf-8")
    schema = SCHEMAS[name]
    parts = [schema, *schema.get("definitions", {}).values(), *schema["properties"].values()]
    keys = {key for part in parts for key in part.get("properties", ())}
    assert [key for key in keys if not re.search(rf"`\[?{key}\]?`|\b{key}:", text + rules)] == []
    examples = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    assert keys
    assert examples or name == "config"
    for example in examples:
        assert PARSERS[name](example, Path("orders.yaml"))[1] == ()
