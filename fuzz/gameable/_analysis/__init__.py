"""What a probe says, read from sqlglot's tree. Nothing here runs SQL."""

from gameable._analysis.lineage import Lineage
from gameable._analysis.siblings import Sibling, Slip, siblings
from gameable._analysis.sides import Side
from gameable._analysis.text import SourceText, Splice
from gameable._analysis.totals import Measure, counts_backlog, row_filters, scaled_totals
from gameable._analysis.traits import Traits, analyse, hints_of

__all__ = [
    "Lineage",
    "Measure",
    "Sibling",
    "Side",
    "Slip",
    "SourceText",
    "Splice",
    "Traits",
    "analyse",
    "counts_backlog",
    "hints_of",
    "row_filters",
    "scaled_totals",
    "siblings",
]
