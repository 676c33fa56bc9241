"""How PostgreSQL reads, writes and moves moments."""

from __future__ import annotations

import re

from hypothesis_ddl.dialects.postgres.syntax import canonical
from hypothesis_ddl.dialects.times import Times
from hypothesis_ddl.profile.facts import Stamp
from hypothesis_ddl.schema.model import Column

_FIELDS = {"%Y": "YYYY", "%m": "MM", "%d": "DD", "%H": "HH24", "%M": "MI", "%S": "SS", "%f": "SS.MS"}
_WRITTEN_FIELDS = {"%y": "YY", "%b": "Mon", "%B": "FMMonth", "%I": "HH12", "%p": "AM"}
_PATTERNS = _FIELDS | _WRITTEN_FIELDS | {"T": '"T"', "Z": '"Z"', "+00:00": '"+00:00"'}


class PostgresTimes(Times):
    def format_time(self, moment: str, stamp: Stamp) -> str:
        pattern = re.sub("|".join(map(re.escape, _PATTERNS)), lambda match: _PATTERNS[match[0]], stamp.pattern)
        moment = f"({moment}) AT TIME ZONE 'UTC'" if stamp.names_utc else moment
        return f"to_char({moment}, {self.literal(pattern)})"

    def writes_utc(self, column: Column) -> bool:
        return canonical(column.type)[0] == "timestamp with time zone" or super().writes_utc(column)
