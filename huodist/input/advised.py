"""Reading with advice. If the options lack something or would misread the input, the error says which ones work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.input.impostors import first_of, refuse_impostors
from huodist.input.plan.missing import MissingColumns
from huodist.input.plan.options import Options
from huodist.input.planning import plan_reading
from huodist.input.reading import read_transactions
from huodist.input.sources import open_sources, reusable
from huodist.model.origin import Origin
from huodist.runtime.runner import Runner


def read_advised(given: Any, options: Options, runner: Runner) -> Transactions:
    options = replace(options, scratch=runner.scratch)
    given = reusable(given, options)
    if options.format == "baskets":
        from huodist.input.guess.completion import refuse_table_as_baskets

        refuse_table_as_baskets(given, options)
    with _advising(given, options):
        data = read_transactions(given, options, runner)
    refuse_impostors(data, first := first_of(data), options)
    by_name = not options.spread and "transaction" in data.origin.columns and not _names_all(options, data.origin)
    if by_name and _looks_misread(first):
        from huodist.input.guess.completion import refuse_misleading_names

        refuse_misleading_names(given, options)
    if doubt := data.origin.unnamed_values:
        from huodist.input.guess.completion import advice_on_values

        doubt = advice_on_values(doubt, given, options)
    origin = replace(data.origin, unnamed_values=doubt, one_item_each=_has_one_item_each(data, runner))
    return replace(data, origin=origin)


def _names_all(options: Options, origin: Origin) -> bool:
    """Whether the user named each main column that was used, so that none was taken for its default name."""
    return {"transaction", "item", "utility", "price"} & origin.columns.keys() <= options.columns.keys()


def check_columns(given: Any, options: Options) -> None:
    """Raise what `read_advised` would about missing columns, from a sample alone."""
    with _advising(given, options):
        plan_reading(open_sources(given, options, threads=1)[0], options)


@contextmanager
def _advising(given: Any, options: Options) -> Iterator[None]:
    try:
        yield
    except MissingColumns as error:
        from huodist.input.guess.completion import advised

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
    return 1 < data.entries <= len(data) and data.total("read", _longest, runner, max) == 1


def _longest(part: Partition) -> int:
    return int(part.lengths.max(initial=0))
