"""What every user of the command meets: help, version, colour and start-up."""

import os
import pty
import re
import subprocess
import tomllib
from contextlib import suppress

import click
import pytest

from gameable._cli.commands import cli
from tests.support.projects import BLANKED, CHECKOUT, EMPTIED, Project, environment


def test_the_version_is_the_distributions(project):
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert project.call("--version").out == f"gameable, version {version}\n"


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_and_option_has_help(project, name):
    command = cli.get_command(click.Context(cli), name)
    assert command.help
    assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == []
    assert project.call(name, "--help").out.startswith("Usage:")
    assert name in project.call("--help").out


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_appears_in_the_docs(name):
    assert any(f"gameable {name}" in page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))


def on_a_terminal(project, **env):
    ours, theirs = pty.openpty()
    env = environment({"TERM": "xterm", **env})
    output = b""
    with (
        subprocess.Popen(["gameable", "verify"], cwd=project.root, env=env, stdout=theirs),
        os.fdopen(ours, "rb", 0) as tty,
    ):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := tty.read(4096):
                output += chunk
    return output.decode()


def test_colour_is_only_for_a_terminal_that_wants_it(project):
    project.suite("orders", BLANKED)
    assert "\x1b[" in on_a_terminal(project)
    piped = project.spawn("gameable", "verify", env={"TERM": "xterm"}).out
    for plain in (piped, on_a_terminal(project, NO_COLOR="1"), on_a_terminal(project, TERM="dumb")):
        assert "GAMEABLE" in plain
        assert "\x1b" not in plain


def test_the_gate_imports_nothing_heavy_and_leaves_nothing_behind(project, tmp_path):
    # A flaky verdict takes the gate's longest path.
    project.spec(query="SELECT customer FROM orders LIMIT 1", compare={"op": "eq", "value": "ann"})
    project.suite("orders", EMPTIED)
    (tmp_path / "tmp").mkdir()
    before = project.files()
    done = project.spawn("gameable", "verify", "--json", env={"PYTHONPROFILEIMPORTTIME": 1, "TMPDIR": tmp_path / "tmp"})
    imported = set(re.findall(r"\| +(\w+)", done.err))
    assert done.verdicts == {"emptied": "flaky"}
    assert "apsw" in imported
    assert not imported & {"hypothesis", "sqlglot", "rich", "alembic", "sqlalchemy", "pytest"}
    assert project.files() == before
    assert not list((tmp_path / "tmp").iterdir())


def test_the_examples_in_the_docs_pass_together(project):
    def example(page):
        return re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)[1]

    project.write("schema.sql", "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, note TEXT)")
    project.write("suites/specs/orders.yaml", example("specs.md"))
    project.write("suites/mutations/orders.yaml", example("suites.md"))
    assert project.call("lint", "--strict").exit == 0
    assert project.json("verify").verdicts == {
        "table-emptied": "caught",
        "notes-blanked": "gap",
        "one-more-order": "stable",
    }


@pytest.mark.parametrize("name", ["app.db", "app.db-wal", "app.db-shm", "app.db-journal", "link"])
def test_a_report_never_replaces_a_file_of_a_database(project, name):
    project.database()
    (project.root / "link").symlink_to(project.write("app.db-wal", "the last commits"))
    before = project.files()
    done = project.call("verify", "--html", name)
    assert done.exit == 2
    assert "a database. Name another file." in done.err
    assert project.files() == before


@pytest.mark.parametrize(
    "args",
    [
        ("verify", "--html", "suites/specs/orders.yaml"),
        ("verify", "--junit", "gameable.toml"),
        ("fuzz", "--trace", "schema.sql"),
        ("report", "--html", "1.json", "2.json"),
        ("determinism", "--junit", "a.py", "b.py"),
    ],
    ids=" ".join,
)
def test_a_report_never_replaces_an_input(project, args):
    for name in ("1.json", "2.json", "a.py", "b.py"):
        project.write(name, "{}")
    before = project.files()
    done = project.call(*args)
    assert (done.exit, f"would overwrite {args[2]}" in done.err, project.files()) == (2, True, before)


@pytest.mark.parametrize("before", [(), ("verify", "--now"), ("fuzz", "--jobs"), ("lint",), ("report",), ("verify",)])
def test_a_url_in_the_wrong_place_keeps_its_password_hidden(project, before):
    run = project.call(*before, "postgresql://me:hunter2@localhost/app")
    assert (run.exit, "hunter2" in run.out + run.err) == (2, False)


@pytest.mark.parametrize("command", ["verify", "fuzz", "harden", "run"])
def test_a_project_without_a_spec_is_told_how_to_start(tmp_path, command):
    run = Project(tmp_path).call(command)
    assert run.exit == 77
    assert "There is no spec here. Start a project with `gameable init`" in run.out
