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

This page lists every way in which `gameable fuzz` breaks a database. Each is called an *operator*. For example, the
operator `blank-values` makes this fault for the column `users.email`:

```sql
UPDATE users SET email = '';
```

If that gets past a check, the finding's id is `blank-values-users-email`: the operator, the table and the first column.

The operators are grouped by the [aspect](verdicts.md#aspects) that they harm, and two sorts are marked:

- A **plain** operator is in bold. A check that catches its fault thereby [claims](verdicts.md#claims) to guard that aspect.
- An operator in *italics* leaves every value plausible. It is tried only where it breaks a [rule](rules.md) that the rows
  were seen to obey.

Which operators apply to a column depends on what its definition and its rows show it to be. It may be a key, a link (a
foreign key, or a join in a check), a timestamp (as ISO text, epoch seconds, milliseconds or Julian days), a number, a flag,
one of a few choices, text, JSON or a vector.

A fault in rows is tried on all of them, on all but one, on the first or last few, on one group, and on one row. If a
constraint refuses the fault or a trigger undoes it, that constraint or trigger is dropped first.

Where the rows obey a rule, the faults that break it are also tried at the size of a real incident. The id then ends in
those rows, as `null-values-orders-total-in-newest-batch` and `repeated-rows-orders-in-few-rows` do. These faults make up
the score, and become findings only under `guards` or `--claim-all`.
"""

COMMANDS = f"""# Commands

{NOTICE}

```sh
gameable verify            # test every health check of the project
gameable verify orders     # test only the one whose ID is orders
gameable verify --help     # print the text that you see below
```

You can run each command from the project's root or from any folder below it. The [glossary](tutorial.md#glossary)
explains the words, and [`--target`](run.md#which-database-is-read) has a section of its own.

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
        rows = [_operator(each) for each in OPERATORS.values() if each.aspect is aspect]
        parts.append("\n".join([f"## {aspect}", "", "| Operator | Its fault |", "|---|---|", *rows, ""]))
    return "\n".join(parts)


def commands():
    parts = [COMMANDS]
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
    cells = (f"*{name}*" if operator.needs_rule else name, operator.summary + engine)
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
