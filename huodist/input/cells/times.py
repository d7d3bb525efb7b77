"""Dates and times from cells of any type, and their periods, such as `Time:month`."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.cells.arrow import TEXT, Rows, decoded, distinct, shown, strings, trimmed, without_nulls
from huodist.model.arrays import Counts, Flags, flags, is_text, present, to_arrow, to_numpy
from huodist.model.frozen import Frozen

# ----------------------------------------------------------------------------------------------------------------------
# Dates as text, in the codes of `strptime`. Each code of a format counts, or else the format is refused.
#
# Arrow's own `strptime` can't serve. It ignores weeks, takes 30 February for March and 10 for the year 10, and moves
# a time with an offset to UTC. Here a format becomes a regular expression, and NumPy adds up the fields.

OFFSET = r"(?:Z|UTC|GMT|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
YEAR_FIRST = (
    r"(?i)^(?P<Y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?:(?:T| +)(?P<H>\d\d?)"
    rf"(?::(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?)? ?(?P<p>[AP]M)? ?(?P<z>{OFFSET})?)?$"
)
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
THURSDAY = 3  # the weekday of 1 January 1970, if Monday is 0

_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_SECOND = 10**6  # in microseconds
_SHORTHANDS = {
    **{"F": "%Y-%m-%d", "D": "%m/%d/%y", "x": "%m/%d/%y", "c": "%a %b %d %H:%M:%S %Y"},
    **{"T": "%H:%M:%S", "X": "%H:%M:%S", "R": "%H:%M", "r": "%I:%M:%S %p", "n": " ", "t": " "},
    **{"e": "%d", "k": "%H", "l": "%I", "P": "%p", "B": "%b", "h": "%b", "A": "%a"},
}
_DIGITS = dict.fromkeys("ymdHIMSVUW", 2) | {"j": 3}  # numbers that can lack their leading zeros
_PATTERNS = {
    **{"Y": r"\d{4}", "G": r"\d{4}", "u": "[1-7]", "w": "[0-6]", "f": r"\d+", "s": r"\d{1,11}"},
    **{"p": "[AP]M", "z": OFFSET, "Z": "[A-Z]+"},
    "b": "|".join(f"{name}|{name[:3]}" for name in _MONTH_NAMES),
    "a": "|".join(f"{name}|{name[:3]}" for name in DAY_NAMES),
}
_NEEDS = {  # A code means nothing without one of these others.
    **{"d": "mb", "V": "G", "G": "V", "U": "Yy", "W": "Yy", "a": "djVUW", "u": "djVUW", "w": "djVUW"},
    **{"I": "p", "p": "IH", "M": "HI", "S": "M", "f": "Ss"},
}
_EXCLUSIVE = ("YyG", "mbjVUW", "auw", "HI", *(f"s{code}" for code in "YyGmbjHIzZ"))  # each gives the same field


class Dates(Frozen):
    """What a pattern found in each text. The numbers mean nothing where it doesn't fit."""

    fits: Flags
    moments: Counts  # as written, in microseconds since 1970
    has_offset: Flags
    offsets: Counts  # from UTC, in microseconds


@lru_cache
def pattern_of(form: str) -> str:
    """The regular expression for a value of `--date-format`, with a group for each code."""
    expanded = re.sub("%[-_0]?(.)", lambda code: _SHORTHANDS.get(code[1], f"%{code[1]}"), form)
    pattern, codes, follows_digits = "", list[str](), False
    for token in re.findall(r"%.?|\s+|.", expanded):
        code = token[1:] if token[0] == "%" and token != "%%" else None
        if code is None:
            pattern += r"\s*" if token.isspace() else rf"\x{{{ord(token[0]):x}}}"
        elif code in _DIGITS:  # In a run of numbers, only the first can be short: 930 is 9:30.
            fewest = _DIGITS[code] if follows_digits else 1
            pattern += rf"\s*(?P<{code}>\d{{{fewest},{_DIGITS[code]}}})"
        elif code in _PATTERNS:
            pattern += f"(?P<{code}>{_PATTERNS[code]})"
        else:
            raise _refusal(form, f"has the code {token}, which is not known")
        codes += [code] if code else []
        follows_digits = code in (*_DIGITS, "Y", "G")
    if not codes:
        raise _refusal(form, "has no code")
    for group in (*codes, *_EXCLUSIVE):
        if len(found := [code for code in codes if code in group]) > 1:
            raise _refusal(form, f"has both %{found[0]} and %{found[1]}, and one of them would be ignored")
    for code in codes:
        if code in _NEEDS and set(_NEEDS[code]).isdisjoint(codes):
            raise _refusal(form, f"has %{code}, which needs {' or '.join(f'%{other}' for other in _NEEDS[code])}")
    return f"(?i)^{pattern}$"


