"""What the public functions take as their transactions, and the advice in the error if they can't be read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.levels import across_narrowest
from huodist.database.partition import Partition
from huodist.database.transactions import PartWork, Transactions, UnevenParts
from huodist.errors import InputError
from huodist.input.cells.times import PERIODS, Period, period_of
from huodist.input.columns import MissingColumns, folded
from huodist.input.grouping.assembly import Renumbering
from huodist.input.options import Options, Use
from huodist.input.readers.choice import open_sources, reusable
from huodist.input.reading import first_of, plan_reading, read_transactions, refuse_non_items
from huodist.model.about import Origin
from huodist.model.arrays import Counts, is_text
from huodist.model.frozen import Frozen
from huodist.model.options import check
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Segments that are periods: their places in the calendar, and `--window`.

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
    """The period's number in the calendar, so that neighbours differ by 1. The first day of the year 1 was a Monday."""
    first = period.bounds(label)[0]
    if period.days:
        return (first.toordinal() - 1) // period.days
    return (12 * (first.year - _EPOCH.year) + first.month - 1) // period.months


def _labels(period: Period, numbers: Counts) -> pa.Array:
    if period.days:
        return period.labels((numbers * period.days + 1 - _EPOCH.toordinal()).astype("M8[D]").astype("M8[us]"))
    return period.labels((numbers * period.months).astype("M8[M]").astype("M8[us]"))


# ----------------------------------------------------------------------------------------------------------------------
# Reading with advice. If the options lack something or would misread the input, the error says which ones work.


def read_advised(given: Any, options: Options, runner: Runner, work: PartWork | None = None) -> Transactions:
    options = replace(options, scratch=runner.scratch)
    given = reusable(given, options)
    if options.format == "baskets":
        from huodist.input.guess.readings import refuse_table_as_baskets

        refuse_table_as_baskets(given, options)
    with _advising(given, options):
        try:
            data = read_transactions(given, options, runner, work)
        except UnevenParts:
            data = None
        if data is None:  # not in the handler, whose exception keeps the parts' values in memory
            data = replace(read_transactions(given, options, runner), uneven=True)
    refuse_non_items(data, first := first_of(data), options)
    by_name = not options.spread and "transaction" in data.origin.columns and not _names_all(options, data.origin)
    if by_name and _looks_misread(first):
        from huodist.input.guess.readings import refuse_misleading_names

        refuse_misleading_names(given, options, data.origin.columns)
    if doubt := data.origin.unnamed_values:
        from huodist.input.guess.readings import advice_on_values

        doubt = advice_on_values(doubt, given, options)
    origin = replace(data.origin, unnamed_values=doubt, one_item_each=_has_one_item_each(data, runner))
    return replace(data, origin=origin)


def _names_all(options: Options, origin: Origin) -> bool:
    """Whether the user named each main column that was used, so that none was taken for its default name."""
    return {"transaction", "item", "utility", "price"} & origin.columns.keys() <= options.columns.keys()


def check_columns(given: Any, options: Options) -> None:
    """Raise the error for missing columns that `read_advised` would, from a sample alone."""
    with _advising(given, options):
        plan_reading(open_sources(given, options, threads=1)[0], options)


@contextmanager
def _advising(given: Any, options: Options) -> Iterator[None]:
    try:
        yield
    except MissingColumns as error:
        from huodist.input.guess.readings import advised

        raise advised(error, given, options) from None


def _looks_misread(first: Partition) -> bool:
    """Whether the first transactions are odd enough for a closer look at the input.

    Their ids could be row numbers or kinds of transaction, their items could count the lines, or their
    values could be totals.
    """
    starts, lengths = first.offsets[:-1], first.lengths
    if len(first) < 5 or lengths.max() <= 1:
        return len(first) > 1
    several = starts[lengths > 1]
    values = first.values[several]
    totals = (values == first.values[several + 1]).all() and len(set(values.tolist())) >= 5
    counting = first.items[first.offsets[1:][lengths > 1] - 1] < lengths[lengths > 1]  # the codes are 0, 1, 2
    return bool(totals or counting.mean() >= 0.9)


def _has_one_item_each(data: Transactions, runner: Runner) -> bool:
    return 1 < data.entries <= len(data) * data.items.depth and data.total("read", _longest, runner, max) == 1


def _longest(part: Partition) -> int:
    return int(part.sizes.max(initial=0))


# ----------------------------------------------------------------------------------------------------------------------
# What the public functions take as their transactions.


class CommandLine(Frozen):
    """What a command passes as its transactions, so that advice on reading them comes as a command too."""

    paths: tuple[str, ...]
    words: tuple[str, ...]  # the command as it was typed, without the flags that name columns
    shows_rows: bool = True  # whether the command shows rows in a terminal, with all their measures


class Input(Frozen):
    """What a run is to read, and the options to read it with."""

    inputs: Any  # anything that `huodist.read` takes, or transactions that are read already
    options: Options
    shows_rows: bool = True  # see `CommandLine`. In Python, any result can be shown.

    @staticmethod
    def of(given: Any, **reading: Any) -> "Input":
        """Make the input from the first argument of a public function, and the keywords of `huodist.read`."""
        if isinstance(given, CommandLine):
            return Input(given.paths, Options.of(given.words, **reading), given.shows_rows)
        if not isinstance(given, Transactions):
            return Input(given, Options.of(**reading))
        per, window = reading.pop("per", None), reading.pop("window", None)
        across, chosen = check("across", reading.pop("across", None)) or (), given.origin.chosen
        if across and [*across] != chosen.get("across", chosen.get("hierarchy", [])[:1]):
            raise InputError("These transactions are read already. Give across= to `read`.")
        options = Options.of(**reading)
        if late := [*options.columns, *options.chosen]:
            raise InputError(f"These transactions are read already. Give {min(late)}= to `read`.")
        if per is not None and folded(str(per)) != folded(given.origin.columns.get("per", "")):
            raise InputError(f"These transactions were read without the segments of {per}. Give per={per!r} to `read`.")
        return Input(given, Options(window=check("window", window), across=across))

    @property
    def is_read(self) -> bool:
        return isinstance(self.inputs, Transactions)

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that are known to be read before the reading starts: those on a command line."""
        return (*self.inputs, *(join.table for join in self.options.joins)) if self.options.command else ()

    def for_use(self, use: Use) -> "Input":
        return replace(self, options=replace(self.options, use=use))

    def read(self, runner: Runner, work: PartWork | None = None) -> Transactions:
        data = self.inputs if self.is_read else read_advised(self.inputs, self.options, runner, work)
        if self.options.across and "across" not in data.origin.chosen and len(data.items):
            data = across_narrowest(data, *self.options.across)
        return in_windows(data, self.options.window, runner) if self.options.window else data
