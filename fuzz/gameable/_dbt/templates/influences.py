"""What may make dbt compile a model to other SQL in another run, although no file has changed.

It is read from the trees of the model's Jinja and macros.
Nothing is rendered, so a branch counts if any run may take it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache

from jinja2 import TemplateSyntaxError, nodes

from gameable._dbt.incremental import as_run
from gameable._dbt.macros import names_of
from gameable._dbt.pipeline import DbtNode, Overrides, Pipeline
from gameable._dbt.templates.environment import JINJA

HARMLESS_MACROS = ("is_incremental", "get_intervals_between")
"""These ask the database, but not about a parent or its rows."""


class Kind(StrEnum):
    """Each value is how a sentence names it."""

    VAR = "a var"
    ENV_VAR = "an environment variable"
    TARGET = "dbt's target"
    TABLE_NAME = "where dbt builds a table"
    QUERY = "a query's answer"
    RUN = "when and how dbt runs"


_CONTEXT = {
    "var": Kind.VAR,
    "env_var": Kind.ENV_VAR,
    "dbt_metadata_envs": Kind.ENV_VAR,
    "target": Kind.TARGET,
    "this": Kind.TABLE_NAME,
    "database": Kind.TARGET,
    "schema": Kind.TARGET,
    "run_query": Kind.QUERY,
    "load_result": Kind.QUERY,
    "adapter.execute": Kind.QUERY,
    "modules": Kind.RUN,
    "run_started_at": Kind.RUN,
    "invocation_id": Kind.RUN,
    "invocation_args_dict": Kind.RUN,
    "thread_id": Kind.RUN,
    "selected_resources": Kind.RUN,
    "flags": Kind.RUN,
    "should_full_refresh": Kind.RUN,
}
"""The parts of dbt's context that differ between runs."""
_STEADY = ("modules.re", "modules.itertools", "target.type", "flags.WHICH")
"""Parts of those that are pure functions, or by which packages only choose how to spell the same query."""
_SILENT = ("config", "log", "print", "exceptions")
"""What is passed to these does not reach the SQL."""


@dataclass(frozen=True)
class Influence:
    kind: Kind
    name: str = ""
    """For a var, where the template spells that out."""
    default: nodes.Expr | None = None
    """What that call of `var` gives if the var is not set."""


@dataclass(frozen=True)
class Tag:
    """A `{{ }}` of the model's file that something influences, with the plain text on each side of it."""

    before: str
    after: str
    influences: frozenset[Influence]


@dataclass
class Influences:
    tags: list[Tag] = field(default_factory=list)
    on_shape: set[Influence] = field(default_factory=set)
    """Those on a statement such as `{% if %}`, which may change any part of the query."""

    @property
    def every(self) -> set[Influence]:
        return self.on_shape.union(*(tag.influences for tag in self.tags))


def influences_on(pipeline: Pipeline, model: DbtNode, overrides: Overrides) -> Influences:
    """Those on the model's own SQL that these overrides leave open."""
    template = _parsed(as_run(model.jinja.get("", ""), incremental=overrides.is_incremental))
    if template is None:
        return Influences(on_shape={Influence(Kind.RUN)})
    reader = _Reader(pipeline, model, overrides)
    reader.read(template.body)
    return reader.found


