"""Whether the SQL that dbt has left for a unit test is what it would run now.

`dbt compile` renews a model's SQL, but not the copy of it in each of the model's unit tests.
"""

from __future__ import annotations

import re
from contextlib import suppress

from gameable._dbt.incremental import Unreadable, branch_of
from gameable._dbt.inlining import without_inlined
from gameable._dbt.macros import asks_database
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, Pipeline
from gameable._dbt.readings import model_in
from gameable._dbt.references import references_to
from gameable._dbt.templates.influences import Influences, Kind, influences_on
from gameable._dbt.templates.varying import outputs_of
from hypothesis_ddl.sql import Lexer

_SETTINGS = (Kind.VAR, Kind.ENV_VAR, Kind.TARGET, Kind.QUERY)
"""These write the same into a model and into a current copy of it."""


def is_stale(pipeline: Pipeline, test: DbtTest, *, has_newer_macros: bool) -> bool:
    """Whether the test's copy of its model may be outdated. Where that cannot be told, it counts as stale.

    `has_newer_macros` says that a macro of the model, or the project's settings, were edited after the test ran.
    """
    model = pipeline.nodes[test.parents[0]]
    if not model.sql:
        return has_newer_macros
    current = _comparable(pipeline, model, _sql_for(pipeline, model, test))
    copy = _comparable(pipeline, model, model_in(test))
    if _tokens(current) == _tokens(copy):
        return False
    influences = influences_on(pipeline, model, test.overrides)
    # Even a current copy differs by what the test overrides, by the time of its run, and by what its fixtures answer.
    has_run_facts = any(each.kind is Kind.RUN for each in influences.every)
    has_questions = any(map(asks_database, model.jinja.values()))
    may_differ = bool(test.overrides) or has_run_facts or has_questions
    if has_newer_macros or not may_differ:
        return True
    return not _has_same_settings(influences, current, copy)


def _sql_for(pipeline: Pipeline, model: DbtNode, test: DbtTest) -> str:
    """The model's SQL in the kind of run that the test asks for, as far as that is known."""
    if test.overrides.is_incremental:
        with suppress(Unreadable):
            return branch_of(pipeline, model).sql
    return model.sql


def _has_same_settings(influences: Influences, current: str, copy: str) -> bool:
    """Whether the vars, the environment, the target and any query are seen to have written the same into both."""
    if any(each.kind in _SETTINGS for each in influences.on_shape):
        return False
    for tag in influences.tags:
        if any(each.kind in _SETTINGS for each in tag.influences):
            now = [each.text for each in outputs_of(tag, current)]
            then = [each.text for each in outputs_of(tag, copy)]
            if not now or now != then:
                return False
    return True


def _comparable(pipeline: Pipeline, model: DbtNode, sql: str) -> str:
    """The SQL without dbt's CTEs, and with one name for all tables and for the fixtures that replace them."""
    sql = without_inlined(sql)
    tables = [model, *(pipeline.nodes[id] for id in model.inputs)]
    references = [text for table in tables for text in references_to(model, table)]
    for text in sorted(references, key=len, reverse=True):
        sql = sql.replace(text, INLINED)
    return re.sub(rf"{INLINED}\w*", INLINED, sql)


def _tokens(sql: str) -> list[str]:
    return [sql[token.start : token.end] for token in Lexer().tokenize(sql)]
