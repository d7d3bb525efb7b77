from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist.input.cells.times import PERIODS

LABELS = {
    "date": lambda moment: moment.date(),
    "week": lambda moment: "{:04}-W{:02}".format(*moment.isocalendar()),
    "month": lambda moment: moment.isoformat()[:7],
    "quarter": lambda moment: f"{moment.year:04}-Q{(moment.month + 2) // 3}",
    "year": lambda moment: moment.year,
    "weekday": lambda moment: f"{moment:%u %A}",
    "hour": lambda moment: moment.hour,
}
TIMES = ["2017-01-01 09:00", "2017-01-02 18:30", "NULL", "2017-10-07 10:00"]
SALES = {"transaction": [1, 2, 3, 4], "item": [*"abcd"], "at": TIMES}
NEW_YEARS = st.builds(
    lambda year, days: datetime(year, 1, 1) + timedelta(days), st.integers(1960, 2040), st.integers(-7, 7)
)


@settings(max_examples=30)
@given(st.lists(st.datetimes() | NEW_YEARS | st.none(), max_size=20))
def test_labels_are_those_of_the_calendar_and_their_bounds_fit(moments):
    for name, period in PERIODS.items():
        labels = period.of(pa.array(moments, pa.timestamp("us"))).to_pylist()
        assert labels == [moment and LABELS[name](moment) for moment in moments]
        for moment, label in zip(moments, labels, strict=True):
            if moment and not period.recurs and 1 < moment.year < 9999:
                first, last = period.bounds(label)
                tick = timedelta(microseconds=1)
                inside = [LABELS[name](each) == label for each in (first - tick, first, last, last + tick)]
                assert inside == [False, True, True, False]


@pytest.mark.parametrize(
    ("period", "segments"),
    [
        ("week", ["2016-W52", "2017-W01", "2017-W40"]),
        ("Month", ["2017-01", "2017-10"]),
        ("quarter", ["2017-Q1", "2017-Q4"]),
        ("year", [2017]),
        ("weekday", ["1 Monday", "6 Saturday", "7 Sunday"]),
        ("hour", [9, 10, 18]),
    ],
)
def test_segments_come_in_the_order_of_time_and_where_takes_their_labels(period, segments):
    assert huodist.read(SALES, per=f"at:{period}").segment_ids.to_pylist() == segments
    assert sum(len(huodist.read(SALES, where=f"at:{period} = {label}")) for label in segments) == 3


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("at:weekday in sat,Sunday", "ad"),
        ("at:weekday <= 5", "b"),
        ("at:hour >= 10", "bd"),
        ("at:month > 2017-01", "d"),
        ("at:week != 2017-w01", "acd"),
    ],
)
def test_a_condition_on_a_period(where, items):
    assert huodist.read(SALES, where=where).item_ids.to_pylist() == [*items]


def test_a_label_that_no_period_has_is_refused():
    with pytest.raises(InputError, match=r"holds months, with 'March'\. Give one such as 2017-03"):
        huodist.read(SALES, where="at:month = March")


def test_a_period_is_in_the_timestamp_s_own_zone():
    at = pa.array([datetime(2017, 3, 31, 23, tzinfo=UTC)], pa.timestamp("s", "Europe/Paris"))
    read = huodist.read(pa.table({"transaction": [1], "item": ["a"], "at": at}), level=["at:month", "at:hour"])
    assert read.item_ids.to_pylist() == ["2017-04|1"]
