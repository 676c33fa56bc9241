"""Finds small damage that turns a probe red: the first half of "damage never heals".

One wrong value or one lost row at a time is swept, since that is quicker than drawing it. `combinations` finds
the damage that takes several values at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod

from gameable._model.results import Status
from gameable._search.slips.aiming import Aim, every_row
from gameable._search.slips.combinations import Slot, smallest_combination
from gameable._search.slips.damage import Damage, Rows, Script, Value, Verb
from gameable._search.slips.trials import UNMENDED, Trials
from gameable._search.slips.values import unseen
from hypothesis_ddl.faults.sites import Field, Site

_MOST_COMBINATIONS = 500
_MOST_DRAWN = 3
"""How many violations of several values are looked for. Each has a column that none before it had."""


class Violations:
    """The damage that has been tried on one probe, sorted by its answer."""

    def __init__(self, aim: Aim, trials: Trials) -> None:
        self._aim = aim
        self._trials = trials
        self.red: dict[Script, None] = {}
        self.green: dict[Script, None] = {}

    @property
    def plainest(self) -> list[Script]:
        """The first violation for each table, verb and set of columns. Those of a judged value come first."""
        firsts: dict[object, Script] = {}
        for script in self.red:
            # A NULL that is caught says little about what else the probe is there for.
            shape = tuple((each.site.name, each.verb, each.columns, _has_null(each)) for each in script)
            firsts.setdefault(shape, script)
        return sorted(firsts.values(), key=lambda script: script[-1].place not in self._aim.judged)

    def find(self) -> None:
        """Fill `red` and `green`, unless that has been done."""
        if self.red or self.green:
            return
        for site in self._aim.sites.values():
            self._sweep_rows(site)
        for site in self._aim.sites.values():
            if not any(self._goes_red(field) for field in self._aim.fields(site)):
                self.sweep_many_rows(site)
        for _ in range(_MOST_DRAWN):
            if not self._draw_violation():
                break

    def tried(self, *script: Damage) -> bool:
        """Try some damage, note the answer, and say whether it is red."""
        (status,) = self._trials.statuses(script, [UNMENDED])
        if status is Status.RED:
            self.red[script] = None
        elif status is Status.GREEN:
            self.green[script] = None
        return status is Status.RED

    def sweep_many_rows(self, site: Site) -> None:
        """For a probe that allows some bad rows or judges a group: the same values in more and more rows."""
        row = self._aim.single_rows(site)[0]
        extents = [*(rows for _, rows in self._aim.groups(row)), *self._aim.shares(site)]
        extents.sort(key=lambda rows: rows.count)
        for field in self._aim.fields(site):
            # Only what is red in all rows, or in a group, can be red in some.
            largest = [rows for rows in extents if rows.count == site.rows or "newest" not in rows.words]
            for value in self._aim.values(field):
                if self._first_red(Damage(rows, Verb.CHANGE, (value,)) for rows in largest):
                    self._first_red(Damage(rows, Verb.CHANGE, (value,)) for rows in extents)
        self._first_red(Damage(rows, Verb.DELETE) for rows in extents)

    def exhaust(self) -> bool:
        """Give all rows each combination of the values that decide the probe's tests. Say whether all were green."""
        tables = [(site, list(map(self._options, self._aim.fields(site)))) for site in self._aim.sites.values()]
        if prod(len(options) for _, columns in tables for options in columns) > _MOST_COMBINATIONS:
            return False
        damages = []
        for site, columns in tables:
            chosen = (tuple(filter(None, values)) for values in product(*columns))
            damages.append([Damage(every_row(site), Verb.CHANGE, values) for values in chosen])
        scripts = [tuple(damage for damage in script if damage.values) for script in product(*damages)]
        return all(not self.tried(*script) and script in self.green for script in scripts if script)

    def _options(self, field: Field) -> list[Value | None]:
        """None, which leaves the column alone, and each value that makes a test or a match come out otherwise."""
        options = [None, *self._aim.deciding_values(field)]
        is_key = any(field.name in match.own.columns for match in self._aim.matches(field.site))
        if is_key and not field.column.serial:
            options.append(unseen(field))
        return list(dict.fromkeys(options))

    def replay_on_other_rows(self) -> None:
        """What is red in one row should be red in any other."""
        for *before, last in self.plainest:
            if last.rows.count == 1 and not before:
                for row in self._aim.single_rows(last.site):
                    self.tried(replace(last, rows=row))

    def replay_on_other_columns(self) -> None:
        """Give each column that the probe does not read the values that turn it red in one that it does."""
        for *before, last in self.plainest:
            own = last.site.field(last.place[1])
            if before or own is None or len(last.values) > 1:
                continue
            (value,) = last.values
            for field in last.site.all_fields:
                if field not in self._aim.fields(last.site) and field.column.family is own.column.family:
                    moved = Value(field.name, value.sql.replace(own.ref, field.ref), value.words)
                    self.tried(replace(last, values=(moved,)))

    def draw(self, wanted: Callable[[Script], bool], seed: str) -> Script | None:
        """The smallest damage to one row and its partners that is wanted, of values that are green one by one."""
        return smallest_combination(self._spaces, wanted, seed)

    @cached_property
    def _spaces(self) -> list[list[Slot]]:
        """For each table, the columns of one row and of its partners."""
        spaces = []
        for site in self._aim.sites.values():
            row = self._aim.single_rows(site)[0]
            # The partners come first, because they are found by the row's key, which may itself be changed.
            targets = dict.fromkeys([*self._partners(row), row])
            spaces.append([slot for rows in targets for slot in self._slots(rows)])
        return spaces

    def _sweep_rows(self, site: Site) -> None:
        first, *others = self._aim.single_rows(site)
        for field in self._aim.fields(site):
            values = self._aim.values(field)
            for value in values:
                self.tried(Damage(first, Verb.CHANGE, (value,)))
            if not self._goes_red(field):
                self._first_red(Damage(row, Verb.CHANGE, (value,)) for row in others[:2] for value in values)
        for verb in (Verb.DELETE, Verb.COPY):
            self._first_red(Damage(row, verb) for row in (first, *others))
        for field in self._aim.fields(site):
            if not field.column.serial and (new := unseen(field)):
                self.tried(Damage(first, Verb.COPY, (new,)))

    def _first_red(self, damages: Iterable[Damage]) -> bool:
        return any(self.tried(damage) for damage in damages)

    def _goes_red(self, field: Field) -> bool:
        """Whether some violation changes this column."""
        changes = (damage for script in self.red for damage in script if damage.verb is Verb.CHANGE)
        return any(damage.site is field.site and field.name in damage.columns for damage in changes)

    def _draw_violation(self) -> bool:
        """Look for a violation that needs a column which has been in none so far, and say whether there is one."""
        fields = [field for site in self._aim.sites.values() for field in self._aim.fields(site)]
        changeable = [field for field in fields if self._aim.values(field)]
        keys = {(key.table, name) for key in self._aim.layout.groups for name in key.columns}
        quiet = {(field.site.name, field.name) for field in changeable if not self._goes_red(field)}
        if len(changeable) < 2 or (quiet <= keys and self.red):
            return False

        def is_new_violation(script: Script) -> bool:
            changed = {(damage.site.name, name) for damage in script for name in damage.columns}
            return not quiet.isdisjoint(changed) and self._trials.is_red(script)

        found = self.draw(is_new_violation, "violation")
        return found is not None and self.tried(*self._without_spare_values(found))

    def _without_spare_values(self, script: Script) -> Script:
        """Shrinking has kept a value in a quiet column because one was asked for, even where it is not needed."""
        for at, damage in enumerate(script):
            for value in damage.values:
                fewer = replace(damage, values=tuple(each for each in damage.values if each is not value))
                smaller = tuple(each for each in (*script[:at], fewer, *script[at + 1 :]) if each.values)
                if smaller and self._trials.is_red(smaller):
                    return self._without_spare_values(smaller)
        return script

    def _partners(self, row: Rows) -> Iterator[Rows]:
        for match in self._aim.matches(row.site):
            partners = self._aim.partners(row, match)
            if partners.count == 1 and partners.site is not row.site:
                yield partners

    def _slots(self, rows: Rows) -> Iterator[Slot]:
        row = self._aim.single_rows(rows.site)[0]
        for field in self._aim.fields(rows.site):
            harmless = [each for each in self._aim.values(field) if (Damage(row, Verb.CHANGE, (each,)),) in self.green]
            deciding = [each for each in self._aim.deciding_values(field) if each in harmless and not each.is_null]
            yield Slot(rows, harmless, deciding)


def _has_null(damage: Damage) -> bool:
    return any(value.is_null for value in damage.values)
