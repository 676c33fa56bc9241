import itertools
import pickle
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from gameable.determinism import DeterminismError, _harness, assert_deterministic


def in_turn(*results):
    return iter(results).__next__


def test_the_very_first_result_is_returned_after_ten_calls():
    made = []
    assert assert_deterministic(lambda a, b: made.append([a + b]) or made[-1], (1, 2)) is made[0]
    assert made == [[3]] * 10


def test_the_error_holds_the_label_the_iteration_and_both_outputs():
    with pytest.raises(DeterminismError) as caught:
        assert_deterministic(in_turn("a", "a", "b"), (), iterations=3, label="score")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.label, error.iteration, error.outputs) == ("score", 3, ("returned 'a'", "returned 'b'"))
    assert str(error).splitlines() == [
        "score is not deterministic: iteration 3 of 3 differs from the first.",
        "  iteration 1 returned 'a'",
        "  iteration 3 returned 'b'",
    ]


def test_one_iteration_compares_nothing():
    assert assert_deterministic(in_turn(1), (), iterations=1) == 1


@pytest.mark.parametrize("iterations", [0, -1])
def test_fewer_iterations_are_an_error(iterations):
    with pytest.raises(ValueError, match="1 or more"):
        assert_deterministic(int, (), iterations=iterations)


def test_the_same_error_each_time_is_raised_again():
    with pytest.raises(ZeroDivisionError):
        assert_deterministic(divmod, (1, 0))
    with pytest.raises(SystemExit):
        assert_deterministic(sys.exit, (1,))


@pytest.mark.parametrize("second", [ValueError("b"), TypeError("a"), SystemExit("a"), None])
def test_another_error_or_the_same_one_returned_differs(second):
    errors = in_turn(ValueError("a"), second)

    def fail():
        if error := errors():
            raise error
        return ValueError("a")

    with pytest.raises(DeterminismError, match="iteration 1 raised ValueError: a"):
        assert_deterministic(fail, ())


def test_each_call_gets_fresh_arguments_and_the_callers_are_untouched():
    rows = {"ids": [1, 2]}
    assert assert_deterministic(lambda table: table["ids"].pop(), (rows,)) == 2
    assert rows == {"ids": [1, 2]}


def test_what_a_call_leaves_in_its_arguments_is_compared():
    ticks = itertools.count()
    with pytest.raises(DeterminismError, match=r"(?s)arguments \(\[0\],\).*arguments \(\[1\],\)"):
        assert_deterministic(lambda rows: rows.append(next(ticks)), ([],))


def test_one_growing_object_is_caught_and_shown_as_it_was():
    class Log(list):
        def __deepcopy__(self, memo):
            return self

    log = Log()
    with pytest.raises(DeterminismError) as caught:
        assert_deterministic(lambda: log.append(0) or log, ())
    assert caught.value.outputs == ("returned [0]", "returned [0, 0]")


def test_sentinels_locks_and_connections_are_shared_while_the_data_around_them_is_copied():
    missing = object()

    def count(parts):
        with parts.pop():
            return parts.pop() is missing, parts.pop().execute("SELECT 7").fetchone()

    with closing(sqlite3.connect(":memory:")) as connection:
        assert assert_deterministic(count, ([connection, missing, threading.Lock()],)) == (True, (7,))


def test_arguments_that_cannot_be_given_afresh_are_refused():
    class Stubborn:
        def __deepcopy__(self, memo):
            raise RuntimeError("no copies")

    with pytest.raises(TypeError, match=r"cannot be copied .*no copies"):
        assert_deterministic(repr, (Stubborn(),))
    with pytest.raises(TypeError, match="use up the generator"):
        assert_deterministic(list, ((n for n in [1]),))


def test_a_generator_is_compared_by_its_items_and_still_yields_them():
    assert list(assert_deterministic(lambda n: (i for i in range(n)), (3,))) == [0, 1, 2]
    ticks = itertools.count()
    with pytest.raises(DeterminismError, match=r"yielded \[0\]"):
        assert_deterministic(lambda: (next(ticks) for _ in "a"), ())


def test_items_before_a_generators_error_count():
    def broken(item):
        yield item
        raise KeyError

    with pytest.raises(KeyError):
        assert_deterministic(broken, (1,))
    ticks = itertools.count()
    with pytest.raises(DeterminismError, match=r"yielded \[1\] and raised KeyError"):
        assert_deterministic(lambda: broken(next(ticks)), ())


def test_an_endless_generator_is_refused(monkeypatch):
    monkeypatch.setattr(_harness, "_MOST_ITEMS", 5)
    with pytest.raises(ValueError, match="more than 5 items"):
        assert_deterministic(itertools.count, ())


async def coroutine():
    return 1


async def stream():
    yield 1


@pytest.mark.parametrize("fn", [coroutine, stream])
def test_asynchronous_functions_are_refused(fn):
    with pytest.raises(TypeError, match=f"{fn.__name__} is asynchronous"):
        assert_deterministic(fn, ())


def test_a_result_that_cannot_be_printed_is_still_compared():
    assert assert_deterministic(pow, (10, 5_000)) == 10**5_000
    with pytest.raises(DeterminismError, match="int that cannot be printed"):
        assert_deterministic(in_turn(10**5_000, 1), ())