class _Reader:
    def __init__(self, pipeline: Pipeline, model: DbtNode, overrides: Overrides) -> None:
        self.found = Influences()
        self._variables = pipeline.variables
        self._overrides = overrides
        self._assigned: dict[str, set[Influence]] = {}
        """The influences on each variable that the model's file has set so far."""
        self._entered: list[str] = []
        """The texts that are being read, because a macro may call itself."""
        self._macros: dict[str, list[str]] = {}
        # dbt's own macros give the same SQL for the same arguments, but for those in _CONTEXT.
        built_in = ("macro.dbt.", f"macro.dbt_{pipeline.adapter}.")
        for id, text in model.jinja.items():
            if id and not id.startswith(built_in) and names_of(id).isdisjoint(HARMLESS_MACROS):
                for name in names_of(id):
                    self._macros.setdefault(name, []).append(text)

    def read(self, statements: Sequence[nodes.Node]) -> None:
        """Add what these statements of the model's file show to `found`."""
        for statement in statements:
            if isinstance(statement, nodes.Output):
                self.found.tags += self._tags(statement.nodes)
            elif isinstance(statement, nodes.Assign | nodes.AssignBlock):
                self._assign(statement)
            elif isinstance(statement, nodes.If) and self._is_false(statement.test):
                self.read([*statement.elif_, *statement.else_])
            elif isinstance(statement, nodes.If):
                self.found.on_shape |= self._on(statement.test, self._assigned)
                self.read([*statement.body, *statement.elif_, *statement.else_])
            elif isinstance(statement, nodes.For):
                for part in statement.iter_child_nodes(only=("iter", "test")):
                    self.found.on_shape |= self._on(part, self._assigned)
                self.read([*statement.body, *statement.else_])
            else:
                self.found.on_shape |= self._on(statement, self._assigned)

    def _tags(self, parts: Sequence[nodes.Expr]) -> Iterator[Tag]:
        texts = [part.data if isinstance(part, nodes.TemplateData) else "" for part in parts]
        for part, before, after in zip(parts, ["", *texts], [*texts[1:], ""], strict=False):
            influences = self._on(part, self._assigned)
            is_relation = isinstance(part, nodes.Call) and _dotted(part.node) in ("ref", "source")
            if is_relation and before.endswith("'"):
                # As a value, a table's name holds the target's database and schema.
                influences.add(Influence(Kind.TABLE_NAME))
            if influences:
                yield Tag(before, after, frozenset(influences))

    def _assign(self, statement: nodes.Assign | nodes.AssignBlock) -> None:
        influences = self._on(statement, self._assigned)
        changed = [each.name for each in statement.find_all(nodes.Name) if each.ctx == "store"]
        changed += [each.name for each in statement.find_all(nodes.NSRef)]
        # A method may change its object, as in `{% set _ = days.append(today) %}`.
        for call in statement.find_all(nodes.Call):
            owner, _, method = _dotted(call.node).partition(".")
            if method and owner in self._assigned:
                changed.append(owner)
        for name in changed:
            self._assigned.setdefault(name, set()).update(influences)

    def _on(self, node: nodes.Node, local: dict[str, set[Influence]]) -> set[Influence]:
        """The influences on a part of a template, given those on the template's own variables."""
        if name := _dotted(node):
            return self._on_name(name, local)
        if isinstance(node, nodes.Call):
            return self._on_call(node, local)
        if isinstance(node, nodes.If) and self._is_false(node.test):
            return self._on_all([*node.elif_, *node.else_], local)
        found = self._on_all(node.iter_child_nodes(), local)
        if isinstance(node, nodes.Filter) and node.name == "random":
            found.add(Influence(Kind.RUN))
        return found

    def _is_false(self, condition: nodes.Node) -> bool:
        """Whether the condition needs an incremental run, and this is a full one."""
        if isinstance(condition, nodes.And):
            return self._is_false(condition.left) or self._is_false(condition.right)
        is_question = isinstance(condition, nodes.Call) and _dotted(condition.node) == "is_incremental"
        return is_question and not self._overrides.is_incremental

    def _on_all(self, parts: Iterable[nodes.Node], local: dict[str, set[Influence]]) -> set[Influence]:
        found: set[Influence] = set()
        for part in parts:
            found |= self._on(part, local)
        return found

    def _on_name(self, name: str, local: dict[str, set[Influence]]) -> set[Influence]:
        parts = name.split(".")
        first, first_two = parts[0], ".".join(parts[:2])
        found = set(local.get(first, ()))
        if first_two in _STEADY or name in self._overrides.macros:
            return found
        kind = _CONTEXT.get(first_two) or _CONTEXT.get(first)
        if kind and first not in local:
            found.add(Influence(kind))
        return found | self._on_macro(parts[-1])

    def _on_call(self, call: nodes.Call, local: dict[str, set[Influence]]) -> set[Influence]:
        called = _dotted(call.node)
        if called in self._overrides.macros or called.partition(".")[0] in _SILENT:
            return set()
        arguments = [*call.args, *(keyword.value for keyword in call.kwargs)]
        subject = str(arguments[0].value) if arguments and isinstance(arguments[0], nodes.Const) else ""
        if called == "var" and subject:
            return self._on_var(subject, next(iter(arguments[1:]), None), local)
        if called == "env_var" and subject in self._overrides.env_vars:
            return set()
        if called == "adapter.dispatch":
            return self._on_macro(subject)
        return self._on_all(call.iter_child_nodes(), local)

    def _on_var(self, name: str, default: nodes.Expr | None, local: dict[str, set[Influence]]) -> set[Influence]:
        if name in self._overrides.vars:
            return set()
        value = self._variables.get(name)
        if isinstance(value, str) and ("{{" in value or "{%" in value):
            # dbt renders such a var, so it is a part of the project's code, as a macro is.
            return self._on_text(value)
        found = {Influence(Kind.VAR, name, default)}
        if default is not None and name not in self._variables:
            found |= self._on(default, local)
        return found

    def _on_macro(self, name: str) -> set[Influence]:
        found: set[Influence] = set()
        for text in self._macros.get(name, ()):
            found |= self._on_text(text)
        return found

    def _on_text(self, text: str) -> set[Influence]:
        """All that a macro or a var reads, wherever in its text."""
        if text in self._entered:
            return set()
        template = _parsed(text)
        if template is None:
            return {Influence(Kind.RUN)}
        # Its own variables hide dbt's of the same name. What they are set to is read where that is written.
        own = (each.name for each in template.find_all(nodes.Name) if each.ctx != "load")
        self._entered.append(text)
        found = self._on(template, {name: set() for name in own})
        self._entered.pop()
        return found


def _dotted(node: nodes.Node) -> str:
    """The text of a name that is read, such as `target.name`. Empty for any other node."""
    if isinstance(node, nodes.Name) and node.ctx == "load":
        return node.name
    if isinstance(node, nodes.Getattr) and (owner := _dotted(node.node)):
        return f"{owner}.{node.attr}"
    return ""


@cache
def _parsed(text: str) -> nodes.Template | None:
    try:
        return JINJA.parse(text)
    except TemplateSyntaxError:
        return None
