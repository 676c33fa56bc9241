"""The JSON report. Its fields are published in schemas/report.schema.json: add to them, but never rename one."""

from __future__ import annotations

import io
import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gameable._model.change import Since
from gameable._model.errors import Exit, InputError, Location, Problem
from gameable._model.locks import Lock
from gameable._model.results import (
    Cover,
    Cure,
    DeterminerReport,
    FailOn,
    OrdinaryFault,
    Reading,
    Report,
    Result,
    Rewrite,
    Score,
    Shard,
    State,
    Status,
    StoryStep,
    Verdict,
)
from gameable._model.specs import Compare, Op, QueryProbe
from gameable._model.untried import Cause, Untried
from gameable._reports.safety import inert, redacted, relative
from hypothesis_ddl.aspects import Aspect

FORMAT = 1
SCHEMA = Path(__file__).parent.parent / "schemas" / "report.schema.json"
_SAVE_IT = "Save a report with `gameable verify --json > FILE` or `gameable fuzz --json > FILE`."

Fields = dict[str, Any]


def to_json(report: Report) -> str:
    """The report as JSON, in ASCII only, so that no pipe's encoding can spoil it."""
    report = redacted(report)
    fields = {
        "format": FORMAT,
        "command": report.command,
        "exit": report.exit,
        **_pick(report, "project", "target"),
        "time": report.time and report.time.isoformat(timespec="seconds"),
        **_pick(report, "random_seed", "mutants"),
        "seconds": round(report.seconds, 3),
        "shard": report.shard and _pick(report.shard, "index", "count", "work"),
        **_pick(report, "fail_on", "standalone", "preface", "notes", "diff", "sql"),
        "score": report.score and _pick(report.score, "caught", "faults"),
        "min_score": report.min_score,
        "since": report.since and _pick(report.since, "ref", "changed", "uncovered"),
        "tables": dict(report.tables),
        "untried": _all_untried(report),
        "ordinary_faults": report.score and _dump_faults(report.score),
        "problems": [_located(each, *_PROBLEM) | {"cure": each.advice} for each in report.problems],
        "determiners": [_dump_determiner(each) for each in report.determiners],
    }
    # `dumps` would first list every token, which takes seven times the memory of the text.
    text = io.StringIO()
    json.dump(fields, text, indent=2)
    return inert(text.getvalue())


def from_json(text: str, path: Path) -> Report:
    """Read what `to_json` wrote to `path`. Files that it names are taken from the working directory."""
    fields = _validated(text.removeprefix("\ufeff"), path)
    part = fields.get("shard")
    shard = part and Shard(int(part["index"]), int(part["count"]), part.get("work", ""))
    if shard and shard.index > shard.count:
        raise InputError(Problem(f"There is no shard {shard.index} of {shard.count}.", _SAVE_IT, Location(path)))
    return Report(
        exit=Exit(fields["exit"]),
        shard=shard,
        time=_load_time(fields.get("time"), path),
        **_take(fields, "project", "target"),
        fail_on=FailOn(fields.get("fail_on", FailOn.NEW)),
        problems=tuple(
            Problem(location=_load_location(each), advice=each.get("cure", ""), **_take(each, *_PROBLEM))
            for each in fields.get("problems", ())
        ),
        determiners=tuple(map(_load_determiner, fields["determiners"])),
        score=_load_score(fields["ordinary_faults"]) if fields.get("ordinary_faults") else None,
        tables=tuple((name, tuple(columns)) for name, columns in fields.get("tables", {}).items()),
        since=Since(**_take(fields["since"], "ref", "changed", "uncovered")) if fields.get("since") else None,
        **_take(fields, "min_score"),
        **_take(
            fields, "command", "random_seed", "mutants", "seconds", "standalone", "preface", "notes", "diff", "sql"
        ),
    )


def _all_untried(report: Report) -> list[Fields]:
    """Those of all determiners in one list, for a script that wants to know what the run still owes."""
    return [
        {"determiner": determiner.id, **_pick(entry, *_UNTRIED, "cause")}
        for determiner in report.determiners
        for entry in determiner.untried
    ]


def _load_time(text: str | None, path: Path) -> datetime | None:
    try:
        return datetime.fromisoformat(text).astimezone(UTC) if text else None
    except (ValueError, OverflowError):
        raise InputError(Problem("The report is damaged at /time: it is no time.", _SAVE_IT, Location(path))) from None


