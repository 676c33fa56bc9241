"""Finds forbidden syntax and the outside names in Python source, without running it."""

from __future__ import annotations

import ast
import builtins
import io
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from gameable.determinism._forbidden import is_listed, kind_of_attribute, kind_of_name, token_of
from gameable.determinism._results import Comment, ForbiddenUse, Hazard

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ASYNC: dict[type, str] = {
    ast.AsyncFunctionDef: "async",
    ast.AsyncFor: "async",
    ast.AsyncWith: "async",
    ast.Await: "await",
}


class _Usage(Enum):
    VALUE = auto()
    CALLED = auto()
    TYPE = auto()
    """In an annotation or a type test, where a name is not an operation."""


@dataclass(frozen=True)
class Reference:
    """A chain such as `name.a.b`."""

    line: int
    name: str
    """Empty where the chain starts at a local variable or an expression."""
    attributes: tuple[str, ...]
    called: bool
    imports: tuple[str, ...] = ()
    """Everything that the tree imports under that name. A relative import keeps its dots."""

    def attribute_hits(self) -> list[ForbiddenUse]:
        """The uses that are forbidden by an attribute's name alone, whatever it belongs to."""
        kinds = (
            (name, kind_of_attribute(name, called=self.called and position == len(self.attributes)))
            for position, name in enumerate(self.attributes, 1)
        )
        return [ForbiddenUse(self.line, f".{name}", kind) for name, kind in kinds if kind]


_Visit = tuple[ast.AST, frozenset[str], _Usage]
"""A node, the local variables that hide outer names there, and what is done with its value."""


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def uses_in(tree: ast.AST) -> list[ForbiddenUse | Reference]:
    """The forbidden syntax in a tree and the outside names that it uses, in source order."""
    return _UseCollector(tree).read()


def names_bound(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes bind, other than by import."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs):
            names.add(node.name or "")
    return names


class _UseCollector:
    def __init__(self, tree: ast.AST) -> None:
        self._tree = tree
        self._found: list[tuple[tuple[int, int], ForbiddenUse | Reference]] = []
        nodes = list(ast.walk(tree))
        self._used = {node.id for node in nodes if isinstance(node, ast.Name)}
        self._declared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        # An import counts for the whole tree, wherever it stands: no order of execution can then hide one.
        self._imports: defaultdict[str, list[str]] = defaultdict(list)
        for name, target, _ in _imports(nodes):
            self._imports[name].append(target)

    def read(self) -> list[ForbiddenUse | Reference]:
        pending: list[_Visit] = [(self._tree, frozenset(), _Usage.VALUE)]
        while pending:
            node, local, role = pending.pop()
            self._note_syntax(node)
            pending += self._visit(node, local, role)
        return [use for _, use in sorted(self._found, key=lambda entry: entry[0])]

    def _note_syntax(self, node: ast.AST) -> None:
        match node:
            case ast.Constant(value=float() | complex()):
                self._hit(node, repr(node.value), Hazard.FLOAT)
            case ast.BinOp(op=ast.Div(), right=operand) | ast.AugAssign(op=ast.Div(), value=operand):
                self._hit(operand, "/", Hazard.FLOAT)
            case (
                ast.BinOp(op=ast.Pow(), right=ast.UnaryOp(op=ast.USub()) as operand)
                | ast.AugAssign(op=ast.Pow(), value=ast.UnaryOp(op=ast.USub()) as operand)
            ):
                self._hit(operand, "**-", Hazard.FLOAT)
            case ast.Call(func=ast.Name(id="pow"), args=[_, ast.UnaryOp(op=ast.USub())]):
                self._hit(node, "pow", Hazard.FLOAT)
            case ast.comprehension(is_async=1):
                self._hit(node.target, "async", Hazard.ASYNC)
            case ast.stmt() | ast.expr() if type(node) in _ASYNC:
                self._hit(node, _ASYNC[type(node)], Hazard.ASYNC)
            case ast.Import() | ast.ImportFrom():
                # An import is reported where it is used. One that is not used here is there for another module.
                for name, target, alias in _imports([node]):
                    if name not in self._used:
                        reference = Reference(alias.lineno, "", (), True, (target,))
                        self._found.append(((alias.lineno, alias.col_offset), reference))

    def _hit(self, node: ast.expr | ast.stmt, token: str, kind: Hazard) -> None:
        self._found.append(((node.lineno, node.col_offset), ForbiddenUse(node.lineno, token, kind)))

    def _visit(self, node: ast.AST, local: frozenset[str], role: _Usage) -> Iterator[_Visit]:
        if isinstance(node, ast.Name | ast.Attribute) or _constant_getattr(node):
            assert isinstance(node, ast.expr)
            yield from self._visit_chain(node, local, role)
        elif isinstance(node, ast.Call):
            yield node.func, local, _Usage.CALLED
            tests_type = isinstance(node.func, ast.Name) and node.func.id in ("isinstance", "issubclass")
            for position, argument in enumerate([*node.args, *node.keywords]):
                yield argument, local, _Usage.TYPE if tests_type and position == 1 else _Usage.VALUE
        elif isinstance(node, _Comprehension):
            # Only the first iterable is evaluated outside the comprehension's scope.
            first, *others = node.generators
            inner = local | names_bound(part for loop in node.generators for part in ast.walk(loop.target))
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            self._note_syntax(first)
            yield first.iter, local, _Usage.VALUE
            yield from ((part, inner, _Usage.VALUE) for part in (first.target, *first.ifs, *others, *results))
        else:
            inner = self._scope(node, local) if isinstance(node, Function | ast.ClassDef) else local
            for field, value in ast.iter_fields(node):
                is_type = field in ("annotation", "returns") or (role is _Usage.TYPE and not isinstance(node, Function))
                for child in value if isinstance(value, list) else [value]:
                    if isinstance(child, ast.AST):
                        yield child, inner if field == "body" else local, _Usage.TYPE if is_type else _Usage.VALUE

    def _visit_chain(self, node: ast.expr, local: frozenset[str], role: _Usage) -> Iterator[_Visit]:
        root, attributes = node, list[str]()
        while True:
            if isinstance(root, ast.Attribute):
                attributes.insert(0, root.attr)
                root = root.value
            elif spelled := _constant_getattr(root):
                root, attribute, defaults = spelled
                attributes.insert(0, attribute)
                yield from ((default, local, _Usage.VALUE) for default in defaults)
            else:
                break
        name, position = "", (node.lineno, node.col_offset)
        if not isinstance(root, ast.Name):
            position = node.end_lineno or 0, node.end_col_offset or 0
            yield root, local, _Usage.VALUE
        elif isinstance(root.ctx, ast.Load) and root.id not in local:
            name = root.id
        if role is not _Usage.TYPE:
            imports = tuple(self._imports.get(name, ()))
            self._found.append((position, Reference(position[0], name, (*attributes,), role is _Usage.CALLED, imports)))

    def _scope(self, node: Function | ast.ClassDef, outer: frozenset[str]) -> frozenset[str]:
        nodes = list(_in_scope(node.body if isinstance(node.body, list) else [node.body]))
        visible = self._declared | {name for name, _, _ in _imports(nodes)}
        if isinstance(node, ast.ClassDef):
            # A class's own names hide nothing: `hash = hash` in its body reads the builtin.
            return outer - names_bound(nodes) - visible
        parameters = {child.arg for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)}
        return (outer | parameters | names_bound(nodes)) - visible


