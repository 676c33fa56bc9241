"""The edits of a probe that may mend a slip. Only trials can tell which of them does.

`healing` has the mends for a NULL or a lost partner, and `stricter` those that name their slip themselves.
"""
