"""Why something in a dbt project cannot be judged."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gameable._dbt.manifest import REBUILD
from gameable._dbt.pipeline import DbtTest
from gameable._engines.base import Refusal, Trouble
from gameable._model.results import Reading, Status, slug
from gameable._model.untried import Cause, Untried


@dataclass(frozen=True)
class Doubt:
    about: str
    """What is in the way, such as a snapshot's name. All that it keeps from being judged is accepted as one."""
    cause: Cause
    why: str
    advice: str = ""

    @classmethod
    def of(cls, about: str, failure: Refusal | Trouble, lead: str) -> Doubt:
        """For a statement that gave no answer, or failed although there was no fault in it."""
        cause = Cause.TROUBLE if isinstance(failure, Trouble) else Cause.CONTROL
        # What a database quotes in an error may be a value of the user's rows.
        reason = re.sub(r"""'.*'|(?<=: )".*"$""", "...", failure.reason.partition("\n")[0])
        return cls(about, cause, f"{lead}: {reason.rstrip('.')}.")

    def untried(self, what: str) -> Untried:
        return Untried(f"untried-{slug(self.about)}", what, self.cause, self.why, self.advice)


def doubt_about(test: DbtTest, reading: Reading) -> Doubt:
    """For a test that is not green although there is no fault."""
    about = f"test {test.name}"
    if reading.refused:
        return Doubt.of(about, Refusal(reading.reason), f"The test {test.name} does not run")
    if reading.status is Status.RED:
        why = "The source is stale already." if test.freshness else f"The test {test.name} fails with no fault too."
        return Doubt(about, Cause.CONTROL, why)
    if reading.reason:
        return Doubt.of(about, Trouble(reading.reason), test.name)
    advice = f"{REBUILD} If a unit test stays untried, make `dbt build` dbt's last command."
    return Doubt("tests without SQL", Cause.UNSUPPORTED, "dbt has left no current SQL for these tests.", advice)
