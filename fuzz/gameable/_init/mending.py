"""Find the rules that a change of the schema has outdated, and what is left of each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gameable._init.alarms import fits_schema, left_red, verified_readings
from gameable._model.authorship import Author
from gameable._model.errors import CouldNotVerify, Problem
from gameable._model.results import Status
from gameable._model.specs import Probe, QueryProbe, Spec, rule_probe
from gameable._runner import OpenBaseline
from gameable._search import RuleSettings, learner_of
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.rules import Declared, Rule, merged
from hypothesis_ddl.schema.model import Family, Schema, Table


@dataclass
class Outdated:
    """What today's schema means for the probes of one spec."""

    mended: dict[Rule, Rule | None] = field(default_factory=dict)
    """Each rule that no longer fits, with what is left of it."""
    weakened: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The other red probes."""
    watched: set[str] = field(default_factory=set)
    """The tables that some probe looks at."""


def outdated_rules(opened: OpenBaseline, spec: Spec, settings: RuleSettings, *, reports_red: bool) -> Outdated:
    probes, found = spec.determiner.probes, Outdated()
    for probe, reading in zip(probes, verified_readings(opened.sandbox, probes), strict=True):
        rule = probe.rule if isinstance(probe, QueryProbe) else None
        misfit = isinstance(probe, QueryProbe) and reading.refused and not (rule and fits_schema(opened.sandbox, probe))
        if isinstance(probe, QueryProbe) and not misfit:
            found.watched |= (
                set(rule.tables) if rule else {table for table, _ in opened.sandbox.reads(probe.query).columns}
            )
        if reading.status is Status.GREEN:
            continue
        if rule and _is_ours(probe) and (retyped := _with_native_clocks(opened.schema, rule)) != rule:
            found.mended[rule] = retyped
        # A rule that its rows break is doing its job, even where they make its query fail.
        elif rule and _is_ours(probe) and (misfit or isinstance(rule, Declared)):
            found.mended[rule], lost = mend(opened, rule, settings)
            found.weakened += [f"  {spec.id}: no longer checks that {each}." for each in lost]
        elif reports_red and _is_red_on_all_rows(opened, probe):
            advice = "Mend the data, or the probe by hand."
            if _is_ours(probe) and not reading.refused:
                advice = f'Mend the data. If it is fine, run: gameable refresh {spec.id} --accept "why" --write'
            found.problems.append(left_red(spec, probe, reading, advice))
    return found


def _with_native_clocks(schema: Schema, rule: Rule) -> Rule:
    """The rule without the unit of each clock that has become a real date or timestamp, and so needs none."""
    if not dialect_named(schema.dialect).native_times:
        return rule
    keys = rule.to_keys()
    for table_key, prefix in (("table", ""), ("other", "other_")):
        table = schema.table(str(keys.get(table_key)))
        clock = table.column(str(keys.get(f"{prefix}clock"))) if table else None
        if clock and clock.family is Family.TIMESTAMP:
            keys.pop(f"{prefix}unit", None)
    return Rule.from_keys(keys)


def _is_red_on_all_rows(opened: OpenBaseline, probe: Probe) -> bool:
    """Whether a probe that is red here is red without a slice too."""
    part = opened.sandbox.slice
    if part is None:
        return True
    if not isinstance(probe, QueryProbe):
        raise CouldNotVerify(f"`{probe.label}` is red on the slice, which may lack rows. Raise `slice`, or remove it.")
    with part.original() as whole:
        (reading,) = verified_readings(whole, [probe])
    return reading.status is Status.RED


def _is_ours(probe: Probe) -> bool:
    return isinstance(probe, QueryProbe) and probe.author is Author.GAMEABLE


def after_mending(probes: Sequence[Probe], mended: Mapping[Rule, Rule | None], dialect: str) -> list[Probe]:
    """The probes once the mended rules have taken the place of the old ones."""
    kept: list[Probe] = []
    for probe in probes:
        if not (isinstance(probe, QueryProbe) and probe.rule and probe.rule in mended):
            kept.append(probe)
        elif rule := mended[probe.rule]:
            kept.append(rule_probe(rule, dialect))
    return kept


def new_columns_of(opened: OpenBaseline, spec: Spec, said: Collection[Rule]) -> Iterator[tuple[Declared, list[str]]]:
    """Each `declared` rule of a starter whose table has columns that no rule of the project declares, with those."""
    for probe in spec.determiner.probes:
        rule = probe.rule if isinstance(probe, QueryProbe) else None
        if isinstance(rule, Declared) and rule.columns and _is_ours(probe):
            table = opened.schema.table(rule.table)
            twins = (each for each in said if isinstance(each, Declared) and each.table == rule.table)
            known = [fact for each in twins for fact in each.columns]
            if table and (new := _undeclared(opened.schema, table, known)):
                yield rule, new


def _undeclared(schema: Schema, table: Table, known: Sequence[str]) -> list[str]:
    """The columns that none of the known facts, each a name and a type, is about."""
    facts = dialect_named(schema.dialect).facts(schema, table)
    present = {about[0]: fact.lower() for about, key, fact in facts if key == "columns"}
    known = [fact.lower() for fact in known]
    outdated = [fact for fact in known if fact not in present.values()]
    new = []
    for name, fact in present.items():
        start, end = f"{name} ".lower(), fact.removeprefix(name.lower())
        # A name may have spaces: `net price REAL` is not about a column `net` that once had another type.
        longer = tuple(f"{other} ".lower() for other in present if other.lower().startswith(start))
        own = [old for old in outdated if old.startswith(start) and not old.startswith(longer)]
        is_retyped = any(not old.endswith(end) for old in own)
        if fact not in known and not is_retyped:
            new.append(name)
    return new


def mend(opened: OpenBaseline, rule: Rule, settings: RuleSettings) -> tuple[Rule | None, list[str]]:
    """The rule without the parts that no longer fit the schema, and those parts in words."""
    atoms = list(rule.atoms())
    probes = [rule_probe(atom, opened.schema.dialect) for atom in atoms]
    is_declared = isinstance(rule, Declared)
    if is_declared:
        fits = {
            atom: each.status is Status.GREEN
            for atom, each in zip(atoms, verified_readings(opened.sandbox, probes), strict=True)
        }
    else:
        fits = {atom: fits_schema(opened.sandbox, probe) for atom, probe in zip(atoms, probes, strict=True)}
    kept = [atom for atom in atoms if fits[atom]]
    if not kept and not _names_a_present_column(opened.schema, rule):
        return None, [rule.sentence]
    if is_declared:
        present = [each.rule for each in learner_of(opened, settings).declared(rule.table)]
        if any(map(_declares_column, present)):
            # Each column is declared as it is now. Its old type may still hold, as that of a widened one does.
            kept = [atom for atom in kept if not _declares_column(atom)]
        kept += present
    return next(iter(merged(kept))), [_in_words(atom) for atom in atoms if not fits[atom]]


def _names_a_present_column(schema: Schema, rule: Rule) -> bool:
    """Whether a `declared` rule is about a column that is still there, whatever its type is now."""
    table = schema.table(rule.table)
    if table is None or not isinstance(rule, Declared):
        return False
    starts = tuple(f"{column.name} " for column in table.columns)
    return any(fact.startswith(starts) for fact in rule.columns)


def _declares_column(atom: Rule) -> bool:
    return isinstance(atom, Declared) and bool(atom.columns)


def _in_words(atom: Rule) -> str:
    return f"{atom.table} has {' '.join((*atom.facts, *atom.ddl))}" if isinstance(atom, Declared) else atom.sentence
