"""The operators' SQL on a real server. One of PostgreSQL's own operators needs one line in CASES."""

from contextlib import suppress
from functools import partial

import pytest

from gameable._engines.base import Mutant, Query, Rows
from gameable._runner import OpenBaseline
from gameable._search import RuleSettings, learner_of
from gameable._search.case import rows_of
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults import controls
from hypothesis_ddl.faults.fault import Step, render
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.rules import merged
from hypothesis_ddl.schema.changes import Inapplicable
from tests.support.clinic import CLINIC
from tests.support.postgres import sandbox_of, server

FIRST_VISIT = "FROM visits WHERE id = 1"
TYPE = "atttypid = '{}'::regtype FROM pg_attribute WHERE attrelid = 'visits'::regclass AND attname = '{}'".format

# The operator, its table and part, and what is true after it and not before.
CASES = [
    (
        "unvalidated-check",
        "visits",
        "fee",
        "NOT convalidated FROM pg_constraint WHERE conname = 'visits_fee_check'",
    ),
    ("unvalidated-key", "patients", "ward", "count(*) FROM pg_constraint WHERE contype = 'f' AND NOT convalidated"),
    ("disabled-trigger", "patients", "tidy", "tgenabled = 'D' FROM pg_trigger WHERE tgname = 'tidy'"),
    ("lagging-sequence", "visits", "id", "last_value < (SELECT max(id) FROM visits) FROM visits_id_seq"),
    ("lost-identity", "visits", "id", "pg_get_serial_sequence('visits', 'id') IS NULL"),
    ("lost-time-zone", "visits", "seen_at", TYPE("timestamp", "seen_at")),
    ("lost-row-security", "patients", "policies", "NOT relrowsecurity FROM pg_class WHERE relname = 'patients'"),
    ("open-policy", "patients", "policies", "count(*) FROM pg_policies WHERE qual = 'true'"),
    ("lost-vector-index", "note_vectors", "nearest_notes", "pg_get_indexdef('nearest_notes'::regclass) ~ 'hnsw.*l2'"),
    ("detached-partition", "lab.samples", "lab.samples_old", "count(*) = 10 FROM lab.samples"),
    ("empty-arrays", "patients", "allergies", "max(cardinality(allergies)) = 0 FROM patients"),
    ("nan-values", "visits", "fee", "min(fee) = 'NaN' FROM visits"),
    ("unknown-labels", "visits", "triage", "max(triage::text) = '???' FROM visits"),
    ("stale-view", "fees", "visits", "sum(visits) * 2 = (SELECT count(*) FROM visits) FROM fees"),
    # A key's action would take the children along.
    ("deleted-parents", "visits", "patient_id", "count(*) = 40 AND (SELECT count(*) FROM patients) = 1 FROM visits"),
    ("orphaned-entries", "note_vectors", "", "count(*) = 40 AND (SELECT count(*) FROM visits) = 1 FROM note_vectors"),
    ("emptied", "wards", "", "count(ward) = 20 AND NOT EXISTS (SELECT FROM wards) FROM patients"),
    # A trigger would write the value again.
    ("stale-times", "patients", "touched_at", "max(touched_at) < now() - interval '9 years' FROM patients"),
    ("recased-duplicates", "patients", "email", "count(*) FILTER (WHERE email = upper(email)) = 20 FROM patients"),
    # The type has limits, or is not text.
    ("high-values", "wards", "beds", "min(beds) = 32767 FROM wards"),
    ("high-values", "visits", "fee", "min(fee) = 999 FROM visits"),
    ("unknown-values", "patients", "chart", "bool_and(jsonb_typeof(chart) = 'string') FROM patients"),
    ("repeated-rows", "patients", "", "count(DISTINCT id) = 40 FROM patients"),
    ("repeated-value", "visits", "id", "count(DISTINCT id) = 1 FROM visits"),
    ("zero-vectors", "note_vectors", "h", "max(l2_norm(h)) = 0 FROM note_vectors"),
    ("wrong-vector-type", "note_vectors", "h", "pg_typeof(h) = 'vector'::regtype FROM note_vectors"),
    (
        "stale-times",
        "visits",
        "synced_at",
        rf"synced_at ~ '^[\d-]+T[\d:]+Z$' AND seen_at - synced_at::date > '9 years' {FIRST_VISIT}",
    ),
    ("future-times", "visits", "billed_at", f"to_timestamp(billed_at) > now() + interval '300 days' {FIRST_VISIT}"),
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    server().need_pgvector()
    with sandbox_of(tmp_path_factory.mktemp("clinic"), CLINIC) as opened:
        yield opened


@pytest.fixture(scope="module")
def survey(sandbox):
    return survey_of(sandbox)


def survey_of(sandbox):
    schema, ask = sandbox.schema(), partial(rows_of, OpenBaseline(sandbox))
    hints = Hints(read=frozenset({("visits", "id"), ("visits", "triage")}))
    tables = {table.name: profiling.measure(schema, table, ask) for table in schema.tables}
    return Survey(
        schema, relations.relate(schema, tables, relations.derivations(schema, hints, ask), hints, ask), hints
    )


def step_of(survey, name, table, part):
    fault = next(fault for fault in OPERATORS[name].faults(survey.site(table)) if fault.part == part)
    return Step.of(fault, survey.named_extents(fault)[0])


def cell(sandbox, sql, query):
    mutant = sandbox.attempt(sql, [Query(query)])
    assert isinstance(mutant, Mutant), mutant
    return mutant.replies[0].rows[0][0]


@pytest.mark.parametrize(("name", "table", "part", "tell"), CASES, ids=["-".join(case[:3]) for case in CASES])
def test_the_operator_does_what_it_says(sandbox, survey, name, table, part, tell):
    sql = render(survey.schema, [step_of(survey, name, table, part)])
    if name == "repeated-rows":
        sql = f"ALTER TABLE patients DROP CONSTRAINT patients_email_key; {sql}"
    assert not cell(sandbox, "", f"SELECT {tell}")
    assert cell(sandbox, sql, f"SELECT {tell}")


def test_every_operator_of_its_own_has_a_case():
    own = {name for name, operator in OPERATORS.items() if operator.dialect == "postgresql"}
    assert own <= {case[0] for case in CASES}


def test_only_a_rule_that_can_be_dropped_refuses_a_change_of_rows(sandbox, survey):
    sites = [survey.site(table.name) for table in survey.schema.tables if not table.partition_of]
    faults = [fault for site in sites for each in OPERATORS.values() for fault in each.faults(site) if fault.edit]
    refused = {}
    for fault in faults:
        try:
            sql = render(survey.schema, [Step.of(fault, survey.named_extents(fault)[0])])
        except Inapplicable:
            continue
        outcome = sandbox.attempt(sql, [])
        if not isinstance(outcome, Mutant) and outcome.obstacle in (None, "type"):
            refused[sql] = outcome.reason
    assert len(faults) > 150
    assert refused == {}


@pytest.mark.parametrize("table", ["wards", "patients", "visits", "lab.samples", "pings", "staff"])
def test_a_harmless_row_fits_whatever_its_key(sandbox, survey, table):
    """The rows of staff came with their own ids, so its sequence hands out ones that are taken."""
    site = survey.site(table)
    assert cell(sandbox, controls.new_row(site).sql, f"SELECT count(*) FROM {table}") == site.rows + 1


@pytest.mark.parametrize(
    ("name", "table", "part", "more", "damaged"),
    [
        # Half of these are 0 already. An UPDATE moves them all the same.
        ("zero-values", "pings", "millis", "", 10),
        ("flipped-sign", "pings", "millis", "ALTER TABLE pings ALTER millis TYPE bigint;", 10),
        ("stale-view", "fees", "visits", "", 20),
        ("stale-view", "fees", "visits", "REFRESH MATERIALIZED VIEW fees;", 0),
    ],
)
def test_the_evidence_counts_only_what_is_wrong(sandbox, survey, name, table, part, more, damaged):
    step = step_of(survey, name, table, part)
    edit = step.fault.edit
    sql = f"CREATE TABLE was AS {edit.evidence}; {render(survey.schema, [step])} {more}"
    old, new = "TABLE was", f"({edit.evidence})"
    difference = f"{new} EXCEPT {old}" if edit.grows else f"{old} EXCEPT {new}"
    assert cell(sandbox, sql, f"SELECT count(*) FROM ({difference}) d") == damaged


def rules_of(sandbox, *names, rows=False):
    """The queries of what is declared of these tables and views, or with `rows` of what their rows might obey."""
    learner = learner_of(OpenBaseline(sandbox), RuleSettings(2000))
    learned = (
        each for name in names for each in (learner.candidates(name, Hints()) if rows else learner.declared(name))
    )
    return {each.rule: Query(each.rule.sql(dialect_named("postgresql"))) for each in learned}


def names_of(survey):
    return (*(table.name for table in survey.schema.tables), "fees")


def is_red(sandbox, sql, queries):
    return any(isinstance(reply, Rows) and reply.rows for reply in sandbox.attempt(sql, list(queries)).replies)


def test_the_server_takes_the_sql_of_every_rule(sandbox, survey):
    queries = list(rules_of(sandbox, *names_of(survey), rows=True).values())
    replies = dict(zip(queries, sandbox.ask(queries), strict=True))
    assert len(queries) > 50
    assert {query.sql: reply for query, reply in replies.items() if not isinstance(reply, Rows)} == {}


def test_every_fault_of_the_schema_turns_a_declared_rule_red(sandbox, survey):
    missed, tried = [], 0
    for name in names_of(survey):
        queries = [Query(rule.sql(dialect_named("postgresql"))) for rule in merged(rules_of(sandbox, name))]
        faults = (fault for operator in OPERATORS.values() for fault in operator.faults(survey.site(name)))
        for fault in (each for each in faults if not each.edit and each.operator != "lagging-sequence"):
            with suppress(Inapplicable):
                mutant = sandbox.attempt(render(survey.schema, [Step.of(fault)]), queries)
                if isinstance(mutant, Mutant):
                    tried += 1
                    if not any(isinstance(reply, Rows) and reply.rows for reply in mutant.replies):
                        missed.append((fault.operator, fault.table, fault.part))
    assert tried > 100
    assert missed == []


def test_the_indexes_and_triggers_of_views_have_faults_and_rules(tmp_path):
    schema = """
        CREATE TABLE staff AS SELECT 1 AS id;
        CREATE MATERIALIZED VIEW ids AS TABLE staff;
        CREATE UNIQUE INDEX once ON ids (id);
        CREATE VIEW front AS TABLE staff;
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER pass INSTEAD OF INSERT ON front FOR EACH ROW EXECUTE FUNCTION pass();
    """
    with sandbox_of(tmp_path, schema) as sandbox:
        survey = survey_of(sandbox)
        for name, view, part in (("dropped-index", "ids", "once"), ("emptied-trigger", "front", "pass")):
            sql, queries = render(survey.schema, [step_of(survey, name, view, part)]), rules_of(sandbox, view).values()
            assert [is_red(sandbox, each, queries) for each in ("", sql)] == [False, True]


@pytest.mark.parametrize(
    ("column", "ids", "rewound"),
    [
        ("int GENERATED BY DEFAULT AS IDENTITY (START 1000)", "1, 5", 1),
        ("int GENERATED BY DEFAULT AS IDENTITY (MINVALUE 1000)", "1000, 1005", 1000),
        ("int GENERATED BY DEFAULT AS IDENTITY (MAXVALUE 3000 CYCLE)", "1, 5", None),
        ("serial", "-5, -1", None),
        ("text DEFAULT nextval('other')", "1, 5", None),
    ],
)
def test_a_sequence_is_rewound_only_to_where_it_is_behind(tmp_path, column, ids, rewound):
    schema = f"""
        CREATE SEQUENCE other; CREATE TABLE t (id {column}); INSERT INTO t SELECT generate_series({ids});
        SELECT setval(seqrelid, 2000) FROM pg_sequence;
    """
    with sandbox_of(tmp_path, schema) as sandbox:
        survey = survey_of(sandbox)
        scripts = [render(survey.schema, [Step.of(f)]) for f in OPERATORS["lagging-sequence"].faults(survey.site("t"))]
        assert [cell(sandbox, sql, "SELECT last_value FROM t_id_seq") for sql in scripts] == [rewound] * bool(rewound)


@pytest.mark.parametrize(
    ("policy", "offered"),
    [
        ("USING (true)", False),
        ("USING (true) WITH CHECK (true)", False),
        ("USING (true) WITH CHECK (id > 0)", True),
        ("FOR SELECT USING (true)", True),
        ("AS RESTRICTIVE USING (true)", True),
        ("USING (id > 0)", True),
    ],
)
def test_a_policy_is_opened_only_where_none_permits_everything(tmp_path, policy, offered):
    ddl = f"CREATE TABLE t (id int); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t {policy};"
    with sandbox_of(tmp_path, ddl) as sandbox:
        assert bool(list(OPERATORS["open-policy"].faults(survey_of(sandbox).site("t")))) is offered


def test_a_sequence_that_is_behind_already_is_not_rewound(survey):
    assert list(OPERATORS["lagging-sequence"].faults(survey.site("staff"))) == []


@pytest.mark.parametrize(
    ("sql", "stale"),
    [
        ("UPDATE visits SET fee = fee + 1 WHERE id <= 4", 0),
        ("UPDATE visits SET fee = fee + 1 WHERE id <= 5", 1),
        ("DELETE FROM visits", 1),
        ("UPDATE visits SET fee = fee + 1; REFRESH MATERIALIZED VIEW fees", 0),
        (
            "DROP MATERIALIZED VIEW fees; CREATE MATERIALIZED VIEW fees AS "
            "SELECT patient_id, max(fee), count(*) AS visits, sum(fee) AS total FROM visits GROUP BY 1",
            0,
        ),
    ],
)
def test_a_view_may_lag_by_a_fifth_and_gain_a_column(sandbox, survey, sql, stale):
    queries = [query for rule, query in rules_of(sandbox, "fees", rows=True).items() if rule.kind == "each-group"]
    assert is_red(sandbox, sql, queries) == stale


@pytest.mark.parametrize(
    "migration",
    [
        'ALTER TABLE wards ALTER beds TYPE integer, ALTER "Name" TYPE text',
        "ALTER TABLE staff ALTER id TYPE bigint; ALTER TABLE patients ALTER form TYPE jsonb",
        "DROP INDEX visits_by_patient; "
        "CREATE INDEX ON visits (patient_id, seen_at) INCLUDE (fee) WHERE triage <> 'void'",
        # Its name is now spelled as for a login with another search path.
        "ALTER TYPE triage SET SCHEMA lab",
    ],
)
def test_an_ordinary_migration_turns_no_rule_of_the_schema_red(sandbox, survey, migration):
    queries = list(rules_of(sandbox, *names_of(survey)).values())
    replies = zip(queries, sandbox.attempt(migration, queries).replies, strict=True)
    assert {query.sql: reply for query, reply in replies if reply != Rows([])} == {}
