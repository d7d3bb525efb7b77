from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out
from weeks import MONDAY, SALES, lines, weekly_windows

import huodist
from huodist import InputError


@settings(max_examples=25)
@given(SALES, st.integers(1, 4), LAYOUTS, st.sampled_from([None, 3]))
def test_each_window_gives_what_its_baskets_give_alone(sales, length, layout, least):
    windows = weekly_windows(sales, length)
    asks = [
        (huodist.mine, {"min_support": "30%", "details": True}),
        (huodist.rules, {"min_support": 2, "min_confidence": 0.5}),
    ]
    expected = [
        [row | {"segment": label} for label, baskets in windows.items() for row in function(baskets, **options)]
        for function, options in asks
    ]
    with laid_out(huodist.read(lines(sales), per="day:week"), layout) as data:
        found = [list(function(data, window=length, **options)) for function, options in asks]
        large = huodist.count(data, window=length, min_support="30%", min_segment=least)
    assert [without_p(rows) for rows in found] == [without_p(rows) for rows in expected]
    assert large == sum(len(windows[row["segment"]]) >= (least or 0) for row in expected[0])


def without_p(rows):
    return [{name: value for name, value in row.items() if name != "p_value"} for row in rows]


@pytest.mark.parametrize(
    ("period", "days", "supports"),
    [
        ("date", ["2024-02-28", "2024-03-01"], {"2024-02-28": 1, "2024-02-29": 1, "2024-03-01": 1}),
        ("month", ["1969-11-30", "1969-12-01", "1970-03-01"], {"1969-11": 1, "1969-12": 2, "1970-01": 1, "1970-03": 1}),
        ("quarter", ["2023-12-31", "2024-04-01"], {"2023-Q4": 1, "2024-Q1": 1, "2024-Q2": 1}),
        ("year", ["1900-01-01", "9999-12-31"], {"1900": 1, "1901": 1, "9999": 1}),
    ],
)
def test_a_period_with_no_sales_still_counts(period, days, supports):
    data = huodist.read(lines([(day, {"a": 1}) for day in days]), per=f"day:{period}", window=2)
    assert {str(row["segment"]): row["support"] for row in huodist.evaluate(data, [["a"]])} == supports


@pytest.mark.parametrize(
    "days", [["2024-01", "2024-03"], ["2024-W01", "2024-W03"], [date(2024, 1, 1), date(2024, 1, 3)]]
)
def test_a_column_that_holds_periods_already_has_windows(days):
    found = huodist.mine(lines([(day, {"a": 1}) for day in days]), per="day", window=3, min_support=1)
    assert [row["support"] for row in found] == [1, 1, 2]


@pytest.mark.parametrize("per", [None, "day:weekday", "item"])
def test_a_window_needs_periods_that_follow_one_another(per):
    with pytest.raises(InputError, match="--per Time:week"):
        huodist.mine(lines([(MONDAY, {"a": 1})]), per=per, window=2, min_support=1)


def test_a_job_is_not_resumed_with_another_window(tmp_path):
    options = {"per": "day:week", "min_support": 1, "output": f"{tmp_path}/job/"}
    sales = lines([(MONDAY, {"a": 1}), (MONDAY + timedelta(7), {"a": 1})])
    assert sorted(row["support"] for row in huodist.mine(sales, window=2, **options)) == [1, 2]
    with pytest.raises(InputError, match="the input"):
        huodist.mine(sales, window=1, resume=True, **options)


def test_a_basket_is_matched_once_and_not_in_each_window_that_holds_it():
    data = huodist.read(
        lines([(MONDAY + timedelta(7 * week), {"a": 1}) for week in range(3)]), per="day:week", window=2
    )
    assert [row["transaction"] for row in huodist.match(data, huodist.mine(data, min_support=2))] == [1, 2]
