"""The model and the changes, held against what SQLite itself says of generated databases."""

import shutil
import subprocess
from dataclasses import replace

import apsw
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hypothesis_ddl.dialects.sqlite.alter import alter
from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.schema import changes as ch
from hypothesis_ddl.schema.model import ConstraintKind, Storage, Vector
from tests.support.needs import need
from tests.support.schemas import connect, databases, quoted, statements


def seeded(examples):
    """Without shrinking, which takes minutes here: a failure shows the SQL at fault."""
    return settings(
        max_examples=examples,
        phases=[Phase.generate],
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def every_change(schema):
    for target in (*schema.tables, *schema.views, *schema.indexes, *schema.triggers):
        yield from (ch.Drop(target), ch.Decoy(target))
    for table in schema.tables:
        yield ch.DropStrict(table.name)
        yield from (ch.DropOption(table.name, option) for option in table.options)
        for column in table.columns:
            at = table.name, column.name
            yield from (ch.DropColumn(*at), ch.RenameColumn(*at, "renamed"))
            yield from (ch.Retype(*at, to) for to in ("TEXT", "INTEGER", "BLOB"))
            yield from (ch.DropTrait(*at, trait) for trait in ch.Trait)
            if column.vector:
                yield from (
                    ch.Reshape(*at, Vector(kind, width)) for kind in ("float", "int8", "bit") for width in (4, 16)
                )
        for rule in table.constraints:
            yield from (ch.DropConstraint(table.name, rule), ch.DropActions(table.name, rule))
            yield from (ch.LoosenCheck(table.name, rule, "1 = 1"), ch.RepointKey(table.name, rule, "gone"))
    yield from (ch.WeakenIndex(index.name, part) for index in schema.indexes for part in ch.IndexPart)
    yield from (ch.EmptyTrigger(trigger.table, trigger.name) for trigger in schema.triggers)


def applicable(schema, changes):
    try:
        return "\n".join(alter(schema, changes))
    except ch.Inapplicable:
        return None


def facts(db):
    """All that can be seen of a database, each fact under a key that says what it is about."""
    schema, seen = parse(statements(db)), {}
    assert not schema.warnings
    for table in schema.tables:
        name = table.name
        seen["table", name, "strict"] = table.strict
        seen |= {("option", name, option.text): True for option in table.options}
        seen |= {("rule", name, rule): True for rule in table.constraints}
        readable = {column.name: f"{table.ref}.{quoted(column.name)}" for column in table.columns}
        for column in table.columns:
            seen["column", name, column.name] = column
        if table.content:
            seen["rowids", name, ""] = db.execute(f"SELECT id FROM {quoted(name + '_docsize')}").fetchall()
            continue
        if "WITHOUT ROWID" not in table.sql and (table.storage is Storage.ORDINARY or not table.primary_key):
            rowid = "_rowid_" if table.storage is Storage.ORDINARY else "rowid"
            seen["rowids", name, ""] = sorted(db.execute(f"SELECT {rowid} FROM {table.ref}"))
        seen["count", name, ""] = db.execute(f"SELECT count(*) FROM {table.ref}").get
        for column, ref in readable.items():
            seen["values", name, column] = sorted(db.execute(f"SELECT quote({ref}) FROM {table.ref}"))
    for each in (*schema.indexes, *schema.triggers, *schema.views):
        seen["object", getattr(each, "table", each.name), each.name] = each.sql
    if db.table_exists("main", "sqlite_sequence"):
        counted = db.execute("SELECT name, seq FROM sqlite_sequence")
        seen |= {("sequence", name, ""): seq for name, seq in counted if schema.table(name)}
    return seen


def may_differ(change, schema, key):
    """Whether this change is allowed to touch this fact."""
    what, owner, part = key
    if isinstance(change, ch.Drop | ch.Decoy):
        name = change.target.name
        return name in (owner, part) or (what == "rule" and part.parent.lower() == name.lower())
    if isinstance(change, ch.WeakenIndex | ch.EmptyTrigger):
        return what == "object" and part == getattr(change, "index", getattr(change, "trigger", None))
    table = schema.table(change.table)
    column, rule = getattr(change, "column", None), getattr(change, "constraint", None)
    drops_column = isinstance(change, ch.DropColumn)
    loses_key = (drops_column and column in table.primary_key) or (rule and rule.kind is ConstraintKind.PRIMARY_KEY)
    if (
        what == "rule"
        and part.parent == table.name
        and (loses_key or column in part.parent_columns or "renamed" in part.parent_columns)
    ):
        return loses_key or drops_column or isinstance(change, ch.RenameColumn)
    if isinstance(change, ch.RenameColumn) and what == "object":
        return True
    if owner != table.name:
        return False
    if loses_key and (what == "sequence" or (what == "column" and part in table.primary_key)):
        return True
    if loses_key and what == "rowids":
        return "WITHOUT ROWID" in table.sql or table.storage is Storage.VECTOR
    match change:
        case ch.DropColumn() | ch.RenameColumn():
            names = {column, "renamed"}
            if what == "option":
                return any((option.column, option.text) == (column, part) for option in table.options)
            if what == "object":
                return any(index.name == part for index in schema.indexes)
            return bool(names & set(part.columns)) if what == "rule" else part in names
        case ch.Retype() | ch.Reshape():
            return part == column or (what == "values" and table.column(part).generated)
        case ch.DropTrait():
            return (what, part) == ("column", column) or (what == "sequence" and change.trait is ch.Trait.AUTOINCREMENT)
        case ch.DropStrict():
            return what == "table"
        case ch.DropOption():
            return (what, part) == ("option", change.option.text)
        case ch.RepointKey():
            return what == "rule" and part.columns == rule.columns and part.parent in (rule.parent, "gone")
    if what == "column":
        return part in rule.columns and bool(table.column(part).choices)
    return what == "rule" and replace(part, expression=rule.expression, actions=rule.actions) == rule


@seeded(80)
@given(databases())
def test_the_model_agrees_with_the_pragmas(script):
    db = connect(script)
    schema = parse(statements(db))
    assert parse(script) == schema
    assert (schema.warnings, db.execute("PRAGMA foreign_key_check").fetchall()) == ((), [])
    listed = db.execute("SELECT name, strict FROM pragma_table_list WHERE type IN ('table', 'virtual')")
    assert {table.name: table.strict for table in schema.tables} == {
        name: strict for name, strict in listed if not name.startswith(("sqlite_", "vectors_"))
    }
    for table in schema.tables:
        info = db.execute("SELECT * FROM pragma_table_xinfo(?) WHERE hidden != 1", [table.name]).fetchall()
        if table.storage is Storage.VECTOR and not table.primary_key:
            del info[0]
        assert [column.name for column in table.columns] == [row[1] for row in info]
        assert table.primary_key == tuple(row[1] for row in sorted(info, key=lambda row: row[5]) if row[5])
        keys = db.execute(f"SELECT {', '.join(table.row_key)} FROM {table.ref}").fetchall()
        assert len({key for key in keys if None not in key}) == len(keys)
        if table.storage is not Storage.ORDINARY:
            continue
        required = {rule.columns[0] for rule in table.constraints_of(ConstraintKind.NOT_NULL)}
        for column, (_, name, declared, not_null, default, in_key, hidden) in zip(table.columns, info, strict=True):
            assert (column.type.upper(), column.generated) == (declared.upper(), hidden > 1)
            assert column.default in (default, f"({default})")
            assert (name in required) == not_null or (in_key and not_null)
            _, collation, _, _, autoincrement = db.column_metadata("main", table.name, name)
            assert (column.collation or "BINARY", column.autoincrement) == (collation, autoincrement)
        links = db.execute("SELECT * FROM pragma_foreign_key_list(?)", [table.name])
        assert [(rule.parent.lower(), rule.columns, sorted(rule.actions)) for rule in table.foreign_keys] == [
            (
                parent.lower(),
                (child,),
                [f"ON {on} {do}" for on, do in (("DELETE", d), ("UPDATE", u)) if do != "NO ACTION"],
            )
            for _, _, parent, child, _, u, d, _ in links
        ]
        indexes = db.execute("SELECT * FROM pragma_index_list(?)", [table.name]).fetchall()
        assert {(index.name, index.unique, bool(index.where)) for index in schema.indexes_on(table.name)} == {
            (name, unique, partial) for _, name, unique, origin, partial in indexes if origin == "c"
        }
        has_key_index = any(origin == "pk" for _, _, _, origin, _ in indexes)
        assert any(column.serial for column in table.columns) == bool(table.primary_key and not has_key_index)


@seeded(20)
@given(databases())
def test_a_change_alters_its_one_thing_and_keeps_all_else(script):
    db = connect(script)
    schema, before = parse(statements(db)), facts(db)
    for change in every_change(schema):
        if (sql := applicable(schema, [change])) is None:
            continue
        db.execute("BEGIN")
        try:
            db.execute(sql)
        except apsw.ConstraintError:
            assert isinstance(change, ch.Retype), sql
        else:
            after = facts(db)
            differing = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
            assert differing, sql
            assert not {key for key in differing if not may_differ(change, schema, key)}, sql
        db.execute("ROLLBACK")


@seeded(80)
@given(databases(), st.randoms(use_true_random=True))
def test_any_series_of_changes_applies_with_one_rebuild_of_each_table(script, random):
    db = connect(script)
    schema = parse(statements(db))
    singles = [change for change in every_change(schema) if applicable(schema, [change])]
    for _ in range(10):
        series = random.sample(singles, min(len(singles), random.choice([2, 3, 5])))
        if (sql := applicable(schema, series)) is None:
            continue
        gone = {change.target.name for change in series if isinstance(change, ch.Drop | ch.Decoy)}
        kept = [table for table in schema.tables if table.name not in gone and not table.content]
        counts = "".join(f"SELECT count(*) FROM {table.ref};" for table in kept)
        before = db.execute(counts).fetchall()
        db.execute(f"BEGIN; {sql}")
        assert db.execute(counts).fetchall() == before
        assert all(sql.count(f"DROP TABLE {table.ref};") <= 1 for table in schema.tables)
        db.execute("ROLLBACK")


@seeded(15)
@given(databases().filter(lambda script: "vec0" not in script))
def test_the_sqlite3_shell_replays_every_change(script):
    need(shutil.which("sqlite3"), "the sqlite3 shell")
    schema = parse(script)
    replays = (applicable(schema, [change]) for change in every_change(schema))
    session = script + "".join(f"BEGIN;\n{sql}\nROLLBACK;\n" for sql in replays if sql) + "SELECT 'done';"
    shell = subprocess.run(["sqlite3", "-bail", ":memory:"], input=session, capture_output=True, encoding="utf-8")
    assert (shell.stdout, shell.stderr) == ("done\n", "")


@pytest.mark.parametrize("source", [st.text(), databases()], ids=["any text", "a damaged script"])
@seeded(60)
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_no_text_makes_the_parser_raise(source, data, random, caplog):
    words = data.draw(source).split(" ")
    for _ in range(5):
        at = random.randrange(len(words))
        words[at : at + random.choice([1, 1, 4])] = [
            random.choice([*words, *"()',;\"[.=\0\ud800", "", "/*", "ALTER TABLE"])
        ]
        schema = parse(" ".join(words))
        assert len(schema.warnings) >= len(schema.opaque)
        assert all(table.row_key for table in schema.tables)
    assert not caplog.records
