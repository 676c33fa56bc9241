"""What cannot be tried without a database, and the sentence that says how much was."""

from __future__ import annotations

from gameable._dbt.artifacts import GENERATE
from gameable._dbt.doubts import Doubt
from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline
from gameable._dbt.unit_tests.writing import TAG
from gameable._files.text import read_text
from gameable._model.errors import count
from gameable._model.untried import Cause

SOURCES = Doubt("sources", Cause.NO_ROWS, "A bad load can be tried only on real rows, and none was read.")
INCREMENTAL_RUNS = Doubt(
    "incremental runs", Cause.NO_ROWS, "An incremental run is compared with a full one only on real rows."
)
CONFIRM = f"No warehouse has run these tests. Confirm them with `dbt test --select tag:{TAG}`."


def doubt_without_database(node: DbtNode) -> Doubt | None:
    """Why the manifest does not suffice to try this node."""
    if node.kind is NodeKind.SOURCE:
        return SOURCES
    if not node.id.startswith("model.") or node.path.suffix == ".py":
        return Doubt("snapshots and Python models", Cause.UNSUPPORTED, "Only dbt can build them.")
    if not node.sql:
        return Doubt("models without SQL", Cause.UNSUPPORTED, "dbt has not compiled them.", GENERATE)
    if node.path.is_file() and read_text(node.path).split() != node.written.lstrip("\ufeff").split():
        return Doubt("changed models", Cause.STALE, "The file has changed since dbt wrote the manifest.", GENERATE)
    return None


def preface(pipeline: Pipeline, tried: int, models: int) -> str:
    """The first line of a report for which that many of the models were tried on made-up rows."""
    if pipeline.catalogue is None:
        return f"Tried {tried:,} of {count(models, 'model')} on made-up rows, for want of real ones." * bool(tried)
    return (
        f"Tried {tried:,} of {count(models, 'model')}, on DuckDB and on made-up rows."
        " Nothing was connected to, so no source was tried."
    )
