"""Tells where a live object was defined, whatever name it now goes by."""

from __future__ import annotations

import builtins
import sys
import types
from typing import Any

COMPILED = (
    types.BuiltinFunctionType,
    types.MethodWrapperType,
    types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
    types.WrapperDescriptorType,
)
_PUBLIC_MODULES = {
    "posix": "os",
    "nt": "os",
    "posixpath": "os.path",
    "ntpath": "os.path",
    "genericpath": "os.path",
    "_collections_abc": "collections.abc",
    "pathlib._abc": "pathlib",
    "pathlib._local": "pathlib",
}
_HEAP_TYPE = 1 << 9


def origin(value: Any) -> str:
    """The full dotted name of a module, class, function or method. It is empty for any other object."""
    cls = type(value)  # Unlike isinstance, this runs no code of a proxy.
    if issubclass(cls, types.ModuleType):
        return _public(value.__name__)
    if cls is types.FunctionType:
        # `functools.wraps` rewrites a function's `__module__` and `__qualname__`, but neither of these.
        return f"{_public(value.__globals__.get('__name__', ''))}.{value.__code__.co_qualname}"
    if issubclass(cls, type):
        # A class that `exec` made outside any module claims to be a builtin.
        homeless = value.__module__ == "builtins" and value.__flags__ & _HEAP_TYPE
        known = not homeless or vars(builtins).get(value.__name__) is value
        return f"{_public(value.__module__) if known else ''}.{value.__qualname__}"
    if cls is types.MethodType:
        return _exported(value) or origin(value.__func__)
    if not issubclass(cls, COMPILED):
        return ""
    if vars(builtins).get(name := value.__name__) is value:
        return f"builtins.{name}"
    owner = getattr(value, "__objclass__", None) or value.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        return f"{_public(value.__module__ or '')}.{name}"
    classes = (owner if isinstance(owner, type) else type(owner)).__mro__
    definer = next((base for base in classes if name in vars(base)), type(owner))
    return _exported(value) or f"{origin(definer)}.{name}"


def classes_defining(fn: types.FunctionType) -> list[type]:
    """The classes that a plain function may be a method of. Only a search finds one that is local to a function."""
    name = fn.__qualname__.rpartition(".")[0]
    found: list[type] = []
    seen = set()
    pending: list[type] = [object] if name and not name.endswith("<locals>") else []
    while pending:
        cls = pending.pop()
        if id(cls) not in seen:
            seen.add(id(cls))
            pending += type.__subclasses__(cls)
            if cls.__qualname__ == name and cls.__module__ == fn.__module__:
                found.append(cls)
    # Namesakes from an earlier load of the module linger until the garbage collector runs.
    members = ((cls, member) for cls in found for member in vars(cls).values())
    return [cls for cls, each in members if (each.__func__ if type(each) is staticmethod else each) is fn] or found


def _exported(method: Any) -> str:
    """`random.randint` is a method of a hidden instance, but known by the name that its module gives it."""
    module = type(getattr(method, "__self__", None)).__module__
    name = getattr(method, "__name__", "")
    return f"{module}.{name}" if module == "random" and getattr(sys.modules[module], name, None) is method else ""


def _public(module: str) -> str:
    bare = module.lstrip("_")
    return _PUBLIC_MODULES.get(module) or (bare if bare in sys.stdlib_module_names else module)
