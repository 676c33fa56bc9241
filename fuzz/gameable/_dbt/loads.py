"""The bad loads of a source, from the catalogue of faults, and the learned rules that catch them, as data tests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gameable._dbt.constraints import tables_of
from gameable._dbt.contents import TypedColumn
from gameable._dbt.cures import NewTest, passing
from gameable._dbt.faults import DbtFault, with_distinct_ids
from gameable._dbt.pipeline import DbtNode, NodeKind
from gameable._dbt.study import PipelineStudy
from gameable._engines.base import Mutant, Query, Rows
from gameable._model.results import slug
from gameable._runner import OpenBaseline
from gameable._search import RuleSettings, learner_of, weight_of
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import FixedExtent
from hypothesis_ddl.faults.fault import Fault, Step, render
from hypothesis_ddl.faults.incidents import faults_of, newest_rows
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning import Learned, Learner
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.rules import Declared, EachGroup, NotNull, RowCount, Unique
from hypothesis_ddl.schema.changes import Inapplicable
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema, Table

_LEAST_WEIGHT = 75
"""Rarer faults of the catalogue are left to a health check of the source itself, which `gameable init` writes."""
_LONGEST_SQL = 1000
"""In characters. Nobody would review a longer singular test."""
_ENOUGH_FOR_SHARES = 200
"""In fewer rows, a test that allows a few outliers would see too little."""
_FORMER_KINDS = {"null-values": "null-batch", "repeated-rows": "loaded-twice", "wrong-scale": "scaled-batch"}
"""What release 0.1 called these faults in a dbt project. Users' accepted ids start with them."""

_Law = tuple[Sequence[Fault], Sequence[NewTest]]
"""Something that a source seems to obey: the faults that break it, the commonest first, and the tests that say it."""


def source_table(opened: OpenBaseline, study: PipelineStudy, node: DbtNode) -> Table | None:
    """None for a source that is a view."""
    return _source_tables(opened, study).get(node.id)


def bad_loads(
    opened: OpenBaseline, study: PipelineStudy, node: DbtNode, settings: RuleSettings
) -> tuple[list[DbtFault], list[NewTest]]:
    """The faults of a source that has a table, the worst first, and the tests that could catch them.

    A fault of the catalogue counts only if some test that passes today fails on it. Else it might be ordinary data.
    """
    table, learner = _source_tables(opened, study)[node.id], _learner(opened, study, settings)
    obeyed = [each for each in learner.obeyed(table.name) if _suits_dbt(each)]
    site = learner.data.site(table.name)
    laws = [(each.faults, [*_as_tests(opened, study, node, each)]) for each in obeyed if not _is_luck(site, each)]
    faults = {fault.id: fault for fault in _declared_faults(node, site)}
    tests = [NewTest(node, "has_rows")]
    for breaking, proposed in (*laws, *_batch_laws(node, site)):
        # dbt's own tests do where they hold.
        held = passing(opened, study.pipeline, proposed, new_only=False)
        held = [test for test in held if test.built_in] or held
        tests += held
        if not held:
            continue
        for fault in _as_faults(learner.data.schema, node, table, breaking):
            if fault.id not in faults and _fails_any(opened, study, fault, held):
                faults[fault.id] = fault
    return with_distinct_ids(sorted(faults.values(), key=lambda fault: -fault.weight)), tests


def _declared_faults(node: DbtNode, site: Site) -> Iterator[DbtFault]:
    """The faults that follow from what the project says about the source, whatever its rows are."""
    for fault in _as_faults(site.schema, node, site.table, faults_of("emptied", site)):
        yield replace(fault, clause="the table is empty")
    if node.clock and node.stale_after:
        # dbt takes a time without a zone for UTC, and so does this.
        recent = f"{site.dialect.epoch_as_utc(node.clock)} > {site.dialect.now} - {2 * node.stale_after}"
        stopped = faults_of("lost-rows", site, on=FixedExtent("", "", recent))
        for fault in _as_faults(site.schema, node, site.table, stopped):
            yield replace(fault, id=slug(f"stale {node.name}"), clause="its loads have stopped")


def _batch_laws(node: DbtNode, site: Site) -> Iterator[_Law]:
    """Two laws of the newest load, in a form that reads no clock: it comes only once, and keeps its units."""
    if site.rows < _ENOUGH_FOR_SHARES or not site.table.row_key:
        return
    newest, guess = newest_rows(site), f"held on all {site.rows:,} rows"
    fields = [each for each in site.fields() if each.role not in (Role.KEY, Role.JSON, Role.VECTOR, Role.OTHER)]
    # Rows that hold no time and point at nothing repeat by chance.
    if fields[1:] and any(each.role in (Role.TIME, Role.LINK) for each in fields):
        repeated = NewTest(node, "few_repeated_rows", "", {"columns": [each.ref for each in fields]}, guess=guess)
        yield faults_of("repeated-rows", _keyed(site), on=newest), [repeated]
    for field in site.fields(Role.NUMBER):
        if field.ref == field.name and TypedColumn(field.name, field.column.type).is_amount:
            yield faults_of("wrong-scale", field, on=newest), [NewTest(node, "stays_in_scale", field.name, guess=guess)]


def _suits_dbt(learned: Learned) -> bool:
    """A number of rows depends on the target that dbt builds, and a source's columns are for dbt to find."""
    counts_some_rows = isinstance(learned.rule, EachGroup) and learned.aspect is Aspect.VOLUME
    return not (counts_some_rows or isinstance(learned.rule, Declared | RowCount))


