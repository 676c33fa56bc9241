"""Redirect the database drivers, run the upgrade, and write the answer."""

from __future__ import annotations

import gc
import json
import os
from dataclasses import asdict
from pathlib import Path

from gameable._engines.provision.child import Action, Request, imports, postgres, recording, sqlite
from gameable._engines.provision.child.environment import Environment
from gameable._engines.provision.child.failures import describe
from gameable._engines.provision.child.fence import Fence
from gameable._engines.provision.throwaway import Throwaway


def main() -> None:
    request = Request(**json.loads(os.environ.pop(Request.VARIABLE)))
    fence = Fence(Throwaway(request.url))
    # Loading SQLAlchemy makes many objects and no garbage.
    gc.set_threshold(500_000)
    environment = failure = None
    steps: list[Action] = []
    try:
        imports.leave_no_bytecode()
        sqlite.guard(fence, request.extensions)
        postgres.guard(fence)
        fence.install()
        recording.record(steps)
        environment = Environment(request.settings, Path(request.root))
        environment.upgrade(fence.throwaway, request.revision)
    except BaseException as error:
        failure = asdict(describe(error, fence, environment.dialect if environment else ""))
    Path(request.answer).write_text(json.dumps({"failure": failure, "steps": [*map(asdict, steps)]}), "utf-8")
    # Neither waits for threads that the user's code left running, nor takes the time to unload modules.
    os._exit(0)