def _validated(text: str, path: Path) -> Fields:
    import jsonschema_rs

    if not text.strip():
        raise InputError(Problem("The file is empty, so its run did not finish.", "Run it again.", Location(path)))
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(Problem(f"This is not JSON ({error.msg}).", _SAVE_IT, Location(path, error.lineno))) from None
    except (RecursionError, ValueError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise InputError(Problem("This is not a gameable report.", _SAVE_IT, Location(path)))
    if fields["format"] > FORMAT:
        message = f"The report has format {fields['format']}, and this version reads format {FORMAT}."
        raise InputError(Problem(message, "Upgrade gameable.", Location(path)))
    # The validator takes only UTF-8, and a command's output may hold lone surrogates.
    encodable = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    for mistake in jsonschema_rs.iter_errors(json.loads(SCHEMA.read_bytes()), encodable, mask="the value"):
        where = "/" + "/".join(map(str, mistake.instance_path))
        raise InputError(Problem(f"The report is damaged at {where}: {mistake.message}.", _SAVE_IT, Location(path)))
    return fields


# Fields that are plain JSON values on both sides.
_DETERMINER = ("swept", "reason", "fixed", "notes")
_RESULT = ("apply", "description", "reason", "table", "objects", "covers", "rows", "stays_open")
_STEP = ("description", "apply")
_PROBLEM = ("message", "warning", "token")
_UNTRIED = ("id", "what", "why", "advice", "accepted")
_MODEL = ("model", "fault", "model_sql", "incremental", "diff")
_OF_REHEARSAL = (Verdict.LOST, Verdict.FAILS, Verdict.RISK, Verdict.INTENDED)
_LOCK = ("table", "mode", "statement", "rewrites", "scans", "seconds", "rows")
_RANKING = ("rank", "weight", "caught_elsewhere", "shown_with")
_ORDINARY_FAULT = ("id", "table", "description", "apply", "weight", "caught_by")
_READING = ("seen", "wanted", "reason", "refused", "warning")
_MEASURES = ("source", "value", "seconds", "bad_rows", "sample")
_PLOT = ("title", "values", "low", "high")
_COVER = ("claimed", "caught_by")


def _pick(value: object, *names: str) -> Fields:
    return {name: getattr(value, name) for name in names}


def _take(fields: Fields, *names: str) -> Fields:
    """Those of the named fields that are there, as arguments. One that an older version lacks keeps its default."""
    found = {name: fields[name] for name in names if name in fields}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in found.items()}


def _located(value: Problem | Result | Lock | DeterminerReport, *names: str) -> Fields:
    at = value.location
    return {**_pick(value, *names), "location": at and {"file": relative(at.path), "line": at.line}}


def _load_location(fields: Fields) -> Location | None:
    at = fields.get("location")
    return Location(Path(os.path.normpath(Path.cwd() / at["file"])), at.get("line")) if at else None


def _dump_faults(score: Score) -> Fields:
    return {"complete": score.complete, "tried": [_pick(each, *_ORDINARY_FAULT) for each in score.ordinary_faults]}


def _load_score(fields: Fields) -> Score:
    return Score(tuple(OrdinaryFault(**_take(each, *_ORDINARY_FAULT)) for each in fields["tried"]), fields["complete"])


def _dump_determiner(determiner: DeterminerReport) -> Fields:
    return {
        **_located(determiner, "id", "baseline", *_DETERMINER),
        "verified": not determiner.owed,
        "readings": _dump_readings(determiner.readings),
        "results": [_dump_result(each) for each in determiner.results],
        "untried": [_pick(each, *_UNTRIED, "cause") for each in determiner.untried],
        "coverage": [_pick(each, "table", "column", "aspect", "verdict", *_COVER) for each in determiner.coverage],
    }


def _load_determiner(fields: Fields) -> DeterminerReport:
    return DeterminerReport(
        fields["id"],
        Status(fields["baseline"]),
        location=_load_location(fields),
        readings=_load_readings(fields),
        results=tuple(map(_load_result, fields["results"])),
        coverage=tuple(
            Cover(
                each["table"], each["column"], Aspect(each["aspect"]), Verdict(each["verdict"]), **_take(each, *_COVER)
            )
            for each in fields.get("coverage", ())
        ),
        untried=_load_untried(fields),
        **_take(fields, *_DETERMINER),
    )


