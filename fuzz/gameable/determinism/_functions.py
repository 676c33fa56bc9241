"""Inspects a live function, and all that it can reach, for forbidden operations. It never calls the function."""

from __future__ import annotations

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import resolve_name
from types import FunctionType, MethodType, ModuleType
from typing import Any, cast

from gameable.determinism._forbidden import is_listed, kind_of_name, token_of
from gameable.determinism._introspection import COMPILED, NoSource, classes_defining, definitions, globals_read, origin
from gameable.determinism._python import Reference, uses_in
from gameable.determinism._results import DeterminismError, ForbiddenUse, label_of

_GENERATED = re.compile(r"__(init|new|repr|eq|ne|lt|le|gt|ge|hash|setattr|delattr)__")
_GENERATORS = ("__dataclass_fields__", "__attrs_attrs__", "_fields")
_PLAIN_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")


def inspect_function_forbidden(fn: Callable[..., object]) -> list[str]:
    """The distinct forbidden tokens in `fn`, in source order. Those of a helper stand where it is first named.

    Raises `DeterminismError` where there is no source to read.
    """
    return _tokens(fn, label_of(fn))


def assert_no_forbidden_ops(fn: Callable[..., object], *, label: str | None = None) -> None:
    """Raise `DeterminismError` unless `fn` is shown to use no forbidden operation."""
    __tracebackhide__ = True
    name = label or label_of(fn)
    if tokens := _tokens(fn, name):
        raise DeterminismError(f"{name} uses forbidden operations: {', '.join(tokens)}", label=name, tokens=(*tokens,))


def _tokens(fn: object, label: str) -> list[str]:
    if not callable(fn):
        raise TypeError(f"Expected a function, not {type(fn).__name__}.")
    try:
        return _Inspection().run(fn)
    except NoSource as reason:
        advice = "Inspect a Python function that was loaded from a file as it is now."
        raise DeterminismError(f"{label} cannot be shown to be clean: {reason}. {advice}", label=label) from None


@dataclass(frozen=True)
class _ForbiddenName:
    text: str


class _Inspection:
    """A depth-first walk. Each step yields tokens, and further objects to look at, in source order."""

    def __init__(self) -> None:
        self._read_source = False
        # A member of a module, class or instance counts once any code that was reached names such an attribute.
        self._named: set[str] = set()
        self._waiting: defaultdict[str, list[object]] = defaultdict(list)

    def run(self, fn: object) -> list[str]:
        tokens: dict[str, None] = {}
        seen: dict[int, object] = {}
        pending: list[object] = [*(classes_defining(fn) if isinstance(fn, FunctionType) else ()), fn]
        while pending:
            value = pending.pop()
            if type(value) is _ForbiddenName:
                tokens[value.text] = None
            elif id(value) not in seen:
                seen[id(value)] = value
                pending += reversed(list(self._look_at(value)))
        if isinstance(fn, COMPILED) or not (self._read_source or tokens):
            raise NoSource("it has no source outside the standard library")
        return list(tokens)

    def _look_at(self, value: Any) -> Iterable[object]:
        cls, name = type(value), origin(value)
        if not name:
            return self._instance(value)
        if is_listed(name) and kind_of_name(name, passed_on=True):
            return [_ForbiddenName(token_of(name))]
        if cls is MethodType:
            return [value.__func__, value.__self__]
        if cls is FunctionType:
            # A wrapper from the standard library, such as `contextmanager`'s, is as clean as what it holds.
            return _held(value) if is_listed(name) else self._function(value)
        if issubclass(cls, COMPILED):
            if not is_listed(name):
                raise NoSource(f"{name} is compiled and has no source")
            owner = getattr(value, "__self__", None)
            return [] if isinstance(owner, ModuleType) else [owner]
        if is_listed(name):
            return []
        return self._class(value) if issubclass(cls, type) else self._members(vars(value).items())

    def _function(self, fn: FunctionType) -> Iterator[object]:
        self._read_source = True
        closure = _closure(fn)
        # mypy knows this attribute on a first run, and loses it in its cache.
        outer = {**cast("Any", fn).__builtins__, **fn.__globals__, **closure}
        needed = globals_read(fn.__code__) | set(fn.__code__.co_freevars)
        for node in definitions(fn):
            for use in uses_in(node):
                if isinstance(use, ForbiddenUse):
                    yield _ForbiddenName(use.token)
                    continue
                found = [step for target in use.imports for step in _imported(target, use, fn)]
                if use.name == "__builtins__" or (use.name in needed and use.name not in outer):
                    found.append(_ForbiddenName(".".join((use.name, *use.attributes))))  # It could be anything.
                elif use.name in outer:
                    found += _resolve(outer[use.name], use)
                yield from found
                if any(type(step) is _ForbiddenName for step in found):
                    continue
                yield from (_ForbiddenName(hit.token) for hit in use.attribute_hits())
                for attribute in use.attributes:
                    self._named.add(attribute)
                    yield from self._waiting.pop(attribute, ())
        yield from (fn.__defaults__, fn.__kwdefaults__, closure.get("__class__"))
        yield from self._members(vars(fn).items())

    def _class(self, cls: type) -> Iterator[object]:
        generates = any(marker in vars(cls) for marker in _GENERATORS)
        members = []
        for name, member in vars(cls).items():
            fn = member.__func__ if isinstance(member, staticmethod) else member
            fn = vars(fn).get("__wrapped__", fn) if type(fn) is FunctionType else None
            if generates and _GENERATED.fullmatch(name) and fn and fn.__code__.co_filename.startswith("<"):
                yield from _held(fn)  # It only moves fields about, but holds their defaults and factories.
            else:
                members.append((name, member))
        # A base from the standard library may call any method, by a name that no code here shows.
        yield from self._members(members, every=_extends_listed(cls))
        for base in cls.__bases__:
            yield from _resolve(base, Reference(0, "", (), called=True))
        yield type(cls)

    def _instance(self, value: Any) -> Iterator[object]:
        cls = type(value)
        name = origin(cls)
        if cls in (float, complex):
            yield _ForbiddenName(repr(value))
        elif is_listed(name) and kind_of_name(name):
            yield _ForbiddenName(token_of(name))
        elif cls in (list, tuple):
            yield from value
        elif cls in (set, frozenset):
            yield from sorted(value, key=lambda member: origin(member) or repr(member))
        elif is_listed(name):
            if not name.startswith("logging."):  # Every logger leads to every handler, and so to their files.
                yield from (part for part in gc.get_referents(value) if part is not cls)
        else:
            yield cls
            if _extends_listed(cls) or any(vars(base).get("__slots__") for base in cls.__mro__):
                yield from gc.get_referents(value)
            else:
                yield from self._members(getattr(value, "__dict__", {}).items())

    def _members(self, members: Iterable[tuple[str, object]], *, every: bool = False) -> Iterator[object]:
        for stored_as, member in list(members):
            name = re.sub(r"^_[^_]\w*?(?=__)", "", stored_as)  # `self.__x` is stored as `_Class__x`.
            if name.startswith("__") and name.endswith("__"):
                # Syntax calls these without naming them. The others are records: annotations, a module's loader.
                # From Python 3.14 on, annotations are held as a function.
                if (callable(member) or isinstance(member, classmethod)) and not name.startswith("__annotate"):
                    yield member
            elif every or name in self._named or stored_as in self._named:
                yield member
            else:
                self._waiting[name].append(member)


