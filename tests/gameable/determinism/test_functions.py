"""What only a live function shows: where its names really lead."""

import functools
import textwrap
import time

import pytest

from gameable.determinism import DeterminismError, assert_no_forbidden_ops, inspect_function_forbidden

HEAD = """\
import abc, collections, contextlib, dataclasses, datetime, enum, functools, json, pathlib, random, time, typing
def dirty(*args): return time.time()
"""
REACHES_THE_CLOCK = {
    "global that is the function": "now = time.time\ndef f(): return now()",
    "helper of a helper": "def g(): return dirty()\ndef f(): return g()",
    "mutual recursion": "def g(): return f() + dirty()\ndef f(): return g()",
    "closure": "def make(t): return lambda: t()\nf = make(time.time)",
    "module in a closure": "def make(t): return lambda: t.time()\nf = make(time)",
    "default": "def make(t):\n def f(clock=t): return clock()\n return f\nf = make(time.time)",
    "keyword default": "def make(t):\n def f(*, clock=t): return clock()\n return f\nf = make(dirty)",
    "default worked out once": "def f(start=int(time.time())): return start",
    "table": "T = {'a': [{dirty, len}]}\ndef f(): return T",
    "method of a table": "get = {'a': dirty}.get\ndef f(): return get('a')()",
    "factory": "T = collections.defaultdict(dirty)\ndef f(): return T[0]",
    "partial": "f = functools.partial(dirty, 1)",
    "argument of a partial": "f = functools.partial(lambda clock: clock(), clock=time.time)",
    "cache": "f = functools.lru_cache(dirty)",
    "context manager": "f = contextlib.contextmanager(dirty)",
    "single dispatch": "@functools.singledispatch\ndef f(x): return x\nf.register(int, dirty)",
    "wrapped": "def d(fn): return lambda: fn()\n@d\n@d\ndef f(): return time.time()",
    "wrapper": "def d(fn):\n @functools.wraps(fn)\n def w(): return time.time()\n return w\nf = d(json.dumps)",
    "attribute of the function": "def f(): return f.clock()\nf.clock = dirty",
    "bound method": "class A:\n def f(self): return self.g()\n def g(self): return dirty()\nf = A().f",
    "plain method": "def m():\n class A:\n  def f(s): return s.g()\n  g = dirty\n return A\nA = m()\nf = A.f",
    "private method": "class A:\n def f(self): return self.__g()\n def __g(self): return dirty()\nf = A().f",
    "class method": "class A:\n g = staticmethod(dirty)\n @classmethod\n def f(cls): return cls.g()\nf = A.f",
    "super": "class A:\n f = dirty\nclass B(A):\n def f(self): return super().f()\nf = B.f",
    "property": "class A:\n p = property(dirty)\ndef f(): return A().p",
    "named before it is reached": "class A:\n g = dirty\ndef use(a): return a.g()\ndef f(): return use, A",
    "callable object": "class A:\n __call__ = dirty\nf = A()",
    "class": "class f:\n def __init__(self): dirty()",
    "metaclass": "class M(type):\n __call__ = dirty\nclass A(metaclass=M): pass\ndef f(): return A()",
    "instance attribute": "class A: pass\na = A()\na.clock = dirty\ndef f(): return a.clock()",
    "slot": "class A:\n __slots__ = ('c',)\na = A()\na.c = dirty\ndef f(): return a.c()",
    "callback of a base": "class E(json.JSONEncoder):\n default = dirty\ndef f(x): return json.dumps(x, cls=E)",
    "field factory": "@dataclasses.dataclass\nclass A:\n t: int = dataclasses.field(default_factory=dirty)\nf = A",
    "post init": "@dataclasses.dataclass\nclass A:\n __post_init__ = dirty\ndef f(): return A()",
    "second lambda on a line": "g, f = (lambda: 0.5), (lambda: time.time())",
    "first lambda on a line": "f, g = (lambda: time.time()), (lambda: 0.5)",
    "inner lambda": "f = (lambda x=0.5: lambda: time.time())()",
    "outer lambda": "f = lambda: lambda: time.time()",
    "lambda inside a statement": "f = dict(\n a=1,\n b=lambda: (\n  time.time()),\n)['b']",
}
CLEAN = {
    "sibling method": "class A:\n def f(self): return 1\n g = dirty\nf = A().f",
    "lambda beside a dirty one": "f, g = (lambda: 1), (lambda: time.time())",
    "own function named as a builtin": "def hash(x): return 1\ndef f(): return hash(1)",
    "dataclass": "@dataclasses.dataclass(frozen=True, order=True)\nclass A:\n x: float\ndef f(): return A(1)",
    "named tuple": "class A(typing.NamedTuple):\n x: int = 1\ndef f(): return A()._replace(x=2)",
    "enum": "class A(enum.StrEnum):\n X = 'x'\nclass B(enum.IntFlag):\n Y = 1\ndef f(): return A.X, B.Y",
    "error and abstract class": "class E(ValueError): pass\nclass A(abc.ABC): pass\ndef f(): raise E(A)",
    "cache": "@functools.cache\ndef f(n): return f(n - 1)",
    "method beside a namesake of its class": "class A:\n __eq__ = dirty\nB = A\nclass A:\n def f(s): pass\nf = A.f",
    "static method likewise": "class A:\n __eq__ = dirty\nB = A\nclass A:\n @staticmethod\n def f(): pass\nf = A.f",
    "constants": "import re, decimal\nC = re.compile('a'), decimal.Decimal(1), datetime.date.min\ndef f(): return C",
    "unindented string in a method": "class A:\n def f(self):\n  return '''\ntime.time()'''\nf = A.f",
}


