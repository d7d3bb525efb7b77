import itertools

import pytest

from huodist.results.parquet import overlapped


def test_values_come_in_order_and_few_items_are_drawn_ahead():
    endless = itertools.count()
    values = overlapped(lambda number: -number, endless, threads=3)
    assert list(itertools.islice(values, 100)) == [-number for number in range(100)]
    assert next(endless) <= 105


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda number: 1 / number, [2, 1, 0], threads=2))
