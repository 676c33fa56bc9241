"""The progress bar of a long run. Only a terminal sees it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gameable._search.options import Progress


@contextmanager
def progress_bar(budget: float, random_seed: int) -> Iterator[Callable[[Progress], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:12}"),
        progress.BarColumn(24),
        progress.TextColumn("{task.fields[facts]}"),
    )
    # No thread of its own: workers are forked while it shows.
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("baseline", total=budget, facts=f"random seed {random_seed}")
        bar.refresh()

        def show(now: Progress) -> None:
            facts = f"{now.seconds:.0f} s, {now.mutants:,} mutants, {now.witnesses} GAMEABLE, random seed {random_seed}"
            bar.update(task, description=now.stage, completed=now.seconds, facts=facts, refresh=True)

        yield show
