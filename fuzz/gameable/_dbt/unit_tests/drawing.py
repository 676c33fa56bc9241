"""Draws rows for a model's inputs.

A *scene* gives each variable a value, and so makes one row for each input, all of which join. A further scene keeps
some of those values, so that its rows meet the earlier ones in joins and groups, and has a few rough values.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from random import Random
from typing import Any

from sqlglot import exp

from gameable._dbt.unit_tests.hints import Hints
from gameable._dbt.unit_tests.lineage import Slot
from gameable._dbt.unit_tests.subject import Subject
from gameable._dbt.unit_tests.values import Kind, Made, Unfit, converted, spelled
from gameable._dbt.unit_tests.variables import UNITS, Variable, stored, variables_of
from gameable._engines.base import Rejected

MOST_SCENES = 3
"""In one addition. A ratio needs three rows before rounding changes it."""
_SHARE_ON_A_LIMIT = 0.25

Scene = Mapping[Variable, Made]
Cells = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Row:
    input: int
    cells: Cells
    """Each column that is not NULL, with the text of its value."""
    scene: Scene = field(compare=False, repr=False)
    usual: Cells = field(default=(), compare=False, repr=False)
    """What `cells` would be without the rough values."""


Fixture = tuple[Row, ...]


class RowMaker:
    def __init__(self, subject: Subject, hints: Hints, seed: int, *, for_tests: bool) -> None:
        """`for_tests` leaves NULL in each column that a unit test cannot fill."""
        self._subject, self._hints, self._random = subject, hints, Random(seed)
        self.variables = [each for each in variables_of(subject, hints) if not for_tests or self._can_give(each)]
        self._variable_of = {slot: variable for variable in self.variables for slot in variable.slots}
        self._slots = [[slot for slot in self._variable_of if slot.input == at] for at in range(len(subject.inputs))]
        self._text = lru_cache(maxsize=None, typed=True)(self._spell)
        self._computed: dict[str, Made] = {}

    def ordinary(self) -> Fixture:
        """One row for each input, meant to get through every join and filter."""
        scene = self._settled({variable: variable.ordinary(0) for variable in self.variables})
        return tuple(self._row(at, scene, {}) for at in range(len(self._slots)))

    def plainer(self) -> Iterator[Fixture]:
        """Ordinary rows with values that more functions accept, for a model that fails on the first."""
        for text in ("1", "2024-01-16", "{}", None):
            scene = {variable: variable.ordinary(0) for variable in self.variables}
            for variable in self.variables:
                if variable.kind in (Kind.TEXT, Kind.JSON) and not (variable.wishes or variable.accepted):
                    scene[variable] = text
                elif variable.kind.is_number and not variable.wishes:
                    scene[variable] = 1
            yield tuple(self._row(at, self._settled(scene), {}) for at in range(len(self._slots)))

    def single_changes(self, fixture: Fixture) -> Iterator[Fixture]:
        """The fixture without a row, or with another value for one variable of its first scene."""
        yield from (fixture[:at] + fixture[at + 1 :] for at in range(len(fixture)))
        if not fixture:
            return
        for variable in self.variables:
            scene = fixture[0].scene
            guesses: list[Made] = ["1", "2024-01-16", "{}"] if variable.kind is Kind.TEXT else []
            if not self._hints.in_logic.isdisjoint(variable.slots):
                for value in (*variable.named[:12], *variable.rough(scene[variable])[:8], *guesses, None):
                    yield self._with_scene(fixture, {**scene, variable: value})

    def several_changes(self, fixture: Fixture) -> Fixture:
        """The fixture with other values for a few variables of its first scene."""
        scene = dict(fixture[0].scene)
        for _ in range(self._random.randint(1, 4)):
            if slot := self._pick(self._variable_of, ()):
                scene[self._variable_of[slot]] = self._rough(slot, scene, [scene])
        return self._with_scene(fixture, scene)

    def addition(self, fixture: Fixture, nth: int, foci: Sequence[Collection[Slot]]) -> Fixture:
        """Rows to add: a few scenes, numbered from `nth`, whose rough values are mostly in a few of the `foci`."""
        scenes = [row.scene for row in fixture]
        count = min(len(foci), self._random.choice((1, 1, 2, 3, 5)))
        focus = {slot for each in self._random.sample(foci, count) for slot in each}
        added = self._scene(fixture, self._random.choice(scenes), nth, focus)
        for more in range(1, MOST_SCENES):
            if not added or self._random.random() > 0.4:
                break
            added += self._scene(fixture + added, added[0].scene, nth + more, focus)
        return added

    def is_valid(self, fixture: Fixture) -> bool:
        """Whether no two rows share a key that their input's tests call unique."""
        for at, input in enumerate(self._subject.inputs):
            rows = [dict(row.cells) for row in fixture if row.input == at]
            for key in input.promises.keys:
                filled = [tuple(row[name] for name in key) for row in rows if all(name in row for name in key)]
                if len(set(filled)) < len(filled):
                    return False
        return True

    def _scene(self, fixture: Fixture, earlier: Scene, nth: int, focus: Collection[Slot]) -> Fixture:
        """The rows of a scene that follows an earlier one. Inputs that it does not concern get none."""
        chance = self._random.random
        renewed = self._renewed()
        usual = self._settled({**earlier, **{variable: variable.ordinary(nth) for variable in renewed}})
        inputs = {self._random.randrange(len(self._slots))}
        inputs |= {slot.input for variable in renewed if variable.is_link for slot in variable.slots}
        scene, scenes = dict(usual), [row.scene for row in fixture]
        alone: dict[Slot, Made] = {}
        for _ in range(self._random.choice((0, 1, 2, 2, 3, 4, 5, 7))):
            if slot := self._pick(self._variable_of, focus):
                value, variable = self._rough(slot, scene, scenes), self._variable_of[slot]
                if variable.is_link and (value is None or chance() < 0.4):
                    alone[slot] = value
                    inputs.add(slot.input)
                else:
                    scene[variable] = value
                    inputs.update(each.input for each in variable.slots)
        final = self._with_formulas(scene)
        added: Fixture = ()
        for at in sorted(inputs):
            row = self._row(at, final, alone)
            skipping = 0.7 if self._repeats_links(row, fixture) else 0.15
            if (len(inputs) == 1 or chance() > skipping) and self.is_valid((*fixture, row)):
                added += (replace(row, usual=self._row(at, usual, {}).cells),)
        return added

    def _renewed(self) -> list[Variable]:
        """The variables to which a scene gives values of its own."""
        chance = self._random.random
        if chance() < 0.05:  # The same row again.
            return [each for each in self.variables if each.is_key and not each.is_shared]
        share = self._random.choice((0.2, 0.5, 0.9))
        # What the SQL tests a row for is often kept too, so that two rows of a group meet the same condition.
        is_kept = {each: each.is_shared or bool(each.named) or each.kind is Kind.FLAG for each in self.variables}
        return [each for each in self.variables if chance() < (share if is_kept[each] else 0.9)]

    def _repeats_links(self, row: Row, fixture: Fixture) -> bool:
        """Whether an earlier row of that input joins wherever this one does."""
        links = [slot.column for slot in self._slots[row.input] if self._variable_of[slot].is_link]
        own = dict(row.cells)
        earlier = (dict(each.cells) for each in fixture if each.input == row.input)
        return any(all(cells.get(name) == own.get(name) for name in links) for cells in earlier)

    def _pick(self, slots: Collection[Slot], focus: Collection[Slot]) -> Slot | None:
        wanted = focus if focus and self._random.random() < 0.8 else self._hints.in_logic
        found = [slot for slot in slots if slot in wanted] or list(slots)
        return self._random.choice(found) if found else None

    def _rough(self, slot: Slot, scene: Scene, scenes: Sequence[Scene]) -> Made:
        """A value that the SQL names, NULL, one that is close to another value, or an awkward one of its kind."""
        variable, choice = self._variable_of[slot], self._random.choice
        limits = self._hints.slots[slot].limits
        if limits and not variable.accepted and self._random.random() < _SHARE_ON_A_LIMIT:
            with suppress(Unfit):
                return converted(self._compute(choice(limits), scene), variable.kind)
        related = [self._variable_of[each] for each in self._hints.slots[slot].related if each in self._variable_of]
        sorts: list[Sequence[Made]] = [[None], [choice(scenes)[variable]], variable.rough(scene[variable])]
        sorts += [variable.named] * 3
        if variable.named and variable.is_cleaned:
            sorts.append(variable.rough(choice(variable.named)))
        if variable.kind.is_time or variable.amounts:
            sorts.append(variable.rough(scene[variable]))
        if not variable.accepted:
            sorts += [self._near(scene[choice(related)], variable)] * 2 if related else []
            sorts.append(self._near(choice(scenes)[variable], variable) if variable.amounts else [])
        return choice(choice([each for each in sorts if each]))

    def _near(self, value: Made, variable: Variable) -> list[Made]:
        steps = [0, 0, 1, -1]
        steps += [sign * (int(amount) + more) for amount in variable.amounts for sign in (1, -1) for more in (0, 0, 1)]
        if isinstance(value, datetime):
            with suppress(OverflowError):
                units = UNITS[-1:] if variable.kind is Kind.DATE else UNITS
                return [value + step * unit for step in steps for unit in units]
        if isinstance(value, int | Decimal) and not isinstance(value, bool):
            return [value + step for step in steps]
        return [value]

    def _settled(self, scene: Scene) -> Scene:
        """The scene with its values in the order that the model's filters want."""
        values = dict(scene)
        pairs = [(self._variable_of.get(low), self._variable_of.get(high)) for low, high in self._hints.orders]
        for low, high in pairs * 2:
            if low and high and low is not high:
                below: Any = values[low]
                above: Any = values[high]
                step = 2 * UNITS[-1] if isinstance(below, datetime) else 2
                with suppress(TypeError, OverflowError):
                    if below + step > above:
                        values.update({low: above - step} if high.wishes else {high: below + step})
        return self._with_formulas(values)

    def _with_formulas(self, scene: Scene) -> Scene:
        values = dict(scene)
        for slot, formula in self._hints.formulas.items():
            if (variable := self._variable_of.get(slot)) and (value := self._compute(formula, values)) is not None:
                values[variable] = value
        return values

    def _compute(self, formula: exp.Expr, scene: Scene) -> Made:
        """Ask the engine for the value of a formula."""
        subject = self._subject

        def filled(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Placeholder):
                return node
            slot = node.meta["slot"]
            variable = self._variable_of.get(slot)
            text = self._text(slot, scene[variable] if variable else None)
            type = exp.DataType.build(
                subject.inputs[slot.input].columns[slot.column].type.sql, subject.translator.engine, udt=True
            )
            return exp.Cast(this=exp.convert(text), to=type)

        sql = formula.transform(filled).sql(subject.translator.engine)
        if sql not in self._computed:
            self._computed[sql] = None
            with suppress(Rejected):
                ((text,),) = subject.pad.rows(f"SELECT CAST({sql} AS text)")
                self._computed[sql] = None if text is None else str(text)
        return self._computed[sql]

    def _with_scene(self, fixture: Fixture, scene: Scene) -> Fixture:
        """The fixture with another scene in place of its first."""
        scene, first = self._with_formulas(scene), fixture[0].scene
        return tuple(self._row(row.input, scene, {}) if row.scene is first else row for row in fixture)

    def _row(self, input: int, scene: Scene, alone: Mapping[Slot, Made]) -> Row:
        """`alone` has the slots that differ from the other slots of their variable."""
        cells: dict[str, str] = {}
        documents: dict[str, Any] = {}
        for slot in self._slots[input]:
            value = alone.get(slot, scene[self._variable_of[slot]])
            if slot.path:
                with suppress(Unfit):
                    field = stored(self._subject, self._hints, slot, value)
                    documents[slot.column] = _with_field(documents.get(slot.column), slot.path, field)
            elif (text := self._text(slot, value)) is not None:
                cells[slot.column] = text
        cells |= {name: json.dumps(document, default=float) for name, document in documents.items()}
        order = list(self._subject.inputs[input].columns)
        ordered = tuple(sorted(cells.items(), key=lambda cell: order.index(cell[0])))
        return Row(input, ordered, scene, ordered)

    def _spell(self, slot: Slot, value: Made) -> str | None:
        """The text of the value, or of a simpler one where the column cannot hold it."""
        kind = self._subject.inputs[slot.input].columns[slot.column].type.kind
        choices = [value]
        if value is not None:
            choices.append(int(value) % 9 if isinstance(value, int | Decimal) else str(value)[-1:])
        if variable := self._variable_of.get(slot):
            choices.append(variable.ordinary(0))
        for each in (*choices, Decimal("0.5")):
            with suppress(Unfit):
                return spelled(stored(self._subject, self._hints, slot, each), kind)
        return None

    def _can_give(self, variable: Variable) -> bool:
        columns = (self._subject.inputs[slot.input].columns[slot.column] for slot in variable.slots)
        return all(self._subject.translator.can_give(column.declared) for column in columns)


def _with_field(document: Any, path: Sequence[str | int], value: Made) -> Any:
    """The JSON value with that value at the path."""
    if not path:
        return value
    step = path[0]
    if isinstance(step, int):
        items = list(document) if isinstance(document, list) else []
        at = min(max(step, 0), 20)
        items += [None] * (at + 1 - len(items))
        items[at] = _with_field(items[at], path[1:], value)
        return items
    fields = document if isinstance(document, dict) else {}
    return {**fields, step: _with_field(fields.get(step), path[1:], value)}
