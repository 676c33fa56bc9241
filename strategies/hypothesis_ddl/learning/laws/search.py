"""Widen a table's rows in each way, search the grammar on them, and make a rule of each law."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import FEW, faults_of, few_rows
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.clocks import strays, window
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import FEWEST_CASES, STRAYS, held_on, is_required
from hypothesis_ddl.learning.exceptions import confirmed
from hypothesis_ddl.learning.laws import dependencies, equations, groups, orders, states
from hypothesis_ddl.learning.laws.terms import (
    Breaker,
    Floats,
    Form,
    Ints,
    Kind,
    Law,
    Term,
    all_of,
    correlation,
    terms_of,
)
from hypothesis_ddl.learning.links import Join, joins_from
from hypothesis_ddl.profile.facts import DAY, UNLIKELY, WEEK, Role
from hypothesis_ddl.rules import Agrees, EachGroup, EachRow, InOrder, NotNull
from hypothesis_ddl.rules.base import in_words
from hypothesis_ddl.rules.rows import RowRule

_ROWS_FOR_EACH_EXCEPTION = 200
_MOST_ORDERS = 12
_MOST_GROUPINGS = 12
_MOST_UNUSED = 4
_SELECTIVE_ROWS = 100
_HABIT = 0.1
"""How many alarms to expect, in as long again as it has held, from a law that a change of price or name would end."""
_UNDATED_HISTORY = 60
"""How many days a table without a clock is taken to have been watched."""


@dataclass(frozen=True, eq=False)
class OwnRows:
    """A table's sample, and the laws among its own columns."""

    site: Site
    terms: list[Term]
    days: Floats | None
    """The day on which each row arrived."""
    laws: list[Law]
    given: frozenset[str]
    """The columns that an equation gives from the others. No further equation needs them."""

    @property
    def exceptions(self) -> int:
        return _exceptions(self.days)

    @property
    def span(self) -> float:
        """Over how many days the sampled rows arrived."""
        return _UNDATED_HISTORY if self.days is None else float(np.nanmax(self.days) - np.nanmin(self.days)) + 1

    def term(self, name: str) -> Term | None:
        return next((term for term in self.terms if term.name == name), None)


