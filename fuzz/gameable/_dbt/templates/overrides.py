"""Which macros a unit test has to override, and with what, so that dbt compiles its model as it did for a build.

The model is rendered three times: as for a build, to record what each macro gives; as for a unit test, to see which
of them then give something else; and with those overridden. Each rendering must give the SQL that dbt compiled.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy

from gameable._dbt.inlining import without_inlined
from gameable._dbt.macros import OPENING
from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._dbt.templates.adapter import Adapter, UnitTestAdapter
from gameable._dbt.templates.rendering import Renderer
from gameable._engines.base import Database, OutOfTime
from gameable._files.emitting import Data

_FULL_BUILD = {"is_incremental": False}
_OTHER_DATABASE = "another_target"
"""A macro that spells out the database's name is overridden too, so that the test passes on every target."""


def rendered_overrides(database: Database, pipeline: Pipeline, model: DbtNode) -> dict[str, Data] | None:
    """The results of the macros, by their names. None where no overrides are known to give the compiled SQL."""
    try:
        return _find(database, pipeline, model)
    except OutOfTime:
        raise
    except Exception:  # A template is a program, and can raise anything.
        return None


def _find(database: Database, pipeline: Pipeline, model: DbtNode) -> dict[str, Data] | None:
    compiled = _tokens(without_inlined(model.sql))
    results: dict[str, list[object]] = {}
    differing: dict[str, object] = {}

    def record(name: str, run: Callable[[], object]) -> object:
        result = run()
        # The model may go on to change a list that it is given.
        results.setdefault(name, []).append(deepcopy(result))
        return result

    def compare(name: str, run: Callable[[], object]) -> object:
        recorded = results[name].pop(0)
        with suppress(Exception):
            if run() == recorded:
                return recorded
        differing[name] = deepcopy(recorded)
        return recorded

    real, blind = Adapter(database, pipeline), UnitTestAdapter(database, pipeline)
    as_built = Renderer(pipeline, model, real, database=pipeline.database, overrides=_FULL_BUILD, intercept=record)
    if _tokens(as_built.render()) != compiled:
        return None
    Renderer(pipeline, model, blind, database=_OTHER_DATABASE, overrides=_FULL_BUILD, intercept=compare).render()
    overrides = {name: _as_data(result) for name, result in differing.items()}
    as_tested = Renderer(pipeline, model, blind, database=_OTHER_DATABASE, overrides=_FULL_BUILD | deepcopy(overrides))
    return overrides if _tokens(as_tested.render()) == compiled else None


def _tokens(sql: str) -> Counter[str]:
    """In no order, because a query that lists a column's values may give them in another order each time."""
    return Counter(re.findall(r"\w+|\S", sql))


def _as_data(result: object) -> Data:
    """A macro's result for YAML. Raises TypeError where that cannot hold it."""
    if isinstance(result, list):
        return [each if isinstance(each, str) and not OPENING.search(each) else _as_data(each) for each in result]
    if isinstance(result, str) and not OPENING.search(result):
        # Text is SQL, which is put on one line unless a comment would then swallow the rest.
        return result if "--" in result else re.sub(r"\s*\n\s*", " ", result.strip())
    if isinstance(result, bool | int):
        return result
    raise TypeError


def is_overridden(sql: str, start: int, end: int, overrides: Mapping[str, object]) -> bool:
    """Whether that range of a model's SQL is written by one of these macros. A unit test sees no change to it."""
    return any(first <= start < last and end <= last for first, last in _spans(sql, overrides))


def _spans(sql: str, overrides: Mapping[str, object]) -> Iterator[tuple[int, int]]:
    for result in overrides.values():
        if isinstance(result, str) and result.strip():
            pattern = r"\s+".join(map(re.escape, result.split()))
            yield from (found.span() for found in re.finditer(rf"(?<!\w){pattern}(?!\w)", sql))