def _is_luck(site: Site, learned: Learned) -> bool:
    """Whether the rule takes a time for a key, although the rows have an id. Two of them may come at one moment."""
    times = {each.name for each in site.fields(Role.TIME)}
    return (
        isinstance(learned.rule, Unique) and times.issuperset(learned.rule.columns) and bool([*site.fields(Role.KEY)])
    )


def _keyed(site: Site) -> Site:
    """The site with its key declared, as a source's seldom is. A load that comes again then gets fresh ids."""
    keys = [each.name for each in site.fields(Role.KEY)][:1]
    if site.table.primary_key or not keys:
        return site
    key = Constraint(ConstraintKind.PRIMARY_KEY, tuple(keys))
    return replace(site, subject=replace(site.table, constraints=(*site.table.constraints, key)))


def _as_faults(schema: Schema, node: DbtNode, table: Table, faults: Sequence[Fault]) -> Iterator[DbtFault]:
    """The commonest of these faults for each column."""
    seen = set()
    for fault in faults:
        is_own = fault.edit is not None and fault.edit.table.name == table.name
        if not is_own or fault.part in seen or weight_of(fault) < _LEAST_WEIGHT:
            continue
        seen.add(fault.part)
        try:
            sql = render(schema, [Step.of(fault)])
        except Inapplicable:
            continue
        id = slug(f"{fault.operator} {node.name} {fault.part} {fault.rows}")
        former = f"{_FORMER_KINDS[fault.operator]} {fault.part}" if fault.operator in _FORMER_KINDS else ""
        yield DbtFault(node.id, id, fault.sentence, weight_of(fault), sql, former_name=former)


def _fails_any(opened: OpenBaseline, study: PipelineStudy, fault: DbtFault, tests: Sequence[NewTest]) -> bool:
    queries = [Query(study.pipeline.local(test.as_test().query)) for test in tests]
    mutant = opened.sandbox.attempt(fault.apply, queries)
    return isinstance(mutant, Mutant) and any(isinstance(each, Rows) and each.rows[0][0] for each in mutant.replies)


def _as_tests(opened: OpenBaseline, study: PipelineStudy, node: DbtNode, learned: Learned) -> Iterator[NewTest]:
    """The rule as dbt's own tests where those can say it, and as a singular test."""
    rule, dialect = learned.rule, study.dialect
    if isinstance(rule, NotNull | Unique) and not rule.where and not rule.tolerance:
        is_single_key = isinstance(rule, Unique) and len(rule.columns) == 1 and not (rule.ignoring or rule.strays)
        if isinstance(rule, NotNull) or is_single_key:
            for column in rule.columns:
                if dialect.identifier(column) == column:
                    yield NewTest(node, rule.kind.replace("-", "_"), column, guess=learned.evidence)

    nodes = {table.name: study.pipeline.nodes[id] for id, table in _source_tables(opened, study).items()}
    others = [nodes[name] for name in rule.tables if name != rule.table]
    sql = rule.sql(dialect)
    # `dbt build` must not fail only because time has passed. That is what `dbt source freshness` is for.
    if others[1:] or dialect.now in sql or len(sql) > _LONGEST_SQL:
        return
    for name in rule.tables:
        reference = rf"\b(FROM|JOIN) {re.escape(dialect.table_ref(name))}(?![\w.\"])"
        sql = re.sub(reference, r"\1 " + nodes[name].relation.replace("\\", r"\\"), sql)
    ending = "_".join([*learned.columns[:2], rule.kind.replace("-", "_")])
    yield NewTest(node, ending, to=next(iter(others), None), guess=learned.evidence, sql=sql, sentence=rule.sentence)


def _source_tables(opened: OpenBaseline, study: PipelineStudy) -> dict[str, Table]:
    if _source_tables not in opened.kept:
        nodes, tables = study.pipeline.nodes, tables_of(study.pipeline, opened.schema)
        opened.kept[_source_tables] = {id: table for id, table in tables.items() if nodes[id].kind is NodeKind.SOURCE}
    found: dict[str, Table] = opened.kept[_source_tables]
    return found


def _learner(opened: OpenBaseline, study: PipelineStudy, settings: RuleSettings) -> Learner:
    """A learner that sees only the sources. Each model agrees with them, and would only yield empty rules."""
    if Learner not in opened.kept:
        schema, tables = opened.schema, _source_tables(opened, study)
        names = {table.name for table in tables.values()}
        sources = OpenBaseline(opened.sandbox)
        sources.schema = replace(schema, tables=tuple(each for each in schema.tables if each.name in names), views=())
        clocks = {}
        for id, table in tables.items():
            node = study.pipeline.nodes[id]
            columns = study.built[id].columns if id in study.built else ()
            if any(column.name == node.clock and column.is_time for column in columns):
                clocks[table.name.lower()] = node.clock
        by_dbt_name = {study.pipeline.nodes[id].name.lower(): table.name for id, table in tables.items()}
        others = {table.name.lower() for table in schema.tables if table.name not in names}
        for name, clock in settings.clocks:
            if name.lower() not in others:
                clocks[by_dbt_name.get(name.lower(), name).lower()] = clock
        opened.kept[Learner] = learner_of(sources, replace(settings, clocks=tuple(clocks.items())))
    learner: Learner = opened.kept[Learner]
    return learner
