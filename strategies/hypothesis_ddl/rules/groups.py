"""Rules about groups of rows, and about rows in their order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.rules.base import InvalidKey, Names, Rule, listed
from hypothesis_ddl.rules.phrases import Phrases, slot
from hypothesis_ddl.rules.rows import Flaw, RowRule, enclosed


@dataclass(frozen=True, kw_only=True)
class EachGroup(Rule):
    """A condition on aggregates is true of each group of rows, or without `by` of the whole table. NULL passes."""

    kind = "each-group"
    holds: str
    by: Names = ()
    means: str = ""
    """The condition in words, where its SQL is hard to read."""

    @property
    def sentence(self) -> str:
        groups = f"for each {', '.join(self.by)} of" if self.by else "in"
        return f"{groups} {self.table}, {self.means or self.holds}"

    def sql(self, say: Phrases) -> str:
        keys, claim = [say.name(column) for column in self.by], f"`{self.means or self.holds}` is false"
        rows = say.table(self.table)
        if not keys:
            checked = f"(SELECT {enclosed(self.holds)} AS holds, count(*) AS total FROM {rows}) AS _checked"
            return f"SELECT {say.literal(claim)} AS problem FROM {checked} WHERE NOT holds"
        groups = f"SELECT {keys[0]} AS name, {enclosed(self.holds)} AS holds FROM {rows} WHERE {keys[0]} IS NOT NULL"
        figures = f"count(*) AS bad, min({say.text('name')}) AS example"
        counted = f"SELECT {figures} FROM ({groups} GROUP BY {', '.join(keys)}) AS _groups WHERE NOT holds"
        template = f"{claim} for {slot('bad')} values of {self.by[0]}, such as {slot('example')}"
        text = say.sentence(template, bad="bad", example="example")
        return f"SELECT {text} AS problem\nFROM ({counted}) AS _counted WHERE bad > 0"


@dataclass(frozen=True, kw_only=True)
class InOrder(RowRule):
    """Within each group, in the order of one column, a meter never falls, or each version ends
    where the next begins."""

    kind = "in-order"
    order: str
    by: Names = ()
    never_falls: str = ""
    ends: str = ""
    """The column that holds the next row's value of `order`."""

    @property
    def sentence(self) -> str:
        claims = [f"{self.never_falls} never falls"] if self.never_falls else []
        claims += [f"{self.ends} is the next {self.order}"] if self.ends else []
        groups = f"for each {', '.join(self.by)} of" if self.by else "in"
        return f"{groups} {self.table}, {listed(claims)}"

    def check(self) -> None:
        super().check()
        if not (self.never_falls or self.ends):
            raise InvalidKey("rule", "This rule asks for nothing. Add `never_falls` or `ends`.")

    def source(self, say: Phrases) -> str:
        order, groups = say.name(self.order), [say.name(column) for column in self.by]
        partition = f"PARTITION BY {', '.join(groups)} " if groups else ""
        columns, known = [f"{groups[0] if groups else order} AS name"], [order, *groups]
        if self.never_falls:
            # Rows of one moment are in no order, so they cannot fall.
            meter = say.name(self.never_falls)
            columns += [f"{meter} AS meter", f"lag({meter}) OVER ({partition}ORDER BY {order}, {meter}) AS earlier"]
            known.append(meter)
        if self.ends:
            end = say.name(self.ends)
            columns += [f"{end} AS ending", f"lead({order}) OVER ({partition}ORDER BY {order}, {end}) AS next_start"]
        rows = say.table(self.table) + self.chosen(say, "", *(f"{column} IS NOT NULL" for column in known))
        return f"(SELECT {', '.join(columns)} FROM {rows}) AS _ordered"

    def flaws(self, say: Phrases) -> Iterator[Flaw]:
        name = f"{say.literal((self.by or (self.order,))[0] + ' ')} || {say.text('name')}"
        if self.never_falls:
            yield Flaw("meter < earlier", f"{self.never_falls} falls", name)
        if self.ends:
            overlaps = "next_start IS NOT NULL AND (ending IS NULL OR ending > next_start)"
            yield Flaw(overlaps, f"{self.ends} is after the next {self.order}", name)
            yield Flaw("ending < next_start", f"{self.ends} leaves a gap before the next {self.order}", name)
