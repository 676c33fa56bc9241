"""Why a probe gave two answers about one database."""

from __future__ import annotations

import re

from gameable._model.results import Reading
from gameable._model.specs import CommandProbe, Probe

_CONCATENATES = re.compile(r"\b(group_concat|string_agg|json_group_\w+|jsonb?_agg|array_agg)\s*\(", re.IGNORECASE)


def explain_flip(probe: Probe, first: Reading, again: Reading) -> str:
    def said(reading: Reading) -> str:
        return f"{reading.status} ({reading.seen or reading.reason})"

    return f"{first.label}: {said(first)}, then {said(again)}. Likely cause: {_cause(probe, first)}"


def _cause(probe: Probe, first: Reading) -> str:
    from gameable.determinism._hits import Kind
    from gameable.determinism._sql import scan_sql

    if isinstance(probe, CommandProbe):
        return "the command depends on something besides the database."
    hits = scan_sql(probe.query)
    if random := next((hit for hit in hits if hit.kind is Kind.RANDOMNESS), None):
        return f"it calls {random.token}. Check every row, not a sample."
    if cut := next((hit for hit in hits if hit.kind is Kind.UNORDERED), None):
        return f"{cut.token}. Add an ORDER BY."
    if aggregate := _CONCATENATES.search(probe.query):
        return f"{aggregate[1]} joins rows in no fixed order. Give it an ORDER BY."
    if first.warning:
        return "only the first of several unordered rows is checked. Add an ORDER BY, or `each_row: true`."
    return "it depends on the order of rows, as a bare column beside an aggregate or a tie does. Add an ORDER BY."
