"""The model of chance: how often `bundles` finds what is not there, and how little it can find.

All parts but `nulls` take those shops of the benchmark `bundles` that know their customers and their times.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
import pyarrow as pa

import huodist
from benchmarks.bundles import as_taken, shop_files
from benchmarks.harness import Bench, command
from benchmarks.harness.shops import SHOPS
from benchmarks.harness.shuffling import shuffled
from huodist.database.items import ItemTable
from huodist.database.partition import Partition

_WEEK = 7 * 86_400_000_000  # microseconds
_MOST_PLANTED = 40  # baskets


def nulls(bench: Bench) -> None:
    """Made-up shops: in how many does `bundles` give a false bundle? The aim is 5% at most."""
    seeds = range(1 if bench.quick else bench.options["seeds"])

    def rows() -> Iterator[dict[str, Any]]:
        for label, shop in SHOPS.items():
            found = [[set(row["items"]) for row in huodist.bundles(shop.drawn(seed))] for seed in seeds]
            pair = set(shop.pair)
            false = sum(any(not pair or not items >= pair for items in each) for each in found)
            missed = sum(pair not in each for each in found) if pair else None
            yield {"shop": label, "seeds": len(seeds), "with a false bundle": false, "without the true one": missed}

    bench.table("Made-up shops", rows())


def shuffles(bench: Bench) -> None:
    """Real shops, with their items swapped within weeks or among each customer's baskets. The aim is no bundle."""
    seeds = range(1 if bench.quick else bench.options["copies"])

    def rows() -> Iterator[dict[str, Any]]:
        for label, data in _shops(bench):
            whole, real = data.whole(), len(huodist.bundles(data))
            # One basket can't be shuffled with itself, so those of customers who came once join the unknown ones.
            customers = whole.columns["customer"] + 1
            customers *= np.bincount(customers)[customers] > 1
            for how, strata in {"weeks": whole.columns["time"] // _WEEK, "customers": customers}.items():
                counts = [len(huodist.bundles(shuffled(data, seed, strata=strata))) for seed in seeds]
                yield {"data": label, "bundles": real, "shuffled within": how, "in each copy": str(counts)}

    bench.table("Shuffled shops", rows())


def halves(bench: Bench) -> None:
    """How many bundles of half of the customers hold among the others. The aim is nine in ten."""

    def rows() -> Iterator[dict[str, Any]]:
        for label, data in _shops(bench):
            whole, random = data.whole(), np.random.default_rng(0)
            customers, tosses = whole.columns["customer"], random.random((2, len(whole))) < 0.5
            first = np.where(customers < 0, tosses[0], tosses[1][customers])
            parts = [_with(data, whole.take(np.flatnonzero(half))) for half in (first, ~first)]
            checked = [
                row for own, other in (parts, parts[::-1]) for row in huodist.evaluate(other, huodist.bundles(own))
            ]
            lifted = sum((row["adjusted_lift"] or 0) >= 1.5 for row in checked)
            beating = sum(row["p_value"] is not None and row["p_value"] <= 0.05 for row in checked)
            yield {"data": label, "bundles": len(checked), "1.5 times chance": lifted, "significant again": beating}

    bench.table("Bundles on the other half", rows())


def planted(bench: Bench) -> None:
    """The fewest baskets with which a pair beats chance, if each of its new items is in 200 others on its own."""

    def rows() -> Iterator[dict[str, Any]]:
        for label, data in _shops(bench):
            least = [_least_planted(data, seed) for seed in range(1 if bench.quick else 3)]
            yield {"data": label, "transactions": len(data), "baskets, in each trial": str(least)}

    bench.table("The smallest planted pair", rows())


def _least_planted(data: huodist.Transactions, seed: int) -> int | None:
    """All the sizes are planted at once, each as a pair of its own. Larger baskets get more of the lone items."""
    whole, random, known = data.whole(), np.random.default_rng(seed), len(data.item_ids)
    counts = range(2, _MOST_PLANTED + 1)
    rows, items = [whole.per_entry(np.arange(len(whole)))], [whole.items]
    for at, count in enumerate(counts):
        together = random.choice(len(whole), count, replace=False)
        for item in (known + 2 * at, known + 2 * at + 1):
            rows.append(np.union1d(together, random.choice(rows[0], 200)))
            items.append(np.full(len(rows[-1]), item, np.int32))
    owners = np.concatenate(rows)
    codes = np.concatenate(items)[np.argsort(owners, kind="stable")]
    offsets = np.append(0, np.cumsum(np.bincount(owners, minlength=len(whole))))
    more = _with(data, replace(whole, offsets=offsets, items=codes, values=np.ones(len(codes))))
    more = replace(more, items=ItemTable(pa.array(np.arange(known + 2 * len(counts)))))
    found = huodist.evaluate(more, [[known + 2 * at, known + 2 * at + 1] for at in range(len(counts))])
    missed = [count for count, row in zip(counts, found, strict=True) if row["p_value"] > 0.05]
    return None if _MOST_PLANTED in missed else max(missed, default=1) + 1


def _with(data: huodist.Transactions, rows: Partition) -> huodist.Transactions:
    return replace(data, partitions=(rows,), scratch=None)


def _shops(bench: Bench) -> Iterator[tuple[str, huodist.Transactions]]:
    for label, path, reading in shop_files(bench):
        taken = as_taken(huodist.bundles(path, **reading), reading)
        if {"customer", "time"} <= taken.keys():
            yield label, huodist.read(path, **taken)


main = command(
    __name__,
    nulls,
    shuffles,
    halves,
    planted,
    options=[
        click.Option(["--seeds"], type=click.IntRange(1), default=100, show_default=True, help="Of each made-up shop."),
        click.Option(["--copies"], type=click.IntRange(1), default=3, show_default=True, help="Of each shuffle."),
    ],
)
