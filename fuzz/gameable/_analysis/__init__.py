"""What a probe says, read from sqlglot's tree. Nothing here runs SQL."""

from gameable._analysis.lineage import Lineage
from gameable._analysis.traits import Traits, analyse, hints_of

__all__ = ["Lineage", "Traits", "analyse", "hints_of"]
