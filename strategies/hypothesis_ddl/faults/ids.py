"""What a fault is called. Users store these ids in their suites, so an id keeps its meaning for ever."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_ ,.#-]*")

FEW_ROWS = "in-few-rows"
NEWEST_BATCH = "in-newest-batch"
ALL_ROWS = "in-all-rows"
"""The names of the three fixed extents that any fault in rows may have."""

_LAW_BREAKERS = (
    "broken-row",
    "wrong-tenant",
    "total-adrift",
    "restarted-meter",
    "overlapping-versions",
    "unbalanced-group",
    "state-left-behind",
)
_STORED_NAMES = {
    ("null-values", FEW_ROWS): ("unsent-column", "broken-row"),
    ("null-values", NEWEST_BATCH): ("unsent-column",),
    ("blank-values", NEWEST_BATCH): ("unsent-column",),
    ("blank-values", FEW_ROWS): ("malformed-values",),
    ("zero-values", NEWEST_BATCH): ("stuck-value",),
    ("zero-vectors", FEW_ROWS): ("stuck-value",),
    ("constant-values", NEWEST_BATCH): ("stuck-value",),
    ("constant-values", ALL_ROWS): ("stuck-value",),
    ("wrong-scale", NEWEST_BATCH): ("rescaled-batch",),
    ("flipped-sign", NEWEST_BATCH): ("rescaled-batch",),
    ("truncated-values", NEWEST_BATCH): ("lost-decimals", "lost-leading-zeros"),
    ("truncated-values", FEW_ROWS): ("lost-leading-zeros",),
    ("floated-ids", NEWEST_BATCH): ("lost-decimals",),
    ("floated-ids", ALL_ROWS): ("lost-decimals",),
    ("unknown-values", NEWEST_BATCH): ("foreign-values",),
    ("recased-values", NEWEST_BATCH): ("foreign-values",),
    ("wrong-time-format", FEW_ROWS): ("malformed-values",),
    ("wrong-epoch-unit", FEW_ROWS): ("malformed-values",),
    ("future-times", FEW_ROWS): ("malformed-values",),
    ("wrong-json-shape", FEW_ROWS): ("malformed-values",),
    ("misplaced-values", FEW_ROWS): _LAW_BREAKERS,
    ("repeated-rows", FEW_ROWS): ("fan-out",),
    ("repeated-rows", NEWEST_BATCH): ("doubled-batch",),
    ("deleted-parents", "of-newest-row"): ("lost-parents",),
    ("orphaned-entries", FEW_ROWS): ("lost-parents",),
    ("lost-rows", "of-newest-parents"): ("lost-children",),
    ("lost-rows", "after-first-page"): ("first-page-only",),
    ("lost-rows", "in-earlier-batch"): ("missing-day",),
    ("lost-rows", "in-most-of-batch"): ("short-batch",),
    ("lost-rows", "in-group-of-batch"): ("silent-source",),
    ("lost-rows", "in-recent-batches"): ("missing-batch",),
}
"""By operator and extent: the names under which release 0.1.0 wrote such a fault into suites and witness files."""


@dataclass(frozen=True, order=True)
class FaultId:
    """One operator on one part of a table. As text it reads `null-values-orders-total-in-newest-batch`."""

    operator: str
    table: str
    part: str = ""
    rows: str = ""
    """The name of its extent, where that is fixed. Empty for a fault that is tried on more and fewer rows."""

    def __str__(self) -> str:
        text = finding_id(self.operator, self.table, self.part)
        return f"{text}-{self.rows}" if self.rows else text

    @property
    def aliases(self) -> tuple[str, ...]:
        """The other ids under which a user's files may hold this fault."""
        names = _STORED_NAMES.get((self.operator, self.rows), ())
        return tuple(finding_id(name, self.table, self.part) for name in names)


def finding_id(*names: str) -> str:
    """An id that is readable and the same in every run. Names that lose more than punctuation get a short hash."""
    text = " ".join(filter(None, names))
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if _PLAIN_NAME.fullmatch(text) and len(slug) <= 100:
        return slug
    return f"{slug[:90].rstrip('-')}-{digest(text)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:6]
