"""Dates as text, in the codes of `strptime`. Each code of a format counts, or else the format is refused.

Arrow's own `strptime` can't serve. It ignores weeks, takes 30 February for March and 10 for the year 10, and moves
a time with an offset to UTC. Here a format becomes a regular expression, and NumPy adds up the fields.
"""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import present
from huodist.model.arrays import Counts, Flags, to_numpy
from huodist.model.frozen import Frozen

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
