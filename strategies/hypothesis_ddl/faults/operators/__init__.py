"""The catalogue of fault operators. A module in this package is loaded by being there."""

from importlib import import_module
from pkgutil import iter_modules

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators.registry import REGISTRY, Operator

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def _place(operator: Operator) -> tuple[int, bool, str, int]:
    code = operator.derive.__code__
    return list(Aspect).index(operator.aspect), not operator.plain, operator.derive.__module__, code.co_firstlineno


OPERATORS = {operator.name: operator for operator in sorted(REGISTRY.values(), key=_place)}
"""By aspect, the plain faults first."""
