"""Generated SQLite databases, written as people write them, and a way to look at one from outside."""

from dataclasses import dataclass

import apsw
import sqlite_vec
from hypothesis import strategies as st

TABLE_NAMES = ["orders", "Items", "order", "line items", 'we"ird', "tábla", "it's", "old_orders"]
COLUMN_NAMES = ["name", "Total", "like", "end", "key", "a b", 'q"t', "größe", "rowid", "x,y", "select", "note"]
BARE = {"orders", "Items", "tábla", "old_orders", "name", "Total", "like", "end", "key", "größe", "rowid", "note"}
TYPES = {
    "integer": ["INTEGER", "INT", "UNSIGNED BIG INT", "bigint"],
    "text": ["TEXT", "VARCHAR(40)", "BLOB SUB_TYPE TEXT", "character varying (20)"],
    "real": ["REAL", "DECIMAL(10, 2)", "DOUBLE PRECISION"],
    "time": ["TEXT", "DATETIME", "TIMESTAMP"],
    "any": ["ANY", "", "BLOB"],
}
COMMAS = [", ", ",\n  ", ", -- one, (two\n  ", " /* a, 'b */, ", " -- why;\n  , "]
ROWIDS = [3, 4, 9, 12, 20]


def connect(script=""):
    db = apsw.Connection(":memory:")
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.execute(script).fetchall()
    return db


