"""One dbt model and its parents, without dbt, and the unit tests that are made for it."""

import math
from contextlib import closing
from pathlib import Path

import duckdb
import yaml

from gameable._dbt.pipeline import DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.unit_tests.making import ModelMutant, make_tests
from gameable._dbt.unit_tests.translation import Translator
from gameable._dbt.unit_tests.transpiling import WarehouseTranslator
from gameable._dbt.unit_tests.writing import unit_test_text
from gameable._engines.scratchpad import in_memory
from hypothesis_ddl.edits import edits_of


class Model:
    """`parents` gives each table of the schema `raw` as "name type, name type". `promises` are their data tests."""

    def __init__(self, sql, *, dialect="duckdb", result="", promises=(), jinja=None, **parents):
        self.sql, self.dialect = sql, dialect
        self.columns = {name: _columns(text) for name, text in parents.items()}
        self.columns |= {"model": _columns(result)} if result else {}
        nodes = {name: DbtNode(name, name, NodeKind.TABLE, Path(name), "raw", name, f"raw.{name}") for name in parents}
        self.node = DbtNode(
            *("model", "model", NodeKind.TABLE, Path("model.sql"), "marts", "model", "marts.model", sql),
            parents=tuple(parents),
            inputs=tuple(parents),
            jinja=jinja or {"": sql},
        )
        tests = [
            DbtTest(generic, generic, Path(), (table,), "", column=column, generic=generic, arguments=arguments)
            for table, column, generic, arguments in promises
        ]
        self.pipeline = Pipeline(Path(), "duckdb", {**nodes, "model": self.node}, tests, (1, 11))
        self.translator = Translator(dialect) if dialect == "duckdb" else WarehouseTranslator(dialect, self.columns)

    def found(self, seed=0, deadline=math.inf, least_weight=40):
        types = {name: dict(columns) for name, columns in self.columns.items()}
        edits = [each for each in edits_of(self.sql, self.dialect, types) if each.weight >= least_weight]
        mutants = [ModelMutant(each.name, each.sql, each.description) for each in edits]
        with in_memory() as pad:
            return make_tests(pad, self.translator, self.pipeline, self.node, self.columns, mutants, seed, deadline)

    def tests(self, seed=0, least_weight=40):
        """As dbt's own YAML loader reads them."""
        found = self.found(seed, least_weight=least_weight)
        assert found.tests, found.reason
        return [yaml.safe_load(unit_test_text(test))[0] for test in found.tests]

    def passes(self, tests, sql=None, setup=""):
        """Whether DuckDB's result on each test's rows is the expected one, once that is cast to the result's types."""
        for test in tests:
            with closing(duckdb.connect()) as db:
                db.execute(f"CREATE SCHEMA raw; SET timezone = 'UTC'; {setup}")
                for name, given in zip(self.node.inputs, test["given"], strict=True):
                    db.execute(
                        f"CREATE TABLE raw.{name} ({', '.join(f'{chr(34)}{n}{chr(34)} {t}' for n, t in self.columns[name])})"
                    )
                    _insert(db, f"raw.{name}", given["rows"])
                names = _names(test["expect"]["rows"][0])
                db.execute(f"CREATE TABLE actual AS SELECT {names} FROM ({sql or self.sql})")
                db.execute("CREATE TABLE expected AS FROM actual LIMIT 0")
                _insert(db, "expected", test["expect"]["rows"])
                difference = "(FROM actual EXCEPT ALL FROM expected) UNION ALL (FROM expected EXCEPT ALL FROM actual)"
                if db.execute(f"SELECT count(*) FROM ({difference})").fetchone()[0]:
                    return False
        return True


def expected_columns(tests):
    return {name for test in tests for name in test["expect"]["rows"][0]}


def _columns(text):
    return [tuple(each.rsplit(" ", 1)) for each in text.split(", ")]


def _names(row):
    return ", ".join(f'"{name}"' for name in row)


def _insert(db, table, rows):
    for row in rows:
        db.execute(f"INSERT INTO {table} ({_names(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))
