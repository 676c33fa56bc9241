"""The pages that are written from the code. `poe docs` rewrites them, and a test holds them current."""

import dataclasses
import inspect
import json
from pathlib import Path

import click

from gameable._cli.commands import cli
from gameable._model.engines import ENGINES, engine_named
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.rules import KINDS

DOCS = Path(__file__).parents[2] / "docs"
CONFIG_SCHEMA = DOCS.parent / "fuzz/gameable/schemas/config.schema.json"
SPEC_SCHEMA = CONFIG_SCHEMA.with_name("spec.schema.json")
NOTICE = "<!-- Written by `poe docs` from the code. -->"

CATALOGUE = f"""# The fault catalogue

{NOTICE}

To see what a clean run of `gameable fuzz` has ruled out, look here. Each way of breaking a database is an *operator*, listed
under the [aspect](verdicts.md#aspects) that it harms. A finding's id is its operator, table and first column, as in
`blank-values-users-email` for `UPDATE users SET email = ''`.

- An operator in **bold** is *plain*: a check that catches it [claims](verdicts.md#claims) to guard that aspect.
- One in *italics* leaves every value plausible, and is tried only where it breaks a [rule](rules.md) that the rows obey.

An operator applies to a column by what its definition and its rows show it to be, such as a key, a timestamp or a vector. A
fault in rows is tried on all of them, all but one, the first or last few, one group, and one row. A constraint or trigger
that stops it is dropped first. A fault that breaks a rule is also tried at the size of a real incident, under an id such as
`null-values-orders-total-in-newest-batch`.
"""

COMMANDS = f"""# Commands

{NOTICE}

Run a command from the project's root or any folder below it. An ID names a check, or in a dbt project is a selector.
The [glossary](tutorial.md#glossary) explains the words, and `gameable COMMAND --help` lists one command's options.

## Exit codes

| Exit | Meaning |
|---|---|
| 0 | All is well: the checks are green, `verify` passed, or nothing new was found |
| 1 | A check is red, a mutation got a [failing verdict](suites.md#verdicts), or there is a new finding or a violation |
| 2 | The call is wrong or a file is invalid. The message gives the file, the line and what to do |
| 77 | Could not verify (CNV). Nothing failed, but something went unchecked, for example a missing or locked database |
"""


def catalogue():
    parts = [CATALOGUE]
    for aspect in Aspect:
        parts.append(f"## {aspect}\n")
        for dialect in (None, *(engine.dialect for engine in ENGINES)):
            operators = [
                each for each in OPERATORS.values() if each.aspect is aspect and (each.dialect or None) == dialect
            ]
            if operators:
                parts += [f"Only on {engine_named(dialect).title}:\n"] if dialect else []
                parts.append("".join(map(_operator, operators)))
    return "\n".join(parts)


def commands():
    """Each command's help. An option that several commands have alike is given once."""
    root = click.Context(cli, info_name="gameable")
    contexts = {name: click.Context(cli.get_command(root, name), info_name=name, parent=root) for name in cli.commands}
    users = {}
    for name, context in contexts.items():
        for option in _options(context):
            users.setdefault(option, []).append(name)
    shared = {option: names for option, names in users.items() if len(names) > 1}
    rows = [_row(f"`{flag}`", text, _some_of(names, contexts)) for (flag, text), names in shared.items()]
    parts = [
        COMMANDS,
        "\n".join(["## Shared options", "", "| Option | Meaning | Commands |", "|---|---|---|", *rows, ""]),
    ]
    for name, context in contexts.items():
        usage = " ".join(context.command.collect_usage_pieces(context)[1:])
        text = click.HelpFormatter(width=116)
        text.write_text(inspect.cleandoc(context.command.help))
        own = click.HelpFormatter(width=116)
        if options := [option for option in _options(context) if option not in shared]:
            own.write_dl(options)
        listed = f"\n```text\n{own.getvalue()}```\n" if options else ""
        parts.append(f"## `{f'gameable {name} {usage}'.strip()}`\n\n{text.getvalue()}{listed}")
    return "\n".join(parts)


def _options(context):
    return [each.get_help_record(context) for each in context.command.params if isinstance(each, click.Option)]


def _some_of(names, everything):
    others = [name for name in everything if name not in names]
    if len(others) >= len(names):
        return ", ".join(names)
    return f"all but {', '.join(others)}" if others else "all"


def _row(*cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def config_schema():
    """The configuration's JSON Schema, with the dialects that the registry of engines has."""
    schema = json.loads(CONFIG_SCHEMA.read_text("utf-8"))
    schema["properties"]["dialect"]["enum"] = [engine.dialect for engine in ENGINES]
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def spec_schema():
    """The spec's JSON Schema, with the keys that the kinds of rule have."""
    schema = json.loads(SPEC_SCHEMA.read_text("utf-8"))
    probe = schema["definitions"]["probe"]
    keys = {key: probe["properties"][key] for key in ("label", "query", "compare", "each_row", "command", "cnv_exits")}
    keys["rule"] = {"description": "The kind of rule that this probe is.", "type": "string", "enum": sorted(KINDS)}
    users = {}
    for kind in KINDS.values():
        for field in dataclasses.fields(kind):
            users.setdefault(field.name, {})[kind.kind] = field.type
    for key, kinds in users.items():
        description = f"A key of the rules {', '.join(kinds)}."
        if "Names" in kinds.values():
            keys[key] = {"description": description, "type": ["array", "string"], "items": {"type": "string"}}
        else:
            keys[key] = {"description": description, "type": ["string"] + ["number"] * (set(kinds.values()) != {"str"})}
    probe["properties"] = keys
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def _operator(operator):
    name = f"**`{operator.name}`**" if operator.plain else f"`{operator.name}`"
    return f"- {f'*{name}*' if operator.needs_rule else name}: {' '.join(operator.summary.split())}\n"


PAGES = {
    DOCS / "catalogue.md": catalogue,
    DOCS / "commands.md": commands,
    CONFIG_SCHEMA: config_schema,
    SPEC_SCHEMA: spec_schema,
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
