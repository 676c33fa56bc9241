"""The `gameable` command."""

from __future__ import annotations

import gc
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from gameable._cli import streams

# The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "verify": "The gate: run the curated mutation suites.",
    "fuzz": "Find, shrink and export witnesses.",
    "promote": "Move findings into the curated suite.",
    "harden": "Write proven probes that close the findings.",
    "run": "Evaluate one determiner on the target.",
    "lint": "Validate specs and suites.",
    "determinism": "Scan sources for forbidden operations.",
    "init": "Start a project, with proven starter specs.",
    "seed": "Print seed rows for the tables that have none.",
    "report": "Merge saved JSON reports and render them.",
}
_OBJECTS_PER_COLLECTION = 50_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"gameable._cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _give_up("Interrupted before there was a report.")
        except click.UsageError as error:
            from gameable._model.secrets import redact

            # click repeats the word that it refuses, which may be a URL in the wrong place.
            raise click.UsageError(redact(error.format_message()), error.ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gameable", prog_name="gameable")
def cli() -> None:
    """Prove that a SQL health check goes red when its database breaks.

    Exit codes: 0 passed, 1 failed, 2 wrong call or invalid file, 77 could not verify.
    """


def _give_up(message: str) -> NoReturn:
    """Python and click would exit 1 here, which a caller takes for red."""
    from gameable._model.errors import Exit
    from gameable._model.secrets import redact

    streams.say(f"{redact(message)}\n", err=True)
    sys.exit(Exit.CNV)


def _keep_interrupts(unraisable: sys.UnraisableHookArgs) -> None:
    """Ctrl-C that lands in a finaliser, or in Hypothesis's callback for the collector, would be printed and lost."""
    if not isinstance(unraisable.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01)


def main() -> None:
    # A CI server cancels with SIGTERM. Treated as Ctrl-C, it still removes every throwaway database.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # So does a closed terminal, except under `nohup`.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    sys.unraisablehook = _keep_interrupts
    streams.prepare()
    # Start-up makes many objects that all stay, and the last collection would free what the exit frees anyway.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        cli(prog_name="gameable")
    except Exception:
        import traceback

        _give_up(f"{traceback.format_exc()}\nCNV  gameable itself failed. Please report the lines above as a bug.")
    finally:
        gc.freeze()
