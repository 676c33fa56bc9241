"""What a model's Jinja needs in a unit test, where dbt renders it again and its parents are only CTEs."""

from __future__ import annotations

import re

from gameable._dbt.pipeline import DbtNode, Pipeline
from gameable._dbt.templates.overrides import rendered_overrides
from gameable._dbt.unit_tests.subject import Subject, Untestable
from gameable._engines.base import Database
from gameable._files.emitting import Data

_ASKS_DATABASE = re.compile(r"\b(get_columns_in_relation|get_columns_in_query|run_query|load_result|get_relation)\s*\(")
_READS_TARGET = re.compile(r"\btarget\.(name|schema|dataset|database|project)\b")
_TAG = re.compile(r"(?s)\{\{.*?}}|\{%.*?%}")
_COMMENT = re.compile(r"(?s)\{#.*?#}")
_HARMLESS = ("is_incremental", "get_intervals_between")
"""These ask the database, but not about a parent."""


def recorded_overrides(database: Database, pipeline: Pipeline, model: DbtNode) -> dict[str, Data] | None:
    """What rendering the model shows that a test has to override. None where that is not needed, or shows nothing."""
    if pipeline.catalogue is None and any(map(_ASKS_DATABASE.search, model.jinja.values())):
        return rendered_overrides(database, pipeline, model)
    return None


def overrides_for(subject: Subject, recorded: dict[str, Data] | None) -> dict[str, Data]:
    """The macros to override, with their results. Raises Untestable where no override gives the compiled SQL.

    Where none are `recorded`, a macro's result is looked for in the compiled SQL.
    """
    texts = {id: _COMMENT.sub("", text) for id, text in subject.model.jinja.items()}
    own = " ".join(tag for tag in _TAG.findall(texts.get("", "")) if not re.match(r"\W*config\b", tag))
    if _READS_TARGET.search(own):
        raise Untestable("Its SQL depends on dbt's target, so a test that passes here could fail on another.")
    overrides: dict[str, Data] = {}
    if any("is_incremental" in text for text in texts.values()):
        # Without this, the whole project would no longer parse.
        overrides["is_incremental"] = False
    if recorded is not None:
        return overrides | recorded
    if _ASKS_DATABASE.search(own):
        raise Untestable(
            "It asks the database about its parents while dbt compiles it, which a unit test cannot answer."
        )
    names = {id: id.rpartition(".")[2] for id in texts if id}
    for id, name in names.items():
        calls = re.findall(rf"[\w.]*\b{re.escape(name)}(?=\s*\()", own)
        if calls and _asks_database(id, texts, names, set()):
            if len(calls) > 1 or (result := _result(subject, calls[0], texts[""])) is None:
                raise Untestable(f"`{calls[0]}` asks the database while dbt compiles, which a unit test cannot answer.")
            overrides[calls[0]] = result
    return overrides


def _asks_database(id: str, texts: dict[str, str], names: dict[str, str], seen: set[str]) -> bool:
    """Whether the macro does, or one that it calls or dispatches to."""
    if id in seen or names[id].rpartition("__")[2] in _HARMLESS:
        return False
    seen.add(id)
    words = set(re.findall(r"\w+", texts[id]))
    called = (other for other, name in names.items() if name.rpartition("__")[2] in words or name in words)
    return bool(_ASKS_DATABASE.search(texts[id])) or any(_asks_database(each, texts, names, seen) for each in called)


def _result(subject: Subject, macro: str, text: str) -> Data:
    """What the model's one call of a macro gave, or None where the compiled SQL does not show it."""
    call = re.escape(macro)
    only_a_parent = rf"{call}\s*\(\s*(from\s*=\s*)?(ref|source)\s*\([^()]*\)\s*\)"
    if macro.endswith("get_filtered_columns_in_relation") and re.search(only_a_parent, text):
        is_clear = len(subject.inputs) == 1
        return [column.name for column in subject.inputs[0].columns.values()] if is_clear else None
    tag = re.search(rf"(?s)\{{\{{-?\s*{call}\s*\(.*?}}}}", text)
    if tag is None:
        return None
    before, after = _TAG.split(text[: tag.start()])[-1].split(), _TAG.split(text[tag.end() :])[0].split()
    if not (before and after):
        return None
    lead, trail = (r"\s*".join(map(re.escape, words)) for words in (before, after))
    found = re.findall(rf"(?s){lead}(.*?){trail}", subject.model.sql)
    is_clear = len(found) == 1 and not re.search(r"--|\{[{%#]", found[0])
    return re.sub(r"\s*\n\s*", " ", found[0].strip()) if is_clear else None
