"""Segments that are periods: their places in the calendar, and `--window`."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.group.labelling import Renumbering
from huodist.input.parse.periods import PERIODS, Period, period_of
from huodist.model.arrays import Counts
from huodist.model.kinds import is_text
from huodist.runtime.runner import Runner

_EPOCH = date(1970, 1, 1)


def period_of_segments(data: Transactions) -> Period | None:
    """The kind of period that the segments are, if they follow one another in time.

    A column of dates counts too, and so does one that has labels such as `2017-03` already.
    """
    if (ids := data.segment_ids) is None:
        return None
    if period := period_of(data.origin.columns.get("per", "")):
        return None if period.recurs else period
    if pa.types.is_date(ids.type):
        return PERIODS["date"]
    labels = ids.to_pylist() if is_text(ids.type) else []
    return next((period for period in PERIODS.values() if labels and _are_labels(labels, period)), None)


def _are_labels(labels: list[str], period: Period) -> bool:
    if period.name not in ("date", "week", "month", "quarter"):  # 2017 could be a store
        return False
    try:
        return all(re.fullmatch(period.form, label) and len(label) <= 10 and period.bounds(label) for label in labels)
    except (ValueError, TypeError):  # such as 2017-02-31
        return False


def in_windows(data: Transactions, length: int, runner: Runner) -> Transactions:
    """The same transactions, where each segment is its period and the `length - 1` before it.

    A period with no transaction counts towards the length, and is a segment too if its window holds any.
    """
    if (before := data.origin.chosen.get("window", length)) != length:
        raise InputError(f"These transactions were read with window={before}. Read them without, to try another.")
    if data.windows is not None or not len(data):
        return data
    if not (period := period_of_segments(data)) or (ids := data.segment_ids) is None:
        raise InputError(
            "--window joins periods that follow one another, so it needs --per with the date, week, month, "
            "quarter or year of a timestamp, as in --per Time:week."
        )
    filled = np.array([_number(period, label) for label in ids.to_pylist()])
    reach = np.minimum(np.diff(filled, append=filled[-1] + 1), length)
    numbers = np.concatenate([np.arange(first, first + count) for first, count in zip(filled, reach, strict=True)])
    if len(numbers) > len(filled):
        data = data.through("segments", Renumbering(None, numbers.searchsorted(filled).astype(np.int32)), runner)
        data = data.with_ids("per", _labels(period, numbers).cast(ids.type))
    origin = replace(data.origin, chosen=data.origin.chosen | {"window": length})
    return replace(data, windows=numbers.searchsorted(numbers - length, side="right"), origin=origin)


def _number(period: Period, label: object) -> int:
    """Neighbouring periods have neighbouring numbers. The first day of the year 1 was a Monday."""
    first = period.bounds(label)[0]
    if period.days:
        return (first.toordinal() - 1) // period.days
    return (12 * (first.year - _EPOCH.year) + first.month - 1) // period.months


def _labels(period: Period, numbers: Counts) -> pa.Array:
    if period.days:
        return period.labels((numbers * period.days + 1 - _EPOCH.toordinal()).astype("M8[D]").astype("M8[us]"))
    return period.labels((numbers * period.months).astype("M8[M]").astype("M8[us]"))
