"""The documented lines for shells and editors."""

import json
import re
import shutil

import jsonschema_rs
import pytest
import yaml

from tests.support.needs import need
from tests.support.projects import ENOUGH_ORDERS

# What each shell does on Tab, with $LINE typed. For zsh, the two functions that would list the words print them.
TAB = {
    "bash": "COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); read -ra spec < <(complete -p gameable)\n"
    '"${spec[-2]}" gameable; printf "%s\\n" "${COMPREPLY[@]}"',
    "zsh": 'compadd() { print -l -- "${(@P)@[-1]}" }; _describe() { print -l -- "${(@)${(@P)@[-2]}%%:*}" }\n'
    "words=(${=LINE}); CURRENT=$#words; $_comps[gameable]",
    "fish": "complete --do-complete $LINE | cut -f 1",
}
START = {"zsh": "autoload compinit; compinit -D -u"}


@pytest.fixture(params=TAB)
def complete(request, project, recipes, tmp_path):
    shell = request.param
    program = need(shutil.which(shell), f"{shell} is missing")
    setup = re.search(rf"^\| {shell}\b.* \| `(.*)` \|$", recipes, re.MULTILINE)[1].replace(r"\|", "|")
    script = "\n".join((START.get(shell, ""), setup, TAB[shell]))

    def complete(line):
        home = {"HOME": tmp_path, "XDG_CONFIG_HOME": None, "XDG_DATA_HOME": None, "ZDOTDIR": None}
        done = project.spawn(program, "-c", script, cwd="suites", env={"LINE": line, **home})
        assert done.err == ""
        return done.out.split()

    return complete


def test_a_shell_completes_commands_options_and_ids(project, complete):
    project.spec("origins", **ENOUGH_ORDERS)
    project.spec("users", **ENOUGH_ORDERS)
    assert complete("gameable ver") == ["verify"]
    assert complete("gameable verify --wit") == ["--witnesses"]
    assert complete("gameable verify users or") == ["orders", "origins"]


@pytest.mark.parametrize("command", ["verify", "run", "fuzz", "promote"])
def test_ids_complete_for_each_command_and_a_broken_project_offers_none(project, command):
    env = {"_GAMEABLE_COMPLETE": "bash_complete", "COMP_WORDS": f"gameable {command} o", "COMP_CWORD": 2}
    assert project.spawn("gameable", env=env).out.split() == ["plain,orders"]
    project.write("gameable.toml", "schema = ")
    done = project.spawn("gameable", env=env)
    assert (done.out.strip(), done.err) == ("", "")


def test_the_editors_schemas_resolve_from_the_files_that_name_them(project, recipes):
    assert project.spawn("sh", "-c", re.search(r"^cp .*", recipes, re.MULTILINE)[0]).exit == 0
    lines = re.findall(r"^# yaml-language-server: .*\n", recipes, re.MULTILINE)
    for line, folder in zip(lines, ["specs", "mutations"], strict=True):
        file = project.root / "suites" / folder / "orders.yaml"
        file.write_text(line + file.read_text())
        schema = json.loads((file.parent / line.partition("$schema=")[2].strip()).read_text())
        assert jsonschema_rs.is_valid(schema, yaml.safe_load(file.read_text()))
        assert not jsonschema_rs.is_valid(schema, yaml.safe_load(re.sub("gte|fail", "typo", file.read_text())))
    assert project.call("lint", "--strict").exit == 0
