"""The periods of a timestamp, such as `Time:month`. Each has labels that sort in the order of time."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from huodist.input.parse.cells import present, strings
from huodist.input.parse.date_formats import DAY_NAMES, THURSDAY
from huodist.input.parse.ranking import distinct
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.frozen import Frozen

_WEEKDAYS = tuple(f"{number} {day}" for number, day in enumerate(DAY_NAMES, 1))
_TICK = timedelta(microseconds=1)


class Period(Frozen):
    name: str
    example: str  # a label, for messages
    form: str  # the labels, as a regular expression
    labels: Callable[[np.ndarray], pa.Array]  # gives the label of each datetime64 in an array
    months: int = 0  # its length is in months or in days, and it has neither if it recurs
    days: int = 0

    @property
    def recurs(self) -> bool:
        """Whether a label stands for many stretches of time, as Monday does."""
        return not (self.months or self.days)

    def of(self, times: pa.Array) -> pa.Array:
        """The label of each timestamp, which is in microseconds and has no zone."""
        if not times.null_count:
            return self.labels(to_numpy(times).view("M8[us]"))
        there = present(times)
        return self.of(times.drop_null()).take(to_arrow(np.cumsum(there) - 1, there))

    def label(self, typed: str) -> str | None:
        """The label that someone means by this text, if it is one.

        >>> PERIODS["weekday"].label("sat"), PERIODS["hour"].label("09"), PERIODS["month"].label("March")
        ('6 Saturday', '9', None)
        """
        if self.name == "weekday":
            return next((day for day in _WEEKDAYS if typed.title() in (day, day[0], day[2:], day[2:5])), None)
        if not re.fullmatch(self.form, typed.upper()):
            return None
        return str(int(typed)) if typed.isdigit() else typed.upper()

    def bounds(self, label: object) -> tuple[datetime, datetime]:
        """The first and the last microsecond of the period with this label. It must not recur.

        >>> [str(moment) for moment in PERIODS["week"].bounds("2017-W09")]
        ['2017-02-27 00:00:00', '2017-03-05 23:59:59.999999']
        """
        if self.days:
            first = datetime.fromisoformat(str(label))
            return first, first + min(timedelta(self.days) - _TICK, datetime.max - first)
        year, _, part = str(label).partition("-")
        month = (int(part.lstrip("Q") or 1) - 1) * self.months
        start = np.datetime64(f"{year:0>4}", "M") + np.timedelta64(month, "M")
        end = start + np.timedelta64(self.months, "M")
        return start.astype("M8[us]").item(), (end - np.timedelta64(1, "us")).astype(datetime)


def _count(moments: np.ndarray, unit: str) -> Counts:
    """How many whole units, such as days or months, each moment lies after the start of 1970."""
    if unit in "YM":  # calendar arithmetic is slow, and there are few days
        days = distinct(to_arrow(_count(moments, "D")))
        return to_numpy(days.values).view("M8[D]").astype(f"M8[{unit}]").view(np.int64)[days.positions]
    return moments.view(np.int64) // (np.timedelta64(1, unit) // np.timedelta64(1, "us"))  # type: ignore[call-overload]


def _labelled(numbers: Counts, label: Callable[[int], str]) -> pa.Array:
    coded = distinct(to_arrow(numbers))
    return pa.DictionaryArray.from_arrays(to_arrow(coded.positions), strings([*map(label, coded.values.to_pylist())]))


def _week(number: int) -> str:
    """The label of a week, counted from 1970. An ISO week belongs to the year of its Thursday."""
    thursday = np.datetime64(7 * number, "D")
    year = thursday.astype("M8[Y]")
    return f"{year}-W{(thursday - year).astype(int) // 7 + 1:02}"


def _dates(moments: np.ndarray) -> pa.Array:
    return to_arrow(_count(moments, "D").astype(np.int32)).view(pa.date32())


def _weeks(moments: np.ndarray) -> pa.Array:
    return _labelled((_count(moments, "D") + THURSDAY) // 7, _week)


def _months(moments: np.ndarray) -> pa.Array:
    return _labelled(_count(moments, "M"), lambda month: str(np.datetime64(month, "M")))


def _quarters(moments: np.ndarray) -> pa.Array:
    return _labelled(_count(moments, "M") // 3, lambda quarter: f"{1970 + quarter // 4:04}-Q{quarter % 4 + 1}")


def _weekdays(moments: np.ndarray) -> pa.Array:
    return _labelled((_count(moments, "D") + THURSDAY) % 7, _WEEKDAYS.__getitem__)


PERIODS = {
    period.name: period
    for period in (
        Period("date", "2017-03-01", r"\d{4}-\d\d-\d\d.*", _dates, days=1),
        Period("week", "2017-W09", r"\d{4}-W(0[1-9]|[1-4]\d|5[0-3])", _weeks, days=7),
        Period("month", "2017-03", r"\d{4}-(0[1-9]|1[0-2])", _months, months=1),
        Period("quarter", "2017-Q1", r"\d{4}-Q[1-4]", _quarters, months=3),
        Period("year", "2017", r"\d{4}", lambda moments: to_arrow(_count(moments, "Y") + 1970), months=12),
        Period("weekday", "Monday", "", _weekdays),
        Period("hour", "18", r"[01]?\d|2[0-4]", lambda moments: to_arrow(_count(moments, "h") % 24)),
    )
}


def period_of(column: str) -> Period | None:
    """The period that a column's name asks for.

    >>> period_of("Time:month").name, period_of("Time")
    ('month', None)
    """
    timestamp, _, name = column.rpartition(":")
    return PERIODS.get(name.lower()) if timestamp else None


def timestamp_of(column: str) -> str:
    """The column without its period."""
    return column.rpartition(":")[0] if period_of(column) else column
