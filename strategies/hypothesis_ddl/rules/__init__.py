"""Rules: what the data obeys, as typed values that render their own SQL. Nothing here reads a database."""

from hypothesis_ddl.rules.base import KINDS, Plot, Rule, merged
from hypothesis_ddl.rules.batches import Arrives, BatchSize, NoGaps, RowCount
from hypothesis_ddl.rules.declared import Declared
from hypothesis_ddl.rules.links import Agrees, FoundIn, Total
from hypothesis_ddl.rules.rows import EachGroup, EachRow, InOrder, NotNull, Unique
from hypothesis_ddl.rules.series import Series
from hypothesis_ddl.rules.usual import UsualValues
from hypothesis_ddl.rules.values import Values

__all__ = [
    "KINDS",
    "Agrees",
    "Arrives",
    "BatchSize",
    "Declared",
    "EachGroup",
    "EachRow",
    "FoundIn",
    "InOrder",
    "NoGaps",
    "NotNull",
    "Plot",
    "RowCount",
    "Rule",
    "Series",
    "Total",
    "Unique",
    "UsualValues",
    "Values",
    "merged",
]
