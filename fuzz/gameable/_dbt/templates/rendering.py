"""Renders a model's file with the macros of the manifest, and a small part of the context that dbt has.

What the context lacks makes the rendering fail or come out wrong. So hold the result against dbt's own before using it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NoReturn

from jinja2 import Template, TemplateError

from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._dbt.templates.adapter import Adapter, Column, Relation, Table
from gameable._dbt.templates.environment import JINJA

Interceptor = Callable[[str, Callable[[], object]], object]
"""Gives the result of a call in the model's own text, from the macro's name as written and a way to run it."""

_GLOBAL_PACKAGE = "dbt"
_MACRO = "gameable_macro"
_NO_DEFAULT = object()


class _Returned(Exception):
    """Ends a macro that calls `return`, as in dbt."""

    def __init__(self, value: object) -> None:
        self.value = value


class Renderer:
    """`render` raises whatever the template does."""

    def __init__(
        self,
        pipeline: Pipeline,
        model: DbtNode,
        adapter: Adapter,
        *,
        database: str,
        overrides: Mapping[str, object],
        intercept: Interceptor = lambda _, run: run(),
    ) -> None:
        self._pipeline, self._model, self._database = pipeline, model, database
        self._overrides, self._intercept = overrides, intercept
        self._depth = 0
        self._results: dict[str, object] = {}
        self._packages: dict[str, dict[str, str]] = {}
        """The text of each macro, by its package and its name."""
        for id, text in model.jinja.items():
            if id:
                _, package, name = id.split(".", 2)
                self._packages.setdefault(package, {})[name] = text
        self._context = self._macros() | self._builtins(adapter)

    def render(self) -> str:
        return _template(self._model.jinja[""]).render(self._context)

    def _macros(self) -> dict[str, Any]:
        """Each macro under its package, and under its bare name where dbt would find it so."""
        context: dict[str, Any] = {}
        for package in reversed(self._search_order(self._model.package)):
            for name, text in self._packages.get(package, {}).items():
                context[name] = partial(self._call, name, text)
        for package, macros in self._packages.items():
            context[package] = {name: partial(self._call, f"{package}.{name}", text) for name, text in macros.items()}
        return context

    def _search_order(self, package: str) -> list[str]:
        return [self._model.package, package, f"{_GLOBAL_PACKAGE}_{self._pipeline.adapter}", _GLOBAL_PACKAGE]

    def _builtins(self, adapter: Adapter) -> dict[str, Any]:
        methods = {name: getattr(adapter, name) for name in dir(adapter) if not name.startswith("_")}
        return {
            "adapter": SimpleNamespace(**methods, behavior={}, dispatch=self._dispatch),
            "api": SimpleNamespace(Column=Column),
            "config": _nothing,
            "exceptions": SimpleNamespace(warn=_nothing),
            "execute": True,
            "load_result": self._results.get,
            "log": _nothing,
            "modules": SimpleNamespace(re=SimpleNamespace(sub=re.sub, match=re.match, search=re.search)),
            "ref": lambda *names: self._relation(names[-1]),
            "return": _return,
            "source": lambda *names: self._relation(".".join(names)),
            "store_result": self._store_result,
            "target": {"type": self._pipeline.adapter, "database": self._database},
            "this": Relation(self._model, self._pipeline.database),
            "var": self._var,
        }

    def _call(self, written: str, text: str, /, *arguments: object, **keywords: object) -> object:
        if written in self._overrides:
            return self._overrides[written]

        def run() -> object:
            self._depth += 1
            try:
                return vars(_macro(text).make_module(self._context))[_MACRO](*arguments, **keywords)
            except _Returned as returned:
                return returned.value
            finally:
                self._depth -= 1

        return run() if self._depth else self._intercept(written, run)

    def _dispatch(self, macro_name: str, macro_namespace: str = _GLOBAL_PACKAGE) -> Callable[..., object]:
        for package in self._search_order(macro_namespace):
            for name in (f"{self._pipeline.adapter}__{macro_name}", f"default__{macro_name}"):
                if text := self._packages.get(package, {}).get(name):
                    return partial(self._call, name, text)
        raise TemplateError(f"there is no macro {macro_name}")

    def _relation(self, name: str) -> Relation:
        node = self._pipeline.named(name)
        if node is None:
            raise TemplateError(f"there is no {name}")
        return Relation(node, self._pipeline.database)

    def _var(self, name: str, default: object = _NO_DEFAULT) -> object:
        value = self._pipeline.variables.get(name, default)
        if value is _NO_DEFAULT:
            raise TemplateError(f"{name} is not set")
        is_template = isinstance(value, str) and "{{" in value
        return _template(str(value)).render(self._context) if is_template else value

    def _store_result(self, name: str, response: object, agate_table: Table) -> str:
        self._results[name] = {"data": agate_table.rows, "table": agate_table}
        return ""


@cache
def _template(text: str) -> Template:
    return JINJA.from_string(text)


@cache
def _macro(text: str) -> Template:
    """A template that defines the macro under our own name. Jinja would hide one that starts with an underscore."""
    return JINJA.from_string(re.sub(r"(\{%[-+]?\s*macro\s+)\w+", rf"\1{_MACRO}", text, count=1))


def _return(value: object) -> NoReturn:
    raise _Returned(value)


def _nothing(*_: object, **__: object) -> str:
    return ""
