import dataclasses
import json
from dataclasses import replace
from pathlib import Path

import jsonschema_rs
import pytest

from gameable._model import results
from gameable._model.errors import Exit, InputError, Location, Problem
from gameable._model.results import Cure, FailOn, Report, Shard
from gameable._model.specs import Op, QueryProbe
from gameable._reports.json import SCHEMA, from_json, to_json
from hypothesis_ddl.aspects import Aspect
from tests.support.reports import BLANKED, CUT_SHORT, SCORE, at, fuzzed, of, saying, verified

PATH = Path("saved.json")
PUBLISHED = json.loads(SCHEMA.read_text())
PROBLEM = Problem("Uses the clock.", "Pass it in.", at(4, "job.py"), warning=True, token="time.time")
REPORTS = [
    fuzzed(),
    verified(),
    saying("\x1b[31m \udcff \u202e é ##[error] '\"\\\r\n", name="odd \x00 name"),
    replace(
        fuzzed(),
        shard=Shard(2, 3, "0a1b2c3d"),
        fail_on=FailOn.NEVER,
        standalone=True,
        diff="+a\n",
        notes=("Interrupted.",),
    ),
    of(
        "harden", replace(BLANKED, cure=Cure(QueryProbe("SELECT 1", no_rows=True, each_row=True))), untried=(CUT_SHORT,)
    ),
    replace(fuzzed(), score=SCORE, min_score=8000, target="local"),
    Report("determinism", Exit.OK, problems=(PROBLEM,)),
]


def closed(schema):
    """The schema, refusing every field that it does not describe."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


@pytest.mark.parametrize("report", REPORTS)
def test_a_saved_report_reads_back_whole(report):
    assert from_json(to_json(report), PATH) == report


@pytest.mark.parametrize("report", REPORTS[:2] + REPORTS[3:])
def test_the_published_schema_describes_every_field(report):
    jsonschema_rs.validate(closed(PUBLISHED), json.loads(to_json(report)))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("determiner", results.DeterminerReport),
        ("result", results.Result),
        ("reading", results.Reading),
        ("cover", results.Cover),
        ("cure", Cure),
        ("problem", Problem),
        ("ordinary_fault", results.OrdinaryFault),
    ],
)
def test_no_field_of_the_results_is_left_out(name, model):
    parts_of_fields = {"rewrite_of", "rule", "verified"}
    published_as = {"advice": "cure"}
    assert set(PUBLISHED["$defs"][name]["properties"]) - parts_of_fields == {
        published_as.get(field.name, field.name)
        for field in dataclasses.fields(model)
        if field.name not in ("members", "aliases")
    }


def test_the_schema_knows_every_word():
    definitions = PUBLISHED["$defs"]
    compare = definitions["cure"]["properties"]["probe"]["properties"]["compare"]["oneOf"][1]["items"]
    assert definitions["verdict"]["enum"] == list(results.Verdict)
    assert definitions["status"]["enum"] == list(results.Status)
    assert definitions["cover"]["properties"]["aspect"]["enum"] == list(Aspect)
    assert compare["properties"]["op"]["enum"] == list(Op)


def test_scripts_find_the_fixed_fields():
    report = json.loads(to_json(fuzzed()))
    (determiner,) = report["determiners"]
    top = {"format": 1, "command": "fuzz", "exit": 1, "random_seed": 7, "mutants": 4120, "seconds": 3.125}
    finding = {"id": BLANKED.id, "verdict": "gameable", "state": "new", "apply": BLANKED.apply}
    assert report.items() >= top.items()
    assert determiner.items() >= {"id": "orders", "baseline": "green", "swept": True}.items()
    assert determiner["results"][1].items() >= {**finding, "description": BLANKED.description}.items()


def test_a_file_above_the_working_directory_is_named_relatively(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    report = Report("lint", Exit.FAILED, problems=(Problem("Bad.", location=Location(tmp_path / "a.yaml", 2)),))
    assert json.loads(to_json(report))["problems"][0]["location"] == {"file": "../a.yaml", "line": 2}
    assert from_json(to_json(report), PATH) == report


def test_unknown_fields_are_ignored_and_absent_ones_default():
    text = '\ufeff{"format": 1, "command": "fuzz", "exit": 77, "determiners": [], "later": 1}'
    assert from_json(text, PATH) == Report("fuzz", Exit.CNV)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "saved.json: The file is empty"),
        ('{\n"format": 1,\n', "saved.json:3: This is not JSON"),
        ("[]", "not a gameable report"),
        pytest.param("[" * 100_000, "not a gameable report", id="deep"),
        ('{"format": 2}', "format 2.*Upgrade gameable"),
        ('{"format": 1}', "damaged at /"),
        (to_json(fuzzed()).replace('"tolerated"', '"fine"'), "damaged at /determiners/0/"),
        (to_json(replace(fuzzed(), shard=Shard(4, 3))), "no shard 4 of 3"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_cure(text, says):
    with pytest.raises(InputError, match=says) as caught:
        from_json(text, PATH)
    assert caught.value.problems[0].advice
