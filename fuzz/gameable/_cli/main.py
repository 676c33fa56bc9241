"""The entry point: signals, streams and the last resort for a crash."""

from __future__ import annotations

import gc
import signal
import sys

from gameable._cli.commands import cli
from gameable._cli.output import give_up, prepare_streams

_OBJECTS_PER_COLLECTION = 300_000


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
    prepare_streams()
    # Start-up makes many objects that all stay, and the last collection would free what the exit frees anyway.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        cli(prog_name="gameable")
    except Exception:
        import traceback

        crash = traceback.format_exc()
        give_up(f"{crash}\nCOULD NOT VERIFY  gameable itself failed. Please report the lines above as a bug.")
    finally:
        gc.freeze()
