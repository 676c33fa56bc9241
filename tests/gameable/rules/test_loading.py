from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gameable._files.specs import parse_spec
from gameable._model.errors import InputError
from hypothesis_ddl.rules import KINDS

NEEDED = {
    "table": "t",
    "columns": ["a"],
    "column": "a",
    "clock": "at",
    "every": "1d",
    "within": "1d",
    "at_least": 5,
    "holds": "a > 0",
    "order": "a",
    "other": "u",
    "keys": ["id"],
    "equals": "count(*)",
}
JUNK = st.sampled_from(
    [None, True, -1, 0, 1e300, "", "x", "5%", "0d", "load", "\0", "'", [], ["a", "a"], [1], {"a": 1}]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(sorted(KINDS)), st.data())
def test_any_keys_give_a_rule_with_sql_or_an_error_with_its_line(kind, data):
    names = list(KINDS[kind].__dataclass_fields__.keys() - {"kind", "parts"})
    keys = {name: value for name, value in NEEDED.items() if name in names}
    keys |= data.draw(st.dictionaries(st.sampled_from(sorted(names)), JUNK, max_size=2))
    text = yaml.safe_dump({"id": "a", "success_determiner": {"kind": "sql", "probe": [{"rule": kind, **keys}]}})
    try:
        spec, _ = parse_spec(text, Path("a.yaml"))
        outcomes = [spec.in_dialect(each).determiner.probes[0].query for each in ("sqlite", "postgresql", "duckdb")]
    except InputError as error:
        outcomes = [problem.location.line for problem in error.problems]
    assert all(outcomes)
