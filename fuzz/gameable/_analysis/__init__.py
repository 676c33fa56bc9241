"""What a probe says, read from sqlglot's tree. Nothing here runs SQL."""

from gameable._analysis.dead import DeadClause, dead_clauses
from gameable._analysis.layout import Layout, Match, Terms
from gameable._analysis.lineage import Lineage
from gameable._analysis.mends.editable import Editable, Evidence, Mend, mended
from gameable._analysis.mends.healing import Choice, for_dead_clauses, for_joins, for_nulls
from gameable._analysis.mends.kinds import Slip
from gameable._analysis.mends.stricter import all_rows, stricter_forms
from gameable._analysis.sides import Side
from gameable._analysis.totals import Measure, scaled_totals
from gameable._analysis.traits import Traits, analyse, hints_of

__all__ = [
    "Choice",
    "DeadClause",
    "Editable",
    "Evidence",
    "Layout",
    "Lineage",
    "Match",
    "Measure",
    "Mend",
    "Side",
    "Slip",
    "Terms",
    "Traits",
    "all_rows",
    "analyse",
    "dead_clauses",
    "for_dead_clauses",
    "for_joins",
    "for_nulls",
    "hints_of",
    "mended",
    "scaled_totals",
    "stricter_forms",
]
