"""Which Python names are forbidden, and why.

The standard library is forbidden unless it is listed as pure, so a module that nobody thought of is an alarm.
"""

from __future__ import annotations

import sys

from gameable.determinism._results import Hazard


def _table(words: dict[Hazard, str]) -> dict[str, Hazard]:
    return {word: kind for kind, text in words.items() for word in text.split()}


_FORBIDDEN = _table(
    {
        Hazard.RANDOMNESS: "random secrets uuid os.urandom os.getrandom numpy.random faker",
        Hazard.CLOCK: """time timeit os.times arrow pendulum datetime.datetime.now datetime.datetime.utcnow
            datetime.datetime.today datetime.date.today datetime.datetime.fromtimestamp datetime.date.fromtimestamp""",
        Hazard.TIMER: "time.sleep sched signal threading.Timer",
        Hazard.NETWORK: """socket socketserver ssl select selectors http urllib xmlrpc ftplib smtplib imaplib poplib
            requests httpx urllib3 aiohttp websockets grpc paramiko boto3 redis psycopg psycopg2 pymysql""",
        Hazard.FILE_SYSTEM: """builtins.open os io pathlib shutil tempfile glob fileinput filecmp linecache mmap sqlite3
            dbm shelve zipfile tarfile gzip bz2 lzma codecs.open contextlib.chdir apsw aiofiles
            logging.FileHandler logging.handlers logging.config logging.basicConfig zoneinfo.available_timezones""",
        Hazard.ASYNC: "asyncio trio anyio gevent concurrent threading multiprocessing builtins.aiter builtins.anext",
        Hazard.FLOAT: """builtins.float builtins.complex math cmath statistics operator.truediv operator.itruediv
            numpy scipy pandas torch""",
        Hazard.IDENTITY: "builtins.hash builtins.id",
        Hazard.ENVIRONMENT: "os.environ os.getenv builtins.input builtins.breakpoint",
        Hazard.DYNAMIC: """builtins.eval builtins.exec builtins.compile builtins.__import__ builtins.getattr
            builtins.globals builtins.locals builtins.vars importlib sys.modules operator.attrgetter
            operator.methodcaller""",
    }
)

_PURE_TEXT = """
    __future__ abc array ast base64 binascii bisect builtins calendar codecs collections contextlib copy copyreg csv
    dataclasses datetime decimal difflib enum errno fnmatch fractions functools graphlib hashlib heapq hmac html
    ipaddress itertools json keyword logging numbers operator pprint re reprlib shlex string struct textwrap tomllib
    types typing unicodedata warnings weakref zlib zoneinfo
    _blake2 _md5 _sha1 _sha2 _sha256 _sha3 _sha512 _weakrefset
    io.BytesIO io.StringIO urllib.parse uuid.UUID uuid.uuid3 uuid.uuid5 uuid.NAMESPACE_DNS uuid.NAMESPACE_URL
    pathlib.PurePath pathlib.PurePosixPath pathlib.PureWindowsPath http.HTTPStatus sys.maxsize sys.exit
    os.path.join os.path.basename os.path.dirname os.path.splitext
"""
_PURE = frozenset(_PURE_TEXT.split())

_HOLDERS = frozenset(name.rsplit(".", depth)[0] for name in _FORBIDDEN for depth in range(1, name.count(".") + 1))
"""Modules and classes with a forbidden member. Once one is passed around, nobody can tell which member is used."""

_ATTRIBUTES = _table(
    {
        Hazard.RANDOMNESS: "randint randrange randbytes getrandbits gauss urandom uuid1 uuid4",
        Hazard.CLOCK: "utcnow perf_counter time_ns",
        Hazard.NETWORK: "urlopen recv sendall",
        Hazard.FILE_SYSTEM: """read_text read_bytes write_text write_bytes iterdir rglob mkdir rmdir unlink
            is_file is_dir is_symlink readlink symlink_to chmod""",
        Hazard.FLOAT: "__truediv__ __rtruediv__ __itruediv__ __float__ total_seconds",
        Hazard.IDENTITY: "__hash__",
        Hazard.DYNAMIC: "__globals__ __builtins__ __subclasses__ __getattribute__ __import__ f_globals f_builtins",
    }
)
_METHODS = _table(
    {
        Hazard.RANDOMNESS: "random choice choices shuffle sample uniform",
        Hazard.CLOCK: "now today time monotonic",
        Hazard.TIMER: "sleep",
        Hazard.NETWORK: "connect",
        Hazard.FILE_SYSTEM: "open exists stat lstat glob touch",
        Hazard.FLOAT: "timestamp",
        Hazard.ENVIRONMENT: "astimezone",
    }
)
"""These are everyday names for data too (`context.now`), so only a call counts."""


def kind_of_name(name: str, *, passed_on: bool = False) -> Hazard | None:
    """Why a full dotted name, such as `os.path.exists` or `builtins.open`, is forbidden."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        prefix = ".".join(parts[:length])
        if prefix in _FORBIDDEN:
            return _FORBIDDEN[prefix]
        if prefix in _PURE:
            break
    else:
        if parts[0] in sys.stdlib_module_names:
            return Hazard.ENVIRONMENT
    if (passed_on and name in _HOLDERS) or name.partition(".__dict__")[0] in _HOLDERS - {name}:
        return Hazard.DYNAMIC
    # One module reached through another that imported it: `logging.time.time`.
    inner = () if parts[0] == "datetime" else (part.lstrip("_") for part in parts[1:-1])
    return next((_FORBIDDEN[part] for part in inner if part in _FORBIDDEN), None) or _ATTRIBUTES.get(parts[-1])


def kind_of_attribute(name: str, *, called: bool) -> Hazard | None:
    """Why an attribute is forbidden whatever it belongs to, since the type of an argument is not known."""
    return _ATTRIBUTES.get(name) or (_METHODS.get(name) if called else None)


def is_listed(name: str) -> bool:
    """Whether these tables speak for that name's package, so that its source need not be read."""
    package = name.partition(".")[0]
    return package in sys.stdlib_module_names or package in _FORBIDDEN


def token_of(name: str) -> str:
    return name.removeprefix("builtins.")
