"""One operator for each way in which a learned rule breaks. The learners make the faults."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators.registry import REGISTRY, Derive, Operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.dose import HARMS


def _derive(name: str) -> Derive:
    def derive(site: Site) -> Iterator[Fault]:
        return (fault for fault in site.survey.learned(site.name) if fault.operator == name)

    derive.__doc__ = HARMS[name].summary
    return derive


REGISTRY.update(
    {name: Operator(name, harm.aspect, _derive(name), common=harm.common, learned=True) for name, harm in HARMS.items()}
)
