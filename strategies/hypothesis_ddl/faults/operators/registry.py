"""How an operator is declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.ids import FaultId
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.model import Table

Derive = Callable[[Site], Iterable[Fault]]


@dataclass(frozen=True)
class Operator:
    name: str
    aspect: Aspect
    derive: Derive
    """Its docstring is the operator's line in the catalogue."""
    plain: bool = False
    """Some of its faults are plain."""
    needs_rows: bool = True
    any_object: bool = False
    """It also applies to views, and to objects that could not be modelled."""
    milder_than: str = ""
    """An operator that does the same harm and more. Where that one is a finding, this one is not reported."""
    common: int = 50
    """From 0 to 100: how often such a fault is seen in life. It ranks findings."""
    needs_rule: bool = False
    """What it does is a fault only where it breaks a rule that the rows obey."""

    @property
    def summary(self) -> str:
        return (self.derive.__doc__ or "").split("\n\n")[0].strip()

    @cached_property
    def dialect(self) -> str | None:
        """The only dialect that it applies to, which is the one whose package defines it."""
        return next((name for name, home in DIALECTS.items() if self.derive.__module__ == f"{home}.operators"), None)

    def faults(self, site: Site) -> Iterator[Fault]:
        """Its faults for the fuzzer: those that any table has, then those that break a rule which this one obeys."""
        if not self.needs_rule:
            yield from self.derived(site)
        yield from (fault for fault in site.survey.learned(site.name) if fault.operator == self.name)

    def families(self, site: Site) -> dict[FaultId, list[Fault]]:
        """The variants of each of its harmful faults, in schema order."""
        found: dict[FaultId, list[Fault]] = {}
        for fault in self.faults(site):
            if fault.harmful:
                found.setdefault(fault.id, []).append(fault)
        return found

    def variants(self, site: Site) -> dict[str, list[Fault]]:
        """All that it derives, by the part that they harm, before any extent is chosen."""
        if self.name not in site.variants:
            found = site.variants[self.name] = {}
            for fault in self.derived(site):
                found.setdefault(fault.part, []).append(fault)
        return site.variants[self.name]

    def derived(self, site: Site) -> list[Fault]:
        """All that it derives from the table's schema and profile, without the faults that are learned."""
        if self.name not in site.derived:
            site.derived[self.name] = list(self._derive(site))
        return site.derived[self.name]

    def _derive(self, site: Site) -> Iterator[Fault]:
        if self.dialect not in (None, site.schema.dialect):
            applies = False
        elif not isinstance(site.subject, Table):
            applies = self.any_object
        else:
            applies = not self.needs_rows or bool(site.rows and site.table.row_key)
        return map(self._own, self.derive(site) if applies else ())

    def _own(self, fault: Fault) -> Fault:
        return replace(fault, operator=self.name, aspect=self.aspect)


REGISTRY: dict[str, Operator] = {}


def operator(
    name: str,
    aspect: Aspect,
    *,
    plain: bool = False,
    needs_rows: bool = True,
    any_object: bool = False,
    milder_than: str = "",
    common: int = 50,
    needs_rule: bool = False,
) -> Callable[[Derive], Operator]:
    def register(derive: Derive) -> Operator:
        REGISTRY[name] = Operator(name, aspect, derive, plain, needs_rows, any_object, milder_than, common, needs_rule)
        return REGISTRY[name]

    return register
