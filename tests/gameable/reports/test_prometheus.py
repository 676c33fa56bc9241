"""`run --prometheus` and the shipped alerts, judged by Prometheus's own promtool."""

import json
import shutil
import subprocess

import pytest

from tests.support.needs import need
from tests.support.projects import CHECKOUT, ENOUGH_ORDERS, Project, probe

ODD = 'a "label" with \\ and\na line, \x1b é postgresql://me:secret@db/app'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database()
    twins = [{**ENOUGH_ORDERS, "label": label} for label in (ODD, ODD, "a", "a (2)", "a")]
    project.spec("healthy", probe=[*twins, probe("SELECT 1e999", "gt", 0), probe("SELECT 'ok'", "eq", "ok")])
    project.spec("broken", query="SELECT id FROM orders WHERE total > 10", compare="no-rows", label="cheap")
    project.spec("unknown", kind="bash", command="exit 77")
    project.spec("by-hand", kind="manual", checklist=["Look"])
    return project


def promtool(*args, text=None):
    program = need(shutil.which("promtool"), "promtool is not installed")
    done = subprocess.run([program, *args], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(project, *args):
    project.call("run", *args, "--prometheus", "metrics/shop.prom")
    text = (project.root / "metrics/shop.prom").read_text("utf-8")
    promtool("check", "metrics", text=text)
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def expect_alerts(project, series, hours, alerts):
    """Scrape the file for some hours after its run, and compare the alerts that then fire."""
    series = series | {name: 0 for name in series if name.startswith("gameable_run_timestamp")}
    firing = 'count by (alertname, determiner) (ALERTS{alertstate="firing"})'
    wanted = [
        {"labels": f'{{alertname="{name}", determiner="{id}"}}'.replace(', determiner=""', ""), "value": 1}
        for name, id in alerts
    ]
    case = {
        "interval": "5m",
        "input_series": [{"series": name, "values": f"{value}+0x{hours * 12}"} for name, value in series.items()],
        "promql_expr_test": [{"expr": firing, "eval_time": f"{hours}h", "exp_samples": wanted}],
    }
    rules = str(CHECKOUT / "docs/prometheus-rules.yml")
    plan = {"rule_files": [rules], "evaluation_interval": "5m", "tests": [case]}
    promtool("test", "rules", project.write("alerts.yml", json.dumps(plan)))


def test_the_file_holds_each_state_value_and_duration(project):
    found = samples(project)
    assert found['gameable_determiner_state{run="shop",determiner="unknown",state="red"}'] == "0"
    assert found['gameable_probe_value{run="shop",determiner="broken",probe="cheap"}'] == "2"
    assert float(found['gameable_probe_duration_seconds{run="shop",determiner="broken",probe="cheap"}']) > 0
    assert not [name for name in found if "secret" in name or "by-hand" in name]
    assert [path.name for path in (project.root / "metrics").iterdir()] == ["shop.prom"]


def test_the_alerts_tell_red_from_cnv_and_notice_silence(project):
    expect_alerts(project, samples(project), 2, [("GameableRed", "broken"), ("GameableCouldNotVerify", "unknown")])
    healthy = samples(project, "healthy")
    expect_alerts(project, healthy, 2, [])
    expect_alerts(project, healthy, 27, [("GameableNotRunning", "")])
    expect_alerts(project, {}, 2, [("GameableAbsent", "")])


def test_a_run_that_an_invalid_file_stops_leaves_no_old_green(project):
    samples(project, "healthy")
    project.write("gameable.toml", "database = ")
    expect_alerts(project, samples(project, "healthy"), 2, [("GameableRunStopped", "")])


@pytest.mark.parametrize(
    "call",
    [
        "run --bogus --prometheus shop.prom",
        "run --prometheus=shop.prom --now never",
        "run --probe=1 --prometheus shop.prom",
        "run --target --prometheus shop.prom",
        "run --junit --prometheus shop.prom",
        "run --html app.db --prometheus shop.prom",
        "--json run --prometheus shop.prom",
        "rnu --prometheus shop.prom",
    ],
)
def test_a_wrong_call_leaves_no_old_green(project, call):
    assert project.call("run", "healthy", "--prometheus", "shop.prom").exit == 0
    others = {path: path.read_bytes() for path in project.root.glob("*") if path.is_file() and path.suffix != ".prom"}
    assert project.call(*call.split()).exit == 2
    text = (project.root / "shop.prom").read_text("utf-8")
    assert ('gameable_run_exit_code{run="shop"} 2' in text, "_state" in text) == (True, False)
    assert {
        path: path.read_bytes() for path in project.root.glob("*") if path.is_file() and path.suffix != ".prom"
    } == others


def test_a_wrong_call_fires_the_alert_and_replaces_the_other_reports_too(project):
    files = {"--junit": "run.xml", "--html": "run.html", "--markdown": "run.md"}
    series = samples(project, "--bogus", *(f"{option}={name}" for option, name in files.items()))
    expect_alerts(project, series, 2, [("GameableRunStopped", "")])
    for name in files.values():
        assert "No such option" in (project.root / name).read_text("utf-8")
