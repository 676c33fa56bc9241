"""What a model's Jinja needs in a unit test, where dbt renders it again and its parents are only CTEs."""

from __future__ import annotations

import re

from gameable._dbt.macros import COMMENT, TAG, asks_database
from gameable._dbt.pipeline import DbtNode, Overrides, Pipeline
from gameable._dbt.templates.influences import HARMLESS_MACROS
from gameable._dbt.templates.overrides import rendered_overrides
from gameable._dbt.unit_tests.steadiness import with_vars
from gameable._dbt.unit_tests.subject import Subject, Untestable
from gameable._engines.base import Database
from gameable._files.emitting import Data


def recorded_overrides(database: Database, pipeline: Pipeline, model: DbtNode) -> dict[str, Data] | None:
    """What rendering the model shows that a test has to override. None where that is not needed, or shows nothing."""
    if pipeline.catalogue is None and any(map(asks_database, model.jinja.values())):
        return rendered_overrides(database, pipeline, model)
    return None


def overrides_for(subject: Subject, recorded: dict[str, Data] | None) -> Overrides:
    """The macros and the vars that a test of the model sets. Raises Untestable."""
    return with_vars(subject, Overrides(_macro_results(subject, recorded)))


def _macro_results(subject: Subject, recorded: dict[str, Data] | None) -> dict[str, Data]:
    """The macros to override, with their results. Raises Untestable where no override gives the compiled SQL.

    Where none are `recorded`, a macro's result is looked for in the compiled SQL.
    """
    texts = {id: COMMENT.sub("", text) for id, text in subject.model.jinja.items()}
    own = " ".join(tag for tag in TAG.findall(texts.get("", "")) if not re.match(r"\W*config\b", tag))
    overrides: dict[str, Data] = {}
    if any("is_incremental" in text for text in texts.values()):
        # Without this, the whole project would no longer parse.
        overrides["is_incremental"] = False
    if recorded is not None:
        return overrides | recorded
    if asks_database(own):
        raise Untestable(
            "It asks the database about its parents while dbt compiles it, which a unit test cannot answer."
        )
    names = {id: id.rpartition(".")[2] for id in texts if id}
    for id, name in names.items():
        calls = re.findall(rf"[\w.]*\b{re.escape(name)}(?=\s*\()", own)
        if calls and _macro_asks(id, texts, names, set()):
            if len(calls) > 1 or (result := _result(subject, calls[0], texts[""])) is None:
                raise Untestable(f"`{calls[0]}` asks the database while dbt compiles, which a unit test cannot answer.")
            overrides[calls[0]] = result
    return overrides


def _macro_asks(id: str, texts: dict[str, str], names: dict[str, str], seen: set[str]) -> bool:
    """Whether the macro does, or one that it calls or dispatches to."""
    if id in seen or names[id].rpartition("__")[2] in HARMLESS_MACROS:
        return False
    seen.add(id)
    words = set(re.findall(r"\w+", texts[id]))
    called = (other for other, name in names.items() if name.rpartition("__")[2] in words or name in words)
    return asks_database(texts[id]) or any(_macro_asks(each, texts, names, seen) for each in called)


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
    before, after = TAG.split(text[: tag.start()])[-1].split(), TAG.split(text[tag.end() :])[0].split()
    if not (before and after):
        return None
    lead, trail = (r"\s*".join(map(re.escape, words)) for words in (before, after))
    found = re.findall(rf"(?s){lead}(.*?){trail}", subject.model.sql)
    is_clear = len(found) == 1 and not re.search(r"--|\{[{%#]", found[0])
    return re.sub(r"\s*\n\s*", " ", found[0].strip()) if is_clear else None
