"""What a probe says, read from sqlglot's tree. Nothing here runs SQL."""

from gameable._analysis.dead import DeadClause, dead_clauses
from gameable._analysis.layout import Layout, Match, Terms
from gameable._analysis.lineage import Lineage
from gameable._analysis.mends import Choice, Mend, Mends, mended
from gameable._analysis.sides import Side
from gameable._analysis.totals import Measure, scaled_totals
from gameable._analysis.traits import Traits, analyse, hints_of
from hypothesis_ddl.edits import SourceText, Splice

__all__ = [
    "Choice",
    "DeadClause",
    "Layout",
    "Lineage",
    "Match",
    "Measure",
    "Mend",
    "Mends",
    "Side",
    "SourceText",
    "Splice",
    "Terms",
    "Traits",
    "analyse",
    "dead_clauses",
    "hints_of",
    "mended",
    "scaled_totals",
]
