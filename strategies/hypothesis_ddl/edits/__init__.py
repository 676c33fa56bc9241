"""Small edits of a query, each spliced into its own text.

Applied to a dbt model, an edit is a fault. Applied to a check, it is a candidate mend.
"""

from hypothesis_ddl.edits.edit import Edit
from hypothesis_ddl.edits.editor import edits_of
from hypothesis_ddl.edits.strays import STRAY_CONDITION, STRAY_FILTER, stray_filter
from hypothesis_ddl.edits.text import SourceText, Splice, spliced

__all__ = ["STRAY_CONDITION", "STRAY_FILTER", "Edit", "SourceText", "Splice", "edits_of", "spliced", "stray_filter"]
