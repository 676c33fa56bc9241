"""The kinds of slip."""

from __future__ import annotations

from enum import StrEnum


class Slip(StrEnum):
    """Each is the start of a finding's id. The rarer a kind is in a sound check, the earlier it stands."""

    SIDE = "wrong-side-tested"
    BOTH = "both-conditions-needed"
    BRACKETS = "missing-brackets"
    TWICE = "same-test-twice"
    KEY = "partial-join-key"
    FORMAT = "times-compared-as-text"
    WHOLE = "whole-number-division"
    SIGN = "one-sided-difference"
    LIMIT = "limited-sample"
    JOIN = "join-drops-rows"
    GROUP = "groups-merge"
    ANY = "one-good-row-enough"
    BLANK = "blank-slips-through"
    ZERO = "zero-divisor"
    TOTALS = "errors-cancel"
    COUNTS = "counts-agree"
    DISTINCT = "duplicates-slip-through"
    COARSE = "rounded-comparison"
    NULL = "null-slips-through"
    WINDOW = "window-loses-place"
    CASE = "case-slips-through"
    EMPTY = "no-rows-slip-through"

    @property
    def weight(self) -> int:
        return 100 - list(Slip).index(self)

    @property
    def why(self) -> str:
        """Why a probe with this slip misses the witness."""
        return _WHY[self]


_WHY = {
    Slip.SIDE: "It tests the column on the wrong side of the join.",
    Slip.BOTH: "It wants two things wrong at once, though no healthy row has either.",
    Slip.BRACKETS: "Without brackets, NOT comes before AND, and AND before OR.",
    Slip.TWICE: "It tests one column twice, and so leaves out another.",
    Slip.KEY: "It matches rows on a part of their key, so another row passes for the partner.",
    Slip.ANY: "Its aggregate is content with one good row, though all healthy rows are good.",
    Slip.BLANK: "It looks for NULL, and in this column a missing value is ''.",
    Slip.DISTINCT: "Rows that come twice are made one before they are judged.",
    Slip.FORMAT: "It compares two times as texts of different forms, so on one day they sort wrongly.",
    Slip.GROUP: "It groups by something that need not be unique, so one row's partners cover for another's.",
    Slip.WHOLE: "One whole number is divided by another, so the fraction is cut off.",
    Slip.SIGN: "It looks in one direction only, so an error in the other passes.",
    Slip.LIMIT: "Because of its LIMIT it looks at only some of the rows.",
    Slip.JOIN: "A row that has no partner drops out before it is judged.",
    Slip.ZERO: "Where the divisor is 0 the ratio is NULL, so the worst rows are not counted.",
    Slip.TOTALS: "It compares the totals of whole tables, in which errors cancel.",
    Slip.COUNTS: "The counts still agree when one row is missing and another comes twice.",
    Slip.COARSE: "Both sides are rounded before they are compared, so a smaller difference is lost.",
    Slip.NULL: "A comparison with NULL is neither true nor false, so the row is not counted.",
    Slip.WINDOW: "After a NULL the window has nothing to compare the next row with.",
    Slip.CASE: "It does not match the same word in another letter case, though the column holds such words.",
    Slip.EMPTY: "An aggregate of no rows is NULL, and a comparison with NULL is neither true nor false.",
}
