"""The pages that are written from the code. `poe docs` rewrites them, and a test holds them current."""

import dataclasses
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

Each operator harms one aspect. Catching a **plain** one makes a claim; [Why a survivor is GAMEABLE](verdicts.md) gives
the rule. A finding's id is its operator, table and first column: `blank-values-users-email`.

A *learned* one breaks a [rule](rules.md) that the rows were seen to obey, in the newest batch or in a few rows. Those
make the score. They are findings only for a table that `guards:` or `--claim-all` claims.

Operators apply by what the DDL and a profile of the rows say that a column is: a key, a link (a foreign key, or a
probe's join), a timestamp (ISO text, epoch seconds or milliseconds, Julian days), a number, a flag, one of a few
choices, text, JSON or a vector. Row faults come in extents: all rows, all but one, a head, a tail, one group, one row.
Where a constraint refuses a fault or a trigger undoes it, that is dropped first.
"""

EXITS = """
| exit | meaning |
|---|---|
| 0 | green; the gate passed; nothing new was found |
| 1 | red; a GAMEABLE, ERROR, BRITTLE or FLAKY mutation; a red baseline; a new finding; a violation |
| 2 | a wrong call or an invalid file. The message gives file, line and the cure |
| 77 | CNV, could not verify: nothing failed, but something went unchecked, such as a missing or locked database |
"""


def catalogue():
    parts = [CATALOGUE]
    for aspect in Aspect:
        rows = [_operator(each) for each in OPERATORS.values() if each.aspect is aspect]
        parts.append("\n".join([f"## {aspect}", "", "| operator | fault |", "|---|---|", *rows, ""]))
    return "\n".join(parts)


def commands():
    parts = [f"# Commands\n\n{NOTICE}\n\nEach runs from the project's root or any folder below it.\n{EXITS}"]
    root = click.Context(cli, info_name="gameable", terminal_width=116)
    for name in cli.commands:
        command = cli.get_command(root, name)
        text = command.get_help(click.Context(command, info_name=name, parent=root))
        text = "\n".join(line.rstrip() for line in text.splitlines() if "Show this message" not in line)
        parts.append(f"## gameable {name}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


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
    engine = f" {engine_named(operator.dialect).title} only." if operator.dialect else ""
    cells = (f"*{name}*" if operator.learned else name, operator.summary + engine)
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


PAGES = {
    DOCS / "catalogue.md": catalogue,
    DOCS / "commands.md": commands,
    CONFIG_SCHEMA: config_schema,
    SPEC_SCHEMA: spec_schema,
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
