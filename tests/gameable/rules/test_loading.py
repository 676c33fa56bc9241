"""Whatever YAML stands in a rule, the loader gives a rule with SQL, or its own error with a line."""

from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._files.specs import parse_spec
from gameable._model.errors import InputError
from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.rules import KINDS

LINK = {"columns": "[a]", "other": "u", "keys": "[id]"}
BATCHES = {"clock": "at", "every": "1d"}
VALID = {
    "agrees": {**LINK, "holds": "this.b = other.b"},
    "arrives": {"clock": "at", "within": "1d"},
    "batch-size": {**BATCHES, "at_least": "33%"},
    "declared": {"columns": "[a TEXT]"},
    "each-group": {"holds": "sum(a) = 0"},
    "each-row": {"holds": "a > 0"},
    "found-in": LINK,
    "in-order": {"order": "at", "never_falls": "a"},
    "no-gaps": BATCHES,
    "not-null": {"columns": "[a]"},
    "row-count": {"at_least": "5"},
    "series": {"steady": "[a]", "clock": "at", "last": "7d"},
    "total": {"column": "a", "equals": "count(*)", "other": "u", "by": "[id]", "keys": "[t_id]"},
    "unique": {"columns": "[a]"},
    "usual-values": {**BATCHES, "column": "a", "scale": "3"},
    "values": {"columns": "[a]", "are": "json"},
}
# As YAML text, because a dump of Python's values would never spell most of these.
SCALARS = [
    *("~", "true", "-1", "0", "7", "0.5", "1e300", "1.0e+99", ".inf", ".nan", "0o17", "1:30"),
    *("''", "' '", "x", "'.'", "'\"'", "''''", "'a -- b'", r'"\0"', r'"\ud800"', r'"a\nb"', "٣", "'{}'"),
    *("5%", "'5\t%'", "100%", "0d", "999999d", "load", "seconds", "case", "2026-01-31", "2026-02-30", "0001-01-01"),
    *("2026-01-31 10:00:00", "!!binary eA==", "!!set {a}", "!!float x", "!x y", "&a [*a]", "*nowhere", "[]", "{}"),
]
NESTED = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(inner, inner, max_size=2).map(lambda keys: mapping(keys))
    ),
    max_leaves=5,
)


def mapping(keys):
    return "{" + ", ".join(f"? {key} : {value}" for key, value in keys.items()) + "}"


def valid(kind):
    return {"rule": kind, "table": "t", **VALID[kind]}


def keys_of(kind):
    return ["rule", "label", *(field.name for field in fields(KINDS[kind]))]


def load(keys):
    """The rule's SQL in each dialect, as it would be sent; or the line of each problem."""
    text = f"id: a\nsuccess_determiner:\n  kind: sql\n  probe:\n    - {mapping(keys)}\n"
    try:
        spec, _ = parse_spec(text, Path("a.yaml"))
    except InputError as error:
        return [problem.location.line for problem in error.problems]
    return [spec.in_dialect(dialect).determiner.probes[0].query.encode() for dialect in DIALECTS]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_loads_and_survives_every_scalar_under_each_key(kind):
    assert all(b"SELECT" in sql for sql in load(valid(kind)))
    for key in keys_of(kind):
        for value in (*SCALARS, "0x" + "f" * 4000):
            outcomes = load({**valid(kind), key: value})
            assert outcomes, (key, value[:40])
            assert all(outcomes), (key, value[:40])


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.sampled_from(sorted(KINDS)), st.data())
def test_nested_values_and_odd_keys_give_a_rule_or_an_error_with_its_line(kind, data):
    odd = data.draw(st.dictionaries(st.sampled_from(keys_of(kind)) | NESTED, NESTED, min_size=1, max_size=3))
    outcomes = load(valid(kind) | odd)
    assert outcomes
    assert all(outcomes)
