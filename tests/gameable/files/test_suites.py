from dataclasses import replace
from pathlib import Path

import pytest

from gameable._files.suites import parse_suite
from gameable._model.errors import InputError
from gameable._model.suites import Expect, Guard, Mode, Mutation
from hypothesis_ddl.aspects import Aspect


def parse(text):
    return parse_suite(text, Path("check.yaml"))[0]


def test_every_key_is_read():
    suite = parse("""\
seed:
  - one
  - |
    two
guards: [t, {object: t.a, aspects: [Presence], tolerance: 0%}]
mutations:
  - &first {id: 1, description: d, apply: x, expect: FAIL, mode: remote_only}
  - {<<: *first, id: gap, expect: pass, gap: g, covers: [f], mode: local}
  - {id: life, apply: x, expect: pass, harmless: true}
  - {id: hand, expect: fail, mode: manual}
""")
    assert [(script.sql, script.location.line) for script in suite.seed] == [("one", 2), ("two\n", 4)]
    assert [replace(guard, location=None) for guard in suite.guards] == [
        Guard("t"),
        Guard("t.a", (Aspect.PRESENCE,), 0),
    ]
    assert [mutation.location.line for mutation in suite.mutations] == [7, 8, 9, 10]
    assert [replace(mutation, location=None) for mutation in suite.mutations] == [
        Mutation("1", "x", description="d", mode=Mode.REMOTE_ONLY),
        Mutation("gap", "x", Expect.PASS, "d", "g", ("f",)),
        Mutation("life", "x", Expect.PASS, harmless=True),
        Mutation("hand", "", mode=Mode.MANUAL),
    ]


@pytest.mark.parametrize("text", ["", "# Nothing yet.", "guards: [t]", "mutations:", "mutations: []"])
def test_a_suite_needs_no_mutations(text):
    assert parse(text).mutations == ()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("mutations:\n- id: a\n  apply: x\n  expect: fial", 4, "Did you mean `fail`?"),
        ("mutations:\n- id: a\n  apply: x\n  expcet: fail", 4, "Did you mean `expect`?"),
        ("mutations:\n- {id: a, apply: x}", 2, "has no `expect`"),
        ("mutations:\n- {id: a, expect: fail}", 2, "has no SQL"),
        ("mutations:\n- {id: a, apply: [x], expect: fail}", 2, "must be text"),
        ("mutations:\n- {id: a, apply: UPDATE t SET a = 1, b = 2, expect: fail}", 2, "a comma ends the value"),
        ("mutations:\n- {id: a, apply: x, expect: fail, harmless: true}", 2, "Make it `expect: pass`"),
        ("mutations:\n- {id: a, apply: x, expect: pass, harmless: true, gap: g}", 2, "cannot be a gap"),
        ("mutations:\n- {id: a, apply: x, expect: fail}\n- {id: a, apply: y, expect: fail}", 3, "already on line 2"),
        ("mutation: []", 1, "Did you mean `mutations`?"),
        ("- {id: a, apply: x, expect: fail}", 1, "under the key `mutations`"),
        ("guards:\n- {object: t, aspects: [presense]}", 2, "Did you mean `presence`?"),
        ("guards:\n- {object: t, tolerance: 0.2}", 2, "like 20%"),
    ],
)
def test_one_mistake_gives_one_problem_with_its_line_and_cure(text, line, words):
    with pytest.raises(InputError) as caught:
        parse(text)
    assert [(problem.location.line, words in str(problem)) for problem in caught.value.problems] == [(line, True)]
