"""How DuckDB reads, writes and moves moments."""

from __future__ import annotations

from hypothesis_ddl.dialects.duckdb.syntax import type_name
from hypothesis_ddl.dialects.times import Times
from hypothesis_ddl.profile.facts import Stamp
from hypothesis_ddl.schema.model import Column


class DuckDBTimes(Times):
    now = "CAST(floor(epoch(now())) AS BIGINT)"

    def parse_time(self, text: str) -> str:
        return f"TRY_CAST({text} AS TIMESTAMPTZ)"

    def format_time(self, moment: str, stamp: Stamp) -> str:
        moment = f"({moment})::TIMESTAMPTZ AT TIME ZONE 'UTC'" if stamp.names_utc else moment
        return f"strftime({moment}, {self.literal(stamp.pattern.replace('%f', '%S.%g'))})"

    def epoch(self, moment: str) -> str:
        return f"epoch(({moment})::TIMESTAMPTZ)"

    def age(self, value: str, stamp: Stamp) -> str:
        return f"epoch(now()) - epoch({self.read_time(value, stamp)}::TIMESTAMPTZ)"

    def writes_utc(self, column: Column) -> bool:
        return type_name(column.type) == "TIMESTAMP WITH TIME ZONE" or super().writes_utc(column)

    def whole_seconds(self, value: str, unit: str) -> str:
        return self.rounded_down(f"epoch(TRY_CAST({value} AS TIMESTAMPTZ))" if unit else f"epoch({value})")

    def not_a_time(self, value: str) -> str:
        return f"TRY_CAST({value} AS TIMESTAMPTZ) IS NULL"
