"""Move findings into the curated suite: as mutations that must be caught, or as documented gaps."""

from __future__ import annotations

import difflib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gameable._engines.base import Target
from gameable._files.editing import (
    add_mutations,
    commit,
    editing,
    merge_mutations,
    merge_witnesses,
    suite_path,
    witness_path,
)
from gameable._model.errors import CouldNotVerify, Exit, InputError, Location, Problem
from gameable._model.exits import FAILS_FUZZ
from gameable._model.project import Project
from gameable._model.results import Report, Status, Verdict
from gameable._model.suites import Expect, Mode, Mutation
from gameable._model.untried import UNTRIED


def promote(project: Project, target: Target, findings: Sequence[str], gap: str | None) -> Report:
    (subject,), config = project.subjects, project.config
    names = list(dict.fromkeys(findings))
    if gap is not None and not gap.strip():
        raise InputError(Problem("--gap needs a reason.", "Say why the determiner may miss this."))
    curated = {each.id: each for each in subject.suite.mutations} if subject.suite else {}
    known = {each.id: each for each in subject.witnesses.mutations} if subject.witnesses else {}
    # What is untried depends on the budget and the machine, so its id is taken on trust. A wrong one accepts nothing.
    known |= {name: Mutation(name, "", mode=Mode.MANUAL) for name in names if name.startswith(UNTRIED)}
    if any(name not in known for name in names):
        known = _find_again(project, target) | known
    # A finding that is shown as part of another can still be named by its own id.
    shown_as = {member: each.id for each in known.values() for member in each.covers}
    names = list(dict.fromkeys(name if name in known else shown_as.get(name, name) for name in names))
    _check(names, known, curated, gap)
    moved = [replace(known[name], probes="", form="") if gap is None else _as_gap(known[name], gap) for name in names]
    with editing(config):
        path = suite_path(config, subject.spec.id)
        # A finding that has spread, or whose verdict is now accepted, takes the place of its earlier entry.
        suite = add_mutations(path, [each for each in moved if each.id not in curated])
        suite = merge_mutations(suite, [each for each in moved if each.id in curated], ())
        commit(
            [suite, *([merge_witnesses(witness_path(config, subject.spec.id), (), names)] if subject.witnesses else [])]
        )
    role = (
        "must now be caught: the gate fails until the determiner sees it" if gap is None else "is now a documented gap"
    )
    return Report("promote", Exit.OK, notes=tuple(f"{Location(path)}: {name} {role}." for name in names))


def _find_again(project: Project, target: Target) -> dict[str, Mutation]:
    """VACUOUS and BRITTLE findings are never exported, nor is anything with --no-export. They have no SQL to keep."""
    from gameable._commands.fuzz import fuzz_project
    from gameable._search import Options, as_witness

    options = Options(random_seed=0, claimed_only=True, scored=False, cures=False)
    report = fuzz_project(project, target, options, time.monotonic(), export=False)
    (determiner,) = report.determiners
    if determiner.baseline in (Status.RED, Status.CNV):
        reason = " ".join([determiner.reason, *(problem.message for problem in report.problems if not problem.warning)])
        raise CouldNotVerify(f"That finding is not in the witness file, and could not be looked for: {reason}")
    return {
        result.id: as_witness(result)
        if result.verdict is Verdict.GAMEABLE
        else replace(as_witness(result), mode=Mode.MANUAL)
        for result in determiner.results
        if result.verdict in FAILS_FUZZ
    }


def _check(
    names: Sequence[str], known: Mapping[str, Mutation], curated: Mapping[str, Mutation], gap: str | None
) -> None:
    problems = []
    for name in names:
        if name not in known and name in curated:
            problems.append(Problem(f"`{name}` is already in the suite.", "Edit it there.", curated[name].location))
        elif name not in known:
            nearest = difflib.get_close_matches(name, list(known), n=1)
            advice = f"Did you mean `{nearest[0]}`?" if nearest else "`gameable fuzz` lists the findings."
            problems.append(Problem(f"There is no finding `{name}`.", advice))
        elif known[name].mode is Mode.MANUAL and gap is None:
            problems.append(Problem(f"`{name}` has no witness to catch.", 'Mend it, or accept it with --gap "why".'))
    if problems:
        raise InputError(*problems)


def _as_gap(witness: Mutation, reason: str) -> Mutation:
    return replace(
        witness, expect=Expect.PASS, gap=reason.strip(), probes="", form="", covers=witness.covers or (witness.id,)
    )