@pytest.mark.parametrize("source", REACHES_THE_CLOCK.values(), ids=REACHES_THE_CLOCK)
def test_the_clock_is_found_however_it_is_reached(load, source):
    assert inspect_function_forbidden(load(HEAD + source).f) == ["time.time"]


@pytest.mark.parametrize("source", CLEAN.values(), ids=CLEAN)
def test_what_cannot_be_reached_or_is_pure_does_not_count(load, source):
    assert inspect_function_forbidden(load(HEAD + source).f) == []


@pytest.mark.parametrize(
    ("value", "token"),
    [
        ("0.25", "0.25"),
        ("{'rate': (0.25,)}", "0.25"),
        ("hash", "hash"),
        ("object.__hash__", "object.__hash__"),
        ("datetime.datetime.now", "datetime.datetime.now"),
        ("random.Random()", "random.Random"),
        ("random.Random().random", "random.Random.random"),
        ("random.Random().choice", "random.Random.choice"),
        ("type('Dice', (random.Random,), {})", "random.Random"),
        ("pathlib.Path().mkdir", "pathlib.Path.mkdir"),
        ("[time]", "time"),
    ],
)
def test_a_global_is_judged_by_what_it_is(load, value, token):
    assert inspect_function_forbidden(load(f"{HEAD}G = {value}\ndef f(): return G").f) == [token]


def test_tokens_are_distinct_and_in_source_order(load):
    rules = load(HEAD + "def f(x): return [0.5 if id(x) / 2 else dirty() for _ in hash(x) + id(x) + 0.5]")
    assert inspect_function_forbidden(rules.f) == ["0.5", "id", "/", "time.time", "hash"]


@pytest.mark.parametrize(
    "source",
    [
        "import kit.tools\ndef f(): return kit.tools.stamp()",
        "import kit.tools\ndef f():\n t = kit.tools\n return t.stamp()",
        "def f():\n import kit.tools\n return kit.tools.stamp()",
        "def f():\n from kit import tools\n return tools.stamp()",
        "def f():\n from kit import lazy\n return lazy()",
    ],
)
def test_helpers_in_other_modules_are_followed(load, source):
    others = {
        "kit/__init__": "from .lazy import lazy",
        "kit/lazy": "def lazy():\n from .tools import stamp\n return stamp()",
        "kit/tools": "import time\ndef stamp(): return time.time()\ndef unused(): return 0.5",
    }
    assert inspect_function_forbidden(load(source, others).f) == ["time.time"]


def test_a_name_that_is_not_defined_yet_could_be_anything(load):
    def early():
        return later()

    assert inspect_function_forbidden(early) == ["later"]
    later = None
    assert inspect_function_forbidden(load("def f(): return missing.thing()").f) == ["missing.thing"]


@pytest.mark.parametrize("fn", [len, time.time, int, functools.partial(len), eval("lambda: 1"), textwrap.dedent])
def test_a_function_without_source_is_an_error(fn):
    with pytest.raises(DeterminismError, match="no source"):
        inspect_function_forbidden(fn)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("g = eval('lambda: 1')\ndef f(): return g()", "<lambda> has no source"),
        ("n = {}\nexec('class A:\\n def __init__(s): pass', n)\nA = n['A']\nf = lambda: A()", "__init__ has no source"),
        ("from jsonschema_rs import is_valid\nf = lambda: is_valid", "compiled"),
        ("def f():\n import nowhere\n return nowhere.g()", "nowhere, which f imports, cannot be loaded"),
    ],
)
def test_a_helper_without_source_is_an_error_too(load, source, message):
    with pytest.raises(DeterminismError, match=message):
        inspect_function_forbidden(load(source).f)


@pytest.mark.parametrize("edited", ["def f(x): return x // 2", "\n\ndef f(x): return x / 2", "def f("])
def test_source_that_was_edited_after_loading_is_not_trusted(load, tmp_path, edited):
    rules = load("def f(x): return x / 2")
    (tmp_path / "rules.py").write_text(edited)
    with pytest.raises(DeterminismError, match="has changed since f was loaded"):
        inspect_function_forbidden(rules.f)


def test_a_function_whose_asserts_pytest_rewrote_can_be_inspected():
    def rule(x):
        assert x > 0
        return x / 2

    assert inspect_function_forbidden(rule) == ["/"]


def test_the_assertion_names_the_label_and_every_token():
    assert assert_no_forbidden_ops(lambda x: x // 2) is None
    with pytest.raises(DeterminismError, match=r"^score uses forbidden operations: id, /$") as caught:
        assert_no_forbidden_ops(lambda x: id(x) / 2, label="score")
    assert (caught.value.label, caught.value.tokens) == ("score", ("id", "/"))


def test_what_is_not_callable_is_refused():
    with pytest.raises(TypeError, match="not str"):
        inspect_function_forbidden("def f(): pass")
