"""Each spelling is put to both readers: the scan of the file and the inspection of the live function."""

import pytest

from gameable.determinism import inspect_function_forbidden, scan_paths

# What stands before the function, its body, and the one token in it.
FORBIDDEN = {
    "randomness": [
        ("import random", "return random.random()", "random.random"),
        ("import random as dice", "return dice.choice(x)", "random.choice"),
        ("from random import randint as roll", "return roll(1, 6)", "random.randint"),
        ("from random import random", "return random()", "random.random"),
        ("", "import secrets as s; return s.token_hex()", "secrets.token_hex"),
        ("", "from uuid import uuid4; return uuid4()", "uuid.uuid4"),
        ("from os import urandom", "return urandom(1)", "os.urandom"),
        ("", "import numpy as np; return np.random.rand()", "numpy.random.rand"),
        ("import random", "alias = random; return alias", "random"),
        ("import random", "return getattr(random, 'seed')()", "random.seed"),
        ("", "return x.shuffle([])", ".shuffle"),
        ("", "return map(x().randint, [], [])", ".randint"),
    ],
    "clock": [
        ("import time", "return f'{time.time()}'", "time.time"),
        ("from time import monotonic as m", "return m", "time.monotonic"),
        ("import datetime", "return datetime.datetime.now()", "datetime.datetime.now"),
        ("from datetime import datetime as dt", "return dt.utcnow()", "datetime.datetime.utcnow"),
        ("from datetime import date", "return [date.today]", "datetime.date.today"),
        ("import logging", "return logging.time.gmtime()", "logging.time.gmtime"),
        ("", "return type(x).now()", ".now"),
    ],
    "timer": [
        ("import time", "time.sleep(1)", "time.sleep"),
        ("from time import sleep as nap", "nap(1)", "time.sleep"),
        ("from threading import Timer", "Timer(1, x)", "threading.Timer"),
    ],
    "network": [
        ("import socket", "socket.socket()", "socket.socket"),
        ("", "import urllib.request; urllib.request.urlopen(x)", "urllib.request.urlopen"),
        ("", "import requests as r; r.get(x)", "requests.get"),
    ],
    "file-system": [
        ("", "return open(x)", "open"),
        ("from builtins import open as o", "return o(x)", "open"),
        ("from pathlib import Path", "return Path(x)", "pathlib.Path"),
        ("import os.path", "return os.path.exists(x)", "os.path.exists"),
        ("from os import listdir", "return listdir(x)", "os.listdir"),
        ("", "return x.read_text()", ".read_text"),
    ],
    "async": [
        ("", "async def g(): pass", "async"),
        ("", "return (y async for y in x)", "async"),
        ("", "return (await y for y in x)", "await"),
        ("import asyncio", "asyncio.run(x)", "asyncio.run"),
    ],
    "float": [
        ("", "return 0.5", "0.5"),
        ("", "return 1e3", "1000.0"),
        ("", "return 2j", "2j"),
        ("", "return x / 2", "/"),
        ("", "x /= 2", "/"),
        ("", "return x ** -1", "**-"),
        ("", "return pow(x, -1)", "pow"),
        ("", "return float(x)", "float"),
        ("import math", "return math.pi", "math.pi"),
        ("from math import sqrt as root", "return root(x)", "math.sqrt"),
        ("from operator import truediv", "return truediv(x, 2)", "operator.truediv"),
        ("", "return x.__truediv__(2)", ".__truediv__"),
    ],
    "identity": [
        ("", "return hash(x)", "hash"),
        ("", "return sorted(x, key=id)", "id"),
        ("import builtins", "return builtins.hash(x)", "hash"),
        ("hash = hash", "return hash(x)", "hash"),
        ("", "return x.__hash__()", ".__hash__"),
        ("", "return lambda id=id: id(x)", "id"),
        ("", "return [id for id in map(id, x)]", "id"),
        ("", "return {id: 1 for id in x}, id(x)", "id"),
        ("", "return (lambda id: id), id(x)", "id"),
        ("", "id = 1\n    class A: id = id", "id"),
        ("", "global id; y = id(x); id = 1", "id"),
        ("", "y: hash(x) = 1", "hash"),
    ],
    "environment": [
        ("import os", "return os.environ['A']", "os.environ"),
        ("", "return x.astimezone()", ".astimezone"),
        ("import platform", "return platform.node()", "platform.node"),
    ],
    "dynamic": [
        ("", "return eval(x)", "eval"),
        ("", "return __import__(x)", "__import__"),
        ("", "return getattr(x, x)", "getattr"),
        ("", "return globals()[x]", "globals"),
        ("", "return __builtins__[x]", "__builtins__"),
        ("import sys", "return sys.modules[x]", "sys.modules"),
        ("from importlib import import_module", "return import_module(x)", "importlib.import_module"),
        ("from datetime import datetime", "clock = datetime; return clock.now", "datetime.datetime"),
        ("import operator", "return operator.__dict__[x]", "operator.__dict__"),
    ],
}
CLEAN = [
    ("", '"""Not random.random() or 0.5."""\n    return "time.time()"  # open(x) / 2'),
    ("", "return x // 2 + x % 3 + 2 ** 63 + pow(x, 2)"),
    ("", "id, time = x; return id + time.real + x.id + x.now + x.hash"),
    ("import time\nfrom typing import Any", "return lambda time: time.time"),
    ("", "try: pass\n    except KeyError as id: return id"),
    ("from pathlib import Path", "y: list[float] | Path = x; return isinstance(y, (float, Path))"),
    ("from datetime import date, time, timedelta", "return date(2020, 1, 1) + timedelta(x), time(1), time.max"),
    ("import hashlib, json, re", "return hashlib.sha256(json.dumps(re.sub('a', '', x)).encode()).hexdigest()"),
    ("from hashlib import sha256\nfrom io import StringIO\nfrom os.path import join", "return sha256, StringIO, join"),
    ("from urllib.parse import quote\nfrom uuid import UUID", "return quote(x), UUID(x), getattr(x, 'a', None)"),
    ("import logging\nlog = logging.getLogger('rules')", "log.debug(x)"),
]


