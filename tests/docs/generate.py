"""The pages that are written from the code. `poe docs` rewrites them, and a test holds them current."""

import json
from pathlib import Path

import click

from gameable._cli.commands import cli
from gameable._model.engines import ENGINES
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.operators import OPERATORS

DOCS = Path(__file__).parents[2] / "docs"
CONFIG_SCHEMA = DOCS.parent / "fuzz/gameable/schemas/config.schema.json"
NOTICE = "<!-- Written by `poe docs` from the code. -->"

CATALOGUE = f"""# The fault catalogue

{NOTICE}

Each operator harms one aspect. Catching a **plain** one makes a claim; [Why a survivor is GAMEABLE](verdicts.md) gives
the rule. A finding's id is its operator, table and first column: `blank-values-users-email`. The last column is what
[`harden`](hardening.md) may offer, where it can prove it.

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
        parts.append("\n".join([f"## {aspect}", "", "| operator | fault | cure |", "|---|---|---|", *rows, ""]))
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


def _operator(operator):
    name = f"**`{operator.name}`**" if operator.plain else f"`{operator.name}`"
    engine = {None: "", "sqlite": " SQLite only.", "postgresql": " PostgreSQL only."}[operator.dialect]
    cures = " ".join(dict.fromkeys(cure.__doc__.split("\n\n")[0] for cure in operator.cures))
    cells = (name, operator.summary + engine, cures or f"None. {operator.no_cure}")
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


PAGES = {DOCS / "catalogue.md": catalogue, DOCS / "commands.md": commands, CONFIG_SCHEMA: config_schema}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