def own_rows(data: Data, name: str) -> OwnRows:
    site = data.site(name)
    terms = terms_of(site, data.sample(name))
    days = next((t.numbers // DAY for t in terms if t.field is site.clock and t.kind is Kind.TIME), None)
    exceptions = _exceptions(days)
    found = equations.Equations(terms, exceptions).found
    # Two times that are always equal are how rows begin, and part when one is first changed.
    found = [each for each in found if each.constant or [t.kind for t in each.terms] != [Kind.TIME] * 2]
    laws = [equations.as_law(each) for each in found]
    given = frozenset(each.target.name for each in found)
    laws += equations.by_state([term for term in terms if term.name not in given], laws)
    # Two numberings that have kept in step so far part with the first row that is rolled back.
    codes = [term for term in terms if term.kind is Kind.CODE and len(term.choices) < term.filled.sum()]
    for at, code in enumerate(codes):
        laws += dependencies.copies([code], codes[:at], exceptions)
    return OwnRows(site, terms, days, laws, given)


def _exceptions(days: Floats | None) -> int:
    """How many rows may break a law. Without a clock, nothing says how often that happens."""
    return 0 if days is None else len(days) // _ROWS_FOR_EACH_EXCEPTION


def within_table(data: Data, name: str) -> list[Learned]:
    """The laws of each row by itself, of rows that share a code, and of each row with the one before it."""
    own = data.once(own_rows, name)
    if not own.terms:
        return []
    sequences = list(_with_previous(data, own))
    fixing = list(_dependencies(data, own))
    laws = [*own.laws]
    laws += states.implications(own.terms, [*laws, *(law for law, _ in fixing)], timed=_is_timed(own), widened=False)
    laws += _unimplied(orders.orders(own.terms, own.exceptions), laws)[:_MOST_ORDERS]
    found: list[Learned] = []
    for law in laws:
        means = "" if law.means == law.holds else law.means
        where = law.where or (_unused_are_zero(own.site) if law.form is Form.EQUATION else "")
        rule = EachRow(table=name, holds=law.holds, means=means, where=where, **window(data, own.site, guess=True))
        found += _learned(data, own, law, rule, Aspect.DOMAIN, own.days)
    found += _operands_present(data, own)
    return [*found, *sequences, *(each for _, learned in fixing for each in learned), *_groups(data, own)]


def _unused_are_zero(site: Site) -> str:
    """A condition: the amounts that have always been 0 or NULL still are. Any of them may be a part of an equation."""
    amounts = [field for field in site.all_fields if field.profile.numeric and field.role in (Role.NUMBER, Role.FLAG)]
    unused = [field for field in amounts if field.profile.blanks == field.profile.filled]
    return " AND ".join(f"coalesce({field.ref}, 0) = 0" for field in unused[:_MOST_UNUSED])


@dataclass(frozen=True)
class _ParentLaws:
    laws: Sequence[Law] = ()
    days: Floats | None = None
    lasting: bool = False
    """The children of one parent come over a long time, so that the parent may change in between."""


def with_parent(data: Data, join: Join) -> list[Learned]:
    """The laws that tie each row to its parent."""
    own, tied = data.once(own_rows, join.child.site.name), data.once(_search_parent, join)
    link = join.link
    base = Agrees(table=link.table, columns=link.columns, other=link.parent, keys=link.parent_columns, holds="")
    found: list[Learned] = []
    for law in tied.laws:
        # A line keeps the price that its product once had. Only the newest lines must agree, and a clock finds those.
        measured = any(term.kind is Kind.NUMBER and not term.own and not term.is_state for term in law.terms)
        if tied.lasting and measured and law.form is not Form.STATE and tied.days is None:
            continue
        habit = tied.lasting and any(term.kind is not Kind.TIME for term in law.terms)
        recent = window(data, own.site, guess=True, always=habit)
        rule = replace(base, holds=law.holds, means=law.means, where=law.where, **recent)
        found += _learned(data, own, law, rule, Aspect.REFERENCES, tied.days, habit=habit, join=join)
    return found


def _search_parent(data: Data, join: Join) -> _ParentLaws:
    own, parent = data.once(own_rows, join.child.site.name), join.parent.site
    link = own.term(join.child.name)
    theirs = terms_of(parent, data.profiler.parents_sample(join.link)) if link else []
    key = next((term for term in theirs if term.name == join.parent.name), None)
    if link is None or key is None:
        return _ParentLaws()
    places = {value: at for at, value in enumerate(key.values.tolist())}
    partners = np.array([places.get(value, -1) for value in link.values.tolist()], dtype=np.intp)
    rows = np.flatnonzero((partners >= 0) & link.filled)
    if len(rows) < FEWEST_CASES:
        return _ParentLaws()
    mine = _having_values(term.on_rows(rows).qualified("this") for term in own.terms if term is not link)
    owner = "parent" if parent is own.site else parent.name
    others = _having_values(t.on_rows(partners[rows]).qualified("other", owner) for t in theirs if t is not key)
    laws = _parent_laws(data, own, join, mine, others, partners[rows])
    return _ParentLaws(laws, None if own.days is None else own.days[rows], _spread(link, rows) > len(rows) / 20)


def _parent_laws(
    data: Data, own: OwnRows, join: Join, mine: list[Term], others: list[Term], partners: Ints
) -> list[Law]:
    their_given = data.once(own_rows, join.parent.site.name).given
    free = [term for term in others if term.field and term.field.name not in their_given]
    free += [term for term in mine if term.name not in own.given]
    same = list(dependencies.copies(mine, others, own.exceptions))
    laws = [*same]
    laws += map(equations.as_law, equations.Equations(free, own.exceptions).found)
    laws += equations.by_state(free, laws)
    laws = [law for law in laws if law.is_widened]
    # What a copy says of the parent's column, the row's own laws say of the copy.
    copied = {term for law in laws if len(law.terms) == 2 and not law.where for term in law.terms if not term.own}
    terms = [*mine, *(term for term in others if term not in copied)]
    # The children of one parent share its state for one reason, so only one of them counts.
    firsts = np.sort(np.unique(partners, return_index=True)[1])
    each_parent_once = _having_values(term.on_rows(firsts) for term in terms)
    implied = list(states.implications(each_parent_once, laws, timed=False, widened=True))
    unbroken = np.zeros(len(partners), dtype=bool)
    laws += [replace(law, broken=unbroken) for law in implied]
    laws += [replace(law, broken=unbroken) for law in _never_of_parents(data, join, each_parent_once)]
    ordered = [law for law in orders.orders(terms, own.exceptions) if law.is_widened]
    laws += _unimplied(ordered, laws)[: _MOST_ORDERS // 4]
    if same:
        means = f"{in_words(law.terms[0].name for law in same)} are as in {join.parent.site.name}"
        return [all_of(same, means), *laws[len(same) :]]
    return laws


def _never_of_parents(data: Data, join: Join, terms: Sequence[Term]) -> Iterator[Law]:
    """What many rows of the parent table are, and none that has a child: deleted, say, or still unpaid."""
    parent = data.once(own_rows, join.parent.site.name)
    for term in terms:
        everywhere = parent.term(term.field.name) if term.field and not term.own else None
        # A sample of a large table's newest rows says little of the older ones that have children.
        if everywhere is None or len(everywhere.values) * 4 < parent.site.rows:
            continue
        among_all = replace(everywhere, sql=term.sql, name=term.name, own=False)
        for trait in states.traits_of(among_all):
            failing = set(among_all.values[trait.fails].tolist())
            is_mark = trait.about_null or among_all.is_state
            if not is_mark or trait.fails.mean() * len(term.values) < UNLIKELY:
                continue
            # NULL is one value, and its opposite is all the others.
            met = term.filled.any() if trait.about_null and None not in failing else failing & set(term.values.tolist())
            if not met:
                means = trait.sql.replace(term.sql, term.name)
                yield Law(Form.STATE, trait.sql, means, (term,), trait.fails, (trait.breaker,))


def _having_values(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if term.filled.any()]


def _spread(link: Term, rows: Ints) -> float:
    """How many rows usually lie between two that have the same parent."""
    later, earlier = dependencies.with_previous(link.codes, rows)
    return float(np.mean(later - earlier)) if len(later) else 0


def _is_timed(own: OwnRows) -> bool:
    return own.days is not None


def _unimplied(laws: Iterable[Law], known: Sequence[Law]) -> list[Law]:
    """The laws whose terms no stronger law ties together already."""
    return [law for law in laws if not any(law.names <= other.names for other in known if not other.is_selective)]


def _dependencies(data: Data, own: OwnRows) -> Iterator[tuple[Law, list[Learned]]]:
    unbroken = np.zeros(len(own.terms[0].values), dtype=bool)
    inherited = _inherited(data, own)
    for each in dependencies.dependencies(own.terms, own.laws):
        # A price or a rate is changed one day, and without a clock the old rows would then be red for ever.
        fixed = tuple(term for term in each.terms if term.is_discrete or _is_timed(own))
        fixed = tuple(term for term in fixed if term.name not in inherited)
        if not fixed:
            continue
        holds = " AND ".join(f"count(DISTINCT {term.sql}) <= 1" for term in fixed)
        means = f"there is one {in_words(term.name for term in fixed)}"
        law = Law(Form.DEPENDENCY, holds, means, (*fixed, *each.by), unbroken, tuple(map(Breaker, (*fixed, *each.by))))
        recent = window(data, own.site, guess=True, last=WEEK)
        rule = EachGroup(table=own.site.name, by=tuple(t.name for t in each.by), holds=holds, means=means, **recent)
        # One code in ten, and no more than a few, may get another name.
        rule = replace(rule, strays=min(STRAYS, max(len(term.choices) for term in each.by) // 10))
        yield law, list(_learned(data, own, law, rule, Aspect.DOMAIN, None, habit=True))


def _inherited(data: Data, own: OwnRows) -> set[str]:
    """The columns that are copied or computed from a parent's."""
    joins = [join for join in joins_from(data, own.site.name) if join.child.profile.filled >= FEWEST_CASES]
    laws = [law for join in joins for law in data.once(_search_parent, join).laws]
    copied = {term.name for law in laws if law.form is Form.COPY for term in law.terms}
    return copied | {law.terms[0].name for law in laws if law.form is Form.EQUATION}


def _groupings(own: OwnRows) -> list[Term]:
    """The codes by which rows may belong together: links and parts of keys first, and of equivalent ones the first."""
    keyed = {name for key in own.site.profile.keys if len(key.columns) > 1 for name in key.columns}
    repeating = [t for t in own.terms if t.is_discrete and 1 < len(t.choices) <= t.filled.sum() - FEWEST_CASES]
    repeating = [term for term in repeating if term.kind is Kind.CODE or len(term.choices) <= term.filled.sum() / 2]

    def rank(term: Term) -> tuple[bool, bool]:
        is_link = term.field is not None and term.field.role is Role.LINK
        return not (is_link or term.name in keyed), term.kind is not Kind.CODE

    found: dict[bytes, Term] = {}
    for term in sorted(repeating, key=rank):
        found.setdefault(bytes(term.codes), term)
    return list(found.values())[:_MOST_GROUPINGS]


def _groups(data: Data, own: OwnRows) -> Iterator[Learned]:
    terms = [term for term in own.terms if term.name not in own.given]
    for by in _groupings(own):
        for law in groups.group_laws(by, terms):
            rule = EachGroup(table=own.site.name, by=(by.name,), holds=law.holds, means=law.means)
            yield from _learned(data, own, law, rule, Aspect.SYNC, None)


def _with_previous(data: Data, own: OwnRows) -> Iterator[Learned]:
    """The laws that tie each row to the one before it: in the whole table, or in its group. A column gets only one."""
    found: list[tuple[Law, InOrder, Ints]] = []
    for by in (None, *_groupings(own)):
        codes = by.codes if by else np.zeros(len(own.terms[0].values), dtype=np.intp)
        for order in _orders_for(own, by):
            ranks = order.numbers if order.kind is not Kind.CODE else order.values.astype(np.float64)
            rows, earlier = dependencies.with_previous(
                np.where(order.filled, codes, -1), np.argsort(ranks, kind="stable")
            )
            # Rows of one moment are in no order.
            tied = (ranks[rows] == ranks[earlier]).any()
            # What the second row of a pair has to do with the first says nothing of a third.
            if len(np.intersect1d(rows, earlier)) >= FEWEST_CASES and not tied:
                found += [(law, rule, rows) for law, rule in _sequence_laws(data, own, by, order, rows, earlier)]
                if order.kind is not Kind.TIME or order.field is own.site.clock:
                    break
    found.sort(key=lambda each: each[0].form)
    guarded: set[str] = set()
    for law, rule, rows in found:
        carried = {term.field.name for term in law.terms if term.field and not term.own}
        if guarded.isdisjoint(carried):
            guarded |= carried
            aspect = Aspect.UNIQUENESS if rule.ends else Aspect.DOMAIN
            yield from _learned(data, own, law, rule, aspect, None if own.days is None else own.days[rows])


def _orders_for(own: OwnRows, by: Term | None) -> Iterator[Term]:
    """The columns that may put a group's rows in their order: another time, the clock, and then a numbering."""
    times = [term for term in own.terms if term.kind is Kind.TIME and term.filled.all() and not term.is_rewritten]
    # A time as people write it does not sort.
    times = [term for term in times if term.field and term.field.sorts_by_time]
    if _is_timed(own):
        # When a thing happened says more than when it was recorded, which may be much later.
        yield from [term for term in times if term.field is not own.site.clock][:1]
        yield from (term for term in times if term.field is own.site.clock)
    # Without a clock the rows may just have been stored sorted, so only those of a group have an order.
    if by is None and not _is_timed(own):
        return
    for key in own.site.profile.keys:
        rest = [name for name in key.columns if by is None or name != by.name]
        term = own.term(rest[0]) if len(rest) == 1 else None
        if term and all(isinstance(value, int) for value in term.choices) and term.filled.all():
            yield term


def _sequence_laws(
    data: Data, own: OwnRows, by: Term | None, order: Term, rows: Ints, earlier: Ints
) -> Iterator[tuple[Law, InOrder]]:
    recent = window(data, own.site, guess=True, last=WEEK)
    base = InOrder(table=own.site.name, by=(by.name,) if by else (), order=order.name, **recent)
    mine = [term.on_rows(rows).qualified("this") for term in own.terms]
    pairs = [
        (this, term.on_rows(earlier).qualified("previous", "previous"))
        for this, term in zip(mine, own.terms, strict=True)
        if term.kind is not Kind.CODE and term is not by and _remembers(term, rows, earlier)
    ]
    this_order = [term for term in mine if term.name == order.name]
    ends = [previous for this, previous in pairs if this.kind is Kind.TIME and this.name != order.name]
    for law in dependencies.copies(this_order, ends, 0):
        end = law.terms[1]
        assert end.field is not None
        yield law, replace(base, ends=end.field.name)
    pairs = [(this, previous) for this, previous in pairs if this.kind is Kind.NUMBER]
    if not pairs:
        return
    numbers = [term for term in mine if term.kind is Kind.NUMBER]
    found = list(equations.differences(pairs, numbers, own.exceptions))
    # With the change and the earlier value left out, the same law is not found twice.
    explained = {part for each in found for part in each.terms if not part.own}
    carried = {this for this, previous in pairs if previous in explained}
    explained |= {part for each in found for part in each.terms} - carried
    free = [term for term in numbers if term.name not in own.given and term not in explained]
    free += [previous for this, previous in pairs if this.name not in own.given and previous not in explained]
    found += equations.Equations(free, own.exceptions, products=False).found
    for law in map(equations.as_law, found):
        if law.is_widened:
            yield law, replace(base, holds=law.holds, means=law.means)
    # A column by which the rows are sorted rises by that alone.
    for this, previous in pairs if order.kind is Kind.TIME else ():
        if turn := orders.never_turns(this, previous, own.exceptions):
            rises = turn.terms[0] is previous
            yield (
                turn,
                replace(base, never_falls=this.name) if rises else replace(base, holds=turn.holds, means=turn.means),
            )


def _remembers(term: Term, rows: Ints, earlier: Ints) -> bool:
    """Whether it changes from row to row, and yet goes with its earlier value. No other term can have such a law."""
    now, before = term.numbers[rows], term.numbers[earlier]
    return (np.abs(now - before) > 0).sum() >= UNLIKELY and abs(correlation(now, before)) > 0.3


def _operands_present(data: Data, own: OwnRows) -> Iterator[Learned]:
    """One NULL makes a whole equation pass, so the columns that have had none must keep a value."""
    recent = window(data, own.site, guess=True)
    for law in (law for law in own.laws if law.terms[0].name in own.given):
        for field in (term.field for term in law.terms):
            if field and not (field.sparse or is_required(field)):
                rule = NotNull(table=own.site.name, columns=(field.name,), **recent)
                faults = faults_of("null-values", field, few_rows(field))
                yield Learned(rule, Aspect.PRESENCE, (field.name,), held_on(own.site.rows), faults)


def _learned(
    data: Data,
    own: OwnRows,
    law: Law,
    rule: RowRule,
    aspect: Aspect,
    days: Floats | None,
    *,
    habit: bool = False,
    join: Join | None = None,
) -> Iterator[Learned]:
    """The law as a rule, if SQL confirms it. `days` says when each of the law's rows arrived."""
    exceptions = int(law.broken.sum())
    # An equation is computed, and so is never wrong by itself. Measured numbers and states now and then are.
    measured = law.form is Form.ORDER and law.terms[0].kind is Kind.NUMBER and not isinstance(rule, InOrder)
    if measured or law.form is Form.STATE:
        rule = replace(rule, strays=strays(data, own.site))
    # A window would cut the groups that a sum is taken over.
    if not (checked := confirmed(data, rule, exceptions, may_window=aspect is not Aspect.SYNC)):
        return
    bad_days = len(np.unique(days[law.broken])) if days is not None and exceptions else 0
    alarms = (bad_days + _HABIT * habit) / own.span
    columns = tuple(dict.fromkeys(term.field.name for term in law.terms if term.field and term.field.site is own.site))
    evidence = (
        held_on(own.site.rows) if checked == rule and not exceptions else held_on(len(law.broken), but=exceptions)
    )
    faults = tuple(fault for breaker in law.breakers for fault in _faults(law, breaker, join))
    statistical = habit or law.is_selective
    yield Learned(checked, aspect, columns, evidence, faults, statistical=statistical, alarms=alarms)


def _faults(law: Law, breaker: Breaker, join: Join | None) -> tuple[Fault, ...]:
    field = breaker.term.field
    if field is None:
        return ()
    # The rows must be ones that the law speaks of.
    needed = [breaker.term] if law.form is Form.GROUP else [] if law.is_selective else law.terms
    conditions = [term.field.has_value for term in needed if term.field and term.own == breaker.term.own]
    if join and breaker.term.own:
        conditions.append(join.child.has_value)
    elif join:
        children = f"SELECT {join.child.ref} FROM {join.child.site.table.ref}"
        conditions.append(field.site.dialect.these_rows(join.parent.ref, children))
    rows = few_rows(field.site, *dict.fromkeys(conditions), rows=_SELECTIVE_ROWS if law.is_selective else FEW)
    return faults_of(breaker.operator, field, rows, breaker.variant)
