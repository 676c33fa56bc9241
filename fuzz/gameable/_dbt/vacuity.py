"""The data tests whose own text proves that they can never fail."""

from __future__ import annotations

from sqlglot import exp

from gameable._dbt.contents import rows_of
from gameable._dbt.pipeline import DbtTest
from gameable._dbt.study import PipelineStudy
from gameable._engines.base import Rejected
from gameable._model.errors import Location
from gameable._model.results import Result, Verdict, slug
from gameable._runner import OpenBaseline
from hypothesis_ddl.edits import SourceText
from hypothesis_ddl.schema.expressions import conjuncts

_HIGHEST_LIMIT = 100_000


def vacuous_finding(opened: OpenBaseline, study: PipelineStudy, test: DbtTest) -> Result | None:
    counts_rows = test.fail_calc.replace(" ", "").lower() == "count(*)"
    if test.unit or test.constraint or not counts_rows or test.id in study.constants:
        return None
    if reason := _compares_with_null(study, test) or _limit_is_too_low(opened, study, test):
        id, description = f"vacuous-{slug(test.name)}", f"The test {test.name} can never fail."
        return Result(id, Verdict.VACUOUS, "", description, reason, location=Location(test.path), covers=(id,))
    return None


def _compares_with_null(study: PipelineStudy, test: DbtTest) -> str:
    tree = SourceText(test.sql, study.dialect.sqlglot).tree
    where = tree.args.get("where") if isinstance(tree, exp.Select) and not tree.find(exp.AggFunc) else None
    if where:
        for part in conjuncts(where.this):
            if isinstance(part, exp.EQ | exp.NEQ) and exp.Null() in (part.left, part.right):
                return f"`{part.sql(study.dialect.sqlglot)}` is never true. Write IS NULL or IS NOT NULL."
    return ""


def _limit_is_too_low(opened: OpenBaseline, study: PipelineStudy, test: DbtTest) -> str:
    if test.limit is None or test.limit > _HIGHEST_LIMIT or not test.error_if:
        return ""
    fails = f"n {test.error_if}" + f" OR n {test.warn_if}" * study.pipeline.warnings_fail
    counts = study.dialect.series(0, test.limit, "counts", "n")
    try:
        rows = rows_of(opened.sandbox, f"SELECT 1 FROM {counts} WHERE {fails}")
    except Rejected:
        return ""
    return "" if rows else f"Its `limit` of {test.limit} keeps it from ever reaching `error_if: {test.error_if}`."