def _refusal(form: str, cause: str) -> InputError:
    return InputError(
        f"--date-format {form!r} {cause}. Give a form such as '%d.%m.%Y %H:%M' for 31.12.2024 18:30, "
        "'%m/%d/%y %I:%M %p' for 12/31/24 6:30 PM, or %G-W%V-%u for 2025-W01-2."
    )


def offset_of(zone: str) -> int:
    """How many microseconds a text that matches `OFFSET` is ahead of UTC."""
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-60 if zone.startswith("-") else 60) * (60 * int(digits[:2]) + int(digits[2:])) * _SECOND


def parse_dates(texts: pa.Array, pattern: str, need_offsets: bool) -> Dates:
    """The texts as dates. With `need_offsets`, one whose zone is only a name such as CST doesn't fit."""
    groups = pc.extract_regex(texts, pattern)
    fields = _Fields(groups)
    day, is_day = _days(fields)
    hour, minute, second = (fields.number(code) for code in ("I" if "I" in fields else "H", "M", "S"))
    fits = present(groups) & is_day & (hour < 24) & (minute < 60) & (second <= 60)
    half = fields.value("p", lambda text: ("AM", "PM").index(text.upper()), -1)
    fits &= (half < 0) | np.where(half, hour > 0, hour <= 12)
    hour = np.where(half < 0, hour, hour % 12 + 12 * half)
    seconds = fields.number("s") if "s" in fields else ((day * 24 + hour) * 60 + minute) * 60 + np.minimum(second, 59)
    if "f" in fields:
        fields["f"] = pc.utf8_rpad(pc.utf8_slice_codeunits(fields["f"], 0, 6), 6, "0")
    has_offset = fields.value("z", bool).astype(np.bool_) | ("s" in fields)
    if "Z" in fields and need_offsets:
        has_offset |= fields.value("Z", lambda name: name.upper() in ("Z", "UTC", "GMT")).astype(np.bool_)
        fits &= has_offset
    return Dates(fits, seconds * _SECOND + fields.number("f"), has_offset, fields.value("z", offset_of))


class _Fields(dict[str, pa.Array]):
    """The text of each code. It is null where the pattern doesn't match, and empty where an optional part is absent."""

    def __init__(self, groups: pa.StructArray) -> None:
        super().__init__(zip((field.name for field in groups.type), groups.flatten(), strict=True))
        self.rows = len(groups)

    def number(self, code: str, default: int = 0) -> Counts:
        if code not in self:
            return np.full(self.rows, default)
        return np.where(present(self[code]), to_numpy(pc.ascii_lpad(self[code], 1, "0").cast(pa.int64())), default)

    def value(self, code: str, meaning: Callable[[str], int], default: int = 0) -> Counts:
        """The meaning of a code that has few different texts, such as the names of months."""
        if code not in self:
            return np.full(self.rows, default)
        cells = self[code].dictionary_encode(null_encoding="encode")
        values = [meaning(text) if text else default for text in cells.dictionary.to_pylist()]
        return np.array(values, np.int64)[to_numpy(cells.indices)]

    def position(self, code: str, names: tuple[str, ...]) -> Counts:
        return self.value(code, lambda text: [name[:3].casefold() for name in names].index(text[:3].casefold()))


