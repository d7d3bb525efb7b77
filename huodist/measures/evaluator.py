"""Every measure of given patterns: what `evaluate`, `--details` and the filters after a search share."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from huodist._kernels.measure.measures import LARGEST, MEASURES, Walk
from huodist.database.scope import Scope, utility_scale
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.index import Index
from huodist.model.arrays import Counts, Flags, Floats, to_arrow
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner, Stop

DETAILS = ("occupancy", "utility", "lift", "customers")
EXPLAINED = (*DETAILS, "largest_transaction", "largest_customer")  # for the rows that a person sees

_VALUED = {"occupancy", "utility", "largest_transaction"}
_PERSONAL = {"customers", "largest_customer"}
_LARGEST = {"largest_transaction", "largest_customer"}

_TASKS_PER_CORE = 4
_LEAST_WORK = 200_000  # in a task, in rows of its tables
_PIECES = 8  # that the patterns with one first item can be cut into, by their second

_scales: WeakKeyDictionary[Transactions, float] = WeakKeyDictionary()  # or each segment would scan all


class Evaluator:
    """Measures patterns in a scope's transactions. It can be pickled, and threads can share it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._index: Index | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Scope]]:
        return Evaluator, (self._scope,)

    def measure(self, patterns: Patterns, columns: Sequence[str], threads: Runner) -> dict[str, pa.Array]:
        """Those of the columns that the data can give, in step with the patterns.

        They are `support`, `occupancy`, `utility`, `lift`, `customers`, and the parts of a pattern's
        utility that come from its `largest_transaction` and its `largest_customer`.
        """
        data = self._scope.transactions
        valued = not data.origin.unnamed_values
        missing = (set() if valued else _VALUED) | (_PERSONAL if data.customers is None else set())
        columns = [name for name in columns if name not in missing]
        found, largest = self._walk(patterns, columns, threads)
        makers = {
            "support": lambda: found["support"],
            "occupancy": lambda: found["occupancy"],
            "utility": lambda: found["utility"] / (_scale_of(data) * data.unit),
            "lift": lambda: self._lift(found),
            "customers": lambda: found["customers"],
            "largest_transaction": lambda: largest["transaction"],
            "largest_customer": lambda: largest["customer"],
        }
        return {name: _with_nulls(makers[name]()) for name in columns}

    def passing(
        self, patterns: Patterns, min_lift: Fraction | None, min_customers: int | None, threads: Runner
    ) -> Counts:
        """The ascending rows that reach both. A single item has no lift, and so reaches none."""
        columns = ["lift"] * (min_lift is not None) + ["customers"] * (min_customers is not None)
        found, _ = self._walk(patterns, columns, threads)
        passes = np.ones(len(found), np.bool_)
        if min_lift is not None:
            passes &= self._reaches(found, min_lift)
        if min_customers is not None:
            passes &= found["customers"] >= min_customers
        return np.flatnonzero(passes)

    def _lift(self, found: np.ndarray) -> Floats:
        expected = np.where(found["expected"] > 0, found["expected"], np.nan)
        return found["support"] * len(self._scope.chosen) / expected

    def _reaches(self, found: np.ndarray, least: Fraction) -> Flags:
        lift = self._lift(found)
        reaches = lift >= float(least)
        close = np.flatnonzero(np.abs(lift - float(least)) <= 1e-12 * float(least))
        support, expected = (found[name][close].astype(object) for name in ("support", "expected"))
        reaches[close] = support * (len(self._scope.chosen) * least.denominator) >= expected * least.numerator
        return reaches

    def _walk(self, patterns: Patterns, columns: Collection[str], threads: Runner) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's `MEASURES` and `LARGEST`, of which only what the columns need is right."""
        lengths = patterns.lengths
        found = np.zeros(len(lengths), MEASURES)
        largest = np.zeros(len(lengths) if _LARGEST & {*columns} else 0, LARGEST)
        if not len(lengths):
            return found, largest
        with self._lock:
            index = self._index = self._index or Index(self._scope)
        valued = not self._scope.transactions.origin.unnamed_values
        needs = {"weights": (_VALUED | _LARGEST) if valued else (), "lift": {"lift"}, "customers": _PERSONAL}
        wanted = {work for work, names in needs.items() if any(name in columns for name in names)}
        tree = _Tree(index, patterns, "lift" in wanted, threads)
        scale = _scale_of(self._scope.transactions) if "weights" in wanted else 1.0
        tree.walk(np.arange(len(lengths)), 0, wanted, scale, found, largest)
        if "lift" in wanted:
            found["expected"] = np.maximum(found["expected"], tree.first_expected(found["expected"]))
        return found, largest


