"""How DuckDB reads, writes and moves moments."""

from __future__ import annotations

from hypothesis_ddl.dialects.duckdb.syntax import type_name
from hypothesis_ddl.dialects.times import Times
from hypothesis_ddl.profile.facts import Stamp
from hypothesis_ddl.schema.model import Column

_ENDLESS = 10**15


class DuckDBTimes(Times):
    now = "CAST(floor(epoch(now())) AS BIGINT)"

    def format_time(self, moment: str, stamp: Stamp) -> str:
        moment = f"({moment})::TIMESTAMPTZ AT TIME ZONE 'UTC'" if stamp.names_utc else moment
        return f"strftime({moment}, {self.literal(stamp.pattern.replace('%f', '%S.%g'))})"

    def epoch(self, moment: str) -> str:
        return f"epoch(({moment})::TIMESTAMPTZ)"

    def age(self, value: str, stamp: Stamp) -> str:
        return f"epoch(now()) - epoch({self.read_time(value, stamp)}::TIMESTAMPTZ)"

    def writes_utc(self, column: Column) -> bool:
        return type_name(column.type) == "TIMESTAMP WITH TIME ZONE" or super().writes_utc(column)

    def parse_time(self, text: str) -> str:
        """DuckDB reads a zone only straight after the seconds."""
        exact = self.exact_text(text)
        plain = f"regexp_replace(replace(trim({exact}), 'Z', '+00'), ' ([-+])', '\\1')"
        with_seconds = f"regexp_replace({plain}, '^(.{{16}})([-+])', '\\1:00\\2')"
        return f"CASE WHEN NOT ({self.not_a_time(exact)}) THEN TRY_CAST({with_seconds} AS TIMESTAMPTZ) END"

    def native_seconds(self, moment: str) -> str:
        """Infinity has no epoch here, and gets one that is beyond the calendar."""
        zoned = f"TRY_CAST({moment} AS TIMESTAMPTZ)"
        endless = f"CASE {zoned} WHEN 'infinity' THEN {_ENDLESS} WHEN '-infinity' THEN -{_ENDLESS} END"
        return f"coalesce({self.finite_seconds(zoned)}, {endless})"

    def parse_written(self, value: str, pattern: str) -> str:
        return f"TRY_CAST(try_strptime({self.text(value)}, {self.literal(pattern)}) AS TIMESTAMPTZ)"
