"""A source's `freshness`, as a test."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gameable._dbt.manifest.fields import Fields
from gameable._dbt.pipeline import DbtNode, DbtTest
from hypothesis_ddl.dialects.base import Dialect

_PERIODS = {"minute": 60, "hour": 3600, "day": 86_400}


def freshness_limits(source: Fields) -> tuple[int, int]:
    """The ages in seconds at which a source fails and warns. 0 stands for never."""

    def seconds(limit: Fields) -> int:
        count, period = limit.optional("count", int), limit.optional("period", str)
        if period and period not in _PERIODS:
            raise limit.damaged("period")
        return count * _PERIODS.get(period, 0)

    limits = source.section("freshness")
    return seconds(limits.section("error_after")), seconds(limits.section("warn_after"))


def freshness_test(source: DbtNode, fields: Fields, dialect: Dialect) -> Iterator[DbtTest]:
    """What `dbt source freshness` would ask, if anything. dbt compiles no SQL for it."""
    (error, warn), query = freshness_limits(fields), fields.optional("loaded_at_query", str)
    if (error or warn) and (source.clock or query):
        only = fields.section("freshness").optional("filter", str)
        newest = re.sub(r"{{\s*this\s*}}", lambda _: source.relation, query)
        newest = newest or f"SELECT max({source.clock}) FROM {source.relation}{only and ' WHERE ' + only}"
        now, loaded = dialect.epoch_as_utc("now()"), dialect.epoch_as_utc(f"({newest}\n)")
        yield DbtTest(
            f"freshness.{source.id}",
            f"freshness of {source.name}",
            source.path,
            (source.id,),
            f"SELECT coalesce({now} - {loaded}, 1e12) AS age",
            freshness=True,
            fail_calc="max(age)",
            error_if=f"> {error}" if error else "",
            warn_if=f"> {warn or error}",
        )