def _in_scope(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    pending = list(body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function | ast.ClassDef | _Comprehension):
            pending += ast.iter_child_nodes(node)


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str, ast.alias]]:
    """Each name that an import binds, and what it then means."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield alias.asname or package, alias.name if alias.asname else package, alias
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            for alias in node.names:
                yield alias.asname or alias.name, module + alias.name, alias


def _constant_getattr(node: ast.AST) -> tuple[ast.expr, str, list[ast.expr]] | None:
    """The owner, the name and any default of `getattr(x, "name")`, which is `x.name` in another spelling."""
    match node:
        case ast.Call(func=ast.Name(id="getattr"), args=[owner, ast.Constant(value=str(name)), *defaults]):
            return owner, name, defaults
    return None


def scan_python(text: str) -> tuple[list[ForbiddenUse], list[Comment]]:
    """The forbidden uses and the comments of a module. Raises `SyntaxError` for text that is not Python."""
    tree = parse(text)
    uses = uses_in(tree)
    bound = names_bound(ast.walk(tree))
    stars = [name[:-1] for use in uses if isinstance(use, Reference) for name in use.imports if name.endswith("*")]
    stars = [star for star in stars if is_listed(star)]
    hits = [hit for use in uses for hit in ([use] if isinstance(use, ForbiddenUse) else _judge(use, bound, stars))]
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return hits, [Comment(token.start[0], token.string) for token in tokens if token.type == tokenize.COMMENT]


def _judge(reference: Reference, bound: set[str], stars: list[str]) -> list[ForbiddenUse]:
    name = reference.name
    if name == "__builtins__":
        return [ForbiddenUse(reference.line, name, Hazard.DYNAMIC)]
    meanings = list(reference.imports)
    if name in vars(builtins):
        # Even where the module binds that name too, it may do so later, or only sometimes.
        meanings.append(f"builtins.{name}")
    elif name and not meanings:
        # A star import from a forbidden module is a hit already; its names are added only where they are sure.
        meanings += [star + name for star in stars if name not in bound or not kind_of_name(f"{star}*")]
        if name not in bound and reference.attributes:
            meanings.append(name)  # A module that came in by a way that the text does not show.
    for meaning in meanings:
        full = ".".join((meaning, *reference.attributes))
        if kind := kind_of_name(full, passed_on=not reference.called):
            return [ForbiddenUse(reference.line, token_of(full), kind)]
    return reference.attribute_hits()
