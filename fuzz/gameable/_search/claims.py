"""A determiner claims what it catches.

One probe trips on many plain faults: a freshness check goes red on an emptied table, and promises nothing about
volume. So only the most specific catches are claims, and those others that it also catches on few rows.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gameable._analysis import Side, Traits
from gameable._search.case import Case
from gameable._search.relevance import Judges, is_beside_the_point, spoils_unread_column
from gameable._search.scope import everything
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Claim, Effect, Fault
from hypothesis_ddl.profile.facts import Profile, Role
from hypothesis_ddl.rules import RowCount

_SPECIFICITY = {Aspect.STRUCTURE: 0, Aspect.VOLUME: 1, Aspect.PRESENCE: 2, Aspect.DOMAIN: 3, Aspect.UNIQUENESS: 4}
_MOST_SPECIFIC = 5
_WHOLE = 10_000


@dataclass(frozen=True)
class Catch:
    """A plain fault turned one probe red by its assertion."""

    probe: int
    claim: Claim
    sentence: str
    confirmed: bool = False
    """So did the fault on one row, or for volume the loss of every other row."""
    judges: Judges = Judges.FORM


@dataclass(frozen=True)
class Promise:
    """The terms of one claim."""

    tolerance: int
    """In basis points."""
    why: str
    """One sentence on how the determiner came to claim it."""
    declared: bool = False
    """Only `guards:` makes it: no probe has shown that it catches any of this."""
    side: Side = Side.BOTH
    """A bound on one side claims only that side. For volume, LOW claims that no rows are lost."""
    recent_only: bool = False
    """A count of the last day's rows promises nothing about older ones."""
    judges: Judges = Judges.FORM | Judges.SIZE
    is_main: bool = True
    """False for what a probe catches besides its most specific claim."""
    inferred: bool = False
    """Nobody has asked for it. So it covers only the faults that are about what the probe asserts."""


@dataclass(frozen=True)
class Claims:
    """Everything that one determiner claims."""

    promises: Mapping[Claim, Promise]
    case: Case = field(compare=False)
    disclaimed: frozenset[Claim] = frozenset()

    def guarding(self, guarded: Mapping[Claim, int]) -> Claims:
        """With what `guards:` declares. Its tolerance also holds for what was inferred of a guarded table's parts."""
        promises = {}
        for claim, share in guarded.items():
            promises[claim] = Promise(share, f"Its suite guards {_named(claim)}.", declared=True)
        for claim, promise in self.promises.items():
            tolerance = guarded.get(claim, guarded.get(claim._replace(part="")))
            # A guard asks for the whole aspect, so it lifts the limits of what was inferred.
            promises[claim] = promise if tolerance is None else Promise(tolerance, promise.why)
        return replace(self, promises=promises)

    def with_floors(self, traits: Sequence[Traits]) -> Claims:
        """Where a rule sets a floor on a table's rows, that floor is the owner's word on how many may go."""
        floors = set()
        for each in traits:
            if isinstance(each.rule, RowCount) and each.rule.at_least > 1:
                floors.add(each.rule.table)
        promises = dict(self.promises)
        for claim, promise in self.promises.items():
            if claim.aspect is Aspect.VOLUME and claim.table in floors:
                promises[claim] = replace(promise, tolerance=_WHOLE)
        return replace(self, promises=promises)

    def without(self, disclaimed: Collection[Claim]) -> Claims:
        """Without what `disclaims:` names. A table stands for all of its parts."""
        return replace(self, disclaimed=frozenset(disclaimed))

    def harmed(self, fault: Fault, harms: Iterable[Claim] | None = None) -> list[Claim]:
        """Those of the fault's harms, or of `harms`, that break a claim, in a fixed order."""
        if harms is None:
            harms = fault.harms
        return sorted(harm for harm in harms if self._breaks(fault, harm))

    def _breaks(self, fault: Fault, harm: Claim) -> bool:
        whole = harm._replace(part="")
        promise = self.promises.get(harm) or self.promises.get(whole)
        if promise is None or harm in self.disclaimed or whole in self.disclaimed:
            return False
        if not _on_its_side(fault, harm, promise.side):
            return False
        # Whoever guards a whole table means all of its columns.
        of_table = self.promises.get(whole)
        if (of_table is None or of_table.inferred) and spoils_unread_column(fault, harm, self.case.own):
            return False
        if promise.inferred:
            profile = self.case.profile
            return not is_beside_the_point(fault, harm, profile, judges=promise.judges, is_main=promise.is_main)
        return True

    def promise(self, harmed: Sequence[Claim]) -> Promise:
        """The strictest promise that the harms break. A column's own tolerance overrides its table's."""
        promises = (self.promises.get(harm) or self.promises[harm._replace(part="")] for harm in harmed)
        return min(promises, key=lambda promise: (promise.tolerance, promise.declared))


