"""A fault of a dbt project, and the faults in a model's logic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gameable._dbt.contents import TypedColumn
from gameable._dbt.incremental import Branch
from gameable._dbt.pipeline import INLINED, DbtNode, Pipeline
from gameable._model.results import slug
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.edits import STRAY_CONDITION, STRAY_FILTER, Edit, Splice, edits_of, spliced, stray_filter
from hypothesis_ddl.sql import Lexer

INCREMENTAL = "incremental"
"""The first word in the name of a fault that only an incremental run shows."""
_LEAST_WEIGHT = 30
"""A lighter edit is a mend for a check, such as a NULL-safe comparison, and no mistake that people make."""


@dataclass(frozen=True)
class DbtFault:
    """A mistake in a model's SQL, or a bad load of a source."""

    node: str
    """The id of the model or source. Empty for a user's own SQL, which may change any source."""
    id: str
    clause: str
    weight: int = 0
    """How common it is in life and how much it spoils, from 0 to 100."""
    apply: str = ""
    """The SQL that spoils a source."""
    name: str = ""
    """In a model: its kind and what it is about. No position is part of that, so it outlives edits of the model."""
    former_name: str = ""
    """Its name in the suites of release 0.1."""
    original: str = field(default="", repr=False)
    splices: tuple[Splice, ...] = ()
    incremental: bool = False
    """It is in the SQL of an incremental run, and a full one is as it was."""
    kind: str = ""
    """How its name starts, as `inner-join` or `incremental lost-filter`."""

    @property
    def sql(self) -> str:
        """A source's mutation, or the model's whole SQL with the fault in it."""
        return self.apply or spliced(self.original, self.splices)

    @property
    def is_stray(self) -> bool:
        """Whether it adds a filter. Countless filters could be added, so only those that drop real rows matter."""
        return self.kind in (STRAY_CONDITION, STRAY_FILTER)


def kind_in(name: str) -> str:
    """The kind of the fault that a suite stores under this name."""
    words = name.split()
    return " ".join(words[: 2 if words[:1] == [INCREMENTAL] else 1])


def fault_id(model: str, name: str) -> str:
    kind = kind_in(name)
    return slug(f"{kind} {model} {name.removeprefix(kind)}")


def model_faults(
    pipeline: Pipeline, node: DbtNode, columns: Mapping[str, Sequence[TypedColumn]], branch: Branch | None = None
) -> list[DbtFault]:
    """The mistakes that can be made in a model, the worst first. `columns` are those of the nodes, by their ids."""
    # The model itself comes first, because a parent in another schema may have the same name.
    known = (id for id in (node.id, *node.parents) if id in columns)
    types = {pipeline.nodes[id].alias: {column.name: column.type for column in columns[id]} for id in known}
    dialect = pipeline.foreign_dialect or dialect_named(pipeline.dialect).sqlglot
    edits = edits_of(node.sql, dialect, types, inlined_prefix=INLINED)
    # A name that release 0.1 gave to one fault must not come to mean another.
    former = {edit.former_name for edit in edits if edit.former_name != edit.name}
    faults = [
        _fault(node, replace(edit, subject=f"{edit.subject} too") if edit.name in former else edit) for edit in edits
    ]
    if branch:
        for edit in edits_of(branch.sql, dialect, types, inlined_prefix=INLINED):
            if branch.holds(*edit.span) and edit.kind != STRAY_CONDITION:
                faults.append(_fault(node, edit, incremental=True))
    faults = [fault for fault in faults if fault.weight >= _LEAST_WEIGHT and not _renames_a_copy(fault)]
    return with_distinct_ids(sorted(faults, key=lambda fault: -fault.weight))


def stray_fault(node: DbtNode, first_column: str) -> DbtFault:
    """A filter that somebody left in. It is the one way to lose rows in a model that has no clause about them."""
    return _fault(node, stray_filter(node.sql, first_column))


def with_distinct_ids(faults: Iterable[DbtFault]) -> list[DbtFault]:
    """Names that differ only in their symbols give the same id, so the later ones get a number."""
    seen: Counter[str] = Counter()
    found = []
    for fault in faults:
        id = fault.id
        while seen[id]:
            seen[fault.id] += 1
            id = f"{fault.id}-{seen[fault.id]}"
        seen[id] += 1
        found.append(replace(fault, id=id))
    return found


def _renames_a_copy(fault: DbtFault) -> bool:
    """Whether it turns `select b` into `select a AS b`. Nobody types that by mistake."""
    if fault.kind != "wrong-column":
        return False
    return any(token.key == "as" for splice in fault.splices for token in Lexer().tokenize(splice.text))


def _fault(node: DbtNode, edit: Edit, *, incremental: bool = False) -> DbtFault:
    name = f"{INCREMENTAL} {edit.name}" if incremental else edit.name
    clause = edit.description.replace(INLINED, "")
    return DbtFault(
        node.id,
        fault_id(node.name, name),
        f"in an incremental run, {clause}" if incremental else clause,
        edit.weight,
        name=name,
        former_name="" if incremental else edit.former_name,
        original=edit.original,
        splices=edit.splices,
        incremental=incremental,
        kind=f"{INCREMENTAL} {edit.kind}" if incremental else edit.kind,
    )
