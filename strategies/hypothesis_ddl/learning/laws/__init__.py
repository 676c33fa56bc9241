"""Laws: what relates the columns of a row to each other, to its parent, to its children and to the row before it.

`within`, `parents`, `totals` and `sequences` widen a sample of the rows in each of those ways. They try one grammar on
the result: `equations`, `orders`, `states`, `dependencies` and `groups`. A law counts if it holds on the sample, would
fail once a column is shuffled, and is confirmed by SQL.

These modules need numpy, which is slow to import. So they are loaded only when there are rows.
"""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import FEWEST_CASES
from hypothesis_ddl.learning.links import Join, joins_from, joins_to


def learn(data: Data, site: Site) -> Iterator[Learned]:
    if site.rows >= FEWEST_CASES:
        from hypothesis_ddl.learning.laws import within

        yield from within.within_table(data, site.name)
    for join in joins_from(data, site.name):
        yield from with_parent(data, join)
    # A counter that a trigger keeps needs few rows.
    if site.rows >= FEWEST_CASES or joins_to(data, site.name) or data.schema.triggers or site.clock:
        from hypothesis_ddl.learning.laws import totals

        yield from totals.learn(data, site)


def with_parent(data: Data, join: Join) -> list[Learned]:
    """The laws that relate each row of the child to its parent."""
    if join.child.profile.filled < FEWEST_CASES or _is_mirrored(data, join):
        return []
    from hypothesis_ddl.learning.laws import parents

    return data.once(parents.with_parent, join)


def _is_mirrored(data: Data, join: Join) -> bool:
    """Whether the parent links back by the same columns and comes later in the schema. It then gets the rules."""
    names = [table.name for table in data.schema.tables]
    return join.is_mutual(data) and names.index(join.child.site.name) < names.index(join.parent.site.name)