def _days(fields: _Fields) -> tuple[Counts, Flags]:
    """The days since 1970, and whether the calendar has such a day."""
    year = fields.number("G" if "G" in fields else "Y", 1900)
    if "y" in fields:
        year = 1969 + (fields.number("y") - 69) % 100  # as POSIX has it, 69 is 1969 and 68 is 2068
    weekday = None
    if "a" in fields:
        weekday = fields.position("a", DAY_NAMES)
    elif "u" in fields or "w" in fields:
        weekday = (fields.number("u" if "u" in fields else "w") - 1) % 7

    def first_day(month: Counts | int) -> Counts:
        """The first day of a month of the year, where January is 0."""
        return (12 * (year - 1970) + month).astype("M8[M]").astype("M8[D]").view(np.int64)

    if week := next((code for code in "VUW" if code in fields), None):
        new_year, starts_on = first_day(0), 6 if week == "U" else 0
        in_week_one = new_year + (3 if week == "V" else 6)  # The first ISO week has 4 January, and the others the 7th.
        start = in_week_one - (in_week_one + THURSDAY - starts_on) % 7 + 7 * (fields.number(week) - 1)
        day = start if weekday is None else start + (weekday - starts_on) % 7
        if week != "V" and weekday is None:  # week 0 starts on New Year's Day
            day = np.maximum(day, np.minimum(new_year, start + 6))
        in_year = start + THURSDAY if week == "V" else day
        exists = (new_year <= in_year) & (in_year < first_day(12))
    elif "j" in fields:
        day = first_day(0) + fields.number("j") - 1
        exists = (first_day(0) <= day) & (day < first_day(12))
    else:
        month = fields.position("b", _MONTH_NAMES) if "b" in fields else fields.number("m", 1) - 1
        day = (start := first_day(month)) + fields.number("d", 1) - 1
        exists = (month >= 0) & (month < 12) & (start <= day) & (day < first_day(month + 1))
    if weekday is not None:
        exists &= (day + THURSDAY) % 7 == weekday
    return day, exists & (year > 0)


# ----------------------------------------------------------------------------------------------------------------------
# Dates and times from cells of any type, as timestamps without a zone: what a clock on the wall showed.

_TIME = pa.timestamp("us")
_AFTER_A_TIME = r"(?i)\d:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[AP]M ?)?"
_WITH_OFFSET = _AFTER_A_TIME + OFFSET
_NOT_IN_UTC = _AFTER_A_TIME + "(?:UTC|GMT)?[-+][0:]*[1-9]"


class Clock(Frozen):
    """How times are read: the values of `--date-format` and `--timezone`."""

    formats: tuple[str, ...] = ()
    zone: str | None = None

    def check(self) -> None:
        for form in self.formats:
            pattern_of(form)
        if self.zone is not None:
            _local(np.zeros(1, np.int64), self.zone)


def times(rows: Rows, column: str, clock: Clock) -> pa.Array:
    """The column as timestamps without a zone. An instant is shown in the clock's zone, or else in its own."""
    array = decoded(rows.columns[column])
    if clock.formats and pa.types.is_integer(array.type):  # such as 20241231
        return _from_text(rows.adding({column: array.cast(TEXT)}), column, clock)
    if is_text(array.type):
        return _from_text(rows, column, clock)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        instants = to_numpy(array.cast(pa.timestamp("us", array.type.tz), safe=False).view(pa.int64()))
        there = present(array)
        return to_arrow(_local(instants * there, clock.zone or array.type.tz), there).view(_TIME)
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type) or pa.types.is_null(array.type)):
        hint = ", or give their form with --date-format, such as %Y%m%d" * pa.types.is_integer(array.type)
        raise InputError(f"The column {column} holds {array.type}, not dates or times. Name another column{hint}.")
    return array.cast(_TIME, safe=False)


def zones_of(rows: Rows, names: Collection[str], clock: Clock) -> frozenset[str]:
    """The zones in which `times` shows the instants among these columns, for the summary."""
    zones = set()
    for column in (cells for name, cells in rows.columns.items() if name in names):
        cells = column.dictionary if pa.types.is_dictionary(column.type) else column
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            zones.add(cells.type.tz)
        elif any("%s" in form for form in clock.formats):
            zones.add("UTC")
        elif is_text(cells.type) and flags(pc.match_substring_regex(cells[:100], _WITH_OFFSET)).any():
            # The first cells usually settle it, but London's offset is 0 for half of the year.
            elsewhere = (flags(pc.match_substring_regex(some, _NOT_IN_UTC)).any() for some in (cells[:100], cells))
            zones.add("the offsets in the text" if any(elsewhere) else "UTC")
    return frozenset([clock.zone] if zones and clock.zone else zones)


