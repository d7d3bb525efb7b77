"""A read as users call it: where the options lack something or would misread, the error says what works."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from huodist.database.transactions import Transactions
from huodist.input.plan.advice import MissingColumns
from huodist.input.plan.options import Options
from huodist.input.planning import plan_reading
from huodist.input.reading import read_transactions
from huodist.input.sources import open_sources, reusable
from huodist.runtime.runner import Runner

_LOOKED_AT = 200  # transactions


def read_advised(given: Any, options: Options, runner: Runner) -> Transactions:
    given = reusable(given, options)
    if options.format == "baskets":
        _guess().refuse_table_as_baskets(given, options)
    with _advising(given, options):
        data = read_transactions(given, options, runner)
    by_default = {"transaction", "item"} - options.columns.keys()
    if by_default and "transaction" in data.origin.columns and not options.spread and _looks_misread(data):
        _guess().refuse_misleading_names(given, options)
    if doubt := data.origin.unnamed_values:
        advice = _guess().advice_on_values(doubt, given, options)
        return replace(data, origin=replace(data.origin, unnamed_values=advice))
    return data


def check_columns(given: Any, options: Options) -> None:
    """Raise what `read_advised` would about missing columns, from a sample alone."""
    with _advising(given, options):
        plan_reading(open_sources(given, options, threads=1)[0], options)


@contextmanager
def _advising(given: Any, options: Options) -> Iterator[None]:
    try:
        yield
    except MissingColumns as error:
        raise _guess().advised(error, given, options) from None


def _guess() -> ModuleType:
    return import_module("huodist.input.guess.completion")


def _looks_misread(data: Transactions) -> bool:
    """Whether the ids could be row numbers or kinds of transaction, or the items the numbers of the lines."""
    part = data.partitions[0].load()
    offsets = part.offsets[: _LOOKED_AT + 1]
    lengths = offsets[1:] - offsets[:-1]
    few = len(data) < 5 and data.origin.lines > 2 * len(data)
    return len(data) > 1 and (few or lengths.max() <= 1 or not part.items[offsets[:-1][lengths > 0]].any())
