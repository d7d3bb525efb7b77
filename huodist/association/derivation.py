"""Deriving the rules of a lattice, as tasks on threads or on a cluster."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from huodist._kernels.common.blocks import Blocks
from huodist._kernels.rules.rules import Deriver
from huodist.association.against_chance import AgainstChance
from huodist.association.lattice import Lattice, Runs
from huodist.association.request import RuleQuestion
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.accumulator import Accumulator
from huodist.search.plan import Rank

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
    """What the tasks share. A task is a slice of `rows`."""

    lattice: Lattice
    rows: Counts  # the itemsets whose rules are wanted
    question: RuleQuestion
    supersets: Runs | None
    chance: AgainstChance | None = None  # only if it has a filter

    @staticmethod
    def of(lattice: Lattice, rows: Counts, question: RuleQuestion, chance: AgainstChance | None = None) -> "Derivation":
        return Derivation(lattice, rows, question, lattice.supersets() if question.representative else None, chance)

    def possible_rules(self) -> np.ndarray:
        """For each wanted itemset, a bound on its rules."""
        lengths = self.lattice.itemsets.lengths[self.rows].astype(np.float64)
        return np.minimum(2**lengths, lengths ** min(self.question.max_consequent, _LONGEST_RULE))

    def best_to_come(self) -> float:
        """A rule with this score is above all rules of rarer itemsets than the lattice has, and of longer ones."""
        rarest = int(self.lattice.itemsets.support.min())
        bounds = {"confidence": 1, "support": 0, "leverage": rarest / max(self.lattice.transactions, 1)}
        return bounds.get(self.question.by, np.inf)

    def derive(self, task: slice, sink: Callable[[Patterns], Rank | None], stop: Stop) -> None:
        """Give the task's rules to the sink in blocks. It can return a rank that later rules must reach."""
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
        """Of about equal work, which is the rules that they could have."""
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
        tasks, watcher, done = self.tasks(runner.cores), current_watcher(), 0

        def collect(task: slice, value: Value) -> list[slice]:
            nonlocal done
            keep(value)
            done += 1
            watcher.advance("rules", done / len(tasks))
            return []

        # One short task is over before the lattice could reach a worker.
        (runner if len(tasks) > 1 else runner.local).unfold("rules", function, self, tasks, collect)


def count_rules(derivation: Derivation, limit: int, runner: Runner) -> int:
    """The number of rules, which must be at most `limit`."""
    found = 0

    def add(more: int) -> None:
        nonlocal found
        found = within(limit, found + more)

    derivation.run(partial(_count, limit), add, runner)
    return found


def list_rules(derivation: Derivation, limit: int, runner: Runner) -> Patterns:
    """Every rule, unsorted. If there can be very many, they are counted before any memory goes to them."""
    size = _COPIES * (28 + 4 * int(derivation.lattice.itemsets.lengths.max()))
    if derivation.possible_rules().sum() > min(limit, 2**30 // size):
        found = count_rules(derivation, limit, runner)
        require_memory(found * size, f"The {found:,} rules", _NARROW)
    blocks: list[Patterns] = []
    derivation.run(_list, blocks.extend, runner)
    return Patterns.join(blocks)


def add_best_rules(held: Accumulator, derivation: Derivation, runner: Runner) -> Patterns:
    """Add the rules that can be in the top, and give the best so far."""
    derivation.run(partial(_list_best, held.top), held.add, runner)
    return held.settle()


def within(limit: int, found: int) -> int:
    """This number of rules, unless it is past the limit."""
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
