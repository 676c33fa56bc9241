import pytest

from gameable._model.exits import fuzz_exit, gate_exit
from gameable._model.results import DeterminerReport, FailOn, Result, State, Status, Verdict
from tests.support.reports import CUT_SHORT


def ran(*verdicts, baseline="green", state=None, verified=True):
    results = tuple(Result(verdict, Verdict(verdict), state=state and State(state)) for verdict in verdicts)
    return DeterminerReport("check", Status(baseline), results=results, untried=() if verified else (CUT_SHORT,))


@pytest.mark.parametrize(
    ("determiners", "code"),
    [
        *(([ran(verdict)], 0) for verdict in ("caught", "gap", "closed", "stable")),
        *(([ran("caught", "cnv", verdict)], 1) for verdict in ("gameable", "error", "brittle", "flaky")),
        ([ran("caught", "skipped"), ran(baseline="skipped")], 0),
        ([ran("caught"), ran(baseline="red"), ran(baseline="cnv")], 1),
        ([ran("caught", "cnv")], 77),
        ([ran("caught"), ran(baseline="cnv")], 77),
        ([ran("caught", verified=False)], 77),
        ([ran("skipped")], 77),
        ([ran()], 77),
        ([], 77),
    ],
)
def test_the_gate_passes_only_when_a_mutation_ran_and_nothing_is_in_doubt(determiners, code):
    assert gate_exit(determiners) == code


@pytest.mark.parametrize("verdict", ["gameable", "vacuous", "brittle"])
@pytest.mark.parametrize(
    ("state", "codes"), [("new", [1, 1, 0]), (None, [1, 1, 0]), ("open", [0, 1, 0]), ("accepted", [0, 0, 0])]
)
def test_fail_on_decides_which_findings_fail(verdict, state, codes):
    assert [fuzz_exit([ran(verdict, state=state)], FailOn(each)) for each in ("new", "open", "never")] == codes


@pytest.mark.parametrize("fail_on", FailOn)
@pytest.mark.parametrize(
    ("determiners", "code"),
    [
        ([ran("unguarded", "tolerated"), ran(baseline="skipped")], 0),
        ([ran(verified=False), ran(baseline="red")], 1),
        ([ran(), ran(baseline="cnv")], 77),
        ([ran(verified=False)], 77),
        ([ran("flaky")], 77),
        ([ran(baseline="skipped")], 77),
        ([], 77),
    ],
)
def test_fail_on_forgives_nothing_but_findings(determiners, code, fail_on):
    assert fuzz_exit(determiners, fail_on) == code
