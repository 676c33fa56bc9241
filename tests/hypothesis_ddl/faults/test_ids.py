"""Ids that users have stored keep their meaning."""

import pytest

from hypothesis_ddl.faults.ids import FEW_ROWS, NEWEST_BATCH, FaultId


@pytest.mark.parametrize(
    ("id", "text", "stored"),
    [
        (FaultId("null-values", "orders", "total"), "null-values-orders-total", None),
        (
            FaultId("null-values", "orders", "total", NEWEST_BATCH),
            "null-values-orders-total-in-newest-batch",
            "unsent-column-orders-total",
        ),
        (
            FaultId("lost-rows", "orders", "", "in-earlier-batch"),
            "lost-rows-orders-in-earlier-batch",
            "missing-day-orders",
        ),
        (
            FaultId("repeated-rows", "Order Lines", "", FEW_ROWS),
            "repeated-rows-order-lines-in-few-rows",
            "fan-out-order-lines",
        ),
    ],
)
def test_an_id_and_the_one_that_an_earlier_file_has(id, text, stored):
    assert (str(id), next(iter(id.aliases), None)) == (text, stored)
