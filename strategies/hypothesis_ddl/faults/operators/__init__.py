"""The catalogue of fault operators: every module in this package, and each dialect's `operators`."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.faults.operators.registry import REGISTRY, Operator

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
for _package in DIALECTS.values():
    if find_spec(f"{_package}.operators"):
        import_module(f"{_package}.operators")


def _place(operator: Operator) -> tuple[int, bool, str, int]:
    topic = operator.derive.__module__.removesuffix(".operators").rpartition(".")[2]
    return list(Aspect).index(operator.aspect), not operator.plain, topic, operator.derive.__code__.co_firstlineno


OPERATORS = {operator.name: operator for operator in sorted(REGISTRY.values(), key=_place)}
"""By aspect, the plain faults first."""
