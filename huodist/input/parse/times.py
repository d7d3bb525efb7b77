"""Dates and times from cells of any type, as timestamps without a zone: what a clock on the wall showed."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import TEXT, decoded, flags, present, shown, trimmed, without_nulls
from huodist.input.parse.date_formats import OFFSET, YEAR_FIRST, offset_of, parse_dates, pattern_of
from huodist.input.parse.rows import Rows
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text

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


def _from_text(rows: Rows, column: str, clock: Clock) -> pa.Array:
    cells = rows.columns[column].dictionary_encode()
    texts = without_nulls(trimmed(cells.dictionary))
    if not clock.formats:
        with suppress(pa.ArrowInvalid):  # Arrow reads the usual form faster, but is slow to fail on a whole column
            texts[:10].cast(_TIME)
            return texts.cast(_TIME).take(cells.indices)
    moments, unread = np.zeros(len(texts), np.int64), present(texts).copy()
    for pattern in map(pattern_of, clock.formats) if clock.formats else [YEAR_FIRST]:
        left = np.flatnonzero(unread)
        dates = parse_dates(texts.take(to_arrow(left)), pattern, need_offsets=clock.zone is not None)
        if clock.zone:
            at = dates.fits & dates.has_offset
            dates.moments[at] = _local(dates.moments[at] - dates.offsets[at], clock.zone)
        moments[left], unread[left] = dates.moments, ~dates.fits
    there = present(cells)
    if unread.any() and len(bad := np.flatnonzero(unread[np.where(there, to_numpy(cells.indices), 0)] & there)):
        raise _unreadable(f"{rows.place(bad[0], column)}: can't read {shown(cells, bad[0])}", clock)
    return to_arrow(moments, present(texts)).view(_TIME).take(cells.indices)


def _unreadable(cell: str, clock: Clock) -> InputError:
    expected = f"in the form {' or '.join(clock.formats)}" if clock.formats else "such as 2024-12-31"
    by_name = clock.zone and any("%Z" in form for form in clock.formats)
    return InputError(
        f"{cell} as a date {expected}. Give its form with --date-format, such as '%d.%m.%Y' for 31.12.2024 or "
        "'%m/%d/%y %H:%M' for 12/31/24 18:30, and repeat the flag if there are several. A year of four digits is %Y, "
        "and one of two is %y."
        + (" --timezone can convert from UTC or an offset, but not from a name such as CST." if by_name else "")
    )