def claims_from(catches: Sequence[Catch], case: Case, *, claim_all: bool) -> Claims:
    """All that the determiner claims: by what its probes have caught, by `--claim-all`, and by its suite."""
    promises = {}
    if claim_all:
        promises = _everything(case, "With --claim-all, everything in scope is claimed.")
    for claim, promise in _inferred(catches, case).items():
        promises[claim] = replace(promise, recent_only=False, inferred=False) if claim_all else promise
    return Claims(promises, case).guarding(case.guarded).with_floors(case.traits).without(case.disclaimed)


def every_claim(case: Case) -> Claims:
    """Claims that every fault in the case's scope harms, with the tolerances of its suite."""
    return Claims(_everything(case, ""), case).guarding(case.guarded).with_floors(case.traits)


def _everything(case: Case, why: str) -> dict[Claim, Promise]:
    claims = (claim for table in case.scope for claim in everything(table))
    return dict.fromkeys(claims, Promise(case.settings.tolerance, why))


def _inferred(catches: Sequence[Catch], case: Case) -> dict[Claim, Promise]:
    """Each claim of the probes. Of two that make the same claim, the stricter counts."""
    found: list[tuple[Claim, Promise]] = []
    for position, probe in enumerate(case.traits):
        if not probe.rule:
            own = [catch for catch in catches if catch.probe == position]
            found += _claims_of_probe(own, probe, case.profile, case.settings.tolerance)

    claims: dict[Claim, Promise] = {}
    for claim, promise in sorted(found, key=lambda pair: pair[1].tolerance):
        strictest = claims.setdefault(claim, promise)
        claims[claim] = replace(
            strictest,
            side=strictest.side | promise.side,
            recent_only=strictest.recent_only and promise.recent_only,
            judges=strictest.judges | promise.judges,
            is_main=strictest.is_main or promise.is_main,
            inferred=True,
        )
    return claims


def _claims_of_probe(
    catches: Sequence[Catch], probe: Traits, profile: Profile, tolerance: int
) -> Iterator[tuple[Claim, Promise]]:
    """One probe's claims. Its catches pass four filters, because a probe goes red on much that it is not about."""
    # 1. An exact count goes red on repeated rows, but compares no rows. So it claims no uniqueness.
    meant = [each for catch in catches if (each := _meant(catch, probe))]

    # 2. A count over a join goes red on many orphans, as on any lost rows. So it claims no references.
    joined = _only_joined(meant, profile)
    meant = [catch for catch in meant if catch.claim[:2] not in joined]

    # 3. A query on the last seven days goes red on old timestamps, but only chooses rows by them.
    # Where the text explains none of what the probe catches, our reading has missed its point, and all catches count.
    asserted = [catch for catch in meant if _is_asserted(catch, probe)]

    # 4. A freshness check goes red on an emptied table, and promises nothing about volume.
    kept = list(_specific(asserted or meant, profile))
    top = max(map(_rank, kept), default=0)
    for catch in kept:
        claim = catch.claim
        # A value that is only set against its own average is not judged for what it is.
        if probe.asserts and claim.aspect is Aspect.DOMAIN and claim[:2] in probe.asserts.relative:
            continue
        promise = Promise(
            _WHOLE if _looks_up(probe, catch, profile) else tolerance,
            f"It claims {_named(claim)}: it goes red when {catch.sentence}.",
            side=_side(claim, probe) if asserted else Side.BOTH,
            recent_only=_in_window(claim, probe),
            judges=catch.judges,
            is_main=claim.aspect is Aspect.STRUCTURE or _rank(catch) == top,
        )
        yield claim, promise

    for claim, why in _by_reading(probe, profile):
        yield claim, Promise(tolerance, why)
    for claim, why in _all_rows(probe):
        yield claim, Promise(tolerance, why, side=Side.LOW)