class _Tree:
    """Patterns as labels, and the tasks that walk their prefixes."""

    def __init__(self, index: Index, patterns: Patterns, with_rests: bool, threads: Runner) -> None:
        self._index, self._threads, self._offsets = index, threads, patterns.offsets
        self._lengths, self._labels = patterns.lengths, index.labels_of(patterns, threads)
        self._heads = [self._label_at(place) for place in range(2 + with_rests)]
        leading = np.zeros(len(index.items), np.bool_)
        leading[self._heads[0]] = True
        if with_rests:
            leading[self._heads[1][self._lengths > 2]] = True
        self._starts, self._lists = index.lists(leading)

    def walk(
        self, rows: Counts, skip: int, wanted: Collection[str], scale: float, found: np.ndarray, largest: np.ndarray
    ) -> None:
        """Measure these patterns, without the first `skip` labels of each."""

        def run(_: None, groups: list[tuple[int, Counts]], stop: Stop) -> None:
            walk = Walk(self._index, self._offsets, self._labels, skip, wanted, scale, found, largest, stop)
            for label, group in groups:
                if not stop[0]:
                    walk.group(group, self._lists[self._starts[label] : self._starts[label + 1]])

        if len(rows):
            self._threads.unfold("measure", run, None, self._tasks(rows, skip), lambda *_: ())

    def first_expected(self, known: Counts) -> Counts:
        """The first item's support times that of the rest, where this could be above what is known.

        A walk sees only the transactions of the first item, so the rests need a walk of their own.
        """
        first, second = self._index.supports[self._heads[0]], self._index.supports[self._heads[1]]
        rests = np.zeros(len(known), MEASURES)
        rows = np.flatnonzero((self._lengths > 2) & (first * second > known))
        self.walk(rows, 1, (), 1.0, rests, np.empty(0, LARGEST))
        return first * np.where(self._lengths == 2, second, rests["support"])

    def _tasks(self, rows: Counts, skip: int) -> list[list[tuple[int, Counts]]]:
        """Groups of patterns with one first label, in tasks of about equal work."""
        keys = self._heads[skip][rows].astype(np.int64) * _PIECES + self._heads[skip + 1][rows] % _PIECES
        rows = rows[np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")]
        sizes = np.bincount(keys)
        pieces = np.flatnonzero(sizes)
        labels, ends = pieces // _PIECES, np.cumsum(sizes[pieces])
        opens = np.diff(labels, prepend=-1) > 0
        supports = self._index.supports[labels]
        work = np.cumsum(supports * opens + sizes[pieces] * (4 + supports / 256))
        count = 1 if self._threads.cores == 1 else _TASKS_PER_CORE * self._threads.cores
        owners = work // max(work[-1] / count, _LEAST_WORK) * (count > 1)
        cuts = np.flatnonzero(opens | (np.diff(owners, prepend=-1) > 0))
        tasks: dict[float, list[tuple[int, Counts]]] = {}
        for cut, bounds in zip(cuts, pairwise([*(ends - sizes[pieces])[cuts], len(rows)]), strict=True):
            tasks.setdefault(owners[cut], []).append((labels[cut], rows[slice(*bounds)]))
        return list(tasks.values())

    def _label_at(self, place: int) -> np.ndarray:
        """Each pattern's label at this place, or its last."""
        places = self._lengths - 1
        np.minimum(places, place, out=places)
        places += self._offsets[:-1]
        return self._labels[places]


def _scale_of(data: Transactions) -> float:
    if data not in _scales:
        try:
            _scales[data] = utility_scale(data)
        except InputError:  # too large for exact sums, which only a search by utility must have
            _scales[data] = utility_scale(replace(data, decimals=None))
    return _scales[data]


def _with_nulls(values: np.ndarray) -> pa.Array:
    known = values == values
    return to_arrow(values, None if known.all() else known)
