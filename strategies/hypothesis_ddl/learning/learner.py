"""Runs every learner on a table, and keeps the rules that the baseline obeys."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import faults_of
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning import (
    asked,
    batches,
    columns,
    derived,
    doubles,
    keys,
    laws,
    partners,
    series,
    upkeep,
    usual,
)
from hypothesis_ddl.learning.clocks import is_young
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.links import joins_to
from hypothesis_ddl.learning.picking import pick, worth_reading
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.rules import Declared, Rule, merged
from hypothesis_ddl.rules.base import InvalidKey
from hypothesis_ddl.rules.declared import fragment
from hypothesis_ddl.schema.model import Table

_ROW_LEARNERS = (keys.learn, columns.learn, partners.learn, laws.learn, usual.learn, series.learn, doubles.learn)


@dataclass(frozen=True)
class Learner:
    data: Data

    def declared(self, name: str) -> list[Learned]:
        """A `declared` rule for each single fact about a table or view."""
        return self.data.once(_declared, name)

    def candidates(self, name: str, hints: Hints) -> list[Learned]:
        """Every rule about its rows that might cure a finding. The caller must check that the one it takes holds."""
        site = self.data.site(name)
        picked = self.data.once(_picked, name)
        others = [each for each in self.data.once(_near, name) if each not in picked]
        return [*asked.learn(self.data, site, hints), *picked, *others, *self.data.once(_last_resorts, name)]

    def obeyed(self, name: str) -> list[Learned]:
        """The rules that `init` writes for a table, joined as a spec would write them."""
        return self.data.once(_obeyed, name)

    def required(self, name: str) -> list[Learned]:
        """Those of `obeyed` that are no guess, and so need no real rows."""
        return [each for each in self.obeyed(name) if not each.evidence]

    def faults(self, name: str) -> list[Fault]:
        """The faults on fixed extents that break some rule which the table obeys."""
        sure = [each.faults[:1] if each.first_fault_only else each.faults for each in self.data.once(_picked, name)]
        faults = (fault for faults in sure for fault in faults if fault.rows)
        return list({(fault.id, fault.row_edit.statements("")): fault for fault in faults}.values())


def _declared(data: Data, name: str) -> list[Learned]:
    found = [
        Learned(Declared(table=name, **{key: (fragment(item) if key == "ddl" else item,)}), Aspect.STRUCTURE, about)
        for about, key, item in data.dialect.facts(data.schema, data.site(name).subject)
    ]
    found = [each for each in found if _can_be_written(each.rule)]
    whole = all(map(data.holds, merged(each.rule for each in found)))
    return found if whole else [each for each in found if data.holds(each.rule)]


def _proposed(data: Data, name: str) -> list[Learned]:
    """What all learners propose for a table, each rule once. Nothing has checked yet that these hold."""
    return data.share(f"rules of {name}", lambda: _propose(data, name))


def _propose(data: Data, name: str) -> list[Learned]:
    site = data.site(name)
    found = [*batches.learn(data, site), *derived.learn(data, site)] if site.rows else []
    if _has_rows_to_study(site):
        learners = _ROW_LEARNERS if site.ordinary else (columns.learn,)
        found += [each for learn in learners for each in learn(data, site)]
    found += upkeep.learn(data, site)
    first: dict[object, Learned] = {}
    for each in sorted(found, key=lambda each: each.cure_only):
        first.setdefault(each.rule, each)
    return [each for each in first.values() if _can_be_written(each.rule)]


def _can_be_written(rule: Rule) -> bool:
    """Whether a spec can hold the rule. It cannot name a column whose name is empty, as an imported CSV may have."""
    try:
        Rule.from_keys(rule.to_keys())
    except InvalidKey:
        return False
    return True


def _has_rows_to_study(site: Site) -> bool:
    return bool(site.rows and isinstance(site.subject, Table) and site.table.row_key)


def _last_resorts(data: Data, name: str) -> list[Learned]:
    """The further rules that are worth their scans only once a finding needs a cure."""
    site = data.site(name)
    if not (_has_rows_to_study(site) and site.ordinary):
        return []
    proposed = {each.rule for each in data.once(_proposed, name)}
    return [each for each in usual.learn_cures(data, site) if each.rule not in proposed and _can_be_written(each.rule)]


def _near(data: Data, name: str) -> list[Learned]:
    """The rules of the table and of its children that a fault can show, with those faults as this table's own."""
    site = data.site(name)
    found = [*data.once(_proposed, name), *data.share(f"rules about {name}", lambda: _of_children(data, site))]
    return [replace(each, faults=tuple(_as_own(site, fault, each.aspect) for fault in each.faults)) for each in found]


def _of_children(data: Data, site: Site) -> list[Learned]:
    """The rules of the table's children, with only those of their faults that change this table."""
    found = []
    for join in (join for join in joins_to(data, site.name) if join.child.site is not site):
        for each in (partners.parent_exists(data, join.link), *laws.with_parent(data, join)):
            if faults := tuple(fault for fault in each.faults if fault.edit and fault.edit.table.name == site.name):
                found.append(replace(each, columns=(), faults=faults))
    return found


def _picked(data: Data, name: str) -> list[Learned]:
    return pick(data, [each for each in data.once(_near, name) if each.faults])


def _as_own(site: Site, fault: Fault, aspect: Aspect) -> Fault:
    """The fault as a harm to the aspect that it breaks a rule about. One of another table harms the whole of this."""
    if fault.table != site.name:
        return replace(fault, table=site.name, part=fault.table, columns=(), harms=site.claims([""], aspect))
    return replace(fault, harms=fault.harms | site.claims([fault.part], aspect))


def _obeyed(data: Data, name: str) -> list[Learned]:
    declared = merged(each.rule for each in data.once(_declared, name))
    found = [Learned(rule, Aspect.STRUCTURE, faults=_migrations(data.site(name))) for rule in declared]
    wanted = [each for each in data.once(_proposed, name) if not each.cure_only and each.faults]
    wanted = [each for each in wanted if not (each.statistical and data.once(is_young))]
    wanted = pick(data, worth_reading(data.site(name), wanted))
    for guess in (False, True):
        alike = {each.rule: each for each in wanted if bool(each.evidence) is guess}
        for rule, members in merged(alike).items():
            faults = tuple(fault for member in members for fault in alike[member].faults)
            alarms = sum(alike[member].alarms for member in members)
            found.append(replace(alike[members[0]], rule=rule, faults=faults, alarms=alarms))
    return sorted(found, key=lambda each: (not isinstance(each.rule, Declared), bool(each.evidence)))


def _migrations(site: Site) -> tuple[Fault, ...]:
    """Faults that break a `declared` rule. Their SQL is one line, and stays right when the table gains columns."""
    renamed = faults_of("renamed-column", site.all_fields[-1]) if site.ordinary and site.all_fields else ()
    return renamed + faults_of("dropped", site)
