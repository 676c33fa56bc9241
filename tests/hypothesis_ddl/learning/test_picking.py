"""The guesses of a whole project stay within one budget of false alarms."""

from hypothesis_ddl.learning.picking import ALARMS_A_DAY, over_budget


def test_the_rules_that_catch_least_for_their_alarms_are_dropped_first():
    half = ALARMS_A_DAY / 2
    costs = {"safe": (0, 1), "weak": (half, 10), "good": (half, 90), "fair": (half, 50), "wild": (3 * half, 999)}
    assert over_budget(costs) == {"weak", "wild"}
