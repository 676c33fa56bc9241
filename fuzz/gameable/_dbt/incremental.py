"""The two texts of an incremental model. dbt compiles only one of them, and the other is worked out from its file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from gameable._dbt.alignment import Alignment, words_of
from gameable._dbt.pipeline import INLINED, DbtNode, NodeKind, Pipeline
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.edits import Splice, spliced

_TAG = re.compile(r"{\#.*?\#}|{%[-+]?\s*(if|elif|else|endif|for|endfor)\b(.*?)[-+]?%}", re.DOTALL)
_CONDITION = re.compile(r"\s*(not\s+)?is_incremental\(\s*\)\s*")
_SAME_AS_DELETE_AND_INSERT = (None, "default", "delete+insert", "merge")
_NEW_VALUES = 3
"""How many values of its newest rows a model has not yet seen when the incremental run starts."""


class Unreadable(Exception):
    """Only dbt can tell what an incremental run does. The text says why."""


@dataclass(frozen=True)
class Branch:
    """A model's SQL in an incremental run."""

    sql: str
    spans: tuple[Splice, ...]
    """The parts of it that a full run lacks."""

    def holds(self, start: int, end: int) -> bool:
        """Whether this range of the SQL lies in one of those parts, but for the space around it."""
        return any(
            start < span.end
            and span.start < end
            and not (self.sql[start : span.start] + self.sql[span.end : end]).strip()
            for span in self.spans
        )


@dataclass(frozen=True)
class _Choice:
    """One `{% if is_incremental() %}` of a model's file, up to its `{% endif %}`."""

    start: int
    end: int
    incremental: str
    full: str


def has_branch(node: DbtNode) -> bool:
    """Whether an incremental run of the model may do anything else than a full one."""
    return node.incremental and (
        _strategy(node) == "microbatch" or any("is_incremental" in t for t in node.jinja.values())
    )


def with_full_sql(pipeline: Pipeline) -> Pipeline:
    """The pipeline in which each incremental model has the SQL of a full run, or none where only dbt can give that."""
    nodes = dict(pipeline.nodes)
    for node in pipeline.nodes.values():
        if node.is_model and node.sql and has_branch(node):
            nodes[node.id] = replace(node, sql=_full_sql(pipeline, node))
    return replace(pipeline, nodes=nodes)


def branch_of(pipeline: Pipeline, node: DbtNode) -> Branch:
    """The SQL of an incremental run, from that of a full one. Raises Unreadable."""
    if _strategy(node) not in (*_SAME_AS_DELETE_AND_INSERT, "append"):
        raise Unreadable(f"Only dbt can run its strategy, {_strategy(node)}.")
    choices = list(_choices(node.written))
    if (
        len(choices) != len(re.findall(r"\bis_incremental\b", re.sub(r"(?s){#.*?#}|--[^\n]*", "", node.written)))
        or not choices
    ):
        raise Unreadable("It calls is_incremental() in a macro, or beside another condition.")
    texts = [f"\n{_rendered(pipeline, node, choice.incremental)}\n" for choice in choices]
    splices = _exchange(node, choices, [choice.full for choice in choices], texts)
    if splices is None:
        raise Unreadable("Its is_incremental() block could not be placed in the compiled SQL.")
    return Branch(spliced(node.sql, splices), tuple(_after(splices)))


def as_run(written: str, *, incremental: bool) -> str:
    """A model's file with spaces in place of what this kind of run leaves out, so that all else keeps its offset."""
    splices = []
    for choice in _choices(written):
        whole = written[choice.start : choice.end]
        kept = choice.incremental if incremental else choice.full
        before, _, after = whole.partition(kept) if kept else (whole, "", "")
        splices.append(Splice(choice.start, choice.end, " " * len(before) + kept + " " * len(after)))
    return spliced(written, splices)


def unique_key(node: DbtNode) -> list[str]:
    key = _config(node, "unique_key")
    return [str(part) for part in (key if isinstance(key, list) else [key]) if part]


def earlier_states(
    node: DbtNode, branch: Branch, relation: str, columns: Sequence[str], amounts: Sequence[str], dialect: Dialect
) -> Iterator[str]:
    """Statements that each turn a full build into what an earlier run could have left, the most demanding first.

    That run had not seen the newest rows, by a column that the branch or the key names. It may also have seen only
    half of the last rows that it wrote, as of a day that was not over.
    """
    keys = [name.strip('"').lower() for name in unique_key(node)]
    words = [word.strip('"').lower() for span in branch.spans for word in words_of(span.text)]
    by_name = {name.lower(): name for name in columns}
    for name in dict.fromkeys(by_name[word] for word in (*words, *keys) if word in by_name):
        column = dialect.identifier(name)
        values = f"SELECT DISTINCT {column} FROM {relation} WHERE {column} IS NOT NULL ORDER BY 1 DESC"
        forget = f"DELETE FROM {relation} WHERE {column} > ({dialect.first_rows(values, 1, skip=_NEW_VALUES)})"
        partial = [dialect.identifier(each) for each in amounts if each.lower() not in (*keys, *words)]
        if keys and partial:
            halves = ", ".join(f"{each} = {each} / 2" for each in partial)
            yield f"{forget};\nUPDATE {relation} SET {halves} WHERE {column} = ({dialect.first_rows(values, 1)})"
        yield forget


