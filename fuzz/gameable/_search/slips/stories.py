"""Further damage on top of a violation: the second half of "damage never heals"."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from gameable._analysis import Match, Slip
from gameable._model.errors import listed
from gameable._search.slips.aiming import Aim, every_row
from gameable._search.slips.damage import Damage, Script, Value, Verb, null, size_of, words_of
from gameable._search.slips.values import may_be_null, unseen, without_keys
from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.profile.facts import Place, Role


class Nearness(IntEnum):
    """How near the data already is to a witness. The nearest is the one to show."""

    HAPPENS = 0
    """The column has NULLs in other rows, or nothing holds a JSON document to its keys."""
    POSSIBLE = 1
    FAR = 2


@dataclass(frozen=True)
class Story:
    """A violation that turns a probe red, and related damage that should too."""

    slip: Slip
    """The kind of slip that it shows, if the witness leaves the probe green."""
    place: Place
    """The column or table that the second step is about."""
    violation: Script
    """Empty if none is known."""
    witness: Script
    words: str
    """The second step, as a clause."""
    adds: bool = True
    """The witness is the violation and more, as opposed to the same harm done another way."""
    nearness: Nearness = Nearness.POSSIBLE
    alone: Script = ()
    """The further damage without the violation, where that is something else than the witness."""
    parts_pair: bool = False
    """The witness changes a unique key, and so leaves the rows of both tables without a partner."""

    @property
    def order(self) -> tuple[Nearness, tuple[int, int]]:
        return self.nearness, size_of(self.witness)


def another_way(slip: Slip, witness: Script, violations: Sequence[Script]) -> Story:
    """The story of a witness that is not built on a violation. It is told beside the violation most like it."""
    last = witness[-1]

    def likeness(violation: Script) -> tuple[bool, bool, bool]:
        other = violation[-1]
        return other.place == last.place, other.verb is last.verb, not any(each.is_null for each in other.values)

    violation = max(violations, key=likeness, default=())
    words = words_of(witness)
    if violation and words == words_of(violation):
        words = "the same happens to another row"
    return Story(slip, last.place, violation, witness, words, adds=False)


class FurtherDamage:
    """Makes the stories that start with one violation."""

    def __init__(self, aim: Aim, violation: Script) -> None:
        self._aim = aim
        self._violation = violation
        self._before, self._last = violation[:-1], violation[-1]
        self._rows, self._site = self._last.rows, self._last.site

    def stories(self) -> Iterator[Story]:
        if self._last.verb is Verb.DELETE:
            yield from self._rest_of_group()
            yield from self._made_up_by_a_copy()
            yield from self._moved_to_a_namesake()
        else:
            yield from self._in_the_same_row()
            yield from self._in_its_partners()
            yield from self._in_the_row_before()
            yield from self._opposite_error()
        site = self._site
        gone = Damage(every_row(site), Verb.DELETE)
        yield Story(Slip.EMPTY, (site.name, ""), self._violation, (gone,), f"{site.name} is empty")

    def _in_the_same_row(self) -> Iterator[Story]:
        layout = self._aim.layout
        for field in self._aim.fields(self._site):
            place = self._site.name, field.name
            if place in layout.json_paths:
                story = self._setting(Slip.NULL, field, without_keys(field, layout.json_paths[place]))
                yield replace(story, nearness=Nearness.HAPPENS)
            if may_be_null(field):
                is_key = any(each.joined and field.name in each.own.columns for each in self._matches())
                yield self._setting(Slip.JOIN if is_key else Slip.NULL, field, null(field.name))
            if field.role is Role.CHOICE and field.name not in self._last.columns and (value := unseen(field)):
                # A CASE without an ELSE, or a look-up, makes NULL of a value that it does not know.
                yield replace(self._setting(Slip.NULL, field, value), nearness=Nearness.FAR)
            if place in layout.divisors and field.name not in self._last.columns:
                yield self._setting(Slip.ZERO, field, Value(field.name, "0", "0"))

    def _in_its_partners(self) -> Iterator[Story]:
        for match in self._matches():
            partners = self._aim.partners(self._rows, match)
            other = partners.site
            for field in filter(may_be_null, self._aim.fields(other)):
                # One NULL anywhere among the keys is enough to silence a NOT IN.
                is_key = field.name in match.other.columns
                rows = self._aim.single_rows(other)[0] if is_key else partners
                further = Damage(rows, Verb.CHANGE, (null(field.name),))
                if not (is_key and match.joined):
                    yield self._after(Slip.NULL, field, further)
            if other is not self._site and self._needs_partner(match):
                yield from self._without_partner(match, Damage(partners, Verb.DELETE))

    def _without_partner(self, match: Match, deletion: Damage) -> Iterator[Story]:
        keys = [field for name in match.own.columns if (field := self._site.field(name))]
        if not keys or not set(match.own.columns).isdisjoint(self._last.columns):
            return
        alone = f"its {listed(match.own.columns)} has no partner in {deletion.site.name}"
        place = self._site.name, keys[0].name
        yield Story(Slip.JOIN, place, self._violation, (deletion, *self._violation), alone)
        for key in keys:
            if value := unseen(key):
                story = self._setting(Slip.JOIN, key, value)
                words = f"its {key.name} is changed to one that has no partner in {deletion.site.name}"
                yield replace(story, words=words, parts_pair=self._aim.is_unique(match.own))
                return

    def _needs_partner(self, match: Match) -> bool:
        """A row looks up its parent, or is compared with its partners. A parent may well have no children."""
        is_compared = frozenset((match.own.table, match.other.table)) in self._aim.layout.compared_tables
        return is_compared or self._aim.is_unique(match.other)

    def _rest_of_group(self) -> Iterator[Story]:
        for key, group in self._aim.groups(self._rows):
            words = f"the other rows of that {listed(key.columns)} are gone too"
            yield Story(Slip.JOIN, (key.table, key.columns[0]), self._violation, (Damage(group, Verb.DELETE),), words)

    def _made_up_by_a_copy(self) -> Iterator[Story]:
        for row in self._aim.single_rows(self._site):
            witness = (*self._violation, Damage(row, Verb.COPY))
            yield Story(Slip.COUNTS, self._last.place, self._violation, witness, "another row comes twice")

    def _moved_to_a_namesake(self) -> Iterator[Story]:
        for match in self._matches():
            parent = self._aim.partners(self._rows, match)
            key = parent.site.table.key_column
            if key and match.other.columns == (key.name,) and parent.count == self._rows.count == 1:
                # The copy has taken the next key.
                newest = f"(SELECT max({key.ref}) FROM {parent.site.table.ref})"
                moved = Damage(self._rows, Verb.CHANGE, (Value(match.own.columns[0], newest, "that of the copy"),))
                words = f"that row belongs to a namesake of its partner in {parent.site.name}"
                witness = Damage(parent, Verb.COPY), moved
                yield Story(Slip.GROUP, moved.place, self._violation, witness, words, adds=False)

    def _opposite_error(self) -> Iterator[Story]:
        opposite = self._last.values[0].opposite if self._last.values else None
        if opposite is None or self._rows.count > 1:
            return
        for row in self._aim.single_rows(self._site):
            if row != self._rows:
                witness = (*self._violation, Damage(row, Verb.CHANGE, (opposite,)))
                words = f"it is {opposite.words} in another"
                yield Story(Slip.TOTALS, self._last.place, self._violation, witness, words)

    def _in_the_row_before(self) -> Iterator[Story]:
        for (table, name), order in self._aim.layout.neighbours:
            field = self._site.field(name) if table == self._site.name and self._rows.count == 1 else None
            if field and may_be_null(field) and (row := self._aim.row_before(self._rows, order)):
                further = Damage(replace(row, words="the row before"), Verb.CHANGE, (null(name),))
                yield self._after(Slip.WINDOW, field, further)

    def _matches(self) -> list[Match]:
        return self._aim.matches(self._site)

    def _setting(self, slip: Slip, field: Field, value: Value) -> Story:
        """The story in which the violation's own rows get one more wrong value."""
        further = Damage(self._rows, Verb.CHANGE, (value,))
        if self._last.verb is Verb.COPY:
            witness = (*self._before, further, self._last)
        else:
            witness = (*self._before, self._last.also(value))
        words = f"{self._site.name}.{field.name} is {value.words} there"
        alone = () if witness == (further,) else (further,)
        place = self._site.name, field.name
        return Story(slip, place, self._violation, witness, words, nearness=_nearness(field, value), alone=alone)

    def _after(self, slip: Slip, field: Field, further: Damage) -> Story:
        """The story in which other rows are damaged. That is done first, while they can still be found."""
        witness = (further, *self._violation)
        nearness = _nearness(field, further.values[0])
        return Story(slip, further.place, self._violation, witness, further.words, nearness=nearness, alone=(further,))


def _nearness(field: Field, value: Value) -> Nearness:
    return Nearness.HAPPENS if value.is_null and field.sparse else Nearness.POSSIBLE
