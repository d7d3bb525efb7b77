"""From the frequent itemsets to their rules, as tasks on threads or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, count, pairwise
from typing import TypeVar

import numpy as np

from huodist._kernels.analyses import lattice as kernel
from huodist._kernels.analyses.rules import Deriver, sides
from huodist._kernels.common.blocks import Blocks
from huodist.analyses.rules.request import RuleQuestion
from huodist.database.segments import Scope
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator, Filters, of_sides
from huodist.model.arrays import Codes, Counts, Floats, Runs, offsets_of, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.patterns import MOST_PATTERNS, Patterns, Question
from huodist.runtime.memory import memory_room, require_memory
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.gather import Accumulator, all_patterns, bands
from huodist.search.tasks import Rank, Search, too_many


@dataclass(eq=False)
class Lattice:
    """Frequent itemsets with all their subsets, in a hash table that gives any subset's support in one lookup.

    Row 0 is the empty itemset. `kernels/analyses/lattice.pxd` explains the keys.
    """

    itemsets: Patterns
    item_keys: np.ndarray
    slots: np.ndarray
    keys: np.ndarray  # by row

    @staticmethod
    def of(blocks: Sequence[Patterns], scope: Scope) -> "Lattice":
        """Build the lattice. No itemset may be in the blocks twice, and every subset of an itemset must be there."""
        everything = np.array([len(scope.data)])
        empty = Patterns(np.zeros(2, np.int64), np.empty(0, np.int32), everything, np.zeros(1))
        itemsets = Patterns.join([empty, *blocks])
        for seed in count():
            item_keys = np.random.PCG64(seed).random_raw(len(scope.data.item_ids) + 1)
            slots = np.zeros(2 << len(itemsets).bit_length(), kernel.SLOT)
            lattice = Lattice(itemsets, item_keys, slots, kernel.keys(item_keys, itemsets.offsets, itemsets.items))
            if kernel.fill(lattice.arrays):
                break
        return lattice

    @property
    def arrays(self) -> kernel.Itemsets:
        """The lattice in the form that the kernels take."""
        itemsets = self.itemsets
        return kernel.Itemsets(
            itemsets.offsets, itemsets.items, itemsets.support, self.keys, self.item_keys, self.slots
        )

    @property
    def nbytes(self) -> int:
        return self.itemsets.nbytes + self.item_keys.nbytes + self.slots.nbytes + self.keys.nbytes

    @property
    def transactions(self) -> int:
        return int(self.itemsets.support[0])

    def flags(self, items: Iterable[int]) -> np.ndarray:
        """An array by item code, with 1 for these items and 0 for the others."""
        flags = np.zeros(len(self.item_keys), np.uint8)
        flags[list(items)] = 1
        return flags

    def rows_of(self, *parts: Runs) -> Codes:
        """The row of each itemset, or -1. An itemset has one run of items in each part."""
        return kernel.rows(self.arrays, np.bitwise_xor.reduce([kernel.keys(self.item_keys, *part) for part in parts]))

    def holding_any(self, items: Iterable[int]) -> np.ndarray:
        """Flag the rows whose itemset has at least one of these items."""
        return np.diff(offsets_of(self.flags(items)[self.itemsets.items])[self.itemsets.offsets]) > 0

    def supersets(self) -> Runs:
        """For each row, the rows of its supersets with one more item, the most frequent first."""
        order = np.argsort(-self.itemsets.support)
        return kernel.invert(self.itemsets.offsets, kernel.subsets(self.arrays), order, len(order))


# ----------------------------------------------------------------------------------------------------------------------
# Searching for the frequent itemsets that rules come from.

_BYTES_PER_ITEMSET = 400  # with its slots, its links and the copies on the way, at a dozen items
_MOST_ROWS = 2**31 - 2


def lattices(
    scope: Scope,
    question: Question,
    most: int | None,
    fix: str,
    runner: Runner,
    first_band: int | None = None,
    filters: Filters | None = None,
) -> Iterator[tuple[Lattice, Counts]]:
    """Yield a lattice, and those of its rows that answer the question and are long enough to have a rule.

    With `first_band`, there is a series of growing lattices, each with its new rows. Their itemsets
    come by descending support and then ascending length, so none comes before a subset of its own.
    `most` raises the limit on the number of itemsets, and `fix` is the advice in the error for passing it. A subset
    must pass the `filters` if its superset does, so that the lattice stays whole.
    """
    limit = min(max(most or 0, MOST_PATTERNS), runner.local.memory // _BYTES_PER_ITEMSET, _MOST_ROWS)
    wanted = limit >> len(question.include)  # the rest of the lattice is their subsets
    blocks: list[Patterns] = []
    evaluator = Evaluator(scope)
    try:
        for band in _search(scope, replace(question, min_length=1), wanted, first_band, runner):
            band = filters.applied(evaluator, band, runner) if filters else band
            blocks += [*_subsets_without(question.include, band, evaluator, runner), band]
            lattice = Lattice.of(blocks, scope)
            rows = np.flatnonzero(band.lengths >= max(2, question.min_length))
            yield lattice, rows + len(lattice.itemsets) - len(band)
    except TooManyPatterns:
        raise TooManyPatterns(
            f"At a support of {question.min_support:,} there are more than {limit:,} frequent itemsets, "
            f"and rules need them all in memory. {fix}"
        ) from None


def _search(scope: Scope, question: Question, limit: int, first_band: int | None, runner: Runner) -> Iterator[Patterns]:
    search = Search.of(scope, question, runner)
    if first_band is None:
        yield all_patterns(replace(search, limit=limit), runner)
    else:
        found = 0
        for band in bands(search, first_band, runner):
            if (found := found + len(band)) > limit:
                raise too_many(limit)
            yield band


def _subsets_without(
    included: tuple[int, ...], itemsets: Patterns, evaluator: Evaluator, runner: Runner
) -> list[Patterns]:
    """The subsets that lack some of the included items.

    The search leaves them out, so their supports are counted here.
    """
    if not included or not len(itemsets):
        return []
    blocks = []
    for size in range(1, len(included) + 1):
        for dropped in combinations(included, size):
            items = itemsets.items[~np.isin(itemsets.items, dropped)]
            lengths = itemsets.lengths[itemsets.lengths > size] - size
            unknown = np.zeros(len(lengths), np.int64)
            blocks.append(Patterns(offsets_of(lengths), items, unknown, np.zeros(len(lengths))))
    subsets = Patterns.join(blocks)
    support = evaluator.measure(subsets, ["support"], runner)["support"]
    return [replace(subsets, support=to_numpy(support))]


class AgainstChance(Frozen, eq=False):
    """Measures rules against chance, and filters them by it.

    The rules are encoded as in `kernels/analyses/rules.pyx`. The evaluator carries the transactions.
    """

    evaluator: Evaluator
    filters: Filters

    def measure(self, rules: Patterns, runner: Runner) -> dict[str, Floats]:
        return of_sides(self.evaluator, *sides(rules.offsets, rules.items), rules.support, runner)

    def passing(self, rules: Patterns, runner: Runner) -> Patterns:
        columns = of_sides(self.evaluator, *sides(rules.offsets, rules.items), rules.support, runner, self.filters)
        return rules.take(np.flatnonzero(self.filters.passing_in(columns)))


# ----------------------------------------------------------------------------------------------------------------------
# Deriving the rules of a lattice, as tasks on threads or on a cluster.

Value = TypeVar("Value")

NO_LIMIT = 2**62

_LONGEST_RULE = 33
_LEAST_WORK = 1 << 16  # possible rules in a task
_TASKS_PER_CORE = 8
_COPIES = 3  # of the rules that exist at once, while they are joined and sorted
_NARROW = (
    "Raise --min-confidence or --min-support, or narrow the rules with --top, --representative, "
    "--max-consequent 1, --consequent or --min-lift. You can also write them in parts with -o FOLDER/, "
    "or only --count them."
)


class Derivation(Frozen, eq=False):
    """What the tasks that derive rules share. A task is a slice of `rows`."""

    lattice: Lattice
    rows: Counts  # the itemsets whose rules are wanted
    question: RuleQuestion
    supersets: Runs | None
    chance: AgainstChance | None = None  # set only if the rules are filtered against chance

    @staticmethod
    def of(lattice: Lattice, rows: Counts, question: RuleQuestion, chance: AgainstChance | None = None) -> "Derivation":
        return Derivation(lattice, rows, question, lattice.supersets() if question.representative else None, chance)

    def possible_rules(self) -> np.ndarray:
        """For each wanted itemset, an upper bound on the number of its rules."""
        lengths = self.lattice.itemsets.lengths[self.rows].astype(np.float64)
        return np.minimum(2**lengths, lengths ** min(self.question.max_consequent, _LONGEST_RULE))

    def best_to_come(self) -> float:
        """The score at which a rule outranks the rules of all the itemsets that later bands would add.

        Those itemsets are rarer than the lattice's, or as rare and longer.
        """
        rarest = int(self.lattice.itemsets.support.min())
        bounds = {"confidence": 1, "support": 0, "leverage": rarest / max(self.lattice.transactions, 1)}
        return bounds.get(self.question.by, np.inf)

    def derive(self, task: slice, sink: Callable[[Patterns], Rank | None], stop: Stop) -> None:
        """Pass the task's rules to the sink in blocks. The sink can return a rank that later rules must reach."""
        last = np.zeros(3)

        def deliver(*arrays: np.ndarray) -> None:
            if not stop[0]:
                rules = Patterns(*arrays)
                last[:] = sink(self.chance.passing(rules, Threads(1)) if self.chance else rules) or 0

        blocks = Blocks(deliver, _LONGEST_RULE)
        self.deriver(blocks, last, NO_LIMIT, stop).run(self.rows[task])
        blocks.flush()

    def deriver(self, blocks: Blocks | None, last: np.ndarray, limit: int, stop: Stop) -> Deriver:
        question = self.question
        return Deriver(
            self.lattice.arrays,
            self.lattice.flags(question.only_left),
            self.lattice.flags(question.only_right),
            question.by,
            question.min_confidence._asdict(),
            question.min_lift._asdict(),
            None if question.min_improvement is None else question.min_improvement._asdict(),
            question.max_consequent,
            self.supersets,
            blocks,
            last,
            limit,
            stop,
        )

    def tasks(self, cores: int, most_work: float = np.inf) -> list[slice]:
        """Cut the rows into tasks of about equal work, measured by the number of rules that they could have."""
        work = np.cumsum(self.possible_rules())
        total = work[-1:].sum()
        count = int(min(max(_TASKS_PER_CORE * cores, min(total / most_work, len(work))), 1 + total // _LEAST_WORK))
        cuts = np.searchsorted(work, np.arange(1, count) / count * total).tolist()
        return [slice(*ends) for ends in pairwise(sorted({0, *cuts, len(work)}))]

    def run(
        self, function: Callable[["Derivation", slice, Stop], Value], keep: Callable[[Value], object], runner: Runner
    ) -> None:
        """Run the function on tasks that cover the rows, and give each value to `keep`."""
        runner = self.chance.evaluator.scope.data.runner_for(runner) if self.chance else runner
        tasks = self.tasks(runner.cores)
        # One short task is over before the lattice could reach a worker.
        (runner if len(tasks) > 1 else runner.local).run("rules", function, self, tasks, lambda _, value: keep(value))


def count_rules(derivation: Derivation, limit: int, runner: Runner) -> int:
    """Count the rules, and raise an error if there are more than `limit`."""
    found = 0

    def add(more: int) -> None:
        nonlocal found
        found = within(limit, found + more)

    derivation.run(partial(_count, limit), add, runner)
    return found


def list_rules(derivation: Derivation, limit: int, runner: Runner) -> Patterns:
    """Every rule, unsorted. If there can be very many, they are counted before any memory goes to them."""
    size = _COPIES * (28 + 4 * int(derivation.lattice.itemsets.lengths.max()))
    if derivation.possible_rules().sum() > min(limit, 2**30 // size, memory_room() // size):
        found = count_rules(derivation, limit, runner)
        require_memory(found * size, f"The {found:,} rules", _NARROW)
    blocks: list[Patterns] = []
    derivation.run(_list, blocks.extend, runner)
    return Patterns.join(blocks)


def add_best_rules(held: Accumulator, derivation: Derivation, runner: Runner) -> Patterns:
    """Add the rules that could be in the top to `held`, and return the best so far."""
    derivation.run(partial(_list_best, held.top), held.add, runner)
    return held.settle()


def within(limit: int, found: int) -> int:
    """Return this number of rules, or raise an error if it is past the limit."""
    if found > limit:
        raise too_many_rules(limit)
    return found


def too_many_rules(limit: int) -> TooManyPatterns:
    return TooManyPatterns(f"There are more than {limit:,} rules (--max-patterns). {_NARROW}")


def _count(limit: int, derivation: Derivation, task: slice, stop: Stop) -> int:
    if derivation.chance:
        counts: list[int] = []
        derivation.derive(task, lambda rules: counts.append(len(rules)), stop)
        return sum(counts)
    deriver = derivation.deriver(None, np.zeros(3), limit, stop)
    deriver.run(derivation.rows[task])
    return deriver.found


def _list(derivation: Derivation, task: slice, stop: Stop) -> list[Patterns]:
    blocks: list[Patterns] = []
    derivation.derive(task, blocks.append, stop)
    return blocks


def _list_best(top: int, derivation: Derivation, task: slice, stop: Stop) -> Patterns:
    kept = Accumulator(top)
    derivation.derive(task, kept.add, stop)
    return kept.settle()