def incremental_run(node: DbtNode, relation: str, draft: str, sql: str) -> str:
    """The statements by which dbt adds the rows of `sql` to the model."""
    statements = [f"CREATE TABLE {draft} AS (\n{sql}\n)"]
    if (keys := ", ".join(unique_key(node))) and _strategy(node) in _SAME_AS_DELETE_AND_INSERT:
        statements.append(f"DELETE FROM {relation} WHERE ({keys}) IN (SELECT {keys} FROM {draft})")
    return ";\n".join([*statements, f"INSERT INTO {relation} SELECT * FROM {draft}", f"DROP TABLE {draft}"])


def _full_sql(pipeline: Pipeline, node: DbtNode) -> str:
    choices = list(_choices(node.written))
    try:
        present = [_rendered(pipeline, node, choice.incremental) for choice in choices]
    except Unreadable:
        present = [choice.incremental for choice in choices]
    compiled = " ".join(words_of(node.sql))
    has_branches = all(words_of(text) and " ".join(words_of(text)) in compiled for text in present)
    if not _reads_itself(node, node.sql) and not (choices and has_branches):
        return node.sql
    try:
        wanted = [_rendered(pipeline, node, choice.full) for choice in choices]
    except Unreadable:
        return ""
    sql = spliced(node.sql, _exchange(node, choices, present, wanted) or ())
    return "" if _reads_itself(node, sql) else sql


def _reads_itself(node: DbtNode, sql: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(node.relation)}(?!\w)", re.sub(r"--[^\n]*", "", sql)) is not None


def _exchange(
    node: DbtNode, choices: Sequence[_Choice], present: Sequence[str], wanted: Sequence[str]
) -> list[Splice] | None:
    """The splices that put each choice's `wanted` text into the model's SQL, in which its `present` one stands."""
    decided = [Splice(choice.start, choice.end, f"\n{text}\n") for choice, text in zip(choices, present, strict=True)]
    splices = [span.to(text) for span, text in zip(_after(decided), wanted, strict=True)]
    return Alignment(spliced(node.written, decided), node.sql).carry(splices)


def _after(splices: Sequence[Splice]) -> Iterator[Splice]:
    """Where the text of each splice stands once all of them are made."""
    shift = 0
    for start, end, text in splices:
        yield Splice(start + shift, start + shift + len(text), text)
        shift += len(text) - (end - start)


def _choices(written: str) -> Iterator[_Choice]:
    tags = [tag for tag in _TAG.finditer(written) if tag[1]]
    for at, opening in enumerate(tags):
        condition = _CONDITION.fullmatch(opening[2]) if opening[1] == "if" else None
        parts = _parts(tags[at:]) if condition else []
        if condition and [tag[1] for tag in parts] in (["if", "endif"], ["if", "else", "endif"]):
            first = written[opening.end() : parts[1].start()]
            second = written[parts[1].end() : parts[-1].start()]
            incremental, full = (second, first) if condition[1] else (first, second)
            yield _Choice(opening.start(), parts[-1].end(), incremental, full)


def _parts(tags: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """The tags of the block that the first one opens, without those of the blocks inside it."""
    found, depth = [], 0
    for tag in tags:
        depth += tag[1] in ("if", "for")
        if depth == 1:
            found.append(tag)
        depth -= tag[1] in ("endif", "endfor")
        if depth == 0:
            break
    return found


def _rendered(pipeline: Pipeline, node: DbtNode, text: str) -> str:
    """A part of the model's file as dbt would compile it, if it needs no macro."""

    def relation(name: str) -> str:
        parent = pipeline.named(name)
        if parent is None:
            raise TemplateError(f"there is no {name}")
        return INLINED + parent.alias if parent.kind is NodeKind.EPHEMERAL else parent.relation

    def var(name: str, default: object = None) -> object:
        if name not in pipeline.variables and default is None:
            raise TemplateError(f"{name} is not set")
        return pipeline.variables.get(name, default)

    try:
        template = SandboxedEnvironment(undefined=StrictUndefined).from_string(text)
        return template.render(
            this=node.relation,
            var=var,
            ref=lambda *names: relation(names[-1]),
            source=lambda *names: relation(".".join(names)),
        )
    except Exception as error:  # A template is a program, and can raise anything.
        raise Unreadable(f"Only dbt can compile its is_incremental() block: {error}.") from None


def _strategy(node: DbtNode) -> object:
    return _config(node, "incremental_strategy")


def _config(node: DbtNode, key: str) -> object:
    return node.definition["config"].get(key)