def _load_untried(fields: Fields) -> tuple[Untried, ...]:
    if "untried" in fields:
        return tuple(Untried(cause=Cause(each["cause"]), **_take(each, *_UNTRIED)) for each in fields["untried"])
    # A report from before this list has only a flag.
    if fields.get("verified", True):
        return ()
    return (Untried("untried-rest", "a part of the run", Cause.TROUBLE, "Not everything could be verified."),)


def _dump_result(result: Result) -> Fields:
    return {
        **_located(result, "id", "verdict", "state", *_RESULT, *_RANKING, "aspect"),
        "readings": _dump_readings(result.readings),
        "cure": result.cure and _dump_cure(result.cure),
        **(_pick(result, *_MODEL) if result.model else {}),
        **(_dump_rehearsed(result) if result.verdict in _OF_REHEARSAL else {}),
        **(_dump_rewrite(result.rewrite) if result.rewrite else {}),
        **({"steps": [_pick(each, "status", *_STEP) for each in result.steps]} if result.steps else {}),
    }


def _load_result(fields: Fields) -> Result:
    return Result(
        fields["id"],
        Verdict(fields["verdict"]),
        state=State(fields["state"]) if fields.get("state") else None,
        aspect=Aspect(fields["aspect"]) if fields.get("aspect") else None,
        location=_load_location(fields),
        readings=_load_readings(fields),
        cure=_load_cure(fields["cure"]) if fields.get("cure") else None,
        rewrite=_load_rewrite(fields) if fields.get("rewrite") else None,
        steps=tuple(StoryStep(Status(each["status"]), **_take(each, *_STEP)) for each in fields.get("steps", ())),
        **_take(fields, *_RESULT, *_RANKING, *_MODEL, "object", "statement"),
        locks=tuple(Lock(location=_load_location(each), **_take(each, *_LOCK)) for each in fields.get("locks", ())),
    )


def _dump_rehearsed(result: Result) -> Fields:
    locks = [_located(each, *_LOCK, "blocks") for each in result.locks]
    return {**_pick(result, "object", "statement"), "locks": locks}


def _dump_readings(readings: tuple[Reading, ...]) -> list[Fields]:
    """The readings. Only those of a baseline or a target hold measures: a run may have thousands of the others."""
    return [_pick(each, "label", "status", *_READING, *(_MEASURES if each.source else ())) for each in readings]


def _load_readings(fields: Fields) -> tuple[Reading, ...]:
    return tuple(
        Reading(each["label"], Status(each["status"]), **_take(each, *_READING, *_MEASURES))
        for each in fields.get("readings", ())
    )


def _dump_probe(probe: QueryProbe) -> Fields:
    compare = "no-rows" if probe.no_rows else [_pick(each, "op", "value") for each in probe.compare]
    return {"query": probe.query, "compare": compare, **({"each_row": True} if probe.each_row else {})}


def _load_probe(fields: Fields) -> QueryProbe:
    no_rows = fields["compare"] == "no-rows"
    compare = () if no_rows else tuple(Compare(Op(each["op"]), each["value"]) for each in fields["compare"])
    return QueryProbe(compare=compare, no_rows=no_rows, **_take(fields, "label", "query", "each_row"))


def _dump_rewrite(rewrite: Rewrite) -> Fields:
    return {"rewrite": _dump_probe(rewrite.probe), "rewrite_of": {"probe": rewrite.position, "query": rewrite.before}}


def _load_rewrite(fields: Fields) -> Rewrite:
    of = fields.get("rewrite_of", {"probe": 0, "query": ""})
    return Rewrite(of["probe"], of["query"], _load_probe(fields["rewrite"]))


def _dump_cure(cure: Cure) -> Fields:
    """A cure, whose `probe` has the form that a spec takes."""
    probe = {"label": cure.probe.label, "each_row": False, **_dump_probe(cure.probe)}
    rule, plot = cure.probe.rule and cure.probe.rule.to_keys(), cure.plot and _pick(cure.plot, *_PLOT)
    return {"probe": probe, "rule": rule, "plot": plot, **_pick(cure, "guess", "scans", "evidence", "test")}


def _load_cure(fields: Fields) -> Cure:
    from hypothesis_ddl.rules.base import InvalidKey, Plot, Rule

    rule = None
    with suppress(InvalidKey):  # A later version's rule is shown by its SQL.
        rule = Rule.from_keys(fields["rule"]) if fields.get("rule") else None
    return Cure(
        replace(_load_probe(fields["probe"]), rule=rule),
        plot=Plot(**_take(fields["plot"], *_PLOT)) if fields.get("plot") else None,
        **_take(fields, "guess", "scans", "evidence", "test"),
    )
