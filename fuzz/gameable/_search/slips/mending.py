"""Finds the mend for each story that ends green. Without one there is no slip.

A mend is green on the baseline, red on the witness, and red on every violation that the probe itself catches. Where
no edit is green on the baseline, the probe's looseness is evidently meant.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from gameable._analysis import (
    Choice,
    Editable,
    Mend,
    Slip,
    all_rows,
    for_dead_clauses,
    for_joins,
    for_nulls,
    stricter_forms,
)
from gameable._model.results import Status
from gameable._search.slips.aiming import Aim
from gameable._search.slips.damage import Script, Verb, null, size_of
from gameable._search.slips.stories import FurtherDamage, Nearness, Story, another_way
from gameable._search.slips.trials import Trials
from gameable._search.slips.violations import Violations
from hypothesis_ddl.profile.facts import Place

Span = tuple[int, int]

_FEW_ROWS = 2
_MOST_GUESSES = 25
"""How many edits are tried on a dead clause."""


@dataclass(frozen=True)
class Mended:
    """One mend, and the stories that it ends. The first is the one to tell."""

    mend: Mend
    stories: tuple[Story, ...]


class Mending:
    """The search for one probe's slips."""

    def __init__(self, aim: Aim, probe: Editable, trials: Trials) -> None:
        self._aim = aim
        self._probe = probe
        self._trials = trials
        self.violations = Violations(aim, trials)

    def slips(self) -> list[Mended]:
        """The likeliest bug first."""
        stricter = [(slip, mend) for slip, mend in stricter_forms(self._probe) if self._trials.is_green((), mend)]
        nulls = for_nulls(self._probe)
        joins = for_joins(self._probe, both_ways=self._aim.can_join_both_ways)
        if not (stricter or nulls or joins):
            return []
        self.violations.find()
        stories = [story for each in self.violations.plainest for story in FurtherDamage(self._aim, each).stories()]
        stories += self._lone_nulls(stories)
        found = [*self._healed(stories, nulls, joins), *self._done_another_way(stricter, stories)]
        found.sort(key=lambda each: -each.stories[0].slip.weight)
        return self._one_for_each_mend(found)

    def revived(self, span: Span | None, *, whole_probe: bool) -> Mended | None:
        """The likeliest edit after which a dead clause, or a probe that is dead as a whole, raises the alarm."""
        # Whatever else is wrong, a LIMIT would go on hiding most rows.
        unlimited = tuple(edit for mend in all_rows(self._probe) for edit in mend)
        base = unlimited if whole_probe and self._trials.is_green((), unlimited) else ()
        edits = [edit for edit in for_dead_clauses(self._probe) if edit not in base]
        if not self._aim.can_join_both_ways:
            edits = [edit for edit in edits if edit.kind != "full-join"]
        if span:
            inside = [edit for edit in edits if edit.about[0] < span[1] and span[0] < edit.about[1]]
            edits = list(dict.fromkeys([*inside, *edits])) if whole_probe else inside
        guesses = [mend for mend in (base, *((*base, edit) for edit in edits)) if mend]
        sound = [mend for mend in guesses if self._trials.is_green((), mend)]
        for _, alike in groupby(sound[:_MOST_GUESSES], key=lambda mend: mend[-1].kind):
            # Of several edits of one kind, the likeliest is the one that catches the plainest damage.
            if found := list(filter(None, map(self._with_plainest_witness, alike))):
                return min(found, key=lambda each: size_of(each.stories[0].witness))
        return None

    def _with_plainest_witness(self, mend: Mend) -> Mended | None:
        witnesses = (each for each in self._green_damage(set()) if self._trials.is_red(each, mend))
        return self._verified(mend, self._as_stories(Slip.SIDE, witnesses))

    # Damage that heals

    def _lone_nulls(self, stories: Sequence[Story]) -> list[Story]:
        """A NULL in each column that is in no story, as when a constraint refuses every violation."""
        told = {story.place for story in stories}
        lone = []
        for script in self.violations.green:
            damage = script[-1]
            if damage.values == (null(damage.place[1]),) and damage.rows.count == 1 and damage.place not in told:
                told.add(damage.place)
                lone.append(another_way(Slip.NULL, script, []))
        return lone

    def _healed(self, stories: Sequence[Story], nulls: list[Choice], joins: list[Choice]) -> Iterator[Mended]:
        """The slips through which a NULL, a lost partner or an empty table turns the probe green again."""
        for slip in (Slip.JOIN, Slip.ZERO, Slip.NULL, Slip.WINDOW, Slip.EMPTY):
            choices = joins + nulls if slip is Slip.JOIN else nulls
            if not choices:
                continue
            own = [story for story in stories if story.slip is slip]
            healed = [story for story in own if self._trials.is_green(story.witness)]
            strictest = self._strictest(choices, healed) if healed else ()
            if not strictest:
                continue
            # A story that even the strictest mend leaves green was no harm, as when the bad row itself is gone.
            caught = [story for story in healed if self._trials.is_red(story.witness, strictest)]
            for group in self._told_apart(slip, caught, strictest):
                if found := self._verified(self._least(strictest, choices, group), iter(group), every=True):
                    yield found

    def _strictest(self, choices: Sequence[Choice], stories: Sequence[Story]) -> Mend:
        """At each place in turn, the strictest edit with which the probe stays green on the baseline."""
        mend: Mend = ()
        for choice in choices:
            edits = choice.edits
            if not choice.directed:
                edits = tuple(sorted(edits, key=lambda edit: -self._catches((edit,), stories)))
            for edit in edits:
                if self._trials.is_green((), (*mend, edit)):
                    mend = (*mend, edit)
                    break
        return mend

    def _catches(self, mend: Mend, stories: Sequence[Story]) -> int:
        return sum(self._trials.is_red(story.witness, mend) for story in stories)

    def _least(self, mend: Mend, choices: Sequence[Choice], stories: Sequence[Story]) -> Mend:
        """The mend without each edit that no story needs, and with a milder, shorter edit where that will do."""
        for edit in reversed(mend):
            choice = next(each for each in choices if edit in each.edits)
            without = tuple(each for each in mend if each != edit)
            for smaller in (without, *((other, *without) for other in choice.milder_than(edit))):
                still_red = smaller and all(self._trials.is_red(story.witness, smaller) for story in stories)
                if still_red and self._trials.is_green((), smaller):
                    mend = smaller
                    break
        return mend

    def _told_apart(self, slip: Slip, stories: Sequence[Story], mend: Mend) -> list[list[Story]]:
        """The stories in groups that make one finding each, with the one to tell first."""
        ordered = sorted(stories, key=lambda story: story.order)
        if slip is Slip.JOIN:
            groups = [_plainest_loss_first(ordered)]
        elif slip is Slip.NULL:
            # A NULL that hides a bad value is another bug than a NULL that is itself the bad value.
            bad = {each.place for each in ordered if not each.alone or self._trials.is_red(each.alone, mend)}
            hiding = [story for story in ordered if story.place not in bad]
            groups = [hiding, [story for story in ordered if story.place in bad]]
        else:
            groups = [ordered]
        return [group for group in groups if group]

    # The same harm, done another way

    def _done_another_way(self, stricter: Sequence[tuple[Slip, Mend]], stories: Sequence[Story]) -> Iterator[Mended]:
        """The slips through which the other direction, the other side, another row or a smaller error gets past."""
        left = [(slip, mend) for slip, mend in stricter if self._loses_no_violation(mend)]
        # Some slips need damage that the first sweep had no reason to try.
        suspected = {slip for slip, _ in left}
        if Slip.LIMIT in suspected:
            self.violations.replay_on_other_rows()
        if Slip.TWICE in suspected:
            self.violations.replay_on_other_columns()
        if Slip.WHOLE in suspected or Slip.FORMAT in suspected:
            for site in self._aim.sites.values():
                self.violations.sweep_many_rows(site)

        found: dict[Slip, Mended] = {}
        for slip, mend in left:
            built_on = (each for each in stories if each.slip is slip and self._trials.is_green(each.witness))
            candidates = [*built_on, *self._as_stories(slip, self._green_damage(self._probe.places(mend)))]
            caught = (story for story in candidates if self._trials.is_red(story.witness, mend))
            if slip not in found and (mended := self._verified(mend, caught)):
                found[slip] = mended
        yield from found.values()
        yield from self._drawn([(slip, mend) for slip, mend in left if slip not in found and slip is not Slip.SIDE])

    def _drawn(self, stricter: Sequence[tuple[Slip, Mend]]) -> Iterator[Mended]:
        """A slip that only several wrong values at once can show."""
        mends = [mend for _, mend in stricter]

        def tells_apart(script: Script) -> bool:
            return self._trials.is_green(script) and Status.RED in self._trials.statuses(script, mends)

        witness = self.violations.draw(tells_apart, "witness") if mends else None
        for slip, mend in stricter:
            if witness and self._trials.is_red(witness, mend):
                if found := self._verified(mend, self._as_stories(slip, iter([witness]))):
                    yield found
                return

    def _green_damage(self, places: set[Place]) -> Iterator[Script]:
        """The smallest first, and of those the ones in these columns."""

        def order(script: Script) -> tuple[int, bool, bool, int]:
            # A NULL would show another slip as well.
            has_null = any(value.is_null for damage in script for value in damage.values)
            rows, values = size_of(script)
            return rows, script[-1].place not in places, has_null, values

        return iter(sorted(self.violations.green, key=order))

    def _as_stories(self, slip: Slip, witnesses: Iterator[Script]) -> Iterator[Story]:
        violations = list(self.violations.red)
        return (another_way(slip, witness, violations) for witness in witnesses)

    # What makes a finding

    def _verified(self, mend: Mend, stories: Iterator[Story], *, every: bool = False) -> Mended | None:
        """If it is a true mend: it, with the first or with every story that gets past the whole determiner."""
        past = (story for story in stories if self._trials.gets_past_determiner(story.witness))
        first = next(past, None)
        if first is None or not self._loses_no_violation(mend) or not self._trials.is_sound(mend):
            return None
        return Mended(mend, (first, *past) if every else (first,))

    def _loses_no_violation(self, mend: Mend) -> bool:
        # An answer of NULL is red by accident, as when a join is left with no row at all.
        meant = [script for script in self.violations.red if script not in self._trials.gave_null]
        return all(self._trials.is_red(script, mend) for script in meant)

    def _one_for_each_mend(self, found: Sequence[Mended]) -> list[Mended]:
        """A finding goes into an earlier one with the same mend. A minor one also does if that mend closes it."""
        kept: list[Mended] = []
        for each in found:
            is_minor = each.stories[0].slip in (Slip.WINDOW, Slip.EMPTY)
            for at, earlier in enumerate(kept):
                closed_too = is_minor and self._catches(earlier.mend, each.stories) == len(each.stories)
                if closed_too or set(each.mend) == set(earlier.mend):
                    kept[at] = replace(earlier, stories=(*earlier.stories, *each.stories))
                    break
            else:
                kept.append(each)
        return kept


def _plainest_loss_first(stories: Sequence[Story]) -> list[Story]:
    """Where rows of either table can lose their partner, one witness can show both. Else a lost row is the plainest."""
    tables = {story.place[0] for story in stories if story.violation[-1].values}

    def order(story: Story) -> tuple[bool, Nearness, bool]:
        first = story.witness[0]
        shows_both = story.parts_pair and len(tables) > 1
        loses_a_row = first.verb is Verb.DELETE and first.rows.count <= _FEW_ROWS
        return not shows_both, story.nearness, not loses_a_row

    return sorted(stories, key=order)
