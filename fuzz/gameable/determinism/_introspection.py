"""Leads from a live object back to its definition: its full name, and for a function its syntax tree."""

from __future__ import annotations

import ast
import builtins
import copy
import dis
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from gameable.determinism._python import Function, parse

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
    """The public name of a method such as `random.randint`, which belongs to a hidden instance. Else empty."""
    module = type(getattr(method, "__self__", None)).__module__
    name = getattr(method, "__name__", "")
    return f"{module}.{name}" if module == "random" and getattr(sys.modules[module], name, None) is method else ""


def _public(module: str) -> str:
    bare = module.lstrip("_")
    return _PUBLIC_MODULES.get(module) or (bare if bare in sys.stdlib_module_names else module)


class NoSource(Exception):
    """What a callable does cannot be read. The text says which and why."""


def definitions(fn: FunctionType) -> list[Function]:
    """The function's own node, less its decorators. Lambdas that cannot be told apart are all returned."""
    code = fn.__code__
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename, fn.__globals__))
    absent = NoSource(f"{code.co_qualname} has no source")
    if not source:
        raise absent
    changed = NoSource(f"{code.co_filename} has changed since {code.co_qualname} was loaded")
    # Python 3.13 keeps the text of `python -c` under the name that all code from `eval` has.
    changed = absent if code.co_filename == "<string>" else changed
    try:
        nodes, codes = _index(source)
    except (SyntaxError, ValueError):
        raise changed from None
    place = code.co_name, code.co_firstlineno
    candidates = [node for node in nodes if _place(node) == place]
    written = {part for other in codes if (other.co_name, other.co_firstlineno) == place for part in _parts(other)}
    loaded = _parts(code)
    # pytest compiles `assert` into code of its own, which no source has.
    if not candidates or not (loaded <= written or "@pytest_ar" in loaded):
        raise changed
    # Of nested lambdas the innermost is meant, and the walk that found them goes from the outside in.
    exact = [node for node in candidates if isinstance(node, ast.Lambda) and _is_body(node.body, code)]
    return [_undecorated(node) for node in exact[-1:] or candidates]


def globals_read(code: CodeType) -> set[str]:
    return {step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"}


@lru_cache(maxsize=32)
def _index(source: str) -> tuple[list[Function], list[CodeType]]:
    tree = parse(source)
    with warnings.catch_warnings(action="ignore"):
        module = compile(tree, "<source>", "exec", dont_inherit=True)
    return [node for node in ast.walk(tree) if isinstance(node, Function)], list(_nested(module))


def _place(node: Function) -> tuple[str, int]:
    if isinstance(node, ast.Lambda):
        return "<lambda>", node.lineno
    return node.name, min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def _is_body(body: ast.expr, code: CodeType) -> bool:
    # Instructions that the compiler adds of its own have no columns, or an empty span.
    spans = [
        ((line or 0, column or 0), (end_line or 0, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return bool(spans) and all(first <= start and end <= last for start, end in spans)


def _undecorated(node: Function) -> Function:
    """The node without its decorators. What those add to a call is found in the wrapper that they returned."""
    if isinstance(node, ast.Lambda):
        return node
    bare = copy.copy(node)
    bare.decorator_list = []
    return bare


def _parts(code: CodeType) -> set[str]:
    """The names, operators and floats in compiled code: all that a scan of other source could miss."""
    return {
        str(step.argval) if step.opcode in dis.hasname else step.argrepr
        for step in _instructions(code)
        if step.opcode in dis.hasname or step.opname == "BINARY_OP" or isinstance(step.argval, float)
    }


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for inner in _nested(code):
        yield from dis.get_instructions(inner)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