def _resolve(value: object, reference: Reference) -> list[object]:
    """Follow a chain through the user's modules, then judge it by name or hand on the object that it reached."""
    attributes = list(reference.attributes)
    while attributes and type(value) is ModuleType and not is_listed(origin(value)) and attributes[0] in vars(value):
        value = vars(value)[attributes.pop(0)]
    name = origin(value)
    if not is_listed(name):
        return [value]
    return _judge(".".join((name, *attributes)), reference) or ([] if isinstance(value, type | ModuleType) else [value])


def _judge(name: str, reference: Reference) -> list[object]:
    return [_ForbiddenName(token_of(name))] if kind_of_name(name, passed_on=not reference.called) else []


def _imported(target: str, reference: Reference, fn: FunctionType) -> list[object]:
    if is_listed(target):
        return _judge(".".join((target, *reference.attributes)), reference)
    try:
        value = _load(resolve_name(target, fn.__globals__.get("__package__")))
        module = value
        for attribute in reference.attributes:  # `import a.b` binds `a`, and loads `a.b` besides.
            if not isinstance(module, ModuleType) or "__path__" not in vars(module):
                break
            module = _load(f"{module.__name__}.{attribute}")
    except Exception as error:
        raise NoSource(f"{target}, which {fn.__qualname__} imports, cannot be loaded ({error})") from None
    return _resolve(value, reference)


def _load(name: str) -> object:
    """Import a dotted name. As with `from parent import child`, an attribute comes before a submodule."""
    parent, _, child = name.rpartition(".")
    if parent and hasattr(module := import_module(parent), child):
        return getattr(module, child)
    return import_module(name)


def _extends_listed(cls: type) -> bool:
    return any(is_listed(name) and name not in _PLAIN_BASES for name in map(origin, cls.__mro__))


def _closure(fn: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            values[name] = cell.cell_contents
    return values


def _held(fn: FunctionType) -> list[object]:
    """The values in a function's closure and defaults."""
    closure = [value for value in _closure(fn).values() if not isinstance(value, ModuleType)]
    return [*closure, fn.__defaults__, fn.__kwdefaults__]
