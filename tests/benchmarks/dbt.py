"""A generated dbt project of 200 models and 200 tests, against `dbt build`."""

import time

import yaml

from tests.benchmarks.measuring import fuzz, gameable, table
from tests.support.dbt import DbtProject

_MARTS = 40
_MODELS = {
    "stg_sales_{n}": "select id as k, shop_id, cents / 100 as amount from {{{{ source('raw', 'sales') }}}} where id % 97 <> {n}",
    "stg_shops_{n}": "select id as k, town from {{{{ source('raw', 'shops') }}}}",
    "totals_{n}": "select shop_id as k, sum(amount) as amount from {{{{ ref('stg_sales_{n}') }}}} group by 1",
    "shops_{n}": "select s.k, s.town, coalesce(t.amount, 0) as amount from {{{{ ref('stg_shops_{n}') }}}} s left join {{{{ ref('totals_{n}') }}}} t using (k)",
    "towns_{n}": "select town as k, count(*) as shops, sum(amount) as amount from {{{{ ref('shops_{n}') }}}} group by 1",
}


def project(folder, targets):
    shop = DbtProject(folder)
    shop.write("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {shop: {+materialized: table}}\n")
    shop.write("profiles.yml", "shop: {target: a, outputs: {a: {type: duckdb, path: library.duckdb, threads: 2}}}\n")
    models = {name.format(n=n): sql.format(n=n) for name, sql in _MODELS.items() for n in range(_MARTS)}
    for name, sql in models.items():
        shop.write(f"models/{name}.sql", sql)
    tests = [{"name": name, "columns": [{"name": "k", "data_tests": ["unique"]}]} for name in models]
    sources = [{"name": "raw", "tables": [{"name": "sales"}, {"name": "shops"}]}]
    shop.write("models/schema.yml", yaml.safe_dump({"version": 2, "models": tests, "sources": sources}))
    shop.load(
        "CREATE SCHEMA raw; CREATE TABLE raw.shops AS SELECT i AS id, 'Town ' || i % 30 AS town FROM range(500) t(i);"
        "CREATE TABLE raw.sales AS SELECT i AS id, i % 450 AS shop_id, 100 + i * 37 % 9000 AS cents FROM range(10000) t(i)"
    )
    started = time.perf_counter()
    assert shop.dbt("build").exit == 0
    build = time.perf_counter() - started
    assert shop.dbt("compile").exit == 0
    run = fuzz(folder, 300)
    mutants = run.report["mutants"]
    row = (
        f"{build:.1f} s",
        f"{run.seconds:.1f} s",
        f"{mutants:,}",
        f"{1000 * run.seconds / mutants:.0f} ms",
        f"{run.megabytes:.0f} MB",
    )
    table("dbt, 200 models and 200 tests", ("`dbt build`", "`fuzz`", "mutants", "one mutant", "memory"), [row])
    targets.at_least("a dbt mutant against `dbt build`", build * mutants / run.seconds, 30, "x")
    targets.none("dbt sweeps cut short in 300 s", int(not run.report["determiners"][0]["swept"]))
    targets.at_most("dbt: peak memory of a process", run.megabytes, 500, " MB")
    targets.at_most("dbt: `fuzz` of one model", fuzz(folder, 60, "shops_7").seconds, 5, " s")
    hardened = gameable(folder, "harden", "shops_7", "--json", exits=(0, 1))
    targets.at_most("dbt: `harden` of one model", hardened.seconds, 15, " s")
    targets.none("dbt models left without a new test", int("unit_tests:" not in hardened.report["diff"]))
    targets.at_most("dbt: `fuzz --since` for a change to one model", _pull_request(shop, "shops_7"), 10, " s")


def _pull_request(shop, model):
    """The seconds until the comment on a change to that model is written."""
    git = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.test")
    for step in (("init",), ("add", "models", "dbt_project.yml"), ("commit", "-m", "Start")):
        assert shop.spawn(*git, *step).exit == 0
    shop.edit(f"models/{model}.sql", "s.town,", "s.town, upper(s.town) as sign,")
    assert shop.dbt("build", "--select", f"{model}+").exit == 0
    assert shop.dbt("compile").exit == 0
    run = fuzz(shop.root, 60, "--since", "HEAD", "--markdown", "comment.md")
    assert model in (shop.root / "comment.md").read_text("utf-8")
    return run.seconds