def _on_its_side(fault: Fault, harm: Claim, side: Side) -> bool:
    """Whether the fault moves values in the direction that a one-sided bound watches.

    A value that comparisons pass over, or a column without values, gets past a bound on either side.
    """
    if side is Side.BOTH or fault.edit is None:
        return True
    if harm.aspect is Aspect.VOLUME:
        return fault.edit.verb == "DELETE"
    if harm.aspect is Aspect.UNIQUENESS:
        return fault.edit.verb != "INSERT"
    if harm not in fault.harms:
        return True
    watched = Effect.LOWER if side is Side.LOW else Effect.HIGHER
    return fault.edit.effect in (Effect.UNSEEN, watched)


def _side(claim: Claim, probe: Traits) -> Side:
    """The side on which the probe bounds the column's values."""
    if probe.asserts is None:
        return Side.BOTH
    if claim.aspect is Aspect.UNIQUENESS and not probe.asserts.repeats and probe.asserts.distinct:
        # A count of distinct values folds added copies on purpose. It only minds that there are too few.
        return Side.LOW
    if claim.aspect is not Aspect.DOMAIN:
        return Side.BOTH
    return probe.asserts.columns.get((claim.table, claim.part)) or Side.BOTH


def _in_window(claim: Claim, probe: Traits) -> bool:
    """Whether the probe counts only the table's recent rows."""
    if probe.asserts is None or claim.aspect is not Aspect.VOLUME:
        return False
    return claim.table in probe.asserts.volume - probe.asserts.history


def _is_asserted(catch: Catch, probe: Traits) -> bool:
    """Whether the probe's text asserts what it caught, and does not only choose, group or join rows by it."""
    table, part, aspect = catch.claim
    asserts = probe.asserts
    if asserts is None or aspect in (Aspect.STRUCTURE, Aspect.SYNC):
        return True
    if aspect is Aspect.VOLUME:
        return table in asserts.volume or any(name == table for name, _ in asserts.columns)
    if aspect is Aspect.UNIQUENESS:
        return any(name == table and part in ("", column) for name, column in asserts.distinct)
    return (table, part) in asserts.columns or (table, part) in asserts.present


def _all_rows(probe: Traits) -> Iterator[tuple[Claim, str]]:
    """The claims of a check on the sums of groups: that no rows are lost, since it cannot see a group that is gone."""
    if probe.asserts is None or not probe.grouped:
        return
    if any(Side.LOW in side for side in probe.asserts.summed.values()):
        for table in sorted({table for table, _ in probe.asserts.columns}):
            why = f"It claims that {table} has all its rows: it goes red when a group's sum is too low."
            yield Claim(table, "", Aspect.VOLUME), why


def _looks_up(probe: Traits, catch: Catch, profile: Profile) -> bool:
    """Whether the probe fetches one row by its key, such as a setting, and so promises nothing about the others."""
    table = profile.tables.get(catch.claim.table)
    if table is None or probe.counts:
        return False
    for name, column in table.columns.items():
        if (catch.claim.table, name) in probe.lookups and column.unique and column.filled > 1:
            return True
    return False


def _named(claim: Claim) -> str:
    return f"the {claim.aspect} of {'.'.join(filter(None, claim[:2]))}"


