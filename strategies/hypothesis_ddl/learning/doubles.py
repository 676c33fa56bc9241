"""Learn to tell rows that were loaded twice, in a table that has no key of its own to show it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import newest_batch
from hypothesis_ddl.faults.incidents import ALL_ROWS, faults_of, few_rows
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.clocks import Window, clock_of, newest_day, window
from hypothesis_ddl.learning.counts import is_studied, serial_of
from hypothesis_ddl.learning.data import Data, Learned, sampled
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on
from hypothesis_ddl.learning.usual import UNLIKELY
from hypothesis_ddl.rules import EachGroup, Unique
from hypothesis_ddl.rules.batches import FEWEST_ROWS

_MOST_COMPARED = 6
_CHEAP_TO_SCAN = 200_000


def learn(data: Data, site: Site) -> Iterator[Learned]:
    serial, sample = serial_of(site), data.sample(site.name)
    own_keys = [key for key in site.profile.keys if serial is None or key.columns != (serial.name,)]
    fields = [field for field in sampled(site) if field.name in sample and field != serial]
    # The keys of a smaller table are not trusted with a rule.
    if (own_keys and site.rows >= ENOUGH_ROWS) or len(fields) < 2 or not is_studied(site):
        return
    fields.sort(key=lambda field: (field.sparse, -field.profile.distinct))
    names = tuple(field.name for field in fields[:_MOST_COMPARED])
    sizes = list(Counter(zip(*(sample[name] for name in names), strict=True)).values())
    evidence = held_on(sum(sizes), "rows" if sum(sizes) == site.rows else "recent rows")
    # Where the database hands out ids, an application writes the rows, and a person may well do one thing twice.
    if max(sizes) == 1 and serial is None and (len(sizes) >= 2 * ENOUGH_ROWS or fields[0].profile.unique):
        rule = Unique(table=site.name, columns=names, **window(data, site, guess=True))
        yield Learned(rule, Aspect.UNIQUENESS, names, evidence, faults_of("repeated-rows", site, few_rows(site)))
        return
    clock = clock_of(data, site.name)
    if clock and clock.days and clock.every is not None:
        recent, doubled = newest_day(data, clock), newest_batch(clock.timeline(data))
    elif serial is None and site.rows <= _CHEAP_TO_SCAN:
        recent, doubled = Window(), ALL_ROWS
    else:
        return
    # Equal rows may be common. But after a second load, every one of them is there an even number of times.
    even = (sum(size % 2 == 0 for size in sizes) + 1) / len(sizes)
    enough = next((groups for groups in range(1, FEWEST_ROWS) if even**groups < UNLIKELY), None)
    if enough:
        holds, means = "count(*) % 2 = 1", "equal rows do not all come in pairs"
        paired = EachGroup(
            table=site.name, holds=holds, by=names, means=means, tolerance=9000, strays=enough - 1, **recent
        )
        yield Learned(paired, Aspect.UNIQUENESS, names, evidence, faults_of("repeated-rows", site, doubled))
