"""Runs every learner on a table, and keeps the rules that the baseline obeys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning import across, asked, batches, columns, derived, keys, order, rows, upkeep, usual
from hypothesis_ddl.learning.clocks import is_young
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.dose import HARMS
from hypothesis_ddl.learning.links import joins_to
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.rules import Declared, merged
from hypothesis_ddl.rules.declared import fragment
from hypothesis_ddl.schema.changes import Drop, RenameColumn
from hypothesis_ddl.schema.model import Table

_ROW_LEARNERS = (keys.learn, columns.learn, rows.learn, across.learn, derived.learn_totals, order.learn, usual.learn)


@dataclass(frozen=True)
class Learner:
    data: Data

    def declared(self, name: str) -> list[Learned]:
        """A `declared` rule for each single fact about a table or view."""
        return self.data.once(_declared, name)

    def candidates(self, name: str, hints: Hints) -> list[Learned]:
        """Every rule about its rows that might cure a finding. The caller must check that the one it takes holds."""
        site = self.data.site(name)
        return [
            *asked.learn(self.data, site, hints),
            *self.data.once(_proposed, name),
            *self.data.once(_rules_of_children, name),
        ]

    def obeyed(self, name: str) -> list[Learned]:
        """The rules that `init` writes for a table, joined as a spec would write them."""
        return self.data.once(_obeyed, name)

    def faults(self, name: str) -> list[Fault]:
        """The realistic faults that break some rule which the table obeys."""
        proposed = [*self.data.once(_proposed, name), *self.data.once(_rules_of_children, name)]
        faults = (fault for each in proposed if each.faults and self.data.holds(each.rule) for fault in each.faults)
        return [fault for fault in faults if fault.operator in HARMS]


def _declared(data: Data, name: str) -> list[Learned]:
    found = [
        Learned(Declared(table=name, **{key: (fragment(item) if key == "ddl" else item,)}), Aspect.STRUCTURE, about)
        for about, key, item in data.dialect.facts(data.schema, data.site(name).subject)
    ]
    whole = all(map(data.holds, merged(each.rule for each in found)))
    return found if whole else [each for each in found if data.holds(each.rule)]


def _proposed(data: Data, name: str) -> list[Learned]:
    """What all learners propose for a table, each rule once. Nothing has checked yet that these hold."""
    site = data.site(name)
    found = [*batches.learn(data, site), *derived.learn_entries(data, site)] if site.rows else []
    if site.rows and isinstance(site.subject, Table) and site.table.row_key:
        learners = _ROW_LEARNERS if site.ordinary else (columns.learn,)
        found += [each for learn in learners for each in learn(data, site)]
    found += upkeep.learn(data, site)
    first: dict[object, Learned] = {}
    for each in sorted(found, key=lambda each: each.cure_only):
        first.setdefault(each.rule, each)
    return list(first.values())


def _rules_of_children(data: Data, name: str) -> list[Learned]:
    """The rules of the table's children that a change to this table breaks, with those faults as this table's own."""
    site, found = data.site(name), []
    for child in dict.fromkeys(join.child.site for join in joins_to(data, name) if join.child.site.name != name):
        for each in across.learn(data, child):
            faults = [fault for fault in each.faults if fault.edit and fault.edit.table.name == name]
            own = (
                replace(f, table=name, part=child.name, columns=(), harms=site.claims([""], f.aspect)) for f in faults
            )
            found += [replace(each, columns=(), faults=tuple(own))] if faults else []
    return found


def _obeyed(data: Data, name: str) -> list[Learned]:
    declared = merged(each.rule for each in data.once(_declared, name))
    found = [Learned(rule, Aspect.STRUCTURE, faults=tuple(_migrations(data.site(name)))) for rule in declared]
    wanted = [each for each in data.once(_proposed, name) if not each.cure_only and each.faults]
    wanted = [each for each in wanted if not (each.statistical and data.once(is_young)) and data.holds(each.rule)]
    for guess in (False, True):
        alike = {each.rule: each for each in wanted if bool(each.evidence) is guess}
        for rule, members in merged(alike).items():
            faults = tuple(fault for member in members for fault in alike[member].faults)
            found.append(replace(alike[members[0]], rule=rule, faults=faults))
    return sorted(found, key=lambda each: (not isinstance(each.rule, Declared), bool(each.evidence)))


def _migrations(site: Site) -> Iterator[Fault]:
    """Faults that break a `declared` rule.

    Their SQL is one short line, and stays right when the table gains columns.
    """
    for column in site.table.columns[-1:] if site.ordinary else ():
        change = RenameColumn(site.name, column.name, f"{column.name}_old")
        fault = site.alters_column(column.name, change, f"{site.name}.{column.name} is renamed")
        yield replace(fault, operator="renamed-column")
    yield replace(site.alters("", Drop(site.subject), f"{site.name} is gone"), operator="dropped")
