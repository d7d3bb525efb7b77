"""`bundles`: the miner of patterns, with options that it chooses once it sees the data."""

from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.lookup import as_texts, find_items
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.itemsets import thresholds
from huodist.itemsets.charges import charges
from huodist.itemsets.miner import PatternMiner
from huodist.model.arrays import Counts, to_arrow
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner
from huodist.search.request import Request

DEFAULTS: thresholds.Keywords = {
    "min_length": 2,
    "min_adjusted_lift": 1.5,  # in large data, even a trifling tie is significant
    "significance": 0.05,
    "max_overlap": 0.5,
    "max_repeats": 3,
    "top": 20,
}
_NOT_NARROWING = ("top", "by", "negative", "max_patterns", "max_overlap", "max_repeats")


class BundleMiner(PatternMiner):
    """The options that the user gives stand. `prepare` chooses the others, and puts them all in the request."""

    def __init__(self, details: bool = True, **options: Any) -> None:
        """From the keywords of `huodist.mine` that shape the rows. Bundles always have their details."""
        self._given = {name: value for name, value in options.items() if value is not None}
        self._given |= {name: as_texts(options.get(name)) for name in ("include", "exclude")}
        self.charges: list[str] = []  # the names of the items that it leaves out
        super().__init__(thresholds.at_any_support(DEFAULTS | self._given), details=True)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        counted = super().prepare(data, runner)
        with phase("thresholds"), watching(Watcher()):
            supports = counted.supports(runner)
            codes = charges(counted, self._unnamed(counted))
            options = thresholds.chosen(self._without(codes, counted, DEFAULTS | self._given), counted, runner)
        # A charge that is too rare to be in a bundle would only lengthen the command.
        codes = codes[supports[codes] >= thresholds.lowest_support(options, counted)]
        self.charges = _texts(data.item_ids if data.names is None else data.names, codes)
        self.request = Request.of(**self._without(codes, counted, options))
        return super().prepare(data, runner)

    def hint(self, scope: Scope, runner: Runner) -> str:
        data = scope.data
        if not len(data):
            return super().hint(scope, runner)
        if data.origin.in_focus in (0, 1):
            return f"A bundle needs two items, and --focus leaves {data.origin.in_focus}. Widen it."
        if any(value for name, value in self._given.items() if name not in _NOT_NARROWING):
            return f"No bundle beats chance and fits your options. {super().hint(scope, runner)}"
        support, customers = self.request.question(scope).min_support, self.request.filters.get("min_customers", 0)
        shared = f"{max(support, customers):,} transactions" + (f" of {customers:,} customers" if customers else "")
        broader = "" if "level" in data.origin.columns else " Categories may go together: try --level COLUMN."
        return (
            f"No bundle beats chance: no products that share at least {shared} are together clearly more often "
            f"than in other baskets of their size.{broader}"
        )

    def _unnamed(self, data: Transactions) -> Counts:
        """The items that the user has neither included nor excluded."""
        flags = ("include", "exclude")
        named = [code for flag in flags for code in find_items(f"--{flag}", self._given[flag], data, namesakes=True)]
        return np.delete(np.arange(len(data.item_ids)), named)

    def _without(self, codes: Counts, data: Transactions, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"exclude": (*self._given["exclude"], *_texts(data.item_ids, codes))}


def _texts(labels: pa.Array, codes: Counts) -> list[str]:
    return labels.take(to_arrow(codes)).cast(pa.string()).to_pylist()
