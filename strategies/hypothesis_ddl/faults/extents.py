"""Which rows a fault touches. Rows are picked by position, so the SQL holds no value of theirs."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from hypothesis_ddl.schema.model import Table


class Reach(Enum):
    """The extents that a fault comes in, and which of them makes the best witness."""

    WHOLE = auto()
    """Only all rows."""
    ANY = auto()
    """Any extent. All rows make the plainest witness."""
    MIXED = auto()
    """Any extent. The harm is that rows disagree, so the best witness leaves some as they were."""
    PART = auto()
    """Never all rows: that is another fault."""


class Shape(Enum):
    ALL = auto()
    BUT_FIRST = auto()
    BUT_LAST = auto()
    HEAD = auto()
    TAIL = auto()
    EVERY = auto()
    GROUP = auto()


@dataclass(frozen=True)
class Extent:
    shape: Shape = Shape.ALL
    size: int = 0
    """The rows of a head or a tail; the step of EVERY; the rows that BUT_FIRST and BUT_LAST spare, if more than one."""
    skip: int = 0
    """The rows passed over before a head or a tail; the larger groups passed over."""
    group: str = ""
    """The column to group by, as SQL."""
    percent: int = 0
    """The size of a head or a tail as a share, which stays true as rows arrive."""

    @property
    def spares_newest(self) -> bool:
        """It is a run of the oldest rows, and leaves more than the very last one."""
        return self.shape is Shape.HEAD or (self.shape is Shape.BUT_LAST and self.size > 1)

    def where(self, table: Table) -> str:
        """A condition on the table's rows; empty for all."""
        key, keys = table.row_value, table.key_terms()
        order = table.key_terms(descending=self.shape in (Shape.BUT_LAST, Shape.TAIL))
        offset = f" OFFSET {self.skip}" if self.skip else ""
        match self.shape:
            case Shape.ALL:
                return ""
            case Shape.BUT_FIRST | Shape.BUT_LAST if self.size > 1:
                # NOT IN would take PostgreSQL hours once the spared rows outgrow its working memory.
                last_spared = f"(SELECT {keys} FROM {table.ref} ORDER BY {order} LIMIT 1 OFFSET {self.size - 1})"
                return f"{key} {'>' if self.shape is Shape.BUT_FIRST else '<'} {last_spared}"
            case Shape.BUT_FIRST | Shape.BUT_LAST:
                return f"{key} <> (SELECT {keys} FROM {table.ref} ORDER BY {order} LIMIT 1)"
            case Shape.HEAD | Shape.TAIL:
                size = f"(SELECT count(*) * {self.percent} / 100 FROM {table.ref})" if self.percent else self.size
                return f"{key} IN (SELECT {keys} FROM {table.ref} ORDER BY {order} LIMIT {size}{offset})"
            case Shape.EVERY:
                names = [f"k{position}" for position in range(len(table.row_key))]
                named = ", ".join(f"{part} AS {name}" for part, name in zip(table.row_key, names, strict=True))
                numbered = f"SELECT {named}, row_number() OVER (ORDER BY {keys}) AS n FROM {table.ref}"
                return f"{key} IN (SELECT {', '.join(names)} FROM ({numbered}) AS numbered WHERE n % {self.size} = 0)"
            case Shape.GROUP:
                groups = f"FROM {table.ref} WHERE {self.group} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1"
                return f"{self.group} = (SELECT {self.group} {groups} LIMIT 1{offset})"

    def count(self, rows: int) -> int | None:
        """How many of that many rows it picks; None for a group, whose size only the rows know."""
        match self.shape:
            case Shape.ALL:
                return rows
            case Shape.BUT_FIRST | Shape.BUT_LAST:
                return max(rows - max(self.size, 1), 0)
            case Shape.HEAD | Shape.TAIL:
                return max(min(self.size or rows * self.percent // 100, rows - self.skip), 0)
            case Shape.EVERY:
                return rows // self.size
            case Shape.GROUP:
                return None


@dataclass(frozen=True)
class FixedExtent:
    """Rows that a fault touches in real incidents, such as the newest batch. It is tried on these alone."""

    name: str
    """How the fault's id ends."""
    words: str
    """How its description begins: `in the newest day`."""
    condition: str
    part: str = ""
    """The column by which the rows are grouped, if any."""


PARTS = 100
ALL = Extent()
LAST = Extent(Shape.TAIL, 1)
EVERY_OTHER = Extent(Shape.EVERY, 2)


def middle(rows: int) -> Extent:
    """One row that is neither the oldest nor the newest, where there is such a row."""
    return Extent(Shape.HEAD, 1, skip=(rows - 1) // 2)


def portion(shape: Shape, parts: int, rows: int, *, deletes: bool) -> Extent:
    """A head or a tail of so many rows, or in a table of over PARTS rows of so many hundredths.

    A deletion names the rows that it leaves, so that it meets a floor on their number the same way as the table grows.
    """
    if rows <= PARTS:
        return Extent(shape, parts)
    if deletes:
        return Extent(Shape.BUT_FIRST if shape is Shape.TAIL else Shape.BUT_LAST, rows - rows * parts // PARTS)
    return Extent(shape, percent=parts)


def large(reach: Reach, rows: int, groups: tuple[str, ...], *, deletes: bool) -> list[Extent]:
    """The extents that touch many rows, the best witness first."""
    parts = [Extent(Shape.BUT_FIRST), Extent(Shape.BUT_LAST)] if rows > 1 else []
    if rows > 3:
        parts += [portion(shape, min(rows, PARTS) // 2, rows, deletes=deletes) for shape in (Shape.TAIL, Shape.HEAD)]
    parts += [Extent(Shape.GROUP, group=group) for group in groups[:1]]
    return {
        Reach.WHOLE: [ALL],
        Reach.ANY: [ALL, *parts],
        Reach.MIXED: [*parts[:2], ALL, *parts[2:]],
        Reach.PART: parts,
    }[reach]
