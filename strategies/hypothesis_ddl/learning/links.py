"""The links of the profile, as the learners use them: with the field on either side."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.learning.data import Data
from hypothesis_ddl.profile.facts import Link
from hypothesis_ddl.profile.words import stems

_MOST_CHILDREN = 40
"""Each child must be profiled, and a table of tenants or users may have hundreds."""


@dataclass(frozen=True)
class Join:
    """A link of one column between two ordinary tables."""

    link: Link
    child: Field
    parent: Field

    @property
    def one_to_one(self) -> bool:
        return self.child.profile.unique

    def is_mutual(self, data: Data) -> bool:
        """Whether the parent links back by the same columns."""
        back = joins_from(data, self.parent.site.name)
        return any(each.child is self.parent and each.parent is self.child for each in back)


def joins_from(data: Data, table: str) -> list[Join]:
    """The joins from the table to its parents."""
    return _joins(data, data.profiler.links_from(table))


def joins_to(data: Data, table: str) -> list[Join]:
    """The joins from the table's children to it, or from as many as are searched."""
    return data.once(_children, table)


def _children(data: Data, table: str) -> list[Join]:
    links = data.profiler.links_to(table)
    if len(links) > _MOST_CHILDREN:
        # A column such as `post_count` names the child that it is likeliest to follow from.
        mentioned = {word for field in data.site(table).all_fields for word in stems(field.name)}
        links = sorted(links, key=lambda link: mentioned.isdisjoint(stems(link.table)))
    return _joins(data, links[:_MOST_CHILDREN])


def _joins(data: Data, links: Iterable[Link]) -> list[Join]:
    found = []
    for link in links:
        child = data.site(link.table).field(link.columns[0])
        parent = data.site(link.parent).field(link.parent_columns[0])
        if len(link.columns) == 1 and child and parent and child.site.ordinary and parent.site.ordinary:
            found.append(Join(link, child, parent))
    return found