def _local(instants: Counts, zone: str) -> Counts:
    """The time in this zone at each instant. Both are microseconds since 1970."""
    if re.fullmatch(OFFSET, zone):  # older versions of Arrow know only zones that have a name
        return instants + offset_of(zone)
    try:
        return to_numpy(pc.local_timestamp(to_arrow(instants).view(pa.timestamp("us", zone or "?"))).view(pa.int64()))
    except pa.ArrowInvalid:
        raise InputError(
            f"The time zone {zone!r} is not known. Give --timezone a name such as Europe/Paris, or an offset such as "
            "+02:00."
        ) from None


_DAY_NUMBER = r"[345]\d{4}([.,]\d+)?"  # a spreadsheet counts days from 1900, and these are from 1982 to 2064


def _from_text(rows: Rows, column: str, clock: Clock) -> pa.Array:
    cells = rows.columns[column].dictionary_encode()
    moments, unread = _parsed(cells.dictionary, clock)
    there = present(cells)
    if unread.any() and len(bad := np.flatnonzero(unread[np.where(there, to_numpy(cells.indices), 0)] & there)):
        cell = f"{rows.place(bad[0], column)}: can't read {shown(cells, bad[0])}"
        if not clock.formats and re.fullmatch(_DAY_NUMBER, str(cells[bad[0]].as_py()).strip()):
            raise InputError(
                f"{cell} as a date. It looks like a spreadsheet's number for a day, which no --date-format reads. "
                "Format the column as dates in the spreadsheet, and save it again."
            )
        raise _unreadable(cell, clock)
    return moments.take(cells.indices)


def are_times(cells: pa.Array, clock: Clock) -> Flags:
    """Whether `times` can read each of these cells, which are no timestamps."""
    if is_text(cells.type) or (clock.formats and pa.types.is_integer(cells.type)):
        return ~_parsed(cells.cast(TEXT), clock)[1]
    return np.zeros(len(cells), np.bool_)


def _parsed(cells: pa.Array, clock: Clock) -> tuple[pa.Array, Flags]:
    """The texts as timestamps, and which of them fit no format."""
    texts = without_nulls(trimmed(cells))
    if not clock.formats:
        with suppress(pa.ArrowInvalid):  # Arrow reads the usual form faster, but is slow to fail on a whole column
            texts[:10].cast(_TIME)
            return texts.cast(_TIME), np.zeros(len(texts), np.bool_)
    moments, unread = np.zeros(len(texts), np.int64), present(texts).copy()
    for pattern in map(pattern_of, clock.formats) if clock.formats else [YEAR_FIRST]:
        left = np.flatnonzero(unread)
        dates = parse_dates(texts.take(to_arrow(left)), pattern, need_offsets=clock.zone is not None)
        if clock.zone:
            at = dates.fits & dates.has_offset
            dates.moments[at] = _local(dates.moments[at] - dates.offsets[at], clock.zone)
        moments[left], unread[left] = dates.moments, ~dates.fits
    return to_arrow(moments, present(texts)).view(_TIME), unread


def _unreadable(cell: str, clock: Clock) -> InputError:
    expected = f"in the form {' or '.join(clock.formats)}" if clock.formats else "such as 2024-12-31"
    by_name = clock.zone and any("%Z" in form for form in clock.formats)
    return InputError(
        f"{cell} as a date {expected}. Give its form with --date-format, such as '%d.%m.%Y' for 31.12.2024 or "
        "'%m/%d/%y %H:%M' for 12/31/24 18:30, and repeat the flag if there are several. A year of four digits is %Y, "
        "and one of two is %y."
        + (" --timezone can convert from UTC or an offset, but not from a name such as CST." if by_name else "")
    )


# ----------------------------------------------------------------------------------------------------------------------
# The periods of a timestamp, such as `Time:month`. Each has labels that sort in the order of time.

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
