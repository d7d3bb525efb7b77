"""Each miner as a call to time on one thread, with its data already in the form that it takes."""

import pickle
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

import huodist
from benchmarks import baselines
from benchmarks.harness.bench import Bench
from benchmarks.harness.data import Data
from benchmarks.harness.tables import AtLeast
from benchmarks.harness.timing import Run, Summary, run_isolated
from huodist import Transactions

Call = Callable[[], Any]
Miner = Callable[[Transactions], Call]


def race(bench: Bench, data: Data, miner: Miner, summary: Summary | None = None) -> Run | None:
    """The miner's run in a process of its own, or None if it passes the cap."""
    return run_isolated(partial(_prepare, miner, data.pickled), bench.cap, bench.repeats, summary)


def race_baseline(bench: Bench, data: Data, algorithm: Callable[..., Any], *thresholds: float) -> Run | None:
    """The run's value is the number of patterns and their digest."""
    baselines.build()
    return race(bench, data, partial(_baseline, algorithm, thresholds), attrgetter("count", "digest"))


def seconds(bench: Bench, run: Run | None) -> float | AtLeast:
    return run.seconds if run else AtLeast(bench.cap)


def compared(bench: Bench, ours: Run | None, **rivals: Run | None) -> dict[str, Any]:
    """Columns of everyone's seconds, and of how many times faster huodist is than each rival."""
    columns: dict[str, Any] = {f"{name} s": seconds(bench, run) for name, run in {"huodist": ours, **rivals}.items()}
    for name, run in rivals.items():
        columns[f"× {name}"] = ours and (run.seconds / ours.seconds if run else AtLeast(bench.cap / ours.seconds))
    return columns


def require_agreement(data: Data, **values: Any) -> None:
    if len(set(values.values())) > 1:
        raise huodist.RunError(f"The miners disagree on {data.label}: {values}.")


def fingerprint(transactions: Transactions, **options: Any) -> tuple[int, int]:
    """The number and the digest of huodist's patterns, as a baseline gives them."""
    result = huodist.mine(transactions, **options)
    keys, digest = baselines.item_keys(len(transactions.item_ids)), 0
    for batch in filter(len, result.batches()):
        codes = pc.index_in(batch["items"].flatten(), transactions.item_ids).to_numpy()
        offsets = batch["items"].offsets.to_numpy()
        products = np.multiply.reduceat(keys[codes], offsets[:-1] - offsets[0])
        digest += int(products @ batch["support"].to_numpy().astype(np.uint64))
    return len(result), digest % 2**64


def counting(transactions: Transactions, **options: Any) -> Call:
    return partial(huodist.count, transactions, threads=1, **options)


def listing(function: Callable[..., huodist.Result], transactions: Transactions, **options: Any) -> Call:
    return lambda: function(transactions, threads=1, **options).to_arrow()


def pyfim(transactions: Transactions, algorithm: str, min_support: int, report: str) -> Call:
    """The report "a" lists the itemsets, and "#" counts them by size and support."""
    miner = getattr(import_module("fim"), algorithm)
    return partial(miner, baskets(transactions, transactions.whole().items), supp=-min_support, report=report)


def baskets(transactions: Transactions, entries: np.ndarray) -> list[list[int]]:
    """A list for each transaction, of an array that is in step with the entries."""
    flat, offsets = entries.tolist(), transactions.whole().offsets.tolist()
    return [flat[start:end] for start, end in pairwise(offsets)]


def _baseline(algorithm: Callable[..., Any], thresholds: tuple, transactions: Transactions) -> Call:
    baselines.load()
    return partial(algorithm, transactions, *thresholds)


def _prepare(miner: Miner, pickled: Path) -> Call:
    with pickled.open("rb") as file:
        return miner(pickle.load(file))
