"""Negative values, as each measure counts them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from huodist.database.items import PRODUCT
from huodist.database.levels import summed_again
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.about import LeftOut
from huodist.model.arrays import Flags
from huodist.model.options import check
from huodist.model.patterns import By
from huodist.model.spelling import flat_ids
from huodist.runtime.runner import Runner

Negative = Literal["drop", "zero"]

_PHASE = "signs"


def for_measure(data: Transactions, by: By, negative: Negative | None, runner: Runner) -> Transactions:
    """The transactions as this measure counts them. Whatever it leaves out is noted in the summary."""
    check("negative", negative)
    if by == "support":
        return data
    if data.origin.unnamed_values:
        raise InputError(data.origin.unnamed_values)
    if not data.signed or (by == "utility" and negative is None):
        return data
    if by == "occupancy":
        before, data = data, data.through(_PHASE, _without_credit_notes, runner)
        if count := len(before) - len(data):
            value = float(before.amounts.total - data.amounts.total) / data.unit
            data = data.noting(LeftOut("credit notes", count, value))
    return _without_negatives(data, negative, runner) if data.signed else data


def first_possible(
    data: Transactions, measures: Sequence[By], negative: Negative | None, runner: Runner
) -> tuple[Transactions, By]:
    """The first of these measures that can count the data, and the data as it counts them.

    If none can, the error of the last one is raised.
    """
    for by in measures[:-1]:
        with suppress(InputError):
            return for_measure(data, by, negative, runner), by
    return for_measure(data, measures[-1], negative, runner), measures[-1]


def _without_negatives(data: Transactions, negative: Negative | None, runner: Runner) -> Transactions:
    if negative is None:
        found = list(data.each(_PHASE, _mixed, runner))
        raise InputError(
            f"Transaction {next(first for count, first in found if count)!r} has both positive and negative "
            f"utilities ({sum(count for count, _ in found):,} in all do), so its items have no share of it. "
            "Mine --by utility, or take the utility from a sales column. Or add --negative drop to leave the "
            "negative items out, or --negative zero to keep them, worth 0."
        )
    reason = "negative items" if negative == "drop" else "negative values, counted as 0"
    count = data.total(_PHASE, partial(_negatives, data.items.heights == PRODUCT), runner)
    left_out = LeftOut(reason, count, float(data.amounts.negative) / data.unit)
    return summed_again(data.through(_PHASE, partial(_raised, negative), runner), runner).noting(left_out)


def _with_sign(partition: Partition, sign: np.ufunc) -> Flags:
    """Flag the transactions that have a negative value, for `np.less`, or a positive one, for `np.greater`."""
    found = partition.per_transaction(np.logical_or, sign(partition.values, 0))
    return found if partition.unlisted is None else found | sign(partition.unlisted, 0)


def _without_credit_notes(partition: Partition) -> Partition:
    credit = _with_sign(partition, np.less) & ~_with_sign(partition, np.greater)
    return partition.take(np.flatnonzero(~credit)) if credit.any() else partition


def _mixed(partition: Partition) -> tuple[int, Any]:
    """How many transactions have a negative value, and the id of the first."""
    rows = np.flatnonzero(_with_sign(partition, np.less))
    return len(rows), flat_ids(partition.ids.slice(rows[0], 1))[0].as_py() if len(rows) else None


def _negatives(is_product: Flags, partition: Partition) -> int:
    return int(np.count_nonzero(is_product[partition.items[partition.values < 0]]))


def _raised(negative: Negative, partition: Partition) -> Partition:
    if partition.unlisted is not None:
        partition = replace(partition, unlisted=np.maximum(partition.unlisted, 0))
    if negative == "drop":
        return partition.keep(partition.values >= 0)
    return replace(partition, values=np.maximum(partition.values, 0))