@pytest.mark.parametrize(
    ("kind", "head", "body", "token"), [(kind, *case) for kind, cases in FORBIDDEN.items() for case in cases]
)
def test_both_readers_find_each_spelling(load, kind, head, body, token):
    rules = load(f"{head}\ndef f(x):\n    {body}\n")
    assert inspect_function_forbidden(rules.f) == [token]
    last = scan_paths(rules.__file__)[-1]
    assert (last.line, last.token, last.kind) == (3 + body.count("\n"), token, kind)


@pytest.mark.parametrize(("head", "body"), CLEAN)
def test_neither_reader_minds_pure_code(load, head, body):
    rules = load(f"{head}\ndef f(x):\n    {body}\n")
    assert inspect_function_forbidden(rules.f) == []
    assert scan_paths(rules.__file__) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from random import *\nx = betavariate(1, 2)\nprint(x)", [(1, "random.*"), (2, "random.betavariate")]),
        ("from datetime import *\nx = datetime.now", [(2, "datetime.datetime.now")]),
        ("from time import time_ns as stamp", [(1, "time.time_ns")]),
        ("from .shims import *\nrandom.seed(1)", [(2, "random.seed")]),
        ("from . import compat\ncompat.math.sqrt(2)", [(2, ".compat.math.sqrt")]),
        ("def a():\n    global r\n    import random as r\ndef b():\n    r.seed()", [(5, "random.seed")]),
        ("def a(time):\n    def b():\n        import time\n        time.gmtime()", [(4, "time.gmtime")]),
        ("async def f(x):\n    async with x:\n        await x", [(1, "async"), (2, "async"), (3, "await")]),
        ("time = 5\ntime.bit_length()", []),
    ],
)
def test_the_scan_sees_what_only_a_whole_module_shows(tmp_path, source, expected):
    (tmp_path / "rules.py").write_text(source)
    assert [(found.line, found.token) for found in scan_paths(tmp_path)] == expected
