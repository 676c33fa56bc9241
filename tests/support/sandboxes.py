"""Work for other processes, which cannot import a test's own module."""

from gameable._engines.base import Query


def orders_left(baseline, lost):
    with baseline.open() as sandbox:
        mutant = sandbox.attempt(f"DELETE FROM orders WHERE id <= {lost}", [Query("SELECT count(*) FROM orders")])
    return mutant.replies[0].rows[0][0]
