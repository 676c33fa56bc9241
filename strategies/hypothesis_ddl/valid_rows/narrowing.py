"""What a CHECK says about one column alone. It only guides the draw: the evaluator has the last word."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from sqlglot import exp

from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.schema.model import Family
from hypothesis_ddl.valid_rows.domains import DATE, Domain, ValueKind
from hypothesis_ddl.valid_rows.evaluate import COMPARISONS, MATCHES, Evaluator, Unknown, constant
from hypothesis_ddl.valid_rows.syntax import conjuncts
from hypothesis_ddl.valid_rows.values import Cell

MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {exp.LT: exp.GT, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.GTE: exp.LTE}
_TYPE_NAMES = {"integer": ValueKind.INTEGER, "real": ValueKind.REAL, "text": ValueKind.TEXT, "blob": ValueKind.BLOB}


def retyped(domain: Domain, tree: exp.Expr) -> Domain:
    """By how an expression uses the column: as JSON, as a timestamp, or as a number where no type is declared."""
    untyped = domain.column.family is Family.OTHER and domain.kind is ValueKind.TEXT and not domain.shapes
    for use in tree.find_all(exp.Column):
        if use.name != domain.column.name or (user := use.parent) is None:
            continue
        name = (user.name if isinstance(user, exp.Anonymous) else user.key).lower()
        outer = [constant(part) for part in user.parent.iter_expressions()] if user.parent else []
        if name.startswith("json") and domain.kind in (ValueKind.TEXT, ValueKind.JSON):
            array = "array" in name or "array" in outer
            wanted = "array" if array else "object" if "object" in outer else domain.json_type
            domain = replace(domain, kind=ValueKind.JSON, json_type=wanted)
        elif domain.kind in (ValueKind.TEXT, ValueKind.TIME) and (stamp := _stamp(name, outer, domain)):
            domain = replace(domain, kind=ValueKind.TIME, stamp=stamp)
        elif name == "typeof" and domain.column.family in (Family.OTHER, Family.REAL):
            kinds = [_TYPE_NAMES[value] for value in outer if isinstance(value, str) and value in _TYPE_NAMES]
            domain = _as(domain, kinds[0]) if kinds else domain
        elif untyped and isinstance(user, exp.Binary | exp.In) and any(p.is_number for p in user.iter_expressions()):
            domain = _as(domain, ValueKind.INTEGER)
    return domain


def narrowed(domain: Domain, condition: exp.Expr, evaluator: Evaluator) -> Domain:
    """By a condition that names no other column."""
    match condition:
        case exp.Or():
            parts = [part for part in condition.flatten() if not _is_null(part)]
            for part in conjuncts(parts[0]) if len(parts) == 1 else ():
                domain = replace(narrowed(domain, part, evaluator), nullable=domain.nullable)
            listed = [_options(part) for part in parts]
            return _among(domain, sum(listed, ())) if len(parts) > 1 and all(listed) else domain
        case exp.Not() if _is_null(condition.this):
            return replace(domain, nullable=False)
        case exp.Not() if isinstance(condition.this, exp.Glob) and isinstance(condition.this.this, exp.Column):
            others = re.fullmatch(r"\^\.\*\[\^(.[^\]]*)\]\.\*\$", _regex(condition.this, evaluator))
            return replace(domain, alphabet=f"[{others[1]}]") if others else domain
        case _ if isinstance(condition, MATCHES) and isinstance(condition.this, exp.Column):
            regex = _regex(condition, evaluator)
            if domain.kind is ValueKind.TIME and re.search(r"[\].]T", regex):
                pattern = "%Y-%m-%dT%H:%M:%S" + "Z" * regex.endswith("Z$")
                return replace(
                    domain, stamp=Stamp(Unit.ISO, pattern.replace("%S", "%f") if r"\." in regex else pattern)
                )
            return replace(_as_text(domain), shapes=(*domain.shapes, regex)) if regex else domain
        case _ if options := _options(condition):
            return _among(domain, options)
        case _ if type(condition) in COMPARISONS:
            subject, bound, relation = condition.this, constant(condition.expression), type(condition)
            if bound is None:
                subject, bound, relation = condition.expression, constant(subject), MIRRORED.get(relation, relation)
            return _bounded(domain, subject, relation, bound) if isinstance(bound, int | float) else domain
    return domain


def _bounded(domain: Domain, subject: exp.Expr, relation: type[exp.Expr], bound: int | float) -> Domain:
    measured = isinstance(subject, exp.Length) and isinstance(subject.this, exp.Column | exp.Trim)
    if not math.isfinite(bound) or not (measured or isinstance(subject, exp.Column)):
        return domain
    low, high = bound, bound
    if measured or domain.kind is ValueKind.INTEGER:
        low = math.floor(bound) + 1 if relation is exp.GT else math.ceil(bound)
        high = math.ceil(bound) - 1 if relation is exp.LT else math.floor(bound)
    elif relation in (exp.GT, exp.LT):
        step = 10.0 ** -(6 if domain.scale is None else domain.scale)
        low, high = round(bound + step, 9), round(bound - step, 9)
    low = low if relation in (exp.GT, exp.GTE, exp.EQ) else -math.inf
    high = high if relation in (exp.LT, exp.LTE, exp.EQ) else math.inf
    if not measured:
        return replace(domain, low=max(domain.low, low), high=min(domain.high, high))
    if domain.kind is ValueKind.TIME and domain.stamp and high < len("2000-01-01 00:00:00"):
        domain = replace(domain, stamp=DATE) if high >= len("2000-01-01") else _as_text(domain)
    if domain.kind not in (ValueKind.TEXT, ValueKind.BLOB):
        return domain
    return replace(domain, shortest=int(max(domain.shortest, low)), longest=max(min(domain.longest, high), 0))


def _stamp(function: str, beside: list[Cell], domain: Domain) -> Stamp | None:
    if function == "tsordstotimestamp":
        pattern = next((value for value in beside if isinstance(value, str) and value.startswith("%Y-%m-%d")), None)
        return Stamp(Unit.ISO, pattern) if pattern else domain.stamp or Stamp(Unit.ISO)
    if function in ("datetime", "julianday", "unixepoch"):
        return domain.stamp or Stamp(Unit.ISO)
    return DATE if function == "date" else None


def _as(domain: Domain, kind: ValueKind) -> Domain:
    if kind in (ValueKind.INTEGER, ValueKind.REAL):
        return replace(domain, kind=kind, low=max(domain.low, -(2**53)), high=min(domain.high, 2**53))
    return replace(domain, kind=kind)


def _as_text(domain: Domain) -> Domain:
    """A name that only sounded like a timestamp's gives way to the CHECK."""
    guessed = domain.kind is ValueKind.TIME and domain.column.family is Family.TEXT and not domain.column.default
    return replace(domain, kind=ValueKind.TEXT, stamp=None) if guessed else domain


def _among(domain: Domain, options: tuple[Cell, ...]) -> Domain:
    """Only options of the column's own type: the evaluator is given values as they are stored."""
    textual = domain.kind in (ValueKind.TEXT, ValueKind.TIME, ValueKind.JSON)
    if domain.column.family is Family.TEXT:
        options = tuple(str(option) if type(option) is int else option for option in options)
    own = [domain.cast(option) for option in options if option is not None and isinstance(option, str) == textual]
    if not own and not textual:
        own = [option for option in options if isinstance(option, str) and option.isalpha()]
    return replace(domain, choices=tuple(dict.fromkeys(o for o in own if not domain.choices or o in domain.choices)))


def _options(condition: exp.Expr) -> tuple[Cell, ...]:
    if not isinstance(condition, exp.In | exp.EQ) or not isinstance(condition.this, exp.Column):
        return ()
    items = condition.expressions if isinstance(condition, exp.In) else [condition.expression]
    return tuple(value for item in items if (value := constant(item)) is not None)


def _is_null(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null)


def _regex(match: exp.Expr, evaluator: Evaluator) -> str:
    try:
        return evaluator.regex(match)
    except Unknown:
        return ""