def statements(db):
    return [sql for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid")]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@dataclass
class _Table:
    name: str
    ref: str
    columns: dict
    """The kind of value in each column that is not generated, by its quoted name."""
    key: list
    rowid: str | None
    rows: int


def _one(draw, options):
    return draw(st.sampled_from(options))


def _maybe(draw, text, odds=3):
    return text if _one(draw, range(odds)) == odds - 1 else ""


def _spelled(draw, name):
    return _one(draw, [name] * (name in BARE) + [quoted(name), f"[{name}]", f"`{name}`"])


def _value(kind, row):
    number = ROWIDS[row]
    time = f"'2024-01-{number:02} 10:00:00'"
    return {
        "integer": str(number),
        "text": f"'word{number}'",
        "real": f"{number}.5",
        "time": time,
        "any": f"'0{number}'",
    }[kind]


def _reference(draw, parent):
    columns = _maybe(draw, f" ({', '.join(parent.key)})", 2)
    action = _one(draw, ["", " ON DELETE CASCADE", " ON UPDATE SET NULL ON DELETE NO ACTION", " on delete set default"])
    deferral = _one(draw, ["", " NOT DEFERRABLE", " DEFERRABLE INITIALLY DEFERRED"])
    return f"REFERENCES {quoted(parent.name.replace('orders', 'ORDERS'))}{columns}{action}{deferral}"


def _column(draw, ref, kind, strict):
    listed = ", ".join(_value(kind, row) for row in range(len(ROWIDS)))
    check = f"{ref} IN ({listed})" if kind == "text" else f"length({ref}) > 0"
    clauses = [
        _maybe(draw, _one(draw, ["NOT NULL", "CONSTRAINT needed NOT NULL", "not null ON CONFLICT FAIL"]), 2),
        _maybe(draw, _one(draw, ["UNIQUE", "UNIQUE ON CONFLICT IGNORE"]), 5),
        _maybe(draw, f"DEFAULT {_one(draw, [_value(kind, 0), f'({_value(kind, 1)})', 'NULL'])}"),
        _maybe(draw, f"CHECK ({check})", 4),
        _maybe(draw, "COLLATE NOCASE", 4) if kind == "text" else "",
    ]
    declared = TYPES[kind][0] if strict else _one(draw, TYPES[kind])
    return " ".join(filter(None, [ref, declared, *draw(st.permutations(clauses))]))


def _table(draw, name, earlier):
    strict = bool(_maybe(draw, "STRICT", 4))
    names = draw(st.lists(st.sampled_from(COLUMN_NAMES), min_size=2, max_size=4, unique=True))
    columns = {_spelled(draw, column): _one(draw, list(TYPES)) for column in names}
    parts = [_column(draw, ref, kind, strict) for ref, kind in columns.items()]
    first, second, *_ = columns
    rules, key = [], ["id"]
    style = _one(draw, ["alias", "autoincrement", "apart", "text", "composite", "none"])
    if style in ("composite", "none"):
        key = [first, second] if style == "composite" else []
        rules += [f"PRIMARY KEY ({first} DESC, {second})"] if key else []
    else:
        inline = {"alias": "INTEGER PRIMARY KEY", "autoincrement": "INTEGER PRIMARY KEY AUTOINCREMENT"}
        parts.insert(0, "id " + {**inline, "apart": "integer NOT NULL", "text": "TEXT PRIMARY KEY"}[style])
        columns = {"id": "text" if style == "text" else "integer", **columns}
        rules += ["CONSTRAINT pk PRIMARY KEY (ID)"] if style == "apart" else []
    rows = _one(draw, [5, 3, 2])
    parents = [table for table in earlier if table.key == ["id"] and table.rows >= rows]
    if parents and _maybe(draw, "a key", 2):
        parent = _one(draw, parents)
        columns["parent_id"] = kind = parent.columns["id"]
        inline = _maybe(draw, f" {_reference(draw, parent)}", 2)
        parts.append(f"parent_id {TYPES[kind][0]}{inline}")
        rules += [] if inline else [f"FOREIGN KEY (parent_id) {_reference(draw, parent)}"]
    stored = _one(draw, ["", " STORED", " VIRTUAL NOT NULL"])
    parts.append(_maybe(draw, f"size INT {_maybe(draw, 'GENERATED ALWAYS ', 2)}AS (length({second})){stored}", 4))
    rules.append(_maybe(draw, f"UNIQUE ({second}, {first})", 4))
    rules.append(_maybe(draw, f"CONSTRAINT [both] CHECK ({first} IS NOT NULL OR {second} IS NOT NULL)", 4))
    without = _maybe(draw, "WITHOUT ROWID") if key and style != "autoincrement" else ""
    parts.append(_one(draw, [", ", " "]).join(filter(None, rules)))
    ref, options = _spelled(draw, name), ", ".join(filter(None, [without, "STRICT" * strict]))
    sql = f"CREATE TABLE {ref} ({_one(draw, COMMAS).join(filter(None, parts))}) {options}".rstrip()
    is_alias = style in ("alias", "autoincrement", "apart")
    return _Table(name, ref, columns, key, None if without else "id" if is_alias else "_rowid_", rows), sql


def _rows(table):
    implicit = {"_rowid_": "integer"} if table.rowid == "_rowid_" else {}
    columns = {**implicit, **table.columns}
    rows = (f"({', '.join(_value(kind, row) for kind in columns.values())})" for row in range(table.rows))
    return f"INSERT INTO {table.ref} ({', '.join(columns)}) VALUES {', '.join(rows)}"


def _companions(draw, table, number):
    """Indexes, views, triggers and a search table."""
    ref, one, other = table.ref, _one(draw, list(table.columns)), _one(draw, list(table.columns))
    terms = _one(draw, [one, f"{one} DESC, {other}", f"lower({one})", f"{one} COLLATE NOCASE"])
    where = _maybe(draw, f" WHERE {other} IS NOT NULL")
    yield _maybe(draw, f"CREATE {_maybe(draw, 'UNIQUE ', 2)}INDEX ix{number} ON {ref} ({terms}){where}", 2)
    if _maybe(draw, "a view"):
        yield f"CREATE VIEW v{number} AS SELECT {_one(draw, ['*', one])} FROM {ref}"
        yield _maybe(draw, f"CREATE VIEW vv{number} AS SELECT {one} FROM v{number}")
    if _maybe(draw, "an audit"):
        yield f"CREATE TABLE log{number} (entry TEXT)"
        event = _one(draw, ["INSERT", "UPDATE", f"UPDATE OF {one}"])
        yield (
            f"CREATE TRIGGER audit{number} AFTER {event} ON {ref} BEGIN\n"
            f"  INSERT INTO log{number} (entry) VALUES (CASE WHEN new.{one} IS NULL THEN 'a;b' ELSE 'set' END);\nEND"
        )
    guard = f"BEFORE INSERT ON {ref} WHEN NEW.{other} = 'no' BEGIN SELECT RAISE(ABORT, 'no'); END"
    yield _maybe(draw, f"CREATE TRIGGER guard{number} {guard}", 4)
    plain = [column for column in table.columns if column != "id"][:2]
    if table.rowid == "id" and "rowid" not in "".join(table.columns) and _maybe(draw, "a search table"):
        fts, listed = f"fts{number}", ", ".join(plain)
        content = table.name.replace("'", "''")
        yield f"CREATE VIRTUAL TABLE {fts} USING fts5({listed}, content='{content}', content_rowid='id')"
        add = f"INSERT INTO {fts} (rowid, {listed}) VALUES (new.id, new.{plain[0]}, new.{plain[1]});"
        old = ", ".join(f"old.{column}" for column in plain)
        remove = f"INSERT INTO {fts} ({fts}, rowid, {listed}) VALUES ('delete', old.id, {old});"
        for event, body in (("INSERT", add), ("DELETE", remove), ("UPDATE", f"{remove} {add}")):
            yield f"CREATE TRIGGER {fts}_{event.lower()} AFTER {event} ON {ref} BEGIN {body} END"


def _vectors(draw):
    optional = {
        "bits bit[8]": "vec_bit(x'0{0}')",
        "small int8[8]": "vec_int8('[{0},2,3,4,5,6,7,-8]')",
        "label text": "'label{0}'",
        "shard integer partition key": "{0}",
        "+extra text": "'extra{0}'",
    }
    key = _one(draw, [{}, {"chunk_id TEXT PRIMARY KEY": "'chunk{0}'"}, {"id integer primary key": "{0}"}])
    embedding = "embedding float[8]" + _maybe(draw, " distance_metric=cosine")
    chosen = {part: value for part, value in optional.items() if _maybe(draw, part)}
    parts = {**key, embedding: "'[0.{0},-0.5,0.25,1,0,0.75,-1,0.5]'", **chosen}
    yield f"CREATE VIRTUAL TABLE vectors USING vec0({', '.join(parts)}, chunk_size=8)"
    parts = parts if key else {"rowid": "{0}", **parts}
    names = ", ".join(part.split()[0].lstrip("+") for part in parts)
    for row in (2, 5, 7):
        yield f"INSERT INTO vectors ({names}) VALUES ({', '.join(parts.values()).format(row)})"


@st.composite
def databases(draw):
    """A script that builds a healthy database with a few rows in each table. Shrinks to one plain table."""
    tables, script = [], []
    for number, name in enumerate(draw(st.lists(st.sampled_from(TABLE_NAMES), min_size=1, max_size=3, unique=True))):
        table, sql = _table(draw, name, tables)
        tables.append(table)
        script += [sql, *_companions(draw, table, number), _rows(table)]
        if "AUTOINCREMENT" in sql:
            script.append("UPDATE sqlite_sequence SET seq = 50")
    if _maybe(draw, "vectors"):
        script += _vectors(draw)
    if _maybe(draw, "a search table with its own text", 4):
        script += [
            "CREATE VIRTUAL TABLE notes USING fts5(title, body, tag UNINDEXED, tokenize = 'porter unicode61')",
            "INSERT INTO notes (rowid, title, body, tag) VALUES (2, 'one', 'dogs', 't'), (7, 'two', 'cats', 'u')",
        ]
    return "".join(f"{statement};\n" for statement in script if statement)
