"""Which macros each model and test may call."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from gameable._dbt.macros import MATERIALIZATION, names_of, words_in_tags
from gameable._dbt.manifest.fields import Fields
from gameable._dbt.manifest.resources import Resources
from gameable._dbt.pipeline import DbtNode, DbtTest


class MacroCalls:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._macros = resources, resources.macros

    def jinja(self, fields: Fields) -> dict[str, str]:
        """The resource's own text under the empty key, and by their ids that of the macros which it calls."""
        text = fields.optional("raw_code", str)
        return {"": text} | self._with_callees(self._callees(fields, text))

    def shared_macros(self, callers: Iterable[DbtNode | DbtTest]) -> frozenset[str]:
        """The names of the macros that run without a call in a model or a test, such as `generate_schema_name`."""
        built_in = {name for id in self._macros if id.startswith("macro.dbt.") for name in names_of(id)}
        called = {name for caller in callers for id in caller.jinja for name in names_of(id)}
        uncalled = built_in - called
        # A project replaces one of dbt's macros by defining another of the same name.
        ids = [id for id in self._macros if names_of(id) & uncalled or f".{MATERIALIZATION}" in id]
        for hook in self._resources.of("operation").values():
            ids += self.jinja(hook)
        return frozenset(name for id in self._with_callees(ids) for name in names_of(id))

    def _with_callees(self, ids: Iterable[str]) -> dict[str, str]:
        """By their ids, the text of these macros and of all that they call, however deep."""
        found: dict[str, str] = {}
        waiting = list(ids)
        while waiting:
            id = waiting.pop()
            if id in self._macros and id not in found:
                found[id] = self._macros[id].optional("macro_sql", str)
                waiting += self._callees(self._macros[id], found[id])
        return found

    def _callees(self, fields: Fields, text: str) -> list[str]:
        """The ids of the macros that a resource or a macro with this text may call."""
        found = list(fields.section("depends_on").items("macros", str))
        if self._resources.is_own(fields):
            # dbt does not list a macro that is passed on as a value, or looked up by its name.
            for word in sorted(words_in_tags(text)):
                found += self._own_macros.get(word, ())
        return found

    @cached_property
    def _own_macros(self) -> dict[str, list[str]]:
        """The ids of the project's own macros, by each name that may call them."""
        found: dict[str, list[str]] = {}
        for id, each in self._macros.items():
            if self._resources.is_own(each):
                for name in names_of(id):
                    found.setdefault(name, []).append(id)
        return found