def _meant(catch: Catch, probe: Traits) -> Catch | None:
    """The catch, unless a probe of this form can only have caught it by accident."""
    table, part, aspect = catch.claim
    if aspect is Aspect.STRUCTURE:
        return catch if probe.access.catalogue else None
    if aspect is not Aspect.SYNC and not probe.reads(table, part):
        return None
    if aspect is Aspect.UNIQUENESS and not probe.compares_rows:
        return None
    if aspect is Aspect.FRESHNESS and not probe.watches_age:
        return Catch(catch.probe, Claim(table, part, Aspect.DOMAIN), catch.sentence, confirmed=True, judges=Judges.SIZE)
    return catch


def _specific(catches: Sequence[Catch], profile: Profile) -> Iterator[Catch]:
    """The catches that become claims: the most specific ones, and those others that it also caught on few rows."""
    explained = _explained([catch.claim for catch in catches], profile)
    top = max((_rank(catch) for catch in catches), default=0)
    structures = [catch.claim for catch in catches if catch.claim.aspect is Aspect.STRUCTURE]
    tables_with_parts = {claim.table for claim in structures if claim.part}
    for catch in catches:
        table, part, aspect = catch.claim
        if aspect is Aspect.STRUCTURE:
            # Dropping a table drops its indexes and triggers, so a probe for one of those trips on it too.
            is_by_the_way = not part and table in tables_with_parts
            if catch.confirmed or not is_by_the_way:
                yield catch
        elif _rank(catch) == top or (catch.confirmed and (table, part) not in explained):
            yield catch


def _rank(catch: Catch) -> int:
    return _SPECIFICITY.get(catch.claim.aspect, _MOST_SPECIFIC)


def _only_joined(catches: Sequence[Catch], profile: Profile) -> set[tuple[str, str]]:
    """The link columns that a probe only joins on.

    A count over a join goes red on many orphans, as on any lost rows. A real check of references goes red on one.
    """
    counted = {catch.claim.table for catch in catches if catch.claim.aspect is Aspect.VOLUME}
    weak = {catch.claim[:2] for catch in catches if catch.claim.aspect is Aspect.REFERENCES and not catch.confirmed}
    joined = set()
    for link in profile.links:
        if link.table in counted and (link.table, link.columns[-1]) in weak:
            joined |= {(link.table, name) for name in link.columns}
            joined |= {(link.parent, name) for name in ("", *link.parent_columns)}
    return joined


def _explained(claims: Sequence[Claim], profile: Profile) -> set[tuple[str, str]]:
    """The places in other tables whose catches follow from a claim that two tables agree, and so claim nothing."""
    explained = set()
    for link in profile.links:
        if Claim(link.table, link.columns[-1], Aspect.REFERENCES) in claims:
            explained |= {(link.parent, part) for part in ("", *link.parent_columns)}
    for derived in profile.derivations:
        if Claim(derived.table, "", Aspect.SYNC) in claims and derived.source in profile.tables:
            assert derived.source is not None
            explained |= {(derived.source, part) for part in ("", *profile.tables[derived.source].columns)}
    return explained


def _by_reading(probe: Traits, profile: Profile) -> Iterator[tuple[Claim, str]]:
    """The claims that a probe makes merely by reading a derived table or a vector column."""
    for derived in profile.derivations:
        read = {column for table, column in probe.columns if table == derived.table}
        # Triggers may keep only some of a table's columns in step.
        if derived.columns:
            read &= set(derived.columns)
        if read:
            source = f"which is derived from {derived.source}" if derived.source else "a derived table"
            yield Claim(derived.table, "", Aspect.SYNC), f"It reads {derived.table}, {source}."

    for table, column in sorted(probe.columns):
        if table not in profile.tables:
            continue
        known = profile.tables[table].columns.get(column)
        if known and known.role is Role.VECTOR:
            yield Claim(table, column, Aspect.PRESENCE), f"It reads the vectors in {table}.{column}."
